// Translates the lines of a SASS function into blocks and instructions, and inlines its calls.
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <utility>

#include "ir/async.h"
#include "ir/finalize.h"
#include "support/text.h"
#include "transforms/lowering/exact.h"
#include "transforms/semantics_builder.h"
#include "workloads/nvidia/isa/decode.h"
#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/generations.h"
#include "workloads/nvidia/sass/passes.h"
#include "workloads/nvidia/sass/transfers.h"

namespace bench_sched::sass {
namespace {

using nvidia::Token;
using transforms::imm;
using transforms::SemanticsBuilder;
using transforms::Words;

// The linker fills in `(symbol), 32@lo(symbol) and the like. Here they are 0, as cuobjdump prints
// them.
std::string without_symbols(string_view operands) {
  std::string text;
  for (size_t at = 0; at < operands.size(); ++at) {
    const string_view rest = operands.substr(at);
    if (!absl::StartsWith(rest, "`(") && !absl::StartsWith(rest, "32@")) {
      text += rest[0];
      continue;
    }
    // A constant's symbol also stands for its bank. Use the last bank, whose contents are unknown.
    const size_t open = text.rfind("c[");
    if (open != std::string::npos && text.find(']', open) == std::string::npos) {
      text.insert(open + 2, "0x11][");
    }
    text += "0x0";
    for (int depth = 0; at < operands.size(); ++at) {
      depth += operands[at] == '(';
      if (operands[at] == ')' && --depth == 0) break;
    }
  }
  return text;
}

// Whether an operand, other than a constant's offset, is a number that the linker must fill in.
bool has_unlinked_number(string_view operands) {
  return absl::StrContains(operands, "32@") ||
         (absl::StrContains(operands, "`(") && !absl::StrContains(operands, "c[`("));
}

// The text says only that a number is NaN, so its bits are taken from the encoding.
void read_nan_bits(const Line& line, std::vector<Token>& tokens) {
  for (Token& token : tokens) {
    if (token.kind != Token::Kind::Real || !std::isnan(token.real) || line.encoded_words == 0)
      continue;
    token = nvidia::integer(static_cast<int64_t>(line.encoding[0] >> 32));
    token.text = absl::StrCat("0x", absl::Hex(token.number));
  }
}

// One inlined call of a function. The first frame is the kernel itself.
struct Frame {
  const Function* function;
  size_t entry = 0;
  Frame* caller = nullptr;
  size_t resume = 0;  // The line of the caller to return to.
  std::map<size_t, BlockId> blocks;
};

class Translator {
 public:
  explicit Translator(Import& import)
      : import_(import),
        kernel_(import.kernel),
        registers_(kernel_, RegConstraint::Kind::Register) {}

  void run() {
    block_at(frames_.emplace_back(Frame{&import_.function}), 0);
    while (!worklist_.empty()) {
      const auto [block, frame, first] = worklist_.back();
      worklist_.pop_back();
      fill(block, *frame, first);
    }
    // Blocks are laid out as their code is, and the copies of functions follow.
    std::vector<BlockId> layout;
    for (const Frame& frame : frames_) {
      for (const auto& [first, block] : frame.blocks) layout.push_back(block);
    }
    layout.insert(layout.end(), added_exits_.begin(), added_exits_.end());
    renumber_blocks(kernel_, layout);
  }

 private:
  struct Start {
    BlockId block;
    Frame* frame;
    size_t first;
  };
  // What is known of a function before it is translated.
  struct FunctionInfo {
    std::set<size_t> targets;
    std::map<size_t, std::vector<size_t>> tables;
    std::optional<size_t> exit;  // An EXIT that has no condition.
    CounterMask copy_counters = 0;
    CounterMask bulk_counters = 0;
  };

