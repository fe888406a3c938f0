#include "schedulers/list_driver.h"

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace bench_sched {
namespace {

struct Outranks {
  bool operator()(const Candidate& a, const Candidate& b) const { return a.outranks(b); }
};
struct Precedes {
  bool operator()(const Candidate& a, const Candidate& b) const { return a.precedes(b); }
};

// The candidates that would change the pressure alike.
struct Queue {
  absl::btree_set<Candidate, Outranks> ready;
  absl::btree_set<Candidate, Precedes> waiting;
  bool listed = false;  // In Driver::occupied_.
};

using QueueId = Index<struct QueueTag>;

class Driver {
 public:
  Driver(const DependenceGraph& graph, Heuristic& heuristic, const DriverOptions& options)
      : graph_(graph),
        heuristic_(heuristic),
        options_(options),
        top_down_(options.direction == Direction::TopDown),
        states_(graph.size()) {
    choices_.pressure = options.pressure;
  }

  std::optional<std::vector<NodeId>> run() {
    if (options_.pressure != nullptr) options_.pressure->start(options_.direction);
    for (const NodeId node : states_.ids()) {
      states_[node].blockers =
          (top_down_ ? graph_.predecessors(node) : graph_.successors(node)).size();
      if (states_[node].blockers == 0) admit(node);
    }
    std::vector<NodeId> order;
    order.reserve(graph_.size());
    while (order.size() < graph_.size()) {
      gather();
      if (choices_.ready.empty()) {
        choices_.clock = std::ranges::min(choices_.waiting, Precedes()).release;
        gather();
      }
      const std::optional<NodeId> node = heuristic_.choose(choices_);
      if (!node) return std::nullopt;
      place(*node);
      order.push_back(*node);
    }
    if (!top_down_) std::ranges::reverse(order);
    return order;
  }

 private:
  struct State {
    Candidate candidate;
    uint32_t blockers = 0;  // Edges from unplaced nodes.
    QueueId queue;          // Valid while it is a candidate.
  };

  void admit(NodeId node) {
    Candidate& candidate = states_[node].candidate;
    candidate.node = node;
    candidate.priority = heuristic_.priority(node);
    candidate.distance = top_down_ ? node.index : graph_.size() - 1 - node.index;
    enqueue(node);
  }

  void enqueue(NodeId node) {
    PressureTracker::Change change;
    if (options_.pressure != nullptr) change = options_.pressure->change(node);
    const auto [entry, is_new] = queue_of_.try_emplace(change, queues_.size());
    if (is_new) queues_.emplace_back();
    State& state = states_[node];
    state.queue = entry->second;
    Queue& queue = queues_[state.queue];
    if (!std::exchange(queue.listed, true)) occupied_.push_back(state.queue);
    if (state.candidate.release <= choices_.clock) {
      queue.ready.insert(state.candidate);
    } else {
      queue.waiting.insert(state.candidate);
    }
  }

  void dequeue(NodeId node) {
    State& state = states_[node];
    Queue& queue = queues_[std::exchange(state.queue, {})];
    if (queue.ready.erase(state.candidate) == 0) queue.waiting.erase(state.candidate);
  }

  void gather() {
    choices_.ready.clear();
    choices_.waiting.clear();
    std::erase_if(occupied_, [&](QueueId id) {
      auto& [ready, waiting, listed] = queues_[id];
      while (!waiting.empty() && waiting.begin()->release <= choices_.clock) {
        ready.insert(*waiting.begin());
        waiting.erase(waiting.begin());
      }
      if (!ready.empty()) choices_.ready.push_back(*ready.begin());
      if (!waiting.empty()) choices_.waiting.push_back(*waiting.begin());
      listed = !ready.empty() || !waiting.empty();
      return !listed;
    });
  }

  void place(NodeId node) {
    dequeue(node);
    const int64_t issue = std::max(choices_.clock, states_[node].candidate.release);
    choices_.clock = issue + graph_.issue_cycles(node);
    if (options_.pressure != nullptr) {
      for (const NodeId altered : options_.pressure->place(node)) {
        if (!states_[altered].queue.valid()) continue;
        dequeue(altered);
        enqueue(altered);
      }
    }
    for (const Edge& edge : top_down_ ? graph_.successors(node) : graph_.predecessors(node)) {
      State& next = states_[edge.node];
      if (!options_.ignore_latency) {
        next.candidate.release = std::max(next.candidate.release, issue + edge.latency);
      }
      if (--next.blockers == 0) admit(edge.node);
    }
  }

  const DependenceGraph& graph_;
  Heuristic& heuristic_;
  const DriverOptions& options_;
  const bool top_down_;
  IndexVector<NodeId, State> states_;
  IndexVector<QueueId, Queue> queues_;
  absl::flat_hash_map<PressureTracker::Change, QueueId> queue_of_;
  std::vector<QueueId> occupied_;
  Choices choices_;
};

}  // namespace

const Candidate& Choices::highest_ready() const {
  return *std::ranges::min_element(ready, Outranks());
}

std::optional<std::vector<NodeId>> list_schedule(const DependenceGraph& graph, Heuristic& heuristic,
                                                 const DriverOptions& options) {
  return Driver(graph, heuristic, options).run();
}

std::vector<InstId> block_order(const DependenceGraph& graph, BlockId block,
                                absl::Span<const NodeId> nodes) {
  const std::vector<InstId>& input = graph.kernel()[block].instructions;
  std::vector<InstId> order = input;
  auto next = order.begin() + (movable_run(graph.kernel(), block).data() - input.data());
  for (const NodeId node : nodes) next = std::ranges::copy(graph.nodes()[node], next).out;
  return order;
}

}  // namespace bench_sched
