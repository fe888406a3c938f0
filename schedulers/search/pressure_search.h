// What `search` does for the objectives `spills` and `registers` (docs/search.md).
#pragma once

#include "schedulers/scheduler.h"

namespace bench_sched {

// `options` are those of `search`, and the problem's oracle must be able to simulate.
absl::StatusOr<Schedule> minimize_pressure(const SchedProblem& problem, const Options& options);

}  // namespace bench_sched
