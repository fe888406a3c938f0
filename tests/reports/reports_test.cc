#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "reports/ranking.h"
#include "reports/result.h"
#include "reports/table.h"
#include "support/file.h"
#include "tests/helpers.h"

namespace bench_sched {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

const Table kMixed = {{"name", "count", "share"},
                      {{"plain", int64_t{-3}, 0.25}, {"wide one", int64_t{1200}, Cell()}}};

TEST(Table, AlignsNumbersRightAndTextLeft) {
  EXPECT_EQ(render(kMixed, Format::Table),
            "name      count  share\n"
            "plain        -3   0.25\n"
            "wide one   1200\n");
}

TEST(Table, WritesCsv) {
  EXPECT_EQ(render(kMixed, Format::Csv), "name,count,share\nplain,-3,0.25\nwide one,1200,\n");
}

TEST(Table, WritesJsonWithOneRowALine) {
  EXPECT_EQ(render(kMixed, Format::Json), R"({"format": 1, "rows": [
  {"name": "plain", "count": -3, "share": 0.25},
  {"name": "wide one", "count": 1200, "share": null}
]}
)");
  EXPECT_EQ(render({{"name"}}, Format::Json), "{\"format\": 1, \"rows\": [\n]}\n");
}

TEST(Table, RealsHaveNoExponentAndKeepTheirZeros) {
  EXPECT_EQ(render({{"x"}, {{0.0}, {100.0}, {1e-5}, {1e15}, {1.0 / 3}}}, Format::Csv),
            "x\n0\n100\n0.00001\n1000000000000000\n0.333333\n");
}

