#include "sim/core/core.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <memory>

#include "sim/core/async_work.h"
#include "sim/core/barriers.h"
#include "sim/core/fetch.h"
#include "sim/core/load_store.h"
#include "sim/core/stall_counts.h"
#include "sim/core/state.h"

// Nothing here steps through idle cycles or completion events. When an instruction issues, the time
// of its results is mostly known, so its wave is put to sleep until its next instruction may go.
// Otherwise the wave awaits a SyncObject, and whatever ends the object's phase wakes it.

namespace bench_sched {
namespace {

using core::Group, core::Simd, core::UnitState, core::Wave;
using Clock = std::chrono::steady_clock;
using InstKind = DecodedInst::Kind;

// The most cycles that a SIMD may run ahead of the others, so that their clocks nearly agree.
constexpr int kLongestLead = 256;

template <bool kObserved>
class TimedCore final : public Core, public core::WaveOwner {
 public:
  TimedCore(const BoundSlice& bound, const DecodedProgram& program, const CoreSetup& setup,
            int number, SharedValues& values, SharedCaches& caches)
      : bound_(bound),
        target_(bound.target()),
        program_(program),
        setup_(setup),
        number_(number),
        first_slot_(number * setup.resident * bound.waves_per_group()),
        branch_latency_(target_.timings[TimingClass::Branch].latency),
        bank_window_(target_.banks.window),
        issue_width_(target_.issue_width),
        policy_(target_.policy),
        lookahead_(target_.timings[TimingClass::Barrier].latency),
        shared_values_(values),
        load_store_(bound, program, setup, number, caches),
        barriers_(bound, program),
        async_(target_, program.code, load_store_),
        fetcher_(*target_.memory, program.records.size()),
        units_(target_.simds * target_.units.size()),
        simds_(target_.simds),
        groups_(setup.resident) {
    result_.visits.resize(program.first.size());
    for (size_t s = 0; s < simds_.size(); ++s) connect_units(s);
  }

  void launch(const Vacancy& vacancy, const DealtGroup& dealt) override {
    Group& group = groups_[vacancy.slot];
    const bool first = group.waves.empty();
    if (first) add_waves(group);
    const int64_t time = vacancy.time;
    const int64_t delay =
        first ? 0
              : std::max<int64_t>(shortest_launch(target_),
                                  std::lround(float(target_.group_launch) *
                                              load_store_.latency_scale(dealt.group)));
    group.began = time;
    group.ticket = dealt.ticket;
    group.running = static_cast<int>(group.waves.size());
    group.number = dealt.group;
    group.cluster = dealt.cluster;
    if (group.cluster != nullptr) {
      group.rank = group.cluster->cores.size();
      group.cluster->cores.push_back(&load_store_.memory());
    }
    barriers_.begin(group);
    for (int i = 0; i < std::ssize(group.waves); ++i) {
      Wave& wave = *group.waves[i];
      wave.trace.start(dealt.group, i, setup_.abridgement);
      load_store_.start_wave(wave.slot, dealt, i, launched_ / setup_.resident);
      wave.reset(time);
      wave.pc = &kCutShort[1];
      wave.simd->add(wave);
      if constexpr (kObserved)
        setup_.observer->launched(first_slot_ + wave.slot, time, dealt.group);
      hold(wave, time + delay, Stall::Drain);
      if (program_.dispatch_cycles > 0) {
        dispatcher_free_at_ =
            std::max(dispatcher_free_at_, double(wave.until)) + program_.dispatch_cycles;
        hold(wave, static_cast<int64_t>(std::ceil(dispatcher_free_at_)), Stall::Dispatch);
      }
      resume(wave, time - 1);
    }
    ++launched_;
    result_.waves += std::ssize(group.waves);
  }

  int64_t next_time() const override {
    int64_t next =
        std::min(freed_.empty() ? kNoTime : freed_.front().time, async_.engine().next_time());
    for (const Simd& simd : simds_) next = std::min(next, simd.next);
    return next;
  }

