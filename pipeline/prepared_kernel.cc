#include "pipeline/prepared_kernel.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "codegen/allocated_code.h"
#include "codegen/check/checker.h"
#include "codegen/compile.h"
#include "ir/async.h"
#include "pipeline/pass_inputs.h"
#include "pipeline/unknown_opcodes.h"
#include "sim/launch/defaults.h"
#include "sim/slice/slice.h"
#include "support/clock.h"
#include "support/math.h"
#include "targets/payload.h"
#include "transforms/lowering/legalize.h"
#include "workloads/code_writer.h"

namespace bench_sched {
namespace {

// What a group needs whatever its schedule.
Footprint least_footprint(const PreparedKernel& prepared) {
  return {.threads = static_cast<int64_t>(prepared.launch.block.count()),
          .registers = 1,
          .shared_bytes = int64_t{prepared.kernel->shared_bytes} + prepared.launch.dynamic_shared,
          .tensor_columns = prepared.kernel->declared.tensor_columns};
}

// How many waves must fit on a core. A demand that no register count can meet is ignored, as ptxas
// and LLVM ignore it.
int required_waves(const PreparedKernel& prepared) {
  const Target& target = *prepared.target;
  const KernelAttributes& declared = prepared.kernel->declared;
  // The code must serve the largest group that the kernel declares, not only this launch's.
  const int64_t threads = std::max<int64_t>(
      prepared.launch.block.count(), std::min<int64_t>(declared.max_threads, target.max_threads));
  const int64_t most_groups = occupancy(target, {.threads = threads, .registers = 1}).groups;
  const int64_t groups =
      declared.min_groups > 1 && declared.min_groups <= most_groups ? declared.min_groups : 1;
  const int64_t waves = int64_t{declared.min_waves} * target.simds;
  return std::max(groups * ceil_div(threads, target.wave_size),
                  waves <= target.wave_slots ? waves : 0);
}

int find_register_cap(const PreparedKernel& prepared) {
  const Target& target = *prepared.target;
  if (const int requested = most_requested_registers(*prepared.kernel); requested > 0)
    return std::min(
        {requested, target.max_registers(), prepared.max_registers.value_or(requested)});
  PerFile<int> most;
  most[RegFile::Vector] = target.max_registers();
  if (std::ranges::count(prepared.kernel->values, RegFile::Accumulator, &Value::file) > 0 ||
      (prepared.allocated && prepared.allocated->allocated_accumulators > 0)) {
    most[RegFile::Accumulator] = target.files[RegFile::Accumulator].capacity;
  }
  const int cap =
      std::min(vector_footprint(target, most),
               group_register_limit(target, target.wave_size, required_waves(prepared))) -
      payload_reserved_registers(target, *prepared.kernel);
  const int64_t asked = prepared.max_registers.value_or(prepared.kernel->declared.max_registers);
  return asked > 0 ? std::min<int64_t>(cap, asked) : cap;
}

int allocated_footprint(const Kernel& allocated, const Target& target) {
  PerFile<int> registers;
  registers[RegFile::Vector] = static_cast<int>(*allocated.allocated_registers);
  registers[RegFile::Accumulator] = static_cast<int>(allocated.allocated_accumulators);
  return vector_footprint(target, registers);
}

// Inline assembly can take more registers than the largest group that its kernel declares may have.
void limit_threads(Kernel& allocated, const Target& target) {
  uint32_t& declared = allocated.declared.max_threads;
  for (int threads = std::min<int64_t>(declared, target.max_threads); threads > 0;
       threads -= target.wave_size) {
    if (group_register_limit(target, threads) < allocated_footprint(allocated, target)) continue;
    if (threads < target.max_threads) declared = threads;
    return;
  }
}

Kernel schedulable(const Kernel& allocated, bool keep_registers) {
  return keep_registers ? strip_waits(allocated) : strip_allocation(allocated);
}

Preserved find_preserved(const PreparedKernel& prepared) {
  if (!prepared.allocated ||
      allocated_footprint(*prepared.allocated, *prepared.target) > prepared.register_cap ||
      *prepared.kernel != schedulable(*prepared.allocated, prepared.keep_registers)) {
    return Preserved::OnlyOrder;
  }
  // On its own architecture shipped code is the truth, whatever the checker thinks of it.
  const Target& target = *prepared.target;
  if (prepared.allocated->architecture.starts_with(target.architecture))
    return Preserved::Everything;
  return check_vendor_program(prepared, vendor_program(prepared)).ok() ? Preserved::Everything
                                                                       : Preserved::Registers;
}

void mark_noalias(Kernel& kernel) {
  bool changed = false;
  for (MemoryObject& object : kernel.objects) changed |= std::exchange(object.may_alias, false);
  if (changed) kernel.assumed.emplace_back(kNoAlias);
}

// Returns the input as passes and schedulers get it, and the original if it is allocated code.
std::pair<Kernel, std::shared_ptr<const Kernel>> split_input(Kernel input, bool assume_noalias,
                                                             bool keep_registers) {
  if (assume_noalias) mark_noalias(input);
  if (!input.allocated_registers) return {std::move(input), nullptr};
  const auto allocated = std::make_shared<const Kernel>(std::move(input));
  return {schedulable(*allocated, keep_registers), allocated};
}

absl::StatusOr<std::shared_ptr<const Kernel>> legalized(Kernel kernel, const Target& target) {
  ASSIGN_OR_RETURN(kernel, legalize(std::move(kernel), target));
  return std::make_shared<const Kernel>(std::move(kernel));
}

// The first step legalizes the kernel without passes, and resolves the launch from that.
absl::StatusOr<PreparedKernel> bind_launch(Kernel input, const Target& target,
                                           const PrepareOptions& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Kernel> kernel, legalized(std::move(input), target));
  ASSIGN_OR_RETURN(ResolvedLaunch resolved, resolve_launch(*kernel, target, options.launch));
  std::vector<std::string>& assumed = resolved.launch.assumed;
  assumed.insert(assumed.end(), kernel->assumed.begin(), kernel->assumed.end());
  if (std::ranges::count(assumed, kOrderFixed) > 0) {
    resolved.launch.warnings.emplace_back(
        "we do not know all the rules of its control bits, so in its own registers it keeps its "
        "order");
  }
  return PreparedKernel{.kernel = kernel,
                        .target = &target,
                        .launch = std::move(resolved.launch),
                        .max_registers = options.max_registers,
                        .assume_noalias = options.assume_noalias,
                        .keep_registers = options.keep_registers,
                        .writer = options.writer,
                        .slice = std::move(resolved.slice)};
}

// May call fail().
std::shared_ptr<const Slice> slice_of(const PreparedKernel& prepared) {
  if (prepared.slice != nullptr) return prepared.slice;
  const auto before = prepared.before_passes ? slice_of(*prepared.before_passes) : nullptr;
  return std::make_shared<const Slice>(*prepared.kernel, before.get());
}

// It refers to `bound`, whose target may have wider waves.
PassContext pass_context(const PreparedKernel& bound, const Target& target) {
  PreparedKernel retargeted = bound;
  retargeted.target = &target;
  const int cap = find_register_cap(retargeted);
  // A launch that cannot be traced fails later, with or without passes.
  const auto access_bytes = [&bound] {
    return catch_failure(
               [&] { return sample_access_bytes(slice_of(bound), *bound.target, bound.launch); })
        .value_or(AccessBytes());
  };
  const auto execution_counts = [&bound] {
    return catch_failure(
               [&] { return count_executions(slice_of(bound), *bound.target, bound.launch); })
        .value_or(ExecutionCounts());
  };
  const auto allocate = [&target, cap](const Kernel& input) -> absl::StatusOr<Program> {
    ASSIGN_OR_RETURN(const Kernel kernel, legalize(input, target));
    return allocate_registers(kernel, input_order(kernel), target, cap);
  };
  Footprint group = least_footprint(bound);
  group.barriers = has_barriers(*bound.kernel);
  return {target,
          cap,
          group,
          bound.allocated != nullptr,
          find_overridable_branches(*bound.kernel, bound.launch),
          access_bytes,
          static_cast<int64_t>(ceil_div(bound.launch.grid.count(), target.cores)),
          execution_counts,
          allocate};
}

// The second step starts again from the input, because passes need code that is not yet legalized.
// If they change nothing, the first step's kernel and slice are reused.
absl::StatusOr<PreparedKernel> apply_passes(const PreparedKernel& bound, Kernel input,
                                            const Target& target,
                                            absl::Span<const ChosenPass> passes) {
  PreparedKernel prepared = bound;
  if (!passes.empty()) {
    ASSIGN_OR_RETURN(prepared.pass_reports, run_passes(passes, pass_context(bound, target), input));
  }
  const bool changed = std::ranges::any_of(prepared.pass_reports, &PassReport::changed);
  if (changed) prepared.before_passes = std::make_shared<const PreparedKernel>(bound);
  if (changed || &target != bound.target) {
    ASSIGN_OR_RETURN(prepared.kernel, legalized(std::move(input), target));
    prepared.target = &target;
    prepared.slice = nullptr;
  }
  prepared.register_cap = find_register_cap(prepared);
  prepared.preserved = find_preserved(prepared);
  return prepared;
}

// The trace comes from the code without its allocation, as in every other row. With fixed registers
// a masked write would seem to depend on whatever its register held before.
absl::StatusOr<PreparedKernel> bind_kept_launch(Kernel input, const Kernel& allocated,
                                                const Target& target,
                                                const PrepareOptions& options) {
  ASSIGN_OR_RETURN(PreparedKernel bound, bind_launch(strip_allocation(allocated), target, options));
  ASSIGN_OR_RETURN(const auto slice, catch_failure([&] { return slice_of(bound); }));
  // A slice refers to its kernel, so the two share an owner.
  bound.slice = {std::make_shared<const std::pair<decltype(bound.kernel), decltype(bound.slice)>>(
                     bound.kernel, slice),
                 slice.get()};
  ASSIGN_OR_RETURN(bound.kernel, legalized(std::move(input), target));
  return bound;
}

}  // namespace

