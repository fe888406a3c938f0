// Before sm_90 an mbarrier is a pair of words. A store sets it up, ATOMS.ARRIVE arrives, and a load
// polls the phase in the top bit of its second word. On Blackwell, lanes that each set up an
// mbarrier of their own use a plain store too.
#include <algorithm>
#include <utility>
#include <vector>

#include "ir/analysis/cfg.h"
#include "ir/analysis/liveness.h"
#include "ir/async.h"
#include "transforms/semantics_builder.h"
#include "workloads/nvidia/sass/passes.h"

namespace bench_sched::sass {
namespace {

using transforms::imm;
using transforms::SemanticsBuilder;

constexpr uint32_t kNoArrivals = 0x4000'0000;  // The first word is this, less the count.
constexpr uint32_t kMostArrivals = 1 << 20;
constexpr uint32_t kPhaseBit = 0x8000'0000;

bool is_arrival(const Instruction& inst) { return inst.spelling.starts_with("ATOMS.ARRIVE"); }

bool makes_first_word(const Instruction& inst) {
  return std::ranges::any_of(inst.sources, [](const Operand& source) {
    return source.is_immediate() && kNoArrivals - source.bits < kMostArrivals;
  });
}

bool loads_phase(const Instruction& inst) {
  return inst.opcode == Opcode::Load && inst.accesses[0].space == Space::Shared &&
         inst.accesses[0].size == 4;
}

// Whether it moves the low bit of its first source to where the phase is.
bool raises_parity(const Instruction& inst) {
  if (inst.guarded() || inst.sources.empty() || !inst.sources[0].is_values()) return false;
  const auto has = [&](uint32_t number) {
    return std::ranges::any_of(inst.sources, [&](const Operand& source) {
      return source.is_immediate() && static_cast<uint32_t>(source.bits) == number;
    });
  };
  return std::ranges::count_if(inst.sources, &Operand::is_values) == 1 &&
         ((inst.spelling == "IMAD.U32" && has(kPhaseBit) && has(0)) ||
          (inst.spelling == "SHF.L.U32" && has(31)));
}

void become(Instruction& inst, Opcode opcode, int64_t word) {
  MemoryAccess access = mbarrier_access();
  access.address_sources = inst.accesses[0].address_sources;
  access.offset = inst.accesses[0].offset - 4 * word;
  inst.opcode = opcode;
  inst.accesses = {access};
}

bool stores_pair(const Instruction& inst) {
  return inst.opcode == Opcode::Store && inst.accesses[0].space == Space::Shared &&
         inst.accesses[0].size == 8;
}

bool negates_count(const Instruction& inst) {
  return std::ranges::count(inst.sources, imm(kMostArrivals)) > 0;
}

class MBarrierFinder {
 public:
  explicit MBarrierFinder(Kernel& kernel)
      : kernel_(kernel), cfg_(kernel), definitions_(find_definitions(kernel)) {}

  // Returns false, and changes nothing, if some part is missing or has an unknown form.
  bool run() {
    for (const Block& block : kernel_.blocks) {
      for (const InstId id : block.instructions) examine(id);
    }
    if (inits_.empty() || waits_.empty() || !std::ranges::all_of(waits_, &Wait::is_clear))
      return false;
    for (const InstId id : inits_) make_init(kernel_[id]);
    for (const Wait& wait : waits_) make_wait(wait);
    Instruction* update = nullptr;
    for (const Block& block : kernel_.blocks) make_arrivals(block, update);
    return true;
  }

 private:
  struct Wait {
    InstId load;
    Operand parity;  // Undefined for a token.
    bool is_clear = true;
    uint32_t shift = 0;  // What brings the parity to the top bit.
  };

  InstId origin(const Operand& operand, int steps, bool (*is_wanted)(const Instruction&)) const {
    return find_origin(kernel_, definitions_, operand, steps, is_wanted);
  }

  // The test is (phase ^ token) & kPhaseBit, or only the mask for a constant parity.
  void examine(InstId id) {
    const Instruction& inst = kernel_[id];
    if (stores_pair(inst) && origin(inst.sources.back(), 3, makes_first_word).valid())
      inits_.push_back(id);
    if (!inst.spelling.starts_with("LOP3") || inst.sources.size() < 3 ||
        inst.sources[1] != imm(kPhaseBit)) {
      return;
    }
    for (const size_t side : {0, 2}) {
      const InstId load = origin(inst.sources[side], 1, loads_phase);
      if (!load.valid()) continue;
      const Operand& other = inst.sources[2 - side];
      if (origin(other, 4, is_arrival).valid()) return waits_.push_back({load});
      if (!other.is_values()) return waits_.push_back({load, other, false});
      if (comes_before(other.value(), load)) return waits_.push_back({load, other});
      // ptxas may shift the parity while the load is under way.
      const Instruction& maker = kernel_[definitions_[other.value()].inst];
      if (!raises_parity(maker)) return waits_.push_back({load, other, false});
      const Operand& low = maker.sources[0];
      return waits_.push_back({load, low, comes_before(low.value(), load), 31});
    }
  }

