// One rule makes every edge. A read of a location follows its last writer; a write follows the
// last writer and the readers since. Memory and barriers are locations too, so the graph has the
// paths that comparing all pairs of nodes would give, with a linear number of edges.
#include "schedulers/graph.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <tuple>

namespace bench_sched {
namespace {

struct Location {
  NodeId writer;
  std::vector<NodeId> readers;  // Since the writer.
};

// Memory is divided into cells, so that two accesses may alias just if their sets of cells meet.
using CellSet = uint64_t;

// Each object has a cell, and each space one for what no object of the run covers.
class Cells {
 public:
  static constexpr int kCount = std::numeric_limits<CellSet>::digits;
  // Ordered accesses write this one, and all others read it.
  static constexpr CellSet kOrdering = CellSet{1} << static_cast<int>(Space::Count);

  Cells(const Kernel& kernel, Run run) {
    for (const Space space : all_of_enum<Space>()) {
      of_space_[space] = CellSet{1} << static_cast<int>(space);
    }
    for (const InstId id : run) {
      for (const MemoryAccess& access : kernel[id].accesses) add_object(access);
    }
    for (const CellSet cells : of_space_) of_space_[Space::Generic] |= cells;
  }

  CellSet of(const MemoryAccess& access) const {
    return access.object.valid() ? of_object_.at(access.object) : of_space_[access.space];
  }

 private:
  // An access to an unknown object gets an edge for each cell, so their number must be bounded.
  // Objects beyond it share cells, which only adds caution.
  void add_object(const MemoryAccess& access) {
    if (!access.object.valid()) return;
    constexpr int kFirst = std::countr_zero(kOrdering) + 1;
    const CellSet next = CellSet{1} << (kFirst + of_object_.size() % (kCount - kFirst));
    const CellSet cell = of_object_.try_emplace(access.object, next).first->second;
    for (const Space space : all_of_enum<Space>()) {
      if (access.space == space || access.space == Space::Generic) of_space_[space] |= cell;
    }
  }

  absl::flat_hash_map<ObjectId, CellSet> of_object_;
  EnumArray<Space, CellSet> of_space_;
};

// Finds the predecessors of one node after another.
class EdgeFinder {
 public:
  EdgeFinder(const Kernel& kernel, const Target& target, Run run, const GraphOptions& options,
             std::vector<Edge>& edges)
      : kernel_(kernel), target_(target), options_(options), cells_(kernel, run), edges_(edges) {
    producers_.reserve(run.size());
  }

  void visit(NodeId node, Run instructions) {
    node_ = node;
    bool barrier = false;
    for (const InstId id : instructions) {
      const Instruction& inst = kernel_[id];
      // A phi reads its sources in other blocks.
      if (inst.opcode != Opcode::Phi) for_each_use(inst, [&](ValueId value) { use(inst, value); });
      for_each_def(inst, [&](ValueId value) { define(id, value); });
      const bool pinned = inst.effect() == Effect::Leading || inst.effect() == Effect::Terminator;
      const bool is_barrier = pinned || options_.is_barrier(inst);
      barrier |= is_barrier;
      touch_memory(inst, is_barrier);
    }
    if (barrier) {
      write(barrier_, EdgeKind::Barrier, EdgeKind::Barrier);
    } else {
      read(barrier_, EdgeKind::Barrier);
    }
  }

 private:
  struct Producer {
    NodeId node;
    InstId inst;
  };
  struct HomeState : Location {
    InstId inst;  // The writer's.
  };

  void follow(NodeId earlier, EdgeKind kind, int latency = 0) {
    if (earlier.valid() && earlier != node_) edges_.push_back({earlier, kind, latency});
  }

  void read(Location& location, EdgeKind kind) {
    follow(location.writer, kind);
    location.readers.push_back(node_);
  }

  void write(Location& location, EdgeKind after_write, EdgeKind after_read) {
    follow(location.writer, after_write);
    for (const NodeId reader : location.readers) follow(reader, after_read);
    location.readers.clear();
    location.writer = node_;
  }

  HomeState& home_of(const Value& value) {
    return homes_[{value.file, value.home.kind, value.home.unit}];
  }

  // After allocation only registers say where data flows. Before it, values do.
  void use(const Instruction& inst, ValueId id) {
    const Value& value = kernel_[id];
    Producer producer;
    if (value.home.kind != Home::Kind::None) {
      HomeState& home = home_of(value);
      home.readers.push_back(node_);
      if (value.home.kind == Home::Kind::Register) producer = {home.writer, home.inst};
    }
    if (const auto found = producers_.find(id); found != producers_.end()) producer = found->second;
    if (!producer.node.valid()) return;
    follow(producer.node, EdgeKind::Data,
           options_.latency(target_, kernel_, kernel_[producer.inst], inst, id));
  }

