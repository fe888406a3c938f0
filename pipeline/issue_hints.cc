#include "pipeline/issue_hints.h"

#include <algorithm>

#include "codegen/compile.h"

namespace bench_sched {
namespace {

void add_priority(Program& program, InstId before, int priority) {
  Kernel& code = program.code;
  for (Block& block : code.blocks) {
    const auto place = std::ranges::find(block.instructions, before);
    if (place == block.instructions.end()) continue;
    block.instructions.insert(
        place, code.instructions.add(
                   {.opcode = Opcode::SetPriority, .sources = {Operand::immediate(priority)}}));
    program.control.emplace_back();
  }
}

}  // namespace

// For as long as the waits are being placed, an instruction also reads what it is to await.
void add_waits_and_hints(Program& program, const Kernel& kernel, const Target& target,
                         absl::Span<const IssueHint> hints) {
  Kernel& code = program.code;
  for (const IssueHint& hint : hints) {
    if (hint.awaited.valid()) {
      code[hint.before].sources.push_back(code[hint.awaited].results.front());
    } else {
      add_priority(program, hint.before, hint.priority);
    }
  }
  add_waits(program, kernel, target);
  for (const IssueHint& hint : hints) {
    if (hint.awaited.valid()) code[hint.before].sources.pop_back();
  }
}

}  // namespace bench_sched
