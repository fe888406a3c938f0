#include "sim/overlap.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

#include "sim/path.h"

namespace bench_sched {
namespace {

// Of each wave, only the start is compared: what is far apart in time has left L2.
constexpr int64_t kComparedInstructions = 10'000;

using SectorsByLine = absl::flat_hash_map<uint64_t, uint8_t>;

// Calls `visit` with each line that a group's instructions read from global memory or an image.
template <typename Visit>
void for_each_line(const PathPlan& plan, uint64_t group, const Visit& visit) {
  SharedValues shared(plan);
  Path path(plan, shared);
  for (int wave = 0; wave < plan.waves_per_group(); ++wave) {
    path.start(group, wave);
    for (int64_t left = kComparedInstructions; left > 0 && path.advance();) {
      for (const Step& step : path.steps()) {
        const SliceBlock& code = plan.slice().blocks[step.block];
        left -= std::max<int64_t>(code.instructions, 1);
        const Touch* touch = path.touches().accesses.data() + step.first_access;
        for (const SliceOp& op : code.ops) {
          if (op.kind != SliceOp::Kind::Access) continue;
          const Touch& touched = *touch++;
          if (op.access->space == Space::Private || op.access->writes()) continue;
          const InstId id(op.inst - plan.kernel().instructions.data());
          for (size_t i = 0; i < touched.lines; ++i) {
            visit(id, touched, path.touches().lines[touched.first_line + i]);
          }
        }
      }
    }
  }
}

SectorsByLine lines_of(const PathPlan& plan, uint64_t group) {
  SectorsByLine lines;
  for_each_line(plan, group, [&](InstId, const Touch&, LineRequest request) {
    lines[uint64_t{request.line}] |= request.sectors;
  });
  return lines;
}

}  // namespace

Overlaps find_overlaps(const PathPlan& plan) {
  const Dim3 grid = plan.launch().grid;
  const uint64_t rows = grid.count() / grid.x;
  const uint64_t middle = rows / 2 * grid.x + grid.x / 2;
  const SectorsByLine beside = grid.x > 1 ? lines_of(plan, middle - 1) : SectorsByLine();
  const SectorsByLine above = rows > 1 ? lines_of(plan, middle - grid.x) : SectorsByLine();

  Overlaps overlaps(plan.kernel().instructions.size());
  IndexVector<InstId, float> sectors(overlaps.size());
  for_each_line(plan, middle, [&](InstId id, const Touch& touch, LineRequest request) {
    const unsigned wanted = request.sectors;
    const auto in = [&](const SectorsByLine& other) {
      // Every group draws from the same small footprint.
      if (touch.scattered) return float(std::popcount(wanted));
      const auto found = other.find(uint64_t{request.line});
      return found == other.end() ? 0 : float(std::popcount(wanted & found->second));
    };
    sectors[id] += float(std::popcount(wanted));
    overlaps[id].x += in(beside);
    overlaps[id].y += in(above);
  });
  for (const InstId id : overlaps.ids()) {
    if (sectors[id] > 0)
      overlaps[id] = {overlaps[id].x / sectors[id], overlaps[id].y / sectors[id]};
  }
  return overlaps;
}

Band::Band(Dim3 grid, int cores, int64_t groups_per_core) {
  const auto groups = static_cast<float>(std::min<uint64_t>(grid.count(), cores * groups_per_core));
  const float columns = std::min(groups, static_cast<float>(grid.x));
  // Groups on this core find each other's lines in the simulated caches.
  x_ = 1 - 1 / std::min(columns, static_cast<float>(cores));
  y_ = 1 - 1 / std::min(groups / columns, static_cast<float>(cores));
}

}  // namespace bench_sched
