// A core's engine for bulk copies. It works through them in order, a few lines at a time, so that
// its requests meet those of the waves and of the other cores in the order of their times.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "sim/core/sync_object.h"
#include "sim/core/wave_scheduler.h"
#include "sim/memory/memory_system.h"
#include "sim/trace/access.h"

namespace bench_sched::core {

struct BulkJob {
  std::vector<LineRequest> lines;    // None for a copy between groups.
  std::vector<BarrierEvent> events;  // A store's only say how large it is.
  Requester who;
  InstId inst;
  std::shared_ptr<Cluster> cluster;
  uint32_t rank = 0;
};

class CopyEngine {
 public:
  CopyEngine(const Target& target, MemorySystem& memory);

  // Returns when the engine will have sent all of it.
  int64_t add(BulkJob job, int64_t now);
  int64_t next_time() const { return queue_.empty() ? kNoTime : int64_t(queue_.front().time); }
  InstId next_inst() const { return queue_.front().job.inst; }
  // Does the work that is due at next_time().
  void step();

 private:
  struct Running {
    BulkJob job;
    double time = 0;  // Of its next line.
    size_t sent = 0;
    int64_t done = 0;
  };

  void deliver(Running& running, int64_t time, int64_t bytes) const;

  const Memory& params_;
  const int wake_latency_;
  MemorySystem& memory_;
  std::deque<Running> queue_;
  double free_at_ = 0;
};

}  // namespace bench_sched::core
