#include "sim/trace/polls.h"

#include <algorithm>

namespace bench_sched {
namespace {

bool is_same_phase(const BarrierEvent& a, const BarrierEvent& b) {
  return a.barrier == b.barrier && a.count == b.count;
}

}  // namespace

void Polls::start() {
  tried_.clear();
  alternatives_.clear();
  failed_.clear();
  seen_.clear();
}

void Polls::note_init(const Events& events) {
  for (const BarrierEvent& event : events) seen_.erase(event.barrier);
}

void Polls::note_arrival(const Events& events) {
  for (const BarrierEvent& event : events) seen_[event.barrier].arrived = true;
}

void Polls::note_wait(const BarrierEvent& event) {
  Seen& seen = seen_[event.barrier];
  if (event.count != seen.parity || event.count == BarrierEvent::kLastArrival) seen = {event.count};
  for (Failed& other : failed_) other.answered |= is_same_phase(other.event, event);
}

// Each test of the loop fails once, which tells its mbarrier. The next one waits for any of them.
bool Polls::has_tried_all(const SliceOp& op, Events& events) {
  if (std::ranges::count(tried_, &op) == 0) {
    tried_.push_back(&op);
    alternatives_.insert(alternatives_.end(), events.begin(), events.end());
    events.clear();
    return false;
  }
  events = alternatives_;
  for (BarrierEvent& event : events) event.any = true;
  tried_.clear();
  alternatives_.clear();
  return true;
}

bool Polls::test(const SliceOp& op, LaneMask lanes, Events& events) {
  if (events.empty()) return true;
  if (op.has_alternatives && !has_tried_all(op, events)) return false;
  const auto own =
      std::ranges::find_if(failed_, [&](const Failed& it) { return (it.lanes & lanes) != 0; });
  if (own == failed_.end() ? others_may_signal : !own->released) {
    if (own == failed_.end()) failed_.push_back({lanes, events[0]});
    events.clear();
    return false;
  }
  // A loop may test several mbarriers, and all must succeed until it is back at the failed one.
  if (own != failed_.end()) {
    const Failed failed = *own;
    const auto repeats = [&](const BarrierEvent& it) { return is_same_phase(it, failed.event); };
    if (std::ranges::any_of(events, repeats)) failed_.erase(own);
    // The wave may have arrived again since, and a token would then name the wrong phase.
    if (failed.answered && !events[0].any) std::erase_if(events, repeats);
  }
  for (const BarrierEvent& event : events) {
    if (!event.any) note_wait(event);
  }
  return true;
}

void Polls::release() {
  const auto chance = [&](const Failed& it) {
    if (it.released) return 0;
    const Seen seen = seen_[it.event.barrier];
    if (it.answered || (it.event.count == seen.parity && it.event.count >= 0)) return 3;
    return seen.arrived ? 2 : 1;
  };
  std::ranges::max_element(failed_, {}, chance)->released = true;
}

}  // namespace bench_sched
