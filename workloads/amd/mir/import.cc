#include "workloads/amd/mir/import.h"

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "ir/code_motion.h"
#include "ir/finalize.h"
#include "ir/ssa.h"
#include "support/text.h"
#include "transforms/lowering/legalize.h"
#include "workloads/amd/isa/alu_semantics.h"
#include "workloads/amd/isa/float_mode.h"
#include "workloads/amd/isa/lower.h"
#include "workloads/amd/isa/opcodes.h"
#include "workloads/amd/isa/word_list.h"
#include "workloads/amd/mir/calls.h"
#include "workloads/amd/mir/inline_asm.h"
#include "workloads/amd/mir/lanes.h"
#include "workloads/amd/mir/memory.h"
#include "workloads/amd/mir/mir.h"
#include "workloads/amd/mir/pseudo.h"
#include "workloads/amd/mir/scan.h"

namespace bench_sched {
namespace amd::mir {
namespace {

using absl::StrContains;

constexpr uint32_t kStackPointerUnit = kFirstSgpr + 32;

constexpr ClassSet kFloatClasses =
    class_bit(TimingClass::Float) | class_bit(TimingClass::Half) | class_bit(TimingClass::Double) |
    class_bit(TimingClass::DoubleFma) | class_bit(TimingClass::DoubleTranscendental) |
    class_bit(TimingClass::DoubleConversion) | class_bit(TimingClass::Transcendental) |
    class_bit(TimingClass::Conversion) | class_bit(TimingClass::PackedFloat);

template <typename Visit>
void for_each_operand(Function& function, const Visit& visit) {
  for (BasicBlock& block : function.blocks) {
    for (Statement& statement : block.statements) {
      for (MachineOperand& operand : statement.operands) visit(statement, operand);
    }
  }
}

// Without a feature flag, the width of the lane masks tells. From gfx10 on, the default is 32.
uint32_t find_wave_size(Function& function, const IrFunction& source) {
  uint32_t words = 0;
  for_each_operand(function, [&](const Statement& statement, const MachineOperand& operand) {
    const bool is_whole_mask =
        operand.is_register() && !operand.implicit && operand.is_result &&
        (operand.base == kExec || absl::StartsWith(statement.opcode, "V_CMP"));
    if (is_whole_mask) words = std::max(words, operand.words());
  });
  const string_view features = source.attribute("target-features");
  if (StrContains(features, "+wavefrontsize64")) return 64;
  if (StrContains(features, "+wavefrontsize32")) return 32;
  const string_view gpu = source.attribute("target-cpu");
  if (const int generation = generation_of(gpu); generation != 0 && generation < 10) return 64;
  return words == 1 || (words == 0 && !gpu.empty()) ? 32 : 64;
}

// Implicit operands name both words of a mask, whatever the wave's size.
Function& prepared(Function& function, const IrFunction& source, Kernel& kernel) {
  kernel.declared.wave_size = find_wave_size(function, source);
  for_each_operand(function, [&](const Statement&, MachineOperand& operand) {
    if (kernel.declared.wave_size == 32 && operand.implicit && operand.is_register() &&
        (operand.base == kExec || operand.base == kVcc)) {
      operand.lanes = word_lanes(0);
    }
  });
  compute_lane_liveness(function);
  return function;
}

FloatMode declared_mode(const Document& document) {
  constexpr std::pair<const char*, uint32_t> kFlags[] = {
      {"fp32-input-denormals:", FloatMode::kKeepsSubnormalSources},
      {"fp32-output-denormals:", FloatMode::kKeepsSubnormalResults},
      {"dx10-clamp:", FloatMode::kClampsNan},
      {" ieee:", FloatMode::kIeee}};
  const string_view info = document.section("machineFunctionInfo");
  uint32_t bits = 0;
  for (const auto& [key, bit] : kFlags) bits |= value_after(info, key) == "false" ? 0 : bit;
  return FloatMode(bits);
}

// The function's caller counts as a predecessor of the first block.
std::vector<uint32_t> count_predecessors(const Function& function) {
  std::vector<uint32_t> counts(function.blocks.size());
  counts[0] = 1;
  for (const BasicBlock& block : function.blocks) {
    for (const size_t next : block.successors) ++counts[next];
  }
  return counts;
}

// The float mode at the start of any block that has a predecessor. LLVM undoes its own changes
// within their block. After any other change, the mode is unknown.
FloatMode mode_between_blocks(const Function& function, const FloatMode& declared) {
  for (const BasicBlock& block : function.blocks) {
    FloatMode mode = declared;
    for (const Statement& statement : block.statements) mode.apply(statement);
    if (mode != declared && !block.successors.empty()) return {};
  }
  return declared;
}

// What the IR does not show: a block lists the physical registers that are live into it, and some
// arithmetic reads other lanes or its own address.
bool stays_in_block(const Mnemonic& mnemonic, const Statement& statement) {
  const auto is_physical = [](const MachineOperand& operand) {
    return operand.is_register() && !operand.is_virtual() && operand.file != RegFile::State;
  };
  const auto looks_around = [](string_view part) {
    return absl::StartsWith(part, "dpp") || absl::StartsWith(part, "PERMLANE") ||
           is_one_of(part, "WQM GETPC");
  };
  return std::ranges::any_of(statement.operands, is_physical) ||
         std::ranges::any_of(mnemonic.parts, looks_around);
}

// Whether it runs code in lanes that the mask does not show, which LLVM marks only after
// scheduling.
bool uses_whole_wave(const Function& function) {
  for (const BasicBlock& block : function.blocks) {
    for (const Statement& statement : block.statements) {
      for (const char* word : {"WWM", "STRICT_WQM", "SET_INACTIVE", "WHOLE_WAVE"}) {
        if (StrContains(statement.opcode, word)) return true;
      }
    }
  }
  return false;
}

class Importer {
 public:
  Importer(const File& file, const Module& module, const Document& document,
           std::vector<std::string>& warnings)
      : module_(module),
        warnings_(warnings),
        kernel_{.name = std::string(document.name()),
                .file = std::string(file.name),
                .dialect = kMirDialect},
        source_(module.function(document.name())),
        inlined_(inline_calls(file, module, document)),
        function_(prepared(inlined_.function, source_, kernel_)),
        isa_{generation_of(source_.attribute("target-cpu")), kernel_.declared.wave_size},
        mask_words_(isa_.wave_size / 32),
        entry_mode_(declared_mode(document)),
        later_mode_(mode_between_blocks(function_, entry_mode_)),
        predecessors_(count_predecessors(function_)),
        all_stay_(uses_whole_wave(function_) || StrContains(source_.attributes, "strictfp")),
        pointers_(module, source_),
        abi_(module, source_, inlined_.callee_sources, document, pointers_, kernel_),
        variables_(function_.units, kernel_),
        accesses_(pointers_, variables_, abi_, kernel_) {
    for (const BasicBlock& block : function_.blocks) {
      for (const Statement& statement : block.statements) variables_.record(statement);
    }
    kernel_.private_bytes = inlined_.private_bytes;
    if (inlined_.callees.empty()) return;
    kernel_.assumed.emplace_back("callees=unscheduled");
    accesses_.follow_arguments(function_, predecessors_);
    callee_pointers_.reserve(inlined_.callee_sources.size());
    for (const IrFunction& callee : inlined_.callee_sources)
      callee_pointers_.emplace_back(module, callee);
  }

