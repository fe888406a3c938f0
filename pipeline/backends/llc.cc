#include "pipeline/backends/llc.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "pipeline/backends/mir_attributes.h"
#include "pipeline/write_schedule.h"
#include "support/file.h"
#include "support/process.h"
#include "support/text.h"
#include "targets/occupancy.h"
#include "workloads/amd/asm/import.h"
#include "workloads/amd/mir/mir.h"
#include "workloads/triton.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

// What follows `label` in `text`, up to the end of its line.
std::optional<string_view> after(string_view text, string_view label) {
  const size_t start = text.find(label);
  if (start == string_view::npos) return std::nullopt;
  text.remove_prefix(start + label.size());
  return absl::StripAsciiWhitespace(text.substr(0, text.find('\n')));
}

// Picks the line that gives the cause from among warnings, quoted source and a stack dump.
std::string error_line(string_view errors) {
  constexpr size_t kLongest = 200;
  std::optional<string_view> line = after(errors, "error: ");
  if (!line) line = after(errors, "LLVM ERROR: ");
  if (!line) line = after(errors, "");
  return line->empty() ? "" : absl::StrCat(": ", line->substr(0, kLongest));
}

std::optional<int64_t> figure(string_view remarks, string_view label) {
  return parse_integer(after(remarks, label).value_or(""));
}

// As LLVM splits a response file: at spaces outside quotes, with a backslash for an escape.
std::vector<std::string> response_words(string_view text) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote == 0 && absl::ascii_isspace(c)) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

bool chooses_strategy(string_view word) {
  if (!absl::ConsumePrefix(&word, "--") && !absl::ConsumePrefix(&word, "-")) return false;
  const string_view name = word.substr(0, word.find('='));
  return name == "amdgpu-sched-strategy" || name == "misched";
}

class LlcBackend : public SchedulerBackend {
 public:
  LlcBackend(ChosenScheduler scheduler, LlcOptions llc)
      : SchedulerBackend(std::move(scheduler)), llc_(std::move(llc)) {}

 private:
  absl::StatusOr<SchedResult> schedule(const SharedKernel& kernel, const SchedContext& context,
                                       Result& row) const override {
    const PreparedKernel& prepared = *kernel.prepared;
    ToolOutputCache& tools = *context.tools;
    RETURN_IF_ERROR(tools.mir.status());
    row.llc_version = llc_.version().value_or("");

    const std::string& gpu = gpu_of(prepared);
    const std::string key =
        absl::StrCat(chosen().key(), " ", gpu, " ", prepared.max_registers.value_or(0));
    if (!tools.ir.empty()) {
      const auto& assembly = tools.compiled.get(key, [&]() -> absl::StatusOr<std::string> {
        ASSIGN_OR_RETURN(const std::string text,
                         with_register_cap(tools.ir, gpu, prepared.max_registers));
        return llc_.compile_ir(text, gpu, chosen().options);
      });
      RETURN_IF_ERROR(assembly.status());
      row.passes.clear();  // llc reads the file, which no pass has changed.
      return finished_code(kernel, *assembly, row);
    }
    if (prepared.before_passes) return error("llc reads the file, which lacks what a pass changed");
    const absl::StatusOr<std::string>& output =
        tools.compiled.get(key, [&]() -> absl::StatusOr<std::string> {
          ASSIGN_OR_RETURN(std::string text, write_mir(*tools.mir, tools.path));
          ASSIGN_OR_RETURN(text, with_register_cap(text, gpu, prepared.max_registers));
          return llc_.schedule(text, gpu, chosen().options);
        });
    RETURN_IF_ERROR(output.status());

    ASSIGN_OR_RETURN(auto made, read_mir_schedule(*tools.mir, *prepared.kernel, *output));
    if (auto* order = std::get_if<Order>(&made)) return SchedResult{kernel, {std::move(*order)}};
    ASSIGN_OR_RETURN(PreparedKernel rewritten,
                     with_kernel(prepared, std::get<Kernel>(std::move(made))));
    ASSIGN_OR_RETURN(const SharedKernel shared, share_like(kernel, std::move(rewritten), row));
    note_pass("llc-rewrite", row);
    return SchedResult{shared, {input_order(*shared.prepared->kernel)}, &*output};
  }

  const Llc llc_;
};

}  // namespace

std::shared_ptr<const SchedulerBackend> llc_backend(ChosenScheduler scheduler, LlcOptions llc) {
  if (!scheduler.options.text("path").empty()) llc.program = scheduler.options.text("path");
  return std::make_shared<const LlcBackend>(std::move(scheduler), std::move(llc));
}

