#include "reports/results/result_file.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "reports/results/result.h"
#include "support/file.h"
#include "support/spreadsheet_number.h"
#include "support/text.h"

namespace bench_sched {
namespace {

using nlohmann::json;

constexpr int kMaxJsonDepth = 32;
constexpr double kMaxNumber = 0x1p62;

enum class Kind : uint8_t { Unknown, Text, Whole, Real };

// What this version writes in a column.
Kind kind_of(string_view name) {
  static const Table kSample = result_table({Result{.l1_hit_rate = 0,
                                                    .mid_hit_rate = 0,
                                                    .l2_hit_rate = 0,
                                                    .l3_hit_rate = 0,
                                                    .proved = 0,
                                                    .llc = LlcFigures()}},
                                            true);
  const auto found = absl::c_find(kSample.header, name);
  if (found == kSample.header.end()) return Kind::Unknown;
  const Cell& cell = kSample.rows[0][found - kSample.header.begin()];
  if (std::holds_alternative<std::string>(cell)) return Kind::Text;
  return std::holds_alternative<int64_t>(cell) ? Kind::Whole : Kind::Real;
}

// Decimal marks, as bits.
constexpr int kNeither = 0;
constexpr int kPoint = 1;
constexpr int kComma = 2;

// The decimal marks that a column's cells prove. "0,5" and "1.234.567" prove one; "1,234" does not.
int proven_marks(const ResultFile& file, size_t column) {
  int marks = kNeither;
  for (const ResultRow& row : file.rows) {
    const string_view text = row.text(column);
    if (text.find_first_of(".,") == string_view::npos) continue;
    const auto [point, comma] = read_spreadsheet_number(text);
    if (point.has_value() != comma.has_value()) marks |= point ? kPoint : kComma;
  }
  return marks;
}

// The evidence for reading an ambiguous number such as "1,234", the strongest first.
struct NumberStyle {
  Kind kind;
  int column_marks;
  int file_marks;
  char separator;
};

double number_in(string_view text, const NumberStyle& style) {
  if (const std::optional<int64_t> count = parse_integer(text)) return *count;
  const NumberReadings readings = read_spreadsheet_number(text);
  if (const std::optional<double> number = readings.only()) return *number;
  const auto [point, comma] = readings;
  if (!point || !comma) fail(quoted(text), " is not a number");

  const auto is_whole = [](double number) { return number == std::floor(number); };
  if (style.kind == Kind::Whole && is_whole(*point) != is_whole(*comma)) {
    return is_whole(*point) ? *point : *comma;
  }
  for (const int marks : {style.column_marks, style.file_marks}) {
    if (marks == kPoint || marks == kComma) return marks == kPoint ? *point : *comma;
  }
  // Locales with decimal commas separate cells with semicolons.
  if (style.separator == ';' && (absl::StrContains(text, ',') || style.kind == Kind::Whole)) {
    return *comma;
  }
  if (style.separator == ',' && (absl::StrContains(text, '.') || style.kind == Kind::Whole)) {
    return *point;
  }
  fail("the mark in ", quoted(text),
       " may stand for thousands or for decimals, and no other cell shows which; save the file "
       "without thousands separators and with decimal points");
}

Cell number_cell(const ResultRow& row, size_t column, const NumberStyle& style) {
  const string_view text = row.text(column);
  const double number = text.empty() ? *row.number(column) : number_in(text, style);
  if (number < 0 || number > kMaxNumber) fail(number, " is out of range");
  // Spreadsheets cut a count of twelve digits or more down to six, as in 1.23457E+11.
  if (style.kind == Kind::Whole && number >= 1e11 && text.find_first_of("eE") <= 7) {
    fail(quoted(text), " has lost digits; format the column as a plain number and save again");
  }
  if (style.kind == Kind::Whole && number == std::floor(number)) {
    return static_cast<int64_t>(number);
  }
  return number;
}

void read_numbers(ResultFile& file, char separator) {
  std::map<size_t, NumberStyle> columns;
  int file_marks = kNeither;
  for (size_t i = 0; i < file.header.size(); ++i) {
    if (!holds_numbers(file.header[i])) continue;
    columns[i] = {kind_of(file.header[i]), proven_marks(file, i), kNeither, separator};
    file_marks |= columns[i].column_marks;
  }
  for (auto& [column, style] : columns) style.file_marks = file_marks;
  for (ResultRow& row : file.rows) {
    for (const auto& [column, style] : columns) {
      if (!row.number(column) && means_no_value(row.text(column))) row.cells[column] = {};
      if (std::holds_alternative<std::monostate>(row.cells[column])) continue;
      try {
        row.cells[column] = number_cell(row, column, style);
      } catch (const Failure& failure) {
        fail_at(file.place_of(row), file.header[column], ": ", failure.what());
      }
    }
  }
}

// Whether the row is a spreadsheet's line of totals or units, not a result. Without a status
// column, "total" might be a kernel's name.
bool is_summary_line(const ResultRow& row, CsvColumn status) {
  constexpr string_view kLabels[] = {"total", "totals", "grand total", "sum", "average", "mean"};
  const auto says_nothing = [&](string_view cell) {
    return cell.empty() || (status && absl::c_linear_search(kLabels, absl::AsciiStrToLower(cell)));
  };
  return absl::c_all_of(row.key, says_nothing) && says_nothing(row.text(status));
}

void read_keys(ResultFile& file, bool need_names) {
  for (size_t i = 0; i < kKeyColumns.size(); ++i) {
    const CsvColumn column = file.column(kKeyColumns[i]);
    for (ResultRow& row : file.rows) row.key[i] = std::string(row.text(column));
  }
  const CsvColumn status = file.column("status");
  if (!file.json) {
    std::erase_if(file.rows, [&](const ResultRow& row) { return is_summary_line(row, status); });
  }
  for (ResultRow& row : file.rows) {
    if (need_names && row.key[kWorkload].empty() && row.key[kKernel].empty()) {
      fail_at(file.place_of(row), "the row names no workload and no kernel");
    }
    row.ok = !status || absl::EqualsIgnoreCase(row.text(status), "ok");
    if (!row.ok && !absl::EqualsIgnoreCase(row.text(status), "failed")) {
      fail_at(file.place_of(row), "status: expected ok or failed, not ", quoted(row.text(status)));
    }
  }
}

Cell text_cell(std::string text) { return text.empty() ? Cell() : Cell(std::move(text)); }

// Returns the separator.
char read_csv(string_view text, ResultFile& file) {
  CsvTable table = value_or_fail(parse_csv(text, file.name, {"workload", "kernel"}));
  for (const std::string& name : table.header) {
    if (kind_of(name) != Kind::Unknown) ok_or_fail(table.column({name}).status());
    if (name.starts_with(kShardLabel)) file.shard = name;
  }
  file.header = table.header;
  for (CsvRow& source : table.rows) {
    ResultRow& row = file.rows.emplace_back(ResultRow{.line = source.line});
    if (!source.status.ok()) fail_at(file.place_of(row), source.status.message());
    row.cells.reserve(file.header.size());
    for (std::string& cell : std::exchange(source.cells, {})) {
      row.cells.push_back(text_cell(std::move(cell)));
    }
  }
  return table.separator;
}

class JsonRows {
 public:
  explicit JsonRows(ResultFile& file) : file_(file) {}

