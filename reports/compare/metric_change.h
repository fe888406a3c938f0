// How one metric changed over many rows. The statistics and the verdict are those of report.py in
// Mesa's shader-db, whose figures reviewers already know how to read.
#pragma once

#include <absl/types/span.h>

#include <optional>
#include <string>
#include <vector>

#include "reports/compare/row_pairs.h"
#include "reports/results/ties.h"

namespace bench_sched {

// The columns of a result that can be better or worse.
const std::vector<std::string>& metric_names();
bool higher_is_better(string_view metric);

struct Change {
  double before = 0;
  double after = 0;
  RowPair rows;
  std::optional<bool> survives;  // Whether its direction survives noise, if both rows have reruns.
  double before_error = 0;       // Only cycles and times have errors.
  double after_error = 0;

  bool is_within_error() const {
    return is_tie(Estimate{before, before_error}, Estimate{after, after_error});
  }
  // The change as a fraction of `before`. None if `before` is zero.
  std::optional<double> relative() const;
};

struct Spread {
  double min = 0;
  double max = 0;
  double mean = 0;
  double median = 0;
};

// The rows that were helped, or those that were hurt, and the sizes of their changes.
struct Side {
  std::vector<Change> changes;  // The largest first.
  std::optional<Spread> absolute;
  std::optional<Spread> relative;  // Without the changes from zero.

  int64_t survivors() const;
};

// Student's 95% interval for a mean.
struct Interval {
  double low = 0;
  double high = 0;
};
inline constexpr size_t kFewestForInterval = 4;

enum class Verdict : uint8_t {
  Unchanged,
  WithinError,
  TooFew,
  ValueSpansZero,
  PercentSpansZero,
  SignsDisagree,
  Helped,
  Hurt
};

// Whether the metric is a rate or a share. The total of such rows is their mean.
bool is_share(string_view metric);

struct MetricChange {
  std::string metric;
  int64_t shared = 0;  // Rows with a value on both sides.
  Change total;
  Change affected;  // The total of the rows in which it changed.
  // Geometric means of after / before, over the rows where neither is zero.
  std::optional<double> geomean;
  std::optional<double> affected_geomean;
  double geomean_error = 0;  // As a share of `geomean`.
  Side helped;
  Side hurt;
  // The affected rows whose change is within their errors. They count in every total and mean.
  Side tied;
  // Confidence intervals for the mean change of the affected rows.
  std::optional<Interval> value_interval;
  std::optional<Interval> relative_interval;
  Verdict verdict = Verdict::Unchanged;
  int64_t reruns = 0;    // Under noise, on both sides,
  int64_t agreeing = 0;  // and those of them that reach the same verdict.

  // Whether neither a row nor the mean moved by more than its error.
  bool is_unmoved() const;
  // None without reruns, or without a verdict of helped or hurt.
  std::optional<bool> survives() const;
};

MetricChange summarize(const std::string& metric, absl::Span<const Change> shared);

}  // namespace bench_sched
