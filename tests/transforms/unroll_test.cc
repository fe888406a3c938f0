#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <random>

#include "ir/analysis/cfg.h"
#include "ir/finalize.h"
#include "ir/text/text.h"
#include "tests/helpers.h"
#include "tests/transforms/thread.h"
#include "transforms/loop_copy.h"
#include "transforms/passes/pass.h"

namespace bench_sched {
namespace {

using absl::StrCat;
using testing::HasSubstr;

struct Unrolled {
  explicit Unrolled(Kernel input, string_view choice = "unroll") : kernel(std::move(input)) {
    static const Target target = test_target();
    const auto reports =
        value_or_fail(run_passes({value_or_fail(choose_pass(choice))}, {target}, kernel));
    for (const PassNote& note : reports[0].notes) absl::StrAppend(&notes, note.text, "\n");
  }
  explicit Unrolled(const std::string& text, string_view choice = "unroll")
      : Unrolled(parse_kernel(text), choice) {}

  int64_t count(Opcode opcode) const {
    return std::ranges::count(kernel.instructions, opcode, &Instruction::opcode);
  }
  size_t loops() const { return Cfg(kernel).loops().size(); }
  // The objects that loops still touch.
  std::vector<std::string> touched_in_loops() const {
    const Cfg cfg(kernel);
    std::vector<std::string> names;
    for (const BlockId block : cfg.order()) {
      for (const InstId id : kernel[block].instructions) {
        if (cfg.depth(block) == 0 || kernel[id].accesses.empty()) continue;
        names.push_back(kernel.objects[kernel[id].accesses[0].object].name);
      }
    }
    return names;
  }

  Kernel kernel;
  std::string notes;
};

// while (i < limit) { body; i += step; }, which has three instructions besides its body.
std::string loop(const std::string& body, int start = 0, int step = 1,
                 const std::string& limit = "c[0][0]") {
  return StrCat(R"(object a shared size=4096
object b shared address=4096 size=4096
object own private size=32
object uniforms constant address=65536 size=64
private 32
param x integer at=0 size=4 position=0
entry:
  %v.least = imin.s32 c[0][0], 5
  -> head
head:
  %v.i = phi entry: )",
                start, R"(, body: %v.next
  %p.done = icmp.s32.ge %v.i, )",
                limit, R"(
  branch %p.done
  -> done, body
body:
  %v.at = shl %v.i, 2
)",
                body, "  %v.next = iadd %v.i, ", step, R"(
  jump
  -> head
done:
  exit
)");
}

std::string store(string_view object, int length) {
  return StrCat("  store %v.at, %v.i [store shared object=", object, " length=", length, "]\n");
}

std::string filler(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += "  nop\n";
  return text;
}

TEST(Unroll, GuessesTheShortestArrayAndCleansOnlyItsAccesses) {
  const Unrolled result(loop(store("a", 8) + store("b", 16) + filler(99)));
  EXPECT_THAT(result.notes, HasSubstr("a guess of 8 trips of 104 instructions"));
  EXPECT_EQ(result.count(Opcode::Branch), 8 + 1);
  EXPECT_EQ(result.count(Opcode::Store), 2 * 8 + 1);
  EXPECT_THAT(result.touched_in_loops(), testing::ElementsAre("b"));
}

TEST(Unroll, RefusesOneInstructionMore) {
  const std::string text = loop(store("a", 8) + store("b", 16) + filler(100));
  const Unrolled result(text);
  EXPECT_THAT(result.notes, HasSubstr("840 is more than limit times max_iterations, 832"));
  EXPECT_TRUE(result.kernel == parse_kernel(text));
  EXPECT_THAT(Unrolled(text, "unroll:limit=27").notes, HasSubstr("a guess of 8"));
  EXPECT_THAT(Unrolled(text, "unroll:force").notes, HasSubstr("840 is more"));
}

TEST(Unroll, KeepsTheRemainderOfALongerStep) {
  const Unrolled result(loop(store("a", 16) + filler(6), 0, 3));
  EXPECT_THAT(result.notes, HasSubstr("a guess of 6 trips of 10 instructions"));
  EXPECT_EQ(result.count(Opcode::Store), 6 + 1);
  EXPECT_THAT(result.touched_in_loops(), testing::ElementsAre("a"));
}

