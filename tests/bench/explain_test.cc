// Kernels whose trouble is known by construction.
#include <absl/strings/str_split.h>

#include <set>

#include "tests/bench/explain_fixture.h"

namespace bench_sched {
namespace {

using absl::StrCat;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string steps(int from, int to, string_view step) {
  std::string text;
  for (int i = from; i < to; ++i) {
    text +=
        absl::StrReplaceAll(step, {{"#", StrCat(i)}, {"^", StrCat(i + 1)}, {"@", StrCat(i * 128)}});
  }
  return text;
}

// `body` takes %v.s0, and gives %v.result.
std::string kernel(string_view body, string_view declarations = "") {
  return StrCat("kernel k\n", declarations, R"(
  input "k.ptx"
  source "k.cu"
  object x global
  param x pointer at=0 size=8 position=0 object=x
entry:
  %v.s0 = read_special thread.x
  %v.g = read_special group.x
  %v.i = imad %v.g, 4096, %v.s0
  {%v.lo, %v.hi} = imad_wide.u32 %v.i, 4, c[0][0]
)",
                body,
                "  store {%v.lo, %v.hi}, %v.result [store global object=x size=4]\n  exit\nend\n");
}

constexpr char kLoad[] =
    "%v.x# = load {%v.lo, %v.hi} [load global object=x offset=@ size=4 bypass_l1] ; line=10# "
    "source=0:7\n";
constexpr char kSum[] = "%v.s^ = fadd %v.s#, %v.x# ; line=20# source=0:8\n";
constexpr char kResult[] = "%v.result = mov %v.s8\n";

std::string one_load_at_a_time() { return steps(0, 8, StrCat(kLoad, kSum)); }

// Eight loads in turn, and 130 values that are made before them or only when they are needed.
std::string ballast(bool early, string_view declarations = "") {
  const std::string make = "%v.b# = iadd %v.s0, #\n";
  const std::string use = "%v.s^ = fadd %v.s#, %v.b#\n";
  return kernel(StrCat(early ? steps(8, 138, make) : "", one_load_at_a_time(),
                       steps(8, 138, early ? use : make + use), "%v.result = mov %v.s138\n"),
                declarations);
}

void expect_cause(const Json& rows, const char* cause) {
  const Json part = find(rows, "part");
  EXPECT_EQ(part["name"], cause);
  EXPECT_NEAR(part["value"].get<double>() / double(gap(rows)), 1, 0.3);
}

TEST_F(Explain, FindsExposedLatencyAndTheLoadsThatMoved) {
  const Strings kernels = {kernel(StrCat(steps(0, 8, kLoad), steps(0, 8, kSum), kResult)),
                           kernel(one_load_at_a_time() + kResult)};
  const Json rows = facts(kernels, {"--grid=16", "--block=32"});
  expect_cause(rows, "memory");
  EXPECT_EQ(find(rows, "cause", nullptr, "B")["name"], "memory");
  EXPECT_EQ(find(rows, "instructions", "moved")["value"], 7);
  EXPECT_EQ(find(rows, "instructions", "only_a")["value"], 0);
  EXPECT_EQ(find(rows, "move")["name"], "load");
  const Json cost = find(rows, "cost", nullptr, "B");
  EXPECT_EQ(cost["source"], "k.cu:8");
  EXPECT_EQ(cost["detail"],
            StrCat("memory: load (line ", cost["line"].get<int>() - 100, ", k.cu:7)"));
  EXPECT_THAT(run(kernels, {"--grid=16", "--block=32"}).out,
              HasSubstr("Cause      memory: B hides less"));
}

TEST_F(Explain, FindsLostWavesAlthoughTheStallsAreTheSame) {
  const Json rows = facts({ballast(false), ballast(true)}, {"--grid=6", "--block=256"});
  expect_cause(rows, "waves");
  EXPECT_EQ(find(rows, "cause", nullptr, "B")["name"], "waves");
  EXPECT_EQ(find(rows, "next_step", "registers", "B")["value"], 128);
  EXPECT_EQ(find(rows, "next_step", "waves", "B")["value"], 16);
  EXPECT_EQ(find(rows, "move")["name"], "iadd");
  int live = 0;
  for (const Json& row : rows) {
    if (row["run"] == "B" && row["section"] == "live") live += row["value"].get<int>();
  }
  EXPECT_GT(live, 130);
  EXPECT_EQ(find(rows, "result", "peak_live", "B")["value"], live);
}

TEST_F(Explain, FindsSpillsWhicheverRunHasThem) {
  const Json rows =
      facts({ballast(true), ballast(false)}, {"--grid=6", "--block=256", "--max-registers=32"});
  expect_cause(rows, "spills");
  EXPECT_LT(gap(rows), 0);
  EXPECT_EQ(find(rows, "cause", nullptr, "A")["name"], "spills");
  EXPECT_EQ(find(rows, "spills")["value"].get<double>(),
            find(rows, "result", "executed_spills")["value"].get<double>() +
                find(rows, "result", "executed_fills")["value"].get<double>());
}

TEST_F(Explain, FindsBankConflicts) {
  const Json rows =
      facts({}, {"--workload=transpose:size=128", "--workload=transpose:size=128:padding=0"});
  expect_cause(rows, "shared_bank");
  EXPECT_EQ(find(rows, "memory", "bank_ways", "A")["value"], 1);
  // The stores have no conflicts, and the loads have 32.
  EXPECT_EQ(find(rows, "memory", "bank_ways", "B")["value"], 16.5);
  EXPECT_EQ(find(rows, "access", "bank_ways", "B")["value"], 32);
}

TEST_F(Explain, FindsTheOneMoveThatMattersAmongMany) {
  // B swaps each pair of additions, which changes nothing, and has its last load late.
  const std::string others = steps(0, 8, "%v.p# = iadd %v.s0, #\n%v.q# = shl %v.s0, #\n");
  const std::string swapped = steps(0, 8, "%v.q# = shl %v.s0, #\n%v.p# = iadd %v.s0, #\n");
  const Strings kernels = {kernel(StrCat(others, steps(0, 8, kLoad), steps(0, 8, kSum), kResult)),
                           kernel(StrCat(swapped, steps(0, 7, kLoad), steps(0, 7, kSum),
                                         steps(7, 8, kLoad), steps(7, 8, kSum), kResult))};
  const Json rows = facts(kernels, {"--grid=1", "--block=32"});
  EXPECT_EQ(find(rows, "instructions", "moved")["value"], 9);
  const Json undone = find(rows, "undone");
  EXPECT_EQ(undone["detail"], "load (line 107, k.cu:7), 7 places later; stall memory");
  EXPECT_NEAR(undone["value"].get<double>() / double(gap(rows)), 1, 0.05);
  EXPECT_EQ(find(rows, "remainder", "unexplained")["value"], 0);
  EXPECT_EQ(find(rows, "kind", "order")["value"], gap(rows));
}

TEST_F(Explain, TellsOtherCodeFromAnotherOrder) {
  const std::string slow_tail = steps(8, 28, "%v.s^ = rcp %v.s#\n") + "%v.result = mov %v.s28\n";
  const std::string early = StrCat(steps(0, 8, kLoad), steps(0, 8, kSum));
  const Strings words = {"--grid=1", "--block=32"};
  const Json only_code = facts({kernel(early + kResult), kernel(early + slow_tail)}, words);
  EXPECT_EQ(find(only_code, "kind", "code")["value"], gap(only_code));
  EXPECT_EQ(find(only_code, "instructions", "only_a")["value"], 0);
  EXPECT_EQ(find(only_code, "instructions", "only_b")["value"], 20);
  const Json both =
      facts({kernel(early + kResult), kernel(one_load_at_a_time() + slow_tail)}, words);
  EXPECT_EQ(find(both, "kind", "code")["value"], gap(only_code));
  EXPECT_EQ(find(both, "remainder", "unexplained")["value"], gap(only_code));
  EXPECT_EQ(find(both, "kind", "order")["value"], gap(both) - gap(only_code));
}

// Two builds of finished code, one of which stores its sum after every step and reloads it.
TEST_F(Explain, RemovesAVendorsSpillCodeWithItsIssuesAndWaits) {
  const auto build = [](bool spills) {
    const std::string step =
        spills ? R"(store 0, %v.s# [store private object=spills] control stall=4 read=1
                    %v.back#:r2 = load 0 [load private object=spills] control stall=4 write=0 wait=1
                    %v.s^:r2 = fadd %v.back#, 1 control stall=4 wait=0
                    )"
               : "%v.s^:r2 = fadd %v.s#, 1 control stall=4\n";
    return StrCat(R"(kernel k
        architecture sm_86
        finished 8
        private 4
        object spills private size=4
      entry:
        %v.s0:r2 = mov 0 control stall=4
        )",
                  steps(0, 20, step), "exit control stall=1\nend\n");
  };
  const Json rows = facts({build(false), build(true)}, {"--grid=1", "--block=32"});
  EXPECT_EQ(find(rows, "part")["name"], "spills");
  EXPECT_NEAR(find(rows, "part")["value"].get<double>() / double(gap(rows)), 1, 0.02);
}

