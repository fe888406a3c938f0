#include "bench/run/runner.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <tuple>

#include "bench/run/catch_exceptions.h"
#include "bench/run/requests.h"
#include "pipeline/prepare_imported.h"
#include "reports/kernel_names.h"
#include "reports/results/llc_only.h"
#include "sim/trace/trace_cache.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "support/progress.h"
#include "support/task_stack.h"
#include "support/text.h"
#include "targets/architecture.h"

namespace bench_sched {
namespace {

struct JobState {
  std::optional<RowCache::Key> key;
  std::vector<RowGroup> groups;
  std::vector<std::string> filtered_out;       // The kernels that --kernel leaves out.
  bool laid_out = false;                       // The groups are final.
  size_t open = 0;                             // How many outcomes had to be computed,
  size_t done = 0;                             // and how many of them have ended.
  std::atomic<size_t> unfinished_batches = 0;  // Batches.
};

// The rows of a group whose schedulers made the same program. The first task simulates it. The
// others do not block, but leave their outcomes for the first to fill in.
struct DuplicateRows {
  const Outcome* measured = nullptr;
  std::vector<Outcome*> waiting;
};

// What the tasks of a group's rows share. It lasts until the last of them is done.
struct GroupState {
  size_t job = 0;
  RowGroup* group = nullptr;
  SharedKernel kernel;
  std::shared_ptr<ToolOutputCache> tools;
  std::shared_ptr<TraceCache> traces;
  std::mutex mutex;
  std::map<uint64_t, DuplicateRows> programs;
};

// Hashes everything that determines the program of a prepared kernel.
uint64_t program_hash(const SchedResult& scheduled) {
  const auto& [order, register_cap, proved, keep_allocation, notes, moves, hints] =
      scheduled.schedule;
  const std::optional<PostRaScheduler>& post_ra = scheduled.post_ra;
  uint64_t hash = mix(*register_cap, keep_allocation, post_ra ? stable_hash(post_ra->name) : 0);
  for (const std::vector<InstId>& block : order) {
    for (const InstId id : block) hash = mix(hash, id.index);
  }
  for (const CodeMove& move : moves) {
    hash = mix(hash, move.inst.index, move.block.index, move.before.index);
    for (const InstId reader : move.readers) hash = mix(hash, reader.index);
  }
  for (const auto& [before, awaited, priority] : hints)
    hash = mix(hash, before.index, awaited.index, priority);
  return hash;
}

// Replaces the row's figures, but keeps its key as this run spells it.
void take_figures(Result figures, Result& row) {
  figures.scheduler = std::move(row.scheduler);
  figures.variant = std::move(row.variant);
  figures.swept = std::move(row.swept);
  figures.swept_options = std::move(row.swept_options);
  row = std::move(figures);
}

// Like take_figures(), but also keeps the columns that the row's own scheduler backend filled in.
void copy_duplicate(Result duplicate, Result& row) {
  duplicate.schedule_us = row.schedule_us;
  duplicate.proved = row.proved;
  duplicate.llc_version = row.llc_version;
  duplicate.assumed =
      join_words({without_scheduler_words(duplicate.assumed), scheduler_words(row.assumed)});
  take_figures(std::move(duplicate), row);
}

using Batch = std::vector<Outcome*>;

// The outcomes that have not failed, in the sets that Action::conclude takes.
std::vector<Batch> find_batches(std::vector<RowGroup>& groups) {
  using Alike = std::tuple<std::string, const RunConfig*, std::optional<int>, std::string>;
  std::map<std::pair<Alike, std::string>, int> uses;
  std::map<std::pair<Alike, int>, Batch> batches;
  for (RowGroup& group : groups) {
    for (Outcome& outcome : group.outcomes) {
      if (!outcome.result.ok()) continue;
      const Alike alike = {group.target, group.config, outcome.scheduled.prepared->max_registers,
                           outcome.result.scheduler};
      batches[{alike, uses[{alike, outcome.result.kernel}]++}].push_back(&outcome);
    }
  }
  std::vector<Batch> found;
  found.reserve(batches.size());
  for (auto& [key, batch] : batches) found.push_back(std::move(batch));
  return found;
}

// Reading a job adds a task for each of its groups; preparing a group adds one for each
// row. Every outcome has its slot before its task starts, so no order depends on timing.
class Runner {
 public:
  Runner(const Plan& plan, const Action& action, Console& console)
      : plan_(plan), action_(action), console_(console), states_(plan.jobs.size()) {}

