// Software pipelining of innermost loops: chooses the loops, and for each the shortest initiation
// interval that the registers allow. docs/modulo-schedule.md has the rules.
#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "ir/analysis/trip_count.h"
#include "ir/finalize.h"
#include "support/math.h"
#include "targets/memory.h"
#include "transforms/passes/modulo/expand.h"
#include "transforms/passes/pass.h"

namespace bench_sched {
namespace modulo {
namespace {

using absl::StrCat;

// A schedule must save this share of an iteration's cycles to be worth its code.
constexpr double kLeastSaving = 0.1;
// Each interval that is tried is longer than the last by one part in so many.
constexpr int kIntervalSteps = 16;
// How many schedules of one loop the allocator may refuse.
constexpr int kMostAllocations = 6;
// The allocator may add one move to a loop for so many of its instructions.
constexpr int kInstructionsPerMove = 32;
// The instructions that may be analysed and allocated for all loops together.
constexpr size_t kWorkBudget = 2'000'000;

struct Bounds {
  int resources = 0;
  int recurrences = 0;
  int in_order = 0;

  int least() const { return std::max(resources, recurrences); }
  int most() const { return static_cast<int>(in_order * (1 - kLeastSaving)); }
  std::string text() const {
    return StrCat("the bounds are ", resources, " from resources and ", recurrences,
                  " from recurrences");
  }
};

// How busy `waves` waves keep a resource that they hold for `busy` cycles together, in an iteration
// that takes a lone wave `alone` cycles. This is mean value analysis of a closed queue: few waves
// leave gaps even if their work would fill the time.
double busy_share(int waves, int busy, int alone) {
  const double service = double(busy) / std::max(waves, 1);
  const double away = std::max(0.0, alone - service);
  double queued = 0;
  double share = 0;
  for (int count = 1; count <= waves; ++count) {
    const double stay = service * (1 + queued);
    queued = count * stay / (away + stay);
    share = count * service / (away + stay);
  }
  return share;
}

// What the allocator makes of a kernel.
struct RegisterUse {
  int registers = 0;  // vector_footprint().
  int uniform_registers = 0;
  int64_t spills = 0;
  // The moves, spills and fills in each innermost loop, by the origins of its branches.
  absl::flat_hash_map<uint32_t, int> overhead;
};

RegisterUse use_of(const Program& program, const Target& target) {
  const Kernel& code = program.code;
  RegisterUse use{vector_footprint(target, program.registers), program.registers[RegFile::Uniform],
                  std::ranges::count(code.instructions, Opcode::Spill, &Instruction::opcode)};
  const Cfg cfg(code);
  IndexVector<LoopId, int> overhead(cfg.loops().size());
  for (const BlockId block : cfg.order()) {
    if (cfg.depth(block) == 0) continue;
    for (const InstId id : code[block].instructions) {
      const Opcode opcode = code[id].opcode;
      if (opcode == Opcode::Mov || opcode == Opcode::Copy || opcode == Opcode::Spill ||
          opcode == Opcode::Fill) {
        overhead[cfg.loop_of(block)] += machine_instructions(code, code[id]);
      }
    }
  }
  // A prologue comes before its loop, whose figure therefore stands.
  for (const BlockId block : cfg.order()) {
    if (cfg.depth(block) > 0 && code[block].successors.size() > 1)
      use.overhead[code.terminator(block)->origin] = overhead[cfg.loop_of(block)];
  }
  return use;
}

class Pipeliner {
 public:
  Pipeliner(Kernel& kernel, const PassContext& context, const Options& options)
      : kernel_(kernel), context_(context), target_(context.target), options_(options) {}

