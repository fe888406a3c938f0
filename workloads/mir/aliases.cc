#include "workloads/mir/aliases.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "support/text.h"
#include "workloads/mir/scan.h"

namespace bench_sched::mir {
namespace {

// "(s32)", "(<4 x s16>)" or "(p1)".
uint32_t bytes_of(string_view type) {
  const int64_t count = number_after(type, "<", 1);
  const size_t letter = type.find_first_of("sif");
  if (letter == string_view::npos) return 0;
  const string_view bits = type.substr(letter + 1, type.find_first_of(">)") - letter - 1);
  return std::clamp<int64_t>(count, 0, 1024) *
         (std::clamp<int64_t>(number_after(bits, ""), 0, 1024) + 7 & ~7) / 8;
}

// `volatile load (s32) from %ir.p + 8, align 8, !tbaa !3, addrspace 1`
MemoryOperand parse_memory_operand(string_view text) {
  MemoryOperand operand;
  const std::vector<string_view> words =
      split_outside(text.substr(0, find_outside(text, ",")), " ");
  for (size_t i = 0; i < words.size(); ++i) {
    const string_view word = words[i];
    string_view next = i + 1 < words.size() ? words[i + 1] : "";
    operand.ordered |= is_one_of(word, "volatile monotonic acquire release acq_rel seq_cst");
    operand.invariant |= word == "invariant";
    if (word[0] == '(') operand.size = bytes_of(word);
    if (word == "+" || word == "-")
      operand.offset = (word == "+" ? 1 : -1) * int64_t{int32_t(number_after(next, ""))};
    if (!is_one_of(word, "from into on")) continue;
    if (absl::ConsumePrefix(&next, "`")) {
      next = absl::StripSuffix(next, "`");
      operand.pointer = next.substr(std::min(type_text(next).size() + 1, next.size()));
    } else if (absl::ConsumePrefix(&next, "%ir.") || absl::StartsWith(next, "@")) {
      operand.pointer = next;
    }
  }
  text.remove_prefix(find_outside(text, ","));
  operand.space = static_cast<int>(number_after(text, " addrspace "));
  operand.invariant |= operand.space == kConstantSpace || operand.space == kShortConstantSpace;
  operand.type = value_after(text, "!tbaa ");
  operand.scopes = value_after(text, "!alias.scope ");
  operand.avoids = value_after(text, "!noalias ");
  return operand;
}

}  // namespace

std::vector<MemoryOperand> parse_memory_operands(string_view text) {
  std::vector<MemoryOperand> operands;
  for (const string_view part : split_outside(text)) {
    operands.push_back(parse_memory_operand(bracketed(part)));
  }
  return operands;
}

}  // namespace bench_sched::mir
