#include "sim/observers/profile.h"

namespace bench_sched {

void Profiler::launched(int wave, int64_t /*time*/, uint64_t /*group*/) {
  if (wave >= std::ssize(since_issue_)) since_issue_.resize(wave + 1);
  since_issue_[wave].clear();
}

void Profiler::stalled(int wave, Stall cause, int64_t cycles, InstId awaited) {
  if (cause == Stall::NotSelected || cause == Stall::Drain) return;
  since_issue_[wave].push_back({cause, awaited, cycles});
}

void Profiler::issued(int wave, int64_t /*time*/, InstId inst, LaneMask /*lanes*/, int /*cycles*/) {
  if (!inst.valid()) return;
  issues_[inst] += counts_;
  if (code_[inst].opcode == Opcode::Wait) return;
  for (const Wait& wait : since_issue_[wave])
    waits_[{inst, wait.cause, wait.awaited}] += counts_ * wait.cycles;
  since_issue_[wave].clear();
}

IndexVector<InstId, InstructionCost> Profiler::costs() const {
  IndexVector<InstId, InstructionCost> costs(issues_.size());
  for (const InstId id : costs.ids()) costs[id].issues = issues_[id];
  for (const auto& [key, cycles] : waits_) {
    const auto [inst, cause, awaited] = key;
    if (cycles <= 0 || issues_[inst] <= 0) continue;
    costs[inst].waited += cycles;
    costs[inst].waits.push_back({cause, awaited, cycles});
    if (cycles > costs[inst].longest.cycles) costs[inst].longest = {cause, awaited, cycles};
    if (!awaited.valid()) continue;
    if (cycles > costs[awaited].caused) costs[awaited].caused_as = cause;
    costs[awaited].caused += cycles;
  }
  return costs;
}

}  // namespace bench_sched
