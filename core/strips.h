// Runs a kernel down the rows of column-major storage, as many rows at a time as the processor's
// vectors hold. Each row sees the same operations in the same order at any width, so results are
// the same bit for bit on every processor, and the binary needs no more than plain x86-64.

#ifndef WARY_CORE_STRIPS_H_
#define WARY_CORE_STRIPS_H_

#include <cstring>

#include "core/algebra.h"

namespace wary {

template <int kWidth>
struct PackOf {
  using Type [[gnu::vector_size(kWidth * sizeof(double))]] = double;
};
template <>
struct PackOf<1> {
  using Type = double;
};

// kWidth adjacent rows. A Pack has a value for each, and the arithmetic of a double.
template <int kWidth>
struct Strip {
  using Pack = typename PackOf<kWidth>::Type;
  static constexpr Index kRows = kWidth;

  [[gnu::always_inline]] static Pack All(double value) { return value - Pack{}; }
  [[gnu::always_inline]] Pack Load(const double* column) const {
    Pack pack;
    std::memcpy(&pack, column + first, sizeof pack);
    return pack;
  }
  [[gnu::always_inline]] void Store(double* column, const Pack& pack) const {
    std::memcpy(column + first, &pack, sizeof pack);
  }

  Index first;
};

namespace internal {

template <int kWidth, typename Kernel>
[[gnu::always_inline]] inline void StripsFrom(Index first, Index rows, Kernel kernel) {
  for (; first + kWidth <= rows; first += kWidth) kernel(Strip<kWidth>{first});
  if constexpr (kWidth > 1) StripsFrom<kWidth / 2>(first, rows, kernel);
}

#ifdef __x86_64__
template <typename Kernel>
[[gnu::target("avx512f"), gnu::flatten]] void StripsOfEight(Index rows, const Kernel& kernel) {
  StripsFrom<8>(0, rows, kernel);
}

template <typename Kernel>
[[gnu::target("avx2"), gnu::flatten]] void StripsOfFour(Index rows, const Kernel& kernel) {
  StripsFrom<4>(0, rows, kernel);
}
#endif

template <typename Kernel>
[[gnu::flatten]] void StripsOfTwo(Index rows, const Kernel& kernel) {
  StripsFrom<2>(0, rows, kernel);
}

}  // namespace internal

// Calls `kernel` with Strip<>s that cover the rows. It should capture pointers and sizes by value,
// or the compiler must read them again after every Store().
template <typename Kernel>
void ForStrips(Index rows, const Kernel& kernel) {
#ifdef __x86_64__
  if (rows >= 8 && __builtin_cpu_supports("avx512f")) return internal::StripsOfEight(rows, kernel);
  if (rows >= 4 && __builtin_cpu_supports("avx2")) return internal::StripsOfFour(rows, kernel);
#endif
  internal::StripsOfTwo(rows, kernel);
}

}  // namespace wary

#endif  // WARY_CORE_STRIPS_H_
