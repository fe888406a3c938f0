#include "targets/occupancy.h"

#include <algorithm>

#include "support/math.h"

namespace bench_sched {
namespace {

int64_t waves_in_group(const Target& target, int64_t threads) {
  return ceil_div(std::max<int64_t>(threads, 1), target.wave_size);
}

// What the register files hold, whatever the wave slots.
int waves_in_register_files(const Target& target, int registers) {
  const int granted = round_up(std::max(registers, 1), target.register_granule);
  return target.simds * (target.registers_per_lane / granted);
}

// The most registers with which so many waves fit on a core.
int registers_for_waves(const Target& target, int64_t waves) {
  const int64_t per_simd = std::max<int64_t>(ceil_div(waves, target.simds), 1);
  return round_down(static_cast<int>(target.registers_per_lane / per_simd),
                    target.register_granule);
}

}  // namespace

const char* name_of(Limit limit) {
  constexpr EnumArray<Limit, const char*> kNames = {
      {"threads", "wave_slots", "group_slots", "registers", "uniform_registers", "shared"}};
  return kNames[limit];
}

Occupancy occupancy(const Target& target, const Footprint& footprint) {
  constexpr int64_t kNoLimit = INT64_MAX;
  const int64_t waves = waves_in_group(target, footprint.threads);
  const int64_t shared =
      round_up(footprint.shared_bytes + target.shared_reserved, target.shared_granule);
  const RegisterFile& uniform = target.files[RegFile::Uniform];

  EnumArray<Limit, int64_t> groups;
  groups[Limit::Threads] = footprint.threads > target.max_threads ? 0 : kNoLimit;
  groups[Limit::WaveSlots] = target.wave_slots / waves;
  groups[Limit::GroupSlots] = target.group_slots;
  groups[Limit::Registers] = footprint.registers > target.max_registers()
                                 ? 0
                                 : waves_in_register_files(target, footprint.registers) / waves;
  groups[Limit::UniformRegisters] =
      footprint.uniform_registers > uniform.capacity + uniform.reserved ? 0 : kNoLimit;
  groups[Limit::Shared] = shared == 0 ? kNoLimit : target.shared_bytes / shared;

  const int64_t* least = std::ranges::min_element(groups);
  const auto resident = static_cast<int>(*least * waves);
  return {static_cast<int>(*least), resident, ceil_div(resident, target.simds),
          static_cast<Limit>(least - groups.begin())};
}

std::optional<Footprint> next_step(const Target& target, const Footprint& footprint) {
  const int groups = occupancy(target, footprint).groups + 1;
  const RegisterFile& uniform = target.files[RegFile::Uniform];
  const int shared =
      round_down(target.shared_bytes / groups, target.shared_granule) - target.shared_reserved;
  const Footprint cut = {
      footprint.threads,
      std::min(footprint.registers, group_register_limit(target, footprint.threads, groups)),
      std::min(footprint.uniform_registers, uniform.capacity + uniform.reserved),
      std::clamp<int64_t>(shared, 0, footprint.shared_bytes)};
  if (occupancy(target, cut).groups < groups) return std::nullopt;
  return cut;
}

absl::Status check_fits(const Target& target, const Footprint& footprint) {
  const Occupancy fit = occupancy(target, footprint);
  if (fit.groups > 0) return absl::OkStatus();
  const std::string start = absl::StrCat("the launch cannot fit on ", target.name, ": a group ");
  switch (fit.limited_by) {
    case Limit::Registers:
      return error(start, "of ", footprint.threads, " threads may have ",
                   group_register_limit(target, footprint.threads), " registers each, not ",
                   footprint.registers);
    case Limit::UniformRegisters:
      return error(start, "may have ", target.files[RegFile::Uniform].capacity,
                   " uniform registers for each wave, not ", footprint.uniform_registers);
    case Limit::Shared:
      return error(start, "may have ", target.shared_bytes - target.shared_reserved,
                   " bytes of shared memory, not ", footprint.shared_bytes);
    default:
      return error(start, "may have ",
                   std::min(target.max_threads, target.wave_slots * target.wave_size),
                   " threads, not ", footprint.threads);
  }
}

int waves_for_registers(const Target& target, int registers) {
  return std::min(target.wave_slots, waves_in_register_files(target, registers));
}

int register_cliff(const Target& target, int registers) {
  return registers_for_waves(target, waves_for_registers(target, registers));
}

int group_register_limit(const Target& target, int64_t threads, int groups) {
  return std::min(target.max_registers(),
                  registers_for_waves(target, waves_in_group(target, threads) * groups));
}

}  // namespace bench_sched
