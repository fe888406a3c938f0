// The commands of the program. To add one, write a function that returns its Command and list it
// here and in command_line.cc.
#pragma once

#include <string>
#include <vector>

#include "bench/arguments.h"
#include "bench/console.h"

namespace bench_sched {

// As for diff. 1 is kept for a comparison that finds a regression.
enum class Exit : uint8_t { Ok = 0, Trouble = 2 };

struct Command {
  std::string name;  // Empty for the one that runs without a name.
  std::string usage;
  std::string summary;
  std::vector<Flag> flags;
  size_t max_operands = 0;
  // An error is reported, and is Exit::Trouble.
  absl::StatusOr<Exit> (*run)(const Arguments& arguments, Console& console);
};

Command run_command();
Command list_command();
Command occupancy_command();
Command emit_command();
Command tune_command();

}  // namespace bench_sched
