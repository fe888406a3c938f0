// A target's caches, shared memory and DRAM. docs/targets.md explains each key.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "targets/target.h"

namespace bench_sched {

inline constexpr int kMaxCacheLevels = 4;  // Beyond L1.

struct CacheLevel {
  // The mid-level cache is read-only: stores, and accesses that bypass L1, skip it.
  enum class Kind : uint8_t { Mid, L2, FarL2, Last };

  const char* name = "";
  int64_t bytes = 0;  // Size and bandwidth are per core for L1, and per chip for other levels.
  double bytes_per_cycle = 0;
  int latency = 0;  // From issue, on a hit.
  int ways = 1;
  int parts = 1;  // Partitions. Each serves its own cores, with its own copy of the data.
  Kind kind = Kind::L2;
  int slices = 1;  // Of each part. Each holds some of the addresses, and has its own port.
  // Whether a line's set comes from a hash of its address, or else from the lowest bits.
  bool hashed = true;
  bool only_bulk = false;  // Only the copy engines' reads pass through it.
};

struct Dram {
  int latency = 0;             // From issue, on an idle chip.
  double bytes_per_cycle = 0;  // For the chip, in one direction.
  // Extra time, in sectors, for each pair of a sector read and a sector written.
  double turnaround = 0;
  int granule_bytes = 0;  // The smallest read.
  int read_queue = 0;     // A read's queueing delay when reads saturate DRAM.
  int write_queue = 0;    // A read's queueing delay when writes saturate DRAM.
};

// A core's cache of address translations.
struct Tlb {
  int pages = 0;  // 0: it never misses.
  int page_bytes = 0;
  int miss_latency = 0;
};

struct InstructionCache {
  int instructions = 0;  // The capacity. 0: unlimited.
  int stretch = 1;       // Instructions that one miss brings in, with the prefetched ones.
  int miss_latency = 0;
  int ways = 1;
  // If not 0, a wave buffers two blocks of this size, and replacing one takes `block_latency`.
  int block_bytes = 0;
  int block_latency = 0;
};

struct Memory {
  InstructionCache instruction_cache;
  int line_bytes = 0;
  int sector_bytes = 0;
  int banks = 0;             // Of shared memory, each a word wide.
  double bank_pass = 0;      // Cycles for one pass over the banks.
  bool paired_lanes = true;  // A wide access serves twice the lanes if neighbours share addresses.
  // The lanes that a read of 16 bytes serves with lane 0, a bit each. 0: the adjacent ones.
  uint64_t wide_read_lanes = 0;
  int accept_interval = 0;  // The core accepts one memory instruction in this many cycles.
  int pending_lines = 0;    // Misses that a core may have outstanding beyond L1.
  // If not 0, L1 looks up this many lines a cycle, and its data lies in the banks of shared memory.
  int banked_l1_tags = 0;
  // If not 0, L1 takes so many bytes' worth of lanes at a time, and a cycle for each line among
  // them.
  int l1_beat_bytes = 0;
  int texels_per_cycle = 0;
  // An access is coalesced if each `coalescing_lanes` adjacent lanes stay within as many adjacent
  // elements. Any other access is served at `scattered_lanes` lanes a cycle, unless that is 0.
  int coalescing_lanes = 1;
  int scattered_lanes = 0;
  bool separate_paths = false;  // Shared memory and constants do not pass through L1.
  // Whether shared memory is carved out of L1. It takes the smallest carve-out that fits, if any.
  bool l1_holds_shared = false;
  std::vector<int64_t> carve_outs;
  CacheLevel l1;
  double link_bytes_per_cycle = 0;  // Between one core and `levels`.
  int bulk_latency = 0;             // Until the copy engine starts on a copy. 0: the core has none.
  int cluster_latency = 0;          // One way, from a core to another of its cluster.
  bool remote_bulk_loads = true;    // A bulk copy from global memory may go to other groups.
  std::vector<CacheLevel> levels;   // The caches beyond L1, nearest first.
  Dram dram;
  Tlb tlb;
  int interleave_bytes = 0;     // Adjacent bytes that lie in one slice, and in one DRAM channel.
  bool hashed_channels = true;  // If not, a stride of a power of two keeps to a few channels.
  double latency_spread = 0;    // How far a latency beyond L1 strays from its mean, as a fraction.

  const CacheLevel& l2() const {
    return *std::ranges::find(levels, CacheLevel::Kind::L2, &CacheLevel::kind);
  }
  int channel_of(uint64_t address, int channels) const;
  // The logarithm of a unit's bytes. A unit is the least of a line that DRAM moves.
  int unit_shift() const;
  // What is left of L1 once `shared_bytes` are carved out.
  int64_t l1_bytes(int64_t shared_bytes) const;
};

class SettingsReader;

// The clock and the timings of `target` must have been read already.
Memory read_memory(SettingsReader& in, const Target& target);

}  // namespace bench_sched
