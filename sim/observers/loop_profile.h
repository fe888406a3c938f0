// Where the waves' cycles go in each loop.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "ir/analysis/cfg.h"
#include "sim/observers/profile.h"
#include "targets/target.h"

namespace bench_sched {

// Cycles are those of all waves together. Each figure but `own_cycles` includes the inner loops.
// A wave that awaits an instruction from before the loop does so once, and counts as outside it.
struct LoopTimes {
  // The resources whose idle cycles are told apart: `lead_unit`, the issue port, and from
  // kFirstPath on MemoryTally::kParts.
  static constexpr size_t kLeadUnit = 0;
  static constexpr size_t kIssuePort = 1;
  static constexpr size_t kFirstPath = 2;
  static constexpr size_t kWatched = kFirstPath + MemoryTally::kParts.size();

  struct Spent {
    std::optional<Stall> cause;  // None for issues.
    InstId held;                 // What issued next, other than a wait or a nop.
    InstId awaited;
    int64_t cycles = 0;
    std::array<double, kWatched> idle{};  // Those of them in which it had no work from any wave.
  };

  int64_t wave_cycles = 0;
  int64_t own_cycles = 0;
  // The time for which any wave of a SIMD, or of a core, is in the loop, summed over those.
  int64_t simd_cycles = 0;
  int64_t core_cycles = 0;
  int lead_unit = -1;  // In Target::units: the one with the most arithmetic to do, if any has.
  std::vector<Spent> spent;
};

struct LoopProfile {
  IndexVector<LoopId, LoopTimes> loops;
  IndexVector<BlockId, int64_t> visits;
  int64_t core_cycles = 0;  // As in LoopTimes, for the whole kernel.
};

// All arguments must outlive it. `visits` are those of the mean wave.
class LoopProfiler : public Profiler {
 public:
  LoopProfiler(const Kernel& code, const Cfg& cfg, const Target& target,
               const IndexVector<BlockId, double>& visits, int slots_per_core);

  void begin_run(int64_t counts) override;
  void launched(int wave, int64_t time, uint64_t group) override;
  void stalled(int wave, Stall cause, int64_t cycles, InstId awaited) override;
  void issued(int wave, int64_t time, InstId inst, LaneMask lanes, int cycles) override;
  void entered(int wave, BlockId block) override;
  void occupied(int wave, InstId inst, int unit, int64_t start, int cycles) override;
  void accessed(int wave, int64_t time, InstId inst, const MemoryTally& tally) override;
  void retired(int wave) override;

  // Call it once, after the last run.
  LoopProfile finish();

 private:
  struct Span {
    std::optional<Stall> cause;
    InstId awaited;
    LoopId loop;
    int64_t start = 0;
    int64_t end = 0;
    InstId held;
  };
  // A wave's time in a loop, or without one in the kernel.
  struct Stay {
    LoopId loop;
    int simd = 0;  // Among those of all cores.
    int64_t start = 0;
    int64_t end = 0;
  };
  struct Slot {
    int64_t time = 0;
    std::vector<Stay> stays;  // Those that go on, from the outermost.
    std::deque<Span> spans;   // Those that are not charged yet.
  };
  // When one resource has worked lately. It serves its requests in turn.
  class WorkLog {
   public:
    void add(double earliest, double cycles);
    double worked(int64_t from, int64_t to) const;

   private:
    struct Stretch {
      double start = 0;
      double end = 0;
      double earlier = 0;  // The work before it.
    };
    double worked_before(double time) const;

    std::vector<Stretch> stretches_;
  };
  // What the SIMDs of a core share is logged with the first of them.
  struct SimdLogs {
    std::array<WorkLog, kMaxUnits> units;
    WorkLog issues;
    std::array<WorkLog, MemoryTally::kParts.size()> paths;
  };

  int simd_of(int wave) const;
  SimdLogs& logs_of(int wave, bool shared);
  void pass_time(int wave, std::optional<Stall> cause, int64_t cycles, InstId awaited);
  void leave(Slot& slot);
  void charge_until(int wave, int64_t time);
  void charge(int wave, const Span& span);
  void sum_stays();

  const Kernel& code_;
  const Cfg& cfg_;
  const Target& target_;
  const IndexVector<InstId, BlockId> blocks_;
  const int slots_per_core_;
  int64_t counts_ = 1;
  std::vector<Slot> slots_;
  std::vector<SimdLogs> logs_;
  std::vector<Stay> stays_;  // Those of this run that have ended.
  IndexVector<InstId, std::vector<std::pair<LoopId, LoopTimes::Spent>>> spent_;  // By `held`.
  LoopProfile profile_;
};

}  // namespace bench_sched