  void run_until(int64_t limit, std::vector<Vacancy>& freed) override {
    limit_ = limit;
    while (true) {
      Simd* first = simds_.data();
      horizon_ = kNoTime;
      for (Simd& simd : absl::MakeSpan(simds_).subspan(1)) {
        horizon_ = std::min(horizon_, std::max(simd.next, first->next));
        if (simd.next < first->next) first = &simd;
      }
      const int64_t copy = async_.engine().next_time();
      if (std::min(first->next, copy) >= limit) break;
      if (copy <= first->next) {
        tallied(0, copy, async_.engine().next_inst(), [&] { async_.engine().step(); });
        continue;
      }
      horizon_ = std::min(horizon_, copy);
      // Within a cycle, the SIMDs take their turns in order.
      last_turn_ = horizon_;
      for (const Simd* simd = simds_.data(); simd != first; ++simd) {
        last_turn_ = std::min(last_turn_, simd->next - 1);
      }
      run_simd(*first);
    }
    freed.insert(freed.end(), freed_.begin(), freed_.end());
    freed_.clear();
  }

  int64_t issued() const override { return result_.issued; }
  void cut_short() override {
    cut_short_ = true;
    for (const auto& wave : waves_) {
      if (!gives_up_waiting() || wave->waiting_at == nullptr) continue;
      core::forget_waits(*wave);
      wave->woken.time = limit_;
      wake(*wave, limit_);
    }
  }

  void wake(Wave& wave, int64_t now) override {
    const DecodedInst& record = *std::exchange(wave.waiting_at, nullptr);
    --wave.simd->parked;
    const int64_t time = std::max(wave.woken.time, wave.simd->scheduler.now() + 1);
    if (record.kind == InstKind::MBarrierWait)
      wave.scoreboard.issued(record, wave.started, time, wave.woken.cause);
    if (!std::exchange(wave.parked, false)) return;
    hold(wave, time, wave.woken.cause, record.inst);
    resume(wave, now);
  }

  CoreRun finish() override {
    for (const Group& group : groups_) {
      if (group.running > 0) barriers_.refuse_deadlock(group);
    }
    for (const auto& wave : waves_) wave->trace.finish();
    add_stall_counts(program_, result_.visits, result_.stalls);
    // The run ends once the units and the memory system have drained too.
    for (const UnitState& unit : units_)
      result_.cycles = std::max(result_.cycles, unit.own_free_at);
    const MemorySystem& memory = load_store_.memory();
    result_.cycles = std::max(result_.cycles, memory.idle_at());
    result_.least_memory_cycles = memory.least_cycles();
    result_.memory_uses = memory.uses();
    result_.traffic.l1 = memory.l1_reads();
    return std::move(result_);
  }

 private:
  void add_waves(Group& group) {
    for (int i = 0; i < bound_.waves_per_group(); ++i) {
      Wave& wave = *waves_.emplace_back(
          std::make_unique<Wave>(bound_, program_, shared_values_, setup_.traces));
      wave.slot = static_cast<int>(waves_.size()) - 1;
      wave.simd = &simds_[wave.slot % target_.simds];
      wave.group = &group;
      wave.owner = this;
      group.waves.push_back(&wave);
    }
  }

  void connect_units(size_t simd) {
    for (size_t port = 0; port < program_.ports.size(); ++port) {
      size_t count = 0;
      for (const int unit : program_.ports[port].units) {
        UnitState& state = units_[simd * target_.units.size() + unit];
        if (target_.units[unit].shared) state.free_at = &units_[unit].own_free_at;
        state.starts.resize(target_.units[unit].queue);
        simds_[simd].ports[port][count++] = &state;
      }
      if (program_.ports[port].gate != Gate::VectorAlu) continue;
      simds_[simd].vector_alu = &units_[simd * target_.units.size() + target_.coissue.unit];
      simds_[simd].scheduler.first_port = static_cast<int>(port);
    }
  }

  void charge(const Wave& wave, Stall cause, int64_t cycles, InstId awaited = {}) {
    result_.stalls[cause] += cycles;
    report(wave, cause, cycles, awaited);
  }

  void report(const Wave& wave, Stall cause, int64_t cycles, InstId awaited = {}) {
    if constexpr (kObserved) {
      if (cycles > 0) setup_.observer->stalled(first_slot_ + wave.slot, cause, cycles, awaited);
    }
  }

