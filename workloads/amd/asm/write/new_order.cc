#include "workloads/amd/asm/write/new_order.h"

#include <algorithm>

#include "targets/hazards.h"
#include "workloads/amd/asm/write/issue_hints.h"

namespace bench_sched::amd::writing {
namespace {

using assembly::FlowBlock;
using assembly::Step;

class OrderPlacer {
 public:
  OrderPlacer(const KernelLines& lines, const ReorderedCode& code)
      : lines_(lines), program_(*code.program), code_(program_.code), target_(*code.target) {}

  Slots run() && {
    for (const FlowBlock& block : lines_.flow().blocks) {
      for (const Step& step : block.steps) {
        const size_t at = step.line->statement;
        slots_[at].holds = lines_[at].fate == Fate::Remade ? std::nullopt : std::optional(at);
      }
    }
    for (const BlockId block : code_.blocks.ids()) place_block(block);
    for (const BlockId block : code_.blocks.ids()) take_waits(block);
    follow_all_paths(lines_.flow(), lines_.first_state(),
                     [&](const FlowBlock& block, InFlight& state) { guard_block(block, state); });
    for (const FlowBlock& block : lines_.flow().blocks) keep_sequences_whole(block);
    add_issue_hints(
        lines_, [&](size_t at) { return result_latency(target_, code_, *instructions_.at(at)); },
        slots_);
    return std::move(slots_);
  }

 private:
  // None for a wait or a nop of ours, and for what the importer made up.
  std::optional<size_t> statement_of(InstId id) const { return lines_.statement_of(code_[id]); }

  void place_block(BlockId block) {
    std::vector<size_t> order;
    for (const InstId id : code_[block].instructions) {
      const std::optional<size_t> at = statement_of(id);
      if (!at) continue;
      order.push_back(*at);
      instructions_.try_emplace(*at, &code_[id]);
    }
    std::vector<size_t> input = order;
    std::ranges::sort(input);
    if (order == input) return;
    const std::map<size_t, std::vector<size_t>> writers = find_writers(input);
    for (const auto& [at, found] : find_writers(order)) {
      if (found == writers.at(at)) continue;
      fail_at(code_.loc(instructions_.at(at)->line),
              "the order changes which write of a register comes last before this instruction; "
              "other lanes may still need that value");
    }
    for (size_t i = 0; i < order.size(); ++i) slots_.at(input[i]).holds = order[i];
  }

  // For each statement, the last writer of each numbered register that it names. The checker lets a
  // write move that it takes for dead, but it does not know every write that keeps a part.
  std::map<size_t, std::vector<size_t>> find_writers(const std::vector<size_t>& order) const {
    std::map<size_t, std::vector<size_t>> writers;
    std::vector<size_t> last(kFirstVirtual, SIZE_MAX);
    for (const size_t at : order) {
      const auto for_each_unit = [&](const auto& visit) {
        for (const assembly::DecodedInstr& part : lines_[at].traits.line->parts) {
          for (const MachineOperand& operand : part.operands) {
            for (uint32_t i = 0; i < operand.words() && operand.file != RegFile::State; ++i)
              visit(operand.unit() + i, operand.is_result);
          }
        }
      };
      std::vector<size_t>& found = writers[at];
      for_each_unit([&](uint32_t unit, bool) { found.push_back(last[unit]); });
      for_each_unit([&](uint32_t unit, bool writes) { last[unit] = writes ? at : last[unit]; });
    }
    return writers;
  }

  Guard guard_of(const Control& control) const {
    const auto& timings = target_.timings;
    const std::pair<Counter, uint8_t> raised[] = {
        {Loads, timings[TimingClass::Global].counters},
        {Lds, timings[TimingClass::Shared].counters},
        {Stores, timings[TimingClass::Global].store_counters},
        {ScalarLoads, timings[TimingClass::Constant].counters},
        {Samples, timings[TimingClass::Texture].counters}};
    Guard guard;
    for (const auto& [kind, counters] : raised) {
      const Counter own = lines_.chip().counter_for(kind);
      for (int i = 0; i < kMaxInOrderCounters; ++i) {
        if ((counters >> i & 1) != 0 && control.at_most[i] != Control::kAny)
          guard.await(own, std::min<int>(control.at_most[i], lines_.chip().highest_count(own)));
      }
    }
    return guard;
  }

