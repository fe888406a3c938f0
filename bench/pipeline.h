// The stages from an imported kernel to a result, in the order in which they run.
#pragma once

#include <optional>

#include "ir/program.h"
#include "reports/result.h"
#include "schedulers/registry.h"
#include "sim/simulate.h"

namespace bench_sched {

// One launch of a kernel on a target: all that its schedulers share. It stays where it is, since
// `work` refers to `kernel`.
struct Trial {
  Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // `max_registers` overrides the limit that the kernel declares.
  absl::Status prepare(Kernel input, const Target& on, const LaunchRequest& request,
                       std::optional<int> max_registers);
  // Finds what the waves do, which only simulation needs.
  absl::Status evaluate();

  Kernel kernel;
  const Target* target = nullptr;
  Launch launch;
  int register_cap = 0;
  Work work;
  double evaluate_us = 0;
};

// Checks the order. The schedule's register cap is always set, to the one in force.
absl::StatusOr<Schedule> schedule_trial(const Trial& trial, const ChosenScheduler& scheduler);

// Checks the program.
absl::StatusOr<Program> compile_trial(const Trial& trial, const Schedule& schedule);

// Schedules, compiles and simulates an evaluated trial, and fills in the figures of `result`.
absl::Status measure(const Trial& trial, const ChosenScheduler& scheduler,
                     const SimulationOptions& options, Result& result);

}  // namespace bench_sched
