// Where a command's data goes, and in which format.
#pragma once

#include <filesystem>

#include "bench/cli/arguments.h"
#include "bench/cli/console.h"
#include "reports/table.h"

namespace bench_sched {

inline constexpr Flag kFormatFlag = {"format", "table|csv|json",
                                     "by default what the output's extension says, or a table"};
inline constexpr Flag kOutputFlag = {"output", "FILE", "write to a file, not to standard output"};

struct Output {
  std::filesystem::path path;  // Empty for standard output.
  Format format = Format::Table;

  // Standard output, a pipe or a device.
  bool is_stream() const;

  absl::Status write(string_view data, Console& console) const;
  // Writes the output of an interrupted command to a new file beside `path`, never replacing a
  // file. Tells the user where the data is, and describes it as `what`.
  void write_partial(string_view data, string_view what, Console& console) const;
};

// Reads only the path from --`flag`. A missing folder is refused now, not after a long run.
absl::StatusOr<Output> choose_destination(const Arguments& arguments,
                                          const std::string& flag = "output");

// Reads --output and --format. `other` is a format that the command handles itself, for messages.
absl::StatusOr<Output> choose_output(const Arguments& arguments, const std::string& other = "");

}  // namespace bench_sched
