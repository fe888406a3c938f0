// A program as the core reads it: small flat records, with every figure already looked up.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/program.h"
#include "sim/slice.h"
#include "sim/stall.h"
#include "targets/target.h"

namespace bench_sched {

inline constexpr int kMaxPorts = static_cast<int>(TimingClass::Count) + 1;

// The units that can take some class of instructions. Port 0 has none, and is always open.
struct Port {
  std::vector<int> units;
  Stall busy = Stall::Unit;
};

struct Decoded {
  enum class Kind : uint8_t {
    Plain,   // Fixed latency on a unit of its own SIMD, without a queue or a counter.
    Queued,  // Any other arithmetic.
    OnCore,  // Shared memory, a constant or a shuffle.
    Cached,
    SpillSlot,
    AsyncCopy,
    AsyncCommit,
    AsyncWait,
    Fence,
    Wait,
    Barrier,
    BlockEnd,  // Not an instruction.
  };
  static constexpr uint32_t kNoAccess = ~0U;

  Kind kind = Kind::BlockEnd;
  uint8_t port = 0;
  Control control;
  Stall cause = Stall::Dependency;  // Of waiting for its counters.
  TimingClass timing = TimingClass::Free;
  bool in_order = false;
  bool paired = false;  // It has two accesses to one space.
  bool shared = false;  // It meets other SIMDs, so it must take its turn among theirs.
  int32_t interval = 0;
  int32_t latency = 0;
  int32_t read_latency = 0;
  uint32_t access = kNoAccess;  // Among its block's; for an async_wait, the batches left open.
  InstId inst;
};

struct DecodedProgram {
  DecodedProgram(const Program& program, const Slice& slice, const Target& target);

  const Kernel& code;
  std::vector<Decoded> records;  // Each block ends with a BlockEnd.
  IndexVector<BlockId, uint32_t> first;
  std::vector<Port> ports;

  uint32_t size(BlockId block) const {
    const size_t end =
        first.has(BlockId(block.index + 1)) ? first[BlockId(block.index + 1)] : records.size();
    return end - first[block] - 1;
  }
};

}  // namespace bench_sched
