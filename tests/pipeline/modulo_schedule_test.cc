// The pass modulo-schedule, with the allocator and the traces that it must agree with.
#include <algorithm>
#include <map>
#include <set>

#include "codegen/check/checker.h"
#include "codegen/compile.h"
#include "ir/text/text.h"
#include "pipeline/prepared_kernel.h"
#include "sim/trace/wave_tracer.h"
#include "tests/helpers.h"
#include "tests/pipeline/random_pipelines.h"
#include "tests/transforms/thread.h"

namespace bench_sched {
namespace {

using testing::HasSubstr;

struct Pipelined {
  explicit Pipelined(const std::string& text, string_view choice = "modulo-schedule:force",
                     PrepareOptions options = {}, string_view target_name = "sm_86")
      : target(test_target(target_name)) {
    options.passes = {value_or_fail(choose_pass(choice))};
    after = value_or_fail(prepare_kernel(parse_kernel(text), target, options));
    before = after.before_passes ? *after.before_passes : after;
    before.register_cap = after.register_cap;
    for (const PassNote& note : after.pass_reports[0].notes) notes += note.text + "\n";
  }
  Pipelined(const Pipelined&) = delete;

  bool changed() const { return after.before_passes != nullptr; }

  Program compiled(const PreparedKernel& prepared) const {
    const Kernel& kernel = *prepared.kernel;
    Program program =
        value_or_fail(compile(kernel, input_order(kernel), target, prepared.register_cap));
    EXPECT_OK(check_program(kernel, program, target, prepared.register_cap));
    return program;
  }

  int64_t cycles(const PreparedKernel& prepared) const {
    const ProfiledKernel profiled = value_or_fail(profile_kernel(prepared));
    return value_or_fail(simulate(profiled.profile, compiled(prepared), {})).cycles;
  }

  const Target target;
  PreparedKernel before;
  PreparedKernel after;
  std::string notes;
};

// For each access of the input: how many lanes make it in the first wave, and to which sectors.
auto traced_work(const PreparedKernel& prepared) {
  const ProfiledKernel profiled = value_or_fail(profile_kernel(prepared));
  const BoundSlice& bound = *profiled.profile.bound;
  std::map<uint32_t, std::pair<int64_t, std::set<uint64_t>>> work;
  SharedValues values(bound);
  WaveTracer tracer(bound, values);
  for (tracer.start(0, 0); tracer.advance();) {
    for (const TraceStep& step : tracer.steps()) {
      for (const auto& [key, site] : bound.slice().access_sites) {
        if (site.block != step.block) continue;
        const CoalescedAccess& access = tracer.coalesced().accesses[step.first_access + site.index];
        if (access.lanes == 0) continue;
        work[key.first].first += access.lanes;
        for (size_t i = 0; i < access.lines; ++i) {
          const LineRequest request = tracer.coalesced().lines[access.first_line + i];
          for_each_bit(LaneMask{request.sectors}, [&, origin = key.first](int sector) {
            work[origin].second.insert(uint64_t{request.line} * 8 + sector);
          });
        }
      }
    }
  }
  return std::pair(work, profiled.profile.assumed);
}

// do { body; } while (++i < limit), where the body turns %v.sum into %v.total.
std::string summing_loop(const std::string& body, const std::string& limit = "64") {
  return absl::StrCat(kLoopObjects, R"(entry:
  %v.thread = read_special thread.x
  -> head
head:
  %v.i = phi entry: 0, latch: %v.next
  %v.sum = phi entry: 0, latch: %v.total
  %v.at = shl %v.i, 7
)",
                      body, R"(  %v.next = iadd %v.i, 1
  %p.more = icmp.s32.lt %v.next, )",
                      limit, R"(
  branch %p.more
  -> latch, done
latch:
  -> head
done:
  store 0, %v.total [store shared object=tile]
  exit
)");
}

