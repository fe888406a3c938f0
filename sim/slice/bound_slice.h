// A slice bound to a launch: all that the traces of its waves have in common.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "ir/launch.h"
#include "sim/slice/overrides.h"
#include "sim/slice/slice.h"
#include "sim/trace/lanes.h"
#include "targets/target.h"

namespace bench_sched {

// An object's address. Buffers that the launch places are far from each other and from variables.
uint64_t object_base(const Kernel& kernel, ObjectId object);

// What a pointer parameter holds unless the user gives it.
uint64_t pointer_argument(const Kernel& kernel, size_t parameter);

// The arrivals of a phase, by an mbarrier's address with its group's rank.
using ArrivalCounts = std::map<uint32_t, int32_t>;

class BoundSlice {
 public:
  BoundSlice(std::shared_ptr<const Slice> slice, const Target& target, Launch launch);

  const Slice& slice() const { return *slice_; }
  const Kernel& kernel() const { return slice_->kernel; }
  const Target& target() const { return target_; }
  const Launch& launch() const { return launch_; }
  const std::vector<LaneValues>& constants() const { return constants_; }
  int waves_per_group() const;
  // Whether an address in shared memory says which group of its cluster it lies in.
  bool names_ranks() const { return names_ranks_; }

  // The waves of a group that take numbers from counters of work, in order. At first it is all.
  const std::vector<int>& counter_takers() const { return counter_takers_; }
  void set_counter_takers(std::vector<int> waves) { counter_takers_ = std::move(waves); }

  // These serve where a kernel's own counts are guessed.
  const ArrivalCounts& default_arrivals() const { return default_arrivals_; }
  void set_default_arrivals(ArrivalCounts counts) { default_arrivals_ = std::move(counts); }
  // Whether an unknown tensor map takes the shape of the nearest one, as the row then says.
  bool borrows_maps() const { return borrows_maps_; }
  void borrow_maps() { borrows_maps_ = true; }

  uint64_t base(ObjectId object) const { return object.valid() ? bases_[object] : 0; }
  // The word at an address of an object whose contents are known.
  std::optional<uint32_t> word_at(ObjectId object, uint64_t address) const;
  // The kernel may have overwritten contents that the user gave, so those are then only a guess.
  TaintFlags taint_of_contents(ObjectId object) const;
  // Null unless the user has said how the block's branch goes.
  const BranchOverride* override_of(BlockId block) const {
    return overrides_.empty() ? nullptr : &overrides_[block];
  }

 private:
  void bind_contents();
  void fold(const SliceOp& op);
  LaneValues bind(ConstantWord word) const;
  std::optional<LaneValues> bind_parameter(ConstantWord place) const;

  std::shared_ptr<const Slice> slice_;
  const Target& target_;
  Launch launch_;
  IndexVector<ObjectId, uint64_t> bases_;
  std::vector<LaneValues> constants_;
  std::vector<int> counter_takers_;
  ArrivalCounts default_arrivals_;
  bool borrows_maps_ = false;
  bool names_ranks_;
  IndexVector<BlockId, BranchOverride> overrides_;
  IndexVector<ObjectId, const DataFile*> files_;  // Null for most.
  IndexVector<ObjectId, bool> written_;
};

}  // namespace bench_sched
