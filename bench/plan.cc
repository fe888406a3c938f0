#include "bench/plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <thread>

#include "support/text.h"
#include "workloads/suite.h"

namespace bench_sched {
namespace {

constexpr int kMaxThreads = 1024;

// The comma is kept for sweeps.
absl::Status require_one_value(string_view option, string_view value) {
  if (!absl::StrContains(value, ',')) return absl::OkStatus();
  return error(option, " takes one value, not ", quoted(value));
}

absl::StatusOr<Request> read_request(const Arguments& arguments) {
  Request request;
  LaunchRequest& launch = request.launch;
  ASSIGN_OR_RETURN(launch.grid, arguments.dim3("grid"));
  ASSIGN_OR_RETURN(launch.block, arguments.dim3("block"));
  ASSIGN_OR_RETURN(launch.dynamic_shared, arguments.integer("shared", 0, INT32_MAX));
  ASSIGN_OR_RETURN(launch.parameters, arguments.pairs("param"));
  ASSIGN_OR_RETURN(const std::optional<int64_t> seed, arguments.integer("seed", 0, INT64_MAX));
  launch.seed = seed.value_or(0);
  RETURN_IF_ERROR(
      require_one_value("--max-registers", arguments.text("max-registers").value_or("")));
  ASSIGN_OR_RETURN(request.max_registers,
                   arguments.integer("max-registers", 1, kMaxRegisterOption));
  return request;
}

// Options override a row's cells, as they override what a kernel declares.
Request row_request(const SuiteRow& row, const std::string& suite, Request request) {
  request.place = place(suite, row.line);
  request.status = row.status;
  request.variant = row.name;
  request.kernel = row.kernel;
  LaunchRequest& launch = request.launch;
  if (!launch.grid) launch.grid = row.launch.grid;
  if (!launch.block) launch.block = row.launch.block;
  if (!launch.dynamic_shared) launch.dynamic_shared = row.launch.dynamic_shared;
  launch.parameters.insert(launch.parameters.begin(), row.launch.parameters.begin(),
                           row.launch.parameters.end());
  if (!request.max_registers) request.max_registers = row.max_registers;
  return request;
}

class JobList {
 public:
  void add(const Workload& workload, Request request) {
    std::error_code ignored;
    const auto [entry, fresh] = index_.try_emplace(
        {workload.key, std::filesystem::weakly_canonical(workload.path, ignored)}, jobs_.size());
    if (fresh) jobs_.push_back({workload});
    std::vector<Request>& requests = jobs_[entry->second].requests;
    // Outside a suite all requests are alike, so a workload that is named twice runs once.
    if (!fresh && request.place.empty() && requests.back().place.empty()) return;
    request.position = requests_++;
    requests.push_back(std::move(request));
  }

  std::vector<Job> take() { return std::move(jobs_); }

