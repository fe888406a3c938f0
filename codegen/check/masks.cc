// Proves, for code with an explicit execution mask, that added code runs for the right lanes.
//
// A branch moves the whole wave, but each lane has a path of its own through the same blocks: one
// that is masked off takes the edge that the wave would take with no lane left, and goes on from
// the write that restores the mask. Between those two writes it runs nothing. check_values() takes
// all code on a path to run, so no added code that depends on the mask may be placed there.
#include <algorithm>

#include "codegen/check/parts.h"
#include "ir/semantics.h"

namespace bench_sched::checker {
namespace {

// The result of scanning from a branch to the nearest write of the mask, in one direction.
struct MaskScan {
  enum class End : uint8_t { None, AtMask, AtLanes };
  End end = End::None;  // AtLanes: at a per-lane instruction of the input, so lanes are active.
  InstId added;         // An added instruction that depends on the mask, if any was passed.
};

bool depends_on_mask(const Kernel& code, const Instruction& inst) {
  if (inst.opcode == Opcode::Undef || inst.opcode == Opcode::WriteLane ||
      inst.opcode == Opcode::ReadLane) {
    return false;
  }
  bool found = false;
  for_each_def(inst, [&](ValueId value) { found |= !is_uniform(code[value].file); });
  for_each_use(inst, [&](ValueId value) { found |= !is_uniform(code[value].file); });
  return found;
}

template <typename Iterator>
void extend(MaskScan& scan, const Kernel& kernel, const Kernel& code, Iterator id,
            const Iterator& last) {
  for (; id != last && scan.end == MaskScan::End::None; ++id) {
    if (writes_mask(code, code[*id])) {
      scan.end = MaskScan::End::AtMask;
    } else if (depends_on_mask(code, code[*id])) {
      if (kernel.instructions.has(*id)) scan.end = MaskScan::End::AtLanes;
      scan.added = *id;
    }
  }
}

}  // namespace

bool works_in_lanes(const Kernel& code, const Instruction& inst) {
  return inst.effect() != Effect::Leading && depends_on_mask(code, inst);
}

bool masks_follow_branches(const Kernel& kernel) {
  IndexVector<InstId, bool> explained(kernel.instructions.size());
  const auto stops = [&](InstId id) {
    return writes_mask(kernel, kernel[id]) || works_in_lanes(kernel, kernel[id]);
  };
  for (const BlockId block : kernel.blocks.ids()) {
    BlockId at = exec_zero_successor(kernel, block);
    if (!at.valid()) continue;
    bool narrows = false;
    const std::vector<InstId>& list = kernel[block].instructions;
    for (size_t i = list.size(); i-- > 0;) {
      if (works_in_lanes(kernel, kernel[list[i]])) break;
      narrows |= writes_mask(kernel, kernel[list[i]]);
      explained[list[i]] = true;
    }
    for (size_t steps = 0; narrows; ++steps) {
      const auto stop = std::ranges::find_if(kernel[at].instructions, stops);
      if (stop != kernel[at].instructions.end()) {
        if (works_in_lanes(kernel, kernel[*stop])) return false;
        explained[*stop] = true;
        break;
      }
      if (kernel[at].successors.empty()) break;  // The lanes that skip are not seen again.
      if (kernel[at].successors.size() > 1 || steps > kernel.blocks.size()) return false;
      at = kernel[at].successors[0];
    }
  }
  for (const InstId id : kernel.instructions.ids()) {
    if (writes_mask(kernel, kernel[id]) && !explained[id]) return false;
  }
  return true;
}

void check_masks(const Kernel& kernel, const Kernel& code) {
  const auto check = [&](const MaskScan& scan, string_view where) {
    if (scan.end != MaskScan::End::AtMask || !scan.added.valid()) return;
    checker::reject(code, scan.added, " was added ", where, ", so it misses lanes");
  };
  IndexVector<BlockId, MaskScan::End> known(code.blocks.size());  // Scans from block starts.
  for (const BlockId block : code.blocks.ids()) {
    BlockId at = exec_zero_successor(kernel, block);
    if (!at.valid()) continue;
    MaskScan after;
    std::vector<BlockId> path;
    while (after.end == MaskScan::End::None) {
      after.end = std::exchange(known[at], MaskScan::End::AtLanes);  // That also ends a cycle.
      path.push_back(at);
      extend(after, kernel, code, code[at].instructions.begin(), code[at].instructions.end());
      if (code[at].successors.size() != 1) break;
      at = code[at].successors[0];
    }
    for (const BlockId passed : path) known[passed] = after.end;
    if (after.end != MaskScan::End::AtMask) continue;  // The lanes that skip are not seen again.
    check(after, "before the mask is restored");
    MaskScan before;
    extend(before, kernel, code, code[block].instructions.rbegin(),
           code[block].instructions.rend());
    check(before, "after the mask is narrowed");
  }
}

}  // namespace bench_sched::checker
