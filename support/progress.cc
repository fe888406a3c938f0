#include "support/progress.h"

#include <algorithm>
#include <utility>

namespace bench_sched {
namespace {

thread_local Progress* innermost_progress = nullptr;

}  // namespace

Progress::Progress(std::function<void(double)> listener)
    : outer_(std::exchange(innermost_progress, this)), listener_(std::move(listener)) {}

Progress::Progress(double share) : outer_(std::exchange(innermost_progress, this)) {
  if (outer_ == nullptr || outer_->counts_steps_) return;
  start_ = outer_->done_;
  length_ = (1 - start_) * std::clamp(share, 0.0, 1.0);
}

Progress::~Progress() {
  if (!listener_) advance(1);
  innermost_progress = outer_;
}

void Progress::reach(double done) {
  counts_steps_ = true;
  advance(done);
}

void Progress::advance(double done) {
  if (!(done > done_)) return;
  done_ = std::min(done, 1.0);
  if (listener_) {
    listener_(done_);
  } else if (length_ > 0) {
    outer_->advance(start_ + length_ * done_);
  }
}

}  // namespace bench_sched
