// Runs a kernel down the rows of column-major storage, as many rows at a time as the processor's
// vectors hold. Each row sees the same operations in the same order at any width, so results are
// the same bit for bit on every processor, and the binary needs no more than plain x86-64.
// Only linalg/ includes this, and only for kernels that beat Eigen: see
// tests/benchmarks/kernels.cc.

#ifndef WARY_CORE_LINALG_STRIPS_H_
#define WARY_CORE_LINALG_STRIPS_H_

#include <cstring>

#include "core/algebra.h"
#include "core/linalg/batch.h"

namespace wary {

// A value for each of kCount × kWidth rows, with the arithmetic of a double.
template <int kWidth, int kCount = 1>
struct PackOf {
  using Half = typename PackOf<kWidth, kCount / 2>::Type;
  struct Type {
    [[gnu::always_inline]] friend Type operator+(const Type& a, const Type& b) {
      return {a.low + b.low, a.high + b.high};
    }
    [[gnu::always_inline]] friend Type operator-(const Type& a, const Type& b) {
      return {a.low - b.low, a.high - b.high};
    }
    [[gnu::always_inline]] friend Type operator*(const Type& a, const Type& b) {
      return {a.low * b.low, a.high * b.high};
    }
    [[gnu::always_inline]] friend Type operator/(const Type& a, const Type& b) {
      return {a.low / b.low, a.high / b.high};
    }
    [[gnu::always_inline]] friend Type operator*(const Type& a, double b) {
      return {a.low * b, a.high * b};
    }

    Half low, high;
  };
};
template <int kWidth>
struct PackOf<kWidth, 1> {
  using Type [[gnu::vector_size(kWidth * sizeof(double))]] = double;
};
template <>
struct PackOf<1, 1> {
  using Type = double;
};

// Adjacent rows, in kCount vectors of kWidth. Several vectors hide each other's latency.
template <int kWidth, int kCount = 1>
struct Strip {
  using Pack = typename PackOf<kWidth, kCount>::Type;
  using Half = Strip<kWidth, kCount / 2>;
  static constexpr Index kRows = kWidth * kCount;

  [[gnu::always_inline]] static Pack All(double value) {
    return {Half::All(value), Half::All(value)};
  }
  [[gnu::always_inline]] static Pack Max(const Pack& a, const Pack& b) {
    return {Half::Max(a.low, b.low), Half::Max(a.high, b.high)};
  }
  // Folds the upper half of the rows onto the lower, again and again.
  [[gnu::always_inline]] static double Sum(const Pack& pack) {
    return Half::Sum(pack.low + pack.high);
  }
  [[gnu::always_inline]] Pack Load(const double* column) const {
    return {Half{first}.Load(column), Half{first + Half::kRows}.Load(column)};
  }
  [[gnu::always_inline]] void Store(double* column, const Pack& pack) const {
    Half{first}.Store(column, pack.low);
    Half{first + Half::kRows}.Store(column, pack.high);
  }

  Index first;
};

template <int kWidth>
struct Strip<kWidth, 1> {
  using Pack = typename PackOf<kWidth>::Type;
  static constexpr Index kRows = kWidth;

