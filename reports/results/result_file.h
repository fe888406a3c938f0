// Reading result files back, as this program wrote them or as a spreadsheet saved them.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reports/table.h"
#include "support/csv.h"

namespace bench_sched {

inline constexpr std::array kKeyColumns = {"workload", "kernel", "target", "scheduler", "variant"};
using KeyColumn = size_t;
inline constexpr KeyColumn kWorkload = 0;
inline constexpr KeyColumn kKernel = 1;
inline constexpr KeyColumn kTarget = 2;
inline constexpr KeyColumn kScheduler = 3;
inline constexpr KeyColumn kVariant = 4;

using RowKey = std::array<std::string, kKeyColumns.size()>;

struct ResultRow {
  RowKey key;  // Empty where the file lacks the column.
  bool ok = true;
  int line = 0;             // In JSON, the row's number.
  std::vector<Cell> cells;  // One for each name in the header.

  // Empty, or none, where the file lacks the column or the cell holds something else.
  string_view text(CsvColumn column) const;
  std::optional<double> number(CsvColumn column) const;
};

// How ResultFile::shard begins. In CSV it names a column.
inline constexpr char kShardLabel[] = "shard=";

// The numbers in columns that this version writes are read as numbers. Other columns are kept as
// they came, which in CSV is as text.
struct ResultFile {
  std::string name;
  bool json = false;
  std::vector<std::string> header;  // In lower case.
  std::vector<ResultRow> rows;
  std::string shard;  // The shard's metadata, if --shard wrote the file.

  CsvColumn column(string_view column_name) const;
  FileLoc place_of(const ResultRow& row) const;
  // Whether the run ended before all its rows were done.
  bool is_interrupted() const;
};

// Whether this version writes numbers in the column.
bool holds_numbers(string_view column_name);

// Whether a file may be without rows, or have an unnamed row. `merge` accepts that of a shard.
enum class EmptyFile : uint8_t { Refused, InShard, Allowed };

// CSV or JSON, whichever the text is. Fails on a malformed row or a later format.
absl::StatusOr<ResultFile> parse_results(string_view text, string_view name,
                                         EmptyFile empty = EmptyFile::Refused);
absl::StatusOr<ResultFile> read_results(const std::filesystem::path& path,
                                        EmptyFile empty = EmptyFile::Refused);

}  // namespace bench_sched
