// What the operations on single words compute, by name. Scalar and vector instructions share them.
#pragma once

#include <utility>

#include "workloads/mir/formula.h"

namespace bench_sched::mir {

// The sources of a rule, and shorthand for its steps.
struct Terms {
  Formula& f;
  Type type;
  uint32_t bits;
  Operand a, b, c;

  Operand operator()(Opcode opcode, Words sources) const {
    return f.op(opcode, std::move(sources), type);
  }
  Operand below(const Operand& x, uint32_t limit) const {
    return f.op(Opcode::And, {x, number(limit - 1)});
  }
  Operand left(const Operand& x, const Operand& by) const {
    return f.op(Opcode::Shl, {x, below(by, bits)});
  }
  Operand right(const Operand& x, const Operand& by) const {
    return (*this)(Opcode::Shr, {x, below(by, bits)});
  }
  Operand field(const Operand& x, const Operand& first, const Operand& count) const {
    return (*this)(Opcode::BitExtract, {x, first, count});
  }
  Operand median(Opcode min, Opcode max) const {
    const Terms& t = *this;
    return t(max, {t(min, {a, b}), t(min, {t(max, {a, b}), c})});
  }
  Operand rounded(Rounding rounding) const { return f.convert(a, Type::F32, Type::F32, rounding); }
  // 32 if there are no ones.
  Operand trailing_zeros(const Operand& x) const {
    return f.op(Opcode::PopCount,
                {f.op(Opcode::And, {f.op(Opcode::IAdd, {x, number(~0U)}), x.inverted()})});
  }
  Operand unless_zero(const Operand& position) const {
    return f.op(Opcode::Select, {a, position, number(~0U)});
  }
};

struct Rule {
  const char* operations;
  int arity;
  Operand (*compute)(const Terms& t);
};

// Each is null for an operation without a rule. A bitwise one works on 64 bits as on two words.
const Rule* bitwise_rule(string_view operation);
const Rule* integer_rule(string_view operation);
const Rule* float_rule(string_view operation);

}  // namespace bench_sched::mir
