#include "schedulers/motion/mover.h"

#include <algorithm>

namespace bench_sched {

CodeMover::CodeMover(const Kernel& input, std::vector<CodeMove> moves)
    : kernel_(with_moves(input, moves)),
      moves_(std::move(moves)),
      cfg_(input),
      masked_(std::ranges::any_of(
          input.instructions, [&](const Instruction& inst) { return reads_mask(input, inst); })),
      places_(kernel_.instructions.size()),
      writers_(kernel_.values.size()),
      readers_(kernel_.values.size()),
      pinned_(kernel_.values.size()),
      passed_(input.blocks.size()),
      live_(input.blocks.size()) {
  for (const BlockId block : cfg_.order()) {
    index_block(block);
    for (const InstId id : kernel_[block].instructions) index_operands(id);
  }
  find_obstacles(input);
}

void CodeMover::index_block(BlockId block) {
  uint32_t index = 0;
  for (const InstId id : kernel_[block].instructions) places_[id] = {block, index++};
  steps_ += index;
}

void CodeMover::index_operands(InstId id) {
  for_each_def(kernel_[id], [&](ValueId value) {
    writers_[value] = id;
    if (kernel_[value].constraint.kind != RegConstraint::Kind::None)
      housemates(value).push_back(value);
  });
  for_each_use(kernel_[id], [&](ValueId value) {
    std::vector<InstId>& list = readers_[value];
    if (!is_mask(kernel_, value) && (list.empty() || list.back() != id)) list.push_back(id);
  });
}

std::vector<ValueId>& CodeMover::housemates(ValueId value) {
  const auto [file, constraint] = kernel_[value];
  return homes_[uint64_t{constraint.unit} << 16 | uint64_t(file) << 8 | uint64_t(constraint.kind)];
}

CodePlace CodeMover::end_of(BlockId block) const {
  const size_t size = kernel_[block].instructions.size();
  return {block, static_cast<uint32_t>(size - (kernel_.terminator(block) != nullptr))};
}

std::vector<InstId> CodeMover::readers(InstId id) const {
  std::vector<InstId> all;
  for_each_def(kernel_[id], [&](ValueId value) {
    all.insert(all.end(), readers_[value].begin(), readers_[value].end());
  });
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::vector<CodePlace> CodeMover::uses(InstId id, const std::vector<InstId>& readers) const {
  std::vector<CodePlace> places;
  for (const InstId reader : readers) {
    const Instruction& inst = kernel_[reader];
    if (inst.opcode != Opcode::Phi) places.push_back(places_[reader]);
    for (size_t i = 0; inst.opcode == Opcode::Phi && i < inst.sources.size(); ++i) {
      if (inst.sources[i].is_values() && writers_[inst.sources[i].value()] == id)
        places.push_back(end_of(kernel_[places_[reader].block].predecessors[i]));
    }
  }
  return places;
}

bool CodeMover::dominates(CodePlace a, CodePlace b) const {
  if (a.block != b.block) return cfg_.dominates(a.block, b.block);
  return a.index <= b.index;
}

CodePlace CodeMover::common_dominator(const std::vector<CodePlace>& places) const {
  CodePlace common = places.front();
  for (const CodePlace place : places) {
    while (!cfg_.dominates(common.block, place.block))
      common = end_of(cfg_.immediate_dominator(common.block));
    if (common.block == place.block) common.index = std::min(common.index, place.index);
  }
  return common;
}

bool CodeMover::is_available(ValueId value, CodePlace place) const {
  const CodePlace written = places_[writers_[value]];
  return dominates({written.block, written.index + 1}, place);
}

// Walks back from the uses to the definition.
bool CodeMover::is_live(ValueId value, CodePlace place, InstId ignored, BlockId ignored_block) {
  ++steps_;
  if (readers_[value].empty() || !is_available(value, place)) return false;
  const BlockId home = places_[writers_[value]].block;
  ++live_stamp_;
  std::vector<BlockId> live_into;
  const auto is_needed_at = [&](CodePlace use) {
    if (use.block != home && std::exchange(live_[use.block], live_stamp_) != live_stamp_)
      live_into.push_back(use.block);
    return use.block == place.block && use.index >= place.index;
  };
  for (const InstId reader : readers_[value]) {
    const Instruction& inst = kernel_[reader];
    const BlockId block = places_[reader].block;
    if (inst.opcode != Opcode::Phi) {
      if (reader != ignored && block != ignored_block && is_needed_at(places_[reader])) return true;
      continue;
    }
    for (size_t i = 0; i < inst.sources.size(); ++i) {
      if (inst.sources[i] == value && is_needed_at({kernel_[block].predecessors[i], UINT32_MAX}))
        return true;
    }
  }
  while (!live_into.empty()) {
    const BlockId block = live_into.back();
    live_into.pop_back();
    ++steps_;
    for (const BlockId from : kernel_[block].predecessors) {
      if (is_needed_at({from, UINT32_MAX})) return true;
    }
  }
  return false;
}

const std::vector<BlockId>& CodeMover::blocks_between(BlockId upper, BlockId lower) {
  if (ends_ == std::pair(upper, lower)) return between_;
  ends_ = {upper, lower};
  between_.clear();
  ++passed_stamp_;
  for (size_t next = 0; lower != upper; lower = between_[next++]) {
    for (const BlockId from : kernel_[lower].predecessors) {
      if (from != upper && std::exchange(passed_[from], passed_stamp_) != passed_stamp_)
        between_.push_back(from);
    }
    if (next == between_.size()) break;
  }
  steps_ += std::ssize(between_);
  return between_;
}

InstId CodeMover::try_move(InstId id, CodePlace to, const std::vector<InstId>& readers) {
  const CodePlace from = places_[id];
  const bool copied = !readers.empty();
  if (!is_movable(id) || !is_open(to)) return {};
  if (to.block == from.block && (to.index == from.index || to.index == from.index + 1)) return {};
  const Way way = dominates(from, to) ? Way{from, to, true} : Way{to, from, false};
  if (!way.down && (copied || !dominates(to, from))) return {};

  const Instruction& inst = kernel_[id];
  const std::vector<InstId> served = copied ? readers : this->readers(id);
  bool legal = std::ranges::all_of(uses(id, served), [&](auto use) { return dominates(to, use); });
  for_each_use(inst, [&](ValueId it) { legal &= is_mask(kernel_, it) || is_available(it, to); });
  for (const InstId reader : readers) legal &= inst.accesses.empty() && can_read_copy(id, reader);
  return legal && can_pass(id, way, served, copied) ? commit(id, to, readers) : InstId();
}

InstId CodeMover::commit(InstId id, CodePlace to, const std::vector<InstId>& readers) {
  const BlockId from = places_[id].block;
  const std::vector<InstId>& code = kernel_[to.block].instructions;
  moves_.push_back({id, to.block, to.index < code.size() ? code[to.index] : InstId(), readers});
  const InstId placed = apply_move(kernel_, moves_.back(), from);
  if (placed != id) {
    places_.resize(kernel_.instructions.size());
    writers_.resize(kernel_.values.size());
    readers_.resize(kernel_.values.size());
    pinned_.resize(kernel_.values.size());
    steps_ += std::ssize(kernel_.values);
    index_operands(placed);
    for (const InstId reader : readers) {
      for_each_def(kernel_[id], [&](ValueId value) { std::erase(readers_[value], reader); });
      for_each_use(kernel_[reader], [&](ValueId value) {
        std::vector<InstId>& list = readers_[value];
        if (writers_[value] == placed && (list.empty() || list.back() != reader))
          list.push_back(reader);
      });
    }
  }
  index_block(from);
  index_block(to.block);
  return placed;
}

std::string describe_moves(const Kernel& input, absl::Span<const CodeMove> moves, size_t first) {
  const Cfg cfg(input);
  IndexVector<InstId, BlockId> blocks = find_blocks(input);
  std::pair<const char*, int> counts[] = {{"hoisted ", 0}, {"sank ", 0}, {"recomputed ", 0}};
  for (size_t i = 0; i < moves.size(); ++i) {
    const CodeMove& move = moves[i];
    const size_t kind = move.is_copy() ? 2 : cfg.dominates(blocks[move.inst], move.block);
    counts[kind].second += i >= first;
    blocks[move.is_copy() ? blocks.add({}) : move.inst] = move.block;
  }
  std::string text;
  for (const auto& [verb, count] : counts) {
    if (count == 0) continue;
    const char* noun = !text.empty() ? "" : count == 1 ? " instruction" : " instructions";
    absl::StrAppend(&text, text.empty() ? "" : ", ", verb, count, noun);
  }
  return text;
}

}  // namespace bench_sched
