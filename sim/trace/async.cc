#include "sim/trace/async.h"

#include <algorithm>
#include <array>

#include "ir/async.h"
#include "ir/eval/evaluate.h"
#include "support/hash.h"
#include "support/math.h"

namespace bench_sched {
namespace {

// The places of a bulk copy's control words.
constexpr size_t kCopyBarrier = 0;
constexpr size_t kCopyRanks = 1;
constexpr size_t kCopyExtent = 2;

constexpr uint32_t kNoBarrier = UINT32_MAX;  // A store signals none.

uint32_t in_cluster(const WaveState& wave, uint64_t address) {
  if (wave.bound.names_ranks()) return address;
  return address % (1U << kRankShift) | wave.rank() << kRankShift;
}

// Copies move units of 16 bytes, which a size that we have made up must respect.
int32_t in_units(const LaneValues& bytes, int lane) {
  const auto number = static_cast<int32_t>(bytes[lane]);
  return bytes.taint != 0 ? number - number % 16 : number;
}

bool has_guess(const SliceOp& op, WaveState& wave) {
  const auto guessed = [&](Slot slot) { return (wave[slot].taint & kGuessed) != 0; };
  return std::ranges::any_of(op.sources, guessed) || std::ranges::any_of(op.data, guessed);
}

BarrierEvent event_of(const SliceOp& op, WaveState& wave, int lane) {
  const auto control = [&](size_t i) { return static_cast<int32_t>(wave[op.data[i]][lane]); };
  if (!uses_mbarrier(op.inst->opcode))
    return op.data.empty() ? BarrierEvent() : BarrierEvent{uint32_t(control(0)), control(1)};
  BarrierEvent event = {in_cluster(wave, wave.address(op, lane)), control(0)};
  if (op.inst->opcode == Opcode::MBarrierWait) {
    event.count = event.count == kTokenWord ? BarrierEvent::kLastArrival : int{event.count < 0};
  } else if (op.inst->opcode == Opcode::MBarrierInit) {
    const ArrivalCounts& defaults = wave.bound.default_arrivals();
    const auto found = defaults.find(event.barrier);
    if (found != defaults.end() && (wave[op.data[0]].taint & kGuessed) != 0)
      event.count = found->second;
  } else if (op.inst->opcode == Opcode::MBarrierArrive) {
    event.bytes = in_units(wave[op.data[1]], lane);
    event.leaves = control(2) % 2 != 0;
    event.ranks = static_cast<uint32_t>(control(2)) >> 16;
  }
  return event;
}

// Elements outside the tensor are filled in, and cost no request.
void add_tile(const SteppedMap& map, const std::array<int64_t, kMaxTensorDimensions>& corner,
              const Memory& memory, std::vector<LineRequest>& lines) {
  TensorMap::Sizes first{};
  TensorMap::Sizes end{};
  for (size_t i = 0; i < corner.size(); ++i) {
    const auto step = static_cast<int64_t>(map.steps[i]);
    first[i] = corner[i] + round_up(std::max<int64_t>(-corner[i], 0), step);
    end[i] = std::clamp<int64_t>(corner[i] + step * int64_t(map.box[i]), 0, int64_t(map.sizes[i]));
    if (first[i] >= end[i]) return;
  }
  for (TensorMap::Sizes at = first;;) {
    uint64_t address = map.address;
    for (size_t i = 0; i < at.size(); ++i) address += at[i] * map.strides[i];
    Coalescer(memory, lines).add(address, (end[0] - first[0]) * map.strides[0]);
    size_t axis = 1;
    for (; axis < at.size(); ++axis) {
      at[axis] += map.steps[axis];
      if (at[axis] < end[axis]) break;
      at[axis] = first[axis];
    }
    if (axis == at.size()) return;
  }
}

// A map that the first cluster does not use, as in an array with one for each group, gets the shape
// of the nearest one and a tensor of its own.
std::optional<SteppedMap> like_nearest(const std::vector<TensorMap>& maps, uint64_t place) {
  if (maps.empty()) return std::nullopt;
  TensorMap map = std::ranges::min(maps, {}, [&](const TensorMap& it) {
    return std::max(it.place, place) - std::min(it.place, place);
  });
  map.address += (mix(place) >> 48) << 36;
  return SteppedMap{map};
}

template <typename... Parts>
[[noreturn]] void refuse_copy(const WaveState& wave, const Instruction& copy,
                              const Parts&... parts) {
  const Kernel& kernel = wave.bound.kernel();
  kernel.refuse(InstId(&copy - &kernel[InstId(0)]), parts...);
}

// The uniform unit copies once for the whole wave.
bool is_same_copy(const SliceOp& from, const SliceOp& to, WaveState& wave, int lane, int other) {
  return wave.address(from, lane) == wave.address(from, other) &&
         wave.address(to, lane) == wave.address(to, other) &&
         std::ranges::all_of(to.data,
                             [&](Slot slot) { return wave[slot][lane] == wave[slot][other]; });
}

// Before sm_90 a test loads a word, whose top bit is the parity of the open phase.
void give_answer(const SliceOp& op, WaveState& wave, bool ended) {
  LaneValues& result = wave[op.results[0]];
  if (is_predicate(wave.bound.kernel()[op.inst->results[0].value()].file))
    return result.set_uniform(ended ? kTrue : 0, 0);
  result.assign(wave[op.data[0]], wave.width);
  for (int lane = 0; ended && lane < (result.uniform ? 1 : wave.width); ++lane)
    result.words[lane] ^= 1U << 31;
}

}  // namespace

void AsyncTracer::run(const SliceOp& op, WaveState& wave, CoalescedAccesses* coalesced) {
  const Opcode opcode = op.inst->opcode;
  if (opcode == Opcode::BulkCopy) {
    if (coalesced != nullptr && op.access->writes()) trace_copy((&op)[-1], op, wave, *coalesced);
    return;
  }
  const LaneMask lanes = accessing_lanes(op, wave);
  find_events(op, wave, lanes);
  if (opcode == Opcode::MBarrierInit) polls.note_init(events_);
  if (opcode == Opcode::MBarrierArrive) polls.note_arrival(events_);
  if (opcode == Opcode::MBarrierWait && !op.results.empty()) {
    give_answer(op, wave, polls.test(op, wave.active, events_));
  } else {
    for (const Slot result : op.results)
      wave[result].set_uniform(opcode == Opcode::Load ? kTrue : kTokenWord, 0);
  }
  if (coalesced == nullptr) return;
  coalesced->accesses.push_back({.first_line = static_cast<uint32_t>(coalesced->events.size()),
                                 .passes = static_cast<uint16_t>(events_.size()),
                                 .lanes = count_lanes(lanes)});
  coalesced->events.insert(coalesced->events.end(), events_.begin(), events_.end());
}

void AsyncTracer::find_events(const SliceOp& op, WaveState& wave, LaneMask lanes) {
  events_.clear();
  const bool guessed = has_guess(op, wave);
  for_each_bit(lanes, [&](int lane) {
    BarrierEvent event = event_of(op, wave, lane);
    event.guessed = guessed;
    if (events_.empty() || events_.back().barrier != event.barrier) {
      events_.push_back(event);
    } else if (op.inst->opcode == Opcode::MBarrierArrive) {
      events_.back().count += event.count;
      events_.back().bytes += event.bytes;
    }
  });
}

// Gives the global side's lines, and an event with the bytes of each copy on the shared side.
void AsyncTracer::trace_copy(const SliceOp& from, const SliceOp& to, WaveState& wave,
                             CoalescedAccesses& coalesced) {
  const bool stores = to.access->space != Space::Shared;
  const SliceOp& far = stores ? to : from;
  const SliceOp& near = stores ? from : to;
  const Target& target = wave.bound.target();
  const LaneMask lanes = accessing_lanes(to, wave);
  CoalescedAccess lines = {.first_line = static_cast<uint32_t>(coalesced.lines.size()),
                           .lanes = static_cast<uint8_t>(count_lanes(lanes)),
                           .guessed = has_guess(far, wave)};
  CoalescedAccess events = {.first_line = static_cast<uint32_t>(coalesced.events.size())};
  int last = -1;
  for_each_bit(lanes, [&](int lane) {
    if (last >= 0 && is_same_copy(from, to, wave, lane, last)) return;
    last = lane;
    const auto buffer = static_cast<uint32_t>(wave.address(near, lane));
    const uint64_t address = wave.address(far, lane);
    const auto control = [&](size_t i) { return wave[to.data[i]][lane]; };
    BarrierEvent event = {.barrier = stores ? kNoBarrier : in_cluster(wave, control(kCopyBarrier)),
                          .ranks = static_cast<uint16_t>(control(kCopyRanks)),
                          .paired = to.inst->scope == BarrierScope::Cluster};
    if (!stores && far.access->space != Space::Shared && !target.memory->remote_bulk_loads &&
        (event.ranks != 0 || in_cluster(wave, buffer) >> kRankShift != wave.rank())) {
      refuse_copy(wave, *to.inst, " of group ", wave.group(), " is a multicast or goes to another ",
                  "group; on ", target.name, " the driver does that, which is not modelled");
    }
    const bool is_tensor = far.access->dimensions > 0;
    std::optional<SteppedMap> map = is_tensor ? maps.find(address, wave) : std::nullopt;
    if (is_tensor && !map && unmapped != nullptr)
      return unmapped->push_back({to.inst, address, buffer, event});
    if (is_tensor && !map && wave.bound.borrows_maps())
      map = like_nearest(wave.bound.launch().tensor_maps, address);
    if (is_tensor && !map) {
      refuse_copy(wave, *to.inst, " of group ", wave.group(),
                  " uses a tensor map that neither the launch nor the kernel's code gives; give it "
                  "as --param=KEY=tensor:BYTES:SIZES:BOX");
    }
    const uint64_t bytes =
        map ? map->tile_bytes() : uint32_t(in_units(wave[to.data[kCopyExtent]], lane));
    if (bytes > uint64_t(target.max_shared)) {
      refuse_copy(wave, *to.inst, " copies ", bytes,
                  " bytes, which is more than shared memory holds; check the parameters");
    }
    if (map) {
      std::array<int64_t, kMaxTensorDimensions> corner{};
      for (size_t i = 0; i < far.access->dimensions; ++i)
        corner[i] = static_cast<int32_t>(control(kCopyExtent + i));
      add_tile(*map, corner, *target.memory, coalesced.lines);
    } else if (far.access->space != Space::Shared) {
      Coalescer(*target.memory, coalesced.lines).add(address, bytes);
    }
    wave.shared_extent = std::max(wave.shared_extent, buffer % (1U << kRankShift) + bytes);
    event.bytes = -static_cast<int32_t>(bytes);
    coalesced.events.push_back(event);
  });
  lines.lines = std::min<size_t>(coalesced.lines.size() - lines.first_line, UINT16_MAX);
  events.passes = coalesced.events.size() - events.first_line;
  coalesced.accesses.push_back(stores ? events : lines);
  coalesced.accesses.push_back(stores ? lines : events);
}

}  // namespace bench_sched
