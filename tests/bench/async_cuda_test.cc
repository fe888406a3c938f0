// Barriers, copies and products as nvcc and ptxas compile them.
#include <map>

#include "tests/bench/toolkit.h"

namespace bench_sched {
namespace {

using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class AsynchronousCuda : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { NEEDS_PROGRAMS("nvcc", "nvdisasm"); }

  std::string compiled(const std::string& source, const std::string& architecture) const {
    const std::string form = GetParam();
    return compile_to(folder_, "k." + form,
                      {"nvcc", "-w", "-" + form, "-arch=" + architecture, source});
  }

  static double cycles(const std::string& file, const std::string& kernel, const char* grid) {
    const Invocation row = invoke_csv({"--workload=" + file, "--kernel=^" + kernel + "$", grid,
                                       "--block=64", "--scheduler=source"});
    EXPECT_THAT(row["assumed"], Each("")) << row.err;
    return row.number("cycles");
  }

  // 250 trips of at least 4 cycles.
  static constexpr char kWork[] = R"(
__device__ float work(float x) {
#pragma unroll 1
  for (int i = 0; i < 250; ++i) x = x * x + 1;
  return x;
}
)";

  const ScratchFolder folder_;
};

TEST_P(AsynchronousCuda, EverySchedulerRunsAPipelineInACluster) {
  const std::string file = compiled(case_file("vendor/hopper.cu"), "sm_90a");
  const Invocation rows =
      invoke_csv({"--workload=" + file, "--grid=4", "--block=256", "--shared=0", "--param=3=16",
                  "--param=0=tensor:2:4096x4096:64x64", "--param=1=tensor:2:4096x4096:64x64",
                  "--scheduler=source,nak,min-reg,max-ilp,hoist-loads,balanced,random"});
  ASSERT_THAT(rows["status"], Each("ok")) << rows.err;
  EXPECT_THAT(rows["assumed"], Each(""));
  EXPECT_THAT(rows["guessed"], Each("0"));
  EXPECT_THAT(rows["unknown_opcodes"], Each("0"));
  EXPECT_THAT(rows["waves"], Each("16"));
  // Each group has its own a and its own result, and all have one b.
  EXPECT_EQ(rows.number("dram_bytes"), (4 + 1) * 16 * 8192 + 4 * 4096);
  // Two stages take turns to wait for DRAM.
  EXPECT_NEAR(rows.number("cycles"), 16.0 / 2 * 1500, 2500);

  // The multicast brings its bytes to both groups, and the defaults must count that.
  const Invocation by_default = invoke_csv({"--workload=" + file, "--grid=4", "--block=256",
                                            "--shared=0", "--param=3=16", "--scheduler=source"});
  EXPECT_THAT(by_default["assumed"], Each("tile@0=8192 tile@1=8192")) << by_default.err;
}

TEST(AsynchronousCubin, IsWrittenBackAsItCameAndSaysSo) {
  NEEDS_PROGRAMS("nvcc", "nvdisasm");
  const ScratchFolder folder;
  const std::string cubin = cubin_of(folder, "vendor/hopper.cu", "sm_90a");
  const std::string written = folder.path() / "new.cubin";
  const Invocation emitted = invoke({"emit", "--workload=" + cubin, "--grid=2", "--param=3=4",
                                     "--scheduler=random", "--as=cubin", "--output=" + written});
  EXPECT_THAT(emitted.err, HasSubstr("it keeps its order"));
  EXPECT_TRUE(read_file(written).value() == read_file(cubin).value());
}

