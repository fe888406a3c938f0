// A set-associative cache of sectored lines, which forgets the one least recently used.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace bench_sched {

class Cache {
 public:
  struct Line {
    uint64_t tag = ~uint64_t{0};
    int64_t ready = 0;  // When the sectors last asked for have arrived.
    uint64_t used : 48 = 0;
    uint64_t sectors : 8 = 0;
    uint64_t dirty : 8 = 0;
  };

  Cache(int64_t lines, int ways)
      : ways_(ways), sets_(std::max<int64_t>(lines / ways, 1)), lines_(sets_ * ways) {}

  // The line with this tag. If there is none, an empty one takes the place of the oldest.
  Line& find(uint64_t tag) {
    // Fibonacci hashing spreads any stride evenly over the sets.
    const uint64_t set = (tag * 0x9e3779b97f4a7c15 >> 32) * sets_ >> 32;
    Line* const first = &lines_[set * ways_];
    Line* found = std::find_if(first, first + ways_, [&](const Line& l) { return l.tag == tag; });
    if (found == first + ways_) {
      found = std::min_element(first, first + ways_,
                               [](const Line& a, const Line& b) { return a.used < b.used; });
      *found = {tag};
    }
    found->used = ++clock_;
    return *found;
  }

 private:
  int ways_;
  uint64_t sets_;
  std::vector<Line> lines_;
  uint64_t clock_ = 0;
};

}  // namespace bench_sched
