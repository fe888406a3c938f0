#include "sim/launch/crowding.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/hash.h"

// It draws uses at random from the groups of a few rounds, and counts them by channel and by set.

namespace bench_sched {
namespace {

constexpr int kCrowdingDraws = 512;
constexpr uint64_t kCrowdingRounds = 5;
// An even spread comes out so many standard deviations from even only by rare chance.
constexpr double kSignificant = 4;

// Compares the address of a use in one group with its addresses in others of the same round.
uint64_t find_fixed_bits(const WorkingSets& sets, absl::Span<const uint32_t> streams, uint64_t span,
                         uint64_t window) {
  Random random(1);
  uint64_t varying = 0;
  bool compared = false;
  for (int draw = 0; draw < kCrowdingDraws; ++draw) {
    const uint64_t first = random.below(window - span + 1);
    const uint64_t group = first + random.below(span);
    const size_t kind = sets.traced_kind_of(group);
    const uint32_t stream = streams[random.below(streams.size())];
    const std::vector<FirstUse>& uses = sets.uses(kind, stream);
    const std::optional<int64_t> own = sets.shift(kind, stream, group);
    const std::optional<int64_t> other = sets.shift(kind, stream, first + random.below(span));
    if (uses.empty() || !own || !other) continue;
    const uint64_t unit = uses[random.below(uses.size())].unit;
    const auto address = [&](int64_t shift) {
      const uint64_t flat = (unit + shift) << sets.unit_shift();
      return is_tiled(*sets.streams()[stream].access) ? retiled(flat, sets.unit_shift()) : flat;
    };
    varying |= address(*own) ^ address(*other);
    compared = true;
  }
  return compared ? ~varying : 0;
}

}  // namespace

Crowding find_crowding(const Memory& memory, const WorkingSets& sets,
                       absl::Span<const uint32_t> streams, uint64_t round, uint64_t window) {
  const CacheLevel& l2 = memory.l2();
  const int64_t l2_sets = std::max<int64_t>(l2.bytes / l2.parts / memory.line_bytes / l2.ways, 1);
  const uint64_t span = std::min(round, window);
  const uint64_t places = window > span ? kCrowdingRounds : 1;
  Random random(0);
  double busiest = 0;
  double drawn = 0;
  double squares = 0;
  double pairs = 0;     // Of draws from one round,
  double meetings = 0;  // and those of them in one set.
  for (uint64_t place = 0; place < places; ++place) {
    const uint64_t first = (window - span) * place / std::max<uint64_t>(places - 1, 1);
    // Half of the draws find the busiest channel and the rest measure it, so chance does not add to
    // it.
    std::array<std::vector<double>, 2> by_channel;
    by_channel.fill(std::vector<double>(l2.slices));
    absl::flat_hash_map<uint64_t, double> by_set;
    double in_round = 0;
    for (int draw = 0; draw < kCrowdingDraws; ++draw) {
      const uint64_t group = first + random.below(span);
      const size_t kind = sets.traced_kind_of(group);
      const uint32_t stream = streams[random.below(streams.size())];
      const std::vector<FirstUse>& uses = sets.uses(kind, stream);
      const std::optional<int64_t> shift = sets.shift(kind, stream, group);
      if (uses.empty() || !shift) continue;
      const uint64_t address = (uses[random.below(uses.size())].unit + *shift) << sets.unit_shift();
      const auto weight = double(uses.size());
      by_channel[draw % 2][memory.channel_of(address, l2.slices)] += weight;
      if (!l2.hashed) {
        double& in_set = by_set[address / memory.line_bytes % l2_sets];
        meetings += weight * std::exchange(in_set, in_set + weight);
      }
      pairs += weight * std::exchange(in_round, in_round + weight);
      squares += weight * weight;
    }
    drawn += in_round;
    for (const int half : {0, 1})
      busiest += by_channel[1 - half]
                           [std::ranges::max_element(by_channel[half]) - by_channel[half].begin()];
  }

  Crowding found;
  if (pairs == 0) return found;
  if (!l2.hashed || !memory.hashed_channels)
    found.fixed_bits = find_fixed_bits(sets, streams, span, window);
  const double deviation = std::sqrt(double(l2.slices) * squares) / drawn;
  const double channels = busiest * l2.slices / drawn;
  if (channels > 1 + kSignificant * deviation) found.channels = channels;
  found.sets = std::max(meetings / pairs * double(l2_sets), 1.0);
  return found;
}

}  // namespace bench_sched
