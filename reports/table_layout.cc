// Lays the columns of a table out, within a terminal's width if there is one.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "reports/table.h"

namespace bench_sched {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

constexpr size_t kGutter = 2;
constexpr size_t kTableIndent = 2;
// Text in a narrower column is harder to read than a second table.
constexpr size_t kNarrowestWrap = 28;

thread_local size_t table_width = 0;

// UTF-8 continuation bytes take no room.
bool starts_character(unsigned char byte) { return (byte & 0xc0) != 0x80; }
size_t width_of(string_view text) { return std::ranges::count_if(text, starts_character); }

// Takes a line off the text. It ends between words, or else between the parts of a name or a path.
string_view take_line(string_view& text, size_t width) {
  size_t end = 0;
  for (size_t taken = 0; end < text.size(); ++end) {
    if (starts_character(text[end]) && taken++ == width) break;
  }
  if (end < text.size() && text[end] != ' ') {
    for (const char* separators : {" ", "/:<(,_"}) {
      const size_t last = text.substr(0, end).find_last_of(separators);
      if (last == string_view::npos || last < end / 2) continue;
      end = last + 1;
      break;
    }
  }
  const string_view line = absl::StripTrailingAsciiWhitespace(text.substr(0, end));
  text = absl::StripLeadingAsciiWhitespace(text.substr(end));
  return line;
}

class TableLayout {
 public:
  TableLayout(const TextRows& rows, const std::vector<bool>& right)
      : rows_(rows), right_(right), widths_(right.size()) {
    for (const std::vector<std::string>& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) widths_[i] = std::max(widths_[i], width_of(row[i]));
    }
  }

  std::vector<std::string> lines(size_t room) const {
    std::vector<std::string> all;
    for (size_t next = 0; next < widths_.size();) {
      // Each part takes one new column, and as many more as fit.
      Columns part = {0};
      if (next > 0) part.push_back(next);
      for (++next; next < widths_.size(); ++next) {
        part.push_back(next);
        if (part.size() <= 2 || span(part, kNarrowestWrap) <= room) continue;
        part.pop_back();
        break;
      }
      if (!all.empty()) all.emplace_back();
      append_part(part, room, all);
    }
    return all;
  }

 private:
  using Columns = std::vector<size_t>;

  // Numbers never wrap.
  size_t width(size_t column, size_t widest_text) const {
    return right_[column] ? widths_[column] : std::min(widths_[column], widest_text);
  }

  size_t span(const Columns& part, size_t widest_text) const {
    return std::accumulate(
        part.begin(), part.end(), kGutter * (part.size() - 1),
        [&](size_t sum, size_t column) { return sum + width(column, widest_text); });
  }

  void append_part(const Columns& part, size_t room, std::vector<std::string>& all) const {
    size_t widest_text = std::clamp<size_t>(std::ranges::max(widths_), 1, room);
    while (widest_text > 1 && span(part, widest_text) > room) --widest_text;
    for (const std::vector<std::string>& row : rows_) {
      std::vector<string_view> left;
      for (const size_t column : part)
        left.push_back(column < row.size() ? row[column] : string_view());
      do {
        std::string& line = all.emplace_back();
        for (size_t i = 0; i < part.size(); ++i) {
          const size_t size = width(part[i], widest_text);
          const string_view text = take_line(left[i], size);
          const std::string padding(size - width_of(text), ' ');
          const bool right = right_[part[i]];
          absl::StrAppend(&line, right ? padding : "", text, right ? "" : padding,
                          std::string(kGutter, ' '));
        }
        absl::StripTrailingAsciiWhitespace(&line);
      } while (!std::ranges::all_of(left, &string_view::empty));
    }
  }

  const TextRows& rows_;
  const std::vector<bool>& right_;
  std::vector<size_t> widths_;
};

}  // namespace

TableWidth::TableWidth(size_t columns) : outer_(std::exchange(table_width, columns)) {}
TableWidth::~TableWidth() { table_width = outer_; }
size_t TableWidth::current() { return table_width; }

std::vector<std::string> align_columns(const TextRows& rows, const std::vector<bool>& right) {
  const size_t room =
      table_width > 0 ? std::max(table_width, kNarrowestWrap) - kTableIndent : SIZE_MAX;
  return TableLayout(rows, right).lines(room);
}

}  // namespace bench_sched
