#include "codegen/uniform.h"

#include <algorithm>

#include "codegen/operands.h"
#include "codegen/plan.h"
#include "support/math.h"

namespace bench_sched::codegen {
namespace {

// What divergent blocks do with a variable.
enum class Exposure : uint8_t { None, Live, Written };

IndexVector<ValueId, Exposure> find_exposure(Draft& draft) {
  IndexVector<ValueId, Exposure> exposure(draft.code.values.size());
  for (const BlockId block : draft.cfg.order()) {
    if (!draft.divergent_blocks()[block]) continue;
    for (const ValueId value : draft.ranges().live_in(block)) {
      exposure[value] = std::max(exposure[value], Exposure::Live);
    }
    for (const InstId id : draft.code[block].instructions) {
      for_each_def(draft.code[id], [&](ValueId value) { exposure[value] = Exposure::Written; });
    }
  }
  return exposure;
}

// The input's instructions still get uniform operands wherever a uniform register can be written.
void demote(Draft& draft, RegFile file, const IndexVector<ValueId, bool>& demoted) {
  const auto is_demoted = [&](ValueId value) { return demoted.has(value) && demoted[value]; };
  for (const BlockId block : draft.cfg.order()) {
    if (draft.divergent_blocks()[block]) continue;
    draft.patch(block, [&](InstId id, Patch& patch) {
      if (draft.is_added(id)) return;
      Instruction& inst = draft.code[id];
      const std::vector<Operand> results = inst.results;
      for_each_use(inst, [&](ValueId value) {
        if (!is_demoted(value)) return;
        const ValueId copy = draft.code.add_value(file);
        patch.before.push_back(make_move(copy, value));
        replace_uses(inst, value, copy);
      });
      for (size_t i = 0; i < results.size(); ++i) {
        for (size_t j = 0; j < results[i].values.size(); ++j) {
          if (!is_demoted(results[i].values[j])) continue;
          ValueId& copy = inst.results[i].values[j];
          copy = is_tied(inst, i) ? inst.tied[i].values[j] : draft.code.add_value(file);
          patch.after.push_back(make_move(results[i].values[j], copy));
        }
      }
    });
  }
  for (const ValueId value : demoted.ids()) {
    if (!demoted[value]) continue;
    draft.code[value].file = per_lane(file);
    ++draft.register_spills;
  }
}

}  // namespace

void pin_uniform_values(Draft& draft, RegFile file, const std::vector<Bundle>& bundles) {
  const IndexVector<ValueId, Exposure> exposure = find_exposure(draft);
  std::vector<Bundle> exposed;
  IndexVector<ValueId, bool> demoted(draft.code.values.size());
  for (const Bundle& bundle : bundles) {
    Exposure worst = Exposure::None;
    for (const Bundle::Member member : bundle.members)
      worst = std::max(worst, exposure[member.value]);
    if (worst == Exposure::Live) exposed.push_back(bundle);
    for (const Bundle::Member member : bundle.members)
      demoted[member.value] = worst != Exposure::None;
  }
  if (std::ranges::count(demoted, true) == 0) return;

  // If the whole file can be planned, all of it is pinned and no working room is needed.
  const int capacity = draft.capacity(file);
  const int demand = peak_live(draft.code, draft.ranges(), file);
  Plan plan = plan_registers(draft, file, bundles, demand, capacity);
  const auto is_settled = [&](const Bundle& bundle) {
    return std::ranges::all_of(bundle.members, [&](Bundle::Member member) {
      return plan.units[member.value] != Plan::kNowhere &&
             exposure[member.value] != Exposure::Written;
    });
  };
  if (!std::ranges::all_of(bundles, is_settled)) {
    const int spare = std::max(0, capacity - working_room(draft, file));
    const int limit = round_down(spare, draft.target.files[file].max_alignment);
    plan = plan_registers(draft, file, exposed, limit, limit);
  }

  for (const ValueId value : demoted.ids()) {
    if (plan.units[value] != Plan::kNowhere) demoted[value] = false;
  }
  demote(draft, file, demoted);
  draft.rename([&](ValueId value) {
    const bool pinned = plan.units.has(value) && plan.units[value] != Plan::kNowhere;
    return pinned ? draft.reg(file, plan.units[value]) : value;
  });
}

}  // namespace bench_sched::codegen
