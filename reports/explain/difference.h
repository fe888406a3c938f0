// The parts of a terminal's report that say why two runs differ.
#pragma once

#include <string>

#include "reports/explain/explain.h"

namespace bench_sched {

// One or two sentences, which name the first part unless the runs tie.
std::string verdict_text(const Difference& difference, const Result& a, const Result& b);

// The parts, and then the moves that were undone. `total` is B's cycles less A's.
std::string reasons_text(const Difference& difference, int64_t total);

// "load (line 7) and 3 more, 12 places later".
std::string shifts_text(const Difference::Undone& move);

std::string moves_text(const Difference& difference);

}  // namespace bench_sched
