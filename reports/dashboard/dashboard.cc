#include "reports/dashboard/dashboard.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_map.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "ir/launch.h"
#include "reports/compare/row_pairs.h"
#include "reports/kernel_names.h"
#include "reports/results/league.h"
#include "reports/web/web_page.h"
#include "support/symbol.h"
#include "targets/loader.h"

namespace bench_sched {
namespace {

using nlohmann::json;

constexpr PageFile kDashboardFiles[] = {
#include "dashboard_files.inc"
};

// A column whose history the page holds.
struct Tracked {
  std::string name;
  int scale = 1;  // Values are multiplied by this and rounded. 0 marks a text column.
};

// Not a column: the number of the row's occupancy steps.
constexpr char kStepsTrack[] = "steps";

std::vector<Tracked> tracked_columns() {
  std::vector<Tracked> tracked;
  const auto add = [&](int scale, std::initializer_list<const char*> names) {
    for (const char* name : names) tracked.push_back({name, scale});
  };
  add(0, {"message", "model", "launch", "input", "assumed", "back_end", "grid", "block",
          "limited_by"});
  add(1, {"cycles", "cycles_error", "latency", "waves", "registers", "uniform_registers",
          "peak_live", "spills", "fills", "register_spills", "instructions", "llc_registers",
          "llc_spills", "llc_waves", "schedule_us", "lower_bound", "dram_bytes", kStepsTrack});
  add(10, {"executed_spills", "executed_fills", "executed"});
  add(1000, {"l1_hit_rate", "mid_hit_rate", "l2_hit_rate", "l3_hit_rate"});
  add(1'000'000, {"guessed"});
  for (const char* cause : kStallCauses) tracked.push_back({absl::StrCat("stall_", cause), 1000});
  return tracked;
}

// A track's codes reach four times this, and must be exact in JavaScript.
constexpr double kMaxValue = 0x1p50;

// A column's optional value at each revision, delta-encoded in a string that the page decodes on
// demand. Code 0 means no value. Code 2n + 1 repeats the previous revision n times, and the end of
// the string repeats it for ever. Code 2n + 2 adds the nth of 0, -1, 1, -2, 2... to the last value.
class Track {
 public:
  explicit Track(int64_t missed) : repeats_(missed) {}

  void append(std::optional<int64_t> value) {
    if (value == previous_) {
      ++repeats_;
      return;
    }
    if (repeats_ > 0) put(2 * std::exchange(repeats_, 0) + 1);
    previous_ = value;
    if (!value) {
      put(0);
      return;
    }
    const int64_t difference = *value - std::exchange(base_, *value);
    put(2 * (difference < 0 ? -2 * difference - 1 : 2 * difference) + 2);
  }

  const std::string& text() const { return text_; }

 private:
  // Five bits in each character from '?' on, the lowest first; a sixth says that more follow.
  void put(int64_t code) {
    for (; code >= 32; code /= 32) text_ += static_cast<char>('?' + 32 + code % 32);
    text_ += static_cast<char>('?' + code);
  }

  std::string text_;
  std::optional<int64_t> previous_;
  int64_t base_ = 0;
  int64_t repeats_;
};

// Empty for a target from a user's file, since results hold only its name.
json steps_of_shape(const std::string& name, int wave_size, const std::string& block) {
  if (!absl::c_linear_search(target_names(), name)) return json::array();
  const absl::StatusOr<Target> target = load_target(name, {}, wave_size);
  const absl::StatusOr<Dim3> size = parse_dim3("block", block);
  if (!target.ok() || !size.ok()) return json::array();
  return occupancy_steps(*target, {static_cast<int64_t>(size->count())});
}

class PageData {
 public:
  PageData() { texts_.index_of(""); }

  void add(const Revision& revision, const ResultFile& file) {
    const int64_t index = std::ssize(revisions_);
    revisions_.push_back(
        {{"name", revision.name}, {"branch", revision.branch}, {"date", revision.date}});
    std::vector<CsvColumn> columns;
    columns.reserve(tracked_.size());
    for (const Tracked& tracked : tracked_) columns.push_back(file.column(tracked.name));
    const CsvColumn wave_size = file.column("wave_size");
    const CsvColumn block = file.column("block");

    for (const ResultRow& row : file.rows) {
      const auto [entry, fresh] = series_index_.try_emplace(row.key, series_.size());
      if (fresh) series_.push_back({row.key, std::vector(columns.size(), Track(index))});
      Series& series = series_[entry->second];
      const int lanes = std::clamp<double>(row.number(wave_size).value_or(0), 0, INT16_MAX);
      const int64_t shape =
          shapes_.index_of({row.key[kTarget], lanes, std::string(row.text(block))});
      for (size_t i = 0; i < columns.size(); ++i) {
        series.tracks[i].append(
            tracked_[i].name == kStepsTrack ? shape : value_of(row, tracked_[i], columns[i]));
      }
      series.last_revision = index;
    }
    for (Series& series : series_) {
      if (series.last_revision == index) continue;
      for (Track& track : series.tracks) track.append(std::nullopt);
    }
  }