  // The back end's waits are the least that the checker accepts.
  void take_waits(BlockId block) {
    Guard guard;
    std::optional<int> priority;
    for (const InstId id : code_[block].instructions) {
      if (const std::optional<size_t> at = statement_of(id)) {
        asked_before_[*at].include(std::exchange(guard, {}));
        if (priority && !lines_[*at].is_shared) priorities_[*at] = *priority;
        priority.reset();
      } else if (code_[id].opcode == Opcode::SetPriority) {
        priority = code_[id].sources[0].bits;
      } else if (code_[id].opcode == Opcode::Wait) {
        guard.include(guard_of(program_.control[id]));
      }
    }
    if (guard != Guard()) ask_at_end(block, guard);
  }

  // A block that the importer has put on an edge has no lines, so its wait precedes the branch.
  void ask_at_end(BlockId block, const Guard& guard) {
    std::optional<size_t> last;
    for (const InstId id : code_[block].instructions) last = std::max(last, statement_of(id));
    if (last) {
      (code_.terminator(block) != nullptr ? asked_before_ : asked_after_)[*last].include(guard);
    } else {
      for (const BlockId from : code_[block].predecessors) ask_at_end(from, guard);
    }
  }

  static Guard asked(const std::map<size_t, Guard>& guards, size_t at) {
    const auto found = guards.find(at);
    return found == guards.end() ? Guard() : found->second;
  }

  void guard_block(const FlowBlock& block, InFlight& state) {
    for (const Step& step : block.steps) {
      Slot& slot = slots_.at(step.line->statement);
      if (!slot.holds) continue;
      const CodeLine& line = lines_[*slot.holds];
      Guard guard = asked(asked_before_, *slot.holds);
      if (line.traits.role == Role::Work) {
        if (!line.is_shared && !line.is_sealed) state.require(line.traits, line.settled, guard);
        require_as_modelled(state.recent, *slot.holds, guard);
      }
      // Each call has its own visits, and the line must suit them all.
      if (line.is_shared) guard.include(slot.before);
      slot.before = guard;
      if (priorities_.contains(*slot.holds)) slot.priority = priorities_.at(*slot.holds);
      slot.after = asked(asked_after_, step.line->statement);
      if (!line.is_sealed) state.pass(slot.before);
      state.run(line.traits);
      state.pass(slot.after);
    }
  }

  // The checker holds the code to the target's own hazards, which are coarser in places.
  void require_as_modelled(const RecentInstructions& recent, size_t at, Guard& guard) const {
    if (target_.hazards == Hazards()) return;
    const Instruction& next = *instructions_.at(at);
    recent.require(
        [&](const Traits& earlier) {
          return wait_states(target_, code_, *instructions_.at(earlier.line->statement), next);
        },
        guard);
  }

  // Nothing may be added within an address's sequence, nor within a clause that stays.
  void keep_sequences_whole(const FlowBlock& block) {
    Slot* first = nullptr;
    int64_t left_of_clause = 0;
    for (const Step& step : block.steps) {
      const CodeLine& line = lines_[step.line->statement];
      Slot& slot = slots_.at(step.line->statement);
      if (first != nullptr && (line.is_sealed || left_of_clause > 0)) {
        Guard guard = std::exchange(slot.before, {});
        for (uint8_t& count : guard.at_most) count = count == Control::kAny ? count : 0;
        first->before.include(guard);
        slot.priority.reset();
        --left_of_clause;
        continue;
      }
      first = &slot;
      const auto sources = line.traits.instr().explicit_sources();
      const bool opens = slot.holds && line.traits.does("CLAUSE") && !sources.empty();
      left_of_clause = opens ? (sources[0]->number & 63) + 1 : 0;
    }
  }

  const KernelLines& lines_;
  const Program& program_;
  const Kernel& code_;
  const Target& target_;
  Slots slots_;
  std::map<size_t, const Instruction*> instructions_;  // By statement, as are the next two.
  std::map<size_t, Guard> asked_before_;
  std::map<size_t, int> priorities_;
  std::map<size_t, Guard> asked_after_;  // By slot.
};

}  // namespace

Slots place_new_order(const KernelLines& lines, const ReorderedCode& code) {
  return OrderPlacer(lines, code).run();
}

}  // namespace bench_sched::amd::writing
