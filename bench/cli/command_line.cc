#include "bench/cli/command_line.h"

#include <absl/strings/str_format.h>

#include <filesystem>

#include "bench/cli/command.h"
#include "bench/cli/input_files.h"
#include "bench/run/catch_exceptions.h"
#include "reports/table.h"
#include "sim/simulate.h"
#include "support/text.h"
#include "workloads/builtin/registry.h"

namespace bench_sched {
namespace {

std::vector<Command> named_commands() {
  return {list_command(),     occupancy_command(), emit_command(),      explain_command(),
          tune_command(),     compare_command(),   export_command(),    record_command(),
          history_command(),  dashboard_command(), correlate_command(), measure_command(),
          validate_command(), merge_command()};
}

std::string help_text(const Command& command) {
  const bool named = !command.name.empty();
  std::string text =
      absl::StrCat("Usage: bench_sched ", command.name, named ? " " : "", command.usage, "\n",
                   named ? "" : "       bench_sched COMMAND [OPTION...]\n", "\n", command.summary,
                   ".\n\n", describe_flags(command.flags));
  if (named) return text;
  text += "\nCommands, each with its own --help:\n";
  for (const Command& other : named_commands()) {
    absl::StrAppendFormat(&text, "  %-11s%s\n", other.name, other.summary);
  }
  return text +
         "\nExamples:\n"
         "  bench_sched --workload=gemm\n"
         "  bench_sched --workload=kernels/ --scheduler=source,nak --output=results.csv\n"
         "\nExit status: 0 if all is well, 1 if a gate tripped, 2 on bad usage or if an input or a "
         "row failed.\n";
}

// Suggests what a misplaced word may have meant. Empty if there is no suggestion.
std::string hint_for(const std::string& word) {
  for (const Command& command : named_commands()) {
    if (command.name == word) return "; a command must come first";
  }
  std::error_code ignored;
  if (find_builtin(word) == nullptr && !std::filesystem::exists(word, ignored)) return "";
  return absl::StrCat("; to run it, write --workload=", word);
}

// Takes the command's name off the words.
absl::StatusOr<Command> find_command(std::vector<std::string>& words) {
  if (words.empty() || words.front().starts_with('-')) return run_command();
  const std::string name = words.front();
  words.erase(words.begin());
  std::vector<std::string> known;
  for (const Command& command : named_commands()) {
    if (command.name == name) return command;
    known.push_back(command.name);
  }
  const std::string hint = hint_for(name);
  if (hint.empty()) return unknown_name("command", name, known);
  return error(quoted(name), " is not a command", hint);
}

absl::Status check_outputs(const Command& command, const Arguments& arguments) {
  std::error_code ignored;
  for (const char* flag : {"output", "plot"}) {
    const std::string path = arguments.text(flag).value_or("-");
    if (path == "-" || !std::filesystem::is_regular_file(path, ignored)) continue;
    if (std::filesystem::equivalent(path, arguments.text(command.edits).value_or(""), ignored))
      continue;
    RETURN_IF_ERROR(InputFiles(arguments, command.operands_are_files).check_output(flag, path));
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitStatus> dispatch(std::vector<std::string> words, Console& console) {
  for (std::string& word : words) {
    if (word == "-h") word = "--help";
  }
  ASSIGN_OR_RETURN(Command command, find_command(words));
  command.flags.push_back({"help", nullptr, "show this help"});
  ASSIGN_OR_RETURN(const Arguments arguments, Arguments::parse(words, command.flags));
  if (arguments.has("help") || arguments.has("version")) {
    RETURN_IF_ERROR(console.print(
        arguments.has("help")
            ? help_text(command)
            : absl::StrCat("bench_sched " BENCH_SCHED_VERSION " (model ", kModelVersion, ")\n")));
    return ExitStatus::Ok;
  }
  if (arguments.operands().size() > command.max_operands) {
    const std::string& stray = arguments.operands()[command.max_operands];
    return error("unexpected argument ", quoted(stray), hint_for(stray));
  }
  RETURN_IF_ERROR(check_outputs(command, arguments));
  const bool to_console = arguments.text("output").value_or("-") == "-";
  const TableWidth width(to_console ? console.data_width() : 0);
  return command.run(arguments, console);
}

}  // namespace

int run_command_line(std::vector<std::string> words, Console& console) {
  const absl::StatusOr<ExitStatus> status =
      catch_exceptions([&] { return dispatch(std::move(words), console); });
  if (!status.ok()) console.report_error(status.status().message());
  return static_cast<int>(status.value_or(ExitStatus::Failed));
}

}  // namespace bench_sched
