// Times a schedule on the steady state of each of the kernel's hot loops.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/scheduler_backend.h"
#include "schedulers/cost_oracle.h"
#include "sim/steady_state.h"

namespace bench_sched {

class LoopTimer {
 public:
  // `start` decides how many groups are traced. The kernel must outlive the timer.
  LoopTimer(const ProfiledKernel& profiled, const Program& start,
            std::optional<PostRaScheduler> post_ra);

  const std::vector<HotLoop>& loops() const { return loops_; }
  // The schedule must be legal. Nothing here checks it.
  absl::StatusOr<TripCost> time(const Schedule& schedule, const TripQuery& query);

 private:
  struct Compiled {
    Schedule schedule;
    size_t loop;
  };

  absl::Status compile(const Schedule& schedule, size_t loop);
  void place_in_own_registers(const Schedule& schedule, const HotLoop& loop);

  const ProfiledKernel& profiled_;
  const std::optional<PostRaScheduler> post_ra_;
  std::vector<HotLoop> loops_;
  std::vector<std::unique_ptr<const SteadyState>> states_;  // One for each loop.
  Rehearsal rehearsal_;
  Program program_;
  std::optional<Compiled> last_;  // What `program_` was made of. It is often timed several times.
};

class Profiler;

// Instructions that the back end added are left out, since a scheduler cannot move them.
std::vector<StallSite> find_stall_sites(const Kernel& kernel, const Profiler& profiler);

}  // namespace bench_sched
