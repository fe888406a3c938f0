// Runs a launch again with a suspected cause taken away, or with its instructions in another order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "bench/explain/explain.h"

namespace bench_sched {

// By default, those of the run itself.
struct Conditions {
  std::optional<Footprint> footprint;  // It decides the waves, whatever the program needs.
  bool spills = true;
  bool copies = true;  // Between registers.
  bool register_conflicts = true;
  bool shared_conflicts = true;
  // The two kinds of Schedule::hints.
  bool priorities = true;
  bool early_waits = true;
  // A bit for each cache that is too large to evict much: L1, and then Memory::levels.
  uint32_t large_caches = 0;
  bool our_back_end = false;  // A vendor's code gets our waits, and our registers if it may.
};

struct Experiment : Simulation {
  double spilled = 0;  // The registers that the mean wave stores and reloads.
};

class Experimenter {
 public:
  // `run` must outlive it.
  explicit Experimenter(const ExplainedRun& run) : run_(run) {}

  const ExplainedRun& subject() const { return run_; }
  // How many copies between registers the mean wave makes, of those that Conditions removes.
  double copies() const;

  // It may fail().
  Experiment run(const Conditions& conditions);
  // Another order always gets our back end. It fails unless the checker accepts the order.
  absl::StatusOr<Experiment> run(const Order& order, const Conditions& conditions);
  // The checked schedule of another run of the same kernel, under this run's register cap.
  absl::StatusOr<Experiment> run_like(Schedule other, const Conditions& conditions);

 private:
  Program compile(const Schedule* other, const Conditions& conditions) const;
  Experiment simulate_with(const Program& program, const Conditions& conditions);
  const LaunchProfile& profile_for(uint32_t large_caches);

  const ExplainedRun& run_;
  // The launch on a chip with large caches.
  uint32_t large_caches_ = 0;
  std::unique_ptr<Target> large_target_;
  std::optional<ProfiledKernel> on_large_target_;
};

}  // namespace bench_sched
