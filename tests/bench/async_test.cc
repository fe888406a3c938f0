// Barriers, copies and products in PTX, with times that are worked out by hand.
#include <absl/strings/str_cat.h>

#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Figures of the h100 target.
constexpr double kFmaLatency = 4;
constexpr double kDramLatency = 685;
constexpr double kBulkLatency = 150;
constexpr double kWakeLatency = 25;
constexpr double kClusterLatency = 100;

std::string fma_chain(int length) {
  std::string text;
  for (int i = 0; i < length; ++i) text += "fma.rn.f32 %x, %x, %x, 0f3F000000;\n";
  return text;
}

std::string polling(string_view barrier, string_view parity) {
  return absl::StrCat("{ .reg .pred ok; AGAIN: mbarrier.try_wait.parity.shared.b64 ok, [", barrier,
                      "], ", parity, "; @!ok bra AGAIN; }\n");
}

// Runs `body` %n times, with the trip in %i.
std::string for_each_trip(string_view body) {
  return absl::StrCat("{ mov.u32 %i, 0; TRIP: .pragma \"nounroll\";\n", body,
                      "add.u32 %i, %i, 1; setp.lt.u32 %more, %i, %n; @%more bra TRIP; }\n");
}

// The first wave runs one text, and the others the other.
std::string specialised(string_view first, string_view others) {
  return absl::StrCat("setp.ge.u32 %p, %t, 32; @%p bra OTHERS;\n", first, "bra DONE;\nOTHERS:\n",
                      others, "DONE:\n");
}

std::string set_up(string_view inits) {
  return absl::StrCat("@!%leader bra READY;\n", inits, "READY: bar.sync 0;\n");
}

class Asynchronous : public ::testing::Test {
 protected:
  // %bars points to room for mbarriers, and %tiles to 64 KiB.
  std::string kernel(string_view body, string_view directives = "") const {
    return folder_.write("k.ptx", absl::StrCat(R"(.version 8.4
.target sm_90a
.address_size 64
.extern .shared .align 128 .b8 memory[];
.visible .entry k(.param .u64 data, .param .u32 trips, .param .align 64 .b8 map[128],
                  .param .u64 scratch) )",
                                               directives, R"(
{
  .reg .pred %p, %more, %leader;
  .reg .b32 %t, %i, %n, %bars, %tiles, %r<8>;
  .reg .b64 %data, %map, %rd<8>;
  .reg .f32 %x, %d<64>;
  ld.param.u64 %data, [data];
  cvta.to.global.u64 %data, %data;
  ld.param.u32 %n, [trips];
  mov.u64 %map, map;
  cvta.param.u64 %map, %map;
  mov.u32 %t, %tid.x;
  setp.eq.u32 %leader, %t, 0;
  cvt.rn.f32.u32 %x, %t;
  mov.u32 %bars, memory;
  add.u32 %tiles, %bars, 1024;
)",
                                               body, "st.global.f32 [%data], %x;\nret;\n}\n"));
  }

  static Invocation run(const std::string& file, int trips, const Strings& options) {
    Strings words = {"--workload=" + file, "--target=h100", "--set=memory.latency_spread=0",
                     "--shared=66560", absl::StrCat("--param=1=", trips)};
    words.insert(words.end(), options.begin(), options.end());
    for (const std::string option : {"--grid=1", "--block=64", "--scheduler=source"}) {
      const auto same = [&](const std::string& it) { return it.starts_with(option.substr(0, 6)); };
      if (std::ranges::none_of(options, same)) words.push_back(option);
    }
    return invoke_csv(words);
  }

  // The cycles of one more trip, once the pipeline is full.
  static double period(const std::string& file, const Strings& options = {}) {
    constexpr int kTrips = 48;
    const Invocation shorter = run(file, kTrips, options);
    EXPECT_THAT(shorter["guessed"], ElementsAre("0")) << shorter.err;
    return (run(file, 2 * kTrips, options).number("cycles") - shorter.number("cycles")) / kTrips;
  }

  // The leader copies a tile in each trip, and all wait for it.
  static std::string tile_loop(string_view map, int bytes) {
    return set_up("mbarrier.init.shared.b64 [%bars], 1;\n") +
           for_each_trip(absl::StrCat(
               "mul.lo.u32 %r0, %i, 64; and.b32 %r1, %i, 1; mov.u32 %r2, 0;\n"
               "@%leader mbarrier.arrive.expect_tx.shared.b64 _, [%bars], ",
               bytes,
               ";\n@%leader cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::"
               "bytes [%tiles], [",
               map, ", {%r0, %r2}], [%bars];\n", polling("%bars", "%r1"), "bar.sync 0;\n"));
  }

  const ScratchFolder folder_;
};

