// Matrix products for the step path. They allocate nothing, and use the processor's widest vectors.
// Operands are stored matrices, or blocks or transposes of them. The result's columns are
// contiguous, and it overlaps neither operand.

#ifndef WARY_CORE_LINALG_PRODUCT_H_
#define WARY_CORE_LINALG_PRODUCT_H_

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
// The commonest product needs less setting up. The columns of `left` are contiguous.
void RunOnVector(const double* left, Index stride, const double* right, Index rows, Index depth,
                 double* result);

template <typename Left, typename Right, typename Result>
[[gnu::always_inline]] inline void Run(const Left& left, const Right& right, Result& result,
                                       bool add) {
  eigen_assert(left.cols() == right.rows() && result.rows() == left.rows() &&
               result.cols() == right.cols());
  eigen_assert(result.rows() == 1 || result.rowStride() == 1);
  if constexpr (Left::SizeAtCompileTime != Eigen::Dynamic &&
                Right::SizeAtCompileTime != Eigen::Dynamic) {
    if (!add) result.setZero();
    const Eigen::Matrix<double, Left::RowsAtCompileTime, Left::ColsAtCompileTime> gathered = left;
    result.noalias() += gathered.lazyProduct(right);
  } else if (Right::ColsAtCompileTime == 1 && !add && left.rowStride() == 1 &&
             right.rowStride() == 1) {
    RunOnVector(left.data(), left.colStride(), right.data(), left.rows(), left.cols(),
                result.data());
  } else {
    Run({.left = {left.data(), left.rowStride(), left.colStride()},
         .right = {right.data(), right.rowStride(), right.colStride()},
         .result = result.data(),
         .result_stride = result.colStride(),
         .rows = left.rows(),
         .depth = left.cols(),
         .columns = right.cols(),
         .add = add});
  }
}

}  // namespace internal

// result = left × right. Unless all sizes are fixed, each entry's terms are added in order.
template <typename Left, typename Right, typename Result>
void SetProduct(const Left& left, const Right& right, Result&& result) {
  internal::Run(left, right, result, false);
}

// result += left × right.
template <typename Left, typename Right, typename Result>
void AddProduct(const Left& left, const Right& right, Result&& result) {
  internal::Run(left, right, result, true);
}

// result −= left × right.
template <typename Left, typename Right, typename Result>
void SubtractProduct(const Left& left, const Right& right, Result&& result) {
  result = -result;
  internal::Run(left, right, result, true);
  result = -result;
}

}  // namespace wary

#endif  // WARY_CORE_LINALG_PRODUCT_H_
