// Accounts for the difference between two runs. One cause after another is removed from both, and
// is charged with the change in the difference, so that the parts sum to it.
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "bench/explain/symptoms.h"
#include "bench/explain/undo.h"
#include "reports/results/ties.h"

namespace bench_sched {
namespace {

using absl::StrCat;
using Part = Difference::Part;

// A cause is tested only if the runs differ in its amount by this share.
constexpr double kWorthTesting = 0.01;

class Accountant {
 public:
  Accountant(const ExplainedRun& a, const ExplainedRun& b)
      : runs_{&a, &b},
        experimenters_{Experimenter(a), Experimenter(b)},
        placements_(runs_),
        now_{a.simulation(), b.simulation()},
        total_(gap()),
        error_(a.result().cycles_error + b.result().cycles_error),
        slower_(total_ > 0 ? 1 : 0),
        blender_(*runs_[slower_], placements_, slower_) {}

  std::vector<Part> find_parts() {
    if (total_ == 0) return {};
    if (!is_real()) return {{{"tie", "they tie"}, total_, "within their errors", "none", true}};
    remove_occupancy();
    remove_spills();
    remove_memory_effects();
    remove_allocation();
    remove_hints();
    split_the_rest();
    std::erase_if(parts_, [](const Part& part) { return part.cycles == 0; });
    for (Part& part : parts_) part.tie = std::abs(part.cycles) <= error_;
    std::ranges::stable_sort(parts_, std::greater(), [&](const Part& part) {
      return total_ > 0 ? part.cycles : -part.cycles;
    });
    return parts_;
  }

  Difference find_all() {
    Difference difference = {{title_of(runs_[0]->result()), title_of(runs_[1]->result())},
                             find_parts()};
    list_moves(runs_, placements_, difference);
    difference.loops = pair_loops(placements_, runs_);
    const bool comparable =
        !runs_[0]->result().did_other_work() && !runs_[1]->result().did_other_work();
    if (is_real() && comparable)
      difference.undoing = undo_moves(runs_, placements_, experimenters_[slower_], blender_);
    if (difference.undoing) {
      name_by_main_move(runs_, placements_, difference);
      credit_other_causes(*difference.undoing);
    }
    difference.on_all_cores = std::ranges::all_of(runs_, [](const ExplainedRun* run) {
      return run->fidelity().cores >= run->profiled().target->cores;
    });
    return difference;
  }

 private:
  bool is_real() const { return !is_tie(runs_[0]->result(), runs_[1]->result()); }
  int64_t gap() const { return now_[1].cycles - now_[0].cycles; }

  std::string cycles_now() const {
    return StrCat(with_commas(now_[0].cycles), " -> ", with_commas(now_[1].cycles), " cycles");
  }

  // Simulates the runs that are `affected` under the conditions as they now are. Returns how much
  // of the difference has gone. Some vendors' code does not pass our back end, and then that cause
  // stays in both runs.
  int64_t rerun(Both<bool> affected) {
    const int64_t before = gap();
    const absl::StatusOr<Both<Simulation>> results = catch_failure([&] {
      Both<Simulation> both = now_;
      for (size_t i = 0; i < 2; ++i) {
        conditions_.footprint = footprints_[i];
        if (affected[i]) both[i] = experimenters_[i].run(conditions_);
      }
      return both;
    });
    if (results.ok()) {
      now_ = *results;
      in_force_ = conditions_;
    }
    conditions_ = in_force_;
    return before - gap();
  }

  void add(const char* kind, const char* key, int64_t cycles, string_view fault,
           string_view evidence) {
    removed_any_ |= cycles != 0;
    parts_.push_back({{key, StrCat(cycles > 0 ? "B " : "A ", fault)},
                      cycles,
                      StrCat(evidence, ": ", cycles_now()),
                      kind});
  }

