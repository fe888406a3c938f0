// Proves that an order and a program mean what the input means.
#pragma once

#include "ir/order.h"
#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched {

// An error names both instructions and the dependence between them.
absl::Status check_order(const Kernel& kernel, const Order& order);

absl::Status check_program(const Kernel& kernel, const Program& program, const Target& target,
                           int register_cap);

}  // namespace bench_sched
