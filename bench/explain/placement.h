// Where two runs have put the instructions that they share.
#pragma once

#include <array>
#include <vector>

#include "bench/explain/explain.h"

namespace bench_sched {

template <typename T>
using Both = std::array<T, 2>;  // A's, then B's.

// An instruction's place in a run's schedule. Only instructions with machine code count.
struct Placement {
  InstId id;
  BlockId block;
  int sequence = 0;  // Among all instructions.
  int position = 0;  // In its block, from 1.
  int distance = 0;  // To its first use, or to the block's end.
  bool used_in_block = false;
};

struct Placements {
  explicit Placements(const Both<const ExplainedRun*>& runs);

  // Whether the two blocks share more instructions with each other than either does with a third.
  bool in_same_block(const Both<Placement>& pair) const {
    return partner_blocks[0][pair[0].block] == pair[1].block ||
           partner_blocks[1][pair[1].block] == pair[0].block;
  }

  bool same_code = false;              // Before it was scheduled.
  std::vector<Both<Placement>> pairs;  // In A's order.
  Both<std::vector<InstId>> unpaired;
  Both<IndexVector<BlockId, BlockId>> partner_blocks;
};

// Which of `values` belong to the increasing subsequence with the greatest sum of `weights`.
std::vector<bool> heaviest_increasing(const std::vector<int>& values,
                                      const std::vector<int>& weights);

// Fills in the counts of instructions and `moves`. The parts must be known.
void list_moves(const Both<const ExplainedRun*>& runs, const Placements& placements,
                Difference& difference);

// As in Difference::loops.
std::vector<Both<int>> pair_loops(const Placements& placements,
                                  const Both<const ExplainedRun*>& runs);

}  // namespace bench_sched
