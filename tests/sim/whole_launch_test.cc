// The default's sample against a run of the whole chip, on launches that a few groups do not stand
// for.
#include <absl/strings/str_replace.h>

#include "sim/chip/replica.h"
#include "tests/sim/run.h"

namespace bench_sched {
namespace {

// It is small enough for the whole of it to run quickly.
Target small_chip(std::vector<Override> changes = {}) {
  changes.insert(changes.begin(), {{"chip.cores", "12"},
                                   {"core.group_slots", "4"},
                                   {"memory.latency_spread", "0.15"},
                                   {"memory.l2.gb_per_s", "400"},
                                   {"memory.dram.gb_per_s", "120"}});
  return test_target("sm_86", changes);
}

Simulation with_fidelity(const Prepared& prepared, Fidelity fidelity) {
  return value_or_fail(
      simulate(prepared.work, prepared.program(), {.fidelity = fidelity, .latency = false}));
}

Simulation on_whole_chip(const Prepared& prepared) {
  return with_fidelity(prepared, {.cores = kAllCores});
}

double ratio_of(const Simulation& a, const Simulation& b) {
  return double(a.cycles) / double(b.cycles);
}

// `setup` defines %v.trips from %v.g, the group. Each trip is a chain of four adds.
std::string loop_of_adds(string_view setup) {
  return absl::StrCat("entry: %v.g = read_special group.x\n", setup, R"(
    %v.in = read_special thread.x
    -> loop
  loop:
    %v.k = phi entry: 0, loop: %v.next
    %v0 = phi entry: %v.in, loop: %v4
  )",
                      repeated(4, "%v^ = fadd %v#, 1f"), R"(
    %v.next = iadd %v.k, 1
    %p.more = icmp.u32.lt %v.next, %v.trips
    branch %p.more
    -> loop, done
  done: exit)");
}

// Group (m, n) streams through row m of one buffer and row n of another, as a tile of a GEMM does.
std::string two_panels(string_view find_m_and_n) {
  return absl::StrCat(R"(object a global
  object b global
  param pa pointer object=a
  param pb pointer object=b
  entry: %v.x = read_special group.x
    %v.y = read_special group.y
    %v.t = read_special thread.x
  )",
                      find_m_and_n, R"(
    %v.first_a = imad %v.m, 1024, %v.t
    %v.first_b = imad %v.n, 1024, %v.t
    -> loop
  loop:
    %v.k = phi entry: 0, loop: %v.next
    %v.i = iadd %v.first_a, %v.k
    %v.j = iadd %v.first_b, %v.k
    {%v.a0, %v.a1} = imad_wide.u32 %v.i, 16, c[0][0]
    {%v.b0, %v.b1} = imad_wide.u32 %v.j, 16, c[0][8]
    {%v.p, %v.q, %v.r, %v.s} = load {%v.a0, %v.a1} [load global object=a size=16]
    {%v.u, %v.v, %v.w, %v.z} = load {%v.b0, %v.b1} [load global object=b size=16]
    %v.sum = fadd %v.p, %v.u
    %v.next = iadd %v.k, 32
    %p.more = icmp.u32.lt %v.next, 1024
    branch %p.more
    -> loop, done
  done: exit)");
}

constexpr char kSquareTiles[] = "%v.m = mov %v.y\n%v.n = mov %v.x";
constexpr char kFlatTiles[] = "%v.m = shr.u32 %v.x, 3\n%v.n = and %v.x, 7";

TEST(WholeChip, RunsEveryGroupOnce) {
  const Prepared prepared(loop_of_adds("%v.trips = mov 2"), {.grid = Dim3{101}},
                          small_chip({{"memory.latency_spread", "0"}}));
  const Prepared one(loop_of_adds("%v.trips = mov 2"), {},
                     small_chip({{"memory.latency_spread", "0"}}));
  EXPECT_EQ(on_whole_chip(prepared).simulated, 101 * on_whole_chip(one).simulated);
}

TEST(WholeChip, ReadsEachSharedLineFromDramOnce) {
  const Simulation whole =
      on_whole_chip(Prepared(two_panels(kSquareTiles), {.grid = Dim3{8, 6}}, small_chip()));
  EXPECT_EQ(whole.dram_bytes, (8 + 6) * 1024 * 16);
  EXPECT_GT(whole.l2_hit_rate, 0.7);
  EXPECT_EQ(whole.mid_hit_rate, std::nullopt);
}

