// Textures and surfaces. An image's handle is the last source.
#include <algorithm>

#include "workloads/ptx/context.h"

namespace bench_sched::ptx {
namespace {

using enum Opcode;
using Mode = MemoryAccess::Mode;

struct Place {
  Operand coordinates;
  Operand handle;
  uint8_t dimensions = 0;
};

// [image, {x, y}], perhaps with a sampler between them.
Place read_place(Context& in, const Argument& argument) {
  if (argument.kind != Argument::Kind::Memory || argument.elements.size() < 2) {
    fail("needs an image and coordinates in brackets");
  }
  const bool layered = in.has("a1d") || in.has("a2d") || in.has("acube") || in.has("a2dms");
  const bool one = in.has("1d") || in.has("a1d");
  const bool three = in.has("3d") || in.has("cube") || in.has("acube");
  const size_t count = (one ? 1 : three ? 3 : 2) + layered;
  Words words = in.read_elements(argument.elements.back(), kWord);
  if (words.size() < count) fail("has too few coordinates");
  words.resize(count);
  // PTX puts the layer first, and the IR the coordinate that runs fastest.
  if (layered) std::ranges::rotate(words, words.begin() + 1);
  return {in.list(words), in.read(argument.elements[0], kWord)[0],
          static_cast<uint8_t>(count - (layered && in.type(in.type_count() - 1).is_float()))};
}

void fetch(Context& in) {
  const Argument& first = in.argument(0);
  const Argument& destination = first.kind == Argument::Kind::Pair ? first.elements[0] : first;
  const DataType type = in.type(0);
  const Place place = read_place(in, in.argument(1));
  std::vector<Operand> sources = {place.coordinates};
  for (size_t i = 2; i < in.argument_count(); ++i) in.read_registers(in.argument(i), sources);
  sources.push_back(place.handle);

  const Operand texel = in.fresh(in.element_count(destination));
  in.emit_guarded(in.type(1).is_float() ? Sample : ImageLoad, {texel}, std::move(sources))
      .accesses = {{.space = Space::Image,
                    .ordering = MemoryAccess::Ordering::Invariant,
                    .dimensions = place.dimensions}};
  in.write(destination, words_in(texel), type);
  if (&destination != &first) in.write(first.elements[1], {imm(~0U)}, kPredicate);  // Resident.
}

void access_surface(Context& in) {
  const bool loads = in.opcode() == "suld";
  const DataType type = in.type();
  const Place place = read_place(in, in.argument(loads ? 1 : 0));
  const Argument& data = in.argument(loads ? 0 : 1);
  const size_t count = in.element_count(data);
  const MemoryAccess access{.space = Space::Image,
                            .mode = loads                   ? Mode::Load
                                    : in.opcode() == "sust" ? Mode::Store
                                                            : Mode::Update,
                            .dimensions = place.dimensions,
                            .size = static_cast<uint32_t>(count * type.bytes())};
  if (loads) {
    const Operand texel = in.fresh(count * type.words());
    in.emit_guarded(ImageLoad, {texel}, {place.coordinates, place.handle}).accesses = {access};
    in.write(words_in(texel), type);
  } else {
    const Operand texel = in.list(in.read_elements(data, type));
    in.emit_guarded(ImageStore, {}, {place.coordinates, texel, place.handle}).accesses = {access};
  }
}

}  // namespace

bool lower_image(Context& in) {
  const string_view opcode = in.opcode();
  if (opcode == "tex" || opcode == "tld4") {
    fetch(in);
  } else if (opcode == "suld" || opcode == "sust" || opcode == "sured") {
    access_surface(in);
  } else if (opcode == "txq" || opcode == "suq" || opcode == "istypep") {
    lower_opaque(in, OtherInt);
  } else {
    return false;
  }
  return true;
}

}  // namespace bench_sched::ptx