TEST(Unroll, KeepsTheRemainderOfANegativeStart) {
  const Unrolled result(loop(store("a", 8) + store("b", 9), -2));
  EXPECT_THAT(result.notes, HasSubstr("a guess of 10 trips"));
  EXPECT_THAT(result.touched_in_loops(), testing::ElementsAre("a", "b"));
}

TEST(Unroll, DropsARemainderThatDoesNothing) {
  const Unrolled result(loop(store("a", 4)));
  EXPECT_THAT(result.notes, HasSubstr("loses 1 access, and is dropped"));
  EXPECT_EQ(result.loops(), 0);
  EXPECT_EQ(result.count(Opcode::Branch), 4);
}

TEST(Unroll, LeavesARemainderAlone) {
  const Unrolled once(loop(store("a", 4) + store("b", 16)));
  const Unrolled twice(once.kernel);
  EXPECT_THAT(twice.notes, HasSubstr("unrolled already"));
  EXPECT_TRUE(twice.kernel == once.kernel);
}

TEST(Unroll, UnrollsAKnownCountIntoOneBlockWithConstantAddresses) {
  const Unrolled result(loop(store("a", 64), 1, 2, "8"));
  EXPECT_THAT(result.notes, HasSubstr("completely: 4 trips"));
  ASSERT_EQ(result.kernel.blocks.size(), 1);
  std::vector<int64_t> offsets;
  for (const Instruction& inst : result.kernel.instructions) {
    if (inst.opcode != Opcode::Store) continue;
    EXPECT_EQ(inst.sources[0], Operand::immediate(0));
    offsets.push_back(inst.accesses[0].offset);
  }
  EXPECT_THAT(offsets, testing::ElementsAre(4, 12, 20, 28));
}

TEST(Unroll, TakesAMinimumForARealBound) {
  const Unrolled result(loop(store("a", 2), 0, 1, "%v.least"));
  EXPECT_THAT(result.notes, HasSubstr("completely: at most 5 trips"));
  EXPECT_EQ(result.loops(), 0);
  EXPECT_EQ(result.count(Opcode::Store), 5);
  EXPECT_EQ(result.count(Opcode::Branch), 5);
}

TEST(Unroll, ObeysItsLimits) {
  const std::string many = loop(store("a", 64), 0, 1, "33");
  EXPECT_THAT(Unrolled(many).notes, HasSubstr("33 trips, more than max_iterations, 32"));
  EXPECT_EQ(Unrolled(many, "unroll:max_iterations=33").loops(), 0);
  const std::string large = loop(filler(200), 0, 1, "8");
  EXPECT_EQ(Unrolled(large).loops(), 1);
  EXPECT_EQ(Unrolled(large, "unroll:force").loops(), 0);
  EXPECT_THAT(Unrolled(large, "unroll:complete=0").notes, HasSubstr("complete is off"));
  EXPECT_THAT(Unrolled(loop(store("a", 4)), "unroll:partial=0").notes, HasSubstr("partial is off"));
}

TEST(Unroll, GuessesOnlyFromTheCounterItself) {
  for (const char* index : {"iadd %v.i, 1", "shl %v.i, 1", "and %v.i, 3"}) {
    const Unrolled result(loop(StrCat("  %v.j = ", index, "\n  %v.to = shl %v.j, 2\n",
                                      "  store %v.to, %v.i [store shared object=a length=8]\n")));
    EXPECT_THAT(result.notes, HasSubstr("indexes no array")) << index;
  }
  EXPECT_THAT(Unrolled(loop(store("a", 8), 9)).notes, HasSubstr("does not run to the length"));
}

TEST(Unroll, FindsALengthFromTheSizeOfAnObject) {
  EXPECT_THAT(Unrolled(loop("  store %v.at, %v.i [store private object=own offset=8]\n")).notes,
              HasSubstr("a guess of 6 trips"));
}

