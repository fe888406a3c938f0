// `emit`: what a scheduler made of each kernel.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "bench/cli/command.h"
#include "bench/cli/input_files.h"
#include "bench/cli/output.h"
#include "bench/explain/explain.h"
#include "bench/run/runner.h"
#include "ir/text/text.h"
#include "pipeline/compile_schedule.h"
#include "pipeline/write_schedule.h"
#include "pipeline/written_code.h"
#include "reports/table.h"
#include "schedulers/dag/dot.h"
#include "sim/observers/timeline.h"
#include "support/file.h"
#include "workloads/amd/mir/mir.h"

namespace bench_sched {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultTraceLimit = 10'000;
constexpr int64_t kMaxTraceLimit = 10'000'000;
constexpr int64_t kMaxTimelineLimit = 500'000;  // About what a viewer can load.

enum class EmitForm : uint8_t { Text, Trace, Dot, Mir, Timeline, Assembly, Cubin, Sass };
constexpr const char* kEmitExtensions[] = {kTextExtension, ".trace", ".dot",   kMirExtension,
                                           ".json",        ".s",     ".cubin", ".sass"};

std::optional<CodeForm> code_form(EmitForm form) {
  switch (form) {
    case EmitForm::Assembly: return CodeForm::Assembly;
    case EmitForm::Cubin: return CodeForm::Cubin;
    case EmitForm::Sass: return CodeForm::Sass;
    default: return std::nullopt;
  }
}

// Wraps the concatenated texts of the kernels into a complete file.
std::string whole_file(EmitForm form, const std::string& texts) {
  return form == EmitForm::Timeline ? trace_file(texts) : texts;
}

absl::StatusOr<std::string> emit_schedule(const SchedResult& scheduled, const Result& result,
                                          EmitForm form, int64_t limit) {
  const PreparedKernel& prepared = *scheduled.prepared;
  const Schedule& schedule = scheduled.schedule;
  if (form == EmitForm::Dot)
    return to_dot(with_moves(*prepared.kernel, schedule.moves), *prepared.target, schedule.order);
  if (form == EmitForm::Text) return schedule_as_text(scheduled);
  ASSIGN_OR_RETURN(const Program program, compile_schedule(prepared, schedule, scheduled.post_ra));
  if (form == EmitForm::Timeline) {
    const std::string title = absl::StrCat(result.workload, ": ", title_of(result), ", grid ",
                                           result.grid, ", block ", result.block);
    ASSIGN_OR_RETURN(const Timeline timeline,
                     make_timeline(*scheduled.profiled, program, title, limit));
    return trace_events(timeline);
  }
  ASSIGN_OR_RETURN(const std::string trace,
                   trace_text(scheduled.profiled->profile, program, limit));
  return absl::StrCat("# ", printable(prepared.kernel->name), " on ",
                      printable(prepared.target->name), ", scheduled by ",
                      printable(result.scheduler), "\n", trace);
}

bool writes_folder(const Arguments& arguments) {
  const std::string output = arguments.text("output").value_or("-");
  std::error_code ignored;
  const auto is_folder = [&](const std::string& name) { return fs::is_directory(name, ignored); };
  return output != "-" && (output.ends_with('/') || is_folder(output) ||
                           std::ranges::any_of(arguments.all("workload"), is_folder));
}

// Each job's file in the folder: its own name, with the form's extension.
absl::StatusOr<std::map<const Job*, fs::path>> name_files(const Plan& plan,
                                                          const Arguments& arguments,
                                                          EmitForm form) {
  const InputFiles inputs(arguments, /*operands_are_files=*/false);
  std::map<const Job*, fs::path> files;
  std::map<fs::path, const Job*> owners;
  for (const Job& job : plan.jobs) {
    fs::path file = *arguments.text("output");
    // A suite's keys may contain "..", but the output must stay inside the output folder.
    for (const fs::path& part : fs::path(job.workload.key).relative_path()) {
      if (part != "..") file /= part;
    }
    file.replace_extension(kEmitExtensions[static_cast<size_t>(form)]);
    RETURN_IF_ERROR(inputs.check_output("output", file));
    if (const auto [owner, fresh] = owners.emplace(file, &job); !fresh) {
      return error("--output: ", source_of(owner->second->workload), " and ",
                   source_of(job.workload), " would both become ", file.string());
    }
    files[&job] = file;
  }
  return files;
}

absl::StatusOr<ExitStatus> emit_folder(const Plan& plan, Action action, const Arguments& arguments,
                                       EmitForm form, Console& console) {
  ASSIGN_OR_RETURN(const auto files, name_files(plan, arguments, form));
  ExitStatus status = ExitStatus::Ok;
  action.deliver_text = [&](const Job& job, const std::string& text) {
    const fs::path& file = files.at(&job);
    std::error_code ignored;  // Writing the file then fails, and says why.
    fs::create_directories(file.parent_path(), ignored);
    if (const absl::Status written = write_file(file, whole_file(form, text)); !written.ok()) {
      console.report_error(written.message());
      status = ExitStatus::Failed;
    }
  };
  ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, run_plan(plan, action, console));
  return all_ok(outcomes) ? status : ExitStatus::Failed;
}

