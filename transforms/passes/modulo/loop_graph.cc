#include "transforms/passes/modulo/loop_graph.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "ir/analysis/constants.h"
#include "ir/analysis/trip_count.h"
#include "support/math.h"
#include "targets/memory.h"

namespace bench_sched::modulo {
namespace {

bool is_never_written(const MemoryAccess& access) {
  return !access.writes() &&
         (access.space == Space::Constant || access.ordering == MemoryAccess::Ordering::Invariant);
}

// Barriers, fences, atomics and volatile accesses.
bool synchronizes(const Instruction& inst) {
  return inst.effect() == Effect::Ordered ||
         std::ranges::count(inst.accesses, MemoryAccess::Ordering::Ordered,
                            &MemoryAccess::ordering) > 0;
}

bool sees_other_threads(const Instruction& inst) {
  return synchronizes(inst) || !std::ranges::all_of(inst.accesses, is_never_written);
}

std::vector<size_t> input_order_of(const LoopGraph& graph, size_t before_test) {
  std::vector<size_t> order(graph.branch());
  std::iota(order.begin(), order.end(), 0);
  order.insert(order.begin() + static_cast<ptrdiff_t>(before_test), graph.branch());
  return order;
}

class GraphBuilder {
 public:
  GraphBuilder(const Kernel& kernel, const KernelFacts& facts, const LoopBody& body,
               const Target& target, int load_latency)
      : kernel_(kernel),
        facts_(facts),
        body_(body),
        target_(target),
        load_latency_(load_latency),
        exprs_(kernel, facts.cfg, Constants(kernel, facts.cfg)),
        counter_(kernel, facts.cfg),
        graph_{.units = target.units.size()} {}

  LoopGraph run() {
    const Instruction& branch = *kernel_.terminator(body_.exiting);
    for (const Instruction& inst : body_.code) add_node(inst);
    add_node(branch);
    graph_.nodes.back().first_stage = 0;
    graph_.nodes.back().pinned = true;
    for (const Carried& phi : body_.carried) next_[phi.value] = phi.next;
    for (size_t node = 0; node < body_.code.size(); ++node) add_reads(body_.code[node], node);
    add_reads(branch, graph_.branch());
    for (size_t later = 0; later < body_.code.size(); ++later) {
      if (!sees_other_threads(body_.code[later])) continue;
      for (size_t earlier = 0; earlier < later; ++earlier) {
        if (!sees_other_threads(body_.code[earlier])) continue;
        add_order(earlier, later, /*least_distance=*/0);
        add_order(later, earlier, /*least_distance=*/1);
      }
    }
    order_state_registers(branch);
    return std::move(graph_);
  }

 private:
  void add_node(const Instruction& inst) {
    const size_t index = graph_.nodes.size();
    LoopNode& node = graph_.nodes.emplace_back();
    const TimingClass timing = timing_class(kernel_, inst);
    if (timing != TimingClass::Free) {
      node.slots = inst.slots * target_.issue_interval;
      if (target_.timings[timing].available()) node.units = target_.timings[timing].units;
      if (!node.units.empty()) node.interval = issue_interval(target_, kernel_, inst);
    }
    for (const MemoryAccess& access : inst.accesses) {
      if (timing == TimingClass::Constant) break;
      node.bytes += static_cast<int>(access.size);
      node.slow |= !inst.results.empty() && access.space != Space::Private &&
                   (timing == TimingClass::Global || timing == TimingClass::Texture);
    }
    node.first_stage = index >= body_.before_test ? 1 : 0;
    // Lanes that leave early run their last stages in the epilogue, apart from the others.
    node.pinned = body_.divergent && (inst.effect() == Effect::Convergent || synchronizes(inst) ||
                                      steers_by_guess(facts_, inst));
    for_each_def(inst, [&](ValueId value) {
      values_[value] = graph_.values.size();
      graph_.values.push_back({kernel_[value].file, index});
    });
  }

  void add(const Dependence& edge) {
    graph_.nodes[edge.from].out.push_back(edge);
    graph_.nodes[edge.to].in.push_back(edge);
  }

  int latency(size_t from, const Instruction& reader, ValueId value) const {
    const Instruction& writer = body_.code[from];
    const Timing& timing = target_.timing(kernel_, writer);
    if (graph_.nodes[from].slow) return load_latency_;
    if (graph_.nodes[from].slots == 0) return 0;
    if (!timing.available()) return target_.timings[TimingClass::Int].latency;
    return timing.variable ? result_latency(target_, kernel_, writer)
                           : fixed_latency(target_, kernel_, writer, reader, value);
  }

