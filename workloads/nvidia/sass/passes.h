// The steps from a function of a module to a kernel. import.cc has their order. They may fail().
#pragma once

#include <string>
#include <vector>

#include "ir/kernel.h"
#include "workloads/nvidia/sass/module.h"

namespace bench_sched::sass {

// By convention, the register that holds the stack pointer.
inline constexpr uint32_t kStackRegister = 1;

// From sm_90 on, shared memory starts with what the system reserves.
inline constexpr uint32_t kReservedSharedBytes = 1024;

// In the kernel's constant memory the banks follow one another.
inline constexpr uint64_t kBankBytes = 1 << 16;

struct Import {
  const Module& module;
  const Function& function;
  const Attributes& attributes;
  const Kernel* source = nullptr;  // The PTX kernel that was compiled, if known.
  Kernel kernel;
  std::vector<std::string> warnings;

  void warn(int line, string_view text) {
    warnings.push_back(
        absl::StrCat(FileLoc{kernel.file, line}.text(), ": ", kernel.name, ": ", text));
  }
};

// import.cc: all the steps. `function` may be a changed copy of one of the module's.
ImportedKernel import_function(const Module& module, const Function& function, string_view file,
                               const Kernel* source = nullptr);

// translate.cc: builds the blocks and instructions, and inlines every call. Each register becomes
// one value that is constrained to it. An instruction's origin is Line::home, and it has control
// bits if the text has its encoding.
void translate(Import& import);

// mbarriers.cc, in SSA form: recognises the plain accesses that stand for mbarriers.
void find_plain_mbarriers(Import& import);

// memory.cc, in SSA form: sizes the stack and shared memory, and tells spills from other accesses.
void lay_out_memory(Import& import);

// tensor_memory_code.cc, in SSA form: gives products their shapes and the kernel its columns, and
// settles what the code would learn from the driver or the hardware.
void resolve_tensor_memory(Kernel& kernel);

// constants.cc, after that: turns the constant banks into parameters, objects and launch sizes, and
// assigns objects to memory accesses.
void bind_constants(Import& import);

}  // namespace bench_sched::sass
