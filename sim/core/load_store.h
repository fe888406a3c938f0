// Hands a wave's memory instructions to the memory system, with the addresses from its trace.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/core/copy_engine.h"
#include "sim/core/core.h"
#include "sim/memory/memory_system.h"
#include "sim/trace/wave_tracer.h"

namespace bench_sched {

class LoadStoreUnit {
 public:
  LoadStoreUnit(const BoundSlice& bound, const DecodedProgram& program, const CoreSetup& setup,
                int core, SharedCaches& caches);

  // Call it whenever a wave slot gets a new wave. `round` counts how often the core has been
  // filled.
  void start_wave(int slot, const DealtGroup& dealt, int wave, int64_t round);

  // A seeded factor for a latency, whose mean is 1.
  float latency_scale(uint64_t key) const;

  // A wave's position in its trace.
  struct Place {
    int slot;
    const TraceStep& step;
    const CoalescedAccesses& coalesced;
  };
  // `record` must access memory, or be a shuffle.
  MemoryResponse serve(const DecodedInst& record, const MemoryRequest& request,
                       const Place& place) {
    return record.moved ? serve_moved(record, request, place.slot)
                        : serve_at(record, request, place);
  }

  // An asynchronous product's reads of shared memory.
  MemoryResponse read_operands(const DecodedInst& record, const MemoryRequest& request);
  // The same reads in the other group of a pair. Returns when they are done.
  int64_t read_neighbours_operands(const DecodedInst& record, const MemoryRequest& request,
                                   const core::Cluster& cluster, uint32_t rank) const;
  // It has no events if no lane makes the copy.
  core::BulkJob bulk_job(const DecodedInst& record, const MemoryRequest& request,
                         const Place& place) const;

  MemorySystem& memory() { return memory_; }
  // Only an observed core counts the lanes' bytes and passes.
  MemoryTally tally() const;

 private:
  // An access that was traced in another block cannot use the step that its wave is in. It follows
  // the wave's trace by itself: its nth execution takes the addresses of that block's nth visit.
  struct Cursor {
    Cursor(const BoundSlice& bound, SharedValues& shared, BlockId its_block)
        : tracer(bound, shared), block(its_block) {}
    // Null once the trace has no further visit.
    const TraceStep* next_visit();

    WaveTracer tracer;
    BlockId block;
    size_t next_step = 0;
  };

  struct Occupant {
    float weight = 1;
    int64_t round = 0;
    uint64_t ticket = 0;
  };

  Requester requester(const MemoryAccess& access, const MemoryRequest& request, int slot,
                      absl::Span<const LineRequest> lines, bool is_private) const;
  uint64_t private_area(int slot) const;
  // For the instruction's access number `which`, which is to shared memory.
  int bank_passes_of(const DecodedInst& record, const Place& place, uint32_t which);
  void count_bytes(const DecodedInst& record, const Place& place);
  MemoryResponse serve_moved(const DecodedInst& record, const MemoryRequest& request, int slot);
  MemoryResponse serve_at(const DecodedInst& record, const MemoryRequest& request,
                          const Place& place);
  MemoryResponse through_caches(const DecodedInst& record, const MemoryRequest& request,
                                const Place& place);
  MemoryResponse spill_slot(const DecodedInst& record, const MemoryRequest& request,
                            const Place& place);

  const BoundSlice& bound_;
  const Target& target_;
  const Kernel& code_;
  const std::vector<AccessSite>& moved_;
  const CoreSetup& setup_;
  const int core_;
  const uint64_t seed_;
  const float spread_;
  MemorySystem memory_;
  MemoryTally of_lanes_;
  std::vector<Occupant> occupants_;  // By wave slot.
  std::vector<LineRequest> spill_lines_;
  std::optional<SharedValues> cursor_values_;
  std::map<std::pair<int, uint32_t>, Cursor> cursors_;  // By wave slot and traced instruction.
};

}  // namespace bench_sched
