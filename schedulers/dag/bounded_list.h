// List scheduling that never exceeds a register limit. It starts from an order that fits, and moves
// a node earlier only if every instruction that the node passes still has enough free registers.
#pragma once

#include <optional>

#include "schedulers/dag/region.h"

namespace bench_sched {

struct BoundedListOptions {
  Pressure limits;         // A limit that is exceeded already is exceeded no further.
  int reach = 256;         // How many positions a node may move up.
  int reserve = 4;         // Vector registers kept for loads and their addresses.
  int patience = 0;        // Stalls up to this long are left for other waves to hide.
  int horizon = 0;         // If not 0, latencies are clamped to this.
  bool by_height = false;  // Prefer the greatest height to the nearest position.
  // If set, a busy unit counts as a stall, and a matrix product goes as soon as its unit is free.
  // It is UnitModel's `contention`.
  std::optional<int> contention;
};

// The limits within which the regions' present orders lose no wave, less `margin`. Code that keeps
// its registers has none.
Pressure limits_at_same_occupancy(const SchedProblem& problem, std::vector<RegionSchedule>& regions,
                                  int margin);

// Keeps the definition of a loop variable's next value below the uses of its current value. If the
// two overlapped, they would need two registers and a copy in every iteration.
absl::Status add_edges_against_copies(const Kernel& kernel, std::vector<RegionSchedule>& regions);

void schedule_bounded(RegionSchedule& region, const BoundedListOptions& options);

}  // namespace bench_sched
