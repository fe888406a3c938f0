#include "schedulers/dag/dag_builder.h"

#include <algorithm>

#include "ir/code_motion.h"

namespace bench_sched {
namespace {

// An access to an unknown address gets an edge for each alias set, so their number is bounded. Any
// further stores share one set that overlaps everything, which is conservative.
constexpr size_t kMaxAliasSets = 60;
constexpr MemoryAccess kAnyStore = {Space::Generic, MemoryAccess::Mode::Store};

// Reduces an access to what alias analysis looks at: its address space, object and alias scopes.
MemoryAccess alias_key(const Kernel& kernel, const MemoryAccess& access) {
  const bool apart = access.object.valid() && !kernel.objects[access.object].may_alias;
  return {.space = access.space == Space::Image ? Space::Global : access.space,
          .mode = MemoryAccess::Mode::Store,
          .object = apart ? access.object : ObjectId(),
          .scopes = access.scopes,
          .avoids = access.avoids};
}

// Both arguments are results of alias_key().
bool may_overlap(const MemoryAccess& a, const MemoryAccess& b) {
  if ((a.scopes & b.avoids) != 0 || (a.avoids & b.scopes) != 0) return false;
  if (a.object.valid() && b.object.valid()) return a.object == b.object;
  return a.space == b.space || a.space == Space::Generic || b.space == Space::Generic;
}

// Whether nothing may cross the instruction, whatever the options. Code that was hoisted above a
// reconvergence would run once for each side of the branch.
bool is_always_barrier(const Instruction& inst) {
  return inst.effect() == Effect::Leading || inst.effect() == Effect::Terminator ||
         inst.sched_barrier_mask == kAllClasses || inst.opcode == Opcode::Reconverge ||
         inst.opcode == Opcode::UnknownEffect;
}

// Whether its result depends on which lanes run it together.
bool depends_on_active_lanes(const Kernel& kernel, const Instruction& inst) {
  bool depends = inst.effect() == Effect::Convergent;
  for_each_def(inst, [&](ValueId value) { depends |= is_uniform(kernel[value].file); });
  return depends;
}

}  // namespace

DagBuilder::DagBuilder(const Kernel& kernel, const Target& target, SchedRegion region,
                       const GraphOptions& options, std::vector<Edge>& edges)
    : kernel_(kernel), target_(target), region_(region), options_(options), edges_(edges) {
  producers_.reserve(region.size());
  reads_.reserve(2 * region.size());
  for (const InstId id : region) {
    const Instruction& inst = kernel[id];
    if (inst.sched_barrier_mask != kAllClasses) barrier_classes_ |= inst.sched_barrier_mask;
    for (const MemoryAccess& access : inst.accesses) {
      if (!access.writes() || alias_set_of(access) < alias_sets_.size()) continue;
      const bool lumped = alias_sets_.size() == kMaxAliasSets ||
                          options.memory == GraphOptions::Memory::OneLocation;
      alias_sets_.push_back({{}, lumped ? kAnyStore : alias_key(kernel, access)});
    }
  }
}

void DagBuilder::visit(NodeId node, SchedRegion instructions) {
  node_ = node;
  bool barrier = false;
  for (const InstId& id : instructions) {
    const Instruction& inst = kernel_[id];
    const TimingClass timing = timing_class(kernel_, inst);
    // A phi reads its sources in other blocks.
    if (inst.opcode != Opcode::Phi) for_each_use(inst, [&](ValueId value) { use(inst, value); });
    const InstId producer = representative(id, timing);
    const SchedRegion later = region_.subspan(&id + 1 - region_.data());
    for_each_def(inst, [&](ValueId value) { define(producer, value, later); });

    const bool sets_priority = inst.opcode == Opcode::SetPriority;
    if (sets_priority) write(priority_, EdgeKind::Barrier, EdgeKind::Barrier);
    const bool is_barrier = is_always_barrier(inst) || options_.is_barrier(inst) ||
                            (sets_priority && !options_.moves_priorities) ||
                            (options_.allocated && writes_mask(kernel_, inst));
    barrier |= is_barrier;
    if (!sets_priority) add_memory_edges(inst, is_barrier);
    if (!is_barrier && (inst.opcode == Opcode::Diverge || inst.opcode == Opcode::WaveSync)) {
      write(active_lanes_, EdgeKind::Barrier, EdgeKind::Barrier);
    } else if (depends_on_active_lanes(kernel_, inst)) {
      read(active_lanes_, EdgeKind::Barrier);
    }

    if ((barrier_classes_ & class_bit(timing)) != 0) read(classes_[timing], EdgeKind::Barrier);
    if (is_barrier || (inst.sched_barrier_mask & ~kStaysInBlock) == 0) continue;
    for (const TimingClass blocked : all_of_enum<TimingClass>()) {
      if ((inst.sched_barrier_mask & class_bit(blocked)) == 0) continue;
      write(classes_[blocked], EdgeKind::Barrier, EdgeKind::Barrier);
    }
  }
  if (barrier) {
    write(barrier_, EdgeKind::Barrier, EdgeKind::Barrier);
  } else {
    read(barrier_, EdgeKind::Barrier);
  }
}

void DagBuilder::add_edge(NodeId earlier, EdgeKind kind, int latency) {
  if (earlier.valid() && earlier != node_) edges_.push_back({earlier, kind, latency});
}

void DagBuilder::note_read(Location& location) {
  location.last_read = reads_.add({node_, location.last_read});
}

void DagBuilder::read(Location& location, EdgeKind kind) {
  add_edge(location.writer, kind);
  note_read(location);
}

void DagBuilder::write(Location& location, EdgeKind after_write, EdgeKind after_read) {
  add_edge(location.writer, after_write);
  for (ReadId id = location.last_read; id.valid(); id = reads_[id].previous) {
    add_edge(reads_[id].node, after_read);
  }
  location = {node_, {}};
}

DagBuilder::RegisterState& DagBuilder::register_of(const Value& value) {
  const auto space =
      static_cast<uint64_t>(value.file) << 8 | static_cast<uint64_t>(value.constraint.kind);
  return registers_[space << 32 | value.constraint.unit];
}

// Returns an earlier instruction with the same latencies, for speed: in a long block a producer has
// left the CPU's cache before its use is visited, but the few representatives have not.
InstId DagBuilder::representative(InstId id, TimingClass timing) {
  const Instruction& inst = kernel_[id];
  if (inst.work != 0 || inst.slots != 1 || inst.guarded()) return id;
  auto& known = representatives_[inst.opcode];
  if (!known.first.valid() || known.second != timing) known = {id, timing};
  return known.first;
}

// The scan stops at the register's next use or definition, and is cheap as state registers are few.
bool DagBuilder::is_overwritten_unread(const Value& value, SchedRegion later) const {
  for (const InstId id : later) {
    bool named = false;
    const auto look = [&](ValueId other) { named |= kernel_[other] == value; };
    for_each_use(kernel_[id], look);
    if (named) return false;
    for_each_def(kernel_[id], look);
    if (named) return true;
  }
  return false;
}

// Data edges follow SSA values before allocation, and physical registers after it.
void DagBuilder::use(const Instruction& inst, ValueId id) {
  const Value& value = kernel_[id];
  Producer producer;
  if (value.constraint.kind != RegConstraint::Kind::None) {
    RegisterState& reg = register_of(value);
    note_read(reg);
    if (value.constraint.kind == RegConstraint::Kind::Register) producer = {reg.writer, reg.inst};
  }
  if (value.constraint.kind != RegConstraint::Kind::Register) {
    if (const auto found = producers_.find(id); found != producers_.end()) producer = found->second;
  }
  if (!producer.node.valid()) return;
  add_edge(producer.node, EdgeKind::Data,
           options_.latency(target_, kernel_, kernel_[producer.inst], inst, id));
}

void DagBuilder::define(InstId inst, ValueId id, SchedRegion later) {
  const Value& value = kernel_[id];
  if (value.constraint.kind != RegConstraint::Kind::Register) producers_[id] = {node_, inst};
  if (value.constraint.kind == RegConstraint::Kind::None) return;
  RegisterState& reg = register_of(value);
  // Most scalar arithmetic sets a condition code that nothing reads. Such writes may pass each
  // other, so all but the first of a series count as reads.
  const bool dead = value.file == RegFile::State && is_overwritten_unread(value, later);
  if (std::exchange(reg.dead, dead) && dead) return read(reg, EdgeKind::Output);
  write(reg, EdgeKind::Output, EdgeKind::Anti);
  reg.inst = inst;
}

// Returns alias_sets_.size() if the store has no set yet.
size_t DagBuilder::alias_set_of(const MemoryAccess& store) const {
  if (options_.memory == GraphOptions::Memory::OneLocation) return 0;
  return std::min<size_t>(
      std::ranges::find(alias_sets_, alias_key(kernel_, store), &AliasSet::store) -
          alias_sets_.begin(),
      kMaxAliasSets);
}

void DagBuilder::access_alias_sets(const MemoryAccess& access) {
  const AliasSet* own = access.writes() ? &alias_sets_[alias_set_of(access)] : nullptr;
  const MemoryAccess key = alias_key(kernel_, access);
  for (AliasSet& set : alias_sets_) {
    if (&set == own) {
      write(set, EdgeKind::Memory, EdgeKind::Memory);
    } else if (may_overlap(set.store, key)) {
      read(set, EdgeKind::Memory);
    }
  }
}

void DagBuilder::add_memory_edges(const Instruction& inst, bool is_barrier) {
  using Ordering = MemoryAccess::Ordering;
  const Effect effect = inst.effect();
  bool ordered = (effect == Effect::Memory && inst.accesses.empty()) ||
                 (effect == Effect::Ordered && !is_barrier);
  for (const MemoryAccess& access : inst.accesses) {
    const bool is_constant = access.space == Space::Constant && !access.writes();
    const bool never_written =
        is_constant || (access.ordering == Ordering::Invariant && !access.writes());
    if (access.ordering == Ordering::Ordered) {
      ordered = true;
    } else if (options_.memory == GraphOptions::Memory::Chain) {
      ordered |= !is_constant;
    } else if (options_.memory == GraphOptions::Memory::OneLocation || !is_constant) {
      read(ordering_, EdgeKind::Memory);
      if (!never_written || options_.memory == GraphOptions::Memory::OneLocation)
        access_alias_sets(access);
    }
  }
  if (ordered) write(ordering_, EdgeKind::Memory, EdgeKind::Memory);
}

}  // namespace bench_sched
