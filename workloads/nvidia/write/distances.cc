// Looks back from each instruction along every path, and counts the stalls since those before it.
#include <algorithm>
#include <climits>

#include "targets/interlock.h"
#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/transfers.h"
#include "workloads/nvidia/write/hazards.h"

namespace bench_sched::sass {
namespace {

// Part of such a stall count may be for the instruction itself. That of a NOP is only padding.
int least_stall(const Step& step) {
  // ptxas never gives this one less than 2.
  if (base_of(*step.line) == "FSWZADD" && !step.frozen)
    return std::min<int>(step.compiled.stall, 2);
  const bool is_understood =
      step.role == Role::Arithmetic || step.role == Role::Memory || base_of(*step.line) == "NOP";
  return is_understood && !step.frozen ? 1 : step.compiled.stall;
}

int longest_stall(const Step& step) {
  if (step.frozen || has_no_stall_count(step.line->compiled_word)) return step.compiled.stall;
  // ptxas never makes a branch yield.
  return step.role == Role::Transfer ? std::max<int>(kLongestStallInTurn, step.compiled.stall)
                                     : kLongestStall;
}

}  // namespace

class DistanceRules::Walk {
 public:
  Walk(DistanceRules& rules, Response response)
      : rules_(rules),
        draft_(rules.draft_),
        code_(draft_.code),
        target_(rules.target_),
        response_(response),
        order_(response == Response::Learn ? draft_.compiled_order : draft_.order),
        horizon_(rules.horizon_) {}

  std::vector<Crowded> run() && {
    for (const BlockId block : draft_.open_blocks) {
      for (size_t place = 0; place < order_[block].size(); ++place) {
        second_ = order_[block][place];
        in_own_block_ = place;
        look_back(block, place, {});
      }
    }
    return std::move(crowded_);
  }

 private:
  const Control& control(InstId id) const {
    return response_ == Response::Learn ? draft_.steps[id].compiled : draft_.steps[id].control;
  }

  void look_back(BlockId block, size_t place, RegisterSet overwritten) {
    const size_t depth = path_.size();
    int age = 0;
    for (const InstId id : path_) age += control(id).stall;
    while (place > 0 && age < horizon_) {
      const InstId first = order_[block][--place];
      path_.push_back(first);
      age += control(first).stall;
      if (age < horizon_) age += examine(first, age, overwritten);
      if (!code_[first].guarded()) overwritten |= draft_.steps[first].writes;
    }
    for (const BlockId from : code_[block].predecessors) {
      if (age < horizon_) look_back(from, order_[from].size(), overwritten);
    }
    path_.resize(depth);
  }

  // What the checker asks for.
  int model_distance(InstId first, const RegisterSet& overwritten) const {
    const Instruction& producer = code_[first];
    const Instruction& consumer = code_[second_];
    const RegisterSet results = draft_.steps[first].writes & ~overwritten;
    const Step& step = draft_.steps[second_];
    if ((results & (step.reads | step.writes)).none() || target_.timing(code_, producer).variable ||
        draft_.steps[first].role == Role::Opaque) {
      return 0;
    }
    int distance =
        (results & step.writes).any() ? overwrite_latency(target_, code_, producer, consumer) : 0;
    for_each_def(producer, [&](ValueId value) {
      const size_t bit = register_bit(code_[value].file, code_[value].constraint.unit);
      if (results[bit] && step.reads[bit])
        distance = std::max(distance, fixed_latency(target_, code_, producer, consumer, value));
    });
    return distance;
  }

  // A counter rises a little after its instruction issues.
  int counter_distance(InstId first) const {
    const unsigned awaited = control(second_).wait_mask | draft_.steps[second_].listed_waits;
    for (const int8_t counter : {control(first).write_counter, control(first).read_counter}) {
      if (counter != Control::kNoCounter && (awaited >> counter & 1) != 0)
        return target_.scoreboard.counter_delay;
    }
    return 0;
  }

  bool are_products(InstId first) const {
    return code_[first].work != 0 && code_[second_].work != 0;
  }

  void learn(InstId first, int age, const RegisterSet& overwritten) {
    if (are_products(first)) rules_.between_products_ = std::min(rules_.between_products_, age);
    if (age >= std::max(safe_distance(draft_, target_, first, second_, overwritten),
                        counter_distance(first))) {
      return;
    }
    int& least = rules_.compiled_.try_emplace(pair_key(first, second_), age).first->second;
    least = std::min(least, age);
  }