  // Tells the observer what `work` makes the memory system do.
  template <typename Work>
  void tallied(int slot, int64_t time, InstId inst, const Work& work) {
    if constexpr (!kObserved) return work();
    const MemoryTally before = load_store_.tally();
    work();
    MemoryTally caused = load_store_.tally();
    caused.add(before, -1);
    setup_.observer->accessed(first_slot_ + slot, time, inst, caused);
  }

  // The unit has just taken `cycles` of work.
  void report_work(const Wave& wave, const DecodedInst& record, const UnitState& unit, int cycles) {
    if constexpr (kObserved) {
      if (record.port == 0 || cycles == 0) return;
      const int64_t end = record.kind == InstKind::Plain ? unit.own_free_at : *unit.free_at;
      setup_.observer->occupied(
          first_slot_ + wave.slot, record.inst,
          static_cast<int>((&unit - units_.data()) % std::ssize(target_.units)), end - cycles,
          cycles);
    }
  }

  void hold(Wave& wave, int64_t until, Stall cause, InstId awaited = {}) {
    const int64_t cycles = std::max<int64_t>(until - wave.until, 0);
    charge(wave, cause, cycles, awaited);
    wave.until += cycles;
  }

  void await(Wave& wave, const Pending& pending) {
    hold(wave, pending.time, pending.cause, pending.inst);
  }

  // A SIMD may run ahead of the others as long as nothing that they do could reach it.
  int64_t limit_of(const Simd& simd) const {
    return std::min(horizon_ + (simd.parked > 0 ? lookahead_ : kLongestLead), limit_);
  }

  void run_simd(Simd& simd) {
    WaveScheduler& scheduler = simd.scheduler;
    int64_t now = simd.next;
    while (now < limit_of(simd)) {
      for_each_bit(scheduler.wake(now),
                   [&](int rank) { simd.waves[rank]->slots_at_wake = simd.slots_taken; });
      if (now < simd.bubbles_until) {
        ++simd.slots_taken;
        ++now;
        continue;
      }
      int64_t next = kNoTime;
      for (WaveMask able = scheduler.awake;;) {
        if (able == 0) {
          now = std::min(next, scheduler.next_wake());
          break;
        }
        Wave& wave = *simd.waves[scheduler.pick(able, policy_)];
        const DecodedInst& record = *wave.pc;
        UnitState& unit = simd.first_open(record, now);
        if (const int64_t open_at = simd.open_at(record, unit); open_at > now) {
          next = std::min(next, open_at);
          able &= ~scheduler.wants[record.port];
          continue;
        }
        if (record.shared && now > last_turn_) {
          simd.next = now;
          return;
        }
        now = issue(simd, wave, unit, now);
        break;
      }
    }
    simd.next = now;
  }

  // Returns the next cycle to look at.
  int64_t issue(Simd& simd, Wave& wave, UnitState& unit, int64_t now) {
    const DecodedInst& record = *wave.pc;
    const int64_t passed_over =
        simd.slots_taken - wave.slots_at_wake - (simd.last_issue == now ? 1 : 0);
    charge(wave, Stall::NotSelected, passed_over);
    wave.until += passed_over;
    simd.scheduler.picked(wave.rank, record.port);
    const int64_t start = take_slot(simd, wave, now);
    if (record.kind == InstKind::Plain) [[likely]] {
      unit.open_at = unit.own_free_at = start + record.interval;
      report_work(wave, record, unit, record.interval);
    } else if (kObserved && uses_memory(record.kind)) {
      tallied(wave.slot, start, record.inst, [&] { execute(wave, record, unit, start); });
    } else {
      execute(wave, record, unit, start);
    }
    if (!is_waiting(record.kind) || !start_waiting(wave, record, now)) [[likely]] {
      if (runs_on(*wave.pc)) now = run_on(simd, wave, now);
      proceed(wave, now);
    }
    const bool full = simd.issues == issue_width_ || simd.bubbles_until > now;
    return full || simd.scheduler.awake == 0 ? now + 1 : now;
  }

