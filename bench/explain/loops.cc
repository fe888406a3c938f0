#include "bench/explain/loops.h"

#include <algorithm>
#include <functional>
#include <map>

#include "bench/explain/recurrence.h"
#include "ir/code_motion.h"
#include "sim/chip/lower_bound.h"
#include "targets/memory.h"

namespace bench_sched {
namespace {

// A loop is hot if this share of the waves' time passes in it, outside its inner loops.
constexpr double kHotLoop = 0.05;
constexpr double kCloseBound = 0.75;  // Of the largest.

class LoopReader {
 public:
  explicit LoopReader(const ExplainedRun& run)
      : run_(run),
        code_(run.program().code),
        target_(*run.profiled().target),
        bound_(*run.profiled().profile.bound),
        cfg_(code_),
        decoded_(run.program(), bound_.slice(), target_),
        producers_(find_producers(code_)),
        input_blocks_(find_blocks(*run.profiled().kernel)) {
    for (const MemoryTally& tally : run.tallies()) all_accesses_.add(tally);
  }

  LoopFacts read(LoopId id) const {
    const Loop& loop = cfg_.loops()[id];
    const LoopTimes& times = run_.loops().loops[id];
    const auto iterations = double(run_.loops().visits[loop.header]);
    LoopFacts facts = {
        .header = loop.header,
        .blocks = {cfg_.order().begin() + loop.first, cfg_.order().begin() + loop.last + 1},
        .depth = loop.depth,
        .share = double(times.wave_cycles) / double(run_.simulation().wave_cycles),
        .trips = trips(id),
        .cycles = double(times.wave_cycles) / iterations,
        .waves = double(times.wave_cycles) / double(times.simd_cycles)};
    for (const BlockId block : facts.blocks)
      facts.instructions += double(run_.loops().visits[block]) * decoded_.size(block) / iterations;
    find_place(id, facts);
    // The program has the blocks and edges of the kernel, and so its loops.
    const Recurrence recurrence =
        find_recurrence(run_.kernel(), cfg_, id, target_, run_.profiled().profile.visits);
    find_bounds(id, recurrence, facts);
    choose_gap(times, facts);
    find_waits(times, iterations, recurrence, facts);
    return facts;
  }

 private:
  double trips(LoopId loop) const {
    const IndexVector<BlockId, double>& visits = run_.profiled().profile.visits;
    const BlockId header = cfg_.loops()[loop].header;
    double entries = 0;  // No edge is critical, so each of these blocks leads only here.
    for (const BlockId from : code_[header].predecessors)
      entries += cfg_.contains(loop, from) ? 0 : visits[from];
    return entries > 0 ? visits[header] / entries : visits[header];
  }

  // What a scheduler has brought into a loop has the lines of another place.
  bool came_from_outside(LoopId loop, InstId id) const {
    if (!run_.kernel().instructions.has(id)) return false;
    const BlockId home = input_blocks_[run_.original_of(id)];
    return home.valid() && !cfg_.contains(loop, home);
  }

  void find_place(LoopId loop, LoopFacts& facts) const {
    std::map<std::string, int> sources;
    const auto place = [](const Site& site) {
      return std::tuple(site.line == 0, site.line, site.number < 0, site.number);
    };
    for (const BlockId block : facts.blocks) {
      for (const InstId id : code_[block].instructions) {
        if (machine_instructions(code_, code_[id]) == 0 || came_from_outside(loop, id)) continue;
        const Site site = site_of(code_, id);
        if (facts.first.name.empty() || place(site) < place(facts.first)) facts.first = site;
        facts.last_line = std::max(facts.last_line, site.line);
        if (!site.source.empty()) ++sources[site.source];
      }
    }
    if (sources.empty()) return;
    facts.first.source =
        std::ranges::max_element(sources, {}, [](const auto& it) { return it.second; })->first;
  }

