// The dashboard: one HTML file, with the runs inside it as JSON. data.js reads what this writes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reports/history/history.h"
#include "reports/kernel_page/kernel_page.h"

namespace bench_sched {

struct DashboardOptions {
  std::string title;
  std::vector<KernelPageLink> pages;
};

absl::StatusOr<std::string> dashboard_of_history(const std::filesystem::path& history,
                                                 const RunFilter& filter,
                                                 const DashboardOptions& options);
absl::StatusOr<std::string> dashboard_of_results(const ResultFile& results,
                                                 const DashboardOptions& options);

}  // namespace bench_sched
