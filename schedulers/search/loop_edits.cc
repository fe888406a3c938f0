#include "schedulers/search/loop_edits.h"

#include <algorithm>

#include "schedulers/dag/list_scheduler.h"
#include "schedulers/dag/reorder.h"
#include "schedulers/search/draws.h"

namespace bench_sched {
namespace {

constexpr size_t kMostHints = 8;  // More of them only fit the accidents of the timings.

InstId first_inst(const RegionSchedule& region, size_t position) {
  return region.graph.nodes()[region.order[position]].front();
}

TimingClass timing_at(const RegionSchedule& region, size_t position) {
  return region.graph.timing(region.order[position]);
}

// Takes the legal order that is nearest to sorting by `keys`.
void follow_keys(RegionSchedule& region, const IndexVector<NodeId, int64_t>& keys) {
  struct LowestKeyFirst : SchedStrategy {
    explicit LowestKeyFirst(const IndexVector<NodeId, int64_t>& of) : keys(of) {}
    int64_t priority(NodeId node) override { return -keys[node]; }
    const IndexVector<NodeId, int64_t>& keys;
  };
  LowestKeyFirst strategy(keys);
  region.order = list_schedule(region.graph, strategy, {.ignore_latency = true});
}

}  // namespace

const char* name_of(EditKind kind) {
  constexpr const char* kNames[] = {"delayed what stalled",  "hoisted what was awaited",
                                    "moved one instruction", "moved a run",
                                    "spread a class",        "interleaved a part",
                                    "changed priorities",    "changed early waits"};
  return kNames[static_cast<int>(kind)];
}

LoopEditor::LoopEditor(std::vector<RegionSchedule> regions, const Pressure& limits, int priorities,
                       uint64_t seed)
    : regions_(std::move(regions)), limits_(limits), priorities_(priorities), random_(seed) {
  for (RegionSchedule& region : regions_) {
    node_of_.resize(region.graph.kernel().instructions.size());
    for (const NodeId node : region.graph.nodes().ids()) {
      for (const InstId id : region.graph.nodes()[node]) node_of_[id] = {&region, node};
      movable_.push_back(region.graph.nodes()[node].front());
    }
  }
}

LoopEditor::Place LoopEditor::place_of(InstId id, const Schedule& schedule) {
  if (!node_of_.has(id) || node_of_[id].first == nullptr) return {};
  const auto [region, node] = node_of_[id];
  read_order(schedule.order, *region);
  return {region, size_t(std::ranges::find(region->order, node) - region->order.begin())};
}

LoopEditor::Place LoopEditor::draw_place(absl::Span<const StallSite> stalls,
                                         const Schedule& schedule) {
  const StallSite* stall = random_.percent(50) ? draw_stall(random_, stalls) : nullptr;
  return place_of(stall != nullptr ? stall->waiter : movable_[random_.below(movable_.size())],
                  schedule);
}

size_t LoopEditor::draw_target(const Place& from, bool up) {
  const size_t size = from.region->order.size();
  const size_t distance = draw_distance(random_, std::max<size_t>(size / 2, 1));
  return up ? from.position - std::min(from.position, distance)
            : std::min(from.position + distance, size - 1);
}

BoundedListOptions LoopEditor::draw_rules() {
  return {.limits = limits_,
          .reach = one_of(random_, {8, 32, 128, 512}),
          .reserve = one_of(random_, {0, 4}),
          .patience = one_of(random_, {0, 0, 2, 8}),
          .horizon = one_of(random_, {0, 0, 0, 32}),
          .by_height = random_.percent(30),
          .contention = one_of(random_, {0, 50, 100, 200, 400})};
}

// A run is the instructions of one class near the place, such as a batch of loads.
void LoopEditor::shift_run(const Place& place) {
  RegionSchedule& region = *place.region;
  const TimingClass timing = timing_at(region, place.position);
  const bool up = random_.percent(50);
  const size_t length = draw_distance(random_, 16) + 1;
  const size_t to = draw_target(place, up);
  const size_t distance = up ? place.position - to : to - place.position;
  std::vector<NodeId> run;
  for (size_t i = place.position; i < region.order.size() && run.size() < length; up ? ++i : --i) {
    if (timing_at(region, i) == timing) run.push_back(region.order[i]);
  }
  for (const NodeId node : run) {
    const size_t from = std::ranges::find(region.order, node) - region.order.begin();
    shift(
        region, from,
        up ? from - std::min(from, distance) : std::min(from + distance, region.order.size() - 1));
  }
}

// Puts the instructions of one class at equal distances, in a stretch around the place.
void LoopEditor::spread(const Place& place) {
  RegionSchedule& region = *place.region;
  const TimingClass timing = timing_at(region, place.position);
  const size_t first = draw_target(place, /*up=*/true);
  const size_t end = draw_target(place, /*up=*/false) + 1;
  std::vector<NodeId> members;
  std::vector<NodeId> others;
  IndexVector<NodeId, int64_t> keys(region.order.size());
  constexpr int64_t kSteps = 1024;  // Of a key, from one position to the next.
  for (size_t i = 0; i < region.order.size(); ++i) {
    keys[region.order[i]] = int64_t(i) * kSteps;
    if (i >= first && i < end)
      (timing_at(region, i) == timing ? members : others).push_back(region.order[i]);
  }
  for (const std::vector<NodeId>* nodes : {&members, &others}) {
    for (size_t i = 0; i < nodes->size(); ++i)
      keys[(*nodes)[i]] = int64_t(first * kSteps + i * (end - first) * kSteps / nodes->size());
  }
  follow_keys(region, keys);
}

void LoopEditor::interleave(const Place& place) {
  RegionSchedule& region = *place.region;
  std::vector<NodeId> order = region.order;
  const auto first = order.begin() + int64_t(draw_target(place, /*up=*/true));
  const auto end = order.begin() + int64_t(draw_target(place, /*up=*/false)) + 1;
  schedule_bounded(region, draw_rules());
  const IndexVector<NodeId, size_t> edited = positions_in(region.order);
  std::ranges::sort(first, end, {}, [&](NodeId node) { return edited[node]; });
  region.order = std::move(order);
}

void LoopEditor::interleave_all(Schedule& schedule) {
  const BoundedListOptions rules = draw_rules();
  for (RegionSchedule& region : regions_) {
    read_order(schedule.order, region);
    schedule_bounded(region, rules);
    schedule.order[region.block] = block_order(region.graph, region.block, region.order);
  }
}

// A priority has an effect only beside another, so they are added in pairs.
bool LoopEditor::edit_priorities(const Place& place, Schedule& schedule) {
  std::vector<IssueHint>& hints = schedule.hints;
  const auto add = [&](const Place& at, size_t position, int priority) {
    hints.push_back({.before = first_inst(*at.region, position), .priority = priority});
  };
  if (hints.empty() || (hints.size() < kMostHints && random_.percent(40))) {
    add(place, place.position, random_.between(1, priorities_ - 1));
    add(place, random_.below(place.region->order.size()), 0);
    return true;
  }
  const auto chosen = hints.begin() + random_.below(hints.size());
  const IssueHint old = *chosen;
  const Place from = place_of(old.before, schedule);
  if (old.awaited.valid() || from.region == nullptr) return false;
  hints.erase(chosen);
  if (random_.percent(60)) {
    add(from, draw_target(from, random_.percent(50)), old.priority);
  } else if (random_.percent(50)) {
    add(from, from.position, int(random_.below(priorities_)));
  }
  return true;
}

// Awaiting a later load here saves the waits for it and for those before it further down.
bool LoopEditor::edit_waits(const Place& place, Schedule& schedule) {
  const RegionSchedule& region = *place.region;
  const InstId waiter = first_inst(region, place.position);
  if (std::erase_if(schedule.hints, [&](const IssueHint& hint) {
        return hint.before == waiter && hint.awaited.valid();
      }) > 0) {
    return true;
  }
  size_t skipped = draw_distance(random_, 4) - 1;
  for (size_t i = place.position; i-- > 0;) {
    const InstId load = first_inst(region, i);
    if (!region.graph.loads(region.order[i]) || region.graph.kernel()[load].results.empty())
      continue;
    if (skipped-- > 0) continue;
    schedule.hints.push_back({.before = waiter, .awaited = load});
    return true;
  }
  return false;
}

bool LoopEditor::edit(EditKind kind, absl::Span<const StallSite> stalls, Schedule& schedule) {
  if (movable_.empty()) return false;
  Place place;
  if (kind == EditKind::DelayWaiter || kind == EditKind::HoistAwaited) {
    const StallSite* stall = draw_stall(random_, stalls);
    if (stall == nullptr) return false;
    place = place_of(kind == EditKind::DelayWaiter ? stall->waiter : stall->awaited, schedule);
  } else {
    place = draw_place(stalls, schedule);
  }
  if (place.region == nullptr) return false;
  RegionSchedule& region = *place.region;
  const Pressure most = max_per_file(limits_, region.peak());
  switch (kind) {
    case EditKind::DelayWaiter: shift(region, place.position, draw_target(place, false)); break;
    case EditKind::HoistAwaited: shift(region, place.position, draw_target(place, true)); break;
    case EditKind::ShiftOne:
      shift(region, place.position, draw_target(place, random_.percent(50)));
      break;
    case EditKind::ShiftRun: shift_run(place); break;
    case EditKind::Spread: spread(place); break;
    case EditKind::Interleave: interleave(place); break;
    case EditKind::Priority: return edit_priorities(place, schedule);
    case EditKind::EarlyWait: return edit_waits(place, schedule);
    case EditKind::Count: break;
  }
  if (!std::ranges::equal(max_per_file(most, region.peak()), most)) return false;
  std::vector<InstId> order = block_order(region.graph, region.block, region.order);
  return std::exchange(schedule.order[region.block], order) != order;
}

}  // namespace bench_sched