absl::StatusOr<ExitStatus> emit_file(const Plan& plan, Action action, const Arguments& arguments,
                                     EmitForm form, Console& console) {
  ASSIGN_OR_RETURN(const Output output, choose_destination(arguments));
  std::vector<std::string> texts(plan.jobs.size());
  action.deliver_text = [&](const Job& job, std::string text) {
    texts[&job - plan.jobs.data()] = std::move(text);
  };
  ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, run_plan(plan, action, console));
  if (std::ranges::any_of(outcomes, &Result::ok, &Outcome::result)) {
    RETURN_IF_ERROR(output.write(whole_file(form, absl::StrJoin(texts, "")), console));
  }
  return all_ok(outcomes) ? ExitStatus::Ok : ExitStatus::Failed;
}

// A file of machine IR or of finished code holds each function once, and two cannot be joined.
absl::Status check_whole_files(const Plan& plan, const Arguments& arguments) {
  const std::string option = "--as=" + *arguments.text("as");
  for (const Job& job : plan.jobs) {
    if (job.requests.size() == 1) continue;
    return error(option, ": ", source_of(job.workload), " is launched more than once");
  }
  if (plan.jobs.size() == 1 || writes_folder(arguments)) return absl::OkStatus();
  return error(option, ": several files need a folder to go in, as in --output=scheduled/");
}

absl::Status check_edited(const Plan& plan, const Arguments& arguments, EmitForm form) {
  if (!arguments.has("edited")) return absl::OkStatus();
  if (form != EmitForm::Cubin) return error("--edited needs --as=cubin");
  if (plan.jobs.size() > 1) return error("--edited needs one --workload: the listing's cubin");
  if (arguments.has("scheduler") || plan.schedulers.front().post_ra) {
    return error("--edited gives the order, so it takes no --scheduler or --post-ra; for new ",
                 "waits, first emit the listing --as=sass with --scheduler=source:reallocate=1");
  }
  return absl::OkStatus();
}

absl::StatusOr<ExitStatus> emit(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const size_t index,
                   choose("form", absl::AsciiStrToLower(arguments.text("as").value_or("text")),
                          {"text", "trace", "dot", "mir", "timeline", "asm", "cubin", "sass"}));
  const auto form = static_cast<EmitForm>(index);
  ASSIGN_OR_RETURN(
      const std::optional<int64_t> limit,
      arguments.integer("limit", 1,
                        form == EmitForm::Timeline ? kMaxTimelineLimit : kMaxTraceLimit));
  ASSIGN_OR_RETURN(Plan plan, make_plan(arguments, "source", console));
  const std::optional<CodeForm> code = code_form(form);
  plan.sweep.front().keep_registers |= code.has_value();
  if (plan.schedulers.size() > 1) return error("emit takes one --scheduler");
  if (plan.target_names.size() > 1) return error("emit takes one --target");
  if (plan.sweep.size() > 1) return error("emit takes one value for --set and --max-registers");
  const bool simulates = form == EmitForm::Trace || form == EmitForm::Timeline;
  if (plan.schedulers.front().post_ra && !simulates && !code) {
    return error("--post-ra does not show with --as=text, mir or dot, which are before allocation");
  }

  RETURN_IF_ERROR(check_edited(plan, arguments, form));
  if (form == EmitForm::Cubin && arguments.text("output").value_or("-") == "-" &&
      isatty(STDOUT_FILENO) != 0) {
    return error("--as=cubin would print binary data to the terminal; give --output=FILE");
  }

  Action action = {.simulates = simulates};
  if (form == EmitForm::Mir || code) RETURN_IF_ERROR(check_whole_files(plan, arguments));
  if (code) {
    action.finish_batch = [&](absl::Span<Outcome* const> outcomes) {
      std::vector<const SchedResult*> results;
      for (const Outcome* outcome : outcomes) results.push_back(&outcome->scheduled);
      const std::optional<std::string> listing = arguments.text("edited");
      ASSIGN_OR_RETURN(outcomes.front()->text, listing ? edits_as_code(results, *listing, *code)
                                                       : schedules_as_code(results, *code));
      return absl::OkStatus();
    };
  } else if (form == EmitForm::Mir) {
    action.finish_batch = [](absl::Span<Outcome* const> outcomes) {
      ASSIGN_OR_RETURN(outcomes.front()->text, outcomes_as_mir(outcomes));
      return absl::OkStatus();
    };
  } else {
    action.apply = [&](const SchedResult& scheduled, Outcome& outcome) {
      ASSIGN_OR_RETURN(outcome.text, emit_schedule(scheduled, outcome.result, form,
                                                   limit.value_or(kDefaultTraceLimit)));
      return absl::OkStatus();
    };
  }
  const auto write = writes_folder(arguments) ? emit_folder : emit_file;
  ASSIGN_OR_RETURN(const ExitStatus status, write(plan, action, arguments, form, console));
  if (form == EmitForm::Cubin && status == ExitStatus::Ok) {
    console.note(
        "no cubin that bench_sched has written has run on a GPU yet; compare its output with the "
        "original's before you rely on it");
  }
  return status;
}

}  // namespace

Command emit_command() {
  std::vector<Flag> flags = plan_flags();
  flags.insert(flags.end(),
               {{"as", "FORM",
                 "text (the default); cubin, sass or asm, for finished code; mir; trace, of the "
                 "first wave; dot, for dependence graphs; or timeline, as Chrome trace events"},
                {"edited", "FILE", "with --as=cubin, take the orders from this listing of it"},
                {"limit", "N", "instructions in a trace or a timeline; 10000 by default"},
                {"output", "PATH", "a file, or a folder if the input is one"}});
  return {.name = "emit",
          .usage = "--workload=W [--scheduler=S] [--as=FORM] [OPTION...]",
          .summary = "Writes kernels as one scheduler orders them",
          .flags = flags,
          .run = emit};
}

}  // namespace bench_sched
