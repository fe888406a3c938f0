#include "sim/core/decode.h"

#include <algorithm>

#include "ir/async.h"
#include "sim/core/stall_counts.h"
#include "targets/coissue.h"
#include "targets/memory.h"
#include "targets/payload.h"

namespace bench_sched {
namespace {

using InstKind = DecodedInst::Kind;

InstKind decoded_kind(const Instruction& inst, TimingClass timing) {
  if (inst.scope == BarrierScope::Grid)
    return inst.opcode == Opcode::Load ? InstKind::Barrier : InstKind::Arrive;
  switch (inst.opcode) {
    case Opcode::Spill:
    case Opcode::Fill: return InstKind::SpillSlot;
    case Opcode::AsyncCopy: return InstKind::AsyncCopy;
    case Opcode::BulkCopy: return InstKind::BulkCopy;
    case Opcode::AsyncMma:
    case Opcode::TensorMma: return InstKind::AsyncProduct;
    case Opcode::TensorLoad:
    case Opcode::TensorStore: return InstKind::TensorMove;
    case Opcode::MBarrierInit: return InstKind::MBarrierInit;
    case Opcode::MBarrierArrive: return InstKind::MBarrierArrive;
    case Opcode::MBarrierWait: return InstKind::MBarrierWait;
    case Opcode::AsyncCommit: return InstKind::AsyncCommit;
    case Opcode::AsyncWait: return InstKind::AsyncWait;
    case Opcode::Fence: return InstKind::Fence;
    case Opcode::ExplicitWait:
    case Opcode::Wait: return InstKind::Wait;
    case Opcode::SetRegisters:
    case Opcode::Barrier: return InstKind::Barrier;
    default: break;
  }
  if (timing == TimingClass::Shuffle) return InstKind::OnCore;
  if (inst.accesses.empty()) return InstKind::Queued;
  return timing == TimingClass::Shared || timing == TimingClass::Constant ? InstKind::OnCore
                                                                          : InstKind::Cached;
}

Stall cause_of(InstKind kind, TimingClass timing) {
  if (kind == InstKind::SpillSlot) return Stall::Spill;
  switch (timing) {
    case TimingClass::Shared:
    case TimingClass::Shuffle: return Stall::Shared;
    case TimingClass::Texture: return Stall::Texture;
    case TimingClass::MBarrier:
    case TimingClass::Barrier: return Stall::Barrier;
    case TimingClass::Global:
    case TimingClass::Constant:
    case TimingClass::Fence: return Stall::Memory;
    default: return Stall::Dependency;
  }
}

Gate gate_of(const Coissue& coissue, TimingClass timing, const std::vector<int>& units) {
  if (coissue.unit < 0 || units.empty()) return Gate::None;
  if (is_matrix(timing))
    return std::ranges::count(units, coissue.unit) > 0 ? Gate::None : Gate::VectorAlu;
  return (coissue.excluded & class_bit(timing)) != 0 ? Gate::MatrixUnit : Gate::None;
}

uint8_t port_for(std::vector<Port>& ports, const std::vector<int>& units, Gate gate, bool memory) {
  const auto found = std::ranges::find_if(
      ports, [&](const Port& port) { return port.units == units && port.gate == gate; });
  if (found != ports.end()) return found - ports.begin();
  ports.push_back({units, memory ? Stall::MemoryQueue : Stall::Unit, gate});
  return ports.size() - 1;
}

void set_priority(DecodedInst& record, DecodedInst::Priority priority) {
  record.priority = priority;
  if (record.kind == InstKind::Plain) record.kind = InstKind::Queued;
}

class Decoder {
 public:
  Decoder(DecodedProgram& out, const Program& program, const Slice& slice, const Target& target)
      : out_(out),
        code_(out.code),
        slice_(slice),
        target_(target),
        queues_(find_queues(target)),
        keys_(access_keys(code_)),
        scoreboard_(scoreboard_model(program, target)) {
    out.drains_at_exit = scoreboard_.drains_at_exit;
  }

