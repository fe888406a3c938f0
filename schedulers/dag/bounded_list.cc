#include "schedulers/dag/bounded_list.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "schedulers/dag/boundary.h"
#include "schedulers/dag/reorder.h"
#include "schedulers/dag/unit_model.h"
#include "targets/coissue.h"

namespace bench_sched {
namespace {

// The number of free registers at each position of an order.
class FreeRegisters {
 public:
  FreeRegisters(RegionSchedule& region, const Pressure& limits) {
    for (std::vector<int>& free : free_) free.reserve(region.order.size());
    region.pressure.start(Direction::TopDown);
    for (const NodeId node : region.order) {
      const Pressure peak = region.pressure.demand(node).peak();
      for (const RegFile file : all_of_enum<RegFile>()) {
        free_[file].push_back(limits[file] - peak[file]);
      }
      region.pressure.place(node);
    }
  }

  // Whether the positions in [first, end) have room for `growth` more values.
  bool holds(size_t first, size_t end, const Pressure& growth, int reserve) const {
    return std::ranges::all_of(all_of_enum<RegFile>(), [&](RegFile file) {
      if (growth[file] <= 0) return true;
      const int needed = growth[file] + (file == RegFile::Vector ? reserve : 0);
      return std::all_of(free_[file].begin() + first, free_[file].begin() + end,
                         [&](int free) { return free >= needed; });
    });
  }

  void take(size_t first, size_t end, const Pressure& growth) {
    for (const RegFile file : all_of_enum<RegFile>()) {
      if (growth[file] == 0) continue;
      for (size_t i = first; i < end; ++i) free_[file][i] -= growth[file];
    }
  }

 private:
  PerFile<std::vector<int>> free_;
};

class BoundedStrategy : public SchedStrategy {
 public:
  BoundedStrategy(RegionSchedule& region, const BoundedListOptions& options)
      : graph_(region.graph),
        order_(region.order),
        options_(options),
        positions_(positions_in(order_)),
        free_registers_(region, options.limits),
        feeds_load_(graph_.size()),
        issued_(graph_.size()) {
    if (options.contention) units_.emplace(graph_, *options.contention);
    for (size_t i = graph_.size(); i-- > 0;) {
      const NodeId node(i);
      feeds_load_[node] =
          graph_.loads(node) || std::ranges::any_of(graph_.successors(node), [&](const Edge& edge) {
            return feeds_load_[edge.node];
          });
    }
  }

  int64_t priority(NodeId node) override {
    const int64_t height = options_.by_height ? graph_.height(node) : 0;
    return (height << 32) - static_cast<int64_t>(positions_[node]);
  }
  int kind(NodeId node) override {
    return feeds_load_[node] + 2 * graph_.loads(node) +
           (units_ ? 4 * may_block(node) + 8 * units_->kind(node) : 0);
  }

  int64_t ready_cycle(NodeId node, int64_t /*by_edges*/) override {
    int64_t last = 0;
    for (const Edge& edge : graph_.predecessors(node)) {
      const int latency =
          options_.horizon > 0 ? std::min(edge.latency, options_.horizon) : edge.latency;
      last = std::max(last, issued_[edge.node] + latency);
    }
    return last;
  }
  int extra_cycles(NodeId node) override {
    return static_cast<int>(issued_[node] - boundary()[node].ready_cycle);
  }

  std::optional<NodeId> choose(const ReadyQueue& queue) override {
    while (boundary().is_placed(order_[turn_])) ++turn_;
    const auto start = [&](const Candidate& candidate) {
      return std::max(
          {queue.clock, candidate.ready_cycle, units_ ? units_->open_at(candidate.node) : 0});
    };
    const auto stall = [&](const Candidate& candidate) {
      return std::max<int64_t>(start(candidate) - queue.clock - options_.patience, 0);
    };
    const auto rank = [&](const Candidate& candidate) {
      return std::tuple(-stall(candidate), urgency(candidate.node), candidate.priority);
    };
    const Candidate* best = &boundary()[order_[turn_]];
    const bool stalls = stall(*best) > 0;
    for (const auto* candidates : {&queue.ready, &queue.waiting}) {
      for (const Candidate& candidate : *candidates) {
        if ((!stalls && urgency(candidate.node) == 0) || may_block(candidate.node)) continue;
        if (rank(candidate) > rank(*best) && fits(queue, candidate.node)) best = &candidate;
      }
    }
    issued_[best->node] = start(*best);
    if (units_) units_->issue(best->node, issued_[best->node]);
    free_registers_.take(turn_, positions_[best->node], queue.pressure->change(best->node).growth);
    return best->node;
  }

