// The moves between blocks that `search` tries.
#pragma once

#include "schedulers/cost_oracle.h"
#include "schedulers/dag/region.h"
#include "schedulers/motion/mover.h"
#include "support/hash.h"

namespace bench_sched {

// Each of these makes some moves that are drawn at random, or none.

// Frees registers in `block`, or in all blocks if it is invalid, until at most `limit` are live.
void draw_relief(CodeMover& mover, BlockId block, int limit, Random& random);
// Takes a load that a wave waited for to an earlier block, or what waited to a later one.
void draw_longer_wait(CodeMover& mover, const StallSite& stall, Random& random);
// Takes work out of `block`, to blocks that run less often.
void draw_rarer_blocks(CodeMover& mover, BlockId block, const IndexVector<BlockId, double>& visits,
                       Random& random);

// The legal order of a graph that is nearest to `wanted`, which may lack some of its instructions
// and have others.
std::vector<NodeId> nearest_order(const DependenceGraph& graph, const std::vector<InstId>& wanted);

// `from` with the mover's further moves. `kernel` is the one that `from` orders.
absl::StatusOr<Schedule> carry_over(const Schedule& from, const Kernel& kernel,
                                    const CodeMover& mover, const Target& target);

}  // namespace bench_sched
