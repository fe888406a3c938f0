#include "schedulers/motion/min_cut.h"

#include <algorithm>

namespace bench_sched {

uint32_t FlowNetwork::add_node() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void FlowNetwork::add_arc(uint32_t from, uint32_t to, int capacity) {
  leaving_[from].push_back(arcs_.size());
  arcs_.push_back({to, capacity});
  leaving_[to].push_back(arcs_.size());
  arcs_.push_back({from, 0});
}

int FlowNetwork::cut() {
  for (int flow = 0; true;) {
    reached_by_.assign(leaving_.size(), kUnreached);
    reached_by_[kSource] = 0;
    std::vector<uint32_t> queue = {kSource};
    for (size_t next = 0; next < queue.size() && !is_on_source_side(kSink); ++next) {
      for (const uint32_t arc : leaving_[queue[next]]) {
        ++steps_;
        if (arcs_[arc].room == 0 || is_on_source_side(arcs_[arc].to)) continue;
        reached_by_[arcs_[arc].to] = arc;
        queue.push_back(arcs_[arc].to);
      }
    }
    if (!is_on_source_side(kSink)) return flow;
    int more = kUnlimited;
    for (uint32_t at = kSink; at != kSource; at = arcs_[reached_by_[at] ^ 1].to)
      more = std::min(more, arcs_[reached_by_[at]].room);
    for (uint32_t at = kSink; at != kSource; at = arcs_[reached_by_[at] ^ 1].to) {
      arcs_[reached_by_[at]].room -= more;
      arcs_[reached_by_[at] ^ 1].room += more;
    }
    flow += more;
  }
}

}  // namespace bench_sched
