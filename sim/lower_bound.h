// Cycles that no order can beat: the time of the busiest resource, on the input's instructions
// alone.
#pragma once

#include "sim/core.h"

namespace bench_sched {

double least_cycles(const PathPlan& plan, const DecodedProgram& program, const CoreRun& run);

}  // namespace bench_sched
