// Our heuristic for matrix loops. A product occupies its unit for many cycles, in which the wave
// could issue loads and other arithmetic. This spreads those into the products' shadows.
#include "schedulers/dag/bounded_list.h"
#include "schedulers/dag/unit_model.h"

namespace bench_sched {
namespace {

absl::StatusOr<Schedule> schedule_interleaved(const SchedProblem& problem, const Options& options) {
  ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions,
                   find_regions(problem, {.is_barrier = no_barriers}));
  RETURN_IF_ERROR(add_edges_against_copies(problem.kernel, regions));
  const BoundedListOptions rules = {
      .limits = limits_at_same_occupancy(problem, regions, static_cast<int>(options["margin"])),
      .reach = static_cast<int>(options["reach"]),
      .contention = options["contention"]};
  for (RegionSchedule& region : regions) {
    if (has_products(region.graph)) schedule_bounded(region, rules);
  }
  return Schedule{order_of(problem.kernel, regions)};
}

}  // namespace

Scheduler interleave_scheduler() {
  return {"interleave",
          "ours: spreads loads and other arithmetic into the shadows of matrix products",
          {{"margin", 4, 0, 64, "registers to stay below each limit"},
           {"reach", 256, 0, 4096, "places that an instruction may go ahead of its turn"},
           {"contention", kFullContention, 0, 400,
            "percent of the other SIMDs that access memory at once"}},
          schedule_interleaved};
}

}  // namespace bench_sched
