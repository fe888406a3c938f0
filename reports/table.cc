#include "reports/table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "reports/kernel_names.h"
#include "support/csv.h"

namespace bench_sched {
namespace {

// Six decimals at most, and never an exponent.
std::string decimal_text(double number) {
  std::string text = absl::StrFormat("%.6f", number);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

// The forms differ only in how they write text and an empty cell.
std::string cell_text(const Cell& cell, std::string (*escape)(string_view), const char* empty) {
  if (const auto* text = std::get_if<std::string>(&cell)) return escape(*text);
  if (const auto* integer = std::get_if<int64_t>(&cell)) return absl::StrCat(*integer);
  if (const auto* real = std::get_if<double>(&cell)) return decimal_text(*real);
  return empty;
}

// Column names need escaping too, since a history's come from users' files.
std::vector<std::string> escaped(std::vector<std::string> names,
                                 std::string (*escape)(string_view)) {
  for (std::string& name : names) name = escape(name);
  return names;
}

std::string to_csv(const Table& table) {
  std::string text = absl::StrCat(absl::StrJoin(escaped(table.header, csv_cell), ","), "\n");
  for (const std::vector<Cell>& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&text, i > 0 ? "," : "", cell_text(row[i], csv_cell, ""));
    }
    text += '\n';
  }
  return text;
}

void shorten_kernel_column(Table& table) {
  const size_t column = std::ranges::find(table.header, "kernel") - table.header.begin();
  std::vector<std::string*> kernels;
  for (std::vector<Cell>& row : table.rows) {
    if (column >= row.size()) continue;
    if (auto* name = std::get_if<std::string>(&row[column])) kernels.push_back(name);
  }
  shorten_kernel_names(kernels);
}

std::string to_terminal(Table table) {
  shorten_kernel_column(table);
  std::vector<std::vector<std::string>> lines = {escaped(table.header, printable)};
  std::vector<bool> right(table.header.size());
  for (const std::vector<Cell>& row : table.rows) {
    lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      lines.back().push_back(cell_text(row[i], printable, ""));
      if (std::holds_alternative<int64_t>(row[i]) || std::holds_alternative<double>(row[i])) {
        right[i] = true;
      }
    }
  }
  return absl::StrCat(absl::StrJoin(align_columns(lines, right), "\n"), "\n");
}

}  // namespace

std::string render(const Table& table, Format format) {
  switch (format) {
    case Format::Csv: return to_csv(table);
    case Format::Json:
      return absl::StrCat("{\"format\": ", kJsonFormat, ", \"rows\": ", json_rows(table), "}\n");
    case Format::Table: break;
  }
  return to_terminal(table);
}

// One row a line, so that diff and grep work on it.
std::string json_rows(const Table& table) {
  const std::vector<std::string> names = escaped(table.header, json_string);
  std::string text = "[";
  for (const std::vector<Cell>& row : table.rows) {
    text += &row == &table.rows.front() ? "\n  {" : ",\n  {";
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&text, i > 0 ? ", " : "", names[i], ": ", json_cell(row[i]));
    }
    text += '}';
  }
  text += "\n]";
  return text;
}

std::string json_cell(const Cell& cell) { return cell_text(cell, json_string, "null"); }

std::string with_commas(int64_t count) {
  std::string text = absl::StrCat(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string change_text(double ratio) {
  const double change = 100 * (ratio - 1);
  return change > 0 && change < 0.05 ? "<0.1%" : absl::StrFormat("%+.1f%%", change);
}

// File names may be any bytes, but JSON must be UTF-8.
std::string json_string(string_view text) {
  return nlohmann::json(std::string(text))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string printable(string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (absl::ascii_iscntrl(byte)) {
      absl::StrAppend(&result, "\\x", absl::Hex(byte, absl::kZeroPad2));
    } else if (byte == 0xc2 && next >= 0x80 && next <= 0x9f) {  // C1 control characters.
      absl::StrAppend(&result, "\\u", absl::Hex(next, absl::kZeroPad4));
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

}  // namespace bench_sched
