// Instructions whose whole computation is the same are paired first. One changed instruction
// changes that for all that depend on it, so the pairs then spread along the data flow, to
// neighbours that are alike. Weaker likenesses come last, and each seeds another spread.
#include "bench/explain/pairing.h"

#include <absl/container/btree_map.h>

#include <array>
#include <deque>
#include <ranges>

#include "ir/analysis/cfg.h"
#include "support/hash.h"

namespace bench_sched {
namespace {

// One build's data flow, with the copies bypassed. Hashes of operands are summed, since compilers
// commute them.
class FlowGraph {
 public:
  struct Link {
    InstId inst;
    uint64_t word = 0;  // Which of the producer's results.
  };
  struct Node {
    uint64_t kind = 0;      // The operation.
    uint64_t label = 0;     // With its constants and offsets.
    uint64_t above = 0;     // With all that it depends on.
    uint64_t below = 0;     // The label, with all that depends on it.
    uint64_t nearby = 0;    // The label, with those of its producers and consumers.
    int depth = 0;          // Of loops.
    bool computes = false;  // It is no phi and no copy.
    std::vector<Link> producers;
    std::vector<Link> consumers;
  };

  explicit FlowGraph(const Kernel& kernel)
      : kernel_(kernel), nodes_(kernel.instructions.size()), origins_(kernel.values.size()) {
    const Cfg cfg(kernel);
    for (const BlockId block : cfg.order()) {
      for (const InstId id : kernel[block].instructions) {
        sequence_.push_back(id);
        nodes_[id].depth = cfg.depth(block);
        nodes_[id].computes = kernel[id].opcode != Opcode::Phi && !is_copy(kernel[id]);
        find_origins(id);
      }
    }
    for (const InstId id : sequence_) link(id);
    // What a back edge leads to is not hashed yet, and so counts only by its label.
    for (Node& node : nodes_) node.above = node.below = node.label;
    for (const InstId id : sequence_)
      nodes_[id].above = hash_of(id, &Node::producers, &Node::above);
    for (const InstId id : std::views::reverse(sequence_))
      nodes_[id].below = hash_of(id, &Node::consumers, &Node::below);
    for (const InstId id : sequence_) {
      nodes_[id].nearby = mix(hash_of(id, &Node::producers, &Node::label),
                              hash_of(id, &Node::consumers, &Node::label));
    }
  }

  const Node& operator[](InstId id) const { return nodes_[id]; }
  // In reverse postorder.
  const std::vector<InstId>& sequence() const { return sequence_; }

 private:
  // Where a value was computed. If it is a copy of a constant, only `word` is set, to a hash.
  using Origin = Link;

  bool is_copy(const Instruction& inst) const {
    if ((inst.opcode != Opcode::Mov && inst.opcode != Opcode::Copy) || inst.guarded() ||
        inst.results.size() != 1 || inst.sources.empty() || inst.sources[0].modified()) {
      return false;
    }
    const Operand& source = inst.sources[0];
    return inst.sources.size() == (reads_mask(kernel_, inst) ? 2 : 1) &&
           (!source.is_values() || source.values.size() == inst.results[0].values.size());
  }

  static uint64_t constant_hash(const Operand& operand) {
    return mix(operand.bits, static_cast<uint64_t>(operand.kind), operand.bank);
  }

  void find_origins(InstId id) {
    const Instruction& inst = kernel_[id];
    const bool copies = is_copy(inst);
    uint64_t word = 0;
    for_each_def(inst, [&](ValueId value) {
      if (copies) {
        const Operand& source = inst.sources[0];
        origins_[value] = source.is_values() ? origins_[source.values[word]]
                                             : Origin{{}, constant_hash(source) + word};
      } else if (inst.opcode != Opcode::Undef) {
        origins_[value] = {id, word};
      }
      ++word;
    });
  }

  void link(InstId id) {
    const Instruction& inst = kernel_[id];
    Node& node = nodes_[id];
    node.kind = mix(static_cast<uint64_t>(inst.opcode), static_cast<uint64_t>(inst.from),
                    static_cast<uint64_t>(inst.condition), inst.work);
    uint64_t constants = static_cast<uint64_t>(inst.type);
    for (const MemoryAccess& access : inst.accesses) {
      node.kind = mix(node.kind, static_cast<uint64_t>(access.space), access.size);
      constants = mix(constants, access.offset);
    }
    if (inst.semantics.valid()) {
      for (const Instruction& step : kernel_[inst.semantics].instructions)
        constants = mix(constants, static_cast<uint64_t>(step.opcode));
    }
    const auto read = [&](const Operand& operand) {
      if (!operand.is_values() && !operand.is_undef()) constants += constant_hash(operand);
      if (is_mask(kernel_, operand)) return;
      for (const ValueId value : operand.values) {
        const Origin origin = origins_[value];
        if (!origin.inst.valid()) {
          constants += origin.word;
          continue;
        }
        node.producers.push_back(origin);
        if (!is_copy(inst)) nodes_[origin.inst].consumers.push_back({id, origin.word});
      }
    };
    // An exit's sources, and the old values that are tied to results, come from the allocation.
    if (inst.opcode != Opcode::Exit) std::ranges::for_each(inst.sources, read);
    read(inst.guard);
    node.label = mix(node.kind, constants);
  }

  uint64_t hash_of(InstId id, std::vector<Link> Node::* links, uint64_t Node::* field) const {
    uint64_t sum = 0;
    for (const Link& link : nodes_[id].*links) sum += mix(nodes_[link.inst].*field, link.word);
    return mix(nodes_[id].label, sum);
  }

