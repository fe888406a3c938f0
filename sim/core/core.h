// One core, which runs the groups that it is given from start to end.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "sim/core/decode.h"
#include "sim/core/resource.h"
#include "sim/core/sync_object.h"
#include "sim/memory/shared_caches.h"
#include "sim/observers/observer.h"
#include "sim/slice/bound_slice.h"
#include "sim/stall.h"
#include "sim/trace/trace_cache.h"

namespace bench_sched {

// What all cores of a run have in common.
struct CoreSetup {
  int resident = 1;          // Groups at once.
  int64_t shared_bytes = 0;  // For all resident groups together.
  // It varies latencies by up to Memory::latency_spread. Without one, each is its mean.
  std::optional<uint64_t> seed;
  bool mirrored = false;  // Each latency strays as far as with the plain seed, but the other way.
  const SharingTable* sharing = nullptr;  // For a sample of the chip.
  std::optional<float> luck;              // For all groups, in place of Requester's draws.
  const Abridgement* abridgement = nullptr;
  TraceCache* traces = nullptr;
  bool time_traces = false;
  bool shared_conflicts = true;  // As in SimulationOptions.
  Observer* observer = nullptr;
};

// Room for a group.
struct Vacancy {
  int64_t time = 0;
  int core = 0;
  int slot = 0;
  uint64_t ticket = 0;  // Of the group that has left it.
  auto operator<=>(const Vacancy&) const = default;
};

struct DealtGroup {
  uint64_t group = 0;
  uint64_t ticket = 0;  // The dealer's own number for it.
  float weight = 1;     // As in Requester.
  // If the program's waves cooperate. The groups of a cluster are launched in the order of rank.
  std::shared_ptr<core::Cluster> cluster;
};

struct CoreRun {
  int64_t cycles = 0;
  int64_t issued = 0;
  int64_t waves = 0;
  int64_t wave_cycles = 0;
  PerStall<int64_t> stalls;
  IndexVector<BlockId, int64_t> visits;
  double least_memory_cycles = 0;
  ResourceUses memory_uses;
  Traffic traffic;
  std::chrono::steady_clock::duration tracing_time{};

  // Sums everything but `cycles`, which is the later of the two.
  void add(const CoreRun& other);
};

class Core {
 public:
  virtual ~Core() = default;

  // The first groups are launched at time 0, into the slots in their order.
  virtual void launch(const Vacancy& vacancy, const DealtGroup& dealt) = 0;
  // When it may next have something to do, or kNoTime.
  virtual int64_t next_time() const = 0;
  // Issues all that comes before `limit`. Calls fail() if a wave is in an endless loop.
  virtual void run_until(int64_t limit, std::vector<Vacancy>& freed) = 0;
  virtual int64_t issued() const = 0;
  // Makes the waves end with their current blocks.
  virtual void cut_short() = 0;
  // Calls fail() if waves are left, which can only be deadlocked.
  virtual CoreRun finish() = 0;
};

// The least time from a vacancy to the next group's first issue.
int64_t shortest_launch(const Target& target);

std::unique_ptr<Core> make_core(const BoundSlice& bound, const DecodedProgram& program,
                                const CoreSetup& setup, int number, SharedValues& values,
                                SharedCaches& caches);

}  // namespace bench_sched
