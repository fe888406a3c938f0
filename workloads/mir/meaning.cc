// What scalar and vector instructions compute, after AMD's instruction set guides.
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "workloads/mir/opcodes.h"
#include "workloads/mir/rules.h"
#include "workloads/mir/scan.h"

namespace bench_sched::mir {
namespace {

using O = Opcode;
using DataType = Mnemonic::DataType;

constexpr uint32_t kSignBit = 1U << 31;

// The bits of a source's modifiers.
constexpr int64_t kNegate = 1;
constexpr int64_t kAbsolute = 2;  // In a packed instruction, it negates the high half.
constexpr int64_t kSelectHigh = 4;
constexpr int64_t kSelectHighForHigh = 8;  // In any other, it writes the result's high half.
constexpr int64_t kSignExtend = 16;

// For floats, an "N" in front negates the condition, and so makes it hold for a NaN.
std::optional<Condition> condition_of(string_view name) {
  constexpr const char* kNames[] = {"F", "LT",  "EQ",  "LE",  "GT",  "LG NE", "GE",  "O",
                                    "U", "NGE", "NLG", "NGT", "NLE", "NEQ",   "NLT", "T TRU"};
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (is_one_of(name, kNames[i])) return static_cast<Condition>(i);
  }
  return std::nullopt;
}

Type word_type(DataType type) {
  return type.kind == 'F' ? Type::F32 : type.kind == 'I' ? Type::S32 : Type::U32;
}

// Each method gives up, and so leaves the results unknown, where it meets what it cannot express.
class Meaning {
 public:
  Meaning(const Mnemonic& mnemonic, const Statement& statement, Formula& formula)
      : mnemonic_(mnemonic),
        operation_(mnemonic.operation),
        type_(mnemonic.source_type()),
        scalar_(mnemonic.family == "S"),
        results_(statement.results()),
        listed_(statement.explicit_sources()),
        f_(formula) {}

  void describe(bool in_waterfall) {
    if (results_.empty() || mnemonic_.has("dpp")) return;
    if (!is_one_of(mnemonic_.family, "S V AV DS")) return pseudo();
    if (absl::StartsWith(operation_, "CMP")) return compare();
    if (absl::StartsWith(operation_, "BITCMP")) return test_bit();
    if (absl::StartsWith(operation_, "CVT")) return convert();
    if (absl::ConsumePrefix(&operation_, "PK_")) return packed();
    if (is_one_of(operation_, "CSELECT CNDMASK")) return select();
    if (operation_ == "READFIRSTLANE") return read_first(in_waterfall);
    if (absl::ConsumeSuffix(&operation_, "_SAVEEXEC")) return save_exec();
    if (mnemonic_.result_type().bits == 64 || type_.bits == 64) return wide();
    if (is_one_of(operation_, "ADD_CO SUB_CO SUBREV_CO ADDC SUBB SUBBREV") ||
        (scalar_ && type_.kind == 'U' && is_one_of(operation_, "ADD SUB"))) {
      return add_with_carry();
    }
    plain();
  }

 private:
  // Sorts the explicit operands into sources, their modifiers, and the settings after them. Only
  // their number tells whether each source has modifiers in front of it.
  bool take_sources(size_t arity, size_t other_operands = 0) {
    const bool sdwa = mnemonic_.has("sdwa");
    const bool in_halves = mnemonic_.has("e64") && (mnemonic_.has("t16") || mnemonic_.has("opsel"));
    const bool modified = sdwa || in_halves || listed_.size() > std::max<size_t>(2 * arity, 3) ||
                          (arity == 1 && listed_.size() == 3 && listed_[1]->is_register());
    const size_t taken = arity * (modified ? 2 : 1) + other_operands;
    if (listed_.size() < taken + (sdwa ? arity : 0)) return false;
    for (size_t i = 0; i < arity; ++i) {
      sources_[i] = {listed_[modified ? 2 * i + 1 : i], modified ? listed_[2 * i]->number : 0,
                     sdwa ? listed_[listed_.size() - arity + i]->number : kWholeWord};
    }
    if (other_operands > 0) other_ = listed_[taken - 1];
    auto settings =
        absl::MakeSpan(listed_).subspan(taken, listed_.size() - taken - (sdwa ? arity : 0));
    if (sdwa && settings.size() > 2 && results_[0]->file == RegFile::Vector) {
      result_part_ = settings[settings.size() - 2]->number;
      if (result_part_ != kWholeWord && settings.back()->number != 0) return false;
      settings.remove_suffix(2);
    }
    // Clamping and scaling.
    return std::ranges::all_of(
        settings, [](const Argument* it) { return it->is_immediate() && it->number == 0; });
  }

