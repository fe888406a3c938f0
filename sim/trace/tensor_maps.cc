#include "sim/trace/tensor_maps.h"

#include <algorithm>
#include <array>

#include "ir/async.h"
#include "sim/trace/wave_tracer.h"
#include "support/math.h"

namespace bench_sched {

void TensorMaps::start() {
  stored_.clear();
  asked_.clear();
}

void TensorMaps::publish(const SliceOp& op, WaveState& wave) {
  const LaneValues& data = wave[op.data[0]];
  for_each_bit(accessing_lanes(op, wave),
               [&](int lane) { stored_[wave.address(op, lane)] = {data[lane], data.taint}; });
}

std::optional<SteppedMap> TensorMaps::made_at(uint64_t place) const {
  // By the types of PTX's tensormap.replace.
  constexpr std::array<uint8_t, 16> kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4,
                                                     4, 8, 2, 4, 4, 1, 1, 1};
  bool known = true;
  const auto word = [&](int offset) -> uint64_t {
    const auto found = stored_.find(place + offset);
    known &= found != stored_.end() && (found->second.taint & kGuessed) == 0;
    return known ? found->second.bits : 0;
  };
  SteppedMap map = {{place, word(map_layout::kAddress) | word(map_layout::kAddress + 4) << 32}};
  const uint64_t format = word(map_layout::kFormat);
  map.sizes.fill(1);
  map.box.fill(1);
  map.strides[0] = kElementBytes[format >> 7 & 15];
  for (int i = 0; i < std::min<int>((format >> 4 & 7) + 1, kMaxTensorDimensions); ++i) {
    const int box = map_layout::kBox + i;
    map.box[i] += word(box / 4 * 4) >> (box % 4 * 8) & 0xff;
    map.sizes[i] += word(map_layout::kSizes + 4 * i);
    if (i == 0) continue;  // The engine takes whole rows.
    map.strides[i] = 16 * word(map_layout::kStrides + 4 * (i - 1));
    map.steps[i] += word(map_layout::kSteps) >> 3 * i & 7;
    map.box[i] = ceil_div(map.box[i], map.steps[i]);
  }
  return known ? std::optional(map) : std::nullopt;
}

std::optional<SteppedMap> TensorMaps::find(uint64_t place, const WaveState& wave) {
  if (const std::optional<SteppedMap> own = made_at(place)) return own;
  const std::vector<TensorMap>& given = wave.bound.launch().tensor_maps;
  if (const auto map = std::ranges::find(given, place, &TensorMap::place); map != given.end())
    return SteppedMap{*map};
  if (!wave.bound.slice().makes_maps) return std::nullopt;
  const auto [entry, is_new] = asked_.try_emplace(place);
  if (is_new) entry->second = ask_others(place, wave);
  return entry->second;
}

std::optional<SteppedMap> TensorMaps::ask_others(uint64_t place, const WaveState& wave) {
  SharedValues values(wave.bound);  // Its own, since it runs in the middle of this wave's block.
  WaveTracer tracer(wave.bound, values, TraceDetail::Steering, OnTrap::Note);
  for (int other = 0; other < wave.bound.waves_per_group(); ++other) {
    for (tracer.start(wave.group(), other); tracer.advance();) {
      if (const std::optional<SteppedMap> map = tracer.tensor_maps().made_at(place)) return map;
    }
  }
  return std::nullopt;
}

}  // namespace bench_sched
