#include "sim/observers/loop_profile.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "ir/code_motion.h"
#include "ir/program.h"
#include "targets/coissue.h"

namespace bench_sched {

void LoopProfiler::WorkLog::add(double earliest, double cycles) {
  // No wave waits for as long as so many stretches take.
  constexpr ptrdiff_t kKept = 8192;
  if (std::ssize(stretches_) > 2 * kKept)
    stretches_.erase(stretches_.begin(), stretches_.end() - kKept);
  const Stretch last = stretches_.empty() ? Stretch{-1, -1} : stretches_.back();
  if (earliest <= last.end) {
    stretches_.back().end += cycles;
  } else {
    stretches_.push_back({earliest, earliest + cycles, last.earlier + last.end - last.start});
  }
}

double LoopProfiler::WorkLog::worked_before(double time) const {
  const auto next = std::ranges::lower_bound(stretches_, time, {}, &Stretch::start);
  if (next == stretches_.begin()) return next->earlier;
  return next[-1].earlier + std::min(time, next[-1].end) - next[-1].start;
}

double LoopProfiler::WorkLog::worked(int64_t from, int64_t to) const {
  return stretches_.empty() ? 0 : worked_before(double(to)) - worked_before(double(from));
}

LoopProfiler::LoopProfiler(const Kernel& code, const Cfg& cfg, const Target& target,
                           const IndexVector<BlockId, double>& visits, int slots_per_core)
    : Profiler(code),
      code_(code),
      cfg_(cfg),
      target_(target),
      blocks_(find_blocks(code)),
      slots_per_core_(slots_per_core),
      spent_(code.instructions.size()) {
  profile_.loops.resize(cfg.loops().size());
  profile_.visits.resize(code.blocks.size());
  IndexVector<LoopId, std::array<double, kMaxUnits>> work(cfg.loops().size());
  for (const BlockId block : cfg.order()) {
    for (const InstId id : code[block].instructions) {
      const Instruction& inst = code[id];
      const std::vector<int>& units = target.timing(code, inst).units;
      if (units.size() != 1 || !inst.accesses.empty()) continue;
      const auto claim = [&](int unit, int cycles) {
        for (LoopId loop = cfg.loop_of(block); loop.valid(); loop = cfg.loops()[loop].parent) {
          work[loop][unit] += visits[block] * machine_instructions(code, inst) * cycles *
                              (target.units[unit].shared ? target.simds : 1);
        }
      };
      claim(units[0], issue_interval(target, code, inst));
      if (const int alu = target.coissue.unit;
          alu >= 0 && alu != units[0] && is_matrix(timing_class(code, inst))) {
        claim(alu, coissue_delay(target, code, inst));
      }
    }
  }
  for (const LoopId loop : work.ids()) {
    const auto most = std::ranges::max_element(work[loop]);
    if (*most > 0) profile_.loops[loop].lead_unit = static_cast<int>(most - work[loop].begin());
  }
}

int LoopProfiler::simd_of(int wave) const {
  return wave / slots_per_core_ * target_.simds + wave % slots_per_core_ % target_.simds;
}

LoopProfiler::SimdLogs& LoopProfiler::logs_of(int wave, bool shared) {
  return logs_[simd_of(shared ? wave - wave % slots_per_core_ : wave)];
}

void LoopProfiler::begin_run(int64_t counts) {
  Profiler::begin_run(counts);
  sum_stays();
  logs_.clear();
  counts_ = counts;
}

void LoopProfiler::launched(int wave, int64_t time, uint64_t group) {
  Profiler::launched(wave, time, group);
  if (wave >= std::ssize(slots_)) slots_.resize(wave + 1);
  logs_.resize(std::max<size_t>(logs_.size(), simd_of(wave) + 1));
  slots_[wave] = {time, {{LoopId(), simd_of(wave), time}}};
}

void LoopProfiler::pass_time(int wave, std::optional<Stall> cause, int64_t cycles, InstId awaited) {
  Slot& slot = slots_[wave];
  if (const LoopId loop = slot.stays.back().loop; loop.valid()) {
    slot.spans.push_back({cause, awaited, loop, slot.time, slot.time + cycles});
    profile_.loops[loop].own_cycles += counts_ * cycles;
  }
  slot.time += cycles;
}

void LoopProfiler::stalled(int wave, Stall cause, int64_t cycles, InstId awaited) {
  Profiler::stalled(wave, cause, cycles, awaited);
  Slot& slot = slots_[wave];
  const BlockId block = awaited.valid() ? blocks_[awaited] : BlockId();
  std::vector<LoopId> left;
  while (block.valid() && slot.stays.back().loop.valid() &&
         !cfg_.contains(slot.stays.back().loop, block)) {
    left.push_back(slot.stays.back().loop);
    leave(slot);
  }
  pass_time(wave, cause, cycles, awaited);
  for (; !left.empty(); left.pop_back())
    slot.stays.push_back({left.back(), simd_of(wave), slot.time});
}

void LoopProfiler::issued(int wave, int64_t time, InstId inst, LaneMask lanes, int cycles) {
  Profiler::issued(wave, time, inst, lanes, cycles);
  if (!inst.valid()) return;
  const Opcode opcode = code_[inst].opcode;
  if (opcode != Opcode::Wait && opcode != Opcode::Nop && opcode != Opcode::Idle) {
    std::deque<Span>& spans = slots_[wave].spans;
    for (auto span = spans.rbegin(); span != spans.rend() && !span->held.valid(); ++span)
      span->held = inst;
    // What the resources did during a stall is known only once the other SIMDs have caught up.
    constexpr int kLongerThanAnyLead = 512;
    charge_until(wave, time - kLongerThanAnyLead);
  }
  logs_of(wave, false).issues.add(double(time), 1.0 / target_.issue_width);
  pass_time(wave, std::nullopt, cycles, {});
}

void LoopProfiler::occupied(int wave, InstId /*inst*/, int unit, int64_t start, int cycles) {
  logs_of(wave, target_.units[unit].shared).units[unit].add(double(start), cycles);
}

void LoopProfiler::accessed(int wave, int64_t time, InstId inst, const MemoryTally& tally) {
  Profiler::accessed(wave, time, inst, tally);
  for (size_t i = 0; i < tally.busy.size(); ++i) {
    if (tally.busy[i] > 0) logs_of(wave, true).paths[i].add(double(time), tally.busy[i]);
  }
}

void LoopProfiler::charge_until(int wave, int64_t time) {
  std::deque<Span>& spans = slots_[wave].spans;
  for (; !spans.empty() && spans.front().end <= time; spans.pop_front()) {
    if (spans.front().held.valid()) charge(wave, spans.front());
  }
}

void LoopProfiler::charge(int wave, const Span& span) {
  std::array<double, LoopTimes::kWatched> worked{};
  worked[LoopTimes::kIssuePort] = logs_of(wave, false).issues.worked(span.start, span.end);
  auto* path = worked.begin() + LoopTimes::kFirstPath;
  for (const WorkLog& log : logs_of(wave, true).paths) *path++ = log.worked(span.start, span.end);
  const int64_t cycles = span.end - span.start;
  auto& known = spent_[span.held];
  for (LoopId loop = span.loop; loop.valid(); loop = cfg_.loops()[loop].parent) {
    if (const int unit = profile_.loops[loop].lead_unit; unit >= 0) {
      worked[LoopTimes::kLeadUnit] =
          logs_of(wave, target_.units[unit].shared).units[unit].worked(span.start, span.end);
    }
    auto found = std::ranges::find_if(known, [&](const auto& it) {
      return it.first == loop && it.second.cause == span.cause && it.second.awaited == span.awaited;
    });
    if (found == known.end())
      found = known.insert(found, {loop, {span.cause, span.held, span.awaited}});
    found->second.cycles += counts_ * cycles;
    for (size_t i = 0; i < worked.size(); ++i)
      found->second.idle[i] += double(counts_) * (double(cycles) - worked[i]);
  }
}

void LoopProfiler::leave(Slot& slot) {
  stays_.push_back(slot.stays.back());
  stays_.back().end = slot.time;
  slot.stays.pop_back();
}

void LoopProfiler::entered(int wave, BlockId block) {
  profile_.visits[block] += counts_;
  Slot& slot = slots_[wave];
  while (slot.stays.back().loop.valid() && !cfg_.contains(slot.stays.back().loop, block))
    leave(slot);
  const auto kept = std::ssize(slot.stays);
  const LoopId outer = slot.stays.back().loop;
  for (LoopId loop = cfg_.loop_of(block); loop != outer; loop = cfg_.loops()[loop].parent)
    slot.stays.insert(slot.stays.begin() + kept, {loop, simd_of(wave), slot.time});
}

void LoopProfiler::retired(int wave) {
  charge_until(wave, INT64_MAX);
  while (!slots_[wave].stays.empty()) leave(slots_[wave]);
}

void LoopProfiler::sum_stays() {
  // Calls `add` with the time that the stays cover in each place.
  const auto cover = [&](int simds_of_place, const auto& add) {
    const auto place = [&](const Stay& stay) {
      return std::pair(stay.loop, stay.simd / simds_of_place);
    };
    std::ranges::sort(stays_, {}, [&](const Stay& it) { return std::pair(place(it), it.start); });
    int64_t covered = 0;
    for (size_t i = 0; i < stays_.size(); ++i) {
      const Stay& stay = stays_[i];
      if (i == 0 || place(stay) != place(stays_[i - 1])) covered = 0;
      add(stay, counts_ * std::max<int64_t>(stay.end - std::max(stay.start, covered), 0));
      covered = std::max(covered, stay.end);
    }
  };
  cover(1, [&](const Stay& stay, int64_t cycles) {
    if (!stay.loop.valid()) return;
    profile_.loops[stay.loop].simd_cycles += cycles;
    profile_.loops[stay.loop].wave_cycles += counts_ * (stay.end - stay.start);
  });
  cover(target_.simds, [&](const Stay& stay, int64_t cycles) {
    (stay.loop.valid() ? profile_.loops[stay.loop].core_cycles : profile_.core_cycles) += cycles;
  });
  stays_.clear();
}

LoopProfile LoopProfiler::finish() {
  sum_stays();
  for (const auto& of_one : spent_) {
    for (const auto& [loop, spent] : of_one) profile_.loops[loop].spent.push_back(spent);
  }
  return std::move(profile_);
}

}  // namespace bench_sched
