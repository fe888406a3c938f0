// Runs `explain` on kernels in the text form, and reads its facts.
#pragma once

#include <nlohmann/json.hpp>

#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

using Json = nlohmann::json;

class Explain : public ::testing::Test {
 protected:
  // On a chip of one core, so that small grids fill it.
  Invocation run(const Strings& kernels, Strings words = {}, const char* command = "explain") {
    words.insert(words.begin(), {command, "--set=chip.cores=1"});
    for (size_t i = 0; i < kernels.size(); ++i) {
      words.push_back("--workload=" + folder_.write(absl::StrCat(i, ".kernel"), kernels[i]));
    }
    return invoke(words);
  }

  Json facts(const Strings& kernels, Strings words) {
    words.emplace_back("--format=json");
    const Invocation result = run(kernels, words);
    EXPECT_EQ(result.status, 0) << result.err;
    return Json::parse(result.out)["rows"];
  }

  ScratchFolder folder_;
};

// The first such row.
inline Json find(const Json& rows, const char* section, const char* name = nullptr,
                 const char* run = nullptr) {
  for (const Json& row : rows) {
    if (row["section"] == section && (name == nullptr || row["name"] == name) &&
        (run == nullptr || row["run"] == run)) {
      return row;
    }
  }
  return Json::object();
}

inline int64_t gap(const Json& rows) {
  return find(rows, "result", "cycles", "B")["value"].get<int64_t>() -
         find(rows, "result", "cycles", "A")["value"].get<int64_t>();
}

}  // namespace
}  // namespace bench_sched
