// Sinks instructions towards their uses, after NIR's nir_opt_sink and LLVM's MachineSink, and
// computes cheap ones again, after LLVM's PreRARematStage. As in that stage, the moves are kept
// only if they gain a wave or save spills. `balanced` then orders each block.
#include <algorithm>

#include "schedulers/dag/region.h"
#include "schedulers/motion/relief.h"
#include "schedulers/registry.h"

namespace bench_sched {
namespace {

struct SunkSchedule {
  Schedule schedule;
  Pressure peak;
  int64_t excess = 0;  // Summed over the blocks.
};

absl::StatusOr<SunkSchedule> order_after_moves(const SchedProblem& problem, const Kernel& kernel,
                                               const std::vector<CodeMove>& moves) {
  ASSIGN_OR_RETURN(const std::vector<ChosenScheduler> balanced, choose_schedulers("balanced"));
  SunkSchedule sunk;
  ASSIGN_OR_RETURN(sunk.schedule, balanced.front().run(problem.with(kernel)));
  sunk.schedule.moves = moves;

  // `balanced` fills the registers that cost no wave, so its order has the waves that it will get.
  const Kernel ordered = reordered(kernel, sunk.schedule.order);
  const SchedProblem result = problem.with(ordered);
  ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions, find_regions(result, {}));
  const RegisterBudget budget(result);
  for (RegionSchedule& region : regions) sunk.excess += budget.excess(region.peak());
  sunk.peak = max_pressure(regions);
  return sunk;
}

absl::StatusOr<Schedule> schedule_sink(const SchedProblem& problem, const Options& options) {
  ASSIGN_OR_RETURN(SunkSchedule best, order_after_moves(problem, problem.kernel, {}));
  if (problem.kernel.blocks.size() == 1) return std::move(best.schedule);
  const RegisterBudget budget(problem);
  while (best.excess > 0 || budget.waves(best.peak) < budget.most_waves()) {
    const bool spills = best.excess > 0;
    const int waves = budget.waves(best.peak);
    const Pressure limits = spills ? budget.allocatable() : budget.limits(waves + 1, best.peak);
    CodeMover mover(problem.kernel, best.schedule.moves);
    // A fill costs more than the instruction that it saves, even on every trip of a loop.
    relieve_crowded_blocks(mover,
                           {.limit = limits[RegFile::Vector] + best.peak[RegFile::Accumulator] -
                                     static_cast<int>(options["margin"]),
                            .hoist = options["hoist"] != 0,
                            .recompute = options["recompute"] != 0,
                            .into_loops = spills});
    if (mover.moves().size() == best.schedule.moves.size()) break;
    ASSIGN_OR_RETURN(SunkSchedule next, order_after_moves(problem, mover.kernel(), mover.moves()));
    if (spills ? next.excess >= best.excess : next.excess > 0 || budget.waves(next.peak) <= waves)
      break;
    best = std::move(next);
    if (best.excess > 0) break;
  }
  if (!best.schedule.moves.empty())
    best.schedule.notes = {"Between blocks, it " +
                           describe_moves(problem.kernel, best.schedule.moves)};
  return std::move(best.schedule);
}

}  // namespace

Scheduler sink_scheduler() {
  return {"sink",
          "NIR's and LLVM's sinking: moves instructions between blocks to free registers",
          {{"hoist", 1, 0, 1, "also hoists what frees more registers than it takes"},
           {"recompute", 1, 0, 1, "also computes cheap values again where they are read"},
           {"margin", 4, 0, 64, "registers to stay below each limit"}},
          schedule_sink,
          /*in_all=*/false};
}

}  // namespace bench_sched