  void add(BlockId block) {
    out_.first.push_back(out_.records.size());
    ReuseCache cache(target_);
    for (const InstId id : code_[block].instructions) {
      const Instruction& inst = code_[id];
      const int slots = machine_instructions(code_, inst);
      if (slots == 0) continue;
      DecodedInst record = decode(id);
      if (!traced_accesses(inst).empty() && record.kind != InstKind::SpillSlot)
        find_in_trace(record, block);
      record.bank_reads = {ReuseCache(target_).read(code_, inst, 0),
                           cache.read(code_, inst, out_.control[id].reuse)};
      for (int slot = 0; slot < slots; ++slot) {
        add(record, {inst, out_.control[id], slot == 0, slot == slots - 1});
      }
    }
    out_.records.emplace_back();
  }

 private:
  // Of several machine instructions, the first reads the banks and the last has the effect.
  void add(const DecodedInst& whole, const MachineInst& machine) {
    DecodedInst& record = out_.records.emplace_back(whole);
    record.interlock = machine.is_first ? machine.control.interlock : 0;
    record.banked =
        machine.is_first && (record.bank_reads[0] != BankReads() || record.interlock > 0);
    record.counters = decode_counters(machine);
    // A wave has only one wait open at a time, and a wait instruction may be for that one.
    record.waits =
        record.counters.before_issue > 0 ||
        (out_.cooperates && (is_waiting(record.kind) || record.counters.after_issue > 0));
    if (record.kind == InstKind::Plain && record.counters.raises > 0)
      record.kind = InstKind::Queued;
    if (machine.is_last) return;
    record.kind = InstKind::Queued;
    record.stall = target_.issue_interval;
    record.yield = false;
  }

  CounterRanges decode_counters(const MachineInst& machine) {
    scoreboard_.decode(machine, effects_);
    const auto take = [&](auto& from, auto& to) {
      for (const auto& use : from) {
        int& count =
            use.type == CounterType::InOrder ? out_.in_order_counters : out_.unordered_counters;
        count = std::max(count, use.counter + 1);
        to.push_back(use);
      }
      const auto taken = static_cast<uint16_t>(from.size());
      from.clear();
      return taken;
    };
    return {static_cast<uint32_t>(out_.waits.size()), static_cast<uint32_t>(out_.raises.size()),
            take(effects_.before_issue, out_.waits), take(effects_.after_issue, out_.waits),
            take(effects_.raises, out_.raises)};
  }

  void find_in_trace(DecodedInst& record, BlockId block) {
    const auto found = slice_.access_sites.find(keys_[record.inst]);
    if (found == slice_.access_sites.end()) {
      throw_failure(Error{ErrorKind::Bug, code_.loc(code_[record.inst].line),
                          code_.quote(record.inst) + " is not in the kernel that was traced"}
                        .status());
    }
    const AccessSite& site = found->second;
    record.access = site.index;
    record.traced = site.inst;
    record.moved = site.block != block;
    if (record.moved) out_.moved.push_back(site);
  }

  DecodedInst decode(InstId id) {
    const Instruction& inst = code_[id];
    const Control& control = out_.control[id];
    const TimingClass timing = timing_class(code_, inst);
    const Timing& params = target_.timings[timing];
    DecodedInst record{
        .kind = decoded_kind(inst, timing),
        .stall = stall(inst, control),
        .yield = control.yield,
        .interval = issue_interval(target_, code_, inst),
        .timing = timing,
        .queue = queues_[timing].results,
        .paired = inst.accesses.size() == 2 && inst.accesses[0].mode == inst.accesses[1].mode,
        .latency = latency(inst, params),
        .read_latency = params.read_latency,
        .inst = id};
    record.cause = cause_of(record.kind, timing);
    const bool memory = record.kind >= InstKind::OnCore && record.kind <= InstKind::BulkCopy;
    record.gate = gate_of(target_.coissue, timing, params.units);
    if (record.gate == Gate::VectorAlu) record.coissue_delay = coissue_delay(target_, code_, inst);
    record.port = port_for(out_.ports, params.units, record.gate, memory);
    record.busy = out_.ports[record.port].busy;
    if (inst.opcode == Opcode::BarrierArrive &&
        (target_.split_barriers || inst.scope != BarrierScope::Group))
      record.kind = InstKind::Arrive;
    if (record.kind == InstKind::AsyncProduct) record.latency = params.latency;
    if (record.kind == InstKind::TensorMove) record.read_latency = record.interval;
    if (control.straddles) record.read_latency = target_.memory->instruction_cache.block_latency;

    bool queued = params.in_order || record.gate != Gate::None;
    record.shared = memory || record.kind == InstKind::AsyncProduct ||
                    record.kind >= InstKind::MBarrierInit || inst.opcode == Opcode::Exit;
    for (const int unit : params.units) {
      queued |= target_.units[unit].queue > 0 || target_.units[unit].shared;
      record.shared |= target_.units[unit].shared;
    }
    if (record.kind == InstKind::Queued && !queued) record.kind = InstKind::Plain;
    if (inst.opcode == Opcode::SetPriority && !inst.sources.empty())
      set_priority(record, DecodedInst::Priority(inst.sources[0].bits % 4));
    return record;
  }

