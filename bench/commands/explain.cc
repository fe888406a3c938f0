// `explain`: why a kernel runs as it does, or why two runs differ.
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <deque>
#include <map>
#include <sstream>

#include "bench/cli/command.h"
#include "bench/cli/output.h"
#include "bench/explain/explain.h"
#include "bench/explain/page.h"
#include "bench/run/chosen_rows.h"
#include "reports/compare/row_pairs.h"
#include "reports/kernel_names.h"
#include "reports/kernel_page/kernel_page.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"

namespace bench_sched {
namespace {

constexpr size_t kMostRuns = 2;
constexpr int64_t kUsualPages = 20;

absl::Status too_many(string_view what) {
  return error("explain takes one run, or two to compare, but ", what);
}

// Two kernels of one file are compared only if --kernel asks for that.
absl::Status check_choice(const Plan& plan, const std::vector<Outcome>& outcomes) {
  const Result& first = outcomes.front().result;
  const Result& last = outcomes.back().result;
  const bool by_chance = first.kernel != last.kernel && plan.jobs.size() == 1 &&
                         plan.jobs.front().requests.size() == 1 && !plan.kernel_filter;
  const std::string hint =
      absl::StrCat("; --kernel picks a kernel, such as ", quoted(first.kernel));
  if (outcomes.size() > kMostRuns) {
    return too_many(absl::StrCat("these options choose ", outcomes.size(), hint));
  }
  return by_chance ? too_many("the file's two kernels were not asked for" + hint)
                   : absl::OkStatus();
}

// Prefers the full path, since the files of two builds often have the same name.
const std::string& workload_of(const Outcome& outcome) {
  const std::string& path = outcome.scheduled.tools->path;
  return path.empty() ? outcome.result.workload : path;
}

absl::Status measure(Outcome& outcome, const SimulationOptions& options) {
  return measure(outcome.scheduled, options, outcome.result);
}

// The cycles of the same run without passes. None if it has no passes or fails without them.
std::optional<int64_t> run_without_passes(Plan& plan, const SimulationOptions& options) {
  std::vector<ChosenPass>& passes = plan.sweep.front().passes;
  if (passes.empty()) return std::nullopt;
  std::vector<ChosenPass> chosen = std::exchange(passes, {});
  std::ostringstream discarded;
  Console quiet(discarded, discarded, /*interactive=*/false);
  absl::StatusOr<std::vector<Outcome>> plain =
      run_plan(plan, {.fidelity = options.fidelity, .keep_schedules = true}, quiet);
  passes = std::move(chosen);
  if (!plain.ok() || !all_ok(*plain) || !measure(plain->front(), options).ok()) return std::nullopt;
  return plain->front().result.cycles;
}

// If `source` is compared with a schedule that went through our back end, reallocates `source` too,
// so that only the order differs. Returns the measured result of the unchanged vendor's code.
std::optional<Result> reallocate_source(std::vector<Outcome>& outcomes, Fidelity fidelity) {
  for (Outcome& outcome : outcomes) {
    const Result& rival =
        (&outcome == &outcomes.front() ? outcomes.back() : outcomes.front()).result;
    Result& result = outcome.result;
    const std::string source = outcome.scheduled.backend->chosen().key();
    if (source != "source" || !result.has_vendors_registers() || rival.has_vendors_registers() ||
        is_reallocated_source(rival.scheduler)) {
      continue;
    }
    Outcome vendors = outcome;
    ok_or_fail(measure(vendors, {fidelity}));
    result.scheduler.replace(0, source.size(), kReallocatedSource);
    result.back_end = kOurBackEnd;
    outcome.scheduled.schedule.keep_allocation = false;
    return vendors.result;
  }
  return std::nullopt;
}

// Measures one run or two, and explains each and their difference. The outcomes must outlive it.
class Findings {
 public:
  // Reports for people have short names.
  Findings(std::vector<Outcome>& outcomes, Fidelity fidelity, bool short_names) {
    const std::optional<Result> vendor_result = reallocate_source(outcomes, fidelity);
    std::vector<std::string*> kernels;
    for (Outcome& outcome : outcomes) {
      ok_or_fail(measure(outcome, {fidelity}));
      rows_.push_back(kernel_page_row(outcome.result));
      paths_.push_back(outcome.scheduled.tools->path);
      kernels.push_back(&outcome.result.kernel);
    }
    // The second of two builds has been numbered as a repeat, but in its own results it is none.
    const std::string variant = rows_.front().value("variant", "");
    if (paths_.front() != paths_.back() &&
        absl::StrReplaceAll(rows_.back().value("variant", ""), {{"#2", ""}}) == variant) {
      rows_.back()["variant"] = variant;
    }
    if (short_names) shorten_kernel_names(kernels);
    for (const Outcome& outcome : outcomes)
      facts_.push_back(runs_.emplace_back(outcome, fidelity).explain());
    if (outcomes.size() == 1) return;
    difference_ = find_difference(runs_.front(), runs_.back());
    difference_->vendor_result = vendor_result;
    if (workload_of(outcomes.front()) == workload_of(outcomes.back())) return;
    for (size_t i = 0; i < kMostRuns; ++i)
      difference_->labels[i] = absl::StrCat(workload_of(outcomes[i]), ": ", difference_->labels[i]);
  }

