// Times the gfx900 corpus from import to result under nak, both against llc and stage by stage
// (docs/performance.md).
#include <absl/strings/match.h>

#include <array>

#include "bench/benchmarks/measuring.h"
#include "codegen/check/checker.h"
#include "codegen/compile.h"
#include "pipeline/compile_schedule.h"
#include "schedulers/dag/region.h"
#include "schedulers/registry.h"
#include "support/clock.h"
#include "targets/loader.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

constexpr std::array kStageNames = {"import",   "launch", "graph", "schedule",
                                    "allocate", "check",  "path",  "simulate"};
enum StageNumber : uint8_t { Import, Defaults, Graph, Reorder, Allocate, Check, Trace, Simulate };

struct StageCost {
  double us = 0;     // Over all files.
  double bytes = 0;  // The most for any file.
};
using Costs = std::array<StageCost, kStageNames.size()>;

template <typename Action>
auto charged_to(StageCost& cost, const Action& stage) {
  const HeapPeak heap;
  const double start = thread_cpu_us();
  auto outcome = stage();
  cost.us += thread_cpu_us() - start;
  cost.bytes = std::max(cost.bytes, heap.bytes());
  return outcome;
}

absl::StatusOr<std::vector<Workload>> gfx900_files() {
  ASSIGN_OR_RETURN(const std::filesystem::path folder, in_corpus("mir"));
  ASSIGN_OR_RETURN(std::vector<Workload> files, find_workloads(folder.string()));
  std::erase_if(files, [](const Workload& w) { return !absl::EndsWith(w.key, ".gfx900.mir"); });
  if (files.empty()) return error(folder.string(), " has no machine IR for gfx900");
  return files;
}

absl::Status run_stages(Kernel kernel, const Target& target, const ChosenScheduler& scheduler,
                        Costs& costs) {
  ASSIGN_OR_RETURN(const PreparedKernel prepared, charged_to(costs[Defaults], [&] {
                     return prepare_kernel(std::move(kernel), target);
                   }));
  ASSIGN_OR_RETURN(const ProfiledKernel profiled,
                   charged_to(costs[Trace], [&] { return profile_kernel(prepared); }));

  const SchedProblem problem = sched_problem(prepared);
  RETURN_IF_ERROR(charged_to(costs[Graph], [&] { return find_regions(problem, {}).status(); }));
  ASSIGN_OR_RETURN(Schedule schedule,
                   charged_to(costs[Reorder], [&] { return scheduler.run(problem); }));
  ASSIGN_OR_RETURN(schedule, charged_to(costs[Check], [&] {
                     return check_schedule(prepared, std::move(schedule), scheduler.key());
                   }));

  const int cap = schedule.register_cap.value_or(prepared.register_cap);
  ASSIGN_OR_RETURN(const Program program, charged_to(costs[Allocate], [&] {
                     return compile(with_moves(*prepared.kernel, schedule.moves), schedule.order,
                                    target, cap);
                   }));
  RETURN_IF_ERROR(charged_to(
      costs[Check], [&] { return check_program(*prepared.kernel, program, target, cap); }));

  ASSIGN_OR_RETURN(const Simulation simulation, charged_to(costs[Simulate], [&] {
                     return simulate(profiled.profile, program, {.timings = true});
                   }));
  costs[Simulate].us -= simulation.path_us;
  costs[Trace].us += simulation.path_us;
  return absl::OkStatus();
}

// Returns each stage's mean time per file, and its peak memory.
absl::StatusOr<Costs> measure_stages() {
  ASSIGN_OR_RETURN(const std::vector<Workload> files, gfx900_files());
  ASSIGN_OR_RETURN(const Target target, load_target("gfx900"));
  ASSIGN_OR_RETURN(const std::vector<ChosenScheduler> nak, choose_schedulers("nak"));
  Costs costs;
  for (const Workload& file : files) {
    ASSIGN_OR_RETURN(std::vector<ImportedKernel> kernels,
                     charged_to(costs[Import], [&] { return read_workload(file); }));
    for (ImportedKernel& imported : kernels) {
      ASSIGN_OR_RETURN(Kernel kernel, std::move(imported.kernel));
      RETURN_IF_ERROR(run_stages(std::move(kernel), target, nak.front(), costs));
    }
  }
  for (StageCost& cost : costs) cost.us /= files.size();
  return costs;
}

void report_stage(benchmark::State& state, size_t stage) {
  static const std::vector<absl::StatusOr<Costs>> runs = [] {
    std::vector<absl::StatusOr<Costs>> all(kRuns);
    std::ranges::generate(all, measure_stages);
    return all;
  }();
  std::vector<double> us;
  for (const absl::StatusOr<Costs>& run : runs) {
    if (!run.ok()) return skip_on_error(state, run.status());
    us.push_back((*run)[stage].us);
    state.counters["peak_heap_bytes"] = (*run)[stage].bytes;
  }
  while (state.KeepRunning()) state.SetIterationTime(median(us) / 1e6);
}

absl::Status time_job(benchmark::State& state) {
  ASSIGN_OR_RETURN(const std::vector<Workload> files, gfx900_files());
  std::vector<std::string> command = {our_program(), "--scheduler=nak", "--jobs=1", "--format=csv"};
  for (const Workload& file : files) command.push_back("--workload=" + file.path.string());
  std::vector<double> ours;
  std::vector<double> theirs;
  while (state.KeepRunning()) {
    ASSIGN_OR_RETURN(const TimedRun run, time_process(command));
    ours.push_back(run.seconds);
    state.SetIterationTime(run.seconds);
    theirs.push_back(0);
    for (const Workload& file : files) {
      ASSIGN_OR_RETURN(const TimedRun llc, compile_with_llc(file.path));
      theirs.back() += llc.seconds;
    }
  }
  state.counters["files"] = files.size();
  state.counters["seconds"] = median(ours);
  state.counters["llc_seconds"] = median(theirs);
  state.counters["share_of_llc"] = median(ours) / median(theirs);
  return absl::OkStatus();
}

void whole_job(benchmark::State& state) { skip_on_error(state, time_job(state)); }

[[maybe_unused]] const bool kJobRegistered = [] {
  benchmark::RegisterBenchmark("speed/whole_job", whole_job)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond)
      ->Iterations(kRuns);
  for (size_t stage = 0; stage < kStageNames.size(); ++stage) {
    const std::string name = absl::StrCat("speed/stage/", kStageNames[stage]);
    benchmark::RegisterBenchmark(name.c_str(), report_stage, stage)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond)
        ->Iterations(1);
  }
  return true;
}();

}  // namespace
}  // namespace bench_sched