// The line of a kernel's first branch. parse_kernel() puts one line before the text.
LineName first_branch(const std::string& text) {
  return {2 + static_cast<int>(std::ranges::count(text.substr(0, text.find("branch")), '\n'))};
}

constexpr char kFetch[] = "  %v.x = load %v.at [load global object=in invariant]\n";
constexpr char kAddUp[] = "  %v.total = iadd %v.sum, %v.x\n";

std::string plain_sum(const std::string& limit = "64") {
  return summing_loop(absl::StrCat(kFetch, kAddUp), limit);
}

TEST(ModuloSchedule, RandomLoopsMakeTheSameAccessesForEveryTripCount) {
  std::map<std::string, int> seen;
  for (uint32_t seed = 0; seed < 120; ++seed) {
    const std::string text = random_pipeline(seed);
    const Pipelined loop(text, absl::StrCat("modulo-schedule:force:max_stages=", 2 + seed % 4),
                         {.launch = {.parameters = {{"n", "3"}}}},
                         seed % 3 == 0 ? "gfx1030" : "sm_86");
    for (const char* outcome : {"pipelined", "2 stages", "5 stages", "unrolled", "with guards"})
      seen[outcome] += loop.changed() && loop.notes.find(outcome) != std::string::npos;
    if (!loop.changed()) continue;
    loop.compiled(loop.after);
    for (uint32_t limit = 0; limit <= 13; ++limit) {
      Thread before(*loop.before.kernel, limit - 1);
      Thread after(*loop.after.kernel, limit - 1);
      before.run();
      after.run();
      ASSERT_EQ(after.effects(), before.effects()) << "seed " << seed << ", limit " << limit << "\n"
                                                   << text << to_text(*loop.after.kernel);
    }
  }
  EXPECT_GE(seen["pipelined"], 50);
  for (const auto& [outcome, count] : seen) EXPECT_GE(count, 3) << outcome;
}

// Without a parameter the loops are capped, and some first tests are known and the rest guessed.
TEST(ModuloSchedule, RandomLoopsDoTheSameWorkWithCapsAndDivergentExits) {
  int changed = 0;
  for (uint32_t seed = 200; seed < 260; ++seed) {
    PrepareOptions options;
    if (seed % 4 != 0) options.launch.parameters = {{"n", seed % 4 == 1 ? "2" : "100"}};
    const Pipelined loop(random_pipeline(seed), "modulo-schedule:force", options);
    if (!loop.changed()) continue;
    ++changed;
    ASSERT_EQ(traced_work(loop.after), traced_work(loop.before)) << seed;
  }
  EXPECT_GE(changed, 25);
}

TEST(ModuloSchedule, CapsAndHintsEndTheLoopAfterTheSameIteration) {
  const std::string body = absl::StrCat(kFetch, kAddUp, "  %v.end = load 0 [load constant]\n");
  for (const uint32_t trips : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 50}) {
    PrepareOptions options;
    const std::string text = summing_loop(body, "%v.end");
    if (trips > 0) options.launch.trips = {{first_branch(text), trips}};
    const Pipelined loop(text, "modulo-schedule:force", options);
    ASSERT_THAT(loop.notes, HasSubstr("3 stages, unrolled 3 times"));
    const auto work = traced_work(loop.after);
    EXPECT_EQ(work, traced_work(loop.before)) << trips;
    EXPECT_EQ(work.first.begin()->second.first, 32 * (trips > 0 ? trips : 32));
  }
}

TEST(ModuloSchedule, HidesTheLatencyOfLoadsWithoutMovingThem) {
  for (const char* target : {"sm_86", "gfx900", "gfx1030", "gen12"}) {
    const Pipelined loop(plain_sum(), "modulo-schedule", {}, target);
    EXPECT_THAT(loop.notes, testing::ContainsRegex("an interval of [0-9]+ cycles.* the bounds are "
                                                   "[0-9]+ from resources and [0-9]+ from rec"));
    EXPECT_LT(loop.cycles(loop.after), 0.55 * loop.cycles(loop.before)) << target;
    const Kernel code = loop.compiled(loop.after).code;
    const Cfg cfg(code);
    for (const BlockId block : cfg.order()) {
      for (const InstId id : code[block].instructions)
        EXPECT_FALSE(cfg.depth(block) > 0 && code[id].opcode == Opcode::Mov) << target;
    }
  }
}

