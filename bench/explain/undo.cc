// Two schedulers may differ in thousands of moves, so like moves are undone together: those of one
// block, class of instruction and direction. Each such batch is tried alone, then the best are
// added up, and then each is cut down for as long as the rest does nearly as well.
#include "bench/explain/undo.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "bench/explain/symptoms.h"

namespace bench_sched {
namespace {

using MoveSet = std::vector<size_t>;  // Numbers of moves, in order.
using MoveSets = std::vector<MoveSet>;

// The experiments may step through about so many wave instructions. Compiling an instruction takes
// as long as kCompileCost of them, and writing it back into its file as kWriteCost.
constexpr double kExperimentBudget = 40'000'000;
constexpr double kCompileCost = 200;
constexpr double kWriteCost = 2'000;
constexpr int kFewestExperiments = 10;
constexpr int kMostExperiments = 80;
constexpr size_t kMostBatches = 12;
constexpr size_t kMostReported = 4;
// These are shares of the difference.
constexpr double kWorthReporting = 0.05;
constexpr double kMostOfIt = 0.85;
constexpr double kBearableLoss = 0.15;  // Of what a batch gains, for the sake of a smaller one.

class MoveTester {
 public:
  MoveTester(const Both<const ExplainedRun*>& runs, const Placements& placements,
             Experimenter& experimenter, const OrderBlender& blender)
      : experimenter_(experimenter),
        placements_(placements),
        blender_(blender),
        slower_(&experimenter.subject() == runs[1] ? 1 : 0),
        run_(*runs[slower_]),
        faster_(*runs[1 - slower_]),
        total_(double(run_.result().cycles - faster_.result().cycles)) {
    // Our allocator's spills and waves would be no part of a difference between vendors' builds.
    if (run_.scheduled().schedule.keep_allocation && !run_.profiled().keep_registers) {
      conditions_ = {.footprint = run_.footprint(), .spills = false, .copies = false};
    } else {
      tried_[{}] = {run_.simulation(),
                    run_.result().executed_spills + run_.result().executed_fills};
    }
    const double cost = double(run_.simulation().simulated) +
                        (run_.profiled().writer != nullptr ? kWriteCost : kCompileCost) *
                            double(run_.result().instructions);
    allowed_ = static_cast<size_t>(std::clamp<double>(kExperimentBudget / std::max(cost, 1.0),
                                                      kFewestExperiments, kMostExperiments));
  }

  std::optional<Difference::Undoing> run() {
    const std::optional<Difference::Shift> far = between_blocks();
    if ((blender_.moves().empty() && !far) || !outcome({})) return std::nullopt;
    MoveSets batches = make_batches();
    const double of_all = gain(batches);
    // Where the other order is no better as a whole, single moves that gain are beside the point.
    const bool order_matters = of_all >= kWorthReporting * total_ || !outcome(batches);
    std::map<MoveSet, double> alone;
    for (const MoveSet& batch : batches) alone[batch] = order_matters ? gain({batch}) : 0;
    std::ranges::stable_sort(batches, std::greater(), [&](const MoveSet& it) { return alone[it]; });

    const double goal = kMostOfIt * std::min(of_all > 0 ? of_all : total_, total_);
    MoveSets chosen = order_matters ? add_up(batches, goal) : MoveSets();
    // Some moves gain nothing until others are undone too, as when they free registers for a wave.
    if (gain(chosen) < goal * kMostOfIt && of_all >= kWorthReporting * total_) {
      const MoveSets needed = take_away(batches, goal);
      const auto assorted = [&](const MoveSet& batch) { return is_assorted(batch); };
      if (needed.size() <= kMostReported &&
          (chosen.empty() || std::ranges::none_of(needed, assorted)))
        chosen = needed;
    }
    for (size_t i = 0; i < chosen.size(); ++i) narrow(chosen, i);

    Difference::Undoing undoing = {.slower = static_cast<int>(slower_)};
    MoveSets before;
    MoveSets after;
    for (const MoveSet& batch : chosen) {
      after.push_back(batch);
      if (gain(after) - gain(before) < kWorthReporting * total_) continue;
      Difference::Undone& undone =
          undoing.moves.emplace_back(step(*outcome(before), *outcome(after)));
      for (size_t i = before.size(); i < after.size(); ++i)
        undone.shifts.push_back(shift(after[i]));
      before = after;
    }
    const Experiment& in_order = *outcome(outcome(batches) ? batches : before);
    undoing.other_moves = step(*outcome(before), in_order).cycles;
    int64_t explained = step(*outcome({}), in_order).cycles;
    if (far) {
      ++experiments_;
      Schedule other = faster_.scheduled().schedule;
      other.hints = run_.scheduled().schedule.hints;  // Those are a cause of their own.
      const auto alike = experimenter_.run_like(std::move(other), conditions_);
      if (alike.ok()) {
        undoing.between_blocks = step(in_order, *alike);
        undoing.between_blocks->shifts = {*far};
        explained += undoing.between_blocks->cycles;
      }
    }
    undoing.unexplained = sign() * std::llround(total_) - explained;
    undoing.experiments = experiments_;
    return undoing;
  }

