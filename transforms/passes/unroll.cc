// Unrolls loops by the rules of Mesa's nir_opt_loop_unroll.c: completely where a bound is known,
// and otherwise by a count guessed from the arrays that the loop indexes. docs/passes.md has them.
#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ir/analysis/trip_count.h"
#include "ir/finalize.h"
#include "transforms/edges.h"
#include "transforms/loop_copy.h"
#include "transforms/passes/pass.h"
#include "transforms/passes/post_unroll.h"

namespace bench_sched {
namespace {

using absl::StrCat;

// Each round unrolls one level of a loop nest.
constexpr int kMaxRounds = 8;

struct Size {
  int64_t cost = 0;  // As Mesa counts: without constants, phis and jumps.
  size_t instructions = 0;
  size_t blocks = 0;
};

Size size_of(const Kernel& kernel, absl::Span<const BlockId> blocks) {
  Size size{.blocks = blocks.size()};
  for (const BlockId block : blocks) {
    for (const InstId id : kernel[block].instructions) {
      const Instruction& inst = kernel[id];
      const bool constant = inst.opcode == Opcode::Mov && inst.sources[0].is_immediate();
      size.cost += !constant && inst.effect() != Effect::Terminator &&
                   info(inst.opcode).timing != TimingClass::Free;
      ++size.instructions;
    }
  }
  return size;
}

// What to do with one loop.
struct Unrolling {
  LoopId loop;
  TripCount count;
  bool complete = false;
  std::vector<InstId> out_of_range;  // Accesses that are out of bounds in the remainder loop.
  PassNote note;
};

class Unroller {
 public:
  Unroller(Kernel& kernel, const Options& options) : kernel_(kernel), options_(options) {}

  std::vector<PassNote> run() {
    for (int round = 0;; ++round) {
      const Cfg cfg(kernel_);
      const std::vector<Unrolling> chosen = choose(cfg, /*last=*/round == kMaxRounds);
      if (chosen.empty()) break;
      LoopCopier copier(kernel_, cfg);
      for (const Unrolling& unrolling : chosen) apply(unrolling, cfg, copier);
      copier.finish();
      simplify_after_unroll(kernel_, copied_, savings_);
      if (drop_idle_remainders()) simplify_after_unroll(kernel_, copied_, savings_);
    }
    notes_.insert(notes_.end(), declined_.begin(), declined_.end());
    std::ranges::stable_sort(notes_, {}, &PassNote::line);
    if (notes_.empty()) notes_.push_back({false, "the kernel has no loop"});
    if (savings_.private_accesses > 0) {
      notes_.push_back({true, StrCat("private arrays became registers, which saves ",
                                     pluralize(savings_.private_accesses, "access", "es"))});
    }
    if (savings_.constant_loads > 0) {
      notes_.push_back(
          {true, StrCat("constant operands replace ", pluralize(savings_.constant_loads, "load"))});
    }
    return std::move(notes_);
  }

 private:
  // Chooses the loops to unroll in this round, and rewrites the notes on the loops that stay.
  std::vector<Unrolling> choose(const Cfg& cfg, bool last) {
    declined_.clear();
    branches_.clear();
    total_ = size_of(kernel_, cfg.order());
    for (const BlockId block : cfg.order()) {
      if (kernel_[block].successors.size() > 1) ++branches_[kernel_.terminator(block)->origin];
    }
    TripCounter counter(kernel_, cfg);
    std::vector<Unrolling> chosen;
    for (const LoopId loop : cfg.loops().ids()) {
      const LoopId next(loop.index + 1);
      const bool is_outer = cfg.loops().has(next) && cfg.loops()[next].parent == loop;
      if (!is_outer && remainder_test(cfg, loop).valid()) continue;
      absl::StatusOr<Unrolling> unrolling = is_outer ? error("it contains another loop")
                                            : last   ? error("it lies too high in its nest")
                                                     : decide(cfg, loop, counter);
      PassNote note =
          unrolling.ok()
              ? unrolling->note
              : PassNote{false, StrCat("left a loop alone: ", unrolling.status().message())};
      if (const Instruction* first = first_with_line(kernel_, cfg, loop)) {
        note.line = first->line;
        note.source_line = first->source_line;
      }
      if (!unrolling.ok()) {
        declined_.push_back(std::move(note));
        continue;
      }
      unrolling->note = std::move(note);
      chosen.push_back(*std::move(unrolling));
    }
    return chosen;
  }

