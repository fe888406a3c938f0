// The tensor maps of a launch: those that the user gives, and defaults for the others.
#pragma once

#include <memory>
#include <vector>

#include "sim/slice/bound_slice.h"

namespace bench_sched {

bool is_tensor_map(const NamedValues::value_type& parameter);

// These may call fail().
std::vector<TensorMap> given_tensor_maps(const Kernel& kernel, const LaunchRequest& request);
// Gives each map that is still unknown a tile of the bytes that its barriers expect, and says so.
void add_default_tensor_maps(const std::shared_ptr<const Slice>& slice, const Target& target,
                             Launch& launch);
// Whether later groups use maps that the launch lacks, as in an array with one for each group.
bool uses_other_maps(const BoundSlice& bound);

}  // namespace bench_sched