  void add_reads(const Instruction& inst, size_t node) {
    for_each_use(inst, [&](ValueId value) {
      // Phis that only pass values round among themselves have no writer.
      int distance = 0;
      for (; next_.contains(value) && distance <= std::ssize(body_.carried); ++distance)
        value = next_.at(value);
      const auto found = values_.find(value);
      if (found == values_.end()) return;
      LoopValue& read = graph_.values[found->second];
      read.reads.push_back({read.node, node, latency(read.node, inst, value), distance});
      add(read.reads.back());
    });
  }

  // There is one of each, such as AMD's SCC, so iterations take turns with those that they write.
  void order_state_registers(const Instruction& branch) {
    std::map<uint32_t, std::pair<bool, std::vector<size_t>>> users;  // And whether any writes it.
    for (const size_t node : input_order_of(graph_, body_.before_test)) {
      const auto note = [&](ValueId value, bool writes) {
        if (kernel_[value].file != RegFile::State) return;
        auto& [written, nodes] = users[kernel_[value].constraint.unit];
        written |= writes;
        if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
      };
      const Instruction& inst = node == graph_.branch() ? branch : body_.code[node];
      for_each_use(inst, [&](ValueId value) { note(value, false); });
      for_each_def(inst, [&](ValueId value) { note(value, true); });
    }
    for (const auto& [unit, use] : users) {
      const auto& [written, nodes] = use;
      if (!written) continue;
      for (size_t i = 1; i < nodes.size(); ++i) add({nodes[i - 1], nodes[i], 1, 0});
      add({nodes.back(), nodes.front(), 1, 1});
    }
  }

  bool are_apart(const MemoryAccess& a, const MemoryAccess& b) const {
    const auto is_distinct = [&](const MemoryAccess& access) {
      return access.object.valid() && !kernel_.objects[access.object].may_alias;
    };
    const auto space_of = [](const MemoryAccess& access) {
      return access.space == Space::Image ? Space::Global : access.space;
    };
    if (is_distinct(a) && is_distinct(b)) return a.object != b.object;
    return space_of(a) != space_of(b) && a.space != Space::Generic && b.space != Space::Generic;
  }

  // How far the low word of an address moves in each iteration, if that is a constant.
  std::optional<uint32_t> stride_of(const LinearExpr& address) const {
    uint32_t stride = 0;
    for (const LinearExpr::Term& term : address.terms) {
      if (term.kind != Operand::Kind::Values) continue;
      const ValueId value(term.name);
      if (!facts_.cfg.contains(body_.loop, facts_.definitions[value].block)) continue;
      const std::optional<InductionVariable> counter =
          counter_.find_induction_variable(value, body_.loop);
      if (!counter) return std::nullopt;
      stride += term.scale * static_cast<uint32_t>(counter->step);
    }
    return stride;
  }

  // The fewest iterations, from `least` on, after which `b` may touch what `a` touched.
  std::optional<int> distance_between(const Instruction& first, const MemoryAccess& a,
                                      const Instruction& second, const MemoryAccess& b,
                                      int least) const {
    if ((!a.writes() && !b.writes()) || are_apart(a, b)) return std::nullopt;
    // Alias scopes separate accesses only within one iteration.
    if ((a.scopes & b.avoids) != 0 || (a.avoids & b.scopes) != 0) least = 1;
    if (a.space != b.space || a.object != b.object || a.computed || b.computed) return least;
    const std::optional<LinearExpr> from = exprs_.of(first, a);
    const std::optional<LinearExpr> to = exprs_.of(second, b);
    if (!from || !to || from->terms != to->terms) return least;
    const std::optional<uint32_t> stride = stride_of(*from);
    if (!stride) return least;
    for (int distance = least; distance <= kMaxStages; ++distance) {
      const uint32_t gap = to->constant + distance * *stride - from->constant;
      if (gap < a.size || 0 - gap < b.size) return distance;
    }
    return std::nullopt;
  }

  void add_order(size_t from, size_t to, int least_distance) {
    const Instruction& first = body_.code[from];
    const Instruction& second = body_.code[to];
    if (synchronizes(first) || synchronizes(second)) return add({from, to, 1, least_distance});
    for (const MemoryAccess& a : first.accesses) {
      for (const MemoryAccess& b : second.accesses) {
        if (const std::optional<int> distance =
                distance_between(first, a, second, b, least_distance))
          add({from, to, 1, *distance});
      }
    }
  }

