// Finds the loops that poll several mbarriers until any one of them is done.
#pragma once

#include "sim/slice/slice.h"

namespace bench_sched {

// Sets SliceOp::has_alternatives, but only where the trace goes on alike whichever test succeeds.
void mark_alternatives(Slice& slice);

}  // namespace bench_sched
