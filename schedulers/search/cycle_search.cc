// It starts from the best heuristic, climbs by moves all over the kernel, and then tunes the hot
// loops on their steady state. Only a whole launch makes a schedule the best, and the last word is
// that of launches with new seeds.
#include "schedulers/search/cycle_search.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>

#include "ir/analysis/cfg.h"
#include "schedulers/dag/reorder.h"
#include "schedulers/search/loop_search.h"
#include "schedulers/search/moves.h"
#include "support/progress.h"

namespace bench_sched {
namespace {

using Depth = CostOracle::Depth;

// A smaller relative gain in cycles is chance, such as which wave happens to issue first.
constexpr double kLeastGain = 0.001;
// The search stops once it is within this fraction of the lower bound.
constexpr double kLeastRoom = 0.005;
// In a small kernel most proposals are repeats, which use no budget and so need their own limit.
constexpr int64_t kProposalsPerEvaluation = 8;

// What one evaluation of the budget buys in a hot loop. Allocating takes longer than a timing.
constexpr int64_t kTimingsInOwnRegisters = 30;
constexpr int64_t kTimingsWithAllocation = 10;
// Where registers are free, the cap and the moves between blocks need a share of the budget.
constexpr double kMostForLoopsWithAllocation = 0.5;
constexpr int64_t kMostLoopRounds = 8;  // Each ends with a launch.
constexpr int64_t kLeastTimingsInRound = 100;
constexpr double kShareOfRestarts = 0.03;
// Launches vary by chance too, so a round that loses less than this is built upon.
constexpr double kBearableLoss = 0.015;

// A schedule that was once the best.
struct Incumbent {
  Schedule schedule;
  ScheduleCost score;
  std::string text;
};

bool is_gain(const absl::StatusOr<ScheduleCost>& now, const ScheduleCost& before) {
  return now.ok() && double(now->cycles) < (1 - kLeastGain) * double(before.cycles);
}

class CycleSearch {
 public:
  CycleSearch(const SchedProblem& problem, const Options& options)
      : problem_(problem),
        oracle_(*problem.oracle),
        budget_(options["budget"]),
        reruns_(options["noise"]),
        seed_(mix(problem.seed, options["seed"])) {}

  absl::StatusOr<Schedule> run() {
    RETURN_IF_ERROR(find_start());
    double hot = 0;
    if (budget_ > 0 && has_room()) {
      for (const HotLoop& loop : oracle_.hot_loops(best().schedule)) hot += loop.share;
    }
    if (!oracle_.keeps_registers()) hot *= kMostForLoopsWithAllocation;
    const int64_t for_loops = std::llround(hot * double(budget_));
    RETURN_IF_ERROR(climb(budget_ - for_loops));
    RETURN_IF_ERROR(tune_loops(
        for_loops * (oracle_.keeps_registers() ? kTimingsInOwnRegisters : kTimingsWithAllocation)));
    return conclude();
  }

 private:
  const Incumbent& best() const { return incumbents_.back(); }
  bool has_room() const {
    return double(best().score.lower_bound) < (1 - kLeastRoom) * double(best().score.cycles);
  }

  bool is_new(const Schedule& schedule) {
    uint64_t hash = schedule.register_cap.value_or(problem_.register_cap);
    for (const std::vector<InstId>& block : schedule.order) {
      for (const InstId id : block) hash = mix(hash, id.index);
      hash = mix(hash, block.size());
    }
    return tried_.insert(hash).second;
  }

  // Work that sinks into a branch is saved as often as waves skip that. If the guesses decide how
  // often, so would they the gain.
  bool gains_by_a_guess(const Schedule& schedule) const {
    if (schedule.moves.empty() || !oracle_.guesses_branches()) return false;
    const Cfg cfg(problem_.kernel);
    const IndexVector<BlockId, double>& visits = oracle_.visits();
    IndexVector<InstId, BlockId> homes = find_blocks(problem_.kernel);
    for (const CodeMove& move : schedule.moves) {
      const BlockId home = homes[move.inst];
      if (visits[move.block] < visits[home] && !cfg.dominates(move.block, home)) return true;
      if (move.is_copy()) homes.push_back(home);
    }
    return false;
  }