  // Each resource's share of the time for which the loop runs.
  std::vector<std::pair<std::string, double>> busy_shares(const LoopTimes& times,
                                                          const LoopFacts& facts) const {
    CoreRun part;
    part.visits.resize(code_.blocks.size());
    MemoryTally accesses;
    for (const BlockId block : facts.blocks) {
      part.visits[block] = run_.loops().visits[block];
      for (const InstId id : code_[block].instructions) accesses.add(run_.tallies()[id]);
    }
    const auto on_core = double(times.core_cycles);
    std::vector<std::pair<std::string, double>> shares;
    for (const ResourceUse& use : unit_uses(bound_, decoded_, part)) {
      const bool shared = std::ranges::any_of(target_.units, [&](const Unit& unit) {
        return unit.shared && use.name == unit.name + " unit";
      });
      shares.emplace_back(
          use.name, use.cycles / (shared ? on_core : double(times.simd_cycles) / target_.simds));
    }
    for (size_t i = 0; i < accesses.busy.size(); ++i)
      shares.emplace_back(MemoryTally::kParts[i], accesses.busy[i] / on_core);

    // What all cores share works for the loop in proportion to the loop's traffic.
    const auto add_shared = [&](const std::string& name, const auto& traffic) {
      const ResourceUses& uses = run_.simulation().uses;
      const auto use = std::ranges::find(uses, name, &ResourceUse::name);
      if (use == uses.end() || traffic(all_accesses_) <= 0) return;
      shares.emplace_back(name, use->cycles / double(run_.simulation().cycles) * traffic(accesses) /
                                    traffic(all_accesses_) * double(run_.loops().core_cycles) /
                                    on_core);
    };
    const std::vector<CacheLevel>& levels = target_.memory->levels;
    for (size_t i = 0; i < levels.size(); ++i) {
      // Stores count in L2 too.
      add_shared(levels[i].name, [&](const MemoryTally& it) {
        return levels[i].kind == CacheLevel::Kind::L2 ? it.link_cycles()
                                                      : it.traffic.levels[i].asked;
      });
    }
    add_shared("DRAM", [](const MemoryTally& it) { return it.traffic.dram_bytes; });
    return shares;
  }

  void find_bounds(LoopId loop, const Recurrence& recurrence, LoopFacts& facts) const {
    const auto add = [&](const std::string& name, double cycles) {
      if (cycles > 0) facts.bounds.push_back({name, std::min(cycles, facts.cycles)});
    };
    for (const auto& [name, busy] : busy_shares(run_.loops().loops[loop], facts))
      add(name, busy * facts.cycles);
    facts.bounds.push_back({LoopFacts::kOwnIssue, facts.instructions * target_.issue_interval});
    add(LoopFacts::kRecurrence, recurrence.cycles);
    if (recurrence.slowest.valid()) facts.recurrence = site_of(run_.kernel(), recurrence.slowest);
    std::ranges::stable_sort(facts.bounds, std::greater(), &LoopFacts::Bound::cycles);
  }

  // The resource's index in LoopTimes::Spent::idle, if it has one.
  std::optional<size_t> watched_as(const LoopTimes& times, const std::string& name) const {
    if (times.lead_unit >= 0 && name == target_.units[times.lead_unit].name + " unit")
      return LoopTimes::kLeadUnit;
    if (name == run_.simulation().uses.front().name) return LoopTimes::kIssuePort;
    const auto* const path = std::ranges::find(MemoryTally::kParts, name);
    if (path == MemoryTally::kParts.end()) return std::nullopt;
    return LoopTimes::kFirstPath + (path - MemoryTally::kParts.begin());
  }

  void choose_gap(const LoopTimes& times, LoopFacts& facts) const {
    for (size_t i = 0; i < facts.bounds.size() && !facts.gap_measured; ++i) {
      const auto& [name, cycles] = facts.bounds[i];
      facts.gap_measured = cycles >= kCloseBound * facts.bounds.front().cycles &&
                           (name == LoopFacts::kOwnIssue || watched_as(times, name));
      if (facts.gap_measured) facts.gap_bound = i;
    }
  }

  // Whether an instruction of the chain issued in that time, or waited for another.
  bool is_on(const Recurrence& recurrence, const LoopTimes::Spent& spent) const {
    if (!recurrence.chain.contains(spent.held)) return false;
    if (!spent.cause) return true;
    const InstId awaited = awaited_by(run_, producers_, spent.held, {*spent.cause, spent.awaited});
    return awaited.valid() ? recurrence.chain.contains(awaited) : spent.cause == Stall::Dependency;
  }

