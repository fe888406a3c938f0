#include "sim/launch/arrivals.h"

#include <algorithm>
#include <map>
#include <set>

#include "sim/trace/wave_tracer.h"

namespace bench_sched {
namespace {

bool may_guess_count(const BoundSlice& bound) {
  return std::ranges::any_of(bound.slice().blocks, [&](const SliceBlock& block) {
    return std::ranges::any_of(block.ops, [&](const SliceOp& op) {
      return op.kind == SliceOp::Kind::Access && op.inst->opcode == Opcode::MBarrierInit &&
             (op.data[0].pool != Slot::Constants ||
              (bound.constants()[op.data[0].index].taint & kGuessed) != 0);
    });
  });
}

// A wave's turn at an mbarrier lasts from its first arrival until it waits, or repeats an arrival.
class TurnCounter {
 public:
  void start_wave() { turns_.clear(); }

  void note(const Instruction& inst, const BarrierEvent& event) {
    if (inst.opcode == Opcode::MBarrierInit && event.guessed) lines[event.barrier] = inst.line;
    if (inst.opcode == Opcode::MBarrierWait) {
      for (auto& [barrier, turn] : turns_) turn.over = true;
    }
    // Before sm_90, a count below 0 makes room for the arrival of a copy.
    if (inst.opcode != Opcode::MBarrierArrive || event.count == 0) return;
    for_each_target(event, [&](uint32_t barrier) {
      Turn& turn = turns_[barrier];
      turn.over |= event.leaves && !turn.arrivals.empty();
      turn.over |= !turn.arrivals.insert(inst.origin).second;
      if (!turn.over) counts[barrier] += event.count;
    });
  }

  std::map<uint32_t, int> lines;  // Of the guessed inits, by address.
  ArrivalCounts counts;

 private:
  struct Turn {
    std::set<uint32_t> arrivals;  // By origin.
    bool over = false;
  };

  std::map<uint32_t, Turn> turns_;
};

void count_turns(const Slice& slice, const TraceChunk& chunk, TurnCounter& counter) {
  for (const TraceStep& step : chunk.steps) {
    size_t next = step.first_access;
    for (const SliceOp& op : slice.blocks[step.block].ops) {
      if (op.kind != SliceOp::Kind::Access) continue;
      const CoalescedAccess& access = chunk.coalesced.accesses[next++];
      if (!uses_mbarrier(op.inst->opcode)) continue;
      for (const BarrierEvent& event : chunk.coalesced.events_of(access))
        counter.note(*op.inst, event);
    }
  }
}

}  // namespace

ArrivalCounts find_default_arrivals(const BoundSlice& bound, std::vector<std::string>& assumed) {
  if (!may_guess_count(bound)) return {};
  SharedValues values(bound);
  WaveTracer tracer(bound, values, TraceDetail::Full, OnTrap::Note);
  TurnCounter counter;
  for (uint32_t rank = 0; rank < bound.launch().cluster.count(); ++rank) {
    for (int wave = 0; wave < bound.waves_per_group(); ++wave) {
      counter.start_wave();
      for (tracer.start(bound.launch().group_at(0, rank), wave); tracer.advance();)
        count_turns(bound.slice(), tracer.chunk(), counter);
    }
  }
  std::erase_if(counter.counts, [&](const auto& it) { return !counter.lines.contains(it.first); });
  for (const auto& [barrier, count] : counter.counts) {
    const std::string note = absl::StrCat("arrivals@", counter.lines[barrier], "=", count);
    if (std::ranges::count(assumed, note) == 0) assumed.push_back(note);
  }
  return counter.counts;
}

}  // namespace bench_sched
