#include "transforms/passes/modulo/loop_body.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ir/analysis/trip_count.h"
#include "ir/async.h"
#include "ir/eval/evaluate.h"
#include "transforms/edges.h"
#include "transforms/loop_copy.h"

namespace bench_sched::modulo {
namespace {

// Whether we know all that orders the instruction against those of other iterations.
bool can_overlap(const Instruction& inst) {
  if (inst.bundled_with_pred || inst.sched_barrier_mask != 0 || inst.scope != BarrierScope::Group)
    return false;
  if (inst.opcode == Opcode::AsyncCopy || inst.opcode == Opcode::BulkCopy ||
      uses_mbarrier(inst.opcode)) {
    return false;
  }
  return inst.effect() != Effect::Ordered || inst.opcode == Opcode::Barrier ||
         inst.opcode == Opcode::Fence || inst.opcode == Opcode::WaveSync;
}

// A predicate for the lanes that pass somewhere is undefined if all do.
class Straightener {
 public:
  Straightener(Kernel& kernel, const KernelFacts& facts, LoopId loop, const Origins& kept)
      : kernel_(kernel), facts_(facts), cfg_(facts.cfg), kept_(kept), body_{.loop = loop} {}

  absl::StatusOr<LoopBody> run(int64_t most_conditional) {
    ASSIGN_OR_RETURN(body_.exiting, find_exiting_block(kernel_, cfg_, body_.loop));
    const absl::Span<const BlockId> blocks = blocks_of(cfg_, body_.loop);
    for (const BlockId block : blocks) RETURN_IF_ERROR(add_block(block));
    if (conditional_ > most_conditional) {
      return error("its branches skip ", conditional_, " instructions, more than max_conditional, ",
                   most_conditional);
    }
    RETURN_IF_ERROR(add_carried(blocks.front()));
    RETURN_IF_ERROR(check_exit());
    return std::move(body_);
  }

 private:
  bool is_inside(BlockId block) const { return cfg_.contains(body_.loop, block); }

  Operand emit(Opcode opcode, RegFile file, std::vector<Operand> sources) {
    const ValueId result = kernel_.add_value(file);
    const Instruction& place = *kernel_.terminator(body_.exiting);
    body_.code.push_back({.opcode = opcode,
                          .results = {result},
                          .sources = std::move(sources),
                          .line = place.line,
                          .source_line = place.source_line});
    return result;
  }

  Operand both(const Operand& a, const Operand& b) {
    if (a.is_undef() || b.is_undef()) return a.is_undef() ? b : a;
    return emit(Opcode::And, RegFile::Predicate, {a, b});
  }

  Operand lanes_on_edge(BlockId from, BlockId to) {
    const std::vector<BlockId>& next = kernel_[from].successors;
    if (next.size() == 1 || from == body_.exiting) return lanes_[from];
    const auto [entry, fresh] = edges_.try_emplace({from, to});
    if (fresh) {
      const Operand& test = kernel_.terminator(from)->sources[0];
      entry->second = both(lanes_[from], to == next[0] ? test : test.inverted());
    }
    return entry->second;
  }

  // Whether no path from the block's immediate dominator goes round it.
  bool follows_dominator(BlockId block) const {
    const uint32_t end = cfg_.position(block);
    for (uint32_t at = cfg_.position(cfg_.immediate_dominator(block)); at < end; ++at) {
      for (const BlockId next : kernel_[cfg_.order()[at]].successors) {
        if (is_inside(next) && (cfg_.position(next) > end || cfg_.position(next) <= at))
          return false;
      }
    }
    return true;
  }

  Operand lanes_in(BlockId block) {
    if (cfg_.is_header(block) || block == body_.exiting) return {};
    if (follows_dominator(block)) return lanes_[cfg_.immediate_dominator(block)];
    Operand lanes;
    for (const BlockId from : kernel_[block].predecessors) {
      const Operand edge = lanes_on_edge(from, block);
      if (edge.is_undef()) return {};
      lanes = lanes.is_undef() ? edge : emit(Opcode::Or, RegFile::Predicate, {lanes, edge});
    }
    return lanes;
  }

  // What a phi gives to the lanes that come from inside the loop.
  absl::StatusOr<Operand> choose(const Instruction& phi, BlockId block) {
    const ValueId result = phi.results[0].value();
    const RegFile file = kernel_[result].file;
    Operand chosen;
    for (size_t i = 0; i < phi.sources.size(); ++i) {
      const BlockId from = kernel_[block].predecessors[i];
      const Operand& source = phi.sources[i];
      if (!is_inside(from) || source.is_undef() || source == chosen) continue;
      if (chosen.is_undef()) {
        chosen = source;
        continue;
      }
      // A select passes on that its condition was guessed, and a phi does not. So a loop might
      // get a cap that it did not have.
      if (facts_.steers[result]) return error("its branches choose an address or another branch");
      if (is_uniform(file)) return error("its branches choose a uniform value");
      if (!source.is_values() && !chosen.is_values()) chosen = emit(Opcode::Mov, file, {chosen});
      const Operand lanes = lanes_on_edge(from, block);
      chosen = emit(Opcode::Select, file, {lanes, source, chosen});
    }
    return chosen;
  }

