#include "transforms/passes/modulo/expand.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "ir/analysis/trip_count.h"
#include "ir/finalize.h"
#include "transforms/edges.h"

namespace bench_sched::modulo {
namespace {

// A value of the body, in the iteration that started so many trips ago. An instruction of stage N
// works on the iteration of age N.
using AgedValue = std::pair<ValueId, int>;

// An instruction of the body, or the handing on of a carried value to the next iteration.
struct Step {
  int time = 0;
  const Instruction* inst = nullptr;
  const Carried* carried = nullptr;
  bool after_test = false;
};

// Values get their names as in Braun et al., "Simple and Efficient Construction of SSA Form".
class Expander {
 public:
  Expander(Kernel& kernel, const KernelFacts& facts, const LoopBody& body,
           const ModuloSchedule& schedule)
      : kernel_(kernel),
        facts_(facts),
        body_(body),
        schedule_(schedule),
        header_(facts.cfg.loops()[body.loop].header),
        first_new_(kernel.blocks.size()) {}

  void run() {
    list_steps();
    keep_only_entries();
    make_blocks();
    for (size_t trip = 0; trip < trips_.size(); ++trip) fill_trip(trip);
    for (int age = schedule_.stages - 1; age > 0; --age) fill_epilogue(age);
    rename_later_uses();
    complete_phis();
    merge_equal_phis();
    lay_out();
  }

 private:
  struct OpenPhi {
    BlockId block;
    InstId phi;
    AgedValue value;
  };

  int stage_of(const Step& step) const { return step.time / schedule_.interval; }
  size_t first_loop_trip() const { return schedule_.stages - 1; }
  BlockId epilogue_for(int age) const { return epilogue_[schedule_.stages - 1 - age]; }

  // Only the back edge need be taken, but a branch of machine code has its sense in its opcode.
  bool is_taken_to_stay(size_t trip) const {
    return branch_.semantics.valid() ? body_.first_stays : trip + 1 == trips_.size();
  }

  // The input's reuse of its registers ends here, since iterations in flight need their own.
  ValueId add_name(ValueId value) {
    const Value like = kernel_[value];
    return like.file == RegFile::State ? kernel_.values.add(like) : kernel_.add_value(like.file);
  }

  // A value is handed on as soon as it exists.
  void list_steps() {
    for (size_t i = 0; i < body_.code.size(); ++i) {
      steps_.push_back({schedule_.times[i], &body_.code[i], nullptr, i >= body_.before_test});
      for_each_def(body_.code[i], [&](ValueId value) { exists_at_[value] = schedule_.times[i]; });
    }
    for (const Carried& phi : body_.carried) exists_at_[phi.value] = 0;
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Carried& phi : body_.carried) {
        const int time = time_of(phi.next) - schedule_.interval;
        changed |= time > exists_at_[phi.value];
        exists_at_[phi.value] = std::max(exists_at_[phi.value], time);
      }
    }
    for (const Carried& phi : body_.carried) steps_.push_back({time_of(phi.next), nullptr, &phi});
    std::ranges::stable_sort(steps_, {}, &Step::time);
  }

  int time_of(ValueId value) const {
    const auto found = exists_at_.find(value);
    return found == exists_at_.end() ? 0 : found->second;
  }

  // The header stays, with the phis that give the first iteration its values.
  void keep_only_entries() {
    branch_ = *kernel_.terminator(body_.exiting);
    for (size_t i = kernel_[header_].predecessors.size(); i-- > 0;) {
      if (facts_.cfg.contains(body_.loop, kernel_[header_].predecessors[i]))
        remove_predecessor(kernel_, header_, i);
    }
    kernel_[header_].instructions.resize(body_.carried.size());
    kernel_[header_].successors.clear();
    kernel_[body_.after].predecessors.clear();
    std::erase_if(kernel_[header_].instructions, [&](InstId id) {
      const Instruction& phi = kernel_[id];
      const ValueId value = phi.results[0].value();
      const bool is_copy = phi.sources.size() == 1 && phi.sources[0].is_values() &&
                           kernel_[phi.sources[0].value()] == kernel_[value];
      const ValueId first =
          is_copy ? phi.sources[0].value() : kernel_.values.add(Value(kernel_[value]));
      kernel_[id].results = {first};
      names_[{header_, {value, 0}}] = first;
      return is_copy;
    });
  }