  void remove_occupancy() {
    const Both<Footprint> own = {runs_[0]->footprint(), runs_[1]->footprint()};
    Both<bool> affected;
    for (size_t i = 0; i < 2; ++i) {
      Footprint& smallest = footprints_[i] = own[i];
      smallest.registers = std::min(own[0].registers, own[1].registers);
      smallest.uniform_registers = std::min(own[0].uniform_registers, own[1].uniform_registers);
      smallest.shared_bytes = std::min(own[0].shared_bytes, own[1].shared_bytes);
      affected[i] =
          smallest.shared_bytes != own[i].shared_bytes ||
          occupancy(*runs_[i]->profiled().target, smallest).groups != now_[i].occupancy.groups;
    }
    const Both<Occupancy> real = {now_[0].occupancy, now_[1].occupancy};
    const int64_t cycles = rerun(affected);
    const size_t loser = cycles > 0 ? 1 : 0;
    const int waves = real[loser].waves;
    const int others = real[1 - loser].waves;
    const int lifted = now_[loser].occupancy.waves;
    std::string fault = "is left less of L1 by its shared memory";
    if (waves < lifted) {
      fault = StrCat("has only ", waves, " waves on a core, limited by ",
                     name_of(real[loser].limited_by), ", against ", others);
    } else if (now_[1 - loser].occupancy.waves != others) {
      // As when they share a cache better.
      fault =
          StrCat("has ", waves, " waves on a core against ", others, ", and fewer are faster here");
    }
    add("occupancy", "waves", cycles, fault, StrCat("with ", lifted, " waves"));
  }

  void remove_spills() {
    conditions_.spills = false;
    add("spills", "spills", rerun({runs_[0]->spills(), runs_[1]->spills()}),
        "loses more to spill code", "without spills");
  }

  static bool are_unlike(double a, double b, double whole) {
    return std::abs(a - b) > kWorthTesting * whole;
  }

  void remove_memory_effects() {
    const MemoryFacts::Traffic& in_a = runs_[0]->memory().total;
    const MemoryFacts::Traffic& in_b = runs_[1]->memory().total;
    if (are_unlike(in_a.conflicts, in_b.conflicts, std::max(in_a.passes, in_b.passes))) {
      conditions_.shared_conflicts = false;
      add("memory", "shared_bank", rerun({in_a.conflicts > 0, in_b.conflicts > 0}),
          "loses more to bank conflicts in shared memory",
          absl::StrFormat("%.3g-way -> %.3g-way; without them", in_a.ways().value_or(1),
                          in_b.ways().value_or(1)));
    }
    // Two targets may have other caches altogether.
    const uint32_t caches = same_machine() ? unlike_caches(now_[0], now_[1]) : 0;
    if (caches == 0) return;
    const std::string hits = hit_rates_text(*runs_[0]->profiled().target, now_[0], now_[1], caches);
    conditions_.large_caches = caches;
    add("memory", "cache", rerun({true, true}),
        StrCat("loses more data from the caches before it is reused: ", hits),
        "with caches that keep it");
  }

  void remove_allocation() {
    // A conflict holds up the whole SIMD, but is a stall of one of its waves.
    const auto bubbles = [](const Simulation& run) {
      return stall_cycles(run, Stall::Bank) * run.occupancy.waves_per_simd;
    };
    if (are_unlike(bubbles(now_[0]), bubbles(now_[1]), double(std::abs(total_)))) {
      conditions_.register_conflicts = false;
      add("allocation", name_of(Stall::Bank), rerun({bubbles(now_[0]) > 0, bubbles(now_[1]) > 0}),
          "loses more to conflicts in the banks of registers", "without conflicts");
    }
    const Both<double> copies = {experimenters_[0].copies(), experimenters_[1].copies()};
    if (are_unlike(copies[0], copies[1], runs_[0]->result().executed)) {
      conditions_.copies = false;
      add("allocation", "copies", rerun({true, true}), "loses more to copies between registers",
          StrCat("a wave runs ", with_commas(std::llround(copies[0])), " -> ",
                 with_commas(std::llround(copies[1])), "; without them"));
    }
    const Both<bool> vendors = {
        runs_[0]->scheduled().schedule.keep_allocation && runs_[0]->profiled().allocated != nullptr,
        runs_[1]->scheduled().schedule.keep_allocation &&
            runs_[1]->profiled().allocated != nullptr};
    if (!vendors[0] && !vendors[1]) return;
    // Our allocator's own copies and conflicts would only blur what is left.
    const bool allocates = !runs_[0]->profiled().keep_registers;
    conditions_.our_back_end = true;
    if (allocates) conditions_.copies = conditions_.register_conflicts = false;
    add("allocation", "back_end", rerun({allocates || vendors[0], allocates || vendors[1]}),
        allocates ? "loses more to the reuse of its registers and to its waits"
                  : "loses more to its waits and stall counts",
        allocates ? "both with our registers and waits" : "both with our waits");
  }

