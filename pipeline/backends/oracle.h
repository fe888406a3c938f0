// Answers a scheduler's questions with the real allocator and simulator.
#pragma once

#include <memory>

#include "pipeline/backends/llc.h"
#include "schedulers/cost_oracle.h"

namespace bench_sched {

// If there is an `llc`, the spills, the registers and the cycles are those of the code that it
// finishes. All arguments must outlive the oracle.
std::unique_ptr<CostOracle> make_cost_oracle(const SharedKernel& kernel,
                                             const SchedContext& context, const Llc* llc);

}  // namespace bench_sched
