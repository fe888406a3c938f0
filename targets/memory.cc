#include "targets/memory.h"

#include <absl/strings/str_split.h>

#include <bit>

#include "support/hash.h"
#include "targets/settings_reader.h"

namespace bench_sched {
namespace {

constexpr int kMostKib = 1 << 20;

double per_cycle(double gb_per_s, const Target& target) {
  return gb_per_s * 1000 / target.clock_mhz;
}

// A level that is not `required` may be left out, and then has size 0.
CacheLevel read_level(SettingsReader& in, const Target& target, const char* name,
                      const std::string& table, bool required) {
  const int kib =
      required ? in.integer(table + "kib", 1, kMostKib) : in.integer(table + "kib", 0, kMostKib, 0);
  const std::optional<double> unused = kib == 0 ? std::optional<double>(1) : std::nullopt;
  return {name,
          int64_t{kib} * 1024,
          per_cycle(in.real(table + "gb_per_s", 0.01, 1e9, unused), target),
          in.integer(table + "latency", 1, kMaxLatency, unused),
          in.integer(table + "ways", 1, 64, unused),
          in.integer(table + "parts", 1, 65536, 1)};
}

std::vector<CacheLevel> read_levels(SettingsReader& in, const Target& target) {
  CacheLevel mid = read_level(in, target, "mid-level cache", "memory.mid.", /*required=*/false);
  mid.kind = CacheLevel::Kind::Mid;
  mid.only_bulk = in.flag("memory.mid.only_bulk");
  CacheLevel l2 = read_level(in, target, "L2", "memory.l2.", /*required=*/true);
  const int slices = in.integer("memory.l2.slices", 1, 4096);
  l2.hashed = in.flag("memory.l2.hashed", true);
  // Where the parts of L2 serve each other, all of it is a further level.
  CacheLevel far = l2;
  far.name = "far part of L2";
  far.latency = in.integer("memory.l2.far_latency", 0, kMaxLatency, 0);
  far.kind = CacheLevel::Kind::FarL2;
  far.parts = 1;
  CacheLevel last = read_level(in, target, "last-level cache", "memory.l3.", /*required=*/false);
  last.kind = CacheLevel::Kind::Last;
  for (CacheLevel* level : {&l2, &far, &last}) level->slices = std::max(slices / level->parts, 1);
  std::vector<CacheLevel> levels = {mid, l2, far, last};
  std::erase_if(levels, [](const CacheLevel& it) { return it.bytes == 0 || it.latency == 0; });
  return levels;
}

std::vector<int64_t> read_carve_outs(SettingsReader& in, const Target& target) {
  const std::string key = "memory.l1.carve_outs_kib";
  const auto text = in.get<std::string>(key, "a text such as \"32 64\"", "");
  std::vector<int64_t> sizes;
  for (const string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const int64_t kib = parse_integer(word).value_or(-1);
    if (kib < 0 || kib > kMostKib) in.refuse(key, "must list sizes, not ", quoted(word));
    sizes.push_back(std::min<int64_t>(kib * 1024, target.shared_bytes));
  }
  std::ranges::sort(sizes);
  return sizes;
}

// The other phases are this one with its lanes' numbers XORed by a constant, so they must tile.
uint64_t read_phase(SettingsReader& in, const std::string& key) {
  const auto text = in.get<std::string>(key, "a text such as \"0 1 4 5\"", "");
  std::set<int64_t> lanes;
  for (const string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty()))
    lanes.insert(parse_integer(word).value_or(-1));
  uint64_t mask = 0;
  for (const int64_t lane : lanes) {
    const auto stays = [&](int64_t other) { return lanes.contains(lane ^ other); };
    if (lane < 0 || lane > 63 || !std::ranges::all_of(lanes, stays))
      in.refuse(key, "must list lanes from 0 to 63, with the XOR of any two of them");
    mask |= uint64_t{1} << lane;
  }
  return mask;
}

}  // namespace

int64_t Memory::l1_bytes(int64_t shared_bytes) const {
  if (!l1_holds_shared) return l1.bytes;
  const auto step = std::ranges::lower_bound(carve_outs, shared_bytes);
  return l1.bytes - (step == carve_outs.end() ? shared_bytes : *step);
}

// The hash only rotates each run of `channels` pieces, so a stream loads all channels equally.
int Memory::unit_shift() const {
  return std::countr_zero(
      static_cast<unsigned>(std::clamp(dram.granule_bytes, sector_bytes, line_bytes)));
}

