#include "support/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

namespace bench_sched {
namespace {

constexpr size_t kLongestQuote = 80;
constexpr size_t kLongestChoice = 16;

// Insertions, deletions, substitutions and swaps of neighbours.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::vector<size_t>> d(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        d[i][j] = i + j;
        continue;
      }
      const size_t substitution = a[i - 1] == b[j - 1] ? 0 : 1;
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + substitution});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
      }
    }
  }
  return d[a.size()][b.size()];
}

}  // namespace

std::optional<int64_t> parse_integer(string_view text) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) absl::ConsumePrefix(&text, "+");
  const bool hex = absl::ConsumePrefix(&text, "0x") || absl::ConsumePrefix(&text, "0X");
  uint64_t magnitude = 0;
  const char* last = text.data() + text.size();
  const auto [end, failed] = std::from_chars(text.data(), last, magnitude, hex ? 16 : 10);
  if (failed != std::errc() || end != last) return std::nullopt;
  // Hexadecimal gives bits, so all 64 may be set.
  const uint64_t most = negative ? uint64_t{1} << 63 : hex ? UINT64_MAX : INT64_MAX;
  if (magnitude > most) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
}

std::optional<double> parse_real(string_view text) {
  if (!absl::StartsWith(text, "+-")) absl::ConsumePrefix(&text, "+");
  double number = 0;
  const char* last = text.data() + text.size();
  const auto [end, failed] = std::from_chars(text.data(), last, number);
  if (failed != std::errc() || end != last || !std::isfinite(number)) return std::nullopt;
  return number;
}

absl::StatusOr<int64_t> parse_integer(string_view what, string_view text, int64_t low,
                                      int64_t high) {
  const std::optional<int64_t> number = parse_integer(text);
  if (number && low <= *number && *number <= high) return *number;
  return error(what, ": expected a whole number from ", low, " to ", high, ", not ", quoted(text));
}

absl::Status unknown_name(string_view kind, string_view name, absl::Span<const std::string> known) {
  const std::string typed = absl::AsciiStrToLower(name.substr(0, kLongestQuote));
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& candidate : known) {
    const std::string lower = absl::AsciiStrToLower(candidate);
    size_t distance = edit_distance(typed, lower);
    if (typed.size() > 2 && absl::StrContains(lower, typed))
      distance = std::min<size_t>(distance, 2);
    if (distance < least && distance < lower.size()) {
      least = distance;
      nearest = &candidate;
    }
  }
  const std::string start = absl::StrCat("unknown ", kind, " ", quoted(name));
  if (nearest != nullptr) return error(start, "; did you mean '", *nearest, "'?");
  if (known.empty() || known.size() > kLongestChoice) return error(start);
  return error(start, "; choose from ", absl::StrJoin(known, ", "));
}

std::string Quoted::operator()(string_view text) const {
  return absl::StrCat("'", absl::Utf8SafeCEscape(text.substr(0, kLongestQuote)),
                      text.size() > kLongestQuote ? "...'" : "'");
}

}  // namespace bench_sched
