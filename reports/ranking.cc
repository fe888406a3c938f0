#include "reports/ranking.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "support/options.h"

namespace bench_sched {
namespace {

using Line = std::vector<std::string>;

// The results of all schedulers on one launch of one kernel.
using Contest = absl::Span<const Result>;

std::vector<Contest> split_contests(absl::Span<const Result> results) {
  const auto key = [](const Result& r) {
    return std::tie(r.workload, r.kernel, r.target, r.variant);
  };
  std::vector<Contest> contests;
  for (size_t first = 0, end = 0; first < results.size(); first = end) {
    while (end < results.size() && key(results[end]) == key(results[first])) ++end;
    contests.push_back(results.subspan(first, end - first));
  }
  return contests;
}

// The first with the fewest cycles; null if all failed.
const Result* best_of(Contest contest) {
  const Result* best = nullptr;
  for (const Result& result : contest) {
    if (result.ok() && (best == nullptr || result.cycles < best->cycles)) best = &result;
  }
  return best;
}

double slowdown(const Result& result, const Result& best) {
  return best.cycles > 0 ? static_cast<double>(result.cycles) / best.cycles : 1;
}

std::string with_commas(int64_t count) {
  std::string text = absl::StrCat(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string percent(double share) { return absl::StrFormat("%.0f%%", 100 * share); }

std::string excess(double ratio) {
  const double extra = 100 * (ratio - 1);
  return extra > 0 && extra < 0.05 ? "<0.1%" : absl::StrFormat("+%.1f%%", extra);
}

// Losing to another wave and waiting for a group's end say little about a schedule.
std::string top_stall(const Result& result) {
  std::string text;
  double most = 0;
  for (size_t i = 0; i < std::size(kStallCauses); ++i) {
    const string_view cause = kStallCauses[i];
    if (cause == "not_selected" || cause == "drain" || result.stalls[i] <= most) continue;
    most = result.stalls[i];
    text = absl::StrCat(cause, " ", percent(most));
  }
  return text;
}

std::string heading(const Result& result) {
  std::string text = result.workload;
  if (!result.kernel.empty() && result.kernel != choice_name(result.workload)) {
    absl::StrAppend(&text, ": ", result.kernel);
  }
  if (!result.variant.empty()) absl::StrAppend(&text, " [", result.variant, "]");
  if (!result.target.empty()) absl::StrAppend(&text, " on ", result.target);
  if (!result.grid.empty())
    absl::StrAppend(&text, ", grid ", result.grid, ", block ", result.block);
  return printable(text);
}

// What the figures rest on, where that is not the input alone.
std::string caveats(const Result& result) {
  Line notes;
  if (result.coverage < 0.995) notes.push_back(percent(result.coverage) + " of the code ran");
  if (result.guessed >= 0.005) notes.push_back(percent(result.guessed) + " of branches guessed");
  if (result.guessed_addresses >= 0.005) {
    notes.push_back(percent(result.guessed_addresses) + " of addresses guessed");
  }
  if (result.unknown_opcodes > 0) {
    notes.push_back(absl::StrCat("unknown opcodes: ", result.unknown_opcodes));
  }
  std::string text;
  if (!result.assumed.empty()) text = absl::StrCat("  assumed ", printable(result.assumed), "\n");
  if (!notes.empty()) absl::StrAppend(&text, "  ", absl::StrJoin(notes, "; "), "\n");
  return text;
}

std::string figures_text(Contest contest, const Result& best, bool timings) {
  std::vector<Line> lines = {{"  scheduler", "cycles", "vs best", "time_us", "waves", "registers",
                              "spills", "fills", "top stall"}};
  std::vector<bool> right = {false, true, true, true, true, true, true, true, false};
  if (timings) {
    lines[0].insert(lines[0].end(), {"schedule_us", "path_us", "simulate_us"});
    right.resize(lines[0].size(), true);
  }
  for (const Result& result : contest) {
    if (!result.ok()) continue;
    const bool wins = result.cycles == best.cycles;
    Line line = {(wins && contest.size() > 1 ? "* " : "  ") + printable(result.scheduler),
                 with_commas(result.cycles),
                 wins ? "best" : excess(slowdown(result, best)),
                 absl::StrFormat("%.1f", result.time_us),
                 with_commas(result.waves),
                 with_commas(result.registers),
                 with_commas(result.spills),
                 with_commas(result.fills),
                 top_stall(result)};
    if (timings) {
      for (const double us : {result.schedule_us, result.path_us, result.simulate_us}) {
        line.push_back(with_commas(std::llround(us)));
      }
    }
    lines.push_back(std::move(line));
  }
  return absl::StrCat(absl::StrJoin(align_columns(lines, right), "\n"), "\n");
}

std::string failures_text(Contest contest) {
  const bool alike = std::ranges::all_of(
      contest, [&](const Result& result) { return result.message == contest[0].message; });
  std::string text;
  for (const Result& result : alike ? contest.first(1) : contest) {
    if (result.ok()) continue;
    absl::StrAppend(&text, "  ", alike ? "" : printable(result.scheduler) + " ",
                    "failed: ", printable(result.message), "\n");
  }
  return text;
}

std::string contest_text(Contest contest, bool timings) {
  const Result* best = best_of(contest);
  if (best == nullptr) return absl::StrCat(heading(contest[0]), "\n", failures_text(contest));
  return absl::StrCat(heading(*best), "\n", figures_text(contest, *best, timings),
                      failures_text(contest), caveats(*best));
}

struct Tally {
  std::string scheduler;
  int64_t wins = 0;
  int64_t sole_wins = 0;
  double log_slowdown = 0;
  int64_t waves = 0;
  int64_t registers = 0;
  int64_t spills = 0;
};

void add_contest(Contest contest, std::vector<Tally>& tallies) {
  const Result& best = *best_of(contest);
  const bool tied = std::ranges::count(contest, best.cycles, &Result::cycles) > 1;
  for (const Result& result : contest) {
    auto tally = std::ranges::find(tallies, result.scheduler, &Tally::scheduler);
    if (tally == tallies.end()) tally = tallies.insert(tally, {result.scheduler});
    tally->wins += result.cycles == best.cycles;
    tally->sole_wins += result.cycles == best.cycles && !tied;
    tally->log_slowdown += std::log(slowdown(result, best));
    tally->waves += result.waves;
    tally->registers += result.registers;
    tally->spills += result.spills;
  }
}

// Only kernels that every scheduler ran count, so that failing on a hard one earns nothing.
std::string summary_text(const std::vector<Contest>& contests) {
  std::vector<Tally> tallies;
  size_t complete = 0;
  for (const Contest contest : contests) {
    if (!std::ranges::all_of(contest, &Result::ok)) continue;
    add_contest(contest, tallies);
    ++complete;
  }
  if (complete < 2) return "";

  const double least = std::ranges::min(tallies, {}, &Tally::log_slowdown).log_slowdown;
  std::vector<Line> lines = {{"  scheduler", "best on", "alone", "vs best (geomean)", "mean waves",
                              "mean registers", "spills"}};
  const double count = complete;
  for (const Tally& tally : tallies) {
    const bool wins = tally.log_slowdown == least && tallies.size() > 1;
    lines.push_back({(wins ? "* " : "  ") + printable(tally.scheduler), with_commas(tally.wins),
                     with_commas(tally.sole_wins), excess(std::exp(tally.log_slowdown / count)),
                     absl::StrFormat("%.1f", tally.waves / count),
                     absl::StrFormat("%.1f", tally.registers / count), with_commas(tally.spills)});
  }
  std::string text = absl::StrCat("\nSummary of ", complete, " launches");
  if (complete < contests.size()) {
    absl::StrAppend(&text, ", without ", contests.size() - complete, " that had a failure");
  }
  const std::vector<bool> right = {false, true, true, true, true, true, true};
  return absl::StrCat(text, "\n", absl::StrJoin(align_columns(lines, right), "\n"), "\n");
}

}  // namespace

std::string ranking_text(absl::Span<const Result> results, bool timings) {
  const std::vector<Contest> contests = split_contests(results);
  std::string text;
  for (const Contest contest : contests) {
    absl::StrAppend(&text, text.empty() ? "" : "\n", contest_text(contest, timings));
  }
  return text + summary_text(contests);
}

}  // namespace bench_sched
