// Clean-ups of a kernel in SSA form. They keep the order of what remains.
#pragma once

#include "ir/kernel.h"

namespace bench_sched {

// Turns an unguarded instruction with one word of result, whose sources are immediates or moves of
// immediates, into a move of its result.
void fold_constants(Kernel& kernel);

// Makes readers of an unguarded move within one file, or of a phi of one value, read the original.
void propagate_copies(Kernel& kernel);

// Takes out of their blocks the instructions on which no effect depends.
void remove_dead_code(Kernel& kernel);

}  // namespace bench_sched