TEST(Unroll, TurnsArraysIntoRegistersAndConstants) {
  const Unrolled result(loop(R"(
  %v.k = load %v.at [load constant object=uniforms offset=65552 length=8]
  store %v.at, %v.k [store private object=own length=8]
  %v.back = load %v.at [load private object=own length=8]
  %v.twice = fadd %v.back, %v.i
  store 0, %v.twice [store shared object=a]
)",
                             0, 1, "3"));
  EXPECT_EQ(result.count(Opcode::Load), 0);
  EXPECT_EQ(result.kernel.private_bytes, 0);
  EXPECT_THAT(to_text(result.kernel), HasSubstr("c[1][24]"));
  EXPECT_THAT(result.notes, HasSubstr("saves 6 accesses"));
}

TEST(Unroll, CopiesShareAnAddressAndForgetAliasScopes) {
  Kernel input = parse_kernel(loop(R"(
  %v.thread = read_special thread.x
  %v.to = imad %v.thread, 64, %v.at
  store %v.to, %v.thread [store shared object=a]
)",
                                   0, 1, "4"));
  const auto original = std::ranges::find(input.instructions, Opcode::Store, &Instruction::opcode);
  original->accesses[0].scopes = original->accesses[0].avoids = 1;
  const uint32_t origin = original->origin;
  const Unrolled result(input);
  EXPECT_EQ(result.count(Opcode::IMad), 1);
  for (const Instruction& inst : result.kernel.instructions) {
    if (inst.opcode != Opcode::Store) continue;
    EXPECT_EQ(inst.origin, origin);
    EXPECT_EQ(inst.accesses[0].scopes | inst.accesses[0].avoids, 0);
  }
}

TEST(Unroll, DeclinesMachineCode) {
  const std::string semantics = "formula same\n%v.a = input\nexit %v.a\nend\n";
  for (const std::string& text :
       {loop("%v.x:r3 = other_int\n" + store("a", 8)),
        semantics + loop("%v.x = mov %v.i means same\n" + store("a", 8)) + "end\n"}) {
    EXPECT_THAT(Unrolled(text).notes, HasSubstr("cannot change machine code")) << text;
  }
}

