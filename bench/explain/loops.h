// From a profile of the waves to the facts of each hot loop, and of the memory instructions.
#pragma once

#include <vector>

#include "bench/explain/explain.h"

namespace bench_sched {

// The hottest first.
std::vector<LoopFacts> find_loops(const ExplainedRun& run);

MemoryFacts find_memory(const ExplainedRun& run);

}  // namespace bench_sched