  void set_cycles_without_passes(std::optional<int64_t> cycles) {
    facts_.front().cycles_without_passes = cycles;
  }

  std::string report(Format format) const {
    return difference_ ? render(facts_.front(), facts_.back(), *difference_, format)
                       : render(facts_.front(), format);
  }

  // `earlier` is a run of another page, which becomes A.
  std::string page(std::optional<nlohmann::json> earlier) const {
    const TableWidth unlimited(0);
    nlohmann::json runs = nlohmann::json::array();
    if (earlier) runs.push_back(*std::move(earlier));
    for (size_t i = 0; i < facts_.size(); ++i)
      runs.push_back(page_run(runs_[i], facts_[i], rows_[i], paths_[i]));
    nlohmann::json comparison;
    if (difference_) {
      comparison = page_difference(*difference_, runs_.front(), runs_.back());
      comparison["report"] = report(Format::Table);
    }
    if (runs.size() == kMostRuns) {
      comparison["partners"] = page_partners(runs.front(), runs.back());
      runs.front().erase("kernel");
    }
    return kernel_page(std::move(runs), std::move(comparison));
  }

 private:
  std::deque<ExplainedRun> runs_;
  std::vector<Explanation> facts_;
  std::vector<nlohmann::json> rows_;
  std::vector<std::string> paths_;
  std::optional<Difference> difference_;
};

bool asks_for_page(const Arguments& arguments) {
  const std::optional<std::string> format = arguments.text("format");
  return format ? absl::EqualsIgnoreCase(*format, "html")
                : is_page_name(arguments.text("output").value_or(""));
}

absl::StatusOr<Output> choose_report(const Arguments& arguments) {
  if (asks_for_page(arguments)) return choose_destination(arguments);
  if (arguments.has("against")) return error("--against needs a page, as in --output=why.html");
  return choose_output(arguments, "html");
}

// `against` is a folder of earlier pages, or empty.
absl::Status write_row_page(Outcome outcome, Fidelity fidelity, const std::filesystem::path& folder,
                            const std::filesystem::path& against, Console& console) {
  const RowKey key = result_key(outcome.result);
  const std::string name = kernel_page_name(key);
  std::optional<nlohmann::json> earlier;
  if (std::error_code ignored; !against.empty()) {
    if (std::filesystem::exists(against / name, ignored)) {
      ASSIGN_OR_RETURN(earlier, read_last_run(against / name));
    } else {
      console.warn(absl::StrCat("--against: no page of ", quoted(key_text(key)), ", so ", name,
                                " shows one run"));
    }
  }
  std::vector<Outcome> alone;
  alone.push_back(std::move(outcome));
  ASSIGN_OR_RETURN(
      const std::string page, catch_failure([&] {
        return Findings(alone, fidelity, /*short_names=*/true).page(std::move(earlier));
      }));
  RETURN_IF_ERROR(write_file(folder / name, page));
  return console.print(absl::StrCat(printable((folder / name).string()), "\n"));
}

// A page for each row of a file. One that fails does not cost the others theirs.
absl::StatusOr<ExitStatus> explain_rows(const Arguments& arguments, Console& console) {
  const std::filesystem::path folder = arguments.text("output").value_or("-");
  if (folder == "-" || is_page_name(folder) ||
      (arguments.has("format") && !asks_for_page(arguments)))
    return error("--rows writes pages to a folder, as in --output=why/");
  const std::filesystem::path against = arguments.text("against").value_or("");
  std::error_code failure;
  if (!against.empty() && !std::filesystem::is_directory(against, failure))
    return error("--against: with --rows it names a folder of pages, and ", against.string(),
                 " is none");
  ASSIGN_OR_RETURN(const std::optional<int64_t> top, arguments.integer("top", 1, INT32_MAX));
  ASSIGN_OR_RETURN(const Fidelity fidelity, read_fidelity(arguments));
  ASSIGN_OR_RETURN(Plan plan, make_plan(arguments, "all", console));
  RETURN_IF_ERROR(add_reallocated_source(plan.schedulers));
  ASSIGN_OR_RETURN(std::vector<RowKey> rows, read_chosen_rows(*arguments.text("rows")));
  if (const size_t most = top.value_or(kUsualPages); rows.size() > most) {
    console.note(absl::StrCat("explaining the first ", most, " of ", rows.size(),
                              " rows; --top changes that"));
    rows.resize(most);
  }
  std::filesystem::create_directories(folder, failure);
  if (failure) return error("--output: ", folder.string(), ": ", failure.message());

  narrow_plan(plan, rows);
  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes,
                   run_plan(plan, {.fidelity = fidelity, .keep_schedules = true}, console));
  RepeatedKeys keys;
  std::map<RowKey, Outcome*> by_key;
  for (Outcome& outcome : outcomes) {
    keys.number(outcome.result);
    by_key[result_key(outcome.result)] = &outcome;
  }
  ExitStatus status = ExitStatus::Ok;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Progress progress(
        [&](double done) { console.show_progress((double(i) + done) / double(rows.size())); });
    const auto found = by_key.find(rows[i]);
    if (found == by_key.end() || !found->second->result.ok()) {
      if (found == by_key.end())
        console.report_error(absl::StrCat("these options make no row ", quoted(key_text(rows[i]))));
      status = ExitStatus::Failed;
      continue;
    }
    const absl::Status written =
        write_row_page(std::move(*found->second), fidelity, folder, against, console);
    if (written.ok()) continue;
    console.report_error(written.message());
    status = ExitStatus::Failed;
  }
  console.hide_progress();
  return status;
}

