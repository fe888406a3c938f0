#include "bench/run/chosen_rows.h"

#include <set>

namespace bench_sched {

absl::StatusOr<std::vector<RowKey>> read_chosen_rows(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const ResultFile file, read_results(path, EmptyFile::Allowed));
  const CsvColumn trips = file.column("trips");
  std::vector<RowKey> rows;
  std::set<RowKey> seen;
  for (const ResultRow& row : file.rows) {
    if (trips && row.text(trips) != "1" && row.number(trips) != 1) continue;
    if (seen.insert(row.key).second) rows.push_back(row.key);
  }
  return rows;
}

void narrow_plan(Plan& plan, absl::Span<const RowKey> rows) {
  const auto names_in = [&](KeyColumn column) {
    std::set<std::string> names;
    for (const RowKey& row : rows) names.insert(row[column]);
    return names;
  };
  const std::set<std::string> workloads = names_in(kWorkload);
  std::erase_if(plan.jobs, [&](const Job& job) { return !workloads.contains(job.workload.key); });
  plan.kernel_filter = [kernels = names_in(kKernel),
                        asked = std::move(plan.kernel_filter)](const std::string& name) {
    return kernels.contains(name) && (!asked || asked(name));
  };
  const std::set<std::string> schedulers = names_in(kScheduler);
  std::erase_if(plan.schedulers,
                [&](const SchedulerConfig& one) { return !schedulers.contains(one.key()); });
  if (plan.schedulers.empty()) plan.jobs.clear();
  plan.partial = true;
}

}  // namespace bench_sched
