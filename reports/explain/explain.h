// Why a kernel runs as it does, and why two runs differ. docs/explain.md describes the reports.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/explain/loops.h"
#include "reports/explain/memory.h"
#include "reports/explain/timeline.h"
#include "reports/results/result.h"
#include "targets/occupancy.h"

namespace bench_sched {

struct Cause {
  std::string key;  // docs/explain.md lists them.
  std::string text;
};

struct Explanation {
  // A run with more waves than the program allows.
  struct Step {
    Footprint footprint;
    int waves = 0;
    int64_t cycles = 0;
  };
  struct Resource {
    std::string name;
    double busy = 0;  // As a share of the cycles.
  };
  struct LiveValues {
    Site writer;
    int words = 0;
  };
  struct Cost {
    Site site;
    double share = 0;  // Of all waves' cycles.
    double cycles_per_issue = 0;
    std::string stall;   // The cause of its longest stall.
    std::string detail;  // The unit that was busy, if one was.
    std::optional<Site> awaited;
  };
  // The waits of all the instructions that one line of the source became.
  struct SourceCost {
    std::string source;
    double share = 0;
    std::string stall;  // The main one.
  };
  // One thing that a pass did, or its reason to leave one alone.
  struct Note {
    Site site;  // Its name is the pass's.
    bool changed = false;
    std::string text;
  };
  // The spill code of one block, in registers.
  struct Spills {
    Site first;
    int stores = 0;
    int loads = 0;
    double trips = 0;

    double executed() const { return trips * (stores + loads); }
  };

  Result result;
  Cause cause;
  Footprint footprint;
  std::string cap_source;
  std::string advice;  // What may help against the cause; often empty.
  std::vector<Note> notes;
  std::vector<Site> fallbacks;      // In the input's order.
  std::vector<std::string> search;  // The search's starting point, then each move that it kept.
  std::optional<int64_t> cycles_without_passes;
  std::optional<Step> next_step;
  std::optional<Step> last_step;  // Only if it differs from `next_step`.
  std::optional<int64_t> cycles_without_spills;
  Site peak;
  double peak_trips = 0;
  Timeline timeline;
  MemoryFacts memory;
  // In each of these the largest comes first.
  std::vector<LoopFacts> loops;  // Only the hot ones.
  std::vector<Resource> resources;
  std::vector<LiveValues> live;  // At the peak.
  std::vector<Cost> costs;
  std::vector<SourceCost> source_costs;
  std::vector<Spills> spills;
};

// Pairs hold A's figure, then B's.
struct Difference {
  struct Part {
    Cause cause;
    int64_t cycles = 0;
    std::string evidence;
    std::string kind;  // occupancy, spills, memory, allocation, hints, order, code or machine.
    bool tie = false;  // It is within the errors of the two runs.
  };
  // Instructions that the slower run has elsewhere.
  struct Shift {
    // Alike: of one class and block, and moved in one direction.
    enum class Way : uint8_t { Alike, Assorted, BetweenBlocks };

    Site site;                         // Of one of them.
    std::vector<InstId> instructions;  // In the slower run.
    int places = 0;                    // How much later it has them, in the mean.
    Way way = Way::Alike;
  };
  // What was undone in one experiment. Several shifts gain only together.
  struct Undone {
    std::vector<Shift> shifts;
    int64_t cycles = 0;
    bool tie = false;
    std::string effect;  // Of undoing it.
  };
  // All its cycles sum to B's less A's.
  struct Undoing {
    int slower = 0;                        // 0 for A.
    std::vector<Undone> moves;             // Each was undone on top of those before it.
    int64_t other_moves = 0;               // The rest of those within blocks.
    std::optional<Undone> between_blocks;  // All of those, on top of the others.
    int64_t other_causes = 0;              // What is left then, but goes with the parts' causes.
    int64_t unexplained = 0;               // What is left without the moves and those causes.
    int experiments = 0;
  };
  struct Move {
    Site site;
    int position[2] = {};    // In its block, from 1.
    int distance[2] = {};    // Instructions to its first use, or to the block's end.
    double awaited[2] = {};  // The share of all waves' cycles that went to waiting for it.
  };

  std::string labels[2];
  // They sum to B's cycles less A's. The first goes furthest in that direction.
  std::vector<Part> parts;
  std::optional<Undoing> undoing;  // Unless the runs tie, or have one order.
  // Indices into each run's Explanation::loops, or -1 where the loop is not among them.
  std::vector<std::array<int, 2>> loops;
  int64_t changed_block = 0;  // Of the shared instructions, those that are in another block.
  int64_t shared_instructions = 0;
  int64_t own_instructions[2] = {};
  int64_t moved = 0;        // The fewest that must move to turn one order into the other.
  std::vector<Move> moves;  // Those that bear most on the first part come first.
  // If one side is allocated code that we reallocated, the result of the unchanged code.
  std::optional<Result> vendor_result;
  bool on_all_cores = false;  // So the runs' errors cannot be made smaller.
};

// Text takes about a screen. CSV and JSON have a row for each fact, and longer lists.
std::string render(const Explanation& explanation, Format format);
std::string render(const Explanation& a, const Explanation& b, const Difference& difference,
                   Format format);

// The stall, and what was awaited: "memory: ld.global (line 7)".
std::string wait_text(const Explanation::Cost& cost);

// 12.3%.
std::string share_text(double share);

}  // namespace bench_sched
