// Carries out a plan on many threads. What it returns does not depend on their number.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/console.h"
#include "bench/pipeline.h"
#include "bench/plan.h"

namespace bench_sched {

// What became of one trial under one scheduler.
struct Outcome {
  Result result;
  std::string text;  // For `deliver`, if the action makes any.
};

// What a command does with each trial.
struct Action {
  bool evaluate = true;  // Whether `apply` needs the trial's work.
  bool exact = false;    // For the launch's hash.
  // Called from many threads at once. The outcome already has its key and its launch.
  std::function<absl::Status(const Trial&, const ChosenScheduler&, Outcome&)> apply;
  // If set, called when a job ends with the texts of all its outcomes, by one thread at a time.
  std::function<void(const Job&, std::string text)> deliver;
};

// A result for every request, kernel, target and scheduler, in that order, each with a key of its
// own. Reports each failure and warning. Fails itself only if the plan chooses no kernel at all.
absl::StatusOr<std::vector<Result>> run_plan(const Plan& plan, const Action& action,
                                             Console& console);

}  // namespace bench_sched