TEST_F(Asynchronous, NamedBarriersPassWorkFromWaveToWave) {
  const std::string work = fma_chain(256);
  const auto pair = [&](string_view producer, string_view consumer) {
    return period(kernel(specialised(for_each_trip(producer), for_each_trip(consumer))));
  };
  // Each link of the chain also has a few branches.
  EXPECT_NEAR(pair(work + "bar.arrive 1, 64; bar.sync 2, 64;\n",
                   "bar.sync 1, 64;\n" + work + "bar.arrive 2, 64;\n"),
              2 * (256 * kFmaLatency + kWakeLatency), 40);
  EXPECT_NEAR(pair(work + "bar.sync 1, 64;\n", "bar.sync 1, 64;\n" + work),
              256 * kFmaLatency + kWakeLatency, 40);
}

TEST_F(Asynchronous, ANamedBarrierHoldsOnlyItsOwnThreads) {
  const std::string file = kernel(specialised(for_each_trip(fma_chain(256)),
                                              for_each_trip("bar.sync 1, 64;\n" + fma_chain(8))));
  EXPECT_NEAR(period(file, {"--block=96"}), 256 * kFmaLatency, 40);
}

// A stage goes round once for each tile: it is filled from DRAM, used, and handed back.
TEST_F(Asynchronous, EachStageOfAPipelineHidesItsShareOfTheLatency) {
  constexpr int kWork = 40;
  constexpr double kInstructions = 20;  // Each side's test of a barrier, its branch and its copy.
  const double round =
      kBulkLatency + kDramLatency + kWork * kFmaLatency + 2 * kWakeLatency + kInstructions;
  for (const int stages : {1, 2, 3, 4}) {
    std::string inits;
    for (int i = 0; i < 2 * stages; ++i)
      absl::StrAppend(&inits, "mbarrier.init.shared.b64 [%bars+", 8 * i, "], 1;\n");
    const std::string start = "mov.u32 %r0, %bars; mov.u32 %r1, 0;\n";
    const std::string advance = absl::StrCat(
        "add.u32 %r0, %r0, 16; add.u32 %r2, %bars, ", 16 * stages, "; setp.eq.u32 %p, %r0, %r2;\n",
        "selp.u32 %r0, %bars, %r0, %p; selp.u32 %r2, 1, 0, %p; xor.b32 %r1, %r1, %r2;\n");
    const std::string producer =
        "xor.b32 %r3, %r1, 1; mad.wide.u32 %rd0, %i, 128, %data;\n" + polling("%r0+8", "%r3") +
        "@%leader mbarrier.arrive.expect_tx.shared.b64 _, [%r0], 128;\n"
        "@%leader cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%tiles], "
        "[%rd0], 128, [%r0];\n";
    const std::string consumer =
        polling("%r0", "%r1") + fma_chain(kWork) +
        "setp.eq.u32 %p, %t, 32; @%p mbarrier.arrive.shared.b64 _, [%r0+8];\n";
    const std::string file =
        kernel(set_up(inits) + start +
               specialised(for_each_trip(producer + advance), for_each_trip(consumer + advance)));
    EXPECT_NEAR(period(file), round / stages, 0.02 * round / stages) << stages << " stages";
  }
}

TEST_F(Asynchronous, AnArrivalCanWaitForTheWavesCopies) {
  const auto trip = [&](string_view arrival) {
    return period(
        kernel(set_up("mbarrier.init.shared.b64 [%bars], 64;\n") +
               for_each_trip(absl::StrCat("mad.wide.u32 %rd0, %i, 128, %data; and.b32 %r1, %i, 1;\n"
                                          "cp.async.cg.shared.global [%tiles], [%rd0], 16;\n",
                                          arrival, polling("%bars", "%r1")))));
  };
  constexpr char kPlain[] = "mbarrier.arrive.shared.b64 _, [%bars];\n";
  EXPECT_LT(trip(kPlain), kDramLatency / 4);
  EXPECT_NEAR(trip("cp.async.mbarrier.arrive.noinc.shared.b64 [%bars];\n"), kDramLatency + 100, 40);
  EXPECT_NEAR(trip(absl::StrCat("cp.async.mbarrier.arrive.shared.b64 [%bars];\n", kPlain)),
              kDramLatency + 100, 40);
}