  // SDWA names a byte as 0 to 3, and a half as 4 or 5.
  static constexpr int64_t kWholeWord = 6;
  static Operand first_bit(int64_t part) { return number(part < 4 ? 8 * part : 16 * (part - 4)); }
  static Operand bit_count(int64_t part) { return number(part < 4 ? 8 : 16); }

  // With its modifiers, and extended from `bits`.
  Operand source(size_t index, uint32_t bits = 32) {
    const auto [argument, modifiers, part] = sources_[index];
    Operand word = f_.read(*argument);
    if (part != kWholeWord) {
      word = f_.op(O::BitExtract, {word, first_bit(part), bit_count(part)},
                   (modifiers & kSignExtend) != 0 ? Type::S32 : Type::U32);
    }
    if (bits < 32) {
      const Operand first = number((modifiers & kSelectHigh) != 0 ? 16 : 0);
      return f_.op(O::BitExtract, {word, first, number(bits)}, word_type(type_));
    }
    if ((modifiers & kAbsolute) != 0) word = f_.op(O::And, {word, number(~kSignBit)});
    return (modifiers & kNegate) != 0 ? f_.op(O::Xor, {word, number(kSignBit)}) : word;
  }

  Words whole_source(size_t index, uint32_t words = 2) {
    return f_.read_words(*sources_[index].argument, words);
  }
  Terms terms(Operand a = {}, Operand b = {}, Operand c = {}) const {
    return {f_,           word_type(type_), std::min(type_.bits, 32U),
            std::move(a), std::move(b),     std::move(c)};
  }

  void set_result(Operand word) {
    if (word.is_undef() || (sources_[0].modifiers & kSelectHighForHigh) != 0) return;
    if (mnemonic_.result_type().bits == 16) word = f_.op(O::And, {word, number(0xffff)});
    if (result_part_ != kWholeWord) {
      word =
          f_.op(O::BitInsert, {word, number(0), first_bit(result_part_), bit_count(result_part_)});
    }
    f_.write(*results_[0], {word});
  }

  bool scc_is_wanted() const { return results_.back()->base == kScc && !results_.back()->dead; }

  void set_scc_if_not_zero(const Words& words) {
    if (!scc_is_wanted()) return;
    const Operand any = words.size() > 1 ? f_.op(O::Or, words) : words[0];
    f_.write_unit(kScc, f_.compare(O::ICmp, Condition::Ne, {any, number(0)}));
  }

  // A lane's bit of the operand after the sources, or else of VCC.
  Operand lane_condition() {
    if (other_ != nullptr) return f_.lane_bit(f_.read_words(*other_, f_.mask_words()));
    Words vcc;
    for (uint32_t word = 0; word < f_.mask_words(); ++word)
      vcc.push_back(f_.read_unit(kVcc + word));
    return f_.lane_bit(std::move(vcc));
  }

  void pseudo() {
    const bool copies = is_one_of(mnemonic_.name, "COPY SI_PC_ADD_REL_OFFSET");
    if (copies && !listed_.empty()) {
      f_.write(*results_[0], f_.read_words(*listed_[0], std::max(results_[0]->words(), 1U)));
    } else if (is_one_of(mnemonic_.name, "SI_PS_LIVE SI_LIVE_MASK")) {
      f_.write(*results_[0], {number(~0U), number(~0U)});
    }
  }

