#include "reports/web/web_page.h"

#include <absl/strings/str_replace.h>

namespace bench_sched {
namespace {

constexpr PageFile kSharedPageFiles[] = {
#include "shared_page_files.inc"
};

// Our own data is far shallower, and the library recurses to copy or print a value.
constexpr int kDeepestPageData = 16;

}  // namespace

// All are replaced in one pass, so nothing in the data is taken for a comment; and without a '<',
// the data cannot end its element.
std::string web_page(absl::Span<const PageFile> files,
                     const std::map<std::string, nlohmann::json>& data) {
  std::map<std::string, std::string> parts;
  const auto comment = [](string_view name) { return absl::StrCat("/* ", name, " */"); };
  for (const PageFile& file : kSharedPageFiles) parts[comment(file.name)] = file.text;
  for (const PageFile& file : files) parts[comment(file.name)] = file.text;
  for (const auto& [name, value] : data) {
    parts[comment(name)] = absl::StrReplaceAll(
        value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), {{"<", "\\u003c"}});
  }
  return absl::StrReplaceAll(parts.at(comment("page")), parts);
}

std::optional<nlohmann::json> data_of_page(string_view page, string_view id) {
  const std::string opener = absl::StrCat(R"(<script type="application/json" id=")", id, R"(">)");
  const size_t start = page.find(opener);
  if (start == string_view::npos) return std::nullopt;
  page.remove_prefix(start + opener.size());
  page = page.substr(0, page.find('<'));
  const auto is_shallow = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    return depth <= kDeepestPageData;
  };
  nlohmann::json data =
      nlohmann::json::parse(page.begin(), page.end(), is_shallow, /*allow_exceptions=*/false);
  if (data.is_discarded()) return std::nullopt;
  return data;
}

nlohmann::json occupancy_steps(const Target& target, Footprint group) {
  nlohmann::json steps = nlohmann::json::array();
  for (group.registers = 1;; ++group.registers) {
    const int waves = occupancy(target, group).waves;
    if (waves == 0) return steps;
    if (!steps.empty() && steps.back()[1] == waves) steps.erase(steps.size() - 1);
    steps.push_back({group.registers, waves});
  }
}

}  // namespace bench_sched