  void define(InstId inst, ValueId id) {
    const Value& value = kernel_[id];
    if (value.home.kind != Home::Kind::Register) producers_[id] = {node_, inst};
    if (value.home.kind == Home::Kind::None) return;
    HomeState& home = home_of(value);
    write(home, EdgeKind::Output, EdgeKind::Anti);
    home.inst = inst;
  }

  void touch_memory(const Instruction& inst, bool is_barrier) {
    using Ordering = MemoryAccess::Ordering;
    CellSet reads = 0;
    CellSet writes = 0;
    const bool undescribed = inst.effect() == Effect::Memory && inst.accesses.empty();
    if (undescribed || (inst.effect() == Effect::Ordered && !is_barrier)) writes = Cells::kOrdering;
    for (const MemoryAccess& access : inst.accesses) {
      const bool is_constant = access.space == Space::Constant && !access.writes();
      if (access.ordering == Ordering::Ordered) {
        writes |= Cells::kOrdering;
      } else if (options_.memory == GraphOptions::Memory::Chain) {
        if (!is_constant) writes |= Cells::kOrdering;
      } else {
        reads |= Cells::kOrdering;
        if (access.writes()) writes |= cells_.of(access);
        if (!is_constant && access.ordering != Ordering::Invariant) reads |= cells_.of(access);
      }
    }
    for (CellSet left = reads | writes; left != 0; left &= left - 1) {
      const int cell = std::countr_zero(left);
      if ((writes >> cell & 1) != 0) {
        write(memory_[cell], EdgeKind::Memory, EdgeKind::Memory);
      } else {
        read(memory_[cell], EdgeKind::Memory);
      }
    }
  }

