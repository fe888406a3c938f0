#include "ir/program.h"

#include "ir/text.h"

namespace bench_sched {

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
  return text;
}

}  // namespace bench_sched
