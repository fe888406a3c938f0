// Which of CodeMover's moves are legal. codegen/check/moves.cc proves the same in its own way.
#include <algorithm>

#include "ir/analysis/divergence.h"
#include "ir/semantics.h"
#include "schedulers/motion/mover.h"

namespace bench_sched {
namespace {

bool has_lane_operand(const Kernel& kernel, const Instruction& inst) {
  if (inst.effect() == Effect::Leading || inst.opcode == Opcode::Undef) return false;
  int count = 0;
  const auto add = [&](ValueId value) { count += !is_uniform(kernel[value].file); };
  for_each_def(inst, add);
  for_each_use(inst, add);
  return count > 0;
}

// Whether a block's writes of the mask are a restore at its top and a narrowing before its branch,
// and every lane that is masked off comes to a restore before it would miss anything.
bool has_structured_masks(const Kernel& kernel) {
  struct Shape {
    int above = 0, among = 0, below = 0;  // Writes, by where the work in lanes is.
    bool works = false;
    bool awaited = false;
  };
  IndexVector<BlockId, Shape> shapes(kernel.blocks.size());
  for (const BlockId block : kernel.blocks.ids()) {
    Shape& shape = shapes[block];
    for (const InstId id : kernel[block].instructions) {
      if (has_lane_operand(kernel, kernel[id])) {
        int& earlier = shape.works ? shape.among : shape.above;
        earlier += std::exchange(shape.below, 0);
        shape.works = true;
        shape.among += writes_mask(kernel, kernel[id]);
      } else {
        shape.below += writes_mask(kernel, kernel[id]);
      }
    }
  }
  for (const BlockId block : kernel.blocks.ids()) {
    BlockId at = shapes[block].below > 0 ? exec_zero_successor(kernel, block) : BlockId();
    for (size_t left = kernel.blocks.size(); at.valid(); --left) {
      Shape& shape = shapes[at];
      shape.awaited = true;
      if ((shape.works ? shape.above : shape.below) > 0) break;
      const std::vector<BlockId>& next = kernel[at].successors;
      if (shape.works || next.size() > 1 || left == 0) return false;
      at = next.empty() ? BlockId() : next[0];
    }
  }
  for (const BlockId block : kernel.blocks.ids()) {
    const Shape& shape = shapes[block];
    const int unexplained = exec_zero_successor(kernel, block).valid() ? 0 : shape.below;
    if (shape.among > 0 || (shape.works && unexplained > 0) ||
        shape.above + unexplained > int{shape.awaited})
      return false;
  }
  return true;
}

bool reads_other_lanes(const Instruction& inst) {
  return inst.effect() == Effect::Convergent || inst.opcode == Opcode::Sample ||
         info(inst.opcode).timing == TimingClass::Fallback ||
         (inst.sched_barrier_mask & kStaysInBlock) != 0;
}

bool orders_accesses(const Instruction& inst) {
  return inst.effect() == Effect::Ordered ||
         (inst.effect() == Effect::Memory && inst.accesses.empty()) ||
         std::ranges::count(inst.accesses, MemoryAccess::Ordering::Ordered,
                            &MemoryAccess::ordering) > 0;
}

ClassSet classes_held_by(const Instruction& inst) {
  switch (inst.opcode) {
    case Opcode::Reconverge:
    case Opcode::UnknownEffect:
    case Opcode::SetRegisters: return kAllClasses;
    default: return inst.sched_barrier_mask & ~kStaysInBlock;
  }
}

// Alias scopes and offsets are not used, since they may hold only within a block.
bool store_may_change(const Kernel& kernel, const MemoryAccess& store, const MemoryAccess& load) {
  if (!store.writes()) return false;
  if (store.object.valid() && load.object.valid() && !kernel.objects[store.object].may_alias &&
      !kernel.objects[load.object].may_alias)
    return store.object == load.object;
  const auto is_device = [](Space space) {
    return space == Space::Global || space == Space::Image;
  };
  return store.space == load.space || (is_device(store.space) && is_device(load.space)) ||
         store.space == Space::Generic || load.space == Space::Generic;
}

}  // namespace

void CodeMover::find_obstacles(const Kernel& input) {
  structured_ = masked_ && has_structured_masks(input);
  if (!masked_) divergent_ = find_divergence(input, cfg_).divergent_blocks;
  for (const Block& block : kernel_.blocks) {
    for (const InstId id : block.instructions) {
      const Instruction& inst = kernel_[id];
      if (classes_held_by(inst) != 0 && !(structured_ && writes_mask(kernel_, inst)))
        barriers_.push_back(id);
      if (inst.opcode == Opcode::Diverge || inst.opcode == Opcode::WaveSync)
        lane_changes_.push_back(id);
      if (orders_accesses(inst) || std::ranges::any_of(inst.accesses, &MemoryAccess::writes))
        memory_effects_.push_back(id);
    }
  }
  pin_tuples_with_holes();
}

// LLVM wants some word of a live register to be written on every path. Where one word is undefined
// on a path, that falls to the others, so their definitions stay.
void CodeMover::pin_tuples_with_holes() {
  const auto is_virtual = [&](ValueId value) {
    return kernel_[value].constraint.kind == RegConstraint::Kind::Virtual;
  };
  std::vector<ValueId> work;
  for (const Instruction& inst : kernel_.instructions) {
    if (inst.opcode == Opcode::Phi && is_virtual(inst.results[0].value()) &&
        std::ranges::any_of(inst.sources, &Operand::is_undef))
      work.push_back(inst.results[0].value());
  }
  IndexVector<ValueId, bool> seen(kernel_.values.size());
  while (!work.empty()) {
    const ValueId word = work.back();
    work.pop_back();
    if (!is_virtual(word) || seen[word]) continue;
    for (const ValueId value : housemates(word)) {
      seen[value] = true;
      for (const InstId reader : readers_[value]) {
        for (const Operand& source : kernel_[reader].sources) {
          if (source.values.size() < 2 || std::ranges::count(source.values, value) == 0) continue;
          for (const ValueId other : source.values) pinned_[other] = true;
          work.insert(work.end(), source.values.begin(), source.values.end());
        }
      }
    }
  }
}

bool CodeMover::is_bundled(InstId id) const {
  const auto [block, index] = places_[id];
  const auto rest = absl::MakeConstSpan(kernel_[block].instructions).subspan(index, 2);
  return std::ranges::any_of(rest, [&](InstId it) { return kernel_[it].bundled_with_pred; });
}

bool CodeMover::is_movable(InstId id) const {
  const Instruction& inst = kernel_[id];
  if (inst.results.empty() || inst.sched_barrier_mask != 0 || is_bundled(id)) return false;
  switch (info(inst.opcode).timing) {
    case TimingClass::Free:
    case TimingClass::Control:
    case TimingClass::Fallback: return false;
    default: break;
  }
  const bool loads = inst.opcode == Opcode::Load || inst.opcode == Opcode::ImageLoad;
  if (loads ? orders_accesses(inst) || inst.scope != BarrierScope::Group ||
                  std::ranges::any_of(inst.accesses, &MemoryAccess::writes)
            : inst.effect() != Effect::None || !inst.accesses.empty())
    return false;
  if (inst.opcode == Opcode::ReadSpecial && inst.sources.empty()) return false;
  const bool obeys_mask = reads_mask(kernel_, inst);
  if (masked_ && !obeys_mask && has_lane_operand(kernel_, inst)) return false;

  size_t fixed = 0;
  bool movable = true;
  const auto is_fixed = [&](ValueId value) {
    return kernel_[value].constraint.kind == RegConstraint::Kind::Register;
  };
  for_each_use(inst, [&](ValueId value) {
    fixed += is_fixed(value);
    // The word is in no register, so it cannot be kept in one for longer.
    const Instruction& writer = kernel_[writers_[value]];
    movable &= !masked_ || writer.opcode != Opcode::Undef || writer.line != 0;
  });
  // A condition code that nothing reads may be set anywhere that none is live.
  for_each_def(inst, [&](ValueId value) {
    const bool is_unread_state = kernel_[value].file == RegFile::State &&
                                 !is_mask(kernel_, value) && readers_[value].empty();
    movable &= !pinned_[value] && (!is_fixed(value) || is_unread_state);
  });
  return movable && fixed == (obeys_mask ? inst.sources.back().values.size() : 0);
}

// Work in lanes that nothing separates from the place. Without any, lanes may be waiting there for
// their mask, and the block may not be one of the input's.
const Instruction* CodeMover::lane_neighbour(CodePlace place) const {
  const std::vector<InstId>& code = kernel_[place.block].instructions;
  for (const int step : {1, -1}) {
    for (int64_t i = int64_t{place.index} - (step < 0); i >= 0 && i < std::ssize(code); i += step) {
      const Instruction& inst = kernel_[code[i]];
      if (inst.sched_barrier_mask == kAllClasses || writes_mask(kernel_, inst)) break;
      if (reads_mask(kernel_, inst) && has_lane_operand(kernel_, inst)) return &inst;
    }
  }
  return nullptr;
}

bool CodeMover::is_open(CodePlace place) const {
  const std::vector<InstId>& code = kernel_[place.block].instructions;
  if (place.index > end_of(place.block).index) return false;
  if (place.index < code.size()) {
    const Instruction& next = kernel_[code[place.index]];
    if (next.effect() == Effect::Leading || next.bundled_with_pred) return false;
  }
  return !masked_ || lane_neighbour(place) != nullptr;
}

std::optional<CodePlace> CodeMover::open_place(CodePlace place, bool downwards) const {
  constexpr int kReach = 256;
  const uint32_t end = end_of(place.block).index;
  place.index = std::min(place.index, end);
  for (int tried = 0; tried < kReach && place.index <= end;) {
    if (is_open(place)) return place;
    tried += place.index == end ||
             kernel_[kernel_[place.block].instructions[place.index]].effect() != Effect::Leading;
    place.index += downwards ? 1 : -1;
  }
  return std::nullopt;
}

bool CodeMover::is_on(const Way& way, InstId id) const {
  const auto [block, index] = places_[id];
  if (passed_[block] == passed_stamp_) return true;
  if (block != way.upper.block && block != way.lower.block) return false;
  return (block != way.upper.block || index >= way.upper.index) &&
         (block != way.lower.block || index < way.lower.index);
}

// blocks_between() must have been called for the two.
bool CodeMover::always_reaches(BlockId upper, BlockId lower) const {
  const auto stays_on_the_way = [&](BlockId block) {
    // What the lower block dominates comes after it.
    return cfg_.dominates(lower, block) ||
           std::ranges::all_of(kernel_[block].successors, [&](BlockId next) {
             return next == lower || passed_[next] == passed_stamp_;
           });
  };
  return stays_on_the_way(upper) && std::ranges::all_of(between_, stays_on_the_way);
}

bool CodeMover::can_read_copy(InstId id, InstId reader) const {
  const Instruction& inst = kernel_[reader];
  bool can = inst.opcode != Opcode::Phi && inst.sched_barrier_mask == 0 && !is_bundled(reader);
  for_each_read_operand(inst, [&](const Operand& operand) {
    size_t ours = 0;
    bool has_home = false;
    for (const ValueId value : operand.values) {
      if (writers_[value] != id) continue;
      ++ours;
      if (kernel_[value].constraint.kind == RegConstraint::Kind::None) continue;
      has_home = true;
      for_each_def(inst, [&](ValueId result) { can &= kernel_[result] != kernel_[value]; });
    }
    can &= !has_home || ours == operand.values.size();
  });
  return can;
}

bool CodeMover::passes_barriers(InstId id, const Way& way) {
  const ClassSet own = class_bit(timing_class(kernel_, kernel_[id]));
  steps_ += std::ssize(barriers_);
  return std::ranges::none_of(barriers_, [&](InstId barrier) {
    return is_on(way, barrier) && (classes_held_by(kernel_[barrier]) & own) != 0;
  });
}

bool CodeMover::keeps_lanes(InstId id, const Way& way, const std::vector<InstId>& readers) {
  const Instruction& inst = kernel_[id];
  LoopId left;  // The outermost loop around the upper place alone.
  for (LoopId loop = cfg_.loop_of(way.upper.block);
       loop.valid() && !cfg_.contains(loop, way.lower.block); loop = cfg_.loops()[loop].parent)
    left = loop;
  bool mask_moves_on = false, source_moves_on = false;
  for_each_use(inst, [&](ValueId value) {
    if (left.valid() && is_uniform(kernel_[value].file) &&
        cfg_.contains(left, places_[writers_[value]].block))
      (is_mask(kernel_, value) ? mask_moves_on : source_moves_on) = true;
  });
  if (source_moves_on && has_lane_operand(kernel_, inst)) return false;

  if (masked_) {
    if (!reads_mask(kernel_, inst)) return true;
    const Operand& there = lane_neighbour(way.down ? way.lower : way.upper)->sources.back();
    if (there.values.size() != inst.sources.back().values.size()) return false;
    if (there == inst.sources.back() && !mask_moves_on) return true;
    if (!structured_) return false;
  } else if (!divergent_[way.upper.block] && !divergent_[way.lower.block] &&
             std::ranges::none_of(lane_changes_, [&](InstId it) { return is_on(way, it); })) {
    return true;
  }
  // Other lanes will run it.
  bool writes_for_all = false;
  for_each_def(inst, [&](ValueId value) {
    writes_for_all |= is_uniform(kernel_[value].file) && (!masked_ || !readers_[value].empty());
  });
  return !writes_for_all && (!way.down || std::ranges::none_of(readers, [&](InstId reader) {
    return reads_other_lanes(kernel_[reader]);
  }));
}

bool CodeMover::keeps_memory(InstId id, const Way& way) {
  const BlockId upper = way.upper.block, lower = way.lower.block;
  const bool certain = always_reaches(upper, lower);
  const bool once = cfg_.depth(upper) == 0 && (!way.down || cfg_.depth(lower) == 0);
  const bool in_step =
      certain && cfg_.loop_of(upper) == cfg_.loop_of(lower) && passed_[lower] != passed_stamp_;
  if ((!way.down && !certain) || (!once && !in_step)) return false;
  steps_ += std::ssize(memory_effects_);
  for (const InstId effect : memory_effects_) {
    if (!is_on(way, effect)) continue;
    const Instruction& other = kernel_[effect];
    if (!way.down && orders_accesses(other)) return false;
    for (const MemoryAccess& load : kernel_[id].accesses) {
      if (load.space == Space::Constant || load.ordering == MemoryAccess::Ordering::Invariant)
        continue;
      if (orders_accesses(other) || std::ranges::any_of(other.accesses, [&](const auto& store) {
            return store_may_change(kernel_, store, load);
          }))
        return false;
    }
  }
  return true;
}

bool CodeMover::keeps_homes(InstId id, const Way& way, bool copied) {
  bool keeps = true;
  const auto for_each_housemate = [&](ValueId value, const auto& spoils) {
    if (!keeps || kernel_[value].constraint.kind == RegConstraint::Kind::None ||
        is_mask(kernel_, value))
      return;
    steps_ += std::ssize(housemates(value));
    keeps = std::ranges::none_of(housemates(value),
                                 [&](ValueId other) { return other != value && spoils(other); });
  };
  // An instruction that overwrites its own source can run only once for each value of it.
  const LoopId loop = cfg_.loop_of(way.upper.block);
  const bool repeats = copied || (way.down ? passed_[way.lower.block] == passed_stamp_
                                           : loop.valid() && !cfg_.contains(loop, way.lower.block));
  const auto is_written_on_the_way = [&](ValueId other) {
    return writers_[other] == id ? way.down && repeats : is_on(way, writers_[other]);
  };
  const Instruction& inst = kernel_[id];
  if (way.down)
    for_each_use(inst, [&](ValueId value) { for_each_housemate(value, is_written_on_the_way); });
  for_each_def(inst, [&](ValueId value) {
    if (copied && kernel_[value].file != RegFile::State) return;  // It gets a home of its own.
    if (!way.down && !readers_[value].empty()) for_each_housemate(value, is_written_on_the_way);
    for_each_housemate(value, [&](ValueId other) {
      return is_live(other, way.down ? way.lower : way.upper, repeats ? InstId() : id);
    });
  });
  return keeps;
}

bool CodeMover::could_hoist(InstId id, CodePlace to) {
  return is_movable(id) && can_pass(id, {to, places_[id], false}, {}, /*copied=*/false);
}

bool CodeMover::can_pass(InstId id, const Way& way, const std::vector<InstId>& readers,
                         bool copied) {
  blocks_between(way.upper.block, way.lower.block);
  return passes_barriers(id, way) && keeps_lanes(id, way, readers) &&
         (kernel_[id].accesses.empty() || keeps_memory(id, way)) && keeps_homes(id, way, copied);
}

}  // namespace bench_sched
