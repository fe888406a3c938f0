#include "schedulers/dag/unit_model.h"

#include <algorithm>
#include <cmath>

#include "targets/coissue.h"
#include "targets/memory.h"

namespace bench_sched {

bool has_products(const DependenceGraph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](SchedRegion node) {
    return is_matrix(timing_class(graph.kernel(), graph.kernel()[node.front()]));
  });
}

UnitModel::UnitModel(const DependenceGraph& graph, int contention)
    : graph_(graph), target_(graph.target()), uses_(graph.size()), free_at_(target_.units.size()) {
  const Kernel& kernel = graph.kernel();
  const Memory& memory = *target_.memory;
  const double sharers = 1 + (target_.simds - 1) * contention / 100.0;
  for (const NodeId node : graph.nodes().ids()) {
    const Instruction& inst = kernel[graph.nodes()[node].front()];
    Use& use = uses_[node];
    use.interval = issue_interval(target_, kernel, inst);
    use.vector_alu = coissue_delay(target_, kernel, inst);
    // Accesses are taken to be coalesced, and free of bank conflicts.
    double cycles = 0;
    for (const MemoryAccess& access : inst.accesses) {
      const double bytes =
          double(access.size) * (access.lanes > 0 ? access.lanes : target_.wave_size);
      if (graph.timing(node) == TimingClass::Shared) {
        use.path = memory.separate_paths ? Path::Banks : Path::Cache;
        cycles += bytes / (4 * memory.banks) * memory.bank_pass;
      } else if (graph.timing(node) == TimingClass::Global) {
        use.path = Path::Cache;
        cycles = std::max(cycles, bytes / memory.l1.bytes_per_cycle);
      }
    }
    use.path_cycles = static_cast<int>(std::min(std::ceil(cycles * sharers), double{INT16_MAX}));
  }
}

int UnitModel::first_free(NodeId node) const {
  const std::vector<int>& units = target_.timings[graph_.timing(node)].units;
  if (units.empty()) return -1;
  return std::ranges::min(units, {}, [&](int unit) { return free_at_[unit]; });
}

int64_t UnitModel::open_at(NodeId node) const {
  const Use& use = uses_[node];
  int64_t cycle = use.path == Path::None ? 0 : path_free_at_[use.path];
  if (const int unit = first_free(node); unit >= 0) cycle = std::max(cycle, free_at_[unit]);
  if (use.vector_alu > 0) cycle = std::max(cycle, free_at_[target_.coissue.unit]);
  if ((target_.coissue.excluded & class_bit(graph_.timing(node))) != 0)
    cycle = std::max(cycle, drained_at_);
  return cycle;
}

void UnitModel::issue(NodeId node, int64_t cycle) {
  const Use& use = uses_[node];
  path_free_at_[use.path] = cycle + use.path_cycles;
  if (const int unit = first_free(node); unit >= 0) free_at_[unit] = cycle + use.interval;
  if (use.vector_alu == 0) return;
  int64_t& alu = free_at_[target_.coissue.unit];
  alu = std::max(alu, cycle + use.vector_alu);
  drained_at_ = cycle + use.interval + target_.coissue.drain;
}

}  // namespace bench_sched
