// Takes a scheduler's order, and changes it only where the control bits cannot make it safe.
#include <algorithm>
#include <ranges>

#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/transfers.h"
#include "workloads/nvidia/write/hazards.h"

namespace bench_sched::sass {
namespace {

// After this many attempts at making room, a crowded run gets the compiler's order back.
constexpr int kMostRepairs = 12;

bool is_padding(const Step& step) {
  return base_of(*step.line) == "NOP" ||
         (step.role == Role::Arithmetic && (step.may_read | step.may_write).none());
}

class Reorderer {
 public:
  explicit Reorderer(Draft& draft)
      : draft_(draft), blocks_(draft.steps.size()), restored_(draft.steps.size()) {
    for (const BlockId block : draft.order.ids()) {
      for (const InstId id : draft.order[block]) blocks_[id] = block;
    }
  }

  // The program lacks the compiler's DEPBARs, but the code has no way to drop them. They come first
  // in their run, before it has started anything that they could wait for.
  void take_order(BlockId block, const Program& program) {
    absl::flat_hash_map<int, std::pair<size_t, Control>> by_line;
    for (const InstId id : program.code[block].instructions)
      by_line.try_emplace(program.code[id].line, by_line.size() + 1, program.control[id]);
    std::vector<InstId>& list = draft_.order[block];
    for (const InstId id : list) {
      Step& step = draft_.steps[id];
      const Control& chosen = by_line[draft_.code[id].line].second;
      step.control = step.compiled;
      if (step.frozen || (step.role != Role::Arithmetic && step.role != Role::Memory)) continue;
      step.control.write_counter = chosen.write_counter;
      step.control.read_counter = chosen.read_counter;
    }
    for (size_t place = 0; place < list.size();) {
      const auto [first, end] = draft_.run_around(block, place);
      std::ranges::stable_sort(absl::MakeSpan(list).subspan(first, end - first), {},
                               [&](InstId id) { return by_line[draft_.code[id].line].first; });
      if (changed_last_write(draft_, block, first, end).valid()) restore(block, first);
      place = end + 1;
    }
  }

  // There is no room for a nop, so a longer distance takes another instruction in between.
  bool separate(DistanceRules::Crowded pair) {
    for (const bool only_padding : {true, false}) {
      if (fill(pair, blocks_[pair.second], place_of(pair.second), only_padding) ||
          fill(pair, blocks_[pair.first], place_of(pair.first) + 1, only_padding)) {
        return true;
      }
    }
    return false;
  }

  // Returns whether there was anything left to restore.
  bool restore(DistanceRules::Crowded pair) {
    const bool first = restore(blocks_[pair.first], place_of(pair.first) + 1);
    return restore(blocks_[pair.second], place_of(pair.second)) || first;
  }

 private:
  size_t place_of(InstId id) const {
    const std::vector<InstId>& list = draft_.order[blocks_[id]];
    return std::ranges::find(list, id) - list.begin();
  }

  bool restore(BlockId block, size_t place) {
    const auto [first, end] = draft_.run_around(block, place);
    const auto run = absl::MakeSpan(draft_.order[block]).subspan(first, end - first);
    if (run.empty() || restored_[run[0]]) return false;
    std::ranges::sort(run, {}, [&](InstId id) { return draft_.steps[id].line->home; });
    for (const InstId id : run) restored_[id] = true;
    return true;
  }

  // Whether the instruction before it can take over its stall.
  bool can_leave(const std::vector<InstId>& list, size_t place) const {
    const Step& step = draft_.steps[list[place]];
    const int before = place > 0 ? draft_.steps[list[place - 1]].control.stall : 0;
    return step.control.stall + before <= kLongestStall && !restored_[list[place]] &&
           (is_padding(step) || draft_.code[list[place]].effect() == Effect::None) &&
           draft_.code[list[place]].opcode != Opcode::Wait;
  }

  // Moves the nearest instruction that is free to go to just before place `gap`.
  bool fill(DistanceRules::Crowded pair, BlockId block, size_t gap, bool only_padding) {
    std::vector<InstId>& list = draft_.order[block];
    const auto [first, end] = draft_.run_around(block, gap);
    for (const bool later : {true, false}) {
      Step passed;
      bool is_outside = false;  // What is between the two already would gain nothing.
      for (size_t i = 0; i < (later ? end - gap : gap - first); ++i) {
        const size_t place = later ? gap + i : gap - 1 - i;
        Step& step = draft_.steps[list[place]];
        const bool conflicts = (step.may_write & (passed.may_read | passed.may_write)).any() ||
                               (step.may_read & passed.may_write).any() ||
                               (step.role != Role::Arithmetic && passed.role != Role::Arithmetic) ||
                               (step.writes.any() && passed.role == Role::Special);
        if (is_outside && !conflicts && (is_padding(step) || !only_padding) &&
            can_leave(list, place)) {
          if (place > 0) draft_.steps[list[place - 1]].control.stall += step.control.stall - 1;
          step.control.stall = kLongestStall;  // So that it is not taken again.
          const auto at = [&](size_t index) { return list.begin() + static_cast<int>(index); };
          std::rotate(at(std::min(place, gap)), at(later ? place : place + 1),
                      at(later ? place + 1 : gap));
          return true;
        }
        is_outside |= list[place] == (later ? pair.second : pair.first);
        passed.may_read |= step.may_read;
        passed.may_write |= step.may_write;
        passed.role = std::max(passed.role, step.role);
      }
    }
    return false;
  }

  Draft& draft_;
  IndexVector<InstId, BlockId> blocks_;
  IndexVector<InstId, bool> restored_;
};

}  // namespace

InstId changed_last_write(const Draft& draft, BlockId block, size_t first, size_t end) {
  std::vector<InstId> run(draft.order[block].begin() + static_cast<int>(first),
                          draft.order[block].begin() + static_cast<int>(end));
  // The results that no later instruction surely replaces, by their instructions.
  const auto survivors = [&] {
    std::vector<std::pair<InstId, RegisterSet>> found;
    RegisterSet replaced;
    for (const InstId id : std::views::reverse(run)) {
      if (const RegisterSet left = draft.steps[id].writes & ~replaced; left.any())
        found.emplace_back(id, left);
      if (!draft.code[id].guarded()) replaced |= draft.steps[id].writes;
    }
    std::ranges::sort(found, {}, [](const auto& each) { return each.first; });
    return found;
  };
  const auto now = survivors();
  std::ranges::sort(run, {}, [&](InstId id) { return draft.steps[id].line->home; });
  // Both lists hold the same registers, so neither is only the start of the other.
  const auto compiled = survivors();
  const auto [ours, theirs] = std::ranges::mismatch(now, compiled);
  return ours == now.end() ? InstId() : std::min(ours->first, theirs->first);
}

void ProgramFollower::follow(const Program& program) {
  Reorderer reorderer(draft_);
  for (const BlockId block : draft_.open_blocks) reorderer.take_order(block, program);
  for (int round = 0;; ++round) {
    counters_.mend();
    const std::vector<DistanceRules::Crowded> crowded = distances_.mend();
    if (crowded.empty()) break;
    bool changed = false;
    InstId previous;
    for (const DistanceRules::Crowded& pair : crowded) {
      if (std::exchange(previous, pair.second) == pair.second) continue;
      changed |= (round < kMostRepairs && reorderer.separate(pair)) || reorderer.restore(pair);
    }
    if (changed) continue;
    draft_.refuse(crowded[0].second, " needs a longer stall after ",
                  draft_.code.describe(crowded[0].first), " than the code has room for");
  }
  choose_hints(draft_, target_);
}

}  // namespace bench_sched::sass