TEST(ModuloSchedule, LeavesScatteredLoadsToTheOtherWaves) {
  const auto with_stride = [](int bytes, uint32_t groups = 10'000) {
    return Pipelined(summing_loop(absl::StrCat("  %v.own = imad %v.thread, ", bytes, ", %v.at\n",
                                               "  %v.x = load %v.own [load global object=in]\n",
                                               "  %v.y = load %v.own [load global object=a]\n",
                                               "  %v.total = iadd %v.sum, %v.x, %v.y\n")),
                     "modulo-schedule", {.launch = {.grid = Dim3{groups}}})
        .notes;
  };
  EXPECT_THAT(with_stride(4), HasSubstr("pipelined"));
  EXPECT_THAT(with_stride(4096), HasSubstr("waves of a core hide its latencies already"));
  EXPECT_THAT(with_stride(4096, /*groups=*/1), HasSubstr("pipelined"));
}

TEST(ModuloSchedule, GainsNothingFromTheSideOfABranchThatWavesSkip) {
  const auto loading_from_lane = [](int first) {
    return Pipelined(absl::StrCat(R"(format 1
kernel k
  grid 1
  block 32
  object in global
  param in pointer at=0 size=8 position=0 object=in
entry:
  %v.thread = read_special thread.x
  %p.loads = icmp.s32.ge %v.thread, )",
                                  first, R"(
  -> loop
loop:
  %v.i = phi entry: 0, latch: %v.next
  %v.sum = phi entry: 0, latch: %v.total
  {%v.lo, %v.hi} = imad_wide.u32 %v.i, 128, c[0][0]
  branch %p.loads
  -> fetch, latch
fetch:
  %v.x = load {%v.lo, %v.hi} [load global object=in]
  -> latch
latch:
  %v.y = phi loop: 1, fetch: %v.x
  %v.total = iadd %v.sum, %v.y
  %v.next = iadd %v.i, 1
  %p.more = icmp.s32.lt %v.next, 40
  branch %p.more
  -> loop, done
done:
  exit %v.total
end
)"),
                     "modulo-schedule")
        .changed();
  };
  EXPECT_TRUE(loading_from_lane(16));
  EXPECT_FALSE(loading_from_lane(32));
}

TEST(ModuloSchedule, ALoadPassesOnlyTheStoresThatItCannotOverlap) {
  const auto copying = [](string_view to, int offset) {
    return Pipelined(summing_loop(absl::StrCat("  %v.x = load %v.at [load global object=a]\n",
                                               kAddUp, "  store %v.at, %v.x [store ", to,
                                               " offset=", offset, "]\n")))
        .notes;
  };
  EXPECT_THAT(copying("shared object=tile", 128), HasSubstr("3 stages"));
  EXPECT_THAT(copying("global object=a", 0), HasSubstr("3 stages"));
  EXPECT_THAT(copying("global object=a", 256), HasSubstr("pipelined"));
  EXPECT_THAT(copying("global object=a", 128), HasSubstr("and 551 from recurrences"));
  EXPECT_THAT(copying("global object=a", 125), HasSubstr("within a tenth of a bound"));
  EXPECT_THAT(copying("global object=b", 0), HasSubstr("within a tenth of a bound"));
}

TEST(ModuloSchedule, OnlyAnInvariantLoadPassesABarrier) {
  const std::string rest =
      absl::StrCat("  store 4, %v.x [store shared object=tile]\n  barrier\n", kAddUp);
  EXPECT_TRUE(Pipelined(summing_loop(kFetch + rest)).changed());
  EXPECT_FALSE(
      Pipelined(summing_loop("  %v.x = load %v.at [load global object=a]\n" + rest)).changed());
}

