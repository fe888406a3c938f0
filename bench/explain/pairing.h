// Pairs the instructions of two builds of a kernel by what they compute. Numbers, names, registers,
// positions, blocks and copies between registers do not count.
#pragma once

#include "ir/kernel.h"

namespace bench_sched {

// Each instruction has at most one partner. One that only its own build has maps to an invalid id.
struct InstructionPairing {
  IndexVector<InstId, InstId> in_b;  // For each instruction of A.
  IndexVector<InstId, InstId> in_a;  // For each instruction of B.
};

// Both must be in SSA form, as PreparedKernel::kernel is. A Program keeps that kernel's indices, so
// the result serves for it too, except that what the allocator added has no entry.
// Takes about linear time.
InstructionPairing pair_instructions(const Kernel& a, const Kernel& b);

}  // namespace bench_sched
