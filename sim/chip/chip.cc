#include "sim/chip/chip.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <queue>

#include "sim/core/wave_scheduler.h"
#include "support/math.h"
#include "support/progress.h"

// The cores take turns to run for a quantum, so their requests reach the shared caches nearly in
// order. A quantum is never longer than a group takes to launch, so the next group can wait until
// its end.
//
// What is dealt out is a cluster, to a fixed team of cores that all have room for a group in the
// same slot. In a launch without clusters, a team is one core.

namespace bench_sched {
namespace {

constexpr int64_t kLongestQuantum = 64;

// No one knows how many runs a row will take. But short runs are repeated and a long one is not, so
// a run of this many instructions counts as half of what is left.
constexpr double kHalfOfRow = 1'000'000;
constexpr int64_t kTurnsPerProgress = 64;

// A sampled group brings its cluster along, and they share its weight.
float weight_of(const SampledGroup& sampled, int team) {
  return std::max(sampled.weight / float(team), 1.0F);
}

double least_weight(const ChipJob& job, int team) {
  if (job.core.sharing == nullptr) return 0;
  return weight_of(std::ranges::min(job.sample->groups, {}, &SampledGroup::weight), team);
}

class Chip {
 public:
  Chip(const BoundSlice& bound, const DecodedProgram& program, const ChipJob& job)
      : job_(job),
        launch_(bound.launch()),
        cooperates_(program.cooperates),
        team_(static_cast<int>(launch_.cluster.count())),
        teams_(job.sample != nullptr ? job.cores : std::max(job.cores / team_, 1)),
        tickets_(job.sample != nullptr ? job.sample->groups.size() : ceil_div(job.groups, team_)),
        quantum_(
            std::min(shortest_launch(bound.target()) + 1,
                     teams_ * team_ == 1 && job.budget == INT64_MAX ? kNoTime : kLongestQuantum)),
        values_(bound),
        caches_(bound.target(), least_weight(job, team_), job.finds_bound),
        next_ticket_(job.core.sharing != nullptr ? 1 : std::min(bound.target().dies, teams_)),
        emptied_(size_t{1} * teams_ * job.core.resident) {
    std::iota(next_ticket_.begin(), next_ticket_.end(), 0);
    result_.cores = teams_ * team_;
    for (int core = 0; core < result_.cores; ++core)
      cores_.push_back(make_core(bound, program, job.core, core, values_, caches_));
    if (job.sample != nullptr) result_.times.resize(tickets_);
  }

  ChipRun run() {
    for (int slot = 0; slot < job_.core.resident; ++slot) {
      for (int team = 0; team < teams_; ++team) deal({0, team * team_, slot});
    }
    std::vector<Vacancy> freed;
    Progress progress(job_.expected / (job_.expected + kHalfOfRow));
    for (int64_t limit = 0, turn = 0;; ++turn) {
      int64_t next = vacancies_.empty() ? kNoTime : vacancies_.top().time;
      for (const auto& core : cores_) next = std::min(next, core->next_time());
      if (next == kNoTime) return finish();
      for (next = std::max(next, limit); !vacancies_.empty() && vacancies_.top().time <= next;
           vacancies_.pop()) {
        deal(vacancies_.top());
      }
      limit = next + quantum_;
      for (size_t i = 0; i < cores_.size(); ++i)
        cores_[(turn + i) % cores_.size()]->run_until(limit, freed);
      for (const Vacancy& vacancy : freed) release(vacancy);
      freed.clear();
      if (job_.budget != INT64_MAX) check_budget();
      if (turn % kTurnsPerProgress == 0 && job_.expected > 0)
        progress.reach(double(issued()) / job_.expected);
    }
  }

 private:
  // Each die has its own queue, which holds every so many groups of the launch.
  void deal(const Vacancy& vacancy) {
    uint64_t& next = next_ticket_[vacancy.core / team_ % next_ticket_.size()];
    if (next >= tickets_ || result_.cut_short) return;
    const uint64_t ticket = std::exchange(next, next + next_ticket_.size());
    DealtGroup dealt = {.ticket = ticket};
    uint64_t cluster = ticket;
    if (job_.sample != nullptr) {
      cluster = launch_.cluster_of(job_.sample->groups[ticket].group);
      dealt.weight = weight_of(job_.sample->groups[ticket], team_);
      result_.times[ticket].began = vacancy.time;
    }
    if (cooperates_) dealt.cluster = std::make_shared<core::Cluster>(core::Cluster{.grid = &grid_});
    for (int rank = 0; rank < team_; ++rank) {
      dealt.group = launch_.group_at(cluster, rank);
      cores_[vacancy.core + rank]->launch({vacancy.time, vacancy.core + rank, vacancy.slot}, dealt);
    }
  }

  void release(Vacancy vacancy) {
    Emptied& slot = emptied_[vacancy.core / team_ * job_.core.resident + vacancy.slot];
    slot.time = std::max(slot.time, vacancy.time);
    if (++slot.cores < team_) return;
    vacancy.time = std::exchange(slot, {}).time;
    vacancy.core -= vacancy.core % team_;
    if (job_.sample != nullptr) result_.times[vacancy.ticket].ended = vacancy.time;
    vacancies_.push(vacancy);
  }

  int64_t issued() const {
    int64_t sum = 0;
    for (const auto& core : cores_) sum += core->issued();
    return sum;
  }

  void check_budget() {
    if (issued() <= job_.budget) return;
    result_.cut_short = true;
    for (const auto& core : cores_) core->cut_short();
  }

  ChipRun finish() {
    for (const auto& core : cores_) result_.sum.add(core->finish());
    // The run ends once the memory system has drained too.
    result_.sum.cycles = std::max(result_.sum.cycles, caches_.idle_at());
    result_.sum.traffic.add(caches_.traffic());
    result_.least_shared_cycles = caches_.least_cycles();
    result_.shared_uses = caches_.uses();
    return std::move(result_);
  }

  // A slot of a team, of which some cores have ended their groups.
  struct Emptied {
    int cores = 0;
    int64_t time = 0;
  };

  const ChipJob& job_;
  const Launch& launch_;
  const bool cooperates_;
  const int team_;  // Its cores.
  const int teams_;
  const uint64_t tickets_;
  const int64_t quantum_;
  SharedValues values_;
  SharedCaches caches_;
  core::SyncObject grid_;
  std::vector<uint64_t> next_ticket_;
  std::vector<Emptied> emptied_;
  std::vector<std::unique_ptr<Core>> cores_;
  std::priority_queue<Vacancy, std::vector<Vacancy>, std::greater<>> vacancies_;
  ChipRun result_;
};

}  // namespace

ChipRun run_chip(const BoundSlice& bound, const DecodedProgram& program, const ChipJob& job) {
  return Chip(bound, program, job).run();
}

}  // namespace bench_sched
