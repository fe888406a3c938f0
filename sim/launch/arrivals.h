// Defaults for the mbarriers whose counts come from data, as in libcu++'s pipeline with roles.
#pragma once

#include <string>
#include <vector>

#include "sim/slice/bound_slice.h"

namespace bench_sched {

// A phase of each is taken to expect one turn of every wave that arrives there in the first
// cluster. It says so in `assumed`.
ArrivalCounts find_default_arrivals(const BoundSlice& bound, std::vector<std::string>& assumed);

}  // namespace bench_sched
