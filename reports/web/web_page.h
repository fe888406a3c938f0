// What the dashboard and the page for one kernel share: each is one HTML file, with JSON inside.
#pragma once

#include <absl/types/span.h>

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "targets/occupancy.h"

namespace bench_sched {

// As embed_files() lists them: the name has no extension.
struct PageFile {
  const char* name;
  const char* text;
};

// The file "page" names the others, those of this folder and each of `data` in comments such as
// "/* style */". The result has their texts in those places.
std::string web_page(absl::Span<const PageFile> files,
                     const std::map<std::string, nlohmann::json>& data);

// The JSON in the script element with this id, of a page that web_page() made. None for any other
// text.
std::optional<nlohmann::json> data_of_page(string_view page, string_view id);

// Lists each occupancy that a group of this shape can have, as [most registers, waves].
nlohmann::json occupancy_steps(const Target& target, Footprint group);

// Interns values, so that a page holds each once.
template <typename Value>
class PagePool {
 public:
  int64_t index_of(const Value& value) {
    const auto [entry, fresh] = indices_.try_emplace(value, values_.size());
    if (fresh) values_.push_back(value);
    return entry->second;
  }
  const std::vector<Value>& values() const { return values_; }

 private:
  std::map<Value, int64_t> indices_;
  std::vector<Value> values_;
};

}  // namespace bench_sched
