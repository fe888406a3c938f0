// Puts a schedule's priorities and early waits into a program.
#pragma once

#include <absl/types/span.h>

#include "ir/program.h"
#include "schedulers/scheduler.h"

namespace bench_sched {

// add_waits(), with the hints. Those for instructions that are in no block have no effect.
void add_waits_and_hints(Program& program, const Kernel& kernel, const Target& target,
                         absl::Span<const IssueHint> hints);

}  // namespace bench_sched