int Memory::channel_of(uint64_t address, int channels) const {
  const uint64_t piece = address >> std::countr_zero(static_cast<unsigned>(interleave_bytes));
  return static_cast<int>((piece + (hashed_channels ? mix(piece / channels) >> 32 : 0)) % channels);
}

Memory read_memory(SettingsReader& in, const Target& target) {
  Memory memory;
  memory.line_bytes = in.power_of_two("memory.line_bytes", 16, 1024);
  memory.sector_bytes =
      in.power_of_two("memory.sector_bytes", memory.line_bytes / 8, memory.line_bytes);
  memory.banks = in.power_of_two("memory.banks", 1, 64);
  memory.bank_pass = in.real("memory.bank_pass", 0.125, 1000);
  memory.paired_lanes = in.flag("memory.paired_lanes", true);
  memory.wide_read_lanes = read_phase(in, "memory.wide_read_lanes");
  memory.separate_paths = in.flag("memory.separate_paths");
  memory.accept_interval = in.integer("memory.accept_interval", 1, 1000);
  memory.pending_lines = in.integer("memory.pending_lines", 1, 65536);
  memory.banked_l1_tags = in.integer("memory.l1.banked_tags", 0, 64, 0);
  memory.l1_beat_bytes = in.integer("memory.l1.beat_bytes", 0, 1024, 0);
  memory.texels_per_cycle = in.integer("memory.texels_per_cycle", 1, 1024);
  memory.coalescing_lanes = in.power_of_two("memory.coalescing_lanes", 1, 64);
  memory.scattered_lanes = in.integer("memory.scattered_lanes", 0, 64, 0);
  memory.l1_holds_shared = in.flag("memory.l1.holds_shared");
  memory.carve_outs = read_carve_outs(in, target);
  memory.l1 = {"L1", int64_t{in.integer("memory.l1.kib", 1, 1 << 16)} * 1024,
               in.real("memory.l1.bytes_per_cycle", 1, 1e6),
               target.timings[TimingClass::Global].latency, in.integer("memory.l1.ways", 1, 64)};
  memory.l1.hashed = in.flag("memory.l1.hashed", true);
  memory.interleave_bytes = in.power_of_two("memory.interleave_bytes", 16, 1 << 20);
  memory.hashed_channels = in.flag("memory.hashed_channels", true);
  memory.latency_spread = in.real("memory.latency_spread", 0, 0.5);
  memory.link_bytes_per_cycle =
      std::min(memory.l1.bytes_per_cycle, in.real("memory.link_bytes_per_cycle", 1, 1e6, 1e6));
  memory.bulk_latency = in.integer("memory.bulk_latency", 0, kMaxLatency, 0);
  memory.cluster_latency = in.integer("memory.cluster_latency", 0, kMaxLatency, 0);
  memory.remote_bulk_loads = in.flag("memory.remote_bulk_loads", true);
  memory.levels = read_levels(in, target);
  memory.dram = {in.integer("memory.dram.latency", 1, kMaxLatency),
                 per_cycle(in.real("memory.dram.gb_per_s", 0.01, 1e9), target),
                 in.real("memory.dram.turnaround", 0, 100, 0),
                 in.power_of_two("memory.dram.granule_bytes", 1, 1024, 1),
                 in.integer("memory.dram.read_queue", 0, kMaxLatency, 0),
                 in.integer("memory.dram.write_queue", 0, kMaxLatency, 0)};
  memory.tlb = {in.integer("memory.tlb.pages", 0, 256, 0),
                in.power_of_two("memory.tlb.page_kib", 1, kMostKib) * 1024,
                in.integer("memory.tlb.miss_latency", 0, kMaxLatency, 0)};
  const int each = in.integer("memory.instructions.bytes_each", 1, 64);
  memory.instruction_cache = {in.integer("memory.instructions.kib", 0, 1 << 16, 0) * 1024 / each,
                              in.integer("memory.instructions.fetch_bytes", 64, 1 << 16) / each,
                              in.integer("memory.l2.latency", 1, kMaxLatency),
                              in.integer("memory.instructions.ways", 1, 64),
                              in.integer("memory.instructions.block_bytes", 0, 1024, 0),
                              in.integer("memory.instructions.block_latency", 0, 1000, 0)};
  return memory;
}

}  // namespace bench_sched
