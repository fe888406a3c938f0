#include "sim/observers/excerpt.h"

#include <algorithm>

#include "sim/observers/observer.h"
#include "sim/slice/bound_slice.h"

// It takes two runs, which are alike since neither has a seed. The first finds the stretch, and the
// second records it.

namespace bench_sched {
namespace {

// These count wave instructions.
constexpr int64_t kExcerptBudget = 4'000'000;
constexpr int64_t kMostExcerptIssues = 60'000;   // Of the core. Beyond it, only one SIMD is kept.
constexpr int64_t kMostExcerptOfSimd = 160'000;  // Beyond it, the excerpt is cut.
constexpr int64_t kMostExcerptOfLife = 30'000;   // The same, where no iteration must be whole.

constexpr size_t kTripsWatched = 16;
constexpr int64_t kMarginsInExcerpt = 12;

// It can end the run once it has seen enough.
class StoppingObserver : public Observer {
 public:
  absl::Status watch(const LaunchProfile& profile, const Program& program) {
    slots_per_core_ = occupancy(profile.bound->target(), footprint_of(profile, program)).waves;
    const absl::Status ran = observe_start(profile, program, kExcerptBudget, *this);
    return stopped_ ? absl::OkStatus() : ran;
  }

 protected:
  // The other cores of a cluster run too.
  bool is_elsewhere(int wave) const { return wave >= slots_per_core_; }

  [[noreturn]] void stop() {
    stopped_ = true;
    fail("");
  }

 private:
  int slots_per_core_ = 0;
  bool stopped_ = false;
};

// Finds when the watched wave begins each iteration, and how much the core issues meanwhile.
class TripTimer : public StoppingObserver {
 public:
  struct Mark {
    int64_t time = 0;
    int64_t issued = 0;
  };

  explicit TripTimer(BlockId header) : header_(header) {}

  void launched(int wave, int64_t time, uint64_t /*group*/) override {
    if (header_.valid() || watched_ || is_elsewhere(wave)) return;
    watched_ = wave;
    marks_.push_back({time, 0});
  }

  void entered(int wave, BlockId block) override {
    if (block != header_ || wave != watched_.value_or(wave) || is_elsewhere(wave)) return;
    watched_ = wave;
    entering_ = true;
  }

  void stalled(int /*wave*/, Stall /*cause*/, int64_t /*cycles*/, InstId /*awaited*/) override {}

  void issued(int wave, int64_t time, InstId inst, LaneMask /*lanes*/, int cycles) override {
    if (is_elsewhere(wave)) return;
    ++issued_;
    if (!inst.valid()) stop();
    if (wave != watched_) return;
    last_ = {time + cycles, issued_};
    if (std::exchange(entering_, false)) marks_.push_back({time, issued_});
    if (marks_.size() > kTripsWatched) stop();
  }

  void retired(int wave) override {
    if (wave != watched_) return;
    ended_ = true;
    stop();
  }

  // Only its place in time.
  std::optional<Excerpt> choose() const {
    if (marks_.empty()) return std::nullopt;
    std::vector<std::pair<Mark, Mark>> trips;
    // Waves begin in step with each other, and with cold caches, so the later trips are typical.
    for (size_t i = std::max<size_t>(marks_.size() / 2, 1); i < marks_.size(); ++i)
      trips.emplace_back(marks_[i - 1], marks_[i]);
    if (trips.empty()) trips.emplace_back(marks_[0], last_);
    std::ranges::stable_sort(trips, {},
                             [](const auto& trip) { return trip.second.time - trip.first.time; });
    const auto [first, last] = trips[(trips.size() - 1) / 2];
    Excerpt excerpt = {.watched = *watched_,
                       .from = first.time,
                       .to = std::max(last.time, first.time + 1),
                       .cut = marks_.size() == 1 && !ended_,
                       .one_simd = last.issued - first.issued > kMostExcerptIssues};
    const int64_t margin = (excerpt.to - excerpt.from) / kMarginsInExcerpt + 1;
    excerpt.start = std::max<int64_t>(excerpt.from - margin, 0);
    excerpt.end = excerpt.to + margin;
    return excerpt;
  }

 private:
  const BlockId header_;
  std::optional<int> watched_;
  bool entering_ = false;
  bool ended_ = false;
  int64_t issued_ = 0;
  Mark last_;
  std::vector<Mark> marks_;
};

class ExcerptRecorder : public StoppingObserver {
 public:
  ExcerptRecorder(Excerpt excerpt, const Target& target, int64_t limit)
      : excerpt_(std::move(excerpt)), target_(target), left_(limit) {}

