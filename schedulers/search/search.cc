// Improves the best heuristic's order, by trying changes and asking the cost oracle about each.
#include "schedulers/search/search.h"

#include "schedulers/cost_oracle.h"
#include "schedulers/search/cycle_search.h"
#include "schedulers/search/pressure_search.h"

namespace bench_sched {
namespace {

absl::StatusOr<Schedule> schedule(const SchedProblem& problem, const Options& options) {
  if (problem.oracle == nullptr || !problem.oracle->can_simulate()) {
    return error("search has no simulator to ask here");
  }
  return (options.text("objective") == "cycles" ? minimize_cycles : minimize_pressure)(problem,
                                                                                       options);
}

}  // namespace

Scheduler search_scheduler() {
  return {
      .name = kSearchScheduler,
      .summary = "improves the best heuristic's order against the allocator and the simulator",
      .options = {text_option("objective", "cycles", "what to cut",
                              {"cycles", "spills", "registers"}),
                  text_option("judge", "own", "whose back end finishes each order", {"own", "llc"}),
                  {"budget", 150, 0, 1'000'000, "evaluations, beyond the heuristics' orders"},
                  {"noise", 5, 0, 100, "reruns that a gain in cycles must survive"},
                  {"seed", 0, 0, 1'000'000'000, "of its moves; --seed changes them too"}},
      .schedule = schedule,
      .in_all = false};
}

}  // namespace bench_sched
