#include "sim/slice/loop_caps.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "ir/analysis/trip_count.h"
#include "sim/slice/traps.h"

namespace bench_sched {
namespace {

// By the depth of the deepest loop in the nest, so that a nest stays short.
constexpr std::array<uint32_t, 5> kLoopCaps = {32, 8, 4, 3, 2};

// Counting the trips of a loop reads all that it contains, so deeper ones are left out.
constexpr int kDeepestCounted = 8;

// Which successor of a two-way branch stays in its loop, if the other leaves.
std::optional<size_t> staying_successor(const Kernel& kernel, const Cfg& cfg, BlockId block) {
  const Instruction* branch = kernel.terminator(block);
  const LoopId loop = cfg.loop_of(block);
  if (branch == nullptr || branch->opcode != Opcode::Branch || !loop.valid()) return std::nullopt;
  const bool first = cfg.contains(loop, kernel[block].successors[0]);
  if (first == cfg.contains(loop, kernel[block].successors[1])) return std::nullopt;
  return first ? 0 : 1;
}

// An exit of a loop before any pass.
struct FormerExit {
  LoopCap cap;
  uint32_t last_trip = kNoCap;
  int depth = 0;
  bool stays_if = false;  // The value of the predicate that stays in the loop.
  bool test_varied = false;
  bool shares_origin = false;

  // For the exit's latest copy: the successor that stays, and the trips up to there.
  BlockId stays_at;
  uint32_t trips = 0;
  LoopId first_copy;
  std::vector<BlockId> in_loop;  // The copies so far in the loop of the latest one.
};

}  // namespace

LoopCaps find_loop_caps(const Kernel& kernel, const Cfg& cfg) {
  LoopCaps caps;
  caps.exits.resize(kernel.blocks.size());
  const auto& loops = cfg.loops();
  if (loops.empty()) return caps;
  IndexVector<LoopId, LoopId> outermost(loops.size());
  IndexVector<LoopId, size_t> deepest(loops.size());
  for (const LoopId loop : loops.ids()) {
    outermost[loop] = loops[loop].parent.valid() ? outermost[loops[loop].parent] : loop;
    deepest[outermost[loop]] = std::max<size_t>(deepest[outermost[loop]], loops[loop].depth);
  }
  // Waves are led past a failed assert, so it does not end their loop.
  IndexVector<BlockId, bool> doomed;
  for (const Instruction* trap : find_traps_ahead(kernel, cfg)) doomed.push_back(trap != nullptr);
  TripCounter counter(kernel, cfg, std::move(doomed));
  for (const LoopId loop : loops.ids()) {
    const Instruction* first = first_with_line(kernel, cfg, loop);
    caps.loops.push_back({kLoopCaps[std::min(deepest[outermost[loop]], kLoopCaps.size()) - 1],
                          first == nullptr ? 0 : first->line});
    if (loops[loop].depth > kDeepestCounted) continue;
    std::optional<TripCount> count = counter.bound(loop);
    if (count && count->trips() <= kMaxFollowedTrips) caps.loops[loop].trips = kNoCap;
    if (!count) {
      if (const absl::StatusOr<TripGuess> guess = counter.guess(loop); guess.ok()) count = *guess;
    }
    if (count) caps.exits[count->test.block].last_trip = std::min<uint64_t>(count->tests, kNoCap);
  }
  return caps;
}

void inherit_loop_caps(const Kernel& before, const Cfg& cfg_before, const LoopCaps& caps_before,
                       const Kernel& kernel, const Cfg& cfg, LoopCaps& caps) {
  absl::flat_hash_map<uint32_t, FormerExit> exits;  // By origin.
  const auto definitions = find_definitions(before);
  for (const BlockId block : before.blocks.ids()) {
    const std::optional<size_t> stays = staying_successor(before, cfg_before, block);
    if (!stays) continue;
    const Instruction& branch = *before.terminator(block);
    const Operand& test = branch.sources[0];
    const LoopId loop = cfg_before.loop_of(block);
    const FormerExit exit{
        caps_before.loops[loop], caps_before.exits[block].last_trip, cfg_before.depth(block),
        (*stays == 0) != test.invert,
        test.is_values() && cfg_before.contains(loop, definitions[test.value()].block)};
    const auto [entry, fresh] = exits.try_emplace(branch.origin, exit);
    entry->second.shares_origin = !fresh;
  }

  for (const BlockId block : cfg.order()) {
    const Instruction* branch = kernel.terminator(block);
    const auto found = branch == nullptr ? exits.end() : exits.find(branch->origin);
    if (found == exits.end() || found->second.shares_origin || branch->opcode != Opcode::Branch) {
      continue;
    }
    FormerExit& former = found->second;
    ExitCap& exit = caps.exits[block];
    const bool follows = former.stays_at.valid() && cfg.dominates(former.stays_at, block);
    if (!follows) {
      former.trips = 0;
      former.first_copy = {};
      former.in_loop.clear();
    }
    exit = {.last_trip = former.last_trip,
            .earlier_trips = former.trips++,
            .first_stays = former.stays_if != branch->sources[0].invert,
            .test_varied = former.test_varied};
    former.stays_at = kernel[block].successors[exit.first_stays ? 0 : 1];
    if (cfg.depth(block) >= former.depth) {
      caps.loops[cfg.loop_of(block)] = former.cap;
      former.in_loop.push_back(block);
      for (const BlockId copy : former.in_loop) caps.exits[copy].copies = former.in_loop.size();
    } else {
      exit.former_loop = caps.loops.add(former.cap);
      if (!follows) former.first_copy = exit.former_loop;
    }
    exit.first_copy = former.first_copy;
  }
}

}  // namespace bench_sched