  Kernel run() && {
    if (kernel_.architecture.empty()) {
      warnings_.push_back(
          absl::StrCat(kernel_.file, ": ", quoted(kernel_.name),
                       " names no GPU; give llc -mcpu=GPU, or choose one with --target"));
    }
    for_each_operand(function_,
                     [&](const Statement&, MachineOperand& it) { abi_.resolve_symbol(it); });
    // The inputs get a block of their own if the first block is a branch target.
    const bool reentered = predecessors_[0] > 1;
    first_block_ = reentered ? 1 : 0;
    kernel_.blocks.resize(first_block_ + function_.blocks.size());
    if (reentered) kernel_.add_edge(kEntry, BlockId(1));
    for (size_t block = 0; block < function_.blocks.size(); ++block) lower_block(block);
    add_inputs();
    to_ssa(kernel_);
    add_alias_scopes(described_, module_, pointers_, abi_, kernel_);
    return value_or_fail(finalize(std::move(kernel_)));
  }

 private:
  RegisterSemantics new_semantics(bool scalar) const { return {scalar, mask_words_}; }

  Instruction begin(const Statement& statement) {
    return {.spelling = std::string(statement.opcode),
            .line = statement.line,
            .source_line = source_line(statement.location)};
  }

  SourceLine source_line(string_view location) {
    if (location.empty()) return {};
    if (!StrContains(location, '(')) location = module_.definition(location);
    const string_view scope = module_.definition(value_after(location, "scope:"));
    const string_view name =
        value_after(module_.definition(value_after(scope, "file:")), "filename:");
    const auto line = static_cast<uint32_t>(number_after(location, "line:"));
    if (name.empty() || line == 0) return {};
    const auto [entry, is_new] = source_files_.try_emplace(name, kernel_.source_files.size());
    if (is_new) kernel_.source_files.emplace_back(name);
    return {entry->second, line};
  }

