#include "bench/cli/output.h"

#include <absl/strings/ascii.h>

#include "support/file.h"
#include "support/text.h"

namespace bench_sched {

namespace {

namespace fs = std::filesystem;

constexpr const char* kExtensions[] = {".txt", ".csv", ".json"};  // Indexed by Format.

// "results.partial.csv" for "results.csv", with a number if that is taken.
fs::path unused_name(const fs::path& whole) {
  for (int number = 1;; ++number) {
    fs::path name = fs::path(whole).replace_extension(absl::StrCat(
        ".partial", number > 1 ? absl::StrCat(number) : "", whole.extension().string()));
    if (std::error_code ignored; !fs::exists(fs::symlink_status(name, ignored))) return name;
  }
}

}  // namespace

bool Output::is_stream() const {
  std::error_code ignored;
  return path.empty() || fs::is_other(path, ignored);
}

absl::Status Output::write(string_view data, Console& console) const {
  return path.empty() ? console.print(data) : write_file(path, data);
}

void Output::write_partial(string_view data, string_view what, Console& console) const {
  if (is_stream() && write(data, console).ok()) {
    console.report_error(absl::StrCat("interrupted; the output holds ", what));
    return;
  }
  const fs::path partial = unused_name(
      is_stream() ? fs::path("bench_sched").concat(kExtensions[static_cast<size_t>(format)])
                  : path);
  const absl::Status status = write_file(partial, data);
  console.report_error(status.ok()
                           ? absl::StrCat("interrupted; ", partial.string(), " holds ", what)
                           : absl::StrCat("interrupted; ", status.message()));
}

absl::StatusOr<Output> choose_destination(const Arguments& arguments, const std::string& flag) {
  const fs::path path = arguments.text(flag).value_or("-");
  if (path == "-") return Output();
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    return error("--", flag, ": ", path.string(), " is a folder");
  if (path.has_parent_path() && !fs::is_directory(path.parent_path(), ignored)) {
    return error("--", flag, ": there is no folder ", path.parent_path().string());
  }
  return Output{path};
}

absl::StatusOr<Output> choose_output(const Arguments& arguments, const std::string& other) {
  ASSIGN_OR_RETURN(Output output, choose_destination(arguments));
  const std::string extension = absl::AsciiStrToLower(output.path.extension().string());
  if (const std::optional<std::string> name = arguments.text("format")) {
    std::vector<std::string> names = {"table", "csv", "json"};
    if (!other.empty()) names.push_back(other);
    ASSIGN_OR_RETURN(const size_t index, choose("format", absl::AsciiStrToLower(*name), names));
    output.format = static_cast<Format>(index);
  } else if (extension == ".csv") {
    output.format = Format::Csv;
  } else if (extension == ".json") {
    output.format = Format::Json;
  } else if (extension != ".txt" && !extension.empty()) {
    return error("--output: no format ends in ", quoted(extension), "; use .csv, ",
                 other.empty() ? "" : "." + other + ", ", ".json or .txt, or give --format");
  }
  return output;
}

}  // namespace bench_sched
