// Iterative modulo scheduling, after Rau (1994): instructions take the earliest free cycle of a
// reservation table that wraps round. A second step sinks them to shorten the lives of values.
#include "transforms/passes/modulo/modulo_scheduler.h"

#include <algorithm>

#include "support/math.h"

namespace bench_sched::modulo {
namespace {

// How often instructions are placed anew, after one has come too late for a later iteration.
constexpr int kPlacementRounds = 24;
constexpr int kSinkingRounds = 3;

class ReservationTable {
 public:
  ReservationTable(size_t units, int interval)
      : interval_(interval), busy_(units + 1, std::vector<uint8_t>(interval)) {}

  // The row of a unit that is free for the node at that time, if the wave is free to issue too.
  std::optional<size_t> find(const LoopNode& node, int time) const {
    if (!is_free(issue_row(), time, node.slots)) return std::nullopt;
    for (const int unit : node.units) {
      if (is_free(unit, time, node.interval)) return unit;
    }
    return node.units.empty() ? std::optional(issue_row()) : std::nullopt;
  }

  void set(const LoopNode& node, int time, size_t row, bool busy) {
    for (int i = 0; i < node.slots; ++i) busy_[issue_row()][(time + i) % interval_] = busy ? 1 : 0;
    for (int i = 0; i < node.interval; ++i) busy_[row][(time + i) % interval_] = busy ? 1 : 0;
  }

 private:
  size_t issue_row() const { return busy_.size() - 1; }

  bool is_free(size_t row, int time, int cycles) const {
    for (int i = 0; i < cycles; ++i) {
      if (busy_[row][(time + i) % interval_] != 0) return false;
    }
    return true;
  }

  int interval_;
  std::vector<std::vector<uint8_t>> busy_;
};

class Placer {
 public:
  Placer(const LoopGraph& graph, int interval, int most_stages, Pacing pacing)
      : graph_(graph),
        interval_(interval),
        most_stages_(most_stages),
        table_(graph.units, interval),
        times_(graph.nodes.size()),
        rows_(graph.nodes.size()),
        touched_(graph.nodes.size()) {
    const int64_t loads = std::ranges::count_if(graph.nodes, &LoopNode::slow);
    int64_t load = 0;
    for (const LoopNode& node : graph.nodes) {
      earliest_.push_back(node.first_stage * interval);
      if (node.slow && pacing == Pacing::Spread)
        earliest_.back() += static_cast<int>(load++ * interval / loads);
    }
    for (const LoopValue& value : graph.values) {
      touched_[value.node].push_back(&value);
      for (const Dependence& read : value.reads) {
        std::vector<const LoopValue*>& list = touched_[read.to];
        if (list.empty() || list.back() != &value) list.push_back(&value);
      }
    }
  }

  std::optional<ModuloSchedule> run() {
    for (int round = 0;; ++round) {
      if (round == kPlacementRounds || !place_all()) return std::nullopt;
      if (!delay_early_readers()) break;
    }
    for (int round = 0; round < kSinkingRounds; ++round) {
      for (size_t node = graph_.branch(); node-- > 0;) sink(node);
    }
    return describe();
  }

 private:
  int ready_after(const Dependence& edge) const {
    return times_[edge.from] + edge.latency - edge.distance * interval_;
  }

  int last_time(const LoopNode& node) const {
    return (node.pinned ? node.first_stage + 1 : most_stages_) * interval_ - 1;
  }

  bool try_place(size_t node, int time) {
    const std::optional<size_t> row = table_.find(graph_.nodes[node], time);
    if (!row) return false;
    table_.set(graph_.nodes[node], time, *row, true);
    times_[node] = time;
    rows_[node] = *row;
    return true;
  }

