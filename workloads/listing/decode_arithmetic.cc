// The forms of a listing that access no memory.
#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/convert.h"
#include "workloads/listing/decoder.h"

namespace bench_sched::listing {
namespace {

using O = Opcode;
using Kind = Token::Kind;

Token integer(int64_t number) { return {.kind = Kind::Integer, .number = number}; }

// Infinity and NaN aside, which no loaded constant needs.
uint32_t half_bits(const Token& token) {
  const double number = token.kind == Kind::Real ? token.real : static_cast<double>(token.number);
  const double size = std::isnan(number) ? 65504 : std::min(std::abs(number), 65504.0);
  const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
  const auto fraction = static_cast<uint32_t>(std::lround(std::ldexp(size, 10 - exponent)));
  return (std::signbit(number) ? 0x8000 : 0) + ((exponent + 14) << 10) + fraction;
}

}  // namespace

// SASS is signed unless it says otherwise, and our opcodes are unsigned.
Type Decoder::integer_type() const {
  const std::vector<Type> types = named<Type>();
  const bool is_signed =
      types.empty() ? sass_ != nullptr : types[0] == Type::S32 || types[0] == Type::S64;
  return is_signed ? Type::S32 : Type::U32;
}

void Decoder::arithmetic() {
  number_type_ = source_type(inst_);
  const Modifiers modifiers = info(inst_.opcode).modifiers;
  if (number_type_ == Type::U32 &&
      (modifiers == Modifiers::Sign || modifiers == Modifiers::Compare)) {
    inst_.type = integer_type();
  }
  inst_.saturate = has("SAT");
  if (name_ == "FSEL" || name_ == "FSET") number_type_ = Type::F32;

  switch (modifiers) {
    case Modifiers::Compare: return compare();
    case Modifiers::Conversion: return convert();
    case Modifiers::Work: return matrix();
    default: break;
  }
  if (inst_.opcode == O::Unknown) {
    // Nothing is known of it, so it may take names too; one that takes an address stays in place.
    if (results_.empty() ||
        absl::c_any_of(sources_, [](const Token& t) { return t.kind == Kind::Address; })) {
      inst_.opcode = O::UnknownEffect;
    }
    for (const Token& token : std::exchange(sources_, {})) {
      sources_.insert(sources_.end(), token.terms.begin(), token.terms.end());
      if (token.is_register()) sources_.push_back(token);
    }
    return;
  }
  if (sass_ == nullptr) return;

  switch (sass_->form) {
    case Form::Add: return add();
    case Form::MultiplyAdd: return multiply_add();
    case Form::Lea: return lea();
    case Form::Shift: return shift();
    case Form::Half: return half();
    case Form::Special: return special();
    case Form::Shuffle: return shuffle();
    case Form::Vote: return vote();
    case Form::Extend:
      if (sources_.size() == 2) sources_.insert(sources_.begin() + 1, integer(0));
      return;
    case Form::Permute: return keep_sources({0, 2, 1});
    case Form::Select: return keep_sources({2, 0, 1});
    case Form::Logic:
      if (results_.size() != 1 || (results_[0].is_predicate() && !name_.ends_with("PLOP3")))
        return give_up();
      return keep_sources({0, 1, 2, 3});
    case Form::MinMax:
      if (sources_.size() != 3 || !is_discard(sources_[2])) return give_up();
      if (sources_[2].invert) inst_.opcode = inst_.opcode == O::FMin ? O::FMax : O::IMax;
      return keep_sources({0, 1});
    case Form::Transcendental:
      for (const auto& [suffix, opcode] : {std::pair("RCP", O::Rcp),
                                           {"RSQ", O::Rsqrt},
                                           {"SQRT", O::Sqrt},
                                           {"EX2", O::Exp2},
                                           {"LG2", O::Log2},
                                           {"TANH", O::Tanh}}) {
        if (has(suffix)) inst_.opcode = opcode;
      }
      return;
    case Form::Wait:
      if (sources_.size() < 2) return sources_.assign({integer(0)});
      return keep_sources({1});
    case Form::Barrier:
      if (has("ARV")) inst_.opcode = O::BarrierArrive;
      return drop_sources_unless(
          [](const Token& token) { return token.is_register() && !is_discard(token); });
    case Form::Bare: return sources_.clear();
    default:
      // BSSY names the place of its BSYNC.
      if (inst_.opcode == O::Diverge) sources_.clear();
      if (inst_.opcode == O::Mov && sources_.size() == 2 && sources_[1].kind == Kind::Integer)
        sources_.pop_back();
  }
}

// IADD3 sum, carry, carry, a, b, c, carry in, carry in.
void Decoder::add() {
  std::vector<Token> words, carries;
  for (const Token& token : sources_) {
    if (!token.is_zero()) (token.is_predicate() ? carries : words).push_back(token);
  }
  if (sources_.size() < 2) return give_up();
  if (results_.size() <= 1 && carries.empty()) {
    if (sources_.size() > 3) sources_.resize(3);
    return;
  }
  if (words.size() > 2 || carries.size() > 1 || results_.size() > 2) return give_up();
  words.resize(2, integer(0));
  // The adder subtracts by adding the complement and a carry.
  for (Token& word : words) {
    if (!word.negate) continue;
    if (!carries.empty()) return give_up();
    word.negate = false;
    word.invert = true;
    carries.push_back(integer(-1));
  }
  inst_.opcode = O::AddCarry;
  sources_ = std::move(words);
  sources_.insert(sources_.end(), carries.begin(), carries.end());
}

void Decoder::multiply_add() {
  if (has("WIDE")) {
    inst_.opcode = O::IMadWide;
    inst_.type = integer_type();
    result_words_ = 2;
    source_words_ = {1, 1, 2};
  } else if (has("HI")) {
    // It adds a pair, whose low word compilers keep at 0.
    inst_.opcode = O::IMadHigh;
    inst_.type = integer_type();
    if (sources_.size() == 3 && sources_[2].is_register() && !is_discard(sources_[2])) {
      sources_[2].number += 1;
      sources_[2].words = 1;
    }
  } else if (has("X") && sources_.size() == 4) {
    // The high word of a 64-bit add, done by the multiplier.
    const bool times_one = sources_[1].kind == Kind::Integer && sources_[1].number == 1;
    if (!times_one && !sources_[0].is_zero()) return give_up();
    inst_.opcode = O::AddCarry;
    keep_sources({0, 2, 3});
  }
}

// LEA.HI low, b, high, shift, carry in. With .SX32 the high word is the sign of the low one, which
// is 0 for an index.
void Decoder::lea() {
  if (!has("HI")) return;
  inst_.opcode = O::LeaHigh;
  if (has("SX32") && sources_.size() > 2) sources_.insert(sources_.begin() + 2, integer(0));
}

// SHF low, shift, high.
void Decoder::shift() {
  if (has("L")) {
    inst_.opcode = has("HI") ? O::FunnelLeft : O::Shl;
    return has("HI") ? keep_sources({0, 2, 1}) : keep_sources({0, 1});
  }
  inst_.opcode = has("HI") ? O::Shr : O::FunnelRight;
  inst_.type = integer_type();
  return has("HI") ? keep_sources({2, 1}) : keep_sources({0, 2, 1});
}

void Decoder::compare() {
  const std::vector<Condition> conditions = named<Condition>();
  if (conditions.empty() && !has("MIN") && !has("MAX")) {
    fail("a compare needs a condition, as in ", name_, ".LT");
  }
  if (number_type_ == Type::F64) source_words_ = {2, 2};
  if (conditions.empty()) return give_up();
  inst_.condition = conditions[0];
  if (has("EX") && sources_.size() == 4) {
    if (!is_discard(sources_[2])) return give_up();
    inst_.combine = Combine::Chain;
    keep_sources({0, 1, 3});
  } else if (sources_.size() == 3) {
    const std::vector<Combine> combines = named<Combine>();
    inst_.combine = combines.empty() ? Combine::And : combines[0];
  }
}

// Two numbers in a row are one pair. A pair added to nothing is how SASS loads a constant.
void Decoder::half() {
  const auto is_number = [](const Token& token) {
    return token.kind == Kind::Integer || token.kind == Kind::Real;
  };
  for (size_t i = 0; i + 1 < sources_.size(); ++i) {
    if (!is_number(sources_[i]) || !is_number(sources_[i + 1])) continue;
    sources_[i] = integer(half_bits(sources_[i]) << 16 | half_bits(sources_[i + 1]));
    sources_.erase(sources_.begin() + i + 1);
  }
  if (inst_.opcode == O::HFma && sources_.size() == 3 && sources_[0].is_zero() &&
      is_number(sources_[2])) {
    inst_.opcode = O::Mov;
    keep_sources({2});
  }
}

void Decoder::convert() {
  const std::vector<Type> types = named<Type>();
  const bool from_integer = name_.starts_with("I");
  const bool to_integer = name_.ends_with("2I");
  inst_.type = to_integer ? Type::S32 : Type::F32;
  inst_.from = from_integer ? Type::S32 : Type::F32;
  if (types.size() >= 2 && from_integer == to_integer) {
    inst_.type = types[0];
    inst_.from = types[1];
  } else {
    for (const Type type : types) (is_float(type) != to_integer ? inst_.type : inst_.from) = type;
    if (name_ == "FRND") inst_.from = inst_.type;
  }
  const std::vector<Rounding> roundings = named<Rounding>();
  inst_.rounding = !roundings.empty()          ? roundings[0]
                   : has("TRUNC")              ? Rounding::Zero
                   : has("FLOOR") || has("RM") ? Rounding::Down
                   : has("CEIL") || has("RP")  ? Rounding::Up
                   : name_ == "FRND"           ? Rounding::Integral
                                               : Rounding::Nearest;
  if (inst_.type == Type::F64 || inst_.from == Type::F64) inst_.opcode = O::ConvertDouble;
  result_words_ = words_of(inst_.type);
  source_words_ = {words_of(inst_.from)};
  number_type_ = inst_.from;
}

void Decoder::special() {
  const std::string name = sources_.empty() ? "" : absl::AsciiStrToUpper(sources_[0].text);
  if (name == "SRZ") {
    inst_.opcode = has("32") ? O::IMad : O::IMadWide;
    sources_ = {integer(0), integer(0)};
  } else if (inst_.opcode == O::Clock || absl::StartsWith(name, "SR_CLOCK")) {
    result_words_ = inst_.opcode == O::Clock && !has("32") ? 2 : 1;
    inst_.opcode = O::Clock;
    sources_.clear();
  } else if (absl::StartsWith(name, "SR") && !find_special(name)) {
    sources_.clear();
  }
}

// SHFL exists, result, a, lane, mask and clamp.
void Decoder::shuffle() {
  inst_.opcode = has("BFLY")   ? O::ShuffleXor
                 : has("UP")   ? O::ShuffleUp
                 : has("DOWN") ? O::ShuffleDown
                               : O::ShuffleIndex;
  if (results_.size() == 2) std::swap(results_[0], results_[1]);
  if (sources_.size() != 3) return;
  if (sources_[2].kind != Kind::Integer && !sources_[2].is_zero()) return give_up();
  const int64_t segment_mask = sources_[2].is_zero() ? 0 : sources_[2].number >> 8 & 31;
  sources_[2] = integer(32 - segment_mask);
  if (segment_mask == 0) sources_.pop_back();
}

void Decoder::vote() {
  const bool ballot =
      absl::c_any_of(results_, [](const Token& token) { return !token.is_predicate(); });
  inst_.opcode = ballot ? O::Ballot : has("ALL") ? O::VoteAll : O::VoteAny;
}

// SASS names a shape, m, n and k run together; our opcodes name the work.
void Decoder::matrix() {
  static constexpr struct {
    int name, m, n, k;
  } kShapes[] = {{884, 8, 8, 4},     {1684, 16, 8, 4},   {1688, 16, 8, 8}, {16816, 16, 8, 16},
                 {16832, 16, 8, 32}, {16864, 16, 8, 64}, {8816, 8, 8, 16}, {8832, 8, 8, 32}};
  const int64_t number = numeric_suffix();
  const auto* shape = std::ranges::find(kShapes, number, [](const auto& row) { return row.name; });
  if (sass_ == nullptr || shape == std::end(kShapes)) {
    if (number <= 0 || number > 1 << 20 || (sass_ != nullptr && name_ != "DMMA")) {
      fail(name_, sass_ != nullptr ? " needs a known shape, as in HMMA.16816.F32"
                                   : " needs its multiply-adds, as in mma.2048");
    }
    inst_.work = number;
    return;
  }
  const bool fp64 = inst_.opcode == O::DMma;
  const int bits = fp64                     ? 64
                   : has("TF32")            ? 32
                   : name_ == "HMMA"        ? 16
                   : has("S4") || has("U4") ? 4
                                            : 8;
  const int sum_bits = fp64 ? 64 : has("F16") ? 16 : 32;
  const auto words = [](int elements, int each) {
    return std::max(1, elements * each / (32 * 32));
  };
  result_words_ = words(shape->m * shape->n, sum_bits);
  source_words_ = {words(shape->m * shape->k, bits), words(shape->k * shape->n, bits),
                   result_words_};
  inst_.work = shape->m * shape->n * shape->k * (fp64 ? 16 : bits) / 16;
}

}  // namespace bench_sched::listing
