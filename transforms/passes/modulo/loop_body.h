// An innermost loop as the straight line of code that modulo scheduling works on.
#pragma once

#include <vector>

#include "ir/analysis/cfg.h"
#include "ir/analysis/divergence.h"
#include "ir/analysis/liveness.h"
#include "ir/kernel.h"
#include "transforms/optimize.h"

namespace bench_sched::modulo {

// What is known of the whole kernel, which must not change meanwhile but for new values.
struct KernelFacts {
  explicit KernelFacts(const Kernel& kernel);

  const Cfg cfg;
  const IndexVector<ValueId, Definition> definitions;
  const Divergence divergence;
  IndexVector<ValueId, bool> steers;   // A branch, or an access's address or guard, depends on it.
  IndexVector<ValueId, bool> escapes;  // It is read outside the loop that defines it.
};

// A phi of the header.
struct Carried {
  ValueId value;
  ValueId next;  // What it becomes in the next iteration. It is in the same register file.
};

// An iteration runs `code` up to `before_test`, then the exit branch, and the rest if it stays.
struct LoopBody {
  LoopId loop;
  BlockId exiting;  // The block whose branch leaves the loop.
  BlockId after;    // The block that it leaves for.
  std::vector<Carried> carried;
  std::vector<Instruction> code;
  size_t before_test = 0;
  bool first_stays = false;  // The exit branch is taken by the lanes that stay.
  bool jumps = false;        // A jump leads back to the header.
  bool divergent = false;    // The lanes of a wave may leave in different iterations.
  int flattened = 0;         // The branches that became guards and selects.
};

// The block with the loop's only exit. An error says why the loop has no such block.
absl::StatusOr<BlockId> find_exiting_block(const Kernel& kernel, const Cfg& cfg, LoopId loop);

// Whether the results are guessed anew each time that a wave runs the instruction, and decide a
// branch or an address. Running it more often would change what the wave does.
bool steers_by_guess(const KernelFacts& facts, const Instruction& inst);

// If-converts the loop's inner branches, unless they have over `most_conditional` instructions or
// one is in `kept`. It only adds values to the kernel. An error says why the loop does not suit.
absl::StatusOr<LoopBody> straighten(Kernel& kernel, const KernelFacts& facts, LoopId loop,
                                    const Origins& kept, int64_t most_conditional);

}  // namespace bench_sched::modulo