absl::StatusOr<PreparedKernel> prepare_kernel(Kernel input, const Target& target,
                                              const PrepareOptions& options) {
  if (input.allocated_registers && most_requested_registers(input) == 0)
    limit_threads(input, target);
  if (options.keep_registers && !input.allocated_registers)
    return error(
        "it has no registers to keep; give finished code, such as a cubin or AMD's assembly");
  if (options.writer != nullptr) {
    RETURN_IF_ERROR(catch_failure([&] {
                      options.writer->pin(input);
                      return true;
                    }).status());
  }
  auto [kernel, allocated] =
      split_input(std::move(input), options.assume_noalias, options.keep_registers);
  // A kernel is costly to copy, and apply_passes() reads it only if there is something to change.
  const bool needed_again = !options.passes.empty() || !options.narrower_targets.empty();
  const Kernel original = needed_again ? kernel : Kernel();
  ASSIGN_OR_RETURN(PreparedKernel bound,
                   options.keep_registers
                       ? bind_kept_launch(std::move(kernel), *allocated, target, options)
                       : bind_launch(std::move(kernel), target, options));
  bound.allocated = std::move(allocated);
  RETURN_IF_ERROR(check_fits(target, least_footprint(bound)));

  ASSIGN_OR_RETURN(PreparedKernel prepared, apply_passes(bound, original, target, options.passes));
  for (const Target* narrower : options.narrower_targets) {
    if (!check_fits(*narrower, least_footprint(prepared)).ok() ||
        fits_without_spills(prepared, input_order(*prepared.kernel))) {
      break;
    }
    ASSIGN_OR_RETURN(prepared, apply_passes(bound, original, *narrower, options.passes));
  }
  if (prepared.keep_registers && prepared.preserved == Preserved::OnlyOrder)
    return error("it cannot keep its registers under this cap, or after these passes");
  return prepared;
}

