#include "tests/bench/planted_causes.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include <array>

#include "support/hash.h"

namespace bench_sched {
namespace {

// Builds one loop. Its body takes %v.sum and the address {%v.lo, %v.hi}, and adds to the sum.
class Planter {
 public:
  explicit Planter(int seed) : random_(mix(seed, 21)), trips_(random_.between(2, 5)) {
    switch (seed % kPlantedKinds) {
      case 0: late_load(); break;
      case 1: lost_wave(); break;
      case 2: spill(); break;
      case 3: random_.percent(50) ? register_conflict() : shared_conflict(); break;
      case 4: starved_matrix_unit(); break;
      default: lost_reuse();
    }
    pair_.overrides.push_back({"chip.cores", absl::StrCat(cores_)});
    // Varying latencies take several runs, and give the rows an error.
    if (random_.percent(90)) pair_.overrides.push_back({"memory.latency_spread", "0"});
    const int padding = random_.between(2, 6);
    pair_.fast = text(0, padding);
    pair_.slow = text(1, padding);
  }

  const PlantedPair& pair() const { return pair_; }

 private:
  using Code = std::vector<std::string>;

  template <typename... Parts>
  std::string make(string_view format, const Parts&... parts) {
    return absl::StrCat(absl::Substitute(format, parts...), " ; line=", next_line_++);
  }
  std::string add_to_sum(const std::string& value) {
    const std::string before = std::exchange(sum_, absl::StrCat("%v.sum", next_line_));
    return make("$0 = fadd $1, $2", sum_, before, value);
  }
  static void append(Code& code, const Code& more) {
    code.insert(code.end(), more.begin(), more.end());
  }
  void in_both(const std::string& inst) {
    for (Code& body : bodies_) body.push_back(inst);
  }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(choices.size())];
  }
  void choose_target(std::initializer_list<const char*> targets) { pair_.target = one_of(targets); }
  void choose_any_target() {
    choose_target({"sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "gfx900", "gfx90a", "gfx942",
                   "gfx1030", "gfx1100", "gen12"});
  }
  int wave_size() const { return pair_.target.starts_with("gfx9") ? 64 : 32; }
  void launch_few_waves() {
    cores_ = random_.between(1, 2);
    groups_ = cores_;
    threads_ = wave_size() * random_.between(1, 3);
  }

  void late_load() {
    choose_any_target();
    launch_few_waves();
    const bool shared = random_.percent(25);
    pair_.cause = shared ? "shared" : "memory";
    const int loads = random_.between(shared ? 4 : 2, 6);
    const int first_late = shared ? 1 : random_.between(1, loads - 1);
    const int last_late = shared ? loads : random_.between(first_late, loads - 1);
    Code uses[2];
    for (int i = 0; i < loads; ++i) {
      const std::string load =
          shared
              ? make("%v.x$0 = load %v.word [load shared object=tile offset=$1]", i, 1024 * i)
              : make("%v.x$0 = load {%v.lo, %v.hi} [load global object=x offset=$1]", i, i << 20);
      bodies_[0].push_back(load);
      (i >= first_late && i <= last_late ? uses[1] : bodies_[1]).push_back(load);
      for (int left = random_.between(1, 2); left > 0; --left) {
        const std::string use = add_to_sum(absl::StrCat("%v.x", i));
        for (Code& each : uses) each.push_back(use);
      }
    }
    for (size_t side = 0; side < 2; ++side) append(bodies_[side], uses[side]);
  }

  // Values that the fast order makes when it needs them, and the slow one all at once.
  void ballast(int count, std::array<Code, 2>& code, const std::string& between = "") {
    Code uses;
    if (!between.empty()) code[0].push_back(between);
    for (int i = 0; i < count; ++i) {
      const std::string value = make("%v.b$0 = $1 %v.t, $0", i, one_of({"iadd", "xor", "fmul"}));
      uses.push_back(add_to_sum(absl::StrCat("%v.b", i)));
      append(code[0], {value, uses.back()});
      code[1].push_back(value);
    }
    if (!between.empty()) code[1].push_back(between);
    append(code[1], uses);
  }

