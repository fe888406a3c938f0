#include "reports/compare/metric_change.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "reports/results/result.h"

namespace bench_sched {
namespace {

constexpr double kConfidence = 0.95;

double mean_of(const std::vector<double>& sample) {
  return std::accumulate(sample.begin(), sample.end(), 0.0) / sample.size();
}

std::optional<double> geomean_of(const std::vector<double>& logarithms) {
  if (logarithms.empty()) return std::nullopt;
  return std::exp(mean_of(logarithms));
}

std::optional<Spread> spread_of(std::vector<double> sample) {
  if (sample.empty()) return std::nullopt;
  std::ranges::sort(sample);
  const double median = (sample[(sample.size() - 1) / 2] + sample[sample.size() / 2]) / 2;
  return Spread{sample.front(), sample.back(), mean_of(sample), median};
}

std::optional<Interval> interval_of(const std::vector<double>& sample) {
  if (sample.size() < kFewestForInterval) return std::nullopt;
  const double mean = mean_of(sample);
  double squares = 0;
  for (const double value : sample) squares += (value - mean) * (value - mean);
  const auto freedom = static_cast<double>(sample.size() - 1);
  const double t = quantile(boost::math::students_t(freedom), (1 + kConfidence) / 2);
  const double margin = t * std::sqrt(squares / freedom / sample.size());
  return Interval{mean - margin, mean + margin};
}

void describe(Side& side) {
  // The largest relative change comes first. A change from zero counts as infinitely large.
  std::ranges::stable_sort(side.changes, std::greater(), [](const Change& change) {
    return std::pair(std::abs(change.relative().value_or(HUGE_VAL)),
                     std::abs(change.after - change.before));
  });
  std::vector<double> absolute;
  std::vector<double> relative;
  for (const Change& change : side.changes) {
    absolute.push_back(std::abs(change.after - change.before));
    if (const std::optional<double> share = change.relative()) relative.push_back(std::abs(*share));
  }
  side.absolute = spread_of(std::move(absolute));
  side.relative = spread_of(std::move(relative));
}

Verdict find_verdict(const MetricChange& summary, const MeanRatio& mean) {
  if (summary.helped.changes.empty() && summary.hurt.changes.empty() &&
      summary.tied.changes.empty()) {
    return Verdict::Unchanged;
  }
  if (summary.geomean_error > 0 && mean.is_within_error()) return Verdict::WithinError;
  if (!summary.value_interval) return Verdict::TooFew;
  const Interval value = *summary.value_interval;
  // Changes from zero have no percentage, which may leave the values to decide alone.
  const Interval relative = summary.relative_interval.value_or(value);
  if (value.low <= 0 && value.high >= 0) return Verdict::ValueSpansZero;
  if (relative.low <= 0 && relative.high >= 0) return Verdict::PercentSpansZero;
  if ((value.low > 0) != (relative.low > 0)) return Verdict::SignsDisagree;
  return (value.low > 0) == higher_is_better(summary.metric) ? Verdict::Helped : Verdict::Hurt;
}

}  // namespace

const std::vector<std::string>& metric_names() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names = result_columns();
    std::erase_if(names, [](const std::string& name) {
      const bool setting = name == "shared" || name == "wave_size" || name == "register_cap";
      return setting || !holds_numbers(name);
    });
    return names;
  }();
  return kNames;
}

bool higher_is_better(string_view metric) {
  return metric == "waves" || metric == "waves_per_simd" || metric == "llc_waves" ||
         metric == "coverage" || metric == "proved" || is_hit_rate(metric);
}

bool is_share(string_view metric) {
  return is_hit_rate(metric) || absl::StartsWith(metric, "stall_") || metric == "coverage" ||
         metric == "guessed" || metric == "guessed_addresses" || metric == "proved";
}

std::optional<double> Change::relative() const {
  if (before == 0) return std::nullopt;
  return (after - before) / before;
}

int64_t Side::survivors() const { return std::ranges::count(changes, true, &Change::survives); }

bool MetricChange::is_unmoved() const {
  return helped.changes.empty() && hurt.changes.empty() && verdict != Verdict::Helped &&
         verdict != Verdict::Hurt;
}

std::optional<bool> MetricChange::survives() const {
  if (reruns == 0 || (verdict != Verdict::Helped && verdict != Verdict::Hurt)) return std::nullopt;
  return survives_noise(agreeing, reruns);
}

MetricChange summarize(const std::string& metric, absl::Span<const Change> shared) {
  MetricChange summary = {.metric = metric, .shared = std::ssize(shared)};
  const bool rise_helps = higher_is_better(metric);
  MeanRatio mean;
  std::vector<double> affected_logarithms;
  std::vector<double> differences;
  std::vector<double> shares;
  for (const Change& change : shared) {
    summary.total.before += change.before;
    summary.total.after += change.after;
    const bool has_ratio = change.before > 0 && change.after > 0;
    if (has_ratio) {
      const RowKey& key = change.rows.after->key;
      mean.add({change.before, change.before_error}, {change.after, change.after_error},
               key[kWorkload], key[kKernel]);
    }
    if (change.after == change.before) continue;

    summary.affected.before += change.before;
    summary.affected.after += change.after;
    if (has_ratio) affected_logarithms.push_back(std::log(change.after / change.before));
    differences.push_back(change.after - change.before);
    if (const std::optional<double> share = change.relative()) shares.push_back(*share);
    const bool helped = (change.after > change.before) == rise_helps;
    Side& side = change.is_within_error() ? summary.tied : helped ? summary.helped : summary.hurt;
    side.changes.push_back(change);
  }
  if (is_share(metric)) {
    const auto average = [](Change& sum, size_t rows) {
      sum.before /= double(std::max<size_t>(rows, 1));
      sum.after /= double(std::max<size_t>(rows, 1));
    };
    average(summary.total, shared.size());
    average(summary.affected, differences.size());
  }
  if (!mean.empty()) summary.geomean = mean.ratio();
  summary.geomean_error = mean.relative_error();
  summary.affected_geomean = geomean_of(affected_logarithms);
  describe(summary.helped);
  describe(summary.hurt);
  describe(summary.tied);
  summary.value_interval = interval_of(differences);
  summary.relative_interval = interval_of(shares);
  summary.verdict = find_verdict(summary, mean);
  return summary;
}

}  // namespace bench_sched
