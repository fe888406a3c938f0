// No schedule changes a wave's trace, so all simulations of one launch can share it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "sim/trace/wave_tracer.h"

namespace bench_sched {

// Holds the traces of one launch, or their prefixes, up to a size limit. It is thread-safe.
class TraceCache {
 public:
  explicit TraceCache(int64_t bytes = 64 << 20) : room_(bytes) {}

  // Makes `trace` the whole trace of this wave.
  void replace(uint64_t group, int wave, TraceChunk trace) {
    keep({group, wave, nullptr}, {{std::make_shared<const TraceChunk>(std::move(trace))}, true});
  }

 private:
  friend class TraceReader;

  struct Recording {
    std::vector<std::shared_ptr<const TraceChunk>> chunks;
    bool whole = false;
  };
  using Key = std::tuple<uint64_t, int, const Abridgement*>;  // As for WaveTracer::start().

  std::shared_ptr<const Recording> find(Key key);
  void keep(Key key, Recording recording);
  // Null if there is no room.
  std::shared_ptr<const TraceChunk> copy(const TraceChunk& chunk);

  std::atomic<int64_t> room_;
  std::mutex mutex_;
  absl::flat_hash_map<Key, std::shared_ptr<const Recording>> recordings_;
};

// Yields the same chunks as a WaveTracer. It replays the cached chunks, then traces and caches
// more.
class TraceReader {
 public:
  // `cache` may be null.
  TraceReader(const BoundSlice& bound, SharedValues& shared, TraceCache* cache)
      : bound_(bound), shared_(shared), cache_(cache) {}

  void start(uint64_t group, int wave, const Abridgement* abridgement);
  // Null at the end of the trace. The chunk is valid until the next call.
  const TraceChunk* next();
  // Stores the new chunks in the cache, even if the trace has not ended.
  void finish();

 private:
  void catch_up();

  const BoundSlice& bound_;
  SharedValues& shared_;
  TraceCache* cache_;
  TraceCache::Key key_;
  std::shared_ptr<const TraceCache::Recording> stored_;
  TraceCache::Recording made_;
  bool recording_ = false;
  size_t given_ = 0;
  std::optional<WaveTracer> tracer_;  // Made when first needed, since a wave's values are large.
  bool evaluating_ = false;
};

}  // namespace bench_sched
