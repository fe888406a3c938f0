#include "sim/steady_state.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/async.h"
#include "sim/core/core.h"
#include "sim/core/wave_scheduler.h"
#include "sim/launch/launch_study.h"
#include "sim/simulate.h"
#include "support/hash.h"
#include "support/math.h"

namespace bench_sched {
namespace {

// Copies that run two stages ahead are awaited for the first time in the third trip.
constexpr int kWarmTrips = 2;
constexpr int kFewestRecorded = kWarmTrips + 2;
// Waves that get ahead of the others need more trips than are timed.
constexpr int kRecordedTrips = kWarmTrips + 2 * SteadyState::kMostTrips;
constexpr int64_t kRoundsToChooseFrom = 4;
constexpr int64_t kCyclesBetweenLooks = 128;

// Notes each time that a wave issues the loop's first instruction.
class TripClock : public Observer {
 public:
  TripClock(InstId first, Observer* other) : first_(first), other_(other) {}

  void launched(int wave, int64_t time, uint64_t group) override {
    waves_.resize(std::max<size_t>(waves_.size(), wave + 1));
    if (other_ != nullptr) other_->launched(wave, time, group);
  }
  void stalled(int wave, Stall cause, int64_t cycles, InstId awaited) override {
    if (other_ != nullptr) other_->stalled(wave, cause, cycles, awaited);
  }
  void issued(int wave, int64_t time, InstId inst, LaneMask lanes, int cycles) override {
    if (inst == first_) {
      starts.push_back(time);
      waves_[wave].push_back(time);
    }
    if (other_ != nullptr) other_->issued(wave, time, inst, lanes, cycles);
  }

  // The speed of the slowest wave, as a share of that of the fastest.
  double fairness() const {
    const auto speed = [](const std::vector<int64_t>& own) {
      return own.size() < 2 ? 0 : double(own.size() - 1) / double(own.back() - own.front());
    };
    const auto [slowest, fastest] = std::ranges::minmax_element(waves_, {}, speed);
    return speed(*slowest) / speed(*fastest);
  }

  std::vector<int64_t> starts;