  // Issues a wave's next instruction. Returns when it goes on to its unit.
  [[gnu::always_inline]] int64_t take_slot(Simd& simd, Wave& wave, int64_t now) {
    const DecodedInst& record = *wave.pc++;
    ++result_.issued;
    const bool first = std::exchange(simd.last_issue, now) != now;
    simd.slots_taken += first ? 1 : 0;
    simd.issues = first ? 1 : simd.issues + 1;
    charge(wave, record.busy, now - wave.until);
    if constexpr (kObserved) {
      setup_.observer->issued(first_slot_ + wave.slot, now, record.inst, wave.step->lanes,
                              record.stall - record.unit_stall - record.dependency_stall);
    }
    int64_t start = now;
    if (record.banked) {
      const int64_t ready = std::max(now, wave.started + record.interlock);
      start = simd.read_banks(wave, record, ready, bank_window_);
      if (start > now) {
        simd.bubbles_until = start + 1;
        charge(wave, Stall::Dependency, ready - now);
        charge(wave, Stall::Bank, start - ready, record.inst);
      }
    }
    simd.scheduler.issued(record.yield, start + 1);
    report(wave, Stall::Unit, record.unit_stall);
    report(wave, Stall::Dependency, record.dependency_stall);
    wave.until = start + record.stall;
    return wave.started = start;
  }

  static bool runs_on(const DecodedInst& record) {
    return record.kind == InstKind::Plain && !record.waits && !record.shared;
  }

  // A fast path around run_simd(): keeps issuing plain arithmetic from the wave that issued at
  // `now`, for as long as no other wave could be picked. Returns the time of the last issue.
  int64_t run_on(Simd& simd, Wave& wave, int64_t now) {
    WaveScheduler& scheduler = simd.scheduler;
    const WaveMask others = scheduler.awake;
    const int64_t limit = std::min(limit_of(simd), scheduler.next_wake());
    do {
      const DecodedInst& record = *wave.pc;
      UnitState& unit = simd.first_open(record, wave.until);
      const int64_t time = std::max(wave.until, unit.open_at);
      const int64_t first_slot = std::max(now + 1, simd.bubbles_until);
      if (time >= limit) break;
      if (others != 0) {
        if (!scheduler.keeps_turn(others, policy_, time)) break;
        // Nor may another be able to issue beside it.
        if (issue_width_ > 1 && (record.port == 0 || record.port != wave.pc[-1].port ||
                                 (others & ~scheduler.wants[record.port]) != 0 ||
                                 simd.first_open(record, now).open_at <= now)) {
          break;
        }
        // Until then, the others must all be waiting for the same units.
        if (time > first_slot && ((others & ~scheduler.wants[record.port]) != 0 ||
                                  simd.first_open(record, time - 1).open_at < time)) {
          break;
        }
      }
      simd.slots_taken += first_slot - (now + 1);
      now = time;
      unit.open_at = unit.own_free_at = take_slot(simd, wave, now) + record.interval;
      report_work(wave, record, unit, record.interval);
    } while (runs_on(*wave.pc));
    scheduler.skip_to(now);
    return now;
  }

  // Puts a wave to sleep until its next instruction may issue.
  [[gnu::always_inline]] void proceed(Wave& wave, int64_t now) {
    if (wave.pc->kind == InstKind::BlockEnd && !enter_block(wave, now)) [[unlikely]] {
      return end(wave, now);
    }
    if (wave.pc->waits) {
      if (wave.waiting_at != nullptr && needs_answer(wave)) [[unlikely]] {
        wave.parked = true;
        return;
      }
      await(wave, wave.scoreboard.blocking(*wave.pc));
    }
    wave.simd->scheduler.wants[wave.pc->port] |= WaveMask{1} << wave.rank;
    wave.simd->scheduler.sleep(wave.rank, wave.until);
  }

  // The same for a wave whose SIMD may not be the one that is running.
  void resume(Wave& wave, int64_t now) {
    Simd& simd = *wave.simd;
    proceed(wave, now);
    simd.next = std::min(simd.next, simd.scheduler.next_wake());
    horizon_ = std::min(horizon_, now);
    last_turn_ = std::min(last_turn_, now);
  }

