// What a wave waits for during its stall counts. The first cycles, up to the target's issue
// interval, are the issue itself. Those in which the wave's own earlier instructions hold the next
// one's unit are a wait for that unit. Only the rest are a dependency.
#pragma once

#include "sim/core/decode.h"

namespace bench_sched {

// Sets each record's `unit_stall` and `dependency_stall`.
void split_stall_counts(DecodedProgram& program, const Target& target);

// Every visit of a block spends the same stall counts, so the core need not sum them as it goes.
void add_stall_counts(const DecodedProgram& program, const IndexVector<BlockId, int64_t>& visits,
                      PerStall<int64_t>& stalls);

}  // namespace bench_sched
