// The dependences among the instructions of a loop, within an iteration and between iterations,
// and the bounds that they and the target's units put on the initiation interval.
#pragma once

#include <vector>

#include "targets/target.h"
#include "transforms/passes/modulo/loop_body.h"

namespace bench_sched::modulo {

// The most iterations that may be in flight.
inline constexpr int kMaxStages = 8;

// Node `to` issues at least `latency` cycles after node `from` of `distance` iterations earlier.
struct Dependence {
  size_t from = 0;
  size_t to = 0;
  int latency = 0;
  int distance = 0;
};

struct LoopNode {
  std::vector<Dependence> in;
  std::vector<Dependence> out;
  int slots = 0;           // Cycles for which it keeps its wave from issuing.
  std::vector<int> units;  // Any one will do.
  int interval = 0;        // Cycles for which it holds that unit.
  int bytes = 0;           // What a lane moves through L1 or shared memory.
  bool slow = false;       // It loads from memory that may take hundreds of cycles.
  // 1 if it must wait for its iteration's exit test, and otherwise 0.
  int first_stage = 0;
  bool pinned = false;  // It must be in that stage, where the same lanes run it as in the input.
};

// A register's worth of an instruction's results.
struct LoopValue {
  RegFile file = RegFile::Vector;
  size_t node = 0;
  std::vector<Dependence> reads;
};

// A node for each of LoopBody::code, and a last one for the exit branch.
struct LoopGraph {
  std::vector<LoopNode> nodes;
  std::vector<LoopValue> values;
  size_t units = 0;

  size_t branch() const { return nodes.size() - 1; }
};

// A load that may miss the caches is planned to take `load_latency`.
LoopGraph build_graph(const Kernel& kernel, const KernelFacts& facts, const LoopBody& body,
                      const Target& target, int load_latency);

// The cycles for which one iteration of one wave holds its busiest resource: ResMII.
int resource_bound(const LoopGraph& graph);
// The same where `waves` waves share a core, and its path to L1 and shared memory.
int shared_resource_bound(const LoopGraph& graph, const Target& target, int waves);
// The latency of the slowest cycle of dependences, for each iteration that it spans: RecMII. No
// iteration starts before the exit test of the one before it.
int recurrence_bound(const LoopGraph& graph);
// The cycles of an iteration for a lone wave that runs the instructions in the input's order.
int interval_in_order(const LoopGraph& graph, size_t before_test);

}  // namespace bench_sched::modulo
