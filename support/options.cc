#include "support/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

#include "support/text.h"

namespace bench_sched {
namespace {

absl::StatusOr<int64_t> option_value(string_view owner, const OptionSpec& spec, string_view item) {
  const size_t equals = item.find('=');
  const bool flag = spec.low == 0 && spec.high == 1;
  const std::string what = absl::StrCat(owner, ":", spec.name);
  if (equals == string_view::npos) {
    if (flag) return 1;
    return error(what, ": needs a value, as in ", spec.name, "=", spec.initial);
  }
  const std::string text = absl::AsciiStrToLower(item.substr(equals + 1));
  if (flag && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  return parse_integer(what, text, spec.low, spec.high);
}

}  // namespace

string_view choice_name(string_view choice) { return choice.substr(0, choice.find(':')); }

absl::StatusOr<Options> Options::parse(string_view choice, absl::Span<const OptionSpec> specs) {
  const string_view owner = choice_name(choice);
  Options options;
  std::vector<std::string> names;
  for (const OptionSpec& spec : specs) {
    options.values_[spec.name] = spec.initial;
    names.push_back(spec.name);
  }
  const auto initial = options.values_;

  for (string_view item : absl::StrSplit(choice.substr(owner.size()), ':', absl::SkipEmpty())) {
    const string_view name = item.substr(0, item.find('='));
    const auto found = std::find(names.begin(), names.end(), name);
    if (names.empty()) return error(owner, " takes no options, but was given ", quoted(item));
    if (found == names.end())
      return error(owner, ": ", unknown_name("option", name, names).message());
    ASSIGN_OR_RETURN(options.values_[*found],
                     option_value(owner, specs[found - names.begin()], item));
  }

  options.key_ = std::string(owner);
  for (const auto& [name, value] : options.values_) {
    if (value != initial.at(name)) absl::StrAppend(&options.key_, ":", name, "=", value);
  }
  return options;
}

}  // namespace bench_sched