  // Returns the plan for a loop, or an error that gives the reason to decline.
  absl::StatusOr<Unrolling> decide(const Cfg& cfg, LoopId loop, TripCounter& counter) {
    if (!is_natural(cfg, loop)) return error("it has more than one way in");
    const Size size = size_of(kernel_, blocks_of(cfg, loop));
    const std::string body = pluralize(size.cost, "instruction");
    if (const std::optional<TripCount> bound = counter.bound(loop)) {
      const std::string trips =
          StrCat(bound->exact ? "" : "at most ", pluralize(bound->trips(), "trip"));
      if (options_["complete"] == 0) return error("it has ", trips, ", but complete is off");
      RETURN_IF_ERROR(reserve_growth(size, bound->trips(), options_["force"] != 0, "has"));
      return Unrolling{loop,
                       *bound,
                       true,
                       {},
                       {true, StrCat("unrolled a loop completely: ", trips, " of ", body)}};
    }

    if (options_["partial"] == 0) return error("its count is not known, and partial is off");
    if (const size_t exits = counter.count_exits(loop); exits != 1) {
      return error("its count is not known, and it has ", exits, " exits");
    }
    const absl::StatusOr<TripGuess> guess = counter.guess(loop);
    if (!guess.ok()) return error("its count is not known, and ", guess.status().message());
    if (branches_[kernel_.terminator(guess->test.block)->origin] > 1) {
      return error("it has been unrolled already");
    }
    RETURN_IF_ERROR(reserve_growth(size, guess->trips(), /*force=*/false, "is guessed to have"));
    Unrolling partial{loop, *guess};
    // Only a counter that rises from 0 or more is sure to be past those arrays' ends.
    for (const auto& [inst, length] : guess->accesses) {
      if (length <= guess->trips() && guess->start >= 0 && guess->step >= 1) {
        partial.out_of_range.push_back(inst);
      }
    }
    partial.note = {
        true, StrCat("unrolled a loop partially: a guess of ", pluralize(guess->trips(), "trip"),
                     " of ", body, "; the remainder loses ",
                     pluralize(partial.out_of_range.size(), "access", "es"))};
    return partial;
  }

  absl::Status reserve_growth(const Size& size, int64_t trips, bool force, const char* has) {
    const int64_t most = options_["max_iterations"];
    if (trips > most) {
      return error("it ", has, " ", trips, " trips, more than max_iterations, ", most);
    }
    if (const int64_t limit = options_["limit"] * most; size.cost * trips > limit && !force) {
      return error("it ", has, " ", pluralize(trips, "trip"), " of ", size.cost,
                   " instructions, and ", size.cost * trips,
                   " is more than limit times max_iterations, ", limit);
    }
    // Half of each limit is left for phis, edges and what the target lacks.
    const Size grown{.instructions = total_.instructions + (trips + 1) * size.instructions,
                     .blocks = total_.blocks + (trips + 1) * size.blocks};
    if (2 * grown.instructions > kMaxInstructions || 2 * grown.blocks > kMaxBlocks) {
      return error("the kernel would grow too large");
    }
    total_ = grown;
    return absl::OkStatus();
  }

  void apply(const Unrolling& unrolling, const Cfg& cfg, LoopCopier& copier) {
    for (const BlockId block : blocks_of(cfg, unrolling.loop)) {
      for (const InstId id : kernel_[block].instructions) copied_.insert(kernel_[id].origin);
    }
    const TripCount& count = unrolling.count;
    const ExitTest& test = count.test;
    std::vector<LoopCopier::Trip> trips =
        copier.peel(unrolling.loop, unrolling.complete ? count.tests : count.trips());
    if (unrolling.complete) {
      keep_successor(kernel_, copier.copy_of(trips.back(), test.block), test.leaves);
      trips.pop_back();
    } else {
      remainders_[kernel_.terminator(test.block)->origin] = notes_.size();
      remove_accesses(unrolling, cfg);
    }
    // The branch that went back to the top now falls through to the next copy.
    for (const LoopCopier::Trip& trip : trips) {
      if (!test.at_bottom || test.leaves == 0) break;
      Block& block = kernel_[copier.copy_of(trip, test.block)];
      std::swap(block.successors[0], block.successors[1]);
      kernel_[block.instructions.back()].sources[0].invert ^= true;
    }
    notes_.push_back(unrolling.note);
  }

