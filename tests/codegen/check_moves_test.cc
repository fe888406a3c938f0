// Each rule of a move between blocks, for the checker and for the mover, which must agree.
#include <absl/strings/str_replace.h>

#include "codegen/check/checker.h"
#include "schedulers/motion/mover.h"
#include "tests/helpers.h"

namespace bench_sched {
namespace {

using ::testing::HasSubstr;

// The instructions of these tests have their names as their spellings.
InstId named(const Kernel& kernel, string_view name) {
  for (const InstId id : kernel.instructions.ids()) {
    if (kernel[id].spelling == name) return id;
  }
  fail("no instruction is named ", name);
}

// Moves `it` before `to`, or copies it there for `reader`. A line ends with "@name" to have one.
std::string move_verdict(const std::string& text, bool copy = false) {
  const Kernel kernel =
      parse_kernel("object a global\nobject b global\nobject any global may_alias\n" +
                   absl::StrReplaceAll(text, {{"@it", "; spelling=it"},
                                              {"@to", "; spelling=to"},
                                              {"@reader", "; spelling=reader"}}));
  const InstId before = named(kernel, "to");
  CodeMove move = {named(kernel, "it"), find_blocks(kernel)[before], before};
  if (copy) move.readers = {named(kernel, "reader")};
  const std::string verdict = message(check_moves(kernel, {move}));
  CodeMover mover(kernel);
  EXPECT_EQ(mover.try_move(move.inst, mover.place_of(before), move.readers).valid(),
            verdict == "ok")
      << verdict << " for\n"
      << text;
  return verdict;
}

// Only some lanes run `inside`. The others have work left, so they wait and do not end.
std::string if_then(string_view above, string_view inside, string_view below = "") {
  return absl::StrCat("%v.t = read_special thread.x\n%p.some = icmp.u32.lt %v.t, 5\n", above,
                      "\nbranch %p.some\n-> then, skip\nthen:\n", inside,
                      "\n-> join\nskip:\n-> join\njoin:\n", below, "\nfence\nexit");
}

std::string do_while(string_view above, string_view inside, string_view below = "") {
  return absl::StrCat("entry:\n%v.t = read_special thread.x\n", above,
                      "\n-> loop\nloop:\n%v.i = phi entry: 0, back: %v.next\n", inside,
                      "\n%v.next = iadd %v.i, 1\n%p.more = icmp.u32.lt %v.next, %v.t\n"
                      "branch %p.more\n-> back, done\nback:\n-> loop\ndone:\n",
                      below, "\nexit");
}

// The same two in code with an execution mask, which is %s.in inside and %s.out below.
std::string exec_if(string_view above, string_view inside, string_view waiting = "",
                    string_view below = "") {
  return absl::StrCat("entry:\n%s.all:r0 = input\n%v.t = other_int %s.all\n", above, R"(
      %u.saved = mov %s.all
      %s.in:r0 = and.boundary %s.all, 5
      branch %s.in
      -> then, skip
    then:
      )",
                      inside, "\n-> join\nskip:\n-> join\njoin:\n", waiting,
                      "\n%s.out:r0 = or.boundary %s.in, %u.saved\n", below, "\nexit");
}

std::string exec_loop(string_view inside, string_view below) {
  return absl::StrCat(R"(entry:
      %s.all:r0 = input
      %u.fixed = mov 3
      -> loop
    loop:
      %s.in:r0 = phi entry: %s.all, back: %s.left
      %u.trip = phi entry: 0, back: %u.next
      %u.next = iadd %u.trip, 1
      %v.own = other_int %u.trip, %s.in
      )",
                      inside, R"(
      %u.stay = ballot %v.own, %s.in
      %s.left:r0 = and.boundary %s.in, %u.stay
      branch %s.left
      -> back, done
    back:
      -> loop
    done:
      %s.out:r0 = or.boundary %s.left, 255
      )",
                      below, "\nexit");
}

constexpr char kReadsX[] = "%v.y = iadd %v.x, 1 @to";
constexpr char kLandmark[] = "%v.z = iadd %v.t, 2 @to";
constexpr char kLoadA[] = "%v.x = load %v.t [load global object=a] @it";

