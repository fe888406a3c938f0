#include "transforms/passes/pull_constants.h"

#include <absl/strings/str_split.h>

#include "ir/text/text.h"
#include "support/text.h"
#include "tests/bench/invoke.h"
#include "transforms/lowering/legalize.h"
#include "transforms/passes/pass.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

TEST(PullThreshold, FollowsTheWorkedExamples) {
  EXPECT_THAT(pull_threshold({10, 0, 1, 1, 1}, 56, 11), FieldsAre(8, 7, 1));
  EXPECT_THAT(pull_threshold({60, 2, 1, 1, 3}, 56, 11), FieldsAre(15, 9, 2));
  EXPECT_THAT(pull_threshold({40, 4, 2, 1, 3}, 56, 64), FieldsAre(21, 9, 12));
  const int costs[] = {0, 0, 2, 2, 2, 2, 4, 4};
  for (int i = 0; i < 8; ++i)
    EXPECT_EQ(pull_threshold({.highest_input = i}, 56, 11).payload, 3 + costs[i]);
  EXPECT_EQ(pull_threshold({199, 30, 8, 1, 0}, 56, 11).threshold, 4);
}

TEST(PullThreshold, MatchesTheTable) {
  const std::string table = contents(TESTS_DIR "/data/pull_constants.csv");
  const std::vector<string_view> lines = absl::StrSplit(table, '\n', absl::SkipEmpty());
  ASSERT_EQ(lines.size(), 61);
  for (const string_view line : absl::MakeSpan(lines).subspan(1)) {
    std::vector<int64_t> n;
    for (const string_view cell : absl::StrSplit(line, ','))
      n.push_back(parse_integer(cell).value());
    EXPECT_EQ(pull_threshold({n[0], n[1], n[2], n[3], n[4]}, n[5], n[6]).threshold, n[7]) << line;
  }
}

TEST(PullThreshold, CountsWhatIgcCounts) {
  const Kernel kernel = parse_kernel(R"(
    stage fragment
    interpolation_modes 2
    locations 2
    %v.a = interpolate 5
    %v.builtin = attribute 1024
    %v.b = fmul %v.a, c[1][0]
    %v.c = mov %v.b
    %v.d = convert.s32.f32 %v.c
    %v.e = load %v.d [load global]
    %v.f = atomic %v.d, 1 [update global]
    %p.g = fcmp.lt %v.e, 0
    %v.h = select %p.g, %v.a, %v.f
    %v.i = sample %v.h [load image dimensions=1]
    %v.j = rcp %v.i
    export %v.j
    exit)");
  EXPECT_THAT(count_pixel_shader(kernel), FieldsAre(5, 1, 1, 2, 5));
}

// Returns the notes.
std::string run_pass(Kernel& kernel, const std::string& options, const char* target = "gen12") {
  const ChosenPass pass = value_or_fail(choose_pass("pull-constants" + options));
  const auto reports = value_or_fail(run_passes({&pass, 1}, {test_target(target)}, kernel));
  std::string text;
  for (const PassNote& note : reports.at(0).notes) absl::StrAppend(&text, note.text, "\n");
  return text;
}

// As "bank:offset".
Strings constant_operands(const Kernel& kernel) {
  Strings found;
  for (const Instruction& inst : kernel.instructions) {
    for (const Operand& source : inst.sources) {
      if (source.kind == Operand::Kind::Constant)
        found.push_back(absl::StrCat(source.bank, ":", source.bits));
    }
  }
  return found;
}

Strings loads(const Kernel& kernel) {
  Strings found;
  for (const Instruction& inst : kernel.instructions) {
    if (inst.opcode != Opcode::Load) continue;
    found.push_back(absl::StrCat(inst.results[0].values.size(), " ",
                                 name_of(kernel[inst.results[0].value()].file)));
  }
  return found;
}

constexpr char kScattered[] = R"(
  stage fragment
  %v0 = fadd c[1][40], c[1][100]
  %v1 = fadd %v0, -c[1][200]
  %v2 = fadd %v1, c[1][204]
  %v3 = fadd %v2, c[2][0]
  %v4 = fadd %v3, c[1][64]
  export %v4
  exit)";