 private:
  std::vector<std::vector<int64_t>> waves_;  // The same, for each wave.
  const InstId first_;
  Observer* const other_;
};

// Appends a step of `from` with its `count` accesses, their lines and their events.
void append_step(TraceStep step, size_t count, const CoalescedAccesses& from, TraceChunk& to) {
  const auto accesses = absl::MakeSpan(from.accesses).subspan(step.first_access, count);
  step.first_access = to.coalesced.accesses.size();
  to.steps.push_back(step);
  for (CoalescedAccess access : accesses) {
    const auto lines = absl::MakeSpan(from.lines).subspan(access.first_line, access.lines);
    access.first_line = to.coalesced.lines.size();
    to.coalesced.lines.insert(to.coalesced.lines.end(), lines.begin(), lines.end());
    to.coalesced.accesses.push_back(access);
  }
}

}  // namespace

SteadyState::SteadyState(const LaunchProfile& profile, std::vector<BlockId> blocks)
    : profile_(profile), blocks_(std::move(blocks)), traces_(std::make_shared<TraceCache>()) {}

std::unique_ptr<const SteadyState> SteadyState::record(const LaunchProfile& profile,
                                                       const Program& program,
                                                       const std::vector<BlockId>& blocks) {
  const BoundSlice& bound = *profile.bound;
  const int resident = occupancy(bound.target(), footprint_of(profile, program)).groups;
  if (resident == 0 || waves_cooperate(program.code)) return nullptr;
  std::unique_ptr<SteadyState> state(new SteadyState(profile, blocks));
  const GroupSample sample = sample_groups(bound, profile.study->survey,
                                           {1, resident, kRoundsToChooseFrom}, bound.launch().seed);
  // Twice as many as fit now, for a program with fewer registers.
  for (const SampledGroup& group : sample.groups) {
    if (std::ssize(state->groups_) < int64_t{2} * resident && state->record_group(group))
      state->groups_.push_back(group);
  }
  if (std::ssize(state->groups_) < std::min<int64_t>(resident, std::ssize(sample.groups)))
    return nullptr;
  state->period_ = resident * state->time(program, {}).value_or(Trip()).cycles;
  return state->period_ > 0 ? std::move(state) : nullptr;
}

// What a wave does outside the loop is left out, so the trips of several entries run as one loop.
bool SteadyState::record_group(const SampledGroup& group) {
  const BoundSlice& bound = *profile_.bound;
  SharedValues values(bound);
  WaveTracer tracer(bound, values);
  for (int wave = 0; wave < bound.waves_per_group(); ++wave) {
    TraceChunk window;
    int trips = 0;
    tracer.start(group.group, wave);
    while (trips <= kRecordedTrips && tracer.advance()) {
      const std::vector<TraceStep>& steps = tracer.steps();
      for (size_t i = 0; i < steps.size(); ++i) {
        trips += int{steps[i].block == blocks_.front()};
        if (trips > kRecordedTrips || std::ranges::count(blocks_, steps[i].block) == 0) continue;
        const size_t end =
            i + 1 < steps.size() ? steps[i + 1].first_access : tracer.coalesced().accesses.size();
        append_step(steps[i], end - steps[i].first_access, tracer.coalesced(), window);
      }
    }
    if (trips < kFewestRecorded) return false;
    traces_->replace(group.group, wave, std::move(window));
  }
  return true;
}

absl::StatusOr<SteadyState::Trip> SteadyState::time(const Program& program, const Run& run) const {
  return catch_failure([&] { return time_trips(program, run); });
}

SteadyState::Trip SteadyState::time_trips(const Program& program, const Run& run) const {
  const BoundSlice& bound = *profile_.bound;
  const Target& target = bound.target();
  const DecodedProgram decoded(program, bound.slice(), target);
  const auto counted =
      std::ranges::find_if(blocks_, [&](BlockId block) { return decoded.size(block) > 0; });
  if (counted == blocks_.end() || !decoded.moved.empty()) fail("the loop cannot be timed alone");
  TripClock clock(decoded.records[decoded.first[*counted]].inst, run.observer);

  const Footprint footprint = footprint_of(profile_, program);
  ok_or_fail(check_fits(target, footprint));
  const int fit = occupancy(target, footprint).groups;
  const CoreSetup setup = {
      .resident = run.alone ? 1 : std::min<int>(fit, std::ssize(groups_)),
      .shared_bytes =
          fit * round_up(footprint.shared_bytes + target.shared_reserved, target.shared_granule),
      .seed = run.alone ? std::nullopt : std::optional(run.seed),
      .sharing = &profile_.study->reuse.sharing(fit),
      .traces = traces_.get(),
      .observer = &clock};
  SharedValues values(bound);
  SharedCaches caches(target, std::max(groups_.front().weight, 1.0F), /*finds_bound=*/false);
  const std::unique_ptr<Core> core = make_core(bound, decoded, setup, 0, values, caches);
  Random random(run.seed);
  const size_t first = random.below(groups_.size());
  for (int slot = 0; slot < setup.resident; ++slot) {
    const SampledGroup& group = groups_[(first + slot) % groups_.size()];
    const int64_t lag = slot == 0 ? 0 : random.below(static_cast<uint32_t>(period_) + 1);
    core->launch({lag, 0, slot}, {group.group, uint64_t(slot), std::max(group.weight, 1.0F)});
  }

  // Starts are counted over all waves together, since a policy may let some run far ahead.
  const size_t waves = size_t{1} * setup.resident * bound.waves_per_group();
  std::vector<Vacancy> freed;
  while (clock.starts.size() < waves * (kWarmTrips + run.trips + 1) && core->next_time() != kNoTime)
    core->run_until(core->next_time() + kCyclesBetweenLooks, freed);
  std::ranges::sort(clock.starts);
  const int trips = std::min(run.trips, int(clock.starts.size() / waves) - kWarmTrips - 1);
  if (trips < 1) fail("the loop cannot be timed alone");
  const auto sum_of_round = [&](int round) {
    const auto starts = absl::MakeSpan(clock.starts).subspan(round * waves, waves);
    return std::accumulate(starts.begin(), starts.end(), int64_t{0});
  };
  const auto groups_of_core = ceil_div(bound.launch().grid.count(), target.cores);
  return {double(sum_of_round(kWarmTrips + trips) - sum_of_round(kWarmTrips)) /
              double(waves * trips * setup.resident),
          (1 - clock.fairness()) / double(groups_of_core)};
}

}  // namespace bench_sched
