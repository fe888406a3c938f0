#include "sim/memory/memory_system.h"

#include <algorithm>
#include <cmath>

#include "support/math.h"

namespace bench_sched {

MemorySystem::MemorySystem(const Target& target, SharedCaches& caches, int64_t shared_bytes)
    : memory_(*target.memory),
      caches_(caches),
      l1_cycles_(memory_.sector_bytes / memory_.l1.bytes_per_cycle),
      link_cycles_(memory_.sector_bytes / memory_.link_bytes_per_cycle),
      lane_cycles_(memory_.scattered_lanes == 0 ? 0 : 1.0 / memory_.scattered_lanes),
      l1_(memory_.l1_bytes(shared_bytes) / memory_.line_bytes, memory_.l1.ways, memory_.l1.hashed),
      tlb_(memory_.tlb.pages, std::max(memory_.tlb.pages, 1)),
      pending_(memory_.pending_lines) {}

MemoryResponse MemorySystem::on_core(const MemoryRequest& request, int passes) {
  const double cycles = std::max(passes, 1) * memory_.bank_pass;
  const int64_t turn =
      memory_.separate_paths
          ? banks_.serve(request.issued, cycles)
          : load_store_.serve(request.issued, std::max<double>(cycles, memory_.accept_interval));
  const int64_t start = std::max(request.earliest, turn);
  return {start, start + request.latency +
                     std::max(passes - 1, 0) * static_cast<int64_t>(std::ceil(memory_.bank_pass))};
}

MemoryResponse MemorySystem::constants(const MemoryRequest& request, int addresses) {
  if (!memory_.separate_paths) return on_core(request, addresses);
  return {request.earliest, request.earliest + request.latency + std::max(addresses - 1, 0)};
}

double MemorySystem::cycles_in_l1(const Transfer& transfer) const {
  const auto lines = static_cast<double>(transfer.lines.size());
  if (transfer.passes > 0 && memory_.banked_l1_tags > 0) {
    return std::max(transfer.passes * memory_.bank_pass, lines / memory_.banked_l1_tags);
  }
  int sectors = 0;
  for (const LineRequest& wanted : transfer.lines) sectors += count_sectors(wanted.sectors);
  return std::max(
      {lines, double(transfer.passes), sectors * l1_cycles_, transfer.scattered * lane_cycles_});
}

MemoryResponse MemorySystem::through_caches(const MemoryRequest& request,
                                            const Transfer& transfer) {
  using Mode = MemoryAccess::Mode;
  const Requester& who = transfer.who;
  const double cycles = std::max<double>(memory_.accept_interval, cycles_in_l1(transfer));
  int64_t start = std::max(request.earliest, load_store_.serve(request.issued, cycles, !who.spill));
  if (transfer.texels > 0) {
    start = std::max(
        start, sampler_.serve(request.issued, double(transfer.texels) / memory_.texels_per_cycle));
  }

  // The target's latencies are those of plain loads. The sampler's time comes on top.
  const int extra = request.latency - memory_.l1.latency;
  int64_t done =
      start + memory_.l1.latency + static_cast<int64_t>(cycles) - memory_.accept_interval;
  int64_t looked_up = start;
  for (const LineRequest& wanted : transfer.lines) {
    const uint64_t tag = transfer.first_line + wanted.line;
    if (who.bypasses_l1 || who.mode == Mode::Update) {
      done = std::max(done, beyond_l1(looked_up, tag, wanted.sectors, who));
      continue;
    }
    Cache::Line& line = l1_.find(tag);
    // If every way of the set is still being filled, the load-store path stands still.
    if (line.sectors == 0 && line.ready > looked_up) {
      looked_up = line.ready;
      load_store_.free_at = std::max(load_store_.free_at, double(looked_up));
    }
    const uint32_t missing = wanted.sectors & ~line.sectors;
    line.sectors |= wanted.sectors;
    if (who.mode == Mode::Store) {  // L1 keeps it, and writes through.
      done = std::max(done, beyond_l1(looked_up, tag, wanted.sectors, who));
      continue;
    }
    l1_reads_.asked += who.weight * float(count_sectors(wanted.sectors));
    if (missing != 0) {
      l1_reads_.missed += who.weight * float(count_sectors(missing));
      line.ready = std::max(line.ready, beyond_l1(looked_up, tag, missing, who));
    }
    done = std::max(done, line.ready);
  }
  done += extra;
  idle_at_ = std::max(idle_at_, done);
  return {start, done};
}

int64_t MemorySystem::beyond_l1(int64_t time, uint64_t tag, uint32_t sectors,
                                const Requester& who) {
  // With no room for another request, the load-store path stands still.
  int64_t& slot = pending_[next_pending_];
  next_pending_ = next_pending_ + 1 == pending_.size() ? 0 : next_pending_ + 1;
  if (slot > time) {
    time = slot;
    load_store_.free_at = std::max(load_store_.free_at, static_cast<double>(slot));
  }

  const int64_t sent = time;
  time = link_.serve(time, count_sectors(sectors) * link_cycles_,
                     who.mode != MemoryAccess::Mode::Load && !who.spill);
  int64_t done = caches_.access(who, time, tag, sectors);
  // Private memory is one buffer, however far apart its areas are here.
  if (memory_.tlb.pages > 0 && !who.is_private) done += translate(time, tag) - time;
  pending_cycles_ += done - sent;
  return slot = done;
}

int64_t MemorySystem::send_bulk(int64_t time, LineRequest line, const Requester& who) {
  time = link_.serve(time, count_sectors(line.sectors) * link_cycles_);
  const int64_t done = caches_.access(who, time, line.line, line.sectors);
  idle_at_ = std::max(idle_at_, done);
  return done;
}

int64_t MemorySystem::move_bulk(int64_t time, int64_t bytes, bool remote) {
  const auto passes = static_cast<int>(ceil_div(bytes, 4 * memory_.banks));
  const int64_t done = on_core({time, time}, passes).done;
  if (!remote) return done;
  link_.serve(time, double(bytes) / memory_.link_bytes_per_cycle);
  return std::max(done, static_cast<int64_t>(link_.free_at));
}

int64_t MemorySystem::translate(int64_t time, uint64_t tag) {
  Cache::Line& page = tlb_.find(tag * memory_.line_bytes / memory_.tlb.page_bytes);
  if (page.sectors == 0) page.ready = time + memory_.tlb.miss_latency;
  page.sectors = 1;
  return std::max(time, page.ready);
}

int64_t MemorySystem::idle_at() const {
  const double served =
      std::max({load_store_.free_at, banks_.free_at, sampler_.free_at, link_.free_at});
  return std::max(idle_at_, static_cast<int64_t>(std::ceil(served)));
}

MemoryTally MemorySystem::tally() const {
  MemoryTally tally = {caches_.traffic(),
                       {load_store_.worked, banks_.worked, sampler_.worked, link_.worked}};
  tally.traffic.l1 = l1_reads_;
  return tally;
}

ResourceUses MemorySystem::uses() const {
  const MemoryTally all = tally();
  ResourceUses uses;
  for (size_t i = 0; i < all.busy.size(); ++i)
    uses.push_back({MemoryTally::kParts[i], all.busy[i]});
  uses.push_back(
      {"L1 miss queue", double(pending_cycles_) / double(pending_.size()), /*is_queue=*/true});
  return uses;
}

double MemorySystem::least_cycles() const {
  return std::max({load_store_.needed, banks_.needed, sampler_.needed, link_.needed});
}

}  // namespace bench_sched
