// A kernel's machine code while it gets a new order and new control bits.
//
// The code keeps its size. A pinned instruction keeps its address, and the others change places
// only within a *run*: the instructions of a block between two pinned ones. So every label and
// every branch stays right.
#pragma once

#include <absl/types/span.h>

#include <bitset>
#include <utility>
#include <vector>

#include "ir/analysis/cfg.h"
#include "ir/program.h"
#include "targets/target.h"
#include "workloads/nvidia/sass/module.h"

namespace bench_sched::sass {

// A bit for each register of each file.
using RegisterSet = std::bitset<384>;
size_t register_bit(RegFile file, size_t unit);
const RegisterSet& registers_of(RegFile file);

// An access to shared memory that may be volatile keeps its place among the others by this
// sched_barrier_mask, which does not pin it.
inline constexpr ClassSet kVolatileMask = class_bit(TimingClass::Shared);

// How much we know of what an instruction depends on.
enum class Role : uint8_t {
  Arithmetic,  // Nothing but its registers.
  Memory,      // Its registers and the order of accesses.
  Transfer,    // It ends its block.
  Special,     // State that the model lacks, so it keeps the compiler's stall count and counters.
  Opaque,      // The same, and it may touch any register: an unknown opcode, or an unknown callee.
};

// One instruction.
struct Step {
  const Line* line = nullptr;  // Null if the importer made it up.
  Role role = Role::Arithmetic;
  bool pinned = false;
  // It keeps its control bits too, as when it runs for several calls or for several kernels.
  bool frozen = false;
  RegisterSet reads;
  RegisterSet writes;
  // With the registers that the IR lacks, such as a return address.
  RegisterSet may_read;
  RegisterSet may_write;
  Control compiled;
  Control control;               // Its `reuse` goes by the operands of the encoding.
  bool keeps_reuse = false;      // It has the compiler's flags instead.
  CounterMask listed_waits = 0;  // Those among the operands of a DEPBAR.
};

using StepOrder = IndexVector<BlockId, std::vector<InstId>>;

struct Draft {
  // `allocated` was imported from `function`. `named` has the instructions that something outside
  // the text refers to, and may be empty. The draft starts as the text has it.
  Draft(const Module& module, const Function& function, const std::vector<bool>& named,
        const Kernel& allocated);

  // The run that holds this place of the block, as its first place and the one after its last.
  std::pair<size_t, size_t> run_around(BlockId block, size_t place) const;
  bool opposite_guards(InstId first, InstId second) const;
  template <typename... Parts>
  [[noreturn]] void refuse(InstId id, const Parts&... parts) const {
    code.refuse(id, parts...);
  }

  const int architecture;  // As the module has it.
  const Function& function;
  Kernel code;  // Each register is one value.
  IndexVector<InstId, Step> steps;
  const Cfg cfg;
  std::vector<BlockId> open_blocks;  // Those that get new control bits, in the order of `cfg`.
  StepOrder order;
  StepOrder compiled_order;
};

// Whether the line is a BSSY whose label we can reach from another address.
bool is_movable_bssy(const Function& function, const Line& line);

bool is_any_of(string_view name, std::initializer_list<string_view> names);

}  // namespace bench_sched::sass
