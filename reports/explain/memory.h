// The bytes that a launch moves, by level and by instruction.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/instruction.h"
#include "reports/explain/site.h"

namespace bench_sched {

// Each figure is that of the whole launch.
struct MemoryFacts {
  // The bytes that are read from a cache, in whole sectors.
  struct Reads {
    double asked = 0;
    double missed = 0;

    std::optional<double> hit_rate() const;
  };
  struct Traffic {
    double bytes = 0;          // That the lanes ask for.
    std::vector<Reads> reads;  // For each of `levels`.
    double dram_bytes = 0;     // Read and written.
    double passes = 0;         // Over the banks of shared memory.
    double conflicts = 0;      // The passes beyond those that the bytes need.
    double busy = 0;           // Cycles of a core's paths, which rank the instructions.

    void add(const Traffic& other);
    // 1 without conflicts, and 4 for four-way ones.
    std::optional<double> ways() const;
  };
  struct Access {
    InstId inst;  // In the program.
    Site site;
    Traffic traffic;
  };

  std::vector<std::string> levels;  // The caches, from L1 on.
  Traffic total;
  std::vector<Access> accesses;  // The busiest first.
};

// "L1 12.0 MB read, 40.0% hits; ...".
std::string levels_text(const MemoryFacts& memory);
// The busiest instructions. Those with one name and source line share a row.
std::string access_table(const MemoryFacts& memory);

}  // namespace bench_sched
