// Makes moves between blocks on a copy of a kernel, and refuses the illegal ones (docs/moves.md).
// What is worth moving is for its callers to say.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/analysis/cfg.h"
#include "ir/code_motion.h"

namespace bench_sched {

// The place before a block's instruction number `index`.
struct CodePlace {
  BlockId block;
  uint32_t index = 0;
};

class CodeMover {
 public:
  // Starts from `input` with these legal moves made.
  explicit CodeMover(const Kernel& input, std::vector<CodeMove> moves = {});

  const Kernel& kernel() const { return kernel_; }
  const Cfg& cfg() const { return cfg_; }
  const std::vector<CodeMove>& moves() const { return moves_; }

  CodePlace place_of(InstId id) const { return places_[id]; }
  CodePlace end_of(BlockId block) const;  // Before its terminator.
  InstId writer(ValueId value) const { return writers_[value]; }
  // Each once. Words of the execution mask list none.
  const std::vector<InstId>& readers(ValueId value) const { return readers_[value]; }
  std::vector<InstId> readers(InstId id) const;
  // Where the readers need the results of `id`. For a phi, that is the end of a predecessor.
  std::vector<CodePlace> uses(InstId id, const std::vector<InstId>& readers) const;

  bool dominates(CodePlace a, CodePlace b) const;
  // The last place that dominates all of these.
  CodePlace common_dominator(const std::vector<CodePlace>& places) const;
  bool is_available(ValueId value, CodePlace place) const;
  // Whether something reads the value later, other than `ignored` and the block `ignored_block`.
  bool is_live(ValueId value, CodePlace place, InstId ignored = {}, BlockId ignored_block = {});
  // The blocks that lie whole on the paths from `upper` to `lower`, which it must dominate.
  const std::vector<BlockId>& blocks_between(BlockId upper, BlockId lower);

  // Whether the instruction is of a kind that can leave its block.
  bool is_movable(InstId id) const;
  // The nearest place in the same block, this one included, where code may be added.
  std::optional<CodePlace> open_place(CodePlace place, bool downwards) const;

  // Moves the instruction or, if there are `readers`, computes it again for them. Returns what
  // stands at the new place, or nothing if the move is illegal.
  InstId try_move(InstId id, CodePlace to, const std::vector<InstId>& readers = {});

  // Whether the instruction could go up to an open place in a dominator, if its sources were there.
  bool could_hoist(InstId id, CodePlace to);

  // Counts the blocks and instructions visited, so that a caller can bound its time.
  int64_t steps() const { return steps_; }

 private:
  // The paths from the upper to the lower end of the move that is being tested.
  struct Way {
    CodePlace upper, lower;
    bool down = false;
  };

  void index_block(BlockId block);
  void index_operands(InstId id);
  void find_obstacles(const Kernel& input);
  void pin_tuples_with_holes();
  std::vector<ValueId>& housemates(ValueId value);
  bool is_bundled(InstId id) const;
  const Instruction* lane_neighbour(CodePlace place) const;
  bool is_open(CodePlace place) const;

  bool is_on(const Way& way, InstId id) const;
  bool always_reaches(BlockId upper, BlockId lower) const;
  bool can_read_copy(InstId id, InstId reader) const;
  bool passes_barriers(InstId id, const Way& way);
  bool keeps_lanes(InstId id, const Way& way, const std::vector<InstId>& readers);
  bool keeps_memory(InstId id, const Way& way);
  bool keeps_homes(InstId id, const Way& way, bool copied);
  bool can_pass(InstId id, const Way& way, const std::vector<InstId>& readers, bool copied);
  InstId commit(InstId id, CodePlace to, const std::vector<InstId>& readers);

  Kernel kernel_;
  std::vector<CodeMove> moves_;
  const Cfg cfg_;
  const bool masked_;
  bool structured_ = false;  // Whether masks change only around branches on them.
  IndexVector<BlockId, bool> divergent_;

  IndexVector<InstId, CodePlace> places_;
  IndexVector<ValueId, InstId> writers_;
  IndexVector<ValueId, std::vector<InstId>> readers_;
  absl::flat_hash_map<uint64_t, std::vector<ValueId>> homes_;
  IndexVector<ValueId, bool> pinned_;
  // None of these ever moves.
  std::vector<InstId> barriers_, lane_changes_, memory_effects_;

  // blocks_between() stamps its result in passed_, and is_live() its walk in live_.
  std::pair<BlockId, BlockId> ends_;
  std::vector<BlockId> between_;
  IndexVector<BlockId, uint32_t> passed_, live_;
  uint32_t passed_stamp_ = 0, live_stamp_ = 0;
  int64_t steps_ = 0;
};

// As "hoisted 2 instructions, sank 3", for the moves from `first` on.
std::string describe_moves(const Kernel& input, absl::Span<const CodeMove> moves, size_t first = 0);

}  // namespace bench_sched