absl::StatusOr<SchedResult> finished_code(const SharedKernel& kernel, string_view assembly,
                                          Result& row) {
  PreparedKernel prepared = *kernel.prepared;
  ASSIGN_OR_RETURN(Kernel made, import_amd_compiled(assembly, *prepared.kernel, gpu_of(prepared)));
  // llc has been told of the cap, and exceeds it where that costs no wave.
  prepared.register_cap = group_register_limit(*prepared.target, prepared.launch.block.count());
  ASSIGN_OR_RETURN(PreparedKernel compiled, with_kernel(std::move(prepared), std::move(made)));
  if (compiled.preserved != Preserved::Everything)
    return error("what llc wrote cannot run as it stands on ", compiled.target->name);
  ASSIGN_OR_RETURN(const SharedKernel shared, share_like(kernel, std::move(compiled), row));
  return SchedResult{shared,
                     {.order = input_order(*shared.prepared->kernel),
                      .register_cap = shared.prepared->register_cap,
                      .keep_allocation = true}};
}

std::shared_ptr<ToolOutputCache> tools_for(const std::filesystem::path& file,
                                           const LlcOptions& options, const std::string& gpu) {
  if (absl::EndsWithIgnoreCase(file.string(), kMirExtension))
    return std::make_shared<ToolOutputCache>(file, read_text_file(file));
  if (!is_llvm_ir(file)) return std::make_shared<ToolOutputCache>(file);
  const Llc llc(options);
  std::string ir;
  const auto compile = [&]() -> absl::StatusOr<std::string> {
    const bool is_text = absl::EndsWithIgnoreCase(file.string(), ".ll");
    ASSIGN_OR_RETURN(ir, (is_text ? read_text_file : read_file)(file));
    if (!is_text) {
      const absl::StatusOr<std::string> text = llc.print_ir(ir);
      RETURN_IF_ERROR(with_place(text.status(), {file.string()}));
      ir = *text;
    }
    if (!absl::StartsWith(after(ir, "target triple = ").value_or(""), "\"amdgcn"))
      return error_at({file.string()}, "its target triple is not amdgcn; for NVIDIA, give the PTX");
    const string_view named = after(ir, "\"target-cpu\"=\"").value_or("");
    std::string chosen(named.substr(0, named.find('"')));
    if (chosen.empty()) chosen = triton_gpu(file);
    if (chosen.empty()) chosen = gpu;
    if (!chosen.starts_with("gfx"))
      return error_at({file.string()}, "it names no GPU, so it needs an AMD one as --target");
    absl::StatusOr<std::string> mir = llc.select_instructions(ir, chosen);
    RETURN_IF_ERROR(with_place(mir.status(), {file.string()}));
    return mir;
  };
  absl::StatusOr<std::string> mir = compile();
  return std::make_shared<ToolOutputCache>(file, std::move(mir), std::move(ir));
}

Scheduler llc_scheduler() {
  // llc itself silently treats an unknown name as the first of these.
  std::vector<std::string> strategies = {"max-occupancy", "max-ilp",          "max-memory-clause",
                                         "iterative-ilp", "iterative-minreg", "iterative-maxocc"};
  return {.name = kLlcScheduler,
          .summary = "LLVM's own scheduler, for .mir files; all of llc, for .ll and .bc files",
          .options = {text_option("strategy", "", "one of LLVM's, in place of llc's own choice",
                                  strategies),
                      text_option("args", "", "more arguments for llc; no shell reads them"),
                      text_option("path", "", "the program, if not that of --llc")},
          .in_all = false};
}

std::vector<std::string> with_response_files(std::vector<std::string> words) {
  std::set<std::string> seen;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('@') || !seen.insert(words[i]).second) continue;
    const std::filesystem::path file = words[i].substr(1);
    // A pipe can be read only once.
    if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) continue;
    std::ranges::move(response_words(read_text_file(file).value_or("")), std::back_inserter(words));
  }
  return words;
}

const absl::StatusOr<std::string>& Llc::version() const {
  return versions_.get(program_, [&]() -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const ProcessOutput output, run({"--version"}, ""));
    if (const auto number = after(output.out, "LLVM version ")) return std::string(*number);
    return error(quoted(program_), " is not llc: its --version names no version of LLVM");
  });
}

absl::StatusOr<std::string> Llc::schedule(string_view mir, const std::string& gpu,
                                          const Options& options) const {
  return with_strategy({"-run-pass=machine-scheduler", "-x=mir"}, mir, gpu, options);
}

