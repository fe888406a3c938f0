// Carries a kernel's moves between blocks over to the function that it was imported from.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/code_motion.h"
#include "workloads/amd/mir/lanes.h"

namespace bench_sched::amd::mir {

// Each copy gets a statement and new virtual registers, since LLVM refuses a register whose
// definitions have nothing to do with each other.
class MovedFunction {
 public:
  // Changes the operands of `function` that are to read a copy. The arguments must outlive this.
  MovedFunction(const Document& document, Function& function, const Kernel& input,
                absl::Span<const CodeMove> moves);

  const Kernel& kernel() const { return moved_ ? *moved_ : input_; }
  bool is_copy(InstId id) const { return !input_.instructions.has(id); }
  bool has_moved(InstId id) const { return has_moved_[id]; }

  // The function's block that a block of the kernel is, or is a part of.
  std::optional<size_t> block_of(BlockId block) const { return blocks_[block]; }
  // An instruction's statement, or null; and the block in which the file has that line.
  std::pair<size_t, const Statement*> statement_of(InstId id) const;

  // Null unless the operand names a copy's register.
  const std::string* new_name(const MachineOperand& operand) const;
  // Of the register that the operand named in the file.
  string_view register_class(const MachineOperand& operand) const;

  // Changes the result of compute_lane_liveness() by what the moves do to it.
  void update(std::vector<LaneMap>& live_out) const;

 private:
  // A word of a virtual register.
  struct Word {
    uint32_t base = 0;  // 0 for other values.
    uint32_t index = 0;
  };

  void add_copies(const IndexVector<InstId, InstId>& originals);
  void rename(Statement& statement, const Instruction& original, const Instruction& now) const;

  const Document& document_;
  Function& function_;
  const Kernel& input_;
  std::optional<Kernel> moved_;
  IndexVector<InstId, bool> has_moved_;
  absl::flat_hash_map<int, std::pair<size_t, Statement*>> by_line_;
  IndexVector<BlockId, std::optional<size_t>> blocks_;
  std::deque<Statement> copies_;
  IndexVector<ValueId, Word> words_;
  absl::flat_hash_map<uint32_t, std::string> names_;  // By base.
};

}  // namespace bench_sched::amd::mir