  bool enter_block(Wave& wave, int64_t now) {
    // Only an exit may end a wave, since an exit is ordered with the other SIMDs.
    if (cut_short_ && wave.step != nullptr) {
      if (wave.pc == &kCutShort[1]) return false;
      wave.pc = kCutShort.data();
      return true;
    }
    bool jumped = false;
    do {
      if (wave.later_steps.empty() && !advance_trace(wave)) return false;
      wave.step = wave.later_steps.data();
      wave.later_steps.remove_prefix(1);
      wave.pc = &program_.records[program_.first[wave.step->block]];
      jumped |= wave.step->jumped;
      ++result_.visits[wave.step->block];
      if constexpr (kObserved) setup_.observer->entered(first_slot_ + wave.slot, wave.step->block);
    } while (wave.pc->kind == InstKind::BlockEnd);
    if (jumped) hold(wave, now + branch_latency_, Stall::Branch);
    return true;
  }

  bool advance_trace(Wave& wave) {
    const Clock::time_point before = setup_.time_traces ? Clock::now() : Clock::time_point();
    const TraceChunk* chunk = wave.trace.next();
    if (setup_.time_traces) result_.tracing_time += Clock::now() - before;
    if (chunk == nullptr) return false;
    wave.later_steps = chunk->steps;
    wave.coalesced = &chunk->coalesced;
    return true;
  }

  void execute(Wave& wave, const DecodedInst& record, UnitState& unit, int64_t now) {
    const MemoryRequest request = {now, std::max(now, *unit.free_at), record.latency};
    MemoryResponse service = {request.earliest, request.earliest + record.latency};
    switch (record.kind) {
      case InstKind::OnCore:
      case InstKind::Cached:
      case InstKind::SpillSlot:
      case InstKind::AsyncCopy:
        service = load_store_.serve(record, request, {wave.slot, *wave.step, *wave.coalesced});
        break;
      case InstKind::BulkCopy:
        async_.start_copy(wave, record, request);
        horizon_ = std::min(horizon_, async_.engine().next_time());
        last_turn_ = std::min(last_turn_, horizon_);
        break;
      case InstKind::AsyncProduct:
        if (!is_executed(wave, record)) return;
        service = async_.start_product(wave, record, request);
        break;
      case InstKind::TensorMove:
        core::AsyncWork::note(wave, AsyncQueue::TensorMemory, service.done);
        break;
      case InstKind::AsyncCommit:
      case InstKind::AsyncWait: await(wave, async_.count_batches(wave, record)); break;
      case InstKind::MBarrierInit: barriers_.init(wave, events_of(wave, record)); break;
      case InstKind::MBarrierArrive:
        barriers_.signal(wave, events_of(wave, record), async_.time_of_arrival(wave, record, now),
                         now);
        break;
      case InstKind::MBarrierWait: return;  // It raises its counters once it has its answer.
      case InstKind::Wait: await(wave, wave.scoreboard.counted(record)); break;
      case InstKind::Fence:
        service.done = std::max(now, wave.accesses_done) + record.latency;
        hold(wave, service.done, Stall::Memory, record.inst);
        break;
      case InstKind::Arrive:
        if (is_executed(wave, record))
          barriers_.arrive(wave, program_.code[record.inst], barrier_named(wave, record), now);
        break;
      default: break;
    }
    unit.take(now, service.start, record.interval);
    report_work(wave, record, unit, record.interval);
    Simd& simd = *wave.simd;
    if (record.gate == Gate::VectorAlu) {
      simd.vector_alu->take(now, service.start, record.coissue_delay);
      report_work(wave, record, *simd.vector_alu, record.coissue_delay);
      simd.matrix_drained_at = service.start + record.interval + target_.coissue.drain;
    }
    if (record.priority != DecodedInst::Priority::Keep)
      simd.scheduler.prioritize(wave.rank, record.priority);
    if (record.queue != kNoQueue) {
      service.done = wave.queue_done[record.queue] =
          std::max(service.done, wave.queue_done[record.queue]);
    }
    if (record.kind == InstKind::AsyncCopy)
      core::AsyncWork::note(wave, AsyncQueue::Copies, service.done);
    if (record.kind == InstKind::Cached)
      wave.accesses_done = std::max(wave.accesses_done, service.done);
    wave.scoreboard.issued(record, service.start + record.read_latency, service.done, record.cause);
    if (record.fetches) {
      hold(wave, fetcher_.fetch(&record - program_.records.data(), now), Stall::Fetch);
    }
  }

