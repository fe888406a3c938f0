#include "sim/launch/reuse.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "sim/launch/crowding.h"
#include "sim/memory/cache.h"
#include "support/hash.h"
#include "support/math.h"

// A cache is taken to keep a line for a fixed time after its last use: the time in which all groups
// together use as many different lines as it holds (Denning's working set).

namespace bench_sched {
namespace {

// The sample has about kSampledUses, or more if it would otherwise have too few different units.
constexpr double kSampledUses = 6'000;
constexpr double kMostSampledUses = 60'000;
constexpr double kFewestPerGroup = 4;
constexpr double kFewestOfMainKind = 24;

// Time is counted in lifetimes of a group. A group that follows another closely catches up with it
// while that one waits for a miss, and then waits for the same lines. One that is kSafeLag behind
// never does.
constexpr float kSafeLag = 0.5;
// The groups of the first round start together. Those of later rounds spread out by about this much
// more each round, as in runs of the whole chip, until they start evenly.
constexpr float kDriftPerRound = 0.15F;
// Groups that a copy engine feeds several stages ahead hardly feel their latencies.
constexpr float kBufferedDriftPerRound = 0.005F;
// After the first round, even neighbours are about this far apart when they ask for a line.
constexpr float kHeadStart = 0.1F;
// A later group keeps up with an earlier one if it is less than this part of a round behind.
constexpr uint64_t kCloseFollowers = 8;
constexpr int kBisections = 14;

// A prime, so that no stride of the kernel's is likely to favour the sample.
int64_t prime_from(int64_t least) {
  for (int64_t number = std::max<int64_t>(least, 7);; ++number) {
    int64_t factor = 2;
    while (factor * factor <= number && number % factor != 0) ++factor;
    if (factor * factor > number) return number;
  }
}

// The first round is dealt out in turn. Later groups go to whichever core of their die is free.
uint64_t likely_core(uint64_t group, const Target& target, uint64_t round) {
  const uint64_t turn = group < round ? 0 : mix(group / target.cores) % target.cores;
  return (group + round_down<uint64_t>(turn, target.dies)) % target.cores;
}

struct SharingCounts {
  double firsts = 0;
  double compulsory = 0;
  double fragile = 0;
  std::array<double, kMaxCacheLevels> fetched{};
  std::array<double, kMaxCacheLevels> present{};
};

// A use at one occupancy.
struct TimedUse {
  float time;
  float group_end;
  uint32_t core;
  uint32_t round;
  uint32_t entry;  // Of the SharingTable.
  bool writes;
  bool starts_line;  // It is the first use of its line. The others follow it, in the order of time.
  // Each of these has a bit for each unit of the line.
  uint8_t wanted;     // No nearer cache has served it.
  uint8_t first = 0;  // Its core has not used it before in its round.
  float present = 0;
  float fragile = 0;
  const TimedUse* fetcher = nullptr;  // The use that brought its line to the cache that served it.
};

// From a use until the next of the same line in the same cache, or until the end.
struct Stay {
  float from;
  float until;
};

// How long a cache keeps a line, if it has room for `capacity` of those that make the stays.
float time_kept(absl::Span<const Stay> stays, double capacity, float end) {
  const auto overflows = [&](float kept) {
    double held = 0;
    for (const auto [from, until] : stays)
      held += std::max(std::min(until, from + kept) - std::max(from, kept), 0.0F);
    return held > capacity * (end - kept);
  };
  constexpr float kLongest = 0.98F;
  if (!overflows(kLongest * end)) return end;
  // It may be any fraction of the whole time, so the search is among their logarithms.
  float low = 0x1p-20F * end;
  float high = end;
  for (int step = 0; step < kBisections; ++step) {
    const float middle = std::sqrt(low * high);
    (overflows(middle) ? high : low) = middle;
  }
  return low;
}

// Passes the uses through one level of cache after another.
class LevelFilter {
 public:
  // `crowding` has an element for each entry of the SharingTable.
  LevelFilter(std::vector<TimedUse>& uses, const std::vector<Crowding>& crowding)
      : uses_(uses), crowding_(crowding) {
    for (const TimedUse& use : uses) end_ = std::max(end_, use.time);
  }