TEST(CheckMoves, ArithmeticMovesAlongItsDominators) {
  const std::string add = "%v.x = iadd %v.t, 1 @it";
  EXPECT_EQ(move_verdict(if_then(add, kReadsX)), "ok");
  EXPECT_EQ(move_verdict(if_then(kLandmark, add)), "ok");
  EXPECT_EQ(move_verdict(do_while(add, kReadsX)), "ok");
  EXPECT_EQ(move_verdict(do_while(kLandmark, add)), "ok");
  EXPECT_EQ(move_verdict(do_while("", "%v.x = iadd %v.i, 1 @it", kReadsX)), "ok");
  EXPECT_THAT(move_verdict(if_then("", add, kLandmark)), HasSubstr("along its dominators"));
  EXPECT_THAT(move_verdict(if_then(add, kReadsX, "%v.w = iadd %v.x, 3")),
              HasSubstr("would not run on every path to"));
  EXPECT_THAT(move_verdict(do_while(kLandmark, "%v.x = iadd %v.i, 1 @it")),
              HasSubstr("it reads that one's result"));
  EXPECT_THAT(move_verdict(if_then(add, kLandmark, "%v.w = phi then: 0, skip: %v.x")),
              HasSubstr("would not run on every path to"));
  EXPECT_EQ(move_verdict(if_then(add, kLandmark, "%v.w = phi then: %v.x, skip: 0")), "ok");
}

TEST(CheckMoves, WantsInstructionsAndPlacesThatExist) {
  const Kernel kernel = parse_kernel(if_then("%v.x = iadd %v.t, 1", "%v.y = iadd %v.x, 1"));
  const auto verdict = [&](const CodeMove& move) { return message(check_moves(kernel, {move})); };
  const BlockId then = find_blocks(kernel)[InstId(4)];
  EXPECT_EQ(verdict({InstId(2), then, InstId(4)}), "ok");
  EXPECT_THAT(verdict({InstId(99), then}), HasSubstr("names no instruction"));
  EXPECT_THAT(verdict({InstId(2), then, InstId(4), {InstId()}}), HasSubstr("names no instruction"));
  EXPECT_THAT(verdict({InstId(2), BlockId(9)}), HasSubstr("names no block"));
  EXPECT_THAT(verdict({InstId(2), then, InstId(0)}), HasSubstr("another instruction of block"));
  EXPECT_THAT(verdict({InstId(4), kEntry}), HasSubstr("between the phis and the terminator"));
  EXPECT_THAT(verdict({InstId(2), then, InstId(4), {InstId(1)}}), HasSubstr("does not read it"));
}

TEST(CheckMoves, OnlyPlainWorkLeavesItsBlock) {
  for (const char* stays :
       {"%v.x = shuffle_xor %v.t, 1", "%v.x = clock", "%v.x = unknown %v.t",
        "%v.x = atomic %v.t, 1 [update global]", "%v.x = load %v.t [load global ordered]",
        "%v.x = sample %v.t [load image dimensions=1]", "%v.x = iadd.holds_branch %v.t, 1",
        "nop\n%v.x = iadd.glued %v.t, 1", "%v.x:r3 = iadd %v.t, 1"}) {
    EXPECT_THAT(move_verdict(if_then(absl::StrCat(stays, " @it"), kReadsX)),
                HasSubstr("must stay in its block"));
  }
  const std::string add = "%v.x = iadd %v.t, 1 @it\n";
  EXPECT_THAT(move_verdict(if_then(add + "marker.holds_int", kReadsX)), HasSubstr("barrier"));
  EXPECT_EQ(move_verdict(if_then(add + "marker.holds_fp32", kReadsX)), "ok");
  EXPECT_THAT(move_verdict(if_then(add, "nop\n%v.y = iadd.glued %v.x, 1 @to")),
              HasSubstr("would split a bundle"));
}

TEST(CheckMoves, WhatDependsOnOtherLanesKeepsThem) {
  EXPECT_THAT(move_verdict(if_then("%u.x = mov 7 @it", "%v.y = iadd %u.x, 1 @to")),
              HasSubstr("the same lanes must be active"));
  EXPECT_EQ(move_verdict(if_then("%u.x = mov 7 @it", "", "%v.y = iadd %u.x, 1 @to")), "ok");
  const std::string add = "%v.x = iadd %v.t, 1 @it";
  const std::string shuffle = "%v.y = shuffle_xor %v.x, 1 @to";
  EXPECT_THAT(move_verdict(if_then(add, shuffle)), HasSubstr("would miss lanes"));
  EXPECT_EQ(move_verdict(if_then(add, "", shuffle)), "ok");
}

