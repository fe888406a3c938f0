// Runs programs on the model. Prepare a launch once; then simulate each scheduler's program on it.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/launch.h"
#include "ir/program.h"
#include "sim/core/resource.h"
#include "sim/fidelity.h"
#include "sim/launch/launch_profile.h"
#include "sim/memory/traffic.h"
#include "sim/stall.h"
#include "targets/occupancy.h"

namespace bench_sched {

// Covers the importers, the allocator and the simulator: raise it whenever their numbers change.
inline constexpr int kModelVersion = 5;

class Observer;

Footprint footprint_of(const LaunchProfile& profile, const Program& program);

struct SimulationOptions {
  Fidelity fidelity;
  bool timings = false;  // Measure path_us and simulate_us.
  // Overrides a group's footprint, to find out what a higher occupancy would gain.
  std::optional<Footprint> footprint;
  // Without these, the banks of registers and of shared memory never conflict.
  bool register_conflicts = true;
  bool shared_conflicts = true;
  Observer* observer = nullptr;  // Sees the instructions that `simulated` counts.
  int64_t glance = 0;   // If not 0, only a rough figure is wanted, from about so many instructions.
  bool latency = true;  // Whether to find Simulation::latency, which takes a run of its own.
};

struct Simulation {
  Occupancy occupancy;
  int64_t cycles = 0;  // The whole launch on the whole chip.
  // Nine times in ten, the figure of a run of all cores is within this many cycles.
  int64_t cycles_error = 0;
  double clock_mhz = 0;     // The mean clock that the chip sustains under this load.
  int64_t lower_bound = 0;  // Cycles that no order can beat.
  int64_t latency = 0;      // One group alone on a core.
  int64_t simulated = 0;    // Wave instructions stepped through for `cycles`.
  // In the simulated part, every cycle of every resident wave is an issue or one of the stalls.
  int64_t wave_cycles = 0;
  PerStall<int64_t> stalls;
  ResourceUses uses;  // Over `cycles`. The first is the issue port.
  Traffic traffic;
  int64_t dram_bytes = 0;
  // Each is empty if nothing was read from that cache.
  std::optional<double> l1_hit_rate;
  std::optional<double> mid_hit_rate;
  std::optional<double> l2_hit_rate;
  std::optional<double> l3_hit_rate;
  double path_us = 0;
  double simulate_us = 0;
};

// Fails if a group does not fit on a core.
absl::StatusOr<Simulation> simulate(const LaunchProfile& profile, const Program& program,
                                    const SimulationOptions& options = {});

// Runs the first group, alone on a core.
absl::Status observe_group(const LaunchProfile& profile, const Program& program,
                           Observer& observer);

// Runs one core's share of the grid, and cuts it short after `instructions`.
absl::Status observe_start(const LaunchProfile& profile, const Program& program,
                           int64_t instructions, Observer& observer);

}  // namespace bench_sched
