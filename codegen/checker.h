// Proves that an order and a program mean what the input means. The checker shares no code with
// the dependence graph or the allocator, so that a mistake in those is not repeated here.
#pragma once

#include "ir/order.h"
#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched {

// An error names both instructions and the dependence between them.
absl::Status check_order(const Kernel& kernel, const Order& order);

// Includes check_order() of the order in which the program has the input's instructions.
absl::Status check_program(const Kernel& kernel, const Program& program, const Target& target,
                           int register_cap);

}  // namespace bench_sched
