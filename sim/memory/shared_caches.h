// The caches beyond L1, and DRAM, which all cores share.
//
// If the whole chip is simulated, each cache has its real parts and slices, and DRAM its channels.
// If only a sample is, each request stands for many, and Sharing says what the absent cores do.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>

#include <array>
#include <cstdint>
#include <vector>

#include "sim/core/resource.h"
#include "sim/memory/cache.h"
#include "sim/memory/neighbours.h"
#include "sim/memory/server.h"
#include "sim/memory/sharing.h"
#include "sim/memory/skew.h"
#include "sim/memory/traffic.h"

namespace bench_sched {

inline const Sharing kNoSharing;

// One access of a wave, as the shared caches see it.
struct Requester {
  int core = 0;
  int64_t issued = 0;
  MemoryAccess::Mode mode = MemoryAccess::Mode::Load;
  bool bypasses_l1 = false;
  bool is_private = false;
  bool spill = false;
  bool bulk = false;     // It comes from the copy engine.
  bool in_step = false;  // Its group started with the launch, so it is as far along as the others.
  float latency_scale = 1;  // Some requests are slower than the mean, and some faster.

  // The rest is for a sample.
  float weight = 1;  // How many requests of the chip it stands for.
  // Each core sees only the lines that it asked for in the same round. Sharing covers the others.
  uint64_t view = 0;
  // A draw from 0 to 1. Its lines count as present where that is below their chance.
  float luck = 1;
  const Sharing* sharing = &kNoSharing;
};

class SharedCaches {
 public:
  // `least_weight` is that of the sample's lightest request, or 0 for the whole chip.
  // Unless it `finds_bound`, least_cycles() ignores DRAM, which saves remembering every line.
  explicit SharedCaches(const Target& target, double least_weight = 0, bool finds_bound = true);

  // Returns when a request that leaves its core at `time` is done.
  int64_t access(const Requester& who, int64_t time, uint64_t tag, uint32_t sectors);

  // When all that was asked for so far is done.
  int64_t idle_at() const;
  // The time that L2 or DRAM would need for the same accesses, in any order, without spills.
  double least_cycles() const;
  // The busy time of each level's busiest slice, and of DRAM's busiest channel.
  ResourceUses uses() const;
  const Traffic& traffic() const { return traffic_; }

 private:
  struct Level {
    const CacheLevel& params;
    double sector_cycles;  // If all slices of a part work together.
    std::vector<Cache> parts;
    std::vector<Server> ports;
    // A sample's line is evicted once the chip has allocated a cache's worth of lines after it.
    double allocated = 0;
    SetLoads set_loads;  // A crowded set evicts it that much sooner.
    SliceLoads slice_loads;
  };

  // `weight` is the number of the chip's requests that reach this level.
  int64_t read(size_t index, const Requester& who, int64_t time, uint64_t tag, uint32_t sectors,
               double weight);
  // These return when the request has been accepted.
  int64_t write(size_t index, const Requester& who, int64_t time, uint64_t tag, uint32_t sectors,
                double weight);
  int64_t to_dram(const Requester& who, int64_t time, uint64_t tag, uint32_t sectors, bool writes,
                  double weight);
  int64_t pass_port(Level& level, const Requester& who, int64_t time, uint64_t tag, double sectors,
                    bool is_needed);

  Cache::Line& find(size_t index, const Requester& who, uint64_t tag);
  // Returns when the request starts. `cycles` is its time if all `channels` worked on it together.
  // In a sample, the busiest has `crowding` times the mean load.
  int64_t serve(absl::Span<Server> servers, int channels, const Requester& who, uint64_t tag,
                double cycles, float crowding, bool is_needed) const;
  int64_t dram_queue(int64_t time, double cycles, bool writes);
  uint32_t whole_granules(uint32_t sectors) const;

  const Memory& memory_;
  const bool sampled_;
  const bool finds_bound_;
  const size_t l2_;
  const double dram_cycles_;  // For one sector, if all channels work together.
  std::vector<Level> levels_;
  Neighbours neighbours_{memory_};
  // Of DRAM. A hash spreads the lines that miss evenly enough for them to count as one.
  std::vector<Server> channels_;
  double dram_needed_ = 0;
  double unpaired_ = 0;  // Sectors read from DRAM, less those written.
  // The fractions of recent time that DRAM spent reading and writing, as of `dram_load_at_`.
  std::array<double, 2> dram_load_{};
  int64_t dram_load_at_ = 0;
  Traffic traffic_;
  // A mask per line, in groups of adjacent lines. The low byte has the sectors that were read from
  // DRAM, and the high byte those written to it.
  static constexpr uint64_t kAdjacentLines = 16;
  absl::flat_hash_map<uint64_t, std::array<uint16_t, kAdjacentLines>> moved_;
};

}  // namespace bench_sched