  void plain() {
    const bool real = type_.kind == 'F' || mnemonic_.result_type().kind == 'F';
    if (type_.kind == 'X' || (real && !std::ranges::all_of(mnemonic_.types, [](DataType it) {
                                return it.bits == 32;
                              }))) {
      return;
    }
    const Rule* rule = real ? float_rule(operation_) : bitwise_rule(operation_);
    if (rule == nullptr && !real) {
      rule = integer_rule(scalar_ && operation_ == "BFE" ? "S_BFE" : operation_);
    }
    if (rule == nullptr || !take_sources(rule->arity)) return;
    Terms t = terms(source(0, type_.bits));
    if (rule->arity > 1) t.b = source(1, type_.bits);
    if (rule->arity > 2) t.c = source(2, mnemonic_.result_type().bits);
    const Operand result = rule->compute(t);
    set_result(result);
    if (!scc_is_wanted() || result.is_undef()) return;
    if (is_one_of(operation_, "MIN MAX")) {
      const Condition first_wins = operation_ == "MIN" ? Condition::Lt : Condition::Gt;
      f_.write_unit(kScc, f_.compare(O::ICmp, first_wins, {t.a, t.b}, t.type));
    } else if (!absl::StrContains(operation_, "ADD") && operation_ != "SUB") {
      set_scc_if_not_zero({result});
    }
  }

  // a - b - borrow is a + ~b + !borrow, and borrows where that does not carry.
  void add_with_carry() {
    const bool chained = is_one_of(operation_, "ADDC SUBB SUBBREV");
    if (!take_sources(2, chained && mnemonic_.has("e64") ? 1 : 0)) return;
    Words sources = {source(0), source(1), number(0)};
    if (chained) sources[2] = scalar_ ? f_.read_unit(kScc) : lane_condition();
    if (absl::StrContains(operation_, "REV")) std::swap(sources[0], sources[1]);
    const bool subtracts = absl::StartsWith(operation_, "SUB");
    sources[1].invert = sources[2].invert = subtracts;
    Words sum = f_.add({.opcode = O::AddCarry, .sources = std::move(sources)}, "wp");
    set_result(sum[0]);
    if (results_.size() < 2 || results_[1]->dead || !results_[1]->is_register()) return;
    sum[1].invert = subtracts;
    f_.write(*results_[1], scalar_ ? Words{sum[1]} : f_.ballot(sum[1]));
  }

  Words add_wide(const Words& a, const Words& b) {
    const Words low = f_.add({.opcode = O::AddCarry, .sources = {a[0], b[0]}}, "wp");
    return {low[0], f_.op(O::AddCarry, {a[1], b[1], low[1]})};
  }

  Words shift_wide(const Words& value, const Operand& amount, bool left) {
    const Terms t = terms();
    const Operand by = t.below(amount, 64);
    if (left) return {t(O::Shl, {value[0], by}), t(O::FunnelLeft, {value[0], value[1], by})};
    return {t(O::FunnelRight, {value[0], value[1], by}), t(O::Shr, {value[1], by})};
  }

  Words bitwise(const Rule& rule, const Words& a, const Words& b) const {
    Words result;
    for (size_t i = 0; i < a.size(); ++i) result.push_back(rule.compute(terms(a[i], b[i])));
    return result;
  }

  Operand lowest_one(const Words& mask) const {
    const Terms t = terms();
    Operand low = t.trailing_zeros(mask[0]);
    if (mask.size() == 1) return low;
    return t(O::Select, {mask[0], low, t(O::IAdd, {t.trailing_zeros(mask[1]), number(32)})});
  }

