// What one iteration of a loop takes, and why.
#pragma once

#include <absl/types/span.h>

#include <optional>
#include <string>
#include <vector>

#include "ir/instruction.h"
#include "reports/explain/site.h"

namespace bench_sched {

// Cycles are those of one iteration of one wave, inner loops included.
struct LoopFacts {
  // The least that an iteration could take, with as many waves in the loop.
  struct Bound {
    std::string name;  // A resource, kOwnIssue or kRecurrence.
    double cycles = 0;
  };
  // All the waits of one kind, for instructions of one name.
  struct Wait {
    std::string stall;            // Or "issue".
    std::string unit;             // The one that was busy, if one was.
    std::optional<Site> awaited;  // The one that was awaited longest.
    int others = 0;               // How many more were.
    double cycles = 0;
    double gap = 0;  // Its part of gap().
  };
  static constexpr char kOwnIssue[] = "wave's own issue";
  static constexpr char kRecurrence[] = "recurrence";

  BlockId header;
  std::vector<BlockId> blocks;
  Site first;  // Its first line in the input, with the source line that most of it comes from.
  int last_line = 0;
  int depth = 1;
  double share = 0;  // Of all waves' cycles.
  double trips = 0;  // Each time that the mean wave enters it.
  double cycles = 0;
  double instructions = 0;
  double waves = 0;                // In the loop at once on a SIMD, while any is.
  std::vector<Bound> bounds;       // The largest first. There is always one.
  std::optional<Site> recurrence;  // The slowest instruction on it.
  std::vector<Wait> waits;         // The largest part of the gap first. They sum to `cycles`.
  // The gap is measured from this one of `bounds`: the first, or a close one whose idle cycles
  // were seen one by one. If none's were, the waits have their parts in proportion.
  size_t gap_bound = 0;
  bool gap_measured = false;

  double busy(const Bound& bound) const { return bound.cycles / cycles; }
  double gap() const { return cycles - bounds[gap_bound].cycles; }
};

// "shared: ds_read_b128 (line 7) and 3 more".
std::string wait_text(const LoopFacts::Wait& wait);

// One loop, or the same loop in runs A and B. In one of those it may be null.
std::string loop_text(absl::Span<const LoopFacts* const> runs);

}  // namespace bench_sched