  // The share of the time on the chain that its bound does not cover, as when its loads miss.
  double beyond_bound(const Recurrence& recurrence, const LoopTimes& times,
                      double iterations) const {
    double cycles = 0;
    for (const LoopTimes::Spent& spent : times.spent)
      cycles += is_on(recurrence, spent) ? double(spent.cycles) / iterations : 0;
    return cycles > recurrence.cycles ? 1 - recurrence.cycles / cycles : 0;
  }

  void find_waits(const LoopTimes& times, double iterations, const Recurrence& recurrence,
                  LoopFacts& facts) const {
    const bool recurs = facts.bounds[facts.gap_bound].name == LoopFacts::kRecurrence;
    const double of_chain = recurs ? beyond_bound(recurrence, times, iterations) : 1;
    const std::optional<size_t> watched = watched_as(times, facts.bounds[facts.gap_bound].name);
    struct Sum {
      LoopFacts::Wait wait;
      std::map<InstId, int64_t> awaited;
    };
    std::map<std::pair<std::string, std::string>, Sum> sums;
    for (const LoopTimes::Spent& spent : times.spent) {
      LoopFacts::Wait wait = {spent.cause ? name_of(*spent.cause) : "issue"};
      InstId awaited;
      if (spent.cause) {
        awaited = awaited_by(run_, producers_, spent.held, {*spent.cause, spent.awaited});
        if (!awaited.valid() && (spent.cause == Stall::Unit || spent.cause == Stall::MemoryQueue))
          wait.unit = units_of(run_, spent.held);
      }
      const std::string what = awaited.valid() ? site_of(code_, awaited).name : wait.unit;
      Sum& sum = sums.try_emplace({wait.stall, what}, Sum{wait}).first->second;
      sum.wait.cycles += double(spent.cycles) / iterations;
      if (awaited.valid()) sum.awaited[awaited] += spent.cycles;
      // Where a resource sets the bound, a wave that waits for its turn does not leave it idle.
      const bool counts = spent.cause && (facts.gap_measured || spent.cause != Stall::NotSelected);
      const double weight = is_on(recurrence, spent) ? of_chain : 1;
      sum.wait.gap += watched ? spent.idle[*watched] : weight * double(counts ? spent.cycles : 0);
    }
    double weights = 0;
    for (auto& [key, sum] : sums) {
      if (sum.wait.cycles <= 0) continue;
      weights += sum.wait.gap = std::max(sum.wait.gap, 0.0);
      if (!sum.awaited.empty()) {
        const auto longest =
            std::ranges::max_element(sum.awaited, {}, [](const auto& it) { return it.second; });
        sum.wait.awaited = site_of(code_, longest->first);
        sum.wait.others = static_cast<int>(sum.awaited.size()) - 1;
      }
      facts.waits.push_back(std::move(sum.wait));
    }
    for (LoopFacts::Wait& wait : facts.waits) wait.gap *= weights > 0 ? facts.gap() / weights : 0;
    std::ranges::stable_sort(facts.waits, std::greater(), &LoopFacts::Wait::gap);
  }

  const ExplainedRun& run_;
  const Kernel& code_;
  const Target& target_;
  const BoundSlice& bound_;
  const Cfg cfg_;
  const DecodedProgram decoded_;
  const IndexVector<InstId, InstId> producers_;
  const IndexVector<InstId, BlockId> input_blocks_;
  MemoryTally all_accesses_;
};

}  // namespace

std::vector<LoopFacts> find_loops(const ExplainedRun& run) {
  const LoopReader reader(run);
  const Cfg cfg(run.program().code);
  std::vector<std::pair<int64_t, LoopId>> hot;
  for (const LoopId id : cfg.loops().ids()) {
    const LoopTimes& times = run.loops().loops[id];
    if (double(times.own_cycles) >= kHotLoop * double(run.simulation().wave_cycles) &&
        std::min({times.simd_cycles, times.core_cycles,
                  run.loops().visits[cfg.loops()[id].header]}) > 0) {
      hot.emplace_back(-times.own_cycles, id);
    }
  }
  std::ranges::sort(hot);
  std::vector<LoopFacts> loops;
  loops.reserve(hot.size());
  for (const auto& [cycles, id] : hot) loops.push_back(reader.read(id));
  return loops;
}

}  // namespace bench_sched