 private:
  int64_t sign() const { return slower_ == 1 ? 1 : -1; }

  Difference::Undone step(const Experiment& before, const Experiment& after) const {
    const int64_t gained = before.cycles - after.cycles;
    return {.cycles = sign() * gained,
            .tie = std::abs(gained) <= run_.result().cycles_error + faster_.result().cycles_error,
            .effect = effect_of(before, after)};
  }

  // Two builds have no schedule in common, so theirs stay unexplained.
  std::optional<Difference::Shift> between_blocks() const {
    if (!placements_.same_code) return std::nullopt;
    Difference::Shift shift = {.way = Difference::Shift::Way::BetweenBlocks};
    for (const Both<Placement>& pair : placements_.pairs) {
      if (!placements_.in_same_block(pair)) shift.instructions.push_back(pair[slower_].id);
    }
    // What only one run computes again.
    for (const InstId id : placements_.unpaired[slower_]) shift.instructions.push_back(id);
    for (const InstId id : placements_.unpaired[1 - slower_])
      shift.instructions.push_back(faster_.original_of(id));
    if (shift.instructions.empty()) return std::nullopt;
    const InstId named = std::ranges::max(shift.instructions, {},
                                          [&](InstId id) { return run_.costs()[id].caused; });
    shift.site = site_of(run_.kernel(), named);
    return shift;
  }

  auto kind_of(size_t number) const {
    const OrderBlender::Move& move = blender_.moves()[number];
    const Instruction& inst = run_.kernel()[move.inst];
    const bool writes = std::ranges::any_of(inst.accesses, &MemoryAccess::writes);
    return std::tuple(move.block, timing_class(run_.kernel(), inst), writes, move.places > 0);
  }

  bool is_assorted(const MoveSet& batch) const {
    return std::ranges::any_of(batch, [&](size_t it) { return kind_of(it) != kind_of(batch[0]); });
  }

  MoveSets make_batches() const {
    const Kernel& kernel = run_.kernel();
    std::map<decltype(kind_of(0)), MoveSet> alike;
    for (size_t i = 0; i < blender_.moves().size(); ++i) alike[kind_of(i)].push_back(i);
    MoveSets batches;
    batches.reserve(alike.size());
    for (auto& [key, batch] : alike) batches.push_back(std::move(batch));
    // Those that run most and have the longest latencies are kept apart. The rest make one batch.
    std::ranges::stable_sort(batches, std::greater(), [&](const MoveSet& batch) {
      const OrderBlender::Move& move = blender_.moves()[batch.front()];
      return run_.profile().visits[move.block] * double(batch.size()) *
             run_.profiled().target->timing(kernel, kernel[move.inst]).estimate;
    });
    const size_t most = std::min(kMostBatches, allowed_ / 3 + 1);
    if (batches.size() > most) {
      batches[most - 1] = joined({batches.begin() + most - 1, batches.end()});
      batches.resize(most);
    }
    return batches;
  }

