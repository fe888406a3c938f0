// Finds the few moves that account for most of the difference between two orders, by undoing them
// in the slower run and simulating it.
#pragma once

#include "bench/explain/blend.h"
#include "bench/explain/experiments.h"

namespace bench_sched {

// The last two belong to the slower run. There is no result if nothing has moved, or if that run's
// order cannot be compiled again.
std::optional<Difference::Undoing> undo_moves(const Both<const ExplainedRun*>& runs,
                                              const Placements& placements,
                                              Experimenter& experimenter,
                                              const OrderBlender& blender);

}  // namespace bench_sched
