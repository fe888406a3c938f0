#include "bench/cli/console.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <ostream>

#include "reports/table.h"

namespace bench_sched {
namespace {

// As coarse as such an estimate is, so that it does not flicker.
std::string time_left_text(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(seconds));
  if (whole <= 20) return absl::StrCat(whole, " s");
  if (whole <= 90) return absl::StrCat((whole + 4) / 5 * 5, " s");
  const int64_t minutes = (whole + 30) / 60;
  if (minutes < 60) return absl::StrCat(minutes, " min");
  return absl::StrCat(minutes / 60, " h ", minutes % 60, " min");
}

}  // namespace

std::string progress_text(double done, double seconds, size_t width) {
  constexpr int kWidestBar = 30;
  constexpr int kBesideBar = 27;  // "[] 100%, 10 h 59 min left", and the cursor.
  constexpr double kFewestSeconds = 2;
  constexpr double kLeastDone = 0.001;
  done = std::clamp(done, 0.0, 1.0);
  const int percent = static_cast<int>(100 * done);
  const int length = width > 0 ? std::min(kWidestBar, int(width) - kBesideBar) : kWidestBar;
  std::string text;
  if (length > 0)
    text = absl::StrFormat("[%-*s] ", length, std::string(percent * length / 100, '#'));
  absl::StrAppendFormat(&text, "%3d%%", percent);
  if (seconds >= kFewestSeconds && done >= kLeastDone && done < 1)
    absl::StrAppend(&text, ", ", time_left_text(seconds * (1 - done) / done), " left");
  // A line that wraps could not be drawn over.
  return width > 0 ? text.substr(0, width - 1) : text;
}

absl::Status Console::print(string_view data) {
  wipe_bar();
  errno = 0;
  if (data_ << data << std::flush) return absl::OkStatus();
  return error("standard output: ", errno != 0 ? std::strerror(errno) : "cannot write");
}

void Console::report(string_view level, string_view message) {
  const std::string line = absl::StrCat("bench_sched: ", level, ": ", printable(message), "\n");
  if (!reported_.insert(line).second) return;
  wipe_bar();
  messages_ << line << std::flush;
}

void Console::show_progress(double done) {
  if (!interactive_) return;
  const auto now = std::chrono::steady_clock::now();
  if (!started_) started_ = now;
  done_ = std::max(done_, done);
  std::string bar = progress_text(done_, std::chrono::duration<double>(now - *started_).count(),
                                  widths_.messages);
  bar.resize(std::max(bar.size(), bar_.size()), ' ');
  if (bar == bar_) return;
  bar_ = bar;
  messages_ << '\r' + bar_ << std::flush;
}

void Console::hide_progress() {
  wipe_bar();
  started_.reset();
  done_ = 0;
}

void Console::wipe_bar() {
  if (bar_.empty()) return;
  messages_ << '\r' + std::string(bar_.size(), ' ') + '\r' << std::flush;
  bar_.clear();
}

}  // namespace bench_sched
