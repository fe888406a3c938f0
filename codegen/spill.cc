// Decides which variables are in registers at each point.
#include "codegen/spill.h"

#include <algorithm>

#include "codegen/next_use.h"
#include "codegen/operands.h"

namespace bench_sched::codegen {
namespace {

// A constant comes back for one move and needs no store, so it counts as so many times as far.
constexpr Distance kConstantDiscount = 8;
// At a join, a variable that only some paths bring is reloaded on the others if it is this near.
constexpr Distance kNear = 64;

// A variable that stands for a phi, which has left its block by now, is never one.
IndexVector<ValueId, InstId> find_constants(const Kernel& code) {
  IndexVector<ValueId, InstId> constants(code.values.size());
  IndexVector<ValueId, bool> defined(code.values.size());
  for (const Instruction& inst : code.instructions) {
    if (inst.opcode == Opcode::Phi) defined[inst.results[0].value()] = true;
  }
  for (const Block& block : code.blocks) {
    for (const InstId id : block.instructions) {
      const Instruction& inst = code[id];
      const bool is_constant = inst.opcode == Opcode::Mov && !inst.guarded() && !inst.saturate &&
                               inst.tied.empty() && !inst.sources[0].is_values() &&
                               !inst.sources[0].modified();
      for_each_def(inst, [&](ValueId value) {
        constants[value] = is_constant && !defined[value] ? id : InstId();
        defined[value] = true;
      });
    }
  }
  return constants;
}

class Spiller {
 public:
  Spiller(Draft& draft, RegFile file, const IndexVector<BlockId, int>& demand)
      : draft_(draft),
        code_(draft.code),
        file_(file),
        capacity_(draft.capacity(file)),
        demand_(demand),
        reader_(draft, file),
        next_uses_(draft, file),
        mentions_(draft),
        exits_(code_.blocks.size()),
        states_(code_.values.size()) {
    plan_.steps.resize(code_.blocks.size());
    plan_.residents.resize(code_.blocks.size());
    plan_.constants = find_constants(code_);
    for (const BlockId block : draft.cfg.order()) {
      const auto note = [&](ValueId value) { mentions_.note(value, block); };
      for (const InstId id : code_[block].instructions) {
        for_each_use(code_[id], note);
        for_each_def(code_[id], note);
      }
    }
  }

  SpillPlan run() {
    for (const BlockId block : draft_.cfg.order()) walk(block);
    for (const BlockId block : draft_.cfg.order()) {
      if (code_[block].predecessors.size() < 2) continue;
      for (const BlockId from : code_[block].predecessors) couple(from, block);
    }
    return std::move(plan_);
  }

 private:
  struct State {
    static constexpr uint32_t kAbsent = ~0U;
    uint32_t place = kAbsent;  // In residents_.
    BlockId mentioned_in;      // The last block of the walk to read or write it.
    InstId read_by;
  };

  bool is_resident(ValueId value) const { return states_[value].place != State::kAbsent; }
  void admit(ValueId value) {
    states_[value].place = residents_.size();
    residents_.push_back(value);
  }
  void release(ValueId value) {
    const uint32_t place = states_[value].place;
    residents_[place] = residents_.back();
    states_[residents_[place]].place = place;
    states_[value].place = State::kAbsent;
    residents_.pop_back();
  }

  Distance weighted(ValueId value, Distance distance) const {
    return plan_.constants[value].valid() ? distance * kConstantDiscount : distance;
  }

  // Adds the nearest candidates until there are `room` variables.
  void take_nearest(std::vector<NextUse>& candidates, int room, std::vector<ValueId>& taken) const {
    std::ranges::sort(candidates, {}, [&](const NextUse& use) {
      return std::pair(weighted(use.value, use.distance), use.value);
    });
    for (const NextUse& use : candidates) {
      if (std::ssize(taken) < room) taken.push_back(use.value);
    }
  }

  // The predecessors that have been walked, and how many of them end with `value` in a register.
  std::pair<int, int> count_arrivals(BlockId block, ValueId value) const {
    std::pair<int, int> counts;
    for (const BlockId from : code_[block].predecessors) {
      if (draft_.cfg.is_back_edge(from, block)) continue;
      ++counts.first;
      counts.second += std::ranges::binary_search(exits_[from], value);
    }
    return counts;
  }

  std::vector<ValueId> choose_residents(BlockId block) const {
    const int room = capacity_ - reader_.fixed_live_at(reader_.ranges().points(block).begin);
    if (draft_.cfg.is_header(block)) return choose_for_loop(block, room);
    std::vector<ValueId> taken;
    std::vector<NextUse> partial;
    for (const NextUse& use : next_uses_.at_start(block)) {
      const auto [paths, arrivals] = count_arrivals(block, use.value);
      if (arrivals == paths) taken.push_back(use.value);
      if (arrivals > 0 && arrivals < paths && use.distance < kNear) partial.push_back(use);
    }
    take_nearest(partial, room, taken);
    return taken;
  }

  // What the loop uses is loaded before it. What only passes through keeps its register if the
  // loop's fullest point leaves one, and is otherwise stored before the loop.
  std::vector<ValueId> choose_for_loop(BlockId header, int room) const {
    const LoopId loop = draft_.cfg.loop_of(header);
    int own_demand = 0;
    for (uint32_t i = draft_.cfg.loops()[loop].first; i <= draft_.cfg.loops()[loop].last; ++i) {
      own_demand = std::max(own_demand, demand_[draft_.cfg.order()[i]]);
    }
    std::vector<NextUse> used;
    std::vector<NextUse> passing;
    for (const NextUse& use : next_uses_.at_start(header)) {
      if (mentions_.within(use.value, loop)) {
        used.push_back(use);
        continue;
      }
      --own_demand;
      const auto [paths, arrivals] = count_arrivals(header, use.value);
      if (arrivals == paths) passing.push_back(use);
    }
    std::vector<ValueId> taken;
    take_nearest(used, room, taken);
    take_nearest(passing, std::min<int>(room, std::ssize(taken) + capacity_ - own_demand), taken);
    return taken;
  }

