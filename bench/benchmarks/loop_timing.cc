// What `search` pays to time an edit of a hot loop, beside a whole launch (docs/search.md).
#include <cmath>
#include <cstdlib>

#include "bench/benchmarks/measuring.h"
#include "pipeline/backends/oracle.h"
#include "pipeline/prepare_imported.h"
#include "sim/trace/trace_cache.h"
#include "support/clock.h"
#include "workloads/suite.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

constexpr char kSuiteVariable[] = "BENCH_SCHED_SUITE";
constexpr int kTimingsOfLoop = 40;

// How many timings of the kernel's hot loop cost as much as one launch. 0 if it has none.
absl::StatusOr<double> timings_per_launch(const Workload& workload, const LaunchRequest& launch) {
  ASSIGN_OR_RETURN(const std::vector<ImportedKernel> kernels, read_workload(workload));
  PrepareOptions options = {.launch = launch, .keep_registers = true};
  ASSIGN_OR_RETURN(options.writer, make_code_writer(workload.path));
  TargetCache targets;
  Result row;
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(PreparedKernel prepared,
                   prepare_imported(kernels.at(0), {}, targets, options, {}, row, warnings));
  const auto traces = std::make_shared<TraceCache>();
  ASSIGN_OR_RETURN(ProfiledKernel profiled, profile_kernel(std::move(prepared), traces));
  const SharedKernel kernel(std::move(profiled));
  const SchedContext context = {targets};
  const std::unique_ptr<CostOracle> oracle = make_cost_oracle(kernel, context, nullptr);

  // Two schedules take turns, since the oracle keeps the last one's program. Their caps have no
  // effect but to tell them apart.
  ASSIGN_OR_RETURN(const auto schedulers, choose_schedulers("source:reallocate=1,interleave"));
  std::vector<Schedule> schedules;
  for (const ChosenScheduler& scheduler : schedulers) {
    ASSIGN_OR_RETURN(schedules.emplace_back(), scheduler.run(sched_problem(*kernel.prepared)));
    schedules.back().register_cap = kernel.prepared->register_cap - std::ssize(schedules);
  }
  if (oracle->hot_loops(schedules[0]).empty()) return 0;
  RETURN_IF_ERROR(oracle->evaluate(schedules[0], CostOracle::Depth::Launch).status());  // Traces.

  const double start = thread_cpu_us();
  RETURN_IF_ERROR(oracle->evaluate(schedules[1], CostOracle::Depth::Launch).status());
  const double launched = thread_cpu_us();
  for (int i = 0; i < kTimingsOfLoop; ++i)
    RETURN_IF_ERROR(oracle->time_trip(schedules[i % 2], {.trips = 2, .alone = true}).status());
  return kTimingsOfLoop * (launched - start) / (thread_cpu_us() - launched);
}

absl::Status time_loops(benchmark::State& state) {
  const char* path = std::getenv(kSuiteVariable);
  if (path == nullptr) return error("set ", kSuiteVariable, " to a suite of finished code");
  ASSIGN_OR_RETURN(const Suite suite, read_suite(path));
  std::vector<double> ratios;
  while (state.KeepRunning()) {
    for (const SuiteRow& row : suite.rows) {
      RETURN_IF_ERROR(row.status);
      ASSIGN_OR_RETURN(const double ratio, timings_per_launch(row.workloads.at(0), row.launch));
      if (ratio > 0) ratios.push_back(ratio);
    }
  }
  if (ratios.empty()) return error("no kernel of the suite has a hot loop");
  state.counters["least"] = std::ranges::min(ratios);
  state.counters["most"] = std::ranges::max(ratios);
  state.counters["timings_per_launch"] = median(ratios);
  return absl::OkStatus();
}

void loop_timing(benchmark::State& state) { skip_on_error(state, time_loops(state)); }
BENCHMARK(loop_timing)->Unit(benchmark::kSecond)->Iterations(1);

}  // namespace
}  // namespace bench_sched
