// CPU time, for the columns that --timings adds.
#pragma once

#include <ctime>

namespace bench_sched {

// Microseconds that the calling thread has run.
inline double thread_cpu_us() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

}  // namespace bench_sched
