// The rows of a plan that a file names, for `explain --rows`.
#pragma once

#include <filesystem>
#include <vector>

#include "bench/run/plan.h"
#include "reports/results/result_file.h"

namespace bench_sched {

// The keys in a result file, or in what `compare` wrote as CSV or JSON, each once and in the file's
// order. Where there is a column `trips`, only those that trip the gate.
absl::StatusOr<std::vector<RowKey>> read_chosen_rows(const std::filesystem::path& path);

// Leaves out the workloads, kernels and schedulers that none of the rows has.
void narrow_plan(Plan& plan, absl::Span<const RowKey> rows);

}  // namespace bench_sched
