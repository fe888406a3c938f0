// The entry point of the bench_sched program.
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "bench/cli/command_line.h"
#include "support/text.h"

namespace {

size_t terminal_width(int descriptor) {
  if (isatty(descriptor) == 0) return 0;
  const char* columns = std::getenv("COLUMNS");
  const int64_t asked = columns != nullptr ? bench_sched::parse_integer(columns).value_or(0) : 0;
  if (asked > 0 && asked <= UINT16_MAX) return asked;
  winsize size = {};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace

int main(int argc, char** argv) {
  bench_sched::Console console(std::cout, std::cerr, isatty(STDERR_FILENO) != 0,
                               {terminal_width(STDOUT_FILENO), terminal_width(STDERR_FILENO)});
  return bench_sched::run_command_line({argv + 1, argv + argc}, console);
}
