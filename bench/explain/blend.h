// The orders that lie between those of two runs.
#pragma once

#include <vector>

#include "bench/explain/placement.h"
#include "schedulers/dag/graph.h"

namespace bench_sched {

class OrderBlender {
 public:
  // An instruction that the other run has elsewhere in the block, with any that are bundled with
  // it.
  struct Move {
    size_t region = 0;
    NodeId node;
    InstId inst;
    BlockId block;
    int places = 0;  // How many instructions later this run has it.
  };

  // `side` tells which of the placements are those of `run`, which must outlive it. It may fail().
  OrderBlender(const ExplainedRun& run, const Placements& placements, size_t side);

  // The fewest that turn one order into the other, in the blocks that run. In the run's order.
  const std::vector<Move>& moves() const { return moves_; }
  // The run's order without the moves that have these numbers. Each instruction takes along those
  // that it may not cross, so the result is legal.
  Order undo(const std::vector<size_t>& numbers) const;
  Order undo_all() const;

 private:
  // The instructions that keep their order are at whole numbers, and the others between them.
  using Places = IndexVector<NodeId, double>;
  struct Region {
    BlockId block;
    DependenceGraph graph;
    Places own;
    Places other;
  };

  void add_region(const Target& target, BlockId block, const IndexVector<InstId, int>& in_other);

  const Kernel& kernel_;
  std::vector<Region> regions_;
  std::vector<Move> moves_;
};

}  // namespace bench_sched
