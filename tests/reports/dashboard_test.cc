#include "reports/dashboard/dashboard.h"

#include "support/process.h"
#include "tests/helpers.h"

namespace bench_sched {
namespace {

// check_ties.py knows these figures. Between the runs, y moves within its error on a and beyond it
// on b, and begins to do other work on c.
constexpr char kUnchangedRows[] =
    "kernel,scheduler,cycles,cycles_error,assumed,registers,dram_bytes,l1_hit_rate,l2_hit_rate\n"
    "a,x,1000,50,,32,4096,0.875,0\nb,x,1000,0,,32,,0.625\nc,x,1000,0,,32\n";
constexpr const char* kChangingRows[] = {"a,y,1000,50,,40\nb,y,1000,5,,40\nc,y,1000,0,,40\n",
                                         "a,y,1100,55,,40\nb,y,950,0,,40\nc,y,10,0,work=differs\n"};

TEST(DashboardPage, ShowsTiesErrorsAndOtherWorkInChromium) {
  for (const char* program : {"chromium", "python3"}) {
    if (!run_process({program, "--version"}).ok()) GTEST_SKIP() << program << " is not installed";
  }
  const ScratchFolder folder;
  const std::filesystem::path history = folder.path() / "history.db";
  for (size_t i = 0; i < std::size(kChangingRows); ++i) {
    const std::string rows = absl::StrCat(kUnchangedRows, kChangingRows[i]);
    ASSERT_OK(record_run(history, {absl::StrCat("r", i)}, value_or_fail(parse_results(rows, "r"))));
  }
  const std::string page =
      folder.write("page.html", value_or_fail(dashboard_of_history(history, {}, {"ties"})));
  const absl::StatusOr<ProcessOutput> check =
      run_process({"python3", "-B", TESTS_DIR "/reports/check_ties.py", page}, "",
                  {.time = std::chrono::minutes(5)}, {"PYTHONPATH=" TESTS_DIR "/dashboard"});
  ASSERT_OK(check);
  EXPECT_TRUE(check->succeeded) << check->err;
}

}  // namespace
}  // namespace bench_sched
