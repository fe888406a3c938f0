// Lowers mbarriers, bulk copies, tensor maps and what concerns clusters.
#include <algorithm>
#include <utility>

#include "ir/async.h"
#include "transforms/lowering/integers.h"
#include "workloads/ptx/context.h"

namespace bench_sched::ptx {
namespace {

using enum Opcode;
using Mode = MemoryAccess::Mode;

// A generic address will do too, since its low word is the address in shared memory.
Operand shared_address(Context& in, const Argument& argument) {
  if (argument.kind != Argument::Kind::Memory) fail("needs an address in brackets");
  return in.read(argument.elements[0], kWord)[0];
}

Instruction& emit_on_mbarrier(Context& in, Opcode opcode, const Argument& address,
                              std::vector<Operand> results, std::vector<Operand> sources) {
  MemoryAccess access = mbarrier_access();
  sources.insert(sources.begin(), read_address(in, address, access));
  Instruction& inst = in.emit_guarded(opcode, std::move(results), std::move(sources));
  inst.accesses = {access};
  return inst;
}

void wait_for_phase(Context& in) {
  const Operand phase =
      in.has("parity") ? in.op(Shl, {in.word(2), imm(31)}) : in.read(2, kDoubleWord)[1];
  const Operand ended = in.fresh(1, RegFile::Predicate);
  emit_on_mbarrier(in, MBarrierWait, in.argument(1), {ended}, {phase});
  in.write({ended}, kPredicate);
}

void arrive_at_mbarrier(Context& in) {
  const Operand amount = in.argument_count() > 2 ? in.word(2) : imm(1);
  const bool expects = in.has("expect_tx");
  const bool keeps_token = in.argument(0).kind != Argument::Kind::Sink;
  const Operand token = in.fresh(2);
  emit_on_mbarrier(
      in, MBarrierArrive, in.argument(1), keeps_token ? Words{token} : Words(),
      {expects ? imm(1) : amount, expects ? amount : imm(0), imm(in.has("arrive_drop") ? 1 : 0)});
  if (keeps_token) in.write(words_in(token), kDoubleWord);
}

void mbarrier(Context& in) {
  if (in.has("init")) {
    emit_on_mbarrier(in, MBarrierInit, in.argument(0), {}, {in.word(1)});
  } else if (in.has("test_wait") || in.has("try_wait")) {
    wait_for_phase(in);
  } else if (in.has("arrive") || in.has("arrive_drop")) {
    arrive_at_mbarrier(in);
  } else if (in.has("expect_tx") || in.has("complete_tx")) {
    const Operand bytes = in.has("expect_tx") ? in.word(1) : in.op(IMad, {in.word(1), imm(~0U)});
    emit_on_mbarrier(in, MBarrierArrive, in.argument(0), {}, {imm(0), bytes, imm(0)});
  } else {
    lower_opaque(in, in.has("inval") ? SideEffect : OtherInt);
  }
}

// Without .noinc the arrival does not count, but the phase cannot end before it.
void arrive_after_copies(Context& in) {
  const bool counts = in.has("noinc");
  if (!counts) emit_on_mbarrier(in, MBarrierArrive, in.argument(0), {}, {imm(0), imm(1), imm(0)});
  emit_on_mbarrier(in, MBarrierArrive, in.argument(0), {},
                   {imm(counts ? 1 : 0), imm(counts ? 0 : ~0U), imm(0)})
      .deferred = true;
}

// st.async and red.async: only their mbarrier tells when they are done.
void store_remotely(Context& in) {
  std::vector<Operand> sources = {shared_address(in, in.argument(0))};
  in.read_registers(in.argument(1), sources);
  const uint32_t bytes = in.element_count(in.argument(1)) * in.type().bytes();
  sources.insert(sources.end(), {imm(0), imm(0 - bytes), imm(0)});
  emit_on_mbarrier(in, MBarrierArrive, in.argument(2), {}, std::move(sources));
}

// The modifiers name the destination's space, and then the source's.
void bulk_copy(Context& in) {
  std::vector<Space> spaces;
  for (const string_view modifier : in.statement().modifiers) {
    if (const std::optional<Space> space = find_space(modifier)) spaces.push_back(*space);
    if (modifier.substr(0, 6) == "im2col") note_ignored(in.kernel(), "im2col");
  }
  if (spaces.size() != 2) fail("needs the spaces of its destination and its source");
  const bool loads = spaces[0] == Space::Shared;
  const bool is_tensor = in.has("tensor");
  std::vector<Operand> sources;
  std::vector<MemoryAccess> accesses;
  Words extent;
  for (const size_t side : {1, 0}) {
    MemoryAccess& access =
        accesses.emplace_back(MemoryAccess{.space = spaces[side],
                                           .mode = side == 1                    ? Mode::Load
                                                   : in.has("reduce") && !loads ? Mode::Update
                                                                                : Mode::Store,
                                           .ordering = MemoryAccess::Ordering::Ordered,
                                           .first_source = static_cast<uint8_t>(sources.size()),
                                           .size = 16});
    const Argument& address = in.argument(side);
    sources.push_back(read_address(in, address, access));
    if (!is_tensor || access.space == Space::Shared) continue;
    if (address.elements.size() != 2) fail("needs a map and coordinates, as in [map, {x, y}]");
    extent = in.read_elements(address.elements[1], kWord);
    if (extent.size() > kMaxTensorDimensions) fail("has too many coordinates");
    access.dimensions = extent.size();
  }
  size_t next = 2;
  if (!is_tensor) extent = {in.word(next++)};
  sources.push_back(loads ? shared_address(in, in.argument(next++)) : imm(0));
  if (next < in.argument_count() && in.argument(next).kind == Argument::Kind::Vector) ++next;
  sources.push_back(in.has("multicast") ? in.word(next, {DataType::Kind::Unsigned, 16}) : imm(0));
  sources.insert(sources.end(), extent.begin(), extent.end());
  Instruction& inst = in.emit_guarded(BulkCopy, {}, std::move(sources));
  inst.accesses = accesses;
  if (std::ranges::count(in.statement().modifiers, "cta_group::2") > 0)
    inst.scope = BarrierScope::Cluster;
}

void bulk_statement(Context& in) {
  if (in.has("commit_group")) {
    in.emit_guarded(AsyncCommit, {}, {}).queue = AsyncQueue::Bulk;
  } else if (in.has("wait_group")) {
    in.emit_guarded(AsyncWait, {}, {imm(read_literal(in, 0))}).queue = AsyncQueue::Bulk;
  } else if (in.has("prefetch")) {
    in.emit_guarded(SideEffect, {}, {});
    note_ignored(in.kernel(), "bulk_prefetch");
  } else {
    bulk_copy(in);
  }
}

// Writes some bits of a map in shared memory, from a bit of the byte at `offset` on.
void write_field(Context& in, int offset, int bit, int bits, Operand value) {
  MemoryAccess access{.space = Space::Shared};
  const Operand address = read_address(in, in.argument(0), access);
  access.offset += int64_t{offset} / 4 * 4;
  if (bits < 32) {
    const Operand old = in.fresh();
    in.emit_guarded(Load, {old}, {address}).accesses = {access};
    value = in.op(BitInsert, {value, old, imm(offset % 4 * 8 + bit), imm(bits)});
  }
  access.mode = Mode::Store;
  in.emit_guarded(Store, {}, {address, in.list({value})}).accesses = {access};
}

void replace_in_map(Context& in) {
  const size_t last = in.argument_count() - 1;
  const int nth = last > 1 ? int(std::min<uint64_t>(read_literal(in, 1), kMaxTensorDimensions)) : 0;
  const Words value = in.read(last, in.has("b64") ? kDoubleWord : kWord);
  const auto less_one = [&] { return in.op(IAdd, {value[0], imm(~0U)}); };
  if (in.has("global")) {
    in.emit_guarded(SideEffect, {}, value);  // Only a map in shared memory is followed.
  } else if (in.has("global_address")) {
    write_field(in, map_layout::kAddress, 0, 32, value[0]);
    write_field(in, map_layout::kAddress + 4, 0, 32, value.back());
  } else if (in.has("global_stride")) {
    write_field(in, map_layout::kStrides + 4 * nth, 0, 32,
                in.op(FunnelRight, {value[0], value.back(), imm(4)}));
  } else if (in.has("global_dim")) {
    write_field(in, map_layout::kSizes + 4 * nth, 0, 32, less_one());
  } else if (in.has("box_dim")) {
    write_field(in, map_layout::kBox + nth, 0, 8, less_one());
  } else if (in.has("element_stride")) {
    write_field(in, map_layout::kSteps, 3 * nth, 3, less_one());
  } else if (in.has("rank")) {
    write_field(in, map_layout::kFormat, 4, 3, value[0]);
  } else if (in.has("elemtype")) {
    write_field(in, map_layout::kFormat, 7, 4, value[0]);
  } else {
    in.emit_guarded(SideEffect, {}, {});
  }
}

// As ptxas does it: each lane swaps one word of the map into global memory.
void publish_map(Context& in) {
  const Operand lane = in.op(ReadSpecial, {Operand::special(Special::Lane)});
  const Operand offset = in.op(Shl, {lane, imm(2)});
  const Operand from = in.op(IAdd, {shared_address(in, in.argument(1)), offset});
  const Operand word = in.fresh();
  in.emit_guarded(Load, {word}, {from}).accesses = {{.space = Space::Shared}};
  if (in.argument(0).kind != Argument::Kind::Memory) fail("needs an address in brackets");
  const Words base = in.read(in.argument(0).elements[0], kDoubleWord);
  const Operand to = in.list(add(in, base, {offset, imm(0)}));
  in.emit_guarded(Atomic, {}, {to, word}).accesses = {
      {.mode = Mode::Update, .ordering = MemoryAccess::Ordering::Ordered, .bypass_l1 = true}};
}

void cluster_barrier(Context& in) {
  const bool arrives = in.has("arrive");
  if (arrives && !in.has("relaxed")) in.emit_guarded(Fence, {}, {});
  in.emit_guarded(arrives ? BarrierArrive : Barrier, {}, {}).scope = BarrierScope::Cluster;
}

void map_to_rank(Context& in) {
  Words address = in.read(1, in.type());
  address[0] = in.op(Permute, {address[0], in.word(2), imm(0x4210)});
  in.write(address, in.type());
}

}  // namespace

bool lower_async(Context& in) {
  const string_view opcode = in.opcode();
  if (opcode == "mbarrier") {
    mbarrier(in);
  } else if (opcode == "cp" && in.has("bulk")) {
    bulk_statement(in);
  } else if (opcode == "cp" && in.has("mbarrier")) {
    arrive_after_copies(in);
  } else if ((opcode == "st" || opcode == "red") && in.has("async") && in.has("mbarrier")) {
    store_remotely(in);
  } else if (opcode == "tensormap") {
    in.has("replace") ? replace_in_map(in) : publish_map(in);
  } else if (opcode == "barrier" && in.has("cluster")) {
    cluster_barrier(in);
  } else if (opcode == "mapa") {
    map_to_rank(in);
  } else if (opcode == "getctarank") {
    in.write({in.op(Shr, {in.word(1), imm(kRankShift)})}, kWord);
  } else if (opcode == "setmaxnreg") {
    in.emit(SetRegisters, {}, {imm(read_literal(in, 0))});
  } else if (opcode == "griddepcontrol" || in.has("tensormap") ||
             (opcode == "fence" && (in.has("proxy") || in.has("mbarrier_init")))) {
    in.emit_guarded(SideEffect, {}, {});
  } else {
    return false;
  }
  return true;
}

}  // namespace bench_sched::ptx
