// The registry, the driver with its pressure tracker, and what holds for every scheduler.
#include <map>
#include <set>

#include "codegen/check/checker.h"
#include "schedulers/dag/list_scheduler.h"
#include "schedulers/dag/region.h"
#include "schedulers/registry.h"
#include "support/hash.h"
#include "tests/helpers.h"
#include "tests/schedulers/run.h"
#include "transforms/lowering/legalize.h"
#include "workloads/builtin/registry.h"
#include "workloads/workload.h"

namespace bench_sched {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> keys(string_view list) {
  std::vector<std::string> found;
  for (const ChosenScheduler& chosen : value_or_fail(choose_schedulers(list))) {
    found.push_back(chosen.key());
  }
  return found;
}

TEST(Registry, ChoosesEachSchedulerOnceInTheOrderGiven) {
  EXPECT_THAT(keys("nak, all,"),
              ElementsAre("nak", "source", "critical-path", "sethi-ullman", "max-occupancy",
                          "max-ilp", "min-reg", "try-fit", "hoist-loads", "goodman-hsu", "balanced",
                          "interleave", "random"));
  EXPECT_THAT(keys("nak:target_free=4,nak,nak:target_free=8:latency_blind"),
              ElementsAre("nak", "nak:latency_blind=1:target_free=8"));
}

TEST(Registry, ChoosesSchedulersAddedAtRunTime) {
  Scheduler mine = builtin_schedulers().front();
  mine.name = "mine";
  mine.options = {text_option("command", "", "")};
  EXPECT_EQ(value_or_fail(choose_schedulers("all", {mine})).back().key(), "mine");
  const auto chosen = value_or_fail(choose_schedulers("mine:command='a,b',nak", {mine}));
  ASSERT_EQ(chosen.size(), 2);
  EXPECT_EQ(chosen[0].options.text("command"), "a,b");
}

TEST(Registry, ExplainsABadChoice) {
  EXPECT_THAT(message(choose_schedulers("critical_path")), HasSubstr("'critical-path'?"));
  EXPECT_THAT(message(choose_schedulers("nak:target_fre=1")), HasSubstr("'target_free'?"));
  EXPECT_THAT(message(choose_schedulers("nak:target_free=-1")), HasSubstr("nak:target_free"));
  EXPECT_THAT(message(choose_schedulers("all:bottom_up")), HasSubstr("takes no options"));
  EXPECT_THAT(message(choose_schedulers(",")), HasSubstr("no scheduler"));
}

TEST(CriticalPath, StartsTheLongestPathFirstAndFillsItsStalls) {
  const Kernel kernel = parse_kernel(R"(
      %v0 = iadd 1, 2
      %v1 = iadd %v0, 2
      %v2 = load 0 [load global]
      %v3 = iadd %v2, %v1
      exit %v3)");
  EXPECT_EQ(entry_order("source", kernel, test_target()), "0 1 2 3 4");
  EXPECT_EQ(entry_order("critical-path", kernel, test_target()), "2 0 1 3 4");
  EXPECT_EQ(entry_order("critical-path:bottom_up", kernel, test_target()), "2 0 1 3 4");
}

TEST(CriticalPath, CrossesABarrierOnlyIfAsked) {
  const Kernel kernel = parse_kernel("barrier\n%v0 = rcp 3.0f\nexit");
  EXPECT_EQ(entry_order("critical-path", kernel, test_target()), "0 1 2");
  EXPECT_EQ(entry_order("critical-path:cross_barriers", kernel, test_target()), "1 0 2");
}

// A home for each value, which values with disjoint lives in one block share.
void reuse_homes(Kernel& kernel) {
  const Liveness liveness = find_liveness(kernel);
  for (const BlockId block : kernel.blocks.ids()) {
    std::set<ValueId> live(liveness.live_out[block].begin(), liveness.live_out[block].end());
    std::vector<uint32_t> free_homes;
    const SchedRegion run = kernel[block].instructions;
    for (auto id = run.rbegin(); id != run.rend() && kernel[*id].opcode != Opcode::Phi; ++id) {
      for_each_def(kernel[*id], [&](ValueId value) {
        if (kernel[value].constraint.kind != RegConstraint::Kind::None)
          free_homes.push_back(kernel[value].constraint.unit);
      });
      for_each_use(kernel[*id], [&](ValueId value) {
        if (!live.insert(value).second) return;
        if (free_homes.empty()) free_homes.push_back(value.index);
        kernel[value].constraint = {RegConstraint::Kind::Virtual, free_homes.back()};
        free_homes.pop_back();
      });
    }
  }
}

TEST(EveryScheduler, GivesLegalOrdersOfItsOwnForRandomKernels) {
  const Target targets[] = {test_target(), test_target("gfx900")};
  const std::vector<std::string> choices = keys(
      "all,critical-path:bottom_up:cross_barriers,nak:latency_blind,sethi-ullman:fence_bump,"
      "min-reg:force,try-fit:skip=3,random:seed=1");
  std::map<std::string, std::vector<Order>> orders;
  for (int seed = 0; seed < 6; ++seed) {
    const Target& target = targets[seed / 4];
    Kernel kernel = value_or_fail(build_builtin(
        absl::StrCat("random:seed=", seed, ":memory=", 10 + 10 * seed, ":predicates=", 2 + seed)));
    kernel = value_or_fail(legalize(std::move(kernel), target));
    if (seed % 3 == 2) reuse_homes(kernel);
    for (const std::string& choice : choices) {
      orders[choice].push_back(run_scheduler(choice, kernel, target, seed % 2 == 0 ? 24 : 255));
      EXPECT_OK(check_order(kernel, orders[choice].back())) << choice << ", seed " << seed;
    }
  }
  const Kernel products =
      value_or_fail(legalize(value_or_fail(build_builtin("tensor_gemm")), targets[0]));
  for (const std::string& choice : choices) {
    orders[choice].push_back(run_scheduler(choice, products, targets[0], 255));
    EXPECT_OK(check_order(products, orders[choice].back())) << choice;
  }
  for (const auto& [a, of_a] : orders) {
    for (const auto& [b, of_b] : orders) EXPECT_EQ(of_a == of_b, a == b) << a << " and " << b;
  }
}

TEST(EveryScheduler, KeepsBundlesBoundariesAndTheMask) {
  const Kernel kernel = parse_kernel(R"(
      %s.all:r0 = input
      %v0 = iadd 1, 2
      %v1 = load.glued 0 [load global]
      marker.boundary
      %v2 = other_int 1, %s.all
      %s.some:r0 = other_scalar 1
      %v3 = other_transcendental 0, %s.some
      exit %v0, %v1, %v2, %v3)");
  for (const std::string& choice : keys("all")) {
    EXPECT_EQ(entry_order(choice, kernel, test_target("gfx900")), "0 1 2 3 4 5 6 7") << choice;
  }
}

TEST(PressureTracker, DoesNotCountStateRegisters) {
  const Kernel kernel = parse_kernel("%s0:r2 = other_scalar 1\n%v0 = other_int %s0\nexit %v0");
  const Target target = test_target("gfx900");
  Pressure one_vector;
  one_vector[RegFile::Vector] = 1;
  EXPECT_EQ(value_or_fail(find_regions({kernel, target, 255, 64, 0, 0}, {})).at(0).peak(),
            one_vector);
}

// Takes any candidate, and holds the tracker to a count from scratch.
class Arbitrary : public SchedStrategy {
 public:
  Arbitrary(const DependenceGraph& graph, std::vector<ValueId> live_below, Direction direction)
      : graph_(graph),
        live_below_(std::move(live_below)),
        top_down_(direction == Direction::TopDown),
        below_(graph.size(), top_down_) {}

