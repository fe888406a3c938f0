// Follows the accesses that are in flight along every path, and waits for them where they matter.
#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "targets/queues.h"
#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/transfers.h"
#include "workloads/nvidia/write/hazards.h"

namespace bench_sched::sass {
namespace {

constexpr int8_t kUncounted = Control::kNoCounter;

unsigned counter_bit(int8_t counter) { return counter == kUncounted ? 0 : 1U << counter; }

// An instruction that has yet to finish, or to read its sources.
struct Unfinished {
  InstId owner;
  bool is_write = false;
  unsigned ended_by = 0;     // A wait for any of these counters ends it.
  unsigned soonest = 0;      // Those of them that wait for no more than they must.
  int8_t hint = kUncounted;  // The counter through which the model would await it.

  uint64_t key_with(InstId later) const { return 2 * pair_key(owner, later) + uint64_t{is_write}; }
};

bool merge_unfinished(std::vector<Unfinished>& into, const Unfinished& access) {
  const auto key = [](const Unfinished& each) { return std::pair(each.owner, each.is_write); };
  const auto same = std::ranges::lower_bound(into, key(access), {}, key);
  if (same == into.end() || key(*same) != key(access)) {
    into.insert(same, access);
    return true;
  }
  same->soonest &= access.soonest;
  const unsigned common = same->ended_by & access.ended_by;
  return std::exchange(same->ended_by, common) != common;
}

bool keeps_its_counters(const Step& step) {
  return step.frozen || (step.role != Role::Arithmetic && step.role != Role::Memory);
}

// The kinds that ptxas itself often leaves without a counter, and awaits through a later one.
bool returns_in_order(const Step& step) {
  return is_any_of(base_of(*step.line),
                   {"DADD", "DFMA", "DMUL", "LDS", "LDSM", "MUFU", "SHFL", "TEX", "TLD"});
}

// Whether it may need earlier accesses to be complete, as a fence or a timer does. The compiler
// need not show that, since an earlier instruction may have waited already.
bool may_order(const Step& step) {
  const string_view name = base_of(*step.line);
  if (step.role == Role::Transfer) return name == "EXIT" && step.compiled.wait_mask != 0;
  if (step.role != Role::Special) return step.role == Role::Opaque;
  return step.compiled.wait_mask != 0 ||
         !is_any_of(name, {"BAR", "BSSY", "BSYNC", "DEPBAR", "LDGDEPBAR", "LDS", "NOP", "YIELD"});
}

// An acquire from shared memory looks like a plain access, and only a NOP after it marks the fence.
// The compiler's wait for it may be on any instruction up to that NOP.
bool may_end_acquire(const Step& access, const Step& later) {
  return base_of(*later.line) == "NOP" && is_any_of(base_of(*access.line), {"ATOMS", "LDS"});
}

bool has_access(const Instruction& inst, MemoryAccess::Ordering ordering) {
  return std::ranges::count(inst.accesses, ordering, &MemoryAccess::ordering) > 0;
}

bool sees_other_threads(const Step& step, const Instruction& inst) {
  if (step.role != Role::Memory) return step.role == Role::Special;
  return !has_access(inst, MemoryAccess::Ordering::Invariant) &&
         (inst.accesses.empty() || inst.accesses[0].space != Space::Constant);
}

}  // namespace

class CounterRules::Flow {
 public:
  Flow(CounterRules& rules, Response response)
      : rules_(rules),
        draft_(rules.draft_),
        code_(draft_.code),
        response_(response),
        queues_(find_queues(rules.target_)) {
    for (const InstId id : code_.instructions.ids()) {
      const Control& control = draft_.steps[id].control;
      if (code_[id].opcode == Opcode::AsyncCommit) batches_ |= counter_bit(control.write_counter);
      for (const int8_t counter : {control.write_counter, control.read_counter}) {
        if (counter != kUncounted) ++uses_[counter];
      }
    }
  }

  // A DEPBAR counts the batches of copies on their counter, so nothing else should raise it. And a
  // result keeps a counter even if nothing reads it.
  void adjust_counters() {
    for (const InstId id : code_.instructions.ids()) {
      Step& step = draft_.steps[id];
      if (step.line == nullptr || keeps_its_counters(step)) continue;
      Control& control = step.control;
      const bool lacks = control.write_counter == kUncounted &&
                         step.compiled.write_counter != kUncounted && !returns_in_order(step);
      if (lacks || (counter_bit(control.write_counter) & batches_) != 0)
        control.write_counter = spare_counter(control.read_counter);
      if ((counter_bit(control.read_counter) & batches_) != 0)
        control.read_counter = spare_counter(control.write_counter);
    }
  }