absl::StatusOr<PreparedKernel> with_kernel(PreparedKernel prepared, Kernel kernel) {
  if (!std::ranges::equal(kernel.parameters, prepared.kernel->parameters, {}, &Parameter::offset,
                          &Parameter::offset)) {
    return error("the kernel came back with other parameters");
  }
  auto [stripped, allocated] =
      split_input(std::move(kernel), prepared.assume_noalias, prepared.keep_registers);
  prepared.allocated = std::move(allocated);
  prepared.slice = nullptr;
  ASSIGN_OR_RETURN(prepared.kernel, legalized(std::move(stripped), *prepared.target));
  if (prepared.allocated) {  // It was compiled from the file, which no pass has changed.
    prepared.pass_reports.clear();
    prepared.before_passes = nullptr;
    prepared.launch.hints.clear();  // They name instructions of the other code.
  }
  prepared.preserved = find_preserved(prepared);
  return prepared;
}

absl::StatusOr<ProfiledKernel> profile_kernel(PreparedKernel prepared,
                                              std::weak_ptr<TraceCache> traces) {
  RETURN_IF_ERROR(check_opcodes(*prepared.kernel));
  const double start = thread_cpu_us();
  ASSIGN_OR_RETURN(prepared.slice, catch_failure([&] { return slice_of(prepared); }));
  ASSIGN_OR_RETURN(LaunchProfile profile,
                   profile_launch(prepared.slice, *prepared.target, prepared.launch));
  profile.traces = std::move(traces);
  return ProfiledKernel{std::move(prepared), std::move(profile), thread_cpu_us() - start};
}

SchedProblem sched_problem(const PreparedKernel& prepared, CostOracle* oracle) {
  const Footprint group = least_footprint(prepared);
  return {*prepared.kernel,
          *prepared.target,
          prepared.register_cap,
          group.threads,
          group.shared_bytes,
          prepared.launch.seed,
          oracle};
}

bool fits_without_spills(const PreparedKernel& prepared, const Order& order) {
  if (prepared.keep_registers) return true;
  const absl::StatusOr<Program> program =
      allocate_registers(*prepared.kernel, order, *prepared.target, prepared.register_cap);
  return program.ok() &&
         std::ranges::count(program->code.instructions, Opcode::Spill, &Instruction::opcode) == 0;
}

Program vendor_program(const PreparedKernel& prepared) {
  return allocated_program(*prepared.allocated, *prepared.target, Waits::Keep);
}

absl::Status check_vendor_program(const PreparedKernel& prepared, const Program& program) {
  return check_program(*prepared.kernel, program, *prepared.target, prepared.register_cap,
                       Author::Vendor);
}

}  // namespace bench_sched
