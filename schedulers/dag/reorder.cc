#include "schedulers/dag/reorder.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "schedulers/dag/boundary.h"

namespace bench_sched {
namespace {

// Keeps the region's order, except that nodes which free registers go first.
class PressureReliefStrategy : public SchedStrategy {
 public:
  PressureReliefStrategy(const RegionSchedule& region, Direction direction, int gain)
      : order_(region.order), top_down_(direction == Direction::TopDown), gain_(gain) {}

  // The most recently unblocked node comes first, which keeps a chain together.
  int64_t priority(NodeId /*node*/) override { return boundary().step(); }

  std::optional<NodeId> choose(const ReadyQueue& queue) override {
    const auto gain = [&](const Candidate& candidate) {
      const int growth = lane_registers(queue.pressure->change(candidate.node).growth);
      return top_down_ ? -growth : growth;
    };
    const Candidate& best = queue.cheapest([&](const Candidate& each) { return -gain(each); });
    if (gain(best) >= gain_) return best.node;
    while (boundary().is_placed(in_turn())) ++turn_;
    return in_turn();
  }

 private:
  NodeId in_turn() const { return order_[top_down_ ? turn_ : order_.size() - 1 - turn_]; }

  const std::vector<NodeId>& order_;
  const bool top_down_;
  const int gain_;
  size_t turn_ = 0;
};

NodeId only_reader(const DependenceGraph& graph, NodeId node) {
  NodeId reader;
  for (const Edge& edge : graph.successors(node)) {
    if (edge.kind != EdgeKind::Data) continue;
    if (reader.valid()) return {};
    reader = edge.node;
  }
  return reader;
}

// Returns the node and its unplaced ancestors, or nothing if there are more than `most` ancestors.
std::vector<NodeId> unplaced_ancestors(const DependenceGraph& graph,
                                       const IndexVector<NodeId, bool>& placed, NodeId node,
                                       size_t most) {
  std::vector<NodeId> nodes = {node};
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const Edge& edge : graph.predecessors(nodes[next])) {
      if (placed[edge.node] || std::ranges::count(nodes, edge.node) > 0) continue;
      if (nodes.size() > most) return {};
      nodes.push_back(edge.node);
    }
  }
  return nodes;
}

}  // namespace

IndexVector<NodeId, size_t> positions_in(const std::vector<NodeId>& order) {
  IndexVector<NodeId, size_t> positions(order.size());
  for (size_t i = 0; i < order.size(); ++i) positions[order[i]] = i;
  return positions;
}

void read_order(const Order& order, RegionSchedule& region) {
  absl::flat_hash_map<InstId, NodeId> nodes;
  for (const NodeId node : region.graph.nodes().ids())
    nodes[region.graph.nodes()[node].front()] = node;
  region.order.clear();
  for (const InstId id : order[region.block]) {
    if (const auto found = nodes.find(id); found != nodes.end())
      region.order.push_back(found->second);
  }
}

void shift(RegionSchedule& region, size_t from, size_t to) {
  const bool up = to < from;
  std::vector<NodeId>& order = region.order;
  IndexVector<NodeId, bool> moves(order.size());
  moves[order[from]] = true;
  for (size_t i = from; i != to; up ? --i : ++i) {
    if (!moves[order[i]]) continue;
    const DependenceGraph& graph = region.graph;
    for (const Edge& edge : up ? graph.predecessors(order[i]) : graph.successors(order[i])) {
      moves[edge.node] = true;
    }
  }
  std::stable_partition(order.begin() + std::min(from, to), order.begin() + std::max(from, to) + 1,
                        [&](NodeId node) { return moves[node] == up; });
}

void relieve_pressure(RegionSchedule& region, Direction direction, int gain) {
  PressureReliefStrategy strategy(region, direction, gain);
  region.order = list_schedule(region.graph, strategy, {direction, &region.pressure, true});
}

void gather_chains(RegionSchedule& region, int length, int reach) {
  const DependenceGraph& graph = region.graph;
  const IndexVector<NodeId, size_t> positions = positions_in(region.order);
  IndexVector<NodeId, bool> placed(graph.size());
  std::vector<NodeId> order;
  for (NodeId link : region.order) {
    for (int links = 0; links < length && link.valid() && !placed[link]; ++links) {
      std::vector<NodeId> nodes = unplaced_ancestors(graph, placed, link, reach);
      if (nodes.empty()) break;
      std::ranges::sort(nodes, {}, [&](NodeId node) { return positions[node]; });
      for (const NodeId node : nodes) placed[node] = true;
      order.insert(order.end(), nodes.begin(), nodes.end());
      link = only_reader(graph, link);
    }
  }
  region.order = std::move(order);
}

}  // namespace bench_sched
