#include "workloads/amd/asm/write/kernel_lines.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "support/text.h"
#include "workloads/amd/isa/registers.h"

namespace bench_sched::amd::writing {
namespace {

using assembly::FlowBlock;
using assembly::Step;

constexpr ClassSet kVectorAccesses =
    class_bit(TimingClass::Global) | class_bit(TimingClass::Texture);
constexpr ClassSet kAllAccesses = kVectorAccesses | class_bit(TimingClass::Shared) |
                                  class_bit(TimingClass::Shuffle) |
                                  class_bit(TimingClass::Constant);
constexpr CounterSet kAllCounters = counter_bit(Counters) - 1;

Chip chip_of(const SourceText& source, const assembly::KernelInterface& interface) {
  const Kernel& kernel = interface.kernel;
  absl::StatusOr<Chip> chip = catch_failure([&] {
    return describe_chip(kernel.architecture, interface.isa.wave_size, source.target_id());
  });
  ok_or_fail(with_place(chip.status(), kernel.loc()));
  return *std::move(chip);
}

bool reads_program_counter(const Traits& traits) {
  return absl::StartsWith(traits.line->spelling, "s_getpc");
}

Registers registers_in(const Kernel& kernel, const Instruction& inst) {
  Registers named;
  const auto add = [&](ValueId id) {
    const auto& [file, constraint] = kernel[id];
    named.set(constraint.unit + (file == RegFile::State ? 0 : first_unit(file)));
  };
  for_each_use(inst, add);
  for_each_def(inst, add);
  return named;
}

// Where the spills start is the importer's guess, so one variable may lie on both sides.
void order_accesses_into_spills(Kernel& kernel) {
  const auto is_fixed_slot = [](const Instruction& inst) {
    return !inst.accesses.empty() && inst.accesses[0].space == Space::Private &&
           inst.accesses[0].object.valid();
  };
  int64_t first_spill = INT64_MAX;
  for (const Instruction& inst : kernel.instructions) {
    if (is_fixed_slot(inst) && kernel.objects[inst.accesses[0].object].name == kSpillObject)
      first_spill = std::min(first_spill, inst.accesses[0].offset);
  }
  for (Instruction& inst : kernel.instructions) {
    if (is_fixed_slot(inst) && inst.accesses[0].offset < first_spill &&
        inst.accesses[0].offset + inst.accesses[0].size > first_spill) {
      inst.sched_barrier_mask |= kVectorAccesses;
    }
  }
}

}  // namespace

assembly::KernelInterface interface_of(const assembly::Module& module, const Kernel& kernel) {
  const auto entry = std::ranges::find(module.entries, kernel.name, &assembly::EntryPoint::name);
  if (entry == module.entries.end())
    fail_at({module.file}, "there is no code for ", quoted(kernel.name));
  return describe_interface(module, *entry, kernel.architecture);
}

KernelLines::KernelLines(const SourceText& source, const Kernel& kernel)
    : source_(source),
      interface_(interface_of(source.module(), kernel)),
      chip_(chip_of(source, interface_)),
      decoder_(source.module(), interface_.isa, interface_.image_dimensions),
      flow_(follow_code(source.module(), interface_, decoder_)) {
  for (const FlowBlock& block : flow_.blocks) {
    for (const Step& step : block.steps) {
      const size_t at = step.line->statement;
      const auto [entry, is_new] = lines_.try_emplace(at);
      Traits& traits = entry->second.traits;
      if (is_new) traits = find_traits(*step.line, source.module().code[at].text, chip_);
      statements_[source.module().code[at].line] = at;
      compares_into_mask_ |= traits.is_valu() && traits.writes_exec();
      loads_scalar_data_ |= traits.unit == Unit::ScalarMemory && !step.place.segment();
    }
  }
  for (const Instruction& inst : kernel.instructions) {
    const std::optional<size_t> at = statement_of(inst);
    if (at && inst.opcode == Opcode::ExplicitWait) lines_.at(*at).is_explicit = true;
  }
  find_shared_lines();
  for (const FlowBlock& block : flow_.blocks) seal_addresses(block);
  follow_all_paths(flow_, first_state(),
                   [&](const FlowBlock& block, InFlight& state) { judge_guards(block, state); });
  pin_around_padding();
  for (const FlowBlock& block : flow_.blocks) {
    pin_at_fences(block);
    order_accesses(block);
  }
  for (auto& [at, line] : lines_) {
    if (line.is_shared || line.is_sealed || must_stay(line.traits)) line.barrier = kAllClasses;
  }
}

void KernelLines::find_shared_lines() {
  const assembly::Module& module = source_.module();
  const size_t first = *module.statement_at(module.symbols.evaluate(interface_.kernel.name, 0));
  const size_t end = source_.end_of_function(first);
  const bool is_entered = source_.is_entered(first, end);
  for (const FlowBlock& block : flow_.blocks) {
    for (const Step& step : block.steps) {
      const size_t at = step.line->statement;
      line_of(step).is_shared |= is_entered || block.frame != 0 || at < first || at >= end;
    }
  }
}

// As in "s_add_u32 s0, s0, table@rel32@lo+4", where the 4 is the literal's distance.
void KernelLines::seal_addresses(const FlowBlock& block) {
  size_t start = SIZE_MAX;
  for (size_t i = 0; i < block.steps.size(); ++i) {
    CodeLine& line = line_of(block.steps[i]);
    if (reads_program_counter(line.traits)) {
      start = i;
      line.barrier = kAllClasses;
    }
    const string_view text = source_.module().code[block.steps[i].line->statement].text;
    if (!absl::StrContains(text, "rel32@")) continue;
    for (size_t member = i; member > start; --member) {
      line_of(block.steps[member]).is_sealed = true;
      // It takes the guards of them all.
      if (line_of(block.steps[member]).traits.unit != Unit::Salu) {
        Traits& first = line_of(block.steps[start]).traits;
        first.leaves = first.reads_any = true;
      }
    }
  }
}

void KernelLines::judge_guards(const FlowBlock& block, InFlight& state) {
  size_t work = 0;  // The next step that is no guard.
  for (size_t i = 0; i < block.steps.size(); ++i) {
    CodeLine& line = line_of(block.steps[i]);
    const Traits& traits = line.traits;
    for (work = std::max(work, i); work < block.steps.size(); ++work) {
      if (line_of(block.steps[work]).traits.role == Role::Work) break;
    }
    const size_t at = block.steps[i].line->statement;
    const bool is_free = !line.is_shared && !line.is_sealed && work < block.steps.size();
    if (traits.role == Role::Work) {
      // A fence whose accesses had all ended has left no wait in the input.
      const bool follows_scalar_loads =
          traits.stores && traits.unit == Unit::VectorMemory && loads_scalar_data_;
      line.settled = ~state.accesses.busy() & (traits.publishes       ? kAllCounters
                                               : follows_scalar_loads ? counter_bit(ScalarLoads)
                                                                      : 0);
    } else if (traits.role == Role::Hint || traits.role == Role::Prefetch) {
      line.fate = is_free && traits.role == Role::Hint ? Fate::Remade : Fate::Fixed;
    } else {
      Guard needed;
      if (is_free && !source_.has_fence(at, block.steps[work].line->statement))
        state.require(line_of(block.steps[work]).traits, 0, needed);
      const CounterSet awaited = traits.guard.awaited();
      const bool is_explained = traits.guard != Guard() && needed.covers(traits.guard) &&
                                (awaited & state.accesses.observed()) == 0 && !line.is_explicit;
      const bool is_wait = traits.role == Role::Wait;
      line.fate = is_explained ? Fate::Remade : is_wait ? Fate::Scheduled : Fate::Fixed;
      // A count above 0 means what it did only while the same accesses precede the wait.
      const bool hides_registers = (awaited & state.accesses.opaque()) != 0 || awaited == 0;
      if (is_wait) line.barrier = hides_registers ? kAllClasses : kAllAccesses;
    }
    state.run(traits);
  }
}

// Padding that we cannot explain may be due to any two instructions within a hazard's reach.
void KernelLines::pin_around_padding() {
  const auto pin_from = [](auto next, const auto& end, int reach) {
    for (; next != end && reach > 0; ++next) {
      CodeLine& line = next->second;
      if (line.traits.role == Role::Hint) continue;
      line.barrier = kAllClasses;
      reach -= int{line.traits.role == Role::Work};
      if (line.fate == Fate::Remade)
        line.fate = line.traits.role == Role::Wait ? Fate::Scheduled : Fate::Fixed;
    }
  };
  std::vector<decltype(lines_)::iterator> unexplained;
  for (auto each = lines_.begin(); each != lines_.end(); ++each) {
    const CodeLine& line = each->second;
    if (line.fate == Fate::Fixed && line.traits.role == Role::Padding && !line.is_sealed &&
        !line.is_shared) {
      unexplained.push_back(each);
    }
  }
  for (const auto& each : unexplained) {
    const int nops = each->second.traits.guard.nops;
    const int longest = nops < kLongestPlainHazard ? kLongestPlainHazard : kLongestHazard;
    // A wait for the ALUs holds whatever the distance.
    const int reach = nops == 0 ? 0 : std::max(longest - nops, 0);
    pin_from(std::make_reverse_iterator(each), lines_.rend(), reach);
    pin_from(each, lines_.end(), reach + 1);
  }
}

void KernelLines::pin_at_fences(const FlowBlock& block) {
  std::optional<size_t> previous;
  for (const Step& step : block.steps) {
    CodeLine& line = line_of(step);
    if (line.fate != Fate::Scheduled) continue;
    if (previous && source_.has_fence(*previous, step.line->statement)) line.barrier = kAllClasses;
    previous = step.line->statement;
  }
}

// The dependence graph takes one thread's view of memory, and takes scalar loads for constant. The
// compiler knew more: lanes may exchange data through volatile LDS, which leaves no mark here.
void KernelLines::order_accesses(const FlowBlock& block) {
  for (const Step& step : block.steps) {
    CodeLine& line = line_of(step);
    const Traits& traits = line.traits;
    if (traits.stores && (traits.unit == Unit::Lds || traits.mnemonic().family == "FLAT"))
      line.barrier |= class_bit(TimingClass::Shared);
    // The input's waits for it count the accesses that follow it.
    if (traits.is_copy) line.barrier |= kVectorAccesses | class_bit(TimingClass::Shared);
    if (loads_scalar_data_ &&
        (traits.publishes || (traits.stores && traits.unit == Unit::VectorMemory))) {
      line.barrier |= class_bit(TimingClass::Constant);
    }
  }
}

bool KernelLines::must_stay(const Traits& traits) const {
  if (traits.role != Role::Work) return false;
  if (traits.is_opaque || traits.reads_any) return true;
  // Accesses use FLAT_SCRATCH and XNACK_MASK without naming them.
  static const Registers kHidden =
      register_range(kMode + 1, first_unit(RegFile::State) - kMode - 1);
  if (overlap(traits.writes, kHidden)) return true;
  // So do scalar floats and the narrow formats use the float mode.
  if (traits.writes[kMode] && (chip_.generation >= 11 || chip_.cdna > 0)) return true;
  // A permutation needs a real vector instruction between itself and a v_cmpx, and an interpolation
  // has a wait in its own fields.
  if (chip_.generation >= 11 &&
      ((traits.is_permutation && compares_into_mask_) || traits.mnemonic().has("INTERP"))) {
    return true;
  }
  if (traits.unit != Unit::Salu || traits.does("SETPRIO")) return false;
  const bool is_plain_barrier = traits.does("BARRIER BARRIER_WAIT BARRIER_SIGNAL");
  return (traits.mnemonic().types.empty() && !is_plain_barrier && !traits.writes[kMode]) ||
         traits.does("GETREG");
}

std::optional<size_t> KernelLines::statement_of(const Instruction& inst) const {
  const auto found = statements_.find(inst.line);
  if (found == statements_.end() || inst.spelling.empty()) return std::nullopt;
  return found->second;
}

void KernelLines::check_writable() const {
  const assembly::Module& module = source_.module();
  const Traits* counter = nullptr;
  for (const auto& [at, line] : lines_) {
    const FileLoc place = {module.file, module.code[at].line};
    if (!source_.is_spelled_out(at)) {
      fail_at(place,
              "code from a macro or a repetition, or beside a comment of several lines, cannot be "
              "reordered; expand the file first, with llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=",
              chip_.gpu);
    }
    const Traits& traits = line.traits;
    const bool adds_number = std::ranges::any_of(traits.instr().operands, [](const auto& operand) {
      return operand.literal && parse_integer(operand.text).value_or(0) != 0;
    });
    if (counter != nullptr && overlap(counter->writes, traits.reads) && traits.does("ADD SUB") &&
        adds_number) {
      fail_at(place,
              "this adds a number to the program counter, which is wrong once the code has another "
              "size; give the address as a label");
    }
    if (reads_program_counter(traits)) {
      counter = &traits;
    } else if (counter != nullptr && overlap(counter->writes, traits.writes) &&
               !traits.does("SEXT")) {
      counter = nullptr;
    }
  }
}

void KernelLines::pin(Kernel& allocated) const {
  order_accesses_into_spills(allocated);
  Registers written;
  for (const auto& [at, line] : lines_) written |= line.traits.writes;
  for (Instruction& inst : allocated.instructions) {
    const std::optional<size_t> at = statement_of(inst);
    if (!at) continue;
    const CodeLine& line = lines_.at(*at);
    if (inst.opcode == Opcode::Wait && line.fate == Fate::Scheduled)
      inst.opcode = Opcode::ExplicitWait;
    if (inst.opcode == Opcode::Wait || (inst.opcode == Opcode::Nop && inst.results.empty()))
      continue;
    inst.sched_barrier_mask |= line.barrier;
    // The importer drops a source that it takes for undefined, such as the offset of a wave's
    // stack.
    if (overlap(line.traits.reads & ~registers_in(allocated, inst), written))
      inst.sched_barrier_mask = kAllClasses;
  }
}

}  // namespace bench_sched::amd::writing