  void remove_hints() {
    const auto remove = [&](bool waits, const char* key, string_view what) {
      Both<int64_t> counts;
      for (size_t i = 0; i < 2; ++i) {
        counts[i] = std::ranges::count(runs_[i]->scheduled().schedule.hints, waits,
                                       [](const IssueHint& hint) { return hint.awaited.valid(); });
      }
      if (counts[0] + counts[1] == 0) return;
      (waits ? conditions_.early_waits : conditions_.priorities) = false;
      const int64_t cycles = rerun({counts[0] > 0, counts[1] > 0});
      const size_t loser = cycles > 0 ? 1 : 0;
      std::string fault = StrCat("gains less from its added ", what);
      if (counts[loser] == 0) fault = StrCat("lacks the ", what, " that were added to the other");
      if (counts[1 - loser] == 0) fault = StrCat("loses by its added ", what);
      add("hints", key, cycles, fault,
          StrCat(counts[0], " -> ", counts[1], " added; without them"));
    };
    remove(/*waits=*/false, "priorities", "priorities");
    remove(/*waits=*/true, "early_waits", "early waits");
  }

  // Of what no move recovers, only that is unexplained which outlasts the removal of the causes
  // too.
  void credit_other_causes(Difference::Undoing& undoing) {
    if (undoing.unexplained == 0 || !removed_any_) return;
    // Between two builds, split_the_rest() has left the runs in one order.
    Both<Simulation> alike = now_;
    if (placements_.same_code && same_machine()) {
      conditions_.footprint = footprints_[slower_];
      const absl::StatusOr<Experiment> undone =
          experimenters_[slower_].run_like(runs_[1 - slower_]->scheduled().schedule, conditions_);
      if (!undone.ok()) return;
      alike[slower_] = *undone;
    }
    const int64_t left = alike[1].cycles - alike[0].cycles;
    undoing.other_causes = std::exchange(undoing.unexplained, left) - left;
  }

  bool same_machine() const {
    const ProfiledKernel& a = runs_[0]->profiled();
    const ProfiledKernel& b = runs_[1]->profiled();
    return a.target->hash == b.target->hash && a.launch.grid == b.launch.grid &&
           a.launch.block == b.launch.block && a.launch.seed == b.launch.seed;
  }

  void add_symptom(const char* kind, const Both<Simulation>& results) {
    Part part = find_symptom(runs_, placements_, results);
    part.cycles = results[1].cycles - results[0].cycles;
    part.kind = kind;
    parts_.push_back(std::move(part));
  }

  // Gives the slower run the other's order. What is left then is not the order's doing.
  void split_the_rest() {
    const bool moved = !blender_.moves().empty();
    if (placements_.same_code && same_machine()) {
      const bool reordered = runs_[0]->order() != runs_[1]->order() ||
                             runs_[0]->scheduled().post_ra || runs_[1]->scheduled().post_ra;
      return add_symptom(reordered ? "order" : "allocation", now_);
    }
    if (moved) {
      conditions_.footprint = footprints_[slower_];
      const absl::StatusOr<Experiment> undone =
          experimenters_[slower_].run(blender_.undo_all(), conditions_);
      if (undone.ok()) {
        Both<Simulation> by_order = {now_[slower_], now_[slower_]};
        by_order[1 - slower_] = now_[slower_] = *undone;
        add_symptom("order", by_order);
      }
    }
    add_symptom(same_machine() ? "code" : "machine", now_);
  }

  const Both<const ExplainedRun*> runs_;
  Both<Experimenter> experimenters_;
  const Placements placements_;
  Both<Simulation> now_;  // Without the causes that have been removed.
  const int64_t total_;
  const int64_t error_;
  const size_t slower_;
  const OrderBlender blender_;
  Both<Footprint> footprints_;
  Conditions conditions_;
  Conditions in_force_;  // Those of `now_`.
  std::vector<Part> parts_;
  bool removed_any_ = false;  // Whether the removal of a cause has changed the difference.
};

}  // namespace

std::vector<Difference::Part> find_parts(const ExplainedRun& a, const ExplainedRun& b) {
  return Accountant(a, b).find_parts();
}

Difference find_difference(const ExplainedRun& a, const ExplainedRun& b) {
  return Accountant(a, b).find_all();
}

}  // namespace bench_sched
