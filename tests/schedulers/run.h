// Runs a scheduler by name.
#pragma once

#include <absl/strings/str_join.h>

#include <string>

#include "schedulers/registry.h"

namespace bench_sched {

inline Order run_scheduler(string_view choice, const Kernel& kernel, const Target& target,
                           int cap) {
  const ChosenScheduler chosen = value_or_fail(choose_schedulers(choice)).at(0);
  return value_or_fail(chosen.run({kernel, target, cap, 64, 0, 0})).order;
}

// As "0 2 1".
inline std::string numbers(const std::vector<InstId>& order) {
  return absl::StrJoin(order, " ",
                       [](std::string* out, InstId id) { absl::StrAppend(out, id.index); });
}

inline std::string entry_order(string_view choice, const Kernel& kernel, const Target& target,
                               int cap = 255) {
  return numbers(run_scheduler(choice, kernel, target, cap)[kEntry]);
}

}  // namespace bench_sched
