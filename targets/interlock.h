// Time that passes by itself where stall counts stand for the hardware's interlock.
#pragma once

#include "targets/target.h"

namespace bench_sched {

// How long after `first` a wave issues `second` at the soonest, because both need one unit.
inline int unit_delay(const Target& target, const Kernel& kernel, const Instruction& first,
                      const Instruction& second) {
  if (target.scoreboard.kind != Scoreboard::Kind::InOrderCounters) return 0;
  const std::vector<int>& units = target.timing(kernel, first).units;
  const bool contend = units.size() == 1 && target.units[units[0]].queue == 0 &&
                       units == target.timing(kernel, second).units;
  return contend ? issue_interval(target, kernel, first) : 0;
}

}  // namespace bench_sched