  Words wide_result() {
    const Terms t = terms();
    if (const Rule* rule = bitwise_rule(operation_); rule && take_sources(rule->arity)) {
      return bitwise(*rule, whole_source(0), rule->arity > 1 ? whole_source(1) : Words(2));
    }
    if (is_one_of(operation_, "LSHL LSHR ASHR LSHLREV LSHRREV ASHRREV") && take_sources(2)) {
      const size_t amount = absl::EndsWith(operation_, "REV") ? 0 : 1;
      const Words value = whole_source(1 - amount);
      return shift_wide(value, source(amount), absl::StartsWith(operation_, "LSHL"));
    }
    if (operation_ == "LSHL_ADD" && take_sources(3)) {
      const Words value = whole_source(0);
      const Words shifted = shift_wide(value, source(1), true);
      return add_wide(shifted, whole_source(2));
    }
    if (operation_ == "MAD" && type_.kind != 'F' && take_sources(3)) {
      const Words product =
          f_.add({.opcode = O::IMadWide, .sources = {source(0), source(1)}, .type = t.type}, "d");
      return add_wide(product, whole_source(2));
    }
    if (operation_ == "BFE" && take_sources(2)) {
      const Operand place = source(1);
      const Operand spare = t(O::IAdd, {number(64), t(O::Shr, {place, number(16)}).negated()});
      return shift_wide(shift_wide(shift_wide(whole_source(0), place, false), spare, true), spare,
                        false);
    }
    if (is_one_of(operation_, "BCNT1 FF1") && take_sources(1)) {
      const Words a = whole_source(0);
      if (operation_ == "FF1") return {t(O::Select, {t(O::Or, a), lowest_one(a), number(~0U)})};
      return {t(O::IAdd, {t(O::PopCount, {a[0]}), t(O::PopCount, {a[1]})})};
    }
    return {};
  }

  void wide() {
    const Words result = wide_result();
    if (result.empty()) return;
    f_.write(*results_[0], result);
    set_scc_if_not_zero(result);
  }

  void save_exec() {
    const Rule* rule = bitwise_rule(operation_);
    if (rule == nullptr || !take_sources(1)) return;
    const Words old = f_.mask();
    const Words mask = bitwise(*rule, whole_source(0, f_.mask_words()), old);
    f_.write(*results_[0], old);
    for (uint32_t word = 0; word < mask.size(); ++word) f_.write_unit(kExec + word, mask[word]);
    set_scc_if_not_zero(mask);
  }

  // One that cannot be evaluated is guessed.
  Operand comparison() {
    const std::optional<Condition> condition =
        condition_of(operation_.substr(operation_.find('_') + 1));
    const Type type = word_type(type_);
    if (!condition || (type_.kind == 'F' && type_.bits != 32) || !take_sources(2)) {
      Words sources;
      for (const Argument* argument : listed_) {
        if (argument->is_register()) sources.push_back(f_.read(*argument));
      }
      return f_.add({.opcode = O::OtherInt, .sources = std::move(sources)}, "p")[0];
    }
    if (type_.bits < 64) {
      return f_.compare(type_.kind == 'F' ? O::FCmp : O::ICmp, *condition,
                        {source(0, type_.bits), source(1, type_.bits)}, type);
    }
    const Words a = whole_source(0), b = whole_source(1);
    const Operand low = f_.compare(O::ICmp, *condition, {a[0], b[0]});
    return f_.compare(O::ICmp, *condition, {a[1], b[1], low}, type);
  }

  void compare() {
    const Operand holds = comparison();
    if (scalar_) return f_.write_unit(kScc, holds);
    const Words mask =
        f_.ballot(f_.add({.opcode = O::And, .sources = {holds, f_.lane_bit(f_.mask())}}, "p")[0]);
    for (const Argument* result : results_) f_.write(*result, mask);
  }

  void test_bit() {
    if (!take_sources(2)) return;
    const Words value = whole_source(0, type_.bits / 32);
    if (value.empty()) return;
    const Terms t = terms();
    const Operand moved =
        value.size() > 1 ? shift_wide(value, source(1), false)[0] : t.right(value[0], source(1));
    const Condition condition = operation_ == "BITCMP0" ? Condition::Eq : Condition::Ne;
    f_.write_unit(kScc, f_.compare(O::ICmp, condition, {t.below(moved, 2), number(0)}));
  }

