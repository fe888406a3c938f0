// Typed indices into flat arrays, so that a value's number cannot be taken for a block's.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace bench_sched {

template <typename Tag>
struct Index {
  static constexpr uint32_t kNone = ~0U;
  uint32_t index = kNone;

  constexpr Index() = default;
  constexpr explicit Index(size_t i) : index(static_cast<uint32_t>(i)) {}
  constexpr bool valid() const { return index != kNone; }
  constexpr auto operator<=>(const Index&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, Index id) {
    return Hash::combine(std::move(hash), id.index);
  }
};

// The indices 0 to size - 1, for a range-based for.
template <typename Id>
struct IndexRange {
  struct Iterator {
    Id id;
    Id operator*() const { return id; }
    void operator++() { ++id.index; }
    bool operator==(const Iterator&) const = default;
  };
  size_t size;
  Iterator begin() const { return {Id(0)}; }
  Iterator end() const { return {Id(size)}; }
};

// A vector that takes only its own kind of index.
template <typename Id, typename T>
class IndexVector : public std::vector<T> {
 public:
  using std::vector<T>::vector;
  decltype(auto) operator[](Id id) { return std::vector<T>::operator[](id.index); }
  decltype(auto) operator[](Id id) const { return std::vector<T>::operator[](id.index); }
  IndexRange<Id> ids() const { return {this->size()}; }
  bool has(Id id) const { return id.index < this->size(); }
  Id add(T element) {
    this->push_back(std::move(element));
    return Id(this->size() - 1);
  }
};

// An array with one element for each enumerator of an enum that ends in Count.
template <typename Enum, typename T>
struct EnumArray {
  static constexpr size_t kSize = static_cast<size_t>(Enum::Count);
  T elements[kSize]{};

  constexpr T& operator[](Enum e) { return elements[static_cast<size_t>(e)]; }
  constexpr const T& operator[](Enum e) const { return elements[static_cast<size_t>(e)]; }
  constexpr auto begin() { return elements; }
  constexpr auto end() { return elements + kSize; }
  constexpr auto begin() const { return elements; }
  constexpr auto end() const { return elements + kSize; }
  bool operator==(const EnumArray&) const = default;
};

// Every enumerator before Count, for a range-based for.
template <typename Enum>
constexpr EnumArray<Enum, Enum> all_of_enum() {
  EnumArray<Enum, Enum> all;
  for (size_t i = 0; i < all.kSize; ++i) all.elements[i] = static_cast<Enum>(i);
  return all;
}

}  // namespace bench_sched
