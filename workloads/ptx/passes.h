// The passes, beyond those that importers share, that make lowered PTX look like ptxas's code. Each
// takes a kernel in SSA form, and leaves dead code behind. import.cc has their order.
#pragma once

#include "ir/kernel.h"
#include "transforms/optimize.h"
#include "workloads/ptx/lower.h"

namespace bench_sched::ptx {

// pointers.cc: finds the parameters that are pointers, and each access's object and space. It must
// see the instructions as they were lowered.
void resolve_pointers(Kernel& kernel, const Notes& notes);

// lower_tensor_memory.cc: gives products their shapes, and the kernel its columns. Loops must not
// have been unrolled.
void resolve_tensor_memory(Kernel& kernel);

// lower_image.cc: drops handles that are constants, and channels that nothing reads.
void trim_images(Kernel& kernel);

// predicate.cc: if-converts the branches that ptxas would, and says whether there was one.
bool predicate_branches(Kernel& kernel);

// unroll.cc: unrolls short innermost loops that count their trips, and says whether it did.
bool unroll_counted_loops(Kernel& kernel, Notes& notes);

// product_sources.cc: gives the factors of asynchronous products registers of their own, which the
// waits then hold. Constants must be encoded already.
void hold_factors(Kernel& kernel);

// pointers.cc: finds the untyped parameters that floating-point instructions read.
void find_float_parameters(Kernel& kernel);

}  // namespace bench_sched::ptx
