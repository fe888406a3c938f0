#include "sim/trace/coalesce.h"

#include <algorithm>
#include <bit>

#include "support/math.h"

namespace bench_sched {
namespace {

constexpr uint64_t kImageBytes = uint64_t{1} << 36;  // All that texel_index() can reach.
// An odd pitch keeps the rows of a tile from meeting in one channel, as the tiling does.
constexpr uint64_t kPitch = (1 << 15) + 1031;

constexpr uint32_t kWord = 4;

// Whether every lane wants the same address as the lane `distance` away.
bool in_pairs(const Addresses& addresses, LaneMask lanes, int distance) {
  bool paired = true;
  for_each_bit(lanes, [&](int lane) {
    const int other = lane ^ distance;
    paired &= (lanes >> other & 1) == 0 || addresses[lane] == addresses[other];
  });
  return paired;
}

// The bits of a byte, with a 0 after each.
constexpr auto kSpreadBytes = [] {
  std::array<uint16_t, 256> spread{};
  for (unsigned byte = 1; byte < spread.size(); ++byte)
    spread[byte] = spread[byte / 2] * 4 + byte % 2;
  return spread;
}();

uint64_t spread_bits(uint32_t x) {
  return uint64_t{kSpreadBytes[x >> 8 & 0xff]} << 16 | kSpreadBytes[x & 0xff];
}

uint64_t even_bits(uint64_t x) {
  x &= 0x5555'5555;
  x = (x | x >> 1) & 0x3333'3333;
  x = (x | x >> 2) & 0x0f0f'0f0f;
  x = (x | x >> 4) & 0x00ff'00ff;
  return (x | x >> 8) & 0xffff;
}

}  // namespace

Coalescer::Coalescer(const Memory& memory, std::vector<LineRequest>& lines)
    : lines_(lines),
      first_(lines.size()),
      line_shift_(std::countr_zero(static_cast<unsigned>(memory.line_bytes))),
      sector_shift_(std::countr_zero(static_cast<unsigned>(memory.sector_bytes))) {}

// Adjacent lanes mostly want adjacent bytes, so whole runs are added at once.
void Coalescer::add(const Addresses& addresses, LaneMask lanes, uint32_t size) {
  uint64_t start = 0;
  uint32_t length = 0;
  for_each_bit(lanes, [&](int lane) {
    const uint64_t offset = addresses[lane] - start;
    if (offset <= length) {
      length = std::max(length, static_cast<uint32_t>(offset) + size);
    } else {
      add(start, length);
      start = addresses[lane];
      length = size;
    }
  });
  add(start, length);
}

void Coalescer::add_private(uint32_t address, LaneMask lanes, uint32_t size, int wave_size) {
  for (uint64_t word = address / kWord; word * kWord < uint64_t{address} + size; ++word) {
    for (LaneMask rest = lanes; rest != 0;) {
      const int lane = std::countr_zero(rest);
      const int run = std::countr_one(rest >> lane);
      add((word * wave_size + lane) * kWord, run * kWord);
      rest &= ~first_lanes(lane + run);
    }
  }
}

int bank_passes(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size,
                LaneSharing sharing) {
  const uint32_t words = std::bit_ceil(ceil_div(size, kWord));
  const int shift = std::countr_zero(words * kWord);
  const uint32_t banks = std::max(memory.banks / words, 1U);
  const bool doubled = sharing == LaneSharing::Pairs && words > 1 &&
                       (in_pairs(addresses, lanes, 1) || in_pairs(addresses, lanes, 2));
  const int together = static_cast<int>(doubled ? 2 * banks : banks);

  int passes = 0;
  for (int first = 0; first < kMaxLanes && lanes >> first != 0; first += together) {
    std::array<LaneMask, kMaxLanes> rivals;  // For each bank, a lane for each of its addresses.
    std::fill_n(rivals.begin(), banks, 0);
    int most = 0;
    for_each_bit(lanes & first_lanes(together) << first, [&](int lane) {
      const uint64_t element = addresses[lane] >> shift;
      LaneMask& bank = rivals[element & (banks - 1)];
      int others = 0;
      for (LaneMask rest = bank; rest != 0; rest &= rest - 1, ++others) {
        if (sharing != LaneSharing::None && addresses[std::countr_zero(rest)] >> shift == element)
          return;
      }
      bank |= LaneMask{1} << lane;
      most = std::max(most, others + 1);
    });
    passes += most;
  }
  return passes;
}

int shared_passes(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size,
                  MemoryAccess::Mode mode) {
  const LaneSharing sharing = mode == MemoryAccess::Mode::Update ? LaneSharing::None
                              : memory.paired_lanes              ? LaneSharing::Pairs
                                                                 : LaneSharing::Words;
  if (memory.wide_read_lanes == 0 || mode != MemoryAccess::Mode::Load || size <= 2 * kWord)
    return bank_passes(memory, addresses, lanes, size, sharing);
  // Renumbers the lanes so that those of a phase are adjacent.
  Addresses by_phase;
  LaneMask active = 0;
  int next = 0;
  for (LaneMask left = ~LaneMask{0}; left != 0;) {
    const int first = std::countr_zero(left);
    for_each_bit(memory.wide_read_lanes, [&](int member) {
      const int lane = first ^ member;
      left &= ~(LaneMask{1} << lane);
      if ((lanes >> lane & 1) != 0) {
        by_phase[next] = addresses[lane];
        active |= LaneMask{1} << next;
      }
      ++next;
    });
  }
  return bank_passes(memory, by_phase, active, size, sharing);
}

int line_lookups(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size) {
  const int together = std::clamp<int>(memory.l1_beat_bytes / std::max(size, kWord), 1, kMaxLanes);
  Addresses lines;
  for_each_bit(lanes,
               [&](int lane) { lines[lane] = addresses[lane] & -uint64_t(memory.line_bytes); });
  int lookups = 0;
  for (int first = 0; first < kMaxLanes; first += together)
    lookups += distinct_addresses(lines, lanes & first_lanes(together) << first);
  return lookups;
}

bool is_regular(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size) {
  if (size > kWord) return false;
  const int width = memory.coalescing_lanes;
  for (int first = 0; first < kMaxLanes; first += width) {
    const LaneMask group = lanes & first_lanes(width) << first;
    if (group == 0) continue;
    uint64_t low = UINT64_MAX;
    uint64_t high = 0;
    for_each_bit(group, [&](int lane) {
      low = std::min(low, addresses[lane]);
      high = std::max(high, addresses[lane]);
    });
    if (high - low >= width * uint64_t{size}) return false;
  }
  return true;
}

LaneMask same_as_first(const Addresses& addresses, LaneMask lanes) {
  const uint64_t first = addresses[std::countr_zero(lanes)];
  LaneMask same = 0;
  for_each_bit(lanes, [&](int lane) { same |= LaneMask{addresses[lane] == first} << lane; });
  return same;
}

int distinct_addresses(const Addresses& addresses, LaneMask lanes) {
  int count = 0;
  for (; lanes != 0; ++count) lanes &= ~same_as_first(addresses, lanes);
  return count;
}

uint64_t texel_index(uint32_t x, uint32_t y, uint32_t layer) {
  // Layers lie side by side, along the diagonal.
  constexpr uint32_t kLayerStep = 1021;
  return spread_bits(x + layer * kLayerStep * 8) | spread_bits(y + layer * kLayerStep * 8) << 1;
}

uint64_t untiled(uint64_t address, int unit_shift) {
  const uint64_t unit = address % kImageBytes >> unit_shift;
  return address - address % kImageBytes +
         ((even_bits(unit >> 1) * kPitch + even_bits(unit)) << unit_shift);
}

uint64_t retiled(uint64_t address, int unit_shift) {
  const uint64_t unit = address % kImageBytes >> unit_shift;
  return address - address % kImageBytes +
         ((spread_bits(unit % kPitch) | spread_bits(unit / kPitch) << 1) << unit_shift);
}

}  // namespace bench_sched
