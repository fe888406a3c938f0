#include "reports/explain/facts.h"

#include <absl/strings/str_join.h>

#include <cmath>
#include <map>

#include "reports/explain/difference.h"
#include "reports/results/ties.h"

namespace bench_sched {
namespace {

template <typename T>
absl::Span<const T> stored_part(const std::vector<T>& items) {
  constexpr size_t kLongestList = 100;
  return absl::MakeSpan(items).subspan(0, kLongestList);
}

class Facts {
 public:
  void begin(const char* run) { run_ = run; }

  void add(const char* section, const std::string& name, const Cell& value,
           const std::string& detail = "") {
    add(section, Site{name}, value, detail);
  }

  void add(const char* section, const Site& site, const Cell& value,
           const std::string& detail = "") {
    const auto text = [](const std::string& words) { return words.empty() ? Cell() : words; };
    table_.rows.push_back({run_, section, site.name, value,
                           site.line > 0 ? int64_t{site.line} : Cell(), text(site.source),
                           text(detail)});
  }

  void add(const Explanation& run) {
    add("cause", run.cause.key, {}, run.cause.text);
    if (!run.advice.empty()) add("advice", run.cause.key, {}, run.advice);
    const Table result = result_table({run.result}, /*timings=*/false);
    for (size_t i = 0; i < result.header.size(); ++i)
      add("result", result.header[i], result.rows[0][i]);
    add("cap", "register_cap", run.result.register_cap, run.cap_source);
    add("next_step", run.next_step);
    add("last_step", run.last_step);
    if (run.cycles_without_spills) add("without_spills", "cycles", *run.cycles_without_spills);
    if (run.cycles_without_passes) add("without_passes", "cycles", *run.cycles_without_passes);
    for (const auto& note : run.notes) add("pass", note.site, int64_t{note.changed}, note.text);
    for (const Site& site : run.fallbacks) add("fallback", site, {});
    for (const std::string& step : run.search) add("search", "step", {}, step);
    for (const auto& [name, busy] : run.resources) add("resource", name, busy);
    if (!run.live.empty()) add("peak", run.peak, run.result.peak_live);
    for (const auto& [writer, words] : run.live) add("live", writer, int64_t{words});
    for (const auto& cost : stored_part(run.costs))
      add("cost", cost.site, cost.share, wait_text(cost));
    for (const auto& [source, share, stall] : stored_part(run.source_costs)) {
      add("source_cost", Site{.name = stall, .source = source}, share);
    }
    for (const LoopFacts& loop : run.loops) add(loop);
    add(run.memory);
    for (const auto& block : stored_part(run.spills)) {
      add("spills", block.first, block.executed(),
          absl::StrCat(block.stores, " stored, ", block.loads, " reloaded"));
    }
  }

  void add(const Difference& difference) {
    std::map<std::string, int64_t> kinds;
    for (const auto& [cause, cycles, evidence, kind, tie] : difference.parts) {
      add("part", cause.key, cycles, absl::StrCat(cause.text, "; ", evidence));
      kinds[kind] += cycles;
    }
    for (const auto& [kind, cycles] : kinds) add("kind", kind, cycles);
    if (const auto& undoing = difference.undoing) {
      std::vector<Difference::Undone> moves = undoing->moves;
      if (undoing->between_blocks) moves.push_back(*undoing->between_blocks);
      for (const Difference::Undone& move : moves) {
        add("undone", move.shifts.back().site, move.cycles,
            absl::StrCat(shifts_text(move), "; ", move.effect));
      }
      add("remainder", "other_moves", undoing->other_moves);
      add("remainder", "other_causes", undoing->other_causes);
      add("remainder", "unexplained", undoing->unexplained);
    }
    if (difference.vendor_result) add("as_it_stands", "cycles", difference.vendor_result->cycles);
    add("instructions", "shared", difference.shared_instructions);
    add("instructions", "moved", difference.moved);
    add("instructions", "changed_block", difference.changed_block);
    add("instructions", "only_a", difference.own_instructions[0]);
    add("instructions", "only_b", difference.own_instructions[1]);
    for (const Difference::Move& move : stored_part(difference.moves)) {
      add("move", move.site, int64_t{move.position[1]} - move.position[0],
          absl::StrCat("to first use ", absl::StrJoin(move.distance, " -> ")));
    }
  }

  const Table& table() const { return table_; }

 private:
  // Each row has the loop's line, by which it is known.
  void add(const LoopFacts& loop) {
    const auto named = [&](const std::string& name) {
      return Site{name, loop.first.line, loop.first.source};
    };
    add("loop", named("cycles"), loop.cycles);
    add("loop", named("gap"), loop.gap(), loop.bounds[loop.gap_bound].name);
    add("loop", named("trips"), loop.trips);
    add("loop", named("instructions"), loop.instructions);
    add("loop", named("waves"), loop.waves);
    add("loop", named("share"), loop.share);
    for (const LoopFacts::Bound& bound : loop.bounds) add("bound", named(bound.name), bound.cycles);
    for (const auto& wait : stored_part(loop.waits))
      add("wait", named(wait.stall), wait.cycles, wait_text(wait));
    for (const auto& wait : stored_part(loop.waits))
      add("gap", named(wait.stall), wait.gap, wait_text(wait));
  }

  void add(const MemoryFacts& memory) {
    const auto add_traffic = [&](const char* section, Site site,
                                 const MemoryFacts::Traffic& traffic) {
      const std::string instruction = site.name;
      const auto put = [&](std::string name, double value) {
        site.name = std::move(name);
        add(section, site, value, instruction);
      };
      put("bytes", std::round(traffic.bytes));
      for (size_t i = 0; i < traffic.reads.size(); ++i) {
        const std::optional<double> hits = traffic.reads[i].hit_rate();
        if (!hits) continue;
        put(memory.levels[i] + " bytes", std::round(traffic.reads[i].asked));
        put(memory.levels[i] + " hit_rate", *hits);
      }
      if (traffic.dram_bytes >= 1) put("DRAM bytes", std::round(traffic.dram_bytes));
      if (traffic.ways()) put("bank_ways", *traffic.ways());
    };
    add_traffic("memory", {}, memory.total);
    for (const auto& access : stored_part(memory.accesses))
      add_traffic("access", access.site, access.traffic);
  }

  void add(const char* section, const std::optional<Explanation::Step>& step) {
    if (!step) return;
    add(section, "registers", int64_t{step->footprint.registers});
    add(section, "uniform_registers", int64_t{step->footprint.uniform_registers});
    add(section, "shared", step->footprint.shared_bytes);
    add(section, "waves", int64_t{step->waves});
    add(section, "cycles", step->cycles);
  }

  const char* run_ = "A";
  Table table_ = {{"run", "section", "name", "value", "line", "source", "detail"}};
};

}  // namespace

Table fact_table(const Explanation& explanation) {
  Facts facts;
  facts.add(explanation);
  return facts.table();
}

Table fact_table(const Explanation& a, const Explanation& b, const Difference& difference) {
  Facts facts;
  facts.begin("B-A");
  facts.add(difference);
  facts.add("tie", "cycles", int64_t{is_tie(a.result, b.result)});
  for (const Explanation* run : {&a, &b}) {
    facts.begin(run == &a ? "A" : "B");
    facts.add(*run);
  }
  return facts.table();
}

}  // namespace bench_sched