TEST(PullConstants, ABlockGrowsOneRangeForEachBankWithItsGaps) {
  Kernel kernel = parse_kernel(kScattered);
  EXPECT_THAT(run_pass(kernel, ":threshold=4"),
              HasSubstr("pushed 4 constants in 4 registers and pulled 2 by 1 load"));
  EXPECT_THAT(constant_operands(kernel), ElementsAre("1:40", "1:100", "2:0", "1:64"));
  EXPECT_THAT(loads(kernel), ElementsAre("2 uniform"));
  EXPECT_EQ(kernel.inputs.pushed_bytes, 128);
  EXPECT_THAT(to_text(kernel), HasSubstr("fadd %v0, -%u1"));
  EXPECT_EQ(to_text(parse_kernel(to_text(kernel))), to_text(kernel));
  EXPECT_TRUE(value_or_fail(legalize(kernel, test_target("gen12"))) == kernel);
}

TEST(PullConstants, GatheringPacksEightNewWordsIntoARegister) {
  std::string text = "stage fragment\n";
  for (int i = 0; i < 10; ++i)
    absl::StrAppend(&text, "%v", i, " = fadd c[1][", 256 * i, "], c[1][0]\n");
  Kernel kernel = parse_kernel(text + "exit");
  EXPECT_THAT(run_pass(kernel, ":threshold=1:spend=gather"),
              HasSubstr("pushed 8 constants in 1 register and pulled 2 by 2 loads"));
}

TEST(PullConstants, SaysHowItChoseOrWhyItDeclined) {
  const auto notes = [](string_view text, const char* options, const char* target = "gen12") {
    Kernel kernel = parse_kernel(text);
    return run_pass(kernel, options, target);
  };
  EXPECT_THAT(notes(kScattered, ""), HasSubstr("the threshold is 5 registers: 6 ALU instructions"));
  EXPECT_THAT(notes(kScattered, ":cap=4"), HasSubstr("the threshold is 1 register:"));
  EXPECT_THAT(notes(kScattered, ":instructions=7"),
              HasSubstr("31 registers: it has 7 instructions"));
  EXPECT_THAT(notes("exit c[0][0]", "", "gen9"),
              HasSubstr("15 registers: it is not a pixel shader"));
  EXPECT_THAT(notes("stage fragment\n-> b\nb: exit c[0][0]", ""), HasSubstr("it has 2 blocks"));
  EXPECT_THAT(notes(kScattered, "", "sm_86"), HasSubstr("sm_86 start without a payload"));
  EXPECT_THAT(notes("exit", ""), HasSubstr("it reads none"));
  EXPECT_THAT(notes("pushed 32\nexit c[0][0]", ""), HasSubstr("decided already"));
}

// Constants bound a loop, start a phi and make a pointer, also where the lanes have parted.
constexpr char kCounted[] = R"(kernel counted
  stage compute
  grid 2
  block 32
  object x global
  param x pointer object=x
  param n integer at=64 value=9
  param first integer at=128 value=2
entry:
  %v.t = read_special thread.x
  %p.odd = icmp.u32.lt %v.t, c[0][64]
  -> loop
loop:
  %v.i = phi entry: c[0][128], next: %v.j
  branch %p.odd
  -> body, next
body:
  {%v.lo, %v.hi} = imad_wide.u32 %v.t, 4, c[0][0]
  store {%v.lo, %v.hi}, %v.i [store global object=x]
  -> next
next:
  %v.j = iadd %v.i, 1
  %p.more = icmp.u32.lt %v.j, c[0][64]
  branch %p.more
  -> loop, done
done:
  exit
end
)";

TEST(PullConstants, LoadsLeaveThePathsAlone) {
  const ScratchFolder folder;
  const Invocation run =
      invoke_csv({"--workload=" + folder.write("k.kernel", kCounted), "--target=gen9",
                  "--scheduler=source", "--pass=pull-constants:threshold=0,64"});
  ASSERT_THAT(run["status"], ElementsAre("ok", "ok")) << run.err;
  EXPECT_THAT(run["guessed"], Each("0"));
  EXPECT_THAT(run["guessed_addresses"], Each("0"));
  // Two loads before the loop, and two on each of its seven trips.
  EXPECT_EQ(run.number("executed", 0) - run.number("executed", 1), 2 + 2 * 7);
}

