// Proves, one move at a time, that moves between blocks keep a kernel's meaning and its work.
//
// One of a move's two places must dominate the other. The proof lists the instructions on every
// path from the upper place to the lower one, and tests the moved instruction against each. It
// follows one lane along the graph, as check_values() does; where a result depends on the other
// lanes too, the same lanes must be active at both places.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "codegen/check/parts.h"
#include "ir/analysis/divergence.h"
#include "ir/analysis/liveness.h"

namespace bench_sched {
namespace {

// The gap before the instruction at `index`.
struct Gap {
  BlockId block;
  size_t index = 0;
};

// What lies on the paths from one gap to another that do not pass the first again.
struct Stretch {
  std::vector<InstId> instructions;
  bool lower_repeats = false;  // The lower gap is on a cycle that lacks the upper one.
  bool has_way_out = false;    // From the upper gap, a lane may never get to the lower one.
};

template <typename Test>
bool any_result(const Instruction& inst, const Test& test) {
  bool found = false;
  for_each_def(inst, [&](ValueId value) { found = found || test(value); });
  return found;
}

template <typename Test>
bool any_source(const Instruction& inst, const Test& test) {
  bool found = false;
  for_each_use(inst, [&](ValueId value) { found = found || test(value); });
  return found;
}

class MoveChecker {
 public:
  explicit MoveChecker(const Kernel& input)
      : code_(input),
        cfg_(input),
        blocks_(find_blocks(input)),
        definitions_(find_definitions(input)),
        readers_(input.values.size()),
        masked_(std::ranges::any_of(input.instructions,
                                    [&](const auto& inst) { return reads_mask(input, inst); })),
        lanes_follow_graph_(masked_ && checker::masks_follow_branches(input)) {
    if (!masked_) divergent_ = find_divergence(input, cfg_).divergent_blocks;
    for (const InstId id : input.instructions.ids()) {
      if (blocks_[id].valid()) note_reads(id);
    }
    for (const ValueId value : input.values.ids()) {
      if (has_home(value)) ++tenants_[home(value)];
    }
  }

  void check(const CodeMove& move) {
    check_indices(move);
    id_ = move.inst;
    const Instruction before = code_[id_];
    const Gap from = gap_before(id_);
    const Gap to = move.before.valid() ? gap_before(move.before)
                                       : Gap{move.block, code_[move.block].instructions.size()};
    check_movable(before, move.is_copy());
    const Operand mask = check_gap(to);
    const bool down = dominates({from.block, from.index + 1}, to);
    if (!down && (move.is_copy() || !dominates(to, from)))
      refuse(move.is_copy() ? " must dominate its copy" : " may only move along its dominators");
    const Gap upper = down ? from : to;
    const Gap lower = down ? to : from;
    Stretch stretch = between(upper, lower);
    if (!move.is_copy()) std::erase(stretch.instructions, id_);
    const std::vector<InstId> readers = check_operands(move, to);

    const InstId placed = apply(move, from.block);
    if (any_source(code_[placed], [&](ValueId value) {
          return is_mask_word(value) && std::ranges::count(mask.values, value) == 0;
        })) {
      refuse(" does not obey the mask of its new place");
    }
    check_barriers(before, stretch);
    const Ends ends = {upper.block, lower.block, down};
    check_lanes(before, code_[placed], readers, ends, stretch);
    if (!before.accesses.empty()) check_load(before, ends, stretch);
    check_homes(placed, down, stretch);
  }

  Kernel result() && { return std::move(code_); }

 private:
  using Home = std::tuple<RegFile, RegConstraint::Kind, uint32_t>;
  struct Ends {
    BlockId upper, lower;
    bool down = false;  // Whether the lower place is the new one.
  };

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    checker::reject(code_, id_, parts...);
  }
  [[noreturn]] void cannot_cross(InstId other, string_view why) const {
    refuse(" cannot cross ", checker::mention(code_, other), ": ", why);
  }

  bool has_home(ValueId id) const { return code_[id].constraint.kind != RegConstraint::Kind::None; }
  Home home(ValueId id) const {
    return {code_[id].file, code_[id].constraint.kind, code_[id].constraint.unit};
  }
  bool per_wave(ValueId id) const { return is_uniform(code_[id].file); }
  bool is_mask_word(ValueId id) const { return is_mask(code_, id); }

