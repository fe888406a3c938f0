#include "bench/explain/placement.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "bench/explain/pairing.h"

namespace bench_sched {
namespace {

// An instruction without machine code has no `id`.
IndexVector<InstId, Placement> find_placements(const ExplainedRun& run) {
  const Kernel& kernel = run.kernel();
  const auto has_code = [&](InstId id) {
    return info(kernel[id].opcode).timing != TimingClass::Free;
  };
  IndexVector<ValueId, InstId> writers(kernel.values.size());
  IndexVector<InstId, Placement> all(kernel.instructions.size());
  int sequence = 0;
  const Cfg cfg(kernel);
  for (const BlockId block : cfg.order()) {
    const int start = sequence;
    const auto size = static_cast<int>(std::ranges::count_if(run.order()[block], has_code));
    for (const InstId id : run.order()[block]) {
      if (!has_code(id)) continue;
      const int position = ++sequence - start;
      all[id] = {id, block, sequence, position, size - position};
      for_each_use(kernel[id], [&](ValueId value) {
        if (!writers[value].valid()) return;
        Placement& writer = all[writers[value]];
        if (writer.sequence <= start) return;
        writer.distance = std::min(writer.distance, position - writer.position);
        writer.used_in_block = true;
      });
      for_each_def(kernel[id], [&](ValueId value) { writers[value] = id; });
    }
  }
  return all;
}

// Moves like instructions from `members` to `pairs`: first those of one block, if blocks compare.
void pair_members(Both<std::vector<Placement>>& members, bool same_blocks,
                  std::vector<Both<Placement>>& pairs) {
  for (auto& side : members) std::ranges::sort(side, {}, &Placement::sequence);
  for (const bool by_block : {same_blocks, false}) {
    std::vector<Placement> left;
    for (const Placement& in_a : members[0]) {
      const auto in_b = by_block ? std::ranges::find(members[1], in_a.block, &Placement::block)
                                 : members[1].begin();
      if (in_b == members[1].end()) {
        left.push_back(in_a);
      } else {
        pairs.push_back({in_a, *in_b});
        members[1].erase(in_b);
      }
    }
    members[0] = std::move(left);
  }
}

// Counts the instructions outside a longest subsequence that has the same order in A and B.
int64_t count_moved(const std::vector<Both<Placement>>& pairs) {
  std::vector<int> in_b;
  in_b.reserve(pairs.size());
  for (const Both<Placement>& pair : pairs) in_b.push_back(pair[1].sequence);
  const std::vector<bool> stays = heaviest_increasing(in_b, std::vector(pairs.size(), 1));
  return std::count(stays.begin(), stays.end(), false);
}

}  // namespace

Placements::Placements(const Both<const ExplainedRun*>& runs)
    : same_code(runs[0]->profiled().kernel->instructions ==
                    runs[1]->profiled().kernel->instructions &&
                runs[0]->profiled().kernel->blocks == runs[1]->profiled().kernel->blocks) {
  const Both<IndexVector<InstId, Placement>> sides = {find_placements(*runs[0]),
                                                      find_placements(*runs[1])};
  const InstructionPairing pairing =
      pair_instructions(*runs[0]->profiled().kernel, *runs[1]->profiled().kernel);
  // An instruction and its copies are one family, which is known by its original in B.
  std::map<InstId, Both<std::vector<Placement>>> families;
  for (size_t i = 0; i < 2; ++i) {
    for (const Placement& placement : sides[i]) {
      if (!placement.id.valid()) continue;
      const InstId original = runs[i]->original_of(placement.id);
      families[i == 0 ? pairing.in_b[original] : original][i].push_back(placement);
    }
  }
  for (auto& [original, members] : families) {
    pair_members(members, same_code, pairs);
    for (size_t i = 0; i < 2; ++i) {
      for (const Placement& left : members[i]) unpaired[i].push_back(left.id);
    }
  }
  std::ranges::sort(pairs, {}, [](const Both<Placement>& pair) { return pair[0].sequence; });
  std::map<Both<BlockId>, int> shared;
  for (const Both<Placement>& pair : pairs) ++shared[{pair[0].block, pair[1].block}];
  for (size_t i = 0; i < 2; ++i) {
    partner_blocks[i].resize(runs[i]->order().size());
    if (same_code) {
      std::ranges::generate(partner_blocks[i], [next = 0U]() mutable { return BlockId(next++); });
      continue;
    }
    IndexVector<BlockId, int> most(partner_blocks[i].size());
    for (const auto& [blocks, count] : shared) {
      if (count <= most[blocks[i]]) continue;
      most[blocks[i]] = count;
      partner_blocks[i][blocks[i]] = blocks[1 - i];
    }
  }
}

std::vector<bool> heaviest_increasing(const std::vector<int>& values,
                                      const std::vector<int>& weights) {
  struct Chain {
    int64_t weight = 0;
    ptrdiff_t last = -1;
  };
  std::map<int, Chain> best;  // By the last value. A later one is heavier.
  std::vector<ptrdiff_t> previous(values.size());
  for (ptrdiff_t i = 0; i < std::ssize(values); ++i) {
    auto next = best.lower_bound(values[i]);
    const Chain before = next == best.begin() ? Chain() : std::prev(next)->second;
    const Chain own = {before.weight + weights[i], i};
    previous[i] = before.last;
    while (next != best.end() && next->second.weight <= own.weight) next = best.erase(next);
    best.emplace_hint(next, values[i], own);
  }
  std::vector<bool> chosen(values.size());
  for (ptrdiff_t i = best.empty() ? -1 : best.rbegin()->second.last; i >= 0; i = previous[i])
    chosen[i] = true;
  return chosen;
}

void list_moves(const Both<const ExplainedRun*>& runs, const Placements& placements,
                Difference& difference) {
  difference.shared_instructions = std::ssize(placements.pairs);
  difference.moved = count_moved(placements.pairs);
  for (size_t i = 0; i < 2; ++i)
    difference.own_instructions[i] = std::ssize(placements.unpaired[i]);
  for (const Both<Placement>& pair : placements.pairs)
    difference.changed_block += placements.in_same_block(pair) ? 0 : 1;
  if (difference.moved + difference.changed_block == 0) return;

  // Rank the moves: a longer distance to the first use costs registers, and waits cost cycles.
  const std::string cause = difference.parts.empty() ? "" : difference.parts.front().cause.key;
  const bool by_registers = cause == "waves" || cause == "spills";
  const double toward_slower = runs[1]->result().cycles < runs[0]->result().cycles ? -1 : 1;
  std::vector<std::pair<Both<double>, Difference::Move>> weighed;
  for (const Both<Placement>& pair : placements.pairs) {
    if (pair[0].position == pair[1].position && pair[0].distance == pair[1].distance &&
        placements.in_same_block(pair))
      continue;
    const Kernel& kernel = runs[1]->kernel();
    Difference::Move move = {site_of(kernel, pair[1].id)};
    Both<double> awaited_cycles;
    for (size_t i = 0; i < 2; ++i) {
      const Simulation& run = runs[i]->simulation();
      move.position[i] = pair[i].position;
      move.distance[i] = pair[i].distance;
      move.awaited[i] = double(runs[i]->costs()[pair[i].id].caused) / double(run.wave_cycles);
      awaited_cycles[i] = move.awaited[i] * double(run.cycles);
    }
    const double trips = runs[1]->profile().visits[pair[1].block];
    const double longer = pair[1].distance - pair[0].distance;
    const Both<double> weight =
        by_registers ? Both<double>{toward_slower * longer, trips}
                     : Both<double>{toward_slower * (awaited_cycles[1] - awaited_cycles[0]),
                                    -toward_slower * longer * trips};
    weighed.emplace_back(weight, std::move(move));
  }
  std::ranges::stable_sort(weighed, std::greater(), [](const auto& each) { return each.first; });
  for (auto& [weight, move] : weighed) difference.moves.push_back(std::move(move));
}

std::vector<Both<int>> pair_loops(const Placements& placements,
                                  const Both<const ExplainedRun*>& runs) {
  const auto holds = [](const LoopFacts& loop, const Placement& placement) {
    return std::ranges::count(loop.blocks, placement.block) > 0;
  };
  const std::vector<LoopFacts>& of_b = runs[1]->hot_loops();
  std::vector<int> left(of_b.size());
  std::iota(left.begin(), left.end(), 0);
  std::vector<Both<int>> loops;
  for (const LoopFacts& in_a : runs[0]->hot_loops()) {
    // Of the instructions that either loop holds, the share that both do.
    const auto overlap = [&](int in_b) {
      double both = 0;
      double either = 0;
      for (const Both<Placement>& pair : placements.pairs) {
        const int holders = int{holds(in_a, pair[0])} + int{holds(of_b[in_b], pair[1])};
        both += holders == 2 ? 1 : 0;
        either += holders > 0 ? 1 : 0;
      }
      return both / std::max(either, 1.0);
    };
    loops.push_back({static_cast<int>(loops.size()), -1});
    const auto best = std::ranges::max_element(left, {}, overlap);
    if (best == left.end() || overlap(*best) < 0.5) continue;
    loops.back()[1] = *best;
    left.erase(best);
  }
  for (const int in_b : left) loops.push_back({-1, in_b});
  return loops;
}

}  // namespace bench_sched