  void select() {
    if (!take_sources(2, mnemonic_.has("e64") || mnemonic_.has("PSEUDO") ? 1 : 0)) return;
    const Operand condition = scalar_ ? f_.read_unit(kScc) : lane_condition();
    const size_t chosen = scalar_ ? 0 : 1;
    if (type_.bits < 64)
      return set_result(f_.op(O::Select, {condition, source(chosen), source(1 - chosen)}));
    const Words a = whole_source(chosen), b = whole_source(1 - chosen);
    f_.write(*results_[0], {f_.op(O::Select, {condition, a[0], b[0]}),
                            f_.op(O::Select, {condition, a[1], b[1]})});
  }

  void read_first(bool in_waterfall) {
    if (!take_sources(1)) return;
    set_result(in_waterfall ? f_.op(O::ShuffleIndex, {source(0), lowest_one(f_.mask())})
                            : f_.op(O::ReadFirst, {source(0)}));
  }

  void convert() {
    const DataType to = mnemonic_.result_type();
    if (to.bits != 32 || type_.bits != 32 || to.kind == 'X' || !take_sources(1)) return;
    if (absl::ConsumePrefix(&operation_, "CVT_UBYTE") && operation_.size() == 1) {
      const Operand byte =
          f_.op(O::BitExtract, {source(0), first_bit(operation_[0] & 3), number(8)});
      set_result(f_.convert(byte, Type::U32, Type::F32, Rounding::Nearest));
    } else if (is_one_of(operation_, "CVT CVT_FLR")) {
      const Rounding rounding = to.kind == 'F'        ? Rounding::Nearest
                                : operation_ == "CVT" ? Rounding::Zero
                                                      : Rounding::Down;
      set_result(f_.convert(source(0), word_type(type_), word_type(to), rounding));
    }
  }

  // On pairs of words, where each source's modifiers choose its word for either half.
  void packed() {
    const Rule* rule = float_rule(operation_);
    const int arity = rule == nullptr ? 2 : rule->arity;
    if (type_.bits != 32 || (rule == nullptr && operation_ != "MOV") || !take_sources(arity))
      return;
    const auto word = [&](size_t index, int64_t select_high, int64_t negate) {
      const Source& from = sources_[index];
      const Operand read = f_.read(*from.argument, (from.modifiers & select_high) != 0 ? 1 : 0);
      return (from.modifiers & negate) != 0 ? f_.op(O::Xor, {read, number(kSignBit)}) : read;
    };
    const auto half = [&](int64_t select_high, int64_t negate) {
      Terms t = terms(word(0, select_high, negate));
      t.b = word(1, select_high, negate);
      if (arity > 2) t.c = word(2, select_high, negate);
      return rule->compute(t);
    };
    if (rule == nullptr)
      return f_.write(*results_[0], {word(0, kSelectHigh, 0), word(1, kSelectHigh, 0)});
    f_.write(*results_[0], {half(kSelectHigh, kNegate), half(kSelectHighForHigh, kAbsolute)});
  }

  struct Source {
    const Argument* argument = nullptr;
    int64_t modifiers = 0;
    int64_t part = kWholeWord;
  };

  const Mnemonic& mnemonic_;
  string_view operation_;
  const DataType type_;
  const bool scalar_;
  const absl::InlinedVector<const Argument*, 4> results_;
  const absl::InlinedVector<const Argument*, 12> listed_;
  Formula& f_;
  std::array<Source, 3> sources_;
  const Argument* other_ = nullptr;
  int64_t result_part_ = kWholeWord;
};

}  // namespace

void describe_meaning(const Mnemonic& mnemonic, const Statement& statement, bool in_waterfall,
                      Formula& formula) {
  Meaning(mnemonic, statement, formula).describe(in_waterfall);
}

}  // namespace bench_sched::mir
