#include "ir/semantics.h"

#include <utility>

#include "ir/analysis/constants.h"

namespace bench_sched {
namespace {

// `mask` stands for each word of the execution mask.
KnownWords evaluate_on_immediates(const Kernel& kernel, const Instruction& inst,
                                  const Kernel& semantics, std::optional<uint32_t> mask) {
  KnownWords inputs;
  for (const Operand& source : inst.sources) {
    if (source.is_immediate()) {
      inputs.emplace_back(source.bits);
    } else if (is_mask(kernel, source)) {
      inputs.insert(inputs.end(), source.values.size(), mask);
    } else {
      return {};
    }
  }
  return evaluate_semantics(semantics, inputs);
}

}  // namespace

KnownWords constant_words(const Kernel& kernel, const Instruction& inst) {
  if (inst.effect() != Effect::None || !inst.tied.empty() || !inst.semantics.valid()) return {};
  return evaluate_on_immediates(kernel, inst, kernel[inst.semantics], std::nullopt);
}

BlockId exec_zero_successor(const Kernel& kernel, BlockId block) {
  const Instruction* branch = kernel.terminator(block);
  if (branch == nullptr || branch->opcode != Opcode::Branch || !reads_mask(kernel, *branch)) {
    return {};
  }
  if (!branch->semantics.valid())
    return kernel[block].successors[branch->sources[0].invert ? 0 : 1];
  // An inverted condition holds where its word is 0, as that of S_CBRANCH_EXECZ does.
  Kernel semantics = kernel[branch->semantics];
  Operand& condition = semantics[semantics[kEntry].instructions.back()].sources[0];
  const bool inverted = std::exchange(condition.invert, false);
  const KnownWords word = evaluate_on_immediates(kernel, *branch, semantics, 0);
  if (word.empty() || !word[0]) return {};
  return kernel[block].successors[(*word[0] != 0) != inverted ? 0 : 1];
}

}  // namespace bench_sched
