#include "schedulers/motion/relief.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "ir/analysis/liveness.h"
#include "schedulers/motion/min_cut.h"
#include "support/hash.h"

namespace bench_sched {
namespace {

// Registers are counted in parts, so that shares of one are whole numbers.
constexpr int kPartsOfRegister = 240;
// About a second. Only kernels of many thousands of blocks need more.
constexpr int64_t kMostReliefSteps = 200'000'000;

bool is_lane_register(RegFile file) {
  return file == RegFile::Vector || file == RegFile::Accumulator;
}

class Relief {
 public:
  Relief(CodeMover& mover, const ReliefOptions& options)
      : mover_(mover),
        kernel_(mover.kernel()),
        cfg_(mover.cfg()),
        options_(options),
        random_(options.seed) {}

  void run() {
    for (int round = 0; round < options_.rounds; ++round) {
      const size_t before = mover_.moves().size();
      if (options_.hoist && find_crowded()) hoist_all();
      if ((options_.sink || options_.recompute) && find_crowded()) sink_all();
      if (mover_.moves().size() == before) break;
    }
  }

 private:
  bool find_crowded() {
    excess_.clear();
    const IndexVector<BlockId, int> peaks = find_block_peaks(kernel_);
    for (const BlockId block : peaks.ids()) {
      const bool counts = !options_.only.valid() || block == options_.only;
      excess_.push_back(counts ? (peaks[block] - options_.limit) * kPartsOfRegister : 0);
    }
    return std::ranges::max(excess_) > 0;
  }

  bool goes_on() {
    return mover_.steps() + cut_steps_ < kMostReliefSteps && random_.percent(options_.percent);
  }

  // Hoisting goes down the kernel and sinking up, so that a move frees the next of its chain.
  void hoist_all() {
    for (const BlockId from : cfg_.order()) {
      for (const BlockId to : hoisting_targets(from)) {
        if (goes_on() && passes_crowd(to, from)) hoist(from, to);
      }
    }
  }

  void sink_all() {
    for (const BlockId block : std::views::reverse(cfg_.order())) {
      const std::vector<InstId> code = kernel_[block].instructions;
      for (const InstId id : std::views::reverse(code)) {
        if (may_move(id) && result_parts(id) >= kPartsOfRegister && goes_on()) sink(id);
      }
    }
  }

  bool may_move(InstId id) const {
    return (options_.loads || kernel_[id].accesses.empty()) && mover_.is_movable(id);
  }

  bool is_cheap(InstId id) const {
    switch (info(kernel_[id].opcode).timing) {
      case TimingClass::Int:
      case TimingClass::IMad:
      case TimingClass::Float:
      case TimingClass::Half:
      case TimingClass::Conversion:
      case TimingClass::IntToFloat:
      case TimingClass::Scalar: return true;
      default: return false;
    }
  }

  // Uniform registers and predicates are less scarce, but spill to lane registers in the end.
  int parts(ValueId value) const {
    switch (const RegFile file = kernel_[value].file) {
      case RegFile::State: return 0;
      case RegFile::Predicate: return kPartsOfRegister / 2;
      default: return is_lane_register(file) ? kPartsOfRegister : kPartsOfRegister / 24;
    }
  }

  int result_parts(InstId id) const {
    int sum = 0;
    for_each_def(kernel_[id], [&](ValueId value) {
      if (!mover_.readers(value).empty()) sum += parts(value);
    });
    return sum;
  }

  std::vector<ValueId> sources_of(InstId id) const {
    std::vector<ValueId> sources;
    for_each_use(kernel_[id], [&](ValueId value) {
      if (parts(value) > 0 && std::ranges::count(sources, value) == 0) sources.push_back(value);
    });
    return sources;
  }

  bool passes_crowd(BlockId upper, BlockId lower) {
    return excess_[upper] > 0 || excess_[lower] > 0 ||
           std::ranges::any_of(mover_.blocks_between(upper, lower),
                               [&](BlockId block) { return excess_[block] > 0; });
  }

  // The ends of a move may not gain, so they wait for the next count.
  void credit(BlockId upper, BlockId lower, int gain) {
    for (const BlockId block : mover_.blocks_between(upper, lower)) excess_[block] -= gain;
  }

  // The last open place that dominates the uses, and is in no loop that `id` is not in.
  std::optional<CodePlace> place_above(InstId id, const std::vector<CodePlace>& uses,
                                       bool into_loops) const {
    const BlockId from = mover_.place_of(id).block;
    for (CodePlace place = mover_.common_dominator(uses); place.block != from;
         place = mover_.end_of(cfg_.immediate_dominator(place.block))) {
      const LoopId loop = cfg_.loop_of(place.block);
      if (!into_loops && loop.valid() && !cfg_.contains(loop, from)) continue;
      if (const auto open = mover_.open_place(place, /*downwards=*/false)) return open;
    }
    return std::nullopt;
  }