absl::StatusOr<std::string> Llc::compile_ir(string_view ir, const std::string& gpu,
                                            const Options& options) const {
  return with_strategy({}, ir, gpu, options);
}

// llc prints the module, indented, before any machine function.
absl::StatusOr<std::string> Llc::print_ir(string_view ir) const {
  ASSIGN_OR_RETURN(const ProcessOutput output,
                   run({"-stop-before=pre-isel-intrinsic-lowering", "-o=-", "-"}, ir));
  std::string text;
  for (string_view line : absl::StrSplit(output.out.substr(0, output.out.find("\n...")), '\n')) {
    if (absl::ConsumePrefix(&line, "  ")) absl::StrAppend(&text, line, "\n");
  }
  return text;
}

absl::StatusOr<std::string> Llc::select_instructions(string_view ir, const std::string& gpu) const {
  ASSIGN_OR_RETURN(ProcessOutput output, compile({"-stop-before=machine-scheduler"}, ir, gpu));
  return std::move(output.out);
}

absl::StatusOr<std::string> Llc::with_strategy(std::vector<std::string> words, string_view text,
                                               const std::string& gpu,
                                               const Options& options) const {
  const std::vector<std::string> given = options.words("args");
  words.insert(words.begin(), given.begin(), given.end());
  const std::string strategy = options.text("strategy");
  std::string input(text);
  if (!strategy.empty()) {
    for (const std::string& word : with_response_files(given)) {
      if (chooses_strategy(word)) {
        return error("llc: strategy= and ", bench_sched::quoted(word),
                     " in args= both choose the strategy; give only one");
      }
    }
    // A function's attribute would override the option.
    words.push_back("-amdgpu-sched-strategy=" + strategy);
    input = with_attribute(text, "amdgpu-sched-strategy", strategy);
  }
  ASSIGN_OR_RETURN(ProcessOutput output, compile(std::move(words), input, gpu));
  return std::move(output.out);
}

absl::StatusOr<LlcReport> Llc::finish(string_view mir, const std::string& gpu) const {
  // -start-after would also skip the passes that follow the scheduler, whole-quad mode among them.
  // The remarks give the assembly's figures, and for shaders too.
  ASSIGN_OR_RETURN(ProcessOutput output,
                   compile({"-start-before=machine-scheduler", "-enable-misched=false",
                            "-enable-post-misched=false",
                            "-pass-remarks-analysis=kernel-resource-usage", "-x=mir"},
                           mir, gpu));
  LlcReport report = {.assembly = std::move(output.out)};
  for (const string_view function : absl::StrSplit(output.err, "Function Name: ")) {
    const std::optional<int64_t> registers = figure(function, " VGPRs: ");
    const std::optional<int64_t> spills = figure(function, " VGPRs Spill: ");
    const std::optional<int64_t> waves = figure(function, " Occupancy [waves/SIMD]: ");
    if (!registers || !spills || !waves) continue;
    report.figures[std::string(*after(function, ""))] = {*registers, *spills, *waves};
  }
  return report;
}

absl::StatusOr<LlcFigures> Llc::figures_of(const LlcReport& report,
                                           const std::string& kernel) const {
  if (const auto found = report.figures.find(kernel); found != report.figures.end())
    return found->second;
  return error(quoted(program_), " gave no figures for ", quoted(kernel),
               "; it has them only for a kernel or a shader whose callees it can see");
}

absl::StatusOr<ProcessOutput> Llc::run(std::vector<std::string> words, string_view input) const {
  words.insert(words.begin(), program_);
  absl::StatusOr<ProcessOutput> output = run_process(words, input, {.time = timeout_});
  if (!output.ok()) {
    return with_note(output.status(), absl::IsDeadlineExceeded(output.status())
                                          ? "; --llc-timeout allows more"
                                          : "; --llc=PATH names another");
  }
  if (output->succeeded) return output;
  return error(quoted(program_), " ", output->ending, error_line(output->err));
}

absl::StatusOr<ProcessOutput> Llc::compile(std::vector<std::string> words, string_view text,
                                           const std::string& gpu) const {
  ASSIGN_OR_RETURN(const std::string number, absl::StatusOr<std::string>(version()));
  words.insert(words.begin(), {"-O3", "-mcpu=" + gpu});  // First, so that the user's win.
  words.insert(words.end(), {"-o=-", "-"});
  absl::StatusOr<ProcessOutput> output = run(std::move(words), text);
  // An llc that is older than the file is the likeliest cause.
  return output.ok() ? output
                     : with_kind(with_note(output.status(), absl::StrCat(" (LLVM ", number, ")")),
                                 ErrorKind::Tool);
}

}  // namespace bench_sched
