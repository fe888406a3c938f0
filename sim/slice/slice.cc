#include "sim/slice/slice.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "ir/analysis/liveness.h"
#include "ir/async.h"
#include "ir/eval/evaluate.h"
#include "ir/eval/evaluate_plain.h"
#include "ir/generic_address.h"
#include "ir/semantics.h"
#include "sim/slice/alternatives.h"
#include "sim/slice/cuts.h"
#include "sim/slice/dataflow.h"
#include "sim/slice/expand_semantics.h"
#include "sim/slice/messages.h"
#include "sim/slice/traps.h"

namespace bench_sched {
namespace {

using Kind = SliceOp::Kind;

Kind kind_of(const Instruction& inst) {
  if (inst.opcode == Opcode::Phi) return Kind::Phi;
  if (snapshots_mask(inst)) return Kind::MaskSnapshot;
  if (is_assumption(inst)) return Kind::Assume;
  if (!inst.accesses.empty()) return Kind::Access;
  if (!inst.tied.empty() && !inst.guarded()) return Kind::Opaque;  // A partial write.
  if (inst.opcode == Opcode::ReadSpecial && !inst.sources.empty()) return Kind::Special;
  if (inst.opcode >= Opcode::ShuffleIndex && inst.opcode <= Opcode::ReadFirst)
    return Kind::CrossLane;
  if (inst.opcode == Opcode::Select && !inst.sources[1].modified() && !inst.sources[2].modified()) {
    return Kind::Choose;
  }
  return can_evaluate(inst) ? Kind::Evaluate : Kind::Opaque;
}

absl::Span<const Operand> address_of(const Instruction& inst, const MemoryAccess& access) {
  return absl::MakeSpan(inst.sources).subspan(access.first_source, access.address_sources);
}

// The source after an access's address, if there is one.
const Operand* data_of(const Instruction& inst, const MemoryAccess& access) {
  const size_t index = access.first_source + access.address_sources;
  return index < inst.sources.size() ? &inst.sources[index] : nullptr;
}

absl::Span<const Operand> controls_of(const Instruction& inst) {
  return absl::MakeSpan(inst.sources).last(control_words(inst));
}

// Whether an access moves one half of a register, which need not be the low one.
bool moves_half(const Instruction& inst) { return names_operation(inst, "d16"); }

class Slicer {
 public:
  Slicer(Slice& slice, bool traced)
      : slice_(slice),
        traced_(traced),
        kernel_(slice.kernel),
        definitions_(find_definitions(kernel_)),
        divergence_(find_divergence(kernel_, slice.cfg)),
        provenance_(find_provenance(kernel_, slice.cfg)),
        types_(kernel_, definitions_),
        input_types_(slice_.unexpanded, find_definitions(slice_.unexpanded)),
        keys_(access_keys(kernel_)),
        stack_stores_(kernel_),
        messages_(find_messages(slice.unexpanded)),
        uses_(kernel_.values.size()),
        slots_(kernel_.values.size()) {}

  void run() {
    constant({});
    find_needed();
    for (const ValueId value : kernel_.values.ids()) {
      if (uses_[value].crosses) slots_[value] = {Slot::Wave, slice_.wave_slots++};
    }
    for (const BlockId block : kernel_.blocks.ids()) lower(block);
    slice_.guess_counters = counters_.size();
    mark_rare_blocks();
    mark_paths_to(&SliceBlock::leads_to_cross_lane,
                  [&](const Instruction& inst) { return kind_of(inst) == Kind::CrossLane; });
    mark_paths_to(&SliceBlock::leads_to_signal, [](const Instruction& inst) {
      return inst.opcode == Opcode::MBarrierArrive || inst.opcode == Opcode::BulkCopy;
    });
    mark_paths_to(&SliceBlock::leads_to_group_branch, [&](const Instruction& inst) {
      return (inst.opcode == Opcode::Branch || inst.opcode == Opcode::Switch) &&
             inst.sources[0].is_values() && provenance_[inst.sources[0].value()].varies_by_group;
    });
  }

 private:
  struct Uses {
    bool needed = false;
    bool crosses = false;  // It is read in another block, or by a phi.
    bool escapes = false;  // It is read outside its loop.
    bool by_own_phi = false;
  };

