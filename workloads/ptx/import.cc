#include "workloads/ptx/import.h"

#include <utility>

#include "ir/finish.h"
#include "ir/simplify.h"
#include "ir/ssa.h"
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

Kernel translate(const Module& module, const Function& entry) {
  auto [kernel, notes] = lower(module, entry);
  to_ssa(kernel);
  resolve_pointers(kernel, notes);
  clean(kernel);
  simplify_control(kernel);
  clean(kernel);

  fuse_wide_sums(kernel);
  remove_dead_code(kernel);
  number_values(kernel);
  clean(kernel);
  narrow(kernel);
  clean(kernel);
  fold_offsets(kernel);
  clean(kernel);
  number_values(kernel);
  clean(kernel);

  widen_shared_loads(kernel);
  trim_images(kernel);
  combine(kernel, notes);
  remove_dead_code(kernel);
  find_float_parameters(kernel);
  encode_constants(kernel);
  remove_dead_code(kernel);
  reserve_stack_pointer(kernel);
  return value_or_fail(finish(std::move(kernel)));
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
    return module.status.ok() ? error(file, ": the module has no kernel (.entry)") : module.status;
  }
  if (!module.status.ok()) kernels.push_back({"", module.status});
  return kernels;
}

}  // namespace bench_sched
