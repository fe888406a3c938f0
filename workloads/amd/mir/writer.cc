// Writes a file back with its instructions moved and its blocks reordered. Within a line, only
// flags change, and the names of values that are computed again.
#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "support/text.h"
#include "workloads/amd/mir/calls.h"
#include "workloads/amd/mir/lanes.h"
#include "workloads/amd/mir/mir.h"
#include "workloads/amd/mir/moved_function.h"
#include "workloads/amd/mir/pseudo.h"
#include "workloads/amd/mir/scan.h"

namespace bench_sched {
namespace amd::mir {
namespace {

// llc prints two things that it cannot read: `mmra` and an implicit $vcc_lo. A fence without its
// `mmra` covers all memory, and in a wave of 32 llc narrows an implicit VCC again itself.
void fix_for_llc(std::string& line) {
  if (const size_t at = find_outside(line, ", mmra !"); at < line.size()) {
    line.erase(at, line.find_first_not_of("0123456789", at + 8) - at);
  }
  for (size_t at = line.find("$vcc_lo"); at != std::string::npos;
       at = line.find("$vcc_lo", at + 1)) {
    const size_t operand = line.rfind(',', at) + 1;
    if (line.find("implicit", operand) < at) line.erase(at + 4, 3);
  }
}

// When LLVM 22 forms a clause from consecutive loads, it overlooks an IMPLICIT_DEF among them that
// overwrites an address, and fails its own verifier. An IMPLICIT_DEF has no code, so it can wait.
std::vector<const Statement*> with_clauses_cleared(const std::vector<const Statement*>& order) {
  std::vector<const Statement*> cleared, waiting;
  LaneMap read_in_clause, awaited;
  const auto release = [&] {
    cleared.insert(cleared.end(), waiting.begin(), waiting.end());
    waiting.clear();
    awaited = {};
  };
  for (size_t i = 0; i < order.size(); ++i) {
    const std::vector<MachineOperand>& operands = order[i]->operands;
    const bool in_bundle = order[i]->bundled || (i + 1 < order.size() && order[i + 1]->bundled);
    const bool writes =
        !in_bundle && !operands.empty() && operands[0].is_result && operands[0].is_virtual();
    const bool undefines = writes && order[i]->opcode == "IMPLICIT_DEF";
    if (undefines && read_in_clause.contains(operands[0].base)) {
      waiting.push_back(order[i]);
      awaited[operands[0].base] |= operands[0].lanes;
      continue;
    }
    const bool in_clause = undefines || (writes && !order[i]->memory.empty());
    const auto is_awaited = [&](const MachineOperand& it) {
      return (awaited[it.base] & it.lanes) != 0;
    };
    if (!in_clause || std::ranges::any_of(operands, is_awaited)) release();
    if (!in_clause) read_in_clause = {};
    for (const MachineOperand& operand : operands) {
      if (in_clause && !operand.is_result) read_in_clause[operand.base] |= operand.lanes;
    }
    cleared.push_back(order[i]);
  }
  release();
  return cleared;
}

class BlockWriter {
 public:
  BlockWriter(const File& file, const MovedFunction& moved, LaneMap live_out)
      : file_(file), moved_(moved), live_(std::move(live_out)) {}

  // Walks the block bottom-up, to know what is live after each instruction.
  std::vector<std::string> write(const BasicBlock& block,
                                 const std::vector<const Statement*>& order) {
    for (const Statement& branch : absl::MakeSpan(block.statements).subspan(block.first_branch))
      note_reads(branch);
    std::vector<std::string> lines;
    for (size_t i = order.size(); i-- > 0;) {
      const Statement& statement = *order[i];
      for (int line = statement.last_line; line > statement.line; --line)
        lines.emplace_back(file_.lines[line - 1]);
      lines.push_back(with_fixed_flags(statement));
    }
    std::ranges::reverse(lines);
    return lines;
  }

 private:
  // A physical register is followed word by word, since its names overlap.
  template <typename Visit>
  void for_each_part(const MachineOperand& operand, const Visit& visit) {
    if (operand.is_virtual())
      return visit(live_[operand.base], operand.is_result ? operand.lanes : operand.defined);
    for (uint32_t word = 0; word < operand.words(); ++word)
      visit(live_[operand.base + word], word_lanes(0));
  }

  bool is_live(const MachineOperand& operand) {
    bool live = false;
    for_each_part(operand, [&](LaneBitmask lanes, LaneBitmask) { live |= lanes != 0; });
    return live;
  }

  void note_reads(const Statement& statement) {
    for (const MachineOperand& operand : statement.operands) {
      if (!operand.is_result)
        for_each_part(operand, [](LaneBitmask& live, LaneBitmask read) { live |= read; });
    }
  }

  std::string with_fixed_flags(const Statement& statement) {
    const bool is_header = statement.opcode == "BUNDLE";
    for (const MachineOperand* result : statement.results()) {
      if (!is_header)
        for_each_part(*result, [](LaneBitmask& live, LaneBitmask written) { live &= ~written; });
    }
    const string_view line = file_.lines[statement.line - 1];
    std::string text;
    const char* copied = line.data();
    for (const MachineOperand& operand : statement.operands) {
      if (!operand.is_register()) continue;
      std::string flags(operand.text.data(), operand.name.data());
      if (operand.is_result && operand.partial) {
        // `undef` kills the other lanes, so it must be set exactly where none of them is live.
        absl::StrReplaceAll({{"undef ", ""}, {"dead ", ""}}, &flags);
        if (!is_live(operand)) flags += "undef ";
      } else if (operand.killed && (operand.is_virtual() || is_header || is_live(operand))) {
        absl::StrReplaceAll({{"killed ", ""}}, &flags);
      }
      text.append(copied, operand.text.data()).append(flags);
      copied = operand.name.data();
      if (const std::string* name = moved_.new_name(operand)) {
        text.append("%").append(*name);
        copied += 1 + register_name(operand).size();
        if (operand.is_result && !absl::StrContains(operand.text, ':')) {
          // Only the function's list of registers has the class.
          const char* end = operand.name.data() + operand.name.size();
          text.append(std::exchange(copied, end), end);
          absl::StrAppend(&text, ":", moved_.register_class(operand));
        }
      }
    }
    if (!is_header) note_reads(statement);
    return text.append(copied, line.data() + line.size());
  }