  int64_t priority(NodeId /*node*/) override { return random_.below(100); }

  std::optional<NodeId> choose(const ReadyQueue& choices) override {
    const auto& from =
        choices.waiting.empty() || random_.percent(70) ? choices.ready : choices.waiting;
    const NodeId node = from[random_.below(from.size())].node;
    const NodePressure demand = choices.pressure->demand(node);
    EXPECT_EQ(top_down_ ? demand.before : demand.after, count());
    below_[node] = !top_down_;
    EXPECT_EQ(top_down_ ? demand.after : demand.before, count());
    return node;
  }

 private:
  Pressure count() const {
    const Kernel& kernel = graph_.kernel();
    std::set<ValueId> live(live_below_.begin(), live_below_.end());
    for (size_t i = graph_.size(); i-- > 0;) {
      if (!below_[NodeId(i)]) continue;
      const Instruction& inst = kernel[graph_.nodes()[NodeId(i)].front()];
      for_each_def(inst, [&](ValueId value) { live.erase(value); });
      for_each_use(inst, [&](ValueId value) { live.insert(value); });
    }
    Pressure pressure;
    for (const ValueId value : live) ++pressure[kernel[value].file];
    return pressure;
  }

  const DependenceGraph& graph_;
  const std::vector<ValueId> live_below_;
  const bool top_down_;
  IndexVector<NodeId, bool> below_;  // The boundary.
  Random random_{1};
};

TEST(ListDriver, TracksPressureAndStaysLegalWhateverIsChosen) {
  const Target target = test_target();
  GraphOptions fewest_edges;
  fewest_edges.is_barrier = no_barriers;
  for (int seed = 0; seed < 4; ++seed) {
    Kernel kernel = value_or_fail(
        build_builtin(absl::StrCat("random:instructions=16:live=8:memory=40:seed=", seed)));
    if (seed >= 2) reuse_homes(kernel);
    const Liveness liveness = find_liveness(kernel);
    const Direction direction = seed % 2 == 0 ? Direction::TopDown : Direction::BottomUp;
    Order order;
    for (const BlockId block : kernel.blocks.ids()) {
      const DependenceGraph graph = value_or_fail(
          DependenceGraph::build(kernel, target, sched_region(kernel, block), fewest_edges));
      const std::vector<ValueId> below = region_live_out(kernel, liveness, block);
      PressureTracker pressure(kernel, graph.nodes(), below);
      Arbitrary heuristic(graph, below, direction);
      order.push_back(
          block_order(graph, block, list_schedule(graph, heuristic, {direction, &pressure})));
    }
    EXPECT_OK(check_order(kernel, order));
  }
}

TEST(ListDriver, ShowsOneOfManyLikeCandidates) {
  struct Counting : SchedStrategy {
    int64_t priority(NodeId /*node*/) override { return 0; }
    std::optional<NodeId> choose(const ReadyQueue& choices) override {
      most = std::max(most, choices.ready.size() + choices.waiting.size());
      return SchedStrategy::choose(choices);
    }
    size_t most = 0;
  } heuristic;
  std::string text = "%v.x = input\n";
  for (int i = 0; i < 100; ++i) absl::StrAppend(&text, "%v", i, " = iadd %v.x, 1\n");
  const Kernel kernel = parse_kernel(text + "exit");
  const Target target = test_target();
  const DependenceGraph graph =
      value_or_fail(DependenceGraph::build(kernel, target, sched_region(kernel, kEntry)));
  for (const Direction direction : {Direction::TopDown, Direction::BottomUp}) {
    PressureTracker pressure(kernel, graph.nodes(), {});
    const auto nodes = try_list_schedule(graph, heuristic, {direction, &pressure});
    EXPECT_EQ(block_order(graph, kEntry, *nodes), kernel[kEntry].instructions);
    EXPECT_EQ(heuristic.most, 1);
  }
}

TEST(ListScheduler, AHeuristicsMistakesAreNotScored) {
  const Kernel kernel = value_or_fail(build_builtin("random:instructions=20:loops=0"));
  const Target target = test_target();
  const auto order_by = [&](OrderNodes order_nodes) {
    return value_or_fail(order_blocks(kernel, target, GraphOptions(), order_nodes));
  };
  EXPECT_THAT(message(check_order(
                  kernel, order_by([](DependenceGraph&) { return std::vector<NodeId>(); }))),
              testing::HasSubstr("is missing"));
  EXPECT_THROW(order_by([](DependenceGraph& graph) { return std::vector{NodeId(graph.size())}; }),
               std::logic_error);

  struct Stubborn : SchedStrategy {
    int64_t priority(NodeId /*node*/) override { return 0; }
    std::optional<NodeId> choose(const ReadyQueue& /*queue*/) override { return choice; }
    std::optional<NodeId> choice;
  } strategy;
  const auto by_strategy = [&](DependenceGraph& graph) { return list_schedule(graph, strategy); };
  EXPECT_THROW(order_by(by_strategy), std::logic_error);
  strategy.choice = NodeId(0);
  EXPECT_THROW(order_by(by_strategy), std::logic_error);
}

}  // namespace
}  // namespace bench_sched