  // A copy takes readers away, so each entry is tested again when it is used.
  void note_reads(InstId id) {
    for_each_use(code_[id], [&](ValueId value) { readers_[value].push_back(id); });
  }
  bool reads(InstId id, ValueId value) const {
    return any_source(code_[id], [&](ValueId read) { return read == value; });
  }
  bool is_read(ValueId value) const {
    return std::ranges::any_of(readers_[value], [&](InstId id) { return reads(id, value); });
  }

  Gap gap_before(InstId id) const {
    const std::vector<InstId>& list = code_[blocks_[id]].instructions;
    return {blocks_[id], static_cast<size_t>(std::ranges::find(list, id) - list.begin())};
  }
  bool dominates(Gap a, Gap b) const {
    return a.block == b.block ? a.index <= b.index : cfg_.dominates(a.block, b.block);
  }

  InstId apply(const CodeMove& move, BlockId from) {
    const InstId placed = apply_move(code_, move, from);
    blocks_.resize(code_.instructions.size());
    definitions_.resize(code_.values.size());
    readers_.resize(code_.values.size());
    blocks_[placed] = move.block;
    for_each_def(code_[placed], [&](ValueId value) {
      definitions_[value] = {placed, move.block};
      if (move.is_copy() && has_home(value)) ++tenants_[home(value)];
    });
    note_reads(placed);
    for (const InstId reader : move.readers) note_reads(reader);
    return placed;
  }

  void check_indices(const CodeMove& move) const {
    const auto is_listed = [&](InstId id) { return blocks_.has(id) && blocks_[id].valid(); };
    if (!is_listed(move.inst) || !std::ranges::all_of(move.readers, is_listed))
      fail("a move names no instruction");
    if (!code_.blocks.has(move.block)) fail("a move names no block");
    if (move.before.valid() && (!is_listed(move.before) || blocks_[move.before] != move.block ||
                                move.before == move.inst)) {
      checker::reject(code_, move.inst, " must go before another instruction of block ",
                      move.block.index, ", or to its end");
    }
  }

  bool is_bundled(InstId id) const {
    const auto [block, index] = gap_before(id);
    const std::vector<InstId>& list = code_[block].instructions;
    return code_[id].bundled_with_pred ||
           (index + 1 < list.size() && code_[list[index + 1]].bundled_with_pred);
  }

  void check_movable(const Instruction& inst, bool copied) const {
    const auto stays = [&](string_view why) { refuse(" must stay in its block: ", why); };
    if (inst.effect() == Effect::Convergent || inst.opcode == Opcode::Sample)
      stays("it depends on which lanes are active");
    if (inst.opcode == Opcode::Load || inst.opcode == Opcode::ImageLoad) {
      if (inst.accesses.empty() || inst.scope != BarrierScope::Group ||
          std::ranges::any_of(inst.accesses, [](const MemoryAccess& access) {
            return access.writes() || access.ordering == MemoryAccess::Ordering::Ordered;
          })) {
        stays("it is no plain load");
      }
      if (copied) refuse(" cannot be copied: that would add an access");
    } else {
      const TimingClass timing = info(inst.opcode).timing;
      if (inst.effect() != Effect::None || !inst.accesses.empty() ||
          timing == TimingClass::Control || timing == TimingClass::Fallback ||
          (timing == TimingClass::Free && inst.opcode != Opcode::Copy) ||
          (inst.opcode == Opcode::ReadSpecial && inst.sources.empty())) {
        stays("it does more than compute its results");
      }
    }
    if (inst.sched_barrier_mask != 0 || is_bundled(id_)) stays("the input holds it there");
    const auto is_fixed = [&](ValueId value) {
      return code_[value].constraint.kind == RegConstraint::Kind::Register;
    };
    const auto is_state = [&](ValueId value) { return code_[value].file == RegFile::State; };
    if (any_result(inst, [&](ValueId value) {
          return is_fixed(value) && (!is_state(value) || is_mask_word(value) || is_read(value));
        })) {
      stays("it writes a fixed register");
    }
    for_each_read_operand(inst, [&](const Operand& operand) {
      const bool obeyed = reads_mask(code_, inst) && &operand == &inst.sources.back();
      if (!obeyed && std::ranges::any_of(operand.values, is_fixed))
        stays("it reads a fixed register");
    });
    if (masked_ && !reads_mask(code_, inst) && checker::works_in_lanes(code_, inst))
      stays("it ignores the execution mask");
  }

