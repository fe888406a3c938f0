// The dashboard, the page for one kernel, and the example that makes both in CI.
#include "reports/kernel_page/kernel_page.h"
#include "reports/web/web_page.h"
#include "support/process.h"
#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

using ::testing::HasSubstr;

std::string built_program() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("bench_sched");
}

void use_in_chromium(const char* script) {
  for (const char* program : {"chromium", "python3"}) {
    if (!run_process({program, "--version"}).ok()) GTEST_SKIP() << program << " is not installed";
  }
  const absl::StatusOr<ProcessOutput> check =
      run_process({"python3", "-B", absl::StrCat(TESTS_DIR "/dashboard/", script), built_program()},
                  "", {.time = std::chrono::minutes(5)});
  ASSERT_OK(check);
  EXPECT_TRUE(check->succeeded) << check->err;
}

TEST(Dashboard, WorksInChromium) { use_in_chromium("check_page.py"); }
TEST(Dashboard, KeepsItsWayOnEveryScreenInChromium) { use_in_chromium("check_navigation.py"); }
TEST(KernelPage, WorksInChromium) { use_in_chromium("check_kernel_page.py"); }

nlohmann::json explained_page(Strings words) {
  words.insert(words.begin(), {"explain", "--grid=2", "--format=html"});
  const Invocation run = invoke(words);
  EXPECT_EQ(run.status, 0) << run.err;
  return data_of_page(run.out, "runs").value_or(nlohmann::json());
}

// Whatever the target, the page's parts must agree with each other and with the row.
void check_page_run(const nlohmann::json& run) {
  int most_live = 0;
  double waited = 0;
  for (const nlohmann::json& line : run["lines"]) {
    most_live = std::max<int>(most_live, line["live"]);
    const auto waits = line.value("waits", std::vector<int64_t>());
    for (size_t i = 2; i < waits.size(); i += 3) waited += double(waits[i]);
  }
  EXPECT_GT(most_live, 0);
  EXPECT_LE(most_live, run["row"]["registers"]);
  double stalled = 0;
  for (const std::string cause : kStallCauses) {
    if (cause != "not_selected" && cause != "drain")
      stalled += run["row"].value("stall_" + cause, 0.0);
  }
  EXPECT_NEAR(waited / run["waveCycles"].get<double>(), stalled, 0.02);

  ASSERT_FALSE(run["excerpts"].empty());
  for (const nlohmann::json& excerpt : run["excerpts"]) {
    EXPECT_FALSE(excerpt["units"].empty());
    for (const nlohmann::json& unit : excerpt["units"]) {
      const std::vector<int64_t> spans = unit["spans"];
      int64_t free_at = excerpt["start"];
      for (size_t i = 0; i < spans.size(); i += 4) {
        EXPECT_GE(spans[i], free_at) << unit["name"] << " does two things at once";
        free_at = spans[i] + spans[i + 1];
      }
      EXPECT_LE(free_at, excerpt["end"]);
    }
  }
}

TEST(KernelPage, AgreesWithItsRows) {
  for (const char* target : {"sm_86", "gfx90a", "gfx1100", "gen12"}) {
    SCOPED_TRACE(target);
    const nlohmann::json page = explained_page(
        {"--workload=stencil", "--scheduler=source,random", absl::StrCat("--target=", target)});
    ASSERT_EQ(page["runs"].size(), 2);
    for (const nlohmann::json& run : page["runs"]) check_page_run(run);
    const std::vector<int> partners = page["comparison"]["partners"];
    for (size_t i = 0; i < partners.size(); ++i) {
      const nlohmann::json& line = page["runs"][0]["lines"][i];
      if (partners[i] >= 0) {
        EXPECT_EQ(line["name"], page["runs"][1]["lines"][partners[i]]["name"]);
      }
    }
    EXPECT_LT(2 * std::ranges::count(partners, -1), std::ssize(partners));
  }
}

TEST(KernelPage, DrawsOneCoreOfACluster) {
  const nlohmann::json run =
      explained_page({"--workload=stencil", "--target=sm_90", "--cluster=2"})["runs"][0];
  check_page_run(run);
  for (const nlohmann::json& wave : run["excerpts"][0]["waves"])
    EXPECT_LT(wave["slot"], run["row"]["waves"]);
}

