#include "workloads/nvidia/write/writer.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <deque>
#include <set>

#include "support/file.h"
#include "support/text.h"
#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/import.h"
#include "workloads/nvidia/sass/passes.h"
#include "workloads/nvidia/sass/transfers.h"
#include "workloads/nvidia/write/cubin.h"
#include "workloads/nvidia/write/hazards.h"
#include "workloads/nvidia/write/listing.h"

namespace bench_sched {
namespace sass {
namespace {

// The flag for a sparse product's metadata is not among the control bits, but in the first word.
constexpr uint64_t kMetadataReuse = uint64_t{1} << 50;

// Nothing in an LDS or an STS says whether it is. LDSM, STSM and LDGSTS never are.
bool may_be_volatile(const Instruction& inst) {
  return (inst.opcode == Opcode::Load || inst.opcode == Opcode::Store) &&
         inst.accesses[0].space == Space::Shared && inst.accesses[0].lanes == 0;
}

// A parsed text, which must stay in its place.
struct ParsedText {
  ParsedText(string_view given, string_view file)
      : text(absl::StrReplaceAll(given, {{"\u00a0", " "}})), modules(parse(text, file)) {}
  ParsedText(const ParsedText&) = delete;

  const std::string text;
  const std::vector<Module> modules;
};

struct FunctionOf {
  const Module* module = nullptr;
  const Function* function = nullptr;
};

// The function of another text that has the same name and architecture.
FunctionOf counterpart(const ParsedText& text, string_view file, FunctionOf own) {
  for (const Module& module : text.modules) {
    const auto found = std::ranges::find(module.functions, own.function->name, &Function::name);
    if (module.architecture == own.module->architecture && found != module.functions.end())
      return {&module, &*found};
  }
  fail_at({file}, "it has no code of ", quoted(own.function->name), " for sm_",
          own.module->architecture);
}

// A function in a section of its own is not written, so its edits would be lost.
void check_callees(const Module& cubin, const ParsedText& edited, string_view listing) {
  for (const Module& module : edited.modules) {
    for (const Function& listed : module.functions) {
      const auto own = std::ranges::find(cubin.functions, listed.name, &Function::name);
      if (own == cubin.functions.end() || own->is_kernel || !is_edited(*own, listed)) continue;
      fail_at({listing}, quoted(own->name), " is a function in a section of its own, so it must ",
              "keep its order and its control bits");
    }
  }
}

// The lines of the new code. Their `number` and their `home` are those of the input.
struct NewCode {
  std::vector<FunctionOf> inputs;
  std::vector<Function> functions;
  std::deque<std::string> operands;

  void add_unchanged(FunctionOf input) {
    inputs.push_back(input);
    functions.push_back(*input.function);
  }

  void add(FunctionOf input, const Draft& draft) {
    add_unchanged(input);
    for (const std::vector<InstId>& block : draft.order) {
      if (block.empty() || draft.steps[block[0]].frozen) continue;
      std::vector<size_t> places;
      places.reserve(block.size());
      for (const InstId id : block)
        places.push_back(draft.steps[id].line - input.function->code.data());
      std::ranges::sort(places);
      for (size_t i = 0; i < block.size(); ++i)
        put(draft.steps[block[i]], functions.back().code[places[i]]);
    }
  }

