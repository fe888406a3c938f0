// The schedulers that can be chosen by name.
#pragma once

#include <string>
#include <vector>

#include "schedulers/scheduler.h"

namespace bench_sched {

const std::vector<Scheduler>& builtin_schedulers();

struct ChosenScheduler {
  const Scheduler* scheduler;
  Options options;

  const std::string& key() const { return options.key(); }
  absl::StatusOr<Schedule> run(const Problem& problem) const {
    return scheduler->schedule(problem, options);
  }
};

// Reads "a,b:option=value,all". A choice that is repeated counts once.
absl::StatusOr<std::vector<ChosenScheduler>> choose_schedulers(string_view list);

}  // namespace bench_sched