TEST_P(AsynchronousCuda, AnMBarrierHoldsAsTheGroupsBarrierDoes) {
  const std::string source = folder_.write("k.cu", absl::StrCat(kWork, R"(
#include <cuda/barrier>
#define KERNEL(name, meet) \
  extern "C" __global__ void name(float* a) { \
    __shared__ cuda::barrier<cuda::thread_scope_block> object; \
    if (threadIdx.x == 0) init(&object, blockDim.x); \
    __syncthreads(); \
    float x = a[threadIdx.x]; \
    if (threadIdx.x < 32) x = work(x); \
    meet; \
    if (threadIdx.x >= 32) x = work(x); \
    a[threadIdx.x] = x; \
  }
KERNEL(plain, __syncthreads())
KERNEL(with_object, object.arrive_and_wait())
)"));
  for (const char* architecture : {"sm_80", "sm_90"}) {
    const std::string file = compiled(source, architecture);
    const double plain = cycles(file, "plain", "--grid=1");
    EXPECT_NEAR(cycles(file, "with_object", "--grid=1"), plain, 0.03 * plain) << architecture;
  }
}

// Before sm_90, ptxas shifts a parity before some of its polls and after others.
TEST_P(AsynchronousCuda, WaitsByParityTakeTurns) {
  const std::string file = compiled(folder_.write("k.cu", absl::StrCat(kWork, R"(
#include <cuda/barrier>
#define KERNEL(name, meet) \
  extern "C" __global__ void name(float* a) { \
    __shared__ cuda::barrier<cuda::thread_scope_block> object; \
    if (threadIdx.x == 0) init(&object, blockDim.x); \
    __syncthreads(); \
    float x = a[threadIdx.x]; \
    _Pragma("unroll 1") for (int turn = 0; turn < 4; ++turn) { \
      if (threadIdx.x / 32 == turn % 2) x = work(x); \
      meet; \
    } \
    a[threadIdx.x] = x; \
  }
KERNEL(plain, __syncthreads())
KERNEL(by_parity, (void)object.arrive(); object.wait_parity(turn % 2))
)")),
                                    "sm_80");
  const double plain = cycles(file, "plain", "--grid=1");
  EXPECT_NEAR(cycles(file, "by_parity", "--grid=1"), plain, 0.03 * plain);
}

// Each stage has its own mbarriers, so ptxas loops over the lanes to arrive for their copies.
TEST_P(AsynchronousCuda, AProducersCopiesArriveOnce) {
  const std::string file = compiled(folder_.write("k.cu", R"(
#include <cooperative_groups.h>
#include <cuda/pipeline>
extern "C" __global__ void k(float* a) {
  __shared__ float stages[2][32];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto pipe = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state, 32);
  float sum = 0;
  for (int i = 0; i < 16; ++i) {
    if (threadIdx.x < 32) {
      pipe.producer_acquire();
      cuda::memcpy_async(&stages[i % 2][threadIdx.x], a + 4096 * i + threadIdx.x, 4, pipe);
      pipe.producer_commit();
    } else {
      pipe.consumer_wait();
      sum += stages[i % 2][threadIdx.x % 32];
      pipe.consumer_release();
    }
  }
  a[threadIdx.x] = sum;
}
)"),
                                    "sm_80");
  const Invocation row =
      invoke_csv({"--workload=" + file, "--grid=1", "--block=128", "--scheduler=source"});
  ASSERT_THAT(row["status"], Each("ok")) << row.err;
  // Two stages hide half of the 16 reads from DRAM, which take about 500 cycles each.
  EXPECT_GT(row.number("cycles"), 8 * 500);
}

TEST_P(AsynchronousCuda, TheGridsBarrierWaitsForTheSlowestGroup) {
  const std::string file = compiled(folder_.write("k.cu", absl::StrCat(kWork, R"(
#include <cooperative_groups.h>
#define KERNEL(name, meet) \
  extern "C" __global__ void name(float* a) { \
    float x = a[threadIdx.x]; \
    if (blockIdx.x == 0) x = work(x); \
    meet; \
    if (blockIdx.x == 1) x = work(x); \
    a[threadIdx.x] = x; \
  }
KERNEL(apart, __syncthreads())
KERNEL(together, cooperative_groups::this_grid().sync())
)")),
                                    "sm_86");
  const auto run = [&](const char* grid) {
    return invoke_csv(
        {"--workload=" + file, "--kernel=together", grid, "--block=64", "--scheduler=source"});
  };
  const double apart = cycles(file, "apart", "--grid=2");
  EXPECT_NEAR(run("--grid=2").number("cycles"), 2 * apart, 0.2 * apart);
  EXPECT_THAT(run("--grid=100000").err, HasSubstr("of the 100000 fit on the chip at once"));
}

TEST_P(AsynchronousCuda, OnlyAWaitThatCannotEndIsADeadlock) {
  for (const char* architecture : {"sm_80", "sm_90"}) {
    SCOPED_TRACE(architecture);
    const Invocation rows =
        invoke_csv({"--workload=" + compiled(case_file("vendor/waits.cu"), architecture),
                    "--grid=1", "--block=64", "--scheduler=source", "--keep-going"});
    std::map<std::string, double> times;
    std::map<std::string, std::string> assumed;
    for (size_t i = 0; i < rows["kernel"].size(); ++i) {
      const std::string kernel = rows["kernel"][i];
      const bool is_wrong = kernel.ends_with("in_vain");
      EXPECT_EQ(rows["message"][i].find("deadlock") != std::string::npos, is_wrong) << kernel;
      if (rows["status"][i] == "ok") times[kernel] = std::stod(rows["cycles"][i]);
      assumed[kernel] = rows["assumed"][i];
      EXPECT_EQ(rows["objection"][i], "") << kernel;
    }
    for (const char* kernel : {"either_first", "either_second", "both"})
      EXPECT_NEAR(times.at(kernel), times.at("one"), 0.02 * times.at("one")) << kernel;
    // Each of these does 17 pieces of work in a row, if its lanes reconverge for the last.
    for (const char* kernel : {"two_lanes", "both_sides"})
      EXPECT_NEAR(times.at(kernel), times.at("two_waves"), 0.04 * times.at("two_waves")) << kernel;
    EXPECT_NEAR(times.at("by_roles"), times.at("by_count"), 0.1 * times.at("by_count"));
    EXPECT_THAT(assumed["by_roles"], ContainsRegex("arrivals@[0-9]+=32"));
    EXPECT_THAT(assumed["few_producers"], ContainsRegex("arrivals@[0-9]+=60"));
    EXPECT_THAT(assumed["by_count"], Not(HasSubstr("arrivals")));
  }
}

// On Hopper ptxas loops over the lanes with R2UR.OR, and on Blackwell it sets them up by a store.
TEST_P(AsynchronousCuda, EachLaneMayHaveItsOwnMBarrierAndCopy) {
  const std::string source = folder_.write("k.cu", R"(
extern "C" __global__ void k(char* a) {
  __shared__ alignas(128) char tiles[4][1024];
  __shared__ unsigned long long bars[4];
  const unsigned bar = __cvta_generic_to_shared(bars + threadIdx.x % 4);
  const unsigned tile = __cvta_generic_to_shared(tiles[threadIdx.x % 4]);
  if (threadIdx.x < 4) asm volatile("mbarrier.init.shared.b64 [%0], 16;" ::"r"(bar) : "memory");
  __syncthreads();
  asm volatile("{ .reg .pred p; mbarrier.arrive.shared.b64 _, [%0]; AGAIN: mbarrier.try_wait.parity."
               "shared.b64 p, [%0], 0; @!p bra AGAIN; }" ::"r"(bar) : "memory");
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;"
               ::"l"(a + 1024 * threadIdx.x), "r"(tile) : "memory");
}
)");
  for (const char* architecture : {"sm_90", "sm_100"}) {
    const Invocation row = invoke_csv({"--workload=" + compiled(source, architecture), "--grid=1",
                                       "--block=64", "--scheduler=source"});
    EXPECT_THAT(row["status"], ElementsAre("ok")) << row.err;
    EXPECT_THAT(row["objection"], ElementsAre(""));
  }
}

TEST_P(AsynchronousCuda, ARowSaysThatIm2colIsIgnored) {
  const std::string file = compiled(folder_.write("k.cu", R"(
extern "C" __global__ void k(const void* map) {
  __shared__ alignas(128) char tile[8192];
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group "
               "[%0, {0, 0, 0}], [%1];" ::"l"(map), "r"(unsigned(__cvta_generic_to_shared(tile))));
}
)"),
                                    "sm_90");
  const Invocation row =
      invoke_csv({"--workload=" + file, "--grid=1", "--block=1", "--scheduler=source"});
  EXPECT_THAT(row["assumed"], ElementsAre(HasSubstr("im2col=ignored"))) << row.err;
}

INSTANTIATE_TEST_SUITE_P(Forms, AsynchronousCuda, ::testing::Values("ptx", "cubin"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace bench_sched
