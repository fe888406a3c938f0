// Puts a kernel's instructions on the lines of the input in their new order, with their guards.
#pragma once

#include <map>

#include "workloads/amd/asm/write/kernel_lines.h"
#include "workloads/code_writer.h"

namespace bench_sched::amd::writing {

// The line of one statement of the input.
struct Slot {
  std::optional<size_t> holds;  // The statement that stands there now, if any does.
  std::optional<int> priority;  // Set before the guard.
  Guard before;
  Guard after;       // Only at the end of a block.
  std::string hint;  // An s_delay_alu or an s_clause, directly before the instruction.
};

using Slots = std::map<size_t, Slot>;  // By statement.

// Gives a slot for each line that the kernel can reach. Calls fail_at().
Slots place_new_order(const KernelLines& lines, const ReorderedCode& code);

}  // namespace bench_sched::amd::writing
