// The small changes that `search` tries on a hot loop.
#pragma once

#include <vector>

#include "schedulers/cost_oracle.h"
#include "schedulers/dag/bounded_list.h"
#include "support/hash.h"

namespace bench_sched {

enum class EditKind : uint8_t {
  DelayWaiter,
  HoistAwaited,
  ShiftOne,
  ShiftRun,
  Spread,
  Interleave,
  Priority,
  EarlyWait,
  Count
};
const char* name_of(EditKind kind);

class LoopEditor {
 public:
  // `regions` are those of the loop's blocks. An edit never raises pressure beyond `limits`.
  LoopEditor(std::vector<RegionSchedule> regions, const Pressure& limits, int priorities,
             uint64_t seed);

  bool can(EditKind kind) const { return priorities_ > 0 || kind < EditKind::Priority; }
  // Changes `schedule`, unless this kind of edit finds nothing to change. Returns whether it did.
  bool edit(EditKind kind, absl::Span<const StallSite> stalls, Schedule& schedule);
  // Orders all of the loop by one set of rules, drawn at random.
  void interleave_all(Schedule& schedule);

 private:
  struct Place {
    RegionSchedule* region = nullptr;
    size_t position = 0;
  };

  Place place_of(InstId id, const Schedule& schedule);
  // At a stall, or else anywhere.
  Place draw_place(absl::Span<const StallSite> stalls, const Schedule& schedule);
  size_t draw_target(const Place& from, bool up);
  BoundedListOptions draw_rules();
  void shift_run(const Place& place);
  void spread(const Place& place);
  void interleave(const Place& place);
  bool edit_priorities(const Place& place, Schedule& schedule);
  bool edit_waits(const Place& place, Schedule& schedule);

  std::vector<RegionSchedule> regions_;
  const Pressure limits_;
  const int priorities_;
  Random random_;
  std::vector<InstId> movable_;
  IndexVector<InstId, std::pair<RegionSchedule*, NodeId>> node_of_;  // Null if it cannot move.
};

}  // namespace bench_sched
