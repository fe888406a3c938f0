#include "sim/launch/tensor_maps.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/async.h"
#include "ir/generic_address.h"
#include "sim/launch/survey.h"
#include "sim/trace/wave_tracer.h"
#include "support/text.h"

namespace bench_sched {
namespace {

// Tensors lie far above the buffers, and far apart.
uint64_t tensor_address(size_t nth) { return (uint64_t{1} << 58) + (uint64_t{nth} << 52); }

// A parameter that is a map, holds some, or points to some.
struct MapHolder {
  uint32_t position = 0;
  std::string name;
  uint64_t address = 0;
  uint64_t bytes = 0;
};

std::vector<MapHolder> map_holders(const Kernel& kernel) {
  constexpr uint64_t kLongestArray = 1 << 30;
  std::vector<MapHolder> holders;
  for (const MemoryObject& object : kernel.objects) {
    if (!object.position) continue;
    holders.push_back({*object.position, object.name,
                       uint64_t{window_of(Space::Constant)} << 32 | object.address, object.size});
  }
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& pointer = kernel.parameters[i];
    if (pointer.kind == Parameter::Kind::Pointer &&
        std::ranges::count(holders, pointer.position, &MapHolder::position) == 0) {
      holders.push_back(
          {pointer.position, pointer.name, pointer_argument(kernel, i), kLongestArray});
    }
  }
  return holders;
}

uint64_t place_named(const Kernel& kernel, const std::string& key) {
  const size_t plus = std::min(key.rfind('+'), key.size());
  const std::string name = key.substr(0, plus);
  const int64_t offset = plus == key.size() ? 0 : parse_integer(key.substr(plus + 1)).value_or(-1);
  for (const MapHolder& holder : map_holders(kernel)) {
    if ((name == holder.name || parse_integer(name) == holder.position) && offset >= 0 &&
        uint64_t(offset) + map_layout::kBytes <= holder.bytes) {
      return holder.address + offset;
    }
  }
  fail("parameter ", quoted(key), " is no tensor map, nor a pointer to one that the kernel uses");
}

std::string name_of_place(const Kernel& kernel, uint64_t place) {
  for (const MapHolder& holder : map_holders(kernel)) {
    if (const uint64_t offset = place - holder.address; offset < holder.bytes)
      return absl::StrCat(holder.position, offset == 0 ? "" : absl::StrCat("+", offset));
  }
  return absl::StrCat("0x", absl::Hex(place));
}

// Rows of 128 bytes. The strides are so long that no two tiles overlap, whatever the real ones are.
TensorMap default_map(uint64_t place, size_t nth, uint64_t bytes, bool has_rows) {
  constexpr uint64_t kElement = 4;
  constexpr uint64_t kRow = 128;
  TensorMap map = {place, tensor_address(nth)};
  map.sizes.fill(INT32_MAX);
  map.strides = {kElement, (1U << 17) + kRow, (1ULL << 34) + 3 * kRow, (1ULL << 43) + 5 * kRow,
                 (1ULL << 47) + 7 * kRow};
  const uint64_t row = has_rows && bytes % kRow == 0 ? kRow : bytes;
  map.box = {row / kElement, bytes / row, 1, 1, 1};
  return map;
}

// Finds the size of each unknown map's tile from the copies of the first cluster.
class TileSizes {
 public:
  explicit TileSizes(const BoundSlice& bound) {
    SharedValues values(bound);
    WaveTracer tracer(bound, values, TraceDetail::Full, OnTrap::Note);
    tracer.list_unmapped(&copies_);
    for (uint32_t rank = 0; rank < bound.launch().cluster.count(); ++rank) {
      for (int wave = 0; wave < bound.waves_per_group(); ++wave) {
        for (tracer.start(bound.launch().group_at(0, rank), wave); tracer.advance();) {
          for (const BarrierEvent& event : tracer.coalesced().events)
            for_each_target(event, [&](uint32_t at) { barriers_[at].expected += event.bytes; });
        }
      }
    }
    for (const UnmappedCopy& copy : copies_) {
      buffers_.insert(copy.buffer % (1U << kRankShift));
      if (copy.inst->accesses[1].space != Space::Shared) continue;
      for_each_target(copy.event, [&](uint32_t at) { ++barriers_[at].copies[copy.place]; });
    }
  }

  const std::vector<UnmappedCopy>& copies() const { return copies_; }

  // A copy that no barrier counts is taken to reach the next buffer, or to be as large as any.
  uint64_t bytes_of(uint64_t place) {
    constexpr uint64_t kUsualTile = 8192;
    for (const auto& [address, barrier] : barriers_) {
      if (!sizes_.contains(place) && barrier.copies.contains(place)) share_out(barrier);
    }
    if (sizes_.contains(place)) return sizes_[place];
    return room_for(place) != 0 ? room_for(place) : kUsualTile;
  }

