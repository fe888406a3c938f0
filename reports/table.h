// Tables of text and numbers, and the three forms in which they are written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/status.h"

namespace bench_sched {

inline constexpr int kJsonFormat = 1;

// The first alternative is an empty cell.
using Cell = std::variant<std::monostate, std::string, int64_t, double>;

template <typename T>
Cell to_cell(const std::optional<T>& value) {
  return value ? Cell(*value) : Cell();
}

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<Cell>> rows;
};

enum class Format : uint8_t { Table, Csv, Json };

// In Format::Table, numbers are right-aligned and text is left-aligned, and a column "kernel" has
// short names (kernel_names.h).
std::string render(const Table& table, Format format);

// The pieces of render()'s JSON, for building larger documents.
std::string json_rows(const Table& table);
std::string json_cell(const Cell& cell);

// While this lives, the tables that its thread makes fit so many columns. 0 sets no limit.
class TableWidth {
 public:
  explicit TableWidth(size_t columns);
  TableWidth(const TableWidth&) = delete;
  TableWidth& operator=(const TableWidth&) = delete;
  ~TableWidth();

  static size_t current();

 private:
  size_t outer_;
};

// A line for each row, without its line feed. `right` tells which columns align to the right.
// Under a TableWidth, long texts wrap, and columns that still do not fit follow in a second table
// that repeats the first column. Nothing is cut off, and there is room for an indent of two.
std::vector<std::string> align_columns(const std::vector<std::vector<std::string>>& rows,
                                       const std::vector<bool>& right);

// 1,234,567.
std::string with_commas(int64_t count);

// A ratio as a change in percent: +2.5% for 1.025.
std::string change_text(double ratio);

// In quotes, with escapes.
std::string json_string(string_view text);

// Escapes control characters, so that users' text is safe to print on one line of a terminal.
std::string printable(string_view text);

}  // namespace bench_sched
