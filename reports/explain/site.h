// How explanations name an instruction.
#pragma once

#include <string>

namespace bench_sched {

// An instruction, as its author would look for it.
struct Site {
  std::string name;       // Its mnemonic in the input.
  int line = 0;           // In the input; 0 if not known.
  std::string source;     // "file:line" of what the input was compiled from; empty if not known.
  int number = -1;        // Among the imported instructions, for kernels that have no lines.
  bool fallback = false;  // It has no timing of its own.
};

}  // namespace bench_sched
