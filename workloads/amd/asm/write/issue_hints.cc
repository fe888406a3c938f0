#include "workloads/amd/asm/write/issue_hints.h"

#include <algorithm>
#include <deque>

#include "workloads/amd/isa/word_list.h"

namespace bench_sched::amd::writing {
namespace {

// The field allows 63, but gfx11 has a bug with clauses longer than this.
constexpr size_t kLongestClause = 32;

// An instruction that stands in its new place.
struct Placed {
  Slot* slot = nullptr;
  const CodeLine* line = nullptr;
  bool follows_directly = false;  // No line of ours and no label of a branch precedes it.
};

// Loads of one kind may form a clause. It is empty for any other instruction.
string_view clause_kind(const CodeLine& line) {
  const Traits& traits = line.traits;
  if (traits.role != Role::Work || traits.stores || traits.is_opaque || traits.writes.none() ||
      line.barrier == kAllClasses) {
    return "";
  }
  const string_view family = traits.mnemonic().family;
  if (traits.unit == Unit::ScalarMemory || is_one_of(family, "GLOBAL BUFFER SCRATCH"))
    return family;
  return family == "IMAGE" ? string_view(traits.line->spelling) : "";
}

void add_clauses(const std::vector<Placed>& code) {
  for (size_t first = 0, end = 1; first < code.size(); first = end++) {
    const string_view kind = clause_kind(*code[first].line);
    while (!kind.empty() && end < code.size() && end - first < kLongestClause &&
           code[end].follows_directly && clause_kind(*code[end].line) == kind) {
      ++end;
    }
    if (end - first > 1)
      code[first].slot->hint = absl::StrCat("s_clause 0x", absl::Hex(end - first - 1));
  }
}

// Names the producers that an instruction would stall for if its wave ran alone.
class DelayFinder {
 public:
  std::vector<std::string> delays_for(const Traits& next) {
    std::vector<std::string> delays;
    if (!next.is_valu()) return delays;
    const auto look_at = [&](const std::deque<Producer>& producers, const char* name) {
      for (size_t back = 0; back < producers.size(); ++back) {
        const Producer& producer = producers[back];
        if (producer.done <= now_ || !overlap(producer.traits->writes, next.reads)) continue;
        // A product that adds to the last one's result has a path of its own.
        if (next.product && producer.traits->product && next.special == producer.traits->writes)
          continue;
        delays.push_back(absl::StrCat(name, back + 1));
        now_ = producer.done;
        return;
      }
    };
    look_at(transcendentals_, "TRANS32_DEP_");
    look_at(others_, "VALU_DEP_");
    if (delays.size() < 2) look_at(scalars_, "SALU_CYCLE_");
    return delays;
  }

  void issue(const Traits& next, int latency) {
    const auto add = [&](std::deque<Producer>& producers, size_t most) {
      producers.push_front({&next, now_ + latency});
      producers.resize(std::min(producers.size(), most));
    };
    if (next.is_transcendental) {
      add(transcendentals_, 3);
    } else if (next.is_valu()) {
      add(others_, 4);
    } else if (next.unit == Unit::Salu) {
      add(scalars_, 1);
    }
    ++now_;
  }

 private:
  struct Producer {
    const Traits* traits = nullptr;
    int64_t done = 0;
  };

  // Each has the latest first, and as many as a delay can name.
  std::deque<Producer> transcendentals_;
  std::deque<Producer> others_;
  std::deque<Producer> scalars_;
  int64_t now_ = 0;
};

// One s_delay_alu has room for a second delay, of the same instruction or of one soon after.
void add_delays(const std::vector<Placed>& code, absl::FunctionRef<int(size_t)> latency_of) {
  constexpr const char* kSkips[] = {"", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"};
  DelayFinder finder;
  std::optional<size_t> with_room;
  for (size_t i = 0; i < code.size(); ++i) {
    const auto& [slot, line, follows_directly] = code[i];
    if (!follows_directly || !slot->hint.empty()) with_room.reset();
    if (line->traits.role != Role::Work) continue;
    const std::vector<std::string> delays = finder.delays_for(line->traits);
    finder.issue(line->traits, latency_of(*slot->holds));
    if (delays.empty() || line->is_shared || line->is_sealed) continue;
    if (delays.size() == 1 && with_room && i - *with_room < std::size(kSkips)) {
      absl::StrAppend(&code[*with_room].slot->hint, " | instskip(", kSkips[i - *with_room],
                      ") | instid1(", delays[0], ")");
      with_room.reset();
      continue;
    }
    slot->hint = absl::StrCat("s_delay_alu instid0(", delays[0], ")");
    if (delays.size() > 1) absl::StrAppend(&slot->hint, " | instid1(", delays[1], ")");
    with_room = delays.size() == 1 ? std::optional(i) : std::nullopt;
  }
}

}  // namespace

// The code is taken in the order of the text, which is one of the paths into each block.
void add_issue_hints(const KernelLines& lines, absl::FunctionRef<int(size_t)> latency_of,
                     Slots& slots) {
  if (lines.chip().generation < 10) return;
  std::vector<Placed> code;
  for (const assembly::FlowBlock& block : lines.flow().blocks) {
    bool is_first = true;
    for (const assembly::Step& step : block.steps) {
      Slot& slot = slots.at(step.line->statement);
      if (!slot.holds) continue;
      code.push_back(
          {&slot, &lines[*slot.holds], !is_first && slot.before == Guard() && !slot.priority});
      is_first = false;
    }
  }
  add_clauses(code);
  if (lines.chip().generation >= 11) add_delays(code, latency_of);
}

}  // namespace bench_sched::amd::writing
