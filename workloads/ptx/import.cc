#include "workloads/ptx/import.h"

#include <algorithm>
#include <utility>

#include "ir/finalize.h"
#include "ir/ssa.h"
#include "transforms/lowering/addresses.h"
#include "transforms/mem2reg.h"
#include "transforms/optimize.h"
#include "transforms/rewriter.h"
#include "workloads/ptx/lower.h"
#include "workloads/ptx/parser.h"
#include "workloads/ptx/passes.h"

namespace bench_sched {
namespace ptx {
namespace {

void clean(Kernel& kernel) {
  fold(kernel);
  propagate_copies(kernel);
  remove_dead_code(kernel);
}

void simplify_branches(Kernel& kernel) {
  clean(kernel);
  simplify_cfg(kernel);
  clean(kernel);
}

void simplify_arithmetic(Kernel& kernel) {
  fuse_wide_sums(kernel);
  remove_dead_code(kernel);
  eliminate_common_subexpressions(kernel);
  clean(kernel);
  narrow(kernel);
  clean(kernel);
  fold_offsets(kernel);
  clean(kernel);
  eliminate_common_subexpressions(kernel);
  clean(kernel);
}

// Each step may enable the others: an `if` becomes short once its inner `if` is converted, a loop
// without branches can be unrolled, and an unrolled loop indexes its arrays by constants.
void restructure(Kernel& kernel, Notes& notes) {
  constexpr int kRoundLimit = 4;
  for (int round = 0; round < kRoundLimit; ++round) {
    bool changed = false;
    const auto note = [&](bool step_changed) {
      if (step_changed) simplify_branches(kernel);
      changed |= step_changed;
    };
    note(promote_private(kernel));
    note(predicate_branches(kernel));
    note(unroll_counted_loops(kernel, notes));
    if (!changed) break;
    simplify_arithmetic(kernel);
  }
  constexpr size_t kSelectLimit = 32;  // Observed in ptxas 13.0.
  if (promote_private(kernel, kSelectLimit)) {
    clean(kernel);
    simplify_arithmetic(kernel);
  }
  for (Instruction& inst : kernel.instructions) {
    if (inst.opcode == Opcode::Nop) erase(inst);
  }
}

// Every kernel that ptxas compiles sets a stack pointer, whose register stays reserved even without
// a stack. A kernel that accesses global memory also loads a descriptor.
void add_prologue(Kernel& kernel) {
  // The pointer overwrites an input, so that no schedule can free its register. The register is
  // always R1, so no tuple can use the first aligned pair or quad.
  const Value r1{.constraint = {RegConstraint::Kind::Register, 1}};
  const ValueId unset = kernel.values.add(r1);
  const ValueId pointer = kernel.values.add(r1);
  std::vector<InstId> prologue = {
      kernel.instructions.add({.opcode = Opcode::Input, .results = {unset}}),
      kernel.instructions.add({.opcode = Opcode::OtherInt,
                               .results = {pointer},
                               .sources = {unset},
                               .spelling = "stack pointer"})};
  const auto is_global = [](const Instruction& inst) {
    return !inst.accesses.empty() && has_wide_addresses(inst.accesses[0].space);
  };
  if (std::ranges::any_of(kernel.instructions, is_global)) {
    prologue.push_back(
        kernel.instructions.add({.opcode = Opcode::Nop, .spelling = "memory descriptor"}));
  }
  std::vector<InstId>& entry = kernel[kEntry].instructions;
  entry.insert(entry.begin(), prologue.begin(), prologue.end());
  for (Instruction& inst : kernel.instructions) {
    if (inst.opcode == Opcode::Exit) inst.sources = {pointer};
  }
}

Kernel translate(const Module& module, const Function& entry) {
  auto [kernel, notes] = lower(module, entry);
  to_ssa(kernel);
  resolve_pointers(kernel, notes);
  simplify_branches(kernel);
  simplify_arithmetic(kernel);
  resolve_tensor_memory(kernel);
  find_grid_barriers(kernel);
  restructure(kernel, notes);

  widen_accesses(kernel);
  trim_images(kernel);
  combine(kernel, notes.contractable);
  remove_dead_code(kernel);
  find_float_parameters(kernel);
  absorb_selects(kernel);
  remove_dead_code(kernel);
  use_uniform_registers(kernel);
  encode_constants(kernel);
  hold_factors(kernel);
  remove_dead_code(kernel);
  add_convergence_barriers(kernel);
  add_prologue(kernel);
  lay_out_blocks(kernel);
  return value_or_fail(finalize(std::move(kernel)));
}

}  // namespace
}  // namespace ptx

absl::StatusOr<std::vector<ImportedKernel>> import_ptx(string_view text, string_view file) {
  const ptx::Module module = ptx::parse(text, file);
  std::vector<ImportedKernel> kernels;
  for (const ptx::Function& function : module.functions) {
    if (!function.is_kernel || !function.defined) continue;
    kernels.push_back(
        {function.name, catch_failure([&] { return ptx::translate(module, function); })});
  }
  if (kernels.empty()) {
    return module.status.ok() ? error_at({file}, "the module has no kernel (.entry)")
                              : module.status;
  }
  if (!module.status.ok()) kernels.push_back({"", module.status});
  return kernels;
}

}  // namespace bench_sched