  void note_hint(const Statement& statement) {
    if (!is_one_of(statement.opcode, "SCHED_GROUP_BARRIER IGLP_OPT") ||
        !hints_.insert(statement.opcode).second)
      return;
    if (hints_.size() == 1) kernel_.assumed.emplace_back("sched_hints=ignored");
    warnings_.push_back(absl::StrCat(FileLoc{kernel_.file, statement.line}.text(), ": ",
                                     statement.opcode,
                                     " is ignored by every scheduler but llc, and written back"));
  }

  const Mnemonic& mnemonic_of(const Statement& statement) {
    return mnemonics_.try_emplace(statement.opcode, statement.opcode).first->second;
  }

  // The steps are bundled, since they are written back as one line.
  void lower_assembly(const Statement& statement, BlockId block_id) {
    const Mnemonic& mnemonic = mnemonic_of(statement);
    const Assembly assembly = read_assembly(statement, isa_);
    for (size_t i = 0; i < assembly.steps.size(); ++i) {
      const Instruction& step = assembly.steps[i];
      Instruction inst = begin(statement);
      inst.opcode = step.opcode;
      inst.sources = step.sources;
      inst.sched_barrier_mask =
          is_scheduling_boundary(mnemonic, statement) ? kAllClasses : step.sched_barrier_mask;
      inst.sched_barrier_mask |= kStaysInBlock;
      inst.bundled_with_pred = i > 0 || statement.bundled;
      if (i == assembly.with_registers) {
        RegisterSemantics semantics = new_semantics(false);
        add_operands(mnemonic, statement, semantics, inst);
      }
      kernel_.append(block_id, std::move(inst));
    }
  }

  Instruction lower(const Statement& statement, const std::vector<MemoryOperand>& operands,
                    const FloatMode& mode, const BlockContext& context) {
    const Mnemonic& mnemonic = mnemonic_of(statement);
    Instruction inst = begin(statement);
    inst.bundled_with_pred = statement.bundled;
    note_hint(statement);
    RegisterSemantics semantics = new_semantics(mnemonic.family == "S");
    if (is_known_pseudo(mnemonic)) {
      lower_pseudo(mnemonic, statement, inst, semantics);
      // The arguments that do not fit in registers are stored from here on.
      if (mnemonic.name == "ADJCALLSTACKUP")
        semantics.write_unit(kStackPointerUnit, imm(context.stack_pointer));
    } else if (!accesses_.lower(mnemonic, statement, operands, inst, semantics)) {
      classify(mnemonic, statement, isa_, inst);
      const auto writer_of = [&](uint32_t unit) { return variables_.only_writer(unit); };
      build_semantics(mnemonic, statement, {isa_, mode, writer_of}, semantics);
    }
    if (is_scheduling_boundary(mnemonic, statement) || is_terminator_or_label(mnemonic)) {
      inst.sched_barrier_mask = kAllClasses;
    }
    // In strict floating point, S_GETREG may read which exceptions have been raised.
    if (inst.opcode == Opcode::ReadState && StrContains(source_.attributes, "strictfp")) {
      inst.sched_barrier_mask = kFloatClasses;
    }
    if (all_stay_ || stays_in_block(mnemonic, statement)) inst.sched_barrier_mask |= kStaysInBlock;
    if (mnemonic.name == "BUNDLE") return inst;  // Its operands repeat those of its members.
    if (inst.opcode == Opcode::ExplicitWait || inst.opcode == Opcode::Idle) return inst;
    add_operands(mnemonic, statement, semantics, inst);
    return inst;
  }

