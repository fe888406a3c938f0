// Says how one simulation differs from another. An experiment tells how many cycles a change makes,
// and this tells where they went.
#pragma once

#include <string>

#include "bench/explain/experiments.h"
#include "bench/explain/placement.h"

namespace bench_sched {

// The cycles of the launch, in the share of the waves' time that this stall takes.
double stall_cycles(const Simulation& run, Stall stall);

// A bit, as in Conditions::large_caches, for each cache that misses notably more in one run.
uint32_t unlike_caches(const Simulation& a, const Simulation& b);
// "L1 hits 90.0% -> 12.0%", for each of those caches.
std::string hit_rates_text(const Target& target, const Simulation& a, const Simulation& b,
                           uint32_t caches);

// Why one of `results` is the slower. They are of `runs`, under any conditions.
Difference::Part find_symptom(const Both<const ExplainedRun*>& runs, const Placements& placements,
                              const Both<Simulation>& results);

// In a few words, what made `after` faster.
std::string effect_of(const Experiment& before, const Experiment& after);

// Moves that cost nothing still trade one stall for another. So if one move makes half of the
// order's part, that part is named by the stall which undoing this move relieves.
void name_by_main_move(const Both<const ExplainedRun*>& runs, const Placements& placements,
                       Difference& difference);

}  // namespace bench_sched
