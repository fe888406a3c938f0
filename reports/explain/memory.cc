#include "reports/explain/memory.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>
#include <map>

#include "reports/explain/explain.h"
#include "reports/explain/text.h"

namespace bench_sched {
namespace {

std::string volume_text(double bytes) {
  for (const char* unit : {" B", " kB", " MB", " GB"}) {
    if (bytes < 999.5) return explain_text::amount_text(bytes) + unit;
    bytes /= 1000;
  }
  return explain_text::amount_text(bytes) + " TB";
}

std::string ways_text(double ways) { return absl::StrFormat("%.3g-way", ways); }

}  // namespace

std::optional<double> MemoryFacts::Reads::hit_rate() const {
  return asked > 0 ? std::optional(std::clamp(1 - missed / asked, 0.0, 1.0)) : std::nullopt;
}

void MemoryFacts::Traffic::add(const Traffic& other) {
  bytes += other.bytes;
  reads.resize(other.reads.size());
  for (size_t i = 0; i < reads.size(); ++i)
    reads[i] = {reads[i].asked + other.reads[i].asked, reads[i].missed + other.reads[i].missed};
  dram_bytes += other.dram_bytes;
  passes += other.passes;
  conflicts += other.conflicts;
  busy += other.busy;
}

std::optional<double> MemoryFacts::Traffic::ways() const {
  return passes > conflicts ? std::optional(passes / (passes - conflicts)) : std::nullopt;
}

std::string levels_text(const MemoryFacts& memory) {
  explain_text::Lines items;
  const MemoryFacts::Traffic& total = memory.total;
  for (size_t i = 0; i < total.reads.size(); ++i) {
    if (const std::optional<double> hits = total.reads[i].hit_rate()) {
      items.push_back(absl::StrCat(memory.levels[i], " ", volume_text(total.reads[i].asked),
                                   " read, ", share_text(*hits), " hits"));
    }
  }
  items.push_back("DRAM " + volume_text(total.dram_bytes));
  if (const std::optional<double> ways = total.ways()) {
    items.push_back(total.conflicts > 0 ? "bank conflicts in shared memory " + ways_text(*ways)
                                        : "no bank conflicts in shared memory");
  }
  return absl::StrJoin(items, "; ") + ".";
}

std::string access_table(const MemoryFacts& memory) {
  using explain_text::Lines;
  struct Alike {
    Site busiest;
    int others = -1;
    MemoryFacts::Traffic traffic;
  };
  std::vector<Alike> groups;
  std::map<std::tuple<std::string, std::string, bool>, size_t> numbers;
  for (const auto& [inst, site, traffic] : memory.accesses) {
    const auto [number, is_new] =
        numbers.try_emplace({site.name, site.source, traffic.conflicts > 0}, groups.size());
    if (is_new) groups.push_back({site});
    ++groups[number->second].others;
    groups[number->second].traffic.add(traffic);
  }
  if (groups.empty()) return "";
  std::ranges::stable_sort(groups, std::greater(), [](const Alike& it) { return it.traffic.busy; });

  std::vector<Lines> rows = {{"bytes"}};
  const auto add_column = [&](const std::string& title, const auto& say) {
    if (say(memory.total).empty()) return;
    rows[0].push_back(title);
    for (size_t i = 1; i < rows.size(); ++i) rows[i].push_back(say(groups[i - 1].traffic));
  };
  using Traffic = MemoryFacts::Traffic;
  for (const Alike& group : explain_text::first(groups, explain_text::kNamed))
    rows.push_back({volume_text(group.traffic.bytes)});
  add_column("hits by level", [&](const Traffic& it) {
    Lines rates;
    for (size_t level = 0; level < it.reads.size(); ++level) {
      const std::optional<double> hits = it.reads[level].hit_rate();
      if (memory.total.reads[level].asked > 0)
        rates.push_back(hits ? absl::StrFormat("%3.0f%%", 100 * *hits) : "   -");
    }
    return std::ranges::count(rates, "   -") == std::ssize(rates) ? "" : absl::StrJoin(rates, " ");
  });
  add_column("DRAM", [](const Traffic& it) {
    return it.dram_bytes >= 1 ? volume_text(it.dram_bytes) : "";
  });
  add_column("banks", [](const Traffic& it) { return it.ways() ? ways_text(*it.ways()) : ""; });
  std::vector<bool> right(rows[0].size(), true);
  right.push_back(false);
  rows[0].emplace_back("instruction");
  for (size_t i = 1; i < rows.size(); ++i) {
    const Alike& group = groups[i - 1];
    rows[i].push_back(explain_text::site_text(group.busiest) +
                      (group.others > 0 ? absl::StrCat(" and ", group.others, " more") : ""));
  }
  return explain_text::table_text(std::move(rows), right);
}

}  // namespace bench_sched
