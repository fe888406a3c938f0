// `interleave` and `search` on loops of finished code, and the priorities and waits that they
// place.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "pipeline/compile_schedule.h"
#include "pipeline/loop_timer.h"
#include "pipeline/written_code.h"
#include "tests/bench/toolkit.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// Eight products of 16 cycles, and then the 24 additions that would just fit into their shadows.
std::string clumped_loop(string_view before = "") {
  std::string text = absl::StrCat(
      ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\nk:\ns_mov_b32 s8, 100\n.Lloop:\n", before);
  for (int i = 0; i < 8; ++i) {
    const std::string sum = absl::StrCat("v[", 16 + 4 * i, ":", 19 + 4 * i, "]");
    absl::StrAppend(&text, "v_mfma_f32_16x16x16_f16 ", sum, ", v[2:3], v[4:5], ", sum, "\n");
  }
  for (int i = 0; i < 24; ++i)
    absl::StrAppend(&text, "v_add_f32_e32 v", 50 + i, ", v6, v", 50 + i, "\n");
  return text + "s_add_i32 s8, s8, -1\ns_cmp_lg_u32 s8, 0\ns_cbranch_scc1 .Lloop\ns_endpgm\n";
}

class MatrixLoop : public ::testing::Test {
 protected:
  static Invocation run_on(const std::string& file, Strings words) {
    words.insert(words.end(), {"--workload=" + file, "--grid=1", "--block=64"});
    return invoke(words);
  }
  static double cycles(const std::string& file, const std::string& scheduler) {
    const Invocation rows =
        run_on(file, {"--scheduler=" + scheduler, "--keep-registers", "--format=csv"});
    EXPECT_EQ(rows["status"], Strings{"ok"}) << rows.err;
    return rows.number("cycles");
  }

  SharedKernel in_own_registers(const std::string& file, const std::string& gpu,
                                const std::string& name, const LaunchRequest& launch) {
    target_ = test_target(gpu);
    const std::vector<ImportedKernel> kernels = value_or_fail(read_workload({file, file}, {gpu}));
    return SharedKernel(value_or_fail(profile_kernel(value_or_fail(prepare_kernel(
        std::ranges::find(kernels, name, &ImportedKernel::name)->kernel.value(), target_,
        {.launch = launch, .keep_registers = true, .writer = make_code_writer(file).value()})))));
  }

  const ScratchFolder folder_;
  Target target_;
};

TEST_F(MatrixLoop, InterleaveHidesArithmeticBehindProducts) {
  const std::string file = folder_.write("k.s", clumped_loop());
  // The last product's three additions are hidden as it is.
  EXPECT_GE((cycles(file, "source") - cycles(file, "interleave")) / 100, 20 * 4);
  const std::string text = run_on(file, {"emit", "--as=asm", "--scheduler=interleave"}).out;
  EXPECT_THAT(text, ContainsRegex("(v_mfma[^\n]*\n(\\s*v_add[^\n]*\n){3}\\s*){4}"));
}

TEST_F(MatrixLoop, InterleaveLeavesOtherCodeAlone) {
  const Invocation rows =
      invoke_csv({"--workload=fft", "--grid=1", "--scheduler=source,interleave"});
  EXPECT_EQ(rows.number("cycles", 0), rows.number("cycles", 1));
}

// No heuristic crosses a change of priority, and here those keep the two kinds of work apart.
TEST_F(MatrixLoop, SearchMovesPrioritiesAndWritesWhatItTimed) {
  const std::string file = folder_.write(
      "k.s", absl::StrReplaceAll(clumped_loop("s_setprio 1\n"),
                                 {{"v_add_f32_e32 v50", "s_setprio 0\nv_add_f32_e32 v50"}}));
  const std::string search = "search:budget=6:noise=1";
  const double found = cycles(file, search);
  EXPECT_LT(found, 0.8 * cycles(file, "interleave"));
  const Invocation written = run_on(file, {"emit", "--as=asm", "--scheduler=" + search});
  EXPECT_EQ(cycles(folder_.write("new.s", written.out), "source"), found);
  const std::string told =
      run_on(file, {"explain", "--keep-registers", "--scheduler=" + search}).out;
  EXPECT_THAT(absl::StrJoin(absl::StrSplit(told, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " "),
              ContainsRegex("timings of loops.*in the loop at line 5.*down to the lower bound"));
}

TEST_F(MatrixLoop, SearchGivesTheCodeBackIfItGainsNothing) {
  const std::string text =
      ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\nk:\n  v_not_b32 v0, v0\ns_endpgm\n";
  EXPECT_EQ(run_on(folder_.write("k.s", text), {"emit", "--as=asm", "--scheduler=search"}).out,
            text);
}

TEST_F(MatrixLoop, PrioritiesAndEarlyWaitsAreWritten) {
  const std::string file = folder_.write("k.s", R"(.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
k:
ds_read_b32 v1, v0
ds_read_b32 v2, v0 offset:256
s_waitcnt lgkmcnt(1)
v_not_b32 v3, v1
s_waitcnt lgkmcnt(0)
v_not_b32 v4, v2
s_endpgm
)");
  SchedResult result = {in_own_registers(file, "gfx942", "k", {.grid = Dim3{1}})};
  const Kernel& kernel = *result.prepared->kernel;
  const auto on_line = [&](int line) {
    return InstId(std::ranges::find(kernel.instructions, line, &Instruction::line) -
                  kernel.instructions.begin());
  };
  result.schedule = {.order = input_order(kernel),
                     .register_cap = result.prepared->register_cap,
                     .hints = {{.before = on_line(6), .awaited = on_line(4)},
                               {.before = on_line(8), .priority = 2}}};
  EXPECT_THAT(
      absl::StrReplaceAll(schedules_as_code({&result}, CodeForm::Assembly).value(), {{"\t", ""}}),
      HasSubstr("s_waitcnt lgkmcnt(0)\nv_not_b32 v3, v1\ns_setprio 2\nv_not_b32 v4, v2\n"));
}

// The writer keeps products further apart than the model needs, which a timing must know.
TEST_F(MatrixLoop, ATripIsTimedWithTheControlBitsOfTheWrittenCubin) {
  NEEDS_PROGRAMS("nvcc", "nvdisasm");
  const std::string source = folder_.write("k.cu", R"(
extern "C" __global__ void k(float* out, const unsigned* in) {
  __shared__ unsigned tile[1024];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float sums[4][4] = {};
#pragma unroll 1
  for (int trip = 0; trip < 40; ++trip) {
    for (int i = 0; i < 4; ++i) {
      const unsigned a = tile[(threadIdx.x + 32 * i + trip) % 1024];
      float* d = sums[i];
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%4}, {%0,%1,%2,%3};"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a), "r"(a ^ trip));
    }
  }
  for (int i = 0; i < 16; ++i) out[threadIdx.x + 32 * i] = sums[i / 4][i % 4];
})");
  const SharedKernel kernel =
      in_own_registers(compile_to(folder_, "k.cubin", {"nvcc", "-cubin", "-arch=sm_80", source}),
                       "sm_80", "k", {.grid = Dim3{1}, .block = Dim3{32}});
  const ProfiledKernel& profiled = *kernel.profiled;
  LoopTimer timer(profiled, vendor_program(profiled), std::nullopt);
  ASSERT_EQ(timer.loops().size(), 1);
  const auto state =
      SteadyState::record(profiled.profile, vendor_program(profiled), timer.loops()[0].blocks);
  for (const ChosenScheduler& scheduler :
       value_or_fail(choose_schedulers("interleave,nak,random,random:seed=1"))) {
    const Schedule schedule = value_or_fail(
        check_schedule(profiled, value_or_fail(scheduler.run(sched_problem(profiled))), "nak"));
    const auto trip_of = [&](const Program& program) {
      return state->time(program, {.alone = true}).value().cycles;
    };
    const double written = trip_of(compile_schedule(profiled, schedule).value());
    Program rehearsed = compile_unwritten(profiled, schedule, std::nullopt).value();
    EXPECT_NE(trip_of(rehearsed), written) << scheduler.key();
    profiled.writer->rehearsal(*profiled.allocated, target_)(rehearsed);
    EXPECT_EQ(trip_of(rehearsed), written) << scheduler.key();
    // The timer sees only the loop, and what is in flight before it can change the counters.
    EXPECT_NEAR(timer.time(schedule, {.alone = true}).value().cycles, written, 0.02 * written)
        << scheduler.key();
  }
}

}  // namespace
}  // namespace bench_sched