  std::string page(const DashboardOptions& options) {
    json data = {{"title", options.title},
                 {"drawMargin", kDrawMargin},
                 {"reallocatedSource", kReallocatedSource},
                 {"otherWork", kOtherWork},
                 {"otherWorkAdvice", kOtherWorkAdvice},
                 {"causes", kStallCauses},
                 {"revisions", revisions_},
                 {"series", series_keys()},
                 {"pages", page_links(options.pages)}};
    for (size_t i = 0; i < tracked_.size(); ++i) {
      json texts = json::array();
      for (const Series& series : series_) texts.push_back(series.tracks[i].text());
      data["tracks"][tracked_[i].name] = {{"scale", tracked_[i].scale},
                                          {"series", std::move(texts)}};
    }
    data["texts"] = texts_.values();
    data["steps"] = json::array();
    for (const auto& [target, wave_size, block] : shapes_.values()) {
      data["steps"].push_back(steps_of_shape(target, wave_size, block));
    }
    return web_page(kDashboardFiles, {{"runs", std::move(data)}});
  }

 private:
  // The rows of one key.
  struct Series {
    RowKey key;
    std::vector<Track> tracks;
    int64_t last_revision = 0;
  };

  std::optional<int64_t> value_of(const ResultRow& row, const Tracked& tracked, CsvColumn column) {
    if (tracked.scale == 0) {
      std::string text(row.text(column));
      // The page knows a failed row by its message.
      if (tracked.name == "message") text = row.ok ? "" : text.empty() ? "failed" : text;
      return texts_.index_of(text);
    }
    const std::optional<double> number = row.number(column);
    if (!row.ok || !number) return std::nullopt;
    return std::llround(std::clamp(*number * tracked.scale, 0.0, kMaxValue));
  }

  json series_keys() {
    std::vector<std::string> kernels;
    kernels.reserve(series_.size());
    for (const Series& series : series_) kernels.push_back(series.key[kKernel]);
    std::map<std::string, std::pair<int64_t, int64_t>> names;
    for (const auto& [kernel, name] : short_kernel_names(kernels))
      names[kernel] = {texts_.index_of(name), texts_.index_of(source_name(kernel))};
    json keys = json::array();
    for (const Series& series : series_) {
      const auto [name, signature] = names.at(series.key[kKernel]);
      keys.push_back({{"key", series.key}, {"name", name}, {"signature", signature}});
    }
    return keys;
  }

  // A row that no run has is still named on its link, with -1 for its series.
  json page_links(absl::Span<const KernelPageLink> links) {
    json pages = json::array();
    for (const auto& [address, rows] : links) {
      json listed = json::array();
      for (const auto& [key, input, cycles] : rows) {
        const auto found = series_index_.find(key);
        listed.push_back({{"series", found != series_index_.end() ? int64_t(found->second) : -1},
                          {"scheduler", key[kScheduler]},
                          {"input", texts_.index_of(input)},
                          {"cycles", cycles}});
      }
      pages.push_back({{"address", address}, {"rows", std::move(listed)}});
    }
    return pages;
  }

  const std::vector<Tracked> tracked_ = tracked_columns();
  json revisions_ = json::array();
  std::vector<Series> series_;
  absl::flat_hash_map<RowKey, size_t> series_index_;
  PagePool<std::string> texts_;
  PagePool<std::tuple<std::string, int, std::string>> shapes_;  // Target, wave size and block.
};

}  // namespace

absl::StatusOr<std::string> dashboard_of_history(const std::filesystem::path& history,
                                                 const RunFilter& filter,
                                                 const DashboardOptions& options) {
  PageData data;
  RETURN_IF_ERROR(visit_runs(
      history, filter,
      [&](const Revision& revision, const ResultFile& file) { data.add(revision, file); }));
  return data.page(options);
}

absl::StatusOr<std::string> dashboard_of_results(const ResultFile& results,
                                                 const DashboardOptions& options) {
  RETURN_IF_ERROR(index_rows(results).status());
  PageData data;
  data.add({std::filesystem::path(results.name).filename()}, results);
  return data.page(options);
}

}  // namespace bench_sched
