// Hill climbing on the steady state of one hot loop.
//
// With the core full, the time of a trip depends on how the groups happen to be in step, which
// drowns the effect of a small edit. The time of a group alone is cheap and steady, but knows
// nothing of overlap. So an edit must do no harm alone, and then gain on both together.
#pragma once

#include <string>

#include "schedulers/search/loop_edits.h"

namespace bench_sched {

class LoopSearch {
 public:
  // `loop` indexes CostOracle::hot_loops().
  LoopSearch(CostOracle& oracle, size_t loop, LoopEditor editor, uint64_t seed);

  // Each of these spends about so many timings on the loop of `schedule`. The first tries orders
  // that are made anew, and the second small edits.
  void restart(Schedule& schedule, int64_t timings);
  void improve(Schedule& schedule, int64_t timings);

  int64_t timings() const { return timings_; }
  // The kinds of edits that were kept since the last call, in words. Empty if there is none.
  std::string take_summary();

 private:
  // The timings of the best schedule so far.
  struct Reference {
    TripCost alone;
    std::vector<uint64_t> seeds;
    std::vector<double> full;  // For each seed.
  };

  TripCost time_alone(const Schedule& schedule, bool finds_stalls);
  double time_full(const Schedule& schedule, uint64_t seed, double alone);
  Reference draw_reference(const Schedule& schedule);
  bool adopt_if_better(Schedule candidate, double alone, Schedule& best, Reference& reference);
  EditKind draw_kind();

  CostOracle& oracle_;
  const size_t loop_;
  LoopEditor editor_;
  Random random_;
  int64_t timings_ = 0;
  EnumArray<EditKind, int64_t> tried_;
  EnumArray<EditKind, int64_t> kept_;
  EnumArray<EditKind, int64_t> summarised_;
};

}  // namespace bench_sched
