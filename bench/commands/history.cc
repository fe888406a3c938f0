// `record`, `history` and `dashboard`: keeping runs, tending them and showing them.
#include "reports/history/history.h"
#include "bench/cli/command.h"
#include "bench/cli/result_options.h"
#include "reports/dashboard/dashboard.h"
#include "support/text.h"

namespace bench_sched {
namespace {

constexpr Flag kHistoryFlag = {"history", "DB", "the SQLite file that keeps the runs"};
constexpr Flag kBranchesFlag = {"branch", "NAME", "only the runs on this branch; repeatable", true};
constexpr Flag kLastFlag = {"last", "N", "only the latest N runs"};

absl::StatusOr<std::string> required(const Arguments& arguments, const std::string& name) {
  if (!arguments.has(name)) return error("--", name, " is required");
  return *arguments.text(name);
}

absl::StatusOr<RunFilter> read_filter(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto last, arguments.integer("last", 1, INT32_MAX));
  return RunFilter{arguments.all("branch"), last};
}

absl::StatusOr<ExitStatus> record(const Arguments& arguments, Console& console) {
  if (arguments.operands().empty()) return error("record needs a result file");
  ASSIGN_OR_RETURN(const std::string history, required(arguments, "history"));
  Revision revision = {.branch = arguments.text("branch").value_or("")};
  ASSIGN_OR_RETURN(revision.name, required(arguments, "revision"));
  ASSIGN_OR_RETURN(revision.date, read_date(arguments));
  ASSIGN_OR_RETURN(const ResultFile results, read_results(arguments.operands().front()));
  // The history would show the rows that are not there as failed or as gone.
  if (results.is_interrupted()) {
    return error_at({results.name},
                    "it holds only part of an interrupted run; finish the run first");
  }
  ASSIGN_OR_RETURN(const bool replaced, record_run(history, revision, results));
  if (replaced) console.warn(absl::StrCat("replaced the earlier run of ", quoted(revision.name)));
  return ExitStatus::Ok;
}

struct HistoryAction {
  std::string name;
  std::vector<std::string> flags;  // Besides --history.
  // The table is printed, unless it has no header.
  absl::StatusOr<Table> (*run)(const std::string& history, const Arguments& arguments);
};

template <auto list>
absl::StatusOr<Table> show_list(const std::string& history, const Arguments& arguments) {
  ASSIGN_OR_RETURN(const RunFilter filter, read_filter(arguments));
  return list(history, filter);
}

absl::StatusOr<Table> show_rows(const std::string& history, const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string revision, required(arguments, "revision"));
  return recorded_rows(history, revision);
}

absl::StatusOr<Table> forget(const std::string& history, const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string revision, required(arguments, "revision"));
  RETURN_IF_ERROR(forget_run(history, revision));
  return Table();
}

absl::StatusOr<KernelName> read_name(const Arguments& arguments, const std::string& prefix) {
  KernelName name = {arguments.text(prefix + "workload"), arguments.text(prefix + "kernel")};
  if (name.workload || name.kernel) return name;
  return error("--", prefix, "workload or --", prefix, "kernel is required");
}

absl::StatusOr<Table> rename(const std::string& history, const Arguments& arguments) {
  ASSIGN_OR_RETURN(const KernelName chosen, read_name(arguments, ""));
  ASSIGN_OR_RETURN(const KernelName to, read_name(arguments, "to-"));
  ASSIGN_OR_RETURN(const int64_t count, rename_kernels(history, chosen, to));
  return Table{{"renamed"}, {{count}}};
}

template <bool hidden>
absl::StatusOr<Table> hide(const std::string& history, const Arguments& arguments) {
  ASSIGN_OR_RETURN(const KernelName chosen, read_name(arguments, ""));
  ASSIGN_OR_RETURN(const int64_t count, hide_kernels(history, chosen, hidden));
  return Table{{hidden ? "hidden" : "unhidden"}, {{count}}};
}