  // Gives a word a register of the file.
  ValueId in_register(const Operand& word, RegFile file) {
    if (word.is_values() && kernel_[word.value()].file == file) return word.value();
    return (word.is_undef() ? emit(Opcode::Undef, file, {}) : emit(Opcode::Mov, file, {word}))
        .value();
  }

  absl::Status add_join(const Instruction& phi, BlockId block) {
    const size_t before = body_.code.size();
    ASSIGN_OR_RETURN(const Operand chosen, choose(phi, block));
    const RegFile file = kernel_[phi.results[0].value()].file;
    if (body_.code.size() == before) emit(Opcode::Mov, file, {chosen});
    body_.code.back().results = phi.results;
    return absl::OkStatus();
  }

  absl::Status add_terminator(const Instruction& inst, BlockId block) {
    const std::vector<BlockId>& next = kernel_[block].successors;
    if (next.size() == 1) {
      body_.jumps |= cfg_.is_header(next[0]);
      return absl::OkStatus();
    }
    if (inst.opcode != Opcode::Branch) return error("it has a switch");
    if (inst.sources.empty() || !inst.sources[0].is_values())
      return error("one of its branches tests a constant");
    if (block != body_.exiting) {
      ++body_.flattened;
      if (inst.semantics.valid()) return error("it has branches, and machine code has no guards");
      if (!kept_.contains(inst.origin)) return absl::OkStatus();
      return error("one of its branches follows a hint, or the cap of an unrolled loop");
    }
    body_.before_test = body_.code.size();
    body_.first_stays = is_inside(next[0]);
    body_.after = next[body_.first_stays ? 1 : 0];
    for_each_use(inst, [&](ValueId value) {
      body_.divergent |= facts_.divergence.values[value] == Uniformity::Lane;
    });
    return absl::OkStatus();
  }

  // A state register is shared by keeping its readers and writers in order. Others cannot be.
  absl::Status check_registers(const Instruction& inst) const {
    bool masks = false;
    bool fixed = false;
    for_each_def(inst, [&](ValueId value) {
      masks |= is_mask(kernel_, value);
      fixed |= kernel_[value].constraint.kind == RegConstraint::Kind::Register &&
               (kernel_[value].file != RegFile::State || inst.opcode == Opcode::Phi);
    });
    if (masks) return error("it changes the execution mask");
    return fixed ? error("it keeps a value in a fixed register") : absl::OkStatus();
  }

  absl::Status add_work(Instruction inst, const Operand& lanes) {
    const char* name = info(inst.opcode).name;
    if (!can_overlap(inst)) return error("nothing may move past its ", name);
    if (!lanes.is_undef()) {
      ++conditional_;
      const bool is_access = inst.effect() == Effect::Memory && inst.opcode != Opcode::LoadMatrix;
      if ((!is_access && inst.effect() != Effect::None) || steers_by_guess(facts_, inst))
        return error("it has a ", name, " under a branch");
      // Arithmetic needs no guard, since only its own side and a select read its results.
      if (is_access) {
        inst.guard = both(lanes, inst.guard);
        inst.tied.resize(inst.results.size());
      }
    }
    body_.code.push_back(std::move(inst));
    return absl::OkStatus();
  }

  // Whether it is one of a pair that brings lanes together after a branch inside the loop.
  bool is_inner_convergence(const Instruction& inst) const {
    if (inst.opcode == Opcode::Diverge) return !facts_.escapes[inst.results[0].value()];
    return inst.opcode == Opcode::Reconverge && inst.sources[0].is_values() &&
           is_inside(facts_.definitions[inst.sources[0].value()].block);
  }

  absl::Status add_block(BlockId block) {
    const Operand lanes = lanes_in(block);
    lanes_[block] = lanes;
    for (const InstId id : kernel_[block].instructions) {
      const Instruction& inst = kernel_[id];
      RETURN_IF_ERROR(check_registers(inst));
      if (inst.opcode == Opcode::Phi) {
        if (!cfg_.is_header(block)) RETURN_IF_ERROR(add_join(inst, block));
      } else if (inst.effect() == Effect::Terminator) {
        RETURN_IF_ERROR(add_terminator(inst, block));
      } else if (!is_inner_convergence(inst)) {
        RETURN_IF_ERROR(add_work(inst, lanes));
      }
    }
    return absl::OkStatus();
  }