  absl::StatusOr<std::vector<Outcome>> run() {
    std::vector<TaskStack::Task> tasks(plan_.jobs.size());
    for (size_t job = 0; job < tasks.size(); ++job) tasks[job] = [this, job] { read(job); };
    tasks_.add(std::move(tasks));
    console_.show_progress(0);
    std::optional<InterruptWatch> watch;
    if (action_.on_interrupt) watch.emplace([this] { on_interrupt(); });
    tasks_.run(plan_.threads);
    watch.reset();
    console_.hide_progress();
    return collect();
  }

 private:
  using Kernels = std::vector<ImportedKernel>;

  std::vector<std::string> architectures() const {
    std::vector<std::string> found;
    for (const std::string& name : plan_.target_names) {
      const absl::StatusOr<const Target*> target =
          plan_.targets->load(name, plan_.sweep[0].overrides);
      if (target.ok()) found.push_back(compiler_architecture(**target));
    }
    return found;
  }

  void read(size_t job) {
    const Workload& workload = plan_.jobs[job].workload;
    JobState& state = states_[job];
    RowCache* cache = action_.cache;
    if (cache != nullptr) state.key = cache->workload_key(workload);
    if (const auto labels = state.key ? cache->find_kernels(*state.key) : std::nullopt) {
      lay_out(job, *labels);
      if (state.open == 0) return finish(job, 0);
    }

    absl::StatusOr<Kernels> imported = Kernels();
    std::shared_ptr<ToolOutputCache> tools;
    const auto can_run = [](const Request& request) { return request.status.ok(); };
    if (std::ranges::any_of(plan_.jobs[job].requests, can_run)) {
      imported = catch_exceptions([&] {
        const std::vector<std::string> wanted = architectures();
        tools = tools_for(workload.path, plan_.llc, wanted.empty() ? "" : wanted.front());
        if (plan_.sweep.front().keep_registers) tools->writer = make_code_writer(workload.path);
        return read_workload(workload, wanted, tools->mir,
                             possibly_requested(plan_, plan_.jobs[job]));
      });
    }
    if (!imported.ok() || imported->empty()) state.key.reset();
    // The file may have been saved again meanwhile.
    if (state.key && state.key != cache->workload_key(workload)) state.key.reset();
    const absl::Status status = imported.status();
    const auto kernels = std::make_shared<const Kernels>(std::move(imported).value_or(Kernels()));
    std::vector<KernelLabel> labels;
    for (const ImportedKernel& each : *kernels) {
      labels.push_back({each.name, each.kernel.ok() && each.kernel->allocated_registers});
    }
    if (state.key) cache->store_kernels(*state.key, labels);
    lay_out(job, labels, status);
    if (state.open == 0) return finish(job, 0);

    std::vector<TaskStack::Task> tasks;
    for (RowGroup& each : state.groups) {
      if (each.open.empty()) continue;
      tasks.emplace_back(
          [=, this, group = &each] { start_group(job, *group, (*kernels)[group->kernel], tools); });
    }
    tasks_.add(std::move(tasks));
  }

  // Makes the job's rows, and fills in those that the cache has.
  void lay_out(size_t job, const std::vector<KernelLabel>& kernels,
               const absl::Status& status = {}) {
    JobState& state = states_[job];
    set_under_lock(state.laid_out, false);
    state.groups = lay_out_rows(plan_, plan_.jobs[job], kernels, status, state.filtered_out);
    state.open = 0;
    for (RowGroup& group : state.groups) {
      for (Outcome& outcome : group.outcomes) {
        outcome.done = !outcome.result.ok() || load_from_cache(job, group, outcome);
        if (!outcome.done) group.open.push_back(&outcome);
      }
      state.open += group.open.size();
    }
    set_under_lock(state.laid_out, true);
  }

