// What passes are told of a kernel's launch.
#pragma once

#include <memory>

#include "sim/slice/slice.h"
#include "transforms/passes/pass.h"

namespace bench_sched {

// PassContext::kept_branches.
Origins find_overridable_branches(const Kernel& kernel, const Launch& launch);

// PassContext::access_bytes, from the first trips of a few waves. May call fail().
AccessBytes sample_access_bytes(std::shared_ptr<const Slice> slice, const Target& target,
                                const Launch& launch);

// PassContext::execution_counts. May call fail().
ExecutionCounts count_executions(std::shared_ptr<const Slice> slice, const Target& target,
                                 const Launch& launch);

}  // namespace bench_sched
