#include "sim/slice/expand_semantics.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "ir/analysis/cfg.h"
#include "ir/analysis/liveness.h"
#include "ir/async.h"
#include "ir/semantics.h"
#include "ir/ssa.h"
#include "sim/slice/dataflow.h"
#include "sim/slice/messages.h"
#include "transforms/optimize.h"

// A masked write keeps what its register held in the other lanes, although no operand says so. So
// values go back to being the registers of their constraints, and SSA is built anew.

namespace bench_sched {
namespace {

constexpr size_t kExpectedGrowth = 10;
constexpr char kMaskSpelling[] = "mask";

// The private objects that are only accessed in whole words, at fixed distances from one address
// that never changes. This finds a compiler's spill slots, and variables that it left on the stack.
// The last entry is for the accesses that name no object.
class SlotObjects {
 public:
  explicit SlotObjects(const Kernel& kernel) : slots_(kernel.objects.size() + 1) {
    std::vector<std::optional<Operand>> bases(slots_.size());
    std::optional<Cfg> cfg;
    IndexVector<ValueId, Definition> definitions;
    bool generic_stores = false;
    for (const Instruction& inst : kernel.instructions) {
      for (const MemoryAccess& access : inst.accesses) {
        generic_stores |= access.space == Space::Generic && access.writes();
        // An array has a size, and may be reached through pointers that are not traced.
        if (access.space != Space::Private ||
            (access.object.valid() && kernel.objects[access.object].size != 0)) {
          continue;
        }
        if (!cfg) definitions = find_definitions(kernel);
        if (!cfg) cfg.emplace(kernel);
        const Operand base =
            access.address_sources == 1 ? inst.sources[access.first_source] : Operand();
        const bool fixed =
            access.address_sources == 0 || (access.object.valid() && base.values.size() == 1 &&
                                            !cfg->loop_of(definitions[base.value()].block).valid());
        const size_t index = index_of(access);
        slots_[index] = fixed && access.size % 4 == 0 && access.offset % 4 == 0 &&
                        access.mode != MemoryAccess::Mode::Update &&
                        (!bases[index] || (slots_[index] && *bases[index] == base));
        bases[index] = base;
      }
    }
    if (generic_stores) slots_.back() = false;
  }

  bool any() const { return std::ranges::count(slots_, true) > 0; }
  bool has(const MemoryAccess& access) const {
    return access.space == Space::Private && slots_[index_of(access)];
  }

 private:
  size_t index_of(const MemoryAccess& access) const {
    return std::min<size_t>(access.object.index, slots_.size() - 1);
  }

  std::vector<bool> slots_;
};

class Expander {
 public:
  Expander(const Kernel& kernel, SlotObjects slot_objects)
      : input_(kernel),
        out_(kernel),
        variables_(kernel.values.size()),
        slot_objects_(std::move(slot_objects)) {}

  Kernel run() && {
    find_variables();
    find_partial_writes();
    find_relevant();
    // Instructions are large, and slow to move as the list grows.
    out_.instructions.reserve(input_.instructions.size() +
                              kExpectedGrowth * std::ranges::count(relevant_, true));
    for (ValueId& word : mask_snapshot_) word = out_.add_value(RegFile::Uniform);
    lanes_ = out_.add_value(RegFile::Predicate);
    for (const BlockId block : input_.blocks.ids()) {
      block_ = block;
      out_[block].instructions.clear();
      for (const InstId id : input_[block].instructions) rewrite(id);
      if (input_.terminator(block) == nullptr) copy_for_phis();
    }
    out_.semantics_table.clear();
    to_ssa(out_);
    propagate_copies(out_);
    return std::move(out_);
  }

 private:
  void find_variables() {
    absl::flat_hash_map<std::tuple<RegFile, RegConstraint::Kind, uint32_t>, ValueId> first;
    for (const ValueId value : input_.values.ids()) {
      const auto [file, constraint] = input_[value];
      variables_[value] =
          constraint == RegConstraint()
              ? value
              : first.emplace(std::tuple(file, constraint.kind, constraint.unit), value)
                    .first->second;
      out_[value].constraint = {};
    }
  }

  // The other lanes matter only to a register that is written twice, or read after its loop.
  void find_partial_writes() {
    const Cfg cfg(input_);
    const auto definitions = find_definitions(input_);
    IndexVector<ValueId, bool> written(input_.values.size());
    partial_.resize(input_.values.size());
    for (const BlockId block : input_.blocks.ids()) {
      for (const InstId id : input_[block].instructions) {
        if (input_[id].opcode == Opcode::Undef) continue;
        for_each_use(input_[id], [&](ValueId value) {
          const LoopId loop = cfg.loop_of(definitions[value].block);
          if (loop.valid() && !cfg.contains(loop, block)) partial_[variables_[value]] = true;
        });
        for_each_def(input_[id], [&](ValueId value) {
          if (written[variables_[value]]) partial_[variables_[value]] = true;
          written[variables_[value]] = true;
        });
      }
    }
  }