  void set_under_lock(bool& flag, bool value) {
    const std::lock_guard lock(mutex_);
    flag = value;
  }

  std::optional<RowCache::Key> row_key(size_t job, const RowGroup& group,
                                       const Outcome& outcome) const {
    const std::optional<RowCache::Key>& workload = states_[job].key;
    if (!workload) return std::nullopt;
    return action_.cache->row_key(*workload, group, scheduler_of(plan_, outcome));
  }

  bool load_from_cache(size_t job, RowGroup& group, Outcome& outcome) const {
    const std::optional<RowCache::Key> key = row_key(job, group, outcome);
    std::optional<RowCache::Row> row = key ? action_.cache->find_row(*key) : std::nullopt;
    if (!row) return false;
    take_figures(std::move(row->result), outcome.result);
    group.warnings = std::move(row->warnings);
    return true;
  }

  // Fills in `common`, the columns that the group's rows share. Appends the launch's warnings.
  absl::StatusOr<SharedKernel> prepare_group(const GroupState& shared,
                                             const ImportedKernel& imported, Result& common,
                                             std::vector<std::string>& warnings) const {
    RowGroup& group = *shared.group;
    const RunConfig& config = *group.config;
    PrepareOptions options = {
        .launch = group.request->launch,
        // Options override a suite's cell.
        .max_registers = config.max_registers ? config.max_registers : group.request->max_registers,
        .passes = config.passes,
        .assume_noalias = config.assume_noalias,
        .keep_registers = config.keep_registers};
    ASSIGN_OR_RETURN(options.writer, shared.tools->writer);
    const auto& earlier = group.request->earlier;
    const std::optional<std::string> expected =
        earlier ? earlier->complete(common, options.launch) : "";
    if (!expected) {
      warnings.push_back(
          absl::StrCat(earlier->name(), " has no row for it, so its launch is chosen anew"));
    }
    ASSIGN_OR_RETURN(PreparedKernel prepared,
                     prepare_imported(imported, {group.target, config.overrides}, *plan_.targets,
                                      options, action_.fidelity, common, group.warnings));
    if (expected && !expected->empty() && *expected != common.launch) {
      warnings.push_back(
          absl::StrCat("its launch differs from that in ", earlier->name(),
                       ", which does not hold --seed, --buffer, --trips, --branch, --exact, "
                       "--cores or a parameter's file; give them as before"));
    }
    warnings.insert(warnings.end(), prepared.launch.warnings.begin(),
                    prepared.launch.warnings.end());
    if (!action_.simulates &&
        std::ranges::none_of(plan_.schedulers, &SchedulerBackend::needs_profile,
                             &SchedulerConfig::backend)) {
      return SharedKernel(std::move(prepared));
    }
    ASSIGN_OR_RETURN(ProfiledKernel profiled, profile_kernel(std::move(prepared), shared.traces));
    common.assumed = absl::StrJoin(profiled.profile.assumed, " ");
    return SharedKernel(std::move(profiled));
  }

  void start_group(size_t job, RowGroup& group, const ImportedKernel& imported,
                   const std::shared_ptr<ToolOutputCache>& tools) {
    const auto shared = std::make_shared<GroupState>();
    shared->job = job;
    shared->group = &group;
    shared->tools = tools;
    shared->traces = std::make_shared<TraceCache>();
    Result common = group.open.front()->result;
    group.warnings.clear();
    std::vector<std::string> warnings;  // These have no file name yet.
    const absl::StatusOr<SharedKernel> kernel =
        catch_exceptions([&] { return prepare_group(*shared, imported, common, warnings); });
    record(job, kernel.status(), common);
    if (kernel.ok()) shared->kernel = *kernel;
    std::ranges::copy(imported.warnings, std::back_inserter(group.warnings));
    for (const std::string& warning : warnings) {
      group.warnings.push_back(locate(plan_.jobs[job].workload, imported.name, error(warning)));
    }
    std::vector<TaskStack::Task> tasks;
    for (Outcome* outcome : group.open) {
      take_figures(common, outcome->result);
      tasks.emplace_back([this, shared, outcome] { run_row(*shared, *outcome); });
    }
    tasks_.add(std::move(tasks));
  }

