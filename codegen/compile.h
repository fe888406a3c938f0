// From an order to a program: spill, allocate, add waits.
#pragma once

#include "ir/order.h"
#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched {

// `register_cap` counts vector registers, reserved ones included. Fails if some instruction needs
// more at once. The order must put every definition before its uses (check_order()).
absl::StatusOr<Program> compile(const Kernel& kernel, const Order& order, const Target& target,
                                int register_cap);

}  // namespace bench_sched
