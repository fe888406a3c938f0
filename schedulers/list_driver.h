// List scheduling from either end of a run. The driver keeps the clock, the candidates and the
// pressure; a heuristic only chooses.
#pragma once

#include <absl/types/span.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "schedulers/graph.h"
#include "schedulers/pressure.h"

namespace bench_sched {

// A node whose neighbours on the placed side are all placed.
struct Candidate {
  NodeId node;
  int64_t priority = 0;
  int64_t release = 0;  // The clock at which it can be placed without a stall.
  // How far it stands in the input from the end where scheduling began. The nearer wins a tie, so
  // that a heuristic without a preference keeps the input order.
  uint32_t distance = 0;

  bool outranks(const Candidate& other) const {
    return priority != other.priority ? priority > other.priority : distance < other.distance;
  }
  bool precedes(const Candidate& other) const {
    return release != other.release ? release < other.release : distance < other.distance;
  }
};

// What a heuristic chooses from. Of the candidates that would change the pressure alike, it sees
// only the ready one that outranks the rest and the waiting one that precedes the rest. There are
// few ways to change the pressure, so a step stays cheap however long the ready list is.
struct Choices {
  int64_t clock = 0;
  std::vector<Candidate> ready;  // Released by now. Never empty: the clock moves on until then.
  std::vector<Candidate> waiting;
  const PressureTracker* pressure = nullptr;

  const Candidate& highest_ready() const;
};

class Heuristic {
 public:
  virtual ~Heuristic() = default;

  // Called once for each node, as it becomes a candidate.
  virtual int64_t priority(NodeId node) = 0;

  // Called for each place. Choosing a waiting candidate moves the clock to its release; choosing
  // none gives up.
  virtual std::optional<NodeId> choose(const Choices& choices) {
    return choices.highest_ready().node;
  }
};

struct DriverOptions {
  Direction direction = Direction::TopDown;
  PressureTracker* pressure = nullptr;  // Of the graph's nodes, if the heuristic wants it.
  bool ignore_latency = false;          // Every candidate is ready at once.
};

// The nodes from top to bottom, unless the heuristic gave up.
std::optional<std::vector<NodeId>> list_schedule(const DependenceGraph& graph, Heuristic& heuristic,
                                                 const DriverOptions& options = {});

// The order of a whole block, given that of the graph of its movable_run().
std::vector<InstId> block_order(const DependenceGraph& graph, BlockId block,
                                absl::Span<const NodeId> nodes);

}  // namespace bench_sched
