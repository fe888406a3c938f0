// Moves between blocks on the real pipeline.
#include "pipeline/compile_schedule.h"
#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

using ::testing::HasSubstr;

// Sixteen addresses are computed before a loop that has no room for them, and used after it.
std::string addresses_around_a_loop() {
  const auto lines = [](string_view pattern) {
    std::string text;
    for (int i = 0; i < 16; ++i)
      text += absl::StrReplaceAll(pattern, {{"$", absl::StrCat(i)}}) + "\n";
    return text;
  };
  return absl::StrCat("kernel k\ngrid 1\nblock 32\nshared 8192\nentry:\n",
                      "%v.t = read_special thread.x\n%v.at = shl %v.t, 2\n",
                      lines("%v.x$ = imad %v.at, $, 128"),
                      "-> loop\nloop:\n%v.i = phi entry: 0, loop: %v.next\n",
                      lines("%v.c$ = load %v.at [load shared ordered]"),
                      lines("store %v.at, %v.c$ [store shared ordered]"),
                      "%v.next = iadd %v.i, 1\n%p.more = icmp.u32.lt %v.next, 4\n",
                      "branch %p.more\n-> loop, done\ndone:\n",
                      lines("store %v.x$, %v.t [store shared]"), "exit\nend\n");
}

class MovesBetweenBlocks : public testing::Test {
 protected:
  Invocation run(Strings words) const {
    words.insert(words.end(), {"--workload=" + file_, "--max-registers=26"});
    return invoke(words);
  }

  const ScratchFolder folder_;
  const std::string file_ = folder_.write("k.kernel", addresses_around_a_loop());
};

TEST_F(MovesBetweenBlocks, SaveSpillsThatNoOrderCan) {
  const Invocation rows =
      run({"--scheduler=balanced,sink,search:objective=spills:budget=5", "--format=csv"});
  EXPECT_GT(rows.number("spills", 0), 8);
  EXPECT_EQ(rows.number("spills", 1), 0);
  EXPECT_EQ(rows.number("spills", 2), 0);
  EXPECT_LT(rows.number("cycles", 1), rows.number("cycles", 0));
}

TEST_F(MovesBetweenBlocks, AreFoundForCyclesToo) {
  EXPECT_THAT(run({"explain", "--scheduler=search:budget=60:noise=0"}).out,
              testing::ContainsRegex("(sank|recomputed) [0-9]+ instruction"));
}

TEST_F(MovesBetweenBlocks, AreEmittedAndExplained) {
  const std::string moved = folder_.path() / "moved.kernel";
  ASSERT_EQ(run({"emit", "--scheduler=sink", "--output=" + moved}).status, 0);
  const Invocation found = run({"--scheduler=sink", "--format=csv"});
  const Invocation replayed = invoke_csv({"--workload=" + moved, "--scheduler=source"});
  for (const char* column : {"cycles", "executed", "registers"})
    EXPECT_EQ(replayed[column], found[column]) << column;
  EXPECT_THAT(run({"explain", "--scheduler=sink"}).out, HasSubstr("Between blocks, it sank"));
  EXPECT_EQ(run({"explain", "--scheduler=balanced,sink"}).status, 0);
  EXPECT_EQ(run({"emit", "--scheduler=sink", "--as=dot"}).status, 0);
}

TEST(SinkingIntoABranch, GainsOnlyIfTheBranchIsNotGuessed) {
  const ScratchFolder folder;
  const auto executed_share = [&](string_view tested) {
    std::string text = absl::StrCat(R"(format 1
kernel k
  grid 1
  block 32
  object data global
  param data pointer at=0 size=8 position=0 object=data
entry:
  %v.thread = read_special thread.x
  %v.flag = load c[0][0] [load global object=data]
  %v.x0 = iadd %v.thread, 1
)");
    for (int i = 0; i < 20; ++i)
      absl::StrAppend(&text, "  %v.x", i + 1, " = fmul %v.x", i, ", %v.flag\n");
    absl::StrAppend(&text, "  %p.rare = icmp.s32.eq ", tested, R"(, 123456
  branch %p.rare
  -> rare, done
rare:
  store c[0][0], %v.x20 [store global object=data]
  -> done
done:
  store c[0][0], %v.flag [store global object=data offset=4]
  exit
end
)");
    const Invocation rows = invoke_csv({"--workload=" + folder.write("k.kernel", text),
                                        "--scheduler=source,search:budget=60:noise=0"});
    return rows.number("executed", 1) / rows.number("executed", 0);
  };
  EXPECT_LT(executed_share("%v.thread"), 0.6);
  EXPECT_GT(executed_share("%v.flag"), 0.9);
}

TEST(CodeInItsOwnRegisters, GetsNoMoves) {
  const Target target = test_target();
  PreparedKernel prepared = value_or_fail(prepare_kernel(
      parse_kernel("%v.x = mov 1\n-> next\nnext:\nstore %v.x, 1 [store shared]\nexit"), target));
  const Kernel& kernel = *prepared.kernel;
  Schedule schedule = {
      .moves = {{kernel[kEntry].instructions[0], BlockId(1), kernel[BlockId(1)].instructions[0]}}};
  schedule.order = input_order(with_moves(kernel, schedule.moves));
  EXPECT_OK(check_schedule(prepared, schedule, "mine"));
  prepared.keep_registers = true;
  EXPECT_THAT(message(check_schedule(prepared, schedule, "mine")),
              HasSubstr("only within its blocks (the checker refused a move from mine)"));
}

}  // namespace
}  // namespace bench_sched
