// The page for one kernel (docs/kernel-page.md), and what other commands read back from one.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "reports/results/result.h"
#include "reports/results/result_file.h"

namespace bench_sched {

// Raise it when a page's data changes, since `explain --against` reads that of an earlier page.
inline constexpr int kKernelPageFormat = 1;

// Whether the name ends as a web page's does.
bool is_page_name(const std::filesystem::path& path);

RowKey result_key(const Result& result);

// A name for a row's page that is safe in any folder and in a link, and the same in every run.
std::string kernel_page_name(const RowKey& key);

// A result's columns by name, without the empty ones.
nlohmann::json kernel_page_row(const Result& result);

// `runs` has one or two, each with a kernel_page_row() as its "row". data.js describes the rest.
std::string kernel_page(nlohmann::json runs, nlohmann::json comparison);

// The last run of a page: B, or the only one.
absl::StatusOr<nlohmann::json> read_last_run(const std::filesystem::path& page);

struct KernelPageLink {
  struct Row {
    RowKey key;
    std::string input;
    int64_t cycles = 0;
  };
  std::string address;  // Relative, and escaped as a URL.
  std::vector<Row> rows;
};

// `path` is a page, or a folder whose other files are ignored. The links lead there from `from`,
// which is a folder.
absl::StatusOr<std::vector<KernelPageLink>> find_kernel_pages(const std::filesystem::path& path,
                                                              const std::filesystem::path& from);

}  // namespace bench_sched
