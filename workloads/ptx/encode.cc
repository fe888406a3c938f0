// Folding put constants wherever they are read; the machine has less room for them.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>

#include "ir/evaluate.h"
#include "workloads/ptx/passes.h"
#include "workloads/ptx/rewriter.h"

namespace bench_sched::ptx {
namespace {

using enum Opcode;

// A constant is moved in again, rather than kept in a register, after so many instructions.
constexpr size_t kReach = 24;

// Zero has a register of its own.
bool needs_room(const Operand& source) {
  return source.is_immediate() ? source.bits != 0 : !source.is_values() && !source.is_undef();
}

// Whether an immediate here has a field of its own: a shift, a truth table or a predicate.
bool has_own_field(const Instruction& inst, size_t index) {
  switch (inst.opcode) {
    case Select: return index == 0;
    case BitExtract: return index >= 1;
    case AddCarry:
    case Lea:
    case BitInsert:
    case ICmp:
    case FCmp:
    case DCmp: return index >= 2;
    case LeaHigh:
    case Lop3: return index >= 3;
    default: return false;
  }
}

class Encoder {
 public:
  explicit Encoder(Kernel& kernel) : out_(kernel) {}

  void run() {
    out_.for_each([&](Instruction& inst) {
      ++position_;
      if (inst.opcode == Phi || inst.opcode == ReadSpecial) return;
      if (inst.opcode == Mov) {
        if (inst.sources[0].is_undef() && !inst.guarded()) become(inst, Undef, {});
        return;
      }
      for (Operand& old : inst.tied) move_near(old, /*shared=*/false);
      for (Operand& source : inst.sources) move_near(source, /*shared=*/true);
      const bool is_arithmetic = inst.effect() == Effect::None;
      bool has_room = is_arithmetic;
      for (size_t i = inst.sources.size(); i-- > 0;) {
        Operand& source = inst.sources[i];
        if (!needs_room(source)) continue;
        if (source.is_immediate() && (is_arithmetic ? is_field(inst, i) : !is_data(inst, i)))
          continue;
        if (std::exchange(has_room, false)) continue;
        const bool is_pair = can_evaluate(inst) && source_words(inst, i) == 2;
        Operand plain = source;
        plain.absolute = plain.negate = plain.invert = false;
        source.values = in_registers(is_pair ? out_.halves(plain) : Words{plain}).values;
        source.kind = Operand::Kind::Values;
        source.bits = source.bank = 0;
      }
    });
  }

 private:
  using Key = absl::InlinedVector<std::tuple<Operand::Kind, uint8_t, uint64_t>, 2>;

  struct Moved {
    Operand registers;
    BlockId block;
    size_t last_use = 0;
  };

  bool is_field(const Instruction& inst, size_t index) const {
    const bool on_predicates =
        (inst.opcode == And || inst.opcode == Or || inst.opcode == Xor || inst.opcode == Select) &&
        is_predicate(out_.kernel()[inst.results[0].value()].file);
    return on_predicates || has_own_field(inst, index);
  }

  static bool is_data(const Instruction& inst, size_t index) {
    if (inst.opcode >= ShuffleIndex && inst.opcode <= ShuffleXor) return index == 0;
    return !inst.accesses.empty() || inst.opcode == Mma || inst.opcode == DMma;
  }

  Operand in_registers(const Words& constants) {
    Key key;
    for (const Operand& word : constants) key.emplace_back(word.kind, word.bank, word.bits);
    Moved& moved = moved_[key];
    if (moved.block != out_.block() || position_ - moved.last_use > kReach) {
      moved.registers = constants.size() == 1 ? out_.op(Mov, {constants[0]}) : out_.list(constants);
      moved.block = out_.block();
    }
    moved.last_use = position_;
    return moved.registers;
  }

  // The constants of a list were moved into registers where the PTX had them, often far above.
  void move_near(Operand& list, bool shared) {
    Words words;
    for (const ValueId value : list.values) words.push_back(out_.original(value));
    if (shared && words.size() > 1 && std::ranges::none_of(words, &Operand::is_values)) {
      list.values = in_registers(words).values;
      return;
    }
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i].is_values() || words[i].is_undef()) continue;
      const RegFile file = out_.kernel()[list.values[i]].file;
      list.values[i] = out_.emit(Mov, {out_.fresh(1, file)}, {words[i]}).results[0].value();
    }
  }

  Rewriter out_;
  absl::flat_hash_map<Key, Moved> moved_;
  size_t position_ = 0;
};

}  // namespace

void encode_constants(Kernel& kernel) { Encoder(kernel).run(); }

void reserve_stack_pointer(Kernel& kernel) {
  const ValueId pointer = kernel.add_value();
  std::vector<InstId>& entry = kernel[kEntry].instructions;
  entry.insert(entry.begin(), kernel.instructions.add({.opcode = Input, .results = {pointer}}));
  for (Instruction& inst : kernel.instructions) {
    if (inst.opcode == Exit) inst.sources = {pointer};
  }
}

}  // namespace bench_sched::ptx
