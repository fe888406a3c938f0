#include "sim/launch/launch_profile.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ir/async.h"
#include "sim/launch/arrivals.h"
#include "sim/launch/launch_study.h"
#include "sim/launch/tensor_maps.h"
#include "sim/memory/cache.h"
#include "support/math.h"

namespace bench_sched {
namespace {

// Loops are abridged where a core's first rounds have more instructions than this,
constexpr double kLongestRounds = 2'500'000;
constexpr double kAbridgedRounds = 400'000;  // and then to about this many.

constexpr size_t kMostListedCaps = 12;
constexpr int64_t kTakerProbeInstructions = 100'000;

// Compilers differ in the loads that they prove dead, and by more in their counts of instructions.
// A capped loop that one of them has unrolled does at least twice the work.
constexpr double kSameBytes = 1.05;
constexpr double kSameInstructions = 1.6;

std::optional<AbridgedLaunch> abridge_if_long(const BoundSlice& bound, const LaunchStudy& study) {
  const uint64_t groups =
      ceil_div<uint64_t>(study.working_sets.least_window(), bound.target().cores);
  const double instructions = double(groups) * study.survey.mean_work();
  // Waves that run different loops would no longer agree on their barriers' phases.
  if (instructions <= kLongestRounds || waves_cooperate(bound.slice().unexpanded))
    return std::nullopt;
  return abridge_launch(bound, study.survey, study.working_sets, instructions / kAbridgedRounds);
}

std::vector<int> find_counter_takers(const BoundSlice& bound, std::vector<std::string>& assumed) {
  TraceSampler sampler(bound, TraceDetail::Full, OnTrap::Note);
  std::vector<int> takers;
  for (int wave = 0; wave < bound.waves_per_group(); ++wave) {
    sampler.follow(0, wave, kTakerProbeInstructions);
    if (sampler.tracer().took_numbers()) takers.push_back(wave);
  }
  if (sampler.tracer().assumed_start()) assumed.emplace_back("counters=0");
  return takers;
}

LaunchProfile make_profile(std::shared_ptr<const Slice> slice, const Target& target,
                           const Launch& launch) {
  const auto bound = std::make_shared<BoundSlice>(std::move(slice), target, launch);
  LaunchProfile profile = {.bound = bound, .assumed = launch.assumed};
  if (bound->slice().has_counter)
    bound->set_counter_takers(find_counter_takers(*bound, profile.assumed));
  if (uses_other_maps(*bound)) {
    bound->borrow_maps();
    profile.assumed.emplace_back("tile@others=nearest");
  }
  bound->set_default_arrivals(find_default_arrivals(*bound, profile.assumed));
  profile.study = std::make_shared<const LaunchStudy>(*bound);
  const Survey& survey = profile.study->survey;
  profile.visits = survey.visits;
  profile.coverage = survey.coverage;
  profile.guessed = survey.guessed;
  profile.guessed_addresses = profile.study->working_sets.guessed_addresses();
  size_t room = kMostListedCaps;
  for (const LoopId loop : survey.capped.ids()) {
    if (survey.capped[loop] == 0) continue;
    const std::string cap =
        absl::StrCat("loop@", bound->slice().caps.loops[loop].line, "=", survey.capped[loop]);
    if (std::ranges::count(profile.assumed, cap) > 0) continue;
    profile.assumed.push_back(room > 0 ? cap : "loop@others=capped");
    if (room-- == 0) break;
  }
  return profile;
}

}  // namespace

LaunchStudy::LaunchStudy(const BoundSlice& bound)
    : survey(survey_launch(bound)),
      working_sets(bound, survey),
      reuse(bound, working_sets),
      abridged(abridge_if_long(bound, *this)) {}

bool is_same_work(const WorkDone& a, const WorkDone& b) {
  constexpr double kFewBytes = 256;  // A table of constants may be in memory or in the code.
  const auto near = [](double x, double y, double ratio, double slack) {
    return std::max(x, y) <= ratio * std::min(x, y) + slack;
  };
  return near(a.bytes_read, b.bytes_read, kSameBytes, kFewBytes) &&
         near(a.bytes_written, b.bytes_written, kSameBytes, 0) &&
         (!(a.capped || b.capped) || near(a.instructions, b.instructions, kSameInstructions, 0));
}

uint64_t LaunchProfile::typical_group() const {
  return study->survey.kinds[study->survey.main_kind()].example;
}

WorkDone LaunchProfile::work_of(uint64_t group) const {
  const GlobalSites sites(bound->slice());
  SharedValues values(*bound);
  WaveTracer tracer(*bound, values, TraceDetail::Full, OnTrap::Note);
  absl::flat_hash_map<std::pair<uint64_t, bool>, uint8_t> touched;
  WorkDone work;
  const auto note = [&](uint32_t site, const CoalescedAccess& /*access*/, auto lines) {
    const bool writes = sites.accesses[site]->writes();
    for (const LineRequest request : lines) {
      uint8_t& sectors = touched[{uint64_t{request.line}, writes}];
      (writes ? work.bytes_written : work.bytes_read) +=
          count_sectors(request.sectors & ~sectors) * bound->target().memory->sector_bytes;
      sectors |= request.sectors;
    }
  };
  for (int wave = 0; wave < bound->waves_per_group(); ++wave) {
    for (tracer.start(group, wave); tracer.advance();) {
      for (const TraceStep& step : tracer.steps()) {
        work.instructions += bound->slice().blocks[step.block].instructions;
        sites.for_each(step, tracer.coalesced(), note);
      }
    }
  }
  work.capped = !bound->launch().hints.empty() ||
                std::ranges::any_of(tracer.capped(), [](uint32_t trips) { return trips != 0; });
  return work;
}

absl::StatusOr<LaunchProfile> profile_launch(const Kernel& kernel, const Target& target,
                                             const Launch& launch) {
  return catch_failure(
      [&] { return make_profile(std::make_shared<const Slice>(kernel), target, launch); });
}

absl::StatusOr<LaunchProfile> profile_launch(std::shared_ptr<const Slice> slice,
                                             const Target& target, const Launch& launch) {
  return catch_failure([&] { return make_profile(std::move(slice), target, launch); });
}

}  // namespace bench_sched
