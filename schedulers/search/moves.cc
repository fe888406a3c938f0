#include "schedulers/search/moves.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "schedulers/dag/list_scheduler.h"
#include "schedulers/dag/reorder.h"
#include "schedulers/search/block_moves.h"
#include "schedulers/search/draws.h"
#include "targets/occupancy.h"

namespace bench_sched {
namespace {

std::string name_of(const RegionSchedule& region, NodeId node) {
  const Instruction& inst = region.graph.kernel()[region.graph.nodes()[node].front()];
  const std::string name = inst.spelling.empty() ? info(inst.opcode).name : inst.spelling;
  return inst.line > 0 ? absl::StrCat(name, " (line ", inst.line, ")") : name;
}

std::string name_of(const RegionSchedule& region) {
  return absl::StrCat("the block from ", name_of(region, NodeId(0)));
}

std::string shift_by(RegionSchedule& region, size_t from, size_t distance, bool up) {
  const size_t to =
      up ? from - std::min(from, distance) : std::min(from + distance, region.order.size() - 1);
  const NodeId node = region.order[from];
  shift(region, from, to);
  return absl::StrCat("moved ", name_of(region, node), up ? " up" : " down");
}

}  // namespace

MoveGenerator::MoveGenerator(const SchedProblem& problem, std::vector<RegionSchedule> regions,
                             const std::vector<SeedSchedule>& seeds, uint64_t seed)
    : problem_(problem),
      budget_(problem),
      crosses_blocks_(problem.kernel.blocks.size() > 1 &&
                      !std::ranges::all_of(problem.kernel.values,
                                           [](const Value& value) {
                                             return value.constraint.kind ==
                                                    RegConstraint::Kind::Register;
                                           })),
      regions_(std::move(regions)),
      seeds_(seeds),
      random_(seed) {
  index_nodes();
}

// Makes the regions those of the kernel after `moves`.
bool MoveGenerator::adopt(const std::vector<CodeMove>& moves) {
  if (moves == moves_) return !regions_.empty();
  moves_ = moves;
  moved_ = with_moves(problem_.kernel, moves);
  auto found = find_regions(moved_problem(), {.is_barrier = no_barriers});
  regions_ = found.ok() ? *std::move(found) : std::vector<RegionSchedule>();
  index_nodes();
  return !regions_.empty();
}

void MoveGenerator::index_nodes() {
  node_of_.assign(moved_problem().kernel.instructions.size(), {});
  for (RegionSchedule& region : regions_) {
    for (const NodeId node : region.graph.nodes().ids()) {
      for (const InstId id : region.graph.nodes()[node]) node_of_[id] = {&region, node};
    }
  }
}

Move MoveGenerator::propose(const Schedule& from, const ScheduleCost& score, Aim aim) {
  from_ = &from;
  score_ = &score;
  aim_ = aim;
  if (!adopt(from.moves)) return {};
  if (crosses_blocks_ && random_.percent(aim == Aim::Registers ? 40 : 20)) return cross_blocks();
  const uint32_t roll = random_.below(100);
  if (aim == Aim::Registers) {
    if (roll < 20) return in_region(&MoveGenerator::copy_from_seed);
    return in_region(roll < 85 ? &MoveGenerator::reduce_pressure : &MoveGenerator::move_one_node);
  }
  if (roll < 15) return in_region(&MoveGenerator::copy_from_seed);
  if (roll < 35) return in_region(&MoveGenerator::hide_latency);
  if (roll < 40) return in_region(&MoveGenerator::reduce_pressure);
  if (roll < 50) return in_region(&MoveGenerator::move_one_node);
  if (roll < 60) return hide_latency_everywhere();
  if (roll < 70) return change_cap();
  return shorten_wait();
}

// Draws a region, weighted by its stalls, its spill code or its pressure, as the aim requires.
RegionSchedule* MoveGenerator::draw_region() {
  std::vector<int64_t> weights(regions_.size());
  for (const StallSite& stall : score_->stall_sites) {
    if (const RegionSchedule* region = node_of_[stall.waiter].first) {
      weights[region - regions_.data()] += stall.cycles;
    }
  }
  const int64_t waited = std::accumulate(weights.begin(), weights.end(), int64_t{0});
  double work = 0;
  const auto work_of = [&](const RegionSchedule& region) {
    return problem_.oracle->visits()[region.block] * double(region.order.size());
  };
  for (const RegionSchedule& region : regions_) work += work_of(region);
  for (size_t i = 0; i < regions_.size(); ++i) {
    RegionSchedule& region = regions_[i];
    if (aim_ == Aim::Cycles) {
      // A sample of a long wave does not reach its later blocks.
      weights[i] += std::llround(double(waited + 1) * work_of(region) / std::max(work, 1.0));
    } else if (score_->spills > 0) {
      weights[i] = score_->spill_code[region.block];
    } else {
      read(region, from_->order);
      constexpr int kNearThePeak = 8;
      weights[i] = std::max(0, lane_registers(region.peak()) + kNearThePeak - score_->registers);
    }
    if (region.order.size() < 2) weights[i] = 0;
  }
  const std::optional<size_t> index = draw(random_, std::move(weights));
  if (!index) return nullptr;
  read(regions_[*index], from_->order);
  return &regions_[*index];
}

void MoveGenerator::read(RegionSchedule& region, const Order& order) const {
  region.order.clear();
  for (const InstId id : order[region.block]) {
    const auto [owner, node] = node_of_[id];
    if (owner != nullptr && region.graph.nodes()[node].front() == id) region.order.push_back(node);
  }
}

// Draws options that keep the occupancy which `registers` registers give.
BoundedListOptions MoveGenerator::draw_options(int registers) {
  Pressure used;
  used[RegFile::Vector] = registers - problem_.target.files[RegFile::Vector].reserved;
  BoundedListOptions rules = {.limits = budget_.limits(budget_.waves(used), {}),
                              .reach = one_of(random_, {8, 32, 128, 512}),
                              .reserve = one_of(random_, {0, 4, 12}),
                              .patience = one_of(random_, {0, 0, 2, 8}),
                              .horizon = one_of(random_, {0, 0, 8, 32}),
                              .by_height = random_.percent(50)};
  rules.limits[RegFile::Vector] -= one_of(random_, {0, 1, 2, 4, 8});
  return rules;
}

// Draws a register cap at an occupancy cliff near the current register count.
int MoveGenerator::draw_cap() {
  std::vector<int> steps;
  for (int cap = 0; cap < problem_.register_cap;) {
    cap = std::clamp(register_cliff(problem_.target, cap + 1), cap + 1, problem_.register_cap);
    steps.push_back(cap);
  }
  const auto present = std::ranges::lower_bound(steps, score_->registers) - steps.begin();
  const int64_t step = present + one_of(random_, {-3, -2, -1, -1, 0, 1, 1, 2});
  return steps[std::clamp<int64_t>(step, 0, std::ssize(steps) - 1)];
}

std::string MoveGenerator::copy_from_seed(RegionSchedule& region) {
  const SeedSchedule& start = seeds_[random_.below(seeds_.size())];
  region.order = nearest_order(region.graph, start.schedule.order[region.block]);
  return absl::StrCat("took ", name_of(region), " from ", start.scheduler.key());
}

std::string MoveGenerator::hide_latency(RegionSchedule& region) {
  if (random_.percent(50)) copy_from_seed(region);
  if (random_.percent(40)) reduce_pressure(region);
  schedule_bounded(region, draw_options(score_->registers));
  return absl::StrCat("hid latency in ", name_of(region));
}

std::string MoveGenerator::reduce_pressure(RegionSchedule& region) {
  if (aim_ == Aim::Registers && random_.percent(30)) copy_from_seed(region);
  const bool chains = random_.percent(aim_ == Aim::Registers ? 60 : 25);
  if (chains) {
    const int length = one_of(random_, {2, 3, 4, 8, 16, 1024});
    gather_chains(region, length, one_of(random_, {0, 1, 2, 4, 8, 32}));
  }
  if (!chains || random_.percent(50)) {
    const Direction direction = random_.percent(70) ? Direction::BottomUp : Direction::TopDown;
    relieve_pressure(region, direction, random_.between(0, 1));
  }
  return absl::StrCat(chains ? "gathered the chains of " : "shortened lives in ", name_of(region));
}

std::string MoveGenerator::move_one_node(RegionSchedule& region) {
  const size_t from = random_.below(region.order.size());
  const size_t distance = draw_distance(random_, region.order.size());
  return shift_by(region, from, distance, random_.percent(50));
}

Move MoveGenerator::in_region(std::string (MoveGenerator::*edit)(RegionSchedule&)) {
  RegionSchedule* region = draw_region();
  if (region == nullptr) return {};
  std::vector<NodeId> order = region->order;
  Move move = changed((this->*edit)(*region));
  // An edit often helps one part of a long block and hurts another, so sometimes keep only a part.
  constexpr size_t kLongBlock = 32;
  if (edit != &MoveGenerator::move_one_node && order.size() >= kLongBlock && random_.percent(60)) {
    const size_t length = order.size() / one_of(random_, {2, 3, 4, 8});
    const size_t middle = random_.below(order.size());
    const IndexVector<NodeId, size_t> edited = positions_in(region->order);
    std::ranges::sort(order.begin() + (middle - std::min(middle, length / 2)),
                      order.begin() + std::min(middle + length / 2, order.size()), {},
                      [&](NodeId node) { return edited[node]; });
    region->order = std::move(order);
    absl::StrAppend(&move.text, ", in part");
  }
  move.schedule.order[region->block] = block_order(region->graph, region->block, region->order);
  return move;
}

// Draws a stall, and moves its producer up or its consumer down.
Move MoveGenerator::shorten_wait() {
  const StallSite* stall = draw_stall(random_, score_->stall_sites);
  if (stall == nullptr) return {};
  const bool up = stall->awaited.valid() && random_.percent(50);
  const auto [region, node] = node_of_[up ? stall->awaited : stall->waiter];
  if (region == nullptr) return {};
  read(*region, from_->order);
  const size_t distance = draw_distance(random_, region->order.size());
  Move move = changed(shift_by(*region, positions_in(region->order)[node], distance, up));
  move.schedule.order[region->block] = block_order(region->graph, region->block, region->order);
  return move;
}

// Reschedules every block under a new cap, since occupancy changes only if all blocks fit.
Move MoveGenerator::hide_latency_everywhere() {
  const int cap = draw_cap();
  const BoundedListOptions rules = draw_options(cap);
  const Order& base =
      random_.percent(50) ? from_->order : seeds_[random_.below(seeds_.size())].schedule.order;
  const int gain = random_.between(0, 1);
  for (RegionSchedule& region : regions_) {
    region.order = nearest_order(region.graph, base[region.block]);
    if (budget_.excess(region.peak(), rules.limits) > 0)
      relieve_pressure(region, Direction::BottomUp, gain);
    schedule_bounded(region, rules);
  }
  return {
      {.order = order_of(moved_problem().kernel, regions_), .register_cap = cap, .moves = moves_},
      absl::StrCat("hid latency in every block, under a cap of ", cap)};
}

Move MoveGenerator::change_cap() {
  const int cap = draw_cap();
  if (cap < score_->registers && random_.percent(40)) {
    return {{.order = from_->order, .register_cap = cap, .moves = moves_},
            absl::StrCat("lowered the cap to ", cap)};
  }
  const SeedSchedule& start = seeds_[random_.below(seeds_.size())];
  SchedProblem capped = moved_problem();  // Without the oracle, which is bound to the original cap.
  capped.register_cap = cap;
  absl::StatusOr<Schedule> schedule = start.scheduler.run(capped);
  if (!schedule.ok()) return {};
  schedule->moves.insert(schedule->moves.begin(), moves_.begin(), moves_.end());
  return {{.order = std::move(schedule->order),
           .register_cap = cap,
           .moves = std::move(schedule->moves)},
          absl::StrCat("ran ", start.scheduler.key(), " under a cap of ", cap)};
}

Move MoveGenerator::cross_blocks() {
  CodeMover mover(problem_.kernel, moves_);
  const int reserved = problem_.target.files[RegFile::Vector].reserved;
  const uint32_t roll = random_.below(100);
  const RegionSchedule* region = draw_region();
  if (region == nullptr) return {};
  const char* purpose = " to free registers";
  if (aim_ == Aim::Registers) {
    const int room = score_->spills > 0 ? problem_.register_cap : score_->registers - 1;
    draw_relief(mover, roll < 60 ? region->block : BlockId(),
                room - reserved - one_of(random_, {0, 2, 4, 8}), random_);
  } else if (roll < 25) {
    draw_relief(mover, {}, std::min(draw_cap(), score_->registers - 1) - reserved, random_);
  } else if (roll < 50) {
    purpose = " to run less often";
    draw_rarer_blocks(mover, region->block, problem_.oracle->visits(), random_);
  } else if (const StallSite* stall = draw_stall(random_, score_->stall_sites)) {
    purpose = " to hide a latency";
    draw_longer_wait(mover, *stall, random_);
  }
  if (mover.moves().size() == moves_.size()) return {};
  absl::StatusOr<Schedule> schedule =
      carry_over(*from_, moved_problem().kernel, mover, problem_.target);
  if (!schedule.ok()) return {};
  return {*std::move(schedule),
          describe_moves(problem_.kernel, mover.moves(), moves_.size()) + purpose};
}

}  // namespace bench_sched
