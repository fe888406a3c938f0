// The listing of the page for one kernel: each instruction with its waits, registers and source.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "bench/explain/page.h"
#include "codegen/regalloc/live_ranges.h"
#include "ir/text/control.h"
#include "ir/text/text.h"
#include "support/file.h"
#include "support/hash.h"
#include "transforms/lowering/legalize.h"

namespace bench_sched {
namespace {

constexpr int kSourceContext = 2;  // Lines around each that has instructions.
constexpr size_t kLongestQuotedLine = 400;

// The input names these files, and the page may be published. So it quotes only source code.
constexpr string_view kQuotedExtensions[] = {
    ".c",    ".cc",   ".cl",   ".comp", ".cpp", ".cu",    ".cuh",  ".cxx",  ".f",    ".f90",
    ".frag", ".geom", ".glsl", ".h",    ".hh",  ".hip",   ".hlsl", ".hpp",  ".hxx",  ".inc",
    ".inl",  ".jl",   ".mlir", ".py",   ".rs",  ".slang", ".tesc", ".tese", ".vert", ".wgsl"};

// Empty unless it is a file of text. A pipe could be read only once, or never.
std::vector<std::string> lines_of_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  const absl::StatusOr<std::string> text = read_text_file(path);
  if (!text.ok()) return {};
  return absl::StrSplit(*text, '\n');
}

// The file is where the input says, or else beside the input.
std::vector<std::string> read_source(const std::filesystem::path& name,
                                     const std::filesystem::path& input) {
  if (std::ranges::count(kQuotedExtensions, absl::AsciiStrToLower(name.extension().string())) == 0)
    return {};
  for (const std::filesystem::path& path :
       {input.parent_path() / name, name, input.parent_path() / name.filename()}) {
    std::vector<std::string> lines = lines_of_file(path);
    if (!lines.empty()) return lines;
  }
  return {};
}

bool has_source(const Kernel& code, const Instruction& inst) {
  return inst.source_line.line > 0 && inst.source_line.file < code.source_files.size();
}

nlohmann::json source_files(const Kernel& code, const PageListing& listing,
                            const std::filesystem::path& input) {
  std::vector<std::set<int64_t>> used(code.source_files.size());
  for (const InstId id : listing.lines()) {
    if (has_source(code, code[id]))
      used[code[id].source_line.file].insert(code[id].source_line.line);
  }
  nlohmann::json files = nlohmann::json::array();
  for (size_t i = 0; i < used.size(); ++i) {
    std::vector<std::string> text;
    if (!used[i].empty()) text = read_source(code.source_files[i], input);
    nlohmann::json lines = nlohmann::json::object();
    for (const int64_t line : used[i]) {
      const int64_t last = std::min<int64_t>(line + kSourceContext, std::ssize(text));
      for (int64_t near = std::max<int64_t>(line - kSourceContext, 1); near <= last; ++near)
        lines[absl::StrCat(near)] = text[near - 1].substr(0, kLongestQuotedLine);
    }
    files.push_back({{"name", code.source_files[i]},
                     {"hash", absl::StrCat(absl::Hex(stable_hash(absl::StrJoin(text, "\n"))))},
                     {"lines", std::move(lines)}});
  }
  return files;
}

// The most registers that are live at each instruction, counted as the `registers` column is.
IndexVector<InstId, int> live_registers(const Program& program, const Cfg& cfg,
                                        const Target& target) {
  // Only the registers count, so one value stands for each.
  Kernel code = program.code;
  std::map<std::pair<RegFile, uint32_t>, ValueId> holders;
  const auto to_holder = [&](ValueId& value) {
    value =
        holders.try_emplace({code[value].file, code[value].constraint.unit}, value).first->second;
  };
  for (const Block& block : code.blocks) {
    for (const InstId id : block.instructions) {
      for_each_use(code[id], to_holder);
      for_each_def(code[id], to_holder);
    }
  }
  const codegen::LiveRanges ranges(code, cfg);
  std::vector<PerFile<int>> changes(ranges.size() + 1);
  for (const auto& [where, value] : holders) {
    for (const auto [begin, end] : ranges[value].segments()) {
      ++changes[begin][where.first];
      --changes[end][where.first];
    }
  }
  std::vector<int> at_point;
  PerFile<int> live;
  live[RegFile::Vector] = target.files[RegFile::Vector].reserved;
  for (const PerFile<int>& change : changes) {
    for (const RegFile file : {RegFile::Vector, RegFile::Accumulator}) live[file] += change[file];
    at_point.push_back(vector_footprint(target, live));
  }
  IndexVector<InstId, int> most(code.instructions.size());
  for (const Block& block : code.blocks) {
    for (const InstId id : block.instructions)
      most[id] = std::max(at_point[ranges.read_point(id)], at_point[ranges.write_point(id)]);
  }
  return most;
}

// Turns "@p0 r1 = load r2 [...]" into the order of an assembler. Machine code keeps its vendor's
// mnemonics, while one statement of other input may have become several instructions.
void describe_text(const Kernel& code, InstId id, bool is_machine_code, nlohmann::json& line) {
  const std::string whole = to_text(code, id);
  string_view rest = whole;
  const auto take_until = [&](string_view separator) {
    const string_view part = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(rest.size(), part.size() + separator.size()));
    return std::string(part);
  };
  const Instruction& inst = code[id];
  if (const size_t notes = rest.find(" ["); notes != string_view::npos) {
    line["notes"] = std::string(rest.substr(notes + 1));
    rest = rest.substr(0, notes);
  }
  if (inst.guarded()) line["guard"] = take_until(" ");
  const std::string results = inst.results.empty() ? "" : take_until(" = ");
  const std::string mnemonic = take_until(" ");
  line["name"] = is_machine_code && !inst.spelling.empty() ? inst.spelling : mnemonic;
  line["operands"] = absl::StrCat(results, results.empty() || rest.empty() ? "" : ", ", rest);
}