 private:
  // Unless this is 0, the node goes ahead of its turn even where nothing stalls.
  int urgency(NodeId node) const {
    return units_ && is_matrix(graph_.timing(node)) ? 2 : int{feeds_load_[node]};
  }

  // A barrier or a wait looks free, but may hold the wave for any time. Ahead of its turn it would
  // hold up the products that were meant to hide it.
  bool may_block(NodeId node) const {
    const Opcode opcode = graph_.kernel()[graph_.nodes()[node].front()].opcode;
    return units_ && (opcode == Opcode::Barrier || opcode == Opcode::ExplicitWait ||
                      opcode == Opcode::AsyncWait || opcode == Opcode::Fence);
  }

  bool fits(const ReadyQueue& queue, NodeId node) const {
    const Pressure now = queue.pressure->live();
    const Pressure peak = queue.pressure->demand(node).peak();
    for (const RegFile file : all_of_enum<RegFile>()) {
      if (peak[file] > std::max(now[file], options_.limits[file])) return false;
    }
    return std::cmp_less_equal(positions_[node] - turn_, options_.reach) &&
           free_registers_.holds(turn_, positions_[node], queue.pressure->change(node).growth,
                                 feeds_load_[node] ? 0 : options_.reserve);
  }

  const DependenceGraph& graph_;
  const std::vector<NodeId>& order_;
  const BoundedListOptions& options_;
  const IndexVector<NodeId, size_t> positions_;
  FreeRegisters free_registers_;
  IndexVector<NodeId, bool> feeds_load_;  // The node is a load, or a load depends on it.
  IndexVector<NodeId, int64_t> issued_;   // The cycle of each placed node.
  std::optional<UnitModel> units_;
  size_t turn_ = 0;  // The first position whose node is unplaced.
};

// Maps each value that flows into a phi to that phi's result.
IndexVector<ValueId, ValueId> find_replaced(const Kernel& kernel) {
  IndexVector<ValueId, ValueId> replaced(kernel.values.size());
  for (const Instruction& inst : kernel.instructions) {
    if (inst.opcode != Opcode::Phi) continue;
    for_each_use(inst, [&](ValueId value) { replaced[value] = inst.results[0].value(); });
  }
  return replaced;
}

std::vector<ArtificialEdge> edges_against_copies(const DependenceGraph& graph,
                                                 const IndexVector<ValueId, ValueId>& replaced) {
  absl::flat_hash_map<ValueId, std::vector<NodeId>> readers;
  std::vector<ArtificialEdge> edges;
  for (const NodeId node : graph.nodes().ids()) {
    const Instruction& inst = graph.kernel()[graph.nodes()[node].front()];
    for_each_def(inst, [&](ValueId value) {
      for (const NodeId reader : std::exchange(readers[replaced[value]], {})) {
        edges.push_back({reader, node});
      }
    });
    for_each_use(inst, [&](ValueId value) { readers[value].push_back(node); });
  }
  return edges;
}

bool has_fixed_registers(const Kernel& kernel) {
  return std::ranges::all_of(kernel.values, [](const Value& value) {
    return value.constraint.kind == RegConstraint::Kind::Register;
  });
}

}  // namespace

absl::Status add_edges_against_copies(const Kernel& kernel, std::vector<RegionSchedule>& regions) {
  const IndexVector<ValueId, ValueId> replaced = find_replaced(kernel);
  for (RegionSchedule& region : regions)
    RETURN_IF_ERROR(region.graph.add_edges(edges_against_copies(region.graph, replaced)));
  return absl::OkStatus();
}

Pressure limits_at_same_occupancy(const SchedProblem& problem, std::vector<RegionSchedule>& regions,
                                  int margin) {
  Pressure limits;
  if (has_fixed_registers(problem.kernel)) {
    std::ranges::fill(limits, INT16_MAX);
    return limits;
  }
  const RegisterBudget budget(problem);
  const Pressure peak = max_pressure(regions);
  limits = budget.limits(budget.waves(peak), peak);
  limits[RegFile::Vector] -= margin;
  limits[RegFile::Uniform] -= margin;
  return limits;
}

void schedule_bounded(RegionSchedule& region, const BoundedListOptions& options) {
  BoundedStrategy strategy(region, options);
  region.order = list_schedule(region.graph, strategy, {Direction::TopDown, &region.pressure});
}

}  // namespace bench_sched