  // The branch ends the first stage. The others are placed in order, after those before them.
  bool place_all() {
    table_ = ReservationTable(graph_.units, interval_);
    if (!try_place(graph_.branch(), interval_ - graph_.nodes.back().slots)) return false;
    for (size_t node = 0; node < graph_.branch(); ++node) {
      int time = earliest_[node];
      for (const Dependence& edge : graph_.nodes[node].in) {
        if (edge.from < node) time = std::max(time, ready_after(edge));
      }
      const int last = std::min(time + interval_ - 1, last_time(graph_.nodes[node]));
      while (time <= last && !try_place(node, time)) ++time;
      if (time > last) return false;
    }
    return std::ranges::all_of(graph_.nodes.back().in, [&](const Dependence& edge) {
      return ready_after(edge) <= times_.back();
    });
  }

  // Returns whether any node was placed too early for one of an earlier iteration.
  bool delay_early_readers() {
    bool any = false;
    for (size_t node = 0; node < graph_.branch(); ++node) {
      for (const Dependence& edge : graph_.nodes[node].in) {
        if (ready_after(edge) <= times_[node]) continue;
        earliest_[node] = std::max(earliest_[node], ready_after(edge));
        any = true;
      }
    }
    return any;
  }

  int lifetime(const LoopValue& value) const {
    int end = times_[value.node];
    for (const Dependence& read : value.reads)
      end = std::max(end, times_[read.to] + read.distance * interval_);
    return end - times_[value.node];
  }

  int64_t lifetimes_around(size_t node) const {
    int64_t sum = 0;
    for (const LoopValue* value : touched_[node]) sum += lifetime(*value);
    return sum;
  }

  // Moves a node as late as its readers allow, unless its sources then live longer by more than
  // its results gain. Slow loads stay, since their latency is only an estimate.
  void sink(size_t index) {
    const LoopNode& node = graph_.nodes[index];
    const int from = times_[index];
    int time = last_time(node);
    bool awaited = false;
    for (const Dependence& edge : node.out) {
      if (edge.to == index) continue;
      time = std::min(time, times_[edge.to] + edge.distance * interval_ - edge.latency);
      awaited = true;
    }
    if (!awaited || node.slow || time <= from) return;
    const int64_t before = lifetimes_around(index);
    table_.set(node, from, rows_[index], false);
    while (!try_place(index, time)) --time;
    if (lifetimes_around(index) <= before) return;
    table_.set(node, time, rows_[index], false);
    try_place(index, from);
  }

  ModuloSchedule describe() const {
    ModuloSchedule schedule{.interval = interval_, .times = times_, .stages = 1, .copies = 1};
    for (size_t node = 0; node < times_.size(); ++node) {
      schedule.stages = std::max(schedule.stages, schedule.stage(node) + 1);
      schedule.overlaps |= schedule.stage(node) > graph_.nodes[node].first_stage;
    }
    // What is live at the first cycle, and how that changes at each cycle.
    PerFile<std::vector<int>> changes;
    for (const LoopValue& value : graph_.values) {
      const int start = times_[value.node] % interval_;
      const int cycles = std::max(1, lifetime(value));
      std::vector<int>& change = changes[value.file];
      change.resize(interval_);
      change[0] += (start + cycles) / interval_;
      ++change[start];
      --change[(start + cycles) % interval_];
      schedule.copies = std::clamp(ceil_div(cycles, interval_), schedule.copies, kMaxStages);
    }
    for (const RegFile file : all_of_enum<RegFile>()) {
      int live = 0;
      for (const int change : changes[file])
        schedule.live[file] = std::max(schedule.live[file], live += change);
    }
    return schedule;
  }

  const LoopGraph& graph_;
  const int interval_;
  const int most_stages_;
  ReservationTable table_;
  std::vector<int> earliest_;
  std::vector<int> times_;
  std::vector<size_t> rows_;
  std::vector<std::vector<const LoopValue*>> touched_;  // What each node writes or reads.
};

}  // namespace

std::optional<ModuloSchedule> schedule_at(const LoopGraph& graph, int interval, int most_stages,
                                          Pacing pacing) {
  return Placer(graph, interval, most_stages, pacing).run();
}

}  // namespace bench_sched::modulo
