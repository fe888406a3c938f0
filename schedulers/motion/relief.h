// Moves instructions between blocks so that fewer values live through the blocks where registers
// are short. The rules are in docs/moves.md.
#pragma once

#include <cstdint>
#include <optional>

#include "schedulers/motion/mover.h"

namespace bench_sched {

struct ReliefOptions {
  int limit = 0;  // A block is crowded while more lane registers than this are live in it.
  bool sink = true;
  bool hoist = true;
  bool recompute = true;
  bool into_loops = false;  // Whether an instruction may come to run on every trip of a loop.
  bool loads = true;
  int depth = 3;   // How many instructions may go along with one, in a chain of its sources.
  int copies = 8;  // The most blocks in which a value is computed again.
  // Whether a source that several instructions read counts in shares, as if all of them would move.
  bool shares = true;
  int rounds = 3;

  // For `search`: only this block counts as crowded, and each move is tried by chance.
  BlockId only;
  uint32_t percent = 100;
  uint64_t seed = 0;
};

// The most lane registers that are live at once in each block, in the kernel's own order.
IndexVector<BlockId, int> find_block_peaks(const Kernel& kernel);

void relieve_crowded_blocks(CodeMover& mover, const ReliefOptions& options);

}  // namespace bench_sched
