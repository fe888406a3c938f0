#include "workloads/listing/decode.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>

#include "ir/convert.h"
#include "support/text.h"
#include "workloads/listing/decoder.h"

namespace bench_sched::listing {
namespace {

using O = Opcode;
using Kind = Token::Kind;

Token integer(int64_t number) { return {.kind = Kind::Integer, .number = number}; }

bool is_discard(const Token& token) { return token.is_register() && token.number == Token::kZero; }

// Infinity and NaN aside, which no loaded constant needs.
uint32_t half_bits(const Token& token) {
  const double number = token.kind == Kind::Real ? token.real : static_cast<double>(token.number);
  const double size = std::isnan(number) ? 65504 : std::min(std::abs(number), 65504.0);
  const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
  const auto fraction = static_cast<uint32_t>(std::lround(std::ldexp(size, 10 - exponent)));
  return (std::signbit(number) ? 0x8000 : 0) + ((exponent + 14) << 10) + fraction;
}

std::optional<Special> find_special(const std::string& name) {
  static constexpr std::pair<const char*, Special> kSass[] = {
      {"SR_TID.X", Special::ThreadX},  {"SR_TID.Y", Special::ThreadY},
      {"SR_TID.Z", Special::ThreadZ},  {"SR_CTAID.X", Special::GroupX},
      {"SR_CTAID.Y", Special::GroupY}, {"SR_CTAID.Z", Special::GroupZ},
      {"SR_LANEID", Special::Lane}};
  for (const auto& [spelling, special] : kSass) {
    if (absl::EqualsIgnoreCase(name, spelling)) return special;
  }
  for (const Special special : all_of_enum<Special>()) {
    if (absl::EqualsIgnoreCase(name, name_of(special))) return special;
  }
  return std::nullopt;
}

// One side of an opcode's signature.
string_view shape(Opcode opcode, bool results) {
  const string_view signature = info(opcode).signature;
  const size_t colon = signature.find(':');
  return results ? signature.substr(0, colon) : signature.substr(colon + 1);
}

int words_in(string_view letters, size_t index) {
  return index < letters.size() && absl::ascii_tolower(letters[index]) == 'd' ? 2 : 1;
}

}  // namespace

Decoder::Decoder(Statement statement, Registers& registers)
    : registers_(registers),
      suffixes_(absl::StrSplit(absl::AsciiStrToUpper(statement.mnemonic), '.')),
      results_given_(statement.results.has_value()),
      results_(statement.results.value_or(std::vector<Token>())),
      sources_(std::move(statement.operands)) {
  name_ = suffixes_.front();
  suffixes_.erase(suffixes_.begin());
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  if (!absl::ascii_isalpha(name_[0]) || !absl::c_all_of(statement.mnemonic, in_name)) {
    fail(bench_sched::quoted(statement.mnemonic), " is no opcode");
  }
  sass_ = find_mnemonic(name_);
  inst_.opcode = sass_ != nullptr ? sass_->opcode
                                  : find_opcode(absl::AsciiStrToLower(name_)).value_or(O::Unknown);
  inst_.spelling = std::move(statement.mnemonic);
}

bool Decoder::has(string_view suffix) const { return absl::c_linear_search(suffixes_, suffix); }

template <typename Enum>
std::vector<Enum> Decoder::named() const {
  std::vector<Enum> found;
  for (const std::string& suffix : suffixes_) {
    for (const Enum each : all_of_enum<Enum>()) {
      if (absl::EqualsIgnoreCase(suffix, name_of(each))) found.push_back(each);
    }
  }
  return found;
}
template std::vector<Space> Decoder::named() const;
template std::vector<Type> Decoder::named() const;

int64_t Decoder::numeric_suffix() const {
  for (const std::string& suffix : suffixes_) {
    if (const std::optional<int64_t> number = parse_integer(suffix)) return *number;
  }
  return 0;
}

// Assemblers write the results first: one register, with predicates before or after it.
void Decoder::split_results() {
  const Form form = sass_ != nullptr ? sass_->form : Form::Plain;
  const string_view results = shape(inst_.opcode, /*results=*/true);
  if (results.empty() || form == Form::Barrier || inst_.opcode == O::Barrier) return;
  const auto is = [&](size_t i, bool predicate) {
    return i < sources_.size() && sources_[i].is_register() && !sources_[i].invert &&
           sources_[i].is_predicate() == predicate;
  };
  size_t count =
      is(0, true) || is(0, false) || (!sources_.empty() && sources_[0].text == "PR") ? 1 : 0;
  if (form == Form::Vote) {
    count = std::max<size_t>(sources_.size(), 1) - 1;
  } else if (form == Form::Compare || name_.ends_with("PLOP3") ||
             (form == Form::Image && sources_.size() > 2)) {
    count += is(1, form != Form::Image);
  } else if (is(0, true)) {
    const bool register_follows =
        form == Form::Logic || form == Form::Shuffle || inst_.opcode == O::Atomic;
    count += register_follows && is(1, false);
  } else if (count == 1 &&
             (form == Form::Add || form == Form::MultiplyAdd || results.size() == 2)) {
    while (is(count, true)) ++count;
  }
  results_.assign(sources_.begin(), sources_.begin() + count);
  sources_.erase(sources_.begin(), sources_.begin() + count);
}

// A row that names fewer sources, as a list of the registers read would, keeps only its cost.
void Decoder::keep_sources(std::initializer_list<size_t> order) {
  if (sources_.size() <= std::max(order)) return give_up();
  std::vector<Token> kept;
  for (const size_t i : order) kept.push_back(sources_[i]);
  sources_ = std::move(kept);
}

void Decoder::drop_sources_unless(bool (*keep)(const Token&)) {
  std::erase_if(sources_, [&](const Token& token) { return !keep(token); });
}

void Decoder::give_up() {
  inst_.opcode = untyped_twin(inst_.opcode).value_or(inst_.opcode);
  inst_.combine = Combine::None;
}

void Decoder::read_operands() {
  for (size_t i = 0; i < sources_.size(); ++i) {
    const Token& token = sources_[i];
    if (const auto special = token.kind == Kind::Name ? find_special(token.text) : std::nullopt) {
      if (*special < Special::GroupSizeX && inst_.opcode != O::ReadSpecial) {
        fail("only S2R and read_special can read ", bench_sched::quoted(token.text));
      }
      inst_.sources.push_back(Operand::special(*special));
      continue;
    }
    const int words =
        i < source_words_.size() ? source_words_[i] : words_in(shape(inst_.opcode, false), i);
    inst_.sources.push_back(registers_.source(token, words, number_type_));
  }
  const int words = result_words_ > 0 ? result_words_ : words_in(shape(inst_.opcode, true), 0);
  for (const Token& token : results_) inst_.results.push_back(registers_.result(token, words));
}

Instruction Decoder::run(std::string& target) {
  if (sass_ != nullptr ? sass_->form == Form::NotModelled : inst_.opcode == O::Switch) {
    fail(name_, " is not modelled in a listing");
  }
  if (inst_.opcode == O::Phi || inst_.opcode == O::Input) {
    fail("a listing needs no ", info(inst_.opcode).name, ": read and assign registers freely");
  }
  if (!results_given_) split_results();
  // PR is all predicates at once, which P2R and R2P save and restore.
  const auto all_predicates = [](const Token& token) { return token.text == "PR"; };
  std::erase_if(results_, all_predicates);
  std::erase_if(sources_, all_predicates);
  // Of several results, only those that are kept count.
  if (!absl::c_all_of(results_, is_discard)) {
    const bool sum_only_for_carry =
        shape(inst_.opcode, true) == "wW" || (sass_ != nullptr && sass_->form == Form::Add);
    const bool keep_first = sum_only_for_carry && !results_[0].is_predicate();
    results_.erase(std::remove_if(results_.begin() + keep_first, results_.end(), is_discard),
                   results_.end());
  } else if (results_.size() > 1) {
    results_.erase(results_.begin(), results_.end() - 1);
  }

  if (inst_.opcode == O::Branch || inst_.opcode == O::Jump) {
    branch(target);
  } else if (inst_.effect() == Effect::Memory) {
    memory();
  } else {
    arithmetic();
  }
  read_operands();
  return std::move(inst_);
}

void Decoder::branch(std::string& target) {
  inst_.opcode = O::Branch;
  // An assembler may put the label where a result would be.
  sources_.insert(sources_.begin(), results_.begin(), results_.end());
  results_.clear();
  if (sources_.empty() || sources_.back().is_predicate()) fail("a branch needs a label to go to");
  target = sources_.back().text;
  sources_.pop_back();
  drop_sources_unless([](const Token& token) { return token.is_predicate(); });
  // It leads to the slow path for a wave whose lanes have parted, and these reconverge at once.
  if (has("DIV")) {
    inst_.opcode = O::Nop;
    sources_.clear();
  }
}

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

Instruction decode(Statement statement, Registers& registers, std::string& target) {
  return Decoder(std::move(statement), registers).run(target);
}

Type source_type(const Instruction& inst) {
  if (info(inst.opcode).modifiers == Modifiers::Conversion) return inst.from;
  const TimingClass timing = info(inst.opcode).timing;
  if (timing == TimingClass::Double || timing == TimingClass::DoubleFma) return Type::F64;
  const bool on_integer_unit =
      inst.opcode == O::FMin || inst.opcode == O::FMax || inst.opcode == O::FCmp;
  return timing == TimingClass::Float || timing == TimingClass::Transcendental || on_integer_unit
             ? Type::F32
             : Type::U32;
}

std::optional<Opcode> untyped_twin(Opcode opcode) {
  if (info(opcode).effect == Effect::Memory) return std::nullopt;
  switch (info(opcode).timing) {
    case TimingClass::Int: return O::OtherInt;
    case TimingClass::IMad: return O::OtherIMad;
    case TimingClass::Float: return O::OtherFloat;
    case TimingClass::Half: return O::OtherHalf;
    case TimingClass::Double:
    case TimingClass::DoubleFma: return O::OtherDouble;
    case TimingClass::Transcendental: return O::OtherTranscendental;
    case TimingClass::Shuffle: return O::WaveReduce;
    default: return std::nullopt;
  }
}

}  // namespace bench_sched::listing
