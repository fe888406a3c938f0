#include "pipeline/backends/scheduler_function.h"

#include <algorithm>

#include "pipeline/backends/oracle.h"
#include "schedulers/search/search.h"
#include "support/clock.h"

namespace bench_sched {
namespace {

class FunctionBackend : public SchedulerBackend {
 public:
  FunctionBackend(ChosenScheduler scheduler, std::unique_ptr<const Llc> llc)
      : SchedulerBackend(std::move(scheduler)), llc_(std::move(llc)) {}

  bool needs_profile() const override { return chosen().scheduler.name == kSearchScheduler; }
  bool reallocates() const override { return chosen().key() != "source"; }
  bool is_self_contained() const override {
    return llc_ == nullptr &&
           std::ranges::count(builtin_schedulers(), chosen().scheduler.name, &Scheduler::name) > 0;
  }

 private:
  absl::StatusOr<SchedResult> schedule(const SharedKernel& kernel, const SchedContext& context,
                                       Result& row) const override {
    if (llc_ != nullptr) {
      RETURN_IF_ERROR(context.tools->mir.status());
      row.llc_version = llc_->version().value_or("");
    }
    const PreparedKernel& prepared = *kernel.prepared;
    const std::unique_ptr<CostOracle> oracle = make_cost_oracle(kernel, context, llc_.get());
    const double start = thread_cpu_us();
    ASSIGN_OR_RETURN(Schedule made, chosen().run(sched_problem(prepared, oracle.get())));
    row.schedule_us = thread_cpu_us() - start;
    // `source` promises a vendor's code unchanged, so its row says where that was not possible.
    if (!reallocates() && prepared.allocated && prepared.preserved != Preserved::Everything) {
      note_pass(prepared.preserved == Preserved::OnlyOrder ? "new-registers" : "new-waits", row);
    }
    return SchedResult{kernel, std::move(made)};
  }

  const std::unique_ptr<const Llc> llc_;  // For the oracle; mostly null.
};

}  // namespace

absl::StatusOr<std::shared_ptr<const SchedulerBackend>> function_backend(ChosenScheduler scheduler,
                                                                         const LlcOptions& llc) {
  const Options& options = scheduler.options;
  const bool asks_llc =
      scheduler.scheduler.name == kSearchScheduler && options.text("judge") == kLlcScheduler;
  return std::make_shared<const FunctionBackend>(
      std::move(scheduler), asks_llc ? std::make_unique<const Llc>(llc) : nullptr);
}

}  // namespace bench_sched