  void launched(int wave, int64_t time, uint64_t group) override {
    if (is_elsewhere(wave)) return;
    if (wave >= std::ssize(slots_)) slots_.resize(wave + 1);
    slots_[wave] = {.time = time, .group = group};
  }

  void stalled(int wave, Stall cause, int64_t cycles, InstId awaited) override {
    add(wave, {.cycles = cycles, .stall = cause, .inst = awaited});
  }

  void issued(int wave, int64_t time, InstId inst, LaneMask /*lanes*/, int cycles) override {
    if (is_elsewhere(wave)) return;
    const bool counts = time >= excerpt_.start && is_kept(wave);
    if (!inst.valid() || (counts && --left_ == 0)) excerpt_.end = std::min(excerpt_.end, time);
    add(wave, {.cycles = cycles, .inst = inst});
    // Some stalls are reported only when they end, so every wave must be past the excerpt.
    const auto is_past = [&](const Slot& slot) { return slot.time >= excerpt_.end; };
    if (time >= excerpt_.end && std::ranges::all_of(slots_, is_past)) stop();
  }

  void occupied(int wave, InstId inst, int unit, int64_t start, int cycles) override {
    if (is_elsewhere(wave) || start + cycles <= excerpt_.start || start >= excerpt_.end) return;
    if (is_kept(wave) || target_.units[unit].shared)
      excerpt_.work.push_back({wave, unit, start, cycles, inst});
  }

  Excerpt finish() && {
    for (WaveHistory& wave : excerpt_.waves) clip(wave.activities);
    std::erase_if(excerpt_.waves, [](const WaveHistory& wave) { return wave.activities.empty(); });
    clip(excerpt_.work);
    if (excerpt_.end < excerpt_.to) {
      excerpt_.cut = true;
      excerpt_.to = std::max(excerpt_.end, excerpt_.from + 1);
    }
    excerpt_.end = std::max(excerpt_.end, excerpt_.to);
    return std::move(excerpt_);
  }

 private:
  struct Slot {
    int64_t time = INT64_MAX;  // Until it has a wave.
    uint64_t group = 0;
    std::optional<size_t> recorded;
  };

  bool is_kept(int wave) const {
    return !excerpt_.one_simd || wave % target_.simds == excerpt_.watched % target_.simds;
  }

  void add(int wave, Activity activity) {
    if (is_elsewhere(wave)) return;
    Slot& slot = slots_[wave];
    activity.start = slot.time;
    slot.time += activity.cycles;
    if (slot.time <= excerpt_.start || activity.start >= excerpt_.end || !is_kept(wave)) return;
    if (!slot.recorded) {
      slot.recorded = excerpt_.waves.size();
      excerpt_.waves.push_back({wave, slot.group});
    }
    std::vector<Activity>& all = excerpt_.waves[*slot.recorded].activities;
    if (activity.stall && !all.empty() && all.back().stall == activity.stall &&
        all.back().inst == activity.inst) {
      all.back().cycles += activity.cycles;
    } else {
      all.push_back(activity);
    }
  }

  template <typename Span>
  void clip(std::vector<Span>& spans) const {
    for (Span& span : spans) {
      const int64_t end = std::min(span.start + span.cycles, excerpt_.end);
      span.start = std::max(span.start, excerpt_.start);
      span.cycles = end - span.start;
    }
    std::erase_if(spans, [](const Span& span) { return span.cycles <= 0; });
  }

  Excerpt excerpt_;
  const Target& target_;
  int64_t left_;
  std::vector<Slot> slots_;
};

}  // namespace

absl::StatusOr<std::optional<Excerpt>> record_excerpt(const LaunchProfile& profile,
                                                      const Program& program, BlockId header) {
  TripTimer timer(header);
  RETURN_IF_ERROR(timer.watch(profile, program));
  std::optional<Excerpt> place = timer.choose();
  if (!place) return place;
  const int64_t limit =
      header.valid() || !place->one_simd ? kMostExcerptOfSimd : kMostExcerptOfLife;
  ExcerptRecorder recorder(*std::move(place), profile.bound->target(), limit);
  RETURN_IF_ERROR(recorder.watch(profile, program));
  return std::optional(std::move(recorder).finish());
}

}  // namespace bench_sched
