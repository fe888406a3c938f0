// The minimum cut of a small network, by Edmonds and Karp's shortest augmenting paths.
#pragma once

#include <cstdint>
#include <vector>

namespace bench_sched {

class FlowNetwork {
 public:
  static constexpr uint32_t kSource = 0;
  static constexpr uint32_t kSink = 1;
  static constexpr int kUnlimited = INT32_MAX / 2;

  uint32_t add_node();
  void add_arc(uint32_t from, uint32_t to, int capacity);

  // Returns the cut's capacity. The arcs from the source must be limited.
  int cut();
  // After cut(), of the smallest such side.
  bool is_on_source_side(uint32_t node) const { return reached_by_[node] != kUnreached; }
  int64_t steps() const { return steps_; }

 private:
  static constexpr uint32_t kUnreached = UINT32_MAX;
  struct Arc {
    uint32_t to;
    int room;
  };

  std::vector<Arc> arcs_;  // Arc i ^ 1 is the reverse of arc i.
  std::vector<std::vector<uint32_t>> leaving_ = {{}, {}};
  std::vector<uint32_t> reached_by_;
  int64_t steps_ = 0;
};

}  // namespace bench_sched
