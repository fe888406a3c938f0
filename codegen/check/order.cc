// Proves that an order keeps every dependence that carries meaning.
//
// No pair of instructions is ever compared. Each rule walks a block in input order, remembers
// which of the instructions so far the new order puts last, and tests the next against that one.
#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "codegen/check/checker.h"
#include "codegen/check/parts.h"
#include "ir/analysis/liveness.h"

namespace bench_sched {
namespace {

using checker::is_ordered;
using checker::mention;

// Among a set of instructions, the one that comes last in the new order.
struct Last {
  int64_t position = -1;
  InstId inst;
  void include(const Last& other) {
    if (other.position > position) *this = other;
  }
};

// Accesses with one base differ only by their offsets.
using Base = uint32_t;

// Like Last, but a query can exclude the accesses of one base.
class LastByBase {
 public:
  void include(Base base, const Last& last) {
    if (base == base_) {
      last_.include(last);
    } else if (last.position > last_.position) {
      runner_up_ = std::exchange(last_, last);
      base_ = base;
    } else {
      runner_up_.include(last);
    }
  }
  const Last& without(Base base) const { return base == base_ ? runner_up_ : last_; }

 private:
  Base base_ = 0;
  Last last_;
  Last runner_up_;  // Among the other bases.
};

// A load must follow the earlier writes, and a write all earlier accesses.
template <typename T>
struct ByMode {
  T writes;
  T all;
  const T& before(const MemoryAccess& access) const { return access.writes() ? all : writes; }
};

// A wider access gets a base of its own, which bounds the search for overlaps.
constexpr int64_t kWidest = 128;

class Bases {
 public:
  Base of(const Instruction& inst, const MemoryAccess& access);

 private:
  absl::flat_hash_map<std::vector<uint64_t>, Base> bases_;
  Base next_base_ = 1;
};

// The block's plain accesses so far that share one set of alias scopes.
class Accesses {
 public:
  // The last access that must stay before `access`, ignoring alias scopes.
  Last last_conflict(const MemoryAccess& access, Base base) const;
  void add(const MemoryAccess& access, Base base, const Last& place);
  int64_t last_position() const { return last_position_; }

 private:
  // Wildcards for the keys of `regions_`.
  static constexpr Space kEverySpace = Space::Count;
  static constexpr ObjectId kEveryObject{ObjectId::kNone - 1};

