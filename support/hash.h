// Hashes and random numbers that are the same on every machine and in every run, which Abseil's
// and the standard library's are not.
#pragma once

#include <cstdint>
#include <string>

#include "support/status.h"

namespace bench_sched {

// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
constexpr uint64_t mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

template <typename... Rest>
constexpr uint64_t mix(uint64_t first, uint64_t second, Rest... rest) {
  return mix(mix(first) ^ second, rest...);
}

uint64_t stable_hash(string_view bytes);

// Sixteen hexadecimal digits after an "h", so that no spreadsheet reads them as a number.
std::string hash_text(uint64_t hash);

class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}
  uint64_t next() { return mix(seed_, count_++); }
  uint32_t below(size_t bound) { return static_cast<uint32_t>(next() % bound); }
  int between(int low, int high) { return low + static_cast<int>(below(high - low + 1)); }
  bool percent(uint32_t chance) { return below(100) < chance; }

 private:
  uint64_t seed_;
  uint64_t count_ = 0;
};

}  // namespace bench_sched
