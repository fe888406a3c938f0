#include "reports/explain/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "reports/table.h"

namespace bench_sched::explain_text {
namespace {

using absl::StrCat;

constexpr size_t kWidth = 100;
constexpr size_t kLabelWidth = 11;

// Appends the words to `line`, and goes on below the first of them.
std::string wrapped(std::string line, string_view words) {
  const size_t indent = line.size();
  const size_t width = TableWidth::current() > 0 ? std::min(kWidth, TableWidth::current()) : kWidth;
  std::string text;
  for (const string_view word : absl::StrSplit(words, ' ')) {
    if (line.size() > indent && line.size() + word.size() >= width) {
      absl::StrAppend(&text, line, "\n");
      line.assign(indent, ' ');
    }
    absl::StrAppend(&line, " ", word);
  }
  return StrCat(text, absl::StripTrailingAsciiWhitespace(line), "\n");
}

}  // namespace

std::string place_text(const Site& site) {
  const std::string line = site.line > 0 ? StrCat("line ", site.line) : "";
  if (site.source.empty())
    return line.empty() && site.number >= 0 ? StrCat("#", site.number) : line;
  return StrCat(line, line.empty() ? "" : ", ", site.source.substr(site.source.rfind('/') + 1));
}

std::string site_text(const Site& site) {
  const std::string where = place_text(site);
  return StrCat(site.name, where.empty() ? "" : StrCat(" (", where, ")"),
                site.fallback ? " [fallback]" : "");
}

std::string signed_text(int64_t count) {
  return StrCat(count < 0 ? "-" : "+", with_commas(std::abs(count)));
}

std::string amount_text(double amount) {
  const double tenths = std::round(10 * amount);
  return tenths < 100 && std::fmod(tenths, 10) != 0 ? absl::StrFormat("%.1f", tenths / 10)
                                                    : with_commas(std::llround(amount));
}

std::string paragraph(string_view label, string_view text) {
  std::string line(label);
  line.resize(kLabelWidth - 1, ' ');
  return wrapped(std::move(line), printable(text));
}

std::string table_text(std::vector<Lines> rows, const std::vector<bool>& right) {
  for (Lines& row : rows) std::ranges::transform(row, row.begin(), printable);
  std::string text;
  if (TableWidth::current() > 0) {
    for (const std::string& line : align_columns(rows, right))
      absl::StrAppend(&text, line.empty() ? "" : "  ", line, "\n");
    return text;
  }
  // A last column of text is set apart. A mark holds its place meanwhile.
  Lines lasts(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!right.back()) lasts[i] = std::exchange(rows[i].back(), "|");
  }
  const Lines lines = align_columns(rows, right);
  for (size_t i = 0; i < rows.size(); ++i) {
    text += wrapped("  " + lines[i].substr(0, lines[i].size() - (right.back() ? 0 : 2)), lasts[i]);
  }
  return text;
}

}  // namespace bench_sched::explain_text
