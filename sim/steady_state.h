// Times the trips of one loop on one full core, without the rest of the launch. That costs about a
// hundredth of a launch, and serves to compare programs that differ only in the loop.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/program.h"
#include "sim/launch/group_sample.h"
#include "sim/launch/launch_profile.h"

namespace bench_sched {

class Observer;

class SteadyState {
 public:
  // Traces a few trips of a few groups. `blocks` are the loop's, header first. Null if too few
  // groups make enough trips, or if waves cooperate in ways that a part of a trace would break.
  // The profile must outlive it.
  static std::unique_ptr<const SteadyState> record(const LaunchProfile& profile,
                                                   const Program& program,
                                                   const std::vector<BlockId>& blocks);

  struct Run {
    uint64_t seed = 0;   // Of the latencies, and of how far each group is behind the one before it.
    int trips = 1;       // Those that are timed, after some to warm up. At most kMostTrips.
    bool alone = false;  // Only one group is resident, and every latency is its mean.
    Observer* observer = nullptr;
  };
  static constexpr int kMostTrips = 8;

  struct Trip {
    double cycles = 0;  // In which the core completes one trip of one group.
    // The share of a core's trips that its slowest group is left to make alone, at the launch's
    // end.
    double straggling = 0;
  };

  // Only the loop's blocks of the program need to hold code.
  absl::StatusOr<Trip> time(const Program& program, const Run& run) const;

 private:
  SteadyState(const LaunchProfile& profile, std::vector<BlockId> blocks);
  bool record_group(const SampledGroup& group);
  Trip time_trips(const Program& program, const Run& run) const;

  const LaunchProfile& profile_;
  const std::vector<BlockId> blocks_;
  std::shared_ptr<TraceCache> traces_;
  std::vector<SampledGroup> groups_;
  double period_ = 0;  // Of a trip of the recorded program, with the core full.
};

}  // namespace bench_sched
