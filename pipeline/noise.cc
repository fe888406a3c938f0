#include "pipeline/noise.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cmath>

#include "codegen/waits/waits.h"
#include "support/hash.h"
#include "support/progress.h"
#include "targets/settings.h"

namespace bench_sched {
namespace {

// Whether a key affects only speed. Other keys decide which programs are legal and how many waves
// fit, or are what schedulers plan for, or must be powers of two.
bool decides_speed(string_view key) {
  constexpr string_view kStarts[] = {"timing.",
                                     "units.",
                                     "forwarding.",
                                     "memory.",
                                     "chip.clock_mhz",
                                     "core.group_launch",
                                     "core.issue_interval",
                                     "dispatch.cycles_per_register"};
  constexpr string_view kEnds[] = {".estimate",   ".work",  "_bytes",
                                   ".bytes_each", ".banks", ".slices"};
  return std::ranges::any_of(kStarts, [&](auto start) { return absl::StartsWith(key, start); }) &&
         std::ranges::none_of(kEnds, [&](auto end) { return absl::EndsWith(key, end); });
}

double perturb(double number, Random random) {
  const auto fraction = [&] { return (random.next() >> 11) * 0x1p-53; };
  const double factor = 1 + (kNoiseFactor - 1) * fraction();
  const double changed = random.percent(50) ? number * factor : number / factor;
  if (number != std::floor(number) || number == 0) return changed;
  // Rounding at random lets a small count move too, now and then.
  return std::max(1.0, std::floor(changed + fraction()));
}

absl::StatusOr<Target> load_perturbed(const TargetSource& source, int wave_size, uint64_t seed) {
  ASSIGN_OR_RETURN(const std::vector<Override> changes, perturb_estimates(source, wave_size, seed));
  std::vector<Override> overrides = source.overrides;
  const auto load = [&] { return load_target(source.name, overrides, source.wave_size); };
  overrides.insert(overrides.end(), changes.begin(), changes.end());
  if (absl::StatusOr<Target> target = load(); target.ok()) return target;
  // An estimate at the end of its range cannot go beyond it.
  overrides = source.overrides;
  for (const Override& change : changes) {
    overrides.push_back(change);
    if (!load().ok()) overrides.pop_back();
  }
  return load();
}

// The stall counts that the machine's fixed latencies need. Empty if its hardware interlocks.
IndexVector<InstId, Control> needed_stalls(Program program, Target machine, const Cfg& cfg) {
  if (!codegen::wait_inserter(machine).has_stall_counts) return {};
  machine.scoreboard.max_stall = UINT8_MAX;  // Not spread over nops.
  codegen::add_stalls(program, machine, cfg);
  return std::move(program.control);
}

}  // namespace

absl::StatusOr<std::vector<Override>> perturb_estimates(const TargetSource& source, int wave_size,
                                                        uint64_t seed) {
  ASSIGN_OR_RETURN(Settings settings, read_settings(source.name));
  const std::string table = absl::StrCat("wave", wave_size, ".");
  for (const auto& [key, setting] : Settings(settings)) {
    if (key.starts_with(table)) settings[key.substr(table.size())] = setting;
  }
  for (const Override& given : source.overrides) settings.erase(given.first);

  std::vector<Override> changes;
  // No vendor documents its policy, and a gain that needs the exact one is luck.
  if (settings.contains("core.policy")) {
    constexpr const char* kPolicies[] = {"greedy_youngest", "greedy_oldest", "oldest",
                                         "round_robin"};
    changes.emplace_back(
        "core.policy",
        kPolicies[Random(mix(seed, stable_hash("core.policy"))).below(std::size(kPolicies))]);
  }
  for (const auto& [key, setting] : settings) {
    if (!absl::EqualsIgnoreCase(setting.source, "estimate") || !decides_speed(key)) continue;
    const Random random(mix(seed, stable_hash(key)));
    changes.emplace_back(key, absl::StrCat(perturb(std::get<double>(setting.value), random)));
  }
  return changes;
}

absl::StatusOr<const Target*> Noise::machine(const Target& target, uint64_t seed) const {
  const absl::StatusOr<Target>& machine = machines_.get({&target, seed}, [&] {
    return load_perturbed(targets_.source_of(target), target.wave_size, seed);
  });
  RETURN_IF_ERROR(machine.status());
  return &*machine;
}

std::vector<int64_t> Noise::cycles(const ProfiledKernel& profiled, const Program& program,
                                   Fidelity fidelity) const {
  const Cfg cfg(*profiled.kernel);
  const IndexVector<InstId, Control> planned = needed_stalls(program, *profiled.target, cfg);
  const auto rerun = [&](uint64_t seed) -> absl::StatusOr<int64_t> {
    ASSIGN_OR_RETURN(const Target* target, machine(*profiled.target, seed));
    // A fixed latency shows only in the stall counts, so they move by as much as it does.
    Program moved = program;
    if (!planned.empty()) {
      const IndexVector<InstId, Control> needed = needed_stalls(program, *target, cfg);
      for (const InstId id : program.control.ids()) {
        uint8_t& stall = moved.control[id].stall;
        stall = std::clamp(stall + needed[id].stall - planned[id].stall, 1, UINT8_MAX);
      }
    }
    Launch launch = profiled.launch;
    launch.seed = seed;
    ASSIGN_OR_RETURN(const LaunchProfile profile, profile_launch(profiled.slice, *target, launch));
    ASSIGN_OR_RETURN(const Simulation simulation,
                     simulate(profile, moved, {.fidelity = fidelity, .latency = false}));
    return simulation.cycles;
  };
  std::vector<int64_t> cycles(reruns_);
  for (int i = 0; i < reruns_; ++i) {
    const Progress part(1.0 / (reruns_ - i));
    cycles[i] = rerun(mix(profiled.launch.seed, first_ + i)).value_or(0);
  }
  return cycles;
}

}  // namespace bench_sched
