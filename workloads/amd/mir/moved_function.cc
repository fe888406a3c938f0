#include "workloads/amd/mir/moved_function.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <iterator>

#include "ir/analysis/liveness.h"
#include "workloads/amd/mir/scan.h"

namespace bench_sched::amd::mir {
namespace {

std::vector<ValueId> values_named(const Instruction& inst, bool results) {
  std::vector<ValueId> values;
  const auto add = [&](ValueId value) { values.push_back(value); };
  results ? for_each_def(inst, add) : for_each_use(inst, add);
  return values;
}

}  // namespace

MovedFunction::MovedFunction(const Document& document, Function& function, const Kernel& input,
                             absl::Span<const CodeMove> moves)
    : document_(document),
      function_(function),
      input_(input),
      has_moved_(input.instructions.size()),
      blocks_(input.blocks.size()) {
  for (size_t index = 0; index < function.blocks.size(); ++index) {
    BasicBlock& block = function.blocks[index];
    for (Statement& statement : absl::MakeSpan(block.statements).first(block.first_branch))
      by_line_[statement.line] = {index, &statement};
  }
  for (const BlockId block : input.blocks.ids()) {
    for (const InstId id : input[block].instructions) {
      if (const auto [index, statement] = statement_of(id); statement != nullptr)
        blocks_[block] = index;
    }
  }
  if (moves.empty()) return;

  moved_ = with_moves(input, moves);
  IndexVector<InstId, InstId> originals;
  for (const InstId id : input.instructions.ids()) originals.push_back(id);
  for (const CodeMove& move : moves) {
    if (move.is_copy()) {
      originals.add(originals[move.inst]);
      has_moved_.push_back(true);
    } else {
      has_moved_[move.inst] = true;
    }
  }
  add_copies(originals);
}

void MovedFunction::add_copies(const IndexVector<InstId, InstId>& originals) {
  std::vector<uint32_t> bases(function_.units);
  for (const auto& [line, found] : by_line_) {
    for (const MachineOperand& operand : found.second->operands) {
      if (operand.is_virtual()) std::fill_n(&bases[operand.unit()], operand.words(), operand.base);
    }
  }
  words_.resize(moved_->values.size());
  for (const ValueId value : input_.values.ids()) {
    const auto [kind, unit] = input_[value].constraint;
    if (kind == RegConstraint::Kind::Virtual && unit < bases.size() && bases[unit] != 0)
      words_[value] = {bases[unit], unit - bases[unit]};
  }

  std::string prefix = "remat";
  const auto has_prefix = [&](string_view line) { return absl::StrContains(line, "%" + prefix); };
  while (std::ranges::any_of(document_.lines, has_prefix)) prefix += '_';
  constexpr uint32_t kWordsApart = 32;
  for (InstId id(input_.instructions.size()); originals.has(id); ++id.index) {
    const Statement* statement = statement_of(originals[id]).second;
    if (statement == nullptr) input_.refuse(originals[id], " has no line to copy");
    copies_.push_back(*statement);
    copies_.back().last_line = statement->line;
    const std::vector<ValueId> old = values_named(input_[originals[id]], /*results=*/true);
    const std::vector<ValueId> now = values_named((*moved_)[id], /*results=*/true);
    absl::flat_hash_map<uint32_t, uint32_t> new_bases;
    for (size_t i = 0; i < old.size(); ++i) {
      const Word word = words_[old[i]];
      if (word.base == 0) continue;
      const size_t number = names_.size();
      const uint32_t base =
          new_bases.try_emplace(word.base, function_.units + kWordsApart * number).first->second;
      names_.try_emplace(base, absl::StrCat(prefix, number));
      words_[now[i]] = {base, word.index};
    }
  }
  for (const InstId id : originals.ids()) {
    const auto found = by_line_.find(input_[originals[id]].line);
    if (found == by_line_.end()) continue;
    rename(is_copy(id) ? copies_[id.index - input_.instructions.size()] : *found->second.second,
           input_[originals[id]], (*moved_)[id]);
  }
}

void MovedFunction::rename(Statement& statement, const Instruction& original,
                           const Instruction& now) const {
  for (const bool results : {false, true}) {
    const std::vector<ValueId> old = values_named(original, results);
    const std::vector<ValueId> current = values_named(now, results);
    for (size_t i = 0; i < old.size(); ++i) {
      if (input_.values.has(current[i])) continue;
      const Word word = words_[old[i]];
      for (MachineOperand& operand : statement.operands) {
        const LaneBitmask lanes = results ? operand.lanes : operand.defined;
        if (operand.is_virtual() && operand.is_result == results && operand.base == word.base &&
            (lanes & word_lanes(word.index)) != 0) {
          operand.base = words_[current[i]].base;
        }
      }
    }
  }
}

std::pair<size_t, const Statement*> MovedFunction::statement_of(InstId id) const {
  const auto found = by_line_.find(kernel()[id].line);
  if (found == by_line_.end()) return {};
  const auto [index, statement] = found->second;
  return {index, is_copy(id) ? &copies_[id.index - input_.instructions.size()] : statement};
}

const std::string* MovedFunction::new_name(const MachineOperand& operand) const {
  const auto found = names_.find(operand.base);
  return found == names_.end() ? nullptr : &found->second;
}

string_view MovedFunction::register_class(const MachineOperand& operand) const {
  const string_view name = register_name(operand);
  for (const BasicBlock& block : function_.blocks) {
    for (const Statement& statement : block.statements) {
      for (const MachineOperand& other : statement.operands) {
        if (!other.is_virtual() || register_name(other) != name) continue;
        const string_view text = other.text.substr(0, other.text.find('('));
        if (const size_t colon = text.find(':'); colon < text.size()) return text.substr(colon + 1);
      }
    }
  }
  const string_view list = document_.section("registers");
  const size_t entry = list.find(absl::StrCat("id: ", name, ","));
  const string_view rest = value_after(list.substr(std::min(entry, list.size())), "class:");
  return rest.substr(0, rest.find_first_of(" }"));
}

// The kernel's liveness knows neither halves of words nor the lanes that `undef` kills, so only its
// changes count.
void MovedFunction::update(std::vector<LaneMap>& live_out) const {
  if (!moved_) return;
  const Liveness before = find_liveness(input_);
  const Liveness after = find_liveness(*moved_);
  const auto lanes_of = [&](const std::vector<ValueId>& values) {
    LaneMap lanes;
    for (const ValueId value : values) {
      if (words_[value].base != 0) lanes[words_[value].base] |= word_lanes(words_[value].index);
    }
    return lanes;
  };
  std::vector<BlockId> last_parts(live_out.size());
  for (const BlockId block : blocks_.ids()) {
    if (blocks_[block]) last_parts[*blocks_[block]] = block;
  }
  for (size_t index = 0; index < live_out.size(); ++index) {
    if (!last_parts[index].valid()) continue;
    LaneMap old = lanes_of(before.live_out[last_parts[index]]);
    LaneMap now = lanes_of(after.live_out[last_parts[index]]);
    for (const auto& [base, lanes] : old) live_out[index][base] &= ~(lanes & ~now[base]);
    for (const auto& [base, lanes] : now) live_out[index][base] |= lanes & ~old[base];
  }
}

}  // namespace bench_sched::amd::mir
