#include "sim/memory/shared_caches.h"

#include <algorithm>
#include <cmath>

#include "support/hash.h"

// Work is booked on a slice or a channel at the time of its issue, because that is the order in
// which requests come here. A request passes a queue within the latency that it takes anyway, so
// only a longer backlog delays it.

namespace bench_sched {
namespace {

using Mode = MemoryAccess::Mode;

constexpr double kLoadWindow = 4;  // DRAM's load is a mean over about so many of its latencies.

// A sample's cache has room for so many times its share, since shared lines count for less.
constexpr double kSampleRoom = 16;

// Without a hash, a set's load comes and goes, and the sample sees too few requests to follow that.
// A line is then in danger after this share of its time.
constexpr double kEndangeredAge = 0.25;

// The other groups are so far ahead of their neighbours that those fetch nothing for them.
constexpr float kInStepWithNeighbours = 0.8F;

double most_of(const std::vector<Server>& servers, double Server::* figure) {
  return std::ranges::max(servers, {}, figure).*figure;
}

float draw(uint64_t key) { return float(mix(key) >> 40) * 0x1p-24F; }

int64_t scaled_latency(const Requester& who, int latency) {
  return std::lround(who.latency_scale * float(latency));
}

}  // namespace

SharedCaches::SharedCaches(const Target& target, double least_weight, bool finds_bound)
    : memory_(*target.memory),
      sampled_(least_weight > 0),
      finds_bound_(finds_bound),
      l2_(&memory_.l2() - memory_.levels.data()),
      dram_cycles_(memory_.sector_bytes / memory_.dram.bytes_per_cycle),
      channels_(memory_.hashed_channels ? 1
                : sampled_              ? 2
                                        : memory_.l2().slices * memory_.l2().parts) {
  for (const CacheLevel& level : memory_.levels) {
    const int parts = sampled_ ? 1 : level.parts;
    const int64_t lines_of_part = level.bytes / parts / memory_.line_bytes;
    const auto lines =
        static_cast<int64_t>(double(lines_of_part) / std::max(least_weight / kSampleRoom, 1.0));
    levels_.push_back({level, memory_.sector_bytes * parts / level.bytes_per_cycle,
                       std::vector(parts, Cache(lines, level.ways, sampled_ || level.hashed)),
                       std::vector<Server>(sampled_ ? 2 : parts * level.slices)});
  }
}

int64_t SharedCaches::access(const Requester& who, int64_t time, uint64_t tag, uint32_t sectors) {
  if (sampled_) {
    const Sharing& sharing = *who.sharing;
    const size_t last = levels_.size() - 1;
    const float requested = who.weight * float(count_sectors(sectors));
    traffic_.requested += requested;
    if (who.mode == Mode::Load && !who.in_step)
      traffic_.awaited +=
          requested * std::max(1 - sharing.fetched[last] - sharing.present[last], 0.0F);
    traffic_.refetched += requested * std::max(sharing.fetched[last] - sharing.compulsory, 0.0F);
    traffic_.fragile += requested * sharing.fragile;
    traffic_.crowded += sharing.crowding > 1 ? requested : 0;
  }
  if (who.mode == Mode::Load) {
    const bool skips_mid = levels_[0].params.only_bulk ? !who.bulk : who.bypasses_l1;
    return read(skips_mid ? l2_ : 0, who, time, tag, sectors, who.weight);
  }
  // An update happens in L2, so it crosses the port once.
  const int64_t loaded =
      who.mode == Mode::Update ? read(l2_, who, time, tag, sectors, who.weight) : 0;
  return std::max(loaded, write(l2_, who, time, tag, sectors, who.weight) +
                              scaled_latency(who, memory_.l2().latency));
}

// A sample has two servers: one with the mean channel's load, and one with the busiest channel's.
int64_t SharedCaches::serve(absl::Span<Server> servers, int channels, const Requester& who,
                            uint64_t tag, double cycles, float crowding, bool is_needed) const {
  if (servers.size() == 1) return servers[0].serve(who.issued, cycles, is_needed);
  if (!sampled_) {
    return servers[memory_.channel_of(tag * memory_.line_bytes, channels)].serve(
        who.issued, cycles * channels, is_needed);
  }
  crowding = std::min(crowding, float(channels));
  const int64_t mean = servers[0].serve(who.issued, cycles, is_needed);
  const int64_t busiest = servers[1].serve(who.issued, cycles * crowding, false);
  return busiest > mean && draw(tag + who.view) * float(channels) < crowding ? busiest : mean;
}

int64_t SharedCaches::pass_port(Level& level, const Requester& who, int64_t time, uint64_t tag,
                                double sectors, bool is_needed) {
  const size_t each = level.ports.size() / level.parts.size();
  const auto ports = absl::MakeSpan(level.ports)
                         .subspan(sampled_ ? 0 : who.core % level.parts.size() * each, each);
  const int slices = level.params.slices;
  float crowding = who.sharing->crowding;
  // That estimate counts each line once. The sample's own requests show which slices get the
  // repeats, as at the edges of a stencil's tiles.
  if (sampled_ && !memory_.hashed_channels && crowding == 1 && sectors > 0) {
    crowding = static_cast<float>(level.slice_loads.add(
        memory_.channel_of(tag * memory_.line_bytes, slices), slices,
        choosing_bits(who.sharing->fixed_bits / memory_.interleave_bytes, slices), sectors));
  }
  const int64_t start =
      serve(ports, slices, who, tag, sectors * level.sector_cycles, crowding, is_needed);
  return std::max(time, start - level.params.latency);
}

Cache::Line& SharedCaches::find(size_t index, const Requester& who, uint64_t tag) {
  Level& level = levels_[index];
  Cache::Line& line = level.parts[who.core % level.parts.size()].find(tag ^ who.view);
  if (line.sectors == 0) line.ready = 0;  // A miss waits in a queue, and not for its way.
  if (!sampled_) return line;
  const CacheLevel& params = level.params;
  const auto now = static_cast<uint32_t>(static_cast<uint64_t>(level.allocated));
  const int64_t age = int64_t{now - line.used} * memory_.line_bytes;
  if (age > params.bytes) line = {line.tag};
  const double lines = who.weight * who.sharing->fetched[index];
  if (!params.hashed) {
    const int64_t sets = params.bytes / params.parts / memory_.line_bytes / params.ways;
    const uint64_t mask =
        choosing_bits(who.sharing->fixed_bits / memory_.line_bytes, std::max<int64_t>(sets, 1));
    const auto capacity = double(params.bytes);
    const double spent =
        line.sectors != 0 ? double(age) * level.set_loads.skew(tag, mask, lines) / capacity : 0;
    if (spent > 1) {
      line = {line.tag};
    } else if (spent > kEndangeredAge) {
      traffic_.endangered_bytes += lines * count_sectors(line.sectors) * memory_.sector_bytes;
    }
    if (line.sectors == 0) level.set_loads.add(tag, mask, lines);
  }
  line.used = now;
  if (line.sectors == 0) level.allocated += lines;
  return line;
}

int64_t SharedCaches::read(size_t index, const Requester& who, int64_t time, uint64_t tag,
                           uint32_t sectors, double weight) {
  Level& level = levels_[index];
  const double asked = weight * count_sectors(sectors);
  traffic_.levels[index].asked += asked;
  time = pass_port(level, who, time, tag, asked, who.mode == Mode::Update && index == l2_);
  const int64_t hit = time + scaled_latency(who, level.params.latency);
  Cache::Line& line = find(index, who, tag);
  if ((sectors & ~line.sectors) == 0) return std::max(hit, line.ready);

  const double onward = who.weight * who.sharing->fetched[index];
  traffic_.levels[index].missed += onward * count_sectors(sectors & ~line.sectors);
  const bool last = index + 1 == levels_.size();
  const uint32_t missing = (last ? whole_granules(sectors) : sectors) & ~line.sectors;
  const int64_t fetched = last ? to_dram(who, time, tag, missing, /*writes=*/false, onward) +
                                     scaled_latency(who, memory_.dram.latency)
                               : read(index + 1, who, time, tag, missing, onward);
  line.sectors |= missing;
  const bool arrived = index == l2_ &&
                       neighbours_.arrival(*who.sharing, who.view, tag, missing, fetched) <= hit &&
                       who.luck < kInStepWithNeighbours;
  if (!arrived && who.luck >= who.sharing->present[index])
    line.ready = std::max(line.ready, fetched);
  return std::max(hit, line.ready);
}

// A write-back is charged when the sector becomes dirty, not when it is evicted.
int64_t SharedCaches::write(size_t index, const Requester& who, int64_t time, uint64_t tag,
                            uint32_t sectors, double weight) {
  if (index != l2_ || who.mode == Mode::Store) {
    time = pass_port(levels_[index], who, time, tag, weight * count_sectors(sectors),
                     index == l2_ && !who.spill);
  }
  Cache::Line& line = find(index, who, tag);
  const uint32_t clean = sectors & ~line.dirty;
  line.sectors |= sectors;
  line.dirty |= sectors;
  if (clean == 0) return time;
  const double onward = who.weight * who.sharing->fetched[index];
  return index + 1 == levels_.size() ? to_dram(who, time, tag, clean, /*writes=*/true, onward)
                                     : write(index + 1, who, time, tag, clean, onward);
}

uint32_t SharedCaches::whole_granules(uint32_t sectors) const {
  const int size = std::min(memory_.dram.granule_bytes, memory_.line_bytes) / memory_.sector_bytes;
  if (size <= 1) return sectors;
  for (uint32_t granule = (1U << size) - 1; granule < 256; granule <<= size) {
    if ((sectors & granule) != 0) sectors |= granule;
  }
  return sectors;
}

// A sector's first read from DRAM and its first write count towards the lower bound, since no order
// avoids them. Private memory does not count, as its size depends on occupancy.
int64_t SharedCaches::to_dram(const Requester& who, int64_t time, uint64_t tag, uint32_t sectors,
                              bool writes, double weight) {
  if (finds_bound_ && !who.is_private) {
    uint16_t& moved = moved_[tag / kAdjacentLines][tag % kAdjacentLines];
    const int shift = writes ? 8 : 0;
    dram_needed_ += count_sectors(sectors & ~(moved >> shift)) * dram_cycles_ * who.weight *
                    who.sharing->compulsory;
    // What was written need not be read.
    moved |= sectors | sectors << shift;
  }
  const double count = weight * count_sectors(sectors);
  traffic_.dram_bytes += count * memory_.sector_bytes;
  if (who.in_step) traffic_.first_round_bytes += count * memory_.sector_bytes;
  const double paired = std::clamp(writes ? unpaired_ : -unpaired_, 0.0, count);
  unpaired_ += writes ? -count : count;
  const double cycles = (count + paired * memory_.dram.turnaround) * dram_cycles_;
  const int64_t start = serve(absl::MakeSpan(channels_), memory_.l2().slices * memory_.l2().parts,
                              who, tag, cycles, who.sharing->crowding, false);
  return std::max(time + dram_queue(who.issued, cycles, writes), start - memory_.dram.latency);
}

// Stands for the conflicts over banks and rows, which are not simulated. A read finds DRAM busy
// with a probability equal to its load, and then waits behind the queued reads and writes.
int64_t SharedCaches::dram_queue(int64_t time, double cycles, bool writes) {
  auto& [reading, writing] = dram_load_;
  const double window = kLoadWindow * memory_.dram.latency;
  if (time > dram_load_at_) {
    const double kept = window / (window + double(time - dram_load_at_));
    dram_load_at_ = time;
    reading *= kept;
    writing *= kept;
  }
  const double busy = reading + writing;
  const double queue = reading * memory_.dram.read_queue + writing * memory_.dram.write_queue;
  (writes ? writing : reading) += cycles / window;
  return writes ? 0 : static_cast<int64_t>(busy < 1 ? busy * queue : queue / busy);
}

int64_t SharedCaches::idle_at() const {
  double served = most_of(channels_, &Server::free_at);
  for (const Level& level : levels_)
    served = std::max(served, most_of(level.ports, &Server::free_at));
  return static_cast<int64_t>(std::ceil(served));
}

ResourceUses SharedCaches::uses() const {
  ResourceUses uses;
  for (const Level& level : levels_)
    uses.push_back({level.params.name, most_of(level.ports, &Server::worked)});
  uses.push_back({"DRAM", most_of(channels_, &Server::worked)});
  return uses;
}

double SharedCaches::least_cycles() const {
  return std::max(most_of(levels_[l2_].ports, &Server::needed), dram_needed_);
}

}  // namespace bench_sched
