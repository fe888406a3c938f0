#include "bench/explain/symptoms.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>

#include "targets/memory.h"

namespace bench_sched {
namespace {

using absl::StrCat;

// Misses are unlike if they differ by this share of themselves, and of the reads.
constexpr double kUnlikeMisses = 0.1;
constexpr double kUnlikeOfReads = 0.02;
// A kernel lives by its matrix unit if that is busy for this share of the faster run, and no other
// resource is this much busier.
constexpr double kMatrixBusy = 0.3;
constexpr double kMatrixRival = 1.5;

const CacheReads& reads_at(const Simulation& run, size_t level) {
  return level == 0 ? run.traffic.l1 : run.traffic.levels[level - 1];
}

double busy_cycles(const Simulation& run, const std::string& name) {
  const auto use = std::ranges::find(run.uses, name, &ResourceUse::name);
  return use != run.uses.end() ? std::min(use->cycles, double(run.cycles)) : 0;
}

std::string rounded_pair(double a, double b) {
  return StrCat(with_commas(std::llround(a)), " -> ", with_commas(std::llround(b)));
}

// The stall that has grown most. Waiting for other waves is mostly a symptom of their stalls, so it
// counts only if nothing else explains much.
Stall grown_stall(const Simulation& slower, const Simulation& faster) {
  PerStall<double> growth;
  for (const Stall stall : all_of_enum<Stall>())
    growth[stall] = stall_cycles(slower, stall) - stall_cycles(faster, stall);
  for (const Stall stall : {Stall::Barrier, Stall::Drain, Stall::NotSelected})
    growth[stall] /= stall == Stall::Barrier ? 4 : 16;
  return static_cast<Stall>(std::ranges::max_element(growth) - growth.begin());
}

// The resource whose extra work makes up most of the difference, if one does.
const ResourceUse* burdened_resource(const Simulation& slower, const Simulation& faster) {
  const ResourceUse* burdened = nullptr;
  double most = double(slower.cycles - faster.cycles) / 2;
  for (const ResourceUse& use : slower.uses) {
    const double extra = busy_cycles(slower, use.name) - busy_cycles(faster, use.name);
    if (std::ranges::count(faster.uses, use.name, &ResourceUse::name) == 0) continue;
    if (use.is_queue || extra < most || 2 * use.cycles < double(slower.cycles)) continue;
    most = extra;
    burdened = &use;
  }
  return burdened;
}

// In the whole of `run`, or in the hottest of `loops`.
const ResourceUse* leading_matrix_unit(const Target& target, const Simulation& run,
                                       const std::vector<LoopFacts>& loops) {
  double busiest = 0;
  for (const ResourceUse& use : run.uses)
    busiest = std::max(busiest, use.is_queue ? 0 : use.cycles);
  const auto leads = [](double own, double most, double all) {
    return own >= kMatrixBusy * all && kMatrixRival * own >= most;
  };
  for (const TimingClass timing : {TimingClass::Matrix, TimingClass::DoubleMatrix,
                                   TimingClass::AsyncMatrix, TimingClass::TensorProduct}) {
    const std::vector<int>& units = target.timings[timing].units;
    // Some chips make their products on the vector ALU.
    if (units.empty() ||
        std::ranges::count(target.timings[TimingClass::Float].units, units[0]) > 0 ||
        units == target.timings[TimingClass::Double].units) {
      continue;
    }
    const auto use =
        std::ranges::find(run.uses, target.units[units[0]].name + " unit", &ResourceUse::name);
    if (use == run.uses.end()) continue;
    if (leads(use->cycles, busiest, double(run.cycles))) return &*use;
    if (loops.empty() || 2 * loops[0].share < 1) continue;
    const std::vector<LoopFacts::Bound>& bounds = loops[0].bounds;
    const auto bound = std::ranges::find(bounds, use->name, &LoopFacts::Bound::name);
    if (bound != bounds.end() && leads(bound->cycles, bounds[0].cycles, loops[0].cycles))
      return &*use;
  }
  return nullptr;
}

// Whether `own` is nearer to its first use than `other`. A distance to the block's end is only the
// least that the true one can be, so there may be no telling.
std::optional<bool> is_nearer(const Placement& own, const Placement& other, bool same_block) {
  if (own.used_in_block == other.used_in_block) {
    if (!own.used_in_block && !same_block) return std::nullopt;
    return own.distance < other.distance;
  }
  if (own.used_in_block && (own.distance <= other.distance || !same_block)) return true;
  if (other.used_in_block && own.distance >= other.distance) return false;
  return std::nullopt;
}

// A run "hides less" of a wait only if what it awaits longer is in fact nearer to its first use.
std::string wait_fault(const Both<const ExplainedRun*>& runs, const Placements& placements,
                       size_t slower, Stall stall) {
  const auto awaited = [&](size_t side, InstId id) {
    const Simulation& run = runs[side]->simulation();
    const InstructionCost& cost = runs[side]->costs()[id];
    if (cost.caused_as != stall || runs[side]->kernel()[id].results.empty()) return 0.0;
    return double(cost.caused) / double(run.wave_cycles) * double(run.cycles);
  };
  double nearer = 0;
  double as_far = 0;
  double unknown = 0;
  for (const InstId id : placements.unpaired[slower]) unknown += awaited(slower, id);
  for (const Both<Placement>& pair : placements.pairs) {
    const Placement& own = pair[slower];
    const Placement& other = pair[1 - slower];
    const double longer = std::max(awaited(slower, own.id) - awaited(1 - slower, other.id), 0.0);
    if (const std::optional<bool> known = is_nearer(own, other, placements.in_same_block(pair))) {
      (*known ? nearer : as_far) += longer;
    } else {
      unknown += longer;
    }
  }
  if (nearer > 0 && 2 * nearer >= as_far + unknown)
    return StrCat("hides less of the wait for ", describe(stall));
  return StrCat(
      "waits longer for ", describe(stall),
      as_far > 2 * (nearer + unknown) ? ", although they are no nearer to their first uses" : "");
}

std::string stall_effect(Stall stall) { return StrCat("stall ", name_of(stall)); }

}  // namespace

double stall_cycles(const Simulation& run, Stall stall) {
  return double(run.stalls[stall]) / double(std::max<int64_t>(run.wave_cycles, 1)) *
         double(run.cycles);
}

uint32_t unlike_caches(const Simulation& a, const Simulation& b) {
  uint32_t caches = 0;
  for (size_t level = 0; level <= a.traffic.levels.size(); ++level) {
    const CacheReads& in_a = reads_at(a, level);
    const CacheReads& in_b = reads_at(b, level);
    if (std::abs(in_a.missed - in_b.missed) >
        std::max(kUnlikeMisses * std::max(in_a.missed, in_b.missed),
                 kUnlikeOfReads * std::min(in_a.asked, in_b.asked))) {
      caches |= 1U << level;
    }
  }
  return caches;
}

std::string hit_rates_text(const Target& target, const Simulation& a, const Simulation& b,
                           uint32_t caches) {
  const Memory& memory = *target.memory;
  std::vector<std::string> items;
  for (size_t level = 0; level <= memory.levels.size(); ++level) {
    if ((caches >> level & 1) == 0) continue;
    items.push_back(StrCat((level == 0 ? memory.l1 : memory.levels[level - 1]).name, " hits ",
                           share_text(reads_at(a, level).hit_rate().value_or(0)), " -> ",
                           share_text(reads_at(b, level).hit_rate().value_or(0))));
  }
  return absl::StrJoin(items, ", ");
}

Difference::Part find_symptom(const Both<const ExplainedRun*>& runs, const Placements& placements,
                              const Both<Simulation>& results) {
  const size_t side = results[1].cycles > results[0].cycles ? 1 : 0;
  const Simulation& slower = results[side];
  const Simulation& faster = results[1 - side];
  const Target& target = *runs[side]->profiled().target;
  const char* const who = side == 1 ? "B " : "A ";
  if (const ResourceUse* use = burdened_resource(slower, faster)) {
    const bool same_caches = target.architecture == runs[1 - side]->profiled().target->architecture;
    const std::string hits = hit_rates_text(target, results[0], results[1],
                                            same_caches ? unlike_caches(slower, faster) : 0);
    return {.cause = {"resource", StrCat(who, "keeps the ", use->name, " busy for longer")},
            .evidence = StrCat(use->name, " busy: ",
                               rounded_pair(busy_cycles(results[0], use->name),
                                            busy_cycles(results[1], use->name)),
                               " cycles", hits.empty() ? "" : "; ", hits)};
  }
  const Stall stall = grown_stall(slower, faster);
  const std::string fault = wait_fault(runs, placements, side, stall);
  if (const ResourceUse* use = leading_matrix_unit(target, faster, runs[1 - side]->hot_loops())) {
    const auto busy = [&](const Simulation& run) {
      return share_text(busy_cycles(run, use->name) / double(run.cycles));
    };
    return {.cause = {"starved", StrCat(who, "starves the ", use->name, ", and ", fault)},
            .evidence = StrCat(use->name, " busy: ", busy(results[0]), " -> ", busy(results[1]))};
  }
  return {.cause = {name_of(stall), who + fault},
          .evidence =
              StrCat("waves stall on it for ",
                     rounded_pair(stall_cycles(results[0], stall), stall_cycles(results[1], stall)),
                     " cycles")};
}

std::string effect_of(const Experiment& before, const Experiment& after) {
  if (before.occupancy.waves != after.occupancy.waves)
    return StrCat("waves ", before.occupancy.waves, " -> ", after.occupancy.waves);
  const Stall stall = grown_stall(before, after);
  if (after.spilled < 0.9 * before.spilled)
    return "spills " + rounded_pair(before.spilled, after.spilled);
  if (unlike_caches(before, after) != 0 && stall != Stall::Shared) return "cache misses";
  return stall_effect(stall);
}

void name_by_main_move(const Both<const ExplainedRun*>& runs, const Placements& placements,
                       Difference& difference) {
  const auto part = std::ranges::find(difference.parts, "order", &Difference::Part::kind);
  if (!difference.undoing || difference.undoing->moves.empty() || part == difference.parts.end() ||
      part->cause.key == "resource" || part->cause.key == "starved") {
    return;
  }
  const auto share = [&](const Difference::Undone& move) {
    return double(move.cycles) / double(part->cycles);
  };
  const Difference::Undone& main = *std::ranges::max_element(difference.undoing->moves, {}, share);
  const size_t slower = difference.undoing->slower;
  for (const Stall stall : all_of_enum<Stall>()) {
    if (2 * share(main) < 1 || main.effect != stall_effect(stall) ||
        part->cause.key == name_of(stall))
      continue;
    part->cause = {name_of(stall),
                   (slower == 1 ? "B " : "A ") + wait_fault(runs, placements, slower, stall)};
    part->evidence = StrCat("it shrinks most when the main move is undone, which gains ",
                            with_commas(std::abs(main.cycles)), " cycles");
  }
}

}  // namespace bench_sched
