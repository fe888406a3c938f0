// Chooses the integer parameters that nobody gave, so that threads pass their bounds checks.
#pragma once

#include "ir/kernel.h"
#include "ir/launch.h"
#include "targets/target.h"

namespace bench_sched {

// Sets each default argument that a branch or an address depends on, and notes it in `assumed`.
void choose_default_integers(const Kernel& kernel, const Target& target, Launch& launch);

}  // namespace bench_sched
