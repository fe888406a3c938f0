// A product holds its factor in registers until it is awaited. If the allocator had to copy a word
// of that factor into place, no wait would hold the copy, and the next write of its register would
// have to wait for all products. So, as ptxas does, we give each factor registers of its own first.
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <vector>

#include "ir/async.h"
#include "ir/ssa.h"
#include "transforms/rewriter.h"
#include "workloads/ptx/passes.h"

namespace bench_sched::ptx {
namespace {

class FactorCopier {
 public:
  explicit FactorCopier(Kernel& kernel) : kernel_(kernel), out_(kernel) {}

  void run() {
    out_.for_each([&](Instruction& inst) {
      if (inst.opcode != Opcode::AsyncMma) return;
      for (Operand& source : inst.sources) {
        if (is_held(kernel_, source)) source = own_registers(source);
      }
    });
    for (const auto& [id, block] : hoisted_) {
      std::vector<InstId>& code = kernel_[block].instructions;
      code.insert(code.end() - (kernel_.terminator(block) != nullptr ? 1 : 0), id);
    }
  }

 private:
  struct Factor {
    transforms::Words words;
    Operand registers;
    BlockId block;  // They all have their values in the blocks that this one dominates.
  };

  Operand own_registers(const Operand& given) {
    Factor factor = {.registers = given, .block = kEntry};
    for (const ValueId value : given.values) factor.words.push_back(out_.original(value));
    for (const Factor& earlier : factors_) {
      if (earlier.words == factor.words && out_.cfg().dominates(earlier.block, out_.block()))
        return earlier.registers;
    }
    for (size_t i = 0; i < given.values.size(); ++i) {
      const Operand& word = factor.words[i];
      if (word.is_undef()) continue;
      if (word == Operand(given.values[i]) && lies_in_place(given, i) &&
          taken_.insert(word.value()).second) {
        continue;
      }
      const BlockId block = outside_loops(word);
      factor.registers.values[i] = copy(word, block);
      if (out_.cfg().dominates(factor.block, block)) factor.block = block;
    }
    return factors_.emplace_back(std::move(factor)).registers;
  }

  // A word of a wide result, such as a load's, must keep its neighbours.
  bool lies_in_place(const Operand& factor, size_t nth) const {
    const ValueId value = factor.values[nth];
    for (const Operand& result : kernel_[out_.where(value).inst].results) {
      const size_t size = std::min(result.values.size(), factor.values.size());
      const size_t at = std::ranges::find(result.values, value) - result.values.begin();
      if (at == result.values.size()) continue;
      const size_t within = nth % size;
      return at % size == within &&
             std::ranges::equal(absl::MakeConstSpan(result.values).subspan(at - within, size),
                                absl::MakeConstSpan(factor.values).subspan(nth - within, size));
    }
    return true;
  }

  // A copy within a loop would overwrite what the products of the last trip may still be reading.
  BlockId outside_loops(const Operand& word) const {
    const Cfg& cfg = out_.cfg();
    const BlockId made = word.is_values() ? out_.where(word.value()).block : kEntry;
    BlockId block = out_.block();
    for (LoopId loop = cfg.loop_of(block); loop.valid() && !cfg.contains(loop, made);
         loop = cfg.loops()[loop].parent) {
      const BlockId before = cfg.immediate_dominator(cfg.loops()[loop].header);
      if (cfg.dominates(made, before)) block = before;
    }
    return block;
  }

  ValueId copy(const Operand& word, BlockId block) {
    if (block == out_.block()) return out_.op(Opcode::Mov, {word}).value();
    const Operand result = out_.fresh();
    hoisted_.push_back(
        {kernel_.instructions.add({.opcode = Opcode::Mov, .results = {result}, .sources = {word}}),
         block});
    return result.value();
  }

  Kernel& kernel_;
  transforms::Rewriter out_;
  std::vector<Factor> factors_;
  absl::flat_hash_set<ValueId> taken_;
  std::vector<Definition> hoisted_;
};

}  // namespace

void hold_factors(Kernel& kernel) {
  const auto has_factor = [&](const Instruction& inst) {
    return inst.opcode == Opcode::AsyncMma &&
           std::ranges::any_of(inst.sources,
                               [&](const Operand& source) { return is_held(kernel, source); });
  };
  if (std::ranges::none_of(kernel.instructions, has_factor)) return;
  FactorCopier(kernel).run();
  hold_product_sources(kernel);
  to_ssa(kernel);
}

}  // namespace bench_sched::ptx
