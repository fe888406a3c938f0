// Lets a scheduler evaluate an order with the real allocator and simulator. It is an interface
// because schedulers/ may not include those stages.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/kernel.h"
#include "ir/order.h"

namespace bench_sched {

struct Schedule;

// The cycles for which waves stalled at one instruction, and the instruction that they waited for.
struct StallSite {
  InstId waiter;
  InstId awaited;  // None if no instruction of the kernel caused the wait.
  int64_t cycles = 0;
};

struct ScheduleCost {
  int registers = 0;
  int64_t spills = 0;
  int64_t fills = 0;
  IndexVector<BlockId, int64_t> spill_code;  // Each block's spills and fills.

  // These need a simulation.
  int64_t cycles = 0;
  int64_t lower_bound = 0;
  std::vector<StallSite> stall_sites;  // Filled in only at Depth::Profile.
};

// A loop in which the waves execute a large share of their instructions.
struct HotLoop {
  std::vector<BlockId> blocks;  // The header first.
  double share = 0;
};

struct TripQuery {
  size_t loop = 0;     // Among the hot ones.
  uint64_t seed = 0;   // Only timings with the same seed are comparable.
  int trips = 1;       // How many are timed.
  bool alone = false;  // With one group on the core, and every latency at its mean.
  bool finds_stalls = false;
};

struct TripCost {
  double cycles = 0;  // In which a core completes one trip of one group.
  // The share of a core's trips that its slowest group is left to make alone, at the launch's end.
  double straggling = 0;
  std::vector<StallSite> stall_sites;
};

// An oracle serves one launch of one kernel, and is not thread-safe.
class CostOracle {
 public:
  enum class Depth : uint8_t {
    Code,     // Allocate and check.
    Sample,   // Also simulate part of the launch. Only samples are comparable with samples.
    Profile,  // The same, with stall sites, which doubles the cost.
    Launch,   // Also simulate the launch as for a row of results.
  };

  virtual ~CostOracle() = default;

  // Whether the allocator fits an order under the problem's cap without spilling to memory.
  virtual bool fits(const Order& order) = 0;
  // Whether there is a launch to simulate. Everything below needs one.
  virtual bool can_simulate() const = 0;

  // How often the average wave executes each block.
  virtual const IndexVector<BlockId, double>& visits() const = 0;
  // Whether any of that rests on guessed data.
  virtual bool guesses_branches() const { return false; }
  // Fails if the schedule cannot be compiled or run.
  virtual absl::StatusOr<ScheduleCost> evaluate(const Schedule& schedule, Depth depth) = 0;
  // Whether `faster` still wins when the model's estimates and guesses are perturbed.
  // The reruns have seeds that nothing else uses, not even `--noise`.
  virtual bool survives_noise(const Schedule& faster, const Schedule& slower, int reruns) = 0;

  // The loops whose steady state can be timed, at about the occupancy of `start`.
  virtual std::vector<HotLoop> hot_loops(const Schedule& /*start*/) { return {}; }
  // Costs about a hundredth of a launch, and does not check the schedule.
  virtual absl::StatusOr<TripCost> time_trip(const Schedule&, const TripQuery&) {
    return error("no loop is hot");
  }
  // Whether the kernel is finished code that keeps its registers.
  virtual bool keeps_registers() const { return false; }
  // The levels of IssueHint::priority. 0 if the code takes no hints at all.
  virtual int priorities() const { return 0; }
};

}  // namespace bench_sched
