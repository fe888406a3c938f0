#include "schedulers/search/block_moves.h"

#include <algorithm>
#include <queue>
#include <ranges>

#include "schedulers/dag/list_scheduler.h"
#include "schedulers/motion/relief.h"

namespace bench_sched {
namespace {

// The most instructions that go along with a load or with its reader.
constexpr size_t kLargestCone = 24;

// A nearby dominator that takes code, and is in no loop that `block` is not in.
std::optional<CodePlace> draw_place_above(const CodeMover& mover, BlockId block, Random& random) {
  const Cfg& cfg = mover.cfg();
  std::optional<CodePlace> place;
  for (BlockId at = cfg.immediate_dominator(block); at.valid(); at = cfg.immediate_dominator(at)) {
    if (cfg.loop_of(at).valid() && !cfg.contains(cfg.loop_of(at), block)) continue;
    const auto open = mover.open_place(mover.end_of(at), /*downwards=*/false);
    if (!open) continue;
    place = open;
    if (random.percent(50)) break;
  }
  return place;
}

// Hoists the sources that are not yet there first. What has moved stays, even if `id` cannot.
bool hoist_with_sources(CodeMover& mover, InstId id, CodePlace& place, size_t& room) {
  if (room == 0 || !mover.is_movable(id)) return false;
  --room;
  std::vector<ValueId> sources;
  for_each_use(mover.kernel()[id], [&](ValueId value) {
    if (!is_mask(mover.kernel(), value)) sources.push_back(value);
  });
  for (const ValueId value : sources) {
    if (!mover.is_available(value, place) &&
        !hoist_with_sources(mover, mover.writer(value), place, room))
      return false;
  }
  if (!mover.try_move(id, place).valid()) return false;
  ++place.index;
  return true;
}

// The last open place in another block that dominates all uses, where `accept` holds.
template <typename Accept>
bool sink_to_uses(CodeMover& mover, InstId id, const Accept& accept) {
  const std::vector<CodePlace> uses = mover.uses(id, mover.readers(id));
  if (uses.empty() || !mover.is_movable(id)) return false;
  for (CodePlace place = mover.common_dominator(uses); place.block != mover.place_of(id).block;
       place = mover.end_of(mover.cfg().immediate_dominator(place.block))) {
    const auto open = accept(place.block) ? mover.open_place(place, false) : std::nullopt;
    if (open) return mover.try_move(id, *open).valid();
  }
  return false;
}

bool sink_with_readers(CodeMover& mover, InstId id, size_t& room) {
  if (room == 0 || !mover.is_movable(id)) return false;
  --room;
  const BlockId from = mover.place_of(id).block;
  for (const InstId reader : mover.readers(id)) {
    if (mover.place_of(reader).block == from && mover.kernel()[reader].opcode != Opcode::Phi &&
        !sink_with_readers(mover, reader, room))
      return false;
  }
  const Cfg& cfg = mover.cfg();
  return sink_to_uses(mover, id, [&](BlockId to) { return cfg.depth(to) <= cfg.depth(from); });
}

}  // namespace

void draw_relief(CodeMover& mover, BlockId block, int limit, Random& random) {
  const uint32_t kinds = random.between(1, 7);
  constexpr uint32_t kPercents[] = {100, 100, 60, 25};
  relieve_crowded_blocks(mover, {.limit = limit,
                                 .sink = (kinds & 1) != 0,
                                 .hoist = (kinds & 2) != 0,
                                 .recompute = (kinds & 4) != 0,
                                 .into_loops = random.percent(50),
                                 .loads = random.percent(70),
                                 .depth = random.between(0, 4),
                                 .copies = 1 << random.between(1, 5),
                                 .shares = random.percent(60),
                                 .rounds = random.between(1, 2),
                                 .only = block,
                                 .percent = kPercents[random.below(std::size(kPercents))],
                                 .seed = random.next()});
}

void draw_longer_wait(CodeMover& mover, const StallSite& stall, Random& random) {
  size_t room = kLargestCone;
  if (!stall.awaited.valid() || random.percent(30)) {
    sink_with_readers(mover, stall.waiter, room);
    return;
  }
  const CodePlace from = mover.place_of(stall.awaited);
  std::optional<CodePlace> place = draw_place_above(mover, from.block, random);
  if (!place) return;
  // The loads before it would otherwise be waited for in its stead.
  std::vector<InstId> loads = {stall.awaited};
  if (random.percent(50)) {
    loads = mover.kernel()[from.block].instructions;
    std::erase_if(loads, [&](InstId id) { return mover.kernel()[id].accesses.empty(); });
  }
  for (const InstId id : loads) {
    room = kLargestCone;
    if (!hoist_with_sources(mover, id, *place, room)) return;
  }
}

void draw_rarer_blocks(CodeMover& mover, BlockId block, const IndexVector<BlockId, double>& visits,
                       Random& random) {
  const auto is_rarer = [&](BlockId other) { return visits[other] < 0.9 * visits[block]; };
  const std::vector<InstId> code = mover.kernel()[block].instructions;
  const uint32_t percent = random.percent(60) ? 100 : 50;
  if (random.percent(50)) {
    for (const InstId id : std::views::reverse(code)) {
      if (random.percent(percent)) sink_to_uses(mover, id, is_rarer);
    }
    return;
  }
  const Cfg& cfg = mover.cfg();
  if (!cfg.loop_of(block).valid()) return;
  std::optional<CodePlace> place =
      draw_place_above(mover, cfg.loops()[cfg.loop_of(block)].header, random);
  if (!place || !is_rarer(place->block)) return;
  for (const InstId id : code) {
    if (random.percent(percent)) place->index += mover.try_move(id, *place).valid();
  }
}

std::vector<NodeId> nearest_order(const DependenceGraph& graph, const std::vector<InstId>& wanted) {
  absl::flat_hash_map<InstId, int64_t> positions;
  for (const InstId id : wanted) positions.try_emplace(id, positions.size());
  // A newcomer goes just before its first reader; without one, as early as it can.
  IndexVector<NodeId, int64_t> turns(graph.size(), -1);
  for (size_t index = graph.size(); index-- > 0;) {
    const NodeId node(index);
    if (const auto found = positions.find(graph.nodes()[node].front()); found != positions.end()) {
      turns[node] = found->second;
      continue;
    }
    for (const Edge& edge : graph.successors(node)) {
      if (turns[edge.node] >= 0 && (turns[node] < 0 || turns[edge.node] < turns[node]))
        turns[node] = turns[edge.node];
    }
  }
  using Entry = std::pair<int64_t, NodeId>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  IndexVector<NodeId, size_t> waiting(graph.size());
  for (const NodeId node : graph.nodes().ids()) {
    waiting[node] = graph.predecessors(node).size();
    if (waiting[node] == 0) ready.emplace(turns[node], node);
  }
  std::vector<NodeId> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const Edge& edge : graph.successors(order.back())) {
      if (--waiting[edge.node] == 0) ready.emplace(turns[edge.node], edge.node);
    }
  }
  return order;
}

absl::StatusOr<Schedule> carry_over(const Schedule& from, const Kernel& kernel,
                                    const CodeMover& mover, const Target& target) {
  const Kernel& moved = mover.kernel();
  Schedule schedule = from;
  schedule.moves = mover.moves();
  for (const BlockId block : moved.blocks.ids()) {
    if (moved[block].instructions == kernel[block].instructions) continue;
    ASSIGN_OR_RETURN(const DependenceGraph graph,
                     DependenceGraph::build(moved, target, sched_region(moved, block),
                                            {.is_barrier = no_barriers}));
    schedule.order[block] = block_order(graph, block, nearest_order(graph, from.order[block]));
  }
  return schedule;
}

}  // namespace bench_sched
