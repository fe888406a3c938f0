// How much data passes each level of the memory system.
#pragma once

#include <array>
#include <optional>

#include "targets/memory.h"

namespace bench_sched {

// In sectors.
struct CacheReads {
  double asked = 0;
  double missed = 0;  // A sector that is already on its way counts as a hit.

  std::optional<double> hit_rate() const {
    return asked > 0 ? std::optional(std::clamp(1 - missed / asked, 0.0, 1.0)) : std::nullopt;
  }
};

struct Traffic {
  CacheReads l1;
  std::array<CacheReads, kMaxCacheLevels> levels{};  // Indexed like Memory::levels.
  double dram_bytes = 0;
  double first_round_bytes = 0;  // Of those.
  // The sectors that a sample's cores request beyond L1, and those among them that rest on an
  // estimate in Sharing: another core is fetching them, they were evicted too soon or nearly so, or
  // they crowd a channel.
  double requested = 0;
  double awaited = 0;
  double refetched = 0;
  double fragile = 0;
  double crowded = 0;
  double endangered_bytes = 0;  // Of a sample's hits on lines that a crowded set nearly evicted.

  void add(const Traffic& other, double times = 1) {
    const auto add_reads = [&](CacheReads& to, const CacheReads& from) {
      to = {to.asked + times * from.asked, to.missed + times * from.missed};
    };
    add_reads(l1, other.l1);
    for (size_t i = 0; i < levels.size(); ++i) add_reads(levels[i], other.levels[i]);
    dram_bytes += times * other.dram_bytes;
    first_round_bytes += times * other.first_round_bytes;
    requested += times * other.requested;
    awaited += times * other.awaited;
    refetched += times * other.refetched;
    fragile += times * other.fragile;
    crowded += times * other.crowded;
    endangered_bytes += times * other.endangered_bytes;
  }
};

// All that one core's memory system has done, or the part of that which one access caused.
struct MemoryTally {
  // The resources of the core, in the order of MemorySystem::uses().
  static constexpr std::array kParts = {"load-store path", "shared memory", "sampler",
                                        "link to L2"};
  Traffic traffic;
  std::array<double, kParts.size()> busy{};  // Cycles.
  double bytes = 0;                          // That the lanes asked for.
  double passes = 0;                         // Over the banks of shared memory.
  double conflicts = 0;                      // The passes beyond those that the bytes need.

  double link_cycles() const { return busy.back(); }

  void add(const MemoryTally& other, double times = 1) {
    traffic.add(other.traffic, times);
    for (size_t i = 0; i < busy.size(); ++i) busy[i] += times * other.busy[i];
    bytes += times * other.bytes;
    passes += times * other.passes;
    conflicts += times * other.conflicts;
  }
};

}  // namespace bench_sched