  // What it costs to keep the sources of `id` alive until `place`, where those that cost less to
  // compute there are brought along.
  int cost_of_sources(InstId id, CodePlace place, int depth) {
    int cost = 0;
    for (const ValueId value : sources_of(id)) {
      if (mover_.is_live(value, place, id)) continue;
      cost += std::min(cost_of_keeping(value), cost_of_bringing(value, id, place, depth));
    }
    return cost;
  }

  int cost_of_keeping(ValueId value) const {
    if (!options_.shares) return parts(value);
    const auto sharers = std::ranges::count_if(mover_.readers(value), [&](InstId reader) {
      return may_move(reader) && !is_read_in_own_block(reader);
    });
    return parts(value) / std::clamp<int>(sharers, 1, 4);
  }

  bool is_read_in_own_block(InstId id) const {
    return std::ranges::any_of(mover_.readers(id), [&](InstId reader) {
      return mover_.place_of(reader).block == mover_.place_of(id).block;
    });
  }

  int cost_of_bringing(ValueId value, InstId reader, CodePlace place, int depth) {
    const InstId writer = mover_.writer(value);
    if (depth == 0 || !may_move(writer) || mover_.place_of(writer).block == place.block)
      return INT32_MAX;
    const bool copies = options_.recompute && is_cheap(writer);
    if (!copies && (!options_.sink || !kernel_[writer].accesses.empty() ||
                    mover_.readers(writer) != std::vector{reader}))
      return INT32_MAX;
    return cost_of_sources(writer, place, depth - 1);
  }

  // Moves or copies `id` for its readers, and then the sources that are better computed than kept.
  bool bring(InstId id, CodePlace place, const std::vector<InstId>& readers, int depth) {
    const bool all = readers == mover_.readers(id);
    if (!all && (!options_.recompute || !is_cheap(id))) return false;
    const InstId placed = mover_.try_move(id, place, all ? std::vector<InstId>() : readers);
    if (!placed.valid()) return false;
    for (const ValueId value : sources_of(placed)) {
      const CodePlace here = mover_.place_of(placed);
      // An earlier source may have brought this one.
      if (std::ranges::count(mover_.readers(value), placed) == 0) continue;
      if (!mover_.is_live(value, here, placed) &&
          cost_of_bringing(value, placed, here, depth) < cost_of_keeping(value))
        bring(mover_.writer(value), here, {placed}, depth - 1);
    }
    return true;
  }

  void sink(InstId id) {
    const BlockId from = mover_.place_of(id).block;
    const std::vector<InstId> readers = mover_.readers(id);
    const bool into_loops = options_.into_loops && is_cheap(id);
    const auto place = place_above(id, mover_.uses(id, readers), into_loops);
    if (options_.sink && place && passes_crowd(from, place->block)) {
      const int gain = result_parts(id) - cost_of_sources(id, *place, options_.depth);
      if (gain > 0 && bring(id, *place, readers, options_.depth)) credit(from, place->block, gain);
    }
    if (options_.recompute && is_cheap(id)) recompute(id);
  }

  // The value dies early only if every reader beyond a crowded block gets a copy.
  void recompute(InstId id) {
    const BlockId from = mover_.place_of(id).block;
    std::map<uint32_t, std::vector<InstId>> groups;  // By the position of their block.
    for (const InstId reader : mover_.readers(id)) {
      const BlockId block = mover_.place_of(reader).block;
      if (kernel_[reader].opcode == Opcode::Phi) return;
      if (block != from) groups[cfg_.position(block)].push_back(reader);
    }
    if (std::ssize(groups) > options_.copies) return;
    std::erase_if(groups,
                  [&](const auto& it) { return !passes_crowd(from, cfg_.order()[it.first]); });
    const auto place_for = [&](const std::vector<InstId>& group) {
      return place_above(id, mover_.uses(id, group), options_.into_loops);
    };
    int gain = INT32_MAX;
    for (const auto& [position, group] : groups) {
      const std::optional<CodePlace> place = place_for(group);
      if (!place) return;
      gain = std::min(gain, result_parts(id) - cost_of_sources(id, *place, options_.depth));
    }
    if (groups.empty() || gain <= 0) return;
    for (const auto& [position, group] : std::views::reverse(groups)) {
      const std::optional<CodePlace> place = place_for(group);
      if (!place || !bring(id, *place, group, options_.depth)) return;
    }
    credit(from, cfg_.order()[groups.rbegin()->first], gain);
  }

  // The dominators at whose end a source of the block has just been written, or read by another.
  std::vector<BlockId> hoisting_targets(BlockId from) const {
    std::vector<uint32_t> positions;
    for (const InstId id : kernel_[from].instructions) {
      if (!may_move(id)) continue;
      for (const ValueId value : sources_of(id)) {
        if (!is_lane_register(kernel_[value].file)) continue;
        BlockId last = mover_.place_of(mover_.writer(value)).block;
        for (const InstId reader : mover_.readers(value)) {
          const BlockId block = mover_.place_of(reader).block;
          if (block != from && cfg_.position(block) > cfg_.position(last)) last = block;
        }
        if (cfg_.position(last) < cfg_.position(from)) positions.push_back(cfg_.position(last));
      }
    }
    std::ranges::sort(positions);

    // For each of those, the first dominator from there on that takes code.
    std::vector<BlockId> targets;
    BlockId open;
    for (BlockId block = cfg_.immediate_dominator(from); !positions.empty();
         block = cfg_.immediate_dominator(block)) {
      while (!positions.empty() && (!block.valid() || cfg_.position(block) < positions.back())) {
        if (open.valid() && (targets.empty() || targets.back() != open)) targets.push_back(open);
        positions.pop_back();
      }
      if (!block.valid()) break;
      const LoopId loop = cfg_.loop_of(block);
      if ((!loop.valid() || cfg_.contains(loop, from)) && last_open_place(block)) open = block;
    }
    std::ranges::reverse(targets);
    return targets;
  }

