#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "reports/history/database.h"
#include "reports/history/history.h"
#include "support/process.h"
#include "tests/bench/invoke.h"

namespace bench_sched {
namespace {

namespace fs = std::filesystem;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string rows_for(const Strings& kernels, int cycles = 100) {
  std::string text = "workload,kernel,scheduler,cycles\n";
  for (const std::string& name : kernels) {
    absl::StrAppend(&text, "w.ptx,", csv_cell(name), ",nak,", cycles, "\n");
  }
  return text;
}

std::string many_rows(int cycles) {
  Strings kernels(500);
  for (size_t i = 0; i < kernels.size(); ++i) kernels[i] = absl::StrCat("k", i);
  return rows_for(kernels, cycles);
}

std::string bytes_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

class History : public testing::Test {
 protected:
  Invocation run(Strings words) const {
    words.push_back("--history=" + path);
    return invoke(words);
  }

  Invocation record(const std::string& revision, const std::string& rows,
                    Strings words = {}) const {
    words.insert(words.begin(), {"record", folder.write("rows", rows), "--revision=" + revision});
    return run(words);
  }

  Invocation history(Strings words) const {
    words.insert(words.begin(), {"history", "--format=csv"});
    return run(words);
  }

  std::string rows_of(const std::string& revision) const {
    return history({"rows", "--revision=" + revision}).out;
  }

  pid_t start_record(const std::string& revision, const std::string& file) const {
    const pid_t child = fork();
    if (child == 0) _exit(run({"record", file, "--revision=" + revision}).status);
    if (child < 0) std::abort();  // To kill -1 would end every process.
    return child;
  }

