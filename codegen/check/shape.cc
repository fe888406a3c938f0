// Proves what can be checked one instruction at a time: that the program is the input with
// registers and with moves, spills and fills added, and that those registers exist and suit their
// instructions.
#include <algorithm>
#include <optional>
#include <tuple>

#include "codegen/check/parts.h"
#include "ir/analysis/divergence.h"

namespace bench_sched::checker {
namespace {

bool same_but_for_values(const Operand& a, const Operand& b) {
  const auto rest = [](const Operand& x) {
    return std::tuple(x.kind, x.values.size(), x.bits, x.bank, x.absolute, x.negate, x.invert);
  };
  return rest(a) == rest(b);
}

bool same_but_for_values(const Instruction& a, const Instruction& b) {
  const auto rest = [](const Instruction& x) {
    return std::tie(x.opcode, x.accesses, x.type, x.from, x.condition, x.combine, x.rounding,
                    x.saturate, x.early_clobber, x.flush_subnormals, x.propagate_nan, x.traps,
                    x.work, x.matrix, x.semantics, x.slots, x.sched_barrier_mask,
                    x.bundled_with_pred, x.origin);
  };
  const auto same = [](const Operand& x, const Operand& y) { return same_but_for_values(x, y); };
  const bool needs_no_registers = a.opcode == Opcode::Undef && b.results.empty();
  return rest(a) == rest(b) && same(a.guard, b.guard) &&
         (needs_no_registers || std::ranges::equal(a.results, b.results, same)) &&
         std::ranges::equal(a.sources, b.sources, same) && std::ranges::equal(a.tied, b.tied, same);
}

// Where a uniform register cannot be reloaded, a copy in every lane may be read instead.
RegFile per_lane(RegFile file) {
  if (!is_uniform(file)) return file;
  return is_predicate(file) ? RegFile::Predicate : RegFile::Vector;
}

class ShapeChecker {
 public:
  ShapeChecker(const Kernel& kernel, const Program& program, const Target& target, int cap,
               Author author)
      : kernel_(kernel),
        program_(program),
        code_(program.code),
        target_(target),
        cap_(cap),
        author_(author) {}

  Order check() {
    if (code_.blocks.size() != kernel_.blocks.size()) fail("the program has other blocks");
    if (program_.control.size() < code_.instructions.size()) fail("an instruction has no control");
    if (code_.semantics_table != kernel_.semantics_table) fail("the program has other formulas");
    if (const int footprint = vector_footprint(target_, program_.registers); footprint > cap_) {
      fail("the program reports ", footprint, " registers, above the cap of ", cap_);
    }
    Order order(kernel_.blocks.size());
    for (const BlockId block : kernel_.blocks.ids()) order[block] = check_block(block);
    check_lane_registers();
    return order;
  }

 private:
  template <typename... Parts>
  [[noreturn]] void reject(InstId id, const Parts&... parts) const {
    checker::reject(code_, id, " ", parts...);
  }

  Location location(ValueId value) const { return Location::of(code_[value]); }

  std::vector<InstId> check_block(BlockId block) {
    if (code_[block].successors != kernel_[block].successors ||
        code_[block].predecessors != kernel_[block].predecessors) {
      fail("block ", block.index, " has other edges than in the input");
    }
    std::vector<InstId> order;
    for (const InstId id : kernel_[block].instructions) {
      if (kernel_[id].opcode == Opcode::Phi) order.push_back(id);
    }
    bool any_added = false;
    for (const InstId id : code_[block].instructions) {
      if (!code_.instructions.has(id)) fail("block ", block.index, " names no instruction");
      const Instruction& inst = code_[id];
      if (inst.opcode == Opcode::Phi) reject(id, "is a phi, which no machine runs");
      if (inst.effect() == Effect::Leading && any_added) reject(id, "no longer leads its block");
      if (inst.effect() == Effect::Terminator && id != code_[block].instructions.back()) {
        reject(id, "no longer ends its block");
      }
      for (const Operand& result : inst.results) check_registers(id, result);
      for_each_read_operand(inst, [&](const Operand& source) { check_registers(id, source); });
      if (kernel_.instructions.has(id)) {
        check_rewritten(id);
        order.push_back(id);
      } else {
        check_added(id, block);
        any_added = true;
      }
      check_overlaps(id);
    }
    check_bundles(block);
    return order;
  }

