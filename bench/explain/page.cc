#include "bench/explain/page.h"

#include <algorithm>
#include <map>

#include "bench/explain/pairing.h"
#include "ir/text/text.h"
#include "reports/explain/difference.h"
#include "reports/web/web_page.h"

namespace bench_sched {
namespace {

// The line that a report names. Spill code has no place of its own, so the most awaited is taken.
int line_at(const ExplainedRun& run, const PageListing& listing, const std::optional<Site>& site) {
  InstId found;
  if (!site) return -1;
  for (const InstId id : listing.lines()) {
    if (run.program().code[id].line != site->line) continue;
    const Site its = site_of(run.program().code, id);
    if (its.number != site->number || its.name != site->name) continue;
    if (!found.valid() || run.costs()[id].caused > run.costs()[found].caused) found = id;
  }
  return listing.line_of(found);
}

nlohmann::json hot_loop(const LoopFacts& loop, const ExplainedRun& run,
                        const PageListing& listing) {
  nlohmann::json bounds = nlohmann::json::array();
  for (const auto& [name, cycles] : loop.bounds) {
    bounds.push_back({{"name", name}, {"cycles", cycles}});
    if (name == LoopFacts::kRecurrence)
      bounds.back()["through"] = line_at(run, listing, loop.recurrence);
  }
  nlohmann::json waits = nlohmann::json::array();
  for (const LoopFacts::Wait& wait : loop.waits) {
    waits.push_back({{"stall", wait.stall},
                     {"unit", wait.unit},
                     {"awaited", line_at(run, listing, wait.awaited)},
                     {"others", wait.others},
                     {"cycles", wait.cycles},
                     {"gap", wait.gap}});
  }
  return {{"share", loop.share},         {"trips", loop.trips},
          {"cycles", loop.cycles},       {"instructions", loop.instructions},
          {"waves", loop.waves},         {"gapMeasured", loop.gap_measured},
          {"bounds", std::move(bounds)}, {"waits", std::move(waits)}};
}

// In the order of Cfg::loops().
nlohmann::json page_loops(const ExplainedRun& run, const PageListing& listing) {
  nlohmann::json loops = nlohmann::json::array();
  for (const Loop& loop : listing.cfg().loops()) {
    loops.push_back(
        {{"first", listing.first_line(loop.first)}, {"end", listing.first_line(loop.last + 1)}});
    const auto hot = std::ranges::find(run.hot_loops(), loop.header, &LoopFacts::header);
    if (hot != run.hot_loops().end()) loops.back()["hot"] = hot_loop(*hot, run, listing);
  }
  return loops;
}

void add_traffic(const MemoryFacts& memory, const PageListing& listing, nlohmann::json& lines) {
  for (const auto& [inst, site, traffic] : memory.accesses) {
    if (listing.line_of(inst) < 0) continue;
    nlohmann::json& its = lines[listing.line_of(inst)]["traffic"];
    its = {
        {"bytes", traffic.bytes}, {"dram", traffic.dram_bytes}, {"hits", nlohmann::json::array()}};
    if (const std::optional<double> ways = traffic.ways()) its["ways"] = *ways;
    for (size_t level = 0; level < traffic.reads.size(); ++level) {
      if (const std::optional<double> rate = traffic.reads[level].hit_rate())
        its["hits"].push_back({{"level", memory.levels[level]}, {"rate", *rate}});
    }
  }
}

nlohmann::json page_undoing(const Difference::Undoing& undoing, const ExplainedRun& slower) {
  const PageListing listing(slower.program());
  nlohmann::json moves = nlohmann::json::array();
  for (const Difference::Undone& move : undoing.moves) {
    nlohmann::json shifts = nlohmann::json::array();
    for (const Difference::Shift& shift : move.shifts) {
      std::vector<int> lines;
      for (const InstId id : shift.instructions) {
        if (listing.line_of(id) >= 0) lines.push_back(listing.line_of(id));
      }
      shifts.push_back({{"name", shift.site.name}, {"places", shift.places}, {"lines", lines}});
    }
    moves.push_back({{"cycles", move.cycles},
                     {"tie", move.tie},
                     {"effect", move.effect},
                     {"shifts", std::move(shifts)}});
  }
  return {{"slower", undoing.slower},
          {"moves", std::move(moves)},
          {"otherMoves", undoing.other_moves},
          {"otherCauses", undoing.other_causes},
          {"unexplained", undoing.unexplained}};
}

// Each line's place in the text form of its kernel; -1 for what the allocator added. An
// instruction that is computed again has the place of its original.
std::vector<int64_t> line_positions(const nlohmann::json& run) {
  std::vector<int64_t> positions;
  const auto lines = run.find("lines");
  if (lines == run.end() || !lines->is_array()) fail("a page's run has no instructions");
  for (const nlohmann::json& line : *lines) {
    const auto position = line.find("position");
    const bool has_one = position != line.end() && position->is_number_integer();
    positions.push_back(has_one ? position->get<int64_t>() : -1);
  }
  return positions;
}

Kernel kernel_of_run(const nlohmann::json& run) {
  std::vector<ImportedKernel> kernels =
      value_or_fail(read_text(run.at("kernel").get_ref<const std::string&>(), "a page's kernel"));
  if (kernels.size() != 1) fail("a page's run has ", kernels.size(), " kernels");
  return value_or_fail(std::move(kernels.front().kernel));
}

}  // namespace

nlohmann::json page_run(const ExplainedRun& run, const Explanation& facts, nlohmann::json row,
                        const std::filesystem::path& input) {
  const PageListing listing(run.program());
  const Target& target = *run.profiled().target;
  nlohmann::json data = page_lines(run, listing, input);
  data["row"] = std::move(row);
  data["path"] = input.string();
  data["kernel"] = to_text(*run.profiled().kernel);
  data["waveCycles"] = std::max<int64_t>(run.simulation().wave_cycles, 1);
  data["simds"] = target.simds;
  data["cap"] = run.result().register_cap;
  data["steps"] = occupancy_steps(target, run.footprint());
  data["cause"] = {{"key", facts.cause.key}, {"text", facts.cause.text}, {"advice", facts.advice}};
  data["resources"] = nlohmann::json::array();
  for (const auto& [name, busy] : facts.resources)
    data["resources"].push_back({{"name", name}, {"busy", busy}});
  data["report"] = render(facts, Format::Table);
  data["loops"] = page_loops(run, listing);
  data["memory"] = levels_text(run.memory());
  add_traffic(run.memory(), listing, data["lines"]);
  data["excerpts"] = page_excerpts(run, listing);
  return data;
}

nlohmann::json page_partners(const nlohmann::json& a, const nlohmann::json& b) {
  // A kernel that is read from its text numbers its instructions by their places in it.
  std::optional<InstructionPairing> pairing;
  if (a.at("kernel") != b.at("kernel")) {
    const Kernel first = kernel_of_run(a);
    pairing = pair_instructions(first, kernel_of_run(b));
  }
  std::multimap<int64_t, int64_t> line_in_b;
  int64_t next = 0;
  for (const int64_t position : line_positions(b)) line_in_b.emplace(position, next++);
  line_in_b.erase(-1);

  std::vector<int64_t> partners;
  for (int64_t position : line_positions(a)) {
    if (pairing) {
      const bool known = position >= 0 && position < std::ssize(pairing->in_b);
      const InstId partner = known ? pairing->in_b[InstId(position)] : InstId();
      position = partner.valid() ? int64_t{partner.index} : -1;
    }
    const auto [found, end] = line_in_b.equal_range(position);
    partners.push_back(found != end ? line_in_b.extract(found).mapped() : -1);
  }
  return partners;
}

nlohmann::json page_difference(const Difference& difference, const ExplainedRun& a,
                               const ExplainedRun& b) {
  nlohmann::json data = {{"verdict", verdict_text(difference, a.result(), b.result())},
                         {"reasons", nlohmann::json::array()}};
  for (const Difference::Part& part : difference.parts) {
    data["reasons"].push_back({{"kind", part.kind},
                               {"key", part.cause.key},
                               {"text", part.cause.text},
                               {"cycles", part.cycles},
                               {"tie", part.tie},
                               {"evidence", part.evidence}});
  }
  if (const auto& undoing = difference.undoing)
    data["undoing"] = page_undoing(*undoing, undoing->slower == 0 ? a : b);
  if (difference.vendor_result) data["vendorCycles"] = difference.vendor_result->cycles;
  return data;
}

}  // namespace bench_sched
