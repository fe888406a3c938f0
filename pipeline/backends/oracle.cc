#include "pipeline/backends/oracle.h"

#include <optional>
#include <vector>

#include "pipeline/compile_schedule.h"
#include "pipeline/loop_timer.h"
#include "pipeline/noise.h"
#include "pipeline/write_schedule.h"
#include "schedulers/search/search.h"
#include "sim/observers/profile.h"

namespace bench_sched {
namespace {

// Simulating this many wave instructions costs about as much as allocating a large kernel.
constexpr int64_t kSampleInstructions = 80'000;

ScheduleCost count_spills(const Program& program, const Target& target) {
  const Kernel& code = program.code;
  ScheduleCost cost = {.registers = vector_footprint(target, program.registers)};
  cost.spill_code.resize(code.blocks.size());
  for (const BlockId block : code.blocks.ids()) {
    for (const InstId id : code[block].instructions) {
      const int words = spilled_words(code, code[id]);
      if (words == 0) continue;
      (code[id].accesses.front().writes() ? cost.spills : cost.fills) += words;
      cost.spill_code[block] += words;
    }
  }
  return cost;
}

// A program, and the kernel whose profile it runs with.
struct Runnable {
  std::shared_ptr<const ProfiledKernel> profiled;
  Program program;
};

class PipelineOracle : public CostOracle {
 public:
  PipelineOracle(const SharedKernel& kernel, const SchedContext& context, const Llc* llc)
      : kernel_(kernel), context_(context), llc_(llc) {}

  bool fits(const Order& order) override { return fits_without_spills(*kernel_.prepared, order); }
  bool can_simulate() const override { return kernel_.profiled != nullptr; }
  bool keeps_registers() const override { return kernel_.prepared->keep_registers; }
  const IndexVector<BlockId, double>& visits() const override {
    return kernel_.profiled->profile.visits;
  }
  bool guesses_branches() const override { return kernel_.profiled->profile.guessed > 0; }
  int priorities() const override {
    const std::shared_ptr<const CodeWriter>& writer = kernel_.prepared->writer;
    return writer != nullptr ? writer->priorities() : 0;
  }

  absl::StatusOr<ScheduleCost> evaluate(const Schedule& schedule, Depth depth) override {
    ASSIGN_OR_RETURN(const Program program, compile(schedule, depth));
    ScheduleCost cost = count_spills(program, *kernel_.prepared->target);
    // Only our own program has the kernel's instructions, so its stalls guide the moves for llc
    // too.
    if (depth == Depth::Profile || (depth != Depth::Code && llc_ == nullptr))
      RETURN_IF_ERROR(add_cycles(*kernel_.profiled, program, depth, cost));
    if (llc_ != nullptr) RETURN_IF_ERROR(ask_llc(schedule, depth, cost));
    return cost;
  }

  bool survives_noise(const Schedule& faster, const Schedule& slower, int reruns) override {
    if (!noise_) noise_.emplace(context_.targets, reruns, kMaxReruns);
    const auto rerun = [&](const Schedule& schedule) {
      const absl::StatusOr<Runnable> code = finish(schedule);
      return code.ok() ? noise_->cycles(*code->profiled, code->program, context_.fidelity)
                       : std::vector<int64_t>();
    };
    if (!slower_ || !is_same_code(slower_->first, slower)) slower_.emplace(slower, rerun(slower));
    return stays_slower(slower_->second, rerun(faster)).value_or(false);
  }

  // What llc does to a loop cannot be told from our own program.
  std::vector<HotLoop> hot_loops(const Schedule& start) override {
    const absl::StatusOr<Program> program = compile(start, Depth::Sample);
    if (!program.ok() || llc_ != nullptr) return {};
    return loops_.emplace(*kernel_.profiled, *program, context_.post_ra).loops();
  }
  absl::StatusOr<TripCost> time_trip(const Schedule& schedule, const TripQuery& query) override {
    return loops_->time(schedule, query);
  }

 private:
  // What llc made of the last schedule, which is often asked about at several depths.
  struct Finished {
    Schedule schedule;
    LlcReport report;
    std::optional<ScheduleCost> launch;
  };