  void need(const Operand& operand, BlockId block, bool by_phi = false) {
    for (const ValueId value : operand.values) {
      const BlockId def_block = definitions_[value].block;
      const LoopId loop = slice_.cfg.loop_of(def_block);
      Uses& uses = uses_[value];
      uses.crosses |= by_phi || def_block != block;
      uses.escapes |= loop.valid() && !slice_.cfg.contains(loop, block);
      uses.by_own_phi |= by_phi && def_block == block;
      if (!std::exchange(uses.needed, true)) work_.push_back(value);
    }
  }

  bool stores_counted_number(const Instruction& inst) const {
    if (inst.opcode != Opcode::Store || inst.accesses[0].space != Space::Shared) return false;
    const Operand* data = data_of(inst, inst.accesses[0]);
    return data != nullptr && data->is_values() && provenance_[data->value()].from_counter;
  }

  bool makes_map(InstId id) const {
    return messages_.publishes_map.has(id) && messages_.publishes_map[id];
  }

  // The expansion keeps each source in its place, but drops the semantics that AMD's copies have.
  const Operand* reading_lanes_of(InstId id) const {
    const Kernel& input = slice_.unexpanded;
    if (!input.instructions.has(id) || reading_lanes(input, input[id]) == nullptr) return nullptr;
    return data_of(kernel_[id], kernel_[id].accesses[1]);
  }

  // Makes an access skip the lanes in which `reads` is false, too.
  void restrict_lanes(SliceOp& op, const Operand& reads) {
    const Slot never = op.test.invert ? constant({.bits = kTrue}) : Slot();
    const Slot both = scratch();
    block_->ops.push_back({Kind::Choose, op.inst, {op.test.slot, never}, {both}, test(reads)});
    op.test.slot = both;
  }

  void need_broadcast(InstId store, BlockId block) {
    broadcasts_.insert(store);
    need(*data_of(kernel_[store], kernel_[store].accesses[0]), block);
  }

  void need_stores_for(const MemoryAccess& load) {
    for (const auto& [id, block] : stack_stores_.take_for(load)) {
      const Instruction& store = kernel_[id];
      followed_stores_.insert(&store);
      if (const Operand* data = data_of(store, store.accesses[0])) need(*data, block);
    }
  }

  void find_needed() {
    for (const BlockId block : kernel_.blocks.ids()) {
      for (const InstId id : kernel_[block].instructions) {
        const Instruction& inst = kernel_[id];
        if (inst.opcode == Opcode::Branch || inst.opcode == Opcode::Switch) {
          need(inst.sources[0], block);
        }
        if (traced_ && makes_lane_predicate(inst)) need(inst.results[0], block);
        if (stores_counted_number(inst)) need_broadcast(id, block);
        if (makes_map(id)) need(*data_of(inst, inst.accesses[0]), block);
        for (const Operand& word : controls_of(inst)) need(word, block);
        if (const Operand* reads = reading_lanes_of(id)) need(*reads, block);
        for (const MemoryAccess& access : traced_accesses(inst)) {
          need(inst.guard, block);
          for (const Operand& part : address_of(inst, access)) need(part, block);
        }
      }
    }
    while (!work_.empty()) {
      const auto [id, block] = definitions_[work_.back()];
      work_.pop_back();
      const Instruction& inst = kernel_[id];
      const Kind kind = kind_of(inst);
      if (kind != Kind::Opaque && kind != Kind::Access) {
        for (const Operand& source : inst.sources) need(source, block, kind == Kind::Phi);
      }
      if (inst.opcode == Opcode::Load) need_stores_for(inst.accesses[0]);
      if (loads_shared(inst)) {
        for (const auto& [store, at] : std::exchange(messages_.stores, {}))
          need_broadcast(store, at);
      }
      if (is_counter(inst, provenance_)) {
        if (const Operand* addend = data_of(inst, inst.accesses[0])) need(*addend, block);
      }
      if (!inst.guarded()) continue;
      need(inst.guard, block);
      for (const Operand& old : inst.tied) need(old, block);
    }
  }

  Slot constant(ConstantWord word) {
    const auto [entry, added] =
        constants_.emplace(std::tuple(word.kind, word.bank, word.bits), slice_.constants.size());
    if (added) slice_.constants.push_back(word);
    return {Slot::Constants, entry->second};
  }

