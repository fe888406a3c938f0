#include "sim/observers/timeline.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <memory>

#include "sim/observers/observer.h"
#include "sim/trace/wave_tracer.h"

namespace bench_sched {
namespace {

class Recorder : public Observer {
 public:
  explicit Recorder(int64_t limit) : left_(limit) {}

  void launched(int wave, int64_t time, uint64_t group) override {
    if (wave >= std::ssize(slots_)) slots_.resize(wave + 1);
    slots_[wave] = {history_.waves.size(), time};
    history_.waves.push_back({wave, group});
  }

  void stalled(int wave, Stall cause, int64_t cycles, InstId awaited) override {
    add(wave, {.cycles = cycles, .stall = cause, .inst = awaited});
  }

  void issued(int wave, int64_t time, InstId inst, LaneMask /*lanes*/, int cycles) override {
    if (left_-- == 0) history_.cut_at = time;
    // The history ends where a wave is cut short.
    if (!inst.valid()) history_.cut_at = std::min(*history_.cut_at, time);
    add(wave, {.cycles = cycles, .inst = inst});
  }

  // Stalls are reported when they begin, and SIMDs run ahead of each other, so some reach past the
  // cut.
  History finish() && {
    const int64_t end = history_.cut_at.value_or(INT64_MAX);
    for (WaveHistory& wave : history_.waves) {
      std::erase_if(wave.activities, [&](const Activity& each) { return each.start >= end; });
      for (Activity& each : wave.activities) each.cycles = std::min(each.cycles, end - each.start);
    }
    std::erase_if(history_.waves, [](const WaveHistory& wave) { return wave.activities.empty(); });
    return std::move(history_);
  }

 private:
  struct Slot {
    size_t wave = 0;
    int64_t time = 0;
  };

  void add(int wave, Activity activity) {
    Slot& slot = slots_[wave];
    activity.start = slot.time;
    slot.time += activity.cycles;
    if (activity.start >= history_.cut_at.value_or(INT64_MAX)) return;
    history_.waves[slot.wave].activities.push_back(activity);
  }

  int64_t left_;
  std::vector<Slot> slots_;
  History history_;
};

// Follows the first wave's explicit execution mask, if the code has one. No schedule reorders the
// writes of the mask, so the wave's trace has the value of each write.
class MaskFollower {
 public:
  explicit MaskFollower(const BoundSlice& plain)
      : bound_(std::make_shared<const Slice>(plain.slice(), Slice::Traced()), plain.target(),
               plain.launch()),
        shared_(bound_),
        tracer_(bound_, shared_) {
    tracer_.start(0, 0);
  }

  LaneMask lanes() const { return lanes_; }

  // Goes on to the next write by an instruction of this origin.
  void pass_write(uint32_t origin) {
    do {
      for (; next_ < tracer_.mask_writes().size(); ++next_) {
        if (tracer_.mask_writes()[next_].origin != origin) continue;
        lanes_ = tracer_.mask_writes()[next_++].lanes;
        return;
      }
      next_ = 0;
    } while (tracer_.advance());
  }

 private:
  const BoundSlice bound_;
  SharedValues shared_;
  WaveTracer tracer_;
  size_t next_ = 0;
  LaneMask lanes_ = ~LaneMask{0};
};

class TracePrinter : public Observer {
 public:
  TracePrinter(const BoundSlice& bound, const Program& program, int64_t limit)
      : program_(program),
        mask_(bound),
        digits_(std::max(bound.target().wave_size / 4, 8)),
        left_(limit) {
    text_ = absl::StrFormat("#  cycle  %-*s  %-28s  instruction\n", digits_, "lanes", "waited for");
  }

  void stalled(int wave, Stall cause, int64_t cycles, InstId /*awaited*/) override {
    if (wave == 0) waited_[cause] += cycles;
  }

  void issued(int wave, int64_t time, InstId inst, LaneMask lanes, int /*cycles*/) override {
    if (wave != 0 || left_ < 0) return;
    if (left_-- == 0) {
      text_ += "# The trace is cut short here.\n";
      fail("");  // Nothing more is wanted of the run.
    }
    std::string waits;
    for (const Stall stall : all_of_enum<Stall>()) {
      if (waited_[stall] > 0)
        absl::StrAppend(&waits, waits.empty() ? "" : ",", name_of(stall), "=", waited_[stall]);
    }
    waited_ = {};
    absl::StrAppendFormat(&text_, "%8d  %0*x  %-28s  %s\n", time, digits_, lanes & mask_.lanes(),
                          waits.empty() ? "-" : waits, to_string(program_, inst));
    if (inst.valid() && writes_mask(program_.code, program_.code[inst])) {
      mask_.pass_write(program_.code[inst].origin);
    }
  }

  bool cut_short() const { return left_ < 0; }
  std::string text() && { return std::move(text_); }

 private:
  const Program& program_;
  MaskFollower mask_;
  const int digits_;
  int64_t left_;
  PerStall<int64_t> waited_;
  std::string text_;
};

}  // namespace

absl::StatusOr<History> record_history(const LaunchProfile& profile, const Program& program,
                                       int64_t limit) {
  Recorder recorder(limit);
  RETURN_IF_ERROR(observe_start(profile, program, 2 * limit, recorder));
  return std::move(recorder).finish();
}

absl::StatusOr<std::string> trace_text(const LaunchProfile& profile, const Program& program,
                                       int64_t limit) {
  TracePrinter printer(*profile.bound, program, limit);
  absl::Status ran = observe_group(profile, program, printer);
  if (!ran.ok() && !printer.cut_short()) return ran;
  return std::move(printer).text();
}

}  // namespace bench_sched
