// Finds the objects whose strides keep them to a few channels, or to a few sets of L2.
#pragma once

#include <cstdint>

#include "sim/launch/working_sets.h"

namespace bench_sched {

// Each is 1 for an even spread.
struct Crowding {
  double channels = 1;      // The busiest channel's load over the mean channel's.
  double sets = 1;          // All sets over those that it uses.
  uint64_t fixed_bits = 0;  // As in Sharing.
};

// Among `round` consecutive groups of the first `window`. `streams` are those of one object.
Crowding find_crowding(const Memory& memory, const WorkingSets& sets,
                       absl::Span<const uint32_t> streams, uint64_t round, uint64_t window);

}  // namespace bench_sched
