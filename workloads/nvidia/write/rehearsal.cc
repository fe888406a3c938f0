// Finds the control bits of written code, without the time that writing and reading its text takes.
#include <memory>

#include "workloads/nvidia/write/hazards.h"

namespace bench_sched::sass {
namespace {

class SassRehearsal {
 public:
  SassRehearsal(Draft draft, const Target& target)
      : draft_(std::move(draft)), follower_(draft_, target) {}

  void run(Program& program) {
    draft_.open_blocks.clear();
    for (const BlockId block : draft_.cfg.order()) {
      if (program.code[block].instructions.empty()) continue;
      draft_.open_blocks.push_back(block);
      draft_.order[block] = first_order_[block];
    }
    follower_.follow(program);
    for (const BlockId block : draft_.open_blocks) adopt(block, program);
  }

 private:
  void adopt(BlockId block, Program& program) const {
    absl::flat_hash_map<int, InstId> by_line;
    std::vector<InstId>& list = program.code[block].instructions;
    for (const InstId id : std::exchange(list, {})) {
      if (machine_instructions(program.code, program.code[id]) > 0)
        by_line.try_emplace(program.code[id].line, id);
    }
    for (const InstId id : draft_.order[block]) {
      const Step& step = draft_.steps[id];
      const auto own = by_line.find(draft_.code[id].line);
      // The program lacks the compiler's padding.
      if (own == by_line.end()) {
        if (!list.empty()) program.control[list.back()].stall += step.control.stall;
        continue;
      }
      list.push_back(own->second);
      const Control printed = draft_.code[id].control.value_or(Control());
      Control& control = program.control[own->second] = step.control;
      control.reuse = reused_sources(draft_, id);
      control.wait_mask |= step.listed_waits;
      control.partial_counter = printed.partial_counter;
      control.partial_count = printed.partial_count;
    }
  }

  Draft draft_;
  const StepOrder first_order_ = draft_.order;
  ProgramFollower follower_;
};

}  // namespace

Rehearsal make_rehearsal(Draft draft, const Target& target) {
  return [rehearsal = std::make_shared<SassRehearsal>(std::move(draft), target)](Program& program) {
    rehearsal->run(program);
  };
}

}  // namespace bench_sched::sass
