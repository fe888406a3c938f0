// From the addresses of a wave's lanes to what the memory system sees of them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sim/trace/lanes.h"
#include "targets/memory.h"

namespace bench_sched {

using Addresses = std::array<uint64_t, kMaxLanes>;

struct LineRequest {
  uint64_t line : 56;
  uint64_t sectors : 8;  // A bit for each.
};

// Gathers the lines of one access at the end of a list.
class Coalescer {
 public:
  Coalescer(const Memory& memory, std::vector<LineRequest>& lines);
  void add(uint64_t address, uint32_t size) {
    const uint32_t line_bytes = 1U << line_shift_;
    while (size > 0) {
      const uint32_t start = address & (line_bytes - 1);
      const uint32_t bytes = std::min(size, line_bytes - start);
      add_sectors(
          address >> line_shift_ & first_lanes(56),
          (2U << ((start + bytes - 1) >> sector_shift_)) - (1U << (start >> sector_shift_)));
      address += bytes;
      size -= bytes;
    }
  }
  void add(const Addresses& addresses, LaneMask lanes, uint32_t size);
  // Private memory is interleaved: the lanes' words at one address are adjacent.
  void add_private(uint32_t address, LaneMask lanes, uint32_t size, int wave_size);

 private:
  void add_sectors(uint64_t line, uint32_t sectors) {
    uint16_t& place = places_[(line ^ line >> 8 ^ line >> 16) % places_.size()];
    if (place != 0 && merge(place, line, sectors)) return;
    lines_.push_back({line, sectors});
    place = lines_.size() - first_;
  }

  bool merge(size_t place, uint64_t line, uint32_t sectors) {
    for (size_t i = first_ + place; i-- > first_;) {
      if (lines_[i].line != line) continue;
      lines_[i].sectors |= sectors;
      return true;
    }
    return false;
  }

  std::vector<LineRequest>& lines_;
  size_t first_;
  int line_shift_;
  int sector_shift_;
  // Per hash, the list's length after adding the last line with that hash. It avoids most searches.
  std::array<uint16_t, 256> places_{};
};

enum class LaneSharing : uint8_t {
  None,   // Every lane takes its turn, as in an atomic update.
  Words,  // Lanes that want one word share a pass.
  Pairs,  // Like Words, and a wide access serves twice the lanes if neighbours share addresses.
};

// Passes over the banks, which serve as many lanes at once as fill them.
int bank_passes(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size,
                LaneSharing sharing);

// The same for an access to shared memory, by the target's rules for its mode.
int shared_passes(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size,
                  MemoryAccess::Mode mode);

// The lines that L1 looks up, if it serves Memory::l1_beat_bytes of the lanes' data at a time.
int line_lookups(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size);

// Whether each lane wants a word at most, and each group of Memory::coalescing_lanes keeps within
// as many adjacent elements.
bool is_regular(const Memory& memory, const Addresses& addresses, LaneMask lanes, uint32_t size);

// The lanes whose address equals that of the first lane. `lanes` must not be empty.
LaneMask same_as_first(const Addresses& addresses, LaneMask lanes);
int distinct_addresses(const Addresses& addresses, LaneMask lanes);

// Texels are tiled in Z order, so neighbours in either direction mostly share a line.
uint64_t texel_index(uint32_t x, uint32_t y, uint32_t layer);
// Maps an address in an image to one in which a move by so many texels is always the same number of
// bytes. `unit_shift` is the logarithm of the smallest step.
uint64_t untiled(uint64_t address, int unit_shift);
uint64_t retiled(uint64_t address, int unit_shift);  // Its inverse.

// The next texel along x, that along y, and that along both.
inline std::array<uint64_t, 3> texels_beside(uint64_t index) {
  constexpr uint64_t kX = 0x5555'5555;
  constexpr uint64_t kY = kX << 1;
  const uint64_t right = ((index | kY) + 1) & kX;
  const uint64_t below = ((index | kX) + 1) & kY;
  return {right | (index & kY), (index & kX) | below, right | below};
}

}  // namespace bench_sched
