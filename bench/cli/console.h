// The program's two output streams: one for data, and one for messages and progress.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <chrono>
#include <iosfwd>
#include <optional>
#include <string>

#include "support/status.h"

namespace bench_sched {

// The columns of the terminal that a stream goes to; 0 if that is no terminal, or is not known.
struct TerminalWidths {
  size_t data = 0;
  size_t messages = 0;
};

// A bar, the share that is done and, once there is enough to go by, the time that is left.
std::string progress_text(double done, double seconds, size_t width);

// Not thread-safe.
class Console {
 public:
  // `interactive`: the messages go to a terminal, where a progress bar can redraw itself.
  Console(std::ostream& data, std::ostream& messages, bool interactive, TerminalWidths widths = {})
      : data_(data), messages_(messages), interactive_(interactive), widths_(widths) {}

  bool interactive() const { return interactive_; }
  size_t data_width() const { return widths_.data; }

  // Fails if the data cannot be written, as on a full disk.
  absl::Status print(string_view data);

  // A message is shown once, however many rows share it.
  void report_error(string_view message) { report("error", message); }
  void warn(string_view message) { report("warning", message); }
  void note(string_view message) { report("note", message); }

  // `done` runs from 0 to 1. The first call starts the clock, and the bar never goes back.
  void show_progress(double done);
  // Ends the task that the bar was for.
  void hide_progress();

 private:
  void report(string_view level, string_view message);
  void wipe_bar();

  std::ostream& data_;
  std::ostream& messages_;
  bool interactive_;
  TerminalWidths widths_;
  std::optional<std::chrono::steady_clock::time_point> started_;
  double done_ = 0;
  std::string bar_;  // The progress bar that is now on the screen.
  absl::flat_hash_set<std::string> reported_;
};

}  // namespace bench_sched