  void add(const json& object) {
    ResultRow& row = file_.rows.emplace_back();
    row.line = static_cast<int>(file_.rows.size());
    row.cells.resize(file_.header.size());
    for (const auto& [name, value] : object.items()) {
      const auto [column, kind] = find_column(absl::AsciiStrToLower(name));
      row.cells.resize(file_.header.size());
      row.cells[column] = cell_of(value, kind);
    }
  }

 private:
  std::pair<size_t, Kind> find_column(const std::string& name) {
    if (const auto found = columns_.find(name); found != columns_.end()) return found->second;
    if (columns_.size() == kMaxCsvColumns) {
      fail_at({file_.name}, "more than ", kMaxCsvColumns, " columns");
    }
    file_.header.push_back(name);
    return columns_[name] = {file_.header.size() - 1, kind_of(name)};
  }

  static Cell cell_of(const json& value, Kind kind) {
    if (value.is_null()) return {};
    if (value.is_string()) return text_cell(value.get<std::string>());
    if (!value.is_number() || kind == Kind::Text) return value.dump();
    const auto number = value.get<double>();
    if (value.is_number_float() || std::abs(number) > kMaxNumber) return number;
    return value.get<int64_t>();
  }

  ResultFile& file_;
  std::map<std::string, std::pair<size_t, Kind>> columns_;
};

void read_json(string_view text, ResultFile& file) {
  JsonRows rows(file);
  bool in_rows = false;
  // Each row is discarded once parsed, or a large file would need ten times its size in memory.
  const auto take_row = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > kMaxJsonDepth) fail_at({file.name}, "nested more than ", kMaxJsonDepth, " deep");
    if (depth == 1 && event == json::parse_event_t::key) in_rows = value == "rows";
    if (!in_rows || depth != 2 || event != json::parse_event_t::object_end) return true;
    rows.add(value);
    return false;
  };
  json document;
  try {
    document = json::parse(text.begin(), text.end(), take_row);
  } catch (const json::exception& failure) {
    const string_view cause = failure.what();
    fail_at({file.name}, printable(cause.substr(cause.find(' ') + 1, 200)));
  }
  if (document["shard"].is_string()) file.shard = document["shard"];
  const json& format = document["format"];
  if (format.is_number() && format > kJsonFormat) {
    fail_at({file.name}, "the file has format ", format.dump(),
            ", and this version reads only format ", kJsonFormat, "; use a newer bench_sched");
  }
  if (format != kJsonFormat || document["rows"] != json::array()) {
    fail_at({file.name}, R"(expected results, as in {"format": 1, "rows": [{...}]})");
  }
}

}  // namespace

