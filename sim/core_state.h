// What a core keeps of its units, SIMDs, groups and waves.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "sim/decode.h"
#include "sim/path.h"
#include "sim/wave_picker.h"

namespace bench_sched::core {

// An execution unit as one SIMD sees it, with that SIMD's instructions that queue for it.
struct UnitState {
  int64_t open_at = 0;  // When it can take another.
  int64_t own_free_at = 0;
  int64_t* free_at = &own_free_at;  // When it can start another. SIMDs may share this.
  std::vector<int64_t> starts;      // A ring, of those last taken.
  size_t next = 0;

  void take(int64_t start, int interval) {
    open_at = *free_at = start + interval;
    if (starts.empty()) return;
    starts[next] = start;
    next = next + 1 == starts.size() ? 0 : next + 1;
    open_at = starts[next];
  }
};

// When a counter falls, and what it waits for until then.
struct Fall {
  int64_t time = 0;
  Stall cause = Stall::Memory;
  InstId inst;
};

// A counter that falls in the order in which it rose.
struct InOrderCounter {
  std::array<Fall, kLargestCount + 1> falls;  // A ring, of the latest rises.
  size_t rises = 0;

  // When no more than `count` of the rises so far are left.
  const Fall& down_to(size_t count) const { return falls[(rises - 1 - count) % falls.size()]; }
  void raise(const Fall& own) {
    const Fall fall = own.time > down_to(0).time ? own : down_to(0);
    falls[rises++ % falls.size()] = fall;
  }
};

struct Wave;

struct Group {
  std::vector<Wave*> waves;
  std::vector<Wave*> at_barrier;
  int running = 0;
  int64_t began = 0;
};

struct Simd {
  int64_t next = kNoTime;  // When it may next have something to do.
  int64_t issued = 0;
  WavePicker picker;
  std::array<Wave*, kMaxWavesPerSimd> waves{};  // From the oldest on.
  int count = 0;
  // Each port's units, ended by a null.
  std::array<std::array<UnitState*, kMaxUnits + 1>, kMaxPorts> ports{};
};

struct Wave {
  Wave(const PathPlan& plan, SharedValues& shared) : path(plan, shared) {}

  const Decoded* pc = nullptr;
  int64_t until = 0;           // Every cycle before this one is accounted for.
  int64_t issued_at_wake = 0;  // By its SIMD.
  int rank = 0;
  int slot = 0;
  Simd* simd = nullptr;
  Group* group = nullptr;
  std::array<int64_t, kMaxCounters> counters{};  // When each falls to 0.
  std::array<Stall, kMaxCounters> causes{};
  std::array<InstId, kMaxCounters> raisers;  // Kept only for an observer.
  const Step* step = nullptr;
  size_t next_step = 0;
  int64_t accesses_done = 0;
  int64_t copies_done = 0;
  std::deque<int64_t> batches;  // When each batch of copies is done.
  EnumArray<TimingClass, int64_t> class_done;
  std::vector<InOrderCounter> in_order;
  Path path;
};

}  // namespace bench_sched::core
