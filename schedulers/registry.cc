#include "schedulers/registry.h"

#include <algorithm>

#include "support/text.h"

namespace bench_sched {

// Declares a scheduler's function and lists it, so that a scheduler needs no header.
#define ADD_SCHEDULER(function) \
  extern Scheduler function();  \
  all.push_back((function)())

const std::vector<Scheduler>& builtin_schedulers() {
  static const std::vector<Scheduler> schedulers = [] {
    std::vector<Scheduler> all;
    ADD_SCHEDULER(source_scheduler);
    ADD_SCHEDULER(critical_path_scheduler);
    ADD_SCHEDULER(nak_scheduler);
    ADD_SCHEDULER(sethi_ullman_scheduler);
    ADD_SCHEDULER(max_occupancy_scheduler);
    ADD_SCHEDULER(max_ilp_scheduler);
    ADD_SCHEDULER(min_reg_scheduler);
    ADD_SCHEDULER(try_fit_scheduler);
    ADD_SCHEDULER(hoist_loads_scheduler);
    ADD_SCHEDULER(goodman_hsu_scheduler);
    ADD_SCHEDULER(balanced_scheduler);
    ADD_SCHEDULER(sink_scheduler);
    ADD_SCHEDULER(interleave_scheduler);
    ADD_SCHEDULER(random_scheduler);
    ADD_SCHEDULER(optimal_scheduler);
    ADD_SCHEDULER(search_scheduler);
    return all;
  }();
  return schedulers;
}

absl::StatusOr<std::vector<ChosenScheduler>> choose_schedulers(string_view list,
                                                               absl::Span<const Scheduler> added) {
  constexpr char kAll[] = "all";
  std::vector<ChosenScheduler> chosen;
  const auto choose = [&](const Scheduler& scheduler, string_view choice) {
    ASSIGN_OR_RETURN(Options options, Options::parse(choice, scheduler.options));
    if (std::ranges::count(chosen, options.key(), &ChosenScheduler::key) == 0) {
      chosen.push_back({scheduler, std::move(options)});
    }
    return absl::OkStatus();
  };

  std::vector<Scheduler> schedulers = builtin_schedulers();
  schedulers.insert(schedulers.end(), added.begin(), added.end());
  for (const string_view choice : split_unquoted(list, ',')) {
    const string_view name = choice_name(choice);
    const auto found = std::ranges::find(schedulers, std::string(name), &Scheduler::name);
    if (found != schedulers.end()) {
      RETURN_IF_ERROR(choose(*found, choice));
    } else if (choice == kAll) {
      for (const Scheduler& scheduler : schedulers) {
        if (scheduler.in_all) RETURN_IF_ERROR(choose(scheduler, scheduler.name));
      }
    } else if (name == kAll) {
      return error("'all' takes no options; list the scheduler that has them beside it");
    } else {
      std::vector<std::string> known = {kAll};
      for (const Scheduler& scheduler : schedulers) known.push_back(scheduler.name);
      return unknown_name("scheduler", name, known);
    }
  }
  if (chosen.empty()) return error("no scheduler is named; 'all' chooses every one");
  return chosen;
}

}  // namespace bench_sched
