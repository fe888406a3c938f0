#include "ir/code_motion.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace bench_sched {
namespace {

// The copy's results get registers of their own, but for state, which has only one.
InstId add_copy(Kernel& kernel, const CodeMove& move) {
  uint32_t free_unit = 0;
  for (const Value& value : kernel.values) {
    if (value.constraint.kind == RegConstraint::Kind::Virtual)
      free_unit = std::max(free_unit, value.constraint.unit + 1);
  }
  Instruction copy = kernel[move.inst];
  absl::flat_hash_map<ValueId, ValueId> renamed;
  for_each_def(copy, [&](ValueId& id) {
    Value value = kernel[id];
    if (value.constraint.kind == RegConstraint::Kind::Virtual) value.constraint.unit = free_unit++;
    const ValueId old = std::exchange(id, kernel.values.add(value));
    renamed[old] = id;
  });
  for (const InstId reader : move.readers) {
    for_each_use(kernel[reader], [&](ValueId& id) {
      if (const auto found = renamed.find(id); found != renamed.end()) id = found->second;
    });
  }
  return kernel.instructions.add(std::move(copy));
}

// What the register of `word` holds before code[at], if the block's instructions tell.
ValueId contents_at(const Kernel& kernel, const std::vector<InstId>& code, size_t at,
                    ValueId word) {
  ValueId found;
  const auto note = [&](ValueId value) {
    if (kernel[value] == kernel[word]) found = value;
  };
  for (size_t i = at; i-- > 0 && !found.valid();) {
    for_each_use(kernel[code[i]], note);
    for_each_def(kernel[code[i]], note);
  }
  for (size_t i = at; i < code.size() && !found.valid(); ++i) for_each_use(kernel[code[i]], note);
  return found.valid() ? found : word;
}

}  // namespace

InstId apply_move(Kernel& kernel, const CodeMove& move, BlockId from) {
  if (!move.is_copy()) std::erase(kernel[from].instructions, move.inst);
  const InstId id = move.is_copy() ? add_copy(kernel, move) : move.inst;
  Instruction& inst = kernel[id];
  std::vector<InstId>& code = kernel[move.block].instructions;
  const auto place = std::ranges::find(code, move.before);
  if (reads_mask(kernel, inst)) {
    for (ValueId& word : inst.sources.back().values)
      word = contents_at(kernel, code, place - code.begin(), word);
  }
  code.insert(place, id);
  // Alias scopes may hold only among the accesses of one block.
  if (move.block != from) {
    for (MemoryAccess& access : inst.accesses) access.scopes = access.avoids = 0;
  }
  return id;
}

Kernel with_moves(Kernel kernel, absl::Span<const CodeMove> moves) {
  if (moves.empty()) return kernel;
  IndexVector<InstId, BlockId> blocks = find_blocks(kernel);
  for (const CodeMove& move : moves) {
    const InstId placed = apply_move(kernel, move, blocks[move.inst]);
    blocks.resize(kernel.instructions.size());
    blocks[placed] = move.block;
  }
  return kernel;
}

IndexVector<InstId, BlockId> find_blocks(const Kernel& kernel) {
  IndexVector<InstId, BlockId> blocks(kernel.instructions.size());
  for (const BlockId block : kernel.blocks.ids()) {
    for (const InstId id : kernel[block].instructions) blocks[id] = block;
  }
  return blocks;
}

}  // namespace bench_sched