  // Most of a kernel computes data, which no trace needs. This errs on the side of keeping.
  void find_relevant() {
    const auto definitions = find_definitions(input_);
    IndexVector<ValueId, absl::InlinedVector<InstId, 2>> writers(input_.values.size());
    for (const ValueId value : input_.values.ids()) {
      if (definitions[value].inst.valid())
        writers[variables_[value]].push_back(definitions[value].inst);
    }
    relevant_.resize(input_.instructions.size());
    std::vector<InstId> work;
    const auto keep = [&](InstId id) {
      if (relevant_[id]) return;
      relevant_[id] = true;
      work.push_back(id);
    };
    const auto need = [&](ValueId value) {
      // No mask applies to a uniform register, so a real write to it hides the earlier ones.
      const InstId id = definitions[value].inst;
      if (id.valid() && is_uniform(input_[value].file) && input_[id].opcode != Opcode::Phi &&
          input_[id].opcode != Opcode::Undef) {
        return keep(id);
      }
      std::ranges::for_each(std::exchange(writers[variables_[value]], {}), keep);
    };
    // The number from a counter of work may reach a branch through shared memory.
    const bool counts = std::ranges::any_of(input_.instructions, is_fetch_and_add);
    Messages messages = find_messages(input_);
    for (const Block& block : input_.blocks) {
      for (const InstId id : block.instructions) {
        const Instruction& inst = input_[id];
        if (inst.effect() == Effect::Terminator || control_words(inst) > 0 ||
            messages.publishes_map[id])
          keep(id);
        for_each_def(inst, [&](ValueId value) {
          if (is_mask(input_, value)) keep(id);
        });
        if (const Operand* reads = reading_lanes(input_, inst)) need(reads->value());
        for (const MemoryAccess& access : traced_accesses(inst)) {
          if (slot_objects_.has(access)) keep(id);
          if (counts && access.space == Space::Shared && access.writes()) keep(id);
          std::ranges::for_each(inst.guard.values, need);
          // Besides the address sources, a computed address may need a descriptor.
          for_each_use(inst, [&](ValueId value) {
            if (access.computed && is_uniform(input_[value].file)) need(value);
          });
          for (const Operand& part :
               absl::MakeSpan(inst.sources).subspan(access.first_source, access.address_sources)) {
            std::ranges::for_each(part.values, need);
          }
        }
      }
    }
    StackStores stack_stores(input_);
    while (!work.empty()) {
      const InstId id = work.back();
      work.pop_back();
      if (input_[id].opcode == Opcode::Load) {
        for (const Definition& store : stack_stores.take_for(input_[id].accesses[0]))
          keep(store.inst);
      }
      if (loads_shared(input_[id])) {
        for (const Definition& store : std::exchange(messages.stores, {})) keep(store.inst);
      }
      for_each_use(input_[id], need);
    }
  }

  Operand renamed(Operand operand) const {
    for (ValueId& value : operand.values) value = variables_[value];
    return operand;
  }

  void add(Opcode opcode, ValueId result, std::vector<Operand> sources, Operand guard = {}) {
    out_.append(block_, {.opcode = opcode,
                         .results = {result},
                         .sources = std::move(sources),
                         .guard = std::move(guard),
                         .origin = origin_});
  }

  ValueId temporary(RegFile file) {
    return out_.add_value(file == RegFile::State ? RegFile::Uniform : file);
  }

  // Phis whose sources are in other registers become moves. All read before any writes.
  void copy_for_phis() {
    if (input_[block_].successors.size() != 1) return;
    const BlockId next = input_[block_].successors[0];
    std::vector<std::pair<ValueId, ValueId>> moves;
    for (const InstId id : input_[next].instructions) {
      if (input_[id].opcode != Opcode::Phi) break;
      const ValueId result = variables_[input_[id].results[0].value()];
      const Operand source = renamed(input_[id].sources[input_.predecessor_index(block_, next)]);
      if (source.is_undef() || source == Operand(result)) continue;
      moves.emplace_back(result, temporary(out_[result].file));
      add(Opcode::Mov, moves.back().second, {source});
    }
    for (const auto& [result, held] : moves) add(Opcode::Mov, result, {held});
  }