  // Returns whether an instruction was given another counter, after which the waits are stale.
  bool run() {
    const Cfg& cfg = draft_.cfg;
    IndexVector<BlockId, std::vector<Unfinished>> entries(code_.blocks.size());
    for (bool again = true; std::exchange(again, false);) {
      for (const BlockId block : draft_.open_blocks) {
        std::vector<Unfinished> state = entries[block];
        for (const InstId id : (learns() ? draft_.compiled_order : draft_.order)[block]) {
          await(id, enters_frozen_code(block, id), state);
          if (rules_.is_late_[id]) start(id, state);
        }
        for (const BlockId next : code_[block].successors) {
          for (const Unfinished& access : state)
            again |= merge_unfinished(entries[next], access) && cfg.is_back_edge(block, next);
        }
      }
    }
    return std::exchange(added_counter_, false);
  }

 private:
  bool learns() const { return response_ == Response::Learn; }
  const Control& control(InstId id) const {
    return learns() ? draft_.steps[id].compiled : draft_.steps[id].control;
  }
  Queues queues_of(InstId id) const { return queues_[timing_class(code_, code_[id])]; }

  int8_t spare_counter(int8_t other) const {
    int8_t best = kUncounted;
    for (int8_t counter = 0; counter < kCounters; ++counter) {
      if (counter == other || (counter_bit(counter) & batches_) != 0) continue;
      if (best == kUncounted || uses_[counter] < uses_[best]) best = counter;
    }
    return std::max<int8_t>(best, 0);
  }

  // The callee's waits are for the counters that the compiler chose in the caller.
  bool enters_frozen_code(BlockId block, InstId id) const {
    if (draft_.steps[id].frozen || id != draft_.order[block].back()) return false;
    return std::ranges::any_of(code_[block].successors, [&](BlockId next) {
      while (draft_.order[next].empty() && code_[next].successors.size() == 1)
        next = code_[next].successors[0];
      return !draft_.order[next].empty() && draft_.steps[draft_.order[next].front()].frozen;
    });
  }

  bool shares_queue(const Unfinished& access, InstId later) const {
    const auto queue = access.is_write ? &Queues::results : &Queues::sources;
    return queues_of(access.owner).*queue != kNoQueue &&
           queues_of(access.owner).*queue == queues_of(later).*queue;
  }

  // The model has wider queues. We rely only on instructions of one kind that do execute.
  bool stays_behind(const Unfinished& access, InstId later) const {
    const string_view first = base_of(*draft_.steps[access.owner].line);
    const string_view second = base_of(*draft_.steps[later].line);
    const auto is_double = [](string_view name) {
      return is_any_of(name, {"DADD", "DFMA", "DMUL"});
    };
    if (first != second && (!is_double(first) || !is_double(second))) return false;
    if (code_[later].guarded()) return false;
    if (!rules_.target_.timing(code_, code_[later]).variable) return code_[later].work != 0;
    return shares_queue(access, later) &&
           (!access.is_write || returns_in_order(draft_.steps[later]));
  }

  Need need(const Unfinished& access, InstId id) const {
    const Step& owner = draft_.steps[access.owner];
    const Step& step = draft_.steps[id];
    const bool is_sure = rules_.target_.timing(code_, code_[access.owner]).variable &&
                         !keeps_its_counters(owner) && !draft_.opposite_guards(access.owner, id);
    const Need on_register = is_sure ? Need::Surely : Need::Perhaps;
    if (access.is_write && (owner.writes & step.reads).any()) return on_register;
    const RegisterSet held =
        access.is_write ? owner.writes : owner.reads & registers_of(RegFile::Vector);
    if ((held & step.writes).any()) return stays_behind(access, id) ? Need::None : on_register;

    // Predicates are read at issue. So are uniform registers, as far as we know.
    const RegisterSet sources = registers_of(RegFile::Vector) | registers_of(RegFile::Uniform);
    const RegisterSet touched = access.is_write ? owner.may_write & (step.may_read | step.may_write)
                                                : owner.may_read & sources & step.may_write;
    // An acquiring load, or whatever has a counter but no result, may hold back later accesses.
    const bool guards_memory =
        access.is_write && (owner.role == Role::Special ||
                            has_access(code_[access.owner], MemoryAccess::Ordering::Ordered));
    return touched.any() || may_order(step) || (access.is_write && may_end_acquire(owner, step)) ||
                   (guards_memory && sees_other_threads(step, code_[id]))
               ? Need::Perhaps
               : Need::None;
  }

  Relation relation(const Unfinished& access, InstId id) const {
    const auto [known, is_new] = rules_.relations_.try_emplace(access.key_with(id));
    if (is_new)
      known->second = {need(access, id), shares_queue(access, id), stays_behind(access, id)};
    return known->second;
  }

  // Returns the counter to wait for, as a mask.
  unsigned counter_for(const Unfinished& access) {
    Step& owner = draft_.steps[access.owner];
    int8_t& own = access.is_write ? owner.control.write_counter : owner.control.read_counter;
    if (own != kUncounted) return counter_bit(own);
    const bool can_add = !keeps_its_counters(owner);
    if (const unsigned known = can_add ? access.soonest : access.ended_by; known != 0 || !can_add)
      return std::bit_floor(known);
    const int8_t other = std::max(owner.control.write_counter, owner.control.read_counter);
    own = access.hint != kUncounted && access.hint != other ? access.hint : spare_counter(other);
    added_counter_ = true;
    return counter_bit(own);
  }

