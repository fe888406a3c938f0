// Why a resident wave did not issue in a cycle.
#pragma once

#include <cstdint>

#include "support/index.h"

namespace bench_sched {

enum class Stall : uint8_t {
  Dependency,   // The result of arithmetic, by a stall count or by a counter.
  Memory,       // A global, private or constant access, an asynchronous copy, or a fence.
  Shared,       // A shared-memory access or a shuffle.
  Texture,      // An image access.
  Spill,        // A spill or a fill.
  Barrier,      // Other waves of its group.
  Branch,       // A taken branch, or a change to other lanes.
  Unit,         // Its execution unit was busy, even if a stall count held the wave too.
  MemoryQueue,  // The queue for memory instructions was full.
  NotSelected,  // Another wave issued.
  Drain,        // It had ended, or not begun, while its group held the slot.
  Bank,         // Its sources, or those of the instruction before it, met in a register bank.
  Fetch,        // Its next instruction was not in the cache.
  Dispatch,     // It waited for the dispatcher to load its initial registers.
  Count
};

template <typename T>
using PerStall = EnumArray<Stall, T>;

// The name after "stall_" in results.
constexpr const char* name_of(Stall stall) {
  constexpr PerStall<const char*> kNames = {{"dependency", "memory", "shared", "texture", "spill",
                                             "barrier", "branch", "unit", "memory_queue",
                                             "not_selected", "drain", "bank", "fetch", "dispatch"}};
  return kNames[stall];
}

}  // namespace bench_sched