TEST(CheckMoves, ALoadIsNeverSpeculatedOrRepeated) {
  EXPECT_EQ(move_verdict(if_then(kLoadA, kReadsX)), "ok");
  EXPECT_EQ(move_verdict(if_then(kLandmark, "", kLoadA)), "ok");
  EXPECT_EQ(move_verdict(do_while(kLandmark, kLoadA)), "ok");
  EXPECT_THAT(move_verdict(if_then(kLandmark, kLoadA)), HasSubstr("may fault"));
  EXPECT_THAT(move_verdict(do_while(kLoadA, kReadsX)), HasSubstr("other trips"));
  EXPECT_THAT(move_verdict(do_while("", kLoadA, kReadsX)), HasSubstr("other trips"));
  EXPECT_THAT(
      move_verdict(if_then(kLoadA, absl::StrCat(kLandmark, "\n%v.y = mov %v.x @reader")), true),
      HasSubstr("would add an access"));
}

TEST(CheckMoves, ALoadCrossesNothingThatMayChangeIt) {
  const auto past = [](const std::string& other) {
    const std::string down = move_verdict(if_then(kLoadA, other, kReadsX));
    EXPECT_EQ(move_verdict(if_then(kLandmark, other, kLoadA)) == "ok", down == "ok") << other;
    return down;
  };
  EXPECT_EQ(past("store %v.t, 1 [store global object=b]"), "ok");
  EXPECT_EQ(past("store %v.t, 1 [store shared]"), "ok");
  for (const char* access : {"global object=a", "global object=any", "global", "generic"})
    EXPECT_THAT(past(absl::StrCat("store %v.t, 1 [store ", access, "]")), HasSubstr("same memory"));
  EXPECT_THAT(past("fence"), HasSubstr("keeps its place"));
  EXPECT_EQ(move_verdict(if_then("%v.x = load %v.t [load global invariant] @it", "fence", kReadsX)),
            "ok");
  // The store is below the load, but comes before it on the next trip.
  EXPECT_THAT(
      move_verdict(do_while(kLandmark, absl::StrCat(kLoadA, "\nstore %v.t, 1 [store global]"))),
      HasSubstr("same memory"));
}

TEST(CheckMoves, AMovedLoadLosesItsAliasScopes) {
  const Kernel kernel =
      parse_kernel(if_then("%v.x = load %v.t [load global scopes=1]", "%v.y = iadd %v.x, 1"));
  const CodeMove move = {InstId(2), find_blocks(kernel)[InstId(4)], InstId(4)};
  EXPECT_EQ(value_or_fail(check_moves(kernel, {move}))[InstId(2)].accesses[0].scopes, 0);
}

TEST(CheckMoves, ReusedRegistersKeepTheirValues) {
  const std::string reads_home = "%v.s:h1 = mov %v.t\n%v.x = iadd %v.s, 1 @it";
  EXPECT_EQ(move_verdict(if_then(reads_home, "%v.o:h2 = mov 2", kReadsX)), "ok");
  EXPECT_THAT(move_verdict(if_then(reads_home, "%v.o:h1 = mov 2", kReadsX)),
              HasSubstr("overwrites the home of its operand"));
  const std::string writes_home = "%v.x:h1 = iadd %v.t, 1 @it\n%v.y = mov %v.x";
  EXPECT_THAT(move_verdict(if_then(kLandmark, "%v.o:h1 = mov 2\n" + writes_home)),
              HasSubstr("overwrites the home of its operand"));
  // The lanes that skip still need the old value.
  EXPECT_THAT(move_verdict(if_then(absl::StrCat("%v.o:h1 = mov 2\n", kLandmark), writes_home,
                                   "%v.m:h1 = phi then: %v.x, skip: %v.o")),
              HasSubstr("overwrites the home of a value before"));
  // On the second trip it would read its own result.
  EXPECT_THAT(move_verdict(do_while("%v.s:h1 = mov %v.t", kLandmark, "%v.x:h1 = iadd %v.s, 1 @it")),
              HasSubstr("overwrites the home of a value before"));
  EXPECT_THAT(move_verdict(do_while("%v.s:h1 = mov %v.t\n%v.x:h1 = iadd %v.s, 1 @it", kReadsX)),
              HasSubstr("overwrites the home of a value before"));
}

