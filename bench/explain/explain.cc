#include "bench/explain/explain.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "bench/explain/experiments.h"
#include "bench/explain/loops.h"
#include "codegen/regalloc/live_ranges.h"
#include "ir/async.h"
#include "ir/text/text.h"
#include "pipeline/compile_schedule.h"
#include "pipeline/unknown_opcodes.h"
#include "sim/observers/timeline.h"
#include "sim/trace/trace_cache.h"
#include "targets/payload.h"

namespace bench_sched {
namespace {

using absl::StrCat;

// A resource that is busy for this share of the cycles sets the pace.
constexpr double kSaturated = 0.8;
// Something is a cause if its removal saves this share of the cycles.
constexpr double kWorthNaming = 0.1;
constexpr int64_t kTimelineInstructions = 50'000;

double busy_share(const Simulation& simulation, const ResourceUse& use) {
  return std::min(1.0, use.cycles / double(simulation.cycles));
}

// Drain stalls mostly reflect the stalls of the group's other waves, so they are named last.
Stall main_stall(const Simulation& simulation) {
  PerStall<int64_t> stalls = simulation.stalls;
  stalls[Stall::NotSelected] = 0;
  const int64_t drain = std::exchange(stalls[Stall::Drain], 0);
  const int64_t* longest = std::ranges::max_element(stalls);
  if (*longest < drain && *longest < kWorthNaming * simulation.wave_cycles) return Stall::Drain;
  return static_cast<Stall>(longest - stalls.begin());
}

void find_peak(const ExplainedRun& explained, Explanation& facts) {
  const Kernel& kernel = explained.kernel();
  const Cfg cfg(kernel);
  const codegen::LiveRanges ranges(kernel, cfg);
  std::vector<int> live(ranges.size() + 1);
  for (const ValueId value : ranges.values()) {
    if (kernel[value].file != RegFile::Vector) continue;
    for (const auto [begin, end] : ranges[value].segments()) {
      ++live[begin];
      --live[end];
    }
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  const codegen::Point peak = std::ranges::max_element(live) - live.begin();

  bool reached = false;
  for (const BlockId block : cfg.order()) {
    for (const InstId id : kernel[block].instructions) {
      if (!reached && kernel[id].opcode != Opcode::Phi && ranges.point_after(id) >= peak) {
        reached = true;
        facts.peak = site_of(kernel, id);
        facts.peak_trips = explained.profiled().profile.visits[block];
      }
      int words = 0;
      for_each_def(kernel[id], [&](ValueId value) {
        words += kernel[value].file == RegFile::Vector && ranges[value].covers(peak);
      });
      if (words > 0) facts.live.push_back({site_of(kernel, id), words});
    }
  }
  std::ranges::stable_sort(facts.live, std::greater(), &Explanation::LiveValues::words);
}

std::vector<Explanation::Cost> find_costs(const ExplainedRun& explained) {
  const Kernel& code = explained.program().code;
  const IndexVector<InstId, InstId> producers = find_producers(code);
  std::vector<Explanation::Cost> costs;
  for (const InstId id : code.instructions.ids()) {
    const InstructionCost& spent = explained.costs()[id];
    const int64_t waited = spent.waited;
    const Wait& longest = spent.longest;
    if (waited == 0) continue;
    Explanation::Cost cost = {site_of(code, id),
                              double(waited) / double(explained.simulation().wave_cycles),
                              double(waited) / double(spent.issues), name_of(longest.cause)};
    const InstId awaited = awaited_by(explained, producers, id, longest);
    if (awaited.valid()) cost.awaited = site_of(code, awaited);
    if (longest.cause == Stall::Unit) cost.detail = units_of(explained, id);
    costs.push_back(std::move(cost));
  }
  std::ranges::stable_sort(costs, std::greater(), &Explanation::Cost::share);
  return costs;
}

// An instruction's whole share goes to its longest stall.
std::vector<Explanation::SourceCost> sum_by_source(const std::vector<Explanation::Cost>& costs) {
  std::map<std::string, std::map<std::string, double>> shares;
  for (const Explanation::Cost& cost : costs) {
    if (!cost.site.source.empty()) shares[cost.site.source][cost.stall] += cost.share;
  }
  std::vector<Explanation::SourceCost> lines;
  for (const auto& [source, stalls] : shares) {
    const auto longest =
        std::ranges::max_element(stalls, {}, [](const auto& stall) { return stall.second; });
    lines.push_back({source, 0, longest->first});
    for (const auto& [stall, share] : stalls) lines.back().share += share;
  }
  std::ranges::stable_sort(lines, std::greater(), &Explanation::SourceCost::share);
  return lines;
}

std::vector<Explanation::Spills> find_spills(const ProfiledKernel& profiled, const Kernel& code) {
  std::vector<Explanation::Spills> blocks;
  for (const BlockId block : code.blocks.ids()) {
    Explanation::Spills spills = {.trips = profiled.profile.visits[block]};
    InstId first;  // In the input, whose instructions have the lowest numbers.
    for (const InstId id : code[block].instructions) {
      const Instruction& inst = code[id];
      first = std::min(first, id);
      if (inst.opcode != Opcode::Spill && inst.opcode != Opcode::Fill) continue;
      (inst.opcode == Opcode::Spill ? spills.stores : spills.loads) +=
          inst.accesses.front().size / sizeof(uint32_t);
    }
    if (spills.stores + spills.loads == 0) continue;
    spills.first = site_of(code, first);
    blocks.push_back(std::move(spills));
  }
  std::ranges::stable_sort(blocks, std::greater(), &Explanation::Spills::executed);
  return blocks;
}

std::string source_text(const Kernel& code, SourceLine at) {
  const bool known = at.line > 0 && at.file < code.source_files.size();
  return known ? FileLoc{std::string(code.source_files[at.file]), static_cast<int>(at.line)}.text()
               : "";
}

std::vector<Explanation::Note> find_notes(const ProfiledKernel& profiled) {
  std::vector<Explanation::Note> all;
  for (const auto& [key, notes, changed] : profiled.pass_reports) {
    for (const PassNote& note : notes) {
      const Site site = {std::string(choice_name(key)), note.line,
                         source_text(*profiled.kernel, note.source_line)};
      all.push_back({site, note.changed, note.text});
    }
  }
  return all;
}

// Advice for the causes that no schedule removes, where the rest of the report suggests no remedy.
std::string advise(const ExplainedRun& explained, const Cause& cause) {
  const ProfiledKernel& profiled = explained.profiled();
  if (cause.key == name_of(Stall::Bank)) {
    return "Sources of one instruction lie in one bank. An order that keeps a source in the same "
           "place from one instruction to the next lets the target reuse it, where it can.";
  }
  if (cause.key == name_of(Stall::Fetch)) {
    return StrCat("The code has ", with_commas(explained.result().instructions),
                  " instructions. Less unrolling, or less spill code, makes it smaller.");
  }
  if (cause.key == name_of(Stall::Dispatch)) {
    return StrCat("Each wave starts with a payload of ",
                  payload_registers(*profiled.target, *profiled.kernel),
                  " registers. Fewer inputs make it smaller, and so does --pass=pull-constants.");
  }
  return "";
}

}  // namespace

std::optional<size_t> find_bottleneck(const Simulation& simulation) {
  // A queue is also full when what it feeds is saturated, so it is the last to be blamed.
  const auto rank = [&](const ResourceUse& use) {
    return std::tuple(busy_share(simulation, use) >= kSaturated, !use.is_queue, use.cycles);
  };
  const auto busiest = std::ranges::max_element(simulation.uses, {}, rank);
  if (busy_share(simulation, *busiest) < kSaturated) return std::nullopt;
  return busiest - simulation.uses.begin();
}

const char* describe(Stall stall) {
  constexpr PerStall<const char*> kAwaited = {
      {"results of arithmetic", "results from memory", "shared memory and shuffles", "images",
       "spill code", "other waves at barriers", "taken branches", "busy execution units",
       "room in the memory queue", "a turn to issue", "groups to begin and end", "register banks",
       "the instruction cache", "payloads"}};
  static_assert(kAwaited.end()[-1] != nullptr, "every stall needs its words");
  return kAwaited[stall];
}

Site site_of(const Kernel& code, InstId id) {
  const Instruction& inst = code[id];
  Site site = {inst.spelling.empty() ? info(inst.opcode).name : inst.spelling, inst.line,
               source_text(code, inst.source_line)};
  if (inst.origin != Instruction::kNoOrigin) site.number = inst.origin;
  site.fallback = info(inst.opcode).timing == TimingClass::Fallback;
  return site;
}

IndexVector<InstId, InstId> find_producers(const Kernel& code) {
  IndexVector<InstId, InstId> producers(code.instructions.size());
  for (const Block& block : code.blocks) {
    std::map<std::pair<RegFile, uint32_t>, size_t> written_at;
    const auto register_of = [&](ValueId value) {
      return std::pair(code[value].file, code[value].constraint.unit);
    };
    for (size_t i = 0; i < block.instructions.size(); ++i) {
      const InstId id = block.instructions[i];
      std::optional<size_t> last;
      for_each_use(code[id], [&](ValueId value) {
        const auto found = written_at.find(register_of(value));
        if (found != written_at.end()) last = std::max(last.value_or(0), found->second);
      });
      if (last) producers[id] = block.instructions[*last];
      for_each_def(code[id], [&](ValueId value) { written_at[register_of(value)] = i; });
    }
  }
  return producers;
}

InstId awaited_by(const ExplainedRun& run, const IndexVector<InstId, InstId>& producers,
                  InstId held, const Wait& wait) {
  const Kernel& code = run.program().code;
  const InstId producer = producers[held];
  const bool counted = !wait.awaited.valid() && wait.cause == Stall::Dependency &&
                       producer.valid() &&
                       !run.profiled().target->timing(code, code[producer]).variable;
  return counted ? producer : wait.awaited;
}

std::string units_of(const ExplainedRun& run, InstId id) {
  const Kernel& code = run.program().code;
  const Target& target = *run.profiled().target;
  return absl::StrJoin(target.timing(code, code[id]).units, "+",
                       [&](std::string* text, int unit) { *text += target.units[unit].name; });
}

std::string title_of(const Result& result) {
  const std::string variant = join_words({result.variant, result.swept});
  return StrCat(result.kernel, variant.empty() ? "" : StrCat(" (", variant, ")"), " on ",
                result.target, ", scheduled by ", result.scheduler);
}

absl::StatusOr<Timeline> make_timeline(const ProfiledKernel& profiled, const Program& program,
                                       std::string title, int64_t limit) {
  ASSIGN_OR_RETURN(const History history, record_history(profiled.profile, program, limit));
  Timeline timeline = {.title = std::move(title), .cut_at = history.cut_at};
  IndexVector<InstId, std::optional<size_t>> listed(program.code.instructions.size());
  const auto list = [&](InstId id) {
    if (!listed[id]) {
      listed[id] = timeline.instructions.size();
      const Site site = site_of(program.code, id);
      timeline.instructions.push_back({site.name, to_text(program.code, id), site.line});
    }
    return listed[id];
  };
  for (const auto& [slot, group, activities] : history.waves) {
    Timeline::Wave wave = {slot % profiled.target->simds, slot, group};
    for (const Activity& activity : activities) {
      Timeline::Span span = {activity.start, activity.cycles};
      if (activity.stall) span.stall = static_cast<size_t>(*activity.stall);
      if (activity.inst.valid()) span.instruction = list(activity.inst);
      wave.spans.push_back(span);
    }
    timeline.waves.push_back(std::move(wave));
  }
  return timeline;
}

ExplainedRun::ExplainedRun(const Outcome& outcome, Fidelity fidelity)
    : outcome_(outcome),
      fidelity_(fidelity),
      traces_(std::make_shared<TraceCache>()),
      profile_(profiled().profile),
      kernel_(scheduled_kernel(*profiled().kernel, scheduled().schedule)),
      program_(value_or_fail(
          compile_schedule(profiled(), outcome.scheduled.schedule, outcome.scheduled.post_ra))) {
  profile_.traces = traces_;
  for (const InstId id : profiled().kernel->instructions.ids()) originals_.push_back(id);
  for (const CodeMove& move : scheduled().schedule.moves) {
    if (move.is_copy()) originals_.push_back(original_of(move.inst));
  }
  const Target& target = *profiled().target;
  const Cfg cfg(program_.code);
  LoopProfiler profiler(program_.code, cfg, target, profile_.visits,
                        occupancy(target, footprint()).groups * profile_.bound->waves_per_group());
  simulation_ = value_or_fail(simulate(
      profile_, program_, {.fidelity = fidelity, .observer = &profiler, .latency = false}));
  costs_ = profiler.costs();
  tallies_ = profiler.tallies();
  loops_ = profiler.finish();
  hot_loops_ = find_loops(*this);
  memory_ = find_memory(*this);
}

std::string ExplainedRun::cap_source() const {
  const int64_t cap = result().register_cap;
  const Target& target = *profiled().target;
  if (cap < profiled().register_cap) return "the scheduler";
  if (profiled().max_registers == cap) return "--max-registers or the suite";
  if (most_requested_registers(*profiled().kernel) == cap) return "the kernel's setmaxnreg";
  if (!profiled().max_registers && profiled().kernel->declared.max_registers == cap) {
    return "the kernel's declared limit";
  }
  const int aside = payload_reserved_registers(target, *profiled().kernel);
  if (aside > 0 && cap + aside == target.max_registers()) {
    return StrCat("the target, less ", aside, " for the payload and uniform values");
  }
  const bool accumulates =
      std::ranges::count(profiled().kernel->values, RegFile::Accumulator, &Value::file) > 0;
  const int most = group_register_limit(target, 1);
  if (cap >= (accumulates ? most : std::min(most, target.max_registers()))) return "the target";
  const int64_t threads = footprint().threads;
  if (cap >= group_register_limit(target, threads)) {
    return StrCat("the group's size, since ", threads, " threads must fit");
  }
  return "the kernel's launch bounds";
}

Cause ExplainedRun::find_cause(const Explanation& facts) const {
  const auto saving = [&](int64_t cycles) {
    return 1 - double(cycles) / double(simulation_.cycles);
  };
  const double of_spills = saving(facts.cycles_without_spills.value_or(simulation_.cycles));
  const Explanation::Step* best = facts.next_step ? &*facts.next_step : nullptr;
  if (facts.last_step && facts.last_step->cycles < best->cycles) best = &*facts.last_step;
  const double of_waves = best != nullptr ? saving(best->cycles) : 0;

  if (of_spills >= std::max(kWorthNaming, of_waves)) {
    return {"spills", StrCat("without them, the same order and waves take ", share_text(of_spills),
                             " fewer cycles")};
  }
  if (const std::optional<size_t> bottleneck = find_bottleneck(simulation_)) {
    const ResourceUse& use = simulation_.uses[*bottleneck];
    // The dispatcher is the one resource whose work no schedule changes.
    return {use.name == "dispatcher" ? name_of(Stall::Dispatch) : "resource",
            StrCat("the ", use.name, " is busy for ", share_text(busy_share(simulation_, use)),
                   " of the cycles, and the stalls follow from that")};
  }
  const Stall longest = main_stall(simulation_);
  const std::string waiting =
      StrCat("wait for ", describe(longest), " ",
             share_text(double(simulation_.stalls[longest]) / double(simulation_.wave_cycles)),
             " of their time");
  if (best != nullptr && of_waves >= kWorthNaming) {
    return {"waves", StrCat("a core has only ", result().waves, ", limited by ",
                            result().limited_by, ", and they ", waiting, ". With ", best->waves,
                            ", the same code takes ", share_text(of_waves), " fewer cycles")};
  }
  const auto groups = static_cast<int64_t>(profiled().launch.grid.count());
  const int64_t room = int64_t{simulation_.occupancy.groups} * profiled().target->cores;
  if (2 * groups <= room) {
    return {"launch", StrCat("the grid fills only ", groups, " of the chip's ", room,
                             " places for groups, and its waves ", waiting)};
  }
  return {name_of(longest),
          StrCat("waves ", waiting, ". No resource is saturated, and ",
                 best != nullptr ? "more waves gain little" : "no more waves fit")};
}

Explanation ExplainedRun::explain() const {
  const Target& target = *profiled().target;
  Explanation facts = {.result = result(), .footprint = footprint(), .cap_source = cap_source()};
  facts.loops = hot_loops_;
  facts.memory = memory_;
  Experimenter experimenter(*this);
  const auto try_step = [&](const Footprint& cut) {
    const Simulation run = experimenter.run({.footprint = cut});
    return Explanation::Step{cut, run.occupancy.waves, run.cycles};
  };
  if (const std::optional<Footprint> next = next_step(target, facts.footprint)) {
    facts.next_step = try_step(*next);
    std::optional<Footprint> last;
    for (auto cut = next_step(target, *next); cut; cut = next_step(target, *cut)) last = cut;
    if (last) facts.last_step = try_step(*last);
  }
  facts.spills = find_spills(profiled(), program_.code);
  if (spills()) facts.cycles_without_spills = experimenter.run({.spills = false}).cycles;
  for (const ResourceUse& use : simulation_.uses) {
    if (use.cycles > 0) facts.resources.push_back({use.name, busy_share(simulation_, use)});
  }
  std::ranges::stable_sort(facts.resources, std::greater(), &Explanation::Resource::busy);
  find_peak(*this, facts);
  facts.costs = find_costs(*this);
  facts.source_costs = sum_by_source(facts.costs);
  facts.timeline =
      value_or_fail(make_timeline(profiled(), program_, title_of(result()), kTimelineInstructions));
  facts.notes = find_notes(profiled());
  for (const InstId id : find_unknown_opcodes(*profiled().kernel))
    facts.fallbacks.push_back(site_of(*profiled().kernel, id));
  facts.search = outcome_.scheduled.schedule.notes;
  facts.cause = find_cause(facts);
  facts.advice = advise(*this, facts.cause);
  return facts;
}

}  // namespace bench_sched
