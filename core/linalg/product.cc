#include "core/linalg/product.h"

#include <algorithm>
#include <array>

#include "core/linalg/strips.h"

namespace wary::internal {
namespace {

constexpr Index kGatheredDepth = 64;

// Sets kCount columns of the strip at a time, from `column` on, with their sums in registers.
template <int kCount, typename Rows>
[[gnu::always_inline]] inline void SetColumns(const Product& p, Rows strip, Index column) {
  for (; column + kCount <= p.columns; column += kCount) {
    double* const result = p.result + column * p.result_stride;
    const double* left = p.left.data;
    const double* right = p.right.data + column * p.right.column_stride;
    std::array<typename Rows::Pack, kCount> sums;
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      sums[j] = p.add ? strip.Load(result + j * p.result_stride) : Rows::All(0);
    }
    for (Index k = 0; k < p.depth; ++k, left += p.left.column_stride, right += p.right.row_stride) {
      const auto factor = strip.Load(left);
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j)
        sums[j] = sums[j] + factor * right[j * p.right.column_stride];
    }
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) strip.Store(result + j * p.result_stride, sums[j]);
  }
  if constexpr (kCount > 1) SetColumns<kCount / 2>(p, strip, column);
}

// Copies the strip's rows of the left operand side by side first.
template <typename Rows>
[[gnu::always_inline]] inline void SetGathered(const Product& whole, Rows strip) {
  alignas(64) std::array<double, Rows::kRows * kGatheredDepth> gathered;
  Product part = whole;
  part.left = {gathered.data(), 1, Rows::kRows};
  part.result += strip.first;
  for (Index done = 0; done < whole.depth; done += kGatheredDepth, part.add = true) {
    part.depth = std::min(kGatheredDepth, whole.depth - done);
    part.right.data = whole.right.data + done * whole.right.row_stride;
    const Index stride = whole.left.row_stride;
    for (Index k = 0; k < part.depth; ++k) {
      const double* entry =
          whole.left.data + strip.first * stride + (done + k) * whole.left.column_stride;
#pragma GCC unroll 8
      for (Index i = 0; i < Rows::kRows; ++i, entry += stride)
        gathered[k * Rows::kRows + i] = *entry;
    }
    SetColumns<4>(part, Rows{0}, 0);
  }
}

}  // namespace

void Run(const Product& product) {
  if (product.left.row_stride == 1 || product.depth == 0) {
    ForTallStrips(product.rows, [product](auto strip) { SetColumns<4>(product, strip, 0); });
  } else {
    ForTallStrips(product.rows, [&](auto strip) { SetGathered(product, strip); });
  }
}

void RunOnVector(const double* left, Index stride, const double* right, Index rows, Index depth,
                 double* result) {
  ForTallStrips(rows, [=](auto strip) {
    auto sum = strip.All(0);
    for (Index k = 0; k < depth; ++k) sum = sum + strip.Load(left + k * stride) * right[k];
    strip.Store(result, sum);
  });
}

}  // namespace wary::internal
