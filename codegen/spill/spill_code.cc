// Writes the stores and reloads of a spill plan, and lays out the slots.
#include <algorithm>
#include <queue>

#include "codegen/regalloc/next_use.h"
#include "codegen/regalloc/operands.h"
#include "codegen/spill/spill.h"
#include "ir/code_motion.h"
#include "support/math.h"

namespace bench_sched::codegen {
namespace {

constexpr uint32_t kSlotBytes = 4;

// A variable is dirty while its register is newer than its spill location. A live variable that is
// in no register is never dirty, on any path, so every lane that reloads has stored.
class SpillWriter {
 public:
  SpillWriter(RegAllocContext& context, RegFile file, const SpillPlan& plan)
      : context_(context),
        code_(context.code),
        file_(file),
        plan_(plan),
        writes_(context),
        evictions_(context),
        states_(code_.values.size()),
        dirty_in_(code_.blocks.size()),
        dirty_out_(code_.blocks.size()) {
    for (const BlockId block : context.cfg.order()) {
      for (const InstId id : code_[block].instructions) {
        for_each_def(code_[id], [&](ValueId value) { writes_.note(value, block); });
      }
      for (const SpillStep& step : plan.steps[block]) {
        if (step.kind == SpillStep::Kind::Evict) evictions_.note(step.value, block);
      }
    }
    // A store occupies its register until it has read it, so it is issued that much earlier than
    // the register's next use. With an execution mask, that could move it into an exec-masked
    // region.
    if (!context.target.files[file].spills_to && !context.is_masked()) {
      lead_ = context.target.timings[TimingClass::Global].read_latency;
    }
  }

  void run() {
    for (const BlockId block : context_.cfg.order()) write(block);
    for (const BlockId block : context_.cfg.order()) {
      if (!context_.cfg.is_header(block)) continue;
      for (const BlockId from : code_[block].predecessors) {
        InstList stores;
        for (const ValueId value : dirty_out_[from]) {
          if (std::ranges::binary_search(dirty_in_[block], value)) continue;
          stores.push_back(location(value).save(value));
        }
        context_.append(from, std::move(stores));
      }
    }
  }

 private:
  struct State {
    std::optional<SpillLocation> location;
    BlockId dirty_in;
    uint32_t earliest_store = 0;  // An index into that block.
  };

  SpillLocation location(ValueId value) {
    std::optional<SpillLocation>& known = states_[value].location;
    if (!known) known = context_.add_spill_location(file_);
    return *known;
  }

  bool starts_dirty(BlockId block, ValueId value) const {
    if (plan_.is_constant(value)) return false;
    if (context_.cfg.is_header(block)) {
      const LoopId loop = context_.cfg.loop_of(block);
      if (writes_.within(value, loop) || context_.masked_regions_for(file_).end(block).valid())
        return true;
      if (evictions_.within(value, loop)) return false;  // Stored once, before the loop.
    }
    return std::ranges::any_of(code_[block].predecessors, [&](BlockId from) {
      return std::ranges::binary_search(dirty_out_[from], value);
    });
  }

  void write(BlockId block) {
    const auto make_dirty = [&](ValueId value, uint32_t earliest_store) {
      states_[value].dirty_in = block;
      states_[value].earliest_store = earliest_store;
    };
    for (const ValueId value : plan_.residents[block]) {
      if (!starts_dirty(block, value)) continue;
      dirty_in_[block].push_back(value);
      make_dirty(value, 0);
    }

    const std::vector<InstId>& list = code_[block].instructions;
    std::vector<InstList> added(list.size() + 1);  // Before each instruction, and on the edge.
    auto step = plan_.steps[block].begin();
    for (uint32_t i = 0; i <= list.size(); ++i) {
      for (; step != plan_.steps[block].end() && step->index == i; ++step) {
        write_step(block, *step, added);
      }
      if (i == list.size()) break;
      // A store right after a load would wait for the load, so it is placed as late as possible.
      const bool is_late = context_.target.timing(code_, code_[list[i]]).variable;
      for_each_def(code_[list[i]], [&](ValueId value) {
        if (!context_.is_movable(value, file_) || plan_.is_constant(value)) return;
        make_dirty(value, is_late ? list.size() : i + 1);
        // An undefined value needs no store to a slot, but a spill variable needs a definition.
        if (code_[list[i]].opcode == Opcode::Undef && context_.spills_to_slots(file_)) {
          states_[value].dirty_in = BlockId();
        }
      });
    }

    for (const BlockId next : code_[block].successors) {
      for (const ValueId value : plan_.residents[next]) {
        if (states_[value].dirty_in == block) dirty_out_[block].push_back(value);
      }
    }
    std::ranges::sort(dirty_out_[block]);
    size_t index = 0;
    context_.patch(block, [&](InstId, Patch& patch) { patch.before = std::move(added[index++]); });
    context_.append(block, std::move(added.back()));
  }

