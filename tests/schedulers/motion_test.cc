// Moves between blocks: that they keep what a kernel stores, and what `sink` makes of them.
#include <absl/strings/str_replace.h>

#include <cstdlib>

#include "codegen/check/checker.h"
#include "codegen/compile.h"
#include "ir/text/text.h"
#include "ir/verify.h"
#include "schedulers/motion/relief.h"
#include "schedulers/registry.h"
#include "schedulers/search/block_moves.h"
#include "tests/helpers.h"
#include "tests/schedulers/moved_programs.h"

namespace bench_sched {
namespace {

// BENCH_SCHED_SEEDS asks for a longer run.
int motion_seeds() {
  const char* asked = std::getenv("BENCH_SCHED_SEEDS");
  return asked == nullptr ? 12 : std::stoi(asked);
}

// Near a reader half of the time, since few other places are legal.
CodeMove draw_any_move(const CodeMover& mover, Random& random) {
  const Kernel& kernel = mover.kernel();
  const auto any = [&] { return InstId(random.below(kernel.instructions.size())); };
  CodeMove move = {.inst = any(), .before = any()};
  const std::vector<InstId> readers = mover.readers(move.inst);
  if (!readers.empty() && random.percent(50)) {
    move.before = readers[random.below(readers.size())];
    if (random.percent(50)) move.readers = {move.before};
  }
  move.block = mover.place_of(move.before).block;
  return move;
}

TEST(Motion, WhatTheCheckerAcceptsStoresTheSame) {
  int hoisted = 0, sunk = 0, copied = 0, loads = 0;
  for (int seed = 0; seed < motion_seeds(); ++seed) {
    Kernel kernel = BranchyKernel(seed, seed % 3 != 0).build();
    const HashMachine::Stores expected = HashMachine::stores_of(kernel);
    Random random(seed);
    std::optional<CodeMover> mover(kernel);
    for (int attempt = 0; attempt < 100; ++attempt) {
      const CodeMove move = draw_any_move(*mover, random);
      const BlockId from = mover->place_of(move.inst).block;
      if (move.block == from && !move.is_copy()) continue;
      absl::StatusOr<Kernel> moved = check_moves(kernel, {move});
      const auto trace = [&] {
        return absl::StrCat("seed ", seed, ": ", move.inst.index, " before ", move.before.index,
                            move.is_copy() ? ", copied" : "", ": ", message(moved), "\n",
                            to_text(kernel));
      };
      if (mover->try_move(move.inst, mover->place_of(move.before), move.readers).valid()) {
        ASSERT_TRUE(moved.ok()) << trace();
      }
      if (!moved.ok()) continue;
      ASSERT_OK(verify(*moved)) << trace();
      ASSERT_TRUE(HashMachine::stores_of(*moved) == expected) << trace();
      ++(move.is_copy() ? copied : mover->cfg().dominates(from, move.block) ? sunk : hoisted);
      loads += kernel[move.inst].opcode == Opcode::Load;
      kernel = *std::move(moved);
      mover.emplace(kernel);
    }
  }
  for (const int count : {hoisted, sunk, copied, loads}) EXPECT_GT(count, 0);
}

TEST(Motion, TheSearchsMovesAreLegalAndCompile) {
  size_t made = 0;
  for (int seed = 0; seed < motion_seeds(); ++seed) {
    SCOPED_TRACE(seed);
    const bool masked = seed % 3 != 0;
    const Target target = test_target(masked ? "gfx900" : "sm_86");
    const Kernel kernel = BranchyKernel(1000 + seed, masked).build();
    Random random(seed);
    const ChosenScheduler shuffle = value_or_fail(choose_schedulers("random")).at(0);
    const Schedule start = value_or_fail(shuffle.run({kernel, target, 255, 64, 0, random.next()}));
    IndexVector<BlockId, double> visits;
    while (visits.size() < kernel.blocks.size()) visits.push_back(random.below(10));
    CodeMover mover(kernel);
    for (int round = 0; round < 4; ++round) {
      const auto any = [&] { return InstId(random.below(kernel.instructions.size())); };
      draw_relief(mover, {}, 0, random);
      draw_longer_wait(mover, {any(), any()}, random);
      draw_rarer_blocks(mover, mover.place_of(any()).block, visits, random);
    }
    made += mover.moves().size();
    const Schedule schedule = value_or_fail(carry_over(start, kernel, mover, target));
    const absl::StatusOr<Kernel> moved = check_moves(kernel, schedule.moves);
    ASSERT_OK(moved);
    ASSERT_OK(check_order(*moved, schedule.order));
    EXPECT_TRUE(HashMachine::stores_of(scheduled_kernel(kernel, schedule)) ==
                HashMachine::stores_of(kernel));
    const absl::StatusOr<Program> program = compile(*moved, schedule.order, target, 12);
    ASSERT_OK(program);
    EXPECT_OK(check_program(*moved, *program, target, 12));
  }
  EXPECT_GT(made, 50);
}

// `above` and `below` are patterns for 12 lines each, in which $ is the line's number.
Kernel three_blocks(string_view above, string_view below) {
  std::string text = "%v.t = read_special thread.x\n";
  const auto repeat = [&](string_view pattern) {
    for (int i = 0; i < 12; ++i)
      text += absl::StrReplaceAll(pattern, {{"$", absl::StrCat(i)}}) + "\n";
  };
  repeat(above);
  text += "-> crowded\ncrowded:\n";
  repeat("%v.c$ = load %v.t [load shared ordered]");
  repeat("store %v.t, %v.c$ [store shared ordered]");
  text += "-> below\nbelow:\n";
  repeat(below);
  return parse_kernel(text + "exit");
}

Schedule run_sink(const Kernel& kernel, int cap, string_view choice = "sink") {
  const ChosenScheduler chosen = value_or_fail(choose_schedulers(choice)).at(0);
  Schedule schedule = value_or_fail(chosen.run({kernel, test_target(), cap, 64, 0, 0}));
  EXPECT_OK(check_order(value_or_fail(check_moves(kernel, schedule.moves)), schedule.order));
  return schedule;
}

TEST(Sink, MovesOnlyWhereThatSavesSpillsOrGainsAWave) {
  const Kernel kernel = three_blocks("%v.x$ = iadd %v.t, $", "store %v.t, %v.x$ [store global]");
  EXPECT_THAT(run_sink(kernel, 255).moves, testing::IsEmpty());
  const Schedule capped = run_sink(kernel, 18);
  // The thread's number follows the twelve sums.
  EXPECT_THAT(capped.notes, testing::ElementsAre("Between blocks, it sank 13 instructions"));
  EXPECT_EQ(find_block_peaks(kernel)[BlockId(1)], 25);
  EXPECT_EQ(find_block_peaks(scheduled_kernel(kernel, capped))[BlockId(1)], 13);
}

TEST(Sink, RecomputesWhatIsNeededOnBothSides) {
  const Kernel kernel = three_blocks("%v.x$ = iadd %v.t, $\nstore %v.t, %v.x$ [store global]",
                                     "store %v.t, %v.x$ [store global]");
  EXPECT_THAT(run_sink(kernel, 18).notes,
              testing::ElementsAre("Between blocks, it recomputed 12 instructions"));
  EXPECT_THAT(run_sink(kernel, 18, "sink:recompute=0").moves, testing::IsEmpty());
}

TEST(Sink, HoistsWhatJoinsTwoValues) {
  const Kernel kernel = three_blocks("%v.x$, %v.y$ = load %v.t [load global ordered]",
                                     "%v.s$ = iadd %v.x$, %v.y$\nstore %v.t, %v.s$ [store global]");
  EXPECT_THAT(run_sink(kernel, 28).notes,
              testing::ElementsAre("Between blocks, it hoisted 12 instructions"));
  EXPECT_THAT(run_sink(kernel, 28, "sink:hoist=0").moves, testing::IsEmpty());
}

}  // namespace
}  // namespace bench_sched
