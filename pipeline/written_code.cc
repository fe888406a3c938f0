#include "pipeline/written_code.h"

#include <algorithm>
#include <deque>
#include <map>

#include "codegen/allocated_code.h"
#include "codegen/check/checker.h"
#include "pipeline/compile_schedule.h"

namespace bench_sched {
namespace {

// An importer makes these up, so the two readings need not agree on them.
bool is_made_up(const Instruction& inst) {
  return inst.opcode == Opcode::Input || inst.opcode == Opcode::Undef;
}

std::vector<Value> named_registers(const Kernel& code, const Instruction& inst) {
  std::vector<Value> registers;
  const auto add = [&](const Operand& operand) {
    for (const ValueId value : operand.values) registers.push_back(code[value]);
  };
  std::ranges::for_each(inst.results, add);
  std::ranges::for_each(inst.sources, add);
  add(inst.guard);
  return registers;
}

// Gives the block of `program` the order, the control bits and the waits of that of `written`.
void adopt_block(BlockId block, const Program& written, Program& program) {
  Kernel& code = program.code;
  std::map<std::pair<int, std::string>, std::deque<InstId>> unseen;  // By line and spelling.
  std::deque<InstId> undefs;  // Each precedes all that followed it in the input.
  for (const InstId id : std::exchange(code[block].instructions, {})) {
    if (code[id].opcode == Opcode::Undef) {
      undefs.push_back(id);
    } else if (is_made_up(code[id])) {
      code[block].instructions.push_back(id);
    } else {
      unseen[{code[id].line, code[id].spelling}].push_back(id);
    }
  }
  for (const InstId id : written.code[block].instructions) {
    const Instruction& inst = written.code[id];
    if (is_made_up(inst)) continue;
    if (const bool is_hint = inst.opcode == Opcode::SetPriority && inst.line == 0;
        is_hint || only_waits(inst)) {
      code.append(block, {.opcode = inst.opcode,
                          .sources = is_hint ? inst.sources : std::vector<Operand>(),
                          .spelling = inst.spelling});
      program.control.add(written.control[id]);
      continue;
    }
    std::deque<InstId>& same = unseen[{inst.line, inst.spelling}];
    if (same.empty() ||
        named_registers(code, code[same.front()]) != named_registers(written.code, inst)) {
      written.code.refuse(id, " is not one of the instructions that the input has in this block");
    }
    for (; !undefs.empty() && undefs.front().index < same.front().index; undefs.pop_front())
      code[block].instructions.push_back(undefs.front());
    code[block].instructions.push_back(same.front());
    program.control[same.front()] = written.control[id];
    same.pop_front();
  }
  for (const InstId id : undefs) code[block].instructions.push_back(id);
  for (const auto& [key, left] : unseen) {
    if (!left.empty()) code.refuse(left.front(), " is missing from its block");
  }
}

Program adopt(const PreparedKernel& prepared, const Kernel& written) {
  const Target& target = *prepared.target;
  Program program = allocated_program(*prepared.allocated, target, Waits::Drop);
  if (!written.allocated_registers || !std::ranges::equal(written.blocks, program.code.blocks, {},
                                                          &Block::successors, &Block::successors)) {
    fail_at(program.code.loc(), "its blocks or its branches are not those of the input");
  }
  const Program read = allocated_program(written, target, Waits::Keep);
  for (const BlockId block : written.blocks.ids()) adopt_block(block, read, program);
  ok_or_fail(
      check_program(*prepared.kernel, program, target, prepared.register_cap, Author::Writer));
  return program;
}

// So that the checker names the lines that the user has edited.
Kernel with_edited_lines(Kernel kernel, const std::string& listing,
                         const std::map<int, int>& lines) {
  kernel.file = listing;
  for (Instruction& inst : kernel.instructions) {
    if (const auto line = lines.find(inst.line); line != lines.end()) inst.line = line->second;
  }
  return kernel;
}

}  // namespace

absl::StatusOr<Program> adopt_written(const PreparedKernel& prepared, const Kernel& written) {
  absl::StatusOr<Program> program = catch_failure([&] { return adopt(prepared, written); });
  if (program.ok()) return program;
  return with_note(program.status(), " (the checker refused the written code)");
}

absl::StatusOr<Program> as_written(const PreparedKernel& prepared, Program program) {
  if (prepared.writer == nullptr) return program;
  const ReorderedCode code = {prepared.allocated.get(), &program, prepared.target};
  ASSIGN_OR_RETURN(const WrittenCode written,
                   catch_failure([&] { return prepared.writer->write({code}, std::nullopt); }));
  return adopt_written(prepared, written.kernels.front());
}

absl::StatusOr<std::string> schedules_as_code(absl::Span<const SchedResult* const> results,
                                              CodeForm form) {
  const std::shared_ptr<const CodeWriter>& writer = results.front()->prepared->writer;
  if (writer == nullptr) return error("only a cubin, SASS and AMD's assembly can be written back");
  std::deque<Program> programs;
  std::vector<ReorderedCode> kernels;
  for (const SchedResult* scheduled : results) {
    const PreparedKernel& prepared = *scheduled->prepared;
    kernels.push_back({.allocated = prepared.allocated.get(), .target = prepared.target});
    if (runs_unchanged(prepared, scheduled->schedule, scheduled->post_ra)) continue;
    ASSIGN_OR_RETURN(programs.emplace_back(),
                     compile_unwritten(prepared, scheduled->schedule, scheduled->post_ra));
    kernels.back().program = &programs.back();
  }
  ASSIGN_OR_RETURN(WrittenCode written,
                   catch_failure([&] { return writer->write(kernels, form); }));
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].program == nullptr) continue;
    RETURN_IF_ERROR(adopt_written(*results[i]->prepared, written.kernels[i]).status());
  }
  return std::move(written.bytes);
}

absl::StatusOr<std::string> edits_as_code(absl::Span<const SchedResult* const> results,
                                          const std::string& listing, CodeForm form) {
  const std::shared_ptr<const CodeWriter>& writer = results.front()->prepared->writer;
  if (writer == nullptr) return error_at({listing}, "a listing can be written only into a cubin");
  std::vector<ReorderedCode> kernels;
  for (const SchedResult* scheduled : results) {
    const PreparedKernel& prepared = *scheduled->prepared;
    kernels.push_back({.allocated = prepared.allocated.get(), .target = prepared.target});
  }
  ASSIGN_OR_RETURN(WrittenCode written,
                   catch_failure([&] { return writer->write_edited(kernels, listing, form); }));
  const auto edited = [&](const Kernel& kernel) {
    return with_edited_lines(kernel, listing, written.edited_lines);
  };
  const auto is_edited = [&](const Instruction& inst) {
    return written.edited_lines.contains(inst.line);
  };
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (std::ranges::none_of(kernels[i].allocated->instructions, is_edited)) continue;
    PreparedKernel prepared = *results[i]->prepared;
    prepared.kernel = std::make_shared<const Kernel>(edited(*prepared.kernel));
    prepared.allocated = std::make_shared<const Kernel>(edited(*prepared.allocated));
    RETURN_IF_ERROR(adopt_written(prepared, edited(written.kernels[i])).status());
  }
  return std::move(written.bytes);
}

}  // namespace bench_sched