  // A heuristic that fails is left out, unless all do.
  absl::Status find_start() {
    Progress progress(0.2);
    ASSIGN_OR_RETURN(std::vector<ChosenScheduler> heuristics, choose_schedulers("all,sink"));
    absl::Status failure;
    std::optional<Incumbent> start;
    for (size_t i = 0; i < heuristics.size(); ++i) {
      progress.reach(double(i) / double(heuristics.size()));
      absl::StatusOr<Schedule> schedule = heuristics[i].run(problem_);
      failure.Update(schedule.status());
      if (!schedule.ok() || gains_by_a_guess(*schedule)) continue;
      // With our registers, the vendor's code would differ in more than its order.
      if (schedule->keep_allocation && oracle_.keeps_registers()) {
        ASSIGN_OR_RETURN(ScheduleCost score, oracle_.evaluate(*schedule, Depth::Launch));
        incumbents_ = {{*schedule, std::move(score), "the code as it came"}};
      }
      schedule->keep_allocation = false;
      const SeedSchedule& seed =
          seeds_.emplace_back(SeedSchedule{std::move(heuristics[i]), *std::move(schedule)});
      if (!is_new(seed.schedule)) continue;
      absl::StatusOr<ScheduleCost> score = oracle_.evaluate(seed.schedule, Depth::Launch);
      failure.Update(score.status());
      if (score.ok() && (!start || score->cycles < start->score.cycles))
        start = {seed.schedule, *std::move(score), seed.scheduler.key() + ", the best heuristic"};
    }
    if (!start) return failure;
    at_ = *start;
    if (incumbents_.empty() || is_gain(start->score, best().score))
      incumbents_.push_back(*std::move(start));
    return absl::OkStatus();
  }

  // The next move that has not been tried, while the budget lasts.
  std::optional<Move> next_move(MoveGenerator& moves, const ScheduleCost& score, int64_t budget) {
    while (evaluations_ < budget && proposals_++ < kProposalsPerEvaluation * budget) {
      Move move = moves.propose(at_.schedule, score, MoveGenerator::Aim::Cycles);
      if (!move.text.empty() && !gains_by_a_guess(move.schedule) && is_new(move.schedule))
        return move;
    }
    return std::nullopt;
  }

  absl::StatusOr<ScheduleCost> evaluate(const Schedule& schedule, Depth depth) {
    ++evaluations_;
    return oracle_.evaluate(schedule, depth);
  }

  void advance(Incumbent next) {
    at_ = std::move(next);
    if (is_gain(at_.score, best().score)) incumbents_.push_back(at_);
  }

  // A move must gain on a sample, which is cheap, and then on the whole launch.
  absl::Status climb(int64_t budget) {
    if (budget == 0) return absl::OkStatus();
    Progress progress(0.8 * double(budget) / double(budget_));
    ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions,
                     find_regions(problem_, {.is_barrier = no_barriers}));
    MoveGenerator moves(problem_, std::move(regions), seeds_, seed_);
    ASSIGN_OR_RETURN(ScheduleCost sampled, oracle_.evaluate(at_.schedule, Depth::Profile));
    while (has_room()) {
      progress.reach(double(evaluations_) / double(budget));
      std::optional<Move> move = next_move(moves, sampled, budget);
      if (!move) break;
      if (!is_gain(evaluate(move->schedule, Depth::Sample), sampled) || evaluations_ == budget)
        continue;
      absl::StatusOr<ScheduleCost> launch = evaluate(move->schedule, Depth::Launch);
      if (!is_gain(launch, at_.score)) continue;
      ASSIGN_OR_RETURN(sampled, oracle_.evaluate(move->schedule, Depth::Profile));
      advance({std::move(move->schedule), *std::move(launch), std::move(move->text)});
    }
    return absl::OkStatus();
  }

  // `problem` is that of the kernel after the moves between blocks.
  absl::StatusOr<LoopEditor> editor_for(const SchedProblem& problem, const HotLoop& loop) const {
    ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions,
                     find_regions(problem, {.is_barrier = no_barriers, .moves_priorities = true}));
    for (RegionSchedule& region : regions) read_order(at_.schedule.order, region);
    const Pressure limits = limits_at_same_occupancy(problem, regions, 0);
    std::erase_if(regions, [&](const RegionSchedule& region) {
      return std::ranges::count(loop.blocks, region.block) == 0;
    });
    return LoopEditor(std::move(regions), limits, oracle_.priorities(),
                      mix(seed_, loop.blocks.front().index));
  }