  // Counts a part of a row on the bar. finish_row() takes that back, and counts the whole row.
  void count_part(size_t job, const Outcome& outcome, double done) {
    const std::lock_guard lock(mutex_);
    jobs_done_ += (done - std::exchange(parts_done_[&outcome], done)) / double(states_[job].open);
    if (done == 0) parts_done_.erase(&outcome);
    console_.show_progress(jobs_done_ / plan_.jobs.size());
  }

  void run_row(GroupState& shared, Outcome& outcome) {
    if (!outcome.result.ok()) return finish_row(shared, outcome);
    std::optional<Progress> progress;
    if (console_.interactive())
      progress.emplace([&](double done) { count_part(shared.job, outcome, done); });
    const SchedulerConfig& scheduler = scheduler_of(plan_, outcome);
    const SchedContext context = {*plan_.targets, shared.tools, scheduler.post_ra,
                                  action_.fidelity};
    const absl::StatusOr<SchedResult> scheduled = catch_exceptions(
        [&] { return scheduler.backend->run(shared.kernel, context, outcome.result); });
    record(shared.job, scheduled.status(), outcome.result);
    if (!scheduled.ok()) return finish_row(shared, outcome);
    if (action_.finish_batch || action_.keep_schedules) outcome.scheduled = *scheduled;
    const auto apply = [&] {
      if (!action_.apply) return;
      record(shared.job, catch_exceptions([&] { return action_.apply(*scheduled, outcome); }),
             outcome.result);
    };
    if (!action_.pure || scheduled->prepared != shared.kernel.prepared) {
      apply();
      return finish_row(shared, outcome);
    }

    outcome.result.proved = scheduled->schedule.proved;
    const uint64_t hash = program_hash(*scheduled);
    std::unique_lock lock(shared.mutex);
    const auto [program, first] = shared.programs.try_emplace(hash);
    DuplicateRows& duplicates = program->second;
    duplicates.waiting.push_back(&outcome);
    if (first) {
      lock.unlock();
      apply();
      lock.lock();
      duplicates.measured = &outcome;
    }
    if (duplicates.measured == nullptr) return;
    const std::vector<Outcome*> ready = std::exchange(duplicates.waiting, {});
    lock.unlock();
    for (Outcome* duplicate : ready) {
      if (duplicate != duplicates.measured)
        copy_duplicate(duplicates.measured->result, duplicate->result);
      finish_row(shared, *duplicate);
    }
  }

  void record(size_t job, const absl::Status& status, Result& result) const {
    if (status.ok()) return;
    result.message = locate(plan_.jobs[job].workload, result.kernel, status);
  }

  void finish_row(const GroupState& shared, Outcome& outcome) {
    if (const std::optional<RowCache::Key> key = row_key(shared.job, *shared.group, outcome)) {
      action_.cache->store_row(*key, outcome.result, shared.group->warnings);
    }
    set_under_lock(outcome.done, !action_.finish_batch || !outcome.result.ok());
    if (console_.interactive()) count_part(shared.job, outcome, 0);
    finish(shared.job, 1);
  }

  void finish(size_t job, size_t outcomes) {
    JobState& state = states_[job];
    {
      const std::lock_guard lock(mutex_);
      jobs_done_ += state.open > 0 ? static_cast<double>(outcomes) / state.open : 1;
      console_.show_progress(jobs_done_ / plan_.jobs.size());
      state.done += outcomes;
      if (state.done < state.open) return;
    }
    std::vector<TaskStack::Task> tasks;
    if (action_.finish_batch) {
      for (Batch& found : find_batches(state.groups)) {
        tasks.emplace_back([this, job, batch = std::move(found)] { finish_batch(job, batch); });
      }
    }
    state.unfinished_batches = tasks.size();
    if (tasks.empty()) deliver_text(job);
    tasks_.add(std::move(tasks));
  }