  Slot slot(const Operand& operand, uint32_t word = 0) {
    const auto bits = static_cast<uint32_t>(operand.bits);
    switch (operand.kind) {
      case Operand::Kind::Values:
        return word < operand.values.size() ? slots_[operand.values[word]] : Slot();
      case Operand::Kind::Immediate:
        return constant({.bits = static_cast<uint32_t>(operand.bits >> (word == 0 ? 0 : 32))});
      case Operand::Kind::Constant:
        return constant({operand.kind, operand.bank, bits + 4 * word,
                         types_.of_constant(operand.bank, bits + 4 * word)});
      case Operand::Kind::Special: return word == 0 ? constant({operand.kind, 0, bits}) : Slot();
      default: return {};
    }
  }

  SlotPredicate test(const Operand& operand) { return {slot(operand), operand.invert}; }
  Slot scratch() { return {Slot::Scratch, scratch_++}; }

  Guess guess(const Instruction& inst) {
    const uint32_t counter = counters_.emplace(inst.origin, counters_.size()).first->second;
    const ValueId first = inst.results[0].value();
    // Instructions of one origin count their draws together, so they can share an expression too.
    return {expressions_.emplace(inst.origin, provenance_[first].expression).first->second, counter,
            divergence_.values[first]};
  }

  void find_role(SliceOp& op, InstId id) {
    const Instruction& inst = *op.inst;
    const Operand* data = data_of(inst, *op.access);
    if (control_words(inst) > 0 || inst.accesses.empty() || inst.scope == BarrierScope::Grid) {
      op.role = SliceOp::Role::Async;
      for (const Operand& word : controls_of(inst)) op.data.push_back(slot(word));
    } else if (makes_map(id)) {
      op.role = SliceOp::Role::Map;
      slice_.makes_maps = true;
      op.data = {slot(*data)};
    } else if (!op.results.empty() && is_counter(inst, provenance_)) {
      op.role = SliceOp::Role::Counter;
      slice_.has_counter = true;
      // The operand of an increment is the value at which it wraps.
      const bool adds = data != nullptr && names_operation(inst, "add");
      op.data = {adds ? slot(*data) : constant({.bits = 1})};
    } else if (broadcasts_.contains(id)) {
      op.role = SliceOp::Role::Broadcast;
      for (uint32_t word = 0; 4 * word < op.access->size; ++word)
        op.data.push_back(slot(*data, word));
    } else if (followed_stores_.contains(&inst)) {
      op.role = SliceOp::Role::Stack;
      const bool known = data != nullptr && inst.opcode == Opcode::Store && !moves_half(inst);
      for (uint32_t word = 0; known && 4 * word < op.access->size; ++word)
        op.data.push_back(slot(*data, word));
    } else if (inst.opcode == Opcode::Load && !op.results.empty() &&
               may_reach_stack(kernel_, *op.access) && !moves_half(inst)) {
      op.role = SliceOp::Role::Stack;
    } else if (!broadcasts_.empty() && loads_shared(inst) && !op.results.empty()) {
      op.role = SliceOp::Role::Broadcast;
    }
  }

  SliceOp access_op(const Instruction& inst, const MemoryAccess& access) {
    SliceOp op{.kind = Kind::Access, .inst = &inst, .access = &access};
    if (inst.guarded()) op.test = test(inst.guard);
    for (const Operand& part : address_of(inst, access)) {
      const bool image = access.space == Space::Image;
      const size_t words = image ? std::max<size_t>(part.values.size(), 1) : 2;
      for (uint32_t word = 0; word < words; ++word) op.sources.push_back(slot(part, word));
      if (!image && part.kind == Operand::Kind::Constant && is_narrow(part)) op.sources.back() = {};
    }
    if (access.space == Space::Image) op.sources.resize(access.dimensions);
    return op;
  }

  // Whether a constant in an address is a 32-bit parameter, and so has no high word.
  bool is_narrow(const Operand& part) const {
    return part.bank == 0 && std::ranges::any_of(kernel_.parameters, [&](const Parameter& p) {
             return p.offset == part.bits && p.size <= 4;
           });
  }

