// --keep-registers: every scheduler on finished code, in that code's own registers.
#include "tests/bench/toolkit.h"

namespace bench_sched {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Ne;

void expect_own_registers(const std::string& file, const std::string& kernel) {
  const Invocation rows =
      invoke_csv({"--workload=" + file, "--kernel=" + kernel, "--keep-registers", "--grid=1",
                  "--block=64", "--param=*=8", "--scheduler=all,search:budget=20"});
  ASSERT_THAT(rows["status"], Each("ok")) << rows.err;
  const Strings back_ends = rows["back_end"];
  ASSERT_GT(back_ends.size(), 10);
  EXPECT_EQ(back_ends.front(), "vendor");
  EXPECT_THAT(Strings(back_ends.begin() + 1, back_ends.end() - 1), Each("vendor-registers"));
  // The search gives the vendor's code back unless it beats that.
  const bool gains = rows.number("cycles", back_ends.size() - 1) < rows.number("cycles", 0);
  EXPECT_EQ(back_ends.back(), gains ? "vendor-registers" : "vendor");
  for (const char* column : {"registers", "spills", "waves", "dram_bytes"})
    EXPECT_THAT(rows[column], Each(rows[column].front())) << column;
  EXPECT_THAT(rows["cycles"], Contains(Ne(rows["cycles"].at(1))));
}

TEST(KeepRegisters, EverySchedulerReordersAmdAssembly) {
  NEEDS_PROGRAMS("clang-22");
  const ScratchFolder folder;
  expect_own_registers(compile_to(folder, "k.s",
                                  {"clang-22", "-O2", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a",
                                   "-nogpulib", "-S", case_file("amd_code.cl")}),
                       "sums");
}

TEST(KeepRegisters, EverySchedulerReordersACubin) {
  NEEDS_PROGRAMS("nvcc", "nvdisasm");
  const ScratchFolder folder;
  const std::string source = folder.write("k.cu", R"(
extern "C" __global__ void sums(const float* __restrict__ in, float* out, int n) {
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += in[threadIdx.x + 4096 * j] * in[threadIdx.x + 4096 * j + 2048];
  out[threadIdx.x] = sum;
})");
  expect_own_registers(compile_to(folder, "k.cubin", {"nvcc", "-cubin", "-arch=sm_86", source}),
                       "sums");
}

TEST(KeepRegisters, RefusesCodeThatHasNone) {
  EXPECT_THAT(invoke_csv({"--workload=gemm", "--keep-registers"}).err,
              HasSubstr("it has no registers to keep"));
}

}  // namespace
}  // namespace bench_sched
