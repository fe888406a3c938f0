// Some or all of a chip's cores behind their shared caches. Groups are dealt out as others finish.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/core/core.h"
#include "sim/launch/group_sample.h"

namespace bench_sched {

struct ChipJob {
  CoreSetup core;
  int cores = 1;
  // Unless `core` has a sharing table, the cores are the whole chip. Without a sample, they run the
  // launch's first `groups` groups.
  uint64_t groups = 0;
  const GroupSample* sample = nullptr;
  // After this many instructions, waves end with their current blocks, and no more groups begin.
  int64_t budget = INT64_MAX;
  bool finds_bound = true;  // As in SharedCaches.
  double expected = 0;      // About how many instructions it will issue, for a progress bar.
};

struct GroupTimes {
  int64_t began = 0;
  int64_t ended = 0;
};

struct ChipRun {
  CoreRun sum;                    // Of all cores; `cycles` is the latest.
  std::vector<GroupTimes> times;  // Of a sample's groups.
  int cores = 0;                  // With clusters, each of a sample's cores is a team of them.
  bool cut_short = false;
  double least_shared_cycles = 0;  // As in SharedCaches.
  ResourceUses shared_uses;
};

// Calls fail() if a wave is in an endless loop.
ChipRun run_chip(const BoundSlice& bound, const DecodedProgram& program, const ChipJob& job);

}  // namespace bench_sched
