// LLVM's machine IR on the command line: emit, the scheduler llc, and --finish-with-llc.
#include <absl/strings/str_split.h>

#include <set>

#include "pipeline/backends/llc.h"
#include "pipeline/write_schedule.h"
#include "support/process.h"
#include "tests/bench/invoke.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

// Loads `words` words and stores their sum. It adds each as it comes, or else loads all first.
std::string sum_function(string_view name, int words, bool loads_first) {
  std::string loads;
  std::string sums;
  for (int i = 0; i < words; ++i) {
    absl::StrAppend(loads_first ? &loads : &sums, "    %", 10 + i,
                    ":vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %2, %3, ", 4 * i,
                    ", 0, implicit $exec :: (load (s32), addrspace 1)\n");
    absl::StrAppend(&sums, "    %4:vgpr_32 = V_ADD_U32_e32 %4, %", 10 + i, ", implicit $exec\n");
  }
  return absl::StrCat(
      "---\nname: ", name, R"(
tracksRegLiveness: true
machineFunctionInfo:
  isEntryFunction: true
  scratchRSrcReg: '$sgpr96_sgpr97_sgpr98_sgpr99'
  stackPtrOffsetReg: '$sgpr32'
  argumentInfo:
    privateSegmentBuffer: { reg: '$sgpr0_sgpr1_sgpr2_sgpr3' }
    kernargSegmentPtr: { reg: '$sgpr4_sgpr5' }
    privateSegmentWaveByteOffset: { reg: '$sgpr6' }
    workItemIDX: { reg: '$vgpr0' }
body: |
  bb.0:
    liveins: $vgpr0, $sgpr4_sgpr5

    %0:sgpr_64 = COPY $sgpr4_sgpr5
    %1:vgpr_32 = COPY $vgpr0
    %2:sreg_64_xexec_xnull = S_LOAD_DWORDX2_IMM %0, 0, 0 :: (invariant load (s64), addrspace 4)
    %3:vgpr_32 = V_LSHLREV_B32_e32 2, %1, implicit $exec
    %4:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
)",
      loads, sums,
      R"(    GLOBAL_STORE_DWORD_SADDR %3, %4, %2, 0, 0, implicit $exec :: (store (s32), addrspace 1)
    S_ENDPGM 0
...
)");
}

// Kernel "lean" needs few registers as it stands, and "wide" over 40.
std::string two_kernels(string_view gpu = "gfx900", string_view attributes = "") {
  return absl::StrCat(R"(--- |
  target triple = "amdgcn-amd-amdhsa"
  define amdgpu_kernel void @lean(ptr addrspace(1) %x) #0 {
    ret void
  }
  define amdgpu_kernel void @wide(ptr addrspace(1) %x) #0 {
    ret void
  }
  attributes #0 = { "amdgpu-flat-work-group-size"="1,256" "target-cpu"=")",
                      gpu, "\"", attributes, " }\n...\n", sum_function("lean", 4, false),
                      sum_function("wide", 40, true));
}

class Mir : public ::testing::Test {
 protected:
  Invocation run(Strings words) const {
    words.insert(words.end(), {"--workload=" + file_, "--grid=1", "--block=64"});
    return invoke_csv(words);
  }

  // An llc that tells its version, notes each other call, and then runs `script`.
  std::string mock(string_view script) const {
    const std::string program = folder_.write(
        "mock llc",
        absl::StrCat("#!/bin/sh\n[ \"$1\" = --version ] && echo ' LLVM version 99.1' && "
                     "exit\necho \"$*\" >>\"$0.log\"\n",
                     script, "\n"));
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    return program;
  }
  Strings calls() const {
    return absl::StrSplit(contents(folder_.path() / "mock llc.log"), '\n', absl::SkipEmpty());
  }

  ScratchFolder folder_;
  std::string file_ = folder_.write("in/k.mir", two_kernels());
};

TEST_F(Mir, RunsAtTheKernelsOwnWaveSize) {
  folder_.write("in/k.mir", two_kernels("gfx1030"));
  EXPECT_THAT(run({"--scheduler=source"})["wave_size"], ElementsAre("32", "32"));
  folder_.write("in/k.mir", two_kernels("gfx1030", R"( "target-features"="+wavefrontsize64")"));
  EXPECT_THAT(run({"--scheduler=source", "--target=rx6900xt"})["wave_size"], Each("64"));
  EXPECT_THAT(run({"--scheduler=source", "--target=sm_86"})["message"],
              Each(AllOf(HasSubstr("sm_86"), Not(HasSubstr("waves of")))));
}