  // In masked code, a neighbour that works in lanes shows that no lane is waiting for its mask.
  // Returns that mask.
  Operand check_gap(Gap gap) const {
    const std::vector<InstId>& list = code_[gap.block].instructions;
    if (gap.index == list.size() ? code_.terminator(gap.block) != nullptr
                                 : code_[list[gap.index]].effect() == Effect::Leading) {
      refuse(" must go between the phis and the terminator of block ", gap.block.index);
    }
    if (gap.index < list.size() && code_[list[gap.index]].bundled_with_pred)
      refuse(" would split a bundle");
    Operand mask;
    const auto finds_lanes = [&](auto first, const auto& last) {
      for (; first != last; ++first) {
        const Instruction& inst = code_[*first];
        if (writes_mask(code_, inst) || inst.sched_barrier_mask == kAllClasses) break;
        if (!reads_mask(code_, inst) || !checker::works_in_lanes(code_, inst)) continue;
        mask = inst.sources.back();
        return true;
      }
      return false;
    };
    if (masked_ && !finds_lanes(list.begin() + gap.index, list.end()) &&
        !finds_lanes(list.rend() - gap.index, list.rend())) {
      refuse(" may miss lanes in block ", gap.block.index, ": nothing there runs under that mask");
    }
    return mask;
  }

  Stretch between(Gap upper, Gap lower) const {
    Stretch stretch;
    const auto take = [&](BlockId block, size_t first, size_t end) {
      const std::vector<InstId>& list = code_[block].instructions;
      stretch.instructions.insert(stretch.instructions.end(), list.begin() + first,
                                  list.begin() + std::min(end, list.size()));
    };
    if (upper.block == lower.block) {
      take(upper.block, upper.index, lower.index);
      return stretch;
    }
    std::vector<BlockId> passed;
    IndexVector<BlockId, bool> is_passed(code_.blocks.size());
    const auto add_predecessors = [&](BlockId block) {
      for (const BlockId from : code_[block].predecessors) {
        if (from == upper.block || is_passed[from]) continue;
        is_passed[from] = true;
        passed.push_back(from);
      }
    };
    add_predecessors(lower.block);
    for (size_t done = 0; done < passed.size();) add_predecessors(passed[done++]);
    stretch.lower_repeats = is_passed[lower.block];
    if (!stretch.lower_repeats) take(lower.block, 0, lower.index);
    for (const BlockId block : passed) take(block, 0, SIZE_MAX);
    take(upper.block, upper.index, SIZE_MAX);

    // Paths that have already been to the lower gap do not count.
    is_passed[lower.block] = true;
    IndexVector<BlockId, bool> seen(code_.blocks.size());
    for (std::vector<BlockId> work = {upper.block}; !work.empty();) {
      const BlockId block = work.back();
      work.pop_back();
      for (const BlockId next : code_[block].successors) {
        stretch.has_way_out |= !is_passed[next];
        if (is_passed[next] && next != lower.block && !seen[next]) work.push_back(next);
        seen[next] = true;
      }
    }
    return stretch;
  }

  // Returns the instructions that will read the results from the new place.
  std::vector<InstId> check_operands(const CodeMove& move, Gap to) const {
    const Instruction& inst = code_[id_];
    for_each_use(inst, [&](ValueId value) {
      if (is_mask_word(value)) return;
      const InstId writer = definitions_[value].inst;
      const auto [block, index] = gap_before(writer);
      if (!dominates({block, index + 1}, to)) cannot_cross(writer, "it reads that one's result");
    });
    const auto is_result = [&](ValueId value) { return definitions_[value].inst == id_; };
    std::vector<InstId> readers = move.readers;
    for (const InstId reader : readers) check_reader_of_copy(reader);
    if (!move.is_copy()) {
      for_each_def(inst, [&](ValueId value) {
        for (const InstId reader : readers_[value]) {
          if (reads(reader, value)) readers.push_back(reader);
        }
      });
    }
    for (const InstId id : readers) {
      const Instruction& reader = code_[id];
      bool reached = reader.opcode == Opcode::Phi || dominates(to, gap_before(id));
      for (size_t i = 0; reader.opcode == Opcode::Phi && i < reader.sources.size(); ++i) {
        if (std::ranges::any_of(reader.sources[i].values, is_result))
          reached &= dominates(to, {code_[blocks_[id]].predecessors[i], SIZE_MAX});
      }
      if (!reached) refuse(" would not run on every path to ", checker::mention(code_, id));
    }
    return readers;
  }