TEST_F(Explain, GivesNoReasonForATie) {
  const std::string sums = steps(0, 8, kSum) + kResult;
  const Strings kernels = {kernel(steps(0, 8, kLoad) + sums),
                           kernel(StrCat(steps(1, 8, kLoad), steps(0, 1, kLoad), sums))};
  const Json rows = facts(kernels, {"--grid=1", "--block=32"});
  ASSERT_NE(gap(rows), 0);
  EXPECT_EQ(find(rows, "tie")["value"], 1);
  EXPECT_EQ(find(rows, "part")["name"], "tie");
  EXPECT_TRUE(find(rows, "undone").empty());
}

TEST_F(Explain, BlamesASaturatedResourceAndNotTheStalls) {
  const std::string divides =
      kernel(steps(0, 60, "%v.s^ = rcp %v.s#\n") + "%v.result = mov %v.s60\n");
  EXPECT_THAT(run({divides}, {"--grid=6"}).out, HasSubstr("Cause      resource: the sfu unit"));
  EXPECT_THAT(run({ballast(false)}, {"--grid=6", "--set=memory.dram.gb_per_s=1"}).out,
              HasSubstr("Cause      resource: the DRAM"));
  EXPECT_THAT(run({divides}, {"--grid=1", "--block=32"}).out,
              HasSubstr("Cause      launch: the grid fills only 1 of"));
}