 private:
  std::vector<Job> jobs_;
  std::map<std::pair<std::string, std::filesystem::path>, size_t> index_;
  size_t requests_ = 0;
};

absl::StatusOr<std::vector<Job>> find_jobs(const Arguments& arguments, const Request& options,
                                           Console& console) {
  JobList jobs;
  std::vector<absl::Status> missing;
  bool found = false;
  for (const std::string& name : arguments.all("workload")) {
    std::vector<std::string> warnings;
    const absl::StatusOr<std::vector<Workload>> workloads = find_workloads(name, &warnings);
    for (const std::string& warning : warnings) console.warn(warning);
    Request request = options;
    request.status = workloads.status();
    for (const Workload& workload : workloads.value_or(std::vector<Workload>{{name}})) {
      jobs.add(workload, request);
    }
    found |= workloads.ok();
    if (!workloads.ok()) missing.push_back(workloads.status());
  }
  if (const std::optional<std::string> path = arguments.text("suite")) {
    ASSIGN_OR_RETURN(const Suite suite, read_suite(*path));
    for (const std::string& warning : suite.warnings) console.warn(warning);
    for (const SuiteRow& row : suite.rows) {
      const Request request = row_request(row, *path, options);
      for (const Workload& workload : row.workloads) jobs.add(workload, request);
      if (row.workloads.empty()) jobs.add({row.workload}, request);
    }
    found = true;
  }
  if (found) return jobs.take();
  // With nothing to run it is bad usage, and an earlier output file is better left alone.
  if (missing.empty()) return error("give a --workload or a --suite; see --help");
  for (const absl::Status& status : missing) console.report_error(status.message());
  return missing.back();
}

}  // namespace

std::vector<Flag> plan_flags() {
  return {
      {"workload", "W", "a built-in name (`list workloads`), a file or a folder; repeatable", true},
      {"suite", "FILE", "a CSV file with one launch a row"},
      {"kernel", "REGEX", "only the kernels whose names match"},
      {"scheduler", "A,B", "names (`list schedulers`), each as NAME:OPTION=VALUE:..., or all",
       true},
      kTargetFlag,
      kSetFlag,
      {"max-registers", "N", "cap the vector registers of each thread"},
      {"grid", "XxYxZ", "groups in the launch, as in 4096 or 64x32"},
      {"block", "XxYxZ", "threads in each group"},
      {"shared", "BYTES", "dynamic shared memory for each group"},
      {"param", "KEY=VALUE", "a kernel parameter, by position or name; repeatable", true},
      {"seed", "N", "the seed of guesses; 0 by default"},
      {"jobs", "N", "threads; by default one for each core"},
  };
}

absl::StatusOr<std::vector<Override>> read_overrides(const Arguments& arguments) {
  ASSIGN_OR_RETURN(std::vector<Override> overrides, arguments.pairs("set"));
  for (const auto& [key, value] : overrides) RETURN_IF_ERROR(require_one_value("--set", value));
  return overrides;
}

absl::StatusOr<std::vector<Target>> choose_targets(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<Override> overrides, read_overrides(arguments));
  std::vector<Target> targets;
  for (const std::string& list : arguments.all("target")) {
    for (const string_view word : absl::StrSplit(list, ',')) {
      const string_view name = absl::StripAsciiWhitespace(word);
      if (name.empty()) return error("--target: a name is missing in ", quoted(list));
      ASSIGN_OR_RETURN(Target target, load_target(name, overrides));
      const auto same = [&](const Target& other) {
        return other.name == target.name && other.hash == target.hash;
      };
      if (std::ranges::none_of(targets, same)) targets.push_back(std::move(target));
    }
  }
  return targets;
}

absl::StatusOr<Target> own_target(string_view architecture, absl::Span<const Override> overrides) {
  if (architecture.empty()) return load_target(kDefaultTarget, overrides);
  ASSIGN_OR_RETURN(const std::string nearest, nearest_architecture(architecture));
  return load_target(nearest, overrides);
}

absl::StatusOr<Plan> make_plan(const Arguments& arguments, string_view default_schedulers,
                               Console& console) {
  Plan plan;
  const std::string schedulers = absl::StrJoin(arguments.all("scheduler"), ",");
  ASSIGN_OR_RETURN(plan.schedulers,
                   choose_schedulers(schedulers.empty() ? default_schedulers : schedulers));
  ASSIGN_OR_RETURN(plan.targets, choose_targets(arguments));
  ASSIGN_OR_RETURN(plan.overrides, read_overrides(arguments));
  // A bad --set is bad usage, not a failure of each row.
  if (plan.targets.empty() && !plan.overrides.empty()) {
    RETURN_IF_ERROR(own_target("", plan.overrides).status());
  }
  if (const std::optional<std::string> pattern = arguments.text("kernel")) {
    absl::StatusOr<NameFilter> filter = compile_name_filter(*pattern);
    if (!filter.ok()) return error("--kernel: ", filter.status().message());
    plan.kernel_pattern = *pattern;
    plan.kernel_filter = *std::move(filter);
  }
  ASSIGN_OR_RETURN(const std::optional<int64_t> jobs, arguments.integer("jobs", 1, kMaxThreads));
  plan.threads = jobs.value_or(std::thread::hardware_concurrency());
  ASSIGN_OR_RETURN(const Request options, read_request(arguments));
  ASSIGN_OR_RETURN(plan.jobs, find_jobs(arguments, options, console));
  return plan;
}

}  // namespace bench_sched
