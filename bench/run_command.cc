// The main job: a result for every kernel, target and scheduler.
#include <algorithm>

#include "bench/command.h"
#include "bench/output.h"
#include "bench/runner.h"
#include "reports/ranking.h"

namespace bench_sched {
namespace {

absl::StatusOr<Exit> run(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Output output, choose_output(arguments));
  ASSIGN_OR_RETURN(const Plan plan, make_plan(arguments, "all", console));
  RETURN_IF_ERROR(InputFiles(plan, arguments).check_output(output.path));

  const SimulationOptions options = {arguments.has("exact"), arguments.has("timings")};
  const Action action = {
      .exact = options.exact,
      .apply = [&](const Trial& trial, const ChosenScheduler& scheduler, Outcome& outcome) {
        return measure(trial, scheduler, options, outcome.result);
      }};
  ASSIGN_OR_RETURN(const std::vector<Result> results, run_plan(plan, action, console));

  RETURN_IF_ERROR(output.write(output.format == Format::Table
                                   ? ranking_text(results, options.timings)
                                   : render(result_table(results, options.timings), output.format),
                               console));
  const bool ok = arguments.has("keep-going") || std::ranges::all_of(results, &Result::ok);
  return ok ? Exit::Ok : Exit::Trouble;
}

}  // namespace

Command run_command() {
  std::vector<Flag> flags = plan_flags();
  flags.insert(flags.end(), {{"exact", nullptr, "simulate every group; never extrapolate"},
                             {"timings", nullptr, "add columns of CPU time"},
                             {"keep-going", nullptr, "exit with 0 although rows failed"},
                             kFormatFlag,
                             kOutputFlag,
                             {"version", nullptr, "show the version"}});
  return {.usage = "--workload=W [OPTION...]",
          .summary = "Compares GPU instruction schedulers on a cycle-approximate model",
          .flags = flags,
          .run = run};
}

}  // namespace bench_sched
