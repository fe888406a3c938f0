// What the cores that are not simulated do to the shared caches, as seen by one that is.
#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <vector>

#include "ir/instruction.h"
#include "targets/memory.h"

namespace bench_sched {

// For the lines of one object that a core asks for first in a round of groups. Arrays are indexed
// like Memory::levels.
struct Sharing {
  // The share of them that a level must fetch, or write back. Other cores have done so for the
  // rest.
  std::array<float, kMaxCacheLevels> fetched = {1, 1, 1, 1};
  // The share that has been in that level or a nearer one for long enough to be a plain hit. The
  // others are still on their way, whoever asked first.
  std::array<float, kMaxCacheLevels> present{};
  float compulsory = 1;  // The share that no group has used before.
  float fragile = 0;     // The share that may hit or miss, as the groups drift or gather.
  float crowding = 1;    // The busiest channel's load over the mean channel's.
  // The bits of an address that are the same in the like requests of all resident groups. Where no
  // hash mixes them up, they tell the sets and the channels that the absent cores use.
  uint64_t fixed_bits = 0;
  // The steps, in units, from a group's addresses to those of each neighbour that it overlaps.
  absl::InlinedVector<int64_t, 4> neighbours;
  bool tiled = false;  // They are steps between untiled() addresses.
};

class SharingTable {
 public:
  explicit SharingTable(size_t objects = 0) : objects_(objects), entries_(4 * (objects + 1)) {}

  // The first round finds the caches cold, so it has entries of its own.
  size_t index(ObjectId object, bool writes, bool first_round) const {
    return 4 * std::min<size_t>(object.index, objects_) + (writes ? 2 : 0) + (first_round ? 1 : 0);
  }
  size_t size() const { return entries_.size(); }
  Sharing& operator[](size_t index) { return entries_[index]; }
  const Sharing& operator[](size_t index) const { return entries_[index]; }

 private:
  size_t objects_;  // Accesses to no known object come after them.
  std::vector<Sharing> entries_;
};

}  // namespace bench_sched
