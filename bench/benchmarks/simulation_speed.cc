// The speed of exact simulation, as a ratio to llvm-mca's in the same run (docs/performance.md).
#include <absl/strings/str_format.h>
#include <benchmark/benchmark.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "bench/pipeline.h"
#include "support/clock.h"
#include "support/file.h"
#include "targets/loader.h"
#include "workloads/builtin/registry.h"

namespace bench_sched {
namespace {

namespace fs = std::filesystem;

constexpr char kMca[] = "llvm-mca-22";

// A GEMM's inner loop for gfx900: eight steps along k of a 4x4 tile, from shared memory. It loads
// a step ahead and so never stalls: llvm-mca pays for each cycle, and stalls would flatter us.
std::string gemm_loop() {
  std::string text;
  for (int k = 0; k < 8; ++k) {
    const int now = k % 2 == 0 ? 16 : 24;
    const int next = k % 2 == 0 ? 24 : 16;
    for (const int first : {next, next + 4}) {
      absl::StrAppendFormat(&text, "ds_read_b128 v[%d:%d], v32 offset:%d\n", first, first + 3,
                            256 * k);
    }
    text += "s_waitcnt lgkmcnt(2)\n";
    for (int i = 0; i < 16; ++i) {
      absl::StrAppendFormat(&text, "v_fma_f32 v%d, v%d, v%d, v%d\n", i, now + i / 4,
                            now + 4 + i % 4, i);
    }
  }
  return text + "s_add_i32 s0, s0, 8\ns_cmp_lt_i32 s0, s1\n";
}

// Runs a program to its end, and returns its CPU seconds.
absl::StatusOr<double> run_program(std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0) {
    return error(words[0], " is not installed");
  }
  int status = 0;
  rusage usage{};
  if (wait4(child, &status, 0, &usage) < 0 || status != 0) return error(words[0], " failed");
  const auto seconds = [](timeval time) { return time.tv_sec + time.tv_usec / 1e6; };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

// Instructions for each CPU second: the median of five runs.
absl::StatusOr<double> mca_rate(const fs::path& folder) {
  const char* chosen = std::getenv("BENCH_SCHED_MCA_INPUT");
  const fs::path input = chosen != nullptr ? chosen : folder / "loop.s";
  if (chosen == nullptr) RETURN_IF_ERROR(write_file(input, gemm_loop()));
  const fs::path report = folder / "report.txt";
  std::array<double, 5> seconds{};
  for (double& run : seconds) {
    ASSIGN_OR_RETURN(
        run, run_program({kMca, "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-iterations=5000",
                          "-all-views=false", "-summary-view", "-o", report, input}));
  }
  std::ranges::sort(seconds);
  ASSIGN_OR_RETURN(const std::string text, read_text_file(report));
  const string_view label = "Instructions:";
  const size_t at = text.find(label.data());
  if (at == std::string::npos) return error(kMca, " reported no instructions");
  return std::strtod(&text[at + label.size()], nullptr) / seconds[seconds.size() / 2];
}

absl::StatusOr<double> measure_mca() {
  std::string folder = fs::temp_directory_path() / "bench_sched.XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return error("cannot make ", folder);
  absl::StatusOr<double> rate = mca_rate(folder);
  fs::remove_all(folder);
  return rate;
}

// The clock covers all of simulate(): evaluating the path, and also the run for `latency`, whose
// instructions are not counted.
absl::Status time_simulation(benchmark::State& state) {
  ASSIGN_OR_RETURN(const Target target, load_target("sm_86"));
  ASSIGN_OR_RETURN(Kernel kernel, build_builtin("gemm"));
  ASSIGN_OR_RETURN(const std::vector<ChosenScheduler> schedulers, choose_schedulers("nak"));
  Trial trial;
  RETURN_IF_ERROR(trial.prepare(std::move(kernel), target, {}, std::nullopt));
  RETURN_IF_ERROR(trial.evaluate());
  ASSIGN_OR_RETURN(const Schedule schedule, schedule_trial(trial, schedulers.front()));
  ASSIGN_OR_RETURN(const Program program, compile_trial(trial, schedule));

  double instructions = 0;
  const double start = thread_cpu_us();
  while (state.KeepRunning()) {
    ASSIGN_OR_RETURN(const Simulation simulation, simulate(trial.work, program, {.exact = true}));
    instructions += simulation.simulated;
  }
  const double rate = 1e6 * instructions / (thread_cpu_us() - start);
  state.counters["instructions_per_second"] = rate;

  static const absl::StatusOr<double> baseline = measure_mca();
  if (baseline.ok()) {
    state.counters["mca_per_second"] = *baseline;
    state.counters["ratio_to_mca"] = rate / *baseline;
  } else {
    state.SetLabel(absl::StrCat("no ratio: ", baseline.status().message()));
  }
  return absl::OkStatus();
}

void simulate_gemm(benchmark::State& state) {
  const absl::Status status = time_simulation(state);
  if (!status.ok()) state.SkipWithError(std::string(status.message()).c_str());
}

BENCHMARK(simulate_gemm)->Unit(benchmark::kMillisecond)->MinTime(2);

}  // namespace
}  // namespace bench_sched
