#include "sim/chip/doubt.h"

#include <algorithm>
#include <cmath>

// Each term stands for something that only the whole chip has. Their sizes are fractions of the
// cycles, chosen so that the error covers nine tenths of the differences from runs of the whole
// chip (docs/accuracy.md). None of them changes the cycles.

namespace bench_sched {
namespace {

constexpr double kLeastDoubt = 0.002;
// Cores do not end together, and the launch waits for the last.
constexpr double kRaggedEnd = 0.025;
constexpr double kRaggedEndOfLongLaunch = 0.006;
// A core that has room again within this share of the time after the last group began may get one
// group more than its share.
constexpr double kCloseCall = 0.04;
constexpr double kMostExtraGroup = 0.06;
// Which cores the heavy groups meet on.
constexpr double kUnevenDeal = 0.08;
constexpr double kUnevenRatio = 1.5;
// How long a group waits for the lines that another is fetching.
constexpr double kSharedLatency = 0.4;
// Which lines L2 still holds for the next group, and which requests meet in a channel.
constexpr double kSharedTraffic = 0.2;
constexpr double kRefetchedTraffic = 0.5;
constexpr double kCrowdedTraffic = 0.1;

// Above this load, a shared resource sets the time whatever the cores do.
constexpr double kNearlySaturated = 0.9;
constexpr double kSaturated = 1;
constexpr double kIdleCore = 0.1;

double load_of(absl::Span<const ResourceUse> uses, double cycles) {
  double busiest = 0;
  for (const ResourceUse& use : uses) busiest = std::max(busiest, use.is_queue ? 0 : use.cycles);
  return std::min(busiest / cycles, 1.0);
}

// The work that a core may get on top of its share, as a fraction of that.
double extra_group(const ChipJob& job, const ChipRun& run) {
  const auto last = double(std::ranges::max(run.times, {}, &GroupTimes::began).began);
  const auto close = std::ranges::count_if(run.times, [&](const GroupTimes& it) {
    return double(it.ended) > last && double(it.ended) <= last * (1 + kCloseCall);
  });
  return double(std::min<int64_t>(close, job.cores)) / double(run.times.size());
}

}  // namespace

Doubt sample_doubt(const Survey& survey, const ChipJob& job, const ChipRun& run,
                   const LaunchFigures& figures) {
  const double cycles = std::max(figures.cycles, 1.0);
  const double shared = load_of(absl::MakeSpan(figures.uses).last(run.shared_uses.size()), cycles);
  const double exposed = 1 - load_of(figures.uses, cycles);  // To latencies.
  const double unsaturated =
      std::clamp((kSaturated - shared) / (kSaturated - kNearlySaturated), 0.0, 1.0);

  // Even then, a core that lags needs longer to catch up the busier it is.
  const double own = load_of(
      absl::MakeSpan(figures.uses).first(figures.uses.size() - run.shared_uses.size()), cycles);
  const double by_cores = std::clamp(2 * (own - kIdleCore), unsaturated, 1.0);
  const double extra = std::min(own * extra_group(job, run), kMostExtraGroup);
  const double ragged = std::max(std::hypot(kRaggedEnd, extra) * double(run.sum.cycles) / cycles,
                                 kRaggedEndOfLongLaunch);
  double uneven = 0;
  if (const double heaviest = survey.kinds.back().work;
      heaviest > kUnevenRatio * survey.mean_work()) {
    // A lone straggler sets the end wherever it runs.
    const double per_core = double(run.sum.issued) / run.cores;
    uneven = kUnevenDeal * std::max(1 - heaviest / per_core, 0.0);
  }
  const Traffic& traffic = figures.traffic;
  const double requests = std::max(traffic.requested, 1.0);
  const double latency = kSharedLatency * exposed * std::min(10 * traffic.awaited / requests, 1.0);
  const double volume = shared * shared *
                        (kSharedTraffic * traffic.awaited +
                         kRefetchedTraffic * (traffic.refetched + traffic.fragile) +
                         kCrowdedTraffic * traffic.crowded) /
                        requests;
  // DRAM's time for the lines that crowded sets only just kept, as far as it has none to spare.
  const double dram = figures.uses.back().cycles / cycles;
  const double thrashing =
      std::max(dram * (1 + traffic.endangered_bytes / std::max(traffic.dram_bytes, 1.0)) -
                   std::max(dram, 1 - exposed),
               0.0);
  return {cycles * (kLeastDoubt +
                    std::hypot(by_cores * ragged, unsaturated * uneven, volume + thrashing)),
          cycles * latency};
}

}  // namespace bench_sched
