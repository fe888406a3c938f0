#include "workloads/mir/opcodes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "support/text.h"
#include "workloads/mir/scan.h"

namespace bench_sched::mir {
namespace {

using absl::StartsWith;
using O = Opcode;
using T = TimingClass;

std::optional<Mnemonic::DataType> data_type(string_view part) {
  const size_t digits = std::min(part.find_first_of("0123456789"), part.size());
  const string_view letters = part.substr(0, digits);
  if (!is_one_of(letters, "B I U F BF FP XF IU") ||
      !is_one_of(part.substr(digits), "4 8 16 24 32 64 96 128")) {
    return std::nullopt;
  }
  return Mnemonic::DataType{digits == 1 ? part[0] : 'X',
                            uint32_t(*parse_integer(part.substr(digits)))};
}

int64_t immediate_at(const Statement& statement, size_t index) {
  const auto sources = statement.explicit_sources();
  return index < sources.size() ? sources[index]->number : 0;
}

// The multiply-adds of a name such as V_MFMA_F32_32X32X8F16, in all of its blocks. Against 16-bit
// inputs, fp32 runs at a quarter of the rate, and deep 8-bit forms at twice the rate.
uint32_t matrix_work(const Mnemonic& mnemonic, const Statement& statement, uint32_t wave_size) {
  const auto is_shape = [](string_view part) { return std::ranges::count(part, 'X') > 1; };
  const auto shape = std::ranges::find_if(mnemonic.parts, is_shape);
  if (shape == mnemonic.parts.end() || statement.results().empty()) return 0;
  const std::vector<string_view> sides = absl::StrSplit(*shape, absl::MaxSplits('X', 2));
  const size_t digits = std::min(sides[2].find_first_not_of("0123456789"), sides[2].size());
  const auto side = [](string_view text) {
    return std::clamp<int64_t>(parse_integer(text).value_or(1), 1, 256);
  };
  const int64_t rows = side(sides[0]), depth = side(sides[2].substr(0, digits));
  const Mnemonic::DataType input =
      data_type(sides[2].substr(digits)).value_or(mnemonic.source_type());

  int64_t sums = rows * side(sides[1]);
  if (!mnemonic.has("MFMA")) return sums * depth / (StartsWith(mnemonic.operation, "S") ? 2 : 1);
  sums = statement.results()[0]->words() * wave_size / (input.bits == 64 ? 2 : 1);
  if (input.bits == 32) return sums * depth * (input.kind == 'F' ? 4 : 2);
  return sums * depth / (input.bits <= 8 && rows * depth >= 512 ? 2 : 1);
}

Opcode vector_opcode(const Mnemonic& mnemonic) {
  const string_view first = mnemonic.parts[1];
  if (is_one_of(first, "MFMA SMFMAC WMMA SWMMAC"))
    return mnemonic.has_type('F', 64) ? O::DMma : O::Mma;
  if (is_one_of(first, "READFIRSTLANE READLANE")) return O::ReadFirst;
  if (first == "NOP") return O::Nop;
  if (mnemonic.types.empty()) return O::Unknown;
  if (mnemonic.has_type('F', 64)) return O::OtherDouble;
  if (is_one_of(first, "RCP RSQ SQRT EXP LOG SIN COS TANH")) return O::OtherTranscendental;
  if (first == "CVT") return O::OtherConversion;
  if (mnemonic.has_type('F', 16) || mnemonic.has_type('X', 16)) return O::OtherHalf;
  if (mnemonic.has_type('F', 32)) return O::OtherFloat;
  const bool multiplies = is_one_of(first, "MUL MAD") && mnemonic.source_type().bits >= 32;
  return multiplies ? O::OtherIMad : O::OtherInt;
}

Opcode scalar_opcode(const Mnemonic& mnemonic) {
  const string_view first = mnemonic.parts[1];
  if (first == "BARRIER") return mnemonic.has("SIGNAL") ? O::BarrierArrive : O::Barrier;
  if (is_one_of(first, "MEMTIME MEMREALTIME GETREG")) return O::Clock;
  if (is_one_of(first, "DENORM ROUND") || mnemonic.has("mode")) return O::Nop;
  if (is_one_of(first,
                "NOP SLEEP WAITCNT WAIT SETPRIO SETREG SET SENDMSG SENDMSGHALT TRAP DCACHE "
                "ICACHE INCPERFLEVEL DECPERFLEVEL TTRACEDATA CLAUSE DELAY")) {
    return O::WaveSync;
  }
  return mnemonic.types.empty() ? O::UnknownEffect : O::OtherScalar;
}

// Its second operand has a bit for side effects, one for loads and one for stores.
Opcode assembly_opcode(const Statement& statement) {
  constexpr int64_t kHasEffects = 1 | 8 | 16;
  const bool ordered = (immediate_at(statement, 1) & kHasEffects) != 0;
  const string_view code =
      statement.arguments.empty() ? "" : value_after(statement.arguments[0].name, "&");
  if (absl::StrContains(code, "s_barrier")) return O::Barrier;
  if (code.empty() || code[0] == ';') return ordered ? O::OrderedMarker : O::Marker;
  return ordered ? O::UnknownEffect : O::Unknown;
}

// The mask names what may cross. A class stays behind unless all of it may.
ClassSet held_back_by(int64_t mask) {
  constexpr int64_t kAlu = 1, kValu = 2, kSalu = 4, kMatrix = 8, kTranscendental = 0x400;
  constexpr int64_t kVmem = 0x10, kVmemBothWays = 0x60, kLds = 0x80, kLdsBothWays = 0x300;
  if (mask == 0) return kAllClasses;
  const auto crosses = [&](T timing) {
    switch (timing) {
      case T::Free:
      case T::Constant:
      case T::Fence: return true;
      case T::Global:
      case T::Texture: return (mask & kVmem) != 0 || (mask & kVmemBothWays) == kVmemBothWays;
      case T::Shared:
      case T::Shuffle: return (mask & kLds) != 0 || (mask & kLdsBothWays) == kLdsBothWays;
      case T::Matrix:
      case T::DoubleMatrix: return (mask & (kAlu | kMatrix)) != 0;
      case T::Transcendental: return (mask & (kAlu | kTranscendental)) != 0;
      case T::Scalar:
      case T::Control:
      case T::Barrier:
      case T::Special:
      case T::Branch: return (mask & (kAlu | kSalu)) != 0;
      default: return (mask & (kAlu | kValu)) != 0;
    }
  };
  ClassSet held = 0;
  for (const T timing : all_of_enum<T>()) held |= crosses(timing) ? 0 : class_bit(timing);
  return held;
}

// A copy that the allocator can make vanish.
bool is_plain_copy(const Statement& statement) {
  const auto results = statement.results();
  const auto sources = statement.explicit_sources();
  if (results.size() != 1 || sources.size() != 1) return false;
  const auto is_plain = [](const Argument* side) {
    return side->is_register() && side->file != RegFile::State && !side->is_half();
  };
  return is_plain(results[0]) && is_plain(sources[0]) && results[0]->words() == sources[0]->words();
}

Opcode opcode_of(const Mnemonic& mnemonic, const Statement& statement) {
  const string_view name = mnemonic.name;
  if (mnemonic.parts.size() > 1 && is_one_of(mnemonic.family, "V AV"))
    return vector_opcode(mnemonic);
  if (mnemonic.parts.size() > 1 && mnemonic.family == "S") return scalar_opcode(mnemonic);
  if (is_one_of(name, "COPY WQM SOFT_WQM STRICT_WQM STRICT_WWM WWM_COPY")) {
    if (is_plain_copy(statement)) return O::Copy;
    const bool scalar = statement.results().empty() || is_uniform(statement.results()[0]->file);
    return scalar ? O::OtherScalar : O::OtherInt;
  }
  if (name == "IMPLICIT_DEF") return O::Undef;
  if (mnemonic.family == "INLINEASM") return assembly_opcode(statement);
  if (is_one_of(mnemonic.family, "SCHED IGLP BUNDLE KILL FAKE LIFETIME PSEUDO")) return O::Marker;
  if (is_one_of(name, "WAVE_BARRIER SI_MASKED_UNREACHABLE MEMBARRIER")) return O::OrderedMarker;
  if (name == "ATOMIC_FENCE") return immediate_at(statement, 1) == 0 ? O::OrderedMarker : O::Fence;
  if (mnemonic.family == "BUFFER") return O::WaveSync;  // It invalidates a cache.
  if (mnemonic.family == "EXP") return O::OtherInt;
  if (is_one_of(mnemonic.operation, "BPERMUTE PERMUTE SWIZZLE PARAM_LOAD DIRECT_LOAD"))
    return O::WaveReduce;
  if (mnemonic.family == "SI" && mnemonic.parts.size() > 1 &&
      is_one_of(mnemonic.parts[1], "PC KILL DEMOTE INIT PS LIVE")) {
    return O::OtherScalar;
  }
  return O::UnknownEffect;
}

}  // namespace

Mnemonic::Mnemonic(string_view spelling)
    : name(spelling), parts(absl::StrSplit(spelling, '_')), family(parts[0]) {
  for (const string_view part : absl::MakeSpan(parts).subspan(1)) {
    if (const std::optional<DataType> type = data_type(part)) {
      types.push_back(*type);
    } else if (!part.empty() && !absl::ascii_islower(part[0]) &&
               !is_one_of(part, "NC IMM PSEUDO")) {
      absl::StrAppend(&operation, operation.empty() ? "" : "_", part);
    }
  }
}

bool Mnemonic::has(string_view part) const { return std::ranges::count(parts, part) > 0; }

bool Mnemonic::has_type(char kind, uint32_t bits) const {
  return std::ranges::count(types, DataType{kind, bits}) > 0;
}

void classify(const Mnemonic& mnemonic, const Statement& statement, uint32_t wave_size,
              Instruction& inst) {
  inst.opcode = opcode_of(mnemonic, statement);
  if (inst.opcode == O::Mma || inst.opcode == O::DMma) {
    inst.work = matrix_work(mnemonic, statement, wave_size);
  }
  if (mnemonic.name == "SCHED_BARRIER") inst.holds_back = held_back_by(immediate_at(statement, 0));
  // These are expanded after allocation.
  if (mnemonic.has("PSEUDO") && mnemonic.result_type().bits == 64) inst.slots = 2;
  if (mnemonic.name == "SI_PC_ADD_REL_OFFSET") inst.slots = 3;
}

bool is_scheduling_boundary(const Mnemonic& mnemonic, const Statement& statement) {
  const auto writes_exec = [](const Argument& argument) {
    return argument.is_result && argument.is_register() && argument.base < kExec + kMaskRegisters;
  };
  return std::ranges::any_of(statement.arguments, writes_exec) || mnemonic.has("term") ||
         mnemonic.has("TERMINATOR") || mnemonic.has("LABEL") || mnemonic.has("SETPRIO") ||
         StartsWith(mnemonic.name, "S_SET_GPR_IDX") ||
         (mnemonic.has("SETREG") && !mnemonic.has("mode"));
}

}  // namespace bench_sched::mir
