// The main job: a result for every kernel, target and scheduler.
#include "bench/commands/run.h"

#include <algorithm>

#include "bench/cli/command.h"
#include "bench/run/shard.h"
#include "pipeline/compile_schedule.h"
#include "pipeline/noise.h"
#include "pipeline/write_schedule.h"
#include "reports/results/league.h"
#include "reports/results/ranking.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "support/progress.h"
#include "support/text.h"

namespace bench_sched {
namespace {

// The key of the scheduler that the league measures the others against; empty for the default.
absl::StatusOr<std::string> choose_baseline(const Plan& plan, const Arguments& arguments) {
  std::string wanted = arguments.text("baseline").value_or("");
  if (wanted.empty()) return wanted;
  std::vector<std::string> keys;
  keys.reserve(plan.schedulers.size());
  for (const SchedulerConfig& scheduler : plan.schedulers) keys.push_back(scheduler.key());
  if (std::ranges::count(keys, wanted) > 0) return wanted;
  for (const SchedulerConfig& scheduler : plan.schedulers) {
    const ChosenScheduler& chosen = scheduler.backend->chosen();
    const absl::StatusOr<Options> options = Options::parse(wanted, chosen.scheduler.options);
    if (options.ok() && options->key() == chosen.key()) return scheduler.key();
  }
  return error("--baseline must be in the run: ",
               unknown_name("scheduler", wanted, keys).message());
}

// The scheduler llc has finished LLVM IR already.
bool awaits_llc(const SchedResult& scheduled) {
  return scheduled.tools->mir.ok() && !scheduled.prepared->allocated;
}

// Measures the rows of a run, with their reruns under --noise.
struct Measurer {
  absl::Status add_noise(const SchedResult& scheduled, Result& row) const {
    if (reruns == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Program program,
                     compile_schedule(*scheduled.prepared, scheduled.schedule, scheduled.post_ra));
    row.noise_cycles = noise.cycles(*scheduled.profiled, program, options.fidelity);
    return absl::OkStatus();
  }

  absl::Status measure_finished_row(const Llc& llc, const LlcReport& report,
                                    Outcome& outcome) const {
    Result& row = outcome.result;
    ASSIGN_OR_RETURN(row.llc, llc.figures_of(report, row.kernel));
    if (row.llc_version.empty()) row.llc_version = llc.version().value_or("");
    ASSIGN_OR_RETURN(SchedResult finished, finished_code(outcome.scheduled, report.assembly, row));
    finished.post_ra = outcome.scheduled.post_ra;
    RETURN_IF_ERROR(measure_finished(finished, options, row));
    return add_noise(finished, row);
  }

  // A failure of llc costs all the rows of its file, and any other only its own.
  absl::Status finish_with_llc(const Llc& llc, absl::Span<Outcome* const> outcomes) const {
    const SchedResult& first = outcomes.front()->scheduled;
    if (!awaits_llc(first)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string text, outcomes_as_mir(outcomes));
    ASSIGN_OR_RETURN(const LlcReport report, llc.finish(text, gpu_of(*first.prepared)));
    for (Outcome* outcome : outcomes)
      outcome->result.message = std::string(measure_finished_row(llc, report, *outcome).message());
    return absl::OkStatus();
  }

  SimulationOptions options;
  int64_t reruns = 0;
  const Noise& noise;
};

// CSV and JSON keep the unfinished rows, as failed, so that no gate mistakes this for a whole run.
void write_finished_rows(std::vector<Result> results, const Output& output, bool timings,
                         bool cached, Console& console) {
  const auto is_open = [](const Result& result) { return result.message == kInterrupted; };
  const int64_t done = std::ssize(results) - std::ranges::count_if(results, is_open);
  if (done == 0) return console.report_error("interrupted before any row was done");
  const std::string what =
      absl::StrCat("the ", done, done == 1 ? " row that was" : " rows that were", " done");
  if (output.format == Format::Table) {
    std::erase_if(results, is_open);
    output.write_partial(absl::StrCat(ranking_text(with_short_names(results), timings),
                                      "\nInterrupted: this is only ", what, ".\n"),
                         what, console);
  } else {
    output.write_partial(render(result_table(results, timings), output.format),
                         what + ", and the others as failed", console);
  }
  console.note(cached ? "the same command resumes, from the cache"
                      : "a run with --cache=DIR resumes when it is started again");
}

absl::StatusOr<ExitStatus> run(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Output output, choose_output(arguments));
  ASSIGN_OR_RETURN(Plan plan, make_plan(arguments, "all", console));
  RETURN_IF_ERROR(add_reallocated_source(plan.schedulers));
  ASSIGN_OR_RETURN(const std::string baseline, choose_baseline(plan, arguments));
  const ReportOptions options = {output.format, baseline, arguments.has("timings"),
                                 arguments.has("league")};
  std::optional<Shard> shard;
  if (arguments.has("shard")) {
    if (options.only_league) return error("--league needs the whole run; give it to merge");
    ASSIGN_OR_RETURN(shard, take_shard(plan, arguments));
  }
  // Defer interrupts so that finished results get written, except to a pipe, which may block.
  std::optional<HeldInterrupts> held;
  if (!output.is_stream()) held.emplace();
  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, simulate_plan(plan, arguments, output, console));
  const ExitStatus status =
      arguments.has("keep-going") || all_ok(outcomes) ? ExitStatus::Ok : ExitStatus::Failed;