string_view ResultRow::text(CsvColumn column) const {
  const auto* text = column ? std::get_if<std::string>(&cells[*column]) : nullptr;
  return text != nullptr ? string_view(*text) : string_view();
}

std::optional<double> ResultRow::number(CsvColumn column) const {
  if (!column) return std::nullopt;
  if (const auto* count = std::get_if<int64_t>(&cells[*column])) return *count;
  if (const auto* real = std::get_if<double>(&cells[*column])) return *real;
  return std::nullopt;
}

CsvColumn ResultFile::column(string_view column_name) const {
  const auto found = absl::c_find(header, column_name);
  return found == header.end() ? CsvColumn() : found - header.begin();
}

FileLoc ResultFile::place_of(const ResultRow& row) const {
  return json ? FileLoc{name, 0, absl::StrCat("row ", row.line)}
              : FileLoc{name, static_cast<int>(row.line)};
}

bool ResultFile::is_interrupted() const {
  const CsvColumn message = column("message");
  return absl::c_any_of(rows,
                        [&](const ResultRow& row) { return row.text(message) == kInterrupted; });
}

bool holds_numbers(string_view column_name) {
  const Kind kind = kind_of(column_name);
  return kind == Kind::Whole || kind == Kind::Real;
}

absl::StatusOr<ResultFile> parse_results(string_view text, string_view name, EmptyFile empty) {
  return catch_failure([&] {
    ResultFile file = {.name = std::string(name),
                       .json = absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "{")};
    char separator = ',';
    if (file.json) {
      read_json(text, file);
    } else {
      separator = read_csv(text, file);
    }
    for (ResultRow& row : file.rows) row.cells.resize(file.header.size());
    const bool strict =
        empty == EmptyFile::Refused || (empty == EmptyFile::InShard && file.shard.empty());
    read_keys(file, strict);
    if (file.rows.empty() && strict) fail_at({name}, "the file has no rows");
    read_numbers(file, separator);
    return file;
  });
}

absl::StatusOr<ResultFile> read_results(const std::filesystem::path& path, EmptyFile empty) {
  ASSIGN_OR_RETURN(const std::string text, read_text_file(path));
  return parse_results(text, path.string(), empty);
}

}  // namespace bench_sched
