// Gives each instruction of a loop a time, such that an iteration can start every `interval`
// cycles.
#pragma once

#include <optional>
#include <vector>

#include "transforms/passes/modulo/loop_graph.h"

namespace bench_sched::modulo {

struct ModuloSchedule {
  int interval = 0;
  std::vector<int> times;  // For each node, from the start of its iteration.
  int stages = 0;
  // The copies of the loop with which no value is written again before its last read, so that
  // none has to be moved: Lam's modulo variable expansion.
  int copies = 0;
  PerFile<int> live;      // The most results of the loop's instructions that are live at once.
  bool overlaps = false;  // Some instruction waits for a later iteration to start.

  int stage(size_t node) const { return times[node] / interval; }
};

// An iteration issues its slow loads as early as it can, or spreads them over the interval, which
// needs fewer registers.
enum class Pacing : uint8_t { Burst, Spread };

// Returns nothing if it finds no schedule with this interval and at most so many stages.
std::optional<ModuloSchedule> schedule_at(const LoopGraph& graph, int interval, int most_stages,
                                          Pacing pacing);

}  // namespace bench_sched::modulo