  if (shard && output.format != Format::Table) {
    RETURN_IF_ERROR(
        output.write(shard_text(*shard, outcomes, output.format, options.timings), console));
    return status;
  }
  if (shard) console.warn("merge cannot read a table; write a shard as CSV or JSON");
  std::vector<Result> results;
  results.reserve(outcomes.size());
  for (Outcome& outcome : std::exchange(outcomes, {})) results.push_back(std::move(outcome.result));
  RETURN_IF_ERROR(output.write(report_results(results, options), console));
  return status;
}

}  // namespace

absl::StatusOr<std::vector<Outcome>> simulate_plan(const Plan& plan, const Arguments& arguments,
                                                   const Output& output, Console& console) {
  ASSIGN_OR_RETURN(const Fidelity fidelity, read_fidelity(arguments));
  const SimulationOptions options = {fidelity, arguments.has("timings")};
  ASSIGN_OR_RETURN(const std::optional<int64_t> reruns, arguments.integer("noise", 0, kMaxReruns));
  const Noise noise(*plan.targets, reruns.value_or(0));
  Action action = {.fidelity = fidelity, .pure = true};
  const Measurer measurer = {options, reruns.value_or(0), noise};
  const bool finishes = arguments.has("finish-with-llc");
  action.apply = [&](const SchedResult& scheduled, Outcome& outcome) {
    if (finishes && awaits_llc(scheduled)) return measure_allocation(scheduled, outcome.result);
    {
      const Progress part(1 / double(1 + measurer.reruns));
      RETURN_IF_ERROR(measure(scheduled, options, outcome.result));
    }
    return measurer.add_noise(scheduled, outcome.result);
  };
  const Llc llc(plan.llc);
  if (finishes)
    action.finish_batch = [&](auto outcomes) { return measurer.finish_with_llc(llc, outcomes); };
  // Bypass the cache for --timings, which must be measured, and for llc, which needs the schedules.
  std::unique_ptr<RowCache> cache;
  if (arguments.has("cache") && !options.timings && !action.finish_batch) {
    ASSIGN_OR_RETURN(cache, RowCache::open(*arguments.text("cache"), plan,
                                           mix(fidelity.key(), reruns.value_or(0))));
    action.cache = cache.get();
  }
  action.on_interrupt = [&](std::vector<Result> results) {
    write_finished_rows(std::move(results), output, options.timings, cache != nullptr, console);
  };

  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, run_plan(plan, action, console));
  for (const Outcome& outcome : outcomes) {
    if (action.finish_batch && outcome.result.ok() && outcome.result.llc_version.empty()) {
      console.warn("--finish-with-llc applies only to .mir files and LLVM IR");
    }
  }
  if (cache != nullptr && !cache->store_error().ok()) {
    console.warn(absl::StrCat("--cache: ", cache->store_error().message()));
  }
  return outcomes;
}

std::string report_results(absl::Span<const Result> results, const ReportOptions& options) {
  const auto& [format, baseline, timings, only_league] = options;
  if (format != Format::Table && !only_league) {
    return render(result_table(results, timings), format);
  }
  if (format != Format::Table) return render(league_table(find_leagues(results, baseline)), format);
  const std::vector<Result> shown = with_short_names(results);
  std::string text = only_league ? "" : ranking_text(shown, timings);
  for (const League& league : find_leagues(shown, baseline)) {
    if (league.launches == 1 && !only_league) continue;
    absl::StrAppend(&text, text.empty() ? "" : "\n", league_text(league));
  }
  return text;
}

Command run_command() {
  std::vector<Flag> flags = plan_flags();
  flags.insert(
      flags.end(),
      {kExactFlag,
       kCoresFlag,
       {"finish-with-llc", nullptr,
        "time llc's finished code for each order, and add its registers, spills and waves"},
       {"noise", "N", "rerun each row N times with other estimates and guesses"},
       kCacheFlag,
       {"shard", "I/N", "run only part I of N, from 1, for `merge` to join"},
       kBaselineFlag,
       kLeagueFlag,
       {"timings", nullptr, "add columns of CPU time"},
       kKeepGoingFlag,
       kFormatFlag,
       kOutputFlag,
       {"version", nullptr, "show the version"}});
  return {.usage = "--workload=W [OPTION...]",
          .summary = "Compares GPU instruction schedulers on a cycle-approximate model",
          .flags = flags,
          .run = run};
}

}  // namespace bench_sched
