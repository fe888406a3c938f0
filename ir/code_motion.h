// Moves of instructions between blocks, which a scheduler may make before it orders each block.
// docs/moves.md says which are legal, and check_moves() proves it.
#pragma once

#include <absl/types/span.h>

#include <vector>

#include "ir/kernel.h"

namespace bench_sched {

// In Instruction::sched_barrier_mask: no branch may cross the instruction, so it stays in its
// block. That says nothing about the order within the block.
inline constexpr ClassSet kStaysInBlock = class_bit(TimingClass::Branch);

// Hoists or sinks an instruction, or computes its results again. Moves apply one after another.
// Instructions keep their indices, and a copy takes the next free one.
struct CodeMove {
  InstId inst;
  BlockId block;
  InstId before;  // An instruction of `block`. If invalid, the place is the block's end.
  // If there are any, `inst` stays, and these read the results of a copy at the new place.
  std::vector<InstId> readers;

  bool is_copy() const { return !readers.empty(); }
  bool operator==(const CodeMove&) const = default;
};

// Returns the instruction that stands at the new place, where it takes the execution mask of its
// new neighbours. `from` is the block that lists move.inst.
InstId apply_move(Kernel& kernel, const CodeMove& move, BlockId from);

// The moves must be ones that check_moves() accepts.
Kernel with_moves(Kernel kernel, absl::Span<const CodeMove> moves);

// The block that lists each instruction.
IndexVector<InstId, BlockId> find_blocks(const Kernel& kernel);

}  // namespace bench_sched