  static std::optional<size_t> find(const Function& function, string_view target) {
    size_t index = function.code.size();
    if (const auto label = function.labels.find(target); label != function.labels.end()) {
      index = label->second;
    } else if (const std::optional<int64_t> address = parse_integer(target)) {
      const auto line = std::ranges::lower_bound(function.code, *address, {}, &Line::address);
      if (line != function.code.end() && line->address == *address) {
        index = line - function.code.begin();
      }
    }
    return index < function.code.size() ? std::optional(index) : std::nullopt;
  }

  const FunctionInfo& analyze(const Function& function) {
    const auto [entry, added] = function_info_.try_emplace(&function);
    FunctionInfo& found = entry->second;
    if (!added) return found;
    ok_or_fail(function.status);
    for (size_t i = 0; i < function.code.size(); ++i) {
      const Line& line = function.code[i];
      const Transfer transfer = transfer_of(line);
      if (transfer == Transfer::Branch || transfer == Transfer::Call) {
        if (const auto to = find(function, target_of(line))) found.targets.insert(*to);
      }
      for (const string_view label : absl::StrSplit(line.targets, ',', absl::SkipEmpty())) {
        if (const auto to = find(function, label)) found.tables[i].push_back(*to);
      }
      if (line.mnemonic == "EXIT" && line.guard.empty() && line.operands.empty()) found.exit = i;
      if (line.mnemonic == "LDGDEPBAR" && line.encoded_words == 2) {
        found.copy_counters |= 1U << (control_of(line.encoding[1]).write_counter & 7);
      }
      if (line.mnemonic == "UTMACMDFLUSH" && line.encoded_words == 2)
        found.bulk_counters |= 1U << (control_of(line.encoding[1]).read_counter & 7);
    }
    guess_tables(function, found);
    for (const auto& [from, table] : found.tables) found.targets.insert(table.begin(), table.end());
    if (found.exit) found.targets.insert(*found.exit);
    return found;
  }

  // Without its list, a jump table is taken to lead to the code after it that nothing else reaches.
  void guess_tables(const Function& function, FunctionInfo& found) {
    std::vector<size_t>* open = nullptr;
    for (size_t i = 0; i + 1 < function.code.size(); ++i) {
      const Line& line = function.code[i];
      const Transfer transfer = transfer_of(line);
      if (transfer == Transfer::Table && !found.tables.contains(i)) {
        if (open == nullptr) {
          kernel_.assumed.emplace_back("jump_targets=unreached");
          import_.warn(line.number,
                       "the text does not list the jump table's targets, so they are guessed; "
                       "nvdisasm lists them");
        }
        open = &found.tables[i];
        open->push_back(i + 1);
      } else if (open != nullptr && transfer != Transfer::None && transfer != Transfer::Call &&
                 line.guard.empty() && !absl::StrContains(line.operands, ',') &&
                 !found.targets.contains(i + 1) && function.code[i + 1].mnemonic != "NOP") {
        open->push_back(i + 1);
      }
    }
  }

  BlockId block_at(Frame& frame, size_t first) {
    BlockId& block = frame.blocks[first];
    if (block.valid()) return block;
    if (kernel_.blocks.size() == kMaxBlocks) fail("more than the limit of ", kMaxBlocks, " blocks");
    block = kernel_.blocks.add({});
    worklist_.push_back({block, &frame, first});
    return block;
  }

  void fill(BlockId block, Frame& frame, size_t first) {
    const std::vector<Line>& code = frame.function->code;
    const FunctionInfo& known = analyze(*frame.function);
    for (size_t i = first;; ++i) {
      if (i == code.size()) {
        fail_at({kernel_.file, code.back().number},
                "the code runs past its last instruction; is the text cut short?");
      }
      if (i > first && known.targets.contains(i))
        return kernel_.add_edge(block, block_at(frame, i));
      const Line& line = code[i];
      try {
        if (transfer_of(line) != Transfer::None) return add_transfer(block, frame, i);
        add_instruction(block, *frame.function, i, known);
      } catch (const Failure& failure) {
        fail_at({kernel_.file, line.number}, failure.what());
      }
    }
  }