  // A word for each of the instruction's source words.
  std::vector<Operand> source_words(const Instruction& inst) {
    std::vector<Operand> words;
    for (const Operand& source : inst.sources) {
      for (const ValueId value : source.values) {
        const bool settled = is_mask(input_, value) && inst.effect() != Effect::Terminator;
        words.emplace_back(settled ? mask_snapshot_[input_[value].constraint.unit]
                                   : variables_[value]);
      }
      if (source.is_values()) continue;
      words.push_back(source);
      words.back().absolute = words.back().negate = words.back().invert = false;
    }
    return words;
  }

  // Inlines an instruction's semantics, and returns their outputs. Only the lanes that pass `guard`
  // take part in work across lanes.
  std::vector<Operand> inline_semantics(const Kernel& semantics, const std::vector<Operand>& inputs,
                                        const Operand& guard) {
    const size_t first = out_.values.size();
    for (const Value& value : semantics.values) temporary(value.file);
    const auto move_in = [&](ValueId& value) { value = ValueId(first + value.index); };
    size_t next_input = 0;
    for (const InstId id : semantics[kEntry].instructions) {
      Instruction step = semantics[id];
      for_each_use(step, move_in);
      for_each_def(step, move_in);
      step.origin = origin_;
      if (step.effect() == Effect::Convergent && !step.guarded()) step.guard = guard;
      if (step.opcode == Opcode::Exit) return step.sources;
      if (step.opcode != Opcode::Input) {
        out_.append(block_, std::move(step));
        continue;
      }
      for_each_def(step, [&](ValueId value) {
        // The input has the file of what it takes, so that the move can vanish.
        const Operand& input = inputs[next_input++];
        if (input.is_values()) out_[value].file = out_[input.value()].file;
        add(Opcode::Mov, value, {input});
      });
    }
    return {};
  }

  // Each slot is a variable. Returns those that a load reads.
  std::vector<Operand> follow_slots(const Instruction& inst, const Operand& guard) {
    const MemoryAccess& access = inst.accesses[0];
    std::vector<Operand> loaded;
    for (uint32_t word = 0; word < access.size / 4; ++word) {
      ValueId& slot = slots_[{access.object.index, access.offset + 4 * int64_t{word}}];
      if (!slot.valid()) slot = out_.add_value();
      if (!access.writes()) {
        loaded.emplace_back(slot);
        continue;
      }
      const Operand data = renamed(inst.sources.at(access.first_source + access.address_sources));
      add(Opcode::Mov, slot, {word < data.values.size() ? Operand(data.values[word]) : data},
          guard);
    }
    return loaded;
  }

  // Takes the last three of `outputs` for the address and the guard of `own`.
  void use_computed_address(std::vector<Operand>& outputs, Instruction& own) {
    const auto take = [&](RegFile file) {
      const ValueId word = temporary(file);
      add(Opcode::Mov, word, {outputs.back()});
      outputs.pop_back();
      return word;
    };
    const ValueId in_range = take(RegFile::Predicate);
    const ValueId high = take(RegFile::Vector), low = take(RegFile::Vector);
    MemoryAccess& access = own.accesses[0];
    access.computed = false;
    std::fill_n(own.sources.begin() + access.first_source, access.address_sources,
                Operand::immediate(0));
    own.sources[access.first_source] = Operand::list({low, high});
    const ValueId guard = temporary(RegFile::Predicate);
    add(Opcode::And, guard, {in_range, own.guarded() ? own.guard : Operand(in_range)});
    own.guard = guard;
    own.tied.resize(own.results.size());
  }

