// LLVM's machine IR for AMD GPUs, from just before or after its scheduler: read, and written back
// in another order. `file` names the text in messages.
#pragma once

#include <absl/types/span.h>

#include <string>
#include <variant>
#include <vector>

#include "ir/code_motion.h"
#include "ir/kernel.h"
#include "ir/order.h"

namespace bench_sched {

inline constexpr char kMirExtension[] = ".mir";

// Every kernel and shader of the file, finalized (ir/finalize.h); if it has none, every function.
absl::StatusOr<std::vector<ImportedKernel>> import_mir(string_view text, string_view file);

// A kernel that was imported from the text, with moves and an order that the checker accepts.
struct ScheduledKernel {
  const Kernel* kernel = nullptr;
  const Order* order = nullptr;  // Of the kernel after the moves.
  absl::Span<const CodeMove> moves;
};

// The same file with these kernels reordered, and with the liveness flags updated to match. Syntax
// that llc prints but cannot read is repaired in every function, even if `kernels` is empty.
absl::StatusOr<std::string> write_mir(string_view text, string_view file,
                                      absl::Span<const ScheduledKernel> kernels = {});

// Reads `rescheduled`, the file that another scheduler wrote for `kernel`, which was imported from
// `text`. If only the order within blocks changed, the result is that order, still to be checked.
// Otherwise it is a new kernel, whose instructions have the origins of their matches in the input.
absl::StatusOr<std::variant<Order, Kernel>> read_mir_schedule(string_view text,
                                                              const Kernel& kernel,
                                                              string_view rescheduled);

}  // namespace bench_sched
