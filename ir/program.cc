#include "ir/program.h"

#include "ir/text.h"

namespace bench_sched {

int machine_instructions(const Kernel& code, const Instruction& inst) {
  if (info(inst.opcode).timing == TimingClass::Free) return 0;
  if (inst.opcode != Opcode::Copy) return inst.slots;
  int moves = 0;
  for (size_t i = 0; i < inst.sources[0].values.size(); ++i) {
    moves += code[inst.sources[0].values[i]] == code[inst.results[0].values[i]] ? 0 : 1;
  }
  return moves;
}

std::string to_string(const Program& program, InstId id) {
  const Control& control = program.control[id];
  std::string text = absl::StrCat(to_text(program.code, id), " ; stall=", control.stall);
  if (control.yield) text += " yield";
  if (control.write_counter >= 0) absl::StrAppend(&text, " write=", int{control.write_counter});
  if (control.read_counter >= 0) absl::StrAppend(&text, " read=", int{control.read_counter});
  const char* separator = " wait=";
  for (int counter = 0; counter < kMaxCounters; ++counter) {
    if ((control.wait_mask >> counter & 1) == 0) continue;
    absl::StrAppend(&text, separator, counter);
    separator = ",";
  }
  for (int counter = 0; counter < kMaxInOrderCounters; ++counter) {
    if ((control.raise_mask >> counter & 1) != 0) absl::StrAppend(&text, " raise=", counter);
    if (control.at_most[counter] == Control::kAny) continue;
    absl::StrAppend(&text, " wait=", counter, "<=", control.at_most[counter]);
  }
  return text;
}

}  // namespace bench_sched