TEST(KernelPage, QuotesOnlySourceCode) {
  const ScratchFolder folder;
  for (const auto& [name, shown] : {std::pair("k.cu", true), {"notes.txt", false}}) {
    folder.write(name, "first words\n");
    const std::string ptx = absl::StrCat(
        kPtxHeader, ".file 1 \"", name, "\"\n",
        absl::StrReplaceAll(scale_entry("k"), {{"  ld.global", "  .loc 1 1 0\n  ld.global"}}));
    const nlohmann::json page = explained_page({"--workload=" + folder.write("k.ptx", ptx)});
    EXPECT_EQ(page["runs"][0]["files"][0]["lines"].value("1", ""), shown ? "first words" : "");
  }
}

TEST(KernelPage, RefusesWhatItCannotDo) {
  const ScratchFolder folder;
  const std::string other = folder.write("other.html", "<html></html>");
  const std::string rows = folder.write("rows.csv", "workload,kernel,scheduler\nrandom,x,source\n");
  const std::string page = folder.path() / "page.html";
  const auto explain = [](Strings words) {
    words.insert(words.begin(), {"explain", "--workload=random", "--grid=2"});
    return invoke(words);
  };
  ASSERT_EQ(explain({"--output=" + page}).status, 0);
  const std::string newer = folder.write(
      "newer.html", absl::StrReplaceAll(contents(page), {{"\"format\":1", "\"format\":99"}}));
  for (const auto& [words, expected] : std::vector<std::pair<Strings, std::string>>{
           {{"--against=" + page}, "--against needs a page"},
           {{"--against=" + page, "--output=" + page}, "is an input of this run"},
           {{"--against=" + other, "--format=html"}, "not a page that `explain` wrote"},
           {{"--against=" + newer, "--format=html"}, "another version wrote this page"},
           {{"--against=" + page, "--format=html", "--scheduler=source,nak"}, "choose two"},
           {{"--rows=" + rows}, "--rows writes pages to a folder"},
           {{"--rows=" + rows, "--output=" + folder.path().string()}, "make no row"},
           {{"--top=1"}, "--top needs --rows"}}) {
    const Invocation run = explain(words);
    EXPECT_EQ(run.status, 2) << expected;
    EXPECT_THAT(run.err, HasSubstr(expected));
  }
  EXPECT_THAT(invoke({"dashboard", rows, "--pages=" + other, "--output=-"}).err,
              HasSubstr("not a page that `explain` wrote"));
}

TEST(KernelPage, HasASafeNameForEachRow) {
  const std::string name = kernel_page_name({"w", "../a b/<c>", "sm_86", "nak:x=1", ""});
  EXPECT_THAT(name, ::testing::MatchesRegex("a-b-nak-x-1-sm_86-[0-9a-f]{12}\\.html"));
  EXPECT_NE(name, kernel_page_name({"w", "../a b/<c>", "sm_86", "nak:x=1", "#2"}));
}

TEST(CiExample, ExplainsTheRowsThatTripTheGate) {
  if (!run_process({"git", "--version"}).ok()) GTEST_SKIP() << "git is not installed";
  const ScratchFolder folder;
  const std::string same = scale_entry("same");
  folder.write("k.ptx", absl::StrCat(kPtxHeader, same, scale_entry("slower")));
  folder.write(
      "new", absl::StrCat(kPtxHeader, same,
                          absl::StrReplaceAll(scale_entry("slower"), {{"add.f32", "div.rn.f32"}})));
  const absl::StatusOr<ProcessOutput> gate = run_process(
      {"bash", "-c", R"(cd "$1" && git init -q && git add k.ptx &&
         commit() { git -c user.name=t -c user.email=t@invalid commit -qam "$1"; } &&
         commit old && mv new k.ptx && commit new && { "$2" gate HEAD^ >&2; echo $?; })",
       "bash", folder.path(), std::string(TESTS_DIR) + "/../examples/ci/regressions.sh"},
      "", {.time = std::chrono::minutes(5)},
      {"BENCH_SCHED=" + built_program(),
       "RUN_OPTIONS=--workload=k.ptx --grid=2 --scheduler=nak --timings",
       "COMPARE_OPTIONS=--fail-on=instructions:0,cycles:0"});
  ASSERT_OK(gate);
  ASSERT_EQ(gate->out, "1\n") << gate->err;
  const auto pages =
      value_or_fail(find_kernel_pages(folder.path() / "report/why", folder.path() / "report"));
  ASSERT_EQ(pages.size(), 1) << gate->err;
  ASSERT_EQ(pages[0].rows.size(), 2);
  EXPECT_EQ(pages[0].rows[1].key[kKernel], "slower");
  EXPECT_LT(pages[0].rows[0].cycles, pages[0].rows[1].cycles);
  EXPECT_THAT(contents(folder.path() / "report/index.html"), HasSubstr(pages[0].address));
}

}  // namespace
}  // namespace bench_sched
