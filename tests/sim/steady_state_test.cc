// The time of a loop's trip, taken without the rest of the launch.
#include "sim/steady_state.h"

#include "ir/analysis/cfg.h"
#include "tests/sim/run.h"

namespace bench_sched {
namespace {

std::string counted_loop(int trips, string_view body) {
  return absl::StrCat(R"(format 1
kernel counted
entry:
  %v.thread = read_special thread.x
  -> loop
loop:
  %v.i = phi entry: 0, loop: %v.next
  %v.x0 = phi entry: %v.thread, loop: %v.x8
)",
                      repeated(8, body),
                      "  %v.next = iadd %v.i, 1\n  %p.more = icmp.s32.lt %v.next, ", trips, R"(
  branch %p.more
  -> loop, done
done:
  exit %v.x8
end
)");
}

std::unique_ptr<const SteadyState> steady_state_of(const Prepared& prepared) {
  const Cfg cfg(prepared.kernel);
  const Loop& loop = cfg.loops()[LoopId(0)];
  return SteadyState::record(
      prepared.work, prepared.program(),
      {cfg.order().begin() + loop.first, cfg.order().begin() + loop.last + 1});
}

constexpr char kSlowChain[] = "  %v.x^ = rcp %v.x#\n";

TEST(SteadyState, ATripAloneTakesWhatItAddsToTheLaunch) {
  const Prepared shorter(counted_loop(20, kSlowChain));
  const Prepared longer(counted_loop(30, kSlowChain));
  const auto trip = steady_state_of(longer)->time(longer.program(), {.trips = 2, .alone = true});
  EXPECT_EQ(10 * trip.value().cycles, longer.run().cycles - shorter.run().cycles);
}

TEST(SteadyState, AFullCoreIsAsFastAsItsBusiestUnit) {
  const LaunchRequest full = {.grid = Dim3{8000}, .block = Dim3{256}};
  const Prepared prepared(counted_loop(30, kSlowChain), full);
  const Target& target = prepared.target;
  const double bound = 8.0 * target.timings[TimingClass::Transcendental].interval * 256 /
                       target.wave_size / target.simds;
  const auto state = steady_state_of(prepared);
  for (const uint64_t seed : {1, 2}) {
    const auto trip = state->time(prepared.program(), {.seed = seed, .trips = 6});
    EXPECT_NEAR(trip.value().cycles, bound, 0.1 * bound);
  }
  EXPECT_GT(state->time(prepared.program(), {.alone = true}).value().cycles, 1.1 * bound);
}

TEST(SteadyState, AShortLoopHasNone) {
  EXPECT_EQ(steady_state_of(Prepared(counted_loop(3, kSlowChain))), nullptr);
}

}  // namespace
}  // namespace bench_sched
