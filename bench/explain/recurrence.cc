// Runs the loop on a machine without limits, and sees how much later each iteration starts.
#include "bench/explain/recurrence.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace bench_sched {
namespace {

// Chains that go around the loop up to six times come out exactly. As many iterations go before, so
// that the longest chain has overtaken the others.
constexpr int kMeasuredTrips = 60;

class ChainFinder {
 public:
  ChainFinder(const Kernel& kernel, const Cfg& cfg, LoopId loop, const Target& target,
              const IndexVector<BlockId, double>& visits)
      : kernel_(kernel), target_(target) {
    const Loop& range = cfg.loops()[loop];
    const auto blocks =
        absl::MakeSpan(cfg.order()).subspan(range.first, range.last - range.first + 1);
    for (const BlockId block : blocks) {
      for (const InstId id : kernel[block].instructions) {
        for_each_def(kernel[id], [&](ValueId value) { writers_[value] = steps_.size(); });
        steps_.push_back({id});
      }
    }
    auto step = steps_.begin();
    for (const BlockId block : blocks) {
      const std::vector<BlockId>& from = kernel[block].predecessors;
      const auto usual = std::ranges::max_element(from, {}, [&](BlockId other) {
        return std::pair(cfg.is_back_edge(other, block) == (block == range.header), visits[other]);
      });
      for (const InstId id : kernel[block].instructions) {
        const Instruction& inst = kernel[id];
        if (inst.opcode == Opcode::Phi) {
          depend(*step, inst.sources[usual - from.begin()]);
          if (block == range.header) ++carried_;
        } else {
          for (const Operand& source : inst.sources) depend(*step, source);
          depend(*step, inst.guard);
          // An asynchronous product is tied to its accumulator, and so is the wait for it.
          if (inst.opcode == Opcode::AsyncMma || inst.opcode == Opcode::AsyncWait) {
            for (const Operand& old : inst.tied) depend(*step, old);
          }
        }
        ++step;
      }
    }
  }

  Recurrence find() {
    for (int trip = 0; trip < kMeasuredTrips; ++trip) iterate();
    const std::vector<Step> halfway(steps_.begin(), steps_.begin() + carried_);
    for (int trip = 0; trip < kMeasuredTrips; ++trip) iterate();
    int64_t longest = 0;
    size_t at = 0;
    for (size_t i = 0; i < halfway.size(); ++i) {
      if (steps_[i].time - halfway[i].time <= longest) continue;
      longest = steps_[i].time - halfway[i].time;
      at = i;
    }
    if (longest == 0) return {};
    // The latest sources lead back into the chain, and then around it.
    Source slowest = {at, 0};
    std::set<InstId> chain;
    for (size_t i = 0; i < 2 * steps_.size() && !steps_[at].sources.empty(); ++i) {
      const Source source =
          std::ranges::max(steps_[at].sources, {}, [&](const Source& it) { return arrival(it); });
      if (i >= steps_.size() && source.latency > slowest.latency) slowest = source;
      if (i >= steps_.size()) chain.insert(steps_[source.step].inst);
      at = source.step;
    }
    return {double(longest) / kMeasuredTrips, steps_[slowest.step].inst, std::move(chain)};
  }

 private:
  struct Source {
    size_t step = 0;
    int latency = 0;
  };
  struct Step {
    InstId inst;
    std::vector<Source> sources;
    int64_t time = 0;
  };

  int latency(const Instruction& producer, const Instruction& consumer, ValueId value) const {
    const Timing& timing = target_.timing(kernel_, producer);
    const TimingClass kind = timing_class(kernel_, producer);
    // The allocator may do without a copy, and a wait computes nothing.
    if (kind == TimingClass::Free || producer.opcode == Opcode::Mov ||
        producer.opcode == Opcode::Copy || producer.opcode == Opcode::AsyncWait) {
      return 0;
    }
    // Products on one accumulator follow each other at the rate of their unit. A phi hides whether
    // that is the case, so it counts as if it were.
    const bool chained = consumer.opcode == Opcode::Phi || accumulates_onto(producer, consumer);
    if (producer.opcode == Opcode::AsyncMma || (timing.chains && chained))
      return issue_interval(target_, kernel_, producer);
    if (timing.variable || timing_class(kernel_, consumer) == TimingClass::Free)
      return result_latency(target_, kernel_, producer);
    return fixed_latency(target_, kernel_, producer, consumer, value);
  }

  void depend(Step& step, const Operand& operand) {
    for (const ValueId value : operand.values) {
      const auto writer = writers_.find(value);
      if (writer == writers_.end()) continue;
      step.sources.push_back({writer->second, latency(kernel_[steps_[writer->second].inst],
                                                      kernel_[step.inst], value)});
    }
  }

  int64_t arrival(const Source& source) const { return steps_[source.step].time + source.latency; }

  int64_t start_of(const Step& step) const {
    int64_t time = 0;
    for (const Source& source : step.sources) time = std::max(time, arrival(source));
    return time;
  }

  void iterate() {
    // The header's phis all read before any of them writes.
    std::vector<int64_t> carried(carried_);
    for (size_t i = 0; i < carried.size(); ++i) carried[i] = start_of(steps_[i]);
    for (size_t i = 0; i < steps_.size(); ++i)
      steps_[i].time = i < carried.size() ? carried[i] : start_of(steps_[i]);
  }

  const Kernel& kernel_;
  const Target& target_;
  absl::flat_hash_map<ValueId, size_t> writers_;
  std::vector<Step> steps_;
  ptrdiff_t carried_ = 0;  // The header's phis, which are the first steps.
};

}  // namespace

Recurrence find_recurrence(const Kernel& kernel, const Cfg& cfg, LoopId loop, const Target& target,
                           const IndexVector<BlockId, double>& visits) {
  return ChainFinder(kernel, cfg, loop, target, visits).find();
}

}  // namespace bench_sched