  void add_operands(const Mnemonic& mnemonic, const Statement& statement,
                    RegisterSemantics& semantics, Instruction& inst) {
    bool masked = add_sources(statement, variables_, inst);
    add_results(statement, inst);
    // Pixels that are killed or demoted are taken to live on.
    if (mnemonic.family == "SI" && writes_mask(kernel_, inst)) {
      for (uint32_t word = 0; word < mask_words_; ++word)
        semantics.write_unit(kExec + word, semantics.read_unit(kExec + word));
      masked = true;
    }
    finish_operands(mnemonic, masked, semantics, kernel_, semantics_table_, inst);
  }

  Operand is_taken(const Statement& branch, Instruction& inst, RegisterSemantics& semantics) const {
    const string_view name =
        branch.opcode == "SI_WATERFALL_LOOP" ? "S_CBRANCH_EXECNZ" : branch.opcode;
    const std::optional<Operand> taken = branch_condition(name, inst, semantics);
    if (!taken) fail_at({kernel_.file, branch.line}, "cannot follow the branch ", quoted(name));
    return *taken;
  }

  // LLVM lays out blocks much later, which removes a jump to a block that has no other predecessor.
  void lower_branches(size_t index) {
    const BasicBlock& block = function_.blocks[index];
    const BlockContext& context = inlined_.contexts[index];
    auto branches = absl::MakeSpan(block.statements).subspan(block.first_branch);
    std::vector<size_t> successors = block.successors;
    // What follows a return never runs.
    if (!branches.empty() && is_return(branches[0].opcode) && !context.transfers) {
      branches = branches.first(1);
      successors.clear();
    }
    Instruction inst = branches.empty() ? Instruction() : begin(branches[0]);
    inst.traps = context.traps;
    if (inst.traps) successors.clear();
    if (successors.empty()) {
      inst.opcode = Opcode::Exit;
      if (!branches.empty()) add_sources(branches.back(), variables_, inst);
    } else if (successors.size() == 1) {
      inst.opcode = Opcode::Jump;
    } else {
      RegisterSemantics semantics = new_semantics(true);
      Operand decision = imm(successors.size() - 1);
      for (size_t i = successors.size() - 1; i-- > 0;) {
        const Operand taken = is_taken(branches[i], inst, semantics);
        decision = successors.size() == 2 ? taken
                                          : semantics.op(Opcode::Select, {taken, imm(i), decision});
      }
      inst.opcode = successors.size() == 2 ? Opcode::Branch : Opcode::Switch;
      if (successors.size() == 2 && successors[0] == index + 1) {
        std::swap(successors[0], successors[1]);
        decision = decision.inverted();
      }
      semantics.attach(inst, kernel_, semantics_table_, decision);
    }
    const BlockId id(first_block_ + index);
    for (const size_t next : successors) kernel_.add_edge(id, BlockId(first_block_ + next));
    const bool falls_through = inst.opcode == Opcode::Jump && !context.transfers &&
                               (successors[0] == index + 1 || predecessors_[successors[0]] <= 1);
    if (!falls_through) kernel_.append(id, std::move(inst));
  }

  // A callee's parameters and locals mean nothing to the kernel, but a variable is the same to all.
  std::vector<MemoryOperand> memory_operands(const Statement& statement,
                                             const BlockContext& context) const {
    std::vector<MemoryOperand> operands = parse_memory_operands(statement.memory);
    if (!context.callee) return operands;
    for (MemoryOperand& operand : operands) {
      const Root root = callee_pointers_[*context.callee].root(operand.pointer);
      operand.pointer = root.kind == Root::Kind::Variable ? root.name : string_view();
    }
    return operands;
  }

  void lower_block(size_t index) {
    const BasicBlock& block = function_.blocks[index];
    const BlockContext& context = inlined_.contexts[index];
    const BlockId block_id(first_block_ + index);
    FloatMode mode = first_block_ + index == 0 ? entry_mode_ : later_mode_;
    for (const Statement& statement : absl::MakeSpan(block.statements).first(block.first_branch)) {
      if (statement.opcode == "INLINEASM") {
        lower_assembly(statement, block_id);
        mode.apply(statement);
        continue;
      }
      std::vector<MemoryOperand> operands = memory_operands(statement, context);
      const InstId id = kernel_.append(block_id, lower(statement, operands, mode, context));
      mode.apply(statement);
      if (!context.callee && !kernel_[id].accesses.empty() &&
          kernel_[id].accesses.back().ordering == MemoryAccess::Ordering::Plain) {
        described_.push_back({id, block_id, std::move(operands)});
      }
    }
    // All copies of a callee, in all kernels, have one text. So none may get an order of its own.
    if (context.callee) {
      for (const InstId id : kernel_[block_id].instructions)
        kernel_[id].sched_barrier_mask = kAllClasses;
    }
    lower_branches(index);
  }

