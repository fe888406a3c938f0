// Control bits for a scoreboard of stall counts and shared counters. The code has its registers.
#pragma once

#include "ir/cfg.h"
#include "ir/program.h"
#include "targets/target.h"

namespace bench_sched::codegen {

// Guards what variable-latency instructions read and write.
void add_counters(Program& program, const Target& target, const Cfg& cfg,
                  const IndexVector<BlockId, bool>& divergent_blocks);

// Covers fixed latencies and the counters' own delay, with nops where one stall count is too few.
void add_stalls(Program& program, const Target& target, const Cfg& cfg);

inline bool has_code(const Instruction& inst) {
  return info(inst.opcode).timing != TimingClass::Free;
}

}  // namespace bench_sched::codegen