TEST(WholeChip, AGroupStaysOnItsDie) {
  // Even groups have all the work, and so does the first of two dies.
  const auto cycles = [](const char* dies) {
    const Target target =
        small_chip({{"chip.dies", dies}, {"core.group_slots", "1"}, {"core.group_launch", "0"}});
    const Prepared prepared(loop_of_adds("%v.odd = and %v.g, 1\n%v.trips = imad %v.odd, -19, 20"),
                            {.grid = Dim3{240}}, target);
    EXPECT_NEAR(ratio_of(with_fidelity(prepared, {.cores = 1}), on_whole_chip(prepared)), 1, 0.1);
    return double(on_whole_chip(prepared).cycles);
  };
  EXPECT_NEAR(cycles("2") / cycles("1"), 1.8, 0.1);
}

TEST(LaunchSample, SharesLinesHoweverTheGroupsAreNumbered) {
  const Prepared square(two_panels(kSquareTiles), {.grid = Dim3{8, 6}}, small_chip());
  const Prepared flat(two_panels(kFlatTiles), {.grid = Dim3{48}}, small_chip());
  const Simulation whole = on_whole_chip(square);
  EXPECT_NEAR(ratio_of(on_whole_chip(flat), whole), 1, 0.001);
  for (const Prepared* prepared : {&square, &flat}) {
    const Simulation sample = with_fidelity(*prepared, {.cores = 1});
    EXPECT_NEAR(ratio_of(sample, whole), 1, 0.1);
    EXPECT_NEAR(double(sample.dram_bytes) / double(whole.dram_bytes), 1, 0.15);
  }
}

TEST(LaunchSample, WaitsForAStragglerWhereverItIs) {
  for (const int straggler : {0, 77, 199}) {
    const Prepared prepared(loop_of_adds(absl::StrCat("%p.it = icmp.u32.eq %v.g, ", straggler,
                                                      "\n%v.trips = select %p.it, 500, 1")),
                            {.grid = Dim3{200}}, small_chip());
    EXPECT_NEAR(ratio_of(with_fidelity(prepared, {.cores = 1}), on_whole_chip(prepared)), 1, 0.03)
        << straggler;
  }
}

TEST(LaunchSample, HasEachKindOfGroupInProportion) {
  // The work repeats every 12 groups, as the cores do.
  const Prepared prepared(loop_of_adds("%v.q = imad_high.u32 %v.g, 357913942\n%v.r = imad %v.q, "
                                       "-12, %v.g\n%v.trips = iadd %v.r, 1"),
                          {.grid = Dim3{960}}, small_chip({{"core.group_launch", "20"}}));
  EXPECT_NEAR(ratio_of(with_fidelity(prepared, {.cores = 1}), on_whole_chip(prepared)), 1, 0.04);
}

TEST(LaunchSample, TakesNoMoreHeavyGroupsThanItsShare) {
  const Prepared prepared(loop_of_adds("%v.odd = and %v.g, 1\n%v.trips = imad %v.odd, 99, 1"),
                          {.grid = Dim3{12 * 16}}, small_chip({{"core.group_launch", "0"}}));
  for (const int cores : {1, 2, 6})
    EXPECT_NEAR(ratio_of(with_fidelity(prepared, {.cores = cores}), on_whole_chip(prepared)), 1,
                0.05)
        << cores;
}

// Each group loads its own line, and only then the next group's.
constexpr char kHalo[] = R"(object a global
  param pa pointer object=a
  entry: %v.g = read_special group.x
    %v.t = read_special thread.x
    %v.i = imad %v.g, 32, %v.t
    {%v.a0, %v.a1} = imad_wide.u32 %v.i, 4, c[0][0]
    %v.own = load {%v.a0, %v.a1} [load global object=a]
    %v.used = fadd %v.own, 1f
    %v.j = iadd %v.i, 32
    {%v.b0, %v.b1} = imad_wide.u32 %v.j, 4, c[0][0]
    %v.next = load {%v.b0, %v.b1} [load global object=a]
    %v.sum = fadd %v.used, %v.next
    exit)";

TEST(LaunchSample, FindsTheLinesThatANeighbourHasFetched) {
  const Prepared prepared(kHalo, {.grid = Dim3{48}}, small_chip({{"memory.latency_spread", "0"}}));
  EXPECT_NEAR(ratio_of(with_fidelity(prepared, {.cores = 1}), on_whole_chip(prepared)), 1, 0.4);
}

TEST(WholeChip, RunsAFewRoundsInPlaceOfAll) {
  const Prepared prepared(kHalo, {.grid = Dim3{48 * 40}}, small_chip());
  const Program program = prepared.program();
  const BoundSlice& bound = *prepared.work.bound;
  const DecodedProgram decoded(program, bound.slice(), bound.target());
  Replicator replicator(bound, *prepared.work.study, decoded, {.resident = 4});
  const LaunchFigures few =
      replicator.run({.shape = SampleShape{12, 4, 5, /*whole_chip=*/true}}, 1);
  const Simulation whole = on_whole_chip(prepared);
  EXPECT_NEAR(few.cycles / double(whole.cycles), 1, 0.05);
  EXPECT_NEAR(few.traffic.dram_bytes / double(whole.dram_bytes), 1, 0.01);
}