  std::vector<PassNote> run() {
    std::vector<PassNote> notes;
    std::vector<std::pair<size_t, uint32_t>> exits;  // A loop's note, and its exit's origin.
    const Cfg cfg(kernel_);
    for (const LoopId loop : cfg.loops().ids()) {
      const LoopId next(loop.index + 1);
      if (cfg.loops().has(next) && cfg.loops()[next].parent == loop) continue;
      PassNote& note = notes.emplace_back();
      if (const Instruction* first = first_with_line(kernel_, cfg, loop)) {
        note.line = first->line;
        note.source_line = first->source_line;
      }
      const absl::StatusOr<BlockId> exiting = find_exiting_block(kernel_, cfg, loop);
      if (exiting.ok()) {
        exits.emplace_back(notes.size() - 1, kernel_.terminator(*exiting)->origin);
      } else {
        note.text = declined(exiting.status());
      }
    }
    // Blocks get new numbers with each change, so a loop is known by its exit.
    for (const auto& [index, origin] : exits) {
      const absl::StatusOr<std::string> done = pipeline(origin);
      notes[index].changed = done.ok();
      notes[index].text = done.ok() ? *done : declined(done.status());
    }
    std::ranges::stable_sort(notes, {}, &PassNote::line);
    if (notes.empty()) notes.push_back({false, "the kernel has no loop"});
    return notes;
  }

 private:
  static std::string declined(const absl::Status& why) {
    return StrCat("left a loop alone: ", why.message());
  }

  absl::StatusOr<BlockId> find_branch(uint32_t origin) const {
    BlockId found;
    for (const BlockId block : kernel_.blocks.ids()) {
      if (kernel_[block].successors.size() < 2 || kernel_.terminator(block)->origin != origin)
        continue;
      if (found.valid()) return error("it has been unrolled or pipelined already");
      found = block;
    }
    return found;
  }

  absl::Status spend_work() {
    work_ += kernel_.instructions.size();
    return work_ <= kWorkBudget ? absl::OkStatus() : error("the kernel has too many loops");
  }

  Footprint footprint(int registers, int uniform_registers) const {
    Footprint group = context_.group;
    group.registers = registers;
    group.uniform_registers = uniform_registers;
    return group;
  }

  int groups_with(const RegisterUse& use) const {
    return occupancy(target_, footprint(use.registers, use.uniform_registers)).groups;
  }

  // The input's own needs say how many registers cost no waves.
  absl::Status find_register_limit() {
    if (limit_ > 0) return absl::OkStatus();
    const absl::StatusOr<Program> program = context_.allocate(kernel_);
    if (!program.ok()) return error("the kernel cannot be allocated");
    input_ = use_of(*program, target_);
    limit_ = input_.registers;
    while (limit_ < context_.register_cap && keeps_waves({limit_ + 1, input_.uniform_registers}))
      ++limit_;
    return absl::OkStatus();
  }

  bool keeps_waves(const RegisterUse& use) const {
    return options_["keep_occupancy"] == 0 || groups_with(use) >= groups_with(input_);
  }

  // The registers of each file that are left for the results of the loop's own instructions.
  PerFile<int> find_room(const KernelFacts& facts, LoopId loop) const {
    PerFile<int> room;
    for (const RegFile file : all_of_enum<RegFile>()) {
      // Where the target lacks a file, only the allocator knows what its values cost.
      const int capacity = target_.files[file].capacity;
      room[file] = capacity > 0 ? capacity : limit_;
    }
    room[RegFile::Vector] = limit_ - target_.files[RegFile::Vector].reserved;
    const Liveness liveness = find_liveness(kernel_);
    for (const ValueId value : liveness.live_in[facts.cfg.loops()[loop].header])
      --room[kernel_[value].file];
    return room;
  }

  // The schedule with the shortest interval that fits the room.
  absl::StatusOr<ModuloSchedule> find_schedule(const LoopGraph& graph, const Bounds& bounds,
                                               int most_stages, const PerFile<int>& room) const {
    bool lacks_registers = false;
    for (int interval = bounds.least(); interval <= bounds.most();
         interval += 1 + interval / kIntervalSteps) {
      for (const Pacing pacing : {Pacing::Burst, Pacing::Spread}) {
        std::optional<ModuloSchedule> schedule = schedule_at(graph, interval, most_stages, pacing);
        if (!schedule) continue;
        if (!std::ranges::equal(schedule->live, room, std::less_equal())) {
          lacks_registers = true;
        } else if (schedule->overlaps) {
          return *std::move(schedule);
        } else if (lacks_registers) {
          return error(lack_of_registers());
        } else {
          return error("a new order within an iteration is enough to reach ", interval, " cycles");
        }
      }
    }
    if (lacks_registers) return error(lack_of_registers());
    return error("no schedule in ", pluralize(most_stages, "stage"), " saves a tenth");
  }

