// The dependence graph (DAG) of a scheduling region, before or after register allocation.
#pragma once

#include <absl/types/span.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "ir/kernel.h"
#include "targets/target.h"

namespace bench_sched {

// Nodes are numbered in input order, so every edge leads to a higher number.
using NodeId = Index<struct NodeTag>;

// A scheduling region: consecutive instructions of one block.
using SchedRegion = absl::Span<const InstId>;

// The instructions between a block's leading ones, such as phis, and its terminator.
SchedRegion sched_region(const Kernel& kernel, BlockId block);

enum class EdgeKind : uint8_t { Data, Anti, Output, Memory, Barrier, Artificial, Count };
const char* name_of(EdgeKind kind);

// An entry in a node's list of predecessors or successors.
struct Edge {
  NodeId node;  // The other end.
  EdgeKind kind = EdgeKind::Data;
  int latency = 0;
};

// Visits only the first edge to each node of a sorted list, so a data edge hides any other kind.
template <typename Visit>
void for_each_neighbour(absl::Span<const Edge> edges, const Visit& visit) {
  NodeId previous;
  for (const Edge& edge : edges) {
    if (std::exchange(previous, edge.node) != edge.node) visit(edge);
  }
}

// Values for GraphOptions::is_barrier, from the most conservative to the least.
bool is_ordered_or_convergent(const Instruction& inst);
inline bool is_ordered_effect(const Instruction& inst) { return inst.effect() == Effect::Ordered; }
inline bool no_barriers(const Instruction& /*inst*/) { return false; }

// Chooses the conservative edges to add to those that correctness needs. Every choice allows only
// legal orders. Each such order is also legal in the graph for `Aliases` and `no_barriers`, which
// lets `search` combine the orders of different heuristics.
struct GraphOptions {
  enum class Memory : uint8_t {
    Aliases,  // Two accesses stay in order if either is ordered or writes what the other may use.
    OneLocation,  // The same, but all accesses may alias.
    Chain,        // All keep their order, loads too. Only loads of constants are free.
  };
  Memory memory = Memory::Aliases;

  // Nothing crosses a scheduling barrier. Leading instructions, terminators, reconvergences,
  // unknown opcodes and instructions with a full sched_barrier_mask are always barriers. An
  // instruction with Effect::Ordered that is not a barrier is treated as an ordered memory access.
  bool (*is_barrier)(const Instruction&) = is_ordered_or_convergent;

  // The latency of a data edge. `producer` may be another instruction with the same opcode, timing
  // class and cost as the real one.
  int (*latency)(const Target&, const Kernel&, const Instruction& producer,
                 const Instruction& consumer, ValueId) = planned_latency;

  // A change of priority is a barrier, since it marks what its author meant it for. If this is
  // set, it stays in order only with the others.
  bool moves_priorities = false;

  // Set after allocation, when every value must have a register. A write of the execution mask is
  // then a barrier, since spill code obeys the mask without naming it.
  bool allocated = false;
};

struct ArtificialEdge {
  NodeId from;
  NodeId to;
  int latency = 0;
};

// The kernel, the target and the region must outlive the graph.
class DependenceGraph {
 public:
  // Takes time and memory linear in the number of operands.
  static absl::StatusOr<DependenceGraph> build(const Kernel& kernel, const Target& target,
                                               SchedRegion region,
                                               const GraphOptions& options = {});

  // Adds constraints that only a target or a heuristic knows. Each must lead to a higher node.
  absl::Status add_edges(absl::Span<const ArtificialEdge> edges);

  const Kernel& kernel() const { return *kernel_; }
  const Target& target() const { return *target_; }
  // Each node is one instruction, together with any that are bundled with it.
  const IndexVector<NodeId, SchedRegion>& nodes() const { return nodes_; }
  size_t size() const { return nodes_.size(); }
  size_t edge_count() const { return predecessors_.edges.size(); }

  // Sorted by the other end, then by kind. Two nodes share at most one edge of each kind.
  absl::Span<const Edge> predecessors(NodeId node) const { return predecessors_[node]; }
  absl::Span<const Edge> successors(NodeId node) const { return successors_[node]; }

  // The expected latency of the node's slowest result, or 1 if it has no result.
  int latency(NodeId node) const { return info_[node].latency; }
  // Depth is the longest path from the top of the region to the node's issue. Height is the longest
  // path from its issue until everything that depends on it has finished.
  int depth(NodeId node) const { return depth_[node]; }
  int height(NodeId node) const { return height_[node]; }

  // The timing class of the node's first instruction.
  TimingClass timing(NodeId node) const { return info_[node].timing; }
  // loads() holds if the node only reads memory, and stores() if it may write memory.
  bool loads(NodeId node) const { return info_[node].loads && !info_[node].stores; }
  bool stores(NodeId node) const { return info_[node].stores; }
  // Cycles until the wave may issue again. An instruction that emits no code takes a slot too.
  int issue_cycles(NodeId node) const { return info_[node].slots * target_->issue_interval; }

 private:
  // The edge lists of all nodes, stored back to back.
  struct EdgeLists {
    std::vector<Edge> edges;
    std::vector<uint32_t> starts = {0};

    absl::Span<const Edge> operator[](NodeId node) const {
      return {edges.data() + starts[node.index], starts[node.index + 1] - starts[node.index]};
    }
    // Sorts and merges the edges pushed since the last call, which are one node's.
    void close_list();
  };

  // A compact copy of what strategies ask at every step. Instructions are too large for the cache.
  struct NodeInfo {
    int latency = 0;
    int slots = 0;
    TimingClass timing = TimingClass::Free;
    bool loads = false;
    bool stores = false;
  };

  DependenceGraph(const Kernel& kernel, const Target& target)
      : kernel_(&kernel), target_(&target) {}
  void derive_from_predecessors();

  const Kernel* kernel_;
  const Target* target_;
  IndexVector<NodeId, SchedRegion> nodes_;
  EdgeLists predecessors_;
  EdgeLists successors_;
  IndexVector<NodeId, NodeInfo> info_;
  IndexVector<NodeId, int> depth_;
  IndexVector<NodeId, int> height_;
};

// Adds two path lengths, and clamps the sum to the largest int.
int saturating_add(int a, int b);

}  // namespace bench_sched
