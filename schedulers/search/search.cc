// Hill climbing from the best heuristic's order. It keeps each move that the cost oracle prefers.
#include "schedulers/search/search.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "schedulers/search/moves.h"
#include "schedulers/search/pressure_search.h"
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

// A schedule that was once the best.
struct Incumbent {
  Schedule schedule;
  ScheduleCost score;
  std::string text;
};

class Search {
 public:
  Search(const SchedProblem& problem, const Options& options)
      : problem_(problem),
        oracle_(*problem.oracle),
        budget_(options["budget"]),
        reruns_(options["noise"]),
        seed_(mix(problem.seed, options["seed"])) {}

  absl::StatusOr<Schedule> run() {
    progress_.reach(0);
    RETURN_IF_ERROR(find_start());
    ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions,
                     find_regions(problem_, {.is_barrier = no_barriers}));
    MoveGenerator moves(problem_, std::move(regions), seeds_, seed_);
    RETURN_IF_ERROR(minimize_cycles(moves));
    return conclude();
  }

 private:
  bool is_new(const Schedule& schedule) {
    uint64_t hash = schedule.register_cap.value_or(problem_.register_cap);
    for (const std::vector<InstId>& block : schedule.order) {
      for (const InstId id : block) hash = mix(hash, id.index);
    }
    return tried_.insert(hash).second;
  }

  // A heuristic that fails is left out, unless all do.
  absl::Status find_start() {
    ASSIGN_OR_RETURN(std::vector<ChosenScheduler> heuristics, choose_schedulers("all"));
    absl::Status failure;
    for (ChosenScheduler& heuristic : heuristics) {
      absl::StatusOr<Schedule> schedule = heuristic.run(problem_);
      failure.Update(schedule.status());
      if (!schedule.ok()) continue;
      schedule->keep_allocation = false;  // Candidates may differ only in their order.
      const SeedSchedule& start =
          seeds_.emplace_back(SeedSchedule{std::move(heuristic), *std::move(schedule)});
      if (!is_new(start.schedule)) continue;
      absl::StatusOr<ScheduleCost> score = oracle_.evaluate(start.schedule, Depth::Launch);
      failure.Update(score.status());
      if (!score.ok() || (!incumbents_.empty() && score->cycles >= best().score.cycles)) continue;
      incumbents_ = {{start.schedule, *std::move(score), start.scheduler.key()}};
    }
    return incumbents_.empty() ? failure : absl::OkStatus();
  }

  const Incumbent& best() const { return incumbents_.back(); }

  // The next move that has not been tried, while the budget lasts.
  std::optional<Move> next_move(MoveGenerator& moves, const Schedule& from,
                                const ScheduleCost& score, MoveGenerator::Aim aim) {
    while (evaluations_ < budget_ && proposals_++ < kProposalsPerEvaluation * budget_) {
      Move move = moves.propose(from, score, aim);
      if (!move.text.empty() && is_new(move.schedule)) return move;
    }
    return std::nullopt;
  }

  absl::StatusOr<ScheduleCost> evaluate(const Schedule& schedule, Depth depth) {
    progress_.reach(double(++evaluations_) / double(budget_ + 1));
    return oracle_.evaluate(schedule, depth);
  }

  // A move must gain on a sample, which is cheap, and then on the whole launch.
  absl::Status minimize_cycles(MoveGenerator& moves) {
    const auto gains = [](const absl::StatusOr<ScheduleCost>& now, const ScheduleCost& before) {
      return now.ok() && double(now->cycles) < (1 - kLeastGain) * double(before.cycles);
    };
    ASSIGN_OR_RETURN(ScheduleCost sampled, oracle_.evaluate(best().schedule, Depth::Profile));
    while (double(best().score.lower_bound) < (1 - kLeastRoom) * double(best().score.cycles)) {
      auto move = next_move(moves, best().schedule, sampled, MoveGenerator::Aim::Cycles);
      if (!move) break;
      if (!gains(evaluate(move->schedule, Depth::Sample), sampled) || evaluations_ == budget_)
        continue;
      absl::StatusOr<ScheduleCost> launch = evaluate(move->schedule, Depth::Launch);
      if (!gains(launch, best().score)) continue;
      ASSIGN_OR_RETURN(sampled, oracle_.evaluate(move->schedule, Depth::Profile));
      incumbents_.push_back({std::move(move->schedule), *std::move(launch), std::move(move->text)});
    }
    return absl::OkStatus();
  }

  static std::string figure(const ScheduleCost& score) {
    return absl::StrCat(score.cycles, " cycles");
  }

  // Drops the later half of the moves, repeatedly, until the remaining gain survives noise.
  Schedule conclude() {
    const size_t found = incumbents_.size() - 1;
    size_t kept = found;
    while (reruns_ > 0 && kept > 0 &&
           !oracle_.survives_noise(incumbents_[kept].schedule, incumbents_[0].schedule, reruns_)) {
      kept /= 2;
    }
    Schedule schedule = incumbents_[kept].schedule;
    schedule.notes = {absl::StrCat("Started from ", incumbents_[0].text,
                                   ", the best heuristic, at ", figure(incumbents_[0].score),
                                   ", and made ", evaluations_, " evaluations")};
    for (size_t i = 1; i <= kept; ++i) {
      schedule.notes.push_back(
          absl::StrCat(figure(incumbents_[i].score), ": ", incumbents_[i].text));
    }
    if (kept < found) {
      schedule.notes.push_back(absl::StrCat("A gain down to ", figure(best().score),
                                            " did not survive noise, and was given up"));
    }
    return schedule;
  }

  const SchedProblem& problem_;
  CostOracle& oracle_;
  const int64_t budget_;
  const int reruns_;
  const uint64_t seed_;

  std::vector<SeedSchedule> seeds_;
  std::vector<Incumbent> incumbents_;  // The first is the start.
  absl::flat_hash_set<uint64_t> tried_;
  int64_t evaluations_ = 0;
  Progress progress_{0.95};  // The rest of a row is one more simulation.
  int64_t proposals_ = 0;
};

absl::StatusOr<Schedule> schedule(const SchedProblem& problem, const Options& options) {
  if (problem.oracle == nullptr || !problem.oracle->can_simulate()) {
    return error("search has no simulator to ask here");
  }
  if (options.text("objective") != "cycles") return minimize_pressure(problem, options);
  return Search(problem, options).run();
}

}  // namespace

Scheduler search_scheduler() {
  return {.name = kSearchScheduler,
          .summary = "improves the best heuristic's order against the allocator and the simulator",
          .options = {text_option("objective", "cycles", "what to cut",
                                  {"cycles", "spills", "registers"}),
                      text_option("judge", "own", "whose allocator counts spills and registers",
                                  {"own", "llc"}),
                      {"budget", 150, 0, 1'000'000, "evaluations, beyond the heuristics' orders"},
                      {"noise", 5, 0, 100, "reruns that a gain in cycles must survive"},
                      {"seed", 0, 0, 1'000'000'000, "of its moves; --seed changes them too"}},
          .schedule = schedule,
          .in_all = false};
}

}  // namespace bench_sched
