// What a core keeps of its units, SIMDs, groups and waves.
#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "sim/core/decode.h"
#include "sim/core/scoreboard.h"
#include "sim/core/sync_object.h"
#include "sim/core/wave_scheduler.h"
#include "sim/trace/trace_cache.h"

namespace bench_sched::core {

// An execution unit as one SIMD sees it, with that SIMD's instructions that queue for it.
struct UnitState {
  int64_t open_at = 0;  // When it can take another.
  int64_t own_free_at = 0;
  int64_t* free_at = &own_free_at;  // When it can start another. SIMDs may share this.
  std::vector<int64_t> starts;      // A ring of the start times of the queued instructions.
  size_t next = 0;

  void take(int64_t now, int64_t start, int interval) {
    open_at = *free_at = start + interval;
    if (starts.empty()) return;
    starts[next] = start;
    next = next + 1 == starts.size() ? 0 : next + 1;
    open_at = std::max(starts[next], now + 1);  // One a cycle joins the queue.
  }
};

struct Wave;

struct Group {
  std::vector<Wave*> waves;
  int running = 0;
  std::vector<SyncObject> barriers;  // By number. The whole group's is the first.
  std::shared_ptr<Cluster> cluster;  // Null unless the program's waves cooperate.
  uint64_t number = 0;               // In the launch.
  uint32_t rank = 0;
  // For each lane, the registers that its waves have given back, and the waves that want more.
  int spare_registers = 0;
  SyncObject register_pool;
  int64_t began = 0;
  uint64_t ticket = 0;  // As in DealtGroup.
};

struct Simd {
  int64_t next = kNoTime;   // When it may next have something to do.
  int64_t slots_taken = 0;  // The cycles with an issue, and the bubbles after them.
  int64_t last_issue = -1;
  int issues = 0;  // In that cycle.
  int64_t bubbles_until = 0;
  std::array<int64_t, kMaxBanks> bank_free_at{};
  const Wave* last_reader = nullptr;  // Whose registers the reuse cache has.
  int parked = 0;                     // Waves that await an object, and so another wave or a copy.
  WaveScheduler scheduler;
  std::array<Wave*, kMaxWavesPerSimd> waves{};  // From the oldest on.
  int count = 0;
  // Each port's units, ended by a null.
  std::array<std::array<UnitState*, kMaxUnits + 1>, kMaxPorts> ports{};
  UnitState no_unit;                // For port 0.
  UnitState* vector_alu = nullptr;  // Coissue::unit.
  int64_t matrix_drained_at = 0;

  // The first of its units that is open at `time`, or else the first to open.
  UnitState& first_open(const DecodedInst& record, int64_t time) {
    if (record.port == 0) {
      no_unit.open_at = no_unit.own_free_at = 0;
      return no_unit;
    }
    UnitState* const* unit = ports[record.port].data();
    UnitState* first = *unit;
    while (first->open_at > time && *++unit != nullptr) {
      if ((*unit)->open_at < first->open_at) first = *unit;
    }
    return *first;
  }

  // When `record` can issue to `unit`.
  int64_t open_at(const DecodedInst& record, const UnitState& unit) const {
    if (record.gate == Gate::None) [[likely]]
      return unit.open_at;
    return std::max(unit.open_at,
                    record.gate == Gate::VectorAlu ? vector_alu->open_at : matrix_drained_at);
  }

  // An instruction whose sources are not `ready`, or whose reads do not fit into its window, holds
  // up the whole SIMD. Returns until when.
  [[gnu::always_inline]] int64_t read_banks(const Wave& wave, const DecodedInst& record,
                                            int64_t ready, int window) {
    const BankReads reads = record.bank_reads[std::exchange(last_reader, &wave) == &wave];
    // A bank that the target lacks has no reads, and so is never late.
    int64_t end = 0;
    for (int i = 0; i < kMaxBanks; ++i) end = std::max(end, bank_free_at[i] + reads[i]);
    const int64_t start = std::max(ready, end - window);
    for (int i = 0; i < kMaxBanks; ++i)
      bank_free_at[i] = std::max(bank_free_at[i], start) + reads[i];
    return start;
  }

  void add(Wave& wave);
  void remove(const Wave& wave);
};

// The core that a wave runs on.
class WaveOwner {
 public:
  // Nothing is left in Wave::awaited.
  virtual void wake(Wave& wave, int64_t now) = 0;

 protected:
  ~WaveOwner() = default;
};

// The work of one AsyncQueue.
struct Batches {
  int64_t done = 0;            // Of all that has been started.
  std::deque<int64_t> closed;  // When each batch is done.
};

struct Wave {
  struct Arrival {
    const SyncObject* object = nullptr;
    uint64_t phase = 0;
  };

  Wave(const BoundSlice& bound, const DecodedProgram& program, SharedValues& shared,
       TraceCache* traces)
      : scoreboard(program), trace(bound, shared, traces) {}

  // Forgets the slot's previous wave.
  void reset(int64_t time) {
    step = nullptr;
    later_steps = {};
    until = started = time;
    scoreboard.reset();
    queue_done = {};
    accesses_done = 0;
    for (const AsyncQueue queue : all_of_enum<AsyncQueue>()) {
      batches[queue].done = 0;
      batches[queue].closed.clear();
    }
    arrivals.clear();
    waiting_at = nullptr;
    extra_registers = 0;
  }

  const DecodedInst* pc = nullptr;
  int64_t started = 0;        // When its last instruction went on to its unit.
  int64_t until = 0;          // Every cycle before this one is accounted for.
  int64_t slots_at_wake = 0;  // The SIMD's `slots_taken` when this wave woke.
  int rank = 0;
  int slot = 0;
  Simd* simd = nullptr;
  Group* group = nullptr;
  const TraceStep* step = nullptr;
  absl::Span<const TraceStep> later_steps;       // The rest of the current trace chunk.
  const CoalescedAccesses* coalesced = nullptr;  // That chunk's accesses.
  // A wait that has not been answered. After an mbarrier's, the wave runs on until it needs the
  // result. Only then is it parked.
  const DecodedInst* waiting_at = nullptr;
  bool parked = false;
  absl::InlinedVector<SyncObject*, 2> awaited;
  bool awaits_any = false;  // The first of them to end wakes it.
  int extra_registers = 0;  // What it has gained with set_registers.
  Pending woken;            // When it may go on, as far as that is known.
  absl::InlinedVector<Arrival, 2>
      arrivals;  // Its last at each object, if it may yet wait for that.
  WaveOwner* owner = nullptr;
  int64_t accesses_done = 0;
  EnumArray<AsyncQueue, Batches> batches;
  EnumArray<TimingClass, int64_t> queue_done;
  WaveScoreboard scoreboard;
  TraceReader trace;
};

inline void Simd::add(Wave& wave) {
  wave.rank = count++;
  waves[wave.rank] = &wave;
}

inline void Simd::remove(const Wave& wave) {
  scheduler.remove(wave.rank);
  --count;
  if (last_reader == &wave) last_reader = nullptr;
  for (int rank = wave.rank; rank < count; ++rank) {
    waves[rank] = waves[rank + 1];
    waves[rank]->rank = rank;
  }
}

}  // namespace bench_sched::core
