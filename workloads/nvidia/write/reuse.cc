// Reuse flags and yields. A flag belongs to an operand of the encoding, which the IR does not keep,
// so it is set only for the opcodes whose operands we know.
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/transfers.h"
#include "workloads/nvidia/write/hazards.h"

namespace bench_sched::sass {
namespace {

constexpr char kReuseSuffix[] = ".reuse";
// As ptxas does: a wave yields after a longer stall, and once it has issued for a whole turn.
constexpr int kLongestPause = 2;
constexpr int kTurn = 12;

// For each printed operand that is no predicate, the bit of its flag, or '-' if it is not known.
string_view slots_of(const Line& line) {
  const string_view name = base_of(line);
  if (is_any_of(name, {"DFMA", "FFMA", "IADD3", "IMAD", "LOP3", "PRMT", "SHF"})) return "-012";
  if (is_any_of(name, {"BMMA", "FMUL", "FSEL", "HMMA", "IMMA", "SEL"})) return "-01";
  if (is_any_of(name, {"FSETP", "ISETP"})) return "01";
  return is_any_of(name, {"DADD", "DMUL", "FADD", "FMNMX", "HFMA2", "LEA"}) ? "-0" : "";
}

struct SlotOperand {
  string_view text;
  int slot = -1;
  size_t unit = 0;  // If it has a slot, its vector register.
};
using SlotOperands = absl::InlinedVector<SlotOperand, 6>;

bool starts_at(const Draft& draft, const Operand& source, size_t unit) {
  return source.is_values() && draft.code[source.value()].file == RegFile::Vector &&
         draft.code[source.value()].constraint.unit == unit;
}

SlotOperands slot_operands(const Line& line) {
  string_view slots = slots_of(line);
  SlotOperands operands;
  for (const string_view text : absl::StrSplit(line.operands, ", ")) {
    SlotOperand& operand = operands.emplace_back(SlotOperand{text});
    const string_view bare = text.substr(std::min(text.find_first_not_of("-~|!"), text.size()));
    if (absl::StartsWith(bare, "P") || absl::StartsWith(bare, "UP") || slots.empty()) continue;
    const string_view name = bare.substr(0, bare.find_first_of(".|"));
    if (slots[0] != '-' && absl::StartsWith(name, "R") &&
        absl::SimpleAtoi(name.substr(1), &operand.unit)) {
      operand.slot = slots[0] - '0';
    }
    slots.remove_prefix(1);
  }
  return operands;
}

bool has_wide_operands(const Line& line) {
  return line.mnemonic[0] == 'D' || has(line, "MMA") || has(line, ".WIDE") ||
         absl::StartsWith(line.mnemonic, "IMAD.HI");
}

// Turing's HMMA has no encoding for a flag on its first factor. Sparse products have one for both,
// but ptxas never uses the first, nor the second if that is four registers.
unsigned usable_flags(const Line& line, int architecture) {
  constexpr int kAmpere = 80;
  if (has(line, "MMA.SP")) return 0;
  return base_of(line) == "HMMA" && architecture < kAmpere ? ~1U : ~0U;
}

// Whether ptxas keeps a source of `keeper` in the cache across such an instruction.
bool bypasses_cache(const Step& step, const Instruction& keeper) {
  const bool is_access = is_any_of(base_of(*step.line), {"LDG", "LDS", "LDSM"});
  if (keeper.work != 0) return is_access || step.line->guard == "!UPT";
  return is_access && step.control.stall <= kLongestPause;
}

}  // namespace

// Only for the very next instruction that reads through the cache, so that no entry outlives what
// we can see.
unsigned safe_reuse(const Draft& draft, const Target& target, BlockId block, size_t place) {
  const std::vector<InstId>& list = draft.order[block];
  const Step& step = draft.steps[list[place]];
  const auto can_take_part = [&](InstId id) {
    const Step& each = draft.steps[id];
    return each.role == Role::Arithmetic && !each.pinned && each.line->guard.empty() &&
           !target.timing(draft.code, draft.code[id]).variable;
  };
  if (!can_take_part(list[place]) || slots_of(*step.line).empty()) return 0;
  RegisterSet overwritten = step.writes;
  size_t next = place + 1;
  for (; next < list.size() && bypasses_cache(draft.steps[list[next]], draft.code[list[place]]);
       ++next) {
    if (draft.steps[list[next]].pinned) return 0;
    overwritten |= draft.steps[list[next]].writes;
  }
  if (next == list.size() || !can_take_part(list[next]) ||
      (step.reads & draft.steps[list[next]].reads).none()) {
    return 0;
  }
  const Line& reader = *draft.steps[list[next]].line;
  const bool is_wide = has_wide_operands(*step.line) || has_wide_operands(reader);
  if (is_wide && reader.mnemonic != step.line->mnemonic) return 0;

  unsigned reuse = 0;
  const SlotOperands later = slot_operands(reader);
  for (const SlotOperand& operand : slot_operands(*step.line)) {
    const auto is_same = [&](const SlotOperand& other) {
      return other.slot == operand.slot && other.unit == operand.unit;
    };
    if (operand.slot < 0 || std::ranges::none_of(later, is_same)) continue;
    bool is_stale = overwritten[register_bit(RegFile::Vector, operand.unit)];
    for (const Operand& source : draft.code[list[place]].sources) {
      if (!starts_at(draft, source, operand.unit)) continue;
      for (const ValueId value : source.values)
        is_stale |=
            overwritten[register_bit(draft.code[value].file, draft.code[value].constraint.unit)];
    }
    if (!is_stale) reuse |= 1U << operand.slot;
  }
  return reuse & usable_flags(*step.line, draft.architecture);
}

unsigned reused_sources(const Draft& draft, InstId id) {
  const Step& step = draft.steps[id];
  const std::vector<Operand>& sources = draft.code[id].sources;
  unsigned reuse = 0;
  if (step.control.reuse == 0) return reuse;
  for (const SlotOperand& operand : slot_operands(*step.line)) {
    if (operand.slot < 0 || (step.control.reuse >> operand.slot & 1) == 0) continue;
    for (size_t i = 0; i < sources.size(); ++i)
      reuse |= unsigned{starts_at(draft, sources[i], operand.unit)} << i;
  }
  return reuse;
}

std::optional<unsigned> printed_reuse(const Line& line) {
  unsigned reuse = 0;
  for (const SlotOperand& operand : slot_operands(line)) {
    if (!absl::StrContains(operand.text, kReuseSuffix)) continue;
    if (operand.slot < 0) return std::nullopt;
    reuse |= 1U << operand.slot;
  }
  return reuse;
}

std::string operands_with_reuse(const Line& line, unsigned reuse) {
  if (reuse == 0) return absl::StrReplaceAll(line.operands, {{kReuseSuffix, ""}});
  std::vector<std::string> texts;
  for (const SlotOperand& operand : slot_operands(line)) {
    std::string& text = texts.emplace_back(absl::StrReplaceAll(operand.text, {{kReuseSuffix, ""}}));
    if (operand.slot < 0 || (reuse >> operand.slot & 1) == 0) continue;
    text.insert(std::min(text.find('.'), text.size()), kReuseSuffix);
  }
  return absl::StrJoin(texts, ", ");
}

void choose_hints(Draft& draft, const Target& target) {
  for (const BlockId block : draft.open_blocks) {
    int turn = 0;
    for (size_t place = 0; place < draft.order[block].size(); ++place) {
      const InstId id = draft.order[block][place];
      Step& step = draft.steps[id];
      if (step.frozen) continue;
      Control& control = step.control;
      const bool pauses = control.stall > kLongestPause;
      const bool can_keep =
          draft.code[id].work != 0 ? control.stall <= kLongestStallInTurn : !pauses;
      control.reuse = can_keep && target.banks.reuse ? safe_reuse(draft, target, block, place) : 0;
      turn += control.stall;
      if (step.role != Role::Arithmetic && step.role != Role::Memory) {
        control.yield = step.compiled.yield;
      } else {
        control.yield =
            control.reuse == 0 &&
            (pauses ? !target.timing(draft.code, draft.code[id]).variable : turn >= kTurn);
      }
      control.yield |= control.stall > kLongestStallInTurn;
      if (control.yield || pauses) turn = 0;
    }
  }
}

}  // namespace bench_sched::sass