  void make_blocks() {
    trips_.resize(first_loop_trip() + schedule_.copies);
    epilogue_.resize(schedule_.stages - 1);
    for (BlockId& block : trips_) block = kernel_.blocks.add({});
    for (BlockId& block : epilogue_) block = kernel_.blocks.add({});
    kernel_.add_edge(header_, trips_.front());
    BlockId top = trips_[first_loop_trip()];
    if (!is_taken_to_stay(trips_.size() - 1) && body_.jumps) {
      const BlockId latch = kernel_.blocks.add({});
      kernel_.append(latch, {.opcode = Opcode::Jump, .line = branch_.line});
      kernel_.add_edge(latch, std::exchange(top, latch));
    }
    for (size_t trip = 0; trip < trips_.size(); ++trip) {
      std::array next = {epilogue_for(std::min<int>(trip + 1, schedule_.stages - 1)),
                         trip + 1 < trips_.size() ? trips_[trip + 1] : top};
      if (is_taken_to_stay(trip)) std::swap(next[0], next[1]);
      for (const BlockId to : next) kernel_.add_edge(trips_[trip], to);
    }
    for (size_t i = 0; i < epilogue_.size(); ++i)
      kernel_.add_edge(epilogue_[i], i + 1 < epilogue_.size() ? epilogue_[i + 1] : body_.after);
  }

  // The name that a value has so far in a block. All but back edges' blocks must be filled.
  ValueId read(BlockId block, AgedValue value) {
    if (!exists_at_.contains(value.first)) return value.first;  // It is from before the loop.
    if (const auto found = names_.find({block, value}); found != names_.end()) return found->second;
    const std::vector<BlockId>& from = kernel_[block].predecessors;
    ValueId name;
    if (from.size() == 1) {
      name = read_on_leaving(from[0], value);
    } else {
      name = add_name(value.first);
      const InstId phi = kernel_.instructions.add({.opcode = Opcode::Phi, .results = {name}});
      phis_.push_back({block, phi, value});
    }
    return names_[{block, value}] = name;
  }

  // Every iteration grows older at the end of a trip.
  ValueId read_on_leaving(BlockId block, AgedValue value) {
    if (std::ranges::count(trips_, block) > 0) --value.second;
    if (block == header_ && !names_.contains({block, value}))
      fail("internal error: a modulo schedule reads a value before it is written");
    return read(block, value);
  }

  void emit(BlockId block, const Step& step, int age) {
    if (step.carried != nullptr) {
      const ValueId next = read(block, {step.carried->next, age});
      names_[{block, {step.carried->value, age - 1}}] = next;
      return;
    }
    Instruction inst = *step.inst;
    // Alias scopes separate accesses within one iteration, and say nothing about different ones.
    for (MemoryAccess& access : inst.accesses) access.scopes = access.avoids = 0;
    for_each_use(inst, [&](ValueId& value) { value = read(block, {value, age}); });
    for_each_def(inst, [&](ValueId& value) {
      const ValueId name = add_name(value);
      value = names_[{block, {value, age}}] = name;
    });
    kernel_.append(block, std::move(inst));
  }

  void fill_trip(size_t trip) {
    std::vector<Step> steps = steps_;
    std::ranges::stable_sort(steps, {}, [&](const Step& step) {
      return std::pair(step.time % schedule_.interval, -stage_of(step));
    });
    for (const Step& step : steps) {
      if (std::cmp_less_equal(stage_of(step), trip)) emit(trips_[trip], step, stage_of(step));
    }
    Instruction branch = branch_;
    branch.sources[0].invert ^= is_taken_to_stay(trip) != body_.first_stays;
    emit(trips_[trip], {.inst = &branch}, 0);
  }

  // Finishes one iteration. The last one has failed its test, and hands nothing on.
  void fill_epilogue(int age) {
    for (const Step& step : steps_) {
      const bool goes_on = step.after_test || step.carried != nullptr;
      if (stage_of(step) >= age && (age > 1 || !goes_on)) emit(epilogue_for(age), step, age);
    }
  }