TEST(Legalize, PushesWhatTheHardwareTakesAndLoadsTheRest) {
  const auto on = [](string_view text, const char* target) {
    return value_or_fail(legalize(parse_kernel(text), test_target(target)));
  };
  const Kernel intel =
      on("%v0 = fadd c[1][0], c[1][2044]\n%v1 = fadd %v0, c[1][2048]\nexit", "gen9");
  EXPECT_EQ(intel.inputs.pushed_bytes, 64 * 32);
  EXPECT_THAT(constant_operands(intel), ElementsAre("1:0", "1:2044"));
  EXPECT_THAT(loads(on("pushed 0\nexit c[1][0]", "gen9")), ElementsAre("1 uniform"));
  EXPECT_THAT(loads(on(kCounted, "gfx1030")),
              ElementsAre("1 uniform", "1 uniform", "2 vector", "1 uniform"));
  EXPECT_THAT(loads(on(kCounted, "sm_86")), ElementsAre());
}

TEST(Legalize, AShadersReductionHasAStepForEachDoublingOfTheWave) {
  const Kernel shader = parse_kernel("stage compute\n%v0 = input\n%v1 = wave_reduce %v0\nexit %v1");
  for (const auto& [width, steps] : {std::pair("8", 3), {"32", 5}}) {
    const Kernel legal =
        value_or_fail(legalize(shader, test_target("gen9", {{"core.wave_size", width}})));
    EXPECT_EQ(std::ranges::count(legal.instructions, Opcode::ShuffleXor, &Instruction::opcode),
              steps);
  }
}

Invocation with_and_without(const std::string& workload) {
  return invoke_csv({"--workload=" + workload, "--target=gen12", "--scheduler=source",
                     "--pass=pull-constants:threshold=-1,64"});
}

TEST(PullConstants, AShortShaderIsLimitedByDispatchAndGains) {
  const Invocation run = with_and_without("tone_curve:width=256:height=256");
  // A core starts its share of the waves, with 15 + 32 registers each, one register a cycle.
  const double dispatching = 256.0 * 256 / 32 / 6 * 47;
  EXPECT_GE(run.number("cycles", 1), dispatching);
  EXPECT_LT(run.number("cycles", 1), 1.1 * dispatching);
  EXPECT_GT(run.number("stall_dispatch", 1), 0.5);
  EXPECT_LT(run.number("cycles", 0), 0.7 * run.number("cycles", 1));
}

TEST(PullConstants, TheCapTradesLoadsForDispatch) {
  const Invocation run =
      invoke_csv({"--workload=tone_curve:terms=32:rounds=3:width=512:height=256", "--target=gen12",
                  "--scheduler=source", "--pass=pull-constants:cap=7,16,24"});
  EXPECT_GT(run.number("stall_memory", 0), run.number("stall_memory", 1));
  EXPECT_GT(run.number("stall_dispatch", 2), run.number("stall_dispatch", 1));
  EXPECT_GT(run.number("cycles", 2), 1.1 * run.number("cycles", 1));
}

TEST(PullConstants, ALongShaderIsNotAndLoses) {
  const Invocation run = with_and_without("ray_march:width=512:height=256");
  EXPECT_LT(run.number("stall_dispatch", 1), 0.15);
  EXPECT_GT(run.number("cycles", 0), 1.05 * run.number("cycles", 1));
}

TEST(WaveSize, IsTheWidestAtWhichSourceDoesNotSpillForEveryScheduler) {
  for (const auto& [live, width] : {std::pair(8, "32"), {40, "16"}, {80, "8"}}) {
    const std::string workload =
        absl::StrCat("--workload=random:instructions=20:loops=0:live=", live);
    const Invocation run =
        invoke_csv({workload, "--grid=1", "--block=64", "--target=gen9,gen12",
                    live == 8 ? "--scheduler=all" : "--scheduler=source,min-reg"});
    EXPECT_THAT(run["status"], Each("ok")) << run.err;
    EXPECT_THAT(run["wave_size"], Each(width));
    EXPECT_THAT(run["assumed"], Each(HasSubstr(absl::StrCat("wave_size=", width))));
  }
  const Invocation fixed =
      invoke_csv({"--workload=random:instructions=20:loops=0:live=40", "--grid=1", "--target=gen9",
                  "--scheduler=source", "--set=core.wave_size=16,32"});
  EXPECT_EQ(fixed.number("spills", 0), 0);
  EXPECT_GT(fixed.number("spills", 1), 0);
  EXPECT_THAT(fixed["assumed"], Each(testing::Not(HasSubstr("wave_size"))));
}

}  // namespace
}  // namespace bench_sched