  void rewrite(InstId id) {
    const Instruction& inst = input_[id];
    origin_ = inst.origin;
    if (inst.opcode == Opcode::Phi) return;
    // Lanes outside the mask keep what they had, even through this.
    if (inst.opcode == Opcode::Undef &&
        input_[inst.results[0].value()].constraint != RegConstraint())
      return;
    if (inst.effect() == Effect::Terminator) copy_for_phis();
    if (!relevant_[id] && traced_accesses(inst).empty() && !inst.results.empty()) {
      out_[id] = {.opcode = Opcode::Nop};
      return;
    }

    const bool masked = reads_mask(input_, inst);
    std::vector<Operand> outputs;
    if (inst.semantics.valid() || inst.opcode == Opcode::Copy) outputs = source_words(inst);
    if (inst.semantics.valid())
      outputs = inline_semantics(input_[inst.semantics], outputs, renamed(inst.guard));
    const bool computed = !inst.accesses.empty() && inst.accesses[0].computed;
    if (!computed && inst.accesses.size() == 1 && slot_objects_.has(inst.accesses[0]))
      outputs = follow_slots(inst, masked ? Operand(lanes_) : renamed(inst.guard));

    // Results that `outputs` lacks still come from the instruction. All are moved into place below.
    Instruction own = inst;
    own.semantics = {};
    for_each_read_operand(own, [&](Operand& operand) { operand = renamed(operand); });
    if (inst.effect() == Effect::Terminator) {
      if (!outputs.empty()) own.sources = outputs;
    } else if (inst.semantics.valid() && control_words(inst) > 0) {
      const auto controls = outputs.end() - static_cast<ptrdiff_t>(control_words(inst));
      own.sources.insert(own.sources.end(), controls, outputs.end());
      outputs.erase(controls, outputs.end());
    } else if (masked && !inst.accesses.empty()) {
      own.guard = lanes_;
      own.tied.assign(own.results.size(), Operand());
    } else if (!outputs.empty() && inst.accesses.empty() && inst.opcode != Opcode::Input) {
      own.opcode = Opcode::Unknown;
    }
    if (computed) use_computed_address(outputs, own);
    std::vector<Operand> old;  // For each word, what a guard keeps.
    for (size_t i = 0; inst.guarded() && i < own.tied.size(); ++i) {
      old.insert(old.end(), own.tied[i].values.begin(), own.tied[i].values.end());
      if (own.tied[i].is_undef()) old.resize(old.size() + own.results[i].values.size());
    }
    size_t word = 0;
    std::vector<std::pair<ValueId, Operand>> moves;
    for_each_def(own, [&](ValueId& value) {
      const bool known = word < outputs.size() && !outputs[word].is_undef();
      const ValueId result = std::exchange(value, temporary(input_[value].file));
      moves.emplace_back(result, value);
      if (known) {
        moves.back().second = temporary(input_[result].file);
        if (word < old.size() && !old[word].is_undef()) {
          add(Opcode::Select, moves.back().second.value(), {own.guard, outputs[word], old[word]});
        } else {
          add(Opcode::Mov, moves.back().second.value(), {outputs[word]});
        }
      }
      ++word;
    });
    out_[id] = std::move(own);
    out_[block_].instructions.push_back(id);

    for (const auto& [result, source] : moves) {
      const bool guarded =
          masked && partial_[variables_[result]] && !is_uniform(input_[result].file);
      add(Opcode::Mov, variables_[result], {source}, guarded ? Operand(lanes_) : Operand());
    }
    snapshot_mask(moves);
  }

  void snapshot_mask(const std::vector<std::pair<ValueId, Operand>>& moves) {
    bool written = false;
    for (const auto& [result, source] : moves) {
      if (!is_mask(input_, result)) continue;
      add(Opcode::Copy, mask_snapshot_[input_[result].constraint.unit], {variables_[result]});
      written = true;
    }
    if (!written) return;
    add(Opcode::LaneBit, lanes_, {mask_snapshot_[0], mask_snapshot_[1]});
    out_.instructions.back().spelling = kMaskSpelling;
  }

  const Kernel& input_;
  Kernel out_;
  IndexVector<ValueId, ValueId> variables_;
  IndexVector<ValueId, bool> partial_;
  IndexVector<InstId, bool> relevant_;  // A branch or an address may depend on it.
  const SlotObjects slot_objects_;
  absl::flat_hash_map<std::pair<uint32_t, int64_t>, ValueId> slots_;  // By object and offset.
  std::array<ValueId, kMaskRegisters> mask_snapshot_;
  ValueId lanes_;  // The mask as a predicate.
  BlockId block_;
  uint32_t origin_ = 0;
};

}  // namespace

std::unique_ptr<const Kernel> expand_semantics(const Kernel& kernel) {
  const bool plain = std::ranges::none_of(kernel.instructions, [&](const Instruction& inst) {
    return inst.semantics.valid() || inst.opcode == Opcode::Copy || reads_mask(kernel, inst);
  });
  SlotObjects slot_objects(kernel);
  if (plain && !slot_objects.any()) return nullptr;
  return std::make_unique<const Kernel>(Expander(kernel, std::move(slot_objects)).run());
}

// The input's own copies have become moves.
bool snapshots_mask(const Instruction& inst) {
  return inst.opcode == Opcode::Copy && !is_assumption(inst);
}

bool makes_lane_predicate(const Instruction& inst) {
  return inst.opcode == Opcode::LaneBit && inst.spelling == kMaskSpelling;
}

}  // namespace bench_sched
