// Replaces a loop by the prologue, the new loop and the epilogue of its modulo schedule.
//
// The code is a series of trips. Each starts an iteration, advances the earlier ones by a stage,
// and ends with the exit test of the iteration that it started. So no iteration starts that the
// input would not run, and the Nth test is still that of the Nth iteration. With three stages:
//
//     prologue   0        ------------------+
//                1 0      ------+           |
//     loop    +> 2 1 0    ------+           |
//             +- 2 1 0    ------+           |
//     epilogue                  +> 2        |     the last iteration but one
//                                  1 2   <--+     the last iteration
#pragma once

#include "transforms/passes/modulo/modulo_scheduler.h"

namespace bench_sched::modulo {

// The schedule must have two stages or more. The result is in SSA form, but not finalized.
Kernel expand_loop(Kernel kernel, const KernelFacts& facts, const LoopBody& body,
                   const ModuloSchedule& schedule);

}  // namespace bench_sched::modulo
