#include "transforms/passes/pass.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "ir/finalize.h"
#include "support/text.h"

namespace bench_sched {

// Declares a pass's function and lists it, so that a pass needs no header.
#define ADD_PASS(function) \
  extern Pass function();  \
  all.push_back((function)())

const std::vector<Pass>& builtin_passes() {
  static const std::vector<Pass> passes = [] {
    std::vector<Pass> all;
    ADD_PASS(unroll_pass);
    ADD_PASS(pull_constants_pass);
    ADD_PASS(modulo_schedule_pass);
    return all;
  }();
  return passes;
}

absl::StatusOr<ChosenPass> choose_pass(string_view choice) {
  std::vector<std::string> known;
  for (const Pass& pass : builtin_passes()) {
    known.push_back(pass.name);
    if (pass.name != choice_name(choice)) continue;
    ASSIGN_OR_RETURN(Options options, Options::parse(choice, pass.options));
    return ChosenPass{&pass, std::move(options)};
  }
  return unknown_name("pass", choice_name(choice), known);
}

std::string passes_key(absl::Span<const ChosenPass> passes) {
  return absl::StrJoin(passes, ",", [](std::string* text, const ChosenPass& chosen) {
    text->append(chosen.options.key());
  });
}

absl::StatusOr<std::vector<PassReport>> run_passes(absl::Span<const ChosenPass> passes,
                                                   const PassContext& context, Kernel& kernel) {
  std::vector<PassReport> reports;
  for (const auto& [pass, options] : passes) {
    ASSIGN_OR_RETURN(std::vector<PassNote> notes, pass->run(kernel, context, options));
    const bool changed = std::ranges::any_of(notes, &PassNote::changed);
    if (changed) {
      absl::StatusOr<Kernel> finalized = finalize(std::move(kernel));
      RETURN_IF_ERROR(with_note(finalized.status(), " (after " + pass->name + ")"));
      kernel = *std::move(finalized);
    }
    reports.push_back({options.key(), std::move(notes), changed});
  }
  return reports;
}

}  // namespace bench_sched
