// From a schedule to a program with registers and waits, each checked by the independent checker.
#pragma once

#include <optional>

#include "pipeline/prepared_kernel.h"
#include "schedulers/post_ra/post_ra.h"

namespace bench_sched {

// Checks the moves and the order, and returns the schedule with the register cap that is in force.
// An error names `author`.
absl::StatusOr<Schedule> check_schedule(const PreparedKernel& prepared, Schedule schedule,
                                        string_view author);

// Whether the program is the vendor's, exactly as it came.
bool runs_unchanged(const PreparedKernel& prepared, const Schedule& schedule,
                    const std::optional<PostRaScheduler>& post_ra);

// `schedule` must come from check_schedule(). The program is checked, unless it runs unchanged.
absl::StatusOr<Program> compile_schedule(const PreparedKernel& prepared, const Schedule& schedule,
                                         const std::optional<PostRaScheduler>& post_ra = {});

// The same, but without a CodeWriter's changes to the waits, which take far longer to find.
absl::StatusOr<Program> compile_unwritten(const PreparedKernel& prepared, const Schedule& schedule,
                                          const std::optional<PostRaScheduler>& post_ra);

// How many registers `inst` spills or reloads, in our spill code or the vendor's; else 0.
int spilled_words(const Kernel& code, const Instruction& inst);

}  // namespace bench_sched
