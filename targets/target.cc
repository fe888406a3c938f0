#include "targets/target.h"

#include <absl/types/span.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/math.h"

namespace bench_sched {
namespace {

// The latency of a move or a vote to a uniform register, where the target gives those their own.
int uniform_shortcut(const Target& target, const Kernel& kernel, const Instruction& inst,
                     ValueId result) {
  if (!is_uniform(kernel[result].file)) return 0;
  const TimingClass timing = timing_class(kernel, inst);
  if (timing == TimingClass::Vote) return target.forwarding.uniform_vote;
  // Semantics without a step between their input and their exit only move words.
  const bool only_moves = inst.semantics.valid() && kernel[inst.semantics].instructions.size() == 2;
  const bool moves =
      only_moves || inst.opcode == Opcode::Mov || inst.opcode == Opcode::Copy ||
      std::ranges::none_of(inst.sources, &Operand::is_values) ||
      (inst.opcode == Opcode::OtherScalar && inst.sources.back().kind == Operand::Kind::Constant);
  return timing == TimingClass::Scalar && moves ? target.forwarding.uniform_move : 0;
}

// What a consumer gains because `value` is written before the rest, or read after the rest.
int head_start(const Target& target, const Kernel& kernel, const Instruction& producer,
               const Instruction& consumer, ValueId value) {
  const TimingClass from = timing_class(kernel, producer);
  if (from == TimingClass::Double || from == TimingClass::DoubleFma) {
    const bool early = is_predicate(kernel[value].file) || target.timing(kernel, consumer).variable;
    return early ? target.forwarding.fp64_early : 0;
  }
  const auto has_as_word = [&](size_t word) {
    return
        [=](const Operand& pair) { return pair.values.size() == 2 && pair.values[word] == value; };
  };
  const bool written_early =
      from == TimingClass::IMad && std::ranges::any_of(producer.results, has_as_word(0));
  const bool read_late = timing_class(kernel, consumer) == TimingClass::IMad &&
                         std::ranges::any_of(consumer.sources, has_as_word(1)) &&
                         std::ranges::count(consumer.sources, Operand(value)) == 0;
  return written_early || read_late ? target.forwarding.wide_skew : 0;
}

// The most specific figure that the class gives for the form, or 0.
template <typename Figure>
Figure figure_of(const Timing& timing, const MatrixForm& form, Figure MatrixTiming::* figure) {
  for (const MatrixTiming& row : timing.forms) {
    if (row.*figure != 0 && (row.form == form || row.form == form.without_shape()))
      return row.*figure;
  }
  return 0;
}

// By default, a matrix unit processes the same number of bits a cycle whatever their type.
double rate_by_width(const Instruction& inst) {
  return inst.opcode == Opcode::DMma ? 1 : 16.0 / bits_of(inst.matrix.input);
}

// Scales `cycles`, which hold for the class's work at rate 1, to the instruction's work and `rate`.
int scaled(int cycles, const Timing& timing, const Instruction& inst, double rate) {
  constexpr double kLongest = 1 << 24;
  return static_cast<int>(
      std::min(std::ceil(1.0 * cycles * inst.work / timing.work / rate), kLongest));
}

// The words of each lane that go to a memory unit, or those that come back if they are more.
int words_moved(const Kernel& kernel, const Instruction& inst) {
  int sent = 0;
  int returned = 0;
  for (const Operand& source : inst.sources) {
    for (const ValueId value : source.values) sent += is_uniform(kernel[value].file) ? 0 : 1;
  }
  for_each_def(inst, [&](ValueId value) { returned += is_predicate(kernel[value].file) ? 0 : 1; });
  return std::max(sent, returned);
}

// Whether the instruction has a source that it does not read as it issues. A wait that loads the
// phase only names the parity, which a later instruction compares. A move to a uniform register
// that adds to a predicate, as R2UR.OR does, reads that only when it writes it.
bool is_read_later(const Kernel& kernel, const Instruction& consumer, ValueId value) {
  if (consumer.opcode != Opcode::MBarrierWait && consumer.opcode != Opcode::ReadFirst) return false;
  if (consumer.results.empty()) return false;
  int reads = 0;
  for (const Operand& source : consumer.sources) reads += std::ranges::count(source.values, value);
  if (reads != 1 || consumer.sources.back() != Operand(value) ||
      (consumer.guarded() && consumer.guard.value() == value)) {
    return false;
  }
  return consumer.opcode == Opcode::ReadFirst
             ? kernel[value].file == RegFile::Predicate
             : kernel[consumer.results[0].value()].file == RegFile::Vector;
}

}  // namespace

int RegisterFile::alignment(size_t words) const {
  return std::min(static_cast<int>(std::bit_ceil(words)), max_alignment);
}

int vector_footprint(const Target& target, const PerFile<int>& registers) {
  const int vector = registers[RegFile::Vector];
  const int accumulators = registers[RegFile::Accumulator];
  if (target.accumulator_offset == 0 || accumulators == 0) return std::max(vector, accumulators);
  return round_up(vector, target.accumulator_offset) + accumulators;
}

uint8_t raised_counters(const Target& target, const Kernel& kernel, const Instruction& inst) {
  const bool stores = inst.results.empty() && !inst.accesses.empty() && inst.accesses[0].writes();
  // Where the sampler has a counter of its own, an image that is not sampled counts as memory.
  const bool samples = inst.opcode == Opcode::Sample;
  const TimingClass own_class = timing_class(kernel, inst);
  const Timing& timing =
      target
          .timings[own_class == TimingClass::Texture && !samples ? TimingClass::Global : own_class];
  const uint8_t own = stores ? timing.store_counters : timing.counters;
  const bool generic = !inst.accesses.empty() && inst.accesses[0].space == Space::Generic;
  return generic ? own | target.timings[TimingClass::Shared].counters : own;
}

decltype(Control::at_most) awaited_counts(const Target& target, const Instruction& wait) {
  const auto& timings = target.timings;
  const uint8_t scalar = timings[TimingClass::Constant].counters;
  const uint8_t samples = timings[TimingClass::Texture].counters;
  const bool split = wait.sources.size() > 4;
  const int named[] = {timings[TimingClass::Global].counters | (split ? 0 : samples),
                       timings[TimingClass::Shared].counters | (split ? 0 : scalar),
                       timings[TimingClass::Global].store_counters,
                       timings[TimingClass::Export].counters,
                       scalar,
                       samples};
  auto counts = Control().at_most;
  for (size_t i = 0; i < std::min(std::size(named), wait.sources.size()); ++i) {
    if (!wait.sources[i].is_immediate()) continue;
    for (size_t counter = 0; counter < counts.size(); ++counter) {
      if ((named[i] >> counter & 1) == 0) continue;
      counts[counter] = std::min<uint64_t>(counts[counter], wait.sources[i].bits);
    }
  }
  return counts;
}

int issue_interval(const Target& target, const Kernel& kernel, const Instruction& inst) {
  const Timing& timing = target.timing(kernel, inst);
  for (const auto& [opcode, interval] : timing.quick) {
    if (opcode == inst.opcode) return interval;
  }
  if (timing.word_interval > 0)
    return std::max(timing.interval, timing.word_interval * words_moved(kernel, inst));
  if (timing.work == 0 || inst.work == 0) return timing.interval;
  if (const int own = figure_of(timing, inst.matrix, &MatrixTiming::interval); own != 0) return own;
  const double rate = figure_of(timing, inst.matrix, &MatrixTiming::rate);
  return scaled(timing.interval, timing, inst, rate != 0 ? rate : rate_by_width(inst));
}

// A larger matrix product takes longer to read its sources, or else holds the unit longer, but the
// pipeline's depth is the same. The read time ignores the rate: a GPU that is sold with a slower
// unit runs the same code as the rest of its architecture, so the same stall counts must suffice.
int result_latency(const Target& target, const Kernel& kernel, const Instruction& inst) {
  const int shortcut =
      inst.results.empty() ? 0 : uniform_shortcut(target, kernel, inst, inst.results[0].value());
  if (shortcut > 0) return shortcut;
  // Its wait covers the rest.
  if (inst.opcode == Opcode::AsyncMma || inst.opcode == Opcode::TensorMma) return 1;
  const Timing& timing = target.timing(kernel, inst);
  if (timing.work == 0 || inst.work == 0) return std::max(1, timing.latency);
  if (const int own = figure_of(timing, inst.matrix, &MatrixTiming::latency); own != 0) return own;
  const int longer =
      timing.read_latency > 0
          ? scaled(timing.read_latency, timing, inst, rate_by_width(inst)) - timing.read_latency
          : issue_interval(target, kernel, inst) - timing.interval;
  return std::max(1, timing.latency + longer);
}

bool accumulates_onto(const Instruction& producer, const Instruction& consumer) {
  if (consumer.opcode != producer.opcode || producer.results.empty()) return false;
  const auto is_result = [&](const Operand& it) { return it.values == producer.results[0].values; };
  const auto addends = absl::MakeConstSpan(consumer.sources);
  return addends.size() > 2 && std::ranges::any_of(addends.subspan(2), is_result);
}

int fixed_latency(const Target& target, const Kernel& kernel, const Instruction& producer,
                  const Instruction& consumer, ValueId value) {
  const TimingClass from = timing_class(kernel, producer);
  const TimingClass to = timing_class(kernel, consumer);
  if (from == TimingClass::Free) return 0;
  if (is_read_later(kernel, consumer, value)) return 1;
  if (producer.opcode == Opcode::SetRegisters) return 1;  // A counter guards its predicate.
  if (const int latency = uniform_shortcut(target, kernel, producer, value); latency > 0)
    return latency;
  const Forwarding& forwarding = target.forwarding;
  const Timing& source = target.timings[from];
  const Timing& sink = target.timings[to];
  if (source.chains && accumulates_onto(producer, consumer))
    return issue_interval(target, kernel, producer);
  const int own = result_latency(target, kernel, producer) -
                  head_start(target, kernel, producer, consumer, value);
  // A matrix latency includes forwarding to another unit, which only fixed-latency consumers pay.
  if (from == TimingClass::Matrix) return own - (sink.variable ? forwarding.other_unit : 0);
  int latency = own;
  const bool guards =
      (consumer.guarded() && consumer.guard.value() == value) || consumer.opcode == Opcode::Branch;
  const bool to_memory = !consumer.accesses.empty();
  // A guard that the uniform unit both writes and reads arrives sooner.
  const bool stays_uniform = from == TimingClass::Scalar && to == TimingClass::Scalar;
  if (guards && from == TimingClass::Scalar && forwarding.uniform_to_guard > 0) {
    latency = std::max(latency, forwarding.uniform_to_guard);
  } else if (guards) {
    latency = std::max(latency, stays_uniform ? forwarding.uniform_to_memory : forwarding.to_guard);
  }
  if (to_memory) latency = std::max(latency, forwarding.to_memory);
  if (from == TimingClass::Scalar) {
    if (to == TimingClass::Scalar) return latency;
    return std::max(latency,
                    to_memory ? forwarding.uniform_to_memory : forwarding.uniform_to_vector);
  }
  const bool crosses = !sink.variable && !source.units.empty() && !sink.units.empty() &&
                       std::ranges::find_first_of(source.units, sink.units) == source.units.end();
  return crosses ? std::max(latency, own + forwarding.other_unit) : latency;
}

int planned_latency(const Target& target, const Kernel& kernel, const Instruction& producer,
                    const Instruction& consumer, ValueId value) {
  const Timing& timing = target.timing(kernel, producer);
  return timing.variable ? timing.estimate
                         : fixed_latency(target, kernel, producer, consumer, value);
}

}  // namespace bench_sched