  // Leaves `wanted` set where the level must fetch the unit, or write it back.
  void pass(const CacheLevel& level, double capacity) {
    const std::vector<float> kept = times_kept(level, capacity);
    struct Held {
      float used = -1;
      float kept = 0;  // A load and a store of one line may count as different objects.
      const TimedUse* fetcher = nullptr;
      uint8_t valid = 0;
      uint8_t dirty = 0;
    };
    std::vector<Held> parts;
    for (TimedUse& use : uses_) {
      if (use.starts_line) parts.assign(level.parts, {});
      // If it waits in a nearer cache, it waits no longer than the use that fetched its line.
      if (use.wanted == 0) use.present = std::max(use.present, use.fetcher->present);
      if (!reaches(use, level)) continue;
      Held& held = parts[use.core % level.parts];
      if (held.used < 0 || use.time - held.used > held.kept) held = {};
      held.used = use.time;
      held.kept = kept[use.entry];
      if ((use.wanted & ~held.valid) != 0) held.fetcher = &use;
      use.fetcher = held.fetcher;
      const uint8_t had = use.writes ? held.dirty : held.valid;
      held.valid |= use.wanted;
      held.dirty |= use.writes ? use.wanted : 0;
      use.wanted &= ~had;
      if (use.wanted == 0 && kept[use.entry] < end_)
        use.fragile = std::max(1 - kept[use.entry] / kSafeLag, use.fragile);
      const float lag = use.time - use.fetcher->time + (use.round > 0 ? kHeadStart : 0);
      use.present = use.wanted != 0                     ? 0
                    : use.time > use.fetcher->group_end ? 1
                                                        : std::min(lag / kSafeLag, 1.0F);
    }
  }

 private:
  static bool reaches(const TimedUse& use, const CacheLevel& level) {
    return use.wanted != 0 && (!use.writes || level.kind != CacheLevel::Kind::Mid);
  }

  // An object that crowds a few sets has only those to itself.
  std::vector<float> times_kept(const CacheLevel& level, double capacity) const {
    std::vector<Stay> stays;
    std::vector<std::vector<Stay>> crowded(crowding_.size() / 2);
    std::vector<float> next;
    for (const TimedUse& use : std::views::reverse(uses_)) {
      next.resize(level.parts, end_);
      if (reaches(use, level)) {
        stays.push_back({use.time, std::exchange(next[use.core % level.parts], use.time)});
        if (!level.hashed && crowding_[use.entry].sets > 2)
          crowded[use.entry / 2].push_back(stays.back());
      }
      if (use.starts_line) next.clear();
    }
    std::vector<float> kept(crowding_.size(), time_kept(stays, capacity, end_));
    for (size_t entry = 0; entry < kept.size(); entry += 2) {
      kept[entry] = kept[entry + 1] = std::min(
          kept[entry], time_kept(crowded[entry / 2], capacity / crowding_[entry].sets, end_));
    }
    return kept;
  }