  const Kernel& kernel_;
  const Target& target_;
  const GraphOptions& options_;
  const Cells cells_;
  std::vector<Edge>& edges_;
  NodeId node_;
  absl::flat_hash_map<ValueId, Producer> producers_;
  absl::flat_hash_map<std::tuple<RegFile, Home::Kind, uint32_t>, HomeState> homes_;
  Location memory_[Cells::kCount];
  Location barrier_;
};

absl::StatusOr<IndexVector<NodeId, Run>> form_nodes(const Kernel& kernel, Run run,
                                                    const GraphOptions& options) {
  absl::flat_hash_map<InstId, Run> bundle_of;
  for (const std::vector<InstId>& bundle : options.bundles) {
    for (const InstId id : bundle) {
      if (!bundle_of.emplace(id, bundle).second) {
        return error(kernel.describe(id), " is in two bundles");
      }
    }
  }
  IndexVector<NodeId, Run> nodes;
  nodes.reserve(run.size());
  for (size_t i = 0; i < run.size(); i += nodes.back().size()) {
    const auto found = bundle_of.find(run[i]);
    const Run wanted = found == bundle_of.end() ? run.subspan(i, 1) : found->second;
    nodes.push_back(run.subspan(i, wanted.size()));
    if (nodes.back() != wanted) return error(kernel.describe(run[i]), " is in a split bundle");
  }
  return nodes;
}

absl::Status check_instruction(const Kernel& kernel, const Target& target, InstId id,
                               bool allocated) {
  const TimingClass timing = timing_class(kernel, kernel[id]);
  if (timing != TimingClass::Free && !target.timings[timing].available()) {
    return error(kernel.describe(id), " is of class ", name_of(timing), ", which ", target.name,
                 " lacks");
  }
  absl::Status status;
  const auto check = [&](ValueId value) {
    const auto [file, home] = kernel[value];
    if (home.kind != Home::Kind::Register) {
      if (allocated) status = error(kernel.describe(id), " has a value without a register");
    } else if (int64_t{home.unit} >= target.files[file].capacity) {
      status = error(kernel.describe(id), " uses ", name_of(file), " register ", home.unit,
                     ", which ", target.name, " lacks");
    }
  };
  for_each_use(kernel[id], check);
  for_each_def(kernel[id], check);
  return status;
}

int own_latency(const Kernel& kernel, const Target& target, const Instruction& inst) {
  if (inst.results.empty()) return 1;
  const Timing& timing = target.timing(kernel, inst);
  return timing.variable ? timing.estimate : result_latency(target, kernel, inst);
}

}  // namespace

Run movable_run(const Kernel& kernel, BlockId block) {
  Run run = kernel[block].instructions;
  while (!run.empty() && kernel[run.front()].effect() == Effect::Leading) run.remove_prefix(1);
  if (kernel.terminator(block) != nullptr) run.remove_suffix(1);
  return run;
}

const char* name_of(EdgeKind kind) {
  static constexpr EnumArray<EdgeKind, const char*> kNames = {
      {"data", "anti", "output", "memory", "barrier", "artificial"}};
  return kNames[kind];
}

bool is_ordered_or_convergent(const Instruction& inst) {
  return inst.effect() == Effect::Ordered || inst.effect() == Effect::Convergent;
}

int saturating_add(int a, int b) {
  return static_cast<int>(std::min<int64_t>(int64_t{a} + b, std::numeric_limits<int>::max()));
}

void DependenceGraph::EdgeLists::close_list() {
  const auto first = edges.begin() + starts.back();
  std::sort(first, edges.end(), [](const Edge& a, const Edge& b) {
    return std::tie(a.node.index, a.kind, b.latency) < std::tie(b.node.index, b.kind, a.latency);
  });
  const auto same = [](const Edge& a, const Edge& b) {
    return a.node == b.node && a.kind == b.kind;
  };
  edges.erase(std::unique(first, edges.end(), same), edges.end());  // The longest comes first.
  starts.push_back(edges.size());
}

absl::StatusOr<DependenceGraph> DependenceGraph::build(const Kernel& kernel, const Target& target,
                                                       Run run, const GraphOptions& options) {
  DependenceGraph graph(kernel, target);
  ASSIGN_OR_RETURN(graph.nodes_, form_nodes(kernel, run, options));
  EdgeFinder finder(kernel, target, run, options, graph.predecessors_.edges);
  for (const NodeId node : graph.nodes_.ids()) {
    int latency = 0;
    for (const InstId id : graph.nodes_[node]) {
      RETURN_IF_ERROR(check_instruction(kernel, target, id, options.allocated));
      latency = std::max(latency, own_latency(kernel, target, kernel[id]));
    }
    graph.latency_.push_back(latency);
    finder.visit(node, graph.nodes_[node]);
    graph.predecessors_.close_list();
  }
  graph.derive_from_predecessors();
  return graph;
}

absl::Status DependenceGraph::add_edges(absl::Span<const ArtificialEdge> edges) {
  IndexVector<NodeId, std::vector<Edge>> added(size());
  for (const auto& [from, to, latency] : edges) {
    if (from >= to || !nodes_.has(to) || latency < 0) {
      return error("an edge of latency ", latency, " from node ", from.index, " to node ", to.index,
                   " does not lead forward");
    }
    added[to].push_back({from, EdgeKind::Artificial, latency});
  }
  EdgeLists lists;
  for (const NodeId node : nodes_.ids()) {
    lists.edges.insert(lists.edges.end(), predecessors(node).begin(), predecessors(node).end());
    lists.edges.insert(lists.edges.end(), added[node].begin(), added[node].end());
    lists.close_list();
  }
  predecessors_ = std::move(lists);
  derive_from_predecessors();
  return absl::OkStatus();
}

void DependenceGraph::derive_from_predecessors() {
  std::vector<uint32_t>& starts = successors_.starts;
  starts.assign(size() + 1, 0);
  for (const Edge& edge : predecessors_.edges) ++starts[edge.node.index + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  successors_.edges.resize(edge_count());
  std::vector<uint32_t> next = starts;
  depth_.assign(size(), 0);
  for (const NodeId node : nodes_.ids()) {
    for (const Edge& edge : predecessors(node)) {
      successors_.edges[next[edge.node.index]++] = {node, edge.kind, edge.latency};
      depth_[node] = std::max(depth_[node], saturating_add(depth_[edge.node], edge.latency));
    }
  }
  height_ = latency_;
  for (size_t i = size(); i-- > 0;) {
    const NodeId node(i);
    for (const Edge& edge : successors(node)) {
      height_[node] = std::max(height_[node], saturating_add(height_[edge.node], edge.latency));
    }
  }
}

int DependenceGraph::issue_slots(NodeId node) const {
  return std::ranges::count_if(nodes_[node], [&](InstId id) {
    return timing_class(*kernel_, (*kernel_)[id]) != TimingClass::Free;
  });
}

std::array<int, kMaxUnits> DependenceGraph::unit_cycles(NodeId node) const {
  std::array<int, kMaxUnits> cycles{};
  for (const InstId id : nodes_[node]) {
    const Instruction& inst = (*kernel_)[id];
    const std::vector<int>& units = target_->timing(*kernel_, inst).units;
    if (!units.empty()) cycles[units.front()] += issue_interval(*target_, *kernel_, inst);
  }
  return cycles;
}

}  // namespace bench_sched
