#include "workloads/amd/asm/write/writer.h"

#include <set>

#include "support/file.h"
#include "targets/straddles.h"
#include "workloads/amd/asm/translate.h"
#include "workloads/amd/asm/write/new_order.h"

namespace bench_sched {
namespace amd::writing {
namespace {

// Kernels that call one function each give slots for its lines.
void merge_slots(const Slots& more, Slots& all) {
  for (const auto& [at, slot] : more) {
    const auto [known, is_new] = all.emplace(at, slot);
    if (is_new) continue;
    known->second.before.include(slot.before);
    known->second.after.include(slot.after);
  }
}

std::map<size_t, LineEdit> edits_for(const Slots& slots, const assembly::Module& module,
                                     const Chip& chip) {
  std::map<size_t, LineEdit> edits;
  for (const auto& [at, slot] : slots) {
    LineEdit edit = {slot.holds, spell(slot.before, chip), spell(slot.after, chip)};
    if (slot.priority)
      edit.before.insert(edit.before.begin(), absl::StrCat("s_setprio ", *slot.priority));
    if (!slot.hint.empty()) edit.before.push_back(slot.hint);
    // A function's end has no instruction, and its guards must precede the label that marks it.
    if (module.code[at].text.empty() && !module.code[at].is_target && edits.contains(at - 1)) {
      std::vector<std::string>& after = edits.at(at - 1).after;
      after.insert(after.end(), edit.before.begin(), edit.before.end());
    } else {
      edits.emplace(at, std::move(edit));
    }
  }
  return edits;
}

// Imports a kernel from the new text, and gives its instructions the lines of the input.
Kernel read_back(const assembly::Module& module, const EditedText& edited,
                 const ReorderedCode& code) {
  Kernel kernel = translate(module, interface_of(module, *code.allocated));
  // Only the new lines tell where an instruction lies. Without its size it keeps this mark.
  const auto bytes_of = [&](InstId id) { return kernel[id].control.value_or(Control()).bytes; };
  for (const InstId id : find_straddles(kernel, *code.target, bytes_of))
    kernel[id].control->straddles = true;
  // The importer tells by its neighbours whether a wait is part of the order, and those have moved.
  std::set<int> explicit_waits;
  for (const Instruction& inst : code.allocated->instructions) {
    if (inst.opcode == Opcode::ExplicitWait) explicit_waits.insert(inst.line);
  }
  for (Instruction& inst : kernel.instructions) {
    inst.line = edited.input_lines[inst.line];
    if (inst.control) inst.control->bytes = 0;
    if (inst.opcode == Opcode::Wait || inst.opcode == Opcode::ExplicitWait)
      inst.opcode = explicit_waits.contains(inst.line) ? Opcode::ExplicitWait : Opcode::Wait;
  }
  return kernel;
}

class AssemblyWriter : public CodeWriter {
 public:
  explicit AssemblyWriter(const std::filesystem::path& file)
      : file_(file), source_(value_or_fail(read_text_file(file)), file.string()) {}

  void pin(Kernel& allocated) const override { KernelLines(source_, allocated).pin(allocated); }

  int priorities() const override { return 4; }

  WrittenCode write(absl::Span<const ReorderedCode> kernels,
                    std::optional<CodeForm> form) const override {
    const assembly::Module& input = source_.module();
    if (form && form != CodeForm::Assembly)
      fail_at({input.file}, "it is AMD's assembly, which only --as=asm writes");
    Slots slots;
    Chip chip;
    for (const ReorderedCode& code : kernels) {
      if (code.program == nullptr) continue;
      const KernelLines lines(source_, *code.allocated);
      lines.check_writable();
      merge_slots(place_new_order(lines, code), slots);
      chip = lines.chip();
    }
    EditedText edited = source_.edit(edits_for(slots, input, chip));
    const assembly::Module output = assembly::read_module(edited.text, input.file);
    WrittenCode written;
    for (const ReorderedCode& code : kernels)
      written.kernels.push_back(read_back(output, edited, code));
    // The text has lost a byte-order mark and carriage returns, if the file has any.
    if (form)
      written.bytes = slots.empty() ? value_or_fail(read_file(file_)) : std::move(edited.text);
    return written;
  }

 private:
  const std::filesystem::path file_;
  const SourceText source_;
};

}  // namespace
}  // namespace amd::writing

absl::StatusOr<std::shared_ptr<const CodeWriter>> make_amd_assembly_writer(
    const std::filesystem::path& file) {
  return catch_failure([&]() -> std::shared_ptr<const CodeWriter> {
    return std::make_shared<const amd::writing::AssemblyWriter>(file);
  });
}

}  // namespace bench_sched
