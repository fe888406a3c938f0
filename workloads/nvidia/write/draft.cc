#include "workloads/nvidia/write/draft.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <map>

#include "ir/async.h"
#include "support/text.h"
#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/transfers.h"

namespace bench_sched::sass {
namespace {

struct FileBits {
  RegFile file;
  const char* prefix;
  size_t first;
  size_t count;
};
constexpr FileBits kFileBits[] = {{RegFile::Vector, "R", 0, 256},
                                  {RegFile::Uniform, "UR", 256, 64},
                                  {RegFile::Predicate, "P", 320, 8},
                                  {RegFile::UniformPredicate, "UP", 328, 8},
                                  {RegFile::Barrier, "B", 336, 16}};

// The first word of each register in the text.
RegisterSet registers_in(string_view operands) {
  RegisterSet found;
  operands = operands.substr(0, operands.find('`'));
  for (const string_view word :
       absl::StrSplit(operands, absl::ByAnyChar(" ,[]+-|~!"), absl::SkipEmpty())) {
    for (const FileBits& bits : kFileBits) {
      string_view number = word.substr(0, word.find('.'));
      size_t unit = 0;
      if (absl::ConsumePrefix(&number, bits.prefix) && absl::SimpleAtoi(number, &unit) &&
          unit < bits.count) {
        found.set(bits.first + unit);
      }
    }
  }
  return found;
}

Role role_of(const Instruction& inst, const Line& line) {
  if (inst.opcode == Opcode::UnknownEffect || inst.opcode == Opcode::Unknown) return Role::Opaque;
  if (inst.effect() == Effect::Terminator) return Role::Transfer;
  // The steps of one of Turing's products pass their operands on to each other.
  if (inst.effect() == Effect::Ordered || inst.opcode == Opcode::Wait || has(line, ".STEP") ||
      base_of(line) == "BMOV") {
    return Role::Special;
  }
  return inst.effect() == Effect::Memory ? Role::Memory : Role::Arithmetic;
}

// ptxas itself moves arithmetic past these. The LDS is one that never executes.
bool is_passable(const Line& line) {
  return is_any_of(base_of(line), {"BAR", "BSSY", "DEPBAR", "LDGDEPBAR", "LDS", "NOP"});
}

bool depends_on_its_address(const Function& function, const Line& line) {
  if (base_of(line) == "BSSY") return !is_movable_bssy(function, line);
  return base_of(line) == "LEPC" || absl::StrContains(line.operands, '(');
}

void name_each_register_once(Kernel& code) {
  std::map<size_t, ValueId> names;
  const auto rename = [&](ValueId& value) {
    const size_t bit = register_bit(code[value].file, code[value].constraint.unit);
    value = names.try_emplace(bit, value).first->second;
  };
  for (Instruction& inst : code.instructions) {
    for_each_use(inst, rename);
    for_each_def(inst, rename);
  }
}

Step make_step(const Kernel& code, const Instruction& inst, const Line& line) {
  Step step = {.line = &line,
               .role = role_of(inst, line),
               .compiled = control_of(line.compiled_word),
               .control = control_of(line.encoding[1])};
  const auto add = [&](RegisterSet& set, const Operand& operand) {
    for (const ValueId value : operand.values)
      set.set(register_bit(code[value].file, code[value].constraint.unit));
  };
  for (const Operand& result : inst.results) add(step.writes, result);
  for (const Operand& source : inst.sources) {
    if (inst.opcode != Opcode::Exit) add(step.reads, source);
  }
  add(step.reads, inst.guard);

  const RegisterSet hidden = line.guard == "!PT" || line.guard == "!UPT"
                                 ? RegisterSet()
                                 : registers_in(line.operands) & ~(step.reads | step.writes);
  step.may_read = step.reads | hidden | hidden << 1;  // It may be a pair.
  // From sm_90 on, an image's handle is two uniform registers, of which the IR has the first.
  if (!inst.accesses.empty() && inst.accesses[0].space == Space::Image)
    step.may_read |= (step.reads & registers_of(RegFile::Uniform)) << 1;
  step.may_write = step.writes;
  if (step.role == Role::Opaque) step.may_read = step.may_write.set();
  if (inst.opcode == Opcode::Wait || inst.opcode == Opcode::AsyncWait)
    step.listed_waits = inst.control.value_or(Control()).wait_mask & ~step.control.wait_mask;
  step.pinned = line.pinned || hidden.any() || (inst.sched_barrier_mask & ~kVolatileMask) != 0 ||
                step.role == Role::Transfer || step.role == Role::Opaque ||
                (step.role == Role::Special && !is_passable(line));
  return step;
}

const Line* line_numbered(const Function& function, int number) {
  const auto line = std::ranges::lower_bound(function.code, number, {}, &Line::number);
  return line != function.code.end() && line->number == number ? &*line : nullptr;
}

// From this line on, nothing may change.
size_t first_frozen_line(const Function& function, const Kernel& code) {
  // Hopper's products run beside the wave, and WARPGROUP has no encoding for a wait. Its mbarriers
  // and bulk copies read uniform registers late, which the model's rules do not cover.
  const auto is_asynchronous = [](const Instruction& inst) {
    return uses_mbarrier(inst.opcode) || inst.opcode == Opcode::BulkCopy ||
           inst.opcode == Opcode::AsyncMma || inst.opcode == Opcode::SetRegisters;
  };
  if (std::ranges::any_of(code.instructions, is_asynchronous)) return 0;
  // A call through a pointer may enter any function in the kernel's section.
  const auto is_unknown_call = [](const Instruction& inst) {
    return inst.opcode == Opcode::UnknownEffect && inst.spelling.starts_with("CALL");
  };
  size_t first = function.code.size();
  if (std::ranges::none_of(code.instructions, is_unknown_call)) return first;
  for (const auto& [label, index] : function.labels) {
    if (index > 0 && !absl::StartsWith(label, ".")) first = std::min(first, index);
  }
  return first;
}

// A scheduler cannot keep a write on the right side of a reader that the IR lacks. Either a movable
// instruction is known to be such a reader, or the compiler had some reason for an unused result.
void pin_unseen_writes(Draft& draft, const Kernel& allocated) {
  IndexVector<ValueId, bool> used(allocated.values.size());
  for (const Instruction& inst : allocated.instructions)
    for_each_use(inst, [&](ValueId value) { used[value] = true; });
  for (const std::vector<InstId>& block : draft.order) {
    RegisterSet unseen;
    for (const InstId id : block) {
      const Step& step = draft.steps[id];
      if (!step.pinned) unseen |= step.may_read & ~step.reads;
    }
    for (const InstId id : block) {
      Step& step = draft.steps[id];
      bool is_unused = step.role == Role::Arithmetic && step.writes.any();
      for_each_def(allocated[id], [&](ValueId value) { is_unused &= !used[value]; });
      step.pinned |= is_unused || (step.writes & unseen).any();
    }
  }
}

// The same instructions must stay before a label. At the start of a block they do anyway.
void pin_labels(Draft& draft) {
  const Function& function = draft.function;
  std::vector<bool> labelled(function.code.size() + 1);
  for (const auto& [label, index] : function.labels) labelled[index] = true;
  for (const Line& line : function.code) {
    // cuobjdump prints addresses for labels.
    if (base_of(line) != "BSSY" && !has(line, ".COLLECTIVE")) continue;
    const int64_t address = parse_integer(target_of(line)).value_or(0);
    labelled[std::ranges::lower_bound(function.code, address, {}, &Line::address) -
             function.code.begin()] = true;
  }
  for (const std::vector<InstId>& block : draft.order) {
    bool is_collective = false;
    for (size_t i = 0; i < block.size(); ++i) {
      Step& step = draft.steps[block[i]];
      if (step.frozen) continue;
      is_collective = (is_collective && base_of(*step.line) != "ENDCOLLECTIVE") ||
                      has(*step.line, ".COLLECTIVE");
      step.pinned |= is_collective || (i > 0 && labelled[step.line - function.code.data()] &&
                                       !draft.steps[block[i - 1]].pinned);
    }
  }
}

}  // namespace

size_t register_bit(RegFile file, size_t unit) {
  const FileBits* bits = std::ranges::find(kFileBits, file, &FileBits::file);
  if (bits == std::end(kFileBits) || unit >= bits->count)
    fail("there is no ", name_of(file), " register ", unit);
  return bits->first + unit;
}

const RegisterSet& registers_of(RegFile file) {
  static const PerFile<RegisterSet> kSets = [] {
    PerFile<RegisterSet> sets;
    for (const FileBits& bits : kFileBits) {
      for (size_t i = 0; i < bits.count; ++i) sets[bits.file].set(bits.first + i);
    }
    return sets;
  }();
  return kSets[file];
}

bool is_any_of(string_view name, std::initializer_list<string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// The upper half of its first word is the distance from the next instruction to the label.
bool is_movable_bssy(const Function& function, const Line& line) {
  if (base_of(line) != "BSSY") return false;
  const auto label = function.labels.find(target_of(line));
  const int64_t target = label != function.labels.end() && label->second < function.code.size()
                             ? function.code[label->second].address
                             : parse_integer(target_of(line)).value_or(0);
  return target > line.home &&
         static_cast<int64_t>(line.encoding[0] >> 32) == target - line.home - kInstructionBytes;
}

Draft::Draft(const Module& module, const Function& of, const std::vector<bool>& named,
             const Kernel& allocated)
    : architecture(module.architecture),
      function(of),
      code(allocated),
      steps(code.instructions.size()),
      cfg(code),
      open_blocks(cfg.order()),
      order(code.blocks.size()) {
  name_each_register_once(code);
  std::map<int, int> copies;  // By line.
  for (const Instruction& inst : code.instructions)
    copies[inst.line] += inst.opcode != Opcode::Exit;
  const size_t first_frozen = first_frozen_line(function, code);
  for (const BlockId block : code.blocks.ids()) {
    for (const InstId id : code[block].instructions) {
      const Instruction& inst = code[id];
      // Without an EXIT of its own to go to, a branch that ends the thread is given one.
      const bool is_added_exit = inst.opcode == Opcode::Exit && copies[inst.line] > 0;
      if (timing_class(code, inst) == TimingClass::Free || is_added_exit) continue;
      const Line* own = line_numbered(function, inst.line);
      const Line* line = own;
      for (auto other = module.functions.begin(); line == nullptr; ++other) {
        if (other == module.functions.end()) refuse(id, " is not in the file; has that changed?");
        line = line_numbered(*other, inst.line);
      }
      Step& step = steps[id] = make_step(code, inst, *line);
      const size_t index = own != nullptr ? own - function.code.data() : first_frozen;
      step.frozen = index >= first_frozen || copies[inst.line] > 1;
      step.pinned |= step.frozen || depends_on_its_address(function, *line) ||
                     (index < named.size() && named[index]);
      order[block].push_back(id);
    }
  }
  pin_unseen_writes(*this, allocated);
  pin_labels(*this);
  compiled_order = order;
  for (std::vector<InstId>& block : compiled_order)
    std::ranges::sort(block, {}, [&](InstId id) { return steps[id].line->home; });
}

std::pair<size_t, size_t> Draft::run_around(BlockId block, size_t place) const {
  const std::vector<InstId>& list = order[block];
  size_t first = place;
  size_t end = place;
  while (first > 0 && !steps[list[first - 1]].pinned) --first;
  while (end < list.size() && !steps[list[end]].pinned) ++end;
  return {first, end};
}

bool Draft::opposite_guards(InstId first, InstId second) const {
  return code[first].guarded() && code[first].guard == code[second].guard.inverted();
}

}  // namespace bench_sched::sass
