#include "bench/pipeline.h"

#include <algorithm>
#include <string_view>

#include "codegen/checker.h"
#include "codegen/compile.h"
#include "sim/defaults.h"
#include "support/clock.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

// reports/ may not include sim/, so each has its list of stalls.
static_assert(std::ranges::equal(all_of_enum<Stall>(), kStallCauses,
                                 [](Stall stall, const char* cause) {
                                   return std::string_view(name_of(stall)) == cause;
                                 }));

// What a group needs whatever its schedule.
Footprint least_footprint(const Trial& trial) {
  return {.threads = static_cast<int64_t>(trial.launch.block.count()),
          .registers = 1,
          .shared_bytes = int64_t{trial.kernel.shared_bytes} + trial.launch.dynamic_shared};
}

int find_register_cap(const Trial& trial, std::optional<int> max_registers) {
  const Target& target = *trial.target;
  const Declared& declared = trial.kernel.declared;
  // The code must serve the largest group that the kernel declares, not only this launch's.
  const int64_t threads = std::max<int64_t>(
      trial.launch.block.count(), std::min<int64_t>(declared.max_threads, target.max_threads));
  // A number of groups that no register count can reach is ignored, as ptxas ignores it.
  const int64_t most_groups = occupancy(target, {.threads = threads, .registers = 1}).groups;
  const int groups =
      declared.min_groups > 1 && declared.min_groups <= most_groups ? declared.min_groups : 1;
  const int cap = std::min(target.max_registers(), group_register_limit(target, threads, groups));
  if (max_registers) return std::min(cap, *max_registers);
  return declared.max_registers > 0 ? std::min<int64_t>(cap, declared.max_registers) : cap;
}

// Says whose fault it is, after the place with which the message begins.
absl::Status blame(const absl::Status& status, string_view culprit) {
  return status.ok() ? status : error(status.message(), " (the checker refused ", culprit, ")");
}

void count_code(const Program& program, const Work& work, Result& result) {
  const Kernel& code = program.code;
  for (const BlockId block : code.blocks.ids()) {
    const double visits = work.visits[block];
    for (const InstId id : code[block].instructions) {
      const Instruction& inst = code[id];
      const TimingClass timing = info(inst.opcode).timing;
      if (timing == TimingClass::Free) continue;
      ++result.instructions;
      result.executed += visits;
      result.unknown_opcodes += timing == TimingClass::Fallback;
      if (inst.opcode != Opcode::Spill && inst.opcode != Opcode::Fill) continue;
      const int words = inst.accesses.front().size / sizeof(uint32_t);
      const bool spill = inst.opcode == Opcode::Spill;
      (spill ? result.spills : result.fills) += words;
      (spill ? result.executed_spills : result.executed_fills) += visits * words;
    }
  }
  result.registers = program.registers[RegFile::Vector];
  result.uniform_registers = program.registers[RegFile::Uniform];
  result.peak_live = program.peak_live;
  result.register_spills = program.register_spills;
}

void record_simulation(const Trial& trial, const Simulation& simulation, Result& result) {
  result.cycles = simulation.cycles;
  result.time_us = simulation.cycles / trial.target->clock_mhz;
  result.latency = simulation.latency;
  result.waves = simulation.occupancy.waves;
  result.waves_per_simd = simulation.occupancy.waves_per_simd;
  result.limited_by = name_of(simulation.occupancy.limited_by);
  const double wave_cycles = std::max<int64_t>(simulation.wave_cycles, 1);
  std::ranges::transform(simulation.stalls, result.stalls,
                         [&](int64_t cycles) { return cycles / wave_cycles; });
  result.coverage = trial.work.coverage;
  result.guessed = trial.work.guessed;
  result.guessed_addresses = trial.work.guessed_addresses;
  result.simulated = simulation.simulated;
  result.path_us = trial.evaluate_us + simulation.path_us;
  result.simulate_us = simulation.simulate_us;
}

// The checker's time is not the scheduler's, so `schedule_us` leaves it out.
absl::StatusOr<Schedule> timed_schedule(const Trial& trial, const ChosenScheduler& scheduler,
                                        double& schedule_us) {
  const Footprint group = least_footprint(trial);
  const double start = thread_cpu_us();
  ASSIGN_OR_RETURN(Schedule schedule,
                   scheduler.run({trial.kernel, *trial.target, trial.register_cap, group.threads,
                                  group.shared_bytes, trial.launch.seed}));
  schedule_us = thread_cpu_us() - start;
  RETURN_IF_ERROR(blame(check_order(trial.kernel, schedule.order),
                        absl::StrCat("the order from ", scheduler.key())));
  schedule.register_cap =
      std::min(trial.register_cap, schedule.register_cap.value_or(trial.register_cap));
  return schedule;
}

}  // namespace

absl::Status Trial::prepare(Kernel input, const Target& on, const LaunchRequest& request,
                            std::optional<int> max_registers) {
  target = &on;
  ASSIGN_OR_RETURN(kernel, legalize(std::move(input), on));
  ASSIGN_OR_RETURN(launch, resolve_launch(kernel, on, request));
  RETURN_IF_ERROR(check_fits(on, least_footprint(*this)));
  register_cap = find_register_cap(*this, max_registers);
  return absl::OkStatus();
}

absl::Status Trial::evaluate() {
  const double start = thread_cpu_us();
  ASSIGN_OR_RETURN(work, prepare_work(kernel, *target, launch));
  evaluate_us = thread_cpu_us() - start;
  return absl::OkStatus();
}

absl::StatusOr<Schedule> schedule_trial(const Trial& trial, const ChosenScheduler& scheduler) {
  double schedule_us = 0;
  return timed_schedule(trial, scheduler, schedule_us);
}

absl::StatusOr<Program> compile_trial(const Trial& trial, const Schedule& schedule) {
  const int cap = *schedule.register_cap;
  ASSIGN_OR_RETURN(Program program, compile(trial.kernel, schedule.order, *trial.target, cap));
  RETURN_IF_ERROR(
      blame(check_program(trial.kernel, program, *trial.target, cap), "the allocated program"));
  return program;
}

absl::Status measure(const Trial& trial, const ChosenScheduler& scheduler,
                     const SimulationOptions& options, Result& result) {
  ASSIGN_OR_RETURN(const Schedule schedule, timed_schedule(trial, scheduler, result.schedule_us));
  result.register_cap = *schedule.register_cap;
  ASSIGN_OR_RETURN(const Program program, compile_trial(trial, schedule));
  ASSIGN_OR_RETURN(const Simulation simulation, simulate(trial.work, program, options));
  count_code(program, trial.work, result);
  record_simulation(trial, simulation, result);
  return absl::OkStatus();
}

}  // namespace bench_sched
