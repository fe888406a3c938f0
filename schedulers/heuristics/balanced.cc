// Our own heuristic. It reduces pressure where that costs occupancy, then spends the free registers
// on issuing loads early, and on filling the shadows of matrix products (docs/search.md).
#include <utility>

#include "schedulers/dag/bounded_list.h"
#include "schedulers/dag/reorder.h"
#include "schedulers/dag/unit_model.h"

namespace bench_sched {
namespace {

// Shortens live ranges, if the region is within `margin` registers of losing a wave or of spilling.
void make_room(RegionSchedule& region, const RegisterBudget& budget, int margin) {
  const auto cost = [&] {
    Pressure peak = region.peak();
    peak[RegFile::Vector] += margin;
    return budget.cost(peak);
  };
  const RegisterBudget::Cost before = cost();
  if (before.excess == 0 && before.waves_lost == 0) return;
  std::vector<NodeId> input = region.order;
  relieve_pressure(region, Direction::BottomUp, 1);
  if (cost() >= before) region.order = std::move(input);
}

absl::StatusOr<Schedule> schedule_balanced(const SchedProblem& problem, const Options& options) {
  ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions,
                   find_regions(problem, {.is_barrier = no_barriers}));
  RETURN_IF_ERROR(add_edges_against_copies(problem.kernel, regions));
  const RegisterBudget budget(problem);
  const int margin = options["margin"];
  for (RegionSchedule& region : regions) make_room(region, budget, margin);
  BoundedListOptions rules = {.limits = limits_at_same_occupancy(problem, regions, margin),
                              .reach = static_cast<int>(options["reach"]),
                              .reserve = static_cast<int>(options["reserve"])};
  for (RegionSchedule& region : regions) {
    // Beside shorter instructions, planning for busy units gains nothing.
    rules.contention = has_products(region.graph) ? std::optional(kFullContention) : std::nullopt;
    schedule_bounded(region, rules);
  }
  return Schedule{order_of(problem.kernel, regions)};
}

}  // namespace

Scheduler balanced_scheduler() {
  return {"balanced",
          "ours: frees registers where they cost waves, then spends the rest on early loads",
          {{"margin", 4, 0, 64, "registers to stay below each limit"},
           {"reach", 256, 0, 4096, "places that an instruction may go ahead of its turn"},
           {"reserve", 4, 0, 64, "registers that only loads and their addresses may take"}},
          schedule_balanced};
}

}  // namespace bench_sched
