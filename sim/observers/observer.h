// How to watch a core at work. A core without an observer pays nothing for this.
#pragma once

#include <cstdint>

#include "ir/instruction.h"
#include "sim/memory/traffic.h"
#include "sim/stall.h"
#include "sim/trace/lanes.h"

namespace bench_sched {

// Is notified of every cycle of each wave, in that wave's time order. Waves are numbered by their
// slots, core after core. A core's slot S is on SIMD S modulo the number of SIMDs.
class Observer {
 public:
  virtual ~Observer() = default;
  // A launch's figures are a sum over several runs. The next counts so many times, which may be
  // less than none, since long loops are extrapolated from the difference between two runs.
  virtual void begin_run(int64_t /*counts*/) {}
  // The slot has a new wave, of this group of the grid.
  virtual void launched(int /*wave*/, int64_t /*time*/, uint64_t /*group*/) {}
  // `awaited` raised the counter, or is the barrier or the fence, or met a bank conflict. Other
  // stalls have none.
  virtual void stalled(int wave, Stall cause, int64_t cycles, InstId awaited) = 0;
  // `inst` is none for the exit of a wave that is cut short. The issue takes the wave `cycles`,
  // which is the target's issue interval.
  virtual void issued(int wave, int64_t time, InstId inst, LaneMask lanes, int cycles) = 0;
  // The stalls that follow are those of this block's first instruction.
  virtual void entered(int /*wave*/, BlockId /*block*/) {}
  // What an instruction made the memory system do. A bulk copy is reported in several parts, as of
  // the first wave of its core.
  virtual void accessed(int /*wave*/, int64_t /*time*/, InstId /*inst*/,
                        const MemoryTally& /*tally*/) {}
  // The instruction that it has just issued works on this one of Target::units.
  virtual void occupied(int /*wave*/, InstId /*inst*/, int /*unit*/, int64_t /*start*/,
                        int /*cycles*/) {}
  // Its whole group has ended.
  virtual void retired(int /*wave*/) {}
};

}  // namespace bench_sched