TEST(ModuloSchedule, AShuffleWaitsForALaterTripOnlyIfAllLanesLeaveTogether) {
  const std::string body =
      absl::StrCat(kFetch, "  %v.y = shuffle_xor %v.x, 1\n", "  %v.total = iadd %v.sum, %v.y\n");
  EXPECT_THAT(Pipelined(summing_loop(body)).notes, HasSubstr("3 stages"));
  EXPECT_THAT(Pipelined(summing_loop(body, "%v.thread")).notes,
              HasSubstr("within a tenth of a bound"));
}

TEST(ModuloSchedule, KeepsToTheCapAndToTheWaves) {
  std::string body = "  %v.t0 = mov %v.sum\n";
  for (int i = 0; i < 4; ++i) {
    body += absl::StrReplaceAll(
        "  {%v.a#, %v.b#, %v.c#, %v.d#} = load %v.at [load global object=in size=16 offset=AT]\n"
        "  %v.h# = iadd %v.t#, %v.a#, %v.b#\n  %v.t^ = iadd %v.h#, %v.c#, %v.d#\n",
        {{"AT", absl::StrCat(16 * i)}, {"#", absl::StrCat(i)}, {"^", absl::StrCat(i + 1)}});
  }
  const std::string text = absl::StrReplaceAll(summing_loop(body + "  %v.total = mov %v.t4\n"),
                                               {{"block 64", "block 256"}});
  const auto registers = [&](string_view choice, std::optional<int> cap) {
    const Pipelined loop(text, choice, {.max_registers = cap});
    const Program program = loop.compiled(loop.after);
    EXPECT_TRUE(loop.changed()) << loop.notes;
    EXPECT_EQ(std::ranges::count(program.code.instructions, Opcode::Spill, &Instruction::opcode),
              0);
    return program.registers[RegFile::Vector];
  };
  EXPECT_GT(registers("modulo-schedule:force:max_stages=4:keep_occupancy=0", {}), 40);
  EXPECT_LE(registers("modulo-schedule:force", {}), 40);
  EXPECT_LE(registers("modulo-schedule:force", 32), 32);
  EXPECT_THAT(Pipelined(text, "modulo-schedule:force", {.max_registers = 8}).notes,
              HasSubstr("more than 8 registers, which is the cap"));
}

// As machine IR has it: a loop under a mask, with reused registers and one condition code. The
// last store's address shows the sum, both in the lanes that ran the loop and in the others.
constexpr char kMaskedLoop[] = R"(formula add
  %v.a, %v.b, %u.mask = input
  %v.sum = iadd %v.a, %v.b
  exit %v.sum
end
formula step
  %u.a, %u.b = input
  %u.sum = iadd %u.a, %u.b
  exit %u.sum, 0
end
formula test
  %u.a, %u.b = input
  %p.holds = icmp.s32.CONDITION %u.a, %u.b
  exit %p.holds
end
formula same
  %u.a = input
  exit %u.a
end
entry:
  %s.all:r0 = mov -1
  %v.thread = read_special thread.x
  %v.base:h1 = shl %v.thread, 8
  %v.zero:h2 = other_int %v.base, 0, %s.all means add
  %u.saved:h3 = mov %s.all
  %s.some:r0 = and.boundary %s.all, 5
  branch %s.some
  -> then, skip
skip:
  -> join
then:
  %u.start:h4 = mov 0
  -> head
