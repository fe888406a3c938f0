// `emit --as=cubin` and `--as=sass`, judged by nvdisasm and by reading the result again.
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <set>

#include "tests/bench/toolkit.h"
#include "workloads/nvidia/sass/control_bits.h"
#include "workloads/nvidia/sass/import.h"
#include "workloads/nvidia/sass/module.h"
#include "workloads/nvidia/write/cubin.h"

namespace bench_sched {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// One kernel of a cubin, as nvdisasm shows it.
class Disassembled {
 public:
  Disassembled(const std::string& cubin, string_view kernel)
      : text_(value_or_fail(disassemble(value_or_fail(read_file(cubin))))),
        module_(sass::parse(text_, cubin).at(0)),
        kernel_(kernel) {}

  const std::vector<sass::Line>& code() const {
    return std::ranges::find(module_.functions, kernel_, &sass::Function::name)->code;
  }
  std::vector<uint32_t> addresses_of(string_view mnemonic) const {
    std::vector<uint32_t> found;
    for (const sass::Line& line : code()) {
      if (absl::StartsWith(line.mnemonic, mnemonic)) found.push_back(line.address);
    }
    return found;
  }
  std::multiset<std::string> instructions_and_lines() const {
    std::multiset<std::string> all;
    for (const sass::Line& line : code()) {
      all.insert(absl::StrCat(line.guard, " ", line.mnemonic, " ",
                              absl::StrReplaceAll(line.operands, {{".reuse", ""}}), " ",
                              line.source.line));
    }
    return all;
  }
  const std::vector<uint32_t>& spills() const { return module_.attributes.at(kernel_).spills; }

 private:
  std::string text_;
  sass::Module module_;
  string_view kernel_;
};

// The bytes of an attribute that lists these offsets.
std::string offsets_attribute(char code, const std::vector<uint32_t>& offsets) {
  std::string bytes(4 + 4 * offsets.size(), code);
  sass::store_number(bytes, 0, 1, 4);
  sass::store_number(bytes, 2, 2, 4 * offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) sass::store_number(bytes, 4 + 4 * i, 4, offsets[i]);
  return bytes;
}

class CubinWriting : public ::testing::Test {
 protected:
  static constexpr char kCoopGroupOffsets = 0x28;

  void SetUp() override { NEEDS_PROGRAMS("nvcc", "nvdisasm"); }

  void compile(const std::string& architecture, string_view name = "orders.cu",
               const std::string& option = "-lineinfo") {
    cubin_ = compile_to(folder_, "k.cubin",
                        {"nvcc", "-w", "-cubin", option, "-arch=" + architecture,
                         case_file(absl::StrCat("vendor/", name))});
  }
  std::string path(const std::string& name) const { return folder_.path() / name; }
  static std::string bytes(const std::string& file) { return value_or_fail(read_file(file)); }

  static Invocation run_on(const std::string& workload, Strings words) {
    words.insert(words.end(), {"--workload=" + workload, "--grid=1", "--block=64"});
    return invoke(words);
  }
  std::string write(const std::string& workload, const std::string& name, Strings words) const {
    words.insert(words.begin(),
                 {"emit", "--as=" + name.substr(name.find('.') + 1), "--output=" + path(name)});
    const Invocation run = run_on(workload, words);
    EXPECT_EQ(run.status, 0) << run.err;
    return path(name);
  }
  static Strings cycles(const std::string& workload, Strings words) {
    words.emplace_back("--format=csv");
    const Invocation run = run_on(workload, words);
    EXPECT_THAT(run["status"], AllOf(Not(IsEmpty()), Each("ok"))) << run.err;
    EXPECT_THAT(run["assumed"], Each(Not(HasSubstr("checker")))) << run.err;
    return run["cycles"];
  }

