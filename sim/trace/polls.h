// Decides which tests of mbarriers succeed in a trace.
//
// Most do at once, and the core then finds out how long that takes. But the wave must not wait for
// one mbarrier where another would do, nor for its own lanes on the other side of a branch. Such a
// test fails, and its lanes go round their loop, as they would on the GPU.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "sim/trace/access.h"

namespace bench_sched {

class Polls {
 public:
  using Events = std::vector<BarrierEvent>;

  void start();
  void note_init(const Events& events);
  void note_arrival(const Events& events);

  // Returns whether the test succeeds, and leaves in `events` what the wave must wait for.
  bool test(const SliceOp& op, LaneMask lanes, Events& events);

  // The lanes that must not test again until they are released.
  LaneMask stuck() const {
    LaneMask lanes = 0;
    for (const Failed& failed : failed_) lanes |= failed.released ? 0 : failed.lanes;
    return lanes;
  }
  // For when no other lanes can run: frees those whose wait is the likeliest to end without them.
  void release();

  // Whether lanes elsewhere could signal an mbarrier before they meet those of the current block.
  bool others_may_signal = false;

 private:
  struct Failed {
    LaneMask lanes = 0;
    BarrierEvent event;
    bool released = false;
    bool answered = false;  // Other lanes have waited for that phase since.
  };
  // What the wave itself has done to an mbarrier.
  struct Seen {
    int32_t parity = 1;    // Of the last phase that it has waited for.
    bool arrived = false;  // Since then.
  };

  bool has_tried_all(const SliceOp& op, Events& events);
  void note_wait(const BarrierEvent& event);

  std::vector<const SliceOp*> tried_;
  Events alternatives_;
  std::vector<Failed> failed_;  // The oldest is first.
  absl::flat_hash_map<uint32_t, Seen> seen_;
};

}  // namespace bench_sched
