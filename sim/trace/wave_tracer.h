// Computes the trace of one wave, a chunk at a time: which blocks it runs, with which lanes, and
// its coalesced accesses. No schedule changes the trace.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/trace/access.h"
#include "sim/trace/async.h"
#include "sim/trace/broadcast.h"
#include "sim/trace/wave_state.h"

namespace bench_sched {

// A wave that runs more than either is taken to be in an endless loop.
inline constexpr int64_t kMaxWaveInstructions = 100'000'000;
inline constexpr int64_t kMaxWaveBlocks = 4'000'000;

struct TraceStep {
  BlockId block;
  uint32_t first_access = 0;  // In CoalescedAccesses::accesses.
  LaneMask lanes = 0;
  bool jumped = false;   // It did not fall through from the step before.
  bool guessed = false;  // The branch at its end depends on a guess.
};

enum class TraceDetail : uint8_t {
  Full,
  Steering,  // Faster: computes only control flow and CoalescedAccess::lanes.
  Taker,     // Like Steering, for a wave that another one asks.
  Probe,     // Like Full, but every loop ends after two trips.
  Extent,    // Like Full, and also finds shared_extent().
};

// For each loop, how many trips a trace shows each time that it enters the loop. It leaves the
// later trips out, though it evaluates them.
using Abridgement = IndexVector<LoopId, uint32_t>;

// A trap aborts the launch. It is certain if no guess, default or loop cap has affected the trace.
struct Trap {
  const Instruction* inst = nullptr;
  bool certain = false;
  bool reached = false;  // Else the wave was led past the check that it failed.
};

// What the tracer does at a certain trap.
enum class OnTrap : uint8_t { Fail, Note };

// fail()s with the trap's place, and with what the user can do. `waves` reach it.
[[noreturn]] void refuse_trap(const BoundSlice& bound, const Instruction& trap, string_view waves);

// Consecutive steps of a trace.
struct TraceChunk {
  std::vector<TraceStep> steps;
  CoalescedAccesses coalesced;
};

// When lanes diverge, the wave runs the earliest block in Cfg::order() at which any lane waits, and
// lanes that repeat a loop wait for the others. So lanes reconverge as early as possible. But
// lanes that wait for an mbarrier let those on the other side of their branch go first.
class WaveTracer {
 public:
  WaveTracer(const BoundSlice& bound, SharedValues& shared, TraceDetail detail = TraceDetail::Full,
             OnTrap on_trap = OnTrap::Fail);

  void start(uint64_t group, int wave, const Abridgement* abridgement = nullptr);
  // Computes the next chunk. Returns false at the end of the trace, and fail()s in an endless loop.
  bool advance();

  // Waves of the same number that have the same hash run the same blocks.
  struct Signature {
    uint64_t hash = 0;
    int64_t cost = 0;  // The instructions that had to be traced.
  };
  // Traces a wave for as long as groups may disagree on a branch ahead of it.
  Signature signature(uint64_t group, int wave);

  const TraceChunk& chunk() const { return chunk_; }
  const std::vector<TraceStep>& steps() const { return chunk_.steps; }
  const CoalescedAccesses& coalesced() const { return chunk_.coalesced; }
  // The first trap that this wave has met so far, if any.
  const Trap& trap() const { return trap_; }
  // The chunk's writes of the execution mask, if the slice is Slice::Traced.
  const std::vector<MaskWrite>& mask_writes() const { return wave_.mask_writes; }
  // For each loop, the trips at which its cap has ended it, on any of the traces so far; else 0.
  const IndexVector<LoopId, uint32_t>& capped() const { return capped_; }
  // The end of the shared memory that any of the traces so far has touched.
  uint64_t shared_extent() const { return wave_.shared_extent; }
  bool took_numbers() const { return wave_.took_numbers(); }  // From a counter of work.
  bool assumed_start() const { return wave_.assumed_start(); }
  const Broadcasts& broadcasts() const { return broadcasts_; }
  const TensorMaps& tensor_maps() const { return async_.maps; }
  // From now on, copies without a tensor map are no failure.
  void list_unmapped(std::vector<UnmappedCopy>* list) { async_.unmapped = list; }

 private:
  struct Waiting {
    uint64_t turn;
    BlockId block;
    Arrival arrival;
  };
  struct Trips {
    uint32_t count = 0;
    bool bounded = false;  // One of its exits tests something that is known and changes.
  };

  bool leads_to(BlockId from, BlockId to);
  void pass_stuck_lanes();
  void run_block();
  void run_ops(absl::Span<const SliceOp> ops, size_t first_access);
  void run_overridden(const SliceBlock& code, const BranchOverride& given, size_t first_access);
  void reach_trap(const Instruction& inst);
  void follow_branch(BlockId block);
  void follow_switch(BlockId block);
  LaneMask apply_loop_caps(BlockId block, LaneMask first, bool tainted);
  LaneMask apply_trips(BlockId block, uint32_t trips) const;
  void leave(BlockId block, size_t successor, LaneMask lanes);
  [[noreturn]] void refuse_endless(BlockId block) const;

  const Slice& slice_;
  const TraceDetail detail_;
  const OnTrap on_trap_;
  WaveState wave_;
  Broadcasts broadcasts_;
  AsyncTracer async_;
  const Abridgement* abridgement_ = nullptr;
  LoopId skipped_;                // The loop whose trips are being left out, if any.
  std::vector<Waiting> waiting_;  // The last is next.
  std::vector<Arrival> arrivals_;
  absl::flat_hash_map<std::pair<BlockId, BlockId>, bool> paths_;  // What leads_to() has found.
  BlockId falls_to_;
  IndexVector<LoopId, Trips> trips_;
  IndexVector<LoopId, uint32_t> capped_;
  IndexVector<BlockId, TaintFlags> test_taints_;  // Of its latest branch.
  int64_t instructions_ = 0;
  int64_t blocks_ = 0;
  bool tainted_ = false;  // A branch of this wave has had a tainted condition.
  Trap trap_;
  TraceChunk chunk_;
};

}  // namespace bench_sched
