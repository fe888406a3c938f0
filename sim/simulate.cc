#include "sim/simulate.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "ir/async.h"
#include "sim/chip/estimate.h"
#include "support/clock.h"
#include "support/math.h"

namespace bench_sched {
namespace {

// A program, ready for the cores.
struct LoadedProgram {
  LoadedProgram(const LaunchProfile& profile, const Program& program, const Footprint& footprint)
      : bound(*profile.bound),
        decoded(program, bound.slice(), bound.target()),
        traces(profile.traces.lock()) {
    const Target& target = bound.target();
    ok_or_fail(with_place(check_fits(target, footprint), program.code.loc()));
    fit = occupancy(target, footprint);
    const uint64_t room = uint64_t{1} * fit.groups * target.cores;
    if (has_barrier(program.code, BarrierScope::Grid) && bound.launch().grid.count() > room) {
      fail_at(program.code.loc(), "its groups all meet at a barrier, but only ", room, " of the ",
              bound.launch().grid.count(), " fit on the chip at once");
    }
    setup.resident = fit.groups;
    setup.shared_bytes = fit.groups * round_up(footprint.shared_bytes + target.shared_reserved,
                                               target.shared_granule);
    setup.traces = traces.get();
  }

  const BoundSlice& bound;
  DecodedProgram decoded;
  const std::shared_ptr<TraceCache> traces;
  Occupancy fit;
  CoreSetup setup;
};

void note_traffic(const Memory& memory, const Traffic& traffic, Simulation& result) {
  result.traffic = traffic;
  result.dram_bytes = std::max<int64_t>(std::llround(traffic.dram_bytes), 0);
  result.l1_hit_rate = traffic.l1.hit_rate();
  CacheReads l2;  // A hit in its far part is a hit too.
  for (size_t i = 0; i < memory.levels.size(); ++i) {
    const CacheReads& reads = traffic.levels[i];
    switch (memory.levels[i].kind) {
      case CacheLevel::Kind::Mid: result.mid_hit_rate = reads.hit_rate(); break;
      case CacheLevel::Kind::L2: l2 = reads; break;
      case CacheLevel::Kind::FarL2: l2.missed = reads.missed; break;
      case CacheLevel::Kind::Last: result.l3_hit_rate = reads.hit_rate(); break;
    }
  }
  result.l2_hit_rate = l2.hit_rate();
}

// A chip at its power limit pays for the energy of each product with time. So the cycles in which
// the matrix units work pass at their own, lower clock.
double sustained_clock_mhz(const Target& target, const Simulation& run) {
  double busy = 0;
  for (const TimingClass timing :
       {TimingClass::Matrix, TimingClass::AsyncMatrix, TimingClass::TensorProduct}) {
    const std::vector<int>& units = target.timings[timing].units;
    if (units.empty() || run.cycles == 0) continue;
    const auto use =
        std::ranges::find(run.uses, target.units[units[0]].name + " unit", &ResourceUse::name);
    if (use != run.uses.end()) busy = std::clamp(use->cycles / double(run.cycles), busy, 1.0);
  }
  return target.clock_mhz / (1 + busy * (target.clock_mhz / target.matrix_clock_mhz - 1));
}

Simulation run_launch(const LaunchProfile& profile, const Program& program,
                      const SimulationOptions& options) {
  using Wall = std::chrono::steady_clock;
  LoadedProgram loaded(profile, program,
                       options.footprint.value_or(footprint_of(profile, program)));
  loaded.setup.shared_conflicts = options.shared_conflicts;
  if (!options.register_conflicts) {
    for (DecodedInst& record : loaded.decoded.records) record.bank_reads = {};
  }
  CoreSetup setup = loaded.setup;
  setup.observer = options.observer;
  setup.time_traces = options.timings;
  const double cpu_start = options.timings ? thread_cpu_us() : 0;
  const Wall::time_point wall_start = Wall::now();
  Estimator estimator(loaded.bound, *profile.study, loaded.decoded, setup);
  const auto [launch, chance, deviation] = options.glance > 0
                                               ? LaunchEstimate{estimator.glance(options.glance)}
                                               : estimator.estimate(options.fidelity);

  const SimulatedPart& part = estimator.simulated();
  Simulation result = {.occupancy = loaded.fit,
                       .cycles_error = std::llround(std::hypot(chance, launch.doubt)),
                       .lower_bound = static_cast<int64_t>(launch.least + 1e-6),
                       .simulated = part.issued,
                       .wave_cycles = std::max<int64_t>(part.wave_cycles, 0),
                       .uses = launch.uses};
  // An atypical sample must not push the estimate below the lower bound.
  result.cycles = std::max<int64_t>(std::llround(launch.cycles), result.lower_bound);
  result.clock_mhz = sustained_clock_mhz(loaded.bound.target(), result);
  for (const Stall stall : all_of_enum<Stall>())
    result.stalls[stall] = std::max<int64_t>(part.stalls[stall], 0);
  note_traffic(*loaded.bound.target().memory, launch.traffic, result);
  if (options.timings) {
    // Reading the CPU clock costs more than tracing most chunks, so the CPU time is split in the
    // same ratio as the wall time.
    const double cpu = thread_cpu_us() - cpu_start;
    const Wall::duration wall = std::max(Wall::now() - wall_start, Wall::duration(1));
    result.path_us = cpu * double(part.tracing_time.count()) / double(wall.count());
    result.simulate_us = cpu - result.path_us;
  }
  if (!options.latency) return result;
  Estimator alone(loaded.bound, *profile.study, loaded.decoded, loaded.setup);
  result.latency = loaded.bound.launch().grid.count() == 1
                       ? result.cycles
                       : std::llround(alone.first_group(!options.fidelity.is_whole()).cycles);
  return result;
}

absl::Status observe(const LaunchProfile& profile, const Program& program, Observer& observer,
                     std::optional<int64_t> instructions) {
  return catch_failure([&] {
           LoadedProgram loaded(profile, program, footprint_of(profile, program));
           loaded.setup.observer = &observer;
           Estimator estimator(loaded.bound, *profile.study, loaded.decoded, loaded.setup);
           return instructions ? estimator.start_of_core(*instructions)
                               : estimator.first_group(false);
         })
      .status();
}

}  // namespace

Footprint footprint_of(const LaunchProfile& profile, const Program& program) {
  const Launch& launch = profile.bound->launch();
  const Target& target = profile.bound->target();
  const auto threads = static_cast<int64_t>(launch.block.count());
  return {threads,
          most_requested_registers(program.code) > 0
              ? pooled_registers(program.code, target, threads)
              : std::max<int>(vector_footprint(target, program.registers),
                              program.code.granted_registers),
          program.registers[RegFile::Uniform],
          int64_t{program.code.shared_bytes} + launch.dynamic_shared,
          has_barriers(program.code),
          program.code.declared.tensor_columns};
}

absl::StatusOr<Simulation> simulate(const LaunchProfile& profile, const Program& program,
                                    const SimulationOptions& options) {
  return catch_failure([&] { return run_launch(profile, program, options); });
}

absl::Status observe_group(const LaunchProfile& profile, const Program& program,
                           Observer& observer) {
  return observe(profile, program, observer, std::nullopt);
}

absl::Status observe_start(const LaunchProfile& profile, const Program& program,
                           int64_t instructions, Observer& observer) {
  return observe(profile, program, observer, instructions);
}

}  // namespace bench_sched
