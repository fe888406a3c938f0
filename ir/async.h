// Instructions that meet at barriers, or whose work goes on beside their wave.
// docs/asynchronous.md describes what they do.
#pragma once

#include <absl/types/span.h>

#include <cstdint>

#include "ir/kernel.h"

namespace bench_sched {

// An address in a cluster's shared memory has the rank of its group above this many bits.
inline constexpr int kRankShift = 24;

// The high word of every token. A wait that is given it awaits the phase of its wave's last
// arrival.
inline constexpr uint32_t kTokenWord = 0x7fff'fffe;

// A product's results and held sources are in lists of at most so many words.
inline constexpr size_t kProductListWords = 8;

constexpr bool uses_mbarrier(Opcode opcode) {
  return opcode >= Opcode::MBarrierInit && opcode <= Opcode::MBarrierWait;
}

// How many words say what such an instruction does, such as a barrier's number or a tile's place.
// These *control words* are its last sources or, if it has semantics, their last outputs.
size_t control_words(const Instruction& inst);

// The accesses that a trace records: the instruction's own, or one that stands for its guard and
// its control words.
absl::Span<const MemoryAccess> traced_accesses(const Instruction& inst);

// Whether an async_mma holds this source until it is awaited. It reads single words at once.
inline bool is_held(const Kernel& kernel, const Operand& source) {
  return source.values.size() > 1 && !is_uniform(kernel[source.value()].file);
}

// The source of an async_copy that is 0 or false in the lanes that only fill their bytes with
// zeros. Null if all lanes read.
const Operand* reading_lanes(const Kernel& kernel, const Instruction& copy);

// One wave's part of a product by four, which share the reads of both factors.
struct WaveProduct {
  MatrixForm form;
  uint32_t work = 0;
  uint32_t shared_bytes = 0;
  int sum_words = 0;
};
WaveProduct warp_group_product(const MatrixForm& whole, bool sparse, bool a_in_registers);

// An access to the mbarrier at the first source.
MemoryAccess mbarrier_access();

// The fence before products and the wait for them. Only the uniform unit's work may cross either,
// since it cannot touch what the products hold.
Instruction product_fence();
Instruction product_wait(uint64_t open_batches);

// Where a tensor map keeps its fields, as ptxas's code for tensormap.replace shows. Each is a byte.
namespace map_layout {
inline constexpr int kBytes = 128;
inline constexpr int kAddress = 0;
inline constexpr int kFormat = 8;    // The dimensions less 1 from bit 4, and the type from bit 7.
inline constexpr int kStrides = 12;  // A word each, in units of 16 bytes, from dimension 1 on.
inline constexpr int kSizes = 32;    // A word each, less 1.
inline constexpr int kSteps = 52;    // The element strides: 3 bits each, less 1.
inline constexpr int kBox = 55;      // A byte each, less 1.
}  // namespace map_layout

// Says in the kernel's rows that the model does nothing for a feature, such as "bulk_prefetch".
void note_ignored(Kernel& kernel, string_view feature);

bool has_barrier(const Kernel& kernel, BarrierScope scope);
bool copies_tensors(const Kernel& kernel);
// Whether waves wait for each other at anything but the whole group's barrier.
bool waves_cooperate(const Kernel& kernel);
// The most registers that a wave asks for with set_registers, or 0.
int most_requested_registers(const Kernel& kernel);

}  // namespace bench_sched
