// Decodes the instructions for mbarriers, bulk copies and asynchronous products.
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "ir/async.h"
#include "ir/eval/evaluate.h"
#include "support/text.h"
#include "workloads/nvidia/isa/decoder.h"

namespace bench_sched::nvidia {
namespace {

using Mode = MemoryAccess::Mode;

// Some words of a run of registers, from the `nth` on.
Token part_of(Token run, int nth, int words = 1) {
  if (run.is_register() && run.number != Token::kZero) run.number += nth;
  run.words = words;
  return run;
}

// What stands in the brackets of [UR8] or gdesc[UR8].
Token bracketed(const Token& token) {
  const size_t open = token.text.find('[');
  const size_t close = token.text.find(']');
  const std::vector<Token> inside =
      open < close && close != std::string::npos
          ? parse_operands(token.text.substr(open + 1, close - open - 1))
          : std::vector<Token>();
  if (inside.size() != 1 || !inside[0].is_register())
    fail("expected a register in brackets, not ", quoted(token.text));
  return inside[0];
}

Token address_in(const Token& run, int nth, int words) {
  return {.kind = Kind::Address, .terms = {part_of(run, nth, words)}};
}

MemoryAccess side_of_copy(Space space, Mode mode, int dimensions = 0) {
  return {.space = space,
          .mode = mode,
          .ordering = MemoryAccess::Ordering::Ordered,
          .dimensions = static_cast<uint8_t>(dimensions),
          .size = 16};
}

// Counts from the end of the sources, since an address has any number of them.
Operand from_end(const SemanticsBuilder& f, size_t back) { return f.in(f.sources() - back); }

}  // namespace

void Decoder::need_operands(size_t count) const {
  if (sources_.size() < count) fail(name_, " needs ", count, " operands");
}

void Decoder::asynchronous() {
  sources_.insert(sources_.begin(), results_.begin(), results_.end());
  results_.clear();
  switch (inst_.opcode) {
    case O::MBarrierArrive: return mbarrier();
    case O::BulkCopy: return bulk_copy();
    case O::AsyncMma: return async_product();
    case O::SetRegisters:
      need_operands(1);
      results_.assign(sources_.begin(), sources_.end() - 1);
      keep_sources({sources_.size() - 1});
      // The core makes it wait for the registers, so it never has to try again.
      if (!results_.empty()) set_semantics([](SemanticsBuilder&) -> Words { return {imm(kTrue)}; });
      return;
    case O::AsyncWait: {
      const Instruction model = has("DEPBAR") ? product_wait(0) : product_fence();
      inst_.opcode = model.opcode;
      inst_.queue = model.queue;
      inst_.sched_barrier_mask = model.sched_barrier_mask;
      return drop_sources_unless([](const Token& token) { return token.is_number(); });
    }
    case O::AsyncCommit: inst_.queue = AsyncQueue::Bulk; break;
    default: inst_.scope = BarrierScope::Cluster;
  }
  sources_.clear();
}

// With two registers, one holds both numbers.
void Decoder::named_barrier() {
  const auto numbers = std::ranges::count_if(sources_, std::not_fn(&Token::is_predicate));
  if (numbers == 0 || (numbers == 1 && sources_[0].is_zero())) return;
  inst_.scope = BarrierScope::Named;
  const bool packed = numbers > 1 && sources_[0].is_register() && sources_[1].is_register();
  set_semantics([numbers, packed](SemanticsBuilder& f) -> Words {
    return {f.op(O::And, {f.in(0), imm(0xf)}), packed        ? f.op(O::Shr, {f.in(1), imm(16)})
                                               : numbers > 1 ? f.in(1)
                                                             : imm(0)};
  });
}

void Decoder::mbarrier() {
  const bool has_result = name_ == "SYNCS";
  if (has_result && !has("EXCH") && !has("ARRIVE") && !has("PHASECHK")) {
    inst_.opcode = has("CCTL") ? O::SideEffect : O::UnknownEffect;
    if (!has("CCTL")) split_results();
    drop_discarded_results();
    return keep_registers();
  }
  need_operands(has_result ? 3 : 1);
  if (has_result && !is_discard(sources_[0])) results_ = {sources_[0]};
  result_words_ = 2;
  const Token address = sources_[has_result ? 1 : 0];
  sources_.erase(sources_.begin(), sources_.begin() + (has_result ? 2 : 1));
  if (address.kind != Kind::Address) fail(name_, " needs an address in brackets");

  if (name_ == "STAS" || name_ == "REDAS") {
    // A store to another group. The second register of its address names the mbarrier.
    const Token pair = address.terms.empty() ? integer(0) : address.terms[0];
    const uint32_t size = access_size();
    source_words_.assign(sources_.size(), static_cast<int>(size / 4));
    sources_.push_back(part_of(pair, 0));
    add_access(address_in(pair, 1, 1), mbarrier_access());
    inst_.accesses[0].offset = address.number;
    return set_semantics(
        [size](SemanticsBuilder&) -> Words { return {imm(0), imm(0 - size), imm(0)}; });
  }
  add_access(address, mbarrier_access());
  if (has("PHASECHK")) {
    inst_.opcode = O::MBarrierWait;
    return set_semantics([](SemanticsBuilder& f) -> Words { return {from_end(f, 1)}; });
  }
  if (has("EXCH")) {
    // The low word has the count, negated, in 20 bits from bit 1.
    inst_.opcode = O::MBarrierInit;
    source_words_ = {2};
    return set_semantics([](SemanticsBuilder& f) -> Words {
      const Operand negated = f.op(O::BitExtract, {from_end(f, 1), imm(1), imm(20)});
      return {f.op(O::IAdd, {imm(1 << 20), negated.negated()})};
    });
  }
  if (name_ == "ARRIVES") {
    inst_.deferred = true;
    return set_semantics([brings = has("TRANSCNT")](SemanticsBuilder&) -> Words {
      return {imm(brings ? 0 : 1), imm(brings ? ~0U : 0), imm(0)};
    });
  }
  // A suffix such as A1T0 gives the arrivals and the bytes: R is the operand, and X is less that.
  const auto named = std::ranges::find_if(suffixes_, [](const std::string& suffix) {
    return suffix.size() == 4 && suffix[0] == 'A' && suffix[2] == 'T';
  });
  set_semantics([form = named != suffixes_.end() ? *named : "A1TR",
                 leaves = has("OPTOUT")](SemanticsBuilder& f) -> Words {
    const auto amount = [&](char letter) {
      if (letter == 'X') return f.op(O::IAdd, {imm(0), from_end(f, 1).negated()});
      return letter == 'R' ? from_end(f, 1) : imm(letter == '1' ? 1 : 0);
    };
    return {amount(form[1]), amount(form[3]), imm(leaves ? 1 : 0)};
  });
}

// The address in shared memory starts a run of registers. Where that is the destination, its
// mbarrier comes next. A tensor's coordinates follow.
void Decoder::bulk_copy() {
  need_operands(2);
  const auto rank = std::ranges::find_if(suffixes_, [](const std::string& suffix) {
    return suffix.size() == 2 && suffix[1] == 'D' && suffix[0] >= '1' && suffix[0] <= '5';
  });
  const int dimensions = rank != suffixes_.end() ? (*rank)[0] - '0' : 0;
  const bool is_tensor = absl::StartsWith(name_, "UTMA");
  if (is_tensor ? dimensions == 0 : suffixes_.size() < 2 || sources_.size() < 3)
    fail(name_, " needs suffixes and operands as in UTMALDG.2D or UBLKCP.S.G");
  if (has("GATHER4") || has("SCATTER4")) fail("copies of scattered rows are not modelled");
  if (has("2CTA")) inst_.scope = BarrierScope::Cluster;
  const bool loads = is_tensor ? name_ == "UTMALDG" : suffixes_[0] == "S";
  const bool near_is_first = is_tensor || loads;
  const Token near = bracketed(sources_[near_is_first ? 0 : 1]);
  const Token far = bracketed(sources_[near_is_first ? 1 : 0]);
  const bool far_is_shared = !is_tensor && loads && suffixes_[1] == "S";
  const Mode writes = absl::StrContains(name_, "RED") && !loads ? Mode::Update : Mode::Store;
  const auto add_far = [&](Mode mode) {
    add_access(address_in(far, 0, far_is_shared ? 1 : 2),
               side_of_copy(far_is_shared ? Space::Shared : Space::Global, mode, dimensions));
  };
  if (loads) add_far(Mode::Load);
  add_access(address_in(near, 0, 1), side_of_copy(Space::Shared, loads ? writes : Mode::Load));
  if (!loads) add_far(writes);

  // The third operand has a mask of groups in its high half, and a size in its low half.
  const std::vector<Token> operands = std::exchange(sources_, {});
  if (absl::StartsWithIgnoreCase(operands.back().text, "desc["))
    sources_.push_back(part_of(bracketed(operands.back()), 0, 2));
  sources_.push_back(operands.size() > 2 && operands[2].is_register() ? operands[2] : integer(0));
  sources_.push_back(loads ? part_of(near, 1) : integer(0));
  for (int i = 0; i < dimensions; ++i) sources_.push_back(part_of(near, (loads ? 2 : 1) + i));
  set_semantics([dimensions, multicast = has("MULTICAST")](SemanticsBuilder& f) {
    const Operand packed = from_end(f, dimensions + 2);
    Words words = {from_end(f, dimensions + 1),
                   multicast ? f.op(O::Shr, {packed, imm(16)}) : imm(0)};
    if (dimensions == 0)
      words.push_back(f.op(O::Shl, {f.op(O::And, {packed, imm(0xffff)}), imm(4)}));
    for (int i = dimensions; i > 0; --i) words.push_back(from_end(f, i));
    return words;
  });
}

// HGMMA.64x128x16.F32 d, [a,] gdesc[UR4], c, [whether to add c,] [gsb0]
void Decoder::async_product() {
  using T = MatrixType;
  need_operands(3);
  const std::vector<Token> operands = std::exchange(sources_, {});
  inst_.commits = absl::EqualsIgnoreCase(operands.back().text, "gsb0");
  if (is_discard(operands[0])) {  // ptxas's way to close an empty batch.
    inst_.opcode = std::exchange(inst_.commits, false) ? O::AsyncCommit : O::SideEffect;
    inst_.queue = AsyncQueue::Products;
    return;
  }
  uint32_t n = 0;
  uint32_t k = 0;
  for (const std::string& suffix : suffixes_) {
    const std::vector<std::string> sides = absl::StrSplit(suffix, 'X');
    if (sides.size() == 3 && absl::SimpleAtoi(sides[1], &n) && absl::SimpleAtoi(sides[2], &k))
      break;
  }
  const bool a_in_registers = operands[1].is_register();
  const size_t descriptors = a_in_registers ? 2 : 1;
  if (n % 8 != 0 || std::min(n, k) == 0 || std::max(n, k) > 256 ||
      operands.size() < descriptors + 2)
    fail(name_, " needs a shape and operands as in HGMMA.64x64x16.F32 R24, gdesc[UR4], R24");
  const T input = name_ == "QGMMA"   ? T::F8
                  : name_ == "IGMMA" ? T::I8
                  : name_ == "BGMMA" ? T::B1
                  : has("TF32")      ? T::TF32
                  : has("BF16")      ? T::BF16
                                     : T::F16;
  const T sum = input == T::I8 || input == T::B1 ? T::I32 : has("F16") ? T::F16 : T::F32;
  const WaveProduct product =
      warp_group_product({input, sum, 64, static_cast<uint16_t>(n), static_cast<uint16_t>(k)},
                         has("SP"), a_in_registers);
  inst_.matrix = product.form;
  inst_.work = product.work;

  sources_ = {integer(product.shared_bytes)};
  if (a_in_registers) sources_.push_back(part_of(operands[1], 0, 4));
  const Token descriptor = bracketed(operands[descriptors]);
  if (!a_in_registers) sources_.push_back(part_of(descriptor, 0, 2));
  sources_.push_back(part_of(descriptor, 2, 2));
  const Token& addend = operands[descriptors + 1];
  for (int word = 0; word < product.sum_words; word += kProductListWords) {
    const int words = std::min<int>(product.sum_words - word, kProductListWords);
    results_.push_back(part_of(operands[0], word, words));
    if (addend.number == operands[0].number) {
      inst_.tied.push_back(registers_.source(results_.back(), words));
    } else if (!is_discard(addend)) {
      sources_.push_back(part_of(addend, word, words));
    }
  }
  for (const Token& rest : absl::MakeSpan(operands).subspan(descriptors + 2)) {
    if (rest.is_register() && !is_discard(rest)) sources_.push_back(rest);
  }
}

}  // namespace bench_sched::nvidia