 private:
  static constexpr int64_t kGranule = 16;

  struct Barrier {
    int64_t expected = 0;  // Less what the known copies bring.
    std::map<uint64_t, int64_t> copies;
  };

  // The least distance from a buffer of the map's to the next one; 0 if there is none.
  int64_t room_for(uint64_t place) const {
    int64_t least = 0;
    for (const UnmappedCopy& copy : copies_) {
      const uint32_t own = copy.buffer % (1U << kRankShift);
      const auto next = buffers_.upper_bound(own);
      if (copy.place == place && next != buffers_.end() && (least == 0 || *next - own < least))
        least = *next - own;
    }
    return least;
  }

  // Stages lie side by side, so their distances tell the sizes if those add up. Otherwise the maps
  // get equal shares.
  void share_out(const Barrier& barrier) {
    int64_t left = barrier.expected;
    int64_t count = 0;
    int64_t spaced = 0;
    int64_t unspaced = 0;
    std::map<uint64_t, int64_t> rooms;
    for (const auto& [place, times] : barrier.copies) {
      if (sizes_.contains(place)) {
        left -= times * int64_t(sizes_[place]);
        continue;
      }
      const int64_t room = rooms[place] = room_for(place);
      count += times;
      spaced += times * room;
      unspaced += room == 0 ? times : 0;
    }
    const auto divides = [](int64_t bytes, int64_t ways) {
      return bytes > 0 && bytes % (ways * kGranule) == 0;
    };
    const bool adds_up = unspaced == 0 ? spaced == left : divides(left - spaced, unspaced);
    if (!adds_up && !divides(left, count)) return;
    for (const auto& [place, room] : rooms)
      sizes_[place] = !adds_up ? left / count : room != 0 ? room : (left - spaced) / unspaced;
  }

  std::vector<UnmappedCopy> copies_;
  std::set<uint32_t> buffers_;
  std::map<uint32_t, Barrier> barriers_;
  std::map<uint64_t, uint64_t> sizes_;
};

}  // namespace

bool is_tensor_map(const NamedValues::value_type& parameter) {
  return parameter.second.starts_with(kTensorPrefix);
}

std::vector<TensorMap> given_tensor_maps(const Kernel& kernel, const LaunchRequest& request) {
  std::map<uint64_t, TensorMap> by_place;
  for (const auto& parameter : request.parameters) {
    if (!is_tensor_map(parameter)) continue;
    const auto& [key, text] = parameter;
    by_place[place_named(kernel, key)] =
        value_or_fail(parse_tensor_map(absl::StrCat("parameter ", quoted(key)), text));
  }
  std::vector<TensorMap> maps;
  for (auto& [place, map] : by_place) {
    map.place = place;
    map.address = tensor_address(maps.size());
    maps.push_back(map);
  }
  return maps;
}

void add_default_tensor_maps(const std::shared_ptr<const Slice>& slice, const Target& target,
                             Launch& launch) {
  if (!copies_tensors(slice->unexpanded)) return;
  TileSizes sizes(BoundSlice(slice, target, launch));
  std::vector<TensorMap>& maps = launch.tensor_maps;
  for (const UnmappedCopy& copy : sizes.copies()) {
    if (std::ranges::count(maps, copy.place, &TensorMap::place) > 0) continue;
    const uint64_t bytes = sizes.bytes_of(copy.place);
    const bool has_rows = copy.inst->accesses[0].dimensions + copy.inst->accesses[1].dimensions > 1;
    maps.push_back(default_map(copy.place, maps.size(), bytes, has_rows));
    launch.assumed.push_back(
        absl::StrCat("tile@", name_of_place(slice->kernel, copy.place), "=", bytes));
  }
}

bool uses_other_maps(const BoundSlice& bound) {
  constexpr uint64_t kFewestGroups = 3;
  constexpr uint64_t kMostGroups = 64;
  constexpr int64_t kEnoughInstructions = 200'000;
  if (bound.launch().tensor_maps.empty()) return false;
  const uint64_t groups = bound.launch().grid.count();
  const SpreadOrder order(bound.launch().grid);
  TraceSampler sampler(bound, TraceDetail::Full, OnTrap::Note);
  for (uint64_t nth = 0; nth <= std::min(groups, kMostGroups); ++nth) {
    if (nth >= kFewestGroups && sampler.totals().executed > kEnoughInstructions) break;
    for (int wave = 0; wave < bound.waves_per_group(); ++wave) {
      sampler.follow(nth == 0 ? groups - 1 : order[nth - 1], wave);
      if (sampler.met_unknown_map()) return true;
    }
  }
  return false;
}

}  // namespace bench_sched