  std::string lack_of_registers() const {
    return StrCat("overlapping iterations need more than ", limit_, " registers, which ",
                  limit_ >= context_.register_cap ? "is the cap" : "would cost waves",
                  ", or too many predicates");
  }

  // The cycles for which an iteration of every wave holds L1. Scattered accesses take many, and
  // more of them in flight would only push each other out of the caches.
  int l1_bound(const LoopBody& body, int waves) {
    if (!access_bytes_) access_bytes_ = context_.access_bytes();
    double bytes = 0;
    for (const Instruction& inst : body.code) {
      const auto found = access_bytes_->find(inst.origin);
      if (!inst.accesses.empty() && found != access_bytes_->end()) bytes += found->second;
    }
    return static_cast<int>(bytes * waves / target_.memory->l1.bytes_per_cycle);
  }

  // The input pays nothing for the side of a branch that its waves mostly skip, though the
  // pipelined loop will.
  LoopGraph as_executed(LoopGraph graph, const LoopBody& body) {
    if (body.flattened == 0) return graph;
    if (!counts_) counts_ = context_.execution_counts();
    const double trips = (*counts_)[kernel_.terminator(body.exiting)->origin];
    for (size_t i = 0; i < body.code.size(); ++i) {
      const auto count = counts_->find(body.code[i].origin);
      if (count == counts_->end() || 2 * count->second >= trips) continue;
      LoopNode& skipped = graph.nodes[i];
      for (const Dependence& edge : skipped.out)
        std::erase_if(graph.nodes[edge.to].in, [&](const Dependence& in) { return in.from == i; });
      skipped = {};
    }
    return graph;
  }

  // Returns what it did, or an error that gives the reason to decline.
  absl::StatusOr<std::string> pipeline(uint32_t exit_origin) {
    RETURN_IF_ERROR(spend_work());
    ASSIGN_OR_RETURN(const BlockId exiting, find_branch(exit_origin));
    const KernelFacts facts(kernel_);
    const LoopId loop = facts.cfg.loop_of(exiting);
    Kernel draft = kernel_;
    ASSIGN_OR_RETURN(const LoopBody body, straighten(draft, facts, loop, context_.kept_branches,
                                                     options_["max_conditional"]));
    if (const int64_t most = options_["max_instructions"]; std::ssize(body.code) > most)
      return error("it has ", body.code.size(), " instructions, more than max_instructions, ",
                   most);
    int most_stages = static_cast<int>(options_["max_stages"]);
    if (const std::optional<TripCount> count = TripCounter(kernel_, facts.cfg).bound(loop)) {
      if (count->trips() < 2) return error("it never repeats");
      most_stages = static_cast<int>(std::min<uint64_t>(most_stages, count->trips()));
    }
    // A test at the top takes a stage of its own.
    if (body.before_test < body.code.size()) most_stages = std::min(most_stages + 1, kMaxStages);

    const int64_t latency = options_["latency"];
    const LoopGraph graph =
        build_graph(draft, facts, body, target_,
                    latency > 0 ? static_cast<int>(latency) : target_.memory->dram.latency);
    const Bounds bounds{resource_bound(graph), recurrence_bound(graph),
                        interval_in_order(as_executed(graph, body), body.before_test)};
    absl::StatusOr<std::string> done = overlap(draft, facts, body, graph, bounds, most_stages);
    if (done.ok()) return done;
    return error(done.status().message(), "; an iteration takes ", bounds.in_order, " cycles, and ",
                 bounds.text());
  }

