// Computes the cache lines and bank passes of one wave's memory access.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/async.h"
#include "sim/trace/coalesce.h"
#include "sim/trace/wave_state.h"

namespace bench_sched {

struct CoalescedAccess {
  // An index into CoalescedAccesses::lines. Private lines are relative to the wave's private area.
  uint32_t first_line = 0;
  uint16_t lines = 0;
  uint16_t passes = 0;  // Over the banks, the constant cache or L1's tags.
  uint16_t phase = 0;   // The first lane's byte within its line.
  uint8_t lanes = 0;    // How many take part.
  bool guessed : 1 = false;
  bool is_private : 1 = false;  // Also for a generic address that points there.
  bool is_shared : 1 = false;   // Likewise.
  bool irregular : 1 = false;   // The addresses fail is_regular(), on a target where that matters.
  bool remote : 1 = false;      // It is to the shared memory of another group.
};

// What some lanes do to a barrier. An access with events has no lines: its `first_line` indexes
// CoalescedAccesses::events, and `passes` counts them.
struct BarrierEvent {
  static constexpr int32_t kLastArrival = -1;

  uint32_t barrier = 0;  // A number, or an mbarrier's address with its group's rank.
  // The arrivals that it makes, or that it expects. For a wait, the parity or kLastArrival.
  int32_t count = 0;
  int32_t bytes = 0;   // To expect; below 0, those that it brings.
  uint16_t ranks = 0;  // If not 0, a bit for each group whose barrier at that place it reaches.
  bool leaves = false;
  bool guessed = false;
  // A copy for pairs of groups. In each pair it tells the group that is odd or even as `barrier`
  // is.
  bool paired = false;
  bool any = false;  // The wait ends with the first of its events.
  bool operator==(const BarrierEvent&) const = default;
};

// Calls `visit` with each mbarrier that an event reaches.
template <typename Visit>
void for_each_target(const BarrierEvent& event, const Visit& visit) {
  if (event.ranks == 0) return visit(event.barrier);
  for_each_bit(event.ranks, [&](int rank) {
    if (event.paired) rank = (rank & ~1) | static_cast<int>(event.barrier >> kRankShift & 1);
    visit(event.barrier % (1U << kRankShift) | static_cast<uint32_t>(rank) << kRankShift);
  });
}

struct CoalescedAccesses {
  std::vector<CoalescedAccess> accesses;
  std::vector<LineRequest> lines;
  std::vector<BarrierEvent> events;

  void clear() {
    accesses.clear();
    lines.clear();
    events.clear();
  }
  absl::Span<const BarrierEvent> events_of(const CoalescedAccess& access) const {
    return absl::MakeSpan(events).subspan(access.first_line, access.passes);
  }
};

// The lanes that take part in an access.
inline LaneMask accessing_lanes(const SliceOp& op, WaveState& wave) {
  const LaneMask lanes = wave.holds(op.test);
  return op.access->lanes != 0 ? lanes & first_lanes(op.access->lanes) : lanes;
}

// Runs an access op, and appends its coalesced access. Its block's accesses start at `block_start`.
void run_access(const SliceOp& op, WaveState& wave, size_t block_start,
                CoalescedAccesses& coalesced);

// Only computes the results of an access op, and notes what it stores on the stack.
void move_data(const SliceOp& op, WaveState& wave);

// Raises WaveState::shared_extent to the end of an access to shared memory, unless it is guessed.
void note_shared_extent(const SliceOp& op, WaveState& wave);

}  // namespace bench_sched
