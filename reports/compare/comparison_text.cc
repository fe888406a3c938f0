#include "reports/compare/comparison_text.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <cmath>
#include <map>

#include "reports/kernel_names.h"

namespace bench_sched {
namespace {

constexpr EnumArray<Event, const char*> kEventTitles = {
    {"LOST", "Newly failing", "Without a figure that the gate needs", "GAINED",
     "Likely renamed, since the input is the same", "No longer failing", "Failing on both sides",
     "Input changed", "Launch or model changed", "NOT COMPARED, since the launch changed",
     "NOT COMPARED, since a row did other work"}};

std::string number_text(double number) {
  if (number == std::floor(number)) return absl::StrFormat("%.0f", number);
  return absl::StrFormat("%.*f", number < 1 ? 6 : 2, number);
}

// shader-db writes no plus, and scripts read its lines.
enum class Plus : bool { Omitted, Shown };

std::string percent_text(double share, Plus plus = Plus::Omitted) {
  if (share != 0 && std::abs(share) < 1e-4) return "<.01%";
  return absl::StrFormat("%s%.2f%%", plus == Plus::Shown && share > 0 ? "+" : "", 100 * share);
}

// "100 -> 90 (-10.00%)".
std::string before_and_after(const Change& change, Plus plus = Plus::Omitted) {
  std::string text = absl::StrCat(number_text(change.before), " -> ", number_text(change.after));
  if (const std::optional<double> share = change.relative(); share && change.after != 0) {
    absl::StrAppend(&text, " (", percent_text(*share, plus), ")");
  }
  return text;
}

std::string rows_text(size_t count) { return absl::StrCat(count, count == 1 ? " row" : " rows"); }

// Spills come in few and large steps, so their means say little.
bool has_statistics(const MetricChange& summary) {
  return summary.metric != "spills" && summary.metric != "fills";
}

// The key columns that are constant in a file. The title names them, so the rows need not.
KeyColumns constant_columns(const ResultFile& file) {
  KeyColumns constant;
  for (const KeyColumn column : {kTarget, kScheduler}) {
    constant[column] = absl::c_all_of(file.rows, [&](const ResultRow& row) {
      return row.key[column] == file.rows.front().key[column];
    });
  }
  return constant;
}

std::map<std::string, std::string> kernel_names_of(const Comparison& comparison) {
  std::vector<std::string> kernels;
  kernels.reserve(comparison.before->rows.size() + comparison.after->rows.size());
  for (const ResultRow& row : comparison.before->rows) kernels.push_back(row.key[kKernel]);
  for (const ResultRow& row : comparison.after->rows) kernels.push_back(row.key[kKernel]);
  return short_kernel_names(kernels);
}

struct Entry {
  std::string figures;
  std::string name;
  std::string detail;  // The cause of a failure, a new name, or what the figures rest on.
};

struct RowList {
  std::string title;
  size_t count = 0;
  std::vector<Entry> entries;  // The first few.
  std::string advice;
};

// Builds the lists that text and Markdown share. Users' text in them is not yet escaped.
class Lister {
 public:
  Lister(const Comparison& comparison, ListLengths lengths)
      : comparison_(comparison),
        lengths_(lengths),
        constant_(constant_columns(*comparison.before) & constant_columns(*comparison.after)),
        kernel_names_(kernel_names_of(comparison)) {}

  // "old.csv on sm_80 with nak".
  std::string side_name(const ResultFile& file) const {
    RowKey key = without(file.rows.front().key, ~constant_);
    key[kWorkload] = std::filesystem::path(file.name).filename().string();
    return key_text(key);
  }

  std::vector<RowList> worst_and_best(const MetricChange& summary) const {
    std::vector<RowList> lists;
    add("Worst in " + summary.metric, summary.hurt.changes, lengths_.ranked, lists);
    add("Best in " + summary.metric, summary.helped.changes, lengths_.ranked, lists);
    std::erase_if(lists, [](const RowList& list) { return list.entries.empty(); });
    return lists;
  }