TEST_F(Mir, TheLeastNumberOfWavesCapsRegisters) {
  folder_.write("in/k.mir", two_kernels("gfx900", R"( "amdgpu-waves-per-eu"="8")"));
  const Invocation rows = run({"--scheduler=source"});
  EXPECT_THAT(rows["register_cap"], ElementsAre("32", "32"));  // 256 for each lane of a SIMD.
  EXPECT_THAT(rows["spills"], ElementsAre("0", Not("0")));
}

TEST_F(Mir, EmitWritesAFolderThatRunsAsItsSchedulerDid) {
  folder_.write("in/deep/other.mir", two_kernels("gfx1030"));
  const std::string in = "--workload=" + (folder_.path() / "in").string();
  const std::string out = folder_.path() / "out";
  ASSERT_EQ(invoke({"emit", in, "--scheduler=random", "--as=mir", "--output=" + out}).err, "");
  EXPECT_NE(contents(out + "/k.mir"), two_kernels());
  const Invocation direct = invoke_csv({in, "--scheduler=random", "--grid=1"});
  const Invocation replayed = invoke_csv({"--workload=" + out, "--scheduler=source", "--grid=1"});
  EXPECT_THAT(replayed["status"], AllOf(SizeIs(4), Each("ok")));
  for (const char* column : {"workload", "kernel", "peak_live"}) {
    EXPECT_EQ(replayed[column], direct[column]);
  }
  EXPECT_EQ(invoke({"emit", "--workload=" + file_, "--as=mir"}).out, two_kernels());
  EXPECT_THAT(invoke({"emit", in, "--as=mir"}).err, HasSubstr("need a folder"));
  EXPECT_THAT(invoke({"emit", "--workload=random", "--as=mir"}).err, HasSubstr("a .mir file"));
}

TEST_F(Mir, LlcRunsOnceAFileAndStrategy) {
  const Invocation rows = run({"--scheduler=source,llc:strategy=max-ilp,iterative-ilp",
                               "--llc=" + mock("cat"), "--target=gfx900,mi25", "--jobs=2"});
  ASSERT_THAT(rows["status"], AllOf(SizeIs(12), Each("ok"))) << rows.err;
  EXPECT_EQ(rows["cycles"][1], rows["cycles"][0]);
  EXPECT_EQ(rows["llc_version"][0], "");
  EXPECT_EQ(rows["llc_version"][1], "99.1");
  EXPECT_THAT(calls(), AllOf(SizeIs(2), Each(HasSubstr("-mcpu=gfx900")),
                             Contains(HasSubstr("-amdgpu-sched-strategy=iterative-ilp"))));
}

TEST_F(Mir, PlainLlcKeepsItsOwnStrategyAndTakesArguments) {
  const Invocation rows = run({"--scheduler=llc,llc:args=-a '$(b) c'", "--kernel=lean", "--jobs=1",
                               "--llc=" + mock("tee \"$0.in\"")});
  EXPECT_THAT(rows["scheduler"], ElementsAre("llc", "llc:args=-a '$(b) c'"));
  EXPECT_THAT(calls(), AllOf(ElementsAre(Not(HasSubstr(" -a ")), HasSubstr(" -a $(b) c ")),
                             Each(Not(HasSubstr("strategy")))));
  EXPECT_THAT(contents(folder_.path() / "mock llc.in"), Not(HasSubstr("strategy")));
}

TEST_F(Mir, TwoChoicesOfLlcsStrategyAreRefused) {
  const Invocation rows =
      run({"--scheduler=llc:strategy=max-ilp:args=-amdgpu-sched-strategy=iterative-ilp",
           "--llc=" + mock("cat")});
  EXPECT_THAT(rows["message"], AllOf(SizeIs(2), Each(HasSubstr("both choose the strategy"))));
}