TEST_F(Explain, NamesTheSourceOfTheCap) {
  const auto cap = [&](string_view declarations, Strings words) {
    words.emplace_back("--grid=1");
    const Json row = find(facts({kernel("%v.result = mov 1\n", declarations)}, words), "cap");
    return StrCat(row["value"].get<int>(), " ", row["detail"].get<std::string>());
  };
  EXPECT_EQ(cap("", {}), "255 the target");
  EXPECT_EQ(cap("max_registers 40", {}), "40 the kernel's declared limit");
  EXPECT_EQ(cap("max_registers 40", {"--max-registers=48"}), "48 --max-registers or the suite");
  EXPECT_EQ(cap("", {"--block=1024", "--max-registers=100"}),
            "64 the group's size, since 1024 threads must fit");
  EXPECT_EQ(cap("min_groups 4", {"--block=256"}), "64 the kernel's launch bounds");
}

TEST_F(Explain, PartsSumToTheDifferenceOfARunsCycles) {
  for (int seed = 0; seed < 3; ++seed) {
    const Strings words = {StrCat("--workload=random:groups=2:instructions=12:live=40:seed=", seed),
                           "--scheduler=source,random",
                           seed % 2 == 0 ? "--target=sm_86" : "--target=gfx900",
                           seed < 2 ? "--max-registers=32" : "--exact"};
    const Json rows = facts({}, words);
    int64_t sum = 0;
    for (const Json& row : rows) sum += row["section"] == "part" ? row["value"].get<int64_t>() : 0;
    EXPECT_EQ(sum, gap(rows));
    Strings plain = words;
    plain.emplace_back("--set=chip.cores=1");
    const Invocation results = invoke_csv(plain);
    EXPECT_EQ(sum, results.number("cycles", 1) - results.number("cycles", 0));
  }
}

