// One core's part of the memory system: its load-store path, its L1 and its link to the shared
// caches. Requests come in the order of issue, and each is told at once when it will be done.
#pragma once

#include <absl/types/span.h>

#include <cstdint>
#include <vector>

#include "sim/memory/shared_caches.h"
#include "sim/trace/coalesce.h"

namespace bench_sched {

struct MemoryRequest {
  int64_t issued = 0;
  int64_t earliest = 0;  // When its SIMD's queue can hand it on.
  int latency = 0;       // Of its class, on a hit.
};

struct MemoryResponse {
  int64_t start = 0;
  int64_t done = 0;
};

class MemorySystem {
 public:
  // `shared_bytes` is what the resident groups hold.
  MemorySystem(const Target& target, SharedCaches& caches, int64_t shared_bytes);

  // Shared memory or a shuffle.
  MemoryResponse on_core(const MemoryRequest& request, int passes);
  MemoryResponse constants(const MemoryRequest& request, int addresses);

  struct Transfer {
    absl::Span<const LineRequest> lines;
    uint64_t first_line = 0;  // Added to each.
    Requester who;
    int texels = 0;
    int scattered = 0;  // The number of lanes, if the addresses fail is_regular().
    int passes = 0;     // As in CoalescedAccess, for a plain global access.
  };
  MemoryResponse through_caches(const MemoryRequest& request, const Transfer& transfer);

  // For the copy engine, which bypasses L1 and its queue of misses. Each returns when it is done.
  int64_t send_bulk(int64_t time, LineRequest line, const Requester& who);
  // Moves bytes to or from shared memory, and over the link too if they are `remote`.
  int64_t move_bulk(int64_t time, int64_t bytes, bool remote);

  // When all that was asked for so far is done.
  int64_t idle_at() const;
  // The time that the busiest part would need for the same accesses, in any order, without spills.
  double least_cycles() const;
  // The actual busy time of each part.
  ResourceUses uses() const;
  // Its traffic beyond L1 is that of all cores. The lanes' bytes and passes are left at 0.
  MemoryTally tally() const;
  const CacheReads& l1_reads() const { return l1_reads_; }

 private:
  // Each of these returns when its work is done.
  double cycles_in_l1(const Transfer& transfer) const;
  int64_t beyond_l1(int64_t time, uint64_t tag, uint32_t sectors, const Requester& who);
  int64_t translate(int64_t time, uint64_t tag);

  const Memory& memory_;
  SharedCaches& caches_;
  const double l1_cycles_;  // Each of these two is for one sector.
  const double link_cycles_;
  const double lane_cycles_;  // For a scattered lane.
  Cache l1_;
  Cache tlb_;
  Server load_store_;
  Server banks_;  // Where they have a path of their own.
  Server sampler_;
  Server link_;
  std::vector<int64_t> pending_;  // A ring: when each of the last requests beyond L1 is done.
  size_t next_pending_ = 0;
  int64_t pending_cycles_ = 0;  // Of all requests together.
  int64_t idle_at_ = 0;
  CacheReads l1_reads_;
};

}  // namespace bench_sched
