// Which instructions the waves' cycles go to.
#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <tuple>
#include <vector>

#include "ir/kernel.h"
#include "sim/observers/observer.h"

namespace bench_sched {

struct Wait {
  Stall cause = Stall::Dependency;
  InstId awaited;  // None for a stall that no one instruction causes.
  int64_t cycles = 0;
};

// Cycles are those of all waves together.
struct InstructionCost {
  int64_t issues = 0;
  int64_t waited = 0;  // Before its issues.
  Wait longest;        // The largest part of that.
  int64_t caused = 0;  // What other instructions waited for this one.
  Stall caused_as = Stall::Dependency;
  std::vector<Wait> waits;  // All the parts of `waited`.
};

// Charges each stall to the instruction that it held up. Time that a wave loses to other waves'
// issues or to its group's drain is no instruction's fault, and is left out. A wait
// instruction passes its cost on to what follows it.
class Profiler : public Observer {
 public:
  explicit Profiler(const Kernel& code)
      : code_(code), issues_(code.instructions.size()), tallies_(issues_.size()) {}

  void begin_run(int64_t counts) override { counts_ = counts; }
  void launched(int wave, int64_t time, uint64_t group) override;
  void stalled(int wave, Stall cause, int64_t cycles, InstId awaited) override;
  void issued(int wave, int64_t time, InstId inst, LaneMask lanes, int cycles) override;
  void accessed(int /*wave*/, int64_t /*time*/, InstId inst, const MemoryTally& tally) override {
    tallies_[inst].add(tally, double(counts_));
  }

  IndexVector<InstId, InstructionCost> costs() const;
  const IndexVector<InstId, MemoryTally>& tallies() const { return tallies_; }

 private:
  const Kernel& code_;
  int64_t counts_ = 1;
  IndexVector<InstId, int64_t> issues_;
  IndexVector<InstId, MemoryTally> tallies_;
  std::vector<std::vector<Wait>> since_issue_;  // For each wave slot.
  // Ordered, so that costs() breaks ties the same way in every run.
  absl::btree_map<std::tuple<InstId, Stall, InstId>, int64_t> waits_;
};

}  // namespace bench_sched
