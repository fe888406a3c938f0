// `search` on the real pipeline, as users run it.
#include <algorithm>

#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr char kCrowded[] = "--workload=random:instructions=80:live=30:loops=0:branches=0";

Invocation run(Strings words, const std::string& schedulers) {
  words.insert(words.end(), {kCrowded, "--grid=1", "--scheduler=" + schedulers});
  return invoke_csv(words);
}

// The least of a column under the heuristics.
double best_of_all(const Strings& words, const char* column) {
  const Invocation rows = run(words, "all");
  double best = rows.number(column);
  for (size_t i = 0; i < rows[column].size(); ++i) best = std::min(best, rows.number(column, i));
  return best;
}

TEST(Search, BeatsEveryHeuristicAtItsObjective) {
  EXPECT_LT(run({}, "search:budget=30:noise=0").number("cycles"), best_of_all({}, "cycles"));
  const Strings capped = {"--max-registers=24"};
  EXPECT_LT(run(capped, "search:budget=30:objective=spills").number("spills"),
            best_of_all(capped, "spills"));
  EXPECT_LT(run({}, "search:budget=30:objective=registers").number("registers"),
            best_of_all({}, "registers"));
}

TEST(Search, ItsOrderIsEmittedAndItsMovesAreExplained) {
  const std::string search = "search:budget=30:noise=1";
  const ScratchFolder folder;
  const std::string file = folder.path() / "found.kernel";
  ASSERT_EQ(
      invoke({"emit", kCrowded, "--grid=1", "--scheduler=" + search, "--output=" + file}).status,
      0);
  const Invocation found = run({}, search);
  const Invocation replayed = invoke_csv({"--workload=" + file, "--grid=1", "--scheduler=source"});
  EXPECT_EQ(replayed["cycles"], found["cycles"]);
  EXPECT_THAT(
      invoke({"explain", kCrowded, "--grid=1", "--scheduler=" + search}).out,
      AllOf(HasSubstr("Search     Started from "), HasSubstr(found["cycles"].at(0) + " cycles: ")));
}

TEST(Search, RefusesWhatItCannotDo) {
  EXPECT_THAT(run({}, "search:judge=llc").err, HasSubstr("machine IR"));
  EXPECT_THAT(run({}, "search:judge=llc:objective=spills").err, HasSubstr("machine IR"));
  EXPECT_THAT(invoke({"tune", kCrowded, "--scheduler=search"}).err, HasSubstr("heuristic"));
}

}  // namespace
}  // namespace bench_sched
