// The one interface to whatever orders a kernel: a heuristic, search, a plug-in, an external
// program, llc or ptxas. The implementations are in backends/.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "pipeline/prepared_kernel.h"
#include "pipeline/target_cache.h"
#include "reports/results/result.h"
#include "schedulers/post_ra/post_ra.h"
#include "schedulers/registry.h"
#include "support/memo.h"

namespace bench_sched {

// A prepared kernel, with its profile if it is to be simulated.
struct SharedKernel {
  SharedKernel() = default;
  explicit SharedKernel(PreparedKernel kernel)
      : prepared(std::make_shared<const PreparedKernel>(std::move(kernel))) {}
  explicit SharedKernel(ProfiledKernel kernel)
      : profiled(std::make_shared<const ProfiledKernel>(std::move(kernel))), prepared(profiled) {}

  std::shared_ptr<const ProfiledKernel> profiled;  // Null, or the same object as `prepared`.
  std::shared_ptr<const PreparedKernel> prepared;
};

// Shares `replacement`, with a profile if `original` has one. `row` then gets its assumptions, and
// says whether it does other work.
absl::StatusOr<SharedKernel> share_like(const SharedKernel& original, PreparedKernel replacement,
                                        Result& row);

// llc and ptxas compile whole files, so the kernels of a workload share their output.
struct ToolOutputCache {
  explicit ToolOutputCache(
      const std::filesystem::path& file = {},
      absl::StatusOr<std::string> machine_ir =
          error("llc and --as=mir need LLVM's machine IR, in a .mir file, or LLVM IR"),
      std::string llvm_ir = "")
      : path(file.string()), mir(std::move(machine_ir)), ir(std::move(llvm_ir)) {}

  const std::string path;                 // Empty for a built-in workload.
  const absl::StatusOr<std::string> mir;  // An error unless it is machine IR.
  const std::string ir;                   // As text, if `mir` was compiled from LLVM IR.
  Memo<std::string, absl::StatusOr<std::string>> ptx;       // For each architecture.
  Memo<std::string, absl::StatusOr<std::string>> compiled;  // For each run of a tool.
  // Only if the code keeps its registers.
  absl::StatusOr<std::shared_ptr<const CodeWriter>> writer = nullptr;
};

// What a backend needs to know besides the kernel.
struct SchedContext {
  // Where the kernel's target came from. Search loads variants of it, to test a gain against noise.
  TargetCache& targets;
  std::shared_ptr<ToolOutputCache> tools = std::make_shared<ToolOutputCache>();
  std::optional<PostRaScheduler> post_ra;
  Fidelity fidelity;  // With which the result will be simulated.
};

class SchedulerBackend;

// A kernel and its checked schedule. The kernel differs from the input if the backend did more than
// a Schedule can say.
struct SchedResult : SharedKernel {
  Schedule schedule;
  const std::string* rewritten_mir = nullptr;  // The whole file, in `tools`, if llc did more.
  const SchedulerBackend* backend = nullptr;
  std::shared_ptr<ToolOutputCache> tools;
  std::optional<PostRaScheduler> post_ra;
};

// A backend must be thread-safe.
class SchedulerBackend {
 public:
  explicit SchedulerBackend(ChosenScheduler chosen) : chosen_(std::move(chosen)) {}
  virtual ~SchedulerBackend() = default;

  const ChosenScheduler& chosen() const { return chosen_; }

  // Also fills in the columns of `row` that describe the backend, up to the first error.
  absl::StatusOr<SchedResult> run(const SharedKernel& kernel, const SchedContext& context,
                                  Result& row) const;

  // Whether it simulates, and so needs a profiled kernel.
  virtual bool needs_profile() const { return false; }
  // Whether it gives a vendor's machine code our registers and waits.
  virtual bool reallocates() const { return false; }
  // Whether it runs no code from outside this program, so that its rows may be cached.
  virtual bool is_self_contained() const { return false; }

 private:
  // Called by run(), which then checks the order and sets the members after `rewritten_mir`.
  virtual absl::StatusOr<SchedResult> schedule(const SharedKernel& kernel,
                                               const SchedContext& context, Result& row) const = 0;

  ChosenScheduler chosen_;
};

// Adds a word to the `passes` column, for a change that a backend made to the code.
void note_pass(string_view name, Result& row);

}  // namespace bench_sched