absl::StatusOr<ExitStatus> explain(const Arguments& arguments, Console& console) {
  if (arguments.has("rows")) return explain_rows(arguments, console);
  if (arguments.has("top")) return error("--top needs --rows");
  ASSIGN_OR_RETURN(const Output output, choose_report(arguments));
  std::optional<nlohmann::json> earlier;
  if (const std::optional<std::string> against = arguments.text("against")) {
    ASSIGN_OR_RETURN(earlier, read_last_run(*against));
  }
  ASSIGN_OR_RETURN(Plan plan, make_plan(arguments, "source", console));
  const size_t ways =
      plan.schedulers.size() * std::max<size_t>(plan.target_names.size(), 1) * plan.sweep.size();
  if (ways > kMostRuns)
    return too_many(absl::StrCat("the schedulers, targets and sweeps make ", ways));
  if (ways * plan.jobs.size() > kMostRuns && !plan.kernel_filter) {
    return too_many(
        absl::StrCat("there are ", plan.jobs.size(), " workloads; name fewer, or give --kernel"));
  }

  // Nothing is simulated until the choice is known to be small enough.
  ASSIGN_OR_RETURN(const Fidelity fidelity, read_fidelity(arguments));
  const SimulationOptions options = {fidelity};
  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes,
                   run_plan(plan, {.fidelity = options.fidelity, .keep_schedules = true}, console));
  RETURN_IF_ERROR(check_choice(plan, outcomes));
  if (earlier && outcomes.size() > 1)
    return error("--against compares one run with the page's, but these options choose two");
  if (!all_ok(outcomes)) return ExitStatus::Failed;
  const absl::StatusOr<std::string> text = catch_failure([&] {
    const Progress progress([&](double done) { console.show_progress(done); });
    Findings findings(outcomes, fidelity, output.format == Format::Table);
    if (outcomes.size() == 1) findings.set_cycles_without_passes(run_without_passes(plan, options));
    return asks_for_page(arguments) ? findings.page(std::move(earlier))
                                    : findings.report(output.format);
  });
  console.hide_progress();
  RETURN_IF_ERROR(text.status());
  RETURN_IF_ERROR(output.write(*text, console));
  return ExitStatus::Ok;
}

}  // namespace

Command explain_command() {
  std::vector<Flag> flags = plan_flags();
  flags.insert(
      flags.end(),
      {kExactFlag,
       kCoresFlag,
       {"format", "table|csv|json|html", kFormatFlag.help},
       {"output", "PATH",
        "write to a file, such as why.html for a web page; with --rows, to a folder"},
       {"against", "PATH",
        "take A from a page that another build wrote; with --rows, from a folder"},
       {"rows", "FILE",
        "a page for each row of a result file, or each that trips the gate in compare's CSV"},
       {"top", "N", "only the first N of those rows; 20 by default"}});
  return {.name = "explain",
          .usage = "--workload=W [--workload=W2] [--scheduler=A[,B]] [OPTION...]",
          .summary = "Tells why a kernel runs as it does, or why two runs differ",
          .flags = flags,
          .run = explain};
}

}  // namespace bench_sched
