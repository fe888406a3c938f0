// Seeded loops that have all that modulo scheduling must respect.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <iterator>
#include <random>
#include <string>
#include <vector>

namespace bench_sched {

inline constexpr char kLoopObjects[] = R"(block 64
grid 2
object in global
object a global may_alias
object b global may_alias
object tile shared size=4096
shared 4096
param n integer at=0 size=4 position=0
)";

// An inner loop that is entered twice. It runs until its counter, or a sum of loaded steps, reaches
// the parameter; in some kernels lanes have different limits. `a` and `b` overlap.
inline std::string random_pipeline(uint32_t seed) {
  using absl::StrCat;
  std::mt19937 random(seed);
  const auto pick = [&](size_t count) { return static_cast<int>(random() % count); };
  const bool divergent = pick(3) == 0;
  const bool by_data = pick(5) == 0;
  const int parts = 1 + pick(5);
  const int tested_before = pick(2) == 0 ? parts : pick(parts);

  std::string text = StrCat(kLoopObjects, R"(entry:
  %v.thread = read_special thread.x
  %v.lane = and %v.thread, 3
  %v.limit = iadd c[0][0], )",
                            divergent ? "%v.lane" : "0", R"(
  -> outer
outer:
  %v.round = phi entry: 0, after: %v.again
  %v.seed = phi entry: 1, after: %v.result
  -> head
head:
  %v.i = phi outer: 0, latch: %v.next
  %v.far = phi outer: 0, latch: %v.farther
  %v.s0 = phi outer: %v.seed, latch: %v.sum
  %v.old = phi outer: 5, latch: %v.fetched
  %v.older = phi outer: %v.round, latch: %v.old
  %v.ping = phi outer: 1, latch: %v.pong
  %v.pong = phi outer: %v.seed, latch: %v.ping
  %v.flag = phi outer: 9, latch: 4
  %v.at = lea %v.i, 64, 2
  %v.fetched = load %v.at [load global object=in invariant offset=0x10000]
  %v.bit = and %v.fetched, 1
  %v.farther = iadd %v.far, %v.bit, 1
)");
  const std::string test =
      StrCat("  %p.more = icmp.s32.lt ", by_data ? "%v.far" : "%v.i", ", %v.limit\n",
             pick(2) == 0 ? "  branch %p.more\n  -> stay, after\nstay:\n"
                          : "  branch !%p.more\n  -> after, stay\nstay:\n");
  const std::string next = "  %v.next = iadd %v.i, 1\n";
  const bool counts_early = pick(3) != 0;
  if (counts_early) text += next;

  const char* objects[] = {"global object=a", "global object=b", "shared object=tile"};
  const char* words[] = {"%v.s#", "%v.fetched", "%v.old", "%v.older", "%v.ping", "%v.flag", "%v.i"};
  const std::string odd = "  %v.odd# = and WORD, 1\n  %p.odd# = icmp.u32.ne %v.odd#, 0\n";
  const std::vector<std::string> kinds = {
      "  %v.k# = load %v.at [load OBJECT offset=OFFSET]\n",
      "  %v.k# = load %v.at [load global object=in invariant offset=0x10010]\n",
      "  %v.k# = xor WORD, 3\n  store %v.at, %v.k# [store OBJECT offset=OFFSET]\n",
      "  %v.to# = and %v.fetched, 60\n  %v.k# = load %v.to# [load OBJECT offset=64]\n",
      StrCat("  %v.to# = and %v.old, 28\n  %v.k# = mov WORD\n",
             "  store %v.to#, %v.s# [store OBJECT offset=64]\n"),
      StrCat(divergent ? "  wave_sync\n" : "  barrier\n", "  %v.k# = iadd WORD, 1\n"),
      odd + "  @%p.odd# %v.k# = load %v.at tied %v.old [load OBJECT offset=OFFSET]\n",
      odd + R"(  branch %p.odd#
  -> then#, else#
then#:
  %v.l# = load %v.at [load OBJECT offset=OFFSET]
  %p.big# = icmp.u32.gt %v.l#, 8000
  branch %p.big#
  -> write#, join#
write#:
  @%p.odd# store %v.at, %v.s# [store shared object=tile offset=1024]
  -> join#
else#:
  %v.m# = iadd %v.i, 7
  -> join#
join#:
  %v.k# = phi then#: %v.l#, write#: 2, else#: %v.m#
)"};
  for (int part = 0; part < parts; ++part) {
    if (part == tested_before) text += test;
    std::string code = kinds[pick(kinds.size())] + "  %v.s^ = imad %v.s#, 31, %v.k#\n";
    // A sum that decides a branch may not come out of one.
    absl::StrReplaceAll({{"and WORD", pick(2) == 0 ? "and %v.fetched" : "and %v.i"}}, &code);
    absl::StrReplaceAll({{"WORD", words[pick(std::size(words))]},
                         {"OBJECT", objects[pick(std::size(objects))]},
                         {"OFFSET", StrCat(4 * (pick(7) - 3))}},
                        &code);
    text += absl::StrReplaceAll(code, {{"#", StrCat(part)}, {"^", StrCat(part + 1)}});
  }
  absl::StrAppend(&text, "  %v.sum = iadd %v.s", parts, ", %v.fetched\n", counts_early ? "" : next,
                  tested_before == parts ? test : "", R"(  -> latch
latch:
  -> head
after:
  %v.result = iadd %v.s)",
                  tested_before, R"(, %v.older, %v.pong
  store 0, %v.result [store shared object=tile offset=4000]
  store 0, %v.fetched [store shared object=tile offset=4004]
  store 0, %v.i [store shared object=tile offset=4008]
  %v.again = iadd %v.round, 1
  %p.again = icmp.u32.lt %v.again, 2
  branch %p.again
  -> outer, done
done:
  exit
)");
  return text;
}

}  // namespace bench_sched
