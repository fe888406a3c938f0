// The progress bar, and tables in a terminal of some width.
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <set>

#include "reports/table.h"
#include "support/progress.h"
#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

using ::testing::ElementsAre;

Invocation in_terminal(const Strings& words, size_t width) {
  std::ostringstream out;
  std::ostringstream err;
  Console console(out, err, /*interactive=*/true, {width, width});
  const int status = run_command_line(words, console);
  return {status, out.str(), err.str()};
}

TEST(Terminal, ProgressTellsTheTimeLeft) {
  EXPECT_EQ(progress_text(0.25, 1, 37), "[##        ]  25%");
  EXPECT_EQ(progress_text(0.25, 4, 37), "[##        ]  25%, 12 s left");
  EXPECT_EQ(progress_text(0.5, 41, 20), " 50%, 45 s left");
  EXPECT_EQ(progress_text(0.1, 100, 20), " 10%, 15 min left");
  EXPECT_EQ(progress_text(0.01, 400, 27), "  1%, 11 h 0 min left");
  EXPECT_EQ(progress_text(0, 400, 27), "  0%");
  for (size_t width = 1; width < 100; ++width)
    EXPECT_LT(progress_text(0.002, 1e5, width).size(), width);
}

TEST(Terminal, PartsShareWhatIsLeftOfATask) {
  std::vector<double> seen;
  const Progress task([&](double done) { seen.push_back(done); });
  Progress(0.5).reach(0.5);
  {
    Progress counted(0.5);
    counted.reach(0.5);
    Progress(1.0).reach(0.9);
    counted.reach(0.1);
  }
  EXPECT_THAT(seen, ElementsAre(0.25, 0.5, 0.625, 0.75));
}

TEST(Terminal, ProgressMovesWithinOneRow) {
  for (const char* scheduler : {"--scheduler=source", "--scheduler=search:budget=12"}) {
    const Strings words = {"--workload=stencil", "--grid=64", scheduler, "--jobs=1"};
    const Invocation run = in_terminal(words, 200);
    std::vector<int> percents;
    for (const string_view bar : absl::StrSplit(run.err, '\r')) {
      if (const size_t end = bar.find(']'); end != string_view::npos)
        percents.push_back(std::stoi(std::string(bar.substr(end + 1))));
    }
    EXPECT_TRUE(std::ranges::is_sorted(percents));
    EXPECT_GE(std::set(percents.begin(), percents.end()).size(), 4) << scheduler;
    EXPECT_EQ(run.out, invoke(words).out);
  }
}

TEST(Terminal, TablesWrapTextAndThenFoldColumns) {
  const std::vector<Strings> rows = {
      {"name", "cycles", "registers", "instructions", "note"},
      {"a", "1,000", "32", "7", "a remark that is far too long for the room it has"}};
  const std::vector<bool> right = {false, true, true, true, false};
  EXPECT_EQ(align_columns(rows, right).size(), 2);
  {
    const TableWidth width(72);
    EXPECT_THAT(align_columns(rows, right),
                ElementsAre("name  cycles  registers  instructions  note",
                            "a      1,000         32             7  a remark that is far too long",
                            "                                       for the room it has"));
  }
  const TableWidth width(38);
  EXPECT_THAT(align_columns(rows, right),
              ElementsAre("name  cycles  registers", "a      1,000         32", "",
                          "name  instructions", "a                7", "", "name  note",
                          "a     a remark that is far too long", "      for the room it has"));
}

TEST(Terminal, ExplainKeepsEveryColumn) {
  const Invocation run =
      in_terminal({"explain", "--workload=stencil", "--grid=2", "--scheduler=source,nak"}, 50);
  EXPECT_THAT(run.out, ::testing::HasSubstr("fills run"));
  for (const string_view line : absl::StrSplit(run.out, '\n')) {
    if (absl::StartsWith(line, "  ")) {
      EXPECT_LE(line.size(), 50) << line;
    }
  }
}

TEST(Terminal, TablesFitItAndFilesDoNot) {
  const ScratchFolder folder;
  const Strings run = {"--workload=random", "--grid=2", "--scheduler=source,nak", "--timings"};
  for (const size_t width : {50, 80}) {
    for (const Strings& words : {run, {"list", "schedulers"}, {"list", "targets"}}) {
      for (const string_view line : absl::StrSplit(in_terminal(words, width).out, '\n')) {
        const auto starts = [](unsigned char byte) { return (byte & 0xc0) != 0x80; };
        EXPECT_LE(std::ranges::count_if(line, starts), width) << line;
      }
    }
  }
  const std::string file = folder.path() / "list.txt";
  in_terminal({"list", "schedulers", "--output=" + file}, 50);
  EXPECT_EQ(contents(file), invoke({"list", "schedulers"}).out);
}

}  // namespace
}  // namespace bench_sched