  absl::StatusOr<std::string> overlap(const Kernel& draft, const KernelFacts& facts,
                                      const LoopBody& body, const LoopGraph& graph,
                                      const Bounds& bounds, int most_stages) {
    if (bounds.least() > bounds.most()) return error("it is within a tenth of a bound");
    RETURN_IF_ERROR(find_register_limit());
    const Occupancy fit = occupancy(target_, footprint(input_.registers, input_.uniform_registers));
    const auto waves = static_cast<int>(std::min<int64_t>(
        fit.waves, context_.groups_per_core * ceil_div(context_.group.threads, target_.wave_size)));
    const int busy = std::max(shared_resource_bound(graph, target_, waves), l1_bound(body, waves));
    if (options_["force"] == 0 &&
        busy_share(ceil_div(waves, target_.simds), busy, bounds.in_order) > 1 - kLeastSaving)
      return error("the ", waves, " waves of a core hide its latencies already");

    PerFile<int> room = find_room(facts, body.loop);
    for (int attempt = 0; attempt < kMostAllocations; ++attempt) {
      ASSIGN_OR_RETURN(const ModuloSchedule schedule,
                       find_schedule(graph, bounds, most_stages, room));
      // Half of each limit is left for phis, edges and what the target lacks.
      const size_t trips = size_t{1} * schedule.stages * schedule.stages + schedule.copies;
      if (2 * (draft.instructions.size() + trips * body.code.size()) > kMaxInstructions ||
          2 * (draft.blocks.size() + trips) > kMaxBlocks) {
        return error("the kernel would grow too large");
      }
      RETURN_IF_ERROR(spend_work());
      Kernel expanded = value_or_fail(finalize(expand_loop(draft, facts, body, schedule)));
      const absl::StatusOr<Program> program = context_.allocate(expanded);
      RegisterUse use = program.ok() ? use_of(*program, target_) : RegisterUse();
      // Where registers are tight the allocator moves values, and may thus wait for their loads.
      const uint32_t exit = kernel_.terminator(body.exiting)->origin;
      const int64_t moves = int64_t{schedule.copies} * input_.overhead[exit] +
                            schedule.copies * std::ssize(body.code) / kInstructionsPerMove;
      if (program.ok() && use.spills <= input_.spills && keeps_waves(use) &&
          use.overhead[exit] <= moves) {
        kernel_ = std::move(expanded);
        return describe(body, schedule, bounds);
      }
      // Alignment and copies take registers that the schedule does not count.
      const int excess = use.registers - limit_;
      room[RegFile::Vector] = schedule.live[RegFile::Vector] - std::max(excess, attempt + 1);
    }
    return error(lack_of_registers());
  }

  static std::string describe(const LoopBody& body, const ModuloSchedule& schedule,
                              const Bounds& bounds) {
    return StrCat("pipelined a loop of ", pluralize(std::ssize(body.code), "instruction"),
                  ": an interval of ", schedule.interval, " cycles, down from ", bounds.in_order,
                  "; ", bounds.text(), "; ", schedule.stages, " stages",
                  schedule.copies == 1 ? "" : StrCat(", unrolled ", schedule.copies, " times"),
                  body.flattened == 0
                      ? ""
                      : StrCat(", with guards for ", pluralize(body.flattened, "branch", "es")));
  }

  Kernel& kernel_;
  const PassContext& context_;
  const Target& target_;
  const Options& options_;
  RegisterUse input_;
  std::optional<AccessBytes> access_bytes_;
  std::optional<ExecutionCounts> counts_;
  int limit_ = 0;  // On vector_footprint(). 0 until a loop needs it.
  size_t work_ = 0;
};

absl::StatusOr<std::vector<PassNote>> run(Kernel& kernel, const PassContext& context,
                                          const Options& options) {
  if (context.finished) {
    return std::vector<PassNote>{
        {false, "it cannot change finished code, such as SASS or AMD's assembly"}};
  }
  return catch_failure([&] { return Pipeliner(kernel, context, options).run(); });
}

}  // namespace
}  // namespace modulo

Pass modulo_schedule_pass() {
  return {
      "modulo-schedule",
      "overlaps the iterations of inner loops, so that a wave waits less for its loads",
      {{"max_stages", 3, 2, modulo::kMaxStages, "the most iterations in flight"},
       {"latency", 0, 0, 2'000, "the cycles planned for a load from memory; 0 takes DRAM's"},
       {"max_instructions", 400, 1, 1'000, "the longest loop to pipeline"},
       {"max_conditional", 32, 0, 1'000, "the most instructions that a loop's branches may skip"},
       {"keep_occupancy", 1, 0, 1, "take no registers that cost waves"},
       {"force", 0, 0, 1, "also pipeline loops whose latencies other waves hide"}},
      modulo::run};
}

}  // namespace bench_sched
