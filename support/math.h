// Integer rounding.
#pragma once

#include <type_traits>

namespace bench_sched {

template <typename T>
constexpr T ceil_div(T x, std::type_identity_t<T> n) {
  return (x + n - 1) / n;
}

template <typename T>
constexpr T round_up(T x, std::type_identity_t<T> n) {
  return ceil_div(x, n) * n;
}

template <typename T>
constexpr T round_down(T x, std::type_identity_t<T> n) {
  return x / n * n;
}

}  // namespace bench_sched