TEST_F(Asynchronous, ALaneThatOnlyFillsItsBytesReadsNothing) {
  for (const char* last : {"%r0", "%p"}) {
    const Invocation row = run(
        kernel(absl::StrCat(
            "setp.ge.u32 %p, %t, 16; selp.u32 %r0, 0, 16, %p; mad.wide.u32 %rd0, %t, 64, %data;\n"
            "cp.async.cg.shared.global [%tiles], [%rd0+4096], 16, ",
            last, "; cp.async.wait_all;\n")),
        1, {});
    EXPECT_NEAR(row.number("dram_bytes"), 16 * 64, 64) << last;
  }
}

TEST_F(Asynchronous, ADeadlockSaysWhoWaitsForWhat) {
  const Invocation too_few =
      run(kernel(specialised("bar.sync 3, 96;\n", "bar.sync 3, 96;\n")), 1, {});
  EXPECT_NE(too_few.status, 0);
  EXPECT_THAT(too_few.err, AllOf(HasSubstr("deadlock in group 0 of 'k': waves 0, 1 wait in line"),
                                 HasSubstr("barrier 3, whose phase 0 has 2 of 3 arrivals")));
  EXPECT_THAT(
      run(kernel(tile_loop("%map", 16384)), 2, {"--param=2=tensor:2:4096x4096:64x64"}).err,
      HasSubstr("the mbarrier at 0x0, whose phase 0 has 1 of 1 arrivals and 8192 bytes too few"));
  EXPECT_THAT(run(kernel(polling("%bars", "0")), 1, {}).err, HasSubstr("nothing has initialised"));
}

TEST_F(Asynchronous, ATensorMapComesFromTheLaunchTheCodeOrADefault) {
  const auto traffic = [&](const Invocation& row) { return row.number("dram_bytes"); };
  constexpr double kOwnStore = 64;
  const std::string file = kernel(tile_loop("%map", 8192));
  const Invocation given = run(file, 10, {"--param=2=tensor:2:4096x4096:64x64"});
  EXPECT_NEAR(traffic(given), 10 * 8192, kOwnStore);
  EXPECT_THAT(given["assumed"], ElementsAre(""));
  // The tensor ends half way through the rows of each tile, and after five tiles.
  EXPECT_NEAR(traffic(run(file, 10, {"--param=2=tensor:2:320x32:64x64"})), 5 * 4096, kOwnStore);
  const Invocation by_default = run(file, 10, {});
  EXPECT_NEAR(traffic(by_default), 10 * 8192, kOwnStore);
  EXPECT_THAT(by_default["assumed"], ElementsAre("tile@2=8192"));

  std::string fields;
  for (const char* field :
       {"rank.shared::cta.b1024.b32 [%tiles], 1", "elemtype.shared::cta.b1024.b32 [%tiles], 6",
        "global_address.shared::cta.b1024.b64 [%tiles], %data",
        "box_dim.shared::cta.b1024.b32 [%tiles], 0, 64",
        "box_dim.shared::cta.b1024.b32 [%tiles], 1, 64",
        "global_dim.shared::cta.b1024.b32 [%tiles], 0, 320",
        "global_dim.shared::cta.b1024.b32 [%tiles], 1, 32",
        "global_stride.shared::cta.b1024.b64 [%tiles], 0, 640"}) {
    absl::StrAppend(&fields, "@%leader tensormap.replace.tile.", field, ";\n");
  }
  const auto make = [&](string_view more, int bytes) {
    return run(kernel(absl::StrCat("ld.param.u64 %rd1, [scratch]; mad.lo.u32 %r0, %t, 4, %tiles;\n"
                                   "st.shared.u32 [%r0], 0;\n",
                                   fields, more,
                                   "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic."
                                   "release.gpu.sync.aligned [%rd1], [%tiles], 128;\n",
                                   tile_loop("%rd1", bytes))),
               10, {"--block=32"});
  };
  // Every fourth row makes 16 of the box's 64, and 8 of those lie in the tensor.
  const Invocation stepped =
      make("@%leader tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [%tiles], 1, 4;\n",
           2048);
  EXPECT_NEAR(traffic(stepped), 5 * 1024, 5 * kOwnStore) << stepped.err;
  const Invocation made = make("", 8192);
  EXPECT_NEAR(traffic(made), 5 * 4096, 5 * kOwnStore);
  EXPECT_THAT(made["assumed"], ElementsAre(""));
}

