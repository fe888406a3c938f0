#include "schedulers/search/pressure_search.h"

#include <absl/container/flat_hash_set.h>

#include "schedulers/motion/relief.h"
#include "schedulers/search/moves.h"

namespace bench_sched {
namespace {

class PressureSearch {
 public:
  PressureSearch(const SchedProblem& problem, const Options& options)
      : problem_(problem),
        counts_registers_(options.text("objective") == "registers"),
        budget_(options["budget"]),
        seed_(mix(problem.seed, options["seed"])) {}

  absl::StatusOr<Schedule> run() {
    RETURN_IF_ERROR(find_start());
    ASSIGN_OR_RETURN(std::vector<RegionSchedule> regions,
                     find_regions(problem_, {.is_barrier = no_barriers}));
    MoveGenerator moves(problem_, std::move(regions), seeds_, seed_);
    const std::string start =
        absl::StrCat("Started from ", best_->text, ", the best heuristic, at ", figure(*best_));
    climb(moves);
    Schedule schedule = std::move(best_->schedule);
    schedule.notes = std::move(notes_);
    schedule.notes.insert(schedule.notes.begin(),
                          absl::StrCat(start, ", and made ", evaluations_, " evaluations"));
    return schedule;
  }

 private:
  struct Candidate {
    Schedule schedule;
    ScheduleCost score;
    std::string text;
  };

  // Lower is better.
  std::pair<int64_t, int64_t> cost(const ScheduleCost& score) const {
    return {score.spills, counts_registers_ ? score.registers : score.fills};
  }

  static std::string figure(const Candidate& of) {
    return absl::StrCat(of.score.spills, " spills, ", of.score.registers, " registers");
  }

  bool is_new(const Schedule& schedule) {
    uint64_t hash = schedule.register_cap.value_or(problem_.register_cap);
    for (const std::vector<InstId>& block : schedule.order) {
      for (const InstId id : block) hash = mix(hash, id.index);
    }
    return tried_.insert(hash).second;
  }

  // A heuristic that fails is left out, unless all do.
  absl::Status find_start() {
    ASSIGN_OR_RETURN(std::vector<ChosenScheduler> heuristics,
                     choose_schedulers("all,sink,sink:hoist=0,sink:recompute=0"));
    absl::Status failure;
    std::vector<Candidate> tied;
    for (ChosenScheduler& heuristic : heuristics) {
      absl::StatusOr<Schedule> schedule = heuristic.run(problem_);
      failure.Update(schedule.status());
      if (!schedule.ok()) continue;
      schedule->keep_allocation = false;
      const SeedSchedule& start =
          seeds_.emplace_back(SeedSchedule{std::move(heuristic), *std::move(schedule)});
      if (!is_new(start.schedule)) continue;
      auto score = problem_.oracle->evaluate(start.schedule, CostOracle::Depth::Code);
      failure.Update(score.status());
      if (!score.ok() || (!tied.empty() && cost(*score) > cost(tied[0].score))) continue;
      if (!tied.empty() && cost(*score) < cost(tied[0].score)) tied.clear();
      tied.push_back({start.schedule, *std::move(score), start.scheduler.key()});
    }
    // Cycles break ties.
    for (Candidate& candidate : tied) {
      if (tied.size() > 1) {
        auto score = problem_.oracle->evaluate(candidate.schedule, CostOracle::Depth::Launch);
        failure.Update(score.status());
        if (!score.ok()) continue;
        candidate.score = *std::move(score);
      }
      if (!best_ || candidate.score.cycles < best_->score.cycles) best_ = std::move(candidate);
    }
    return best_ ? absl::OkStatus() : failure;
  }

  // The sum over all blocks of the squared peak of lane registers.
  int64_t pressure_of(const Schedule& schedule) const {
    int64_t sum = 0;
    for (const int64_t peak : find_block_peaks(scheduled_kernel(problem_.kernel, schedule)))
      sum += peak * peak;
    return sum;
  }

  // The register count falls only when every block at the peak improves, so the climb also accepts
  // moves that only lower the pressure of some blocks.
  void climb(MoveGenerator& moves) {
    // In a small kernel most proposals are repeats, which use no budget and so need their own
    // limit.
    int64_t proposals = 8 * budget_;
    Candidate at = *best_;
    int64_t pressure_score = pressure_of(at.schedule);
    while ((counts_registers_ || at.score.spills > 0) && evaluations_ < budget_ &&
           proposals-- > 0) {
      Move move = moves.propose(at.schedule, at.score, MoveGenerator::Aim::Registers);
      if (move.text.empty() || !is_new(move.schedule)) continue;
      ++evaluations_;
      auto score = problem_.oracle->evaluate(move.schedule, CostOracle::Depth::Code);
      if (!score.ok() || cost(*score) > cost(at.score)) continue;
      const int64_t new_pressure = pressure_of(move.schedule);
      if (cost(*score) == cost(at.score) && new_pressure > pressure_score) continue;
      pressure_score = new_pressure;
      at = {std::move(move.schedule), *std::move(score), std::move(move.text)};
      if (cost(at.score) >= cost(best_->score)) continue;
      best_ = at;
      notes_.push_back(absl::StrCat(figure(at), ": ", at.text));
    }
  }

  const SchedProblem& problem_;
  const bool counts_registers_;
  const int64_t budget_;
  const uint64_t seed_;

  std::vector<SeedSchedule> seeds_;
  std::optional<Candidate> best_;
  std::vector<std::string> notes_;
  absl::flat_hash_set<uint64_t> tried_;
  int64_t evaluations_ = 0;
};

}  // namespace

absl::StatusOr<Schedule> minimize_pressure(const SchedProblem& problem, const Options& options) {
  return PressureSearch(problem, options).run();
}

}  // namespace bench_sched
