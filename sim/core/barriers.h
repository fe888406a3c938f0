// What the instructions that synchronise do to their objects.
#pragma once

#include <absl/types/span.h>

#include "sim/core/state.h"

#include <string>

namespace bench_sched::core {

class Barriers {
 public:
  using Events = absl::Span<const BarrierEvent>;

  Barriers(const BoundSlice& bound, const DecodedProgram& program);

  void begin(Group& group) const;
  // A barrier's first half, which leaves the wave running.
  void arrive(Wave& wave, const Instruction& inst, const BarrierEvent& event, int64_t now) const;
  // At a barrier, or for registers. The wave must be parked. It is woken, perhaps at once.
  void wait(Wave& wave, const Instruction& inst, const BarrierEvent& event, int64_t now) const;
  // Waves that have ended do not count, unless a barrier is for a number of threads.
  void end(Wave& wave, int64_t now) const;

  void init(Wave& wave, Events events) const;
  // `time` is when the arrivals count.
  void signal(Wave& wave, Events events, Pending time, int64_t now) const;
  // Notes the phases that are still open in Wave::awaited, and the end of the others in `woken`.
  void poll(Wave& wave, Events events, int64_t now) const;

  // For a group with waves that nothing can wake any more.
  [[noreturn]] void refuse_deadlock(const Group& group) const;

 private:
  SyncObject& object_of(Wave& wave, const Instruction& inst, const BarrierEvent& event) const;
  int registers_lacking(const Wave& wave) const;
  void trade_registers(Wave& wave, int64_t now) const;
  Pending after(const Instruction& inst, int64_t now) const;
  std::string describe(const Group& group, const SyncObject& object) const;

  const BoundSlice& bound_;
  const DecodedProgram& program_;
  const int latency_;
  const int remote_latency_;
  const int first_registers_;  // Of each wave, if it trades them.
};

// What the trace says of the wave's current instruction.
inline Barriers::Events events_of(const Wave& wave, const DecodedInst& record) {
  return wave.coalesced->events_of(
      wave.coalesced->accesses[wave.step->first_access + record.access]);
}
inline bool is_executed(const Wave& wave, const DecodedInst& record) {
  return record.access == DecodedInst::kNoAccess || !events_of(wave, record).empty();
}
inline BarrierEvent barrier_named(const Wave& wave, const DecodedInst& record) {
  return record.access == DecodedInst::kNoAccess ? BarrierEvent() : events_of(wave, record)[0];
}

// Stops a wave from waiting for anything.
void forget_waits(Wave& wave);

}  // namespace bench_sched::core
