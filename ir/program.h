// A kernel as the machine runs it: scheduled, with registers, spill code and waits.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ir/kernel.h"

namespace bench_sched {

inline constexpr int kMaxCounters = 8;
inline constexpr int kMaxInOrderCounters = 4;

// How an instruction tells the hardware about its dependences.
struct Control {
  static constexpr int8_t kNoCounter = -1;
  uint8_t stall = 1;                  // The wave's next instruction issues no sooner than this.
  bool yield = false;                 // Another wave is preferred after it.
  int8_t write_counter = kNoCounter;  // Raised at issue; falls when the results are written.
  int8_t read_counter = kNoCounter;   // Raised at issue; falls when the sources have been read.
  uint8_t wait_mask = 0;              // It issues only when these counters are all 0.

  // With in-order counters instead: each of these rises at issue, and falls when the instruction
  // and all that raised it earlier are done. A wait ends when none is above its `at_most`.
  static constexpr uint8_t kAny = 255;
  uint8_t raise_mask = 0;
  std::array<uint8_t, kMaxInOrderCounters> at_most = {kAny, kAny, kAny, kAny};
  bool operator==(const Control&) const = default;
};

// `code` has the input kernel's blocks and edges, and the input's instructions under their own
// indices, with operands rewritten. Higher indices are what was added: mov (also between files,
// and of constants), spill, fill, write_lane, read_lane, wait and nop. Every value has a register
// for its home, and only homes count: `code` is not SSA, and its blocks list no phis.
//
// A spill's or a fill's one access is private, with no address source; its offset is the slot.
struct Program {
  Kernel code;  // Its private_bytes includes the spill slots.
  IndexVector<InstId, Control> control;
  PerFile<int> registers;   // As the vendor's compiler counts them, reserved ones included.
  int peak_live = 0;        // The most vector values live at once, before spilling.
  int register_spills = 0;  // Values parked in another register file.
};

// How many an instruction of a program's code stands for. A copy has one for each word that moves.
int machine_instructions(const Kernel& code, const Instruction& inst);

// One instruction with its registers and its control, as traces show it.
std::string to_string(const Program& program, InstId id);

}  // namespace bench_sched