  static int wait_for(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  ScratchFolder folder;
  std::string path = folder.path() / "history.db";
};

TEST_F(History, GivesBackEveryCellOfARealRun) {
  for (const std::string format : {"--format=csv", "--format=json"}) {
    const std::string rows = invoke({"--workload=" + folder.write("k.ptx", scale_ptx()),
                                     "--workload=" + folder.write("bad.ptx", "nonsense"),
                                     "--grid=2", "--scheduler=source,nak", "--timings", format})
                                 .out;
    ASSERT_THAT(rows, HasSubstr("failed"));
    ASSERT_EQ(record("r", rows).status, 0);
    const ResultFile given = value_or_fail(parse_results(rows, "given"));
    const Table kept = value_or_fail(recorded_rows(path, "r"));
    EXPECT_EQ(kept.header, given.header);
    ASSERT_EQ(kept.rows.size(), given.rows.size());
    for (size_t i = 0; i < kept.rows.size(); ++i) EXPECT_EQ(kept.rows[i], given.rows[i].cells);
    if (!given.json) {
      EXPECT_EQ(rows_of("r"), rows);
    }
  }
}

TEST_F(History, KeepsErrorsAndMemoryFiguresBesideRunsWithout) {
  const std::string rows =
      "kernel,cycles,cycles_error,dram_bytes,l1_hit_rate,l3_hit_rate\nk,900,4,8589934592,0.875,\n";
  record("without", rows_for({"k"}));
  ASSERT_EQ(record("with", rows).err, "");
  EXPECT_THAT(value_or_fail(recorded_rows(path, "with")).rows.at(0),
              ElementsAre(Cell("k"), Cell(int64_t{900}), Cell(int64_t{4}), Cell(int64_t{1} << 33),
                          Cell(0.875), Cell()));
  EXPECT_EQ(rows_of("without"), rows_for({"k"}));
}

TEST_F(History, KeepsColumnsThatItDoesNotKnow) {
  const std::string later = "kernel,energy,run_id,position,order,x],x),rowid\nk,007,a,b,c,d,e,f\n";
  record("old", rows_for({"k"}));
  ASSERT_EQ(record("later", later).err, "");
  EXPECT_EQ(rows_of("later"), later);
  EXPECT_EQ(rows_of("old"), rows_for({"k"}));
}

TEST_F(History, NamesStayText) {
  const Strings names = {"</script><img src=x>", "=1+1", "a|b,\"c\"", "');DROP TABLE runs;--",
                         "/* main */"};
  ASSERT_EQ(record(names[3], rows_for(names)).err, "");
  EXPECT_EQ(history({"rows", "--revision=" + names[3]})["kernel"], names);
  EXPECT_EQ(Database(path, false).query("SELECT kernel FROM results").at(1).at(0), Cell("=1+1"));
  const std::string page = run({"dashboard", "--output=-"}).out;
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, HasSubstr("\"/* main */\""));
}

TEST_F(History, RecordingAgainReplacesTheRunInItsPlace) {
  record("b", rows_for({"k", "l"}), {"--branch=main", "--date=2026-01-02 00:30:00 +0100"});
  record("a", rows_for({"k"}), {"--date=2026-01-01"});
  record("c", rows_for({"k"}), {"--date=2026-01-01T23:45:00Z"});
  EXPECT_THAT(record("b", rows_for({"m"}, 7)).err, HasSubstr("replaced"));
  EXPECT_EQ(history({"runs"}).out,
            "revision,branch,date,rows\n"
            "a,,2026-01-01T00:00:00Z,1\n"
            "b,main,2026-01-01T23:30:00Z,1\n"
            "c,,2026-01-01T23:45:00Z,1\n");
  EXPECT_EQ(rows_of("b"), rows_for({"m"}, 7));
  EXPECT_THAT(history({"runs", "--branch=main"})["revision"], ElementsAre("b"));

  EXPECT_THAT(history({"forget", "--revision=c", "--kernel=k"}).err, HasSubstr("takes no"));
  EXPECT_EQ(history({"forget", "--revision=c"}).status, 0);
  EXPECT_THAT(history({"runs", "--last=1"})["revision"], ElementsAre("b"));
  EXPECT_EQ(Database(path, false).integer("SELECT count(*) FROM results"), 2);
}

TEST_F(History, BadInputChangesNothing) {
  record("a", rows_for({"k"}));
  const std::string before = bytes_of(path);
  EXPECT_EQ(record("a", rows_for({"k", "k"})).status, 2);
  EXPECT_EQ(record("a", "kernel,cycles\nk,fast\n").status, 2);
  EXPECT_THAT(record("a", rows_for({"k"}), {"--date=2026-02-30"}).err, HasSubstr("--date"));
  EXPECT_THAT(run({"dashboard", "--output=" + path}).err, HasSubstr("would be lost"));
  EXPECT_THAT(history({"runs", "--output=" + path}).err, HasSubstr("would be lost"));
  EXPECT_THAT(history({"hide", "--kernel=x"}).err, HasSubstr("no kernel 'x'"));
  EXPECT_EQ(bytes_of(path), before);
}

TEST_F(History, RetiredKernelsEndAndCanBeRenamedOrHidden) {
  record("a", rows_for({"kept", "old", "retired"}));
  record("b", rows_for({"kept", "new"}));
  EXPECT_THAT(history({"kernels"})["state"], ElementsAre("current", "current", "ended", "ended"));

  EXPECT_THAT(history({"rename", "--kernel=old", "--to-kernel=kept"}).err,
              HasSubstr("two kernels"));
  EXPECT_EQ(history({"rename", "--kernel=old", "--to-kernel=new"}).status, 0);
  EXPECT_EQ(history({"hide", "--kernel=retired"}).status, 0);
  EXPECT_EQ(history({"kernels"}).out,
            "workload,kernel,first_revision,last_revision,state\n"
            "w.ptx,kept,a,b,current\nw.ptx,new,a,b,current\nw.ptx,retired,a,a,hidden\n");
  EXPECT_THAT(run({"dashboard", "--output=-"}).out,
              Not(AnyOf(HasSubstr("\"retired\""), HasSubstr("\"old\""))));
  EXPECT_EQ(rows_of("a"), rows_for({"kept", "old", "retired"}));

  history({"unhide", "--kernel=retired"});
  record("c", rows_for({"new", "old"}));
  EXPECT_EQ(history({"kernels"}).out,
            "workload,kernel,first_revision,last_revision,state\n"
            "w.ptx,kept,a,b,ended\nw.ptx,new,a,c,current\nw.ptx,old,c,c,current\n"
            "w.ptx,retired,a,a,ended\n");
}

TEST_F(History, LeavesAloneWhatItCannotUnderstand) {
  const auto expect_refusal = [&](const char* cause) {
    const std::string before = bytes_of(path);
    for (const Invocation& attempt : {record("b", rows_for({"k"})), history({"hide", "--kernel=k"}),
                                      run({"dashboard", "--output=-"})}) {
      EXPECT_EQ(attempt.status, 2);
      EXPECT_THAT(attempt.err, HasSubstr(cause));
    }
    EXPECT_EQ(bytes_of(path), before);
    fs::remove(path);
  };
  record("a", rows_for({"k"}));
  Database(path, false).query("PRAGMA user_version = 2");
  expect_refusal("use a newer bench_sched");
  Database(path, true).query("CREATE TABLE runs (miles)");
  expect_refusal("not a history");
  folder.write("history.db", rows_for({"k"}));
  expect_refusal("not a database");

  EXPECT_THAT(history({"runs"}).err, HasSubstr("No such file"));
  EXPECT_FALSE(fs::exists(path));
}

// SQLite's journal exists from a transaction's first write to its commit. Each round kills later
// within that time, until one is too late.
TEST_F(History, AKilledRecordLosesNothing) {
  record("a", rows_for({"k"}));
  const std::string file = folder.write("new.csv", many_rows(2));
  int interrupted = 0;
  for (int delay_us = 10; interrupted == 0 || rows_of("b") != many_rows(2); delay_us *= 2) {
    ASSERT_LT(delay_us, 20'000'000);
    ASSERT_EQ(record("b", many_rows(1)).status, 0);
    const pid_t child = start_record("b", file);
    siginfo_t ended = {};
    while (!fs::exists(path + "-journal") && ended.si_pid == 0) {
      waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(delay_us));
    kill(child, SIGKILL);
    wait_for(child);
    if (fs::exists(path + "-journal")) {
      ++interrupted;
    } else if (interrupted == 0) {
      delay_us = 5;  // A busy machine let it finish.
    }
    EXPECT_EQ(rows_of("a"), rows_for({"k"}));
    EXPECT_THAT(rows_of("b"), AnyOf(many_rows(1), many_rows(2)));
  }
  EXPECT_EQ(Database(path, false).query("PRAGMA integrity_check").at(0).at(0), Cell("ok"));
}

TEST_F(History, RecordsAtOnceAllArrive) {
  std::map<int, pid_t> children;
  for (int i = 0; i < 4; ++i) {
    children[i] = start_record(absl::StrCat(i), folder.write(absl::StrCat(i), many_rows(i)));
  }
  for (const auto& [i, child] : children) {
    EXPECT_EQ(wait_for(child), 0);
    EXPECT_EQ(rows_of(absl::StrCat(i)), many_rows(i));
  }
}

}  // namespace
}  // namespace bench_sched