  [[gnu::always_inline]] static Pack All(double value) { return value - Pack{}; }
  [[gnu::always_inline]] static Pack Max(const Pack& a, const Pack& b) { return a > b ? a : b; }
  [[gnu::always_inline]] static double Sum(const Pack& pack) {
    if constexpr (kWidth == 8) {
      return Strip<4>::Sum(__builtin_shufflevector(pack, pack, 0, 1, 2, 3) +
                           __builtin_shufflevector(pack, pack, 4, 5, 6, 7));
    } else if constexpr (kWidth == 4) {
      return Strip<2>::Sum(__builtin_shufflevector(pack, pack, 0, 1) +
                           __builtin_shufflevector(pack, pack, 2, 3));
    } else if constexpr (kWidth == 2) {
      return pack[0] + pack[1];
    } else {
      return pack;
    }
  }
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

template <int kWidth, int kCount, typename Kernel>
[[gnu::always_inline]] inline void StripsFrom(Index first, Index rows, Kernel kernel) {
  for (; first + kWidth * kCount <= rows; first += kWidth * kCount) {
    kernel(Strip<kWidth, kCount>{first});
  }
  if constexpr (kCount > 1) {
    StripsFrom<kWidth, 1>(first, rows, kernel);
  } else if constexpr (kWidth > 1) {
    StripsFrom<kWidth / 2, 1>(first, rows, kernel);
  }
}

// `Cover::Run<kWidth>()` calls the kernel, given the widest vector.
#ifdef __x86_64__
template <typename Cover, typename Kernel>
[[gnu::target("avx512f"), gnu::flatten]] void WithEight(Index rows, const Kernel& kernel) {
  Cover::template Run<8>(rows, kernel);
}

template <typename Cover, typename Kernel>
[[gnu::target("avx2"), gnu::flatten]] void WithFour(Index rows, const Kernel& kernel) {
  Cover::template Run<4>(rows, kernel);
}
#endif

template <typename Cover, typename Kernel>
[[gnu::flatten]] void WithTwo(Index rows, const Kernel& kernel) {
  Cover::template Run<2>(rows, kernel);
}

// Chooses the widest vector that the processor has and the rows can fill.
template <typename Cover, typename Kernel>
void WithWidth(Index rows, const Kernel& kernel) {
#ifdef __x86_64__
  if (rows >= 8 && __builtin_cpu_supports("avx512f")) return WithEight<Cover>(rows, kernel);
  if (rows >= 4 && __builtin_cpu_supports("avx2")) return WithFour<Cover>(rows, kernel);
#endif
  WithTwo<Cover>(rows, kernel);
}

template <bool kTall>
struct InStrips {
  template <int kWidth, typename Kernel>
  [[gnu::always_inline]] static void Run(Index rows, const Kernel& kernel) {
    constexpr int kTallest = kWidth == 8 ? 4 : 2;
    StripsFrom<kWidth, kTall ? kTallest : 1>(0, rows, kernel);
  }
};

}  // namespace internal

// Calls `kernel` with Strip<>s that cover the rows. It should capture pointers and sizes by value,
// or the compiler must read them again after every Store(). What it calls must be always_inline,
// or may be compiled for the narrowest vectors.
template <typename Kernel>
void ForStrips(Index rows, const Kernel& kernel) {
  internal::WithWidth<internal::InStrips<false>>(rows, kernel);
}

// The same with strips as tall as leaves registers for four sums.
template <typename Kernel>
void ForTallStrips(Index rows, const Kernel& kernel) {
  internal::WithWidth<internal::InStrips<true>>(rows, kernel);
}

// A strip that is a whole column of a Batch.
template <int kWidth>
struct BatchStrip : Strip<kWidth, kBatchSteps / kWidth> {
  using Pack = typename Strip<kWidth, kBatchSteps / kWidth>::Pack;

  [[gnu::always_inline]] Pack Get(const double* batch, Index column) const {
    return this->Load(batch + column * kBatchSteps);
  }
  [[gnu::always_inline]] void Set(double* batch, Index column, const Pack& pack) const {
    this->Store(batch + column * kBatchSteps, pack);
  }
  // Σₖ a[k × a_stride] b[k × b_stride], over `count` columns of each.
  [[gnu::always_inline]] Pack Dot(const double* a, Index a_stride, const double* b, Index b_stride,
                                  Index count) const {
    Pack sum = this->All(0);
    for (Index k = 0; k < count; ++k) sum = sum + Get(a, k * a_stride) * Get(b, k * b_stride);
    return sum;
  }
};

namespace internal {

struct InLanes {
  template <int kWidth, typename Kernel>
  [[gnu::always_inline]] static void Run(Index /*rows*/, Kernel kernel) {
    kernel(BatchStrip<kWidth>{});
  }
};

}  // namespace internal

// Calls `kernel` once, with this processor's BatchStrip<>. It should capture as for ForStrips().
template <typename Kernel>
void WithLanes(const Kernel& kernel) {
  internal::WithWidth<internal::InLanes>(kBatchSteps, kernel);
}

}  // namespace wary

#endif  // WARY_CORE_LINALG_STRIPS_H_
