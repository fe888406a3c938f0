// Caps the trip counts of loops whose exit conditions depend on a default or a guess.
#pragma once

#include <cstdint>

#include "ir/analysis/cfg.h"
#include "ir/kernel.h"

namespace bench_sched {

inline constexpr uint32_t kNoCap = 1U << 24;  // More trips than any wave may run.

struct LoopCap {
  uint32_t trips = kNoCap;
  int line = 0;  // Of the input, where the loop starts; 0 if not known.
};

// The limits on one branch that exits its loop.
struct ExitCap {
  // Beyond this trip its counter would pass a known bound, or the end of an array.
  uint32_t last_trip = kNoCap;
  uint32_t earlier_trips = 0;  // The trips that a pass has placed before this branch.
  uint32_t copies = 1;         // The input's trips in one trip of the branch's loop.
  // Valid if unrolling has moved the branch out of its loop. That loop then exists only in
  // LoopCaps.
  LoopId former_loop;
  // The `former_loop` of the branch's first copy, which stands for all of them, if it has one.
  LoopId first_copy;
  bool first_stays = false;
  bool test_varied = false;  // Its condition was computed inside the former loop.

  // The input's trip that it ends, from 1, in this trip of its loop.
  uint32_t trip_at(uint32_t trip) const { return earlier_trips + (trip - 1) * copies + 1; }
};

struct LoopCaps {
  IndexVector<LoopId, LoopCap> loops;  // Those of the Cfg come first.
  IndexVector<BlockId, ExitCap> exits;
};

LoopCaps find_loop_caps(const Kernel& kernel, const Cfg& cfg);

// Makes a kernel that passes have changed end its loops in the same trips as it did `before`.
void inherit_loop_caps(const Kernel& before, const Cfg& cfg_before, const LoopCaps& caps_before,
                       const Kernel& kernel, const Cfg& cfg, LoopCaps& caps);

}  // namespace bench_sched
