#include "sim/core/stall_counts.h"

#include <algorithm>
#include <array>

namespace bench_sched {
namespace {

// The units as a wave that runs alone finds them, from the start of a block.
class LoneWave {
 public:
  LoneWave(const DecodedProgram& program, const Target& target)
      : program_(program), target_(target) {}

  int64_t open_at(const DecodedInst& record) const {
    if (record.port == 0) return 0;
    const int64_t gate = record.gate == Gate::VectorAlu    ? free_at_[target_.coissue.unit]
                         : record.gate == Gate::MatrixUnit ? matrix_drained_at_
                                                           : 0;
    return std::max(gate, free_at_[first_unit(record)]);
  }

  // Returns when it issues.
  int64_t issue(const DecodedInst& record, int64_t earliest) {
    const int64_t now = std::max(earliest, open_at(record));
    if (record.port == 0) return now;
    // A unit with a queue takes the next instruction although it is busy.
    if (const int unit = first_unit(record); target_.units[unit].queue == 0)
      free_at_[unit] = now + record.interval;
    if (record.gate == Gate::VectorAlu) {
      free_at_[target_.coissue.unit] = now + record.coissue_delay;
      matrix_drained_at_ = now + record.interval + target_.coissue.drain;
    }
    return now;
  }

 private:
  int first_unit(const DecodedInst& record) const {
    return std::ranges::min(program_.ports[record.port].units, {},
                            [&](int unit) { return free_at_[unit]; });
  }

  const DecodedProgram& program_;
  const Target& target_;
  std::array<int64_t, kMaxUnits> free_at_{};
  int64_t matrix_drained_at_ = 0;
};

bool only_stalls(const Kernel& code, const DecodedInst& record) {
  if (record.kind == DecodedInst::Kind::BlockEnd) return false;
  const Opcode opcode = code[record.inst].opcode;
  return opcode == Opcode::Nop || opcode == Opcode::Idle;
}

}  // namespace

void split_stall_counts(DecodedProgram& program, const Target& target) {
  for (const uint32_t first : program.first) {
    LoneWave wave(program, target);
    int64_t now = 0;
    DecodedInst* record = &program.records[first];
    // Nops only lengthen the stall count before the next real instruction.
    for (const DecodedInst* next = record; record->kind != DecodedInst::Kind::BlockEnd; ++record) {
      while (next <= record || only_stalls(program.code, *next)) ++next;
      now = wave.issue(*record, now);
      const int waited = std::max(record->stall - target.issue_interval, 0);
      record->unit_stall =
          std::clamp<int64_t>(wave.open_at(*next) - now - target.issue_interval, 0, waited);
      record->dependency_stall = waited - record->unit_stall;
      now += record->stall;
    }
  }
}

void add_stall_counts(const DecodedProgram& program, const IndexVector<BlockId, int64_t>& visits,
                      PerStall<int64_t>& stalls) {
  for (const BlockId block : visits.ids()) {
    if (visits[block] == 0) continue;
    for (const DecodedInst& record :
         absl::MakeSpan(program.records).subspan(program.first[block], program.size(block))) {
      stalls[Stall::Unit] += visits[block] * record.unit_stall;
      stalls[Stall::Dependency] += visits[block] * record.dependency_stall;
    }
  }
}

}  // namespace bench_sched