  absl::Status add_carried(BlockId header) {
    const bool tests_last = body_.before_test == body_.code.size();
    for (const InstId id : leading_phis(kernel_, header)) {
      const ValueId value = kernel_[id].results[0].value();
      ASSIGN_OR_RETURN(const Operand next, choose(kernel_[id], header));
      body_.carried.push_back({value, in_register(next, kernel_[value].file)});
    }
    if (tests_last) body_.before_test = body_.code.size();
    return absl::OkStatus();
  }

  // Lanes that end at once leave a wave uniform, but those that wait for an epilogue do not.
  absl::Status check_exit() const {
    bool uniform = false;
    for (const Instruction& inst : body_.code)
      for_each_def(inst, [&](ValueId value) { uniform |= is_uniform(kernel_[value].file); });
    for (const Carried& phi : body_.carried) uniform |= is_uniform(kernel_[phi.value].file);
    if (uniform && body_.divergent)
      return error("it writes uniform registers, and its lanes may leave at different times");
    return absl::OkStatus();
  }

  Kernel& kernel_;
  const KernelFacts& facts_;
  const Cfg& cfg_;
  const Origins& kept_;
  LoopBody body_;
  absl::flat_hash_map<BlockId, Operand> lanes_;
  absl::flat_hash_map<std::pair<BlockId, BlockId>, Operand> edges_;
  int64_t conditional_ = 0;
};

}  // namespace

KernelFacts::KernelFacts(const Kernel& kernel)
    : cfg(kernel),
      definitions(find_definitions(kernel)),
      divergence(find_divergence(kernel, cfg)),
      steers(kernel.values.size()),
      escapes(kernel.values.size()) {
  std::vector<ValueId> work;
  const auto mark = [&](const Operand& operand) {
    for (const ValueId value : operand.values) {
      if (!steers[value]) work.push_back(value);
      steers[value] = true;
    }
  };
  for (const BlockId block : cfg.order()) {
    for (const InstId id : kernel[block].instructions) {
      const Instruction& inst = kernel[id];
      for_each_use(inst, [&](ValueId value) {
        const LoopId loop = cfg.loop_of(definitions[value].block);
        if (loop.valid() && !cfg.contains(loop, block)) escapes[value] = true;
      });
      if (inst.opcode == Opcode::Branch || inst.opcode == Opcode::Switch) mark(inst.sources[0]);
      for (const MemoryAccess& access : inst.accesses) {
        mark(inst.guard);
        for (size_t i = 0; i < access.address_sources; ++i)
          mark(inst.sources[access.first_source + i]);
        // A trace follows values through private memory.
        if (access.space == Space::Private) std::ranges::for_each(inst.sources, mark);
      }
    }
  }
  while (!work.empty()) {
    const Instruction& inst = kernel[definitions[work.back()].inst];
    work.pop_back();
    for_each_read_operand(inst, mark);
  }
}

absl::StatusOr<BlockId> find_exiting_block(const Kernel& kernel, const Cfg& cfg, LoopId loop) {
  if (!is_natural(cfg, loop)) return error("it has more than one way in");
  const Loop& span = cfg.loops()[loop];
  BlockId exiting;
  int exits = 0;
  bool leaves_nest = false;
  for (const BlockId block : blocks_of(cfg, loop)) {
    for (const BlockId next : kernel[block].successors) {
      if (cfg.contains(loop, next)) continue;
      ++exits;
      exiting = block;
      leaves_nest |= cfg.loop_of(next) != span.parent;
    }
  }
  if (exits != 1) return error("it has ", exits, " exits");
  if (leaves_nest) return error("its exit also leaves the loop around it");
  for (const BlockId from : kernel[span.header].predecessors) {
    if (cfg.contains(loop, from) && !cfg.dominates(exiting, from))
      return error("an iteration may skip its exit test");
  }
  return exiting;
}

bool steers_by_guess(const KernelFacts& facts, const Instruction& inst) {
  if (!inst.accesses.empty() || can_evaluate(inst) || inst.opcode == Opcode::Select ||
      inst.opcode == Opcode::Undef || (inst.opcode == Opcode::ReadSpecial && !inst.sources.empty()))
    return false;
  bool steers = false;
  for_each_def(inst,
               [&](ValueId value) { steers |= facts.steers.has(value) && facts.steers[value]; });
  return steers;
}

absl::StatusOr<LoopBody> straighten(Kernel& kernel, const KernelFacts& facts, LoopId loop,
                                    const Origins& kept, int64_t most_conditional) {
  return Straightener(kernel, facts, loop, kept).run(most_conditional);
}

}  // namespace bench_sched::modulo