  const File& file_;
  const MovedFunction& moved_;
  LaneMap live_;
};

// The statements of each block before its branches, in the new order; nothing if it is never
// reached. Calls cut a block into several of the kernel's, between which stand the callees'.
std::vector<std::optional<std::vector<const Statement*>>> statement_orders(
    const File& file, const Document& document, const Function& function,
    const MovedFunction& moved, const Order& order) {
  const Kernel& kernel = moved.kernel();
  const auto refuse = [&] {
    fail_at({file.name}, "the order is not one of the instructions of ", quoted(kernel.name));
  };
  const bool calls = makes_calls(function);
  const int end_line = document.first_line + static_cast<int>(document.lines.size());

  std::vector<std::optional<std::vector<const Statement*>>> orders(function.blocks.size());
  std::vector<size_t> listed(function.blocks.size());  // Of each block's own, wherever they went.
  absl::flat_hash_set<const Statement*> seen;
  for (const BlockId block : order.ids()) {
    int last_line = 0;
    for (const InstId id : order[block]) {
      const Instruction& inst = kernel[id];
      if (inst.line == 0) continue;
      if (inst.effect() == Effect::Terminator &&
          (!is_call(inst.spelling) || is_return(inst.spelling)))
        continue;
      const int previous = std::exchange(last_line, inst.line);
      // A further step of inline assembly.
      if (inst.line == previous && inst.bundled_with_pred) continue;
      if (calls && (inst.line < document.first_line || inst.line >= end_line)) {
        if (inst.line < previous)
          fail_at({file.name, inst.line}, "a called function must keep its order");
        continue;
      }
      const auto [home, statement] = moved.statement_of(id);
      const std::optional<size_t> index = moved.block_of(block);
      if (statement == nullptr || statement->opcode != inst.spelling || !index ||
          !seen.insert(statement).second || (home != *index && !moved.has_moved(id)))
        refuse();
      listed[home] += !moved.is_copy(id);
      for (const size_t reached : {home, *index}) {
        if (!orders[reached]) orders[reached].emplace();
      }
      orders[*index]->push_back(statement);
    }
  }
  for (size_t index = 0; index < orders.size(); ++index) {
    const BasicBlock& block = function.blocks[index];
    if (!orders[index] || listed[index] == block.first_branch) continue;
    // The kernel lacks what follows a call that never returns.
    std::vector<const Statement*>& statements = *orders[index];
    if (statements.empty() || listed[index] == 0 ||
        statements.back() != &block.statements[listed[index] - 1] ||
        !is_call(statements.back()->opcode))
      refuse();
    for (size_t i = listed[index]; i < block.first_branch; ++i)
      statements.push_back(&block.statements[i]);
  }
  return orders;
}

// What is written in place of each line of the file.
using Lines = std::vector<std::vector<std::string>>;

void reorder(const File& file, const ScheduledKernel& scheduled, Lines& lines) {
  const Document& document = file.function(scheduled.kernel->name);
  Function function = parse_function(file, document);
  std::vector<LaneMap> live_out = compute_lane_liveness(function);
  // Comments stay with the instruction above them.
  for (BasicBlock& block : function.blocks) {
    for (size_t i = 1; i < block.statements.size(); ++i)
      block.statements[i - 1].last_line = block.statements[i].line - 1;
  }
  const MovedFunction moved(document, function, *scheduled.kernel, scheduled.moves);
  moved.update(live_out);
  const auto orders = statement_orders(file, document, function, moved, *scheduled.order);
  for (size_t index = 0; index < orders.size(); ++index) {
    // A move can change what is live in blocks that it only passes.
    if (!orders[index] || (scheduled.moves.empty() && std::ranges::is_sorted(*orders[index])))
      continue;
    const BasicBlock& block = function.blocks[index];
    const auto first = lines.begin() + block.statements[0].line - 1;
    std::fill(first, lines.begin() + block.statements[block.first_branch - 1].last_line,
              std::vector<std::string>());
    *first = BlockWriter(file, moved, std::move(live_out[index]))
                 .write(block, with_clauses_cleared(*orders[index]));
  }
}

std::string write_file(string_view text, string_view name,
                       absl::Span<const ScheduledKernel> kernels) {
  const File file(text, name);
  Lines lines;
  for (const string_view line : file.lines) lines.push_back({std::string(line)});
  for (const ScheduledKernel& scheduled : kernels) reorder(file, scheduled, lines);
  for (const Document& document : file.functions) {
    for (size_t i = 0; i < document.lines.size(); ++i)
      std::ranges::for_each(lines[document.first_line - 1 + i], fix_for_llc);
  }
  std::string written;
  for (const std::vector<std::string>& group : lines) {
    for (const std::string& line : group) absl::StrAppend(&written, line, "\n");
  }
  written.pop_back();  // The file's last line is what follows its last line end.
  return written;
}

}  // namespace
}  // namespace amd::mir

absl::StatusOr<std::string> write_mir(string_view text, string_view file,
                                      absl::Span<const ScheduledKernel> kernels) {
  return catch_failure([&] { return amd::mir::write_file(text, file, kernels); });
}

}  // namespace bench_sched