  void find_twin(SliceOp& op, uint32_t number) {
    if (op.access->space == Space::Image || op.sources.size() < 2) return;
    std::vector<SliceOp>& ops = block_->ops;
    const Slot low = op.sources[0];
    const auto [entry, added] = twins_.try_emplace(low.index << 2 | low.pool, ops.size(), number);
    if (added) return;
    const SliceOp& first = ops[entry->second.first];
    MemoryAccess shifted = *op.access;
    shifted.offset = first.access->offset;
    if (shifted == *first.access && op.sources == first.sources && op.test == first.test) {
      op.twin = entry->second.second;
      op.twin_distance = op.access->offset - first.access->offset;
    } else {
      entry->second = {ops.size(), number};
    }
  }

  void add_sources(SliceOp& op) {
    const Instruction& inst = *op.inst;
    if (op.kind == Kind::Opaque) return;
    if (std::ranges::none_of(inst.sources, &Operand::modified))
      op.neutral = neutral_words(inst.opcode);
    if (op.kind == Kind::Choose) {
      op.test = test(inst.sources[0]);
      op.whole_wave = is_uniform(kernel_[inst.results[0].value()].file);
    }
    if (op.kind == Kind::CrossLane && inst.guarded()) op.test = test(inst.guard);
    for (size_t i = op.kind == Kind::Choose ? 1 : 0; i < inst.sources.size(); ++i) {
      for (int word = 0; word < source_words(inst, i); ++word) {
        op.sources.push_back(slot(inst.sources[i], word));
      }
    }
  }

  // Gives `op` its results. What must follow to put them in their slots is added to `later`.
  void add_results(SliceOp& op, std::vector<SliceOp>& later) {
    const Instruction& inst = *op.inst;
    if (op.kind == Kind::Access || op.kind == Kind::Opaque) op.types = types_.of_results(inst);
    for (size_t i = 0; i < inst.results.size(); ++i) {
      for (uint32_t word = 0; word < inst.results[i].values.size(); ++word) {
        const ValueId value = inst.results[i].values[word];
        const Uses& uses = uses_[value];
        if (!uses.crosses) slots_[value] = scratch();
        // Phis read all their sources before any of them writes.
        const bool copied = uses.escapes || (op.kind == Kind::Phi && uses.by_own_phi);
        const Slot chosen = copied ? scratch() : slots_[value];
        op.results.push_back(inst.guarded() && uses.needed ? scratch() : chosen);
        if (op.results.back() != chosen) {
          const Slot old = inst.tied[i].is_undef() ? op.results.back() : slot(inst.tied[i], word);
          later.push_back(
              {Kind::Choose, &inst, {op.results.back(), old}, {chosen}, test(inst.guard)});
          later.back().whole_wave = is_uniform(kernel_[value].file);
        }
        if (copied) {
          later.push_back(
              {uses.escapes ? Kind::Keep : Kind::Copy, &inst, {chosen}, {slots_[value]}});
        }
      }
    }
  }

  // The expansion drops arithmetic that no trace needs, but that too tells what a load gives.
  void add_input_types(InstId id, DataTypes& types) const {
    if (id.index >= slice_.unexpanded.instructions.size()) return;
    const DataTypes before = input_types_.of_results(slice_.unexpanded[id]);
    for (size_t i = 0; i < std::min(types.size(), before.size()); ++i) {
      if (before[i] >= DataType::Float) types[i] = std::max(types[i], before[i]);
    }
  }

  // Structurised code turns a branch into a flag: a phi of literals, which a later branch tests.
  bool is_flag(const Instruction& inst, BlockId block) const {
    if (inst.opcode != Opcode::Phi || slice_.cfg.is_header(block)) return false;
    return std::ranges::all_of(inst.sources, [&](const Operand& source) {
      return source.is_values() ? !provenance_[source.value()].computed
                                : source.is_immediate() || source.is_undef();
    });
  }