head:
  %u.i:h4 = phi then: %u.start, latch: %u.next
  %v.sum:h2 = phi then: %v.zero, latch: %v.total
  %u.at:h5, %s.dead:r4 = other_scalar %u.i, 4096 means step
  %v.at:h6 = other_int %v.base, %u.at, %s.some means add
  %v.x:h7 = load %v.at, %s.some [load global object=in]
  %v.total:h2 = other_int %v.sum, %v.x, %s.some means add
  %u.next:h4, %s.unread:r4 = other_scalar %u.i, 4 means step
  %s.test:r4 = other_scalar %u.next, c[0][0] means test
  branch %s.test means same
  -> SUCCESSORS
latch:
  jump
  -> head
done:
  -> join
join:
  %v.result:h2 = phi skip: %v.zero, done: %v.total
  %s.again:r0 = or.boundary %s.some, %u.saved
  store %v.result, %v.base, %s.again [store global object=a]
  exit
end
)";

TEST(ModuloSchedule, PipelinesMachineCodeUnderAMask) {
  for (const bool taken_to_stay : {false, true}) {
    const std::string text = absl::StrCat(
        "kernel masked\n", kLoopObjects,
        absl::StrReplaceAll(kMaskedLoop,
                            {{"CONDITION", taken_to_stay ? "lt" : "ge"},
                             {"SUCCESSORS", taken_to_stay ? "latch, done" : "done, latch"}}));
    for (int trips = 1; trips <= 9; ++trips) {
      const Pipelined loop(text, "modulo-schedule",
                           {.launch = {.parameters = {{"n", absl::StrCat(4 * trips)}}}}, "gfx1030");
      ASSERT_THAT(loop.notes, HasSubstr("3 stages"));
      loop.compiled(loop.after);
      EXPECT_EQ(traced_work(loop.after), traced_work(loop.before)) << trips;
    }
  }
}

TEST(ModuloSchedule, SaysWhyItDeclines) {
  const auto with = [](const std::string& code) {
    return summing_loop(absl::StrCat(kFetch, code, kAddUp));
  };
  const auto skipping = [&](const std::string& side, const std::string& join = "") {
    return with(absl::StrCat("  %p.c = icmp.u32.lt %v.thread, %v.i\n  branch %p.c\n",
                             "  -> side, join\nside:\n", side, "  -> join\njoin:\n", join));
  };
  const std::pair<std::string, const char*> cases[] = {
      {"exit", "the kernel has no loop"},
      {plain_sum("1"), "it never repeats"},
      {with("  %s.mask:r0 = mov 5\n"), "it changes the execution mask"},
      {with("  %v.y = clock\n"), "nothing may move past its clock"},
      {with("  %v.y:r3 = other_int\n"), "a value in a fixed register"},
      {with("  %p.c = icmp.u32.eq %v.x, 0\n  branch %p.c\n  -> stop, on\nstop:\n  exit\non:\n"),
       "it has 2 exits"},
      {skipping("  %v.y = shuffle_xor %v.x, 1\n"), "it has a shuffle_xor under a branch"},
      {skipping("", "  %v.to = phi head: 0, side: 4\n  store %v.to, %v.x [store shared]\n"),
       "its branches choose an address"},
      {absl::StrReplaceAll(plain_sum(), {{"lt %v.next", "lt %v.total"}}), "within a tenth"}};
  for (const auto& [text, reason] : cases) {
    const Pipelined loop(text, "modulo-schedule:force", {}, "gfx1030");
    EXPECT_THAT(loop.notes, HasSubstr(reason));
    EXPECT_FALSE(loop.changed()) << reason;
  }
  const std::string branchy = skipping("  store 8, %v.x [store shared]\n");
  EXPECT_THAT(Pipelined(branchy).notes, HasSubstr("with guards for 1 branch"));
  EXPECT_THAT(Pipelined(branchy, "modulo-schedule:max_conditional=0").notes,
              HasSubstr("more than max_conditional"));
  EXPECT_THAT(Pipelined(branchy, "modulo-schedule",
                        {.launch = {.branches = {{first_branch(branchy), 0.5}}}})
                  .notes,
              HasSubstr("follows a hint"));
}

}  // namespace
}  // namespace bench_sched