  std::vector<TimedUse>& uses_;
  const std::vector<Crowding>& crowding_;
  float end_ = 0x1p-10F;
};

}  // namespace

ReuseModel::ReuseModel(const BoundSlice& bound, const WorkingSets& sets)
    : bound_(bound),
      sets_(sets),
      units_per_line_(bound.target().memory->line_bytes >> sets.unit_shift()) {
  choose_window();
  sample_uses();
}

// The window goes beyond its least size only until it has filled the largest cache twice.
void ReuseModel::choose_window() {
  const Memory& memory = *bound_.target().memory;
  std::vector<double> units(sets_.traced_kinds());
  for (size_t kind = 0; kind < units.size(); ++kind) {
    for (size_t stream = 0; stream < sets_.streams().size(); ++stream)
      units[kind] += double(sets_.uses(kind, stream).size());
  }
  const auto enough = double(2 * memory.levels.back().bytes >> sets_.unit_shift());
  double total = 0;
  while (window_ < sets_.window() && (window_ < sets_.least_window() || total < enough)) {
    total += units[sets_.traced_kind_of(window_++)];
  }
  const auto per_use = double(std::min<int64_t>(units_per_line_, 2));  // Most take several units.
  const double uses = total / per_use;
  const double wanted =
      uses / std::max(kSampledUses, kFewestPerGroup * double(sets_.least_window()));
  const double stride =
      std::max(uses / kMostSampledUses,
               std::min(wanted, std::max(units[0] / per_use / kFewestOfMainKind, wanted / 4)));
  stride_ = stride < 2 ? 1 : prime_from(std::llround(stride));
}

// The sample has the lines of each object that leave one remainder, so it has every use of each.
void ReuseModel::sample_uses() {
  const int64_t period = stride_ * units_per_line_;
  std::vector<std::vector<uint32_t>> groups(sets_.traced_kinds());
  for (uint32_t group = 0; group < window_; ++group)
    groups[sets_.traced_kind_of(group)].push_back(group);
  // It is that of a used line, however few there are. That line comes from the object's largest
  // stream, since one of a small stream would count for too much.
  absl::flat_hash_map<ObjectId, int64_t> wanted;
  std::vector<uint32_t> streams(sets_.streams().size());
  std::iota(streams.begin(), streams.end(), 0);
  std::ranges::stable_sort(streams, std::greater(),
                           [&](uint32_t it) { return sets_.uses(0, it).size(); });
  for (size_t kind = 0; kind < groups.size(); ++kind) {
    for (const uint32_t stream : streams) {
      std::vector<std::pair<int64_t, const FirstUse*>> sorted;
      for (const FirstUse& use : sets_.uses(kind, stream))
        sorted.emplace_back(use.unit % period, &use);
      if (sorted.empty()) continue;
      const int64_t chosen =
          wanted
              .try_emplace(sets_.streams()[stream].access->object,
                           round_down(sorted[sorted.size() / 2].first, units_per_line_))
              .first->second;
      std::ranges::sort(sorted);
      for (const uint32_t group : groups[kind]) {
        const std::optional<int64_t> shift = sets_.shift(kind, stream, group);
        if (!shift) continue;
        const auto take = [&](int64_t from, int64_t to) {
          auto it = std::ranges::lower_bound(sorted, from, {},
                                             [](const auto& each) { return each.first; });
          for (; it != sorted.end() && it->first < to; ++it) {
            const uint64_t unit = it->second->unit + *shift;
            uses_.push_back({unit / units_per_line_, 1U << unit % units_per_line_,
                             it->second->progress, sets_.lifetime(kind), group, stream});
          }
        };
        const int64_t first = (chosen - *shift % period + period) % period;
        take(first, first + units_per_line_);
        if (first + units_per_line_ > period) take(0, first + units_per_line_ - period);
      }
    }
  }
  std::ranges::stable_sort(uses_, {}, &SampledUse::line);
  size_t kept = 0;
  for (const SampledUse& use : uses_) {
    SampledUse* last = kept == 0 ? nullptr : &uses_[kept - 1];
    if (last != nullptr && std::tie(last->line, last->group, last->stream, last->progress) ==
                               std::tie(use.line, use.group, use.stream, use.progress)) {
      last->units |= use.units;
    } else {
      uses_[kept++] = use;
    }
  }
  uses_.resize(kept);
}

SharingTable ReuseModel::find_sharing(int resident) const {
  const Target& target = bound_.target();
  const Memory& memory = *target.memory;
  const uint64_t round = uint64_t{1} * target.cores * resident;
  SharingTable table(bound_.kernel().objects.size());
  const auto entry_of = [&](uint32_t stream, bool first_round) {
    const MemoryAccess& access = *sets_.streams()[stream].access;
    return static_cast<uint32_t>(table.index(access.object, access.writes(), first_round));
  };

  std::vector<std::vector<uint32_t>> streams(table.size());
  for (uint32_t i = 0; i < sets_.streams().size(); ++i) {
    if (!sets_.streams()[i].gathers) streams[entry_of(i, false)].push_back(i);
  }
  std::vector<Crowding> crowding(table.size());
  for (size_t i = 0; i < table.size(); ++i) {
    if (streams[i].empty()) continue;
    crowding[i] = crowding[i ^ 1] = find_crowding(memory, sets_, streams[i], round, window_);
    const MemoryAccess& access = *sets_.streams()[streams[i][0]].access;
    if (access.writes()) continue;
    const std::vector<int64_t> steps = sets_.neighbours(streams[i], round / kCloseFollowers);
    table[i].neighbours.assign(steps.begin(), steps.end());
    table[i].tiled = is_tiled(access);
    table[i ^ 1] = table[i];
  }

  const bool copies_in_bulk =
      std::ranges::count(bound_.kernel().instructions, Opcode::BulkCopy, &Instruction::opcode) > 0;
  const float drift = copies_in_bulk ? kBufferedDriftPerRound : kDriftPerRound;
  const float stagger = std::min(drift * float(bound_.launch().grid.count()) / float(round), 1.0F);
  // The later rounds of a longer launch are like the second half of the window, so the first half
  // counts for less.
  const uint64_t steady = window_ / 2 / round;
  const double early =
      double(window_ - steady * round) / double(bound_.launch().grid.count() - steady * round);
  std::vector<SharingCounts> counts(table.size());
  const auto weighed = [&](const TimedUse& use, uint32_t units) {
    return count_sectors(units) * (use.round > 0 && use.round < steady ? early : 1);
  };
  std::vector<TimedUse> timed;
  timed.reserve(uses_.size());
  struct Seen {
    std::pair<size_t, uint32_t> line_and_round = {SIZE_MAX, 0};
    uint8_t units = 0;
  };
  std::vector<Seen> by_core(2 * size_t(target.cores));
  for (size_t first = 0; first < uses_.size(); first = timed.size()) {
    for (size_t i = first; i < uses_.size() && uses_[i].line == uses_[first].line; ++i) {
      const SampledUse& use = uses_[i];
      const auto nth = static_cast<uint32_t>(use.group / round);
      const float lag = nth == 0 ? 0 : stagger * float(use.group % round) / float(round);
      const float start = float(nth) + lag;
      timed.push_back({start + use.progress, start + use.lifetime,
                       static_cast<uint32_t>(likely_core(use.group, target, round)), nth,
                       entry_of(use.stream, nth == 0), sets_.streams()[use.stream].access->writes(),
                       false, static_cast<uint8_t>(use.units)});
      if (sets_.streams()[use.stream].reshapes) timed.back().fragile = 1;
    }
    const auto unit = absl::MakeSpan(timed).subspan(first);
    if (unit.size() > 1) std::ranges::stable_sort(unit, {}, &TimedUse::time);
    unit.front().starts_line = true;
    uint8_t used[2] = {};
    for (TimedUse& use : unit) {
      Seen& seen = by_core[2 * use.core + use.writes];
      if (const std::pair now = {first, use.round}; seen.line_and_round != now) seen = {now};
      use.first = use.wanted & ~std::exchange(seen.units, seen.units | use.wanted);
      counts[use.entry].firsts += weighed(use, use.first);
      counts[use.entry].compulsory += weighed(use, use.wanted & ~used[use.writes]);
      used[use.writes] |= use.wanted;
    }
  }

  LevelFilter filter(timed, crowding);
  for (size_t level = 0; level < memory.levels.size(); ++level) {
    if (memory.levels[level].only_bulk && !copies_in_bulk) continue;
    filter.pass(memory.levels[level],
                double(memory.levels[level].bytes) / memory.line_bytes / double(stride_));
    for (const TimedUse& use : timed) {
      counts[use.entry].fetched[level] += weighed(use, use.wanted);
      counts[use.entry].present[level] += weighed(use, use.first) * use.present;
    }
  }
  for (const TimedUse& use : timed)
    counts[use.entry].fragile += weighed(use, use.first) * use.fragile;
  for (size_t i = 0; i < table.size(); ++i) {
    const SharingCounts& sum = counts[i].firsts > 0 ? counts[i] : counts[i ^ 1];
    table[i].crowding = static_cast<float>(crowding[i].channels);
    table[i].fixed_bits = crowding[i].fixed_bits;
    if (sum.firsts == 0) continue;
    table[i].compulsory = static_cast<float>(sum.compulsory / sum.firsts);
    table[i].fragile = static_cast<float>(sum.fragile / sum.firsts);
    for (size_t level = 0; level < memory.levels.size(); ++level) {
      table[i].fetched[level] = static_cast<float>(std::min(sum.fetched[level] / sum.firsts, 1.0));
      table[i].present[level] = static_cast<float>(sum.present[level] / sum.firsts);
    }
  }
  return table;
}

}  // namespace bench_sched
