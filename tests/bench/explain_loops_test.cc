// Loops and accesses whose figures can be worked out by hand.
#include <absl/strings/match.h>

#include "tests/bench/explain_fixture.h"

namespace bench_sched {
namespace {

// `body` takes %v.sum and gives %v.new. The loop has `trips`, and so has one around it, if
// `nested`.
std::string looping(string_view body, int trips, bool nested = false) {
  return absl::StrReplaceAll(R"(kernel k
  input "k.ptx"
  object x global
  param x pointer at=0 size=8 position=0 object=x
entry:
  %v.t = read_special thread.x
  -> outer
outer:
  %v.round = phi entry: 0, latch: %v.next_round
  -> loop
loop:
  %v.k = phi outer: 0, loop: %v.next
  %v.sum = phi outer: 0, loop: %v.new
  %v.next = iadd %v.k, 1
  %p.more = icmp.s32.lt %v.next, TRIPS
  BODY
  branch %p.more
  -> loop, latch
latch:
  %v.next_round = iadd %v.round, 1
  %p.again = icmp.s32.lt %v.next_round, ROUNDS
  branch %p.again
  -> outer, done
done:
  exit %v.new
end
)",
                             {{"BODY", body},
                              {"TRIPS", absl::StrCat(trips)},
                              {"ROUNDS", absl::StrCat(nested ? trips : 1)}});
}

double figure(const Json& rows, const char* section, const char* name) {
  return find(rows, section, name).value("value", -1.0);
}

// Of the first loop.
double sum_of(const Json& rows, const char* section) {
  double sum = 0;
  int loops = 0;
  for (const Json& row : rows) {
    loops += row["section"] == "loop" && row["name"] == "cycles" ? 1 : 0;
    if (loops == 1 && row["section"] == section) sum += row["value"].get<double>();
  }
  return sum;
}

constexpr char kEightProducts[] = R"(%v.a = mma.2048
  %v.b = mma.2048
  %v.c = mma.2048
  %v.d = mma.2048
  %v.e = mma.2048
  %v.f = mma.2048
  %v.g = mma.2048
  %v.h = mma.2048
  %v.new = fadd %v.sum, %v.t
  %v.all = other_int %v.a, %v.b, %v.c, %v.d, %v.e, %v.f, %v.g, %v.h)";

// A product holds the unit of sm_86 for 32 cycles.
TEST_F(Explain, AUnitsBoundCountsEveryWaveOfTheSimd) {
  for (const int waves : {1, 4}) {
    const Json rows =
        facts({looping(kEightProducts, 40)}, {"--grid=1", absl::StrCat("--block=", 128 * waves)});
    EXPECT_EQ(figure(rows, "loop", "trips"), 40);
    EXPECT_EQ(find(rows, "bound")["name"], "tensor unit");
    const double present = figure(rows, "loop", "waves");
    // The scheduler is greedy, so some waves leave the loop long before the others.
    EXPECT_THAT(present, testing::AllOf(testing::Gt(waves / 2.0), testing::Le(waves)));
    const double bound = figure(rows, "bound", "tensor unit");
    EXPECT_NEAR(bound, 8 * 32 * present, 0.1);
    const double cycles = figure(rows, "loop", "cycles");
    EXPECT_NEAR(sum_of(rows, "wait"), cycles, 0.1);
    EXPECT_NEAR(sum_of(rows, "gap"), cycles - bound, 0.1);
    EXPECT_GT(bound, 0.95 * cycles);
  }
}

TEST_F(Explain, AWaveAloneOnItsCoreHasTheWholeUnit) {
  const Json rows = facts({looping(kEightProducts, 10)}, {"--grid=1", "--block=32"});
  EXPECT_NEAR(figure(rows, "bound", "tensor unit"), 8 * 32, 0.1);
  EXPECT_NEAR(10 * figure(rows, "loop", "cycles"), figure(rows, "result", "cycles"), 80);
}

// Waves wait longest for the busy unit itself, but that wait leaves no gap.
TEST_F(Explain, TheGapIsWhatWavesWaitForWhileTheUnitIsIdle) {
  const std::string body = absl::StrCat(
      R"(%v.word = and %v.sum, 0
    %v.x = load %v.word [load shared] ; line=77
    %v.y = load %v.x [load shared] ; line=78
    %v.z = fadd %v.y, 1
    )",
      absl::StrReplaceAll(kEightProducts, {{"%v.a = mma.2048", "%v.a = mma.2048 %v.z"}}));
  const Json rows = facts({looping(body, 20)}, {"--grid=1", "--block=128", "--shared=512"});
  EXPECT_EQ(find(rows, "loop", "gap")["detail"], "tensor unit");
  EXPECT_THAT(find(rows, "gap")["detail"].get<std::string>(), testing::HasSubstr("shared: load"));
  for (const Json& row : rows) {
    if (row["detail"] != "unit: tensor") continue;
    EXPECT_NEAR(row["value"].get<double>(), row["section"] == "wait" ? 7 * 31 : 0, 1);
  }
}