// A random loop in a short outer one. An access runs only while its index is in range, so the
// program is valid for any limit.
std::string random_loop(uint32_t seed) {
  std::mt19937 random(seed);
  const auto pick = [&](int count) { return static_cast<int>(random() % count); };
  const int own_length = 2 + pick(5);
  std::string text = StrCat("object a shared size=4096\nobject own private size=", 4 * own_length,
                            "\nobject uniforms constant address=65536 size=64\nprivate ",
                            4 * own_length, "\nparam x integer at=0 size=4 position=0\nentry:\n");
  for (int i = 0; i < own_length; ++i) {
    absl::StrAppend(&text, "  store 0, ", 7 * i, " [store private object=own offset=", 4 * i,
                    "]\n");
  }
  const std::string limits[] = {"c[0][0]", "c[0][0]", "%v.least", StrCat(pick(7))};
  const bool at_top = pick(2) == 0;
  const char* conditions[] = {"s32.lt", "s32.le", "s32.lt", "u32.lt"};
  const std::string test = StrCat("  %p.more = icmp.", conditions[pick(4)],
                                  at_top ? " %v.i, " : " %v.next, ", limits[pick(4)], "\n");
  absl::StrAppend(&text, "  %v.least = imin.s32 c[0][0], ", 1 + pick(6), R"(
  -> outer
outer:
  %v.round = phi entry: 0, after: %v.again
  %v.carried = phi entry: 1, after: %v.result
  -> head
head:
  %v.i = phi outer: )",
                  pick(4) == 0 ? -pick(3) : pick(2), R"(, latch: %v.next
  %v.s0 = phi outer: %v.carried, latch: %v.sum
)",
                  at_top ? test + "  branch %p.more\n  -> b0, after\n" : "  -> b0\n");
  std::string breaks;
  const int parts = 1 + pick(4);
  for (int part = 0; part < parts; ++part) {
    const int length = 2 + pick(8);
    const std::string in_range = "  %v.at# = shl %v.i, 2\n  %p.in# = icmp.u32.lt %v.i, LENGTH\n";
    const std::string use = "  %v.s^ = imad %v.s#, 31, %v.k#\n  -> b^\n";
    const auto load = [&](string_view where) {
      return StrCat(in_range, "  branch %p.in#\n  -> read#, join#\nread#:\n",
                    "  %v.l# = load %v.at# [load ", where, " length=LENGTH]\n  -> join#\njoin#:\n",
                    "  %v.k# = phi b#: 3, read#: %v.l#\n", use);
    };
    const auto write = [&](string_view where) {
      return StrCat(in_range, "  @%p.in# store %v.at#, %v.s# [store ", where, " length=LENGTH]\n",
                    "  %v.k# = xor %v.i, 5\n", use);
    };
    const std::string kinds[] = {
        load("private object=own"),
        write("private object=own"),
        load("constant object=uniforms offset=65536"),
        load("shared object=a"),
        write("shared object=a"),
        "  %v.k# = imad %v.round, 64, %v.i\n  %v.at# = lea %v.k#, 512, 2\n"
        "  store %v.at#, %v.s# [store shared object=a]\n" +
            use,
        ("  %v.k# = and %v.s#, 7\n  %v.s^ = iadd %v.s#, %v.i\n  %p.stop# = icmp.u32.eq %v.k#, 0\n"
         "  branch %p.stop#\n  -> after, b^\n")};
    const int kind = pick(std::size(kinds));
    if (kind == std::size(kinds) - 1) absl::StrAppend(&breaks, ", b", part, ": %v.k", part);
    text += absl::StrReplaceAll("b#:\n" + kinds[kind],
                                {{"#", StrCat(part)},
                                 {"^", StrCat(part + 1)},
                                 {"LENGTH", StrCat(kind < 2 ? own_length : length)}});
  }
  absl::StrAppend(&text, "b", parts, ":\n  -> latch\nlatch:\n  %v.sum = iadd %v.s", parts,
                  ", 1\n  %v.next = iadd %v.i, ", 1 + pick(4) / 3, "\n",
                  at_top ? "  jump\n  -> head\n" : test + "  branch %p.more\n  -> head, after\n",
                  "after:\n  %v.result = phi ", at_top ? "head: %v.s0" : "latch: %v.sum", breaks,
                  R"(
  store 0, %v.result [store shared object=a offset=4000]
  store 0, %v.i [store shared object=a offset=4004]
  %v.again = iadd %v.round, 1
  %p.again = icmp.u32.lt %v.again, 2
  branch %p.again
  -> outer, done
done:
  %v.last = load 0 [load private object=own offset=4]
  store 0, %v.last [store shared object=a offset=4008]
  exit
)");
  return text;
}

TEST(Unroll, RandomLoopsStoreTheSameBelowAtAndAboveTheGuess) {
  std::map<std::string, int> seen;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const std::string text = random_loop(seed);
    const Kernel before = parse_kernel(text);
    const Unrolled after(before);
    for (const char* outcome : {"completely", "partially", "at most", "registers", "operands"}) {
      seen[outcome] += after.notes.find(outcome) != std::string::npos;
    }
    // No array is longer than 9.
    for (uint32_t limit = 0; limit <= 12; ++limit) {
      ASSERT_EQ(Thread(after.kernel, limit).run(), Thread(before, limit).run())
          << "seed " << seed << ", limit " << limit << "\n"
          << text << to_text(after.kernel);
    }
  }
  for (const auto& [outcome, count] : seen) EXPECT_GE(count, 10) << outcome;
}

TEST(LoopCopier, RepeatingTheTripsOfALoopChangesNothing) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    const Kernel before = parse_kernel(random_loop(seed));
    Kernel after = before;
    const Cfg cfg(after);
    LoopCopier copier(after, cfg);
    copier.repeat(LoopId(seed % 2), 2);
    copier.finish();
    after = value_or_fail(finalize(std::move(after)));
    EXPECT_GT(after.blocks.size(), before.blocks.size());
    EXPECT_EQ(Thread(after, 7).run(), Thread(before, 7).run()) << seed;
  }
}

}  // namespace
}  // namespace bench_sched
