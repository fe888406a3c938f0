#include "sim/trace/wave_tracer.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "support/hash.h"

namespace bench_sched {
namespace {

// A chunk ends after kChunkSteps steps, or with the block that reaches kChunkAccesses accesses.
constexpr size_t kChunkSteps = 32;
constexpr size_t kChunkAccesses = 128;

// The cap is multiplied by this for a loop that has a known bound of its own.
constexpr uint32_t kBoundedCapFactor = 32;

constexpr uint32_t kProbedTrips = 2;

bool decides(const BranchOverride* given) {
  return given != nullptr && (given->trips > 0 || given->chance >= 0);
}

}  // namespace

void refuse_trap(const BoundSlice& bound, const Instruction& trap, string_view waves) {
  const Kernel& kernel = bound.kernel();
  const std::vector<std::string>& assumed = bound.launch().assumed;
  const InstId id(&trap - &kernel[InstId(0)]);
  // An importer marks code like this that it cannot model, but that most launches never reach.
  if (trap.opcode == Opcode::SideEffect)
    kernel.refuse(id, " is not modelled, and ", waves, " reaches it");
  kernel.refuse(
      id, " aborts the launch, and ", waves,
      " reaches it; give --param, --grid and --block values that the kernel accepts",
      assumed.empty() ? "" : absl::StrCat(" (assumed: ", absl::StrJoin(assumed, ", "), ")"));
}

WaveTracer::WaveTracer(const BoundSlice& bound, SharedValues& shared, TraceDetail detail,
                       OnTrap on_trap)
    : slice_(bound.slice()),
      detail_(detail),
      on_trap_(on_trap),
      wave_(bound, shared),
      broadcasts_(/*asks_others=*/detail != TraceDetail::Taker),
      trips_(slice_.caps.loops.size()),
      capped_(slice_.caps.loops.size()),
      test_taints_(slice_.blocks.size()) {}

void WaveTracer::start(uint64_t group, int wave, const Abridgement* abridgement) {
  wave_.start(group, wave);
  broadcasts_.start();
  async_.maps.start();
  async_.polls.start();
  abridgement_ = abridgement;
  skipped_ = {};
  waiting_.assign(1, {0, kEntry, {0, wave_.live}});
  falls_to_ = kEntry;
  instructions_ = blocks_ = 0;
  tainted_ = false;
  trap_ = {};
  chunk_.steps.clear();
}

bool WaveTracer::advance() {
  chunk_.steps.clear();
  chunk_.coalesced.clear();
  wave_.mask_writes.clear();
  while (!waiting_.empty() && chunk_.steps.size() < kChunkSteps &&
         chunk_.coalesced.accesses.size() < kChunkAccesses) {
    run_block();
  }
  return !chunk_.steps.empty();
}

WaveTracer::Signature WaveTracer::signature(uint64_t group, int wave) {
  const auto may_differ = [&](const Waiting& lanes) {
    return slice_.blocks[lanes.block].leads_to_group_branch;
  };
  uint64_t hash = 0;
  const auto note = [&](BlockId block, LaneMask lanes) { hash = mix(hash + block.index, lanes); };
  for (start(group, wave); std::ranges::any_of(waiting_, may_differ); chunk_.steps.clear()) {
    chunk_.coalesced.clear();
    run_block();
    note(chunk_.steps.back().block, chunk_.steps.back().lanes);
  }
  for (const Waiting& lanes : waiting_) note(lanes.block, lanes.arrival.lanes);
  return {hash, instructions_ + blocks_};
}

// Whether lanes could get from one block to the other within the same trip of the loops around it.
bool WaveTracer::leads_to(BlockId from, BlockId to) {
  const auto [entry, is_new] = paths_.try_emplace({from, to}, from == to);
  if (!is_new) return entry->second;
  const Cfg& cfg = slice_.cfg;
  IndexVector<BlockId, bool> seen(slice_.blocks.size());
  for (std::vector<BlockId> work = {from}; !work.empty() && !entry->second;) {
    const BlockId block = work.back();
    work.pop_back();
    for (const BlockId next : slice_.kernel[block].successors) {
      entry->second |= next == to;
      if (seen[next] || (cfg.is_back_edge(block, next) && cfg.contains(cfg.loop_of(next), to)))
        continue;
      seen[next] = true;
      work.push_back(next);
    }
  }
  return entry->second;
}

// Gives the next turn to the first lanes that are neither stuck at a poll nor ahead of such lanes,
// with which they are to reconverge.
void WaveTracer::pass_stuck_lanes() {
  const auto is_free = [&](const Waiting& lanes) {
    return std::ranges::none_of(waiting_, [&](const Waiting& other) {
      return (other.arrival.lanes & async_.polls.stuck()) != 0 &&
             slice_.blocks[other.block].polls && leads_to(other.block, lanes.block);
    });
  };
  while (std::ranges::none_of(waiting_, is_free)) async_.polls.release();
  const uint64_t turn = std::find_if(waiting_.rbegin(), waiting_.rend(), is_free)->turn;
  std::ranges::stable_partition(waiting_, [&](const Waiting& it) { return it.turn != turn; });
}

void WaveTracer::run_block() {
  if (async_.polls.stuck() != 0) [[unlikely]] {
    pass_stuck_lanes();
  }
  const BlockId block = waiting_.back().block;
  const uint64_t turn = waiting_.back().turn;
  arrivals_.clear();
  wave_.active = 0;
  for (; !waiting_.empty() && waiting_.back().turn == turn; waiting_.pop_back()) {
    arrivals_.push_back(waiting_.back().arrival);
    wave_.active |= arrivals_.back().lanes;
  }
  if (skipped_.valid() && !slice_.cfg.contains(skipped_, block)) skipped_ = {};
  if (slice_.cfg.is_header(block)) {
    const LoopId loop = slice_.cfg.loop_of(block);
    const uint32_t trip = ++trips_[loop].count;
    if (abridgement_ != nullptr && !skipped_.valid() && trip > (*abridgement_)[loop])
      skipped_ = loop;
  }

  const SliceBlock& code = slice_.blocks[block];
  instructions_ += code.instructions;
  if (++blocks_ > kMaxWaveBlocks || instructions_ > kMaxWaveInstructions) refuse_endless(block);
  wave_.diverged = 0;
  for (const Waiting& other : waiting_) {
    if (slice_.blocks[other.block].leads_to_cross_lane) wave_.diverged |= other.arrival.lanes;
  }
  if (code.polls) [[unlikely]] {
    async_.polls.others_may_signal = std::ranges::any_of(waiting_, [&](const Waiting& other) {
      return slice_.blocks[other.block].leads_to_signal && !leads_to(block, other.block);
    });
  }
  const auto first_access = static_cast<uint32_t>(chunk_.coalesced.accesses.size());
  const BranchOverride* given = wave_.bound.override_of(block);
  if (given != nullptr) [[unlikely]] {
    run_overridden(code, *given, first_access);
  } else {
    run_ops(code.ops, first_access);
  }
  if (!skipped_.valid()) {
    const bool guessed =
        code.branch != nullptr && !decides(given) && (wave_[code.test.slot].taint & kGuessed) != 0;
    chunk_.steps.push_back({block, first_access, wave_.active, block != falls_to_, guessed});
  }

  if (code.trap != nullptr) reach_trap(*code.trap);
  falls_to_ = code.falls_to;
  if (code.arrives_as.empty()) {
    wave_.live &= ~wave_.active;
  } else if (code.branch == nullptr) {
    leave(block, 0, wave_.active);
  } else if (code.branch->opcode == Opcode::Branch) {
    follow_branch(block);
  } else {
    follow_switch(block);
  }
}

void WaveTracer::run_overridden(const SliceBlock& code, const BranchOverride& given,
                                size_t first_access) {
  const auto compare = std::ranges::find(code.ops, given.compare, &SliceOp::inst);
  if (compare == code.ops.end()) return run_ops(code.ops, first_access);
  const size_t after = compare - code.ops.begin() + 1;
  run_ops(absl::MakeSpan(code.ops).first(after), first_access);
  wave_[compare->results[0]].set_predicate(
      wave_.draw_lanes(given.number, given.compare_chance, Uniformity::Lane), wave_.active,
      kFromData, wave_.width);
  run_ops(absl::MakeSpan(code.ops).subspan(after), first_access);
}

void WaveTracer::run_ops(absl::Span<const SliceOp> ops, size_t first_access) {
  const bool steering = detail_ == TraceDetail::Steering || detail_ == TraceDetail::Taker;
  const bool coalesces = !steering && !skipped_.valid();
  for (const SliceOp& op : ops) {
    const bool wanted = op.steers || !steering;
    if (op.kind == SliceOp::Kind::Evaluate) [[likely]] {
      if (wanted) wave_.evaluate_op(op);
    } else if (op.kind == SliceOp::Kind::Access) {
      if (op.role == SliceOp::Role::Async) [[unlikely]] {
        async_.run(op, wave_, coalesces ? &chunk_.coalesced : nullptr);
      } else if (coalesces) {
        run_access(op, wave_, first_access, chunk_.coalesced);
      } else if (wanted && (!op.results.empty() || op.role == SliceOp::Role::Stack)) {
        move_data(op, wave_);
      }
      if (steering && !skipped_.valid())
        chunk_.coalesced.accesses.emplace_back().lanes = count_lanes(accessing_lanes(op, wave_));
      if (wanted && op.role == SliceOp::Role::Broadcast) broadcasts_.access(op, wave_);
      if (wanted && op.role == SliceOp::Role::Map) async_.maps.publish(op, wave_);
      if (detail_ == TraceDetail::Extent && op.access->space == Space::Shared)
        note_shared_extent(op, wave_);
    } else if (op.kind == SliceOp::Kind::Barrier) {
      const uint32_t threads = wave_[op.sources[0]][0];
      if (threads == 0 || threads >= wave_.bound.launch().block.count()) broadcasts_.pass_barrier();
    } else if (wanted) {
      wave_.run(op, arrivals_);
      if (op.decider.valid()) wave_[op.results[0]].taint |= test_taints_[op.decider];
    }
  }
}

void WaveTracer::reach_trap(const Instruction& inst) {
  if (trap_.reached) return;
  trap_ = {&inst, /*certain=*/!tainted_, /*reached=*/true};
  if (trap_.certain && on_trap_ == OnTrap::Fail) {
    refuse_trap(wave_.bound, inst,
                absl::StrCat("wave ", wave_.number(), " of group ", wave_.group()));
  }
}

void WaveTracer::follow_branch(BlockId block) {
  const SliceBlock& code = slice_.blocks[block];
  const TaintFlags taint = wave_[code.test.slot].taint;
  LaneMask first = wave_.holds(code.test);
  const std::vector<BlockId>& next = slice_.kernel[block].successors;
  const bool first_doomed = slice_.blocks[next[0]].doomed();
  const BranchOverride* given = wave_.bound.override_of(block);
  test_taints_[block] = decides(given) ? 0 : taint;
  if (decides(given)) {
    first = given->trips > 0 ? apply_trips(block, given->trips)
                             : wave_.draw_lanes(given->number, given->chance, code.test_uniformity);
    if (detail_ == TraceDetail::Probe) first = apply_loop_caps(block, first, /*tainted=*/false);
    tainted_ = true;
  } else if (first_doomed == slice_.blocks[next[1]].doomed()) {
    first = apply_loop_caps(block, first, (taint & (kFromDefault | kGuessed)) != 0);
    tainted_ |= taint != 0;
  } else {
    // Only a wave that is known to fail a check goes to the trap. Any other does the kernel's work.
    const LaneMask passing = first_doomed ? 0 : wave_.active;
    if ((taint & kGuessed) == 0 && first != passing && (tainted_ || taint != 0) &&
        trap_.inst == nullptr) {
      trap_ = {slice_.blocks[next[first_doomed ? 0 : 1]].doomed_to, /*certain=*/false};
    }
    if (tainted_ || taint != 0) first = passing;
  }
  leave(block, 0, first);
  leave(block, 1, wave_.active & ~first);
}

// Returns the lanes for the first successor of an exit of a loop that has so many trips.
LaneMask WaveTracer::apply_trips(BlockId block, uint32_t trips) const {
  const ExitCap& exit = slice_.caps.exits[block];
  const LoopId loop = slice_.cfg.loop_of(block);
  // Unrolling may have moved the exit out of its loop.
  const bool in_loop = !exit.former_loop.valid() && loop.valid();
  const uint32_t trip = exit.trip_at(in_loop ? trips_[loop].count : 1);
  const bool first_stays =
      in_loop ? slice_.cfg.contains(loop, slice_.kernel[block].successors[0]) : exit.first_stays;
  return (trip < trips) == first_stays ? wave_.active : 0;
}

// Takes and returns the lanes for the first successor.
LaneMask WaveTracer::apply_loop_caps(BlockId block, LaneMask first, bool tainted) {
  const Cfg& cfg = slice_.cfg;
  const std::vector<BlockId>& next = slice_.kernel[block].successors;
  // This describes the branch's innermost loop as it was in the input, before any pass.
  ExitCap own = slice_.caps.exits[block];
  const auto ends = [&](LoopId loop, bool first_stays, uint32_t trip, bool bounded) {
    const uint32_t cap =
        std::min(slice_.caps.loops[loop].trips * (bounded ? kBoundedCapFactor : 1), own.last_trip);
    const LaneMask all_leave = first_stays ? 0 : wave_.active;
    const bool over =
        (tainted && trip >= cap) || (detail_ == TraceDetail::Probe && trip >= kProbedTrips);
    if (!over || first == all_leave) return false;
    capped_[loop] = cap;
    first = all_leave;
    return true;
  };
  if (own.former_loop.valid()) {
    Trips& trips = trips_[own.first_copy];
    if (own.first_copy == own.former_loop) trips = {};
    trips.bounded |= !tainted && own.test_varied;
    if (ends(own.former_loop, own.first_stays, own.trip_at(1), trips.bounded)) return first;
    own = {};
  }
  for (LoopId loop = cfg.loop_of(block); loop.valid(); loop = cfg.loops()[loop].parent) {
    const bool first_stays = cfg.contains(loop, next[0]);
    if (first_stays == cfg.contains(loop, next[1])) break;
    Trips& trips = trips_[loop];
    trips.bounded |= !tainted && slice_.blocks[block].test_varies;
    trips.bounded |= own.first_copy.valid() && trips_[own.first_copy].bounded;
    if (ends(loop, first_stays, own.trip_at(trips.count), trips.bounded)) break;
    own = {};
  }
  return first;
}

void WaveTracer::follow_switch(BlockId block) {
  const SliceBlock& code = slice_.blocks[block];
  const LaneValues& index = wave_[code.test.slot];
  const uint32_t cases = code.arrives_as.size();
  const auto case_of = [&](int lane) -> uint32_t {
    const uint32_t wanted = std::min(index[lane], cases - 1);
    if ((index.taint & kGuessed) == 0) return wanted;
    // The next case that goes on, if a guess leads to a trap.
    for (uint32_t i = 0; i < cases; ++i) {
      const uint32_t chosen = (wanted + i) % cases;
      if (!slice_.blocks[slice_.kernel[block].successors[chosen]].doomed()) return chosen;
    }
    return wanted;
  };
  tainted_ |= index.taint != 0;
  for (LaneMask rest = wave_.active; rest != 0;) {
    const uint32_t chosen = case_of(std::countr_zero(rest));
    LaneMask lanes = 0;
    for_each_bit(rest, [&](int lane) { lanes |= LaneMask{case_of(lane) == chosen} << lane; });
    leave(block, chosen, lanes);
    rest &= ~lanes;
  }
}

void WaveTracer::leave(BlockId block, size_t successor, LaneMask lanes) {
  if (lanes == 0) return;
  const Cfg& cfg = slice_.cfg;
  const BlockId next = slice_.kernel[block].successors[successor];
  uint64_t turn = uint64_t{cfg.position(next)} << 32;
  if (cfg.is_back_edge(block, next)) {
    // After the loop's last block; an inner loop that ends there too comes first.
    const Loop& loop = cfg.loops()[cfg.loop_of(next)];
    turn = uint64_t{loop.last} << 32 | (UINT32_MAX - loop.first);
  }
  for (LoopId loop = cfg.loop_of(next); loop.valid() && !cfg.contains(loop, block);
       loop = cfg.loops()[loop].parent) {
    trips_[loop] = {};
  }

  const uint32_t predecessor = slice_.blocks[block].arrives_as[successor];
  auto place = waiting_.end();
  for (; place != waiting_.begin() && (place - 1)->turn <= turn; --place) {
    if ((place - 1)->turn != turn || (place - 1)->arrival.predecessor != predecessor) continue;
    (place - 1)->arrival.lanes |= lanes;
    return;
  }
  waiting_.insert(place, {turn, next, {predecessor, lanes}});
}

void WaveTracer::refuse_endless(BlockId block) const {
  const Kernel& kernel = slice_.kernel;
  // The loop that has run longest.
  LoopId worst = slice_.cfg.loop_of(block);
  for (LoopId loop = worst; loop.valid(); loop = slice_.cfg.loops()[loop].parent) {
    if (trips_[loop].count > trips_[worst].count) worst = loop;
  }
  fail_at(kernel.loc(worst.valid() ? slice_.caps.loops[worst].line : 0),
          "an endless loop? A wave has not ended within the limit of ",
          blocks_ > kMaxWaveBlocks ? absl::StrCat(kMaxWaveBlocks, " blocks")
                                   : absl::StrCat(kMaxWaveInstructions, " instructions"),
          "; if it does end, give its trips with --trips");
}

}  // namespace bench_sched