  // Lists the rows that trip the gate if `tripping`, and otherwise the merely informative ones.
  std::vector<RowList> events(bool tripping) const {
    std::vector<RowList> lists;
    for (const Breach& breach : comparison_.gate) {
      add(absl::StrCat("Worse than ", breach.allowance.text(), " allows",
                       tripping ? "" : ", but within the error"),
          tripping ? breach.changes : breach.tied, lengths_.others, lists);
    }
    for (const Event event : all_of_enum<Event>()) {
      const std::vector<RowPair>& pairs = comparison_.events[event];
      if (pairs.empty() || comparison_.trips(event) != tripping) continue;
      RowList& list = lists.emplace_back(RowList{kEventTitles[event], pairs.size()});
      list.advice = comparison_.advice_on(event);
      // A new compiler changes every input, and a new model every row.
      const bool sweeping = event == Event::InputChanged || event == Event::ConditionsChanged;
      if (sweeping && pairs.size() > lengths_.others) continue;
      for (const RowPair& pair : absl::MakeSpan(pairs).subspan(0, lengths_.others)) {
        list.entries.push_back(entry(event, pair));
      }
    }
    return lists;
  }

 private:
  std::string name(const ResultRow& row) const {
    RowKey key = row.key;
    key[kKernel] = kernel_names_.at(key[kKernel]);
    return key_text(key, constant_);
  }

  Entry entry(Event event, const RowPair& pair) const {
    if (event == Event::Lost) return {.name = name(*pair.before)};
    if (event == Event::Renamed) return {"", name(*pair.before), "now " + name(*pair.after)};
    Entry entry = {.name = name(*pair.after), .detail = comparison_.detail_of(event, pair)};
    if (event == Event::NewlyFailed || event == Event::StillFailing) {
      entry.detail = std::string(pair.after->text(comparison_.after->column("message")));
    }
    return entry;
  }

  void add(std::string title, absl::Span<const Change> changes, size_t length,
           std::vector<RowList>& lists) const {
    if (changes.empty()) return;
    RowList& list = lists.emplace_back(RowList{std::move(title), changes.size()});
    for (const Change& change : changes.subspan(0, length)) {
      const char* mark = change.survives.value_or(true) ? "" : " within noise";
      const std::string caveats = comparison_.caveats_of(change.rows);
      const double margin = change.before_error + change.after_error;
      const std::string range =
          margin > 0 && change.before > 0 ? " " + error_text(margin / change.before) : "";
      list.entries.push_back({before_and_after(change, Plus::Shown) + range + mark,
                              name(*change.rows.after),
                              caveats.empty() ? "" : "rests on " + caveats});
    }
  }

