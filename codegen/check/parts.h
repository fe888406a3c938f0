// The parts of check_program(), in the order in which they run. Each relies on those before it,
// and calls fail() at the first fault.
#pragma once

#include <algorithm>
#include <string>

#include "codegen/check/checker.h"

namespace bench_sched::checker {

// Each instruction comes from the input or is of a kind that may be added, and its registers are
// legal. Returns the order of the input's instructions.
Order check_shape(const Kernel& kernel, const Program& program, const Target& target,
                  int register_cap, Author author);

// What check_order() proves, apart from what concerns values.
void check_effects(const Kernel& kernel, const Order& order);

// Added code runs for every lane that depends on it.
void check_masks(const Kernel& kernel, const Kernel& code);

// Whether each write of the execution mask either narrows it just before a branch on it, or
// restores it where that branch leads when no lane is left. Then each lane follows the graph.
bool masks_follow_branches(const Kernel& kernel);

// Whether it has machine code and an operand that differs from lane to lane.
bool works_in_lanes(const Kernel& code, const Instruction& inst);

// Whether it keeps its place among all accesses.
bool is_ordered(const Instruction& inst);

// Nothing touches what an asynchronous product holds.
void check_products(const Kernel& code);

// Each operand reads what it read in the input.
void check_values(const Kernel& kernel, const Kernel& code);

// No register is read or written too soon.
void check_waits(const Program& program, const Target& target, Author author);
void check_hazards(const Program& program, const Target& target);

// The same, where the scoreboard has tokens or tracks every register itself.
void check_tokens(const Program& program, const Target& target);

// Names an instruction for an error message.
std::string mention(const Kernel& kernel, InstId id);

// fail()s with a message that begins with mention().
template <typename... Parts>
[[noreturn]] void reject(const Kernel& kernel, InstId id, const Parts&... parts) {
  kernel.refuse(id, kernel[id].line > 0 ? absl::StrCat(" (instruction ", id.index, ")") : "",
                parts...);
}

// Adds a dataflow fact unless a known fact covers it. Returns whether `facts` changed.
template <typename Fact>
bool add_fact(std::vector<Fact>& facts, const Fact& fact) {
  if (std::ranges::any_of(facts, [&](const Fact& old) { return old.covers(fact); })) return false;
  std::erase_if(facts, [&](const Fact& old) { return fact.covers(old); });
  facts.push_back(fact);
  return true;
}

// A register, one lane of one, or a word of a spill slot.
struct Location {
  static constexpr RegFile kMemory = RegFile::Count;
  RegFile file = kMemory;
  uint32_t unit = 0;
  int lane = -1;

  static Location of(const Value& value) { return {value.file, value.constraint.unit}; }
  std::string name() const;
  bool operator==(const Location&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Location location) {
    return Hash::combine(std::move(hash), location.file, location.unit, location.lane);
  }
};

}  // namespace bench_sched::checker
