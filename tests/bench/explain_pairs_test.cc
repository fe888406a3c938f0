// Pairs of runs that differ in more than the order within their blocks.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "bench/explain/explain.h"
#include "pipeline/pipeline.h"
#include "reports/explain/difference.h"
#include "reports/web/web_page.h"
#include "tests/bench/explain_fixture.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// The report, with its paragraphs unwrapped.
std::string unwrapped(const std::string& text) {
  return absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

// Finished code as it stands, and in the same order with one hint.
class ExplainHints : public ::testing::Test {
 protected:
  Difference with_hint(string_view code, int64_t threads, int before, int awaited, int priority) {
    const std::string file = folder_.write(
        "k.s", absl::StrCat(".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\nk:\n", code));
    const Target& target = *value_or_fail(targets_.load("gfx942", {}));
    const SharedKernel shared(value_or_fail(profile_kernel(value_or_fail(prepare_kernel(
        value_or_fail(read_workload({file, file}, {"gfx942"})).front().kernel.value(), target,
        {.launch = {.grid = Dim3{1}, .block = Dim3{static_cast<uint32_t>(threads)}},
         .keep_registers = true})))));
    const auto source =
        value_or_fail(make_backend(value_or_fail(choose_schedulers("source")).front()));
    std::array<Outcome, 2> outcomes;
    for (Outcome& outcome : outcomes)
      outcome.scheduled = value_or_fail(source->run(shared, {targets_}, outcome.result));
    const auto& instructions = outcomes[1].scheduled.prepared->kernel->instructions;
    const auto on_line = [&](int line) {
      return InstId(std::ranges::find(instructions, line, &Instruction::line) -
                    instructions.begin());
    };
    Schedule& schedule = outcomes[1].scheduled.schedule;
    schedule.keep_allocation = false;
    schedule.hints = {{on_line(before), awaited > 0 ? on_line(awaited) : InstId(), priority}};
    for (Outcome& outcome : outcomes)
      ok_or_fail(measure(outcome.scheduled, {.latency = false}, outcome.result));
    gap_ = outcomes[1].result.cycles - outcomes[0].result.cycles;
    return find_difference(ExplainedRun(outcomes[0], {}), ExplainedRun(outcomes[1], {}));
  }

  const ScratchFolder folder_;
  TargetCache targets_;
  int64_t gap_ = 0;
};

TEST_F(ExplainHints, AnEarlyWaitIsAPartOfItsOwn) {
  std::string code = "ds_read_b32 v1, v0\n";
  for (int i = 0; i < 20; ++i) code += "v_not_b32 v2, v2\n";
  const Difference difference =
      with_hint(code + "s_waitcnt lgkmcnt(0)\nv_not_b32 v3, v1\ns_endpgm\n", 64, /*before=*/4,
                /*awaited=*/3, 0);
  ASSERT_EQ(difference.parts.size(), 1);
  EXPECT_EQ(difference.parts[0].kind, "hints");
  EXPECT_EQ(difference.parts[0].cause.text, "B loses by its added early waits");
  EXPECT_EQ(difference.parts[0].cycles, gap_);
}

TEST_F(ExplainHints, APriorityIsAPartOfItsOwn) {
  const Difference difference = with_hint(
      "s_mov_b32 s8, 100\n.Lloop:\ns_add_i32 s8, s8, -1\ns_cmp_lg_u32 s8, 0\n"
      "s_cbranch_scc1 .Lloop\ns_endpgm\n",
      64, /*before=*/5, 0, /*priority=*/1);
  ASSERT_EQ(difference.parts.size(), 1);
  EXPECT_EQ(difference.parts[0].cause.key, "priorities");
  EXPECT_EQ(difference.parts[0].cycles, gap_);
}

constexpr char kHornerLoop[] = R"(kernel k
  input "k.ptx"
  grid 1
  block 128
  object x global
  param x pointer at=0 size=8 position=0 object=x
entry:
  %v.t = read_special thread.x ; line=1
  {%v.lo, %v.hi} = imad_wide.u32 %v.t, 4, c[0][0] ; line=2
  %v.x = load {%v.lo, %v.hi} [load global object=x size=4 invariant] ; line=3
  BEFORE
  -> loop
loop:
  %v.k = phi entry: 0, loop: %v.next ; line=50
  %v.sum = phi entry: 0, loop: %v.new ; line=51
  {%v.p, %v.q} = imad_wide.u32 %v.k, 128, c[0][0] ; line=52
  %v.c = load {%v.p, %v.q} [load global object=x size=4 invariant] ; line=53
  INSIDE
  %v.next = iadd %v.k, 1 ; line=80
  %p.more = icmp.s32.lt %v.next, 32 ; line=81
  branch %p.more ; line=82
  -> loop, done
done:
  AFTER
  exit
end
)";

std::string horner_loop() {
  return absl::StrReplaceAll(
      kHornerLoop,
      {{"BEFORE", ""},
       {"INSIDE", "%v.new = ffma %v.sum, %v.x, %v.c ; line=54"},
       {"AFTER", "store {%v.lo, %v.hi}, %v.new [store global object=x offset=65536 size=4]"}});
}

