#include "sim/chip/replica.h"

#include <algorithm>
#include <cmath>

#include "sim/chip/doubt.h"
#include "sim/chip/lower_bound.h"
#include "support/hash.h"

namespace bench_sched {
namespace {

// The time from one round to the next, between rounds `from` and `to` of a stretch.
double round_time(const ChipRun& run, const ThinnedStretch& stretch, size_t round, int64_t from,
                  int64_t to) {
  double sum = 0;
  for (size_t i = stretch.first; i < stretch.first + round; ++i)
    sum += double(run.times[i + to * round].began - run.times[i + from * round].began);
  return sum / double(round * (to - from));
}

// How much later the launch ends once the rounds that were left out are back in their places. They
// take as long as the kept rounds, apart from the first, which starts on an empty chip.
double skipped_time(const GroupSample& sample, const ChipRun& run, size_t round, double& doubt) {
  double earlier = 0;  // What whole stretches have added.
  double latest = 0;
  int64_t latest_kept = 0;
  auto stretch = sample.thinned.begin();
  double its = 0;
  for (size_t i = 0; i < run.times.size(); ++i) {
    double delay = earlier;
    if (stretch != sample.thinned.end() && i >= stretch->first) {
      const int64_t last = stretch->kept - 1;
      if (i == stretch->first) {
        its = round_time(run, *stretch, round, 1, last) * double(stretch->skipped);
        doubt += std::abs(its - round_time(run, *stretch, round, (last + 1) / 2, last) *
                                    double(stretch->skipped));
      }
      const size_t rounds_before = (i - stretch->first) / round;
      delay += its * double(rounds_before) / double(last);
      if (i + 1 == stretch->first + stretch->kept * round) {
        earlier += its;
        ++stretch;
      }
    }
    latest = std::max(latest, double(run.times[i].ended) + delay);
    latest_kept = std::max(latest_kept, run.times[i].ended);
  }
  return latest - double(latest_kept);
}

// `figures` have been multiplied by `scale`, the first round's misses too.
void count_cold_start_once(LaunchFigures& figures, double scale, double kept_rounds,
                           const Memory& memory) {
  Traffic& traffic = figures.traffic;
  const double later = (traffic.dram_bytes - traffic.first_round_bytes) / (kept_rounds - 1);
  const double extra = (traffic.first_round_bytes - later) * (1 - 1 / scale);
  if (extra <= 0) return;
  const double kept = 1 - extra / traffic.dram_bytes;
  traffic.dram_bytes -= extra;
  double& missed = traffic.levels[memory.levels.size() - 1].missed;
  missed = std::max(missed - extra / memory.sector_bytes, 0.0);
  figures.uses.back().cycles *= kept;  // DRAM's.
  figures.least *= kept;
}

}  // namespace

void LaunchFigures::add(const LaunchFigures& other, double times) {
  cycles += times * other.cycles;
  least += times * other.least;
  doubt += times * other.doubt;
  waiting_doubt += times * other.waiting_doubt;
  add_uses(uses, other.uses, times);
  traffic.add(other.traffic, times);
}

Replicator::Replicator(const BoundSlice& bound, const LaunchStudy& study,
                       const DecodedProgram& program, const CoreSetup& setup)
    : bound_(bound), study_(study), program_(program), setup_(setup) {
  for (const BlockId block : study.survey.visits.ids())
    group_instructions_ +=
        study.survey.visits[block] * program.size(block) * bound.waves_per_group();
}

LaunchFigures Replicator::run(const ReplicaPlan& plan, std::optional<uint64_t> seed) {
  ChipJob job = {.core = setup_,
                 .groups = plan.groups,
                 .budget = plan.budget,
                 .finds_bound = plan.finds_bound};
  job.core.seed = seed;
  job.core.mirrored = plan.mirrored;
  GroupSample sample;
  if (plan.shape) {
    sample = sample_groups(bound_, study_.survey, *plan.shape,
                           mix(bound_.launch().seed, plan.sample_seed));
    job.cores = plan.shape->cores;
    job.sample = &sample;
    if (!plan.shape->whole_chip) job.core.sharing = &study_.reuse.sharing(setup_.resident);
  } else {
    job.cores = static_cast<int>(std::min<uint64_t>(bound_.target().cores, plan.groups));
  }
  const uint64_t groups =
      plan.shape ? sample.groups.size() * bound_.launch().cluster.count() : plan.groups;
  job.expected = std::min(
      double(groups) * group_instructions_ * (plan.abridged ? study_.abridged->kept / 2 : 1),
      double(plan.budget));
  if (!plan.abridged) return run_once(job, nullptr, 1);

  const AbridgedLaunch& abridged = *study_.abridged;
  const int64_t times = std::llround(abridged.times);
  const int64_t sign = plan.retracts ? -1 : 1;
  LaunchFigures whole;
  whole.add(run_once(job, &abridged.shorter, sign * (1 - times)), 1 - abridged.times);
  whole.add(run_once(job, &abridged.longer, sign * times), abridged.times);
  whole.doubt = std::abs(whole.doubt);
  whole.waiting_doubt = std::abs(whole.waiting_doubt);
  return whole;
}

LaunchFigures Replicator::run_once(ChipJob job, const Abridgement* abridgement, int64_t counts) {
  job.core.abridgement = abridgement;
  if (setup_.observer != nullptr) setup_.observer->begin_run(counts);
  const ChipRun run = run_chip(bound_, program_, job);
  simulated_.issued += run.sum.issued;
  simulated_.tracing_time += run.sum.tracing_time;
  simulated_.wave_cycles += counts * run.sum.wave_cycles;
  for (const Stall stall : all_of_enum<Stall>())
    simulated_.stalls[stall] += counts * run.sum.stalls[stall];
  return figures_of(job, run);
}

LaunchFigures Replicator::figures_of(const ChipJob& job, const ChipRun& run) const {
  // Any order may deal the groups out differently, so only the mean core's work is a bound.
  LaunchFigures kept = {.least = std::max(least_cycles(bound_, program_, run.sum) / run.cores,
                                          run.least_shared_cycles),
                        .traffic = run.sum.traffic};
  ResourceUses own = unit_uses(bound_, program_, run.sum);
  own.insert(own.end(), run.sum.memory_uses.begin(), run.sum.memory_uses.end());
  add_uses(kept.uses, own, 1.0 / run.cores);
  kept.uses.insert(kept.uses.end(), run.shared_uses.begin(), run.shared_uses.end());

  LaunchFigures whole;
  if (run.cut_short) {
    const double groups = job.sample != nullptr
                              ? double(job.sample->groups.size()) * job.sample->scale *
                                    double(bound_.launch().cluster.count())
                              : double(job.groups);
    kept.cycles = double(run.sum.cycles);
    whole.add(kept, std::max(groups * group_instructions_ / double(run.sum.issued), 1.0));
    return whole;
  }
  whole.add(kept, job.sample != nullptr ? job.sample->scale : 1);
  whole.cycles = double(run.sum.cycles);
  if (job.sample != nullptr && !job.sample->thinned.empty()) {
    const size_t round = size_t{1} * job.cores * setup_.resident;
    count_cold_start_once(whole, job.sample->scale,
                          double(job.sample->groups.size()) / double(round),
                          *bound_.target().memory);
    whole.cycles += skipped_time(*job.sample, run, round, whole.doubt);
    // For a few rounds, groups can start faster than their stores drain.
    for (const ResourceUse& use : whole.uses) {
      if (!use.is_queue) whole.cycles = std::max(whole.cycles, use.cycles);
    }
  }
  if (job.core.sharing != nullptr) {
    const Doubt doubt = sample_doubt(study_.survey, job, run, whole);
    whole.doubt = std::hypot(whole.doubt, doubt.rest);
    whole.waiting_doubt = doubt.waiting;
  }
  return whole;
}

}  // namespace bench_sched
