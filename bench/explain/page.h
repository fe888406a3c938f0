// Gathers what the page for one kernel shows. reports/kernel_page/data.js reads it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "bench/explain/explain.h"
#include "ir/analysis/cfg.h"

namespace bench_sched {

// A program's machine instructions in the order of its blocks, with each loop's together.
class PageListing {
 public:
  explicit PageListing(const Program& program);

  const Cfg& cfg() const { return cfg_; }
  const std::vector<InstId>& lines() const { return lines_; }
  // -1 for none, and for an instruction without machine code.
  int line_of(InstId id) const { return id.valid() && line_of_.has(id) ? line_of_[id] : -1; }
  // Of the block at this position in Cfg::order(), or of the end.
  int first_line(size_t position) const { return first_lines_[position]; }

 private:
  Cfg cfg_;
  std::vector<InstId> lines_;
  IndexVector<InstId, int> line_of_;
  std::vector<int> first_lines_;
};

// All of these may fail().

// The members "lines", "blocks" and "files" of a run. `input` is the workload's file, if any.
nlohmann::json page_lines(const ExplainedRun& run, const PageListing& listing,
                          const std::filesystem::path& input);

// An iteration of each loop that takes much of the time, and the first wave's life if the rest
// does.
nlohmann::json page_excerpts(const ExplainedRun& run, const PageListing& listing);

// `row` is the run's kernel_page_row(), with its kernel's full name.
nlohmann::json page_run(const ExplainedRun& run, const Explanation& facts, nlohmann::json row,
                        const std::filesystem::path& input);

// Which line of B each line of A is. Either run may come from an earlier page.
nlohmann::json page_partners(const nlohmann::json& a, const nlohmann::json& b);

// The tested reasons.
nlohmann::json page_difference(const Difference& difference, const ExplainedRun& a,
                               const ExplainedRun& b);

}  // namespace bench_sched
