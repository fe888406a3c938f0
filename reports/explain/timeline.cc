#include "reports/explain/timeline.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <set>

#include "reports/results/result.h"
#include "support/hash.h"
#include "support/math.h"

namespace bench_sched {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr int64_t kTimelineColumns = 80;
constexpr int kWavesShown = 3;
constexpr size_t kCauses = std::size(kStallCauses);
constexpr char kLetters[] = "dmstxbjuqnzrfp";  // For each stall.
static_assert(std::size(kLetters) == kCauses + 1);

class EventWriter {
 public:
  // The process ID is a hash of the title, so that timelines can be written independently.
  explicit EventWriter(const Timeline& timeline)
      : timeline_(timeline), process_(stable_hash(timeline.title) % INT32_MAX) {
    for (const Timeline::Instruction& inst : timeline.instructions) {
      names_.push_back(json_string(inst.name));
      details_.push_back(StrCat(json_string(inst.text), R"(,"line":)", inst.line));
    }
  }

  std::string write() && {
    const std::string cut =
        timeline_.cut_at ? StrCat(", cut short at cycle ", *timeline_.cut_at) : "";
    name("process_name", 0, timeline_.title + cut);
    std::set<int> slots;
    for (const Timeline::Wave& wave : timeline_.waves) {
      if (slots.insert(wave.slot).second) {
        name("thread_name", wave.slot, StrCat("SIMD ", wave.simd, " slot ", wave.slot));
        event("M", wave.slot, R"("thread_sort_index","args":{"sort_index":)", wave.simd, "}");
      }
      const int64_t start = wave.spans.front().start;
      event("X", wave.slot, R"("group )", wave.group, R"(","cat":"group","ts":)", start,
            R"(,"dur":)", wave.end() - start);
      for (const Timeline::Span& span : wave.spans) write(wave.slot, span);
    }
    if (timeline_.cut_at) {
      event("i", 0, R"("cut short: --limit shows more","s":"p","ts":)", *timeline_.cut_at);
    }
    return std::move(text_);
  }

 private:
  // `rest` begins with the event's name.
  template <typename... Parts>
  void event(string_view phase, int thread, const Parts&... rest) {
    StrAppend(&text_, ",\n", R"({"ph":")", phase, R"(","pid":)", process_, R"(,"tid":)", thread,
              R"(,"name":)", rest..., "}");
  }

  void name(string_view what, int thread, string_view text) {
    event("M", thread, "\"", what, R"(","args":{"name":)", json_string(text), "}");
  }

  void write(int slot, const Timeline::Span& span) {
    const std::string kind = span.stall
                                 ? StrCat("\"", kStallCauses[*span.stall], R"(","cat":"stall")")
                                 : StrCat(names_[*span.instruction], R"(,"cat":"issue")");
    const std::string arguments =
        span.instruction ? StrCat(R"(,"args":{")", span.stall ? "awaited" : "instruction",
                                  "\":", details_[*span.instruction], "}")
                         : "";
    event("X", slot, kind, R"(,"ts":)", span.start, R"(,"dur":)", span.cycles, arguments);
  }

  const Timeline& timeline_;
  const uint64_t process_;
  std::vector<std::string> names_;
  std::vector<std::string> details_;
  std::string text_;
};

// A wave's cycles in one column.
struct Tally {
  int64_t issues = 0;
  std::array<int64_t, kCauses> stalls{};
};

std::vector<Tally> tally(const Timeline::Wave& wave, int64_t end, int64_t width) {
  std::vector<Tally> columns(ceil_div(end, width));
  for (const Timeline::Span& span : wave.spans) {
    const int64_t last = std::min(end, span.start + span.cycles);
    for (int64_t time = span.start; time < last;) {
      const int64_t next = std::min(last, round_down(time, width) + width);
      Tally& column = columns[time / width];
      (span.stall ? column.stalls[*span.stall] : column.issues) += next - time;
      time = next;
    }
  }
  return columns;
}

std::string draw(const std::vector<Tally>& columns, std::set<size_t>& causes) {
  std::string row;
  for (const Tally& column : columns) {
    const auto longest = std::ranges::max_element(column.stalls);
    if (*longest <= column.issues) {
      row += column.issues > 0 ? '#' : ' ';
      continue;
    }
    const size_t cause = *causes.insert(longest - column.stalls.begin()).first;
    row += column.issues > 0 ? absl::ascii_toupper(kLetters[cause]) : kLetters[cause];
  }
  absl::StripTrailingAsciiWhitespace(&row);
  return row;
}

}  // namespace

std::string trace_events(const Timeline& timeline) { return EventWriter(timeline).write(); }

std::string trace_file(string_view events) {
  return StrCat(R"({"traceEvents":[)", absl::StripPrefix(events, ","), "\n]}\n");
}

std::string timeline_text(const Timeline& timeline) {
  if (timeline.waves.empty()) return "";
  const int64_t end = timeline.waves.front().end();
  constexpr int64_t kLabel = 12;
  const auto room = static_cast<int64_t>(TableWidth::current()) - kLabel;
  const int64_t width =
      ceil_div(end, room > 0 ? std::min(room, kTimelineColumns) : kTimelineColumns);
  std::string text = StrCat("Timeline of SIMD 0, ", with_commas(width),
                            width == 1 ? " cycle" : " cycles", " a column, until ",
                            end == timeline.cut_at ? "it is cut short" : "the first group ends",
                            " at cycle ", with_commas(end), "\n");
  std::vector<int64_t> issues(ceil_div(end, width));
  std::set<size_t> causes;
  int shown = 0;
  for (const Timeline::Wave& wave : timeline.waves) {
    if (wave.simd != 0) continue;
    const std::vector<Tally> columns = tally(wave, end, width);
    // An issue may take its wave several cycles, but it takes the SIMD only the first.
    for (const Timeline::Span& span : wave.spans) {
      if (!span.stall && span.start < end) ++issues[span.start / width];
    }
    if (wave.spans.front().start > 0 || shown++ >= kWavesShown) continue;
    absl::StrAppendFormat(&text, "  slot %-4d %s\n", wave.slot, draw(columns, causes));
  }
  text += "  issuing   ";
  for (const int64_t count : issues) {
    text += count == 0 ? '.' : static_cast<char>('0' + std::min<int64_t>(10 * count / width, 9));
  }
  text += "\n  # issue";
  for (const size_t cause : causes) {
    StrAppend(&text, ", ", string_view(&kLetters[cause], 1), " ", kStallCauses[cause]);
  }
  return text +
         "\n  A capital: it issued too. A digit: tenths of the cycles in which any wave issued.\n";
}

}  // namespace bench_sched
