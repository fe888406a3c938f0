#include "ir/async.h"

#include <algorithm>

namespace bench_sched {
namespace {

constexpr ClassSet kAllButScalar = kAllClasses & ~class_bit(TimingClass::Scalar);

size_t tensor_dimensions(const Instruction& inst) {
  size_t most = 0;
  for (const MemoryAccess& access : inst.accesses) most = std::max<size_t>(most, access.dimensions);
  return most;
}

}  // namespace

size_t control_words(const Instruction& inst) {
  switch (inst.opcode) {
    case Opcode::Barrier:
    case Opcode::BarrierArrive: return inst.scope == BarrierScope::Named ? 2 : 0;
    case Opcode::MBarrierInit:
    case Opcode::MBarrierWait: return 1;
    case Opcode::MBarrierArrive: return 3;
    case Opcode::BulkCopy: return 2 + std::max<size_t>(tensor_dimensions(inst), 1);
    default: return 0;
  }
}

absl::Span<const MemoryAccess> traced_accesses(const Instruction& inst) {
  static constexpr MemoryAccess kNoAddress = {.space = Space::Constant, .address_sources = 0};
  const bool may_skip = inst.opcode == Opcode::Barrier || inst.opcode == Opcode::BarrierArrive ||
                        inst.opcode == Opcode::AsyncMma || inst.opcode == Opcode::TensorMma;
  if (may_skip && (inst.guarded() || inst.scope == BarrierScope::Named)) return {&kNoAddress, 1};
  return inst.accesses;
}

const Operand* reading_lanes(const Kernel& kernel, const Instruction& copy) {
  if (copy.opcode != Opcode::AsyncCopy || copy.semantics.valid()) return nullptr;
  const size_t next = copy.accesses[1].first_source + copy.accesses[1].address_sources;
  if (next >= copy.sources.size() || copy.sources[next].values.size() != 1) return nullptr;
  const RegFile file = kernel[copy.sources[next].value()].file;
  return file == RegFile::Vector || is_predicate(file) ? &copy.sources[next] : nullptr;
}

WaveProduct warp_group_product(const MatrixForm& whole, bool sparse, bool a_in_registers) {
  constexpr int kWaves = 4;
  constexpr int kWaveBits = 32 * 32;
  MatrixForm own = whole;
  own.m /= kWaves;
  const int depth = sparse ? own.k / 2 : own.k;  // A sparse product skips half of a.
  const int elements = (a_in_registers ? 0 : own.m * depth) + own.n * own.k / kWaves;
  return {own, static_cast<uint32_t>(own.m * own.n * depth),
          static_cast<uint32_t>(elements * bits_of(own.input) / 8),
          own.m * own.n * bits_of(own.sum) / kWaveBits};
}

MemoryAccess mbarrier_access() {
  return {.space = Space::Shared,
          .mode = MemoryAccess::Mode::Update,
          .ordering = MemoryAccess::Ordering::Ordered,
          .size = 8};
}

Instruction product_fence() {
  return {.opcode = Opcode::SideEffect, .sched_barrier_mask = kAllButScalar};
}

Instruction product_wait(uint64_t open_batches) {
  return {.opcode = Opcode::AsyncWait,
          .sources = {Operand::immediate(open_batches)},
          .queue = AsyncQueue::Products,
          .sched_barrier_mask = kAllButScalar};
}

void note_ignored(Kernel& kernel, string_view feature) {
  const std::string note = std::string(feature) + "=ignored";
  if (std::ranges::count(kernel.assumed, note) == 0) kernel.assumed.push_back(note);
}

bool has_barrier(const Kernel& kernel, BarrierScope scope) {
  return std::ranges::count(kernel.instructions, scope, &Instruction::scope) > 0;
}

bool copies_tensors(const Kernel& kernel) {
  return std::ranges::any_of(kernel.instructions, [](const Instruction& inst) {
    return inst.opcode == Opcode::BulkCopy && tensor_dimensions(inst) > 0;
  });
}

bool waves_cooperate(const Kernel& kernel) {
  return std::ranges::any_of(kernel.instructions, [](const Instruction& inst) {
    return uses_mbarrier(inst.opcode) || inst.opcode == Opcode::BulkCopy ||
           inst.opcode == Opcode::SetRegisters || inst.scope != BarrierScope::Group;
  });
}

int most_requested_registers(const Kernel& kernel) {
  uint64_t most = 0;
  for (const Instruction& inst : kernel.instructions) {
    if (inst.opcode == Opcode::SetRegisters) most = std::max(most, inst.sources[0].bits);
  }
  return static_cast<int>(most);
}

}  // namespace bench_sched
