// The interface of a scheduler, which orders the instructions of each block before register
// allocation. The pipeline then allocates, checks and simulates that order, so a scheduler that
// breaks a dependence gets an error and not a good score.
//
// To add a heuristic:
//
// 1. Copy examples/schedulers/in_tree/latest.cc to schedulers/heuristics/. The build finds the
//    file by itself, and compiles schedulers/ as one unit, so rename its file-local names.
//
// 2. Derive from SchedStrategy (dag/list_scheduler.h), the counterpart of LLVM's
//    MachineSchedStrategy. Only priority() is required: of the nodes that would not stall, the
//    list scheduler places the one with the highest priority. Override choose() for any other rule.
//
//      struct CriticalPathFirst : SchedStrategy {
//        explicit CriticalPathFirst(const DependenceGraph& dag) : graph(dag) {}
//        int64_t priority(NodeId node) override { return graph.height(node); }
//        const DependenceGraph& graph;
//      };
//
// 3. Run the strategy on the dependence graph of each block.
//
//      absl::StatusOr<Schedule> schedule_mine(const SchedProblem& problem, const Options&) {
//        return schedule_blocks(problem, GraphOptions(), [](const DependenceGraph& graph) {
//          CriticalPathFirst strategy(graph);
//          return list_schedule(graph, strategy);
//        });
//      }
//
// 4. Describe the scheduler, and add ADD_SCHEDULER(my_scheduler) to registry.cc. Each option is
//    {name, default, lowest, highest, summary}, and options["name"] reads its value.
//
//      Scheduler my_scheduler() { return {"mine", "a summary", /*options=*/{}, schedule_mine}; }
//
// 5. Try it with `./dev run --workload=gemm --scheduler=source,mine`. The command line, `all` and
//    the property tests need no change. Expect a first attempt to lose: filling every stall raises
//    register pressure, which costs waves. ListOptions has `ignore_latency` and `pressure` for
//    that.
//
// For a heuristic that needs more, start from the nearest example in heuristics/:
//
//   Options, or bottom-up scheduling         critical_path.cc   dag/list_scheduler.h
//   Register pressure and occupancy          goodman_hsu.cc     dag/pressure.h, dag/region.h
//   Scheduling from both ends                max_ilp.cc         dag/bidirectional.h
//   Extra edges (LLVM's DAG mutations)       balanced.cc        dag/graph.h
//   Moving instructions between blocks       sink.cc            motion/mover.h
//   Asking the allocator or the simulator    try_fit.cc         cost_oracle.h
//
// docs/plugins.md shows how to write a scheduler outside this tree.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/code_motion.h"
#include "ir/kernel.h"
#include "ir/order.h"
#include "support/options.h"
#include "targets/target.h"

namespace bench_sched {

class CostOracle;

struct SchedProblem {
  const Kernel& kernel;
  const Target& target;
  int register_cap;  // Vector registers per lane, reserved ones included. A group fits within it.
  int64_t threads_per_group;
  int64_t shared_bytes;  // Per group (thread block).
  uint64_t seed;
  CostOracle* oracle = nullptr;  // Null if no allocator is available.

  // The same problem for a kernel after moves, which the oracle does not know.
  SchedProblem with(const Kernel& moved) const {
    return {moved, target, register_cap, threads_per_group, shared_bytes, seed};
  }
};

// What finished code may be given directly before an instruction, if its writer takes hints: a wait
// for a load that is not needed yet, or else a new priority for the wave.
struct IssueHint {
  InstId before;
  InstId awaited;
  int priority = 0;
  bool operator==(const IssueHint&) const = default;
};

struct Schedule {
  Order order;                      // Of the kernel as it is after `moves`.
  std::optional<int> register_cap;  // Asks the allocator for a lower cap than the problem's.
  std::optional<double> proved;     // The share of regions whose order is proved optimal.
  bool keep_allocation = false;     // Allocated code keeps its own registers and waits.
  std::vector<std::string> notes;   // How the order was found, for `explain`.
  std::vector<CodeMove> moves;      // Between blocks. Most schedulers make none.
  std::vector<IssueHint> hints;
};

// The kernel with the schedule's moves made, in its order.
inline Kernel scheduled_kernel(const Kernel& kernel, const Schedule& schedule) {
  return reordered(with_moves(kernel, schedule.moves), schedule.order);
}

// Whether two schedules of one kernel give the same program.
inline bool is_same_code(const Schedule& a, const Schedule& b) {
  return a.order == b.order && a.register_cap == b.register_cap &&
         a.keep_allocation == b.keep_allocation && a.moves == b.moves && a.hints == b.hints;
}

struct Scheduler {
  std::string name;
  std::string summary;
  std::vector<OptionSpec> options;
  // Many threads call this at once, and its result may depend only on the arguments.
  std::function<absl::StatusOr<Schedule>(const SchedProblem&, const Options&)> schedule;
  bool in_all = true;  // Whether `all` chooses it. A slow one must be asked for by name.
};

}  // namespace bench_sched