  int64_t last_position_ = -1;
  absl::flat_hash_map<std::pair<Space, ObjectId>, ByMode<LastByBase>> regions_;
  absl::btree_map<std::tuple<Base, int64_t, uint32_t>, ByMode<Last>> ranges_;  // Offset and size.
};

Base Bases::of(const Instruction& inst, const MemoryAccess& access) {
  if (access.space == Space::Image || access.size == 0 || access.size > kWidest) {
    return next_base_++;
  }
  std::vector<uint64_t> key = {static_cast<uint64_t>(access.space), access.object.index};
  for (size_t i = 0; i < access.address_sources; ++i) {
    const Operand& source = inst.sources[access.first_source + i];
    if (source.is_undef() || source.modified()) return next_base_++;
    key.insert(key.end(), {static_cast<uint64_t>(source.kind), source.bank, source.bits,
                           source.values.size()});
    for (const ValueId value : source.values) key.push_back(value.index);
  }
  const auto [entry, is_new] = bases_.try_emplace(std::move(key), next_base_);
  next_base_ += is_new;
  return entry->second;
}

Last Accesses::last_conflict(const MemoryAccess& access, Base base) const {
  Last last;
  const Space own_space = access.space == Space::Generic ? kEverySpace : access.space;
  const ObjectId own_object = access.object.valid() ? access.object : kEveryObject;
  for (const Space space : {own_space, Space::Generic}) {
    for (const ObjectId object : {own_object, ObjectId()}) {
      const auto region = regions_.find({space, object});
      if (region != regions_.end()) last.include(region->second.before(access).without(base));
    }
  }
  const auto end = ranges_.lower_bound({base, access.offset + access.size, 0});
  for (auto it = ranges_.lower_bound({base, access.offset - kWidest, 0}); it != end; ++it) {
    const auto [same_base, offset, size] = it->first;
    if (offset + size > access.offset) last.include(it->second.before(access));
  }
  return last;
}

void Accesses::add(const MemoryAccess& access, Base base, const Last& place) {
  last_position_ = std::max(last_position_, place.position);
  for (const Space space : {access.space, kEverySpace}) {
    for (const ObjectId object : {access.object, kEveryObject}) {
      ByMode<LastByBase>& region = regions_[{space, object}];
      region.all.include(base, place);
      if (access.writes()) region.writes.include(base, place);
    }
  }
  ByMode<Last>& range = ranges_[{base, access.offset, access.size}];
  range.all.include(place);
  if (access.writes()) range.writes.include(place);
}

// Whether the access reads memory that the kernel never writes, and so may move freely.
bool is_invariant(const MemoryAccess& access) {
  using Ordering = MemoryAccess::Ordering;
  return !access.writes() &&
         (access.ordering == Ordering::Invariant ||
          (access.space == Space::Constant && access.ordering == Ordering::Plain));
}

// Reduces an access to what a compiler could know. That the launch gives an object its own buffer
// does not rule out aliasing, and an image may be a view of a buffer.
MemoryAccess as_compiler_sees(const Kernel& kernel, MemoryAccess access) {
  if (access.object.valid() && kernel.objects[access.object].may_alias) access.object = {};
  if (access.space == Space::Image) access.space = Space::Global;
  return access;
}

ClassSet barrier_classes(const Instruction& inst) {
  const bool is_full_barrier =
      inst.opcode == Opcode::Reconverge || inst.opcode == Opcode::UnknownEffect;
  return is_full_barrier ? kAllClasses : inst.sched_barrier_mask;
}

class OrderChecker {
 public:
  OrderChecker(const Kernel& kernel, const Order& order)
      : kernel_(kernel),
        order_(order),
        definitions_(find_definitions(kernel)),
        position_(kernel.instructions.size(), -1),
        live_out_(kernel.values.size()) {}

  void check(bool with_values) {
    if (order_.size() != kernel_.blocks.size()) {
      fail("the order has ", order_.size(), " blocks, but the kernel has ", kernel_.blocks.size());
    }
    const bool any_constraints =
        with_values && std::ranges::any_of(kernel_.values, [](const Value& value) {
          return value.constraint.kind != RegConstraint::Kind::None;
        });
    if (any_constraints) find_live_outs();
    for (const BlockId block : kernel_.blocks.ids()) {
      if (order_[block] == kernel_[block].instructions) continue;
      check_permutation(block);
      check_ends(block);
      if (with_values) check_uses(block);
      if (any_constraints) check_constraints(block);
      check_sched_barriers(block);
      check_convergence(block);
      check_memory(block);
    }
  }

 private:
  using RegisterKey = std::tuple<RegFile, RegConstraint::Kind, uint32_t>;

  RegisterKey register_of(ValueId id) const {
    const Value& value = kernel_[id];
    return {value.file, value.constraint.kind, value.constraint.unit};
  }
  bool is_constrained(ValueId id) const {
    return kernel_[id].constraint.kind != RegConstraint::Kind::None;
  }

  [[noreturn]] void must_follow(InstId inst, InstId earlier, string_view why) const {
    checker::reject(kernel_, inst, " must follow ", mention(kernel_, earlier), ": ", why);
  }

  void find_live_outs() {
    for (const BlockId block : kernel_.blocks.ids()) {
      for (const InstId id : kernel_[block].instructions) {
        for_each_use(kernel_[id], [&](ValueId value) {
          if (kernel_[id].opcode == Opcode::Phi || definitions_[value].block != block) {
            live_out_[value] = true;
          }
        });
      }
    }
  }

  void check_permutation(BlockId block) {
    constexpr int64_t kExpected = -2;
    for (const InstId id : kernel_[block].instructions) position_[id] = kExpected;
    int64_t next = 0;
    for (const InstId id : order_[block]) {
      if (!position_.has(id)) fail("the order of block ", block.index, " names no instruction");
      if (position_[id] != kExpected) {
        const bool own = std::ranges::count(kernel_[block].instructions, id) > 0;
        checker::reject(kernel_, id, own ? " stands twice in block " : " does not belong in block ",
                        block.index);
      }
      position_[id] = next++;
    }
    for (const InstId id : kernel_[block].instructions) {
      if (position_[id] == kExpected) {
        checker::reject(kernel_, id, " is missing from block ", block.index);
      }
    }
  }

