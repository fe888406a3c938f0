#include "sim/slice/alternatives.h"

#include <algorithm>
#include <vector>

namespace bench_sched {
namespace {

bool has_op(const SliceBlock& block, SliceOp::Kind kind) {
  return std::ranges::count(block.ops, kind, &SliceOp::kind) > 0;
}

// The test of an mbarrier, if the block has no other access and ends in a branch.
SliceOp* only_poll(SliceBlock& block) {
  if (!block.polls || block.accesses != 1 || block.arrives_as.size() != 2 ||
      has_op(block, SliceOp::Kind::Keep)) {
    return nullptr;
  }
  return &*std::ranges::find(block.ops, SliceOp::Kind::Access, &SliceOp::kind);
}

// Where an edge leads, past the blocks that do nothing that a trace could tell. It stops before a
// phi, which tells where its lanes come from.
BlockId destination(const Slice& slice, BlockId from, size_t successor) {
  BlockId block = slice.kernel[from].successors[successor];
  for (size_t steps = 0; steps < slice.blocks.size(); ++steps) {
    const SliceBlock& code = slice.blocks[block];
    if (code.arrives_as.size() != 1 || code.accesses != 0 || has_op(code, SliceOp::Kind::Phi))
      break;
    const BlockId next = slice.kernel[block].successors[0];
    if (has_op(slice.blocks[next], SliceOp::Kind::Phi) && !slice.blocks[next].polls) break;
    block = next;
  }
  return block;
}

// Whether the block leads into a ring of different tests, from each of which an edge goes to `end`.
bool leads_into_ring(Slice& slice, BlockId block, BlockId end) {
  std::vector<const SliceOp*> polls;
  while (const SliceOp* poll = block == end ? nullptr : only_poll(slice.blocks[block])) {
    if (const auto ring = std::ranges::find(polls, poll); ring != polls.end()) {
      return std::any_of(ring, polls.end(), [&](const SliceOp* other) {
        return other->sources != poll->sources || other->access->offset != poll->access->offset;
      });
    }
    polls.push_back(poll);
    const bool first_ends = destination(slice, block, 0) == end;
    if (first_ends == (destination(slice, block, 1) == end)) break;
    block = destination(slice, block, first_ends ? 1 : 0);
  }
  return false;
}

}  // namespace

void mark_alternatives(Slice& slice) {
  for (const BlockId block : slice.blocks.ids()) {
    SliceOp* poll = only_poll(slice.blocks[block]);
    for (size_t successor = 0; poll != nullptr && successor < 2; ++successor) {
      const BlockId end = destination(slice, block, successor);
      poll->has_alternatives |=
          !has_op(slice.blocks[end], SliceOp::Kind::Phi) && leads_into_ring(slice, block, end);
    }
  }
}

}  // namespace bench_sched