  absl::StatusOr<Program> compile(const Schedule& schedule, Depth depth) const {
    ASSIGN_OR_RETURN(const Schedule legal,
                     check_schedule(*kernel_.prepared, schedule, kSearchScheduler));
    const auto how = depth == Depth::Launch ? compile_schedule : compile_unwritten;
    return how(*kernel_.prepared, legal, context_.post_ra);
  }

  absl::Status add_cycles(const ProfiledKernel& profiled, const Program& program, Depth depth,
                          ScheduleCost& cost) const {
    Profiler profiler(program.code);
    SimulationOptions options = {.fidelity = context_.fidelity, .latency = false};
    if (depth != Depth::Launch) options = {.glance = kSampleInstructions, .latency = false};
    if (depth == Depth::Profile) options.observer = &profiler;
    ASSIGN_OR_RETURN(const Simulation simulation, simulate(profiled.profile, program, options));
    cost.cycles = simulation.cycles;
    cost.lower_bound = simulation.lower_bound;
    if (depth == Depth::Profile) cost.stall_sites = find_stall_sites(*profiled.kernel, profiler);
    return absl::OkStatus();
  }

  absl::Status run_llc(const Schedule& schedule) {
    if (finished_ && is_same_code(finished_->schedule, schedule)) return absl::OkStatus();
    SchedResult candidate = {kernel_, schedule};
    candidate.tools = context_.tools;
    ASSIGN_OR_RETURN(const std::string text, schedules_as_mir({&candidate}));
    ASSIGN_OR_RETURN(LlcReport report, llc_->finish(text, gpu_of(*kernel_.prepared)));
    finished_ = {schedule, std::move(report)};
    return absl::OkStatus();
  }

  // The code that a row would simulate; with llc, a row under --finish-with-llc.
  absl::StatusOr<Runnable> finish(const Schedule& schedule) {
    if (llc_ == nullptr) {
      ASSIGN_OR_RETURN(Program program, compile(schedule, Depth::Launch));
      return Runnable{kernel_.profiled, std::move(program)};
    }
    RETURN_IF_ERROR(run_llc(schedule));
    Result row;
    ASSIGN_OR_RETURN(const SchedResult code,
                     finished_code(kernel_, finished_->report.assembly, row));
    ASSIGN_OR_RETURN(Program program,
                     compile_schedule(*code.prepared, code.schedule, context_.post_ra));
    return Runnable{code.profiled, std::move(program)};
  }

  // Running llc and reading its code cost more than a launch, so a sample would save nothing.
  absl::Status ask_llc(const Schedule& schedule, Depth depth, ScheduleCost& cost) {
    RETURN_IF_ERROR(run_llc(schedule));
    ASSIGN_OR_RETURN(const LlcFigures figures,
                     llc_->figures_of(finished_->report, kernel_.prepared->kernel->name));
    cost.spills = figures.spills;
    cost.registers = static_cast<int>(figures.registers);
    if (depth == Depth::Code) return absl::OkStatus();
    if (!finished_->launch) {
      ASSIGN_OR_RETURN(const Runnable code, finish(schedule));
      ScheduleCost launch;
      RETURN_IF_ERROR(add_cycles(*code.profiled, code.program, Depth::Launch, launch));
      finished_->launch = std::move(launch);
    }
    cost.cycles = finished_->launch->cycles;
    cost.lower_bound = finished_->launch->lower_bound;
    return absl::OkStatus();
  }

  const SharedKernel& kernel_;
  const SchedContext& context_;
  const Llc* llc_;
  std::optional<Finished> finished_;
  std::optional<LoopTimer> loops_;
  std::optional<Noise> noise_;
  std::optional<std::pair<Schedule, std::vector<int64_t>>> slower_;  // With its reruns.
};

}  // namespace

std::unique_ptr<CostOracle> make_cost_oracle(const SharedKernel& kernel,
                                             const SchedContext& context, const Llc* llc) {
  return std::make_unique<PipelineOracle>(kernel, context, llc);
}

}  // namespace bench_sched
