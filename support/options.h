// The "name:option=value:option=value" that chooses a scheduler or a built-in workload.
#pragma once

#include <absl/types/span.h>

#include <cstdint>
#include <map>
#include <string>

#include "support/status.h"

namespace bench_sched {

// An integer option that its owner declares. One from 0 to 1 is a flag: it also takes true and
// false, and its bare name sets it.
struct OptionSpec {
  std::string name;
  int64_t initial = 0;
  int64_t low = 0;
  int64_t high = 1;
  std::string summary;
};

// What stands before the first colon.
string_view choice_name(string_view choice);

class Options {
 public:
  static absl::StatusOr<Options> parse(string_view choice, absl::Span<const OptionSpec> specs);

  // The value of a declared option.
  int64_t operator[](const std::string& name) const { return values_.at(name); }

  // The name with its non-default options, sorted: equal choices get equal keys.
  const std::string& key() const { return key_; }

 private:
  std::map<std::string, int64_t> values_;
  std::string key_;
};

}  // namespace bench_sched