  std::optional<CodePlace> last_open_place(BlockId block) const {
    return mover_.open_place(mover_.end_of(block), /*downwards=*/false);
  }

  // Hoists those instructions of a block that leave the fewest registers live on the way. That is a
  // minimum cut of their dataflow, in which a value is paid for once if any of its readers stays.
  void hoist(BlockId from, BlockId to) {
    std::optional<CodePlace> place = last_open_place(to);
    if (!place) return;
    FlowNetwork network;
    std::vector<InstId> candidates;
    absl::flat_hash_map<InstId, uint32_t> nodes;
    for (const InstId id : kernel_[from].instructions) {
      const std::vector<ValueId> sources = sources_of(id);
      const auto can_be_there = [&](ValueId value) {
        return nodes.contains(mover_.writer(value)) || mover_.is_available(value, *place);
      };
      ++cut_steps_;
      if (!may_move(id) || !std::ranges::all_of(sources, can_be_there) ||
          !mover_.could_hoist(id, *place))
        continue;
      nodes[id] = network.add_node();
      candidates.push_back(id);
    }

    const auto add_value = [&](uint32_t writer, ValueId value) {
      const uint32_t node = network.add_node();
      network.add_arc(writer, node, parts(value));
      for (const InstId reader : mover_.readers(value)) {
        if (writer == FlowNetwork::kSource && mover_.place_of(reader).block != from) continue;
        const auto found = nodes.find(reader);
        network.add_arc(node, found == nodes.end() ? FlowNetwork::kSink : found->second,
                        FlowNetwork::kUnlimited);
      }
    };
    int before = 0;
    absl::flat_hash_set<ValueId> seen;
    for (const InstId id : candidates) {
      for_each_def(kernel_[id], [&](ValueId value) { add_value(nodes[id], value); });
      for (const ValueId value : sources_of(id)) {
        if (const auto writer = nodes.find(mover_.writer(value)); writer != nodes.end()) {
          network.add_arc(nodes[id], writer->second, FlowNetwork::kUnlimited);
        } else if (seen.insert(value).second && lives_only_for(value, from, *place)) {
          add_value(FlowNetwork::kSource, value);
          before += parts(value);
        }
      }
    }
    const int gain = before - network.cut();
    cut_steps_ += network.steps();
    if (gain <= kPartsOfRegister / 2) return;
    for (const InstId id : candidates) {
      if (network.is_on_source_side(nodes[id])) place->index += mover_.try_move(id, *place).valid();
    }
    credit(to, from, gain);
  }

  // Whether the value would be dead at `place` if its readers in `block` were above it.
  bool lives_only_for(ValueId value, BlockId block, CodePlace place) {
    const LoopId loop = cfg_.loop_of(place.block);
    return (!loop.valid() || cfg_.contains(loop, mover_.place_of(mover_.writer(value)).block)) &&
           !mover_.is_live(value, place, {}, block);
  }

  CodeMover& mover_;
  const Kernel& kernel_;
  const Cfg& cfg_;
  const ReliefOptions& options_;
  Random random_;
  int64_t cut_steps_ = 0;
  IndexVector<BlockId, int> excess_;  // Over the limit, in parts; an estimate within a sweep.
};

}  // namespace

IndexVector<BlockId, int> find_block_peaks(const Kernel& kernel) {
  const Liveness liveness = find_liveness(kernel);
  IndexVector<BlockId, int> peaks(kernel.blocks.size());
  IndexVector<ValueId, BlockId> live_in(kernel.values.size());  // The block being walked, if live.
  for (const BlockId block : kernel.blocks.ids()) {
    int live = 0;
    const auto use = [&](ValueId value) {
      live += std::exchange(live_in[value], block) != block && is_lane_register(kernel[value].file);
    };
    const auto define = [&](ValueId value) {
      live -= std::exchange(live_in[value], {}) == block && is_lane_register(kernel[value].file);
    };
    std::ranges::for_each(liveness.live_out[block], use);
    peaks[block] = live;
    for (const InstId id : std::views::reverse(kernel[block].instructions)) {
      if (kernel[id].opcode == Opcode::Phi) break;
      for_each_def(kernel[id], define);
      for_each_use(kernel[id], use);
      peaks[block] = std::max(peaks[block], live);
    }
  }
  return peaks;
}

void relieve_crowded_blocks(CodeMover& mover, const ReliefOptions& options) {
  Relief(mover, options).run();
}

}  // namespace bench_sched