TEST(LaunchSample, FindsReuseThroughAWrappedIndex) {
  // The table lasts for three rounds, and is read from DRAM once.
  const Prepared prepared(absl::StrReplaceAll(kHalo, {{"%v.i = imad %v.g,",
                                                       "%v.w = and %v.g, 127\n%v.i = imad %v.w,"}}),
                          {.grid = Dim3{48 * 100}}, small_chip());
  EXPECT_LE(with_fidelity(prepared, {.cores = 1}).dram_bytes, 129 * 128);
}

TEST(LaunchSample, LeavesOutRoundsOfALongLaunch) {
  const Prepared prepared(loop_of_adds("%v.trips = mov 8"), {.grid = Dim3{12 * 4 * 800}},
                          small_chip());
  const Simulation quick = with_fidelity(prepared, {});
  const Simulation exact = with_fidelity(prepared, {.exact = true});
  EXPECT_LT(quick.simulated, exact.simulated / 2);
  EXPECT_NEAR(quick.cycles, exact.cycles, quick.cycles_error);
  EXPECT_LT(quick.cycles_error, 0.02 * double(quick.cycles));
}

TEST(LaunchSample, ShortensLongLoopsInProportion) {
  // A second phase follows the adds. It has a tenth of the trips, but each takes far longer.
  std::string text = loop_of_adds("%v.trips = mov 1000");
  text.replace(text.rfind("exit"), 4,
               absl::StrCat("-> slow\nslow: %v.j = phi done: 0, slow: %v.then\n%v.c0 = mov %v4\n",
                            repeated(20, "%v.c^ = rcp %v.c#"),
                            "%v.then = iadd %v.j, 1\n%p.again = icmp.u32.lt %v.then, 100\n",
                            "branch %p.again\n-> slow, out\nout: exit"));
  const Prepared prepared(text, {}, small_chip());
  LaunchStudy study(*prepared.work.bound);
  study.abridged = abridge_launch(*prepared.work.bound, study.survey, study.working_sets, 20);
  ASSERT_TRUE(study.abridged.has_value());
  const Program program = prepared.program();
  const DecodedProgram decoded(program, prepared.work.bound->slice(), prepared.target);
  Replicator replicator(*prepared.work.bound, study, decoded, {});
  const double cycles = replicator.run({.groups = 1, .abridged = true}, std::nullopt).cycles;
  const Simulation whole = on_whole_chip(Prepared(text));
  EXPECT_NEAR(cycles / double(whole.cycles), 1, 0.02);
  EXPECT_LT(replicator.simulated().issued, whole.simulated / 5);
}

TEST(LaunchSample, KeepsLoopsWholeIfShortOnesHideBehindTheStores) {
  const Prepared prepared(
      R"(object x global
    param x pointer object=x
    entry: %v.t = read_special thread.x
      %v.g = read_special group.x
      %v.i = imad %v.g, group_size.x, %v.t
      {%v.lo, %v.hi} = imad_wide.u32 %v.i, 128, c[0][0]
      -> loop
    loop: %v.k = phi entry: 0, loop: %v.next
      %v.next = iadd %v.k, 1
      %p.more = icmp.u32.lt %v.next, 2000
      branch %p.more
      -> loop, done
    done: store {%v.lo, %v.hi}, %v.next [store global object=x]
      exit)",
      {.grid = Dim3{60}, .block = Dim3{256}},
      test_target("sm_86", {{"chip.cores", "2"}, {"memory.dram.gb_per_s", "4"}}));
  EXPECT_NEAR(ratio_of(with_fidelity(prepared, {}), with_fidelity(prepared, {.exact = true})), 1,
              0.1);
}

// As in causal attention, each group is heavy, and its work depends on x alone.
TEST(LaunchSample, SurveysEveryColumnOfHeavyGroups) {
  const Prepared prepared(loop_of_adds("%v.trips = imad %v.g, 1000, 1000"),
                          {.grid = Dim3{16, 8}, .block = Dim3{64}}, small_chip());
  const Survey survey = survey_launch(*prepared.work.bound);
  EXPECT_TRUE(survey.complete);
  EXPECT_NEAR(survey.visits[BlockId(1)], 8500, 1e-6);
}