  void lower(InstId id, BlockId block, std::vector<SliceOp>& later) {
    const Instruction& inst = kernel_[id];
    bool needed = false;
    for_each_def(inst, [&](ValueId value) { needed |= uses_[value].needed; });
    const absl::Span<const MemoryAccess> accesses = traced_accesses(inst);
    if (!accesses.empty()) slice_.access_sites[keys_[id]] = {id, block, block_->accesses};
    for (const MemoryAccess& access : accesses) {
      SliceOp op = access_op(inst, access);
      if (const Operand* reads = reading_lanes_of(id); reads != nullptr && !access.writes())
        restrict_lanes(op, *reads);
      if (needed && !inst.accesses.empty() && &access == &accesses.back()) {
        add_results(op, later);
        add_input_types(id, op.types);
      }
      find_role(op, id);
      if (inst.opcode == Opcode::MBarrierWait) {
        block_->polls |= needed;
        // A test that no branch or address depends on is no wait, so no lane takes part.
        if (!needed && !inst.results.empty()) op.test = {.invert = false};
      }
      op.spins = op.role == SliceOp::Role::Broadcast && is_spinning(kernel_, slice_.cfg, block);
      if (op.results.empty() && op.role == SliceOp::Role::None) find_twin(op, block_->accesses);
      block_->ops.push_back(std::move(op));
      ++block_->accesses;
    }
    const bool is_named = inst.scope == BarrierScope::Named;
    if (!broadcasts_.empty() && (inst.opcode == Opcode::Barrier || is_named))
      block_->ops.push_back(
          {Kind::Barrier, &inst, {is_named ? slot(inst.sources.back()) : Slot()}});
    if (!needed || !inst.accesses.empty()) return;
    SliceOp op{kind_of(inst), &inst};
    if (op.kind == Kind::Opaque) op.guess = guess(inst);
    if (is_flag(inst, block)) op.decider = slice_.cfg.immediate_dominator(block);
    add_sources(op);
    add_results(op, later);
    if (traced_ && makes_lane_predicate(inst)) {
      later.push_back({.kind = Kind::Mask, .inst = &inst, .test = {op.results[0], false}});
    }
    block_->ops.push_back(std::move(op));
  }

  void lower(BlockId block) {
    block_ = &slice_.blocks[block];
    scratch_ = 0;
    twins_ = {};
    std::vector<SliceOp> later;
    const auto flush = [&] {
      block_->ops.insert(block_->ops.end(), later.begin(), later.end());
      later.clear();
    };
    for (const InstId id : kernel_[block].instructions) {
      if (kernel_[id].opcode != Opcode::Phi) flush();
      lower(id, block, later);
    }
    flush();
    block_->trap = trap_in(kernel_, block);
    block_->scratch_slots = scratch_;
    slice_.scratch_slots = std::max(slice_.scratch_slots, scratch_);

    const std::vector<BlockId>& successors = kernel_[block].successors;
    for (const BlockId next : successors) {
      block_->arrives_as.push_back(kernel_.predecessor_index(block, next));
    }
    const Instruction* last = kernel_.terminator(block);
    if (last == nullptr || last->opcode == Opcode::Branch) block_->falls_to = successors.back();
    if (successors.size() < 2) return;
    const Operand& condition = last->sources[0];
    block_->branch = last;
    block_->test = test(condition);
    if (condition.is_values()) block_->test_uniformity = divergence_.values[condition.value()];
    const LoopId loop = slice_.cfg.loop_of(block);
    block_->test_varies = loop.valid() && condition.is_values() &&
                          slice_.cfg.contains(loop, definitions_[condition.value()].block);
  }

  // The successor to which a branch goes only if what it assumes is known to be false, if any.
  BlockId avoided_successor(BlockId block) const {
    const Instruction* branch = slice_.blocks[block].branch;
    if (branch == nullptr || branch->opcode != Opcode::Branch) return {};
    const Operand& condition = branch->sources[0];
    if (!condition.is_values()) return {};
    const Instruction& made = kernel_[definitions_[condition.value()].inst];
    if (!is_assumption(made)) return {};
    return kernel_[block].successors[(made.sources[1].bits != 0) != condition.invert ? 1 : 0];
  }

  void mark_rare_blocks() {
    const auto traps = find_traps_ahead(kernel_, slice_.cfg);
    for (const BlockId block : slice_.cfg.order()) {
      const BlockId above = slice_.cfg.immediate_dominator(block);
      SliceBlock& code = slice_.blocks[block];
      code.doomed_to = traps[block];
      code.rare =
          code.doomed() ||
          (above.valid() && (slice_.blocks[above].rare || avoided_successor(above) == block));
    }
  }