TEST_F(Mir, ASchedulersLowerCapReachesLlcAndTheTextForm) {
  // As if a scheduler had asked for 32 registers on "wide" alone, where the user allows 64.
  const Workload workload = {"k.mir", file_};
  const Target target = test_target("gfx900");
  const auto tools = tools_for(workload.path);
  std::vector<SchedResult> schedules;
  for (const ImportedKernel& kernel : value_or_fail(read_workload(workload))) {
    const SharedKernel shared(
        value_or_fail(prepare_kernel(*kernel.kernel, target, {.max_registers = 64})));
    const int cap = kernel.name == "wide" ? 32 : 64;
    schedules.push_back({shared, {input_order(*shared.prepared->kernel), cap}});
    schedules.back().tools = tools;
  }
  const Invocation direct = run({"--scheduler=source", "--max-registers=64,32"});

  file_ =
      folder_.write("k.kernel", schedule_as_text(schedules[0]) + schedule_as_text(schedules[1]));
  for (const char* column : {"register_cap", "spills", "cycles"}) {
    const auto same = ElementsAre(direct[column].at(0), direct[column].at(3));
    EXPECT_THAT(run({"--scheduler=source"})[column], same);
    EXPECT_THAT(run({"--scheduler=source", "--max-registers=64"})[column], same);
  }

  const std::string mir = schedules_as_mir({&schedules[0], &schedules[1]}).value();
  file_ = folder_.write("lowered.mir", mir);
  EXPECT_THAT(run({"--scheduler=source"})["register_cap"], ElementsAre("64", "32"));
  if (!run_process({kDefaultLlc, "--version"}).ok()) GTEST_SKIP() << kDefaultLlc << " is missing";
  const LlcReport report = Llc().finish(mir, "gfx900").value();
  EXPECT_LE(report.figures.at("wide").registers, 32);
}

TEST_F(Mir, TheRealLlcFollowsItsFlags) {
  if (!run_process({kDefaultLlc, "--version"}).ok()) GTEST_SKIP() << kDefaultLlc << " is missing";
  const auto order = [&](const std::string& scheduler) {
    return invoke({"emit", "--workload=" + file_, "--as=mir", "--scheduler=" + scheduler}).out;
  };
  std::set<std::string> orders = {order("llc")};
  for (const std::string strategy : {"max-ilp", "iterative-minreg"}) {
    const std::string flagged = order("llc:args=-amdgpu-sched-strategy=" + strategy);
    EXPECT_EQ(flagged, order("llc:strategy=" + strategy));
    orders.insert(flagged);
  }
  EXPECT_THAT(orders, SizeIs(3));
}

TEST_F(Mir, ABrokenLlcFailsOnlyItsOwnRows) {
  const auto failure = [&](const std::string& program) {
    const Invocation rows = run({"--scheduler=llc:path=" + program + ",source", "--llc-timeout=1"});
    EXPECT_EQ(rows.status, 2);
    EXPECT_THAT(rows["status"], ElementsAre("failed", "ok", "failed", "ok"));
    return rows["message"].at(0);
  };
  EXPECT_THAT(failure(folder_.path() / "gone"), HasSubstr("No such file"));
  EXPECT_THAT(failure("true"), HasSubstr("is not llc"));
  EXPECT_THAT(failure(mock("kill -KILL $$")), HasSubstr("signal 9"));
  EXPECT_THAT(failure(mock("sleep 100")), HasSubstr("--llc-timeout"));
  EXPECT_THAT(failure(mock("printf 'warning: a\\nerror: too new\\n' >&2; exit 1")),
              HasSubstr("status 1: too new (LLVM 99.1)"));
  EXPECT_THAT(failure(mock("echo nonsense")), HasSubstr("k.mir"));
}

TEST_F(Mir, LlcsOrderIsCheckedLikeAnyOther) {
  // Moves the store of each kernel above the last addition.
  const std::string program = mock(
      "awk '/V_ADD_U32/ { if (sum) print sum; sum = $0; next } /STORE/ { print; print sum; sum = "
      "\"\"; next } { if (sum) print sum; sum = \"\"; print }'");
  EXPECT_THAT(run({"--scheduler=llc", "--llc=" + program})["message"],
              ElementsAre(HasSubstr("the checker refused the order from llc"), Not("")));
}

TEST_F(Mir, WhatLlcRewritesRunsAsAKernelOfItsOwn) {
  const std::string llc =
      "--llc=" +
      mock("sed 's/^    S_ENDPGM/    %9:vgpr_32 = V_NOT_B32_e32 %4, implicit $exec\\n&/'");
  const Invocation rows = run({"--scheduler=source,llc", llc, "--kernel=lean"});
  ASSERT_THAT(rows["passes"], ElementsAre("", "llc-rewrite")) << rows.err;
  EXPECT_EQ(rows.number("instructions", 1), rows.number("instructions", 0) + 1);
  EXPECT_EQ(rows["launch"][1], rows["launch"][0]);
  EXPECT_THAT(invoke({"emit", "--workload=" + file_, "--scheduler=llc", llc, "--as=mir"}).out,
              HasSubstr("V_NOT_B32_e32"));
}