  const ScratchFolder folder_;
  std::string cubin_;
};

class WrittenCubin : public CubinWriting, public ::testing::WithParamInterface<const char*> {};

TEST_F(CubinWriting, ItsOwnOrderComesBackByteForByte) {
  compile("sm_89");
  EXPECT_TRUE(bytes(write(cubin_, "same.cubin", {})) == bytes(cubin_));
  const std::string listing = write(cubin_, "same.sass", {});
  EXPECT_TRUE(bytes(write(cubin_, "edited.cubin", {"--edited=" + listing})) == bytes(cubin_));
  EXPECT_EQ(cycles(listing, {"--scheduler=source"}), cycles(cubin_, {"--scheduler=source"}));
}

TEST_P(WrittenCubin, TakesTheCyclesOfItsRow) {
  compile(GetParam());
  for (const std::string scheduler : {"--scheduler=nak", "--scheduler=random"}) {
    const std::string written = write(cubin_, "new.cubin", {scheduler});
    EXPECT_FALSE(bytes(written) == bytes(cubin_));
    const Strings row = cycles(cubin_, {scheduler, "--keep-registers"});
    EXPECT_EQ(cycles(written, {"--scheduler=source"}), row);
    const std::string listing = write(cubin_, "new.sass", {scheduler});
    EXPECT_EQ(cycles(listing, {"--scheduler=source"}), row);
    EXPECT_TRUE(bytes(write(cubin_, "edited.cubin", {"--edited=" + listing})) == bytes(written));
  }
}

TEST_P(WrittenCubin, OffsetsAndSourceLinesFollowTheirInstructions) {
  compile(GetParam());
  const std::string written = write(cubin_, "new.cubin", {"--scheduler=random"});
  for (const char* kernel : {"branches", "sums"}) {
    EXPECT_EQ(Disassembled(written, kernel).instructions_and_lines(),
              Disassembled(cubin_, kernel).instructions_and_lines());
  }
  const std::vector<uint32_t> shuffles = Disassembled(written, "sums").addresses_of("SHFL");
  EXPECT_NE(shuffles, Disassembled(cubin_, "sums").addresses_of("SHFL"));
  EXPECT_TRUE(absl::StrContains(bytes(written), offsets_attribute(kCoopGroupOffsets, shuffles)));

  const Disassembled spilling(written, "spills");
  std::vector<uint32_t> accesses = spilling.addresses_of("STL");
  std::ranges::copy(spilling.addresses_of("LDL"), std::back_inserter(accesses));
  EXPECT_THAT(spilling.spills(),
              AllOf(Not(IsEmpty()), ::testing::UnorderedElementsAreArray(accesses)));
}

// ptxas pads between products, and a random order takes the padding away from where it is needed.
TEST_P(WrittenCubin, MatrixProductsFindRoomForTheirStalls) {
  compile(GetParam(), "matrix.cu");
  EXPECT_EQ(cycles(write(cubin_, "new.cubin", {"--scheduler=random"}), {"--scheduler=source"}),
            cycles(cubin_, {"--scheduler=random", "--keep-registers"}));
}

// Neighbours share factors here. nvdisasm refuses a flag on the first factor of Turing's HMMA.
TEST_P(WrittenCubin, ProductsGetOnlyTheReuseFlagsThatTheyCanHave) {
  compile(GetParam(), "shared_factors.cu");
  const bool is_turing = string_view(GetParam()) == "sm_75";
  std::set<std::string> flagged;
  for (const std::string scheduler : {"source:reallocate=1", "nak", "random"}) {
    const std::string written = write(cubin_, "new.cubin", {"--scheduler=" + scheduler});
    for (const char* name : {"same_first", "same_second", "sparse_first", "sparse_second"}) {
      const Disassembled kernel(written, name);
      for (const sass::Line& line : kernel.code()) {
        if (absl::StartsWith(line.mnemonic, "HMMA") && absl::StrContains(line.operands, ".reuse"))
          flagged.insert(name);
      }
    }
  }
  const std::set<std::string> both = {"same_first", "same_second"};
  EXPECT_EQ(flagged, is_turing ? std::set<std::string>{"same_second"} : both);
}

INSTANTIATE_TEST_SUITE_P(Architectures, WrittenCubin, ::testing::Values("sm_75", "sm_86", "sm_90"));

TEST_F(CubinWriting, SearchWritesWhatItFound) {
  compile("sm_86");
  const Strings words = {"--scheduler=search", "--kernel=scale", "--keep-registers"};
  EXPECT_EQ(cycles(write(cubin_, "new.cubin", words), {"--scheduler=source", "--kernel=scale"}),
            cycles(cubin_, words));
}

TEST_F(CubinWriting, SaysThatNoneHasRun) {
  compile("sm_86");
  EXPECT_THAT(run_on(cubin_, {"emit", "--as=cubin", "--output=" + path("new.cubin")}).err,
              HasSubstr("has run on a GPU yet"));
}

TEST_F(CubinWriting, RefusesTheWaitsOfAnotherGeneration) {
  compile("sm_90");
  const Invocation run = run_on(cubin_, {"emit", "--as=sass", "--scheduler=nak", "--target=sm_86"});
  EXPECT_THAT(run.err, HasSubstr("cannot be written with the waits of sm_86"));
  EXPECT_EQ(run.out, "");
}

TEST_F(CubinWriting, AnAttributeThatIsNotUnderstoodPinsWhatItMayName) {
  constexpr char kOtherAttribute = 0x2d;
  compile("sm_86");
  const std::vector<uint32_t> shuffles = Disassembled(cubin_, "sums").addresses_of("SHFL");
  ASSERT_OK(write_file(
      cubin_,
      absl::StrReplaceAll(bytes(cubin_), {{offsets_attribute(kCoopGroupOffsets, shuffles),
                                           offsets_attribute(kOtherAttribute, shuffles)}})));
  const std::string written = write(cubin_, "new.cubin", {"--scheduler=random"});
  EXPECT_EQ(Disassembled(written, "sums").addresses_of("SHFL"), shuffles);
}

TEST_F(CubinWriting, UnlinkedCodeStillLinks) {
  NEEDS_PROGRAMS("nvlink");
  compile("sm_86", "orders.cu", "-rdc=true");
  const std::string written = write(cubin_, "new.cubin", {"--scheduler=random"});
  const std::string linked =
      compile_to(folder_, "linked.cubin", {"nvlink", "-arch=sm_86", written});
  cycles(linked, {"--scheduler=source"});
}

// The model awaits fp64 through counters, but an A100 ignores those and needs the stall counts.
TEST_F(CubinWriting, DoublesKeepTheirDistance) {
  compile("sm_80");
  const auto stalls = [](const Disassembled& kernel) {
    const std::vector<uint32_t> products = kernel.addresses_of("DFMA");
    int sum = 0;
    for (const sass::Line& line : kernel.code()) {
      if (line.address >= products.front() && line.address < products.back())
        sum += sass::control_of(line.encoding[1]).stall;
    }
    return sum;
  };
  const std::string written = write(cubin_, "new.cubin", {"--scheduler=nak"});
  EXPECT_GE(stalls(Disassembled(written, "horner")), stalls(Disassembled(cubin_, "horner")));
}

// No register connects the two, so the model sees no reason to wait.
TEST_F(CubinWriting, TheCacheIsInvalidatedOnlyAfterAnAcquiringLoad) {
  compile("sm_86");
  const Disassembled kernel(write(cubin_, "new.cubin", {"--scheduler=random"}), "acquire");
  unsigned pending = 0;
  for (const sass::Line& line : kernel.code()) {
    const Control control = sass::control_of(line.encoding[1]);
    pending &= ~unsigned{control.wait_mask};
    if (absl::StrContains(line.mnemonic, "STRONG")) {
      ASSERT_NE(control.write_counter, Control::kNoCounter);
      pending = 1U << control.write_counter;
    }
    EXPECT_TRUE(!absl::StartsWith(line.mnemonic, "CCTL") || pending == 0);
  }
  EXPECT_THAT(kernel.addresses_of("CCTL"), Not(IsEmpty()));
}

// ptxas has the flag's first reader do the waiting, and a new order may put that after the loads.
TEST_F(CubinWriting, LoadsWaitForAnAcquireFromSharedMemory) {
  compile("sm_86", "shared_acquire.cu");
  for (int seed = 1; seed <= 6; ++seed) {
    const std::string written =
        write(cubin_, "new.cubin", {absl::StrCat("--scheduler=random:seed=", seed)});
    for (const char* name : {"by_load", "by_atomic"}) {
      const Disassembled kernel(written, name);
      ASSERT_THAT(kernel.addresses_of("LDG"), Not(IsEmpty()));
      unsigned pending = 0;
      for (const sass::Line& line : kernel.code()) {
        const Control control = sass::control_of(line.encoding[1]);
        pending &= ~unsigned{control.wait_mask};
        if (line.mnemonic == "LDS" || absl::StartsWith(line.mnemonic, "ATOMS")) {
          ASSERT_NE(control.write_counter, Control::kNoCounter);
          pending = 1U << control.write_counter;
        }
        EXPECT_TRUE(!absl::StartsWith(line.mnemonic, "LDG") || pending == 0) << name << seed;
      }
    }
  }
}

TEST_F(CubinWriting, AccessesToSharedMemoryMayBeVolatileAndKeepTheirOrder) {
  compile("sm_86", "volatile_shared.cu");
  const auto order = [](const std::string& cubin, std::initializer_list<string_view> mnemonics) {
    const Disassembled kernel(cubin, "k");
    std::vector<std::string> found;
    for (const sass::Line& line : kernel.code()) {
      if (std::ranges::count(mnemonics, line.mnemonic) > 0) found.emplace_back(line.operands);
    }
    return found;
  };
  ASSERT_EQ(order(cubin_, {"LDS", "STS"}).size(), 6);
  std::set<std::vector<std::string>> matrix_orders;
  std::set<std::vector<uint32_t>> places;
  for (int seed = 1; seed <= 6; ++seed) {
    const std::string written =
        write(cubin_, "new.cubin", {absl::StrCat("--scheduler=random:seed=", seed)});
    EXPECT_EQ(order(written, {"LDS", "STS"}), order(cubin_, {"LDS", "STS"})) << seed;
    matrix_orders.insert(order(written, {"LDSM.16.M88"}));
    places.insert(Disassembled(written, "k").addresses_of("LDS"));
  }
  EXPECT_GT(matrix_orders.size(), 1);
  EXPECT_GT(places.size(), 1);
}

// The fetch names only the first of the two registers.
TEST_F(CubinWriting, TheSecondWordOfAHandleIsPinned) {
  compile("sm_90");
  const std::string listing = contents(write(cubin_, "k.sass", {"--kernel=fetches"}));
  int moves = 0;
  for (const string_view line :
       absl::StrSplit(listing.substr(listing.find("\n.text.fetches:")), '\n')) {
    if (absl::StrContains(line, "EXIT")) break;
    if (!absl::StrContains(line, "UMOV")) continue;
    EXPECT_THAT(std::string(line), HasSubstr("] pin "));
    ++moves;
  }
  EXPECT_GT(moves, 0);
}

TEST_F(CubinWriting, ADamagedFileFailsCleanly) {
  compile("sm_86");
  const std::string whole = bytes(cubin_);
  for (size_t at = 0; at < whole.size(); at += 197) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(~damaged[at]);
    catch_failure([&] { return sass::Cubin(damaged).named_instructions("sums"); }).IgnoreError();
  }
  const auto cut = catch_failure([&] { return sass::Cubin(whole.substr(0, whole.size() / 2)); });
  EXPECT_THAT(message(cut), HasSubstr("cut short"));
}