  // Sets the flag of each block from whose start some path leads to a wanted instruction.
  template <typename IsWanted>
  void mark_paths_to(bool SliceBlock::* flag, const IsWanted& is_wanted) {
    std::vector<BlockId> work;
    for (const BlockId block : kernel_.blocks.ids()) {
      if (std::ranges::any_of(kernel_[block].instructions,
                              [&](InstId id) { return is_wanted(kernel_[id]); })) {
        work.push_back(block);
      }
    }
    while (!work.empty()) {
      const BlockId block = work.back();
      work.pop_back();
      if (std::exchange(slice_.blocks[block].*flag, true)) continue;
      std::ranges::copy(kernel_[block].predecessors, std::back_inserter(work));
    }
  }

  Slice& slice_;
  const bool traced_;
  const Kernel& kernel_;
  const IndexVector<ValueId, Definition> definitions_;
  const Divergence divergence_;
  const IndexVector<ValueId, Provenance> provenance_;
  const TypeInference types_;
  const TypeInference input_types_;
  const IndexVector<InstId, AccessKey> keys_;
  StackStores stack_stores_;
  Messages messages_;
  absl::flat_hash_set<InstId> broadcasts_;
  absl::flat_hash_set<const Instruction*> followed_stores_;
  IndexVector<ValueId, Uses> uses_;
  IndexVector<ValueId, Slot> slots_;
  std::vector<ValueId> work_;
  absl::flat_hash_map<std::tuple<Operand::Kind, uint8_t, uint32_t>, uint32_t> constants_;
  absl::flat_hash_map<uint32_t, uint32_t> counters_;  // By origin.
  absl::flat_hash_map<uint32_t, uint32_t> expressions_;

  SliceBlock* block_ = nullptr;
  uint32_t scratch_ = 0;
  // By the first word of an address: an op of the block, and its number among the accesses.
  absl::flat_hash_map<uint32_t, std::pair<size_t, uint32_t>> twins_;
};

// A pass may change the expression that an opaque instruction reads, but must not change its draws.
void inherit_guesses(const Slice& before, Slice& slice) {
  absl::flat_hash_map<std::pair<uint32_t, Opcode>, Guess> guesses;  // By origin.
  for (const SliceBlock& block : before.blocks) {
    for (const SliceOp& op : block.ops) {
      if (op.kind == Kind::Opaque)
        guesses.try_emplace({op.inst->origin, op.inst->opcode}, op.guess);
    }
  }
  for (SliceBlock& block : slice.blocks) {
    for (SliceOp& op : block.ops) {
      const auto found = guesses.find({op.inst->origin, op.inst->opcode});
      if (op.kind != Kind::Opaque || found == guesses.end()) continue;
      op.guess = {found->second.expression, op.guess.counter, found->second.uniformity};
    }
  }
}

}  // namespace

Slice::Slice(const Kernel& sliced, const Slice* before)
    : unexpanded(sliced),
      expanded(expand_semantics(sliced)),
      kernel(expanded ? *expanded : sliced),
      cfg(sliced),
      caps(find_loop_caps(sliced, cfg)),
      blocks(sliced.blocks.size()),
      input_size(sliced.instructions.size()) {
  Slicer(*this, /*traced=*/false).run();
  hoist_constants(*this);
  mark_alternatives(*this);
  mark_steering(*this);
  for (const BlockId block : sliced.blocks.ids()) {
    blocks[block].instructions = std::ranges::count_if(sliced[block].instructions, [&](InstId id) {
      return info(sliced[id].opcode).timing != TimingClass::Free;
    });
  }
  if (before == nullptr) return;
  inherit_guesses(*before, *this);
  inherit_loop_caps(before->unexpanded, before->cfg, before->caps, sliced, cfg, caps);
}

Slice::Slice(const Slice& plain, Traced)
    : unexpanded(plain.unexpanded),
      kernel(plain.kernel),
      cfg(plain.cfg),
      caps(plain.caps),
      blocks(plain.blocks.size()),
      input_size(plain.input_size) {
  Slicer(*this, /*traced=*/true).run();
  hoist_constants(*this);
  mark_alternatives(*this);
  mark_steering(*this);
  for (const BlockId block : blocks.ids())
    blocks[block].instructions = plain.blocks[block].instructions;
  inherit_guesses(plain, *this);
}

}  // namespace bench_sched
