// `explain` gets only two runs, in either sequence: two orders of one kernel, or two builds.
#include <map>
#include <set>

#include "bench/explain/blend.h"
#include "codegen/check/checker.h"
#include "pipeline/pipeline.h"
#include "support/hash.h"
#include "tests/bench/planted_causes.h"
#include "tests/helpers.h"

namespace bench_sched {
namespace {

class PlantedRuns {
 public:
  PlantedRuns(int seed, TargetCache& targets)
      : pair(plant_cause(seed)), slow(seed / kPlantedKinds % 2), targets_(targets) {
    outcomes_[1 - slow] = scheduled(pair.fast);
    if (pair.same_instructions && seed / (2 * kPlantedKinds) % 3 != 0) {
      outcomes_[slow] = outcomes_[1 - slow];
      take_order(parse_kernel(pair.slow), outcomes_[slow].scheduled);
    } else {
      outcomes_[slow] = scheduled(pair.slow);
    }
    for (Outcome& outcome : outcomes_) {
      ok_or_fail(measure(outcome.scheduled, {.latency = false}, outcome.result));
      runs.emplace_back(outcome, Fidelity());
    }
  }

  int64_t gap() const { return runs[1].result().cycles - runs[0].result().cycles; }

  const PlantedPair pair;
  const size_t slow;
  std::vector<ExplainedRun> runs;

 private:
  Outcome scheduled(const std::string& text) {
    const Target& target = *value_or_fail(targets_.load(pair.target, pair.overrides));
    const SharedKernel kernel(value_or_fail(profile_kernel(value_or_fail(
        prepare_kernel(parse_kernel(text), target, {.max_registers = pair.max_registers})))));
    Outcome outcome;
    outcome.scheduled = value_or_fail(source_->run(kernel, {targets_}, outcome.result));
    return outcome;
  }

  // What legalizing has added to an instruction has its line.
  static void take_order(const Kernel& other, SchedResult& scheduled) {
    std::map<int, InstId> places;
    for (const InstId id : other.instructions.ids()) places[other[id].line] = id;
    const Kernel& kernel = *scheduled.prepared->kernel;
    for (std::vector<InstId>& block : scheduled.schedule.order) {
      std::ranges::stable_sort(block, {}, [&](InstId id) { return places[kernel[id].line]; });
    }
    ok_or_fail(check_order(kernel, scheduled.schedule.order));
  }

  TargetCache& targets_;
  const std::shared_ptr<const SchedulerBackend> source_ =
      value_or_fail(make_backend(value_or_fail(choose_schedulers("source")).front()));
  std::array<Outcome, 2> outcomes_;
};

TEST(PlantedCauses, AreNamedFirst) {
  constexpr int kPairs = 200;
  TargetCache targets;
  std::string misses;
  int named = 0;
  std::set<std::string> kernels;
  for (int seed = 0; seed < kPairs; ++seed) {
    const absl::StatusOr<std::string> found = catch_failure([&] {
      const PlantedRuns planted(seed, targets);
      kernels.insert(planted.pair.slow);
      const std::vector<Difference::Part> parts = find_parts(planted.runs[0], planted.runs[1]);
      int64_t sum = 0;
      std::string all;
      for (const Difference::Part& part : parts) {
        sum += part.cycles;
        absl::StrAppend(&all, " ", part.cause.key, "=", part.cycles);
      }
      EXPECT_EQ(sum, planted.gap()) << seed;
      const bool right = !parts.empty() && parts[0].cause.key == planted.pair.cause &&
                         parts[0].cause.text.starts_with(planted.slow == 0 ? "A " : "B ");
      return right ? ""
                   : absl::StrCat(planted.pair.cause, " on ", planted.pair.target, " in run ",
                                  planted.slow, ", of ", planted.runs[0].result().cycles, ":", all);
    });
    ASSERT_OK(found) << seed;
    named += found->empty() ? 1 : 0;
    if (!found->empty()) absl::StrAppend(&misses, "seed ", seed, ": ", *found, "\n");
  }
  RecordProperty("named", named);
  RecordProperty("misses", misses);
  EXPECT_EQ(kernels.size(), kPairs);
  EXPECT_GE(named, 0.95 * kPairs) << misses;
}

TEST(PlantedCauses, AreUndoneByAFewMovesAndNeverByTheHarmlessOnes) {
  TargetCache targets;
  for (int seed = 0; seed < 3 * kPlantedKinds; ++seed) {
    SCOPED_TRACE(seed);
    const PlantedRuns planted(seed, targets);
    const Difference difference = find_difference(planted.runs[0], planted.runs[1]);
    if (!planted.pair.same_instructions) {
      EXPECT_TRUE(!difference.undoing || difference.undoing->moves.empty());
      // What a part has explained is not called unexplained.
      const int64_t left = difference.undoing ? difference.undoing->unexplained : 0;
      EXPECT_LT(2 * std::abs(left), std::abs(planted.gap()));
      continue;
    }
    ASSERT_TRUE(difference.undoing);
    const auto& [slower, moves, other_moves, between_blocks, other_causes, unexplained,
                 experiments] = *difference.undoing;
    EXPECT_EQ(slower, planted.slow);
    int64_t found = 0;
    for (const Difference::Undone& move : moves) {
      found += move.cycles;
      for (const Difference::Shift& shift : move.shifts)
        EXPECT_GE(shift.site.line, kFirstPlantedLine);
    }
    EXPECT_GT(double(found) / double(planted.gap()), 0.6);
    EXPECT_EQ(found + other_moves + other_causes + unexplained, planted.gap());
  }
}

TEST(OrderBlender, MakesOnlyLegalOrdersAndEndsAtBothRuns) {
  TargetCache targets;
  for (int seed = 12; seed < 24; ++seed) {
    const PlantedRuns planted(seed, targets);
    if (!planted.pair.same_instructions) continue;
    const ExplainedRun& run = planted.runs[0];
    const OrderBlender blender(run, Placements({&run, &planted.runs[1]}), 0);
    EXPECT_EQ(blender.undo({}), run.order());
    EXPECT_EQ(blender.undo_all(), planted.runs[1].order());
    Random random(seed);
    for (int trial = 0; trial < 5; ++trial) {
      std::vector<size_t> some;
      for (size_t i = 0; i < blender.moves().size(); ++i) {
        if (random.percent(20 * trial + 10)) some.push_back(i);
      }
      EXPECT_OK(check_order(*run.profiled().kernel, blender.undo(some))) << seed;
    }
  }
}

}  // namespace
}  // namespace bench_sched
