// The chain of dependences that leads from one iteration of a loop to the next.
#pragma once

#include <set>

#include "ir/analysis/cfg.h"
#include "targets/target.h"

namespace bench_sched {

struct Recurrence {
  double cycles = 0;  // For each iteration, which no order can beat.
  InstId slowest;     // Invalid if nothing is carried around the loop.
  std::set<InstId> chain;
};

// `kernel` is in SSA form. The chain runs through registers, and at a join it follows the edge with
// the most `visits`. A load counts as a hit in L1, and an inner loop as one trip.
Recurrence find_recurrence(const Kernel& kernel, const Cfg& cfg, LoopId loop, const Target& target,
                           const IndexVector<BlockId, double>& visits);

}  // namespace bench_sched
