#include "sim/lower_bound.h"

#include <algorithm>
#include <vector>

namespace bench_sched {

double least_cycles(const PathPlan& plan, const DecodedProgram& program, const CoreRun& run) {
  const Target& target = plan.target();
  double issues = 0;
  std::vector<double> port_cycles(program.ports.size());
  for (const BlockId block : run.visits.ids()) {
    for (const Decoded& record :
         absl::MakeSpan(program.records).subspan(program.first[block], program.size(block))) {
      // What the allocator added, and the moves of a copy, another order might spare.
      if (!plan.slice().first_access.has(record.inst) ||
          program.code[record.inst].opcode == Opcode::Copy)
        continue;
      issues += double(run.visits[block]);
      port_cycles[record.port] += double(run.visits[block]) * record.interval;
    }
  }

  double least = std::max({run.least_memory_cycles, issues / target.simds,
                           issues * target.issue_interval / target.wave_slots});
  // A set of units must do all the work that no other unit can.
  for (const Port& port : absl::MakeSpan(program.ports).subspan(1)) {
    double cycles = 0;

    for (size_t other = 1; other < program.ports.size(); ++other) {
      const auto in_port = [&](int unit) { return std::ranges::count(port.units, unit) > 0; };
      if (std::ranges::all_of(program.ports[other].units, in_port)) cycles += port_cycles[other];
    }
    int units = 0;
    for (const int unit : port.units) units += target.units[unit].shared ? 1 : target.simds;
    least = std::max(least, cycles / units);
  }
  return least;
}

}  // namespace bench_sched
