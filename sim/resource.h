// How long each part of a core works.
#pragma once

#include <string>
#include <vector>

namespace bench_sched {

struct ResourceUse {
  std::string name;   // It reads well after "the".
  double cycles = 0;  // If it worked without a pause.
};

using ResourceUses = std::vector<ResourceUse>;

}  // namespace bench_sched
