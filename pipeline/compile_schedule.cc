#include "pipeline/compile_schedule.h"

#include <algorithm>

#include "codegen/allocated_code.h"
#include "codegen/check/checker.h"
#include "codegen/compile.h"
#include "pipeline/issue_hints.h"
#include "pipeline/written_code.h"
#include "schedulers/registry.h"
#include "support/math.h"

namespace bench_sched {
namespace {

// Recognises our own spill code, and what the vendor's compiler has left in its code.
bool is_spill_code(const Kernel& code, const Instruction& inst) {
  if (inst.opcode == Opcode::Spill || inst.opcode == Opcode::Fill) return true;
  if (inst.accesses.empty()) return false;
  const MemoryAccess& access = inst.accesses.front();
  return access.space == Space::Private && access.object.valid() &&
         code.objects[access.object].name == kSpillObject;
}

absl::Status refusal(const absl::Status& status, string_view what, ErrorKind kind) {
  return with_kind(with_note(status, absl::StrCat(" (the checker refused ", what, ")")), kind);
}

Program in_own_registers(const PreparedKernel& prepared, Order order) {
  Program program = allocated_program(*prepared.allocated, *prepared.target, Waits::Drop);
  for (std::vector<InstId>& block : order)
    std::erase_if(block, [&](InstId id) { return program.code[id].opcode == Opcode::Phi; });
  program.code = reordered(std::move(program.code), order);
  return program;
}

}  // namespace

absl::StatusOr<Schedule> check_schedule(const PreparedKernel& prepared, Schedule schedule,
                                        string_view author) {
  const bool is_ours =
      std::ranges::count(builtin_schedulers(), choice_name(author), &Scheduler::name) > 0;
  const ErrorKind kind = is_ours ? ErrorKind::Bug : ErrorKind::Tool;
  std::optional<Kernel> moved;
  if (!schedule.moves.empty()) {
    absl::StatusOr<Kernel> checked =
        prepared.keep_registers || schedule.keep_allocation
            ? error("code that keeps its registers can be reordered only within its blocks")
            : check_moves(*prepared.kernel, schedule.moves);
    RETURN_IF_ERROR(refusal(checked.status(), absl::StrCat("a move from ", author), kind));
    moved = *std::move(checked);
  }
  RETURN_IF_ERROR(refusal(check_order(moved ? *moved : *prepared.kernel, schedule.order),
                          absl::StrCat("the order from ", author), kind));
  if (prepared.keep_registers) schedule.register_cap.reset();
  schedule.register_cap =
      std::min(prepared.register_cap, schedule.register_cap.value_or(prepared.register_cap));
  schedule.keep_allocation &= prepared.preserved != Preserved::OnlyOrder;
  return schedule;
}

bool runs_unchanged(const PreparedKernel& prepared, const Schedule& schedule,
                    const std::optional<PostRaScheduler>& post_ra) {
  return schedule.keep_allocation && prepared.preserved == Preserved::Everything && !post_ra;
}

absl::StatusOr<Program> compile_unwritten(const PreparedKernel& prepared, const Schedule& schedule,
                                          const std::optional<PostRaScheduler>& post_ra) {
  const int cap = *schedule.register_cap;
  if (runs_unchanged(prepared, schedule, post_ra)) return vendor_program(prepared);
  std::optional<Kernel> moved;
  if (!schedule.moves.empty()) moved = with_moves(*prepared.kernel, schedule.moves);
  const Kernel& kernel = moved ? *moved : *prepared.kernel;
  ASSIGN_OR_RETURN(Program program,
                   schedule.keep_allocation || prepared.keep_registers
                       ? in_own_registers(prepared, schedule.order)
                       : allocate_registers(kernel, schedule.order, *prepared.target, cap));
  if (post_ra) {
    ASSIGN_OR_RETURN(const Order order, post_ra->schedule(program.code, *prepared.target));
    program.code = reordered(std::move(program.code), order);
  }
  add_waits_and_hints(program, kernel, *prepared.target, schedule.hints);
  const Author author = prepared.keep_registers ? Author::Writer : Author::Allocator;
  RETURN_IF_ERROR(refusal(check_program(kernel, program, *prepared.target, cap, author),
                          "the allocated program", ErrorKind::Bug));
  return program;
}

absl::StatusOr<Program> compile_schedule(const PreparedKernel& prepared, const Schedule& schedule,
                                         const std::optional<PostRaScheduler>& post_ra) {
  ASSIGN_OR_RETURN(Program program, compile_unwritten(prepared, schedule, post_ra));
  if (runs_unchanged(prepared, schedule, post_ra)) return program;
  return as_written(prepared, std::move(program));
}

int spilled_words(const Kernel& code, const Instruction& inst) {
  return is_spill_code(code, inst) ? ceil_div(inst.accesses.front().size, 4) : 0;
}

}  // namespace bench_sched