TEST(Table, UsersTextStaysText) {
  const Table table = {{"x"}, {{"=1+2"}, {"a,\"b\"\n"}, {"\x1b[2J\xc2\x9b"}, {"caf\xe9"}}};
  EXPECT_EQ(render(table, Format::Csv), "x\n'=1+2\n\"a,\"\"b\"\"\n\"\n\x1b[2J\xc2\x9b\ncaf\xe9\n");
  EXPECT_EQ(render(table, Format::Table), "x\n=1+2\na,\"b\"\\x0a\n\\x1b[2J\\u009b\ncaf\xe9\n");
  const std::string json = render(table, Format::Json);
  EXPECT_THAT(json, HasSubstr(R"("a,\"b\"\n")"));
  EXPECT_THAT(json, HasSubstr(R"("\u001b[2J)"));
  EXPECT_THAT(json, HasSubstr("\"caf\xef\xbf\xbd\""));
}

TEST(Table, CountsCharactersNotBytes) {
  EXPECT_EQ(render({{"aaa", "b"}, {{"é", "x"}}}, Format::Table), "aaa  b\né    x\n");
}

Result measured(const std::string& kernel, const std::string& scheduler, int64_t cycles) {
  return {.workload = "k.ptx",
          .kernel = kernel,
          .target = "gpu",
          .scheduler = scheduler,
          .grid = "8",
          .block = "64",
          .cycles = cycles,
          .time_us = cycles / 1000.0,
          .waves = 16,
          .registers = 32,
          .stalls = {0.125, 0.25},
          .coverage = 1};
}

Result failed(const std::string& kernel, const std::string& scheduler) {
  Result result = measured(kernel, scheduler, 1);
  result.message = "k.ptx:3: no luck";
  return result;
}

Cell cell(const Table& table, size_t row, const std::string& column) {
  return table.rows[row].at(std::ranges::find(table.header, column) - table.header.begin());
}

TEST(Results, ColumnsKeepTheirNames) {
  const std::string always =
      "workload kernel target scheduler variant status message grid block shared wave_size passes "
      "assumed cycles time_us latency waves waves_per_simd limited_by registers uniform_registers "
      "peak_live spills fills executed_spills executed_fills register_spills register_cap "
      "instructions executed stall_dependency stall_memory stall_shared stall_texture stall_spill "
      "stall_barrier stall_branch stall_unit stall_memory_queue stall_not_selected stall_drain "
      "coverage guessed guessed_addresses unknown_opcodes simulated input launch model";
  EXPECT_EQ(absl::StrJoin(result_table({}, false).header, " "), always);
  EXPECT_EQ(absl::StrJoin(result_table({}, true).header, " "),
            always + " schedule_us path_us simulate_us");
}

TEST(Results, EveryColumnIsDocumented) {
  const absl::StatusOr<std::string> page = read_text_file(TESTS_DIR "/../docs/results.md");
  ASSERT_OK(page);
  for (const std::string& column : result_table({}, true).header) {
    EXPECT_TRUE(absl::StrContains(*page, "`" + column + "`")) << column;
  }
}

TEST(Results, AFailedRowHasNoFiguresToMistakeForGoodOnes) {
  const Result unread = {.workload = "k.ptx", .message = "k.ptx: the file is empty"};
  const Table table = result_table({measured("a", "x", 7), failed("a", "y"), unread}, true);
  EXPECT_EQ(cell(table, 0, "status"), Cell("ok"));
  EXPECT_EQ(cell(table, 0, "cycles"), Cell(int64_t{7}));
  EXPECT_EQ(cell(table, 0, "stall_memory"), Cell(0.25));
  EXPECT_EQ(cell(table, 1, "status"), Cell("failed"));
  EXPECT_EQ(cell(table, 1, "block"), Cell("64"));
  EXPECT_EQ(cell(table, 1, "cycles"), Cell());
  EXPECT_EQ(cell(table, 1, "schedule_us"), Cell());
  EXPECT_EQ(cell(table, 2, "shared"), Cell());
}

TEST(Ranking, MarksTheBestAndSaysWhatWasGuessed) {
  Result best = measured("a", "fast", 1000);
  best.assumed = "n=4096";
  best.coverage = 0.5;
  best.guessed = 0.25;
  EXPECT_EQ(
      ranking_text({measured("a", "slow", 1234567), best, failed("a", "bad")}, false),
      "k.ptx: a on gpu, grid 8, block 64\n"
      "  scheduler     cycles     vs best  time_us  waves  registers  spills  fills  top stall\n"
      "  slow       1,234,567  +123356.7%   1234.6     16         32       0      0  memory 25%\n"
      "* fast           1,000        best      1.0     16         32       0      0  memory 25%\n"
      "  bad failed: k.ptx:3: no luck\n"
      "  assumed n=4096\n"
      "  50% of the code ran; 25% of branches guessed\n");
}

TEST(Ranking, TellsASharedFailureOnce) {
  EXPECT_EQ(ranking_text({failed("a\n", "x"), failed("a\n", "y")}, false),
            "k.ptx: a\\x0a on gpu, grid 8, block 64\n  failed: k.ptx:3: no luck\n");
}

TEST(Ranking, SummarisesOnlyWhatEverySchedulerRan) {
  const std::string text =
      ranking_text({measured("a", "x", 100), measured("a", "y", 800), measured("b", "x", 50),
                    measured("b", "y", 50), measured("c", "x", 70), measured("c", "y", 70),
                    failed("d", "x"), measured("d", "y", 1)},
                   false);
  // The geometric mean of 8, 1 and 1 is 2.
  EXPECT_THAT(
      text,
      ::testing::EndsWith(
          "Summary of 3 launches, without 1 that had a failure\n"
          "  scheduler  best on  alone  vs best (geomean)  mean waves  mean registers  spills\n"
          "* x                3      1              +0.0%        16.0            32.0       0\n"
          "  y                2      0            +100.0%        16.0            32.0       0\n"));
  EXPECT_THAT(ranking_text({measured("a", "x", 1)}, false), Not(HasSubstr("Summary")));
}

}  // namespace
}  // namespace bench_sched