  void check_ends(BlockId block) const {
    const std::vector<InstId>& input = kernel_[block].instructions;
    const std::vector<InstId>& order = order_[block];
    if (kernel_.terminator(block) != nullptr && order.back() != input.back()) {
      must_follow(input.back(), order.back(), "it ends the block");
    }
    const auto leads = [&](InstId id) { return kernel_[id].effect() == Effect::Leading; };
    const auto first_other = std::ranges::find_if_not(order, leads);
    for (size_t i = 0; i < input.size() && leads(input[i]); ++i) {
      if (position_[input[i]] > first_other - order.begin()) {
        must_follow(*first_other, input[i], "that one leads the block");
      }
    }
  }

  void check_uses(BlockId block) const {
    for (const InstId id : kernel_[block].instructions) {
      if (kernel_[id].opcode == Opcode::Phi) continue;
      for_each_use(kernel_[id], [&](ValueId value) {
        const Definition& definition = definitions_[value];
        if (definition.block == block && position_[definition.inst] > position_[id]) {
          must_follow(id, definition.inst, "it reads that one's result");
        }
      });
    }
  }

  // If the input order finds a value in its constrained register, so must the new order: at each
  // reader and, for a live-out value, at the end of the block. Dead writes may be reordered. A
  // write of the execution mask counts as a reader, since the lanes it disables keep their
  // contents.
  void check_constraints(BlockId block) const {
    absl::flat_hash_map<RegisterKey, ValueId> holder;  // No entry: the contents on block entry.
    const auto holds = [&](ValueId value) {
      const auto found = holder.find(register_of(value));
      return found == holder.end() || found->second == value;
    };
    const auto play = [&](const std::vector<InstId>& order, const auto& on_read) {
      holder.clear();
      std::vector<ValueId> in_lanes;  // Since the last write of the mask.
      for (const InstId id : order) {
        if (writes_mask(kernel_, kernel_[id])) {
          for (const ValueId value : std::exchange(in_lanes, {})) on_read(id, value);
        }
        if (kernel_[id].opcode != Opcode::Phi) {
          for_each_use(kernel_[id], [&](ValueId value) {
            if (is_constrained(value)) on_read(id, value);
          });
        }
        for_each_def(kernel_[id], [&](ValueId value) {
          if (!is_constrained(value)) return;
          holder[register_of(value)] = value;
          if (!is_uniform(kernel_[value].file)) in_lanes.push_back(value);
        });
      }
      for (const InstId id : order) {
        for_each_def(kernel_[id], [&](ValueId value) {
          if (is_constrained(value) && live_out_[value]) on_read(InstId(), value);
        });
      }
    };

    absl::flat_hash_map<std::pair<InstId, ValueId>, bool> found_in_input;
    play(kernel_[block].instructions,
         [&](InstId reader, ValueId value) { found_in_input[{reader, value}] = holds(value); });
    play(order_[block], [&](InstId reader, ValueId value) {
      if (holds(value) || !found_in_input[{reader, value}]) return;
      const InstId intruder = definitions_[holder.at(register_of(value))].inst;
      if (!reader.valid()) {
        must_follow(definitions_[value].inst, intruder, "its result must be left in their home");
      }
      checker::reject(kernel_, intruder, " overwrites the home of a value before ",
                      mention(kernel_, reader), " has read it");
    });
  }

  void check_sched_barriers(BlockId block) const {
    EnumArray<TimingClass, Last> members;
    EnumArray<TimingClass, Last> barriers;
    InstId previous;
    for (const InstId id : kernel_[block].instructions) {
      const Instruction& inst = kernel_[id];
      const Last place{position_[id], id};
      if (inst.bundled_with_pred && position_[previous] + 1 != place.position) {
        must_follow(id, previous, "it stays directly after that one, in their bundle");
      }
      previous = id;
      const TimingClass own = timing_class(kernel_, inst);
      if (barriers[own].position > place.position) {
        must_follow(id, barriers[own].inst,
                    absl::StrCat("no ", name_of(own), " instruction may cross that one"));
      }
      for (const TimingClass timing : all_of_enum<TimingClass>()) {
        if ((barrier_classes(inst) & class_bit(timing)) == 0) continue;
        if (members[timing].position > place.position) {
          must_follow(id, members[timing].inst,
                      absl::StrCat("no ", name_of(timing), " instruction may cross it"));
        }
        barriers[timing].include(place);
      }
      members[own].include(place);
    }
  }

