// The search for the fewest cycles.
#pragma once

#include "schedulers/scheduler.h"

namespace bench_sched {

// The options are those of search_scheduler(). The problem's oracle must be able to simulate.
absl::StatusOr<Schedule> minimize_cycles(const SchedProblem& problem, const Options& options);

}  // namespace bench_sched
