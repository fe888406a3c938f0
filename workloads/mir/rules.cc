#include "workloads/mir/rules.h"

#include <algorithm>

#include "workloads/mir/scan.h"

namespace bench_sched::mir {
namespace {

using O = Opcode;

#define RULE(operations, arity, expression)                                 \
  Rule {                                                                    \
    operations, arity, [](const Terms& t) -> Operand { return expression; } \
  }

// clang-format off
constexpr Rule kBitwiseRules[] = {
  RULE("MOV MOVK ACCVGPR_READ ACCVGPR_WRITE ACCVGPR_MOV SEXT WQM", 1, t.a),
  RULE("NOT", 1, t.a.inverted()),
  RULE("AND", 2, t(O::And, {t.a, t.b})),
  RULE("OR", 2, t(O::Or, {t.a, t.b})),
  RULE("XOR", 2, t(O::Xor, {t.a, t.b})),
  RULE("ANDN1", 2, t(O::And, {t.a.inverted(), t.b})),
  RULE("ANDN2", 2, t(O::And, {t.a, t.b.inverted()})),
  RULE("ORN1", 2, t(O::Or, {t.a.inverted(), t.b})),
  RULE("ORN2", 2, t(O::Or, {t.a, t.b.inverted()})),
  RULE("NAND", 2, t(O::Or, {t.a.inverted(), t.b.inverted()})),
  RULE("NOR", 2, t(O::And, {t.a.inverted(), t.b.inverted()})),
  RULE("XNOR", 2, t(O::Xor, {t.a, t.b.inverted()})),
};

constexpr Rule kIntegerRules[] = {
  RULE("ADD ADDK", 2, t(O::IAdd, {t.a, t.b})),
  RULE("SUB", 2, t(O::IAdd, {t.a, t.b.negated()})),
  RULE("SUBREV", 2, t(O::IAdd, {t.a.negated(), t.b})),
  RULE("ADD3", 3, t(O::IAdd, {t.a, t.b, t.c})),
  RULE("XAD", 3, t(O::IAdd, {t(O::Xor, {t.a, t.b}), t.c})),
  RULE("MUL MULK MUL_LO", 2, t(O::IMad, {t.a, t.b})),
  RULE("MUL_HI", 2, t(O::IMadHigh, {t.a, t.b})),
  RULE("MAD", 3, t(O::IMad, {t.a, t.b, t.c})),
  RULE("ABS", 1, t(O::IAbs, {t.a})),
  RULE("ABSDIFF", 2, t(O::IAbs, {t(O::IAdd, {t.a, t.b.negated()})})),
  RULE("MIN", 2, t(O::IMin, {t.a, t.b})),
  RULE("MAX", 2, t(O::IMax, {t.a, t.b})),
  RULE("MIN3", 3, t(O::IMin, {t(O::IMin, {t.a, t.b}), t.c})),
  RULE("MAX3", 3, t(O::IMax, {t(O::IMax, {t.a, t.b}), t.c})),
  RULE("MINMAX", 3, t(O::IMax, {t(O::IMin, {t.a, t.b}), t.c})),
  RULE("MAXMIN", 3, t(O::IMin, {t(O::IMax, {t.a, t.b}), t.c})),
  RULE("MED3", 3, t.median(O::IMin, O::IMax)),
  RULE("OR3", 3, t(O::Or, {t.a, t.b, t.c})),
  RULE("XOR3", 3, t(O::Xor, {t.a, t.b, t.c})),
  RULE("AND_OR", 3, t(O::Or, {t(O::And, {t.a, t.b}), t.c})),
  RULE("BFI", 3, t(O::Lop3, {t.a, t.b, t.c, number(0xca)})),
  RULE("LSHL", 2, t.left(t.a, t.b)),
  RULE("LSHLREV", 2, t.left(t.b, t.a)),
  RULE("LSHR ASHR", 2, t.right(t.a, t.b)),
  RULE("LSHRREV ASHRREV", 2, t.right(t.b, t.a)),
  RULE("LSHL_ADD", 3, t(O::IAdd, {t.left(t.a, t.b), t.c})),
  RULE("LSHL_OR", 3, t(O::Or, {t.left(t.a, t.b), t.c})),
  RULE("ADD_LSHL", 3, t.left(t(O::IAdd, {t.a, t.b}), t.c)),
  RULE("LSHL1_ADD", 2, t(O::IMad, {t.a, number(2), t.b})),
  RULE("LSHL2_ADD", 2, t(O::IMad, {t.a, number(4), t.b})),
  RULE("LSHL3_ADD", 2, t(O::IMad, {t.a, number(8), t.b})),
  RULE("LSHL4_ADD", 2, t(O::IMad, {t.a, number(16), t.b})),
  RULE("PACK_LL", 2, t(O::IMad, {t.b, number(1 << 16), t.a})),
  RULE("ALIGNBIT", 3, t(O::FunnelRight, {t.b, t.a, t.below(t.c, 32)})),
  RULE("BFE", 3, t.field(t.a, t.below(t.b, 32), t.below(t.c, 32))),
  RULE("S_BFE", 2, t.field(t.a, t.below(t.b, 32), t.below(t(O::Shr, {t.b, number(16)}), 128))),
  RULE("BFM", 2, t.left(t(O::IAdd, {t.left(number(1), t.a), number(~0U)}), t.b)),
  RULE("BITSET0", 2, t(O::And, {t.left(number(1), t.a).inverted(), t.b})),
  RULE("BITSET1", 2, t(O::Or, {t.left(number(1), t.a), t.b})),
  RULE("BREV BFREV", 1, t(O::BitReverse, {t.a})),
  RULE("BCNT1", 1, t(O::PopCount, {t.a})),
  RULE("BCNT", 2, t(O::IAdd, {t(O::PopCount, {t.a}), t.b})),
  RULE("FF1 FFBL", 1, t.unless_zero(t.trailing_zeros(t.a))),
  RULE("FFBH FLBIT", 1, t.type == Type::S32 ? Operand() : t.unless_zero(t(O::Xor, {t(O::FindHigh, {t.a}), number(31)}))),
  RULE("MBCNT_LO", 2, t(O::IAdd, {t(O::PopCount, {t.field(t.a, number(0), t.f.special(Special::Lane))}), t.b})),
  RULE("MBCNT_HI", 2, t(O::IAdd, {t(O::PopCount, {t(O::Shl, {t.a, t(O::IAdd, {number(64), t.f.special(Special::Lane).negated()})})}), t.b})),
  RULE("READLANE", 2, t(O::ShuffleIndex, {t.a, t.b})),
  RULE("WRITELANE", 3, t(O::Select, {t(O::Xor, {t.f.special(Special::Lane), t.b}), t.c, t.a})),
  RULE("BPERMUTE", 3, t(O::ShuffleIndex, {t.b, t(O::Shr, {t(O::IAdd, {t.a, t.c}), number(2)})})),
};

constexpr Rule kFloatRules[] = {
  RULE("ADD", 2, t(O::FAdd, {t.a, t.b})),
  RULE("SUB", 2, t(O::FAdd, {t.a, t.b.negated()})),
  RULE("SUBREV", 2, t(O::FAdd, {t.a.negated(), t.b})),
  RULE("MUL", 2, t(O::FMul, {t.a, t.b})),
  RULE("FMA FMAC FMAAK FMAMK MAD MAC MADAK MADMK", 3, t(O::FFma, {t.a, t.b, t.c})),
  RULE("MIN", 2, t(O::FMin, {t.a, t.b})),
  RULE("MAX", 2, t(O::FMax, {t.a, t.b})),
  RULE("MED3", 3, t.median(O::FMin, O::FMax)),
  RULE("RCP RCP_IFLAG", 1, t(O::Rcp, {t.a})),
  RULE("SQRT", 1, t(O::Sqrt, {t.a})),
  RULE("FLOOR", 1, t.rounded(Rounding::Down)),
  RULE("CEIL", 1, t.rounded(Rounding::Up)),
  RULE("TRUNC", 1, t.rounded(Rounding::Zero)),
  RULE("RNDNE", 1, t.rounded(Rounding::Integral)),
  RULE("FRACT", 1, t(O::FAdd, {t.a, t.rounded(Rounding::Down).negated()})),
  RULE("LDEXP", 2, t(O::FMul, {t.a, t(O::Exp2, {t.f.convert(t.b, Type::S32, Type::F32, Rounding::Nearest)})})),
};
// clang-format on

#undef RULE

const Rule* find_rule(absl::Span<const Rule> rules, string_view operation) {
  const auto found = std::ranges::find_if(
      rules, [&](const Rule& rule) { return is_one_of(operation, rule.operations); });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace

const Rule* bitwise_rule(string_view operation) { return find_rule(kBitwiseRules, operation); }
const Rule* integer_rule(string_view operation) { return find_rule(kIntegerRules, operation); }
const Rule* float_rule(string_view operation) { return find_rule(kFloatRules, operation); }

}  // namespace bench_sched::mir