  static MoveSet joined(const MoveSets& batches) {
    MoveSet all;
    for (const MoveSet& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
    std::ranges::sort(all);
    return all;
  }

  // None if the order does not compile, as when it needs more registers than it may spill.
  const std::optional<Experiment>& outcome(const MoveSets& batches) {
    const auto [known, is_new] = tried_.try_emplace(joined(batches));
    if (is_new) {
      ++experiments_;
      absl::StatusOr<Experiment> made = experimenter_.run(blender_.undo(known->first), conditions_);
      if (made.ok()) known->second = *std::move(made);
    }
    return known->second;
  }

  double gain(const MoveSets& batches) {
    const std::optional<Experiment>& after = outcome(batches);
    return after ? double(outcome({})->cycles - after->cycles) : 0;
  }

  bool may_go_on() const { return tried_.size() < allowed_; }

  MoveSets add_up(const MoveSets& batches, double goal) {
    MoveSets chosen;
    for (const MoveSet& batch : batches) {
      const double before = gain(chosen);
      if (before >= goal || chosen.size() == kMostReported || !may_go_on()) break;
      if (is_assorted(batch)) continue;
      chosen.push_back(batch);
      if (gain(chosen) - before < kWorthReporting * total_) chosen.pop_back();
    }
    return chosen;
  }

  MoveSets take_away(MoveSets batches, double goal) {
    for (size_t i = batches.size(); i-- > 0 && may_go_on();) {
      MoveSets fewer = batches;
      fewer.erase(fewer.begin() + i);
      if (gain(fewer) >= goal) batches = std::move(fewer);
    }
    return batches;
  }

  void narrow(MoveSets& chosen, size_t which) {
    if (chosen[which].size() == 1 || !may_go_on()) return;
    MoveSets others = chosen;
    others.erase(others.begin() + which);
    const double least = gain(chosen) - kBearableLoss * std::max(gain(chosen) - gain(others), 0.0);
    // Drops a half from either end, or else a quarter.
    for (ptrdiff_t parts = 2; parts <= 4;) {
      const MoveSet whole = chosen[which];
      const ptrdiff_t dropped = std::ssize(whole) / parts;
      if (dropped == 0 || !may_go_on()) return;
      chosen[which].assign(whole.begin(), whole.end() - dropped);
      if (gain(chosen) >= least) continue;
      chosen[which].assign(whole.begin() + dropped, whole.end());
      if (gain(chosen) >= least) continue;
      chosen[which] = whole;
      parts *= 2;
    }
  }

  Difference::Shift shift(const MoveSet& batch) const {
    using Way = Difference::Shift::Way;
    Difference::Shift shift = {.way = is_assorted(batch) ? Way::Assorted : Way::Alike};
    double places = 0;
    for (const size_t number : batch) {
      shift.instructions.push_back(blender_.moves()[number].inst);
      places += blender_.moves()[number].places;
    }
    // The one that waves wait for most stands for them, or else the one that has moved furthest.
    const size_t named = std::ranges::max(batch, {}, [&](size_t number) {
      const OrderBlender::Move& move = blender_.moves()[number];
      return std::pair(run_.costs()[move.inst].caused, std::abs(move.places));
    });
    shift.site = site_of(run_.kernel(), blender_.moves()[named].inst);
    shift.places = static_cast<int>(std::lround(places / double(batch.size())));
    return shift;
  }

  Experimenter& experimenter_;
  const Placements& placements_;
  const OrderBlender& blender_;
  const size_t slower_;
  const ExplainedRun& run_;
  const ExplainedRun& faster_;
  const double total_;
  Conditions conditions_;
  size_t allowed_ = 0;
  int experiments_ = 0;
  std::map<MoveSet, std::optional<Experiment>> tried_;
};

}  // namespace

std::optional<Difference::Undoing> undo_moves(const Both<const ExplainedRun*>& runs,
                                              const Placements& placements,
                                              Experimenter& experimenter,
                                              const OrderBlender& blender) {
  return MoveTester(runs, placements, experimenter, blender).run();
}

}  // namespace bench_sched