  bool comes_before(ValueId value, InstId load) const {
    const auto [made_by, made_in] = definitions_[value];
    const BlockId block = definitions_[kernel_[load].results[0].value()].block;
    const std::vector<InstId>& code = kernel_[block].instructions;
    return made_in == block ? std::ranges::find(code, made_by) < std::ranges::find(code, load)
                            : cfg_.dominates(made_in, block);
  }

  void make_init(Instruction& store) {
    become(store, Opcode::MBarrierInit, 0);
    SemanticsBuilder f(kernel_, store);
    f.attach({f.op(Opcode::IAdd, {imm(kNoArrivals), f.in(f.sources() - 1).negated()})});
  }

  void make_wait(const Wait& wait) {
    Instruction& load = kernel_[wait.load];
    become(load, Opcode::MBarrierWait, 1);
    load.sources.push_back(wait.parity.is_undef() ? imm(kTokenWord) : wait.parity);
    SemanticsBuilder f(kernel_, load);
    f.attach({Operand(), f.op(Opcode::Shl, {f.in(f.sources() - 1), imm(wait.shift)})});
  }

  // A lane that leaves for good first counts itself in the first word. One whose copies are to hold
  // up the phase takes an arrival back from the second, and a loop over the lanes may follow that.
  // `update` is the last access, if it was an atomic.
  void make_arrivals(const Block& block, Instruction*& update) {
    for (const InstId id : block.instructions) {
      Instruction& inst = kernel_[id];
      const bool follows = update != nullptr && !inst.accesses.empty();
      const int64_t apart = follows ? update->accesses[0].offset - inst.accesses[0].offset : -1;
      if (is_arrival(inst)) {
        const bool leaves = apart == 0 && update->spelling.starts_with("ATOMS.POPC.INC");
        become(inst, Opcode::MBarrierArrive, 0);
        inst.sources.insert(inst.sources.end(), {imm(1), imm(0), imm(leaves ? 1 : 0)});
      } else if (inst.deferred && apart == 4 && update->spelling.starts_with("ATOMS.ADD")) {
        become(*update, Opcode::MBarrierArrive, 1);
        update->sources.insert(update->sources.end(), {imm(0), imm(0)});
      }
      if (!inst.accesses.empty()) update = inst.opcode == Opcode::Atomic ? &inst : nullptr;
    }
  }

  Kernel& kernel_;
  const Cfg cfg_;
  const IndexVector<ValueId, Definition> definitions_;
  std::vector<InstId> inits_;
  std::vector<Wait> waits_;
};

// The pair is what SYNCS.EXCH would write, and SYNCS.CCTL.IVALL then makes the unit read it anew.
void find_stored_inits(Kernel& kernel) {
  if (std::ranges::count(kernel.instructions, "SYNCS.CCTL.IVALL", &Instruction::spelling) == 0)
    return;
  const auto definitions = find_definitions(kernel);
  for (Instruction& inst : kernel.instructions) {
    if (!stores_pair(inst) ||
        !find_origin(kernel, definitions, inst.sources.back(), 3, negates_count).valid()) {
      continue;
    }
    become(inst, Opcode::MBarrierInit, 0);
    SemanticsBuilder f(kernel, inst);
    const Operand negated = f.op(Opcode::BitExtract, {f.in(f.sources() - 1), imm(1), imm(20)});
    f.attach({f.op(Opcode::IAdd, {imm(kMostArrivals), negated.negated()})});
  }
}

}  // namespace

void find_plain_mbarriers(Import& import) {
  Kernel& kernel = import.kernel;
  find_stored_inits(kernel);
  const auto arrival = std::ranges::find_if(kernel.instructions, is_arrival);
  if (arrival == kernel.instructions.end() || MBarrierFinder(kernel).run()) return;
  kernel.assumed.emplace_back("mbarriers=ignored");
  import.warn(arrival->line,
              "the code that sets up or polls this mbarrier was not recognised, so no wave waits "
              "for it; the PTX would be timed properly");
}

}  // namespace bench_sched::sass