  const Kernel& kernel_;
  const KernelFacts& facts_;
  const LoopBody& body_;
  const Target& target_;
  const int load_latency_;
  const LinearExprs exprs_;
  const TripCounter counter_;
  LoopGraph graph_;
  absl::flat_hash_map<ValueId, size_t> values_;  // Indices into LoopGraph::values.
  absl::flat_hash_map<ValueId, ValueId> next_;
};

// The cycles of work for each set of units that some instruction may use, as a share of the set.
std::map<std::vector<int>, int> work_by_units(const LoopGraph& graph) {
  std::map<std::vector<int>, int> work;
  for (const LoopNode& node : graph.nodes) {
    if (!node.units.empty()) work[node.units] = 0;
  }
  for (auto& [units, cycles] : work) {
    const auto is_in_set = [&set = units](int unit) { return std::ranges::count(set, unit) > 0; };
    for (const LoopNode& node : graph.nodes)
      cycles += std::ranges::all_of(node.units, is_in_set) ? node.interval : 0;
    cycles = ceil_div<int>(cycles, units.size());
  }
  return work;
}

int sum_of(const LoopGraph& graph, int LoopNode::* field) {
  int sum = 0;
  for (const LoopNode& node : graph.nodes) sum += node.*field;
  return sum;
}

// Whether the dependences alone allow the interval. By Bellman and Ford, the earliest times settle
// unless some cycle is too slow.
bool allows(const LoopGraph& graph, int interval) {
  std::vector<int64_t> times;
  times.reserve(graph.nodes.size());
  for (const LoopNode& node : graph.nodes) times.push_back(int64_t{node.first_stage} * interval);
  // The nodes are in topological order but for the edges between iterations, and a path that
  // repeats no node enters each by one of those at most.
  const int64_t rounds = 2 + std::ranges::count_if(graph.nodes, [](const LoopNode& node) {
                           return std::ranges::any_of(node.in, &Dependence::distance);
                         });
  for (int64_t round = 0; round < rounds; ++round) {
    bool changed = false;
    for (size_t i = 0; i < times.size(); ++i) {
      const LoopNode& node = graph.nodes[i];
      for (const Dependence& edge : node.in) {
        const int64_t ready = times[edge.from] + edge.latency - int64_t{edge.distance} * interval;
        changed |= ready > times[i];
        times[i] = std::max(times[i], ready);
      }
      if (node.pinned && times[i] >= int64_t{node.first_stage + 1} * interval) return false;
    }
    if (!changed) return true;
  }
  return false;
}

}  // namespace

LoopGraph build_graph(const Kernel& kernel, const KernelFacts& facts, const LoopBody& body,
                      const Target& target, int load_latency) {
  return GraphBuilder(kernel, facts, body, target, load_latency).run();
}

int resource_bound(const LoopGraph& graph) {
  int bound = sum_of(graph, &LoopNode::slots);
  for (const auto& [units, cycles] : work_by_units(graph)) bound = std::max(bound, cycles);
  return bound;
}

int shared_resource_bound(const LoopGraph& graph, const Target& target, int waves) {
  const int per_simd = ceil_div(waves, target.simds);
  int bound = sum_of(graph, &LoopNode::slots) * per_simd / target.issue_width;
  for (const auto& [units, cycles] : work_by_units(graph))
    bound = std::max(bound, cycles * (target.units[units[0]].shared ? waves : per_simd));
  const double bytes = double(sum_of(graph, &LoopNode::bytes)) * target.wave_size * waves;
  const Memory& memory = *target.memory;
  const double widest = std::max(memory.l1.bytes_per_cycle, 4 * memory.banks / memory.bank_pass);
  return std::max(bound, static_cast<int>(bytes / widest));
}

int recurrence_bound(const LoopGraph& graph) {
  int high = 1;
  for (const LoopNode& node : graph.nodes) {
    int longest = 0;
    for (const Dependence& edge : node.out) longest = std::max(longest, edge.latency);
    high += longest;
  }
  int low = 1;
  while (low < high) {
    const int middle = std::midpoint(low, high);
    if (allows(graph, middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

int interval_in_order(const LoopGraph& graph, size_t before_test) {
  constexpr int kIterations = 8;  // The second half of them is timed.
  const std::vector<size_t> order = input_order_of(graph, before_test);
  std::vector<std::vector<int>> issued(kIterations, std::vector<int>(order.size()));
  std::vector<int> unit_free(graph.units);
  int now = 0;
  int halfway = 0;
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    if (iteration == kIterations / 2) halfway = now;
    for (const size_t index : order) {
      const LoopNode& node = graph.nodes[index];
      for (const Dependence& edge : node.in) {
        if (edge.distance <= iteration)
          now = std::max(now, issued[iteration - edge.distance][edge.from] + edge.latency);
      }
      if (!node.units.empty()) {
        const int unit = std::ranges::min(node.units, {}, [&](int it) { return unit_free[it]; });
        now = std::max(now, unit_free[unit]);
        unit_free[unit] = now + node.interval;
      }
      issued[iteration][index] = now;
      now += node.slots;
    }
  }
  return ceil_div(now - halfway, kIterations / 2);
}

}  // namespace bench_sched::modulo
