// What the name of a machine instruction tells. Names have a long tail, but a plain structure.
#pragma once

#include <string>
#include <vector>

#include "ir/kernel.h"
#include "workloads/mir/formula.h"
#include "workloads/mir/syntax.h"

namespace bench_sched::mir {

// V_MUL_HI_U32_U24_e64 has the family V, the operation MUL_HI, and the types U32 and U24.
struct Mnemonic {
  struct DataType {
    char kind = 'B';  // B, I, U or F; and X for the other formats.
    uint32_t bits = 0;
    bool operator==(const DataType&) const = default;
  };

  explicit Mnemonic(string_view spelling);

  bool has(string_view part) const;
  bool has_type(char kind, uint32_t bits) const;
  DataType result_type() const { return types.empty() ? DataType() : types.front(); }
  DataType source_type() const { return types.empty() ? DataType() : types.back(); }

  string_view name;
  std::vector<string_view> parts;  // Between its underscores.
  string_view family;
  std::string operation;
  std::vector<DataType> types;
};

// Sets the opcode, the cost and what may not cross it, for anything but an access or a branch.
void classify(const Mnemonic& mnemonic, const Statement& statement, uint32_t wave_size,
              Instruction& inst);

bool is_scheduling_boundary(const Mnemonic& mnemonic, const Statement& statement);

// Writes what the instruction computes, as far as addresses and branches may need it. In a
// waterfall loop, the lanes of the mask take turns to be the first.
void describe_meaning(const Mnemonic& mnemonic, const Statement& statement, bool in_waterfall,
                      Formula& formula);

}  // namespace bench_sched::mir
