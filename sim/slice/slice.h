// The part of a kernel that branches and addresses depend on, as simple steps over registers.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "ir/analysis/cfg.h"
#include "ir/analysis/divergence.h"
#include "ir/kernel.h"
#include "sim/slice/access_key.h"
#include "sim/slice/data_types.h"
#include "sim/slice/loop_caps.h"

namespace bench_sched {

// Where a value of the slice is kept.
struct Slot {
  enum Pool : uint8_t {
    Constants,  // The same throughout a launch. Number 0 is zero.
    Wave,       // Lives from block to block.
    Scratch,    // Lives within a block, so all waves share it.
    Pools
  };
  uint32_t pool : 2 = Constants;
  uint32_t index : 30 = 0;
  bool operator==(const Slot&) const = default;
};

// A predicate as an instruction names it.
struct SlotPredicate {
  Slot slot;
  bool invert = true;  // So that the default, "not zero", always holds.
  bool operator==(const SlotPredicate&) const = default;
};

// How the results of an instruction that cannot be evaluated are drawn.
struct Guess {
  uint32_t expression = 0;  // As in Provenance.
  uint32_t counter = 0;     // Indexes the wave's count of draws for the instruction's origin.
  Uniformity uniformity = Uniformity::Lane;
};

struct SliceOp {
  enum class Kind : uint8_t {
    Evaluate,  // Arithmetic and compares.
    Phi,       // A source for each predecessor.
    Choose,    // The first source where `test` holds, else the second.
    Copy,
    MaskSnapshot,  // Copies the execution mask without its taint, which only a branch should see.
    Assume,        // The first source unless it is guessed, else the second.
    Mask,          // Notes that the execution mask is now `test`. Only a traced slice has it.
    Keep,          // Copies the active lanes alone: others have left a loop with an earlier value.
    Special,
    CrossLane,
    Opaque,   // Its results cannot be known.
    Barrier,  // Only in a kernel with broadcasts. Its source is its threads, or 0 for all.
    Access,   // Reads the low and high word of each address operand, or image coordinates.
  };
  // What else an access does.
  enum class Role : uint8_t {
    None,
    Counter,    // It takes numbers from a counter of work.
    Broadcast,  // It may store such a number or a message in shared memory, or load one.
    Stack,      // It may load from private memory, or store what such a load will need.
    Map,        // It publishes a tensor map.
    Async,      // It synchronises, or starts a bulk copy. `data` has its control words.
  };
  static constexpr uint32_t kNoTwin = ~0U;

  Kind kind = Kind::Opaque;
  const Instruction* inst = nullptr;
  absl::InlinedVector<Slot, 6> sources;
  absl::InlinedVector<Slot, 2> results;
  SlotPredicate test;  // The guard of an access, or of work across lanes.
  // For arithmetic without source modifiers, the neutral value of absent sources.
  const uint32_t* neutral = nullptr;
  Guess guess;
  DataTypes types;  // Of the results of an access or an opaque op.
  const MemoryAccess* access = nullptr;
  Role role = Role::None;
  BlockId decider;  // For a phi of literals: the block whose branch chooses among them.
  absl::InlinedVector<Slot, 2> data;  // What a counter adds, or a store writes.
  // An earlier access of the block whose addresses differ by `twin_distance` bytes in every lane.
  uint32_t twin = kNoTwin;
  bool spins = false;             // A load in a loop that only loads.
  bool whole_wave = false;        // A Choose for a uniform register: any lane decides for all.
  bool has_alternatives = false;  // A test of an mbarrier in a loop that any of several would end.
  bool steers = false;            // A branch or a guard may depend on it.
  int64_t twin_distance = 0;
};

struct SliceBlock {
  std::vector<SliceOp> ops;
  uint32_t instructions = 0;  // The block's machine instructions, in the slice or not.
  uint32_t accesses = 0;
  uint32_t scratch_slots = 0;
  const Instruction* branch = nullptr;  // If it has several successors.
  SlotPredicate test;
  Uniformity test_uniformity = Uniformity::Group;
  bool test_varies = false;  // It is computed inside the block's loop.
  // For each successor, which of its predecessors this block is.
  absl::InlinedVector<uint32_t, 2> arrives_as;
  const Instruction* trap = nullptr;       // The instruction in the block that aborts the launch.
  const Instruction* doomed_to = nullptr;  // One of the traps, if every path leads to a trap.
  bool leads_to_cross_lane = false;        // Some path leads to a shuffle or a vote.
  bool polls = false;                      // It tests an mbarrier.
  bool leads_to_signal = false;        // Some path leads to an arrival at one, or to a bulk copy.
  bool leads_to_group_branch = false;  // Some path leads to a branch on which groups may disagree.
  bool rare = false;                   // Doomed, or on the side that an Assume avoids.
  BlockId falls_to;                    // The successor that it reaches without a jump, if any.

  bool doomed() const { return doomed_to != nullptr; }
};

// One word of an operand that is not a value.
struct ConstantWord {
  Operand::Kind kind = Operand::Kind::Immediate;
  uint8_t bank = 0;
  uint32_t bits = 0;  // The word itself, its offset in the bank, or a Special.
  DataType type = DataType::Integer;
};

// It refers to the kernel, and depends on no launch.
struct Slice {
  // `before` is the slice of the kernel as it was before the passes. Passes must not change what a
  // launch executes, so guesses keep their values and loops their caps.
  explicit Slice(const Kernel& sliced, const Slice* before = nullptr);
  // Makes a slice with the same traces that also records every write of the execution mask. It
  // refers to `plain`.
  struct Traced {};
  Slice(const Slice& plain, Traced);

  const Kernel& unexpanded;
  std::unique_ptr<const Kernel> expanded;
  const Kernel& kernel;  // `expanded` if there is one, otherwise `unexpanded`.
  Cfg cfg;
  LoopCaps caps;
  IndexVector<BlockId, SliceBlock> blocks;
  size_t input_size = 0;  // The instructions of the kernel before it was expanded.
  absl::flat_hash_map<AccessKey, AccessSite> access_sites;
  std::vector<ConstantWord> constants;
  std::vector<SliceOp> prologue;         // Computes further constants, numbered after `constants`.
  std::vector<bool> steering_constants;  // Those that a branch or a guard may depend on.
  uint32_t wave_slots = 0;
  uint32_t scratch_slots = 0;
  uint32_t guess_counters = 0;
  bool has_counter = false;
  bool makes_maps = false;
};

}  // namespace bench_sched