  // The reader is to name another register, which a whole operand must do or not at all.
  void check_reader_of_copy(InstId id) const {
    const Instruction& reader = code_[id];
    const auto is_result = [&](ValueId value) { return definitions_[value].inst == id_; };
    const auto cannot = [&](string_view why) {
      refuse(" cannot be copied for ", checker::mention(code_, id), ": ", why);
    };
    if (!any_source(reader, is_result)) cannot("that one does not read it");
    if (reader.opcode == Opcode::Phi || reader.sched_barrier_mask != 0 || is_bundled(id))
      cannot("that one keeps its operands");
    for_each_read_operand(reader, [&](const Operand& operand) {
      for (const ValueId value : operand.values) {
        if (!is_result(value) || !has_home(value)) continue;
        if (!std::ranges::all_of(operand.values, is_result) ||
            any_result(reader, [&](ValueId out) { return home(out) == home(value); })) {
          cannot("that one needs the value in its home");
        }
      }
    });
  }

  void check_barriers(const Instruction& inst, const Stretch& stretch) const {
    const ClassSet own = class_bit(timing_class(code_, inst));
    for (const InstId id : stretch.instructions) {
      const Instruction& other = code_[id];
      if (lanes_follow_graph_ && writes_mask(code_, other)) continue;
      if ((other.sched_barrier_mask & own) != 0 || other.opcode == Opcode::Reconverge ||
          other.opcode == Opcode::UnknownEffect || other.opcode == Opcode::SetRegisters) {
        cannot_cross(id, "that one is a scheduling barrier");
      }
    }
  }

  void check_lanes(const Instruction& before, const Instruction& after,
                   const std::vector<InstId>& readers, const Ends& ends,
                   const Stretch& stretch) const {
    // Lanes leave a loop on different trips, while a uniform register moves on with the wave.
    const auto varies_by_trip = [&](ValueId value) {
      for (LoopId loop = cfg_.loop_of(ends.upper); loop.valid() && !cfg_.contains(loop, ends.lower);
           loop = cfg_.loops()[loop].parent) {
        if (cfg_.contains(loop, definitions_[value].block)) return true;
      }
      return false;
    };
    const bool in_lanes = checker::works_in_lanes(code_, before);
    if (in_lanes && any_source(before, [&](ValueId value) {
          return per_wave(value) && !is_mask_word(value) && varies_by_trip(value);
        })) {
      refuse(" would read a uniform value of another trip of the loop (temporal divergence)");
    }

    const bool obeys_mask = reads_mask(code_, before);
    bool same_lanes = true;
    if (obeys_mask) {
      same_lanes = before.sources.back() == after.sources.back() &&
                   std::ranges::none_of(before.sources.back().values, varies_by_trip);
      if (!same_lanes && !lanes_follow_graph_)
        refuse(" must keep its mask, since the kernel's masks do not follow its branches");
    } else if (!masked_) {
      same_lanes =
          !divergent_[ends.upper] && !divergent_[ends.lower] &&
          std::ranges::none_of(stretch.instructions, [&](InstId id) {
            return code_[id].opcode == Opcode::Diverge || code_[id].opcode == Opcode::WaveSync;
          });
    }
    if (same_lanes) return;
    if (any_result(after, [&](ValueId out) { return per_wave(out) && (!masked_ || is_read(out)); }))
      refuse(" writes a register of the whole wave, so the same lanes must be active");
    if (!ends.down) return;  // It only gains lanes.
    for (const InstId id : readers) {
      const Instruction& reader = code_[id];
      if (reader.effect() == Effect::Convergent || reader.opcode == Opcode::Sample ||
          (reader.sched_barrier_mask & kStaysInBlock) != 0 ||
          info(reader.opcode).timing == TimingClass::Fallback) {
        refuse(" would miss lanes that ", checker::mention(code_, id), " may read");
      }
    }
  }

  bool may_overlap(const MemoryAccess& a, const MemoryAccess& b) const {
    const auto is_own = [&](ObjectId id) { return id.valid() && !code_.objects[id].may_alias; };
    if (is_own(a.object) && is_own(b.object)) return a.object == b.object;
    const auto memory = [](Space space) { return space == Space::Image ? Space::Global : space; };
    return memory(a.space) == memory(b.space) || a.space == Space::Generic ||
           b.space == Space::Generic;
  }

