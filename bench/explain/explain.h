// Finds out why a kernel runs as it does. Stall shares alone mislead: waves also stall when a
// resource is saturated, and stall no longer when occupancy is too low. So each suspected cause is
// tested by simulating the launch without it.
#pragma once

#include <memory>
#include <optional>

#include "bench/run/runner.h"
#include "reports/explain/explain.h"
#include "sim/observers/loop_profile.h"

namespace bench_sched {

// Analyses a measured outcome, which must have kept its schedule and must outlive this object.
class ExplainedRun {
 public:
  // Every member may fail().
  ExplainedRun(const Outcome& outcome, Fidelity fidelity);

  const Result& result() const { return outcome_.result; }
  const ProfiledKernel& profiled() const { return *outcome_.scheduled.profiled; }
  // The kernel's, with a cache of traces for the experiments.
  const LaunchProfile& profile() const { return profile_; }
  const SchedResult& scheduled() const { return outcome_.scheduled; }
  Fidelity fidelity() const { return fidelity_; }
  const Order& order() const { return outcome_.scheduled.schedule.order; }
  // The kernel as it was scheduled, still in SSA form.
  const Kernel& kernel() const { return kernel_; }
  // The instruction of the input that `id` of kernel() computes again, or else `id` itself.
  InstId original_of(InstId id) const { return originals_[id]; }
  const Program& program() const { return program_; }
  const Simulation& simulation() const { return simulation_; }
  const IndexVector<InstId, InstructionCost>& costs() const { return costs_; }
  const IndexVector<InstId, MemoryTally>& tallies() const { return tallies_; }
  const LoopProfile& loops() const { return loops_; }
  const std::vector<LoopFacts>& hot_loops() const { return hot_loops_; }
  const MemoryFacts& memory() const { return memory_; }
  bool spills() const { return result().spills + result().fills > 0; }
  Footprint footprint() const { return footprint_of(profiled().profile, program_); }

  Explanation explain() const;

 private:
  std::string cap_source() const;
  Cause find_cause(const Explanation& facts) const;

  const Outcome& outcome_;
  const Fidelity fidelity_;
  std::shared_ptr<TraceCache> traces_;
  LaunchProfile profile_;
  Kernel kernel_;
  IndexVector<InstId, InstId> originals_;
  Program program_;
  Simulation simulation_;
  IndexVector<InstId, InstructionCost> costs_;
  IndexVector<InstId, MemoryTally> tallies_;
  LoopProfile loops_;
  std::vector<LoopFacts> hot_loops_;
  MemoryFacts memory_;
};

// The index in `uses` of the resource that is nearly always busy, if one is.
std::optional<size_t> find_bottleneck(const Simulation& simulation);

// A phrase that completes "wait for ...".
const char* describe(Stall stall);

Site site_of(const Kernel& code, InstId id);

// For each instruction, the last one of its block to write one of its sources.
IndexVector<InstId, InstId> find_producers(const Kernel& code);
// What `held` waited for. No scoreboard names that for a stall count, so its producer is blamed.
InstId awaited_by(const ExplainedRun& run, const IndexVector<InstId, InstId>& producers,
                  InstId held, const Wait& wait);
// The names of the units that could take an instruction of the program.
std::string units_of(const ExplainedRun& run, InstId id);

// "kernel on target, scheduled by ...", with the variant if there is one.
std::string title_of(const Result& result);

absl::StatusOr<Timeline> make_timeline(const ProfiledKernel& profiled, const Program& program,
                                       std::string title, int64_t limit);

// Both may fail(). The first gives only Difference::parts, and takes far fewer simulations.
std::vector<Difference::Part> find_parts(const ExplainedRun& a, const ExplainedRun& b);
Difference find_difference(const ExplainedRun& a, const ExplainedRun& b);

}  // namespace bench_sched
