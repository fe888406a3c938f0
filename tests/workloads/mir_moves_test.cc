// Machine IR that is written back with moves between blocks.
#include <absl/strings/match.h>

#include <algorithm>
#include <cstdlib>

#include "codegen/check/checker.h"
#include "ir/semantics.h"
#include "schedulers/search/block_moves.h"
#include "support/file.h"
#include "tests/workloads/mir_helpers.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Has the checker prove the moves, reads the written file back, and has llc verify it.
std::string written_with_moves(const std::string& text, const Kernel& kernel,
                               const std::vector<CodeMove>& moves) {
  const Kernel moved = value_or_fail(check_moves(kernel, moves));
  const Order order = scheduled(moved, "random");
  std::string output = value_or_fail(write_mir(text, "k.mir", {{&kernel, &order, moves}}));
  EXPECT_EQ(dataflow_difference(moved, order, import_kernel(output)), "");
  if (has_llc()) {
    run_llc(output, {"-x", "mir", "-mcpu=" + kernel.architecture, "-start-before=machine-scheduler",
                     "-enable-misched=false", "-verify-machineinstrs", "-filetype=null"});
  }
  return output;
}

// Lanes below 5 run `inside`.
struct MirIf {
  MirIf(string_view above, string_view inside, string_view below, string_view keys = "")
      : text(MirText{.body = absl::StrCat(R"(bb.0:
  successors: %bb.1, %bb.2
  liveins: $vgpr0
  %0:vgpr_32 = COPY $vgpr0
  )",
                                          above, R"(
  %1:sreg_64 = V_CMP_GT_U32_e64 5, %0, implicit $exec
  %2:sreg_64 = COPY $exec, implicit-def $exec
  %3:sreg_64 = S_AND_B64 %2, %1, implicit-def dead $scc
  $exec = S_MOV_B64_term %3
  S_CBRANCH_EXECZ %bb.2, implicit $exec
  S_BRANCH %bb.1
bb.1:
  successors: %bb.2
  )",
                                          inside, R"(
bb.2:
  $exec = S_OR_B64 $exec, %2, implicit-def $scc
  )",
                                          below, "\n  S_ENDPGM 0"),
                     .keys = std::string(keys)}
                 .text()),
        kernel(import_kernel(text)),
        mover(kernel) {}

  InstId operator[](string_view opcode) const {
    return InstId(
        std::ranges::find(kernel.instructions, std::string(opcode), &Instruction::spelling) -
        kernel.instructions.begin());
  }
  bool move(string_view opcode, string_view before, bool copy = false) {
    const InstId reader = (*this)[before];
    return mover
        .try_move((*this)[opcode], mover.place_of(reader),
                  copy ? std::vector{reader} : std::vector<InstId>())
        .valid();
  }
  std::string written() const { return written_with_moves(text, kernel, mover.moves()); }

  const std::string text;
  const Kernel kernel;
  CodeMover mover;
};

constexpr char kStoreFour[] =
    "DS_WRITE_B32_gfx9 %0, %4, 0, 0, implicit $exec :: (store (s32), addrspace 3)";
constexpr char kStorePair[] =
    "DS_WRITE_B64_gfx9 %0, %4, 0, 0, implicit $exec :: (store (s64), addrspace 3)";

TEST(MirMoves, ABranchOnAnEmptyMaskIsKnownToSkip) {
  const MirIf code("", "S_NOP 0", "");
  const BlockId skip = exec_zero_successor(code.kernel, kEntry);
  ASSERT_TRUE(skip.valid());
  EXPECT_NE(skip, code.mover.place_of(code["S_NOP"]).block);
}

TEST(MirMoves, ACopyGetsARegisterOfItsOwn) {
  const std::string use = "%5:vgpr_32 = V_NOT_B32_e32 %4, implicit $exec";
  MirIf code("%4:vgpr_32 = V_ADD_U32_e32 7, %0, implicit $exec", use, kStoreFour);
  ASSERT_TRUE(code.move("V_ADD_U32_e32", "V_NOT_B32_e32", /*copy=*/true));
  EXPECT_THAT(code.written(), AllOf(HasSubstr("%remat0:vgpr_32 = V_ADD_U32_e32 7, %0"),
                                    HasSubstr("V_NOT_B32_e32 %remat0,"), HasSubstr(kStoreFour)));

  MirIf listed("%4 = V_ADD_U32_e32 7, %0, implicit $exec", use, kStoreFour,
               "registers:\n  - { id: 4, class: vgpr_32 }");
  ASSERT_TRUE(listed.move("V_ADD_U32_e32", "V_NOT_B32_e32", /*copy=*/true));
  EXPECT_THAT(listed.written(), HasSubstr("%remat0:vgpr_32 = V_ADD_U32_e32"));
}