  const Comparison& comparison_;
  ListLengths lengths_;
  KeyColumns constant_;
  std::map<std::string, std::string> kernel_names_;
};

// ": 5", or ": 3 of 5" if the list is cut short.
std::string count_text(const RowList& list) {
  const size_t shown = list.entries.size();
  if (shown == 0 || shown == list.count) return absl::StrCat(": ", list.count);
  return absl::StrCat(": ", shown, " of ", list.count);
}

std::string gate_text(const Comparison& comparison) {
  std::vector<std::string> rules;
  rules.reserve(comparison.gate.size());
  for (const Breach& breach : comparison.gate) rules.push_back(breach.allowance.text());
  return absl::StrCat("The gate ", absl::StrJoin(rules, ","),
                      comparison.gate.front().allowance.allows_noise ? ", which allows noise," : "",
                      comparison.tripped() ? " TRIPPED." : " passed.");
}

// One sentence on the rows that ran on both sides.
std::string shared_text(const Comparison& comparison) {
  if (const int64_t left_out = comparison.left_out(); left_out > 0) {
    return absl::StrCat("Of ", rows_text(comparison.shared + left_out), " that ran on both sides, ",
                        left_out, " could not be compared, and ", left_out == 1 ? "is" : "are",
                        " left out.");
  }
  if (comparison.shared == 0) return "No row ran on both sides.";
  if (!std::ranges::all_of(comparison.metrics, &MetricChange::is_unmoved)) {
    return rows_text(comparison.shared) + " ran on both sides.";
  }
  const bool tied = absl::c_any_of(comparison.metrics, [](const MetricChange& summary) {
    return !summary.tied.changes.empty();
  });
  return absl::StrCat("No changes ", tied ? "beyond the error " : "", "in the ",
                      rows_text(comparison.shared), " that ran on both sides.");
}

// Empty if no row has a caveat.
std::string caveats_text(const Comparison& comparison) {
  if (comparison.row_caveats.empty()) return "";
  const auto write = [](std::string* text, const auto& caveat) {
    absl::StrAppend(text, caveat.first, " ", caveat.second);
  };
  return absl::StrCat("Doubtful: ", comparison.row_caveats.size(), " of them (",
                      absl::StrJoin(comparison.caveat_counts, ", ", write), ").\n");
}

std::string verdict_sentence(const MetricChange& summary) {
  std::string subject = summary.metric;
  subject[0] = absl::ascii_toupper(subject[0]);
  subject += subject.ends_with('s') && !subject.ends_with("_us") ? " are" : " is";
  switch (summary.verdict) {
    case Verdict::Helped: return subject + " helped.";
    case Verdict::Hurt: return subject + " HURT.";
    case Verdict::WithinError: return "A tie (the mean's change is within its error).";
    case Verdict::ValueSpansZero:
      return "Inconclusive result (value mean confidence interval includes 0).";
    case Verdict::PercentSpansZero:
      return "Inconclusive result (%-change mean confidence interval includes 0).";
    case Verdict::SignsDisagree: return "Inconclusive result (the two intervals disagree in sign).";
    case Verdict::TooFew:
    case Verdict::Unchanged: break;
  }
  return absl::StrCat("No verdict: fewer than ", kFewestForInterval, " rows changed.");
}

// Empty without reruns.
std::string noise_sentences(const MetricChange& summary) {
  if (summary.reruns == 0 || summary.verdict == Verdict::Unchanged) return "";
  std::string text =
      absl::StrFormat("Rows whose change in %s survives noise: %d of %d helped, %d of %d HURT.\n",
                      summary.metric, summary.helped.survivors(), summary.helped.changes.size(),
                      summary.hurt.survivors(), summary.hurt.changes.size());
  if (const std::optional<bool> survives = summary.survives()) {
    absl::StrAppendFormat(&text, "The verdict %s noise: it holds in %d of %d reruns.\n",
                          *survives ? "survives" : "DOES NOT SURVIVE", summary.agreeing,
                          summary.reruns);
  }
  return text;
}

void append_side(const std::string& name, const Side& side, const Side& other, std::string& text) {
  if (!side.absolute || (side.changes.size() < 3 && other.changes.empty())) return;
  const Spread& size = *side.absolute;
  const bool is_whole_number = size.min >= 1 && size.min == std::floor(size.min);
  absl::StrAppendFormat(&text, "%-18s min: %s max: %s x\u0304: %.2f x\u0303: %s\n",
                        name + " stats (abs)", number_text(size.min), number_text(size.max),
                        size.mean,
                        number_text(is_whole_number ? std::floor(size.median) : size.median));
  if (!side.relative) return;
  const Spread& share = *side.relative;
  absl::StrAppendFormat(&text, "%-18s min: %s max: %s x\u0304: %s x\u0303: %s\n",
                        name + " stats (rel)", percent_text(share.min), percent_text(share.max),
                        percent_text(share.mean), percent_text(share.median));
}

std::string geomean_text(const MetricChange& summary, Plus plus) {
  return join_words({percent_text(*summary.geomean - 1, plus), error_text(summary.geomean_error)});
}

void append_statistics(const MetricChange& summary, std::string& text) {
  append_side("helped", summary.helped, summary.hurt, text);
  append_side("HURT", summary.hurt, summary.helped, text);
  if (summary.geomean && summary.affected_geomean) {
    absl::StrAppend(&text, "geometric mean: ", geomean_text(summary, Plus::Omitted), " shared, ",
                    percent_text(*summary.affected_geomean - 1), " affected\n");
  }
  const std::string start = "95% mean confidence interval for " + summary.metric;
  if (const std::optional<Interval>& value = summary.value_interval) {
    absl::StrAppendFormat(&text, "%s value: %.2f %.2f\n", start, value->low, value->high);
  }
  if (const std::optional<Interval>& share = summary.relative_interval) {
    absl::StrAppend(&text, start, " %-change: ", percent_text(share->low), " ",
                    percent_text(share->high), "\n");
  }
  absl::StrAppend(&text, verdict_sentence(summary), "\n", noise_sentences(summary));
}

// Users' text is indented, since Git drops a line that starts with '#' from a commit message.
void append_text(const std::vector<RowList>& lists, std::string& text) {
  for (const RowList& list : lists) {
    absl::StrAppend(&text, list.title, count_text(list), "\n");
    size_t width = 0;
    for (const Entry& entry : list.entries) width = std::max(width, entry.figures.size() + 2);
    for (const Entry& entry : list.entries) {
      absl::StrAppendFormat(&text, "  %-*s%s\n",
                            entry.figures.empty() ? 0 : static_cast<int>(width), entry.figures,
                            printable(entry.name));
      if (!entry.detail.empty()) absl::StrAppend(&text, "    ", printable(entry.detail), "\n");
    }
    if (!list.advice.empty()) absl::StrAppend(&text, "  To mend: ", printable(list.advice), "\n");
  }
}

// Formats users' text as code, so that GitHub sees no mention, link or emoji in it. Renderers
// disagree on some characters between backticks in a table, so those become entities.
std::string markdown_code(string_view name) {
  const std::string text = printable(name);
  if (text.find_first_of("`|\\<>&") == std::string::npos) return absl::StrCat("`", text, "`");
  std::string code = "<code>";
  for (const char c : text) {
    const bool plain = !absl::ascii_ispunct(c) || absl::StrContains(",-/=", c);
    absl::StrAppend(&code, plain ? std::string(1, c) : absl::StrCat("&#", int{c}, ";"));
  }
  return code + "</code>";
}

void append_markdown(const std::vector<RowList>& lists, std::string& text) {
  for (const RowList& list : lists) {
    absl::StrAppend(&text, "\n**", list.title, "**", count_text(list), "\n",
                    list.entries.empty() ? "" : "\n");
    for (const Entry& entry : list.entries) {
      absl::StrAppend(&text, "- ", entry.figures, entry.figures.empty() ? "" : " in ",
                      markdown_code(entry.name),
                      entry.detail.empty() ? "" : ": " + markdown_code(entry.detail), "\n");
    }
    if (!list.advice.empty()) {
      absl::StrAppend(&text, "\nTo mend: ", markdown_code(list.advice), "\n");
    }
  }
}

void append_markdown_row(const MetricChange& summary, int64_t doubtful, std::string& text) {
  const bool changed = summary.verdict != Verdict::Unchanged;
  std::vector<std::string> cells = {summary.metric, before_and_after(summary.total, Plus::Shown),
                                    changed ? before_and_after(summary.affected, Plus::Shown) : "",
                                    absl::StrCat(summary.helped.changes.size()),
                                    absl::StrCat(summary.hurt.changes.size())};
  std::string geomean;
  std::string interval;
  std::string verdict = changed ? "" : "unchanged";
  if (changed && has_statistics(summary)) {
    if (summary.geomean) geomean = geomean_text(summary, Plus::Shown);
    if (const std::optional<Interval>& share = summary.relative_interval) {
      interval =
          percent_text(share->low, Plus::Shown) + " to " + percent_text(share->high, Plus::Shown);
    }
    verdict = summary.verdict == Verdict::TooFew ? "too few changes" : "inconclusive";
    if (summary.verdict == Verdict::WithinError) verdict = "tie";
    if (summary.verdict == Verdict::Helped) verdict = "**helped**";
    if (summary.verdict == Verdict::Hurt) verdict = "**HURT**";
    if (!summary.survives().value_or(true)) verdict += ", within noise";
    if (!summary.tied.changes.empty()) {
      absl::StrAppend(&verdict, ", ", rows_text(summary.tied.changes.size()), " tied");
    }
  }
  if (doubtful > 0) absl::StrAppend(&verdict, verdict.empty() ? "" : ", ", doubtful, " doubtful");
  cells.insert(cells.end(), {geomean, interval, verdict});
  absl::StrAppend(&text, "| ", absl::StrJoin(cells, " | "), " |\n");
}

}  // namespace

std::string comparison_text(const Comparison& comparison, ListLengths lengths) {
  const Lister lister(comparison, lengths);
  std::string text = absl::StrCat("Old: ", printable(lister.side_name(*comparison.before)),
                                  "\nNew: ", printable(lister.side_name(*comparison.after)), "\n",
                                  shared_text(comparison), "\n", caveats_text(comparison));
  std::string unchanged;
  for (const MetricChange& summary : comparison.metrics) {
    const std::string total =
        absl::StrCat(is_share(summary.metric) ? "mean " : "total ", summary.metric,
                     " in shared programs: ", before_and_after(summary.total), "\n");
    if (summary.verdict == Verdict::Unchanged) {
      unchanged += total;
      continue;
    }
    absl::StrAppend(&text, "\n", total, summary.metric,
                    " in affected programs: ", before_and_after(summary.affected),
                    "\nhelped: ", summary.helped.changes.size(),
                    "\nHURT: ", summary.hurt.changes.size(), "\n");
    if (!summary.tied.changes.empty()) {
      absl::StrAppend(&text, "tied: ", summary.tied.changes.size(), "\n");
    }
    if (has_statistics(summary)) append_statistics(summary, text);
    if (const int64_t doubtful = comparison.changes_with_caveats(summary); doubtful > 0) {
      absl::StrAppend(&text, "Doubtful: ", doubtful, " of the affected rows.\n");
    }
    append_text(lister.worst_and_best(summary), text);
  }
  if (!unchanged.empty()) absl::StrAppend(&text, "\n", unchanged);
  if (const std::vector<RowList> notes = lister.events(false); !notes.empty()) {
    append_text(notes, text += '\n');
  }
  if (!comparison.gate.empty()) absl::StrAppend(&text, "\n", gate_text(comparison), "\n");
  append_text(lister.events(true), text);
  return text;
}

std::string comparison_markdown(const Comparison& comparison, ListLengths lengths) {
  const Lister lister(comparison, lengths);
  std::string text = absl::StrCat("### ", markdown_code(lister.side_name(*comparison.before)),
                                  " \u2192 ", markdown_code(lister.side_name(*comparison.after)),
                                  "\n\n", shared_text(comparison), "\n", caveats_text(comparison));
  if (!comparison.metrics.empty()) {
    text +=
        "\n| Metric | Total | In affected rows | Helped | Hurt | Geometric mean | "
        "95% interval of affected rows | Verdict |\n|---|--:|--:|--:|--:|--:|--:|---|\n";
  }
  std::string ranked;
  for (const MetricChange& summary : comparison.metrics) {
    append_markdown_row(summary, comparison.changes_with_caveats(summary), text);
    append_markdown(lister.worst_and_best(summary), ranked);
  }
  for (const MetricChange& summary : comparison.metrics) {
    if (const std::string noise = noise_sentences(summary); !noise.empty()) text += "\n" + noise;
  }
  if (!comparison.gate.empty()) absl::StrAppend(&text, "\n#### ", gate_text(comparison), "\n");
  append_markdown(lister.events(true), text);
  if (const std::vector<RowList> notes = lister.events(false); !notes.empty()) {
    append_markdown(notes, text += "\n#### Other changes\n");
  }
  if (ranked.empty()) return text;
  return absl::StrCat(text, "\n<details><summary>The worst and the best rows</summary>\n", ranked,
                      "\n</details>\n");
}

}  // namespace bench_sched