// Edits the kernel `scale`.
class EditedListing : public CubinWriting {
 protected:
  void SetUp() override {
    CubinWriting::SetUp();
    if (IsSkipped()) return;
    compile("sm_86");
    original_ = lines_ = absl::StrSplit(contents(write(cubin_, "k.sass", {})), '\n');
  }

  std::string& line(string_view part) {
    const auto has = [&](const std::string& text) { return absl::StrContains(text, part); };
    const auto found = std::find_if(std::ranges::find(lines_, ".text.scale:"), lines_.end(), has);
    if (found == lines_.end()) fail("no line has ", part);
    return *found;
  }
  void set(string_view part, string_view field, string_view value) {
    std::string& text = line(part);
    text.replace(text.find(std::string(field)) + field.size(), value.size(), std::string(value));
  }
  // Also takes back the edits.
  std::string save() {
    EXPECT_OK(
        write_file(path("edited.sass"), absl::StrJoin(std::exchange(lines_, original_), "\n")));
    return path("edited.sass");
  }
  std::string expect_refused(const std::string& cause) {
    const Invocation run = run_on(
        cubin_, {"emit", "--as=cubin", "--edited=" + save(), "--output=" + path("bad.cubin")});
    EXPECT_NE(run.status, 0);
    EXPECT_THAT(run.err, AllOf(HasSubstr("edited.sass"), HasSubstr(cause)));
    EXPECT_FALSE(std::filesystem::exists(path("bad.cubin")));
    return run.err;
  }