  // The nth run of a moved load is timed with the addresses of the nth run in the input.
  void check_load(const Instruction& load, const Ends& ends, const Stretch& stretch) const {
    const BlockId upper = ends.upper, lower = ends.lower;
    const bool down = ends.down;
    if (!down && stretch.has_way_out) refuse(" may fault on a path that did not run it");
    const bool as_often = !stretch.has_way_out && !stretch.lower_repeats &&
                          cfg_.loop_of(upper) == cfg_.loop_of(lower);
    const bool at_most_once = cfg_.depth(upper) == 0 && (!down || cfg_.depth(lower) == 0);
    if (!as_often && !at_most_once) refuse(" would run on other trips of a loop");
    for (const MemoryAccess& read : load.accesses) {
      const bool constant =
          read.ordering == MemoryAccess::Ordering::Invariant || read.space == Space::Constant;
      for (const InstId id : stretch.instructions) {
        const Instruction& other = code_[id];
        // What is ordered may also end the wave, and so guard a load from above.
        if (checker::is_ordered(other) && (!constant || !down))
          cannot_cross(id, "that one keeps its place among accesses");
        for (const MemoryAccess& access : other.accesses) {
          if (!constant && access.writes() && may_overlap(read, access))
            cannot_cross(id, "they may touch the same memory");
        }
      }
    }
  }

  void check_homes(InstId placed, bool down, const Stretch& stretch) const {
    const auto is_shared = [&](ValueId value) {
      return has_home(value) && !is_mask_word(value) && tenants_.at(home(value)) > 1;
    };
    const auto must_survive = [&](ValueId value) {
      if (!is_shared(value)) return;
      for (const InstId id : stretch.instructions) {
        if (any_result(code_[id], [&](ValueId out) { return home(out) == home(value); }))
          cannot_cross(id, "that one overwrites the home of its operand");
      }
    };
    if (down) for_each_use(code_[placed], must_survive);
    for_each_def(code_[placed], [&](ValueId value) {
      if (!down && is_read(value)) must_survive(value);
      if (is_shared(value)) check_evicts_nothing(placed, value);
    });
  }

  // Walks on from the new place until the home is written again.
  void check_evicts_nothing(InstId placed, ValueId value) const {
    const auto same_home = [&](ValueId other) { return home(other) == home(value); };
    const auto is_evicted = [&](ValueId other) { return other != value && same_home(other); };
    const auto evicts = [&](InstId reader) {
      refuse(" overwrites the home of a value before ", checker::mention(code_, reader),
             " has read it");
    };
    IndexVector<BlockId, bool> entered(code_.blocks.size());
    for (std::vector<Gap> work = {{blocks_[placed], gap_before(placed).index + 1}};
         !work.empty();) {
      auto [block, index] = work.back();
      work.pop_back();
      const std::vector<InstId>& list = code_[block].instructions;
      for (; index < list.size(); ++index) {
        const Instruction& inst = code_[list[index]];
        if (inst.opcode != Opcode::Phi && any_source(inst, is_evicted)) evicts(list[index]);
        if (any_result(inst, same_home)) break;
      }
      if (index < list.size()) continue;
      for (const BlockId next : code_[block].successors) {
        const size_t edge = code_.predecessor_index(block, next);
        for (const InstId id : code_[next].instructions) {
          if (code_[id].effect() != Effect::Leading) break;
          if (std::ranges::any_of(code_[id].sources[edge].values, is_evicted)) evicts(id);
        }
        if (!entered[next]) work.push_back({next, 0});
        entered[next] = true;
      }
    }
  }

  Kernel code_;  // With the moves so far.
  const Cfg cfg_;
  IndexVector<InstId, BlockId> blocks_;
  IndexVector<ValueId, Definition> definitions_;
  IndexVector<ValueId, std::vector<InstId>> readers_;
  absl::flat_hash_map<Home, int> tenants_;  // How many values have each home.
  const bool masked_;
  const bool lanes_follow_graph_;
  IndexVector<BlockId, bool> divergent_;  // Only without a mask.
  InstId id_;                             // The instruction of the current move.
};

}  // namespace

absl::StatusOr<Kernel> check_moves(const Kernel& kernel, absl::Span<const CodeMove> moves) {
  return catch_failure([&] {
    MoveChecker checker(kernel);
    for (const CodeMove& move : moves) checker.check(move);
    return std::move(checker).result();
  });
}

}  // namespace bench_sched
