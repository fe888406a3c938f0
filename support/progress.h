// How far a thread has come in its task. The code that does the work need not know who asks.
#pragma once

#include <functional>

namespace bench_sched {

// A task or a part of one, for as long as this object lives. Parts nest, each within its thread.
// Where no task is open, they do nothing. No result may depend on them.
class Progress {
 public:
  // A task. The listener gets the share that is done, which only grows.
  explicit Progress(std::function<void(double)> listener);
  // A part, which takes this share of what is left of the enclosing one.
  explicit Progress(double share);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `done` runs from 0 to 1. Once a part counts its own steps, those within it count for nothing.
  void reach(double done);

 private:
  void advance(double done);

  Progress* const outer_;
  std::function<void(double)> listener_;
  double start_ = 0;  // Both are shares of the enclosing part.
  double length_ = 0;
  double done_ = 0;
  bool counts_steps_ = false;
};

}  // namespace bench_sched