  InstId append(BlockId block, Instruction inst, const Line& line) {
    if (kernel_.instructions.size() == kMaxInstructions) {
      fail("more than the limit of ", kMaxInstructions, " instructions");
    }
    inst.spelling = std::string(line.mnemonic);
    inst.line = line.number;
    inst.source_line = line.source;
    inst.origin = line.home;
    const std::optional<Control> printed = std::exchange(inst.control, std::nullopt);
    if (line.encoded_words == 2) {
      Control& control = inst.control.emplace(control_of(line.encoding[1]));
      // Without a stall count, it waits until the wave's earlier results are written.
      if (inst.opcode == Opcode::SetRegisters && has_no_stall_count(line.encoding[1]))
        control.stall = kLongestStall;
      if (printed) {
        control.reuse = printed->reuse;
        control.partial_counter = printed->partial_counter;
        control.partial_count = printed->partial_count;
        control.wait_mask |= printed->wait_mask;
      }
    }
    return kernel_.append(block, std::move(inst));
  }

  Operand registers(RegFile file, int64_t first, int words) {
    return registers_.source({.kind = Token::Kind::Register, .file = file, .number = first}, words);
  }

  // Returns an immediate if the guard is PT, !PT or missing.
  Operand guard_of(const Line& line) {
    if (line.guard.empty()) return imm(1);
    const std::vector<Token> tokens = nvidia::parse_operands(line.guard);
    if (tokens.size() != 1 || !tokens[0].is_predicate() || tokens[0].words > 1) {
      fail("the guard ", quoted(line.guard), " must be one predicate, such as P0 or !P0");
    }
    return registers_.source(tokens[0], 1);
  }

  void restrict_vote(Instruction& inst, const Line& line, string_view members) {
    if (members.empty() || inst.opcode == Opcode::WaveReduce || inst.sources.size() != 1) return;
    inst.sources.push_back(registers_.source(nvidia::parse_operands(members).front(), 1));
    const Opcode vote = has(line, ".ALL") ? Opcode::VoteAll : Opcode::VoteAny;
    SemanticsBuilder f(kernel_, inst);
    Words outputs;
    for_each_def(inst, [&](ValueId value) {
      const Opcode opcode = is_predicate(kernel_[value].file) ? vote : Opcode::Ballot;
      outputs.push_back(transforms::vote_among(f, opcode, f.in(0), f.in(1)));
    });
    f.attach(std::move(outputs));
  }

  // Makes the results unknown, but still uniform if the sources are uniform.
  void forget_results(Instruction& inst) {
    SemanticsBuilder f(kernel_, inst);
    Words inputs;
    for (size_t i = 0; i < f.sources(); ++i) inputs.push_back(f.in(i));
    Words outputs;
    for_each_def(inst, [&](ValueId value) {
      outputs.push_back(f.add({.opcode = Opcode::OtherInt, .sources = inputs},
                              is_predicate(kernel_[value].file) ? "p" : "w")[0]);
    });
    f.attach(std::move(outputs));
  }

