// The forms of a listing that access memory.
#include <absl/algorithm/container.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <bit>

#include "support/math.h"
#include "support/text.h"
#include "workloads/listing/decoder.h"

namespace bench_sched::listing {
namespace {

using O = Opcode;
using Kind = Token::Kind;
using Mode = MemoryAccess::Mode;
using Ordering = MemoryAccess::Ordering;

bool is_address(const Token& token) {
  return token.kind == Kind::Address || token.kind == Kind::Constant;
}

int words_of(const std::vector<Token>& tokens) { return tokens.empty() ? 0 : tokens.back().words; }

}  // namespace

Space Decoder::space() const {
  switch (sass_ != nullptr ? sass_->form : Form::Plain) {
    case Form::Global: return Space::Global;
    case Form::Shared: return Space::Shared;
    case Form::Private: return Space::Private;
    case Form::Constant: return Space::Constant;
    case Form::Generic: return Space::Generic;
    default: break;
  }
  if (inst_.opcode == O::LoadMatrix) return Space::Shared;
  const std::vector<Space> spaces = named<Space>();
  return !spaces.empty() ? spaces[0] : has("LOCAL") ? Space::Private : Space::Global;
}

// By the suffixes, or else by the registers that are named.
uint32_t Decoder::access_size() const {
  const int64_t bits = numeric_suffix();
  if (bits == 8 || bits == 16 || bits == 32 || bits == 64 || bits == 128) return bits / 8;
  for (const Type type : named<Type>()) {
    if (type == Type::U8 || type == Type::S8) return 1;
    if (type == Type::U16 || type == Type::S16) return 2;
    if (type == Type::U64 || type == Type::S64 || type == Type::F64) return 8;
  }
  return 4 * std::max({1, words_of(results_), words_of(sources_)});
}

void Decoder::add_access(const Token& address, MemoryAccess access) {
  // .E says that the address has 64 bits. Beside a register that says so too, a uniform one is an
  // offset; beside one of 32 bits it is the base.
  const bool wide = has("E") && (access.space == Space::Global || access.space == Space::Generic);
  const bool has_base =
      absl::c_any_of(address.terms, [](const Token& term) { return term.words == 2; });
  access.first_source = inst_.sources.size();
  for (const Token& term : address.terms) {
    const Operand operand = registers_.source(term, wide && !has_base ? 2 : 1);
    // An address is a sum, so a scaled register is named that many times.
    inst_.sources.insert(inst_.sources.end(), term.scale, operand);
  }
  access.address_sources = inst_.sources.size() - access.first_source;
  access.offset = address.number;
  inst_.accesses.push_back(access);
}

void Decoder::memory() {
  if (info(inst_.opcode).timing == TimingClass::Texture) return image();
  // A store's address may stand among the results.
  const auto misplaced =
      std::stable_partition(results_.begin(), results_.end(), std::not_fn(is_address));
  sources_.insert(sources_.begin(), misplaced, results_.end());
  results_.erase(misplaced, results_.end());
  if (inst_.opcode == O::Store && !results_.empty()) {
    fail("a store has no result; put its address in brackets, as in [R2+16]");
  }

  const size_t wanted = inst_.opcode == O::AsyncCopy ? 2 : 1;
  if (absl::c_none_of(sources_, is_address)) {
    // Without brackets, the first sources are the addresses.
    for (size_t i = 0; i < wanted && i < sources_.size() && sources_[i].is_register(); ++i) {
      Token address{.kind = Kind::Address};
      if (sources_[i].number != Token::kZero) address.terms = {sources_[i]};
      sources_[i] = std::move(address);
    }
  }
  const auto data = std::stable_partition(sources_.begin(), sources_.end(), is_address);
  const std::vector<Token> addresses(sources_.begin(), data);
  sources_.erase(sources_.begin(), data);
  if (addresses.size() != wanted) {
    fail(name_, " needs ", wanted == 1 ? "one address" : "two addresses",
         " in brackets, as in [R2+16]");
  }

  MemoryAccess access{.space = space(), .size = access_size()};
  result_words_ = ceil_div<int>(access.size, 4);
  if (addresses[0].kind == Kind::Constant) {
    access.space = Space::Constant;
    if (addresses[0].terms.empty()) {
      // It is a move of a constant operand. Multiplying by 0 moves a pair.
      const Token zero{.kind = Kind::Integer};
      inst_.opcode = result_words_ == 2 ? O::IMadWide : O::Mov;
      sources_ = result_words_ == 2 ? std::vector{zero, zero, addresses[0]} : addresses;
      return;
    }
  }
  if (inst_.opcode == O::AsyncCopy) {
    // Either kind of listing names the destination first.
    add_access(addresses[1], {.size = access.size, .bypass_l1 = has("BYPASS")});
    add_access(addresses[0], {.space = Space::Shared, .mode = Mode::Store, .size = access.size});
    return;
  }
  if (inst_.opcode == O::LoadMatrix) {
    // Eight lanes give the rows of each matrix, and every lane gets a word of it.
    const int matrices = has("4") ? 4 : has("2") ? 2 : std::clamp(words_of(results_), 1, 4);
    result_words_ = matrices;
    access.size = 16;
    access.lanes = 8 * matrices;
  }
  access.mode = inst_.opcode == O::Store    ? Mode::Store
                : inst_.opcode == O::Atomic ? Mode::Update
                                            : Mode::Load;
  if (access.mode == Mode::Update || has("STRONG") || has("VOLATILE") || has("ORDERED")) {
    access.ordering = Ordering::Ordered;
  } else if (access.mode == Mode::Load && (access.space == Space::Constant || has("CONSTANT") ||
                                           has("NC") || has("INVARIANT"))) {
    access.ordering = Ordering::Invariant;
  }
  access.bypass_l1 = has("BYPASS_L1");
  if (const std::vector<Type> types = named<Type>();
      inst_.opcode == O::Load && access.size < 4 && !types.empty()) {
    inst_.type = types[0];
  }
  if (inst_.opcode == O::Store && sources_.empty()) fail("a store needs a value after its address");
  source_words_.assign(sources_.size(), result_words_);
  add_access(addresses[0], access);
}

// The first source holds the coordinates; names, such as 2D, and numbers only choose the image.
void Decoder::image() {
  const auto shape = absl::c_find_if(sources_, [](const Token& token) {
    return token.text == "1D" || token.text == "2D" || token.text == "3D";
  });
  int dimensions = shape != sources_.end() ? shape->text[0] - '0'
                   : has("3D")             ? 3
                   : has("2D")             ? 2
                                           : 0;
  // SASS ends with a mask of channels. Of two results, the second takes the first two channels.
  if (shape != sources_.end() && !results_.empty() && results_.back().words == 0) {
    const bool masked = shape + 1 != sources_.end() && shape[1].kind == Kind::Integer;
    const int channels = std::max(1, masked ? std::popcount<unsigned>(shape[1].number & 15) : 4);
    results_.back().words = results_.size() == 2 ? std::min(channels, 2) : channels;
    if (results_.size() == 2) results_[0].words = std::max(channels - 2, 1);
  }
  for (const Token& token : std::exchange(sources_, {})) {
    sources_.insert(sources_.end(), token.terms.begin(), token.terms.end());
    if (token.is_register()) sources_.push_back(token);
  }
  if (sources_.empty()) fail(name_, " needs its coordinates, as in R4..R5");
  // With .SCR the coordinates are split over two operands.
  const int words = sources_[0].words > 0 ? sources_[0].words
                    : has("SCR")          ? ceil_div(dimensions, 2)
                                          : dimensions;
  source_words_ = {std::max(words, 1)};
  dimensions = std::clamp(dimensions > 0 ? dimensions : words, 1, std::min(source_words_[0], 3));
  const bool stores = inst_.opcode == O::ImageStore;
  inst_.accesses = {{.space = Space::Image,
                     .mode = stores ? Mode::Store : Mode::Load,
                     .ordering = inst_.opcode == O::Sample || name_ == "TLD" ? Ordering::Invariant
                                                                             : Ordering::Plain,
                     .dimensions = static_cast<uint8_t>(dimensions)}};
}

}  // namespace bench_sched::listing