absl::StatusOr<HistoryAction> choose_action(const Arguments& arguments) {
  const std::vector<HistoryAction> actions = {
      {"runs", {"branch", "last"}, show_list<list_runs>},
      {"kernels", {"branch", "last"}, show_list<list_kernels>},
      {"rows", {"revision"}, show_rows},
      {"forget", {"revision"}, forget},
      {"rename", {"workload", "kernel", "to-workload", "to-kernel"}, rename},
      {"hide", {"workload", "kernel"}, hide<true>},
      {"unhide", {"workload", "kernel"}, hide<false>}};
  std::vector<std::string> names;
  names.reserve(actions.size());
  for (const HistoryAction& action : actions) names.push_back(action.name);
  const std::vector<std::string>& words = arguments.operands();
  ASSIGN_OR_RETURN(const size_t index, choose("action", words.empty() ? "runs" : words[0], names));

  // Ignoring --kernel would let `forget` delete more than the user meant.
  const HistoryAction& chosen = actions[index];
  for (const HistoryAction& other : actions) {
    for (const std::string& flag : other.flags) {
      if (arguments.has(flag) && std::ranges::count(chosen.flags, flag) == 0) {
        return error("history ", chosen.name, " takes no --", flag);
      }
    }
  }
  return chosen;
}

absl::StatusOr<ExitStatus> run_history(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const HistoryAction action, choose_action(arguments));
  ASSIGN_OR_RETURN(const std::string history, required(arguments, "history"));
  ASSIGN_OR_RETURN(const Output output, choose_output(arguments));
  ASSIGN_OR_RETURN(const Table table, action.run(history, arguments));
  if (!table.header.empty()) RETURN_IF_ERROR(output.write(render(table, output.format), console));
  return ExitStatus::Ok;
}

absl::StatusOr<ExitStatus> write_dashboard(const Arguments& arguments, Console& console) {
  const std::optional<std::string> history = arguments.text("history");
  if (history.has_value() != arguments.operands().empty()) {
    return error("dashboard needs either a result file or --history");
  }
  if (!history && (arguments.has("branch") || arguments.has("last"))) {
    return error("--branch and --last need --history");
  }
  RETURN_IF_ERROR(required(arguments, "output").status());
  ASSIGN_OR_RETURN(const Output output, choose_destination(arguments));
  const std::string& input = history ? *history : arguments.operands().front();

  DashboardOptions options = {arguments.text("title").value_or("bench_sched")};
  for (const std::string& path : arguments.all("pages")) {
    ASSIGN_OR_RETURN(const auto links, find_kernel_pages(path, output.path.parent_path()));
    if (links.empty()) console.warn(absl::StrCat("--pages: ", path, " has no page of a kernel"));
    options.pages.insert(options.pages.end(), links.begin(), links.end());
  }
  std::string page;
  if (history) {
    ASSIGN_OR_RETURN(const RunFilter filter, read_filter(arguments));
    ASSIGN_OR_RETURN(page, dashboard_of_history(input, filter, options));
  } else {
    ASSIGN_OR_RETURN(const ResultFile results, read_results(input));
    ASSIGN_OR_RETURN(page, dashboard_of_results(results, options));
  }
  RETURN_IF_ERROR(output.write(page, console));
  return ExitStatus::Ok;
}

}  // namespace

Command record_command() {
  return {
      .name = "record",
      .usage = "FILE --history=DB --revision=R [OPTION...]",
      .summary = "Adds a result file to a history",
      .flags = {kHistoryFlag,
                {"revision", "R", "what was measured, such as a commit; replaces its earlier run"},
                {"branch", "NAME", "the branch that it is on"},
                {"date", "DATE", "orders the runs: ISO 8601, by default now"}},
      .max_operands = 1,
      .run = record};
}

Command history_command() {
  return {.name = "history",
          .usage = "runs|kernels|rows|forget|rename|hide|unhide --history=DB [OPTION...]",
          .summary = "Lists what a history holds, and renames or hides its kernels",
          .flags = {kHistoryFlag,
                    kBranchesFlag,
                    kLastFlag,
                    {"revision", "R", "the run whose rows to print, or to forget"},
                    {"workload", "NAME", "the workload whose kernels to rename or hide"},
                    {"kernel", "NAME", "the exact name of the kernel to rename or hide"},
                    {"to-workload", "NAME", "the workload's new name"},
                    {"to-kernel", "NAME", "the kernel's new name"},
                    kFormatFlag,
                    kOutputFlag},
          .max_operands = 1,
          .operands_are_files = false,
          .run = run_history};
}

Command dashboard_command() {
  return {.name = "dashboard",
          .usage = "FILE|--history=DB --output=PAGE.html [OPTION...]",
          .summary = "Writes a history or a result file as one web page that works offline",
          .flags = {kHistoryFlag,
                    kBranchesFlag,
                    kLastFlag,
                    {"pages", "PATH",
                     "link to the pages that explain wrote: one, or a folder of them; repeatable",
                     true},
                    {"title", "TEXT", "the page's heading"},
                    {"output", "FILE", "the page; - for standard output"}},
          .max_operands = 1,
          .run = write_dashboard};
}

}  // namespace bench_sched