  // The inputs are the physical registers that are read, and are either live-in or reserved.
  void add_inputs() {
    std::vector<bool> is_read(kFirstVirtual);
    for (const Instruction& inst : kernel_.instructions) {
      for_each_use(inst, [&](ValueId value) {
        if (value.index < kFirstVirtual) is_read[value.index] = true;
      });
    }
    std::vector<bool> live_in(kFirstVirtual);
    for (const MachineOperand& operand : function_.blocks[0].live_ins) {
      if (!operand.is_virtual())
        std::fill_n(live_in.begin() + (operand.is_register() ? operand.unit() : 0), operand.words(),
                    true);
    }
    Instruction input{.opcode = Opcode::Input,
                      .results = {Variables::units(
                          kExec, std::max<uint32_t>(mask_words_, 1 + is_read[kExec + 1]))}};
    std::vector<uint32_t> units;
    for (uint32_t unit = kMaskRegisters; unit < kFirstVirtual; ++unit) {
      const bool reserved = !variables_.is_written(unit) || (unit > kScc && unit < kFirstSgpr);
      if (!is_read[unit] || (!live_in[unit] && !reserved)) continue;
      units.push_back(unit);
      input.results.push_back(Variables::units(unit));
    }
    RegisterSemantics semantics = new_semantics(false);
    abi_.describe_inputs(units, semantics);
    semantics.attach(input, kernel_, semantics_table_);
    std::vector<InstId>& code = kernel_[kEntry].instructions;
    code.insert(code.begin(), kernel_.instructions.add(std::move(input)));
  }

  const Module& module_;
  std::vector<std::string>& warnings_;
  Kernel kernel_;
  const IrFunction source_;
  InlinedFunction inlined_;
  Function& function_;
  const Isa isa_;
  const uint32_t mask_words_;
  const FloatMode entry_mode_;
  const FloatMode later_mode_;
  const std::vector<uint32_t> predecessors_;  // How many each block has.
  const bool all_stay_;                       // Whether no instruction may leave its block.
  const Pointers pointers_;
  std::vector<Pointers> callee_pointers_;
  Abi abi_;
  Variables variables_;
  Accesses accesses_;
  size_t first_block_ = 0;
  std::vector<DescribedAccess> described_;
  SemanticsTable semantics_table_;
  absl::node_hash_map<string_view, Mnemonic> mnemonics_;
  absl::flat_hash_map<string_view, uint32_t> source_files_;
  absl::flat_hash_set<string_view> hints_;
};

std::vector<ImportedKernel> import_file(string_view text, string_view name) {
  const File file(text, name);
  const Module module(file.module);
  if (!module.triple().empty() && !absl::StartsWith(module.triple(), "amdgcn")) {
    fail_at({name}, "this is machine IR for ", quoted(module.triple()),
            "; only amdgcn can be read");
  }
  const bool any_entry = std::ranges::any_of(file.functions, &Document::is_entry);
  std::vector<ImportedKernel> kernels;
  absl::flat_hash_set<std::string> called;
  for (const Document& document : file.functions) {
    if (any_entry && !document.is_entry()) continue;
    std::vector<std::string> warnings;
    auto kernel = catch_failure([&] { return import_function(file, module, document, warnings); });
    if (!any_entry && kernel.ok()) {
      const InlinedFunction inlined = inline_calls(file, module, document);
      for (const Document* callee : inlined.callees) called.insert(std::string(callee->name()));
    }
    kernels.push_back({std::string(document.name()), std::move(kernel), std::move(warnings)});
  }
  // As a kernel of its own, a callee would be written in an order that its callers did not run.
  std::erase_if(kernels, [&](const ImportedKernel& it) { return called.contains(it.name); });
  return kernels;
}

}  // namespace

Kernel import_function(const File& file, const Module& module, const Document& document,
                       std::vector<std::string>& warnings) {
  return Importer(file, module, document, warnings).run();
}

}  // namespace amd::mir

absl::StatusOr<std::vector<ImportedKernel>> import_mir(string_view text, string_view file) {
  return catch_failure([&] { return amd::mir::import_file(text, file); });
}

}  // namespace bench_sched
