#include "sim/core/load_store.h"

#include <bit>

#include "support/hash.h"
#include "support/math.h"

namespace bench_sched {
namespace {

using InstKind = DecodedInst::Kind;
using Place = LoadStoreUnit::Place;

// Far above any buffer, each wave slot has an area for its private memory.
constexpr uint64_t kFirstPrivateLine = uint64_t{1} << 55;
constexpr uint64_t kPrivateLines = uint64_t{1} << 32;

constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;  // Its fraction, in 64 bits.

const CoalescedAccess& access_of(const DecodedInst& record, const Place& place,
                                 uint32_t which = 0) {
  return place.coalesced.accesses[place.step.first_access + record.access + which];
}

int passes(const DecodedInst& record, const Place& place) {
  if (record.access == DecodedInst::kNoAccess) return 1;
  return access_of(record, place).passes + (record.paired ? access_of(record, place, 1).passes : 0);
}

}  // namespace

LoadStoreUnit::LoadStoreUnit(const BoundSlice& bound, const DecodedProgram& program,
                             const CoreSetup& setup, int core, SharedCaches& caches)
    : bound_(bound),
      target_(bound.target()),
      code_(program.code),
      moved_(program.moved),
      setup_(setup),
      core_(core),
      seed_(mix(setup.seed.value_or(0), core)),
      spread_(setup.seed ? static_cast<float>(target_.memory->latency_spread) *
                               (setup.mirrored ? -1.0F : 1.0F)
                         : 0),
      memory_(target_, caches, setup.shared_bytes),
      occupants_(size_t{1} * setup.resident * bound.waves_per_group()) {}

float LoadStoreUnit::latency_scale(uint64_t key) const {
  return 1 + spread_ * (float(mix(seed_ + key) >> 40) * 0x1p-23F - 1);
}

// The slots do not start at equal distances, or their lines would meet in the caches' sets.
uint64_t LoadStoreUnit::private_area(int slot) const {
  return kFirstPrivateLine + (core_ * occupants_.size() + slot) * (kPrivateLines + 1021);
}

// An access's latency depends on its address and not on its time, so every order meets the same
// ones.
Requester LoadStoreUnit::requester(const MemoryAccess& access, const MemoryRequest& request,
                                   int slot, absl::Span<const LineRequest> lines,
                                   bool is_private) const {
  const auto [weight, round, ticket] = occupants_[slot];
  Requester who = {
      .core = core_,
      .issued = request.issued,
      .mode = access.mode,
      .bypasses_l1 = access.bypass_l1 ||
                     (access.ordering == MemoryAccess::Ordering::Ordered && !access.in_core),
      .is_private = is_private,
      .in_step = round == 0,
      .weight = weight};
  if (!lines.empty())
    who.latency_scale = latency_scale(lines[0].line + (who.is_private ? private_area(slot) : 0));
  if (setup_.sharing == nullptr || who.is_private) return who;
  who.view = mix(seed_ + round);
  // A group that trails another does so for all its lines. The golden ratio spreads the draws.
  who.luck = setup_.luck.value_or(
      float((mix(seed_, access.object.index) + ticket * kGoldenRatio) >> 40) * 0x1p-24F);
  who.sharing =
      &(*setup_.sharing)[setup_.sharing->index(access.object, access.writes(), round == 0)];
  return who;
}

void LoadStoreUnit::start_wave(int slot, const DealtGroup& dealt, int wave, int64_t round) {
  occupants_[slot] = {dealt.weight, round, dealt.ticket};
  for (const AccessSite& site : moved_) {
    if (!cursor_values_) cursor_values_.emplace(bound_);
    Cursor& cursor =
        cursors_.try_emplace({slot, site.inst.index}, bound_, *cursor_values_, site.block)
            .first->second;
    cursor.tracer.start(dealt.group, wave, setup_.abridgement);
    cursor.next_step = 0;
  }
}

const TraceStep* LoadStoreUnit::Cursor::next_visit() {
  do {
    while (next_step < tracer.steps().size()) {
      const TraceStep& step = tracer.steps()[next_step++];
      if (step.block == block) return &step;
    }
    next_step = 0;
  } while (tracer.advance());
  return nullptr;
}

MemoryResponse LoadStoreUnit::serve_moved(const DecodedInst& record, const MemoryRequest& request,
                                          int slot) {
  Cursor& cursor = cursors_.at({slot, record.traced.index});
  const TraceStep* step = cursor.next_visit();
  // An execution that the trace lacks, such as a speculative one, accesses no memory.
  if (step == nullptr) return {request.earliest, request.earliest + request.latency};
  return serve_at(record, request, {slot, *step, cursor.tracer.coalesced()});
}

MemoryTally LoadStoreUnit::tally() const {
  MemoryTally all = memory_.tally();
  all.add(of_lanes_);
  return all;
}

int LoadStoreUnit::bank_passes_of(const DecodedInst& record, const Place& place, uint32_t which) {
  const CoalescedAccess& traced = access_of(record, place, which);
  if (setup_.observer == nullptr && setup_.shared_conflicts) [[likely]]
    return traced.passes;
  const std::vector<MemoryAccess>& accesses = code_[record.inst].accesses;
  if (which >= accesses.size()) return traced.passes;
  const int needed = std::min<int>(
      traced.passes, ceil_div(traced.lanes * accesses[which].size, 4 * target_.memory->banks));
  const int passes = setup_.shared_conflicts ? traced.passes : needed;
  of_lanes_.passes += passes;
  of_lanes_.conflicts += passes - needed;
  return passes;
}

void LoadStoreUnit::count_bytes(const DecodedInst& record, const Place& place) {
  const std::vector<MemoryAccess>& accesses = code_[record.inst].accesses;
  if (record.kind == InstKind::SpillSlot) {
    of_lanes_.bytes += double(accesses.front().size) * std::popcount(place.step.lanes);
  } else if (record.access != DecodedInst::kNoAccess && !accesses.empty()) {
    for (uint32_t i = 0; i < (record.paired ? 2U : 1U); ++i)
      of_lanes_.bytes += double(accesses[i].size) * access_of(record, place, i).lanes;
  }
}

MemoryResponse LoadStoreUnit::serve_at(const DecodedInst& record, const MemoryRequest& request,
                                       const Place& place) {
  if (setup_.observer != nullptr) [[unlikely]]
    count_bytes(record, place);
  if (record.kind == InstKind::SpillSlot) return spill_slot(record, request, place);
  if (record.timing == TimingClass::Constant && record.kind == InstKind::OnCore)
    return memory_.constants(request, passes(record, place));
  if (record.kind != InstKind::OnCore && !access_of(record, place).is_shared)
    return through_caches(record, request, place);
  MemoryResponse service =
      memory_.on_core(request, record.access == DecodedInst::kNoAccess
                                   ? 1
                                   : bank_passes_of(record, place, 0) +
                                         (record.paired ? bank_passes_of(record, place, 1) : 0));
  if (record.access != DecodedInst::kNoAccess && access_of(record, place).remote)
    service.done += 2 * int64_t{target_.memory->cluster_latency};
  // The words cross the SIMD's own bus while the banks work, and the slower of the two decides.
  const int crossing = record.interval - target_.timings[record.timing].interval;
  service.done = std::max(service.done, service.start + request.latency + crossing);
  return service;
}

MemoryResponse LoadStoreUnit::through_caches(const DecodedInst& record,
                                             const MemoryRequest& request, const Place& place) {
  const MemoryAccess& access = code_[record.inst].accesses.front();
  const CoalescedAccess& traced = access_of(record, place);
  // Where L1 and shared memory have the same banks, a copy that bypasses L1 meets them only once.
  const bool copies = record.kind == InstKind::AsyncCopy;
  const bool direct = copies && access.bypass_l1 && target_.memory->banked_l1_tags > 0;
  const auto lines = absl::MakeSpan(place.coalesced.lines).subspan(traced.first_line, traced.lines);
  const MemoryResponse service = memory_.through_caches(
      request, {.lines = lines,
                .first_line = traced.is_private ? private_area(place.slot) : 0,
                .who = requester(access, request, place.slot, lines, traced.is_private),
                .texels = access.space == Space::Image ? traced.lanes : 0,
                .scattered = traced.irregular ? traced.lanes : 0,
                .passes = direct ? bank_passes_of(record, place, 1) : traced.passes});
  if (copies && !direct) memory_.on_core(request, bank_passes_of(record, place, 1));
  return service;
}

MemoryResponse LoadStoreUnit::read_operands(const DecodedInst& record,
                                            const MemoryRequest& request) {
  const uint64_t bytes = std::min<uint64_t>(code_[record.inst].sources[0].bits, INT32_MAX);
  if (bytes == 0) return {request.earliest, request.earliest};
  return memory_.on_core({request.issued, request.earliest},
                         static_cast<int>(ceil_div(bytes, 4 * target_.memory->banks)));
}

int64_t LoadStoreUnit::read_neighbours_operands(const DecodedInst& record,
                                                const MemoryRequest& request,
                                                const core::Cluster& cluster, uint32_t rank) const {
  if (cluster.cores.size() % 2 != 0) {
    code_.refuse(record.inst, " is for a pair of groups, but a cluster has ", cluster.cores.size(),
                 "; give the cluster's size");
  }
  const auto bytes =
      static_cast<int64_t>(std::min<uint64_t>(code_[record.inst].sources[0].bits, INT32_MAX));
  return cluster.cores[rank ^ 1]->move_bulk(request.issued, bytes, /*remote=*/false);
}

core::BulkJob LoadStoreUnit::bulk_job(const DecodedInst& record, const MemoryRequest& request,
                                      const Place& place) const {
  const std::vector<MemoryAccess>& accesses = code_[record.inst].accesses;
  const uint32_t far = accesses[1].space != Space::Shared ? 1 : 0;
  const CoalescedAccess& traced = access_of(record, place, far);
  const auto lines = absl::MakeSpan(place.coalesced.lines).subspan(traced.first_line, traced.lines);
  const auto events = place.coalesced.events_of(access_of(record, place, 1 - far));
  Requester who = requester(accesses[far], request, place.slot, lines, /*is_private=*/false);
  who.bulk = true;
  return {{lines.begin(), lines.end()}, {events.begin(), events.end()}, who, record.inst};
}

MemoryResponse LoadStoreUnit::spill_slot(const DecodedInst& record, const MemoryRequest& request,
                                         const Place& place) {
  const MemoryAccess& access = code_[record.inst].accesses.front();
  spill_lines_.clear();
  Coalescer(*target_.memory, spill_lines_)
      .add_private(access.offset, place.step.lanes, access.size, target_.wave_size);
  Requester who = requester(access, request, place.slot, spill_lines_, /*is_private=*/true);
  who.spill = true;
  return memory_.through_caches(request, {spill_lines_, private_area(place.slot), who});
}

}  // namespace bench_sched
