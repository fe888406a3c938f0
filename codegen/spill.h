// Spilling, after Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form
// Programs" (CC 2009): first who leaves the registers and when, then the code for that.
#pragma once

#include "codegen/draft.h"

namespace bench_sched::codegen {

struct SpillStep {
  enum class Kind : uint8_t { Evict, Reload };
  Kind kind;
  ValueId value;
  // It precedes this instruction of its block, which may still read an evicted value. The block's
  // length stands for the edge that leaves it.
  uint32_t index;
};

struct SpillPlan {
  IndexVector<BlockId, std::vector<SpillStep>> steps;    // In the order of their happening.
  IndexVector<BlockId, std::vector<ValueId>> residents;  // In registers as the block starts.
  // A variable's only definition, if that is a move of a constant.
  IndexVector<ValueId, InstId> constants;
};

// Brings `demand`, from find_demand(), down to the file's capacity. Fails if the operands of one
// instruction exceed that.
SpillPlan plan_spills(Draft& draft, RegFile file, const IndexVector<BlockId, int>& demand);

// Adds the reloads, and a store wherever an evicted value has changed since its last one.
void insert_spill_code(Draft& draft, RegFile file, const SpillPlan& plan);

// Moves each fill up its block, where registers are idle, so that it is there when it is needed.
void hoist_fills(Draft& draft, RegFile file);

// Turns the numbers of spill slots into offsets. Slots that are never in use together share one.
void assign_slots(Draft& draft);

}  // namespace bench_sched::codegen