TEST_F(Explain, APipelinedLoopIsPairedWithTheLoopThatItWas) {
  const Invocation piped = run({horner_loop()}, {"--pass=modulo-schedule", "--as=text"}, "emit");
  ASSERT_EQ(piped.status, 0) << piped.err;
  const std::string text = unwrapped(run({horner_loop(), piped.out}).out);
  EXPECT_THAT(text, HasSubstr("A hides less of the wait for results from memory"));
  EXPECT_THAT(text, HasSubstr("Trips: 32 -> "));
  EXPECT_THAT(text, Not(HasSubstr("Only in")));
}

// Sixteen products of one value are used both in the loop and after it.
TEST_F(Explain, WhatBothRunsComputeAgainIsPaired) {
  std::string before;
  std::string inside = "%v.s0 = fadd %v.sum, %v.c ; line=54\n";
  std::string after = "%v.r0 = fadd %v.new, 1\n";
  for (int i = 0; i < 16; ++i) {
    absl::StrAppend(&before, "%v.a", i, " = fmul %v.x, ", i + 2, ".0f ; line=", 10 + i, "\n");
    absl::StrAppend(&inside, "%v.s", i + 1, " = fadd %v.s", i, ", %v.a", i, " ; line=", 55 + i,
                    "\n");
    absl::StrAppend(&after, "%v.r", i + 1, " = fadd %v.r", i, ", %v.a", i, "\n");
  }
  const Strings kernels = {absl::StrReplaceAll(
      kHornerLoop,
      {{"BEFORE", before},
       {"INSIDE", inside + "%v.new = fadd %v.s16, 1 ; line=79"},
       {"AFTER",
        after + "store {%v.lo, %v.hi}, %v.r16 [store global object=x offset=65536 size=4]"}})};
  Strings words = {"--scheduler=sink", "--max-registers=16,17"};
  const std::string text = unwrapped(run(kernels, words).out);
  EXPECT_THAT(text,
              testing::ContainsRegex("Scheduler A: [^:]*recomputed.*Scheduler B: [^:]*recomputed"));
  EXPECT_THAT(text, HasSubstr("At lines 52-82:"));
  const Json rows = facts(kernels, words);
  EXPECT_EQ(std::min(find(rows, "instructions", "only_a")["value"],
                     find(rows, "instructions", "only_b")["value"]),
            0);

  words.emplace_back("--format=html");
  const Json page = data_of_page(run(kernels, words).out, "runs").value_or(Json());
  const Json& partners = page.at("comparison").at("partners");
  int products = 0;
  for (size_t i = 0; i < partners.size(); ++i) {
    const Json& line = page["runs"][0]["lines"][i];
    if (line["name"] != "fmul" || partners[i] < 0) continue;
    ++products;
    EXPECT_EQ(page["runs"][1]["lines"][partners[i].get<size_t>()]["position"], line["position"]);
  }
  EXPECT_GT(products, 16);
}

TEST_F(Explain, ATieOnAllCoresGetsNoAdviceToUseThem) {
  Result a;
  a.cycles = 1000;
  a.cycles_error = 50;
  Result b = a;
  b.cycles = 1010;
  EXPECT_THAT(verdict_text({}, a, b), HasSubstr("--cores=all"));
  EXPECT_THAT(verdict_text({.on_all_cores = true}, a, b), Not(HasSubstr("--cores=all")));
}

TEST_F(Explain, CompareAveragesRatesAndShares) {
  const std::string header = "kernel,scheduler,cycles,l1_hit_rate,stall_memory\n";
  const std::string text =
      invoke({"compare", folder_.write("a.csv", header + "a,x,9,0.8,0.2\nb,x,9,0.6,0.4\n"),
              folder_.write("b.csv", header + "a,x,9,0.9,0.2\nb,x,9,0.6,0.4\n"),
              "--metrics=l1_hit_rate,stall_memory"})
          .out;
  EXPECT_THAT(text, testing::ContainsRegex("mean l1_hit_rate in shared programs: 0.70* -> 0.75"));
  EXPECT_THAT(text, HasSubstr("mean stall_memory in shared programs: 0.3"));
}

// The other moves of `interleave` cost little, but trade waits for memory for waits for a unit.
TEST_F(Explain, TheStallOfTheMainMoveNamesTheOrdersPart) {
  const Invocation told =
      invoke({"explain", absl::StrCat("--workload=", TESTS_DIR, "/data/late_load.s"),
              "--scheduler=source,interleave", "--grid=304", "--block=256", "--format=json"});
  ASSERT_EQ(told.status, 0) << told.err;
  const Json rows = Json::parse(told.out)["rows"];
  EXPECT_THAT(find(rows, "undone")["detail"].get<std::string>(), HasSubstr("stall memory"));
  EXPECT_EQ(find(rows, "part")["name"], "memory");
}

}  // namespace
}  // namespace bench_sched
