#include "reports/explain/loops.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>

#include "reports/explain/explain.h"
#include "reports/explain/text.h"

namespace bench_sched {
namespace explain_text {
namespace {

using absl::StrCat;
using LoopRuns = absl::Span<const LoopFacts* const>;

// Smaller bounds and waits than this share of an iteration are left off the screen.
constexpr double kSlightShare = 0.02;

// "12", or "12 -> 20" for two runs.
std::string in_each(LoopRuns runs, const std::function<std::string(const LoopFacts&)>& say) {
  Lines texts;
  for (const LoopFacts* loop : runs) texts.push_back(say(*loop));
  return texts.front() == texts.back() ? texts.front() : absl::StrJoin(texts, " -> ");
}

std::string figure_in_each(LoopRuns runs, double LoopFacts::* figure) {
  return in_each(runs, [&](const LoopFacts& loop) { return amount_text(loop.*figure); });
}

// The items of all runs with the largest weights, one for each key.
template <typename Item, typename Key, typename Weight>
std::vector<const Item*> largest(LoopRuns runs, std::vector<Item> LoopFacts::* items, Key key,
                                 Weight weight) {
  std::vector<std::pair<double, const Item*>> all;
  for (const LoopFacts* loop : runs) {
    for (const Item& item : loop->*items) {
      if (item.cycles >= kSlightShare * loop->cycles) all.emplace_back(weight(item), &item);
    }
  }
  std::ranges::stable_sort(all, std::greater(), [](const auto& it) { return it.first; });
  std::vector<const Item*> chosen;
  for (const auto& each : all) {
    const auto is_alike = [&](const Item* other) { return key(*other) == key(*each.second); };
    if (chosen.size() < kListed && std::ranges::none_of(chosen, is_alike))
      chosen.push_back(each.second);
  }
  return chosen;
}

std::string bounds_table(LoopRuns runs, const LoopFacts& named) {
  const auto name = [](const LoopFacts::Bound& bound) { return bound.name; };
  Lines names;
  for (const auto* bound :
       largest(runs, &LoopFacts::bounds, name, std::mem_fn(&LoopFacts::Bound::cycles)))
    names.push_back(bound->name);
  if (named.recurrence && std::ranges::count(names, LoopFacts::kRecurrence) == 0)
    names.emplace_back(LoopFacts::kRecurrence);
  std::vector<Lines> rows = {{"bound", "busy", "from"}};
  for (const std::string& each : names) {
    const auto bound = [&](const LoopFacts& loop) {
      const auto found = std::ranges::find(loop.bounds, each, name);
      return found != loop.bounds.end() ? *found : LoopFacts::Bound();
    };
    const bool recurs = each == LoopFacts::kRecurrence;
    rows.push_back(
        {in_each(runs, [&](const LoopFacts& it) { return amount_text(bound(it).cycles); }),
         recurs
             ? ""
             : in_each(runs, [&](const LoopFacts& it) { return share_text(it.busy(bound(it))); }),
         recurs && named.recurrence ? StrCat(each, " through ", site_text(*named.recurrence))
                                    : each});
  }
  return table_text(std::move(rows), {true, true, false});
}

std::string gap_table(LoopRuns runs) {
  using Wait = LoopFacts::Wait;
  const auto key = [](const Wait& wait) {
    return StrCat(wait.stall, ":", wait.awaited ? wait.awaited->name : wait.unit);
  };
  const std::string when = in_each(runs, [](const LoopFacts& loop) {
    const std::string& name = loop.bounds[loop.gap_bound].name;
    if (!loop.gap_measured) return StrCat("beyond the ", name, "'s bound, estimated");
    return name == LoopFacts::kOwnIssue ? "without an issue" : StrCat("with the ", name, " idle");
  });
  std::vector<Lines> rows = {
      {"of the gap", "in all",
       StrCat("the gap: ", in_each(runs, [](const LoopFacts& it) { return amount_text(it.gap()); }),
              " cycles ", when)}};
  double least = 0.5;
  for (const LoopFacts* loop : runs) least = std::max(least, kSlightShare * loop->gap());
  for (const Wait* wait : largest(runs, &LoopFacts::waits, key, std::mem_fn(&Wait::gap))) {
    const auto figure = [&](double Wait::* member) {
      return in_each(runs, [&](const LoopFacts& loop) {
        const auto found = std::ranges::find(loop.waits, key(*wait), key);
        return amount_text(found != loop.waits.end() ? (*found).*member : 0);
      });
    };
    if (wait->gap >= least)
      rows.push_back({figure(&Wait::gap), figure(&Wait::cycles), wait_text(*wait)});
  }
  return rows.size() > 1 ? table_text(std::move(rows), {true, true, false}) : "";
}

std::string loop_place(const LoopFacts& loop) {
  if (loop.first.line == 0 || loop.first.line == loop.last_line)
    return place_text({.line = loop.first.line, .number = loop.first.number});
  return StrCat("lines ", loop.first.line, "-", loop.last_line);
}

std::string loop_section(LoopRuns runs, string_view start) {
  const LoopFacts& named = *runs.back();
  const std::string source = place_text({.source = named.first.source});
  return StrCat(
      "\n",
      paragraph(
          "Loop",
          StrCat(start, in_each(runs, loop_place), source.empty() ? "" : StrCat(" (", source, ")"),
                 ": ", figure_in_each(runs, &LoopFacts::cycles), " cycles an iteration of ",
                 figure_in_each(runs, &LoopFacts::instructions),
                 " instructions. Trips: ", figure_in_each(runs, &LoopFacts::trips),
                 ". Waves in it on a SIMD: ", figure_in_each(runs, &LoopFacts::waves),
                 ". Share of the waves' time: ",
                 in_each(runs, [](const LoopFacts& it) { return share_text(it.share); }), ".")),
      bounds_table(runs, named), gap_table(runs));
}

}  // namespace
}  // namespace explain_text

std::string wait_text(const LoopFacts::Wait& wait) {
  const std::string what = wait.awaited ? explain_text::site_text(*wait.awaited) : wait.unit;
  return absl::StrCat(wait.stall, what.empty() ? "" : ": ", what,
                      wait.others > 0 ? absl::StrCat(" and ", wait.others, " more") : "");
}

std::string loop_text(absl::Span<const LoopFacts* const> runs) {
  if (runs.back() == nullptr) return explain_text::loop_section(runs.first(1), "Only in A, at ");
  if (runs.front() == nullptr) return explain_text::loop_section(runs.last(1), "Only in B, at ");
  return explain_text::loop_section(runs, "At ");
}

}  // namespace bench_sched
