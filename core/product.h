// Matrix products for the step path. They allocate nothing, and use the processor's widest vectors.
// Operands are stored matrices, or blocks or transposes of them. The result's columns are
// contiguous, and it overlaps neither operand.

#ifndef WARY_CORE_PRODUCT_H_
#define WARY_CORE_PRODUCT_H_

#include "core/algebra.h"

namespace wary {
namespace internal {

struct Operand {
  const double* data;
  Index row_stride;
  Index column_stride;
};

struct Product {
  Operand left;
  Operand right;
  double* result;
  Index result_stride;
  Index rows;
  Index depth;
  Index columns;
  bool add;
};

void Run(const Product& product);

template <typename Left, typename Right, typename Result>
void Run(const Left& left, const Right& right, Result& result, bool add) {
  eigen_assert(left.cols() == right.rows() && result.rows() == left.rows() &&
               result.cols() == right.cols() && result.rowStride() == 1);
  Run({.left = {left.data(), left.rowStride(), left.colStride()},
       .right = {right.data(), right.rowStride(), right.colStride()},
       .result = result.data(),
       .result_stride = result.colStride(),
       .rows = left.rows(),
       .depth = left.cols(),
       .columns = right.cols(),
       .add = add});
}

// Gathering a transposed operand does not pay for shorter sums than this.
inline constexpr Index kLeastGathered = 8;

}  // namespace internal

// result = left × right. Each entry's terms are added in order.
template <typename Left, typename Right, typename Result>
void SetProduct(const Left& left, const Right& right, Result&& result) {
  internal::Run(left, right, result, false);
}

// result += left × right.
template <typename Left, typename Right, typename Result>
void AddProduct(const Left& left, const Right& right, Result&& result) {
  internal::Run(left, right, result, true);
}

// result += leftᵀ × right.
template <typename Left, typename Right, typename Result>
void AddInnerProducts(const Left& left, const Right& right, Result&& result) {
  if (left.rows() >= internal::kLeastGathered) return AddProduct(left.transpose(), right, result);
  result.noalias() += left.transpose().lazyProduct(right);
}

// result = scale × leftᵀ × right.
template <typename Left, typename Right, typename Result>
void SetInnerProducts(double scale, const Left& left, const Right& right, Result&& result) {
  if (left.rows() < internal::kLeastGathered) {
    result.noalias() = scale * left.transpose().lazyProduct(right);
    return;
  }
  SetProduct(left.transpose(), right, result);
  result *= scale;
}

}  // namespace wary

#endif  // WARY_CORE_PRODUCT_H_
