// The matrix units of NVIDIA's products against their data sheets, and the issue policy.
#include "sim/observers/observer.h"
#include "tests/sim/run.h"

namespace bench_sched {
namespace {

struct Peak {
  const char* product;
  double boost_mhz;  // At which the data sheet's figures hold.
  // Dense TFLOP/s or TOP/s; 0 where there is none.
  double f16_f32, f16_f16, bf16, tf32, i8, i4, f8_f32, f8_f16, f64;
  double f4 = 0;
};

// From NVIDIA's data sheets and architecture white papers.
// clang-format off
constexpr Peak kPeaks[] = {
  {"v100",      1380, 112,   112,   0,     0,    0,     0,      0,     0,     0},
  {"rtx2080ti", 1545, 53.8,  107.6, 0,     0,    215.2, 430.3,  0,     0,     0},
  {"titan_rtx", 1770, 130.5, 130.5, 0,     0,    261,   522,    0,     0,     0},
  {"a100",      1410, 312,   312,   312,   156,  624,   1248,   0,     0,     19.5},
  {"a100_80gb", 1410, 312,   312,   312,   156,  624,   1248,   0,     0,     19.5},
  {"rtx3090",   1695, 71,    142,   71,    35.6, 284,   568,    0,     0,     0},
  {"a40",       1740, 149.7, 149.7, 149.7, 74.8, 299.3, 598.7,  0,     0,     0},
  {"a6000",     1800, 154.8, 154.8, 154.8, 77.4, 309.7, 619.3,  0,     0,     0},
  {"a4000",     1560, 76.7,  76.7,  0,     0,    0,     0,      0,     0,     0},
  {"rtx4090",   2520, 165.2, 330.3, 165.2, 82.6, 660.6, 1321.2, 330.3, 660.6, 0},
  {"l40",       2490, 181,   181,   181,   90.5, 362,   724,    362,   362,   0},
  {"rtx5090",   2407, 209.5, 419,   209.5, 104.8, 838,  0,      419,   838,   0,    1676},
  // Their other peaks take tcgen05 and wgmma.
  {"b200",      1965, 0,     0,     0,     0,    0,     0,      0,     0,     37},
  {"h100",      1980, 0,     0,     0,     0,    0,     0,      0,     0,     66.9},
};
// clang-format on

// Of four waves, a SIMD each, that issue independent products.
double simulated_peak(const Peak& peak, const char* form_name) {
  const MatrixForm form = *parse_matrix_form(form_name);
  const int work = form.m * form.n * form.k;
  const std::string product = absl::StrCat(
      "%v# = ", form.input == MatrixType::F64 ? "dmma." : "mma.", work, ".", form_name, "\n");
  const auto cycles = [&](int count) {
    return Prepared("block 128\n" + repeated(count, product) + "exit", {},
                    test_target(peak.product))
        .run()
        .cycles;
  };
  const Target target = test_target(peak.product);
  const double each = double(cycles(96) - cycles(32)) / 64;
  return 2.0 * work / each * target.simds * target.cores * peak.boost_mhz * 1e-6;
}

TEST(NvidiaRates, EachProductReachesItsDensePeak) {
  for (const Peak& peak : kPeaks) {
    const std::pair<const char*, double> forms[] = {
        {"f16_f32_16x8x16", peak.f16_f32}, {"f16_f32_16x8x8", peak.f16_f32},
        {"f16_f16_16x8x16", peak.f16_f16}, {"bf16_f32_16x8x16", peak.bf16},
        {"tf32_f32_16x8x8", peak.tf32},    {"i8_i32_16x8x32", peak.i8},
        {"i4_i32_16x8x64", peak.i4},       {"f8_f32_16x8x32", peak.f8_f32},
        {"f8_f16_16x8x32", peak.f8_f16},   {"f64_f64_8x8x4", peak.f64},
        {"f4_f32_16x8x64", peak.f4}};
    for (const auto& [form, wanted] : forms) {
      if (wanted == 0) continue;
      EXPECT_NEAR(simulated_peak(peak, form) / wanted, 1, 0.015) << peak.product << " " << form;
    }
  }
}

// All products of an architecture run the same code, so they may differ only in speed.
TEST(NvidiaRates, WhatIsLegalDoesNotDependOnTheProduct) {
  const Kernel kernel = parse_kernel(
      "%v0 = mma.1024.i8_i32_8x8x16\n%v1 = mma.2048.f16_f16_16x8x16\n%v2 = mma.2048\nexit");
  for (const char* name : {"titan_rtx", "a100_80gb", "a40", "a4000", "a6000", "rtx3060_laptop",
                           "l40", "h100_pcie", "h200", "gh200"}) {
    const Target product = test_target(name);
    const Target usual = test_target(product.architecture);
    for (const TimingClass timing : all_of_enum<TimingClass>()) {
      ASSERT_EQ(product.timings[timing].variable, usual.timings[timing].variable) << name;
      if (usual.timings[timing].variable) continue;
      EXPECT_EQ(product.timings[timing].latency, usual.timings[timing].latency) << name;
    }
    for (const Instruction& inst : kernel.instructions) {
      EXPECT_EQ(result_latency(product, kernel, inst), result_latency(usual, kernel, inst)) << name;
    }
  }
}

// The youngest wave has the matrix unit whenever it wants it. If the wave that came first could
// keep its turn through the unit's interval, the young one would wait for all of the other's run.
TEST(NvidiaRates, AWaveLosesItsTurnWhenItPauses) {
  struct Times : Observer {
    void issued(int slot, int64_t time, InstId /*inst*/, LaneMask /*lanes*/,
                int /*cycles*/) override {
      last[slot] = time;
    }
    void stalled(int /*slot*/, Stall /*cause*/, int64_t /*cycles*/, InstId /*awaited*/) override {}
    std::array<int64_t, 2> last{};
  };
  const Prepared run(absl::StrCat(R"(block 64
        %v.wave = read_special wave
        %p.old = icmp.u32.eq %v.wave, 0
        branch %p.old
        -> work, late
      late:
        idle 60
        -> work
      work:
      )",
                                  repeated(40, "%v# = mma.2048\n"), "exit"),
                     {}, test_target("a100", {{"core.simds", "1"}, {"core.wave_slots", "16"}}));
  Program program = run.program();
  for (Control& control : program.control) control.yield = false;
  Times times;
  ASSERT_OK(simulate(run.work, program,
                     {.fidelity = {.exact = true}, .observer = &times, .latency = false}));
  EXPECT_LT(times.last[1], times.last[0]);
}

}  // namespace
}  // namespace bench_sched
