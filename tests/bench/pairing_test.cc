#include "bench/explain/pairing.h"

#include <absl/strings/str_replace.h>

#include "tests/helpers.h"

namespace bench_sched {
namespace {

// The line of an instruction names it in both builds. Line 99 is that of one without a partner.
constexpr char kFirstBuild[] = R"(input "k.ptx"
  object x global
  param x pointer object=x
entry:
  %v.t = read_special thread.x ; line=1
  %v.i = iadd %v.t, 64 ; line=2
  {%v.lo, %v.hi} = imad_wide.u32 %v.i, 4, c[0][0] ; line=3
  %v.a = load {%v.lo, %v.hi} [load global object=x size=4] ; line=4
  %v.b = load {%v.lo, %v.hi} [load global object=x offset=512 size=4] ; line=5
  %v.p = fmul %v.a, %v.a ; line=6
  %v.q = fmul %v.b, %v.b ; line=7
  %v.s = fadd %v.p, %v.q ; line=8
  store {%v.lo, %v.hi}, %v.s [store global object=x size=4] ; line=9
  exit ; line=10)";

void expect_paired_by_line(
    std::initializer_list<std::pair<string_view, string_view>> replacements) {
  const Kernel a = parse_kernel(kFirstBuild);
  const Kernel b = parse_kernel(absl::StrReplaceAll(kFirstBuild, replacements));
  ASSERT_NE(a.instructions, b.instructions);
  const InstructionPairing pairing = pair_instructions(a, b);
  for (const InstId id : b.instructions.ids()) {
    const InstId partner = pairing.in_a[id];
    EXPECT_EQ(partner.valid() ? a[partner].line : 99, b[id].line);
    EXPECT_TRUE(!partner.valid() || pairing.in_b[partner] == id);
  }
}

TEST(Pairing, SeesThroughACopy) {
  expect_paired_by_line({{"%v.i = iadd %v.t", "%v.c = mov %v.t ; line=99\n%v.i = iadd %v.c"}});
  expect_paired_by_line(
      {{"%v.i = iadd %v.t, 64", "%v.c = mov 64 ; line=99\n%v.i = iadd %v.t, %v.c"}});
}

TEST(Pairing, GoesOnBeyondAnInstructionThatChangedOrWasAdded) {
  expect_paired_by_line({{"%v.t, 64", "%v.t, 128"}});
  expect_paired_by_line(
      {{"%v.i = iadd %v.t", "%v.c = shl %v.t, 1 ; line=99\n%v.i = iadd %v.c"},
       {"  store {%v.lo, %v.hi}, %v.s", "%v.r = rcp %v.s ; line=99\n store {%v.lo, %v.hi}, %v.r"}});
}

TEST(Pairing, TellsLikeInstructionsApartByTheirSourcesInAnyOrder) {
  expect_paired_by_line({{"%v.t, 64", "%v.t, 128"},
                         {"%v.p = fmul %v.a, %v.a ; line=6", "%v.q = fmul %v.b, %v.b ; line=7"},
                         {"%v.q = fmul %v.b, %v.b ; line=7", "%v.p = fmul %v.a, %v.a ; line=6"},
                         {"fadd %v.p, %v.q", "fadd %v.q, %v.p"}});
}

}  // namespace
}  // namespace bench_sched
