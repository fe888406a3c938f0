// Proves that an order and a program mean what the input means. The checker shares no code with
// the dependence graph or the allocator, so that a mistake in those is not repeated here.
#pragma once

#include "ir/order.h"
#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched {

// An error names both instructions and the dependence between them.
absl::Status check_order(const Kernel& kernel, const Order& order);

// The program's own order must keep memory order, boundaries and bundles, as for check_order().
// Virtual homes no longer bind it: each operand must find its value in its register.
absl::Status check_program(const Kernel& kernel, const Program& program, const Target& target,
                           int register_cap);

}  // namespace bench_sched
