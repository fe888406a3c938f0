// Divides the traffic of a launch among its instructions, as the simulated part divides it.
#include "targets/memory.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "bench/explain/loops.h"
#include "sim/slice/bound_slice.h"

namespace bench_sched {

MemoryFacts find_memory(const ExplainedRun& run) {
  const Kernel& code = run.program().code;
  const Memory& memory = *run.profiled().target->memory;
  const LaunchProfile& profile = run.profiled().profile;
  const Traffic& launch = run.simulation().traffic;
  MemoryTally seen;
  for (const MemoryTally& tally : run.tallies()) seen.add(tally);

  const auto part_of = [](double whole, double part, double all) {
    return all > 0 ? std::max(whole * part / all, 0.0) : 0;
  };
  const auto reads = [&](const CacheReads& whole, const CacheReads& part, const CacheReads& all) {
    return MemoryFacts::Reads{part_of(whole.asked * memory.sector_bytes, part.asked, all.asked),
                              part_of(whole.missed * memory.sector_bytes, part.missed, all.missed)};
  };
  const double waves =
      double(run.profiled().launch.grid.count()) * profile.bound->waves_per_group();

  MemoryFacts facts = {.levels = {memory.l1.name}};
  for (const CacheLevel& level : memory.levels) facts.levels.emplace_back(level.name);
  for (const BlockId block : code.blocks.ids()) {
    const double times =
        part_of(profile.visits[block] * waves, 1, double(run.loops().visits[block]));
    for (const InstId id : code[block].instructions) {
      const MemoryTally& tally = run.tallies()[id];
      const double busy = times * std::reduce(tally.busy.begin(), tally.busy.end());
      if (busy <= 0) continue;
      // No lane asks for the bytes of a bulk copy.
      const double bytes = code[id].opcode == Opcode::BulkCopy
                               ? tally.link_cycles() * memory.link_bytes_per_cycle
                               : tally.bytes;
      MemoryFacts::Traffic traffic = {
          times * bytes,
          {reads(launch.l1, tally.traffic.l1, seen.traffic.l1)},
          part_of(launch.dram_bytes, tally.traffic.dram_bytes, seen.traffic.dram_bytes),
          times * tally.passes,
          times * tally.conflicts,
          busy};
      for (size_t i = 0; i < memory.levels.size(); ++i) {
        traffic.reads.push_back(
            reads(launch.levels[i], tally.traffic.levels[i], seen.traffic.levels[i]));
      }
      facts.total.add(traffic);
      if (bytes > 0) facts.accesses.push_back({id, site_of(code, id), std::move(traffic)});
    }
  }
  std::ranges::stable_sort(facts.accesses, std::greater(),
                           [](const MemoryFacts::Access& it) { return it.traffic.busy; });
  return facts;
}

}  // namespace bench_sched