  int as_compiled(InstId first, int distance) const {
    const auto compiled = rules_.compiled_.find(pair_key(first, second_));
    return compiled == rules_.compiled_.end() ? distance : std::min(distance, compiled->second);
  }

  bool is_ours() const { return response_ == Response::Mend && !draft_.steps[second_].frozen; }

  int register_distance(InstId first, const RegisterSet& overwritten) const {
    int needed = as_compiled(first, safe_distance(draft_, target_, first, second_, overwritten));
    // ptxas spends instructions on spacing products out, so the unit may rely on that.
    if (are_products(first)) {
      needed = std::max(
          needed, std::min(rules_.between_products_, issue_interval(target_, code_, code_[first])));
    }
    if (is_ours() && (!draft_.opposite_guards(first, second_) || are_products(first)))
      needed = std::max(needed, model_distance(first, overwritten));
    return needed;
  }

  int needed_distance(InstId first, const RegisterSet& overwritten) {
    int counted = counter_distance(first);
    if (counted > 0 && !is_ours()) counted = as_compiled(first, counted);
    if (response_ != Response::Mend || (draft_.steps[first].may_write & overwritten).any())
      return std::max(counted, register_distance(first, overwritten));
    const auto [known, is_new] = rules_.needed_.try_emplace(pair_key(first, second_));
    if (is_new) known->second = register_distance(first, overwritten);
    return std::max(counted, known->second);
  }

  // Returns the cycles that it has added.
  int examine(InstId first, int age, const RegisterSet& overwritten) {
    if (response_ == Response::Learn) {
      learn(first, age, overwritten);
      return 0;
    }
    const int needed = needed_distance(first, overwritten);
    if (age >= needed) return 0;
    if (response_ == Response::Refuse) {
      draft_.refuse(second_, " follows ", code_.describe(first), " after ", age,
                    " cycles of stalls, but needs ", needed);
    }
    const int added = stall(needed - age);
    if (age + added < needed) crowded_.push_back({first, second_});
    return added;
  }

  // The latest instruction pays, so that those before it are not held up. But a stall in this block
  // would also slow the other ways into it, and each trip of a loop.
  int stall(int cycles) {
    std::vector<InstId> payers = path_;
    if (payers.size() > in_own_block_)
      std::ranges::rotate(payers, payers.begin() + static_cast<int>(in_own_block_));
    std::ranges::stable_partition(
        payers, [&](InstId id) { return draft_.steps[id].role != Role::Transfer; });
    int added = 0;
    for (const InstId id : payers) {
      Step& step = draft_.steps[id];
      // In a short loop an instruction may be on the path twice, and then counts twice.
      const int share = std::clamp(longest_stall(step) - step.control.stall, 0, cycles - added);
      step.control.stall += share;
      added += share;
    }
    return added;
  }

  DistanceRules& rules_;
  Draft& draft_;
  const Kernel& code_;
  const Target& target_;
  const Response response_;
  const StepOrder& order_;
  const int horizon_;
  InstId second_;
  size_t in_own_block_ = 0;   // How many instructions precede it in its block.
  std::vector<InstId> path_;  // From the one before it backwards.
  std::vector<Crowded> crowded_;
};

DistanceRules::DistanceRules(Draft& draft, const Target& target)
    : draft_(draft), target_(target), between_products_(2 * kLongestStall) {
  for (const std::vector<InstId>& block : draft.order) {
    for (const InstId id : block)
      horizon_ = std::max(horizon_, longest_distance(draft, target, id));
  }
  Walk(*this, Response::Learn).run();
}

std::vector<DistanceRules::Crowded> DistanceRules::mend() {
  for (Step& step : draft_.steps) {
    if (step.line != nullptr) step.control.stall = least_stall(step);
  }
  return Walk(*this, Response::Mend).run();
}

void DistanceRules::check() {
  for (const InstId id : draft_.steps.ids()) {
    const Step& step = draft_.steps[id];
    if (step.line == nullptr || step.control.stall >= least_stall(step)) continue;
    draft_.refuse(id, " must keep its stall count of at least ", least_stall(step));
  }
  Walk(*this, Response::Refuse).run();
}

}  // namespace bench_sched::sass
