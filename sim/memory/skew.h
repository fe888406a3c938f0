// Where an address's low bits choose its set and its slice, the like requests of all groups may
// meet in a few of them. These follow that from a sample's own addresses and Sharing::fixed_bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace bench_sched {

// The lines that the chip has allocated in each set of a cache.
class SetLoads {
 public:
  // They go evenly to the sets that have the bits `mask` of `set`.
  void add(uint64_t set, uint64_t mask, double lines) {
    auto found = std::ranges::find(loads_, mask, &Loads::mask);
    if (found == loads_.end()) found = loads_.insert(found, {mask, std::vector<double>(mask + 1)});
    found->lines[set & mask] += in_each(mask, lines);
    sum_ += lines;
  }

  // A set's load over the mean set's. It leaves out one request like these, since a line is no
  // witness of a crowd by itself.
  double skew(uint64_t set, uint64_t mask, double lines) const {
    double load = -in_each(mask, lines);
    for (const Loads& loads : loads_) load += loads.lines[set & loads.mask];
    return load > sum_ ? load / sum_ : 1;
  }

 private:
  struct Loads {
    uint64_t mask = 0;
    std::vector<double> lines;  // By the bits of `mask`, as in_each() counts them.
  };

  // What `lines` are to the sets that get them, as if all sets got as many.
  static double in_each(uint64_t mask, double lines) {
    return lines * double(uint64_t{1} << std::popcount(mask));
  }

  std::vector<Loads> loads_;
  double sum_ = 0;
};

// The requests that each slice of a cache has had.
class SliceLoads {
 public:
  // The requests go evenly to the slices that have the bits `mask` of `slice`. Returns the
  // busiest slice's load over the mean slice's so far.
  double add(int slice, int slices, uint64_t mask, double requests) {
    // The first few requests are uneven by chance.
    constexpr double kEvenStart = 128;
    if (loads_.empty()) {
      loads_.assign(slices, busiest_ = kEvenStart * requests);
      sum_ = busiest_ * slices;
    }
    const double each = requests * double(uint64_t{1} << std::popcount(mask)) / slices;
    for (int other = 0; other < slices; ++other) {
      if (((other ^ slice) & mask) == 0) busiest_ = std::max(busiest_, loads_[other] += each);
    }
    sum_ += requests;
    return busiest_ * slices / sum_;
  }

 private:
  std::vector<double> loads_;
  double busiest_ = 0;
  double sum_ = 0;
};

// Those of `bits` that choose among so many places. They are whole only in a power of two.
inline uint64_t choosing_bits(uint64_t bits, uint64_t places) {
  return bits & ((uint64_t{1} << std::countr_zero(places)) - 1);
}

}  // namespace bench_sched
