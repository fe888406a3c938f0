// What order acts through on AMD, in finished code whose cycles follow from a rule.
#include <numeric>

#include "codegen/allocated_code.h"
#include "sim/chip/chip.h"
#include "tests/amd_assembly.h"
#include "tests/sim/reference_core.h"
#include "tests/sim/run.h"

namespace bench_sched {
namespace {

using absl::StrCat;

constexpr char kMfma[] = "v_mfma_f32_16x16x16_bf16 v[16:19], v[2:3], v[4:5], 0\n";
constexpr char kAdd[] = "v_add_f32_e32 v40, v6, v7\n";
constexpr char kExp[] = "v_exp_f32_e32 v41, v6\n";
constexpr char kPacked[] = "v_pk_add_f32 v[42:43], v[6:7], v[8:9]\n";

// One group, in which a wave's issues are recorded. The reference core must agree with each.
struct FinishedRun : Observer {
  FinishedRun(string_view gpu, string_view code, uint32_t threads = 32,
              const std::vector<Override>& changes = {}) {
    const Kernel kernel = assembled(gpu, code);
    const Prepared prepared(strip_allocation(kernel), {.block = Dim3{threads}},
                            test_target(gpu, changes));
    const Program program = allocated_program(kernel, prepared.target, Waits::Keep);
    const BoundSlice& bound = *prepared.work.bound;
    const DecodedProgram decoded(program, bound.slice(), prepared.target);
    ChipJob job = {.groups = 1};
    const IssueTimes expected = run_reference_core(bound, decoded, job);
    job.core.observer = this;
    const CoreRun run = run_chip(bound, decoded, job).sum;
    EXPECT_EQ(times, expected);
    const int64_t issuing = run.issued * prepared.target.issue_interval;
    EXPECT_EQ(std::accumulate(run.stalls.begin(), run.stalls.end(), issuing), run.wave_cycles);
    stalls = run.stalls;
    cycles = run.cycles;
  }

  void stalled(int /*wave*/, Stall /*cause*/, int64_t /*cycles*/, InstId /*awaited*/) override {}
  void issued(int wave, int64_t time, InstId /*inst*/, LaneMask /*lanes*/,
              int /*cycles*/) override {
    times.resize(std::max<size_t>(times.size(), wave + 1));
    times[wave].push_back(time);
  }

