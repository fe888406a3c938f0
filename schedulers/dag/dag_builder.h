// Finds the edges of a dependence graph, in linear time.
//
// One rule gives every edge: a read of a location follows the last write, and a write follows the
// last write and all reads since. Memory, barriers and timing classes count as locations too, so
// the graph has the same paths as if all pairs of nodes had been compared.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "schedulers/dag/graph.h"

namespace bench_sched {

class DagBuilder {
 public:
  DagBuilder(const Kernel& kernel, const Target& target, SchedRegion region,
             const GraphOptions& options, std::vector<Edge>& edges);

  // Appends the edges from the node's predecessors to `edges`. Nodes must be visited in order.
  void visit(NodeId node, SchedRegion instructions);

 private:
  using ReadId = Index<struct ReadTag>;
  struct Read {
    NodeId node;
    ReadId previous;  // The previous read of the same location since its last write.
  };
  struct Location {
    NodeId writer;
    ReadId last_read;
  };

  struct Producer {
    NodeId node;
    InstId inst;  // Or an equivalent instruction; see representative().
  };
  struct RegisterState : Location {
    InstId inst;        // The instruction that last wrote the register.
    bool dead = false;  // Nothing reads what the writer wrote.
  };

  // Stores that alias analysis cannot tell apart share one location. Every other access that may
  // overlap them reads that location.
  struct AliasSet : Location {
    MemoryAccess store;
  };

  void add_edge(NodeId earlier, EdgeKind kind, int latency = 0);
  void note_read(Location& location);
  void read(Location& location, EdgeKind kind);
  void write(Location& location, EdgeKind after_write, EdgeKind after_read);

  RegisterState& register_of(const Value& value);
  InstId representative(InstId id, TimingClass timing);
  bool is_overwritten_unread(const Value& value, SchedRegion later) const;
  void use(const Instruction& inst, ValueId id);
  void define(InstId inst, ValueId id, SchedRegion later);

  size_t alias_set_of(const MemoryAccess& store) const;
  void access_alias_sets(const MemoryAccess& access);
  void add_memory_edges(const Instruction& inst, bool is_barrier);

  const Kernel& kernel_;
  const Target& target_;
  const SchedRegion region_;
  const GraphOptions& options_;
  std::vector<Edge>& edges_;
  NodeId node_;

  IndexVector<ReadId, Read> reads_;
  absl::flat_hash_map<ValueId, Producer> producers_;
  absl::flat_hash_map<uint64_t, RegisterState> registers_;
  EnumArray<Opcode, std::pair<InstId, TimingClass>> representatives_;
  std::vector<AliasSet> alias_sets_;
  Location ordering_;  // Ordered accesses write it, and all others read it.
  Location barrier_;
  Location priority_;
  Location active_lanes_;  // Written where a wave's lanes diverge or reconverge.
  // An instruction reads its own timing class, and writes the classes in its sched_barrier_mask.
  EnumArray<TimingClass, Location> classes_;
  ClassSet barrier_classes_ = 0;
};

}  // namespace bench_sched
