#include "bench/explain/experiments.h"

#include <algorithm>

#include "codegen/check/checker.h"
#include "pipeline/compile_schedule.h"
#include "targets/memory.h"

namespace bench_sched {
namespace {

// The most registers that a target file may give a wave, and that the allocator supports.
constexpr int kLargestFile = 1024;
constexpr int kCacheGrowth = 32;

// In a vendor's code, nothing tells the allocator's copies from the kernel's own.
bool is_allocators_copy(const ExplainedRun& run, const Kernel& code, InstId id) {
  const Instruction& inst = code[id];
  if (inst.opcode == Opcode::Copy) return true;
  return inst.opcode == Opcode::Mov && !inst.sources.empty() && inst.sources[0].is_values() &&
         (run.profiled().allocated != nullptr || !run.kernel().instructions.has(id));
}

// No wave's path depends on the program, so the result has the right timing and wrong values.
// What a dropped instruction waited for, the next one does. In-order counters count instructions,
// so one that raises those leaves a nop.
template <typename Predicate>
void drop_if(Program& program, const Predicate& is_dropped) {
  for (Block& block : program.code.blocks) {
    std::vector<InstId> kept;
    CounterMask awaited = 0;
    for (const InstId id : block.instructions) {
      Control& control = program.control[id];
      control.wait_mask |= std::exchange(awaited, 0);
      if (is_dropped(id)) {
        if (control.raise_mask == 0 && id != block.instructions.back()) {
          awaited = control.wait_mask;
          continue;
        }
        program.code[id] = {.opcode = Opcode::Nop};
      }
      kept.push_back(id);
    }
    block.instructions = std::move(kept);
  }
}

template <typename Count>
double executed(const LaunchProfile& profile, const Kernel& code, const Count& count) {
  double sum = 0;
  for (const BlockId block : code.blocks.ids()) {
    for (const InstId id : code[block].instructions) sum += profile.visits[block] * count(id);
  }
  return sum;
}

}  // namespace

double Experimenter::copies() const {
  const Kernel& code = run_.program().code;
  return executed(run_.profile(), code, [&](InstId id) {
    return is_allocators_copy(run_, code, id) ? machine_instructions(code, code[id]) : 0;
  });
}

Program Experimenter::compile(const Schedule* other, const Conditions& conditions) const {
  const ProfiledKernel& profiled = run_.profiled();
  Schedule schedule = other != nullptr ? *other : run_.scheduled().schedule;
  const size_t dropped_hints = std::erase_if(schedule.hints, [&](const IssueHint& hint) {
    return !(hint.awaited.valid() ? conditions.early_waits : conditions.priorities);
  });
  const bool recompiles = other != nullptr || dropped_hints > 0 ||
                          (conditions.our_back_end && schedule.keep_allocation);
  if (recompiles) schedule.keep_allocation = false;
  const bool allocates = !schedule.keep_allocation && !profiled.keep_registers;
  Program program;
  if (allocates && !conditions.spills && (recompiles || run_.spills())) {
    Target target = *profiled.target;
    target.files[RegFile::Vector].capacity = kLargestFile;
    const PreparedKernel enlarged = {.kernel = profiled.kernel, .target = &target};
    schedule.register_cap = target.max_registers() + target.files[RegFile::Accumulator].capacity;
    program = value_or_fail(compile_schedule(enlarged, schedule, run_.scheduled().post_ra));
  } else if (recompiles) {
    program = value_or_fail(compile_schedule(profiled, schedule, run_.scheduled().post_ra));
  } else {
    program = run_.program();
  }
  // A vendor's spill code is part of the kernel, so no larger file removes it.
  const bool drops_spills = !conditions.spills && profiled.allocated != nullptr;
  const Kernel& code = program.code;
  drop_if(program, [&](InstId id) {
    return (drops_spills && spilled_words(code, code[id]) > 0) ||
           (!conditions.copies && is_allocators_copy(run_, code, id));
  });
  return program;
}

const LaunchProfile& Experimenter::profile_for(uint32_t large_caches) {
  if (large_caches == 0) return run_.profile();
  if (std::exchange(large_caches_, large_caches) != large_caches) {
    Memory memory = *run_.profiled().target->memory;
    for (size_t i = 0; i <= memory.levels.size(); ++i) {
      if ((large_caches >> i & 1) == 0) continue;
      CacheLevel& level = i == 0 ? memory.l1 : memory.levels[i - 1];
      level.bytes *= kCacheGrowth;
      level.hashed = true;
    }
    on_large_target_.reset();
    large_target_ = std::make_unique<Target>(*run_.profiled().target);
    large_target_->memory = std::make_shared<const Memory>(std::move(memory));
    PreparedKernel prepared = static_cast<const PreparedKernel&>(run_.profiled());
    prepared.target = large_target_.get();
    on_large_target_ = value_or_fail(profile_kernel(std::move(prepared)));
  }
  return on_large_target_->profile;
}

Experiment Experimenter::simulate_with(const Program& program, const Conditions& conditions) {
  const SimulationOptions options = {.fidelity = run_.fidelity(),
                                     .footprint = conditions.footprint,
                                     .register_conflicts = conditions.register_conflicts,
                                     .shared_conflicts = conditions.shared_conflicts,
                                     .latency = false};
  const Kernel& code = program.code;
  return {value_or_fail(simulate(profile_for(conditions.large_caches), program, options)),
          executed(run_.profile(), code, [&](InstId id) { return spilled_words(code, code[id]); })};
}

Experiment Experimenter::run(const Conditions& conditions) {
  Conditions fixed = conditions;
  fixed.footprint = conditions.footprint.value_or(run_.footprint());
  return simulate_with(compile(nullptr, fixed), fixed);
}

absl::StatusOr<Experiment> Experimenter::run(const Order& order, const Conditions& conditions) {
  RETURN_IF_ERROR(check_order(run_.kernel(), order));
  Schedule schedule = run_.scheduled().schedule;
  schedule.order = order;
  return run_like(std::move(schedule), conditions);
}

absl::StatusOr<Experiment> Experimenter::run_like(Schedule other, const Conditions& conditions) {
  other.register_cap = run_.scheduled().schedule.register_cap;
  return catch_failure([&] { return simulate_with(compile(&other, conditions), conditions); });
}

}  // namespace bench_sched
