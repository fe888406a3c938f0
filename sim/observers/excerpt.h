// A stretch of the first core's time, by wave and by unit.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/observers/timeline.h"

namespace bench_sched {

// An instruction's time on an execution unit.
struct UnitWork {
  int slot = 0;
  int unit = 0;  // In Target::units.
  int64_t start = 0;
  int64_t cycles = 0;
  InstId inst;
};

struct Excerpt {
  int watched = 0;   // The slot of the wave whose iteration, or life, it is.
  int64_t from = 0;  // Where that begins and ends.
  int64_t to = 0;
  bool cut = false;   // It goes on after `to`, for longer than an excerpt may be.
  int64_t start = 0;  // The excerpt has a margin around it.
  int64_t end = 0;
  bool one_simd = false;           // The other SIMDs would have made it too large.
  std::vector<WaveHistory> waves;  // Their activities are cut to the excerpt.
  std::vector<UnitWork> work;      // In the order of issue, for each SIMD.
};

// An iteration of median length among the first few of the first wave that enters `header`. Without
// a header, the life of the first wave. None if no wave gets there early in the launch.
absl::StatusOr<std::optional<Excerpt>> record_excerpt(const LaunchProfile& profile,
                                                      const Program& program, BlockId header);

}  // namespace bench_sched