  Strings original_;
  Strings lines_;
};

TEST_F(EditedListing, ALongerStallIsSimulatedAndWritten) {
  set("FFMA", ":W-:", "Y:S15");
  const std::string listing = save();
  const Strings words = {"--scheduler=source", "--kernel=scale"};
  EXPECT_NE(cycles(listing, words), cycles(cubin_, words));
  EXPECT_EQ(cycles(write(cubin_, "new.cubin", {"--edited=" + listing}), words),
            cycles(listing, words));
}

TEST_F(EditedListing, MovedLinesGetNewWaits) {
  std::string& first = line("LDG");
  std::swap(first, line("+0x100"));
  ASSERT_NE(lines_, original_);
  const Strings anew = {"--scheduler=source:reallocate=1", "--keep-registers"};
  const std::string moved = save();
  const std::string mended = write(moved, "mended.sass", anew);
  EXPECT_EQ(cycles(write(cubin_, "new.cubin", {"--edited=" + mended}), {"--scheduler=source"}),
            cycles(moved, anew));
}

TEST_F(EditedListing, DamageIsCaught) {
  std::swap(line("FFMA"), line("FMUL"));
  expect_refused("edited.sass:");
  set("FFMA", ":S", "01");
  expect_refused("cycles of stalls");
  set("FFMA", "[B", "------");
  expect_refused("does not wait for");
  set("S2R", ":W", "-");
  expect_refused("does not wait for");
  std::swap(line("STG"), line("EXIT"));
  expect_refused("pinned");
}