TEST_F(Asynchronous, AMistakeInATensorMapOrAClusterIsNamed) {
  const std::string file = kernel(tile_loop("%map", 8192));
  for (const auto& [option, cause] :
       {std::pair("--param=2=tensor:2:64x64", "expected tensor:BYTES:SIZES:BOX"),
        {"--param=2=tensor:2:64x64:64", "expected 2 for its box"},
        {"--param=2=tensor:2:64x64:64x300", "box"},
        {"--param=2=tensor:8:256x256:256x256", "more than shared memory holds"},
        {"--param=2=tensor:3:64x64:64x64", "1, 2, 4 or 8 bytes"},
        {"--param=2=tensor:2:64x64:64x64:4", "a multiple of 16 bytes"},
        {"--param=1=tensor:2:64:64", "is no tensor map"},
        {"--cluster=2", "a grid of 1 groups is not made of whole clusters of 2"},
        {"--cluster=32", "more than the 16 that h100 allows"}}) {
    EXPECT_THAT(run(file, 1, {option}).err, HasSubstr(cause));
  }
}

TEST_F(Asynchronous, EachLaneMakesItsOwnBulkCopy) {
  const Invocation row =
      run(kernel("mad.wide.u32 %rd0, %t, 8192, %data;\n"
                 "cp.async.bulk.global.shared::cta.bulk_group [%rd0], [%tiles], 8192;\n"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;\n"),
          1, {});
  EXPECT_GT(row.number("cycles"), 64 * 8192 / 64);
}

TEST_F(Asynchronous, ATestThatDecidesNothingDoesNotWait) {
  const Invocation row = run(kernel(set_up("mbarrier.init.shared.b64 [%bars], 1;\n") +
                                    "mbarrier.test_wait.parity.shared.b64 %p, [%bars], 0; selp.f32 "
                                    "%x, %x, 0f00000000, %p;\n"),
                             1, {});
  EXPECT_THAT(row["status"], ElementsAre("ok")) << row.err;
}

TEST_F(Asynchronous, AGroupsOwnTensorMapIsLikeThatOfTheFirst) {
  const std::string file = kernel(
      "ld.param.u64 %rd1, [scratch]; mov.u32 %r5, %ctaid.x; mad.wide.u32 %rd1, %r5, 128, %rd1;\n" +
      tile_loop("%rd1", 8192));
  const Invocation row = run(file, 2, {"--grid=4"});
  EXPECT_THAT(row["assumed"], ElementsAre("tile@3=8192 tile@others=nearest")) << row.err;
  EXPECT_NEAR(row.number("dram_bytes"), 4 * 2 * 8192, 64);
  EXPECT_THAT(run(file, 2, {})["assumed"], ElementsAre("tile@3=8192"));
}

// Its index is loaded, and so is guessed, but its group is known.
TEST_F(Asynchronous, AnotherGroupsSharedMemoryIsFurtherAway) {
  const auto chase = [&](int other) {
    const std::string file =
        kernel(absl::StrCat("mov.u32 %r5, %cluster_ctarank; xor.b32 %r5, %r5, ", other,
                            "; mapa.shared::cluster.u32 %r4, %tiles, %r5; mov.u32 %r0, 0;\n",
                            for_each_trip("and.b32 %r0, %r0, 1020; add.u32 %r1, %r4, %r0; "
                                          "ld.shared::cluster.u32 %r0, [%r1];\n"),
                            "cvt.rn.f32.u32 %x, %r0;\n"),
               ".reqnctapercluster 2");
    return period(file, {"--grid=2", "--block=32"});
  };
  EXPECT_NEAR(chase(1) - chase(0), 2 * kClusterLatency, 10);
}

// Each group answers the other's arrival, so a trip goes there and back.
TEST_F(Asynchronous, TheGroupsOfAClusterSignalEachOther) {
  const std::string signal = "@%leader mbarrier.arrive.shared::cluster.b64 _, [%r4];\n";
  const std::string work = fma_chain(128);
  const std::string wait = "and.b32 %r1, %i, 1;\n" + polling("%bars", "%r1");
  const std::string file = kernel(
      "@%leader mbarrier.init.shared.b64 [%bars], 1; barrier.cluster.arrive; "
      "barrier.cluster.wait;\n"
      "mov.u32 %r5, %cluster_ctarank; xor.b32 %r6, %r5, 1; mapa.shared::cluster.u32 %r4, %bars, "
      "%r6;\n"
      "setp.ne.u32 %p, %r5, 0; @%p bra SECOND;\n" +
          for_each_trip(work + "st.shared.f32 [%tiles], %x;\n" + signal + wait) +
          "bra DONE;\nSECOND:\n" +
          for_each_trip(wait + work + "st.shared.f32 [%tiles], %x;\n" + signal) + "DONE:\n",
      ".reqnctapercluster 2");
  const double trip = 2 * (128 * kFmaLatency + kClusterLatency + kWakeLatency);
  // The second launch is sampled.
  for (const char* grid : {"--grid=2", "--grid=132"})
    EXPECT_NEAR(period(file, {grid, "--block=32"}), trip, 0.06 * trip) << grid;
}

TEST_F(Asynchronous, AMulticastReadsOnceForTheWholeCluster) {
  const std::string file = kernel(
      "@%leader mbarrier.init.shared.b64 [%bars], 1; barrier.cluster.arrive; "
      "barrier.cluster.wait;\n"
      "@%leader mbarrier.arrive.expect_tx.shared.b64 _, [%bars], 32768;\n"
      "mov.u32 %r5, %cluster_ctarank; setp.eq.and.u32 %p, %r5, 0, %leader;\n"
      "@%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%tiles], [%data], 32768, [%bars], 15;\n" +
      polling("%bars", "0"));
  const Invocation row = run(file, 1, {"--grid=4", "--cluster=4"});
  EXPECT_NEAR(row.number("dram_bytes"), 32768, 64);
  EXPECT_GT(row.number("cycles"), kBulkLatency + kDramLatency + 32768.0 / 64);
  EXPECT_THAT(row["params"], ElementsAre(HasSubstr(".cluster=4")));
}

// A wave's quarter of m64nNk16 is 256 N multiply-adds, at 512 a cycle. The banks deliver 128 bytes
// a cycle, and the factors have 2048 and 32 N.
TEST_F(Asynchronous, AProductTakesTheMatrixUnitOrTheBanksWhicheverIsSlower) {
  const auto cycles_each = [&](int n, string_view a) {
    std::string sums;
    std::string use;
    for (int i = 0; i < n / 2; ++i) {
      absl::StrAppend(&sums, i == 0 ? "" : ", ", "%d", i);
      absl::StrAppend(&use, "add.f32 %x, %x, %d", i, ";\n");
    }
    std::string products = "wgmma.fence.sync.aligned;\n";
    for (int i = 0; i < 8; ++i) {
      absl::StrAppend(&products, "wgmma.mma_async.sync.aligned.m64n", n, "k16.f32.f16.f16 {", sums,
                      "}, ", a, ", %data, 1, 1, 1, 0", a == "%map" ? ", 0;\n" : ";\n");
    }
    return period(kernel("ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [%tiles]; mov.u32 %r4, 0;\n" +
                         for_each_trip(products + "wgmma.commit_group.sync.aligned;\n"
                                                  "wgmma.wait_group.sync.aligned 1;\n") +
                         "wgmma.wait_group.sync.aligned 0;\n" + use),
                  {"--block=128"}) /
           8;
  };
  EXPECT_NEAR(cycles_each(128, "%map"), 64, 1);
  EXPECT_NEAR(cycles_each(32, "%map"), 24, 1);
  // A factor may be as it was loaded, or have constants, repeats or another order.
  for (const char* a : {"{%r0, %r1, %r2, %r3}", "{%r0, %r4, %r2, %r4}", "{%r4, %r4, %r4, %r4}",
                        "{%r0, %r0, %r1, %r1}", "{%r1, %r0, %r3, %r2}", "{%n, %t, %n, %t}"}) {
    EXPECT_NEAR(cycles_each(32, a), 16, 1) << a;
  }
}

TEST_F(Asynchronous, AWaveThatGivesRegistersBackMustDoWithTheRest) {
  std::string loads;
  std::string stores;
  for (int i = 0; i < 64; ++i) {
    absl::StrAppend(&loads, "ld.volatile.shared.f32 %d", i, ", [%tiles+", 4 * i, "];\n");
    absl::StrAppend(&stores, "st.volatile.shared.f32 [%tiles+", 4 * i, "], %d", i, ";\n");
  }
  const auto with_work_in = [&](bool small) {
    const std::string work =
        "bar.warp.sync -1; setp.eq.u32 %p, %n, 0; @%p bra DONE;\n" + loads + stores;
    return run(
        kernel("setp.ge.u32 %p, %t, 128; @%p bra LARGE;\nsetmaxnreg.dec.sync.aligned.u32 40;\n" +
                   (small ? work : "") +
                   "bra DONE;\nLARGE: setmaxnreg.inc.sync.aligned.u32 216;\n" +
                   (small ? "" : work) + "DONE:\n",
               ".maxnreg 128"),
        1, {"--block=256"});
  };
  const Invocation large = with_work_in(/*small=*/false);
  EXPECT_EQ(large.number("spills"), 0);
  EXPECT_EQ(large.number("waves"), 16);  // Of 128 registers each, whatever they use.
  EXPECT_GE(with_work_in(/*small=*/true).number("spills"), 64 - 40);
}

TEST_F(Asynchronous, AWaveGetsOnlyTheRegistersThatOthersHaveGivenBack) {
  const std::string work = fma_chain(256) + "st.shared.f32 [%tiles], %x;\n";
  // Registers come in eights.
  const auto trade = [&](string_view before, int wanted) {
    return run(kernel(absl::StrCat("setp.ge.u32 %p, %t, 128; @%p bra LARGE;\n", before,
                                   "setmaxnreg.dec.sync.aligned.u32 40; bra DONE;\n"
                                   "LARGE: setmaxnreg.inc.sync.aligned.u32 ",
                                   wanted, ";\n", work, "DONE:\n"),
                      ".maxnreg 125"),
               1, {"--block=256"});
  };
  EXPECT_NEAR(trade(work, 216).number("cycles") - trade("", 216).number("cycles"),
              256 * kFmaLatency, 60);
  EXPECT_THAT(trade("", 224).err,
              HasSubstr("96 more registers, but each wave started with 128 and the group has only "
                        "64 to spare"));
}

TEST_F(Asynchronous, OnSm120OnlyTheDriverLoadsForAnotherGroup) {
  const auto copy = [&](int other, string_view form, const char* target) {
    const std::string file = kernel(
        absl::StrCat("mov.u32 %r5, %cluster_ctarank; xor.b32 %r5, %r5, ", other,
                     "; mapa.shared::cluster.u32 %r4, %tiles, %r5; mapa.shared::cluster.u32 %r3, "
                     "%bars, %r5;\n@%leader cp.async.bulk.shared::cluster.",
                     form, ";\n"),
        ".reqnctapercluster 2");
    return invoke_csv({"--workload=" + file, target, "--grid=2", "--block=32", "--shared=4096",
                       "--scheduler=source"});
  };
  constexpr char kLoad[] = "global.mbarrier::complete_tx::bytes [%r4], [%data], 128, [%r3]";
  constexpr char kMulticast[] =
      "global.mbarrier::complete_tx::bytes.multicast::cluster [%r4], [%data], 128, [%r3], 3";
  constexpr char kShared[] = "shared::cta.mbarrier::complete_tx::bytes [%r4], [%tiles], 128, [%r3]";
  EXPECT_THAT(copy(1, kLoad, "--target=sm_120").err, HasSubstr("the driver does that"));
  EXPECT_THAT(copy(0, kMulticast, "--target=sm_120").err, HasSubstr("the driver does that"));
  EXPECT_THAT(copy(0, kLoad, "--target=sm_120")["status"], ElementsAre("ok"));
  EXPECT_THAT(copy(1, kShared, "--target=sm_120")["status"], ElementsAre("ok"));
  EXPECT_THAT(copy(1, kLoad, "--target=sm_100")["status"], ElementsAre("ok"));
}

// Only the first wave knows the trips. The others read them from shared memory, a byte each.
TEST_F(Asynchronous, WavesLearnTheirWorkThroughSharedMemory) {
  const std::string file = kernel(specialised(
      "mul.lo.u32 %r0, %n, 0x01010101; st.shared.u32 [%tiles], %r0; bar.sync 1;\n",
      "bar.sync 1; shr.u32 %r0, %t, 5; add.u32 %r0, %r0, %tiles; ld.shared.u8 %n, [%r0];\n" +
          for_each_trip(fma_chain(100))));
  EXPECT_NEAR(period(file), 100 * kFmaLatency, 30);
  EXPECT_THAT(run(file, 9, {})["assumed"], Each(Not(HasSubstr("loop"))));
}

}  // namespace
}  // namespace bench_sched
