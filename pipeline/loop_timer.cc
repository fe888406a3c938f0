#include "pipeline/loop_timer.h"

#include <algorithm>

#include "codegen/allocated_code.h"
#include "ir/analysis/cfg.h"
#include "pipeline/compile_schedule.h"
#include "pipeline/issue_hints.h"
#include "sim/observers/profile.h"

namespace bench_sched {
namespace {

constexpr double kLeastHotShare = 0.1;  // Of the instructions that the waves execute.

std::vector<HotLoop> find_hot_loops(const ProfiledKernel& profiled) {
  const Kernel& kernel = *profiled.kernel;
  const Cfg cfg(kernel);
  const auto work_in = [&](absl::Span<const BlockId> blocks) {
    double work = 0;
    for (const BlockId block : blocks) {
      for (const InstId id : kernel[block].instructions)
        work += kernel[id].opcode == Opcode::Phi ? 0 : profiled.profile.visits[block];
    }
    return work;
  };
  const double all = std::max(work_in(cfg.order()), 1.0);
  std::vector<HotLoop> hot;
  // From the inside out. A loop around a hot one is not hot itself.
  IndexVector<LoopId, bool> has_hot(cfg.loops().size());
  for (size_t i = cfg.loops().size(); i-- > 0;) {
    const LoopId id(i);
    const Loop& loop = cfg.loops()[id];
    const auto blocks = absl::MakeSpan(cfg.order()).subspan(loop.first, loop.last - loop.first + 1);
    if (const double share = has_hot[id] ? 0 : work_in(blocks) / all; share >= kLeastHotShare) {
      hot.push_back({{blocks.begin(), blocks.end()}, share});
      has_hot[id] = true;
    }
    if (has_hot[id] && loop.parent.valid()) has_hot[loop.parent] = true;
  }
  return hot;
}

}  // namespace

std::vector<StallSite> find_stall_sites(const Kernel& kernel, const Profiler& profiler) {
  const IndexVector<InstId, InstructionCost> costs = profiler.costs();
  std::vector<StallSite> stall_sites;
  for (const InstId id : kernel.instructions.ids()) {
    if (costs[id].waited == 0) continue;
    const InstId awaited = costs[id].longest.awaited;
    stall_sites.push_back(
        {id, kernel.instructions.has(awaited) ? awaited : InstId(), costs[id].waited});
  }
  return stall_sites;
}

LoopTimer::LoopTimer(const ProfiledKernel& profiled, const Program& start,
                     std::optional<PostRaScheduler> post_ra)
    : profiled_(profiled), post_ra_(std::move(post_ra)) {
  for (HotLoop& loop : find_hot_loops(profiled)) {
    auto state = SteadyState::record(profiled.profile, start, loop.blocks);
    if (state == nullptr) continue;
    loops_.push_back(std::move(loop));
    states_.push_back(std::move(state));
  }
  if (!profiled.keep_registers || loops_.empty()) return;
  program_ = allocated_program(*profiled.allocated, *profiled.target, Waits::Drop);
  if (profiled.writer != nullptr)
    rehearsal_ = profiled.writer->rehearsal(*profiled.allocated, *profiled.target);
}

// Copying the program, or finding waits outside the loop, would cost more than the simulation.
void LoopTimer::place_in_own_registers(const Schedule& schedule, const HotLoop& loop) {
  const Kernel& kernel = *profiled_.kernel;
  Kernel& code = program_.code;
  code.instructions.resize(kernel.instructions.size());
  program_.control.assign(kernel.instructions.size(), Control());
  for (Block& block : code.blocks) block.instructions.clear();
  for (const BlockId block : loop.blocks) {
    for (const InstId id : schedule.order[block]) {
      if (code[id].opcode != Opcode::Phi) code[block].instructions.push_back(id);
    }
  }
  add_waits_and_hints(program_, kernel, *profiled_.target, schedule.hints);
  if (rehearsal_) rehearsal_(program_);
}

absl::Status LoopTimer::compile(const Schedule& schedule, size_t loop) {
  if (last_ && last_->loop == loop && is_same_code(last_->schedule, schedule))
    return absl::OkStatus();
  last_.reset();
  if (profiled_.keep_registers && !post_ra_) {
    RETURN_IF_ERROR(catch_failure([&] {
                      place_in_own_registers(schedule, loops_[loop]);
                      return true;
                    }).status());
  } else {
    ASSIGN_OR_RETURN(program_, compile_unwritten(profiled_, schedule, post_ra_));
  }
  last_ = {schedule, loop};
  return absl::OkStatus();
}

absl::StatusOr<TripCost> LoopTimer::time(const Schedule& schedule, const TripQuery& query) {
  RETURN_IF_ERROR(compile(schedule, query.loop));
  std::optional<Profiler> profiler;
  if (query.finds_stalls) profiler.emplace(program_.code);
  const SteadyState::Run run = {query.seed, query.trips, query.alone,
                                profiler ? &*profiler : nullptr};
  ASSIGN_OR_RETURN(const SteadyState::Trip trip, states_[query.loop]->time(program_, run));
  TripCost cost = {trip.cycles, trip.straggling};
  if (profiler) cost.stall_sites = find_stall_sites(*profiled_.kernel, *profiler);
  return cost;
}

}  // namespace bench_sched
