#include "reports/kernel_page/kernel_page.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <algorithm>

#include "reports/kernel_names.h"
#include "reports/web/web_page.h"
#include "support/file.h"
#include "support/hash.h"
#include "support/symbol.h"

namespace bench_sched {
namespace {

constexpr PageFile kKernelPageFiles[] = {
#include "kernel_page_files.inc"
};

constexpr size_t kLongestPageStem = 48;

std::string text_field(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

// Escapes all but the slashes, so that no file's name is taken for a scheme or a fragment.
std::string address_of(const std::filesystem::path& file, const std::filesystem::path& from) {
  const auto whole = [](const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::absolute(path.empty() ? "." : path, ignored).lexically_normal();
  };
  std::string address;
  for (const unsigned char byte : whole(file).lexically_relative(whole(from)).string()) {
    if (absl::ascii_isalnum(byte) || string_view("/-_.").find(char(byte)) != string_view::npos) {
      address += char(byte);
    } else {
      absl::StrAppendFormat(&address, "%%%02X", byte);
    }
  }
  return address;
}

// Empty unless the text is a kernel's page.
std::vector<KernelPageLink::Row> rows_of_page(string_view page) {
  const std::optional<nlohmann::json> listed = data_of_page(page, "rows");
  std::vector<KernelPageLink::Row> rows;
  if (!listed || !listed->is_array()) return rows;
  for (const nlohmann::json& row : *listed) {
    const auto cycles = row.find("cycles");
    if (cycles == row.end() || !cycles->is_number_integer()) return {};
    rows.push_back({.input = text_field(row, "input"), .cycles = cycles->get<int64_t>()});
    for (size_t i = 0; i < kKeyColumns.size(); ++i)
      rows.back().key[i] = text_field(row, kKeyColumns[i]);
  }
  return rows;
}

absl::Status not_a_kernel_page(const std::filesystem::path& path) {
  return error_at({path.string()}, "this is not a page that `explain` wrote");
}

}  // namespace

RowKey result_key(const Result& result) {
  return {result.workload, result.kernel, result.target, result.scheduler,
          join_words({result.variant, result.swept, result.swept_options})};
}

std::string kernel_page_name(const RowKey& key) {
  const std::string name = source_name(key[kKernel]);
  std::string stem;
  for (const char letter : absl::StrCat(name.substr(0, name.find_first_of("<(")), " ",
                                        key[kScheduler], " ", key[kTarget])) {
    if (absl::ascii_isalnum(letter) || letter == '_') {
      stem += letter;
    } else if (!stem.empty() && stem.back() != '-') {
      stem += '-';
    }
  }
  uint64_t hash = 0;
  for (const std::string& part : key) hash = mix(hash, stable_hash(part));
  return absl::StrFormat("%s-%012x.html", stem.substr(0, kLongestPageStem), hash >> 16);
}

nlohmann::json kernel_page_row(const Result& result) {
  nlohmann::json row = nlohmann::json::object();
  const Table table = result_table({result}, /*timings=*/false);
  for (size_t i = 0; i < table.header.size(); ++i) {
    const Cell& cell = table.rows[0][i];
    if (!std::holds_alternative<std::monostate>(cell))
      row[table.header[i]] = nlohmann::json::parse(json_cell(cell));
  }
  return row;
}

std::string kernel_page(nlohmann::json runs, nlohmann::json comparison) {
  nlohmann::json rows = nlohmann::json::array();
  std::vector<std::string> kernels;
  for (nlohmann::json& run : runs) {
    rows.push_back(run["row"]);
    kernels.push_back(text_field(run["row"], "kernel"));
  }
  const std::map<std::string, std::string> names = short_kernel_names(kernels);
  for (size_t i = 0; i < kernels.size(); ++i) {
    runs[i]["name"] = names.at(kernels[i]);
    runs[i]["signature"] = source_name(kernels[i]);
  }
  std::map<std::string, nlohmann::json> data = {{"rows", std::move(rows)}};
  nlohmann::json& all = data["runs"];
  all["format"] = kKernelPageFormat;
  all["causes"] = kStallCauses;
  all["otherWork"] = kOtherWork;
  all["otherWorkAdvice"] = kOtherWorkAdvice;
  all["runs"] = std::move(runs);
  all["comparison"] = std::move(comparison);
  return web_page(kKernelPageFiles, data);
}

absl::StatusOr<nlohmann::json> read_last_run(const std::filesystem::path& page) {
  ASSIGN_OR_RETURN(const std::string text, read_file(page));
  std::optional<nlohmann::json> data = data_of_page(text, "runs");
  if (rows_of_page(text).empty() || !data || !data->is_object()) return not_a_kernel_page(page);
  if ((*data)["format"] != kKernelPageFormat)
    return error_at({page.string()}, "another version wrote this page, in another format");
  nlohmann::json& runs = (*data)["runs"];
  if (!runs.is_array() || runs.empty() || !runs.back().is_object() ||
      !runs.back()["row"].is_object() || !runs.back()["kernel"].is_string()) {
    return not_a_kernel_page(page);
  }
  return std::move(runs.back());
}

absl::StatusOr<std::vector<KernelPageLink>> find_kernel_pages(const std::filesystem::path& path,
                                                              const std::filesystem::path& from) {
  std::error_code failure;
  const bool is_folder = std::filesystem::is_directory(path, failure);
  std::vector<std::filesystem::path> files;
  if (is_folder) {
    for (std::filesystem::directory_iterator entry(path, failure), end; !failure && entry != end;
         entry.increment(failure)) {
      std::error_code ignored;
      if (is_page_name(entry->path()) && entry->is_regular_file(ignored))
        files.push_back(entry->path());
    }
    if (failure) return error_at({path.string()}, failure.message());
    std::ranges::sort(files);
  } else {
    files.push_back(path);
  }
  std::vector<KernelPageLink> links;
  for (const std::filesystem::path& file : files) {
    ASSIGN_OR_RETURN(const std::string text, read_file(file));
    KernelPageLink link = {address_of(file, from), rows_of_page(text)};
    if (link.rows.empty() && !is_folder) return not_a_kernel_page(file);
    if (!link.rows.empty()) links.push_back(std::move(link));
  }
  return links;
}

bool is_page_name(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  return extension == ".html" || extension == ".htm";
}

}  // namespace bench_sched
