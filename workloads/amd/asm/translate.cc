#include "workloads/amd/asm/translate.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <ranges>

#include "ir/finalize.h"
#include "ir/ssa.h"
#include "support/text.h"
#include "transforms/lowering/legalize.h"
#include "workloads/amd/asm/masked_writes.h"
#include "workloads/amd/asm/memory_objects.h"
#include "workloads/amd/isa/alu_semantics.h"
#include "workloads/amd/isa/lower.h"
#include "workloads/amd/isa/registers.h"
#include "workloads/amd/isa/waits.h"

namespace bench_sched::amd::assembly {
namespace {

// A wait for a register's sake is made anew with each order. One that lets other waves see memory,
// or that awaits a load into LDS, must stay, since no register tells of it.
void keep_memory_waits(Kernel& kernel) {
  const bool copies =
      std::ranges::count(kernel.instructions, Opcode::AsyncCopy, &Instruction::opcode) > 0;
  for (const Block& block : kernel.blocks) {
    bool publishes = false;  // Whether the next instruction that does more than wait does.
    for (const InstId id : std::views::reverse(block.instructions)) {
      Instruction& inst = kernel[id];
      if (inst.opcode == Opcode::Wait && (publishes || (copies && !inst.sources[0].is_undef()))) {
        inst.opcode = Opcode::ExplicitWait;
      } else if (inst.opcode != Opcode::Wait && inst.opcode != Opcode::Nop) {
        const bool is_ordered = !inst.accesses.empty() && inst.accesses[0].writes() &&
                                inst.accesses[0].ordering == MemoryAccess::Ordering::Ordered;
        publishes = is_ordered || inst.opcode == Opcode::Barrier ||
                    inst.opcode == Opcode::BarrierArrive ||
                    (inst.opcode == Opcode::SideEffect && !absl::StartsWith(inst.spelling, "s_"));
      }
    }
  }
}

class Translator {
 public:
  Translator(const Module& module, const KernelInterface& interface)
      : module_(module),
        interface_(interface),
        isa_(interface.isa),
        decoder_(module, isa_, interface.image_dimensions),
        flow_(follow_code(module, interface, decoder_)),
        kernel_(interface.kernel),
        objects_(module, interface, flow_, kernel_),
        variables_(kFirstVirtual, kernel_),
        writers_(kFirstVirtual) {}

  Kernel run() && {
    kernel_.dialect = kMirDialect;
    kernel_.declared.wave_size = isa_.wave_size;
    kernel_.source_files = module_.source_files;
    name_registers();
    // The inputs have a block of their own, since the code's first may be a branch's target.
    kernel_.blocks.resize(flow_.blocks.size() + 1);
    kernel_.add_edge(kEntry, block_id(flow_.entry));
    add_inputs();
    const FloatMode later_mode = mode_between_blocks();
    const std::vector<std::vector<bool>> narrowed_steps = find_narrowed_steps(flow_);
    IndexVector<InstId, bool> narrowed(kernel_.instructions.size());
    for (size_t index = 0; index < flow_.blocks.size(); ++index) {
      lower_block(index, later_mode);
      for (const bool each : narrowed_steps[index]) narrowed.push_back(each);
    }
    keep_memory_waits(kernel_);
    tie_masked_writes(kernel_, narrowed);
    to_ssa(kernel_, interface_.registers.empty() ? Unassigned::Input : Unassigned::Undefined);
    return value_or_fail(finalize(std::move(kernel_)));
  }

 private:
  static BlockId block_id(size_t index) { return BlockId(index + 1); }
  RegisterSemantics new_semantics(bool scalar) const { return {scalar, isa_.wave_size / 32}; }

  template <typename Visit>
  void for_each_instr(const Visit& visit) const {
    for (const FlowBlock& block : flow_.blocks) {
      for (const Step& step : block.steps) std::ranges::for_each(step.line->parts, visit);
    }
  }

