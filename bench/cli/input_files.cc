#include "bench/cli/input_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <set>

#include "pipeline/backends/llc.h"
#include "support/options.h"
#include "support/text.h"
#include "targets/settings.h"
#include "workloads/builtin/registry.h"
#include "workloads/suite.h"

namespace bench_sched {
namespace {

namespace fs = std::filesystem;

// The device and inode of a regular file. Other files, such as pipes, cannot be overwritten.
std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

InputFiles::InputFiles(const Arguments& arguments, bool operands_are_files) {
  if (operands_are_files) {
    for (const std::string& path : arguments.operands()) add(path);
  }
  for (const char* flag : {"history", "plugin", "driver", "launches", "edited", "rewritten",
                           "pages", "against", "rows"}) {
    for (const std::string& path : arguments.all(flag)) add(path);
  }
  for (const char* flag : {"param", "buffer"}) {
    for (const auto& [key, value] : arguments.pairs(flag).value_or(NamedValues()))
      add(value.substr(value.starts_with('@') ? 1 : 0));
  }
  add_program(kDefaultLlc);
  for (const std::string& name : arguments.all("llc")) add_program(name);
  for (const std::string& name : arguments.all("workload")) add_workloads(name, "");
  for (const std::string& path : arguments.all("suite")) add_suite(path);
  for (const std::string& list : arguments.all("scheduler")) add_scheduler_files(list);
  for (const std::string& list : arguments.all("target")) {
    for (const string_view name : absl::StrSplit(list, ',')) {
      for (const std::string& path : target_paths(absl::StripAsciiWhitespace(name))) add(path);
    }
  }
}

absl::Status InputFiles::check_output(const std::string& flag, const fs::path& output) const {
  const auto identity = identity_of(output);
  const auto input = identity ? files_.find(*identity) : files_.end();
  if (input == files_.end()) return absl::OkStatus();
  const bool same_name = input->second.lexically_normal() == output.lexically_normal();
  return error("--", flag, ": ", output.string(), " is an input of this run",
               same_name ? "" : ", as " + input->second.string(), ", and would be lost");
}

void InputFiles::add(const fs::path& path) {
  if (const auto identity = identity_of(path)) files_.emplace(*identity, path);
}

// A name without a slash is looked for as a shell would.
void InputFiles::add_program(const std::string& name) {
  add(name);
  if (absl::StrContains(name, '/')) return;
  const char* folders = std::getenv("PATH");
  for (const string_view folder :
       absl::StrSplit(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    const fs::path program = fs::path(std::string(folder)) / name;
    if (identity_of(program) && access(program.c_str(), X_OK) == 0) return add(program);
  }
}

void InputFiles::add_workloads(const std::string& name, const fs::path& base) {
  if (find_builtin(name) != nullptr) return;
  add(base / name);  // Even if it cannot run.
  const absl::StatusOr<std::vector<Workload>> workloads = find_workloads(name, nullptr, base);
  if (!workloads.ok()) return;
  for (const Workload& workload : *workloads) {
    for (const fs::path& path : files_of(workload)) add(path);
  }
}

void InputFiles::add_suite(const fs::path& path) {
  if (!identity_of(path)) return;  // A pipe can be read only once.
  add(path);
  const absl::StatusOr<Suite> suite = read_suite(path);
  if (!suite.ok()) return;
  for (const fs::path& data : suite->data_files) add(data);
  std::set<std::string> names;  // Includes those of invalid rows.
  for (const SuiteRow& row : suite->rows) {
    names.insert(absl::StrReplaceAll(row.workload, {{"\\", "/"}}));
  }
  for (const std::string& name : names) add_workloads(name, path.parent_path());
}

// The value of an option may be a program, a command that names a script, or arguments that name
// files, as "@FILE" and "-load=FILE" do.
void InputFiles::add_scheduler_files(string_view list) {
  for (const string_view choice : split_unquoted(list, ',')) {
    for (const string_view item : split_unquoted(choice, ':')) {
      const string_view value = item.substr(item.find('=') + 1);
      // A bare word is a scheduler's name, unless it continues a sweep of paths.
      if (value == item && item.find_first_of("./") == string_view::npos) continue;
      if (parse_integer(value)) continue;
      const absl::StatusOr<Options> options =
          Options::parse(absl::StrCat("any:value=", value), {text_option("value", "", "")});
      if (!options.ok()) continue;
      add_program(options->text("value"));
      for (const std::string& word : with_response_files(options->words("value"))) {
        add_program(word);
        if (word.starts_with('@')) add(word.substr(1));
        if (word.starts_with('-')) add(word.substr(word.find('=') + 1));
      }
    }
  }
}

}  // namespace bench_sched