  // Loads become undefined values, and stores vanish.
  void remove_accesses(const Unrolling& unrolling, const Cfg& cfg) {
    for (const InstId id : unrolling.out_of_range) {
      Instruction& inst = kernel_[id];
      inst = {.opcode = Opcode::Undef, .results = inst.results, .origin = inst.origin};
    }
    for (const BlockId block : blocks_of(cfg, unrolling.loop)) {
      std::erase_if(kernel_[block].instructions, [&](InstId id) {
        return kernel_[id].opcode == Opcode::Undef && kernel_[id].results.empty();
      });
    }
  }

  // Returns the exiting block of a remainder loop that this pass left, or else an invalid id.
  BlockId remainder_test(const Cfg& cfg, LoopId loop) const {
    for (const BlockId block : blocks_of(cfg, loop)) {
      const std::vector<BlockId>& next = kernel_[block].successors;
      if (next.size() == 2 && remainders_.contains(kernel_.terminator(block)->origin) &&
          cfg.contains(loop, next[0]) != cfg.contains(loop, next[1])) {
        return block;
      }
    }
    return {};
  }

  // Removes each remainder loop that has no side effects and whose results nothing reads.
  bool drop_idle_remainders() {
    const Cfg cfg(kernel_);
    const auto definitions = find_definitions(kernel_);
    IndexVector<LoopId, bool> needed(cfg.loops().size());
    for (const BlockId block : cfg.order()) {
      const LoopId here = cfg.loop_of(block);
      if (here.valid() && cfg.loops()[here].parent.valid()) needed[cfg.loops()[here].parent] = true;
      for (const InstId id : kernel_[block].instructions) {
        const Instruction& inst = kernel_[id];
        if (here.valid() && (inst.effect() == Effect::Ordered || !inst.accesses.empty())) {
          needed[here] = true;
        }
        for_each_use(inst, [&](ValueId value) {
          const LoopId def_loop = cfg.loop_of(definitions[value].block);
          if (def_loop.valid() && def_loop != here) needed[def_loop] = true;
        });
      }
    }
    bool dropped = false;
    for (const LoopId loop : needed.ids()) {
      const BlockId test = needed[loop] ? BlockId() : remainder_test(cfg, loop);
      if (!test.valid()) continue;
      notes_[remainders_.at(kernel_.terminator(test)->origin)].text += ", and is dropped";
      keep_successor(kernel_, test, cfg.contains(loop, kernel_[test].successors[0]) ? 1 : 0);
      dropped = true;
    }
    remove_unreachable_blocks(kernel_);
    return dropped;
  }

  Kernel& kernel_;
  const Options& options_;
  std::vector<PassNote> notes_;
  std::vector<PassNote> declined_;
  Origins copied_;
  absl::flat_hash_map<uint32_t, size_t> remainders_;  // From an exit's origin to its note.
  absl::flat_hash_map<uint32_t, int> branches_;       // The number of branches by origin.
  Size total_;
  UnrollSavings savings_;
};

// Machine code cannot be unrolled: the copies would share register constraints, and trip counts are
// not traced through semantics. Three cases are harmless: constraints in the entry block, where PTX
// sets its stack pointer; semantics without sources, such as a pixel's position; and the semantics
// that end a PTX division or root.
bool is_machine_code(const Kernel& kernel) {
  bool found = false;
  for (const BlockId block : kernel.blocks.ids()) {
    for (const InstId id : kernel[block].instructions) {
      const Instruction& inst = kernel[id];
      const bool ends_sequence = kernel.dialect == "nvidia" && inst.effect() == Effect::None;
      found |= inst.semantics.valid() && !inst.sources.empty() && !ends_sequence;
      if (block == kEntry) continue;
      for_each_def(inst,
                   [&](ValueId value) { found |= kernel[value].constraint != RegConstraint(); });
    }
  }
  return found;
}

absl::StatusOr<std::vector<PassNote>> unroll(Kernel& kernel, const PassContext&,
                                             const Options& options) {
  if (is_machine_code(kernel)) {
    return std::vector<PassNote>{
        {false, "it cannot change machine code, such as LLVM's machine IR or SASS"}};
  }
  return Unroller(kernel, options).run();
}

}  // namespace

Pass unroll_pass() {
  return {"unroll",
          "unrolls loops: completely if a bound is known, else by the length of their arrays",
          {{"max_iterations", 32, 1, kMaxFollowedTrips, "the most trips to unroll"},
           {"limit", 26, 1, 10'000, "the copies may have this times max_iterations instructions"},
           {"complete", 1, 0, 1, "unroll loops whose bound is known"},
           {"partial", 1, 0, 1, "unroll the others by a guessed count, and keep a remainder loop"},
           {"force", 0, 0, 1, "ignore limit where the bound is known"}},
          unroll};
}

}  // namespace bench_sched