  // Code that manages the execution mask expects a result in the register that the input named,
  // whose inactive lanes keep their earlier value.
  ValueId final_name(ValueId value) {
    if (!exists_at_.contains(value)) return value;
    const ValueId name = read(epilogue_.back(), {value, 1});
    if (kernel_[value].constraint.kind != RegConstraint::Kind::Virtual) return name;
    if (!restored_.insert(value).second) return value;
    Instruction copy{
        .opcode = Opcode::Copy, .results = {value}, .sources = {name}, .line = branch_.line};
    const auto masked = std::ranges::find_if(
        body_.code, [&](const Instruction& inst) { return reads_mask(kernel_, inst); });
    if (masked != body_.code.end() && !is_uniform(kernel_[value].file))
      copy.sources.push_back(masked->sources.back());
    kernel_.append(epilogue_.back(), std::move(copy));
    return value;
  }

  void rename_later_uses() {
    for (const BlockId block : facts_.cfg.order()) {
      if (facts_.cfg.contains(body_.loop, block)) continue;
      for (const InstId id : kernel_[block].instructions) {
        Instruction inst = kernel_[id];
        for_each_use(inst, [&](ValueId& value) { value = final_name(value); });
        kernel_[id] = std::move(inst);
      }
    }
  }

  // Reading a phi's sources may make further phis.
  void complete_phis() {
    size_t done = 0;
    while (done < phis_.size()) {
      const OpenPhi open = phis_[done++];
      for (const BlockId from : kernel_[open.block].predecessors) {
        const ValueId source = read_on_leaving(from, open.value);
        kernel_[open.phi].sources.emplace_back(source);
      }
    }
  }

  // A carried value and its predecessor are one register. A second phi would need a move, and the
  // move of a loaded value would wait for the load.
  void merge_equal_phis() {
    absl::flat_hash_map<ValueId, ValueId> same;
    const auto resolve = [&](ValueId& value) {
      while (same.contains(value)) value = same.at(value);
    };
    for (size_t before = 0; std::exchange(before, phis_.size()) != phis_.size();) {
      std::map<std::pair<BlockId, std::vector<ValueId>>, ValueId> seen;
      std::erase_if(phis_, [&](const OpenPhi& open) {
        std::vector<ValueId> sources;
        for_each_use(kernel_[open.phi], [&](ValueId& value) {
          resolve(value);
          sources.push_back(value);
        });
        const ValueId result = kernel_[open.phi].results[0].value();
        const auto [first, fresh] = seen.try_emplace({open.block, std::move(sources)}, result);
        if (!fresh) same[result] = first->second;
        return !fresh;
      });
    }
    for (const OpenPhi& open : phis_) {
      std::vector<InstId>& code = kernel_[open.block].instructions;
      code.insert(code.begin(), open.phi);
    }
    for (Instruction& inst : kernel_.instructions) for_each_use(inst, resolve);
  }

  void lay_out() {
    std::vector<BlockId> layout;
    for (size_t i = 0; i < first_new_; ++i) {
      const BlockId block(i);
      if (block == header_ || !facts_.cfg.contains(body_.loop, block)) layout.push_back(block);
      for (size_t added = first_new_; block == header_ && added < kernel_.blocks.size(); ++added)
        layout.emplace_back(added);
    }
    renumber_blocks(kernel_, layout);
  }

  Kernel& kernel_;
  const KernelFacts& facts_;
  const LoopBody& body_;
  const ModuloSchedule& schedule_;
  const BlockId header_;
  const size_t first_new_;
  Instruction branch_;
  std::vector<Step> steps_;                      // By time.
  absl::flat_hash_map<ValueId, int> exists_at_;  // For the values that the loop defines.
  std::vector<BlockId> trips_;                   // The prologue's, then the loop's.
  std::vector<BlockId> epilogue_;                // The oldest iteration's is first.
  absl::flat_hash_map<std::pair<BlockId, AgedValue>, ValueId> names_;
  std::vector<OpenPhi> phis_;
  absl::flat_hash_set<ValueId> restored_;
};

}  // namespace

Kernel expand_loop(Kernel kernel, const KernelFacts& facts, const LoopBody& body,
                   const ModuloSchedule& schedule) {
  Expander(kernel, facts, body, schedule).run();
  return kernel;
}

}  // namespace bench_sched::modulo
