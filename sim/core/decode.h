// A program as the core reads it: small flat records, with every figure already looked up.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/program.h"
#include "sim/core/scoreboard_model.h"
#include "sim/slice/slice.h"
#include "sim/stall.h"
#include "targets/banks.h"
#include "targets/queues.h"
#include "targets/target.h"

namespace bench_sched {

inline constexpr int kMaxPorts = static_cast<int>(TimingClass::Count) + 1;

// What must be free besides one of a port's units.
enum class Gate : uint8_t {
  None,
  VectorAlu,  // Matrix products issue through it.
  MatrixUnit  // It must have drained.
};

// The units that can take some class of instructions. Port 0 has none, and is always open.
struct Port {
  std::vector<int> units;
  Stall busy = Stall::Unit;
  Gate gate = Gate::None;
};

// An instruction's CounterEffects, as ranges of DecodedProgram::waits and DecodedProgram::raises.
struct CounterRanges {
  uint32_t first_wait = 0;
  uint32_t first_raise = 0;
  uint16_t before_issue = 0;
  uint16_t after_issue = 0;  // These waits follow the others.
  uint16_t raises = 0;
};

struct DecodedInst {
  enum class Kind : uint8_t {
    Plain,   // Fixed latency on a unit of its own SIMD, without a queue or a counter.
    Queued,  // Any other arithmetic.
    OnCore,  // Shared memory, a constant or a shuffle.
    Cached,
    SpillSlot,
    AsyncCopy,
    BulkCopy,
    AsyncProduct,
    TensorMove,  // To or from tensor memory.
    AsyncCommit,
    AsyncWait,
    Fence,
    Wait,
    MBarrierInit,
    MBarrierArrive,
    MBarrierWait,
    Arrive,  // The first half of a split barrier.
    Barrier,
    BlockEnd,  // Not an instruction.
  };
  static constexpr uint32_t kNoAccess = ~0U;
  // What it does to its wave's priority. The values from 0 up to these set it.
  enum class Priority : uint8_t { EnterClause = 4, LeaveClause, Keep };

  Kind kind = Kind::BlockEnd;
  uint8_t port = 0;
  uint16_t stall = 1;
  // The parts of that which are waits. The rest is the issue itself. See stall_counts.h.
  uint16_t unit_stall = 0;
  uint16_t dependency_stall = 0;
  bool yield = false;
  bool waits = false;   // For something in its wave's scoreboard.
  bool shared = false;  // It uses a shared resource, so it must be ordered with other SIMDs.
  bool banked = false;  // It reads its sources through the register banks.
  // The reads per bank: [0] if another wave used the reuse cache last, [1] if this wave did.
  std::array<BankReads, 2> bank_reads{};
  Stall busy = Stall::Unit;  // The stall that is charged while its port is busy.
  Gate gate = Gate::None;    // Its port's.
  uint8_t interlock = 0;     // As in Control.
  int32_t interval = 0;

  Stall cause = Stall::Dependency;  // The stall that is charged to a wave that waits for it.
  TimingClass timing = TimingClass::Free;
  TimingClass queue = kNoQueue;  // It completes after its wave's earlier work in this queue.
  bool paired = false;           // It has two accesses to one space.
  bool fetches = false;          // It may be a wave's first instruction from a fetch chunk.
  bool moved = false;            // Its access was traced in another block.
  Priority priority = Priority::Keep;
  int32_t coissue_delay = 0;  // As in targets/coissue.h.
  int32_t latency = 0;
  int32_t read_latency = 0;
  uint32_t access = kNoAccess;  // AccessSite::index.
  InstId traced;                // AccessSite::inst.
  InstId inst;
  CounterRanges counters;
};

constexpr bool is_waiting(DecodedInst::Kind kind) {
  return kind == DecodedInst::Kind::MBarrierWait || kind == DecodedInst::Kind::Barrier;
}

constexpr bool uses_memory(DecodedInst::Kind kind) {
  return kind >= DecodedInst::Kind::OnCore && kind <= DecodedInst::Kind::AsyncProduct;
}

struct DecodedProgram {
  DecodedProgram(const Program& program, const Slice& slice, const Target& target);

  const Kernel& code;
  const IndexVector<InstId, Control>& control;
  std::vector<DecodedInst> records;  // Each block ends with a BlockEnd.
  IndexVector<BlockId, uint32_t> first;
  std::vector<Port> ports;
  std::vector<CounterWait> waits;
  std::vector<CounterRaise> raises;
  int unordered_counters = 0;
  int in_order_counters = 0;
  bool cooperates = false;        // As in waves_cooperate().
  bool drains_at_exit = false;    // As in ScoreboardModel.
  std::vector<AccessSite> moved;  // The accesses that were traced in another block.
  double dispatch_cycles = 0;     // For each wave.

  uint32_t size(BlockId block) const {
    const BlockId next(block.index + 1);
    return (first.has(next) ? first[next] : records.size()) - first[block] - 1;
  }
};

}  // namespace bench_sched
