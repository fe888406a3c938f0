// What lies between a wave and its units: register banks, counted waits, fetch and dispatch. The
// programs' registers and control are set by hand.
#include "targets/payload.h"
#include "tests/sim/run.h"

namespace bench_sched {
namespace {

using absl::StrCat;

std::vector<InstId> all_of(const Program& program, Opcode opcode) {
  std::vector<InstId> found;
  for (const InstId id : program.code[kEntry].instructions) {
    if (program.code[id].opcode == opcode) found.push_back(id);
  }
  return found;
}

// Cycles for each of a run of independent FMAs that read these registers.
double fma_cycles(std::array<uint32_t, 3> registers, uint8_t reuse, string_view target = "sm_86",
                  uint32_t threads = 32) {
  constexpr int kCount = 200;
  const Prepared prepared(
      StrCat("%v.a = input\n", repeated(kCount, "%v# = ffma %v.a, %v.a, %v.a"), "exit"),
      {.block = Dim3{threads}}, test_target(target, {{"core.policy", "round_robin"}}));
  Program program = prepared.program();
  for (const InstId id : all_of(program, Opcode::FFma)) {
    program.control[id] = {.reuse = reuse};
    for (size_t i = 0; i < registers.size(); ++i) {
      program.code[id].sources[i] =
          program.code.values.add({RegFile::Vector, {RegConstraint::Kind::Register, registers[i]}});
    }
  }
  return double(value_or_fail(simulate(prepared.work, program)).cycles) / kCount;
}

TEST(Banks, EachGivesOneReadACycle) {
  EXPECT_NEAR(fma_cycles({0, 1, 1}, 0), 1, 0.05);
  EXPECT_NEAR(fma_cycles({0, 1, 2}, 0), 2, 0.05);
  EXPECT_NEAR(fma_cycles({0, 2, 4}, 0), 3, 0.05);
}

TEST(Banks, AUnitThatTakesTwoCyclesHidesASecondRead) {
  EXPECT_NEAR(fma_cycles({0, 1, 2}, 0, "sm_80"), 2, 0.05);
  EXPECT_NEAR(fma_cycles({0, 2, 4}, 0, "sm_80"), 3, 0.05);
}

TEST(Banks, AReuseFlagSparesAReadUntilAnotherWaveIssues) {
  EXPECT_NEAR(fma_cycles({0, 1, 2}, 0b001), 1, 0.05);
  // Two waves on each SIMD take turns.
  EXPECT_NEAR(fma_cycles({0, 1, 2}, 0b001, "sm_86", 256), 2 * 2, 0.1);
}

TEST(StallCount, IsAWaitForTheUnitWhileThatIsBusy) {
  const Prepared prepared(repeated(11, "%v# = mma.2048") + "exit", {}, test_target("sm_80"));
  const auto stalls = [&](int beyond_interval) {
    Program program = prepared.program();
    for (Control& control : program.control) control = {};
    std::vector<InstId> products = all_of(program, Opcode::Mma);
    products.pop_back();
    const int interval = issue_interval(prepared.target, program.code, program.code[products[0]]);
    for (const InstId id : products) program.control[id].stall = interval + beyond_interval;
    const Simulation run = value_or_fail(simulate(prepared.work, program));
    return std::pair((run.stalls[Stall::Unit] / 10) + 1 - interval,
                     run.stalls[Stall::Dependency] / 10);
  };
  // For each product: the cycles of `unit` beyond the rest of its interval, and of `dependency`.
  using Pair = std::pair<int64_t, int64_t>;
  EXPECT_EQ(stalls(-4), Pair(0, 0));
  EXPECT_EQ(stalls(0), Pair(0, 0));
  EXPECT_EQ(stalls(3), Pair(0, 3));
}

TEST(CountedWait, SparesTheLastRisesOfACounter) {
  const Prepared prepared(StrCat("%v.a = input\n", repeated(4, "%v# = rcp %v.a"), "nop\nexit"));
  const auto waited = [&](uint8_t spared) {
    Program program = prepared.program();
    for (Control& control : program.control) control = {};
    for (const InstId id : all_of(program, Opcode::Rcp)) program.control[id].write_counter = 5;
    const InstId wait = all_of(program, Opcode::Nop).at(0);
    program.code[wait].opcode = Opcode::Wait;
    program.control[wait] = {.partial_counter = 5, .partial_count = spared};
    return value_or_fail(simulate(prepared.work, program)).stalls[Stall::Dependency];
  };
  // One finishes every 8 cycles.
  EXPECT_EQ(waited(0) - waited(1), 8);
  EXPECT_EQ(waited(0) - waited(3), 24);
  EXPECT_EQ(waited(4), 0);
}

TEST(Fetch, OnlyALoopLargerThanTheCacheWaitsForItsCode) {
  // 128 instructions fit, and a miss brings 16.
  const Target target = test_target("sm_86", {{"memory.instructions.kib", "2"},
                                              {"memory.instructions.fetch_bytes", "256"},
                                              {"memory.l2.latency", "200"}});
  const auto waited = [&](int length, int trips) {
    return Prepared(
               StrCat("entry: %v.in = input\n-> loop\nloop:\n%v.k = phi entry: 0, loop: %v.next\n",
                      repeated(length, "%v# = fadd %v.in, 1f"),
                      "%v.next = iadd %v.k, 1\n%p.more = icmp.u32.lt %v.next, ", trips,
                      "\nbranch %p.more\n-> loop, done\ndone: exit"),
               {}, target)
        .run()
        .stalls[Stall::Fetch];
  };
  EXPECT_EQ(waited(100, 10), 0);
  EXPECT_EQ(waited(320, 1), 0);
  EXPECT_NEAR(waited(320, 3) - waited(320, 2), 21 * 200, 200);
}

TEST(Dispatch, ACoreStartsOneWaveAtATime) {
  const Target target = test_target("gen12", {{"dispatch.cycles_per_register", "50"}});
  const Prepared prepared("exit", {.block = Dim3{8 * uint32_t(target.wave_size)}}, target);
  const int64_t each = int64_t{50} * payload_registers(target, prepared.kernel);
  const Simulation result = prepared.run();
  EXPECT_EQ(result.stalls[Stall::Dispatch], each * (1 + 2 + 3 + 4 + 5 + 6 + 7 + 8));
  EXPECT_EQ(result.lower_bound, 8 * each);
}

TEST(BankedL1, AGlobalLoadCostsThePassesOfASharedOne) {
  // Eight lanes at this stride, four times over: few sectors, but the same banks.
  const auto least = [](int stride, string_view results, int size) {
    const std::string start = StrCat(
        "object x global\nparam x pointer object=x\n%v.t = read_special thread.x\n"
        "%v.i = and %v.t, 7\n{%v.lo, %v.hi} = imad_wide.u32 %v.i, ",
        stride, ", c[0][0]\n");
    const std::string load =
        StrCat(results, " = load {%v.lo, %v.hi} [load global object=x size=", size, "]");
    return Prepared(StrCat(start, repeated(100, load), "exit")).run().lower_bound / 100;
  };
  EXPECT_EQ(least(4, "%v#", 4), 2);  // The core takes an instruction every other cycle at best.
  EXPECT_EQ(least(64, "%v#", 4), 4);
  EXPECT_EQ(least(128, "%v#", 4), 8);
  EXPECT_EQ(least(0, "{%v.a#, %v.b#, %v.c#, %v.d#}", 16), 4);
  EXPECT_EQ(least(64, "{%v.a#, %v.b#, %v.c#, %v.d#}", 16), 16);
}

}  // namespace
}  // namespace bench_sched
