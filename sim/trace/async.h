// Traces what a wave does to barriers, and the lines of its bulk copies.
#pragma once

#include <vector>

#include "sim/trace/access.h"
#include "sim/trace/polls.h"
#include "sim/trace/tensor_maps.h"

namespace bench_sched {

// A tensor copy whose map is not known. It moves no bytes.
struct UnmappedCopy {
  const Instruction* inst = nullptr;
  uint64_t place = 0;   // Of the map.
  uint32_t buffer = 0;  // Its address in shared memory.
  BarrierEvent event;
};

// Each function takes an op of SliceOp::Role::Async.
class AsyncTracer {
 public:
  // Gives its results, and appends its access to `coalesced` unless that is null. A bulk copy has
  // two ops in a row, which are traced together.
  void run(const SliceOp& op, WaveState& wave, CoalescedAccesses* coalesced);

  Polls polls;
  TensorMaps maps;
  // If there is a list, such copies are added to it. Otherwise they fail().
  std::vector<UnmappedCopy>* unmapped = nullptr;

 private:
  void find_events(const SliceOp& op, WaveState& wave, LaneMask lanes);
  void trace_copy(const SliceOp& from, const SliceOp& to, WaveState& wave,
                  CoalescedAccesses& coalesced);

  Polls::Events events_;  // Of the current op.
};

}  // namespace bench_sched