  // The waves that it could wait for may have been cut short already.
  bool gives_up_waiting() const { return cut_short_ && program_.cooperates; }

  // Returns whether the wave has been parked, and so perhaps also woken.
  bool start_waiting(Wave& wave, const DecodedInst& record, int64_t now) {
    if (gives_up_waiting() || (record.kind == InstKind::Barrier && !is_executed(wave, record)))
      return false;
    wave.waiting_at = &record;
    ++wave.simd->parked;
    if (record.kind == InstKind::Barrier) {
      wave.parked = true;
      wave.woken = {};
      barriers_.wait(wave, program_.code[record.inst], barrier_named(wave, record), now);
      return true;
    }
    wave.woken = {now + record.latency, Stall::Barrier};
    barriers_.poll(wave, events_of(wave, record), now);
    // Without a counter for its result, the wave cannot run ahead of it.
    const bool parks = wave.parked = program_.control[record.inst].write_counter < 0 ||
                                     target_.scoreboard.kind != Scoreboard::Kind::SharedCounters;
    if (wave.awaited.empty()) wake(wave, now);
    return parks;
  }

  static bool needs_answer(const Wave& wave) {
    return is_waiting(wave.pc->kind) || wave.scoreboard.waits_for(*wave.pc, *wave.waiting_at);
  }

  void end(Wave& wave, int64_t now) {
    wave.simd->remove(wave);
    if (program_.drains_at_exit) hold(wave, wave.accesses_done, Stall::Drain);
    Group& group = *wave.group;
    if (std::exchange(wave.waiting_at, nullptr) != nullptr) --wave.simd->parked;
    const bool is_last = --group.running == 0;
    barriers_.end(wave, now);
    if (!is_last) return;

    int64_t ended = 0;
    for (const Wave* each : group.waves) ended = std::max(ended, each->until);
    for (Wave* each : group.waves) {
      hold(*each, ended, Stall::Drain);
      if constexpr (kObserved) setup_.observer->retired(first_slot_ + each->slot);
    }
    result_.wave_cycles += (ended - group.began) * std::ssize(group.waves);
    result_.cycles = std::max(result_.cycles, ended);
    freed_.push_back({ended, number_, static_cast<int>(&group - groups_.data()), group.ticket});
  }

  // An exit, for waves that are cut short.
  static constexpr std::array<DecodedInst, 2> kCutShort = {
      {{.kind = InstKind::Plain, .shared = true}, {}}};

  const BoundSlice& bound_;
  const Target& target_;
  const DecodedProgram& program_;
  const CoreSetup& setup_;
  const int number_;
  const int first_slot_;  // Observers number the wave slots of all cores together.
  const int branch_latency_;
  const int bank_window_;
  const int issue_width_;
  const WavePolicy policy_;
  const int lookahead_;  // The least time in which one SIMD can wake a wave of another.

  SharedValues& shared_values_;
  LoadStoreUnit load_store_;
  const core::Barriers barriers_;
  core::AsyncWork async_;
  InstructionFetch fetcher_;
  double dispatcher_free_at_ = 0;
  std::vector<UnitState> units_;
  std::vector<Simd> simds_;
  std::vector<Group> groups_;
  std::vector<std::unique_ptr<Wave>> waves_;

  int64_t horizon_ = kNoTime;    // No other SIMD has anything to do before this.
  int64_t last_turn_ = kNoTime;  // Until then, the running SIMD may use shared resources.
  int64_t launched_ = 0;
  int64_t limit_ = 0;
  bool cut_short_ = false;
  std::vector<Vacancy> freed_;
  CoreRun result_;
};

}  // namespace

int64_t shortest_launch(const Target& target) {
  return static_cast<int64_t>(target.group_launch * (1 - target.memory->latency_spread));
}

std::unique_ptr<Core> make_core(const BoundSlice& bound, const DecodedProgram& program,
                                const CoreSetup& setup, int number, SharedValues& values,
                                SharedCaches& caches) {
  if (setup.observer != nullptr)
    return std::make_unique<TimedCore<true>>(bound, program, setup, number, values, caches);
  return std::make_unique<TimedCore<false>>(bound, program, setup, number, values, caches);
}

}  // namespace bench_sched
