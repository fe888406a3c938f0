#include "workloads/nvidia/sass/import.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/async.h"
#include "ir/finalize.h"
#include "ir/ssa.h"
#include "support/file.h"
#include "support/text.h"
#include "targets/architecture.h"
#include "transforms/optimize.h"
#include "workloads/nvidia/cuda.h"
#include "workloads/nvidia/listing/assembler.h"
#include "workloads/nvidia/sass/passes.h"

namespace bench_sched {
namespace sass {
namespace {

constexpr int kOldest = 75;
constexpr int kNewest = 121;
// ptxas counts two registers beyond those that the code names.
constexpr uint32_t kReservedRegisters = 2;

// A guarded write preserves its register's old value, but often no reader can observe that value:
// each has the same guard, or overwrites it under the opposite guard. Untying ends its live range.
void untie_unobserved(Kernel& kernel) {
  const auto definitions = find_definitions(kernel);
  IndexVector<ValueId, bool> seen(kernel.values.size());
  IndexVector<ValueId, bool> used(kernel.values.size());
  std::vector<ValueId> worklist;
  // `guard` selects the lanes in which the operand is read.
  const auto read = [&](const Operand& operand, const Operand& guard) {
    for (const ValueId value : operand.values) {
      used[value] = true;
      const Instruction& writer = kernel[definitions[value].inst];
      if (seen[value] || (writer.guarded() && writer.guard == guard)) continue;
      seen[value] = true;
      worklist.push_back(value);
    }
  };
  for (const Instruction& inst : kernel.instructions) {
    if (inst.opcode == Opcode::Phi) continue;
    read(inst.guard, {});
    // A convergent instruction may also read other lanes.
    const bool own_lanes = inst.effect() != Effect::Convergent;
    for (const Operand& source : inst.sources) read(source, own_lanes ? inst.guard : Operand());
  }
  const auto is_seen = [&](const Operand& result) {
    return std::ranges::any_of(result.values, [&](ValueId value) -> bool { return seen[value]; });
  };
  while (!worklist.empty()) {
    const Instruction& inst = kernel[definitions[worklist.back()].inst];
    worklist.pop_back();
    if (inst.opcode == Opcode::Phi) {
      for (const Operand& source : inst.sources) read(source, {});
    }
    for (size_t i = 0; i < inst.tied.size(); ++i) {
      if (is_seen(inst.results[i])) read(inst.tied[i], inst.guard.inverted());
    }
  }
  for (Instruction& inst : kernel.instructions) {
    for (size_t i = 0; i < inst.tied.size(); ++i) {
      if (!is_seen(inst.results[i])) inst.tied[i] = {};
    }
  }
  for (Block& block : kernel.blocks) {
    std::erase_if(block.instructions, [&](InstId id) {
      return kernel[id].opcode == Opcode::Phi && !used[kernel[id].results[0].value()];
    });
  }
}

// How many vector registers the code names.
uint32_t count_registers(const Kernel& kernel, const Module& module) {
  const PerFile<uint32_t> sizes = {{255, uniform_registers(module), 7, 7, 16}};
  uint32_t count = 0;
  for (const InstId id : kernel.instructions.ids()) {
    const auto note = [&](ValueId value) {
      const auto [file, constraint] = kernel[value];
      if (constraint.unit >= sizes[file]) {
        kernel.refuse(id, ": there is no ", name_of(file), " register ", constraint.unit);
      }
      if (file == RegFile::Vector) count = std::max(count, constraint.unit + 1);
    };
    for_each_use(kernel[id], note);
    for_each_def(kernel[id], note);
  }
  return count;
}

// Without control bits the code cannot run unchanged, so it is allocated like any other kernel.
void drop_allocation(Kernel& kernel) {
  for (Value& value : kernel.values) value.constraint = {};
  for (Instruction& inst : kernel.instructions) inst.control.reset();
  for (Block& block : kernel.blocks) {
    std::erase_if(block.instructions, [&](InstId id) { return kernel[id].opcode == Opcode::Wait; });
  }
  nvidia::demote_divergent_writes(kernel);
  kernel.assumed.emplace_back("control=none");
}

Kernel build(Import& import) {
  Kernel& kernel = import.kernel;
  const int architecture = import.module.architecture;
  if (architecture != 0 && (architecture < kOldest || architecture > kNewest)) {
    fail_at({kernel.file}, kernel.name, " is code for sm_", architecture, "; only sm_", kOldest,
            " to sm_", kNewest, " can be read");
  }
  ok_or_fail(import.function.status);
  if (import.function.code.empty()) fail_at({kernel.file}, kernel.name, " has no instructions");
  if (architecture != 0) kernel.architecture = absl::StrCat("sm_", architecture);
  kernel.dialect = "nvidia";
  kernel.source_files = import.module.source_files;
  kernel.declared = import.attributes.declared;
  if (import.source != nullptr) {
    kernel.declared = import.source->declared;
    kernel.parameters = import.source->parameters;
    kernel.objects = import.source->objects;
  }

  translate(import);
  const uint32_t named = count_registers(kernel, import.module);
  const auto bare = std::ranges::find_if(kernel.instructions,
                                         [](const Instruction& inst) { return !inst.control; });
  const int bare_line = bare != kernel.instructions.end() ? bare->line : 0;
  remove_unreachable_blocks(kernel);
  hold_product_sources(kernel);
  to_ssa(kernel);
  untie_unobserved(kernel);
  find_grid_barriers(kernel);
  find_plain_mbarriers(import);
  lay_out_memory(import);
  resolve_tensor_memory(kernel);
  bind_constants(import);
  for (Instruction& inst : kernel.instructions) inst.origin = Instruction::kNoOrigin;

  if (bare_line != 0) {
    import.warn(bare_line,
                "the text has no encodings, and so no control bits: registers and waits will be "
                "ours, not ptxas's; use nvdisasm -hex or cuobjdump -sass");
    drop_allocation(kernel);
  } else if (const uint32_t requested = most_requested_registers(kernel); requested > 0) {
    // The cubin's count is what each wave starts with.
    kernel.declared.max_registers = import.attributes.registers.value_or(0);
    kernel.allocated_registers = std::min(std::max(requested, named + kReservedRegisters), 255U);
  } else if (import.attributes.registers >= named) {
    // Until it is linked, a kernel's count leaves out the functions that it calls.
    kernel.allocated_registers = import.attributes.registers;
  } else {
    kernel.allocated_registers = std::min(named + kReservedRegisters, 255U);
    kernel.assumed.push_back(absl::StrCat("registers=", *kernel.allocated_registers));
  }
  return value_or_fail(finalize(std::move(kernel)));
}

// Merges the versions of a kernel for several architectures. The newest is the default.
ImportedKernel join(std::map<int, ImportedKernel> versions) {
  const auto readable = versions.upper_bound(kNewest);
  ImportedKernel joined = (readable == versions.begin() ? readable : std::prev(readable))->second;
  if (versions.size() == 1) return joined;
  joined.specialize = [all = std::make_shared<decltype(versions)>(std::move(versions)),
                       newest = joined.kernel](const std::string& architecture, LaunchRequest&) {
    // As the driver chooses: the newest of the same generation that is not too new.
    const int wanted =
        parse_integer(absl::StripPrefix(plain_architecture(architecture), "sm_")).value_or(0);
    const auto next = all->upper_bound(wanted);
    const bool runs = next != all->begin() && std::prev(next)->first / 10 == wanted / 10;
    return runs ? std::prev(next)->second.kernel : newest;
  };
  return joined;
}

absl::StatusOr<std::string> run_nvdisasm(const std::string& program, const std::string& cubin) {
  return run_cuda_tool({program, "--print-instruction-encoding", "--print-line-info", cubin});
}

}  // namespace

ImportedKernel import_function(const Module& module, const Function& function, string_view file,
                               const Kernel* source) {
  static const Attributes kNone;
  const auto attributes = module.attributes.find(function.name);
  Import import{module, function,
                attributes != module.attributes.end() ? attributes->second : kNone, source};
  const std::string name = function.name.empty()
                               ? std::filesystem::path(std::string(file)).stem().string()
                               : std::string(function.name);
  import.kernel = {.name = name, .file = std::string(file)};
  absl::StatusOr<Kernel> kernel = catch_failure([&] { return build(import); });
  return {name, std::move(kernel), std::move(import.warnings)};
}

}  // namespace sass

absl::StatusOr<std::vector<ImportedKernel>> import_sass(string_view text, string_view file) {
  // Text that is copied from a web page has no-break spaces.
  const std::string spaced = absl::StrReplaceAll(text, {{"\u00a0", " "}});
  const std::vector<sass::Module> modules = sass::parse(spaced, file);
  std::vector<std::map<int, ImportedKernel>> versions;
  absl::flat_hash_map<string_view, size_t> by_name;
  for (const sass::Module& module : modules) {
    for (const sass::Function& function : module.functions) {
      if (!function.is_kernel) continue;
      const auto [entry, added] = by_name.try_emplace(function.name, versions.size());
      if (added) versions.emplace_back();
      std::map<int, ImportedKernel>& known = versions[entry->second];
      if (const auto twin = known.find(module.architecture); twin != known.end()) {
        twin->second.warnings.push_back(
            absl::StrCat(file, ": ", twin->second.name, " is there twice; only the first is read"));
      } else {
        known.emplace(module.architecture, sass::import_function(module, function, file));
      }
    }
  }
  if (versions.empty()) {
    return error_at({file},
                    "it holds no kernel; expected what nvdisasm or cuobjdump -sass prints, ",
                    "with lines such as '/*0010*/ S2R R0, SR_TID.X ;'");
  }
  std::vector<ImportedKernel> kernels;
  kernels.reserve(versions.size());
  for (auto& each : versions) kernels.push_back(sass::join(std::move(each)));
  return kernels;
}

absl::StatusOr<std::string> disassemble(string_view cubin_bytes, const std::string& nvdisasm) {
  // nvdisasm cannot read a pipe.
  ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::make());
  const std::string cubin = folder.path() / "module.cubin";
  RETURN_IF_ERROR(write_file(cubin, cubin_bytes));
  return sass::run_nvdisasm(nvdisasm, cubin);
}

absl::StatusOr<std::vector<ImportedKernel>> import_cubin(const std::filesystem::path& cubin) {
  // A path that starts with a dash would be an option.
  const absl::StatusOr<std::string> text =
      sass::run_nvdisasm("nvdisasm", std::filesystem::path(".") / cubin);
  RETURN_IF_ERROR(with_place(text.status(), {cubin.string()}));
  return import_sass(*text, cubin.string());
}

absl::StatusOr<Kernel> import_compiled(string_view disassembly, const Kernel& source) {
  const std::string file = absl::StrCat(source.file, " (as SASS)");
  for (const sass::Module& module : sass::parse(disassembly, file)) {
    const auto function = std::ranges::find(module.functions, source.name, &sass::Function::name);
    if (function == module.functions.end()) continue;
    return sass::import_function(module, *function, file, &source).kernel;
  }
  return error_at({file}, "there is no code for ", quoted(source.name));
}

}  // namespace bench_sched
