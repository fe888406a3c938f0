// Fills in what a user did not say about a launch.
#pragma once

#include "ir/kernel.h"
#include "ir/launch.h"
#include "targets/target.h"

namespace bench_sched {

// Fails on a block that the kernel forbids or the target cannot hold, and on a parameter that the
// kernel lacks or that cannot take its value. No scheduler has a say in it.
absl::StatusOr<Launch> resolve_launch(const Kernel& kernel, const Target& target,
                                      const LaunchRequest& request);

}  // namespace bench_sched
