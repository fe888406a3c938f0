// Seeded pairs of kernels that differ by one planted cause, and by some moves that do not matter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "targets/loader.h"

namespace bench_sched {

struct PlantedPair {
  std::string cause;  // The key that `explain` should give it.
  std::string target;
  std::vector<Override> overrides;
  std::optional<int> max_registers;
  // In the text form. An instruction has the same line in both.
  std::string fast;
  std::string slow;
  bool same_instructions = true;
};

// The seeds take turns at a late load, a lost wave, a spill, a bank conflict, a starved matrix unit
// and lost reuse in a cache.
inline constexpr int kPlantedKinds = 6;
PlantedPair plant_cause(int seed);

// The instructions from this line on are those that the cause moves, or moves others past.
inline constexpr int kFirstPlantedLine = 1000;

}  // namespace bench_sched
