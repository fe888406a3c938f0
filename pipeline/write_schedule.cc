#include "pipeline/write_schedule.h"

#include <algorithm>
#include <vector>

#include "ir/text/text.h"
#include "pipeline/backends/mir_attributes.h"
#include "targets/occupancy.h"
#include "targets/payload.h"
#include "workloads/amd/mir/mir.h"

namespace bench_sched {
namespace {

// Records the cap that the order was made for: the user's, or a lower one from the scheduler.
void declare_cap(const PreparedKernel& prepared, int cap, KernelAttributes& declared) {
  if (prepared.max_registers || cap < prepared.register_cap) declared.max_registers = cap;
  if (cap == prepared.register_cap) return;
  // --max-registers overrides that cap, so the occupancy that it was to buy is declared too.
  const Target& target = *prepared.target;
  const int needed = cap + payload_reserved_registers(target, *prepared.kernel);
  for (int waves = 1; waves * target.simds <= target.wave_slots; ++waves) {
    if (group_register_limit(target, target.wave_size, waves * target.simds) < needed) break;
    declared.min_waves = std::max<uint32_t>(declared.min_waves, waves);
  }
}

}  // namespace

std::string schedule_as_text(const SchedResult& scheduled) {
  const PreparedKernel& prepared = *scheduled.prepared;
  if (scheduled.schedule.keep_allocation) return to_text(*prepared.allocated);
  Kernel kernel = scheduled_kernel(*prepared.kernel, scheduled.schedule);
  declare_cap(prepared, *scheduled.schedule.register_cap, kernel.declared);
  return to_text(kernel);
}

absl::StatusOr<std::string> schedules_as_mir(absl::Span<const SchedResult* const> results) {
  const PreparedKernel& first = *results.front()->prepared;
  const ToolOutputCache& tools = *results.front()->tools;
  RETURN_IF_ERROR(tools.mir.status());
  std::vector<ScheduledKernel> kernels;
  for (const SchedResult* scheduled : results) {
    if (scheduled->prepared->allocated)
      return error(
          "llc compiles LLVM IR to its end, so its order is no machine IR; give a .mir file");
    if (scheduled->prepared->before_passes)
      return error(
          "a pass has changed the kernel, and only a new order can be written as machine IR");
    // llc's output already holds the other kernels' orders, and the cap.
    if (scheduled->rewritten_mir != nullptr)
      return write_mir(*scheduled->rewritten_mir, tools.path);
    kernels.push_back(
        {scheduled->prepared->kernel.get(), &scheduled->schedule.order, scheduled->schedule.moves});
  }
  ASSIGN_OR_RETURN(std::string text, write_mir(*tools.mir, tools.path, kernels));
  ASSIGN_OR_RETURN(text, with_register_cap(text, gpu_of(first), first.max_registers));
  for (const SchedResult* scheduled : results) {
    const PreparedKernel& prepared = *scheduled->prepared;
    const std::optional<int> cap = scheduled->schedule.register_cap;
    if (!cap || *cap >= prepared.register_cap) continue;
    ASSIGN_OR_RETURN(text, with_register_cap(text, gpu_of(prepared), cap, prepared.kernel->name));
  }
  return text;
}

const std::string& gpu_of(const PreparedKernel& prepared) {
  return prepared.kernel->architecture.empty() ? prepared.target->architecture
                                               : prepared.kernel->architecture;
}

}  // namespace bench_sched