  // Code that is written by hand may name more registers than it declares.
  void name_registers() {
    PerFile<uint32_t> named;
    for_each_instr([&](const DecodedInstr& instr) {
      variables_.record(instr);
      for (const MachineOperand& operand : instr.operands) {
        if (!operand.is_register() || operand.file == RegFile::State) continue;
        const uint32_t end = operand.unit() + operand.words() - first_unit(operand.file);
        named[operand.file] = std::max(named[operand.file], end);
      }
    });
    for (const RegFile file : {RegFile::Uniform, RegFile::Vector, RegFile::Accumulator}) {
      for (uint32_t unit = first_unit(file); unit < kFirstVirtual; ++unit)
        kernel_[ValueId(unit)] = {file, {RegConstraint::Kind::Register, unit - first_unit(file)}};
    }
    kernel_.allocated_registers =
        std::max(kernel_.allocated_registers.value_or(0), named[RegFile::Vector]);
    if (kernel_.allocated_accumulators < named[RegFile::Accumulator])
      kernel_.allocated_accumulators = 0;
    if (kernel_.allocated_uniform_registers < named[RegFile::Uniform])
      kernel_.allocated_uniform_registers = 0;
  }

  void add_inputs() {
    Instruction input{.opcode = Opcode::Input,
                      .results = {Variables::units(kExec, kMaskRegisters)}};
    input.results[0].values.resize(isa_.wave_size / 32);
    RegisterSemantics semantics = new_semantics(false);
    describe_first_mask(semantics);
    for (const auto& [unit, known, value] : interface_.registers) {
      input.results.push_back(Variables::units(unit));
      if (known) semantics.write_unit(unit, objects_.value_of(*known, semantics));
      if (value) semantics.write_unit(unit, value(semantics));
    }
    semantics.attach(input, kernel_, semantics_table_);
    kernel_.append(kEntry, std::move(input));
  }

  // LLVM undoes its own changes within their block. After any other change, the mode is unknown.
  FloatMode mode_between_blocks() const {
    for (const FlowBlock& block : flow_.blocks) {
      FloatMode mode = interface_.mode;
      for (const Step& step : block.steps) mode.apply(step.line->first());
      if (mode != interface_.mode && !block.successors.empty()) return {};
    }
    return interface_.mode;
  }

  void lower_block(size_t index, FloatMode mode) {
    const FlowBlock& block = flow_.blocks[index];
    for (const Step& step : block.steps) {
      const Statement& statement = module_.code[step.line->statement];
      Instruction inst{.control = Control(),
                       .spelling = step.line->spelling,
                       .line = statement.line,
                       .source_line = statement.source_line};
      if (block.ends_in_transfer && &step == &block.steps.back()) {
        lower_transfer(step.line->first(), block.successors.size(), inst);
      } else {
        lower(step, block.frame, mode, inst);
      }
      mode.apply(step.line->first());
      kernel_.append(block_id(index), std::move(inst));
    }
    for (const size_t next : block.successors) kernel_.add_edge(block_id(index), block_id(next));
  }

  // A call and a return are jumps, since each call has its own copy of the function.
  void lower_transfer(const DecodedInstr& instr, size_t successors, Instruction& inst) {
    inst.opcode = successors == 0 ? Opcode::Exit : successors == 1 ? Opcode::Jump : Opcode::Branch;
    inst.traps = aborts_launch(instr);
    if (inst.opcode != Opcode::Branch) return;
    RegisterSemantics semantics = new_semantics(true);
    const std::optional<Operand> taken = branch_condition(instr.opcode, inst, semantics);
    if (!taken)
      fail_at({kernel_.file, inst.line}, "cannot follow the branch ", quoted(inst.spelling));
    semantics.attach(inst, kernel_, semantics_table_, *taken);
  }

