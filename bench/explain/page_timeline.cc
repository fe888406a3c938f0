// The timelines of the page for one kernel. reports/kernel_page/lanes.js reads them.
#include <algorithm>
#include <map>

#include "bench/explain/page.h"
#include "sim/observers/excerpt.h"

namespace bench_sched {
namespace {

constexpr size_t kMostLoopExcerpts = 3;
// The shares of the waves' time from which a loop, and the code outside loops, get a timeline.
constexpr double kLoopWorthDrawing = 0.05;
constexpr double kRestWorthDrawing = 0.15;

// Each wave's spans are cycles, cause and line. Cause 0 is an issue.
nlohmann::json wave_spans(const Excerpt& excerpt, const PageListing& listing) {
  nlohmann::json waves = nlohmann::json::array();
  for (const WaveHistory& wave : excerpt.waves) {
    std::vector<int64_t> spans;
    for (const auto& [start, cycles, stall, inst] : wave.activities)
      spans.insert(spans.end(), {cycles, stall ? int(*stall) + 1 : 0, listing.line_of(inst)});
    waves.push_back({{"slot", wave.slot},
                     {"start", wave.activities.front().start - excerpt.from},
                     {"spans", spans}});
  }
  return waves;
}

// Each unit's are start, cycles, line and slot.
nlohmann::json unit_spans(const Excerpt& excerpt, const PageListing& listing,
                          const Target& target) {
  constexpr int kNoSimd = -1;
  std::vector<UnitWork> work = excerpt.work;
  std::ranges::stable_sort(work, {}, &UnitWork::start);
  std::map<std::pair<int, int>, std::vector<int64_t>> lanes;
  for (const auto& [slot, unit, start, cycles, inst] : work) {
    std::vector<int64_t>& spans =
        lanes[{unit, target.units[unit].shared ? kNoSimd : slot % target.simds}];
    spans.insert(spans.end(), {start - excerpt.from, cycles, listing.line_of(inst), slot});
  }
  nlohmann::json units = nlohmann::json::array();
  for (const auto& [lane, spans] : lanes) {
    units.push_back({{"name", target.units[lane.first].name}, {"spans", spans}});
    if (lane.second != kNoSimd) units.back()["simd"] = lane.second;
  }
  return units;
}

}  // namespace

nlohmann::json page_excerpts(const ExplainedRun& run, const PageListing& listing) {
  const Cfg& cfg = listing.cfg();
  nlohmann::json excerpts = nlohmann::json::array();
  const auto add = [&](LoopId loop) {
    const std::optional<Excerpt> excerpt = value_or_fail(record_excerpt(
        run.profile(), run.program(), loop.valid() ? cfg.loops()[loop].header : BlockId()));
    if (!excerpt || excerpt->waves.empty()) return;
    excerpts.push_back({{"loop", loop.valid() ? int64_t{loop.index} : -1},
                        {"watched", excerpt->watched},
                        {"length", excerpt->to - excerpt->from},
                        {"start", excerpt->start - excerpt->from},
                        {"end", excerpt->end - excerpt->from},
                        {"cut", excerpt->cut},
                        {"oneSimd", excerpt->one_simd},
                        {"waves", wave_spans(*excerpt, listing)},
                        {"units", unit_spans(*excerpt, listing, *run.profiled().target)}});
  };

  // The time of each loop's own blocks. An invalid id stands for the code outside loops.
  std::map<LoopId, double> time;
  double all = 0;
  for (const BlockId block : cfg.order()) {
    for (const InstId id : run.program().code[block].instructions) {
      const auto cycles = double(run.costs()[id].issues + run.costs()[id].waited);
      time[cfg.loop_of(block)] += cycles;
      all += cycles;
    }
  }
  std::vector<std::pair<LoopId, double>> longest(time.begin(), time.end());
  std::ranges::stable_sort(longest, std::greater(), [](const auto& each) { return each.second; });
  for (const auto& [loop, cycles] : longest) {
    if (loop.valid() && cycles >= kLoopWorthDrawing * all && excerpts.size() < kMostLoopExcerpts)
      add(loop);
  }
  if (excerpts.empty() || time[LoopId()] >= kRestWorthDrawing * all) add(LoopId());
  return excerpts;
}

}  // namespace bench_sched
