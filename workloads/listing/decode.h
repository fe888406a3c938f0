// Turns one row of a listing into an instruction of the IR.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workloads/listing/operands.h"

namespace bench_sched::listing {

struct Statement {
  std::string mnemonic;  // With its suffixes.
  // None where the listing does not set results apart: they then lead the operands.
  std::optional<std::vector<Token>> results;
  std::vector<Token> operands;
};

// A branch comes back with its condition, if it has one, as its source, and `target` set. May
// fail().
Instruction decode(Statement statement, Registers& registers, std::string& target);

// The float type that an instruction reads, or else an integer one.
Type source_type(const Instruction& inst);

// The opcode of the same cost that takes any operands, if there is one.
std::optional<Opcode> untyped_twin(Opcode opcode);

}  // namespace bench_sched::listing
