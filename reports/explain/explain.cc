#include "reports/explain/explain.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "reports/explain/difference.h"
#include "reports/explain/facts.h"
#include "reports/explain/text.h"
#include "reports/results/ties.h"

namespace bench_sched {
namespace {

using absl::StrAppend;
using absl::StrCat;
using explain_text::first, explain_text::kListed, explain_text::kNamed, explain_text::Lines,
    explain_text::paragraph, explain_text::place_text, explain_text::site_text,
    explain_text::table_text;

constexpr size_t kLoopsShown = 3;
constexpr size_t kNotes = 12;  // Of passes, on the screen.
std::string cycles_text(int64_t cycles, const Result& against) {
  return StrCat(with_commas(cycles), " cycles (", change_text(double(cycles) / against.cycles),
                ")");
}

// The largest of some named shares.
std::string shares_text(std::vector<Explanation::Resource> shares) {
  std::ranges::stable_sort(shares, std::greater(), &Explanation::Resource::busy);
  Lines items;
  for (const auto& [name, share] : first(shares, kNamed)) {
    if (share > 0) items.push_back(StrCat(name, " ", share_text(share)));
  }
  return items.empty() ? "none" : absl::StrJoin(items, ", ");
}

std::string stalls_text(const Result& result) {
  std::vector<Explanation::Resource> shares;
  shares.reserve(std::size(kStallCauses));
  for (size_t i = 0; i < std::size(kStallCauses); ++i)
    shares.push_back({kStallCauses[i], result.stalls[i]});
  return shares_text(std::move(shares));
}

std::string cut_text(const Footprint& from, const Footprint& to) {
  Lines cuts;
  const auto add = [&](int64_t now, int64_t then, string_view what) {
    if (then < now) cuts.push_back(StrCat(then, what, " (", now - then, " fewer)"));
  };
  add(from.registers, to.registers, " registers");
  add(from.uniform_registers, to.uniform_registers, " uniform registers");
  add(from.shared_bytes, to.shared_bytes, " bytes of shared memory");
  return absl::StrJoin(cuts, " and ");
}

std::string occupancy_text(const Explanation& run) {
  std::string text =
      StrCat("Waves on a core: ", run.result.waves, ", limited by ", run.result.limited_by, ".");
  if (!run.next_step) return text + " No cut in registers or shared memory gains more.";
  for (const auto* step : {&run.next_step, &run.last_step}) {
    if (!*step) continue;
    StrAppend(&text, " With ", cut_text(run.footprint, (*step)->footprint), ": ", (*step)->waves,
              " waves, ", cycles_text((*step)->cycles, run.result), ".");
  }
  return text;
}

// The live values by their writers' mnemonics.
std::string pressure_text(const Explanation& run) {
  if (run.live.empty()) return "No vector value is live.";
  struct Kind {
    std::string name;
    int words = 0;
    int first_line = INT32_MAX;
    int last_line = 0;
  };
  std::map<std::string, Kind> by_name;
  for (const auto& [writer, words] : run.live) {
    Kind& kind = by_name.try_emplace(writer.name, Kind{writer.name}).first->second;
    kind.words += words;
    if (writer.line > 0) kind.first_line = std::min(kind.first_line, writer.line);
    kind.last_line = std::max(kind.last_line, writer.line);
  }
  std::vector<Kind> kinds;
  kinds.reserve(by_name.size());
  for (const auto& [name, kind] : by_name) kinds.push_back(kind);
  std::ranges::stable_sort(kinds, std::greater(), &Kind::words);

  Lines items;
  int64_t others = run.result.peak_live;
  for (const Kind& kind : first(kinds, kNamed)) {
    others -= kind.words;
    std::string& item = items.emplace_back(StrCat(kind.words, " from ", kind.name));
    if (kind.first_line == kind.last_line) StrAppend(&item, " (line ", kind.last_line, ")");
    if (kind.first_line < kind.last_line)
      StrAppend(&item, " (lines ", kind.first_line, "-", kind.last_line, ")");
  }
  if (others > 0) items.push_back(StrCat(others, " more"));
  return StrCat(run.result.peak_live, " live at ", site_text(run.peak),
                run.peak_trips == 0 ? ", which the mean wave never runs: " : ": ",
                absl::StrJoin(items, ", "), ".");
}

std::string spills_text(const Explanation& run) {
  const Result& result = run.result;
  if (run.spills.empty()) return "None to memory.";
  std::string text = absl::StrFormat(
      "%d registers stored and %d reloaded in the code; %.0f and %.0f as the mean wave runs it.",
      result.spills, result.fills, result.executed_spills, result.executed_fills);
  if (run.cycles_without_spills) {
    StrAppend(&text, " Without them: ", cycles_text(*run.cycles_without_spills, result), ".");
  }
  return text;
}

std::string spill_table(const Explanation& run) {
  if (run.spills.empty()) return "";
  std::vector<Lines> rows = {{"executed", "trips", "stored", "reloaded", "in the block of"}};
  for (const Explanation::Spills& block : first(run.spills, kNamed)) {
    rows.push_back({with_commas(std::llround(block.executed())),
                    absl::StrFormat("%.1f", block.trips), StrCat(block.stores), StrCat(block.loads),
                    site_text(block.first)});
  }
  return table_text(std::move(rows), {true, true, true, true, false});
}

std::string guesses_text(const Result& result) {
  return StrCat(
      share_text(result.guessed), " of branches and ", share_text(result.guessed_addresses),
      " of addresses; ", share_text(result.coverage), " of the code ran",
      result.unknown_opcodes > 0 ? StrCat("; unknown opcodes: ", result.unknown_opcodes) : "",
      ". Assumed: ", result.assumed.empty() ? "nothing" : result.assumed, ".");
}

std::string fallbacks_text(const Explanation& run) {
  if (run.fallbacks.empty()) return "None.";
  std::map<std::string, Lines> places;
  for (const Site& site : run.fallbacks) places[site.name].push_back(place_text(site));
  Lines items;
  for (const auto& [name, where] : places) {
    items.push_back(
        StrCat(name, " (", absl::StrJoin(first(where, kNotes), "; "),
               where.size() > kNotes ? StrCat("; ", where.size() - kNotes, " more") : "", ")"));
  }
  return StrCat("Unknown, and so timed by the fallback: ", absl::StrJoin(items, ", "), ".");
}

// Empty where only the orders differ.
std::string back_end_text(const Result& a, const Result& b, const Difference& difference) {
  if (const std::optional<Result>& vendors = difference.vendor_result) {
    return paragraph(
        "Back end",
        StrCat("Both have our registers and waits. With the vendor's, the code as it stands takes ",
               with_commas(vendors->cycles), " cycles and ", vendors->registers, " registers."));
  }
  if (a.back_end == b.back_end) return "";
  const bool compiled = a.ptxas_version.empty() != b.ptxas_version.empty();
  return paragraph(
      "Back end",
      StrCat("A: ", a.back_end, "; B: ", b.back_end, ". So they have other ",
             compiled ? "instructions, " : "",
             a.has_vendors_registers() && b.has_vendors_registers() ? "" : "registers and ",
             "waits, not only another order."));
}

std::string passes_text(const Explanation& run) {
  if (run.result.passes.empty()) return "None.";
  std::string text = run.result.passes + ".";
  if (run.cycles_without_passes) {
    StrAppend(&text, " Without: ", cycles_text(*run.cycles_without_passes, run.result), ".");
  }
  return text;
}

// Notes of changes come first, since only kNotes fit on the screen.
std::string notes_text(const Explanation& run) {
  std::vector<Explanation::Note> notes = run.notes;
  std::ranges::stable_partition(notes, &Explanation::Note::changed);
  std::string text;
  for (const auto& note : first(notes, kNotes)) {
    text += paragraph("", StrCat(site_text(note.site), ": ", note.text, "."));
  }
  if (notes.size() > kNotes) {
    text += paragraph("", StrCat("--format=csv has ", notes.size() - kNotes, " more."));
  }
  return text;
}

std::string search_text(const Explanation& run, string_view side = "") {
  const char* const label = run.result.scheduler.starts_with("search") ? "Search" : "Scheduler";
  std::string text;
  for (const std::string& step : run.search)
    text += text.empty() ? paragraph(label, StrCat(side, step, ".")) : paragraph("", step + ".");
  return text;
}

std::string cost_table(const Explanation& run) {
  if (run.costs.empty()) return "";
  std::vector<Lines> rows = {{"share", "cycles", "instruction", "waited for"}};
  for (const Explanation::Cost& cost : first(run.costs, kListed)) {
    rows.push_back({share_text(cost.share), with_commas(std::llround(cost.cycles_per_issue)),
                    site_text(cost.site), wait_text(cost)});
  }
  return "\nCostliest instructions: their share of the waves' time, and cycles before each "
         "issue\n" +
         table_text(std::move(rows), {true, true, false, false});
}

std::string loops_text(const Explanation& run) {
  std::string text;
  for (const LoopFacts& loop : first(run.loops, kLoopsShown)) text += loop_text({&loop});
  return text;
}

std::string loops_text(const Explanation& a, const Explanation& b, const Difference& difference) {
  const auto loop_of = [](const Explanation& run, int index) {
    return index >= 0 ? &run.loops[index] : nullptr;
  };
  std::string text;
  for (const auto& [in_a, in_b] : first(difference.loops, kLoopsShown))
    text += loop_text({loop_of(a, in_a), loop_of(b, in_b)});
  return text;
}

std::string memory_text(const Explanation& run) {
  if (run.memory.accesses.empty()) return "";
  return StrCat("\n", paragraph("Memory", levels_text(run.memory)), access_table(run.memory));
}

std::string source_table(const Explanation& run) {
  if (run.source_costs.empty()) return "";
  std::vector<Lines> rows = {{"share", "line", "main stall"}};
  for (const auto& [source, share, stall] : first(run.source_costs, kListed)) {
    rows.push_back({share_text(share), source, stall});
  }
  return "\nCostliest source lines\n" + table_text(std::move(rows), {true, false, false});
}

std::string figures_table(const Explanation& a, const Explanation& b) {
  std::vector<Lines> rows = {{"", "cycles", "waves", "limited by", "registers", "cap", "executed",
                              "spills run", "fills run"}};
  for (const Explanation* run : {&a, &b}) {
    const Result& result = run->result;
    rows.push_back({run == &a ? "A" : "B", with_commas(result.cycles), StrCat(result.waves),
                    result.limited_by, StrCat(result.registers), StrCat(result.register_cap),
                    with_commas(std::llround(result.executed)),
                    with_commas(std::llround(result.executed_spills)),
                    with_commas(std::llround(result.executed_fills))});
  }
  return table_text(std::move(rows), {false, true, true, false, true, true, true, true, true});
}

}  // namespace

std::string wait_text(const Explanation::Cost& cost) {
  const std::string what = cost.awaited ? site_text(*cost.awaited) : cost.detail;
  return what.empty() ? cost.stall : StrCat(cost.stall, ": ", what);
}

std::string share_text(double share) { return absl::StrFormat("%.1f%%", 100 * share); }

std::string render(const Explanation& explanation, Format format) {
  if (format != Format::Table) return render(fact_table(explanation), format);
  const Result& result = explanation.result;
  return StrCat(
      printable(explanation.timeline.title), ": ", with_commas(result.cycles), " cycles\n",
      paragraph("Cause", StrCat(explanation.cause.key, ": ", explanation.cause.text, ".")),
      explanation.advice.empty() ? "" : paragraph("Advice", explanation.advice), "\n",
      result.passes.empty()
          ? ""
          : paragraph("Passes", passes_text(explanation)) + notes_text(explanation),
      search_text(explanation),
      paragraph("Busiest", StrCat(shares_text(explanation.resources), ". No order can beat ",
                                  cycles_text(result.lower_bound, result), ".")),
      paragraph("Stalls", stalls_text(result) + "."),
      paragraph("Occupancy", occupancy_text(explanation)),
      paragraph("Registers", StrCat(result.registers, ", under a cap of ", result.register_cap,
                                    " from ", explanation.cap_source, ".")),
      paragraph("Pressure", pressure_text(explanation)), paragraph("Guessed", guesses_text(result)),
      explanation.fallbacks.empty() ? "" : paragraph("Fallback", fallbacks_text(explanation)),
      paragraph("Spills", spills_text(explanation)), spill_table(explanation),
      loops_text(explanation), memory_text(explanation), cost_table(explanation),
      source_table(explanation), "\n", timeline_text(explanation.timeline));
}

std::string render(const Explanation& a, const Explanation& b, const Difference& difference,
                   Format format) {
  if (format != Format::Table) return render(fact_table(a, b, difference), format);
  const bool comparable = !a.result.did_other_work() && !b.result.did_other_work();
  std::string text =
      StrCat("A: ", printable(difference.labels[0]), ": ", with_commas(a.result.cycles),
             " cycles\nB: ", printable(difference.labels[1]), ": ",
             comparable ? cycles_text(b.result.cycles, a.result)
                        : with_commas(b.result.cycles) + " cycles",
             "\n");
  text += paragraph("Cause", verdict_text(difference, a.result, b.result));
  text += back_end_text(a.result, b.result, difference);
  if (comparable && !is_tie(a.result, b.result)) {
    text += reasons_text(difference, b.result.cycles - a.result.cycles);
  }
  StrAppend(&text, "\n", figures_table(a, b), "\n");
  const auto both = [&](string_view label,
                        const std::function<std::string(const Explanation&)>& say) {
    const std::string of_a = say(a);
    const std::string of_b = say(b);
    text += of_a == of_b ? paragraph(label, of_a)
                         : paragraph(label, "A: " + of_a) + paragraph("", "B: " + of_b);
  };
  if (!a.notes.empty() || !b.notes.empty()) {
    const bool alike = passes_text(a) == passes_text(b) && notes_text(a) == notes_text(b);
    text += paragraph("Passes", (alike ? "" : "A: ") + passes_text(a)) + notes_text(a);
    if (!alike) text += paragraph("", "B: " + passes_text(b)) + notes_text(b);
  }
  StrAppend(&text, search_text(a, "A: "), search_text(b, "B: "));
  both("Busiest", [](const Explanation& run) { return shares_text(run.resources) + "."; });
  both("Stalls", [](const Explanation& run) { return stalls_text(run.result) + "."; });
  both("Cap", [](const Explanation& run) { return StrCat("From ", run.cap_source, "."); });
  both("Pressure", pressure_text);
  both("Guessed", [](const Explanation& run) { return guesses_text(run.result); });
  if (!a.fallbacks.empty() || !b.fallbacks.empty()) both("Fallback", fallbacks_text);
  text += loops_text(a, b, difference);
  if (!a.memory.accesses.empty() || !b.memory.accesses.empty()) {
    text += "\n";
    both("Memory", [](const Explanation& run) { return levels_text(run.memory); });
    // Single instructions get room only if the memory system may be the cause.
    const Explanation& slower = b.result.cycles > a.result.cycles ? b : a;
    const auto blames_memory = [](const Difference::Part& part) {
      return part.kind == "memory" || part.cause.key == "resource";
    };
    if (std::ranges::any_of(first(difference.parts, 2), blames_memory) &&
        !slower.memory.accesses.empty())
      text += paragraph("", &slower == &a ? "In A:" : "In B:") + access_table(slower.memory);
  }
  return text + moves_text(difference);
}

}  // namespace bench_sched
