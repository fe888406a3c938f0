#include "tests/sim/run.h"

#include <absl/strings/str_replace.h>

#include <numeric>

namespace bench_sched {

std::string repeated(int count, string_view text) {
  std::string all;
  for (int i = 0; i < count; ++i) {
    all += absl::StrReplaceAll(text, {{"#", absl::StrCat(i)}, {"^", absl::StrCat(i + 1)}}) + "\n";
  }
  return all;
}

Prepared::Prepared(Kernel its_kernel, LaunchRequest request, Target its_target)
    : kernel(std::move(its_kernel)), target(std::move(its_target)) {
  if (!request.grid && !kernel.declared.grid) request.grid = Dim3{1};
  if (!request.block && !kernel.declared.block) request.block = Dim3{32};
  launch = value_or_fail(resolve_launch(kernel, target, request)).launch;
  work = value_or_fail(profile_launch(kernel, target, launch));
}

Program Prepared::program(int register_cap) const {
  return value_or_fail(compile(kernel, input_order(kernel), target, register_cap));
}

Simulation Prepared::run(int register_cap, bool exact) const {
  const Simulation result =
      value_or_fail(simulate(work, program(register_cap), {.fidelity = {exact}}));
  EXPECT_EQ(std::accumulate(result.stalls.begin(), result.stalls.end(),
                            result.simulated * target.issue_interval),
            result.wave_cycles);
  EXPECT_GE(*std::ranges::min_element(result.stalls), 0);
  EXPECT_LE(result.lower_bound, result.cycles);
  return result;
}

}  // namespace bench_sched