  void walk(BlockId block) {
    block_ = block;
    plan_.residents[block] = choose_residents(block);
    for (const ValueId value : plan_.residents[block]) admit(value);
    next_uses_.enter(block);
    index_ = 0;
    for (const InstId id : code_[block].instructions) {
      next_uses_.pass(id);
      if (Operands operands = reader_(id); operands.touches_file) make_room(id, operands);
      ++index_;
    }
    exits_[block] = residents_;
    std::ranges::sort(exits_[block]);
    std::ranges::sort(plan_.residents[block]);
    while (!residents_.empty()) release(residents_.back());
  }

  void step(SpillStep::Kind kind, ValueId value) {
    plan_.steps[block_].push_back({kind, value, index_});
  }

  void make_room(InstId id, Operands& operands) {
    absl::InlinedVector<ValueId, 8> missing;
    for (const Operands::Read& read : operands.reads) {
      states_[read.value].read_by = id;
      states_[read.value].mentioned_in = block_;
      if (is_resident(read.value)) continue;
      missing.push_back(read.value);
      admit(read.value);
    }
    absl::InlinedVector<ValueId, 4> evicted_sources;
    while (true) {
      const int bystanders = std::ssize(residents_) - std::ssize(operands.reads);
      const Demand demand = Layout::packed(operands).demand(bystanders);
      if (demand.total() <= capacity_) break;
      const ValueId victim = choose_victim(id, operands, demand);
      if (states_[victim].read_by != id) {
        evict_bystander(victim);
        continue;
      }
      Operands::Read& read = *std::ranges::find(operands.reads, victim, &Operands::Read::value);
      read.ends = true;
      read.held = false;
      evicted_sources.push_back(victim);
    }
    for (const ValueId value : missing) step(SpillStep::Kind::Reload, value);
    for (const ValueId value : evicted_sources) step(SpillStep::Kind::Evict, value);

    for (const Operands::Read& read : operands.reads) {
      if (read.ends) release(read.value);
    }
    for (const Operands::Write& write : operands.writes) {
      states_[write.value].mentioned_in = block_;
      if (!write.dead) admit(write.value);
    }
  }

  // The furthest next use, among those whose going can help. A source goes once it has been read.
  ValueId choose_victim(InstId id, const Operands& operands, const Demand& demand) const {
    const bool lists_fit = demand.extent <= capacity_;
    ValueId victim;
    Distance furthest = 0;
    const auto consider = [&](ValueId value) {
      const Distance distance = weighted(value, next_uses_.distance(value));
      if (distance > furthest) std::tie(victim, furthest) = std::pair(value, distance);
    };
    for (const ValueId value : residents_) {
      if (lists_fit && states_[value].read_by != id) consider(value);
    }
    if (!operands.early_clobber && (demand.before <= capacity_ || !lists_fit)) {
      for (const Operands::Read& read : operands.reads) {
        if (read.held && !read.tied) consider(read.value);
      }
    }
    if (!victim.valid()) refuse(id, operands);
    return victim;
  }

  [[noreturn]] void refuse(InstId id, Operands operands) const {
    for (Operands::Read& read : operands.reads) read.held = read.tied || operands.early_clobber;
    const int reserved = draft_.target.files[file_].reserved;
    const int needed = Layout::packed(operands).demand(0).total() + reserved;
    const bool capped = capacity_ < draft_.target.files[file_].capacity;
    fail(code_.describe(id), ": needs at least ", needed, " ", name_of(file_), " registers at once",
         reserved > 0 ? absl::StrCat(", ", reserved, " reserved ones included") : "",
         capped ? ", but the cap is " : ", but the target has ",
         capped ? draft_.register_cap : capacity_ + reserved);
  }

  void evict_bystander(ValueId value) {
    release(value);
    if (draft_.cfg.is_header(block_) && states_[value].mentioned_in != block_) {
      // It would be reloaded for each trip only to be dropped unread.
      std::erase(plan_.residents[block_], value);
    } else {
      step(SpillStep::Kind::Evict, value);
    }
  }

  // Makes the end of a predecessor, which has no other successor, agree with the start of a join.
  void couple(BlockId from, BlockId to) {
    block_ = from;
    index_ = code_[from].instructions.size();
    for (const ValueId value : exits_[from]) {
      if (!std::ranges::binary_search(plan_.residents[to], value))
        step(SpillStep::Kind::Evict, value);
    }
    for (const ValueId value : plan_.residents[to]) {
      if (!std::ranges::binary_search(exits_[from], value)) step(SpillStep::Kind::Reload, value);
    }
  }

  const Draft& draft_;
  const Kernel& code_;
  const RegFile file_;
  const int capacity_;
  const IndexVector<BlockId, int>& demand_;
  const OperandReader reader_;
  NextUses next_uses_;
  LoopEvents mentions_;

  SpillPlan plan_;
  IndexVector<BlockId, std::vector<ValueId>> exits_;  // In registers as each block ends, sorted.
  IndexVector<ValueId, State> states_;
  std::vector<ValueId> residents_;
  BlockId block_;
  uint32_t index_ = 0;
};

}  // namespace

SpillPlan plan_spills(Draft& draft, RegFile file, const IndexVector<BlockId, int>& demand) {
  return Spiller(draft, file, demand).run();
}

}  // namespace bench_sched::codegen