  // An instruction that reads other lanes, or writes one register for them all, must find the same
  // lanes active as it did in the input.
  void check_convergence(BlockId block) const {
    Last last_sync;
    Last last_collective;
    for (const InstId id : kernel_[block].instructions) {
      const Instruction& inst = kernel_[id];
      const Last place{position_[id], id};
      bool collective = inst.effect() == Effect::Convergent;
      for_each_def(inst, [&](ValueId value) { collective |= is_uniform(kernel_[value].file); });
      if (inst.opcode == Opcode::Diverge || inst.opcode == Opcode::WaveSync) {
        if (last_collective.position > place.position) {
          must_follow(id, last_collective.inst, "that one depends on which lanes are active");
        }
        last_sync.include(place);
      } else if (collective) {
        if (last_sync.position > place.position) {
          must_follow(id, last_sync.inst, "it depends on which lanes are active");
        }
        last_collective.include(place);
      }
    }
  }

  bool keeps_all_effects_in_order(BlockId block) const {
    int64_t previous = -1;
    for (const InstId id : kernel_[block].instructions) {
      if (kernel_[id].accesses.empty() && !is_ordered(kernel_[id])) continue;
      if (std::exchange(previous, position_[id]) > position_[id]) return false;
    }
    return true;
  }

  void check_memory(BlockId block) const {
    if (keeps_all_effects_in_order(block)) return;
    Last ordered;
    Last any;
    Bases bases;
    std::map<std::pair<uint64_t, uint64_t>, Accesses> by_scopes;
    for (const InstId id : kernel_[block].instructions) {
      const Instruction& inst = kernel_[id];
      const Last place{position_[id], id};
      const auto after = [&](const Last& last, string_view why) {
        if (last.position > place.position) must_follow(id, last.inst, why);
      };
      if (inst.opcode == Opcode::SetPriority) continue;  // It changes only when things happen.
      if (is_ordered(inst)) {
        after(any, "it keeps its place among accesses and ordered instructions");
        ordered = any = place;
        continue;
      }
      for (const MemoryAccess& given : inst.accesses) {
        if (is_invariant(given)) continue;
        after(ordered, "that one keeps its place among accesses and ordered instructions");
        const Base base = bases.of(inst, given);
        const MemoryAccess access = as_compiler_sees(kernel_, given);
        for (const auto& [key, accesses] : by_scopes) {
          const auto [scopes, avoids] = key;
          if (accesses.last_position() < place.position || (scopes & access.avoids) != 0 ||
              (avoids & access.scopes) != 0) {
            continue;
          }
          after(accesses.last_conflict(access, base), "they may touch the same memory");
        }
        by_scopes[{access.scopes, access.avoids}].add(access, base, place);
        any.include(place);
      }
    }
  }

  const Kernel& kernel_;
  const Order& order_;
  const IndexVector<ValueId, Definition> definitions_;
  IndexVector<InstId, int64_t> position_;  // In the new order of its block.
  IndexVector<ValueId, bool> live_out_;
};

}  // namespace

bool checker::is_ordered(const Instruction& inst) {
  if (inst.effect() == Effect::Ordered) return true;
  if (inst.effect() == Effect::Memory && inst.accesses.empty()) return true;
  return std::ranges::any_of(inst.accesses, [](const MemoryAccess& access) {
    return access.ordering == MemoryAccess::Ordering::Ordered;
  });
}

void checker::check_effects(const Kernel& kernel, const Order& order) {
  OrderChecker(kernel, order).check(/*with_values=*/false);
}

absl::Status check_order(const Kernel& kernel, const Order& order) {
  const auto check = [&] {
    OrderChecker(kernel, order).check(/*with_values=*/true);
    return true;
  };
  return catch_failure(check).status();
}

}  // namespace bench_sched
