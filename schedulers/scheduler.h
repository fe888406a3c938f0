// What a scheduler is given, and what it answers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/order.h"
#include "support/options.h"
#include "targets/target.h"

namespace bench_sched {

struct Problem {
  const Kernel& kernel;
  const Target& target;
  int register_cap;  // Vector registers, reserved ones included. One group fits within it.
  int64_t threads_per_group;
  int64_t shared_bytes;  // For each group.
  uint64_t seed;
};

struct Schedule {
  Order order;
  std::optional<int> register_cap;  // Asks the allocator for a lower cap than the problem's.
};

struct Scheduler {
  std::string name;
  std::string summary;
  std::vector<OptionSpec> options;
  // Called from many threads at once. The answer may depend on nothing but the arguments.
  absl::StatusOr<Schedule> (*schedule)(const Problem& problem, const Options& options);
  bool in_all = true;  // Whether `all` chooses it. A slow one must be asked for by name.
};

}  // namespace bench_sched