TEST_F(Explain, FitsAScreenAndSaysWhenNothingDiffers) {
  const Invocation one = run({ballast(true)}, {"--grid=2", "--max-registers=64"});
  EXPECT_THAT(one.out, HasSubstr("Timeline of SIMD 0"));
  const Strings lines = absl::StrSplit(one.out, '\n');
  EXPECT_LE(lines.size(), 45);
  for (const std::string& line : lines) EXPECT_LE(line.size(), 100) << line;
  EXPECT_THAT(run({"kernel k\nexit\nend\n", "kernel k\nexit\nend\n"}, {"--grid=1"}).out,
              AllOf(HasSubstr("equally long"), HasSubstr("moved: 0 of 1"), Not(HasSubstr("nan"))));
}

TEST_F(Explain, RefusesMoreThanTwoRuns) {
  const std::string two =
      ballast(false) + absl::StrReplaceAll(ballast(true), {{"kernel k", "kernel j"}});
  for (const Invocation& refused :
       {run({two}), run({two}, {"--scheduler=all"}), run({two, two, two})}) {
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("explain takes one run, or two"));
  }
  EXPECT_EQ(run({two}, {"--kernel=j|k", "--grid=1"}).status, 0);
}

TEST_F(Explain, UsersTextStaysText) {
  const std::string name = "=a|b,\"c\"\x1b[2J</script>";
  const std::string escaped = R"("=a|b,\"c\"\033[2J</script>")";
  const std::string odd = absl::StrReplaceAll(kernel(one_load_at_a_time() + kResult),
                                              {{"kernel k", "kernel " + escaped},
                                               {"\"k.cu\"", escaped},
                                               {"; line", "; spelling=" + escaped + " line"}});
  for (const Strings& kernels : {Strings{odd}, Strings{odd, ballast(true)}}) {
    EXPECT_THAT(run(kernels, {"--grid=1"}).out,
                AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
  }
  const Json rows = facts({odd}, {"--grid=1"});
  EXPECT_EQ(find(rows, "result", "kernel")["value"], name);
  EXPECT_EQ(find(rows, "cost")["name"], name);
  EXPECT_THAT(run({odd}, {"--grid=1", "--format=csv"}).out, Not(HasSubstr(",\"=a")));
  const Json events =
      Json::parse(run({odd}, {"--grid=1", "--as=timeline"}, "emit").out)["traceEvents"];
  EXPECT_THAT(events[0]["args"]["name"].get<std::string>(), HasSubstr(name));
  EXPECT_TRUE(std::any_of(events.begin(), events.end(),
                          [&](const Json& event) { return event["name"] == name; }));
}

TEST_F(Explain, TimelineSlicesNestAndTheCutIsSaid) {
  const std::string loads = kernel(one_load_at_a_time() + kResult);
  const Invocation whole = run({loads, loads}, {"--as=timeline", "--grid=2", "--block=32"}, "emit");
  EXPECT_THAT(whole.out, Not(HasSubstr("cut short")));
  std::set<int64_t> processes;
  int64_t time = 0;
  int64_t end = 0;
  int awaited_loads = 0;
  const Json events = Json::parse(whole.out)["traceEvents"];
  for (const Json& event : events) {
    if (event["ph"] != "X") continue;
    processes.insert(event["pid"].get<int64_t>());
    if (event["cat"] == "group") {
      EXPECT_EQ(time, end);
      time = event["ts"];
      end = time + event["dur"].get<int64_t>();
      continue;
    }
    EXPECT_EQ(event["ts"], time);
    time += event["dur"].get<int64_t>();
    awaited_loads += event["name"] == "memory" && event["args"]["line"] == 103;
  }
  EXPECT_EQ(processes.size(), 2);
  EXPECT_EQ(awaited_loads, 2 * 2);

  const Invocation cut = run({loads}, {"--as=timeline", "--grid=1000000", "--limit=100"}, "emit");
  EXPECT_THAT(cut.out, HasSubstr("cut short at cycle"));
  EXPECT_LT(Json::parse(cut.out)["traceEvents"].size(), 1000);
}

}  // namespace
}  // namespace bench_sched