  uint16_t stall(const Instruction& inst, const Control& control) const {
    constexpr uint64_t kLongest = UINT16_MAX;
    uint64_t cycles = std::max<int>(control.stall, target_.issue_interval);
    if (inst.opcode == Opcode::Idle) {
      const uint64_t extra = inst.sources.size() > 1 ? std::min(inst.sources[1].bits, kLongest) : 0;
      cycles = std::max(cycles,
                        std::min(inst.sources[0].bits, kLongest) * target_.issue_interval + extra);
    }
    return std::min(cycles, kLongest);
  }

  // A fixed latency is only used by scoreboards that have no stall counts to cover it.
  int latency(const Instruction& inst, const Timing& params) const {
    const int own = result_latency(target_, code_, inst);
    if (params.variable || inst.effect() == Effect::Ordered) return own;
    int latest = 0;
    for_each_def(inst, [&](ValueId value) {
      latest = std::max(
          {latest, own, is_predicate(code_[value].file) ? target_.forwarding.to_guard : 0});
    });
    return latest;
  }

  DecodedProgram& out_;
  const Kernel& code_;
  const Slice& slice_;
  const Target& target_;
  const EnumArray<TimingClass, Queues> queues_;
  const IndexVector<InstId, AccessKey> keys_;
  const ScoreboardModel scoreboard_;
  CounterEffects effects_;  // Empty between instructions; kept for its capacity.
};

// From its first instruction to its last, a clause's wave goes before any other.
void mark_clauses(DecodedProgram& program) {
  const absl::Span<DecodedInst> records = absl::MakeSpan(program.records);
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].kind == InstKind::BlockEnd) continue;
    const size_t end = i + program.control[records[i].inst].clause;
    size_t last = i;
    while (last < end && records[last + 1].kind != InstKind::BlockEnd &&
           records[last + 1].priority == DecodedInst::Priority::Keep)
      ++last;
    if (last <= i + 1) continue;
    set_priority(records[i + 1], DecodedInst::Priority::EnterClause);
    set_priority(records[last], DecodedInst::Priority::LeaveClause);
    i = last;
  }
}

// Code that fits the instruction cache is taken to be in it.
void mark_fetches(DecodedProgram& program, const InstructionCache& cache) {
  if (cache.instructions == 0 || std::ssize(program.records) <= cache.instructions) return;
  for (size_t i = 0; i < program.records.size(); ++i) {
    DecodedInst& record = program.records[i];
    if (record.kind == InstKind::BlockEnd) continue;
    if (i % cache.stretch != 0 && program.records[i - 1].kind != InstKind::BlockEnd) continue;
    record.fetches = record.shared = true;
    if (record.kind == InstKind::Plain) record.kind = InstKind::Queued;
  }
}

}  // namespace

DecodedProgram::DecodedProgram(const Program& program, const Slice& slice, const Target& target)
    : code(program.code),
      control(program.control),
      ports(1),
      cooperates(waves_cooperate(code)),
      dispatch_cycles(payload_registers(target, code) * target.dispatch.cycles_per_register) {
  Decoder decoder(*this, program, slice, target);
  for (const BlockId block : code.blocks.ids()) decoder.add(block);
  split_stall_counts(*this, target);
  mark_clauses(*this);
  mark_fetches(*this, target.memory->instruction_cache);
}

}  // namespace bench_sched