  // The reuse flags of a texture instruction mark batches of neighbours instead, and go as well.
  void put(const Step& step, Line& place) {
    const uint32_t address = place.address;
    place = *step.line;
    place.address = address;
    if (step.frozen) return;
    Control control = step.control;
    if (has_no_stall_count(place.compiled_word)) control.stall = 0;
    place.encoding[1] = with_control(place.encoding[1], control);
    if (step.keeps_reuse) return;
    place.encoding[1] = (place.encoding[1] & ~kReuseBits) | uint64_t{control.reuse} << kReuseShift;
    place.operands = operands.emplace_back(operands_with_reuse(place, control.reuse));
  }
};

// A listing keeps each instruction's first word as it was compiled. In a cubin it must be true.
void encode_first_words(Function& function, const Function& input) {
  for (Line& line : function.code) {
    const Line& before = input.code[line.home / kInstructionBytes];
    if (line.address != line.home && base_of(line) == "BSSY")
      line.encoding[0] += uint64_t{line.home - line.address} << 32;
    if (has(line, "MMA.SP") && line.operands != before.operands)
      line.encoding[0] &= ~kMetadataReuse;
  }
}

// Fails unless the text says of each instruction what we meant to write. Its lines then get the
// numbers of the input's.
Function compare_lines(const Function& meant, const Function& read, string_view file) {
  ok_or_fail(read.status);
  if (read.code.size() != meant.code.size()) fail_at({file}, "the written code has another size");
  Function numbered = read;
  for (size_t i = 0; i < read.code.size(); ++i) {
    const Line& a = meant.code[i];
    const Line& b = read.code[i];
    if (a.address != b.address || a.encoding[0] != b.encoding[0] ||
        ((a.encoding[1] ^ b.encoding[1]) & ~(b.has_column ? kReuseBits : 0)) != 0 ||
        a.guard != b.guard || a.mnemonic != b.mnemonic || a.operands != b.operands ||
        a.targets != b.targets || a.source.line != b.source.line) {
      fail_at({file, a.number}, quoted(absl::StrCat(a.mnemonic, " ", a.operands)), " of line ",
              a.source.line, " was written, but ",
              quoted(absl::StrCat(b.mnemonic, " ", b.operands)), " of line ", b.source.line,
              " is read back");
    }
    numbered.code[i].number = a.number;
  }
  if (read.labels != meant.labels) fail_at({file}, "the written code has other labels");
  return numbered;
}

// The target says which instructions need a counter, and that changes between generations.
void check_generation(const ReorderedCode& kernel, const Module& module) {
  const std::string& wanted = kernel.target->architecture;
  const int64_t number = parse_integer(absl::StripPrefix(wanted, "sm_")).value_or(0);
  if (module.architecture == 0 || number / 10 == module.architecture / 10) return;
  fail_at(kernel.allocated->loc(), "code for sm_", module.architecture,
          " cannot be written with the waits of ", wanted, "; leave out --target");
}

class SassWriter : public CodeWriter {
 public:
  SassWriter(std::string file, string_view text, std::optional<Cubin> cubin)
      : file_(std::move(file)), input_(text, file_), cubin_(std::move(cubin)) {}

  void pin(Kernel& allocated) const override {
    const Draft draft = draft_of(locate(allocated), allocated);
    for (const InstId id : draft.steps.ids()) {
      if (may_be_volatile(allocated[id])) allocated[id].sched_barrier_mask |= kVolatileMask;
      if (!draft.steps[id].pinned || draft.steps[id].role == Role::Transfer) continue;
      allocated[id].sched_barrier_mask |= kAllClasses & ~class_bit(TimingClass::Free);
    }
    const auto is_fixed = [](const Step& step) { return step.line == nullptr || step.frozen; };
    if (std::ranges::all_of(draft.steps, is_fixed)) allocated.assumed.emplace_back(kOrderFixed);
  }

  Rehearsal rehearsal(const Kernel& allocated, const Target& target) const override {
    return make_rehearsal(draft_of(locate(allocated), allocated), target);
  }

  WrittenCode write(absl::Span<const ReorderedCode> kernels,
                    std::optional<CodeForm> form) const override {
    NewCode code;
    for (const ReorderedCode& kernel : kernels) {
      const FunctionOf input = locate(*kernel.allocated);
      if (kernel.program == nullptr) {
        code.add_unchanged(input);
        continue;
      }
      if (form) check_generation(kernel, *input.module);
      Draft draft = draft_of(input, *kernel.allocated);
      ProgramFollower(draft, *kernel.target).follow(*kernel.program);
      code.add(input, draft);
    }
    return finish(code, kernels, form);
  }

  WrittenCode write_edited(absl::Span<const ReorderedCode> kernels, const std::string& listing,
                           CodeForm form) const override {
    if (!cubin_) fail_at({file_}, "a listing is written into the cubin that it was made from");
    const ParsedText edited(value_or_fail(read_text_file(listing)), listing);
    check_callees(input_.modules.front(), edited, listing);
    NewCode code;
    std::map<int, int> edited_lines;
    for (const ReorderedCode& kernel : kernels) {
      const FunctionOf input = locate(*kernel.allocated);
      const Function& function = *counterpart(edited, listing, input).function;
      if (!is_edited(*input.function, function)) {
        code.add_unchanged(input);
        continue;
      }
      check_generation(kernel, *input.module);
      Draft draft = draft_of(input, *kernel.allocated);
      follow_listing(draft, function, listing, *kernel.target);
      code.add(input, draft);
      for (size_t i = 0; i < function.code.size(); ++i)
        edited_lines[code.functions.back().code[i].number] = function.code[i].number;
    }
    WrittenCode written = finish(code, kernels, form);
    written.edited_lines = std::move(edited_lines);
    return written;
  }

