// A pass changes a kernel before it is scheduled. To add one, write a function that returns its
// Pass, in a file of this folder, and list it in pass.cc.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>

#include <functional>
#include <string>
#include <vector>

#include "ir/kernel.h"
#include "ir/program.h"
#include "support/options.h"
#include "targets/occupancy.h"
#include "targets/target.h"
#include "transforms/optimize.h"

namespace bench_sched {

// An optimisation remark: a change that a pass made, or its reason for leaving something alone.
struct PassNote {
  bool changed = false;
  std::string text;  // Without a capital or a full stop: "unrolled the loop 8 times".
  int line = 0;      // In the input file. A note on the whole kernel has neither line.
  SourceLine source_line;
};

// For notes: "1 load" or "2 loads".
inline std::string pluralize(int64_t count, const char* noun, const char* ending = "s") {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : ending);
}

// By an access's origin, the bytes of the cache sectors that one wave touches with it.
using AccessBytes = absl::flat_hash_map<uint32_t, int>;

using ExecutionCounts = absl::flat_hash_map<uint32_t, double>;

// What a pass may know besides the kernel.
struct PassContext {
  const Target& target;
  int register_cap = 0;   // On vector_footprint().
  Footprint group;        // What a group needs whatever its schedule.
  bool finished = false;  // The input was allocated code.
  // The branches that a hint or a loop's cap may decide. Without them the waves would do other
  // work.
  Origins kept_branches;
  // It lacks the accesses that the sampled waves did not reach.
  std::function<AccessBytes()> access_bytes;
  int64_t groups_per_core = 0;  // The most that the launch gives one core.
  // By an instruction's origin, how often the mean wave runs it.
  std::function<ExecutionCounts()> execution_counts;
  // Legalizes a finalized kernel, and gives it registers in its own order.
  std::function<absl::StatusOr<Program>(const Kernel&)> allocate;
};

struct Pass {
  std::string name;
  std::string summary;
  std::vector<OptionSpec> options;
  // Takes a finalized kernel that is not yet legal for the target, and returns at least one note.
  // Code that the pass cannot change is a reason to decline, not an error. The pass must keep the
  // parameters and the origins, so that the launch and the guesses stay the same. Many threads call
  // it at once.
  std::function<absl::StatusOr<std::vector<PassNote>>(Kernel&, const PassContext&, const Options&)>
      run;
};

const std::vector<Pass>& builtin_passes();

struct ChosenPass {
  const Pass* pass = nullptr;
  Options options;
};

// Reads "name:option=value".
absl::StatusOr<ChosenPass> choose_pass(string_view choice);

// The passes as the `passes` column lists them, which is also the syntax of --pass.
std::string passes_key(absl::Span<const ChosenPass> passes);

struct PassReport {
  std::string key;  // The pass, with its options.
  std::vector<PassNote> notes;
  bool changed = false;
};

// Runs the passes in order, and finalizes the kernel (ir/finalize.h) after each that changed it.
absl::StatusOr<std::vector<PassReport>> run_passes(absl::Span<const ChosenPass> passes,
                                                   const PassContext& context, Kernel& kernel);

}  // namespace bench_sched