constexpr char kPrintsCode[] =
    "for k in lean wide; do printf '.type %s,@function\\n%s: s_endpgm\\n' $k $k; done\n";

TEST_F(Mir, FinishingGivesEachKernelItsOwnFigures) {
  const std::string llc =
      "--llc=" + mock(kPrintsCode + std::string(R"(cap=$(sed -n 's/.*num-vgpr"="\([0-9]*\).*/\1/p')
say() { printf 'remark: Function Name: %s\n TotalSGPRs: 1\n VGPRs: %s\n' $1 $2
  printf ' Occupancy [waves/SIMD]: %s\n SGPRs Spill: 1\n VGPRs Spill: %s\n' $3 $4; }
say wide $cap 4 7 >&2; say lean 5 10 0 >&2)"));
  const Invocation rows = run({"--scheduler=source", "--finish-with-llc", llc,
                               "--max-registers=64,32", "--workload=random", "--target=gfx900"});
  EXPECT_THAT(rows["llc_registers"], ElementsAre("", "", "5", "5", "64", "32"));
  EXPECT_THAT(rows["llc_spills"], ElementsAre("", "", "0", "0", "7", "7"));
  EXPECT_THAT(rows["llc_waves"], ElementsAre("", "", "10", "10", "4", "4"));
  EXPECT_THAT(rows.err, HasSubstr("only to .mir files"));
  EXPECT_THAT(calls(), AllOf(SizeIs(2), Each(HasSubstr("-enable-misched=false"))));

  EXPECT_THAT(run({"--scheduler=source", "--finish-with-llc", "--llc=" + mock("")})["message"],
              ElementsAre(HasSubstr("gave no figures"), HasSubstr("gave no figures")));
}

TEST_F(Mir, SearchCanCountSpillsByLlc) {
  // Unlike our allocator, which spills nothing here, this one wants the first addition late.
  const std::string llc =
      "--llc=" + mock(kPrintsCode + std::string(R"(n=$(grep -n -m1 V_ADD_U32 | cut -d: -f1)
printf 'remark: Function Name: lean\n TotalSGPRs: 1\n VGPRs: 5\n Occupancy [waves/SIMD]: 1\n' >&2
printf ' SGPRs Spill: 0\n VGPRs Spill: %s\n' $((1000 - n)) >&2; cat >/dev/null)"));
  const Invocation rows = run({"--scheduler=source,search:objective=spills:judge=llc:budget=2",
                               "--kernel=lean", "--finish-with-llc", llc});
  EXPECT_EQ(rows.number("llc_spills", 0) - rows.number("llc_spills", 1), 3) << rows.err;
}

TEST_F(Mir, SearchCanCountTheCyclesOfLlcsCode) {
  if (!run_process({kDefaultLlc, "--version"}).ok()) GTEST_SKIP() << kDefaultLlc << " is missing";
  const Invocation rows = run(
      {"--scheduler=all,search:judge=llc:budget=4:noise=0", "--kernel=wide", "--finish-with-llc"});
  ASSERT_THAT(rows["status"], Each("ok")) << rows.err;
  const size_t found = rows["cycles"].size() - 1;
  for (size_t i = 0; i < found; ++i)
    EXPECT_LE(rows.number("cycles", found), rows.number("cycles", i));
}

TEST_F(Mir, TheRealLlcSchedulesAndFinishes) {
  if (!run_process({kDefaultLlc, "--version"}).ok()) GTEST_SKIP() << kDefaultLlc << " is missing";
  const Invocation rows = run({"--scheduler=source,llc:strategy=all", "--finish-with-llc"});
  ASSERT_THAT(rows["status"], AllOf(SizeIs(14), Each("ok"))) << rows.err;
  EXPECT_THAT(rows["llc_version"], Each(::testing::StartsWith("22.")));
  constexpr size_t kWide = 7;
  EXPECT_GT(rows.number("llc_registers", kWide), 40);
  EXPECT_NEAR(rows.number("registers", kWide), rows.number("llc_registers", kWide), 2);

  const Invocation capped =
      run({"--scheduler=source", "--finish-with-llc", "--max-registers=32", "--kernel=wide"});
  EXPECT_LE(capped.number("llc_registers"), 32);
  EXPECT_GT(capped.number("llc_spills"), 0);
  EXPECT_EQ(capped.number("llc_waves"), 8);
}

}  // namespace
}  // namespace bench_sched
