// How errors travel. Stages return absl::Status; a message reads "file:line: cause".
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace bench_sched {

// Abseil's, not the standard one: Debian builds Abseil with a type of its own.
using absl::string_view;

template <typename... Parts>
absl::Status error(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// "file:line", or just the file where the line is 0.
inline std::string place(string_view file, int line) {
  return line > 0 ? absl::StrCat(file, ":", line) : std::string(file);
}

// Unwinds a reader or an evaluator from deep inside. It never leaves the stage that threw it.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Failure(absl::StrCat(parts...));
}

// Runs a stage that may fail(), and returns its value or the failure as a status.
template <typename Stage>
auto catch_failure(const Stage& stage) -> absl::StatusOr<decltype(stage())> {
  try {
    return stage();
  } catch (const Failure& failure) {
    return error(failure.what());
  }
}

inline void ok_or_fail(const absl::Status& status) {
  if (!status.ok()) fail(status.message());
}

template <typename T>
T value_or_fail(absl::StatusOr<T> result) {
  ok_or_fail(result.status());
  return *std::move(result);
}

}  // namespace bench_sched

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define BENCH_SCHED_JOIN_TOKENS(a, b) a##b
#define BENCH_SCHED_JOIN(a, b) BENCH_SCHED_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `declaration` is not an expression.
#define ASSIGN_OR_RETURN(declaration, expression)                \
  auto BENCH_SCHED_JOIN(result_, __LINE__) = (expression);       \
  RETURN_IF_ERROR(BENCH_SCHED_JOIN(result_, __LINE__).status()); \
  declaration = *std::move(BENCH_SCHED_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