 private:
  FunctionOf locate(const Kernel& kernel) const {
    const auto first = std::ranges::find_if(kernel.instructions, [&](const Instruction& inst) {
      return timing_class(kernel, inst) != TimingClass::Free;
    });
    for (const Module& module : input_.modules) {
      for (const Function& function : module.functions) {
        if (first != kernel.instructions.end() && !function.code.empty() &&
            function.code.front().number == first->line) {
          if (module.architecture < kFirstBlackwell) return {&module, &function};
          fail_at({file_}, "code for sm_", module.architecture, " cannot be written back, nor ",
                  "reordered in its own registers; that works for sm_75 to sm_90");
        }
      }
    }
    fail_at({file_}, "the code of ", quoted(kernel.name), " is not there; has the file changed?");
  }

  Draft draft_of(FunctionOf input, const Kernel& allocated) const {
    return {*input.module, *input.function,
            cubin_ ? cubin_->named_instructions(input.function->name) : std::vector<bool>(),
            allocated};
  }

  std::string listing_of(NewCode& code, absl::Span<const ReorderedCode> kernels) const {
    std::map<int, Line> replaced;
    for (size_t i = 0; i < kernels.size(); ++i) {
      const Draft draft = draft_of(code.inputs[i], *kernels[i].allocated);
      std::set<int> pinned;
      for (const Step& step : draft.steps) {
        if (step.pinned) pinned.insert(step.line->number);
      }
      const std::vector<Line>& places = code.inputs[i].function->code;
      for (size_t place = 0; place < places.size(); ++place) {
        Line& line = replaced[places[place].number] = code.functions[i].code[place];
        line.pinned = pinned.contains(line.number);
      }
    }
    return print_listing(input_.text, input_.modules, replaced);
  }

  std::string cubin_of(NewCode& code) const {
    if (!cubin_) {
      fail_at({file_}, "a cubin can be written only from a cubin; give that as --workload, and a ",
              "listing of it as --edited");
    }
    for (size_t i = 0; i < code.functions.size(); ++i)
      encode_first_words(code.functions[i], *code.inputs[i].function);
    return cubin_->with_code(code.functions);
  }

  WrittenCode finish(NewCode& code, absl::Span<const ReorderedCode> kernels,
                     std::optional<CodeForm> form) const {
    if (form == CodeForm::Assembly) fail_at({file_}, "NVIDIA's code is written --as=cubin or sass");
    const bool is_cubin = form == CodeForm::Cubin;
    WrittenCode written;
    if (form) written.bytes = is_cubin ? cubin_of(code) : listing_of(code, kernels);
    const auto import = [&](const Module& module, const Function& function) {
      written.kernels.push_back(value_or_fail(import_function(module, function, file_).kernel));
    };
    if (!form || (is_cubin && written.bytes == cubin_->bytes())) {
      for (size_t i = 0; i < kernels.size(); ++i) import(*code.inputs[i].module, code.functions[i]);
      return written;
    }
    const ParsedText read(is_cubin ? value_or_fail(disassemble(written.bytes)) : written.bytes,
                          file_);
    // A callee in another section must have the input's line numbers too.
    std::vector<Module> modules = read.modules;
    for (size_t m = 0; m < modules.size() && m < input_.modules.size(); ++m) {
      for (Function& function : modules[m].functions) {
        const std::vector<Function>& inputs = input_.modules[m].functions;
        const auto input = std::ranges::find(inputs, function.name, &Function::name);
        if (input != inputs.end() && !input->is_kernel)
          function = compare_lines(*input, function, file_);
      }
    }
    for (size_t i = 0; i < kernels.size(); ++i) {
      const FunctionOf found = counterpart(read, file_, code.inputs[i]);
      import(modules[found.module - read.modules.data()],
             compare_lines(code.functions[i], *found.function, file_));
    }
    return written;
  }

  const std::string file_;
  const ParsedText input_;
  const std::optional<Cubin> cubin_;
};

}  // namespace
}  // namespace sass

absl::StatusOr<std::shared_ptr<const CodeWriter>> make_sass_writer(
    const std::filesystem::path& file, bool is_cubin) {
  ASSIGN_OR_RETURN(const std::string contents, is_cubin ? read_file(file) : read_text_file(file));
  const auto writer = catch_failure([&]() -> std::shared_ptr<const CodeWriter> {
    if (!is_cubin) return std::make_shared<sass::SassWriter>(file, contents, std::nullopt);
    return std::make_shared<sass::SassWriter>(file, value_or_fail(disassemble(contents)),
                                              sass::Cubin(contents));
  });
  RETURN_IF_ERROR(with_place(writer.status(), {file.string()}));
  return *writer;
}

}  // namespace bench_sched
