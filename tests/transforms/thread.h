// An interpreter by which tests show that a pass keeps what a kernel computes.
#pragma once

#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "ir/eval/evaluate.h"
#include "ir/kernel.h"

namespace bench_sched {

// Runs one thread, and lists its stores outside private memory as addresses and values.
class Thread {
 public:
  using Stores = std::vector<std::pair<uint32_t, uint32_t>>;

  // Whether it writes, its address and value, and the barriers before it unless it is invariant.
  using Access = std::tuple<bool, uint32_t, uint32_t, int>;
  using Memory = std::map<std::pair<Space, uint32_t>, uint32_t>;

  Thread(const Kernel& kernel, uint32_t limit)
      : kernel_(kernel), limit_(limit), values_(kernel.values.size(), 0xbad) {}

  Stores run() {
    for (BlockId block = kEntry, from; block.valid();) {
      std::vector<std::pair<ValueId, uint32_t>> phis;
      for (const InstId id : kernel_[block].instructions) {
        if (kernel_[id].opcode != Opcode::Phi) break;
        phis.emplace_back(kernel_[id].results[0].value(),
                          read(kernel_[id].sources[kernel_.predecessor_index(from, block)]));
      }
      for (const auto& [value, bits] : phis) values_[value] = bits;
      for (const InstId id : kernel_[block].instructions) step(kernel_[id]);
      const std::vector<BlockId>& next = kernel_[block].successors;
      const bool second = next.size() == 2 && !holds(kernel_.terminator(block)->sources[0]);
      from = std::exchange(block, next.empty() ? BlockId() : next[second ? 1 : 0]);
    }
    return stores_;
  }

  // What run() has done, in a form that does not depend on the order of independent accesses.
  std::pair<std::multiset<Access>, Memory> effects() const { return {accesses_, memory_}; }

 private:
  static uint32_t initial(uint32_t address) { return address * 2654435761U >> 8; }

  uint32_t read(const Operand& operand) const {
    if (operand.is_values()) return values_[operand.value()];
    if (operand.kind != Operand::Kind::Constant) return operand.bits;
    return operand.bank == 0 ? limit_ : initial(operand.bank << 16 | operand.bits);
  }
  bool holds(const Operand& operand) const { return (read(operand) != 0) != operand.invert; }

  void step(const Instruction& inst) {
    if (inst.guarded() && !holds(inst.guard)) {
      if (!inst.results.empty()) values_[inst.results[0].value()] = read(inst.tied[0]);
    } else if (!inst.accesses.empty()) {
      const Space space = inst.accesses[0].space;
      const uint32_t address = read(inst.sources[0]) + inst.accesses[0].offset;
      uint32_t& word = memory_.try_emplace({space, address}, initial(address)).first->second;
      const int phase = inst.accesses[0].ordering == MemoryAccess::Ordering::Invariant ? 0 : phase_;
      if (inst.opcode == Opcode::Load) {
        values_[inst.results[0].value()] = word;
        accesses_.emplace(false, address, word, phase);
        return;
      }
      word = read(inst.sources[1]);
      accesses_.emplace(true, address, word, phase);
      if (space != Space::Private) stores_.emplace_back(address, word);
    } else if (inst.opcode == Opcode::Barrier) {
      ++phase_;
    } else if (can_evaluate(inst)) {
      std::array<uint32_t, kMaxSourceWords> words{};
      SourceWords sources{};
      for (size_t i = 0; i < inst.sources.size(); ++i) {
        words[i] = read(inst.sources[i]);
        sources[i] = &words[i];
      }
      uint32_t high = 0;
      evaluate(inst, sources, {&values_[inst.results[0].value()], &high}, 1);
    }
  }

  const Kernel& kernel_;
  const uint32_t limit_;
  IndexVector<ValueId, uint32_t> values_;
  Memory memory_;
  std::multiset<Access> accesses_;
  int phase_ = 0;
  Stores stores_;
};

}  // namespace bench_sched