  void add_instruction(BlockId block, const Function& function, size_t index,
                       const FunctionInfo& known) {
    const Line& line = function.code[index];
    const Operand guard = guard_of(line);
    Instruction inst;
    if (guard == imm(0)) {
      // The instruction never executes, and only takes an issue slot. But ptxas puts such loads
      // before a copy to shared memory on purpose, so one with an address is kept in memory order.
      inst.opcode =
          absl::StrContains(line.operands, '[') ? Opcode::SideEffect : Opcode::OtherScalar;
    } else if (base_of(line) == "DEPBAR") {
      inst = wait(line, known);
    } else {
      std::string no_target;
      std::vector<Token> tokens =
          nvidia::parse_operands(base_of(line) == "RPCMOV" ? with_return_register(function, line)
                                                           : without_symbols(line.operands));
      if (absl::EndsWith(base_of(line), "FSEL")) read_nan_bits(line, tokens);
      inst = nvidia::decode({.mnemonic = std::string(line.mnemonic), .operands = tokens},
                            registers_, no_target);
      for (const Token& token : tokens) {
        if (token.kind != Token::Kind::Constant || inst.accesses.empty()) continue;
        inst.accesses[0].offset += static_cast<int64_t>(token.bank * kBankBytes);
      }
      if (inst.effect() == Effect::None && has_unlinked_number(line.operands)) forget_results(inst);
      if (base_of(line) == "UBLKPF" || base_of(line) == "UTMAPF")
        note_ignored(kernel_, "bulk_prefetch");
      if (inst.opcode == Opcode::BulkCopy && has(line, ".IM2COL")) note_ignored(kernel_, "im2col");
      if (guard.is_values() && inst.opcode != Opcode::Nop) inst.guard = guard;
      if (base_of(line) == "VOTE") restrict_vote(inst, line, members_of_vote(function, index));
      add_descriptor(inst, line);
      choose_unit(inst, base_of(line), import_.module.architecture);
    }
    nvidia::check_operands(kernel_, append(block, std::move(inst), line));
  }

  // DEPBAR.LE SB0, 0x1, {2,1} waits until counter 0 is at most 1, and counters 2 and 1 are 0.
  static Instruction wait(const Line& line, const FunctionInfo& known) {
    Control control;
    const size_t brace = std::min(line.operands.find('{'), line.operands.size());
    for (const char digit : line.operands.substr(brace)) {
      if (digit >= '0' && digit < '0' + kCounters) control.wait_mask |= 1U << (digit - '0');
    }
    const std::vector<string_view> words =
        absl::StrSplit(line.operands.substr(0, brace), absl::ByAnyChar(", "), absl::SkipEmpty());
    if (words.empty()) return {.opcode = Opcode::Wait, .control = control};
    control.partial_counter = static_cast<int8_t>(value_or_fail(
        parse_integer("DEPBAR's counter", absl::StripPrefix(words[0], "SB"), 0, kCounters - 1)));
    control.partial_count = value_or_fail(parse_integer("DEPBAR's count", words.back(), 0, 63));
    // Without encodings, the counter of copies is taken to be ptxas's usual one.
    const bool copies = line.encoded_words == 2
                            ? (known.copy_counters >> control.partial_counter & 1) != 0
                            : control.partial_counter == 0;
    const bool bulk = (known.bulk_counters >> control.partial_counter & 1) != 0;
    if (!copies && !bulk) return {.opcode = Opcode::Wait, .control = control};
    return {.opcode = Opcode::AsyncWait,
            .sources = {imm(control.partial_count)},
            .queue = copies ? AsyncQueue::Copies : AsyncQueue::Bulk,
            .control = control};
  }

  // Appends the descriptor that selects an image, or a global access's caching, as the last source.
  void add_descriptor(Instruction& inst, const Line& line) {
    if (inst.accesses.empty() || control_words(inst) > 0) return;
    if (inst.accesses[0].space == Space::Image) {
      // "0x0, 0x58" is word 0x58 of constant bank 0.
      const size_t bank = line.operands.find(", 0x0, 0x");
      if (bank == string_view::npos) return;
      const string_view rest = line.operands.substr(bank + 7);
      const int64_t word = value_or_fail(
          parse_integer("a handle's place", rest.substr(0, rest.find(',')), 0, 0x3fff));
      return inst.sources.push_back(Operand::constant(4 * word));
    }
    // From sm_80 on, the descriptor is two uniform registers. They are printed only from sm_90 on.
    std::optional<int64_t> first;
    if (const size_t at = line.operands.find("desc[UR"); at != string_view::npos) {
      const string_view rest = line.operands.substr(at + 7);
      first = parse_integer(rest.substr(0, rest.find(']')));
    } else if (import_.module.architecture >= 80 && line.encoded_words == 2 &&
               absl::StrContains(line.operands, ".64") && !absl::StrContains(line.operands, "UR")) {
      first = (inst.opcode == Opcode::Load ? line.encoding[0] >> 32 : line.encoding[1]) & 63;
    }
    if (first && *first >= 0 && *first + 1 < uniform_registers(import_.module)) {
      inst.sources.push_back(registers(RegFile::Uniform, *first, 2));
    }
  }

