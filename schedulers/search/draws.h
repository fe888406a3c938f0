// The random choices that the moves of `search` share.
#pragma once

#include <absl/types/span.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <vector>

#include "schedulers/cost_oracle.h"
#include "support/hash.h"

namespace bench_sched {

// Draws an index with a probability proportional to its weight, or nothing if all weights are 0.
inline std::optional<size_t> draw(Random& random, std::vector<int64_t> weights) {
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  if (weights.empty() || weights.back() == 0) return std::nullopt;
  const auto point = static_cast<int64_t>(random.next() % weights.back());
  return std::ranges::upper_bound(weights, point) - weights.begin();
}

inline int one_of(Random& random, std::initializer_list<int> values) {
  return values.begin()[random.below(values.size())];
}

// Draws a distance from 1 to `most`, roughly uniform on a logarithmic scale.
inline size_t draw_distance(Random& random, size_t most) {
  const size_t power = size_t{1} << random.below(std::bit_width(most) + 1);
  return std::min(most, power + random.below(power));
}

// By their cycles. Null if there is none.
inline const StallSite* draw_stall(Random& random, absl::Span<const StallSite> stalls) {
  std::vector<int64_t> weights;
  weights.reserve(stalls.size());
  for (const StallSite& stall : stalls) weights.push_back(stall.cycles);
  const std::optional<size_t> index = draw(random, std::move(weights));
  return index ? &stalls[*index] : nullptr;
}

}  // namespace bench_sched