  const Kernel& kernel_;
  IndexVector<InstId, Node> nodes_;
  IndexVector<ValueId, Origin> origins_;
  std::vector<InstId> sequence_;
};

class Matcher {
 public:
  Matcher(const Kernel& a, const Kernel& b) : graphs_{FlowGraph(a), FlowGraph(b)} {
    partners_[0].resize(a.instructions.size());
    partners_[1].resize(b.instructions.size());
  }

  InstructionPairing run() && {
    const auto whole = [](const Node& node) { return mix(node.above, node.below); };
    everywhere(Ties::Leave, whole);
    everywhere(Ties::IfAsMany, [&](const Node& node) { return mix(whole(node), node.depth); });
    everywhere(Ties::Leave, [](const Node& node) { return node.above; });
    // The prologue and epilogue of a pipelined or peeled loop look just like its body.
    keep_to_loops_ = true;
    match_alike();
    // An unrolled loop has several of each instruction, and the first stands for them.
    Candidates in_loops;
    for (size_t side = 0; side < 2; ++side) {
      for (const InstId id : graphs_[side].sequence()) {
        if (graphs_[side][id].depth > 0 && graphs_[side][id].computes) in_loops[side].push_back(id);
      }
    }
    match(in_loops, Ties::InOrder, [&](size_t side, InstId id) {
      return mix(graphs_[side][id].label, graphs_[side][id].depth);
    });
    spread();
    keep_to_loops_ = false;
    for (const InstId id : graphs_[0].sequence()) {
      if (partners_[0][id].valid()) fresh_.push_back({id, partners_[0][id]});
    }
    match_alike();
    return {std::move(partners_[0]), std::move(partners_[1])};
  }

 private:
  using Node = FlowGraph::Node;
  using Candidates = std::array<std::vector<InstId>, 2>;
  // What becomes of several instructions with one key: they may be paired in their order.
  enum class Ties : uint8_t { Leave, IfAsMany, InOrder };

  template <typename Key>
  void everywhere(Ties ties, const Key& key) {
    match({graphs_[0].sequence(), graphs_[1].sequence()}, ties,
          [&](size_t side, InstId id) { return key(graphs_[side][id]); });
  }

  void match_alike() {
    everywhere(Ties::Leave, [](const Node& node) { return node.below; });
    spread();
    everywhere(Ties::InOrder, [](const Node& node) { return mix(node.above, node.depth); });
    spread();
    everywhere(Ties::IfAsMany, [](const Node& node) { return mix(node.nearby, node.depth); });
    spread();
    everywhere(Ties::IfAsMany, [](const Node& node) { return mix(node.label, node.depth); });
    spread();
    // What is left of an operation in both builds, in like amounts, has only other constants.
    everywhere(Ties::IfAsMany, [](const Node& node) { return mix(node.kind, node.depth); });
    spread();
  }

  template <typename Key>
  void match(const Candidates& candidates, Ties ties, const Key& key) {
    absl::btree_map<uint64_t, Candidates> alike;
    for (size_t side = 0; side < 2; ++side) {
      for (const InstId id : candidates[side]) {
        const uint64_t in_loop = keep_to_loops_ && graphs_[side][id].depth > 0 ? 1 : 0;
        if (!partners_[side][id].valid()) alike[key(side, id) + in_loop][side].push_back(id);
      }
    }
    for (const auto& [hash, ids] : alike) {
      if (ties != Ties::InOrder && ids[0].size() != ids[1].size()) continue;
      if (ties == Ties::Leave && ids[0].size() > 1) continue;
      for (size_t i = 0; i < std::min(ids[0].size(), ids[1].size()); ++i) {
        partners_[0][ids[0][i]] = ids[1][i];
        partners_[1][ids[1][i]] = ids[0][i];
        fresh_.push_back({ids[0][i], ids[1][i]});
      }
    }
  }

  // A hash of the producers that have partners, which is the same from either side.
  uint64_t paired_producers(size_t side, InstId id) const {
    uint64_t sum = 0;
    for (const auto& [producer, word] : graphs_[side][id].producers) {
      const InstId partner = partners_[side][producer];
      if (partner.valid()) sum += mix((side == 0 ? producer : partner).index, word);
    }
    return sum;
  }

  void spread() {
    for (; !fresh_.empty(); fresh_.pop_front()) {
      for (const auto links : {&Node::producers, &Node::consumers}) {
        Candidates near;
        for (size_t side = 0; side < 2; ++side) {
          for (const FlowGraph::Link& link : graphs_[side][fresh_.front()[side]].*links) {
            if (!partners_[side][link.inst].valid()) near[side].push_back(link.inst);
          }
          std::ranges::sort(near[side]);
          near[side].erase(std::ranges::unique(near[side]).begin(), near[side].end());
        }
        if (near[0].empty() || near[1].empty()) continue;
        for (const auto field : {&Node::label, &Node::kind}) {
          match(near, Ties::Leave, [&](size_t side, InstId id) {
            return mix(graphs_[side][id].*field, paired_producers(side, id));
          });
          match(near, Ties::Leave,
                [&](size_t side, InstId id) { return graphs_[side][id].*field; });
        }
      }
    }
  }

  const std::array<FlowGraph, 2> graphs_;
  std::array<IndexVector<InstId, InstId>, 2> partners_;
  std::deque<std::array<InstId, 2>> fresh_;  // The pairs that have not spread yet.
  bool keep_to_loops_ = false;  // What is in a loop may have only a partner that is in one too.
};

}  // namespace

InstructionPairing pair_instructions(const Kernel& a, const Kernel& b) {
  if (&a != &b && a.instructions != b.instructions) return Matcher(a, b).run();
  InstructionPairing same;
  for (const InstId id : a.instructions.ids()) same.in_b.push_back(id);
  same.in_a = same.in_b;
  return same;
}

}  // namespace bench_sched