  // ptxas also uses CALL as a jump. Before a true call it moves the return address to a register.
  static bool returns(const Function& function, size_t call) {
    constexpr size_t kReach = 256;
    const Line& line = function.code[call];
    if (!parse_integer(target_of(line))) return !absl::StartsWith(target_of(line), ".L");
    const std::string address = absl::StrCat(" 0x", absl::Hex(line.address + kInstructionBytes));
    return std::any_of(function.code.begin() + (call - std::min(call, kReach)),
                       function.code.begin() + call, [&](const Line& move) {
                         return has(move, "MOV") && absl::EndsWith(move.operands, address);
                       });
  }

  // Returns the callee's entry block, or none if the module lacks the callee's code.
  BlockId enter_callee(Frame& frame, size_t call) {
    const Line& line = frame.function->code[call];
    const string_view target = target_of(line);
    Frame callee{.function = frame.function, .caller = &frame, .resume = call + 1};
    std::optional<size_t> entry = has(line, ".ABS") ? std::nullopt : find(*frame.function, target);
    // A register among the operands makes it a call through a pointer.
    if (absl::StrContains(line.operands, ' ')) return {};
    if (entry && !returns(*frame.function, call)) return block_at(frame, *entry);
    if (!entry) {
      const std::vector<Function>& all = import_.module.functions;
      const auto other = std::ranges::find(all, target, &Function::name);
      if (other == all.end() || other->code.empty()) return {};
      callee.function = &*other;
    }
    callee.entry = entry.value_or(0);
    for (const Frame* outer = &frame; outer != nullptr; outer = outer->caller) {
      if (outer->function == callee.function && outer->entry == callee.entry) {
        fail(quoted(target), " calls itself, and recursion is not modelled");
      }
    }
    Frame& entered = frames_.emplace_back(std::move(callee));
    return block_at(entered, entered.entry);
  }

  // The thread ends at an EXIT that the kernel has anyway, so that no instruction is added.
  BlockId exit_block(const Line& line) {
    if (const std::optional<size_t> exit = analyze(import_.function).exit) {
      return block_at(frames_.front(), *exit);
    }
    const BlockId block = added_exits_.emplace_back(kernel_.blocks.add({}));
    append(block, exit_instruction(), line);
    return block;
  }

  // The stack pointer's register is never used for anything else.
  Instruction exit_instruction() {
    return {.opcode = Opcode::Exit, .sources = {registers(RegFile::Vector, kStackRegister, 1)}};
  }

  // BRX R2 -0x1e0 goes to the next address, plus R2, less 0x1e0.
  void add_table(BlockId block, Frame& frame, size_t index) {
    const std::vector<Line>& code = frame.function->code;
    const Line& line = code[index];
    const std::vector<Token> tokens = nvidia::parse_operands(line.operands);
    const auto& tables = analyze(*frame.function).tables;
    if (!line.guard.empty() || tokens.empty() || !tokens[0].is_register() ||
        !tables.contains(index)) {
      fail("a jump table needs a register and targets, and takes no guard");
    }
    const std::set<size_t> targets(tables.at(index).begin(), tables.at(index).end());
    const uint32_t base =
        line.address + kInstructionBytes + (tokens.size() > 1 ? tokens[1].number : 0);
    Instruction inst{.opcode = Opcode::Switch, .sources = {registers_.source(tokens[0], 2)}};
    std::vector<std::pair<uint32_t, uint32_t>> successors;
    for (const size_t target : targets) {
      kernel_.add_edge(block, block_at(frame, target));
      successors.emplace_back(code[target].address - base, successors.size());
    }
    if (targets.size() > 1) {
      SemanticsBuilder f(kernel_, inst);
      f.attach({f.look_up(f.in(0), successors)});
    }
    append(block, targets.size() > 1 ? inst : Instruction{.opcode = Opcode::Jump}, line);
  }

