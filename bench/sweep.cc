#include "bench/sweep.h"

#include <algorithm>
#include <set>

#include "reports/result.h"
#include "support/text.h"

namespace bench_sched {
namespace {

const Scheduler* find_scheduler(string_view name, absl::Span<const Scheduler> known) {
  const auto* found = std::ranges::find(known, std::string(name), &Scheduler::name);
  return found == known.end() ? nullptr : found;
}

// The option of which `word` is one more value: the last of `choice`. Null if it begins a choice.
const OptionSpec* continued_option(const std::vector<Axis>& choice, string_view word,
                                   absl::Span<const Scheduler> known) {
  if (choice.size() < 2 || word == "all" || find_scheduler(word, known) != nullptr) return nullptr;
  const Scheduler* scheduler = find_scheduler(choice.front().front(), known);
  if (scheduler == nullptr) return nullptr;
  const bool numeric = parse_real(word) || parse_integer(word) || word == "true" || word == "false";
  for (const OptionSpec& option : scheduler->options) {
    if (choice.back().front().starts_with(option.name + "=") && (numeric || option.is_text())) {
      return &option;
    }
  }
  return nullptr;
}

// An option that takes one of a few names takes "all" for every one.
void spell_out_all(std::vector<Axis>& choice, absl::Span<const Scheduler> known) {
  const Scheduler* scheduler = find_scheduler(choice.front().front(), known);
  if (scheduler == nullptr) return;
  for (const OptionSpec& option : scheduler->options) {
    Axis every;
    for (const std::string& name : option.allowed)
      every.push_back(absl::StrCat(option.name, "=", name));
    if (!every.empty()) std::ranges::replace(choice, Axis{option.name + "=all"}, every);
  }
}

}  // namespace

absl::StatusOr<std::vector<SweepPoint>> sweep_points(absl::Span<const Axis> axes) {
  std::vector<SweepPoint> points(1);
  for (Axis axis : axes) {
    std::set<std::string> seen;
    std::erase_if(axis, [&](const std::string& item) { return !seen.insert(item).second; });
    if (points.size() * axis.size() > kMaxSweepPoints) {
      return error("a sweep may have at most ", kMaxSweepPoints, " combinations of values");
    }
    for (const SweepPoint& shorter : std::exchange(points, {})) {
      for (const std::string& item : axis) {
        SweepPoint& point = points.emplace_back(shorter);
        point.items.push_back(item);
        if (axis.size() > 1) point.name = join_words({point.name, item});
      }
    }
  }
  return points;
}

absl::StatusOr<std::vector<SweepPoint>> sweep_schedulers(string_view list,
                                                         absl::Span<const Scheduler> known) {
  std::vector<std::vector<Axis>> choices(1);
  for (const string_view word : split_unquoted(list, ',')) {
    const std::vector<string_view> items = split_unquoted(word, ':');
    if (items.empty()) return error("--scheduler: a name is missing in ", quoted(list));
    if (const OptionSpec* option = continued_option(choices.back(), items.front(), known)) {
      choices.back().back().push_back(absl::StrCat(option->name, "=", items.front()));
    } else {
      choices.push_back({{std::string(items.front())}});
    }
    for (size_t i = 1; i < items.size(); ++i) choices.back().push_back({std::string(items[i])});
  }
  std::vector<SweepPoint> all;
  for (size_t i = 1; i < choices.size(); ++i) {
    spell_out_all(choices[i], known);
    ASSIGN_OR_RETURN(const std::vector<SweepPoint> points, sweep_points(choices[i]));
    all.insert(all.end(), points.begin(), points.end());
  }
  return all;
}

}  // namespace bench_sched
