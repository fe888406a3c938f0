// Memory operands, and which of the accesses that have them cannot overlap.
#pragma once

#include <vector>

#include "ir/kernel.h"
#include "workloads/mir/abi.h"

namespace bench_sched::mir {

struct MemoryOperand {
  bool ordered = false;  // Atomic or volatile.
  bool invariant = false;
  int space = kFlatSpace;
  string_view pointer;  // As Pointers names it; empty if it is not known.
  int64_t offset = 0;
  uint32_t size = 0;  // 0 if it is not known.
  string_view type;   // These three are metadata.
  string_view scopes;
  string_view avoids;
};

std::vector<MemoryOperand> parse_memory_operands(string_view text);

}  // namespace bench_sched::mir
