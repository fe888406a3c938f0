// Proves that an order and a program mean what the input means. The checker shares no code with
// the dependence graph or the allocator, so that a mistake in those is not repeated here.
#pragma once

#include "ir/code_motion.h"
#include "ir/order.h"
#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched {

// Returns the kernel with the moves made. An error names the first illegal move and its fault.
absl::StatusOr<Kernel> check_moves(const Kernel& kernel, absl::Span<const CodeMove> moves);

// An error names both instructions and the dependence between them.
absl::Status check_order(const Kernel& kernel, const Order& order);

// A vendor's reuse flags are not proved: they go by the places of operands in the encoding, which
// the IR does not keep. A vendor's exit reads nothing: its sources only keep registers reserved.
// A writer's code has a vendor's registers, but its waits and hazards are held to all our rules.
enum class Author : uint8_t { Allocator, Vendor, Writer };

// The program's order must respect memory order, scheduling barriers and bundles, as in
// check_order(). Virtual registers no longer constrain it, but each operand must find its value in
// its physical register.
absl::Status check_program(const Kernel& kernel, const Program& program, const Target& target,
                           int register_cap, Author author = Author::Allocator);

}  // namespace bench_sched
