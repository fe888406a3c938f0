#include "bench/explain/blend.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <ranges>

namespace bench_sched {
namespace {

// Where either of two instructions could count as the one that moved, it is the lighter. People
// think of accesses as moving past arithmetic, and of arithmetic as moving past matrix products.
int inertia(const DependenceGraph& graph, NodeId node) {
  if (graph.loads(node) || graph.stores(node)) return 2;
  return graph.timing(node) == TimingClass::Matrix ? 4 : 3;
}

// Spreads the nodes that do not stay evenly between those that do.
void spread_out(const std::vector<NodeId>& order, const IndexVector<NodeId, bool>& stays,
                IndexVector<NodeId, double>& places) {
  double place = 0;
  size_t first = 0;
  for (size_t end = 0; end <= order.size(); ++end) {
    if (end < order.size() && !stays[order[end]]) continue;
    for (size_t i = first; i < std::min(end + 1, order.size()); ++i)
      places[order[i]] = place + double(i + 1 - first) / double(end + 1 - first);
    ++place;
    first = end + 1;
  }
}

}  // namespace

OrderBlender::OrderBlender(const ExplainedRun& run, const Placements& placements, size_t side)
    : kernel_(run.kernel()) {
  IndexVector<InstId, int> in_other(kernel_.instructions.size());
  for (const Both<Placement>& pair : placements.pairs) {
    if (placements.in_same_block(pair)) in_other[pair[side].id] = pair[1 - side].sequence;
  }
  for (const BlockId block : kernel_.blocks.ids()) {
    if (run.profile().visits[block] > 0) add_region(*run.profiled().target, block, in_other);
  }
}

void OrderBlender::add_region(const Target& target, BlockId block,
                              const IndexVector<InstId, int>& in_other) {
  const SchedRegion instructions = sched_region(kernel_, block);
  auto sequences = instructions | std::views::transform([&](InstId id) { return in_other[id]; }) |
                   std::views::filter([](int sequence) { return sequence > 0; });
  if (std::ranges::is_sorted(sequences)) return;
  Region region = {block, value_or_fail(DependenceGraph::build(kernel_, target, instructions,
                                                               {.is_barrier = no_barriers}))};
  const DependenceGraph& graph = region.graph;
  const auto sequence_of = [&](NodeId node) { return in_other[graph.nodes()[node].front()]; };
  std::vector<NodeId> all;
  std::vector<NodeId> paired;
  std::vector<int> values;
  std::vector<int> weights;
  for (const NodeId node : graph.nodes().ids()) {
    all.push_back(node);
    if (sequence_of(node) == 0) continue;
    paired.push_back(node);
    values.push_back(sequence_of(node));
    weights.push_back(inertia(graph, node));
  }
  const std::vector<bool> in_order = heaviest_increasing(values, weights);
  IndexVector<NodeId, bool> stays(graph.size());
  for (size_t i = 0; i < paired.size(); ++i) stays[paired[i]] = in_order[i];
  std::vector<NodeId> theirs = paired;
  std::ranges::sort(theirs, {}, sequence_of);
  region.own.resize(graph.size());
  spread_out(all, stays, region.own);
  region.other = region.own;
  spread_out(theirs, stays, region.other);

  for (size_t i = 0; i < paired.size(); ++i) {
    const NodeId node = paired[i];
    if (stays[node]) continue;
    const auto there = std::ranges::lower_bound(theirs, values[i], {}, sequence_of);
    moves_.push_back({regions_.size(), node, graph.nodes()[node].front(), block,
                      static_cast<int>(i) - static_cast<int>(there - theirs.begin())});
  }
  regions_.push_back(std::move(region));
}

Order OrderBlender::undo(const std::vector<size_t>& numbers) const {
  std::vector<std::vector<NodeId>> undone(regions_.size());
  for (const size_t number : numbers) undone[moves_[number].region].push_back(moves_[number].node);
  Order order = input_order(kernel_);
  for (size_t i = 0; i < regions_.size(); ++i) {
    if (undone[i].empty()) continue;
    const auto& [block, graph, own, other] = regions_[i];
    Places places = own;
    for (const NodeId node : undone[i]) places[node] = other[node];
    // What rises pulls up its predecessors. What sinks holds back its successors, further below.
    IndexVector<NodeId, int> waiting(graph.size());
    for (size_t n = graph.size(); n-- > 0;) {
      const NodeId node(n);
      for (const Edge& edge : graph.predecessors(node)) {
        ++waiting[node];
        if (places[node] < own[node]) places[edge.node] = std::min(places[edge.node], places[node]);
      }
    }
    using Entry = std::pair<double, NodeId>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
    for (const NodeId node : waiting.ids()) {
      if (waiting[node] == 0) ready.emplace(places[node], node);
    }
    auto next = std::ranges::find(order[block], graph.nodes().front().front());
    while (!ready.empty()) {
      const NodeId node = ready.top().second;
      ready.pop();
      next = std::ranges::copy(graph.nodes()[node], next).out;
      for (const Edge& edge : graph.successors(node)) {
        if (--waiting[edge.node] == 0) ready.emplace(places[edge.node], edge.node);
      }
    }
  }
  return order;
}

Order OrderBlender::undo_all() const {
  std::vector<size_t> all(moves_.size());
  std::iota(all.begin(), all.end(), 0);
  return undo(all);
}

}  // namespace bench_sched
