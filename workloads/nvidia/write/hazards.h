// What written code must do beyond the model's rules, since a real GPU is to run it.
//
// Each pass first studies the compiler's own code. Where a rule is known, it is applied. Where it
// is not, the new code leaves two instructions no closer together than the compiler did.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string>
#include <vector>

#include "workloads/code_writer.h"
#include "workloads/nvidia/write/draft.h"

namespace bench_sched::sass {

// What a pass does with a hazard that it finds.
enum class Response : uint8_t {
  Learn,   // In the compiler's code: notes that it does no harm.
  Mend,    // In a scheduler's order: adds a wait or a stall.
  Refuse,  // In a user's listing: fail()s.
};

// Two instructions, as the key of a table.
constexpr uint64_t pair_key(InstId first, InstId second) {
  return uint64_t{first.index} << 32 | second.index;
}

// counters.cc: the results and the sources that a counter guards.
class CounterRules {
 public:
  CounterRules(Draft& draft, const Target& target);

  // Keeps the counters that the draft's instructions raise where it can, and finds all the waits.
  void mend();
  void check();

 private:
  class Flow;

  Draft& draft_;
  const Target& target_;
  IndexVector<InstId, bool> is_late_;
  // The accesses that the compiler leaves unfinished at an instruction that might care.
  absl::flat_hash_set<uint64_t> harmless_;
  // What does not depend on the order is worked out once for each such pair.
  enum class Need : uint8_t { None, Perhaps, Surely };
  struct Relation {
    Need need;
    bool shares_queue;
    bool stays_behind;
  };
  absl::flat_hash_map<uint64_t, Relation> relations_;
};

// distances.cc: the cycles that stall counts must put between two instructions.
class DistanceRules {
 public:
  // Two instructions that are too close, although all between them stall as long as they can.
  struct Crowded {
    InstId first;
    InstId second;
  };

  DistanceRules(Draft& draft, const Target& target);

  // Finds all the stall counts.
  std::vector<Crowded> mend();
  void check();

 private:
  class Walk;

  Draft& draft_;
  const Target& target_;
  absl::flat_hash_map<uint64_t, int> compiled_;  // The least over all paths.
  absl::flat_hash_map<uint64_t, int> needed_;  // In new code, with no write of its results between.
  int between_products_;                       // The least that the compiler leaves.
  int horizon_ = 0;                            // No distance is longer.
};

// latencies.cc: a distance that is enough on every architecture, or 0 if any will do. It is never
// above longest_distance().
int safe_distance(const Draft& draft, const Target& target, InstId first, InstId second,
                  const RegisterSet& overwritten_between);
int longest_distance(const Draft& draft, const Target& target, InstId first);

// reuse.cc: sets the reuse flags and the yields, once the stall counts are final.
void choose_hints(Draft& draft, const Target& target);
// The flags that are right for the instruction at this place, as bits of the encoding's operands.
unsigned safe_reuse(const Draft& draft, const Target& target, BlockId block, size_t place);
// The same flags, as bits of the instruction's sources.
unsigned reused_sources(const Draft& draft, InstId id);
// The flags that the text has; none if it has one that we cannot encode.
std::optional<unsigned> printed_reuse(const Line& line);
// The operands with these flags and no others.
std::string operands_with_reuse(const Line& line, unsigned reuse);

// reorder.cc: gives the draft's open blocks a program's order, as far as they can have it, and new
// control bits. One follower may follow many programs, one after another.
class ProgramFollower {
 public:
  ProgramFollower(Draft& draft, const Target& target)
      : draft_(draft), target_(target), counters_(draft, target), distances_(draft, target) {}
  void follow(const Program& program);

 private:
  Draft& draft_;
  const Target& target_;
  CounterRules counters_;
  DistanceRules distances_;
};

// rehearsal.cc: as in CodeWriter. The draft must be that of `allocated`.
Rehearsal make_rehearsal(Draft draft, const Target& target);

// The first instruction of the run that leaves another value in a register than the compiler's
// order does, if there is one. Code that the model does not see may read any of them.
InstId changed_last_write(const Draft& draft, BlockId block, size_t first, size_t end);

// edits.cc: whether a user's listing of a function differs from it. Fails if it cannot be read.
bool is_edited(const Function& own, const Function& listed);
// Gives the draft the order and the control bits of such a listing of its function, or fail()s.
void follow_listing(Draft& draft, const Function& edited, string_view file, const Target& target);

}  // namespace bench_sched::sass