TEST(LaunchSample, KeepsLoopsWholeIfTheGroupComesBackToItsLines) {
  const auto is_abridged = [](string_view second_offset) {
    const auto pass = [](string_view name, string_view from, string_view offset) {
      return absl::StrReplaceAll(R"(@: %v.k@ = phi FROM: 0, @: %v.next@
        %v.got@ = load %v.k@ [load global offset=OFFSET]
        %v.next@ = iadd %v.k@, 128
        %p.more@ = icmp.u32.lt %v.next@, 25600
        branch %p.more@
        -> @, after_@
      after_@: )",
                                 {{"@", name}, {"FROM", from}, {"OFFSET", offset}});
    };
    const Prepared prepared(absl::StrCat("entry: -> one\n", pass("one", "entry", "0"), "-> two\n",
                                         pass("two", "after_one", second_offset), "exit"));
    const LaunchStudy& study = *prepared.work.study;
    return abridge_launch(*prepared.work.bound, study.survey, study.working_sets, 20).has_value();
  };
  EXPECT_TRUE(is_abridged("25600"));
  EXPECT_FALSE(is_abridged("0"));
}

// The sample's cycles over the whole chip's, where the low bits of an address choose its set and
// its channel. `body` has a thread's number in the grid in %v.n, and in its group in %v.t.
double ratio_without_hashes(string_view body, uint32_t groups) {
  const Prepared prepared(absl::StrCat(R"(object a global
    param pa pointer object=a
    entry: %v.g = read_special group.x
      %v.t = read_special thread.x
      %v.n = imad %v.g, 32, %v.t
    )",
                                       body, "exit"),
                          {.grid = Dim3{groups}},
                          small_chip({{"memory.l2.hashed", "false"},
                                      {"memory.hashed_channels", "false"},
                                      {"memory.l2.kib", "256"},
                                      {"memory.l2.slices", "8"},
                                      {"memory.l2.gb_per_s", "100"},
                                      {"memory.dram.gb_per_s", "40"}}));
  return ratio_of(with_fidelity(prepared, {.cores = 1}), on_whole_chip(prepared));
}

TEST(LaunchSample, LosesTheLinesOfCrowdedSetsBeforeItComesBackToThem) {
  // Each thread walks along a row. The rows would all fit, but they meet in a quarter of the sets.
  EXPECT_NEAR(
      ratio_without_hashes("{%v.a, %v.b} = imad_wide.u32 %v.n, 512, c[0][0]\n" +
                               repeated(8,
                                        "%v# = load {%v.a, %v.b} [load global object=a bypass_l1]\n"
                                        "%v.x# = fadd %v#, 1f\nfence"),
                           96),
      1, 0.2);
}

TEST(LaunchSample, LosesCrowdedLinesThatAreStoredAsAnotherObject) {
  // Every 64th group has the same lines, which lie in one set.
  EXPECT_NEAR(ratio_without_hashes(R"(%v.i = and %v.n, 2047
    {%v.a, %v.b} = imad_wide.u32 %v.i, 16384, c[0][0]
    %v.x = load {%v.a, %v.b} [load global object=a]
    store {%v.a, %v.b}, %v.x [store global]
  )",
                                   384),
              1, 0.2);
}

TEST(LaunchSample, WaitsForAChannelThatEveryGroupUsesMore) {
  // A group's lines cover all channels alike, but it asks for the first ones again.
  EXPECT_NEAR(ratio_without_hashes(
                  "%v.i = and %v.n, 127\n{%v.a, %v.b} = imad_wide.u32 %v.i, 64, c[0][0]\n"
                  "%v.j = and %v.n, 99\n{%v.c, %v.d} = imad_wide.u32 %v.j, 64, c[0][0]\n" +
                      repeated(8,
                               "%v# = load {%v.a, %v.b} [load global object=a bypass_l1]\n"
                               "%v.x# = load {%v.c, %v.d} [load global object=a bypass_l1]"),
                  960),
              1, 0.15);
}

TEST(LaunchError, ComesFromTheSpreadOfLatencies) {
  const Prepared varied(two_panels(kSquareTiles), {}, small_chip());
  const Prepared steady(two_panels(kSquareTiles), {}, small_chip({{"memory.latency_spread", "0"}}));
  const Simulation run = with_fidelity(varied, {});
  EXPECT_GT(run.cycles_error, 0);
  EXPECT_LE(run.cycles_error, 0.008 * double(run.cycles) + 1);
  EXPECT_EQ(with_fidelity(varied, {}).cycles, run.cycles);
  EXPECT_EQ(with_fidelity(steady, {}).cycles_error, 0);
  // A wave waits for the slower of its two loads.
  EXPECT_NEAR(ratio_of(run, with_fidelity(steady, {})), 1.04, 0.03);
}

}  // namespace
}  // namespace bench_sched