  void await(InstId id, bool drains, std::vector<Unfinished>& state) {
    Step& step = draft_.steps[id];
    const bool mends = response_ == Response::Mend && !step.frozen;
    unsigned waits = step.listed_waits | (mends ? 0 : control(id).wait_mask);
    const Control printed = code_[id].control.value_or(Control());
    // Taking a partial wait for a whole one makes the compiler seem more careful, never less.
    if (printed.partial_counter != kUncounted &&
        (printed.partial_count == 0 || (!mends && code_[id].opcode == Opcode::Wait))) {
      waits |= counter_bit(printed.partial_counter);
    }
    const unsigned given = waits;
    // A wait for a result may save the one for the same instruction's sources.
    for (const bool writes : {true, false}) {
      for (const Unfinished& access : state) {
        if (access.is_write != writes || (access.ended_by & waits) != 0) continue;
        const bool drained = drains && code_[access.owner].opcode != Opcode::AsyncCommit;
        const Need needed = drained ? Need::Surely : relation(access, id).need;
        if (needed == Need::None) continue;
        const uint64_t pair = access.key_with(id);
        if (learns()) rules_.harmless_.insert(pair);
        if (step.frozen || ((!mends || needed == Need::Perhaps) && rules_.harmless_.contains(pair)))
          continue;
        if (!mends) {
          draft_.refuse(id, " does not wait for ", code_.describe(access.owner),
                        writes ? " to finish" : " to read its sources");
        }
        waits |= counter_for(access);
      }
    }
    if (mends) step.control.wait_mask = waits & ~given;
    std::erase_if(state, [&](const Unfinished& access) { return (access.ended_by & waits) != 0; });
  }

  void start(InstId id, std::vector<Unfinished>& state) const {
    const Step& step = draft_.steps[id];
    const int8_t written = control(id).write_counter;
    const int8_t read = control(id).read_counter;
    const Unfinished write = {id, true, counter_bit(written), counter_bit(written), written};
    const Unfinished reading = {id, false, write.ended_by | counter_bit(read), counter_bit(read),
                                read};
    for (Unfinished& earlier : state) {
      const Unfinished& later = earlier.is_write ? write : reading;
      const Relation to_later = relation(earlier, id);
      if (earlier.hint == kUncounted && to_later.shares_queue) earlier.hint = later.hint;
      if (later.ended_by == 0 || !to_later.stays_behind) continue;
      earlier.ended_by |= later.ended_by;
      if (earlier.soonest == 0) earlier.soonest = later.soonest;
    }
    if (step.writes.any() || step.compiled.write_counter != kUncounted)
      merge_unfinished(state, write);
    if (step.may_read.any()) merge_unfinished(state, reading);
  }

  CounterRules& rules_;
  Draft& draft_;
  const Kernel& code_;
  const Response response_;
  const EnumArray<TimingClass, Queues> queues_;
  unsigned batches_ = 0;
  std::array<int, kCounters> uses_{};
  bool added_counter_ = false;
};

// Turing's products have a fixed latency in the model, but ptxas gives them counters as well, for
// the chips that lack a matrix unit.
CounterRules::CounterRules(Draft& draft, const Target& target)
    : draft_(draft), target_(target), is_late_(draft.steps.size()) {
  std::set<string_view> counted;
  for (const Step& step : draft.steps) {
    if (step.compiled.write_counter != kUncounted || step.compiled.read_counter != kUncounted)
      counted.insert(base_of(*step.line));
  }
  for (const InstId id : draft.steps.ids()) {
    const Step& step = draft.steps[id];
    if (step.line == nullptr || step.line->guard == "!PT") continue;
    is_late_[id] =
        target.timing(draft.code, draft.code[id]).variable || counted.contains(base_of(*step.line));
  }
  Flow(*this, Response::Learn).run();
}

void CounterRules::mend() {
  Flow flow(*this, Response::Mend);
  flow.adjust_counters();
  for (bool stale = true; stale;) stale = flow.run();
}

void CounterRules::check() {
  for (const InstId id : draft_.steps.ids()) {
    const Step& step = draft_.steps[id];
    const bool adds_write =
        step.control.write_counter != kUncounted && step.compiled.write_counter == kUncounted;
    const bool adds_read =
        step.control.read_counter != kUncounted && step.compiled.read_counter == kUncounted;
    if (!is_late_[id] && (adds_write || adds_read))
      draft_.refuse(id, " takes a fixed time, so it cannot raise a counter");
    if (adds_write && step.writes.none())
      draft_.refuse(id, " has no result, so it can raise a counter only as R");
  }
  Flow(*this, Response::Refuse).run();
}

}  // namespace bench_sched::sass