  absl::Status tune_loops(int64_t timings) {
    if (timings == 0 || !has_room()) return absl::OkStatus();
    Progress progress(0.8);
    Schedule schedule = at_.schedule;
    schedule.register_cap = schedule.register_cap.value_or(problem_.register_cap);
    const Kernel moved = with_moves(problem_.kernel, schedule.moves);
    SchedProblem problem = problem_.with(moved);
    problem.register_cap = *schedule.register_cap;
    const std::vector<HotLoop> loops = oracle_.hot_loops(schedule);
    std::vector<LoopSearch> searches;
    double hot = 0;
    for (size_t i = 0; i < loops.size(); ++i) {
      ASSIGN_OR_RETURN(LoopEditor editor, editor_for(problem, loops[i]));
      searches.emplace_back(oracle_, i, std::move(editor), mix(seed_, i));
      hot += loops[i].share;
    }
    const int64_t rounds = std::clamp<int64_t>(timings / kLeastTimingsInRound, 1, kMostLoopRounds);
    int64_t least = at_.score.cycles;
    for (int64_t round = 0; round < rounds && has_room(); ++round) {
      progress.reach(double(round) / double(rounds));
      std::vector<std::string> edits;
      for (size_t i = 0; i < loops.size(); ++i) {
        const double own = double(timings) * loops[i].share / hot;
        if (round == 0) searches[i].restart(schedule, std::llround(kShareOfRestarts * own));
        searches[i].improve(schedule, std::llround((1 - kShareOfRestarts) * own / double(rounds)));
        if (std::string summary = searches[i].take_summary(); !summary.empty())
          edits.push_back(absl::StrCat("in ", name_of(loops[i]), ", ", summary));
      }
      if (edits.empty()) continue;
      absl::StatusOr<ScheduleCost> score = oracle_.evaluate(schedule, Depth::Launch);
      least = std::min(least, at_.score.cycles);
      if (score.ok() && double(score->cycles) < (1 + kBearableLoss) * double(least)) {
        advance({schedule, *std::move(score), absl::StrJoin(edits, "; ")});
      } else {
        schedule.order = at_.schedule.order;
        schedule.hints = at_.schedule.hints;
      }
    }
    for (const LoopSearch& search : searches) timings_ += search.timings();
    return absl::OkStatus();
  }

  std::string name_of(const HotLoop& loop) const {
    for (const InstId id : problem_.kernel[loop.blocks.front()].instructions) {
      const Instruction& inst = problem_.kernel[id];
      if (inst.line > 0 && inst.opcode != Opcode::Phi)
        return absl::StrCat("the loop at line ", inst.line);
    }
    return absl::StrCat("the loop of block ", loop.blocks.front().index);
  }

  // Drops the later half of the steps, repeatedly, until the remaining gain survives noise.
  Schedule conclude() {
    const Progress progress(1.0);
    const size_t found = incumbents_.size() - 1;
    size_t kept = found;
    while (reruns_ > 0 && kept > 0 &&
           !oracle_.survives_noise(incumbents_[kept].schedule, incumbents_[0].schedule, reruns_)) {
      kept /= 2;
    }
    Schedule schedule = incumbents_[kept].schedule;
    schedule.notes = {
        absl::StrCat("Started from ", incumbents_[0].text, ", at ", incumbents_[0].score.cycles,
                     " cycles, and made ", evaluations_, " evaluations",
                     timings_ > 0 ? absl::StrCat(" and ", timings_, " timings of loops") : "")};
    for (size_t i = 1; i <= kept; ++i) {
      schedule.notes.push_back(
          absl::StrCat(incumbents_[i].score.cycles, " cycles: ", incumbents_[i].text));
    }
    if (kept < found) {
      schedule.notes.push_back(absl::StrCat("A gain down to ", best().score.cycles,
                                            " cycles did not survive noise, and was given up"));
    }
    if (const ScheduleCost& score = incumbents_[kept].score; score.lower_bound > 0) {
      schedule.notes.push_back(absl::StrFormat(
          "At most %.1f%% is left to gain, down to the lower bound of %d cycles",
          100 - 100 * double(score.lower_bound) / double(score.cycles), score.lower_bound));
    }
    return schedule;
  }

  const SchedProblem& problem_;
  CostOracle& oracle_;
  const int64_t budget_;
  const int reruns_;
  const uint64_t seed_;

  std::vector<SeedSchedule> seeds_;
  std::vector<Incumbent> incumbents_;  // Each is faster than the one before.
  Incumbent at_;                       // What the next change is made to. It need not be the best.
  absl::flat_hash_set<uint64_t> tried_;
  int64_t evaluations_ = 0;
  int64_t proposals_ = 0;
  int64_t timings_ = 0;
};

}  // namespace

absl::StatusOr<Schedule> minimize_cycles(const SchedProblem& problem, const Options& options) {
  return CycleSearch(problem, options).run();
}

}  // namespace bench_sched
