// `occupancy`: how many groups fit on a core, and what would make room for more.
#include "bench/command.h"
#include "bench/output.h"
#include "bench/plan.h"
#include "targets/occupancy.h"

namespace bench_sched {
namespace {

absl::StatusOr<Footprint> read_footprint(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::optional<Dim3> block, arguments.dim3("block"));
  ASSIGN_OR_RETURN(const auto registers, arguments.integer("registers", 0, kMaxRegisterOption));
  ASSIGN_OR_RETURN(const auto uniform,
                   arguments.integer("uniform-registers", 0, kMaxRegisterOption));
  ASSIGN_OR_RETURN(const auto shared, arguments.integer("shared", 0, INT32_MAX));
  if (!block || !registers) return error("occupancy needs --registers and --block");
  return Footprint{static_cast<int64_t>(block->count()), static_cast<int>(*registers),
                   static_cast<int>(uniform.value_or(0)), shared.value_or(0)};
}

absl::StatusOr<Exit> show_occupancy(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Output output, choose_output(arguments));
  ASSIGN_OR_RETURN(const Footprint footprint, read_footprint(arguments));
  ASSIGN_OR_RETURN(std::vector<Target> targets, choose_targets(arguments));
  if (targets.empty()) {
    ASSIGN_OR_RETURN(const std::vector<Override> overrides, read_overrides(arguments));
    ASSIGN_OR_RETURN(targets.emplace_back(), own_target("", overrides));
  }
  Table table = {{"target", "groups", "waves", "waves_per_simd", "limited_by", "next_groups",
                  "next_registers", "next_shared"}};
  for (const Target& target : targets) {
    const Occupancy fit = occupancy(target, footprint);
    std::vector<Cell> row = {target.name, int64_t{fit.groups}, int64_t{fit.waves},
                             int64_t{fit.waves_per_simd}, name_of(fit.limited_by)};
    if (const std::optional<Footprint> next = next_step(target, footprint)) {
      row.insert(row.end(), {int64_t{occupancy(target, *next).groups}, int64_t{next->registers},
                             next->shared_bytes});
    }
    row.resize(table.header.size());
    table.rows.push_back(std::move(row));
  }
  RETURN_IF_ERROR(output.write(render(table, output.format), console));
  return Exit::Ok;
}

}  // namespace

Command occupancy_command() {
  return {.name = "occupancy",
          .usage = "--registers=N --block=XxYxZ [OPTION...]",
          .summary = "Tells how many groups fit on a core, and the cut that would fit more",
          .flags = {kTargetFlag,
                    kSetFlag,
                    {"registers", "N", "vector registers for each thread"},
                    {"block", "XxYxZ", "threads in each group"},
                    {"shared", "BYTES", "shared memory for each group, static and dynamic"},
                    {"uniform-registers", "N", "uniform registers for each wave"},
                    kFormatFlag,
                    kOutputFlag},
          .run = show_occupancy};
}

}  // namespace bench_sched
