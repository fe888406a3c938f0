// The main job: a result for every kernel, target and scheduler.
#include <algorithm>

#include "bench/command.h"
#include "bench/output.h"
#include "bench/runner.h"
#include "reports/league.h"
#include "reports/ranking.h"
#include "support/text.h"

namespace bench_sched {
namespace {

// The key of the scheduler that the league measures the others against.
absl::StatusOr<std::string> choose_baseline(const Plan& plan, const Arguments& arguments) {
  std::string wanted = arguments.text("baseline").value_or("source");
  std::vector<std::string> keys;
  keys.reserve(plan.contestants.size());
  for (const Contestant& contestant : plan.contestants) keys.push_back(contestant.key());
  if (std::ranges::count(keys, wanted) > 0) return wanted;
  for (const Contestant& contestant : plan.contestants) {
    const ChosenScheduler& chosen = contestant.scheduler;
    const absl::StatusOr<Options> options = Options::parse(wanted, chosen.scheduler.options);
    if (options.ok() && options->key() == chosen.key()) return contestant.key();
  }
  if (!arguments.has("baseline")) return keys.front();
  return error("--baseline must be in the run: ",
               unknown_name("scheduler", wanted, keys).message());
}

absl::Status finish_with_llc(const Llc& llc, absl::Span<Outcome* const> outcomes) {
  const Answer& first = outcomes.front()->answer;
  if (!first.file->text.ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, outcomes_as_mir(outcomes));
  ASSIGN_OR_RETURN(const auto figures, llc.finish(text, gpu_of(*first.trial)));
  for (Outcome* outcome : outcomes) {
    Result& result = outcome->result;
    const auto found = figures.find(result.kernel);
    if (found == figures.end()) {
      return error(quoted(llc.program()), " gave no figures for ", quoted(result.kernel),
                   "; it has them only for a kernel or a shader whose callees it can see");
    }
    result.llc = found->second;
    if (result.llc_version.empty()) result.llc_version = llc.version().value_or("");
  }
  return absl::OkStatus();
}

std::string report(const std::vector<Result>& results, const std::string& baseline, Format format,
                   const Arguments& arguments) {
  const bool timings = arguments.has("timings");
  const bool only_league = arguments.has("league");
  if (format != Format::Table && !only_league)
    return render(result_table(results, timings), format);
  const std::vector<League> leagues = find_leagues(results, baseline);
  if (format != Format::Table) return render(league_table(leagues), format);
  std::string text = only_league ? "" : ranking_text(results, timings);
  for (const League& league : leagues) {
    if (league.launches == 1 && !only_league) continue;
    absl::StrAppend(&text, text.empty() ? "" : "\n", league_text(league));
  }
  return text;
}

absl::StatusOr<Exit> run(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Output output, choose_output(arguments));
  ASSIGN_OR_RETURN(const Plan plan, make_plan(arguments, "all", console));
  RETURN_IF_ERROR(InputFiles(plan, arguments).check_output(output.path));
  ASSIGN_OR_RETURN(const std::string baseline, choose_baseline(plan, arguments));
  ASSIGN_OR_RETURN(const auto llc, choose_llc(arguments));

  const SimulationOptions options = {arguments.has("exact"), arguments.has("timings")};
  Action action = {.exact = options.exact, .apply = [&](const Answer& answer, Outcome& outcome) {
                     return measure(*answer.trial, answer.schedule, answer.contestant->post_ra,
                                    options, outcome.result);
                   }};
  if (arguments.has("finish-with-llc")) {
    action.conclude = [&](auto outcomes) { return finish_with_llc(*llc, outcomes); };
  }
  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, run_plan(plan, action, console));
  const bool ok = arguments.has("keep-going") || all_ok(outcomes);

  std::vector<Result> results;
  for (Outcome& outcome : outcomes) {
    if (action.conclude && outcome.result.ok() && !outcome.result.llc) {
      console.warn("--finish-with-llc adds figures only for .mir files");
    }
    results.push_back(std::move(outcome.result));
  }
  RETURN_IF_ERROR(output.write(report(results, baseline, output.format, arguments), console));
  return ok ? Exit::Ok : Exit::Trouble;
}

}  // namespace

Command run_command() {
  std::vector<Flag> flags = plan_flags();
  flags.insert(flags.end(),
               {kExactFlag,
                {"finish-with-llc", nullptr,
                 "add the registers, spills and waves that LLVM gives each order"},
                {"baseline", "SCHEDULER", "what the league compares with; source by default"},
                {"league", nullptr, "write only the league table"},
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