// With a stride of 32 words, each load takes 32 passes over the banks.
TEST_F(Explain, SharedMemoryBoundsALoopByItsPasses) {
  constexpr char kStrided[] = R"(%v.word = shl %v.t, 7
    %v.x = load %v.word [load shared]
    %v.new = fadd %v.sum, %v.x)";
  const Json rows = facts({looping(kStrided, 20)}, {"--grid=1", "--block=128", "--shared=16384"});
  EXPECT_EQ(figure(rows, "access", "bank_ways"), 32);
  EXPECT_EQ(find(rows, "loop", "gap")["detail"], "load-store path");
  EXPECT_NEAR(figure(rows, "bound", "load-store path"), 4 * 32, 5);
}

// An addition takes 4 cycles on sm_86.
TEST_F(Explain, TheRecurrenceIsTheChainAroundTheLoop) {
  constexpr char kChain[] = R"(%v.aside = rcp %v.sum
    %v.a = fadd %v.sum, %v.t
    %v.b = fadd %v.a, %v.t
    %v.new = fadd %v.b, %v.t)";
  const Json rows = facts({looping(kChain, 6, /*nested=*/true)}, {"--grid=1", "--block=32"});
  EXPECT_EQ(figure(rows, "loop", "trips"), 6);
  EXPECT_EQ(figure(rows, "bound", "recurrence"), 3 * 4);
  EXPECT_THAT(run({looping(kChain, 6)}, {"--grid=1"}).out,
              testing::HasSubstr("recurrence through fadd"));
}

// The chain takes 32 cycles. The rest is the loop's own counting and branch.
TEST_F(Explain, TheGapBeyondARecurrenceLeavesOutItsWaitsAndThoseOfTheEntry) {
  std::string chain = "%v.a0 = fadd %v.sum, %v.once\n";
  for (int i = 1; i < 7; ++i) absl::StrAppend(&chain, "%v.a", i, " = fadd %v.a", i - 1, ", 1\n");
  const auto rows_of = [&](int trips) {
    return facts({absl::StrReplaceAll(
                     looping(chain + "%v.new = fadd %v.a6, 1", trips),
                     {{"  -> outer\nouter:", R"({%v.lo, %v.hi} = imad_wide.u32 %v.t, 4, c[0][0]
    %v.once = load {%v.lo, %v.hi} [load global object=x]
    -> outer
outer:)"}})},
                 {"--grid=1", "--block=32"});
  };
  const Json rows = rows_of(100);
  EXPECT_EQ(find(rows, "loop", "gap")["detail"], "recurrence");
  EXPECT_NEAR(figure(rows_of(4), "loop", "cycles"), figure(rows, "loop", "cycles"), 4);
  for (const Json& row : rows) {
    if (row["section"] != "gap") continue;
    EXPECT_NE(row["name"], "memory");
    if (absl::StrContains(row["detail"].get<std::string>(), "fadd")) {
      EXPECT_LT(row["value"].get<double>(), 1);
    }
  }
}

TEST_F(Explain, AGcnWaveIssuesEveryFourCyclesAndDoesNotStallOnThat) {
  const Json rows = facts({looping("%v.new = fadd %v.sum, %v.t", 30)},
                          {"--grid=1", "--block=64", "--target=gfx942"});
  const double issuing = 4 * figure(rows, "loop", "instructions");
  EXPECT_NEAR(figure(rows, "bound", "wave's own issue"), issuing, 0.01);
  EXPECT_NEAR(figure(rows, "wait", "issue"), issuing, 0.01);
}

// The first load reads new lines on every trip, and the second reads one line again and again.
TEST_F(Explain, EachAccessHasItsBytesAndHitRates) {
  constexpr char kLoads[] = R"(%v.i = imad %v.k, 32, %v.t
    {%v.lo, %v.hi} = imad_wide.u32 %v.i, 4, c[0][0]
    {%v.lo2, %v.hi2} = imad_wide.u32 %v.t, 4, c[0][0]
    %v.x = load {%v.lo, %v.hi} [load global object=x] ; line=1
    %v.y = load {%v.lo2, %v.hi2} [load global object=x offset=65536] ; line=2
    %v.new = fadd %v.x, %v.y)";
  const Json rows = facts({looping(kLoads, 10)}, {"--grid=1", "--block=32"});
  const auto of_line = [&](int line, const char* name) {
    for (const Json& row : rows) {
      if (row["section"] == "access" && row["line"] == line && row["name"] == name)
        return row["value"].get<double>();
    }
    return -1.0;
  };
  EXPECT_EQ(of_line(1, "bytes"), 1280);
  EXPECT_EQ(of_line(1, "L1 hit_rate"), 0);
  EXPECT_EQ(of_line(1, "DRAM bytes"), 1280);
  EXPECT_NEAR(of_line(2, "L1 hit_rate"), 0.9, 1e-4);
  EXPECT_EQ(of_line(2, "L2 bytes"), 128);
  EXPECT_EQ(figure(rows, "memory", "L1 bytes"), 2560);
  EXPECT_EQ(figure(rows, "memory", "DRAM bytes"), figure(rows, "result", "dram_bytes"));
  EXPECT_NEAR(figure(rows, "memory", "L1 hit_rate"), figure(rows, "result", "l1_hit_rate"), 1e-4);
}

}  // namespace
}  // namespace bench_sched
