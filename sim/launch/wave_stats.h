// Traces some waves, without timing them, to learn what the mean wave does.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/trace/wave_tracer.h"

namespace bench_sched {

// Totals over the waves that were followed.
struct TraceStats {
  int64_t waves = 0;
  int64_t unfinished = 0;
  int64_t executed = 0;
  IndexVector<BlockId, int64_t> visits;
  double coverage = 0;       // Each wave's share of the instructions.
  double lane_coverage = 0;  // The same, counting an instruction by the lanes that ran it.
  double rare_coverage = 0;  // The part of `coverage` + `lane_coverage` due to rare blocks.
  int64_t trapped = 0;       // The waves that met a trap.
  int64_t aborted = 0;       // The trapped waves that could not be led past the trap.
  Trap trap;                 // One of their traps, preferably a certain one.
  int64_t branches = 0;
  int64_t guessed_branches = 0;
  int64_t accesses = 0;
  int64_t lines = 0;  // It needs TraceDetail::Full.
};

class TraceSampler {
 public:
  explicit TraceSampler(const BoundSlice& bound, TraceDetail detail = TraceDetail::Full,
                        OnTrap on_trap = OnTrap::Fail);

  // Leaves a wave unfinished once it has run `limit` instructions.
  void follow(uint64_t group, int wave, int64_t limit = INT64_MAX,
              const Abridgement* abridgement = nullptr);
  WaveTracer::Signature signature(uint64_t group, int wave) {
    return tracer_.signature(group, wave);
  }

  const TraceStats& totals() const { return totals_; }
  TraceStats take_totals();                                    // And starts again from nothing.
  bool met_unknown_map() const { return !unmapped_.empty(); }  // In the last wave.
  const WaveTracer& tracer() const { return tracer_; }
  const IndexVector<LoopId, uint32_t>& capped() const { return tracer_.capped(); }

 private:
  const BoundSlice& bound_;
  SharedValues shared_;
  WaveTracer tracer_;
  std::vector<UnmappedCopy> unmapped_;
  TraceStats totals_;
};

// Follows waves from all over a launch, in search of traps. It fail()s if one is certain, or if all
// the waves trap. Otherwise it returns a trap that only assumptions lead to, or null.
const Instruction* check_traps(const BoundSlice& bound);

}  // namespace bench_sched
