// The pieces from which explanations are set for a terminal. All of them keep users' text harmless.
#pragma once

#include <absl/types/span.h>

#include <cstdint>
#include <string>
#include <vector>

#include "reports/explain/site.h"
#include "support/status.h"

namespace bench_sched::explain_text {

using Lines = std::vector<std::string>;

inline constexpr size_t kNamed = 4;   // Items of a list in a sentence.
inline constexpr size_t kListed = 5;  // Rows of a table on the screen.

template <typename T>
absl::Span<const T> first(const std::vector<T>& items, size_t count) {
  return absl::MakeSpan(items).subspan(0, count);
}

// "line 7, k.cu:3", without the folders.
std::string place_text(const Site& site);
// "ld.global (line 7, k.cu:3)".
std::string site_text(const Site& site);
// +1,234.
std::string signed_text(int64_t count);
// With a decimal below 10, and rounded from there on.
std::string amount_text(double amount);

// Wraps at spaces, under a hanging label.
std::string paragraph(string_view label, string_view text);
// `right` tells which columns align to the right. A long last cell wraps.
std::string table_text(std::vector<Lines> rows, const std::vector<bool>& right);

}  // namespace bench_sched::explain_text
