#include "schedulers/search/loop_search.h"

#include <absl/strings/str_join.h>

#include <cmath>

#include "schedulers/search/draws.h"

namespace bench_sched {
namespace {

constexpr int kTripsAlone = 2;  // Often only every other trip misses a cache.
constexpr int kTripsWhenFull = 3;
constexpr int kSeeds = 2;
// The seeds change after so many timings, before edits can fit their accidents.
constexpr int64_t kTimingsPerDraw = 100;

// These are all shares of a trip's time.
constexpr double kCostOfHint = 0.002;
constexpr double kLeastGainWhenFull = 0.002;  // For an edit that gains nothing alone.
constexpr double kRecoverable = 0.005;        // The loss that later seeds may make up for.

// Of the edits that change nothing for a group alone, so many are tried with the core full.
constexpr uint32_t kPercentOfNeutral = 10;
constexpr int64_t kTriesPerTiming = 8;  // An edit that changes nothing costs no timing.

}  // namespace

LoopSearch::LoopSearch(CostOracle& oracle, size_t loop, LoopEditor editor, uint64_t seed)
    : oracle_(oracle), loop_(loop), editor_(std::move(editor)), random_(seed) {}

TripCost LoopSearch::time_alone(const Schedule& schedule, bool finds_stalls) {
  ++timings_;
  return oracle_.time_trip(schedule, {loop_, 0, kTripsAlone, /*alone=*/true, finds_stalls})
      .value_or(TripCost{HUGE_VAL});
}

double LoopSearch::time_full(const Schedule& schedule, uint64_t seed, double alone) {
  ++timings_;
  const absl::StatusOr<TripCost> trip = oracle_.time_trip(schedule, {loop_, seed, kTripsWhenFull});
  if (!trip.ok()) return HUGE_VAL;
  return trip->cycles + trip->straggling * std::max(alone - trip->cycles, 0.0);
}

LoopSearch::Reference LoopSearch::draw_reference(const Schedule& schedule) {
  Reference reference = {time_alone(schedule, /*finds_stalls=*/true)};
  for (int i = 0; i < kSeeds; ++i) {
    reference.seeds.push_back(random_.next());
    reference.full.push_back(time_full(schedule, reference.seeds.back(), reference.alone.cycles));
  }
  return reference;
}

// The seeds are tried one by one, for as long as the candidate could still win.
bool LoopSearch::adopt_if_better(Schedule candidate, double alone, Schedule& best,
                                 Reference& reference) {
  double loss = alone / reference.alone.cycles - 1 +
                kCostOfHint * double(std::ssize(candidate.hints) - std::ssize(best.hints)) +
                (alone < reference.alone.cycles ? 0 : kLeastGainWhenFull);
  std::vector<double> full;
  for (int i = 0; i < kSeeds; ++i) {
    full.push_back(time_full(candidate, reference.seeds[i], alone));
    loss += (full[i] / reference.full[i] - 1) / kSeeds;
    // A failure gives no number, and so fails this test too.
    if (const bool is_open = loss <= kRecoverable * (kSeeds - 1 - i); !is_open) return false;
  }
  best = std::move(candidate);
  reference.full = std::move(full);
  reference.alone = time_alone(best, /*finds_stalls=*/true);
  return true;
}

// Each kind is drawn as often as it has succeeded so far, and at first all alike.
EditKind LoopSearch::draw_kind() {
  std::vector<int64_t> weights;
  for (const EditKind kind : all_of_enum<EditKind>())
    weights.push_back(editor_.can(kind) ? 1 + 10'000 * (kept_[kind] + 2) / (tried_[kind] + 20) : 0);
  return EditKind(*draw(random_, std::move(weights)));
}

void LoopSearch::restart(Schedule& schedule, int64_t timings) {
  const int64_t end = timings_ + timings;
  if (timings <= kSeeds) return;
  const Schedule start = schedule;
  Reference reference = draw_reference(schedule);
  while (timings_ < end) {
    Schedule other = random_.percent(50) ? start : schedule;
    editor_.interleave_all(other);
    const double alone = time_alone(other, /*finds_stalls=*/false).cycles;
    kept_[EditKind::Interleave] += adopt_if_better(std::move(other), alone, schedule, reference);
  }
}

void LoopSearch::improve(Schedule& schedule, int64_t timings) {
  const int64_t end = timings_ + timings;
  Reference reference;
  for (int64_t tries = 0, redraw = 0; timings_ < end && tries < kTriesPerTiming * timings;
       ++tries) {
    if (timings_ >= redraw) {
      reference = draw_reference(schedule);
      redraw = timings_ + kTimingsPerDraw;
    }
    const EditKind kind = draw_kind();
    ++tried_[kind];
    Schedule other = schedule;
    if (!editor_.edit(kind, reference.alone.stall_sites, other)) continue;
    const double alone = time_alone(other, /*finds_stalls=*/false).cycles;
    // A priority does nothing for a group that is alone.
    const bool is_promising =
        kind == EditKind::Priority || alone < reference.alone.cycles ||
        (alone == reference.alone.cycles && random_.percent(kPercentOfNeutral));
    if (is_promising) kept_[kind] += adopt_if_better(std::move(other), alone, schedule, reference);
  }
}

std::string LoopSearch::take_summary() {
  std::vector<std::string> parts;
  for (const EditKind kind : all_of_enum<EditKind>()) {
    const int64_t count = kept_[kind] - std::exchange(summarised_[kind], kept_[kind]);
    if (count > 0)
      parts.push_back(
          absl::StrCat(name_of(kind), count > 1 ? absl::StrCat(" (", count, " times)") : ""));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace bench_sched
