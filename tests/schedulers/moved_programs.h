// Random kernels with branches, loops, reused registers and memory, and a machine that runs them.
// Each result is a hash of what the instruction read, so a wrong operand shows in what is stored.
#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "ir/finalize.h"
#include "ir/ssa.h"
#include "support/hash.h"

namespace bench_sched {

class BranchyKernel {
 public:
  // If `masked`, it keeps an execution mask and a condition code, and values have homes, as in MIR.
  BranchyKernel(uint64_t seed, bool masked) : random_(seed), masked_(masked) {}

  Kernel build() {
    kernel_.name = "branchy";
    kernel_.objects = {{.name = "a"}, {.name = "b"}};
    block_ = kernel_.blocks.add({});
    if (masked_) {
      mask_ = kernel_.values.add({RegFile::State, {RegConstraint::Kind::Register, 0}});
      code_ = kernel_.values.add({RegFile::State, {RegConstraint::Kind::Register, 4}});
      add(Opcode::Input, {mask_}, {});
    }
    for (int i = 0; i < 3; ++i) {
      vectors_.push_back(reused_.emplace_back(fresh(RegFile::Vector)));
      in_lanes(Opcode::OtherInt, {vectors_.back()}, {});
    }
    if (!masked_) add(Opcode::ReadSpecial, {vectors_[0]}, {Operand::special(Special::Lane)});
    scalars_.push_back(trip_ = fresh(RegFile::Uniform));
    add(Opcode::OtherScalar, {trip_}, {});
    if (!masked_) add(Opcode::OtherInt, {trip_ = fresh(RegFile::Vector)}, {});
    add_region(2);
    for (const ValueId value : vectors_) {
      if (random_.percent(40)) access(Opcode::Store, {}, {value, value});
    }
    add(Opcode::Exit, {}, {});
    to_ssa(kernel_);
    return value_or_fail(finalize(std::move(kernel_)));
  }

 private:
  ValueId fresh(RegFile file) {
    if (!masked_) return kernel_.add_value(file);
    return kernel_.values.add({file, {RegConstraint::Kind::Virtual, homes_++}});
  }
  ValueId any(const std::vector<ValueId>& values) { return values[random_.below(values.size())]; }

  Instruction& add(Opcode opcode, std::vector<Operand> results, std::vector<Operand> sources) {
    return kernel_[kernel_.append(block_, {opcode, std::move(results), std::move(sources)})];
  }
  Instruction& in_lanes(Opcode opcode, std::vector<Operand> results, std::vector<Operand> sources) {
    if (masked_) sources.emplace_back(mask_);
    return add(opcode, std::move(results), std::move(sources));
  }
  void access(Opcode opcode, std::vector<Operand> results, std::vector<Operand> sources) {
    const auto mode = opcode == Opcode::Load ? MemoryAccess::Mode::Load : MemoryAccess::Mode::Store;
    in_lanes(opcode, std::move(results), std::move(sources)).accesses = {
        {.mode = mode, .object = ObjectId(random_.below(2))}};
  }
  // A predicate, or a bit for each active lane.
  ValueId compare(ValueId other) {
    const ValueId result = fresh(masked_ ? RegFile::Uniform : RegFile::Predicate);
    in_lanes(Opcode::OtherInt, {result}, {any(vectors_), other});
    return result;
  }
  void set_mask(Opcode opcode, ValueId other) {
    add(opcode, {mask_}, {mask_, other}).sched_barrier_mask = kAllClasses;
  }

  void add_work() {
    const uint32_t kind = random_.below(masked_ ? 14 : 10);
    const ValueId first = any(vectors_);
    const ValueId second = any(random_.percent(35) ? scalars_ : vectors_);
    if (kind == 0) return access(Opcode::Store, {}, {first, any(vectors_)});
    if (kind == 10) return scalars_.push_back(compare(second));
    if (kind == 11 || kind == 12) {
      const ValueId result = fresh(RegFile::Uniform);
      add(Opcode::OtherScalar, {result, code_}, {any(scalars_)});
      if (kind == 12) {
        add_work();
        add(Opcode::OtherScalar, {result}, {code_});
      }
      return scalars_.push_back(result);
    }
    const bool reuses = random_.percent(25);
    const ValueId result = reuses ? any(reused_) : fresh(RegFile::Vector);
    if (kind <= 2) {
      access(Opcode::Load, {result}, {first});
    } else {
      in_lanes(kind == 13 ? Opcode::WaveReduce : Opcode::OtherInt, {result}, {first, second});
    }
    if (!reuses) vectors_.push_back(result);
  }

  void go_on() {
    const BlockId next = kernel_.blocks.add({});
    kernel_.add_edge(std::exchange(block_, next), next);
  }

  void add_optional(ValueId condition, int depth) {
    add(Opcode::Branch, {}, {condition});
    const auto [from, vectors, scalars] = std::tuple(block_, vectors_, scalars_);
    go_on();
    add_region(depth - 1);
    go_on();
    kernel_.add_edge(from, block_);
    vectors_ = vectors;
    scalars_ = scalars;
  }

  void add_loop(int depth) {
    go_on();
    const BlockId header = block_;
    add_region(depth - 1);
    add(masked_ ? Opcode::OtherScalar : Opcode::OtherInt, {trip_}, {trip_});
    const ValueId more = compare(trip_);
    if (masked_) set_mask(Opcode::And, more);
    add(Opcode::Branch, {}, {masked_ ? mask_ : more});
    kernel_.add_edge(block_, header);
    go_on();
  }