  IssueTimes times;
  PerStall<int64_t> stalls;
  int64_t cycles = 0;
};

// What one more `step` costs.
double step_cost(string_view gpu, string_view step, uint32_t threads = 32, string_view start = "",
                 const std::vector<Override>& changes = {}) {
  constexpr int kSteps = 24;
  const auto cycles = [&](int count) {
    return FinishedRun(gpu, StrCat(defining_registers(), start, "\n", repeated(count, step)),
                       threads, changes)
        .cycles;
  };
  return double(cycles(2 * kSteps) - cycles(kSteps)) / kSteps;
}

// Waves 0 to 3 run `older`, and each shares its SIMD with a wave that runs `younger`.
FinishedRun two_roles(string_view gpu, string_view older, string_view younger) {
  const bool cdna = absl::StartsWith(gpu, "gfx9");
  return {gpu,
          StrCat("v_readfirstlane_b32 s9, v0\ns_cmp_ge_u32 s9, ", cdna ? 256 : 128,
                 "\ns_cbranch_scc1 younger\ns_barrier\n", older, "s_endpgm\nyounger:\ns_barrier\n",
                 younger),
          cdna ? 512U : 256U};
}

TEST(Stalls, TheCadenceOfIssueIsNone) {
  const FinishedRun run("gfx942", StrCat(defining_registers(), repeated(50, kAdd)));
  EXPECT_EQ(run.stalls[Stall::Dependency] + run.stalls[Stall::Unit], 0);
}

TEST(Coissue, AnMfmaHoldsTheVectorAluForFourOfItsCycles) {
  for (int adds = 0; adds <= 5; ++adds) {
    for (int exps = 0; exps <= 2; ++exps) {
      EXPECT_EQ(step_cost("gfx942", StrCat(kMfma, repeated(exps, kExp), repeated(adds, kAdd))),
                std::max(16, 4 + 4 * adds + 16 * exps))
          << adds << " adds, " << exps << " exps";
    }
  }
  EXPECT_EQ(step_cost("gfx942", StrCat(kMfma, repeated(3, kAdd), kMfma, kExp)), 16 + 20);
  EXPECT_EQ(step_cost("gfx942", StrCat(kMfma, kMfma, repeated(3, kAdd), kExp)), 16 + 32);
}

TEST(Coissue, AnotherWaveFillsTheSameGaps) {
  for (const auto& [work, cycles] : {std::pair(repeated(3, kAdd), 16),
                                     {repeated(5, kAdd), 24},
                                     {kExp, 20},
                                     {repeated(2, kPacked), 16 + 2 * 4}}) {
    const std::string products = repeated(100, kMfma);
    const std::string others = repeated(100, work);
    // The start takes up to one more cycle for each, and misalignment two.
    EXPECT_NEAR(two_roles("gfx942", products, others).cycles / 100.0, cycles + 1.5, 1.5) << work;
    EXPECT_NEAR(two_roles("gfx942", others, products).cycles / 100.0, cycles + 1.5, 1.5) << work;
  }
}

TEST(Coissue, PackedFloatsAndDoublesWaitForTheMatrixUnitToDrain) {
  EXPECT_EQ(step_cost("gfx942", StrCat(kMfma, kPacked)), 16 + 8 + 4);
  EXPECT_EQ(step_cost("gfx942", StrCat(kMfma, "v_add_f64 v[42:43], v[6:7], v[8:9]")), 16 + 8 + 4);
}

TEST(Coissue, WiderFactorsHoldTheVectorAluLonger) {
  const std::string adds = repeated(4, kAdd);
  EXPECT_EQ(step_cost("gfx950", "v_mfma_f32_16x16x32_f16 v[16:19], v[0:3], v[4:7], 0\n" + adds),
            8 + 16);
  EXPECT_EQ(step_cost("gfx942", "v_mfma_f32_16x16x4_f32 v[16:19], v2, v3, 0\n" + adds), 32 + 16);
}

TEST(Coissue, AChainOnOneAccumulatorRunsBackToBack) {
  EXPECT_EQ(step_cost("gfx942", "v_mfma_f32_16x16x16_f16 v[16:19], v[2:3], v[4:5], v[16:19]"), 16);
  EXPECT_EQ(step_cost("gfx90a", "v_mfma_f32_16x16x16f16 v[16:19], v[2:3], v[4:5], v[16:19]"), 32);
}

TEST(Coissue, NothingOfTheVectorAluIssuesBesideAWmma) {
  const std::string others = "v_add_f32_e32 v40, v6, v7\ns_add_u32 s8, s9, 1\n";
  EXPECT_EQ(step_cost("gfx1100",
                      "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[24:31]\n" + others),
            32 + 2);
  EXPECT_EQ(step_cost("gfx1201",
                      "v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[8:11], v[24:31]\n" + others),
            16 + 2);
}

TEST(Alignment, MisalignedLongInstructionsWaitForTheirFetch) {
  constexpr char kLong[] = "v_fma_f32 v40, v6, v7, v8";
  EXPECT_EQ(step_cost("gfx942", kLong), 4);
  EXPECT_EQ(step_cost("gfx942", kLong, 32, "s_nop 0"), 5);
  EXPECT_EQ(step_cost("gfx942", kLong, 32, "s_mov_b32 s8, 1000"), 4);
  EXPECT_EQ(step_cost("gfx942", kAdd, 32, "s_nop 0"), 4);
}

TEST(Priority, TheHigherGoesFirstWhateverItsAge) {
  const std::string work = repeated(50, kAdd);
  const auto lead_of_older = [&](string_view older, string_view younger) {
    const FinishedRun run = two_roles("gfx942", StrCat(older, work), StrCat(younger, work));
    return run.times[4].back() - run.times[0].back();
  };
  EXPECT_NEAR(lead_of_older("s_setprio 0\n", "s_setprio 0\n"), 200, 8);
  EXPECT_NEAR(lead_of_older("s_setprio 0\n", "s_setprio 1\n"), -200, 12);
  EXPECT_NEAR(lead_of_older("s_setprio 2\n", "s_setprio 3\n"), -200, 12);
}

TEST(Priority, DoesNotKeepAnMfmaOut) {
  // Each exponential leaves room for a product of the other wave.
  const FinishedRun run =
      two_roles("gfx942", StrCat("s_setprio 3\n", repeated(100, kExp)), repeated(100, kMfma));
  EXPECT_NEAR(run.cycles / 100.0, 4 + 16, 1);
}

TEST(Idling, ANopTakesItsSlotsAndASleep64CyclesEach) {
  EXPECT_EQ(step_cost("gfx942", "s_nop 6"), 7 * 4);
  EXPECT_EQ(step_cost("gfx942", "s_sleep 2"), 4 + 128);
  EXPECT_EQ(step_cost("gfx1100", "s_nop 6"), 7);
}

TEST(AluDelay, TakesNoSlotAndLetsOtherWavesIssue) {
  constexpr char kChain[] = "v_add_f32_e32 v1, v1, v2\n";
  const std::string delayed = StrCat("s_delay_alu instid0(VALU_DEP_1)\n", kChain);
  EXPECT_EQ(step_cost("gfx1100", delayed), 5);
  EXPECT_EQ(step_cost("gfx1100", kChain), 5);
  // With four waves on each SIMD.
  EXPECT_EQ(step_cost("gfx1100", delayed, 512, "s_barrier"), 5);
  EXPECT_NEAR(step_cost("gfx1100", kChain, 512, "s_barrier"), 4 * 5, 0.01);
  EXPECT_EQ(step_cost("gfx1030", kChain, 512, "s_barrier"), 5);
}

TEST(AluDelay, HoldsTheInstructionThatItNamesEvenWithoutNeed) {
  constexpr char kTwo[] = "v_add_f32_e32 v1, v2, v3\nv_add_f32_e32 v4, v2, v3\n";
  EXPECT_EQ(step_cost("gfx1100", kTwo), 2);
  EXPECT_EQ(
      step_cost("gfx1100", StrCat("s_delay_alu instskip(NEXT) | instid1(VALU_DEP_1)\n", kTwo)),
      1 + 5);
}

TEST(Clause, KeepsAnOlderWaveOut) {
  const auto span = [](string_view clause) {
    constexpr char kLoad[] = "ds_load_b32 v1#, v1\n";
    const FinishedRun run = two_roles("gfx1100", StrCat("s_nop 3\n", repeated(8, kLoad)),
                                      StrCat(clause, repeated(8, kLoad)));
    const std::vector<int64_t>& older = run.times[0];
    const std::vector<int64_t>& younger = run.times[4];
    return younger[younger.size() - 2] - older[older.size() - 9];
  };
  EXPECT_LE(span("s_clause 7\n"), 0);
  EXPECT_GT(span("s_nop 0\n"), 0);
}

TEST(RdnaIssue, WavesIssueToDifferentUnitsInOneCycle) {
  constexpr char kBoth[] = "v_add_f32_e32 v1, v2, v3\ns_add_u32 s8, s9, 1";
  EXPECT_EQ(step_cost("gfx1030", kBoth, 256, "s_barrier"), 2);
  EXPECT_EQ(step_cost("gfx1030", kBoth, 256, "s_barrier", {{"core.issue_width", "1"}}), 4);
}

TEST(RdnaBanks, APairIssuesAsOneUnlessItsRegistersMissTheCache) {
  EXPECT_EQ(step_cost("gfx1100", "v_dual_mul_f32 v1, v4, v9 :: v_dual_mul_f32 v2, v5, v10"), 1);
  // Six registers take turns in a cache of two.
  EXPECT_EQ(step_cost("gfx1100", "v_fma_f32 v1, v4, v8, v12\nv_fma_f32 v2, v16, v20, v24"), 6);
  EXPECT_EQ(step_cost("gfx1100", "v_fma_f32 v1, v4, v8, v13\nv_fma_f32 v2, v4, v8, v13"), 2);
}

TEST(SplitBarrier, WorkBetweenItsHalvesHidesIt) {
  const std::string work = repeated(40, kAdd);
  constexpr char kSignal[] = "s_barrier_signal -1\n";
  constexpr char kWait[] = "s_barrier_wait -1\n";
  EXPECT_EQ(step_cost("gfx1201", StrCat(kSignal, work, kWait), 128), 2 + 40);
  EXPECT_EQ(step_cost("gfx1201", StrCat(kSignal, kWait, work), 128), 30 + 40);
}

TEST(SplitCounters, AWaitForLdsIgnoresScalarLoads) {
  const auto cycles = [](string_view wait) {
    return FinishedRun("gfx1201", StrCat("s_load_b32 s8, s[0:1], 0\n", wait)).times[0].back();
  };
  EXPECT_EQ(cycles("s_wait_dscnt 0"), 2);
  EXPECT_EQ(cycles("s_wait_kmcnt 0"), 40);
}

TEST(Lds, ASimdsBusTakesAWordOfEachLaneInFourCycles) {
  constexpr char kAddresses[] = "v_lshlrev_b32_e32 v1, 4, v0";
  EXPECT_EQ(step_cost("gfx942", "ds_read_b128 v[4:7], v1", 64, kAddresses), 16);
  EXPECT_EQ(step_cost("gfx942", "ds_write_b128 v1, v[4:7]", 64, kAddresses), 20);
  // Four SIMDs share the banks, which take 8 passes for each.
  EXPECT_EQ(step_cost("gfx942", "ds_read_b128 v[4:7], v1", 256, kAddresses), 4 * 8);
  EXPECT_EQ(step_cost("gfx950", "ds_read_b128 v[4:7], v1", 256, kAddresses), 4 * 4);
}

TEST(Lds, AWideReadHasLaneGroupsOfItsOwn) {
  // Lanes 0 to 3 and 20 to 23 meet in their banks, and no eight adjacent lanes do.
  Addresses addresses{};
  for (int lane = 0; lane < 64; ++lane) addresses[lane] = 16 * (lane ^ (lane & 16) >> 2);
  const auto passes = [&](string_view gpu, MemoryAccess::Mode mode) {
    return shared_passes(*test_target(gpu).memory, addresses, ~LaneMask{0}, 16, mode);
  };
  EXPECT_EQ(passes("gfx942", MemoryAccess::Mode::Load), 16);
  EXPECT_EQ(passes("gfx942", MemoryAccess::Mode::Store), 8);
  EXPECT_EQ(passes("gfx1201", MemoryAccess::Mode::Load), 8);
}

TEST(Clock, FallsWhileTheMatrixUnitsWork) {
  const auto clock = [](string_view step, const std::vector<Override>& changes = {}) {
    const Prepared prepared(strip_allocation(assembled("gfx942", repeated(200, step))),
                            {.grid = Dim3{304}, .block = Dim3{256}},
                            test_target("mi300x", changes));
    return prepared.run().clock_mhz;
  };
  constexpr char kChain[] = "v_mfma_f32_16x16x16_f16 v[16:19], v[2:3], v[4:5], v[16:19]";
  EXPECT_EQ(clock(kAdd), 2100);
  EXPECT_NEAR(clock(kChain), 1300, 10);
  EXPECT_EQ(clock(kChain, {{"chip.clock_mhz", "1500"}}), 1500);
}

}  // namespace
}  // namespace bench_sched