TEST_F(EditedListing, OnlyOrderAndControlBitsCanChange) {
  set("FMUL", "FM", "AX");
  expect_refused("only the order");
  line("FMUL") = "";
  expect_refused("is missing");
  line("FMUL") = line("FFMA");
  expect_refused("do not copy");
  set("FMUL", "/* 0x", "ff");
  expect_refused("another file");
  set("FMUL", ":W", "7");
  expect_refused("are no control bits");
  set("FMUL", ":W-:", "-:S13");
  expect_refused("only with the yield");
  set("FMUL", ":W-:", "-");
  line("FMUL").insert(line("FMUL").find(" ;"), ".reuse");
  expect_refused(".reuse");
}

TEST_F(EditedListing, ACounterNeedsSomethingToCount) {
  set("STG", ":W", "3");
  expect_refused("'STG.E' has no result");
  set("FMUL", ":W", "3");
  expect_refused("'FMUL' takes a fixed time");
  set("FMUL", ":R", "3");
  expect_refused("'FMUL' takes a fixed time");
}

// The lines keep their order, so the cubin would come back as it was.
TEST_F(EditedListing, LabelsKeepTheirPlaces) {
  const auto first_label = [&] {
    return std::find_if(std::ranges::find(lines_, ".text.branches:"), lines_.end(),
                        [](const std::string& text) { return text.starts_with(".L_x_"); });
  };
  const auto label = first_label();
  std::iter_swap(label, label + 1);
  expect_refused("no line may pass a label");
  first_label()->clear();
  expect_refused("is missing");
}

TEST_F(EditedListing, EditsOfAFunctionInItsOwnSectionAreNotDropped) {
  compile("sm_86", "orders.cu", "-rdc=true");
  original_ = lines_ = absl::StrSplit(contents(write(cubin_, "k.sass", {})), '\n');
  EXPECT_TRUE(bytes(write(cubin_, "same.cubin", {"--edited=" + save()})) == bytes(cubin_));
  const auto sum =
      std::find_if(std::ranges::find(lines_, ".text._Z5blendff:"), lines_.end(),
                   [](const std::string& text) { return absl::StrContains(text, "FFMA"); });
  ASSERT_NE(sum, lines_.end());
  sum->replace(sum->find(":S") - 1, 5, "Y:S15");
  expect_refused("'_Z5blendff' is a function in a section of its own");
}

TEST_F(EditedListing, AnErrorIsShownOnceAndForItsOwnKernel) {
  set("FFMA", "[B", "------");
  const std::string errors = expect_refused("kernel 'scale': ");
  EXPECT_EQ(errors.find("error:"), errors.rfind("error:")) << errors;
}

TEST_F(EditedListing, NeedsItsCubinAndNoScheduler) {
  const std::string listing = save();
  const std::string output = "--output=" + path("new.cubin");
  EXPECT_THAT(run_on(listing, {"emit", "--as=cubin", output}).err, HasSubstr("only from a cubin"));
  EXPECT_THAT(
      run_on(cubin_, {"emit", "--as=cubin", output, "--edited=" + listing, "--scheduler=nak"}).err,
      HasSubstr("takes no --scheduler"));
  EXPECT_THAT(run_on(cubin_, {"emit", "--edited=" + listing}).err, HasSubstr("needs --as=cubin"));
}

}  // namespace
}  // namespace bench_sched
