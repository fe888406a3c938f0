// The changes that `search` tries on a schedule, and how it chooses among them.
#pragma once

#include <string>
#include <vector>

#include "schedulers/cost_oracle.h"
#include "schedulers/dag/bounded_list.h"
#include "schedulers/registry.h"
#include "support/hash.h"

namespace bench_sched {

// A heuristic's schedule, which the search starts from or borrows blocks from.
struct SeedSchedule {
  ChosenScheduler scheduler;
  Schedule schedule;
};

struct Move {
  Schedule schedule;
  std::string text;  // A description for `explain`. Empty if no move was found.
};

class MoveGenerator {
 public:
  enum class Aim : uint8_t { Cycles, Registers };

  // The regions are those of the problem's kernel.
  MoveGenerator(const SchedProblem& problem, std::vector<RegionSchedule> regions,
                const std::vector<SeedSchedule>& seeds, uint64_t seed);

  // Proposes a change to `from`, favouring the places where its cost arises. `from` may have moves
  // between blocks, and the change may add some.
  Move propose(const Schedule& from, const ScheduleCost& score, Aim aim);

 private:
  bool adopt(const std::vector<CodeMove>& moves);
  void index_nodes();
  SchedProblem moved_problem() const { return problem_.with(moved_ ? *moved_ : problem_.kernel); }
  Move changed(std::string text) const { return {*from_, std::move(text)}; }

  RegionSchedule* draw_region();
  void read(RegionSchedule& region, const Order& order) const;
  BoundedListOptions draw_options(int registers);
  int draw_cap();

  std::string copy_from_seed(RegionSchedule& region);
  std::string hide_latency(RegionSchedule& region);
  std::string reduce_pressure(RegionSchedule& region);
  std::string move_one_node(RegionSchedule& region);
  Move in_region(std::string (MoveGenerator::*edit)(RegionSchedule&));
  Move shorten_wait();
  Move hide_latency_everywhere();
  Move change_cap();
  Move cross_blocks();

  const SchedProblem& problem_;
  const RegisterBudget budget_;
  const bool crosses_blocks_;  // Whether there are other blocks, and registers are free to change.
  std::vector<CodeMove> moves_;
  std::optional<Kernel> moved_;          // The kernel with those moves, once there have been any.
  std::vector<RegionSchedule> regions_;  // Of that kernel.
  const std::vector<SeedSchedule>& seeds_;
  Random random_;
  IndexVector<InstId, std::pair<RegionSchedule*, NodeId>> node_of_;  // Null if it cannot move.

  // The arguments of the current call of propose().
  const Schedule* from_ = nullptr;
  const ScheduleCost* score_ = nullptr;
  Aim aim_ = Aim::Cycles;
};

}  // namespace bench_sched
