#include "workloads/listing/parameters.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/convert.h"
#include "ir/evaluate.h"
#include "ir/liveness.h"
#include "support/math.h"
#include "workloads/listing/decode.h"

namespace bench_sched::listing {
namespace {

// NVIDIA's driver keeps the start of the bank: the launch's six sizes, then a stack pointer.
constexpr uint64_t kDriverBytes = 0x160;
constexpr uint64_t kStackPointer = 0x28;
// For private arrays whose index is not a constant.
constexpr uint32_t kLeastPrivateBytes = 256;
constexpr int64_t kMostPrivateBytes = 512 << 10;

bool in_bank_zero(const Operand& operand) {
  return operand.kind == Operand::Kind::Constant && operand.bank == 0;
}

void find_memory(Kernel& kernel) {
  for (const Instruction& inst : kernel.instructions) {
    for (const MemoryAccess& access : inst.accesses) {
      kernel.dynamic_shared |= access.space == Space::Shared;
      if (access.space != Space::Private) continue;
      const int64_t end =
          std::clamp<int64_t>(access.offset + access.size, kLeastPrivateBytes, kMostPrivateBytes);
      kernel.private_bytes = std::max<uint32_t>(kernel.private_bytes, round_up(end, 16));
    }
  }
}

// Only a listing that reads past the driver's words is taken to have them.
void replace_driver_words(Kernel& kernel) {
  const auto past_driver = [](const Operand& source) {
    return in_bank_zero(source) && source.bits >= kDriverBytes;
  };
  if (std::ranges::none_of(kernel.instructions, [&](const Instruction& inst) {
        return std::ranges::any_of(inst.sources, past_driver);
      })) {
    return;
  }
  for (Instruction& inst : kernel.instructions) {
    for (Operand& source : inst.sources) {
      if (!in_bank_zero(source) || past_driver(source)) continue;
      const uint64_t special = static_cast<uint64_t>(Special::GroupSizeX) + source.bits / 4;
      const bool is_size = special <= static_cast<uint64_t>(Special::GridSizeZ);
      source.kind = is_size ? Operand::Kind::Special : Operand::Kind::Immediate;
      source.bits = is_size ? special : source.bits == kStackPointer ? kernel.private_bytes : 0;
    }
  }
}

// Follows the high word of every 64-bit address back through moves and sums, to the constants.
class PointerSearch {
 public:
  explicit PointerSearch(const Kernel& kernel)
      : kernel_(kernel), definitions_(find_definitions(kernel)), seen_(kernel.values.size()) {}

  std::set<uint64_t> offsets() {
    for (const Instruction& inst : kernel_.instructions) {
      for (const MemoryAccess& access : inst.accesses) {
        if (access.space != Space::Global && access.space != Space::Generic) continue;
        for (size_t i = 0; i < access.address_sources; ++i) {
          const Operand& term = inst.sources[access.first_source + i];
          if (term.values.size() == 2) follow(term, 1);
        }
      }
    }
    while (!work_.empty()) {
      const ValueId value = work_.back();
      work_.pop_back();
      if (definitions_[value].inst.valid()) look_through(kernel_[definitions_[value].inst], value);
    }
    return offsets_;
  }

 private:
  void follow(const Operand& operand, size_t word = 0) {
    if (operand.modified()) return;
    if (in_bank_zero(operand) && (operand.bits + 4 * word) % 8 == 4) {
      offsets_.insert(operand.bits + 4 * word - 4);
    }
    if (word < operand.values.size() && !seen_[operand.values[word]]) {
      seen_[operand.values[word]] = true;
      work_.push_back(operand.values[word]);
    }
  }

  void look_through(const Instruction& inst, ValueId value) {
    const size_t word =
        inst.results[0].values.back() == value ? inst.results[0].values.size() - 1 : 0;
    if (!inst.tied.empty()) follow(inst.tied[0], word);
    switch (inst.opcode) {
      case Opcode::IMad:
      case Opcode::IMadWide:
        if (inst.sources.size() == 3) follow(inst.sources[2], word);
        break;
      case Opcode::LeaHigh: follow(inst.sources[1]); break;
      case Opcode::Phi:
      case Opcode::Mov:
      case Opcode::Select:
      case Opcode::ReadFirst:
      case Opcode::IAdd:
      case Opcode::AddCarry:
        for (const Operand& source : inst.sources) follow(source);
        break;
      default: break;
    }
  }

  const Kernel& kernel_;
  const IndexVector<ValueId, Definition> definitions_;
  IndexVector<ValueId, bool> seen_;
  std::vector<ValueId> work_;
  std::set<uint64_t> offsets_;
};

}  // namespace

void infer_parameters(Kernel& kernel) {
  find_memory(kernel);
  replace_driver_words(kernel);

  using Kind = Parameter::Kind;
  std::map<uint64_t, Parameter> found;
  for (const Instruction& inst : kernel.instructions) {
    const bool floating = is_float(source_type(inst));
    for (size_t i = 0; i < inst.sources.size(); ++i) {
      if (!in_bank_zero(inst.sources[i])) continue;
      const uint64_t offset = round_down(inst.sources[i].bits, 4);
      const bool pair = source_words(inst, i) == 2;
      if (floating) {
        found[offset] = {.kind = Kind::Float, .size = pair ? 8U : 4U};
        continue;
      }
      // A pair of words may be two integers, moved at once.
      found.try_emplace(offset);
      if (pair) found.try_emplace(offset + 4);
    }
  }
  for (const uint64_t offset : PointerSearch(kernel).offsets()) {
    found[offset] = {.kind = Kind::Pointer, .size = 8};
  }

  uint64_t end = 0;
  for (auto& [offset, parameter] : found) {
    if (offset < end) continue;
    end = offset + parameter.size;
    parameter.name = absl::StrCat("c", absl::Hex(offset));
    parameter.offset = offset;
    parameter.position = kernel.parameters.size();
    if (parameter.kind == Kind::Pointer)
      parameter.object = kernel.objects.add({.name = parameter.name});
    kernel.parameters.push_back(std::move(parameter));
  }
}

}  // namespace bench_sched::listing