  // Only two things may be added inside a bundle: a nop for a stall that overflows its count, and a
  // wait for the bundle's own load.
  void check_bundles(BlockId block) const {
    InstId intruder;
    bool loads = false;
    for (const InstId id : code_[block].instructions) {
      const Instruction& inst = code_[id];
      if (kernel_.instructions.has(id)) {
        if (inst.bundled_with_pred && intruder.valid())
          reject(intruder, "was added inside a bundle");
        intruder = InstId();
        loads = (loads && inst.bundled_with_pred) || target_.timing(code_, inst).variable;
      } else if (inst.opcode != Opcode::Nop && (inst.opcode != Opcode::Wait || !loads)) {
        intruder = id;
      }
    }
  }

  // A write to a lane ignores the mask, so it would destroy what a masked-off lane has there.
  void check_lane_registers() const {
    if (lane_registers_.empty()) return;
    for (const Block& block : code_.blocks) {
      for (const InstId id : block.instructions) {
        if (code_[id].opcode == Opcode::WriteLane) continue;
        for_each_def(code_[id], [&](ValueId value) {
          if (std::ranges::count(lane_registers_, location(value)) == 0) return;
          reject(id, "writes ", location(value).name(), ", whose lanes hold uniform values");
        });
      }
    }
  }

  void check_registers(InstId id, const Operand& operand) const {
    for (uint32_t i = 0; i < operand.values.size(); ++i) {
      const ValueId value = operand.values[i];
      if (!code_.values.has(value) ||
          code_[value].constraint.kind != RegConstraint::Kind::Register) {
        reject(id, "has an operand without a register");
      }
      const Location first = location(operand.value());
      const Location own = location(value);
      const RegisterFile& file = target_.files[own.file];
      const bool is_state = own.file == RegFile::State;
      if (!is_state && int64_t{own.unit} >= file.capacity) {
        reject(id, "uses ", own.name(), ", which the target does not have");
      }
      // AMD's compilers count neither unread inputs, nor reserved registers that go unused.
      const bool is_counted =
          !is_state && (author_ == Author::Allocator || own.file != RegFile::Uniform);
      if (is_counted && (author_ == Author::Allocator || code_[id].opcode != Opcode::Input) &&
          int64_t{own.unit} + file.reserved >= program_.registers[own.file]) {
        reject(id, "uses ", own.name(), ", beyond the ", program_.registers[own.file],
               " that the program reports, of which ", file.reserved, " are reserved");
      }
      if (own != Location{first.file, first.unit + i}) {
        reject(id, "has a list whose registers are not adjacent");
      }
      if (i == 1 && first.unit % file.alignment(operand.values.size()) != 0) {
        reject(id, "has a misaligned list of ", operand.values.size(), " from ", first.name());
      }
    }
  }

  void check_rewritten(InstId id) const {
    const Instruction& input = kernel_[id];
    const Instruction& inst = code_[id];
    if (!same_but_for_values(input, inst)) reject(id, "is not the input's instruction");
    const auto check = [&](const Operand& before, const Operand& after, bool is_read) {
      for (size_t i = 0; i < before.values.size(); ++i) {
        const Value& value = kernel_[before.values[i]];
        const Location own = location(after.values[i]);
        if (own.file != value.file && (!is_read || own.file != per_lane(value.file))) {
          reject(id, "has ", own.name(), " for a ", name_of(value.file), " value");
        }
        if (value.constraint.kind == RegConstraint::Kind::Register && own != Location::of(value)) {
          reject(id, "has ", own.name(), " for a value fixed in ", Location::of(value).name());
        }
      }
    };
    for (size_t i = 0; i < inst.results.size(); ++i)
      check(input.results[i], inst.results[i], false);
    for (size_t i = 0; i < inst.sources.size(); ++i) check(input.sources[i], inst.sources[i], true);
    check(input.guard, inst.guard, true);
  }

