#include "reports/explain/difference.h"

#include <absl/strings/str_join.h>

#include <cmath>

#include "reports/explain/text.h"
#include "reports/results/ties.h"

namespace bench_sched {
namespace {

using absl::StrAppend;
using absl::StrCat;
using explain_text::first, explain_text::kListed, explain_text::Lines, explain_text::signed_text,
    explain_text::site_text, explain_text::table_text;

// Smaller parts of a difference share a line.
constexpr double kSmallPart = 0.05;
// A change by less than this share is not given a cause.
constexpr double kSmallChange = 0.01;

std::string part_text(int64_t cycles, bool tie) { return (tie ? "~" : "") + signed_text(cycles); }

std::string parts_table(const Difference& difference, int64_t total, bool& any_tie) {
  std::vector<Lines> rows;
  int64_t rest = total;
  for (const auto& [cause, cycles, evidence, kind, tie] : difference.parts) {
    if (std::abs(cycles) < kSmallPart * std::abs(total)) continue;
    rest -= cycles;
    any_tie |= tie;
    rows.push_back({part_text(cycles, tie), kind, cause.key, evidence});
  }
  if (rest != 0) rows.push_back({signed_text(rest), "the rest", "", ""});
  rows.push_back({signed_text(total), "in all", "", ""});
  return "\nFrom A's cycles to B's\n" + table_text(std::move(rows), {true, false, false, false});
}

std::string undoing_table(const Difference::Undoing& undoing, int64_t total, bool& any_tie) {
  std::vector<Lines> rows;
  const auto add = [&](int64_t cycles, bool tie, const std::string& effect,
                       const std::string& move) {
    any_tie |= tie;
    rows.push_back(
        {part_text(cycles, tie), StrCat(std::lround(100.0 * cycles / total), "%"), effect, move});
  };
  for (const Difference::Undone& move : undoing.moves)
    add(move.cycles, move.tie, move.effect, shifts_text(move));
  if (undoing.other_moves != 0)
    add(undoing.other_moves, false, undoing.moves.empty() ? "all moves" : "the other moves", "");
  if (const auto& move = undoing.between_blocks)
    add(move->cycles, move->tie, move->effect, shifts_text(*move));
  if (undoing.other_causes != 0) add(undoing.other_causes, false, "the other causes", "");
  add(undoing.unexplained, false, "unexplained", "");
  return StrCat("\nThe moves of ", undoing.slower == 0 ? "A" : "B",
                " that make the difference, undone one after another (", undoing.experiments,
                undoing.experiments == 1 ? " order" : " orders", " tried)\n",
                table_text(std::move(rows), {true, true, false, false}));
}

}  // namespace

std::string verdict_text(const Difference& difference, const Result& a, const Result& b) {
  const int64_t total = b.cycles - a.cycles;
  if (a.did_other_work() || b.did_other_work()) {
    return StrCat("they did different work, so their cycles do not compare; ", kOtherWorkAdvice,
                  ".");
  }
  if (total == 0) return "none: they take equally long.";
  if (is_tie(a, b)) {
    return StrCat("none: they tie. The difference of ", with_commas(std::abs(total)),
                  " cycles is within their errors of ", with_commas(a.cycles_error), " and ",
                  with_commas(b.cycles_error),
                  difference.on_all_cores ? "." : ", which are smallest with --cores=all.");
  }
  if (std::abs(total) < kSmallChange * a.cycles) return "none to speak of: they are within 1%.";
  const Cause& cause = difference.parts.front().cause;
  // The order and the code may have one symptom.
  int64_t cycles = 0;
  for (const Difference::Part& part : difference.parts)
    cycles += part.cause.text == cause.text ? part.cycles : 0;
  std::string text =
      StrCat(cause.key, ": ", cause.text, ". That makes ", with_commas(std::abs(cycles)),
             " cycles, and the difference is ", with_commas(std::abs(total)), ".");
  const auto second = std::ranges::find_if(
      difference.parts, [&](const Difference::Part& it) { return it.cause.text != cause.text; });
  if (second != difference.parts.end() && double(second->cycles) / double(cycles) >= 0.5)
    StrAppend(&text, " Also ", second->cause.key, ": ", second->cause.text, ".");
  return text;
}

std::string reasons_text(const Difference& difference, int64_t total) {
  bool any_tie = false;
  std::string text = parts_table(difference, total, any_tie);
  if (difference.undoing) text += undoing_table(*difference.undoing, total, any_tie);
  return text + (any_tie ? "  ~ By itself a tie, since it is within the runs' errors.\n" : "");
}

std::string shifts_text(const Difference::Undone& move) {
  Lines items;
  for (const auto& [site, instructions, places, way] : move.shifts) {
    using Way = Difference::Shift::Way;
    std::string& item = items.emplace_back(site_text(site));
    if (instructions.size() > 1) StrAppend(&item, " and ", instructions.size() - 1, " more");
    if (way == Way::Assorted) item += " of all kinds";
    if (way == Way::BetweenBlocks) item += ", in another block";
    if (const int count = std::abs(places); way == Way::Alike && count > 0)
      StrAppend(&item, ", ", count, count == 1 ? " place" : " places",
                places > 0 ? " later" : " earlier");
  }
  return absl::StrJoin(items, "; together with ");
}

std::string moves_text(const Difference& difference) {
  std::string text = StrCat("\nInstructions that moved: ", with_commas(difference.moved), " of ",
                            with_commas(difference.shared_instructions));
  if (const auto [only_a, only_b] = difference.own_instructions; only_a + only_b > 0) {
    StrAppend(&text, " in both; ", with_commas(only_a), " only in A, ", with_commas(only_b),
              " only in B");
  }
  if (difference.changed_block > 0)
    StrAppend(&text, "; ", with_commas(difference.changed_block), " in another block");
  text += "\n";
  if (difference.moves.empty() || (difference.undoing && !difference.undoing->moves.empty()))
    return text;
  std::vector<Lines> rows = {
      {"place in block", "to first use", "waves' time awaiting it", "instruction"}};
  for (const Difference::Move& move : first(difference.moves, kListed)) {
    rows.push_back({absl::StrJoin(move.position, " -> "), absl::StrJoin(move.distance, " -> "),
                    StrCat(share_text(move.awaited[0]), " -> ", share_text(move.awaited[1])),
                    site_text(move.site)});
  }
  return text + table_text(std::move(rows), {true, true, true, false});
}

}  // namespace bench_sched