  // The driver's copies are not modelled, so a wave that reaches one fails its row, as at a trap.
  void add_outside_call(BlockId block, const Line& line, string_view routine) {
    if (absl::StartsWith(routine, kRemoteCopy)) {
      kernel_[append(block, {.opcode = Opcode::SideEffect, .traps = true}, line)].spelling =
          std::string(routine);
      return;
    }
    import_.warn(line.number, "the code that it calls is not here, and counts as one instruction");
    append(block, {.opcode = Opcode::UnknownEffect, .traps = routine == kFailedAssertion}, line);
  }

  void add_transfer(BlockId block, Frame& frame, size_t index) {
    const Function& function = *frame.function;
    const Line& line = function.code[index];
    const Transfer transfer = transfer_of(line);
    if (transfer == Transfer::Table) return add_table(block, frame, index);

    Words conditions = {guard_of(line)};
    for (const Token& token :
         nvidia::parse_operands(line.operands.substr(0, line.operands.find('`')))) {
      if (token.is_predicate()) conditions.push_back(registers_.source(token, 1));
    }
    // BRA.DIV is taken by a diverged wave, and BRA.CONV by a converged one. In the model, lanes
    // that must be converged always are.
    const bool never = has(line, ".DIV") || std::ranges::count(conditions, imm(0)) > 0;
    std::erase_if(conditions, std::not_fn(&Operand::is_values));
    if (never || (conditions.empty() && has(line, ".CONV"))) conditions = {imm(never ? 0 : 1)};

    if (transfer == Transfer::Exit && conditions.empty()) {
      kernel_[append(block, exit_instruction(), line)].traps = base_of(line) == "BPT";
      return;
    }
    BlockId to;
    std::optional<bool> usual;  // The direction to assume if the condition is unknown.
    if (transfer == Transfer::Branch) {
      const std::optional<size_t> target = find(function, target_of(line));
      if (!target) fail("there is no instruction at ", quoted(target_of(line)));
      to = block_at(frame, *target);
      if (is_slow_path(function, *target) || is_guard_rail(function, *target)) usual = false;
      if (is_slow_path(function, index + 1) || is_guard_rail(function, index + 1)) usual = true;
    } else if (transfer == Transfer::Call) {
      to = enter_callee(frame, index);
    } else if (transfer == Transfer::Return && frame.caller != nullptr) {
      to = block_at(*frame.caller, frame.resume);
    } else {
      to = exit_block(line);
    }

    Instruction inst{.opcode = conditions.empty() ? Opcode::Jump : Opcode::Branch,
                     .sources = conditions,
                     .traps = base_of(line) == "BPT"};
    if (!to.valid()) {
      add_outside_call(block, line,
                       conditions.empty() ? driver_routine(import_.module, function, index) : "");
      return kernel_.add_edge(block, block_at(frame, index + 1));
    }
    if (conditions.size() > 1 || (usual && !conditions.empty())) {
      SemanticsBuilder f(kernel_, inst);
      const Words all = {f.in(0), f.in(conditions.size() > 1 ? 1 : 0)};
      const Operand taken = f.predicate_op(Opcode::And, all);
      f.attach({usual ? f.assume(taken, *usual) : taken});
    }
    append(block, std::move(inst), line);
    kernel_.add_edge(block, to);
    if (!conditions.empty()) kernel_.add_edge(block, block_at(frame, index + 1));
  }

  Import& import_;
  Kernel& kernel_;
  nvidia::Registers registers_;
  std::deque<Frame> frames_;
  std::vector<Start> worklist_;
  std::vector<BlockId> added_exits_;
  std::map<const Function*, FunctionInfo> function_info_;
};

}  // namespace

void translate(Import& import) { Translator(import).run(); }

}  // namespace bench_sched::sass
