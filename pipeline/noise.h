// Reruns a program on targets whose estimated numbers are perturbed. A difference that the reruns
// do not reproduce is too small to believe (survives_noise() in reports/results/result.h).
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "pipeline/prepared_kernel.h"
#include "pipeline/target_cache.h"
#include "support/memo.h"

namespace bench_sched {

inline constexpr int kMaxReruns = 100;

// An estimate is multiplied or divided by up to this.
inline constexpr double kNoiseFactor = 1.25;

// Seeded changes to the estimates among a target's settings that decide only how fast it runs. A
// key's change depends on nothing but the key and the seed.
absl::StatusOr<std::vector<Override>> perturb_estimates(const TargetSource& source, int wave_size,
                                                        uint64_t seed);

// Thread-safe.
class Noise {
 public:
  // The kernels' targets must come from `targets`. The reruns' seeds are numbered from `first`.
  Noise(TargetCache& targets, int reruns, int first = 0)
      : targets_(targets), reruns_(reruns), first_(first) {}

  // The cycles of each rerun, or 0 where one fails. The program keeps its order and its registers:
  // a compiler knows no more than the estimates either.
  std::vector<int64_t> cycles(const ProfiledKernel& profiled, const Program& program,
                              Fidelity fidelity) const;

 private:
  absl::StatusOr<const Target*> machine(const Target& target, uint64_t seed) const;

  TargetCache& targets_;
  int reruns_;
  int first_;
  mutable Memo<std::pair<const Target*, uint64_t>, absl::StatusOr<Target>> machines_;
};

}  // namespace bench_sched