// The longest first, as cause, awaited line and cycles. Cause 0 is an issue.
std::vector<int64_t> wait_numbers(const ExplainedRun& run, const PageListing& listing,
                                  const IndexVector<InstId, InstId>& producers, InstId id) {
  std::vector<Wait> waits = run.costs()[id].waits;
  std::ranges::stable_sort(waits, std::greater(), &Wait::cycles);
  std::vector<int64_t> numbers;
  for (const Wait& wait : waits) {
    const int awaited = listing.line_of(awaited_by(run, producers, id, wait));
    numbers.insert(numbers.end(), {static_cast<int>(wait.cause) + 1, awaited, wait.cycles});
  }
  return numbers;
}

// Where each instruction stands in the kernel's text form, which numbers them anew.
IndexVector<InstId, int> text_positions(const Kernel& kernel) {
  IndexVector<InstId, int> positions(kernel.instructions.size(), -1);
  int next = 0;
  for (const Block& block : kernel.blocks) {
    for (const InstId id : block.instructions) positions[id] = next++;
  }
  return positions;
}

}  // namespace

PageListing::PageListing(const Program& program)
    : cfg_(program.code), line_of_(program.code.instructions.size(), -1) {
  const Kernel& code = program.code;
  for (const BlockId block : cfg_.order()) {
    first_lines_.push_back(static_cast<int>(lines_.size()));
    for (const InstId id : code[block].instructions) {
      if (machine_instructions(code, code[id]) == 0) continue;
      line_of_[id] = static_cast<int>(lines_.size());
      lines_.push_back(id);
    }
  }
  first_lines_.push_back(static_cast<int>(lines_.size()));
}

nlohmann::json page_lines(const ExplainedRun& run, const PageListing& listing,
                          const std::filesystem::path& input) {
  const Program& program = run.program();
  const Kernel& code = program.code;
  const Target& target = *run.profiled().target;
  const IndexVector<InstId, int> live = live_registers(program, listing.cfg(), target);
  const IndexVector<InstId, int> positions = text_positions(*run.profiled().kernel);
  const IndexVector<InstId, InstId> producers = find_producers(code);
  const std::vector<std::string> input_lines = lines_of_file(input);

  nlohmann::json lines = nlohmann::json::array();
  for (const InstId id : listing.lines()) {
    const Instruction& inst = code[id];
    const InstructionCost& cost = run.costs()[id];
    nlohmann::json line = {{"live", live[id]}};
    describe_text(code, id, run.profiled().allocated || code.dialect == kMirDialect, line);
    if (program.control[id] != Control()) line["control"] = control_text(program.control[id]);
    if (run.kernel().instructions.has(id)) line["position"] = positions[run.original_of(id)];
    if (cost.issues > 0) line["issues"] = cost.issues;
    if (cost.waited > 0) line["waits"] = wait_numbers(run, listing, producers, id);
    if (std::string units = units_of(run, id); !units.empty()) line["unit"] = std::move(units);
    if (has_source(code, inst)) {
      line["file"] = inst.source_line.file;
      line["source"] = inst.source_line.line;
    }
    // The line may be one of what a compiler or a disassembler made of the file.
    if (inst.line > 0 && inst.line <= std::ssize(input_lines) && !inst.spelling.empty() &&
        absl::StrContains(input_lines[inst.line - 1], inst.spelling)) {
      line["line"] = inst.line;
      line["input"] = std::string(
          absl::StripAsciiWhitespace(input_lines[inst.line - 1]).substr(0, kLongestQuotedLine));
    }
    lines.push_back(std::move(line));
  }

  nlohmann::json blocks = nlohmann::json::array();
  for (const BlockId block : listing.cfg().order()) {
    const uint32_t position = listing.cfg().position(block);
    if (listing.first_line(position) == listing.first_line(position + 1)) continue;
    blocks.push_back({{"label", absl::StrCat("block ", block.index)},
                      {"first", listing.first_line(position)},
                      {"visits", run.profiled().profile.visits[block]}});
  }
  return {{"lines", std::move(lines)},
          {"blocks", std::move(blocks)},
          {"files", source_files(code, listing, input)}};
}

}  // namespace bench_sched