  // An error fails all the kernels of a batch, but must not blame those that it is not about.
  static std::string culprit_of(const Batch& batch, const absl::Status& status) {
    const std::string named = error_of(status).where.part;
    for (const Outcome* outcome : batch) {
      if (batch.size() == 1 || outcome->result.kernel == named) return outcome->result.kernel;
    }
    return "";
  }

  void finish_batch(size_t job, const Batch& batch) {
    const absl::Status status = catch_exceptions([&] { return action_.finish_batch(batch); });
    const std::string message =
        status.ok() ? "" : locate(plan_.jobs[job].workload, culprit_of(batch, status), status);
    for (Outcome* outcome : batch) {
      if (!status.ok()) outcome->result.message = message;
      if (!action_.keep_schedules) outcome->scheduled = {};
      set_under_lock(outcome->done, true);
    }
    if (--states_[job].unfinished_batches == 0) deliver_text(job);
  }

  void deliver_text(size_t job) {
    std::string text;
    for (RowGroup& group : states_[job].groups) {
      for (Outcome& outcome : group.outcomes) text += std::string(std::move(outcome.text));
    }
    const std::lock_guard lock(mutex_);
    if (!text.empty()) action_.deliver_text(plan_.jobs[job], std::move(text));
  }

  // The other threads are still running, so this reads only what they have marked as final.
  void on_interrupt() {
    mutex_.lock();  // Never unlocked, since the process is about to exit.
    std::vector<Result> results;
    for (size_t job = 0; job < states_.size(); ++job) {
      if (!states_[job].laid_out) {
        for (const Request& request : plan_.jobs[job].requests) {
          const RowGroup group = {&request, "", &plan_.sweep.front(), 0, {request.kernel}};
          results.push_back(
              bare_row(plan_.jobs[job], group, plan_.schedulers.front(), kInterrupted));
        }
        continue;
      }
      for (const RowGroup& group : states_[job].groups) {
        for (const Outcome& outcome : group.outcomes) {
          results.push_back(outcome.done ? outcome.result
                                         : bare_row(plan_.jobs[job], group,
                                                    scheduler_of(plan_, outcome), kInterrupted));
        }
      }
    }
    RepeatedKeys keys;
    for (Result& result : results) keys.number(result);
    action_.on_interrupt(std::move(results));
  }

  absl::StatusOr<std::vector<Outcome>> collect() {
    std::vector<RowGroup*> groups;
    std::set<std::string> filtered_out;
    for (JobState& state : states_) {
      filtered_out.insert(state.filtered_out.begin(), state.filtered_out.end());
      for (RowGroup& group : state.groups) groups.push_back(&group);
    }
    if (groups.empty() && !plan_.partial) {
      if (filtered_out.empty()) return error("the input holds no kernel");
      std::vector<std::string> names(filtered_out.begin(), filtered_out.end());
      const auto shown = short_kernel_names(names);
      for (std::string& name : names) name = shown.at(name);
      return error("--kernel matches nothing: ",
                   unknown_name("kernel", plan_.kernel_pattern, names).message());
    }
    return collect_outcomes(plan_, std::move(groups), console_);
  }

  const Plan& plan_;
  const Action& action_;
  Console& console_;
  std::vector<JobState> states_;
  TaskStack tasks_;

  std::mutex mutex_;  // Guards what follows, the console, and each `done` and `laid_out`.
  double jobs_done_ = 0;
  std::map<const Outcome*, double> parts_done_;
};

}  // namespace

absl::StatusOr<std::vector<Outcome>> run_plan(const Plan& plan, const Action& action,
                                              Console& console) {
  return Runner(plan, action, console).run();
}

}  // namespace bench_sched