TEST(CheckMoves, ACopyServesWholeOperands) {
  const auto copy = [](const std::string& above, const std::string& reader) {
    return move_verdict(
        if_then(above, absl::StrCat(kLandmark, "\n", reader, " @reader"), "%v.late = mov %v.x"),
        /*copy=*/true);
  };
  const std::string add = "%v.w:h2 = mov 1\n%v.x:h1 = iadd %v.t, 1 @it";
  EXPECT_EQ(copy(add, "%v.y = iadd %v.x, %v.w"), "ok");
  EXPECT_THAT(copy(add, "%v.y = other_int {%v.x, %v.w}"), HasSubstr("in its home"));
  EXPECT_THAT(copy("%v.s:h1 = mov 1\n%v.x:h1 = iadd %v.s, 1 @it", "%v.y = mov %v.x"),
              HasSubstr("overwrites the home of its operand"));
}

TEST(CheckMoves, MaskedCodeTakesTheMaskOfItsNewPlace) {
  const std::string wide = "%v.x = other_int %v.t, %s.all @it";
  const std::string use = "%v.y = other_int %v.x, %s.in @to";
  EXPECT_EQ(move_verdict(exec_if(wide, use)), "ok");
  EXPECT_EQ(
      move_verdict(exec_if("%v.z = other_int %s.all @to", "%v.x = other_int %v.t, %s.in @it")),
      "ok");
  EXPECT_THAT(move_verdict(exec_if(wide, "", "%u.z = mov 1 @to", "%v.y = other_int %v.x, %s.out")),
              HasSubstr("may miss lanes"));
  // A compare's result has zeros for the inactive lanes.
  EXPECT_THAT(move_verdict(
                  exec_if("%u.x = other_int %v.t, %s.all @it", "%v.y = other_int %u.x, %s.in @to")),
              HasSubstr("the same lanes must be active"));
  EXPECT_THAT(move_verdict(exec_if("%v.x = other_int %s.all, %s.all @it", use)),
              HasSubstr("reads a fixed register"));
  EXPECT_THAT(move_verdict(exec_if("%v.x = other_int %v.t @it", use)),
              HasSubstr("ignores the execution mask"));
  // No branch skips the lanes that this masks off, so dominance says nothing about them.
  EXPECT_THAT(move_verdict(R"(%s.all:r0 = input
      %v.x = other_int %s.all @it
      %s.some:r0 = and %s.all, 5
      -> next
    next:
      %v.z = other_int %s.some @to
      %s.again:r0 = or %s.some, 255
      %v.y = other_int %v.x, %s.again
      exit)"),
              HasSubstr("must keep its mask"));
}

TEST(CheckMoves, AConditionCodeIsSetOnlyWhereNoneIsLive) {
  const std::string add = "%u.x, %s.dead:r4 = other_scalar 1 @it";
  const std::string use = "%v.y = other_int %u.x, %s.in @to\n";
  EXPECT_EQ(move_verdict(exec_if(add, use)), "ok");
  EXPECT_THAT(move_verdict(exec_if(
                  add, "%s.code:r4 = other_scalar 2\n" + use + "%u.chosen = other_scalar %s.code")),
              HasSubstr("overwrites the home of a value before"));
  EXPECT_THAT(
      move_verdict(exec_if("%s.code:r4 = other_scalar 2\n%u.x = other_scalar %s.code @it", use)),
      HasSubstr("reads a fixed register"));
}

TEST(CheckMoves, NothingReadsALoopsUniformValueAfterItsLaneHasLeft) {
  const std::string use = "%v.y = other_int %v.x, %s.out @to";
  EXPECT_EQ(move_verdict(exec_loop("%v.x = other_int %v.own, %u.fixed, %s.in @it", use)), "ok");
  EXPECT_THAT(move_verdict(exec_loop("%v.x = other_int %u.trip, %s.in @it", use)),
              HasSubstr("temporal divergence"));
}

}  // namespace
}  // namespace bench_sched