TEST(MirMoves, UndefPassesToThePartThatIsWrittenFirst) {
  MirIf code(
      "undef %4.sub0:vreg_64 = V_ADD_U32_e32 7, %0, implicit $exec\n"
      "  %4.sub1:vreg_64 = V_XOR_B32_e32 7, %0, implicit $exec",
      kStorePair, "");
  ASSERT_TRUE(code.move("V_ADD_U32_e32", "DS_WRITE_B64_gfx9"));
  EXPECT_THAT(code.written(), AllOf(HasSubstr("undef %4.sub1"), HasSubstr("  %4.sub0")));
}

TEST(MirMoves, ABlockMayLoseAllThatItHad) {
  MirIf code("", "%4:vgpr_32 = V_ADD_U32_e32 7, killed %0, implicit $exec", "");
  ASSERT_TRUE(code.move("V_ADD_U32_e32", "V_CMP_GT_U32_e64"));
  EXPECT_THAT(code.written(), HasSubstr("successors: %bb.2\n  bb.2:"));
}

TEST(MirMoves, WhatTheIrCannotSeeStaysInItsBlock) {
  for (const char* line :
       {"%4:vgpr_32 = V_NOT_B32_e32 $vgpr0, implicit $exec",
        "%4:vgpr_32 = V_NOT_B32_dpp undef %4, %0, 273, 15, 15, 0, implicit $exec",
        "%4:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec\n"
        "  early-clobber %9:vgpr_32 = STRICT_WWM %0, implicit $exec"}) {
    MirIf code(line, kStoreFour, "");
    const char* opcode = absl::StrContains(line, "dpp") ? "V_NOT_B32_dpp" : "V_NOT_B32_e32";
    EXPECT_FALSE(code.move(opcode, "DS_WRITE_B32_gfx9")) << line;
    const InstId store = code["DS_WRITE_B32_gfx9"];
    EXPECT_THAT(message(check_moves(code.kernel,
                                    {{code[opcode], code.mover.place_of(store).block, store}})),
                HasSubstr("the input holds it there"));
  }
}

// Returns how many moves it made.
size_t write_random_moves(const std::string& text) {
  const Kernel kernel = import_kernel(text);
  Random random(kernel.instructions.size());
  IndexVector<BlockId, double> visits;
  while (visits.size() < kernel.blocks.size()) visits.push_back(random.below(10));
  CodeMover mover(kernel);
  for (int round = 0; round < 20; ++round) {
    const auto any = [&] { return InstId(random.below(kernel.instructions.size())); };
    if (round % 8 == 0) draw_relief(mover, {}, 0, random);
    draw_longer_wait(mover, {any(), any()}, random);
    draw_rarer_blocks(mover, mover.place_of(any()).block, visits, random);
  }
  written_with_moves(text, kernel, mover.moves());
  return mover.moves().size();
}

TEST(MirMoves, AttentionMeansTheSameWithRandomOnes) {
  EXPECT_GT(
      write_random_moves(value_or_fail(read_text_file(TESTS_DIR "/../examples/attention.mir"))), 0);
}

TEST(MirCorpus, MeansTheSameWithMovesBetweenBlocks) {
  const char* folder = std::getenv("BENCH_SCHED_MIR");
  if (folder == nullptr || !has_llc()) GTEST_SKIP() << "needs llc-22 and BENCH_SCHED_MIR";
  size_t moves = 0;
  for (const Workload& workload : value_or_fail(find_workloads(folder))) {
    SCOPED_TRACE(workload.key);
    EXPECT_OK(catch_failure(
        [&] { return moves += write_random_moves(value_or_fail(read_text_file(workload.path))); }));
  }
  RecordProperty("moves", static_cast<int>(moves));
}

}  // namespace
}  // namespace bench_sched
