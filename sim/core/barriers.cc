#include "sim/core/barriers.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "ir/async.h"
#include "support/math.h"
#include "support/text.h"
#include "targets/memory.h"
#include "targets/occupancy.h"

namespace bench_sched::core {
namespace {

constexpr size_t kNamedBarriers = 16;

auto last_arrival(Wave& wave, const SyncObject& object) {
  return std::ranges::find(wave.arrivals, &object, &Wave::Arrival::object);
}

void note_arrival(Wave& wave, const SyncObject& object) {
  const auto last = last_arrival(wave, object);
  (last != wave.arrivals.end() ? *last : wave.arrivals.emplace_back()) = {&object, object.phase};
}

bool has_arrived(Wave& wave, const SyncObject& object) {
  const auto last = last_arrival(wave, object);
  return last != wave.arrivals.end() && last->phase == object.phase;
}

void enlist(Wave& wave, SyncObject& object) {
  if (std::ranges::count(wave.awaited, &object) > 0) return;
  object.waiters.push_back(&wave);
  wave.awaited.push_back(&object);
}

}  // namespace

void SyncObject::signal(int arrivals, int64_t more_bytes, const Pending& when, int64_t now) {
  arrived += arrivals;
  bytes += more_bytes;
  latest.include(when);
  if (!exists || arrived < expected || bytes != 0) return;
  phase += expected > 0 ? arrived / expected : 1;
  arrived = expected > 0 ? arrived % expected : 0;
  opened = std::exchange(latest, {});
  // A wave that wakes may end, and signal this object in turn.
  for (Wave* wave : std::exchange(waiters, {})) {
    wave->awaited.erase(std::ranges::find(wave->awaited, this));
    wave->woken.include(opened);
    if (wave->awaits_any) forget_waits(*wave);
    if (wave->awaited.empty()) wave->owner->wake(*wave, now);
  }
}

void forget_waits(Wave& wave) {
  for (SyncObject* object : wave.awaited) std::erase(object->waiters, &wave);
  wave.awaited.clear();
}

Barriers::Barriers(const BoundSlice& bound, const DecodedProgram& program)
    : bound_(bound),
      program_(program),
      latency_(bound.target().timings[TimingClass::Barrier].latency),
      remote_latency_(bound.launch().cluster.count() > 1 ? bound.target().memory->cluster_latency
                                                         : 0),
      first_registers_(
          round_up(pooled_registers(program.code, bound.target(),
                                    static_cast<int64_t>(bound.launch().block.count())),
                   bound.target().register_granule)) {}

void Barriers::begin(Group& group) const {
  group.barriers.assign(program_.cooperates ? kNamedBarriers : 1, {});
  group.spare_registers = 0;
  if (group.cluster == nullptr) return;
  group.cluster->barrier.exists = true;
  group.cluster->barrier.expected += group.running;
  group.cluster->grid->exists = true;
  ++group.cluster->grid->expected;
}

SyncObject& Barriers::object_of(Wave& wave, const Instruction& inst,
                                const BarrierEvent& event) const {
  Group& group = *wave.group;
  if (inst.scope == BarrierScope::Cluster) return group.cluster->barrier;
  if (inst.scope == BarrierScope::Grid) return *group.cluster->grid;
  SyncObject& object = group.barriers[event.barrier % kNamedBarriers];
  object.exists = true;
  object.everyone = event.count <= 0;
  object.expected =
      object.everyone ? group.running : ceil_div(event.count, bound_.target().wave_size);
  return object;
}

Pending Barriers::after(const Instruction& inst, int64_t now) const {
  // The arrival goes to L2 and back, and then so does a poll.
  if (inst.scope == BarrierScope::Grid)
    return {now + 2 * int64_t{bound_.target().memory->l2().latency}, Stall::Barrier};
  return {now + latency_ + (inst.scope == BarrierScope::Cluster ? remote_latency_ : 0),
          Stall::Barrier};
}

// Only the other barriers are split: a wave that arrives at a named one never waits for that phase.
void Barriers::arrive(Wave& wave, const Instruction& inst, const BarrierEvent& event,
                      int64_t now) const {
  SyncObject& object = object_of(wave, inst, event);
  const bool again = has_arrived(wave, object);
  if (inst.scope != BarrierScope::Named) note_arrival(wave, object);
  object.signal(again ? 0 : 1, 0, after(inst, now), now);
}

int Barriers::registers_lacking(const Wave& wave) const {
  const auto wanted = static_cast<int>(program_.code[wave.waiting_at->inst].sources[0].bits);
  return wanted - first_registers_ - wave.extra_registers;
}

void Barriers::trade_registers(Wave& wave, int64_t now) const {
  Group& group = *wave.group;
  enlist(wave, group.register_pool);
  const auto is_served = [&](const Wave* it) {
    return registers_lacking(*it) <= group.spare_registers;
  };
  // A wave that wakes may ask again.
  for (std::vector<Wave*>& waiters = group.register_pool.waiters;;) {
    const auto next = std::ranges::find_if(waiters, is_served);
    if (next == waiters.end()) return;
    Wave& served = **next;
    const int gained = registers_lacking(served);
    group.spare_registers -= gained;
    served.extra_registers += gained;
    forget_waits(served);
    served.woken = {&served == &wave ? now : now + latency_, Stall::Barrier};
    served.owner->wake(served, now);
  }
}

void Barriers::wait(Wave& wave, const Instruction& inst, const BarrierEvent& event,
                    int64_t now) const {
  if (inst.opcode == Opcode::SetRegisters) return trade_registers(wave, now);
  SyncObject& object = object_of(wave, inst, event);
  std::optional<uint64_t> phase;
  if (const auto last = last_arrival(wave, object); last != wave.arrivals.end()) {
    phase = last->phase;
    wave.arrivals.erase(last);
  }
  if (phase && *phase != object.phase) {
    wave.woken = object.opened;
    return wave.owner->wake(wave, now);
  }
  enlist(wave, object);
  if (!phase) object.signal(1, 0, after(inst, now), now);
}

void Barriers::end(Wave& wave, int64_t now) const {
  forget_waits(wave);
  Group& group = *wave.group;
  const auto leave = [&](SyncObject& object, int latency) {
    --object.expected;
    if (has_arrived(wave, object)) --object.arrived;
    if (object.arrived > 0) object.signal(0, 0, {now + latency, Stall::Barrier}, now);
  };
  for (SyncObject& object : group.barriers) {
    if (object.everyone) leave(object, latency_);
  }
  if (group.cluster != nullptr) leave(group.cluster->barrier, latency_ + remote_latency_);
}

void Barriers::init(Wave& wave, Events events) const {
  for (const BarrierEvent& event : events) {
    SyncObject& object = wave.group->cluster->mbarriers[event.barrier];
    object = {.exists = true,
              .guessed = event.guessed,
              .expected = event.count,
              .waiters = std::move(object.waiters)};
  }
}

void Barriers::signal(Wave& wave, Events events, Pending time, int64_t now) const {
  for (const BarrierEvent& event : events) {
    for_each_target(event, [&](uint32_t address) {
      SyncObject& object = wave.group->cluster->mbarriers[address];
      object.guessed |= event.guessed;
      if (event.count > 0) note_arrival(wave, object);
      if (event.leaves) object.expected -= event.count;
      const bool remote = address >> kRankShift != wave.group->rank;
      object.signal(event.leaves ? 0 : event.count, event.bytes,
                    {time.time + latency_ + (remote ? remote_latency_ : 0), time.cause}, now);
    });
  }
}

void Barriers::poll(Wave& wave, Events events, int64_t now) const {
  wave.awaits_any = !events.empty() && events[0].any;
  std::optional<Pending> answer;
  for (const BarrierEvent& event : events) {
    SyncObject& object = wave.group->cluster->mbarriers[event.barrier];
    object.guessed |= event.guessed;
    const bool by_token = event.count == BarrierEvent::kLastArrival;
    const bool names_open_phase =
        by_token ? last_arrival(wave, object) == wave.arrivals.end() || has_arrived(wave, object)
                 : uint64_t(event.count) == object.phase % 2;
    if (names_open_phase && (by_token || object.opened.time - latency_ <= now)) {
      enlist(wave, object);
      continue;
    }
    // While the last phase has yet to end, the parity is still that of the one before it.
    const Pending ended = names_open_phase ? Pending() : object.opened;
    if (!answer || (wave.awaits_any ? ended.time < answer->time : ended.time > answer->time))
      answer = ended;
  }
  if (!answer) return;
  wave.woken.include(*answer);
  if (wave.awaits_any) forget_waits(wave);
}

std::string Barriers::describe(const Group& group, const SyncObject& object) const {
  if (&object == &group.register_pool) {
    return absl::StrCat(registers_lacking(*object.waiters[0]), " more registers, but each wave ",
                        "started with ", first_registers_, " and the group has only ",
                        group.spare_registers, " to spare");
  }
  std::string name =
      &object == group.cluster->grid ? "the grid's barrier" : "the cluster's barrier";
  for (const SyncObject& own : group.barriers) {
    if (&own == &object) name = absl::StrCat("barrier ", &own - group.barriers.data());
  }
  for (const auto& [address, own] : group.cluster->mbarriers) {
    if (&own == &object)
      name = absl::StrCat("the mbarrier at 0x", absl::Hex(address % (1U << kRankShift)));
  }
  if (object.guessed) return name + ", whose counts depend on data that we can only guess";
  if (!object.exists) return name + ", which nothing has initialised";
  return absl::StrCat(name, ", whose phase ", object.phase, " has ", object.arrived, " of ",
                      object.expected, " arrivals",
                      object.bytes == 0
                          ? ""
                          : absl::StrCat(" and ", std::abs(object.bytes),
                                         object.bytes > 0 ? " bytes too few" : " bytes too many"));
}

void Barriers::refuse_deadlock(const Group& group) const {
  const Kernel& code = program_.code;
  std::vector<std::string> waits;
  std::vector<const SyncObject*> told;
  int line = 0;
  for (const Wave* wave : group.waves) {
    if (wave->awaited.empty() || std::ranges::count(told, wave->awaited[0]) > 0) continue;
    const SyncObject& object = *told.emplace_back(wave->awaited[0]);
    std::vector<size_t> numbers;
    for (size_t i = 0; i < group.waves.size(); ++i) {
      if (std::ranges::count(object.waiters, group.waves[i]) > 0) numbers.push_back(i);
    }
    const int own_line = code[wave->waiting_at->inst].line;
    if (waits.empty()) line = own_line;
    waits.push_back(absl::StrCat(numbers.size() == 1 ? "wave " : "waves ",
                                 absl::StrJoin(numbers, ", "),
                                 numbers.size() == 1 ? " waits" : " wait", " in line ", own_line,
                                 " for ", describe(group, object)));
  }
  const std::vector<std::string>& assumed = bound_.launch().assumed;
  fail_at(code.loc(line), "deadlock in group ", group.number, " of ", quoted(code.name), ": ",
          absl::StrJoin(waits, "; "),
          "; if the kernel is right, give its launch, and --trips for loops that depend on data",
          assumed.empty() ? "" : absl::StrCat(" (assumed: ", absl::StrJoin(assumed, ", "), ")"));
}

}  // namespace bench_sched::core