  void add_region(int depth) {
    for (int parts = depth == 2 ? 3 : random_.between(1, 2); parts > 0; --parts) {
      for (int n = random_.between(1, 4); n > 0; --n) add_work();
      if (depth == 0 || (depth == 1 && random_.percent(50))) continue;
      const uint32_t shape = random_.below(5);
      if (!masked_) {
        shape < 2 ? add_loop(depth) : add_optional(compare(any(vectors_)), depth);
      } else if (shape == 4) {
        add_optional(any(scalars_), depth);
      } else {
        add_masked(shape, depth);
      }
    }
  }

  void add_masked(uint32_t shape, int depth) {
    const ValueId outer = fresh(RegFile::Uniform);
    add(Opcode::Mov, {outer}, {mask_});
    if (shape < 2) {
      add_loop(depth);
    } else {
      const ValueId taken = compare(any(vectors_));
      set_mask(Opcode::And, taken);
      add_optional(mask_, depth);
      if (shape == 3) {  // With an `else`.
        set_mask(Opcode::Or, outer);
        add_work();
        set_mask(Opcode::Xor, taken);
        add_optional(mask_, depth);
      }
    }
    set_mask(Opcode::Or, outer);
  }

  Random random_;
  const bool masked_;
  Kernel kernel_;
  BlockId block_;
  ValueId mask_, code_, trip_;
  uint32_t homes_ = 0;
  std::vector<ValueId> vectors_, scalars_, reused_;  // Those that are written on every path here.
};

// Runs a BranchyKernel: a masked one as a wave whose registers are the homes, and another lane by
// lane in SSA form.
class HashMachine {
 public:
  static constexpr int kLanes = 6;
  using Stores = std::array<std::array<std::vector<uint64_t>, 2>, kLanes>;  // By object.

  static Stores stores_of(const Kernel& kernel) {
    HashMachine machine(kernel);
    const bool masked = kernel[InstId(0)].opcode == Opcode::Input;
    for (int lane = 0; lane < (masked ? 1 : kLanes); ++lane)
      machine.run(masked ? (1 << kLanes) - 1 : 1 << lane);
    return machine.stores_;
  }

 private:
  using Register = std::array<uint64_t, kLanes>;

  explicit HashMachine(const Kernel& kernel) : kernel_(kernel) {}

  Register& reg(ValueId id) {
    const auto [file, constraint] = kernel_[id];
    return registers_[{file, constraint == RegConstraint() ? id.index : constraint.unit}];
  }
  uint64_t& mask() { return registers_[{RegFile::State, 0}][0]; }

  void run(uint64_t lanes) {
    mask() = lanes;
    int blocks_left = 100'000;
    for (BlockId block = kEntry, from; true;) {
      if (--blocks_left == 0) fail("the kernel does not end");
      std::vector<std::pair<ValueId, Register>> phis;
      for (const InstId id : kernel_[block].instructions) {
        const Instruction& inst = kernel_[id];
        if (inst.opcode == Opcode::Phi &&
            kernel_[inst.results[0].value()].constraint == RegConstraint()) {
          const Operand& source = inst.sources[kernel_.predecessor_index(from, block)];
          phis.emplace_back(inst.results[0].value(), reg(source.value()));
        }
      }
      for (const auto& [value, contents] : phis) reg(value) = contents;
      for (const InstId id : kernel_[block].instructions) {
        if (kernel_[id].effect() != Effect::Leading) step(kernel_[id]);
      }
      const std::vector<BlockId>& next = kernel_[block].successors;
      if (next.empty()) return;
      from = std::exchange(block, next[next.size() == 2 && !is_taken(block) ? 1 : 0]);
    }
  }

  bool is_taken(BlockId block) {
    const ValueId condition = kernel_.terminator(block)->sources[0].value();
    if (is_mask(kernel_, condition)) return mask() != 0;
    return reg(condition)[std::countr_zero(mask() | 1 << (kLanes - 1))] % 2 != 0;
  }

  uint64_t hash_of_sources(const Instruction& inst, int lane) {
    uint64_t hash = inst.origin;
    for_each_use(inst, [&](ValueId value) {
      if (!is_mask(kernel_, value)) hash = mix(hash, reg(value)[lane]);
    });
    return hash;
  }

  void step(const Instruction& inst) {
    const auto word = [&](int i) { return reg(inst.sources[i].value())[0]; };
    uint64_t bits = 0, sum = 0;
    Register lanes{};
    for (int lane = 0; lane < kLanes; ++lane) {
      if ((mask() >> lane & 1) == 0) continue;
      lanes[lane] = mix(hash_of_sources(inst, lane), lane);
      bits |= (lanes[lane] & 1) << lane;
      sum += lanes[lane];
      if (inst.accesses.empty()) continue;
      std::vector<uint64_t>& stored = stores_[lane][inst.accesses[0].object.index];
      if (inst.opcode == Opcode::Store) stored.push_back(lanes[lane]);
      lanes[lane] = mix(lanes[lane], stored.size());
    }
    if (inst.opcode == Opcode::WaveReduce) lanes.fill(sum);
    const uint64_t scalar = inst.opcode == Opcode::Mov           ? word(0)
                            : inst.opcode == Opcode::And         ? word(0) & word(1)
                            : inst.opcode == Opcode::Or          ? word(0) | word(1)
                            : inst.opcode == Opcode::Xor         ? word(0) ^ word(1)
                            : inst.opcode == Opcode::OtherScalar ? mix(hash_of_sources(inst, 0))
                                                                 : bits;
    for_each_def(inst, [&](ValueId value) {
      for (int lane = 0; lane < kLanes; ++lane) {
        if (is_uniform(kernel_[value].file)) {
          reg(value)[lane] = scalar;
        } else if ((mask() >> lane & 1) != 0) {
          reg(value)[lane] = lanes[lane];
        }
      }
    });
  }

  const Kernel& kernel_;
  std::map<std::pair<RegFile, uint32_t>, Register> registers_;
  Stores stores_;
};

}  // namespace bench_sched
