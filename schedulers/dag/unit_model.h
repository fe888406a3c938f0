// When the execution units can take a wave's next instruction, for list schedulers that avoid
// stalls on busy units as well as on operands. It follows the target's co-issue rules.
#pragma once

#include <cstdint>
#include <vector>

#include "schedulers/dag/graph.h"

namespace bench_sched {

inline constexpr int kFullContention = 100;

// Whether the region has a matrix product.
bool has_products(const DependenceGraph& graph);

class UnitModel {
 public:
  // `contention` is the percentage of the other SIMDs that use the core's shared paths at the same
  // time. The higher it is, the further apart accesses are planned.
  UnitModel(const DependenceGraph& graph, int contention);

  // The first cycle at which the node finds its unit free.
  int64_t open_at(NodeId node) const;
  void issue(NodeId node, int64_t cycle);

  // Nodes of the same kind find their units free at the same time.
  int kind(NodeId node) const { return static_cast<int>(graph_.timing(node)); }

 private:
  enum class Path : uint8_t { None, Banks, Cache, Count };
  struct Use {
    int interval = 0;
    int vector_alu = 0;  // How long a product holds that too.
    Path path = Path::None;
    int path_cycles = 0;
  };

  int first_free(NodeId node) const;  // -1 if it needs no unit.

  const DependenceGraph& graph_;
  const Target& target_;
  IndexVector<NodeId, Use> uses_;
  std::vector<int64_t> free_at_;  // By unit.
  EnumArray<Path, int64_t> path_free_at_;
  int64_t drained_at_ = 0;  // The matrix unit.
};

}  // namespace bench_sched