  void check_added(InstId id, BlockId block) {
    const Instruction& inst = code_[id];
    const auto has = [&](size_t results, size_t sources, size_t accesses, size_t tied = 0) {
      return inst.results.size() == results && inst.sources.size() == sources &&
             inst.accesses.size() == accesses && inst.tied.size() == tied && !inst.guarded() &&
             !inst.saturate && !inst.semantics.valid() && inst.slots == 1;
    };
    if (inst.opcode == Opcode::Spill && has(0, 1, 1)) {
      check_slot(id, inst.sources[0], MemoryAccess::Mode::Store);
    } else if (inst.opcode == Opcode::Fill && has(1, 0, 1)) {
      check_slot(id, inst.results[0], MemoryAccess::Mode::Load);
    } else if (inst.opcode == Opcode::Mov && has(1, 1, 0)) {
      if (inst.results[0].values.size() != 1 || inst.sources[0].values.size() > 1) {
        reject(id, "does not move one register");
      }
    } else if (inst.opcode == Opcode::WriteLane && has(1, 2, 0, 1)) {
      check_lane(id, inst.sources[0], inst.results[0]);
      if (is_divergent(block)) reject(id, "writes a lane in a divergent block");
    } else if (inst.opcode == Opcode::ReadLane && has(1, 2, 0)) {
      check_lane(id, inst.results[0], inst.sources[0]);
    } else if (inst.opcode == Opcode::SetPriority && has(0, 1, 0)) {
      if (!inst.sources[0].is_immediate()) reject(id, "sets no plain priority");
    } else if (inst.queue == AsyncQueue::Products &&
               (inst.opcode == Opcode::AsyncCommit || inst.opcode == Opcode::AsyncWait)) {
      return;  // check_products() proves what is left of the input's batches.
    } else if ((inst.opcode != Opcode::Nop && inst.opcode != Opcode::Wait) || !has(0, 0, 0)) {
      reject(id, "was added, but is no plain mov, spill, fill, wait or nop");
    }
    const auto check_not_state = [&](ValueId value) {
      if (code_[value].file == RegFile::State) reject(id, "moves ", location(value).name());
    };
    for_each_use(inst, check_not_state);
    for_each_def(inst, check_not_state);
    // The verifier has tested the input's own instructions for this.
    for_each_def(inst, [&](ValueId value) {
      if (is_uniform(code_[value].file) && is_divergent(block)) {
        reject(id, "writes ", location(value).name(), " in a divergent block");
      }
    });
  }

  void check_lane(InstId id, const Operand& uniform, const Operand& vector) {
    const auto is_word_of = [&](const Operand& operand, RegFile file) {
      return operand.values.size() == 1 && !operand.modified() &&
             code_[operand.value()].file == file;
    };
    const Operand& lane = code_[id].sources[1];
    if (!is_word_of(uniform, RegFile::Uniform) || !is_word_of(vector, RegFile::Vector) ||
        lane != Operand::immediate(lane.bits % target_.wave_size)) {
      reject(id, "does not move a uniform register to or from a lane");
    }
    const Location reg = location(vector.value());
    if (std::ranges::count(lane_registers_, reg) == 0) lane_registers_.push_back(reg);
  }

  void check_slot(InstId id, const Operand& data, MemoryAccess::Mode mode) const {
    const MemoryAccess& access = code_[id].accesses[0];
    if (!data.is_values() || data.modified() || access.space != Space::Private ||
        access.mode != mode || access.address_sources != 0 ||
        access.size != 4 * data.values.size() || access.offset % 4 != 0) {
      reject(id, "does not move whole registers to or from a spill slot");
    }
    if (access.offset < kernel_.private_bytes ||
        access.offset + access.size > code_.private_bytes) {
      reject(id, "touches byte ", access.offset, ", outside the spill slots");
    }
    const Location first = location(data.value());
    if (target_.files[first.file].spills_to) {
      reject(id, "has ", first.name(), ", whose file does not spill to memory");
    }
  }

  void check_overlaps(InstId id) const {
    const Instruction& inst = code_[id];
    const auto overlap = [&](const Operand& a, const Operand& b) {
      if (a.values.empty() || b.values.empty()) return false;
      const Location x = location(a.value());
      const Location y = location(b.value());
      return x.file == y.file && x.unit < y.unit + b.values.size() &&
             y.unit < x.unit + a.values.size();
    };
    for (size_t i = 0; i < inst.results.size(); ++i) {
      const Operand& result = inst.results[i];
      for (size_t j = 0; j < i; ++j) {
        if (overlap(result, inst.results[j])) reject(id, "has two results in one register");
      }
      const bool is_tied = i < inst.tied.size() && inst.tied[i].is_values();
      if (is_tied && location(inst.tied[i].value()) != location(result.value())) {
        reject(id, "has a tied source outside its result's registers");
      }
      // A tied result's registers hold its tied source, which other operands may read too.
      if (!inst.early_clobber || is_tied || code_[result.value()].file == RegFile::State) continue;
      for (const Operand& source : inst.sources) {
        if (overlap(result, source)) reject(id, "clobbers a source early");
      }
    }
  }

  bool is_divergent(BlockId block) {
    if (!divergence_) divergence_ = find_divergence(kernel_, Cfg(kernel_));
    return divergence_->divergent_blocks[block];
  }

  const Kernel& kernel_;
  const Program& program_;
  const Kernel& code_;
  const Target& target_;
  const int cap_;
  const Author author_;
  std::vector<Location> lane_registers_;
  std::optional<Divergence> divergence_;  // Most programs never need it.
};

}  // namespace

Order check_shape(const Kernel& kernel, const Program& program, const Target& target,
                  int register_cap, Author author) {
  return ShapeChecker(kernel, program, target, register_cap, author).check();
}

}  // namespace bench_sched::checker
