#include "pipeline/pass_inputs.h"

#include <algorithm>

#include "sim/launch/survey.h"
#include "sim/memory/cache.h"
#include "sim/trace/wave_tracer.h"

namespace bench_sched {

Origins find_overridable_branches(const Kernel& kernel, const Launch& launch) {
  Origins origins;
  for (const BranchHint& hint : launch.hints) origins.insert(hint.origin);
  const Cfg cfg(kernel);
  for (const BlockId block : kernel.blocks.ids()) {
    const LoopId loop = cfg.loop_of(block);
    for (const BlockId next : kernel[block].successors) {
      if (loop.valid() && !cfg.contains(loop, next))
        origins.insert(kernel.terminator(block)->origin);
    }
  }
  return origins;
}

AccessBytes sample_access_bytes(std::shared_ptr<const Slice> slice, const Target& target,
                                const Launch& launch) {
  const BoundSlice bound(std::move(slice), target, launch);
  IndexVector<BlockId, std::vector<std::pair<uint32_t, uint32_t>>> sites(
      bound.slice().blocks.size());
  for (const auto& [key, site] : bound.slice().access_sites)
    sites[site.block].emplace_back(key.first, site.index);

  AccessBytes bytes;
  SharedValues values(bound);
  WaveTracer tracer(bound, values, TraceDetail::Probe, OnTrap::Note);
  const auto note = [&](uint32_t origin, const CoalescedAccess& access) {
    int sectors = 0;
    for (size_t i = 0; i < access.lines; ++i)
      sectors += count_sectors(tracer.coalesced().lines[access.first_line + i].sectors);
    bytes[origin] = std::max(bytes[origin], sectors * target.memory->sector_bytes);
  };
  for (const uint64_t group : {uint64_t{0}, launch.grid.count() / 2}) {
    for (tracer.start(group, 0); tracer.advance();) {
      for (const TraceStep& step : tracer.steps()) {
        for (const auto& [origin, index] : sites[step.block])
          note(origin, tracer.coalesced().accesses[step.first_access + index]);
      }
    }
  }
  return bytes;
}

ExecutionCounts count_executions(std::shared_ptr<const Slice> slice, const Target& target,
                                 const Launch& launch) {
  const BoundSlice bound(std::move(slice), target, launch);
  const Survey survey = survey_launch(bound);
  const Kernel& kernel = bound.kernel();
  ExecutionCounts counts;
  for (const BlockId block : kernel.blocks.ids()) {
    for (const InstId id : kernel[block].instructions) {
      double& count = counts[kernel[id].origin];
      count = std::max(count, survey.visits[block]);
    }
  }
  return counts;
}

}  // namespace bench_sched
