// The code on its way from a kernel to a program, and the edits that all passes make to it.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <vector>

#include "codegen/live_ranges.h"
#include "targets/target.h"

namespace bench_sched::codegen {

using Code = std::vector<Instruction>;

// What to add around one instruction.
struct Patch {
  Code before;
  Code after;
};

// Where a spilled value waits: a variable of another file, or else a spill slot. Until
// assign_slots(), a spill's or a fill's offset is only the slot's number.
struct Shelter {
  ValueId variable;
  uint32_t slot = 0;

  Instruction save(ValueId from) const;
  Instruction restore(ValueId to) const;
};

Instruction make_move(ValueId to, Operand from);

void replace_uses(Instruction& inst, ValueId from, ValueId to);
void replace_defs(Instruction& inst, ValueId from, ValueId to);

// The file in which each lane has its own copy of such a value.
constexpr RegFile per_lane(RegFile file) {
  if (!is_uniform(file)) return file;
  return is_predicate(file) ? RegFile::Predicate : RegFile::Vector;
}

class Draft {
 public:
  Draft(Kernel kernel, const Target& machine, int cap);

  Kernel code;
  const Target& target;
  const Cfg cfg;  // No pass changes the edges.
  const int register_cap;
  int register_spills = 0;

  int capacity(RegFile file) const;
  bool is_added(InstId id) const { return id.index >= input_size_; }
  // Only known, and only of interest, where the kernel has uniform values.
  const IndexVector<BlockId, bool>& divergent_blocks() const { return divergent_; }

  // The one value that stands for a register. After leave_ssa(), no other has a home.
  ValueId reg(RegFile file, int unit);
  bool is_fixed(ValueId value) const { return code[value].home.kind == Home::Kind::Register; }
  bool is_movable(ValueId value, RegFile file) const {
    return code[value].file == file && !is_fixed(value);
  }
  // The registers of a file that the code names.
  std::vector<ValueId> fixed_values(RegFile file);
  std::vector<ValueId> movable(const std::vector<ValueId>& values, RegFile file) const;

  Shelter add_shelter(RegFile file);
  uint32_t slots() const { return slots_; }

  // Found anew if the code has changed, which ends the life of the last answer.
  const LiveRanges& ranges();
  // The edits below call this themselves.
  void changed() { stale_ = true; }

  // `edit` may change the operands of the instruction that it is given.
  using Edit = absl::FunctionRef<void(InstId, Patch&)>;
  void patch(BlockId block, Edit edit);
  void patch(Edit edit);
  // Adds code for the edge that leaves a block with one successor.
  void append(BlockId block, Code added);
  void remove_if(absl::FunctionRef<bool(InstId)> unwanted);
  void rename(absl::FunctionRef<ValueId(ValueId)> new_name);

 private:
  size_t input_size_;
  IndexVector<BlockId, bool> divergent_;
  PerFile<std::vector<ValueId>> registers_;
  uint32_t slots_ = 0;
  std::optional<LiveRanges> ranges_;
  bool stale_ = true;
};

}  // namespace bench_sched::codegen