  void lower(const Step& step, uint32_t frame, const FloatMode& mode, Instruction& inst) {
    const DecodedInstr& first = step.line->first();
    const Mnemonic& mnemonic = *first.mnemonic;
    if (mnemonic.known && lower_issue_control(mnemonic, first, isa_, inst)) return;
    RegisterSemantics semantics = new_semantics(mnemonic.family == "S");
    if (first.does("SET_GPR_IDX_ON SET_GPR_IDX_OFF")) indexes_ = first.does("SET_GPR_IDX_ON");
    // M0 then chooses the registers, so what the instruction computes is not known.
    const bool is_relative =
        mnemonic.family == "V" && (indexes_ || absl::StartsWith(mnemonic.operation, "MOVREL"));
    if (first.does("PARAM_LOAD DIRECT_LOAD")) {
      // The instruction that reads its result awaits it, by a field of its own.
      inst.opcode = Opcode::Attribute;
    } else if (const AccessShape shape(mnemonic, first); shape.known) {
      objects_.lower(step, frame, shape, variables_, inst, semantics);
    } else {
      classify(mnemonic, first, isa_, inst);
      const auto writer_of = [&](uint32_t unit) { return writers_[unit]; };
      for (const DecodedInstr& part : step.line->parts) {
        if (!part.mnemonic->known) inst.opcode = Opcode::UnknownEffect;
        if (!is_relative) build_semantics(*part.mnemonic, part, {isa_, mode, writer_of}, semantics);
      }
    }
    // The dependence graph decides what may cross a change of priority.
    if (is_relative ||
        (is_scheduling_boundary(mnemonic, first) && inst.opcode != Opcode::SetPriority))
      inst.sched_barrier_mask = kAllClasses;
    if (inst.opcode == Opcode::Idle) return;
    bool masked = false;
    for (const DecodedInstr& part : step.line->parts) masked |= add_sources(part, variables_, inst);
    for (const DecodedInstr& part : step.line->parts) add_physical_results(part, inst);
    if (std::ranges::all_of(inst.tied, &Operand::is_undef)) inst.tied.clear();
    finish_operands(mnemonic, masked, semantics, kernel_, semantics_table_, inst);
  }

  // That a result shares a register with a source is mostly the allocator's choice, and binds no
  // other.
  void add_physical_results(const DecodedInstr& instr, Instruction& inst) {
    for (const MachineOperand* result : instr.results()) {
      const Operand words = Variables::units(result->unit(), result->words());
      if (!result->is_register() || std::ranges::count(inst.results, words) > 0) continue;
      inst.results.push_back(words);
      inst.tied.push_back(result->tied && result->file != RegFile::State ? words : Operand());
      for (const ValueId unit : words.values) writers_[unit.index] = &instr;
    }
  }

  const Module& module_;
  const KernelInterface& interface_;
  const Isa isa_;
  Decoder decoder_;
  const Flow flow_;
  Kernel kernel_;
  MemoryObjects objects_;
  Variables variables_;
  std::vector<const MachineInstr*> writers_;  // The last in the text so far, by unit.
  SemanticsTable semantics_table_;
  bool indexes_ = false;
};

}  // namespace

Kernel translate(const Module& module, const KernelInterface& interface) {
  return Translator(module, interface).run();
}

ImportedKernel import_for_gpu(const std::string& name, const Module& module,
                              const std::function<Kernel(const std::string& gpu)>& import) {
  if (!module.gpu.empty()) return {name, catch_failure([&] { return import(module.gpu); })};
  Kernel outline = {
      .name = name, .file = module.file, .dialect = kMirDialect, .allocated_registers = 0};
  const auto specialize = [import](const std::string& gpu,
                                   LaunchRequest&) -> absl::StatusOr<Kernel> {
    if (generation_of(gpu) == 0) return error("it is AMD's code, which does not run on ", gpu);
    return catch_failure([&] { return import(gpu); });
  };
  return {name, std::move(outline), {}, specialize};
}

}  // namespace bench_sched::amd::assembly