  void lost_wave() {
    pair_.cause = "waves";
    choose_target({"sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "gfx900", "gfx90a", "gfx942"});
    // With a small register file, a few waves and values are enough.
    const int file = one_of({64, 72, 80});
    pair_.overrides.push_back({"core.registers_per_lane", absl::StrCat(file)});
    threads_ = 4 * wave_size();
    groups_ = random_.between(2, 3);
    const int count = file / 2 + random_.between(0, 6);
    const std::string load = make("%v.x = load {%v.lo, %v.hi} [load global object=x]");
    if (random_.percent(30)) {
      trips_ = 2;
      ballast(count, bodies_, load);
    } else {
      sum_ = "%v.t";
      ballast(count, prologues_);
      first_sum_ = std::exchange(sum_, "%v.sum");
      in_both(load);
    }
    in_both(add_to_sum("%v.x"));
  }

  void spill() {
    pair_.cause = "spills";
    choose_any_target();
    launch_few_waves();
    pair_.max_registers = one_of({24, 28, 32});
    ballast(*pair_.max_registers + random_.between(0, 12), bodies_);
  }

  // All sources lie in one bank. Only the fast order keeps some from one instruction to the next.
  void register_conflict() {
    pair_.cause = "bank";
    choose_target({"sm_75", "sm_80", "sm_86", "sm_89", "sm_90"});
    threads_ = 32 * random_.between(1, 4);
    trips_ += 8;
    const int rows = random_.between(3, 5);
    const int columns = rows + random_.between(1, 3);
    int reg = 16 + random_.between(0, 1);
    for (const auto& [name, count] : {std::pair("a", rows), {"b", columns}, {"c", rows}}) {
      for (int i = 0; i < count; ++i) {
        const std::string value = make("%v.$0$1:r$2 = iadd %v.t, $2", name, i, reg += 2);
        for (Code& prologue : prologues_) prologue.push_back(value);
      }
    }
    for (int i = 0; i < rows * columns; ++i) {
      bodies_[0].push_back(
          make("%v.p$0:r$3 = ffma %v.a$1, %v.b$2, %v.c$1", i, i / columns, i % columns, 60 + i));
    }
    for (int i = 0; i < rows * columns; ++i)
      bodies_[1].push_back(bodies_[0][i % rows * columns + (i / rows + i % rows) % columns]);
  }

  // No order changes an address, so these are two builds.
  void shared_conflict() {
    pair_.cause = "shared_bank";
    pair_.same_instructions = false;
    choose_any_target();
    launch_few_waves();
    const int stride = 4 * one_of({8, 16, 32});
    const std::string address = make("%v.row = imad %v.t, STRIDE, 0");
    prologues_[0].push_back(absl::StrReplaceAll(address, {{"STRIDE", absl::StrCat(stride + 4)}}));
    prologues_[1].push_back(absl::StrReplaceAll(address, {{"STRIDE", absl::StrCat(stride)}}));
    const int loads = random_.between(4, 8);
    for (int i = 0; i < loads; ++i)
      in_both(make("%v.x$0 = load %v.row [load shared object=tile offset=$1]", i, 4 * i));
    for (int i = 0; i < loads; ++i) in_both(add_to_sum(absl::StrCat("%v.x", i)));
  }

  // The slow order fetches each operand just before its product, finishes each chain of products
  // before the next, or does no other work while the unit is busy.
  void starved_matrix_unit() {
    pair_.cause = "starved";
    enum Way { LateOperands, Chains, Clumps };
    const Way way = one_of({LateOperands, Chains, Clumps});
    way == Chains ? choose_target({"sm_80", "sm_90"})
                  : choose_target({"sm_75", "sm_80", "sm_86", "sm_90", "gfx90a", "gfx942"});
    threads_ = 4 * wave_size();
    trips_ += 2;
    // A chain stalls only where a product's latency is longer than its time on the unit.
    const bool slow_unit = pair_.target == "sm_75" || pair_.target == "sm_86";
    const int work = pair_.target.starts_with("gfx") ? 4096 : slow_unit ? 1024 : 2048;
    const int chains = random_.between(3, 5);
    const int depth = random_.between(2, 4);
    Code products;
    Code others;
    for (int i = 0; i < chains * depth; ++i) {
      if (way == LateOperands) {
        others.push_back(
            make("%v.x$0 = load %v.word [load shared object=tile offset=$1]", i, 1024 * i));
      } else if (way == Clumps) {
        others.push_back(absl::StrCat(make("%v.y$0 = iadd %v.t, $0", i), "\n",
                                      make("%v.z$0 = xor %v.t, $0", i), "\n",
                                      make("%v.w$0 = iadd %v.i, $0", i)));
      }
      products.push_back(make("%v.m$0 = mma.$1 $2, %v.t, $3", i, work,
                              way == LateOperands ? absl::StrCat("%v.x", i) : "%v.i",
                              i < chains ? "%v.t" : absl::StrCat("%v.m", i - chains)));
    }
    Code mixed;
    for (int i = 0; i < chains * depth; ++i) {
      if (way == Chains) {
        mixed.push_back(products[i % depth * chains + i / depth]);
      } else {
        append(mixed, {others[i], products[i]});
      }
    }
    append(others, products);
    bodies_ = way == Clumps ? std::array{mixed, others} : std::array{others, mixed};
    for (int i = 0; i < chains; ++i)
      in_both(add_to_sum(absl::StrCat("%v.m", chains * (depth - 1) + i)));
  }

  // Each lane reads a line of its own in several arrays, and then the next word of each.
  void lost_reuse() {
    pair_.cause = "cache";
    choose_target({"sm_75", "sm_80", "sm_86", "sm_90", "gfx900", "gfx90a", "gfx942", "gfx1030"});
    threads_ = wave_size();
    lane_bytes_ = 128;
    trips_ = random_.between(2, 3);
    const int kib = one_of({16, 24});
    pair_.overrides.insert(pair_.overrides.end(), {{"memory.l1.kib", absl::StrCat(kib)},
                                                   {"memory.l1.holds_shared", "false"}});
    const int arrays = kib / 4 + random_.between(3, 5);
    const int words = random_.between(2, 3);
    Code uses;
    for (int i = 0; i < arrays * words; ++i) {
      bodies_[0].push_back(make("%v.x$0 = load {%v.lo, %v.hi} [load global object=x offset=$1]", i,
                                (i / words << 20) + 4 * (i % words)));
      uses.push_back(add_to_sum(absl::StrCat("%v.x", i)));
    }
    for (int i = 0; i < arrays * words; ++i)
      bodies_[1].push_back(bodies_[0][i % arrays * words + i / arrays]);
    for (Code& body : bodies_) append(body, uses);
  }

  // Independent instructions, which each order has in a sequence of its own.
  std::string harmless(int first_line, int count) {
    Code code;
    for (int line = first_line; line < first_line + count; ++line) {
      code.push_back(absl::Substitute("%v.h$0 = iadd %v.t, $0 ; line=$0", line));
      std::swap(code.back(), code[random_.below(code.size())]);
    }
    return absl::StrJoin(code, "\n");
  }

  std::string text(size_t side, int padding) {
    const std::string before = harmless(100, padding);
    const std::string after = harmless(200, padding);
    return absl::StrReplaceAll(R"(input "planted.ptx"
grid GROUPS
block THREADS
shared 32768
object x global
object tile shared size=32768
param x pointer at=0 size=8 position=0 object=x
entry:
  %v.t = read_special thread.x ; line=1
  %v.g = read_special group.x ; line=2
  %v.i = imad %v.g, THREADS, %v.t ; line=3
  %v.word = shl %v.t, 2 ; line=4
  BEFORE
  PROLOGUE
  -> loop
loop:
  %v.k = phi entry: 0, loop: %v.next ; line=5
  %v.sum = phi entry: FIRST, loop: LAST ; line=6
  %v.j = imad %v.k, 1024, %v.i ; line=7
  {%v.lo, %v.hi} = imad_wide.u32 %v.j, BYTES, c[0][0] ; line=8
  BODY
  %v.next = iadd %v.k, 1 ; line=9
  %p.more = icmp.s32.lt %v.next, TRIPS ; line=10
  branch %p.more ; line=11
  -> loop, done
done:
  AFTER
  store {%v.lo, %v.hi}, LAST [store global object=x] ; line=12
  exit ; line=13)",
                               {{"GROUPS", absl::StrCat(groups_)},
                                {"THREADS", absl::StrCat(threads_)},
                                {"shared 32768", groups_ > cores_ ? "" : "shared 32768"},
                                {"BEFORE", before},
                                {"AFTER", after},
                                {"PROLOGUE", absl::StrJoin(prologues_[side], "\n")},
                                {"BODY", absl::StrJoin(bodies_[side], "\n")},
                                {"FIRST", first_sum_},
                                {"LAST", sum_},
                                {"BYTES", absl::StrCat(lane_bytes_)},
                                {"TRIPS", absl::StrCat(trips_)}});
  }

  Random random_;
  PlantedPair pair_;
  int trips_;
  int cores_ = 1;
  int groups_ = 1;
  int threads_ = 32;
  int lane_bytes_ = 4;
  int next_line_ = kFirstPlantedLine;
  std::string first_sum_ = "0";
  std::string sum_ = "%v.sum";
  // The fast order's, and the slow one's.
  std::array<Code, 2> prologues_;
  std::array<Code, 2> bodies_;
};

}  // namespace

PlantedPair plant_cause(int seed) { return Planter(seed).pair(); }

}  // namespace bench_sched