  void write_step(BlockId block, const SpillStep& step, std::vector<InstList>& added) {
    State& state = states_[step.value];
    if (step.kind == SpillStep::Kind::Reload) {
      added[step.index].push_back(plan_.is_constant(step.value)
                                      ? make_move(step.value, plan_.constants[step.value])
                                      : location(step.value).restore(step.value));
    } else if (state.dirty_in == block) {
      const uint32_t early = step.index - std::min(step.index, lead_);
      const uint32_t index = std::min(step.index, std::max(early, state.earliest_store));
      added[index].push_back(location(step.value).save(step.value));
    }
    state.dirty_in = BlockId();
  }

  RegAllocContext& context_;
  const Kernel& code_;
  const RegFile file_;
  const SpillPlan& plan_;
  LoopEvents writes_;
  LoopEvents evictions_;
  uint32_t lead_ = 0;
  IndexVector<ValueId, State> states_;
  IndexVector<BlockId, std::vector<ValueId>> dirty_in_;  // Both are sorted.
  IndexVector<BlockId, std::vector<ValueId>> dirty_out_;
};

enum class Slots : uint8_t { None, InMemory, InLanes };

Slots slots_of(const RegAllocContext& context, const Instruction& inst) {
  if (inst.opcode != Opcode::Spill && inst.opcode != Opcode::Fill) return Slots::None;
  const ValueId data = (inst.opcode == Opcode::Spill ? inst.sources : inst.results)[0].value();
  return context.spills_to_lanes(context.code[data].file) ? Slots::InLanes : Slots::InMemory;
}

// Renumbers the slots of one kind from 0, and returns how many are left.
uint32_t pack_slots(RegAllocContext& context, Slots kind) {
  if (context.slots() == 0) return 0;
  Kernel& code = context.code;
  const auto uses_slot = [&](InstId id) { return slots_of(context, code[id]) == kind; };
  const auto slot_of = [&](InstId id) { return ValueId(code[id].accesses[0].offset); };

  // The same blocks with only the spills and fills, as writes and reads of a value for each slot.
  Kernel skeleton;
  skeleton.blocks = code.blocks;
  skeleton.values.resize(context.slots());
  IndexVector<InstId, InstId> counterparts(code.instructions.size());
  for (const BlockId block : code.blocks.ids()) {
    skeleton[block].instructions.clear();
    for (const InstId id : code[block].instructions) {
      if (!uses_slot(id)) continue;
      Instruction access;
      (code[id].opcode == Opcode::Spill ? access.results : access.sources)
          .emplace_back(slot_of(id));
      counterparts[id] = skeleton.append(block, std::move(access));
    }
  }
  const LiveRanges ranges(skeleton, context.cfg);
  context.remove_if([&](InstId id) {
    return uses_slot(id) && code[id].opcode == Opcode::Spill &&
           !ranges.live_after(slot_of(id), counterparts[id]);
  });

  std::vector<ValueId> slots;
  for (const ValueId slot : ranges.values()) {
    if (!ranges[slot].empty()) slots.push_back(slot);
  }
  std::ranges::stable_sort(slots, {}, [&](ValueId slot) { return ranges[slot].hull().begin; });
  using Expiry = std::pair<Point, uint32_t>;  // When a slot number is free again.
  std::priority_queue<Expiry, std::vector<Expiry>, std::greater<>> expiries;
  IndexVector<ValueId, uint32_t> numbers(context.slots());
  for (const ValueId slot : slots) {
    const Segment life = ranges[slot].hull();
    numbers[slot] = expiries.size();
    if (!expiries.empty() && expiries.top().first <= life.begin) {
      numbers[slot] = expiries.top().second;
      expiries.pop();
    }
    expiries.emplace(life.end, numbers[slot]);
  }
  uint32_t count = 0;
  for (const Block& block : code.blocks) {
    for (const InstId id : block.instructions) {
      if (!uses_slot(id)) continue;
      const uint32_t number = numbers[slot_of(id)];
      code[id].accesses[0].offset = number;
      count = std::max(count, number + 1);
    }
  }
  return count;
}

void use_lane(Instruction& inst, ValueId reg, int lane) {
  inst.accesses.clear();
  if (inst.opcode == Opcode::Spill) {
    inst.opcode = Opcode::WriteLane;
    inst.results = inst.tied = {reg};
  } else {
    inst.opcode = Opcode::ReadLane;
    inst.sources = {reg};
  }
  inst.sources.push_back(Operand::immediate(lane));
}

}  // namespace

void insert_spill_code(RegAllocContext& context, RegFile file, const SpillPlan& plan) {
  SpillWriter(context, file, plan).run();
}

void hoist_fills(RegAllocContext& context, RegFile file) {
  if (context.target.files[file].spills_to) return;
  const Kernel& code = context.code;
  const OperandReader reader(context, file);
  const int reach = context.target.timings[TimingClass::Global].estimate;

  for (const BlockId block : context.cfg.order()) {
    std::vector<InstId>& list = context.code[block].instructions;
    std::vector<int> demand = reader.demand_through(block);
    demand.erase(demand.begin());  // Now one for each instruction.
    for (int from = 0; from < std::ssize(list); ++from) {
      const Instruction& fill = code[list[from]];
      if (fill.opcode != Opcode::Fill || code[fill.results[0].value()].file != file) continue;
      const auto can_pass = [&](const Instruction& inst) {
        bool referenced = false;
        const auto note = [&](ValueId value) { referenced |= value == fill.results[0].value(); };
        for_each_use(inst, note);
        for_each_def(inst, note);
        return !referenced && (inst.sched_barrier_mask & ~kStaysInBlock) == 0 &&
               !writes_mask(code, inst) && inst.effect() != Effect::Leading &&
               inst.opcode != Opcode::Fill &&
               (inst.opcode != Opcode::Spill || inst.accesses[0].offset != fill.accesses[0].offset);
      };
      for (int i = from; i > std::max(0, from - reach); --i) {
        if (demand[i - 1] >= context.capacity(file) || !can_pass(code[list[i - 1]])) break;
        std::swap(list[i], list[i - 1]);
        demand[i] = ++demand[i - 1];
      }
    }
  }
  context.changed();
}

int assign_lanes(RegAllocContext& context) {
  return ceil_div(static_cast<int>(pack_slots(context, Slots::InLanes)), context.target.wave_size);
}

void assign_slots(RegAllocContext& context, int first_lane_register) {
  Kernel& code = context.code;
  const int wave = context.target.wave_size;
  const uint32_t first = round_up(code.private_bytes, kSlotBytes);
  if (const uint32_t count = pack_slots(context, Slots::InMemory); count > 0) {
    code.private_bytes = first + kSlotBytes * count;
  }
  for (const Block& block : code.blocks) {
    for (const InstId id : block.instructions) {
      const Slots kind = slots_of(context, code[id]);
      if (kind == Slots::None) continue;
      const auto slot = static_cast<int>(code[id].accesses[0].offset);
      if (kind == Slots::InMemory) {
        code[id].accesses[0].offset = first + kSlotBytes * slot;
      } else {
        use_lane(code[id], context.reg(RegFile::Vector, first_lane_register + slot / wave),
                 slot % wave);
      }
    }
  }
}

}  // namespace bench_sched::codegen
