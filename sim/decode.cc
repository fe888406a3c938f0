#include "sim/decode.h"

#include <algorithm>

namespace bench_sched {
namespace {

using Kind = Decoded::Kind;

Kind kind_of(const Instruction& inst, TimingClass timing) {
  switch (inst.opcode) {
    case Opcode::Spill:
    case Opcode::Fill: return Kind::SpillSlot;
    case Opcode::AsyncCopy: return Kind::AsyncCopy;
    case Opcode::AsyncCommit: return Kind::AsyncCommit;
    case Opcode::AsyncWait: return Kind::AsyncWait;
    case Opcode::Fence: return Kind::Fence;
    case Opcode::Wait: return Kind::Wait;
    case Opcode::Barrier: return Kind::Barrier;
    default: break;
  }
  if (timing == TimingClass::Shuffle) return Kind::OnCore;
  if (inst.accesses.empty()) return Kind::Queued;
  return timing == TimingClass::Shared || timing == TimingClass::Constant ? Kind::OnCore
                                                                          : Kind::Cached;
}

Stall cause_of(Kind kind, TimingClass timing) {
  if (kind == Kind::SpillSlot) return Stall::Spill;
  switch (timing) {
    case TimingClass::Shared:
    case TimingClass::Shuffle: return Stall::Shared;
    case TimingClass::Texture: return Stall::Texture;
    case TimingClass::Barrier: return Stall::Barrier;
    case TimingClass::Global:
    case TimingClass::Constant:
    case TimingClass::Fence: return Stall::Memory;
    default: return Stall::Dependency;
  }
}

uint8_t port_for(std::vector<Port>& ports, const std::vector<int>& units, bool memory) {
  const auto found = std::ranges::find(ports, units, &Port::units);
  if (found != ports.end()) return found - ports.begin();
  ports.push_back({units, memory ? Stall::MemoryQueue : Stall::Unit});
  return ports.size() - 1;
}

// Of several machine instructions, the first waits and the last has the effect.
void add_slots(std::vector<Decoded>& records, Decoded last, int slots, int issue_interval) {
  for (; slots > 1; --slots) {
    Decoded& earlier = records.emplace_back(last);
    earlier.kind = Kind::Queued;
    earlier.control = {.stall = static_cast<uint8_t>(issue_interval),
                       .wait_mask = std::exchange(last.control.wait_mask, 0)};
  }
  records.push_back(last);
}

}  // namespace

DecodedProgram::DecodedProgram(const Program& program, const Slice& slice, const Target& target)
    : code(program.code), ports(1) {
  for (const Block& block : code.blocks) {
    first.push_back(records.size());
    for (const InstId id : block.instructions) {
      const Instruction& inst = code[id];
      const TimingClass timing = timing_class(code, inst);
      if (machine_instructions(code, inst) == 0) continue;
      const Timing& figures = target.timings[timing];
      Decoded record{.kind = kind_of(inst, timing),
                     .control = program.control[id],
                     .timing = timing,
                     .in_order = figures.in_order,
                     .paired = inst.accesses.size() == 2 && inst.opcode != Opcode::AsyncCopy,
                     .interval = issue_interval(target, code, inst),
                     .latency = result_latency(target, code, inst),
                     .read_latency = figures.read_latency,
                     .inst = id};
      record.control.stall = std::max<int>(record.control.stall, target.issue_interval);
      record.cause = cause_of(record.kind, timing);
      const bool memory = record.kind >= Kind::OnCore && record.kind <= Kind::AsyncCopy;
      record.port = port_for(ports, figures.units, memory);
      if (!inst.accesses.empty() && slice.first_access.has(id))
        record.access = slice.first_access[id];
      if (record.kind == Kind::AsyncWait) record.access = inst.sources[0].bits;

      bool queued = record.control.write_counter >= 0 || record.control.read_counter >= 0 ||
                    record.control.raise_mask != 0 || figures.in_order;
      record.shared = memory || record.kind == Kind::Barrier || inst.opcode == Opcode::Exit;
      for (const int unit : figures.units) {
        queued |= target.units[unit].queue > 0 || target.units[unit].shared;
        record.shared |= target.units[unit].shared;
      }
      if (record.kind == Kind::Queued && !queued) record.kind = Kind::Plain;
      add_slots(records, record, machine_instructions(code, inst), target.issue_interval);
    }
    records.emplace_back();
  }
}

}  // namespace bench_sched
