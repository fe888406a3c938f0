// The fast parts of the simulator against plain ones.
#include <list>

#include "sim/memory/cache.h"
#include "support/hash.h"
#include "tests/sim/reference_core.h"
#include "tests/sim/run.h"
#include "transforms/lowering/legalize.h"
#include "workloads/builtin/registry.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using absl::StrCat;

struct IssueRecorder : Observer {
  void stalled(int /*wave*/, Stall /*cause*/, int64_t /*cycles*/, InstId /*awaited*/) override {}
  void issued(int wave, int64_t time, InstId /*inst*/, LaneMask /*lanes*/,
              int /*cycles*/) override {
    times.resize(std::max<size_t>(times.size(), wave + 1));
    times[wave].push_back(time);
  }
  IssueTimes times;
};

class AgainstReferenceCore : public ::testing::TestWithParam<const char*> {};

TEST_P(AgainstReferenceCore, IssuesEveryInstructionInTheSameCycle) {
  constexpr std::array kPolicies = {"greedy_youngest", "greedy_oldest", "oldest", "round_robin"};
  for (int seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    // Short latencies spare the reference idle cycles, and two SIMDs make their waves compete.
    const Target target = test_target(GetParam(), {{"core.policy", kPolicies[seed]},
                                                   {"core.simds", "2"},
                                                   {"core.wave_slots", "32"},
                                                   {"core.group_launch", StrCat(seed * 20)},
                                                   {"memory.dram.latency", "300"},
                                                   {"memory.instructions.kib", StrCat(seed % 2)}});
    const Kernel kernel =
        value_or_fail(build_builtin(StrCat("random:instructions=16:trips=3:live=16:seed=", seed)));
    const Prepared prepared(value_or_fail(legalize(kernel, target)), {.grid = Dim3{4}}, target);
    const Program program = prepared.program(seed < 2 ? 64 : 20);
    const BoundSlice& plan = *prepared.work.bound;
    const DecodedProgram decoded(program, plan.slice(), prepared.target);
    ChipJob job = {.core = {.resident = 3}, .groups = 4};

    const IssueTimes expected = run_reference_core(plan, decoded, job);
    const ChipRun unobserved = run_chip(plan, decoded, job);
    IssueRecorder recorder;
    job.core.observer = &recorder;
    EXPECT_EQ(run_chip(plan, decoded, job).sum.cycles, unobserved.sum.cycles);
    EXPECT_EQ(recorder.times, expected);
  }
}

INSTANTIATE_TEST_SUITE_P(EachScoreboard, AgainstReferenceCore,
                         ::testing::Values("sm_86", "sm_75", "gfx900", "gfx942", "gfx1030",
                                           "gfx1201", "gen9", "gen12"));

TEST(ReferenceCache, ForgetsWhatAListByAgeForgets) {
  for (const int ways : {1, 2, 7, 16, 256}) {
    Cache cache(ways, ways);
    std::list<uint64_t> by_age;
    Random random(ways);
    for (int i = 0; i < 2000; ++i) {
      const uint64_t tag = random.below(2 * ways);
      const bool held = by_age.remove(tag) > 0;
      by_age.push_front(tag);
      if (std::ssize(by_age) > ways) by_age.pop_back();
      ASSERT_EQ(std::exchange(cache.find(tag).sectors, 1), held ? 1 : 0) << ways << " ways, " << i;
    }
  }
}

// The same patterns come again at other addresses, across a carry into the high word.
TEST(ReferencePatterns, TouchWhatTheAddressesThemselvesTouch) {
  constexpr uint64_t kStart = 0xffff'f000;
  for (const auto& [name, stride, step] : {std::tuple("sm_86", 8, 1028),
                                           {"sm_86", -136, 64},
                                           {"gfx900", 4, 1000},
                                           {"gfx900", 0, 2048}}) {
    const Prepared prepared(
        StrCat("%v.t = read_special thread.x\n%v.g = read_special group.x\n%v.s = imad %v.g, ",
               step, "\n%v.i = imad %v.t, ", static_cast<uint32_t>(stride),
               ", %v.s\n%v.o = iadd %v.i, 8192\n", "store %v.o, 0 [store global size=8 offset=",
               kStart - 8192, "]\n", "store %v.o, 0 [store shared size=8]\nexit"),
        {.grid = Dim3{40}}, test_target(name));
    const Memory& memory = *prepared.target.memory;
    SharedValues shared(*prepared.work.bound);
    WaveTracer path(*prepared.work.bound, shared);
    for (int group = 0; group < 40; ++group) {
      path.start(group, 0);
      ASSERT_TRUE(path.advance());
      const LaneMask lanes = path.steps().front().lanes;
      Addresses offsets{};
      Addresses addresses{};
      for_each_bit(lanes, [&, from = group * step, by = stride](int lane) {
        offsets[lane] = 8192 + from + lane * by;
        addresses[lane] = kStart - 8192 + offsets[lane];
      });
      std::vector<LineRequest> lines;
      Coalescer(memory, lines).add(addresses, lanes, 8);
      EXPECT_TRUE(std::ranges::equal(
          path.coalesced().lines, lines,
          [](LineRequest a, LineRequest b) { return a.line == b.line && a.sectors == b.sectors; }))
          << name << " group " << group;
      EXPECT_EQ(path.coalesced().accesses[1].passes,
                shared_passes(memory, offsets, lanes, 8, MemoryAccess::Mode::Store));
    }
  }
}

struct RandomLaunch : Prepared {
  explicit RandomLaunch(int seed)
      : Prepared(
            value_or_fail(legalize(value_or_fail(build_builtin(StrCat(
                                       "random:instructions=16:trips=20:live=16:seed=", seed))),
                                   test_target())),
            {.grid = Dim3{2}}) {}
};

TEST(ReferencePaths, SteeringAloneRunsTheSameLanes) {
  for (int seed = 0; seed < 4; ++seed) {
    const RandomLaunch prepared(seed);
    const auto follow = [&](TraceDetail detail) {
      SharedValues shared(*prepared.work.bound);
      WaveTracer path(*prepared.work.bound, shared, detail);
      std::vector<uint64_t> seen;
      for (path.start(1, 0); path.advance();) {
        for (const TraceStep& step : path.steps())
          seen.insert(seen.end(), {step.block.index, step.lanes});
        for (const CoalescedAccess& touch : path.coalesced().accesses) seen.push_back(touch.lanes);
      }
      return seen;
    };
    EXPECT_EQ(follow(TraceDetail::Steering), follow(TraceDetail::Full)) << seed;
  }
}

TEST(ReferencePaths, AStoreChangesNoIssueWhateverItHolds) {
  const RandomLaunch prepared(1);
  const Program program = prepared.program();
  const BoundSlice& plan = *prepared.work.bound;
  const DecodedProgram decoded(program, plan.slice(), prepared.target);
  const auto issues = [&](TraceCache* paths, int64_t budget) {
    IssueRecorder recorder;
    run_chip(plan, decoded,
             {.core = {.traces = paths, .observer = &recorder}, .groups = 2, .budget = budget});
    return recorder.times;
  };
  const IssueTimes expected = issues(nullptr, INT64_MAX);
  for (const int64_t room : {0, 2000, 1 << 20}) {
    TraceCache paths(room);
    // A run that is cut short leaves only the starts of paths.
    EXPECT_EQ(issues(&paths, 40), issues(nullptr, 40));
    EXPECT_EQ(issues(&paths, INT64_MAX), expected);
    EXPECT_EQ(issues(&paths, INT64_MAX), expected);
  }
}

}  // namespace
}  // namespace bench_sched
