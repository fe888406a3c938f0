// Finds the tensor map that a copy names: in the launch, or among those that its group has made.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "sim/trace/wave_state.h"

namespace bench_sched {

// A map that a kernel makes may step over elements: it copies one in so many along each dimension.
struct SteppedMap : TensorMap {
  Sizes steps = {1, 1, 1, 1, 1};  // `box` counts only the elements that are copied.
};

class TensorMaps {
 public:
  void start();
  void publish(const SliceOp& op, WaveState& wave);
  std::optional<SteppedMap> find(uint64_t place, const WaveState& wave);

 private:
  struct Word {
    uint32_t bits = 0;
    TaintFlags taint = 0;
  };

  std::optional<SteppedMap> made_at(uint64_t place) const;
  static std::optional<SteppedMap> ask_others(uint64_t place, const WaveState& wave);

  absl::flat_hash_map<uint64_t, Word> stored_;  // By address.
  absl::flat_hash_map<uint64_t, std::optional<SteppedMap>> asked_;
};

}  // namespace bench_sched
