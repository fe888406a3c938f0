// What the options of a run ask for: which launches of which kernels, on what, scheduled how.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/arguments.h"
#include "bench/console.h"
#include "bench/name_filter.h"
#include "schedulers/registry.h"
#include "targets/loader.h"
#include "workloads/workload.h"

namespace bench_sched {

// The most that an option for a number of registers takes.
inline constexpr int kMaxRegisterOption = 65535;

// One way to launch a workload's kernels: the options, over a suite's row if there is one.
struct Request {
  size_t position = 0;  // Among all requests of the plan, as the user gave them.
  std::string place;    // Of the suite's row, for messages.
  absl::Status status;  // Why it cannot run.
  std::string variant;
  std::string kernel;  // A name, or else a pattern, that must choose something. Empty: all.
  LaunchRequest launch;
  std::optional<int> max_registers;
};

// A workload is read once, however many requests name it.
struct Job {
  Workload workload;
  std::vector<Request> requests;
};

struct Plan {
  std::vector<Job> jobs;
  std::string kernel_pattern;
  NameFilter kernel_filter;  // Null: every kernel.
  std::vector<ChosenScheduler> schedulers;
  std::vector<Target> targets;      // None: each kernel's own.
  std::vector<Override> overrides;  // Already applied to `targets`.
  int threads = 1;
};

// How messages name a workload.
inline std::string source_of(const Workload& workload) {
  return workload.path.empty() ? workload.key : workload.path.string();
}

// The options that make_plan() and choose_targets() read.
std::vector<Flag> plan_flags();
inline constexpr Flag kTargetFlag = {
    "target", "A,B", "architectures, products or TOML files (`list targets`)", true};
inline constexpr Flag kSetFlag = {"set", "KEY=VALUE", "override a number of the target", true};

// Fails on bad usage. A bad workload or suite row among good ones becomes a failed request.
absl::StatusOr<Plan> make_plan(const Arguments& arguments, string_view default_schedulers,
                               Console& console);

// What --set says.
absl::StatusOr<std::vector<Override>> read_overrides(const Arguments& arguments);

// What --target names, with --set applied.
absl::StatusOr<std::vector<Target>> choose_targets(const Arguments& arguments);

// The target for code that names `architecture`, which may be empty.
absl::StatusOr<Target> own_target(string_view architecture, absl::Span<const Override> overrides);

}  // namespace bench_sched
