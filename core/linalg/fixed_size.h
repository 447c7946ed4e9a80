// Compile-time sizes for the innermost loops. With four states or fewer, a loop over the states
// costs more than the arithmetic inside it unless the compiler can unroll it.

#ifndef WARY_CORE_LINALG_FIXED_SIZE_H_
#define WARY_CORE_LINALG_FIXED_SIZE_H_

#include "core/algebra.h"
#include "core/config.h"
#include "core/linalg/product.h"

namespace wary {

// Types with `kRows` rows, which may be Eigen::Dynamic. Column and Square live on the stack.
template <int kRows>
struct Sized {
  static constexpr bool kUnrolled = kRows != Eigen::Dynamic;
  static constexpr int kMost = kRows == Eigen::Dynamic ? kMaxStates : kRows;
  using Column = Eigen::Matrix<double, kRows, 1, 0, kMost, 1>;
  using Square = Eigen::Matrix<double, kRows, kRows, 0, kMost, kMost>;
  using ColumnView = Eigen::Map<Eigen::Matrix<double, kRows, 1>>;
  using ConstColumnView = Eigen::Map<const Eigen::Matrix<double, kRows, 1>>;
  using SquareView = Eigen::Map<Eigen::Matrix<double, kRows, kRows>>;
  using ConstSquareView = Eigen::Map<const Eigen::Matrix<double, kRows, kRows>>;

  // Column `index` of column-major storage with this many rows.
  ColumnView At(double* data, Index index = 0) const { return {data + index * count(), rows}; }
  ConstColumnView At(const double* data, Index index = 0) const {
    return {data + index * count(), rows};
  }
  SquareView All(Matrix& square) const { return {square.data(), rows, rows}; }
  ConstSquareView All(const Matrix& square) const { return {square.data(), rows, rows}; }
  Index count() const { return kRows == Eigen::Dynamic ? rows : kRows; }

  Index rows;
};

// Calls `kernel` with the Sized<> for this many rows, at most kMaxStates.
template <typename Kernel>
void WithRows(Index rows, Kernel kernel) {
  switch (rows) {
    case 1:
      return kernel(Sized<1>{rows});
    case 2:
      return kernel(Sized<2>{rows});
    case 3:
      return kernel(Sized<3>{rows});
    case 4:
      return kernel(Sized<4>{rows});
    default:
      return kernel(Sized<Eigen::Dynamic>{rows});
  }
}

// matrix += weight × column columnᵀ.
template <typename Size, typename Column, typename Square>
void AddOuter(const Size& size, const Column& column, double weight, Square& matrix) {
  if constexpr (Size::kUnrolled) {
    for (Index j = 0; j < size.count(); ++j) matrix.col(j) += weight * column(j) * column;
  } else {
    const typename Size::Column weighted = weight * column;
    AddProduct(column, weighted.transpose(), matrix);
  }
}

// Inverts a positive definite matrix in place, by Gauss-Jordan sweeps.
template <typename Size, typename Square>
void InvertDefinite(const Size& size, Square& matrix) {
  for (Index k = 0; k < size.count(); ++k) {
    const double pivot = 1 / matrix(k, k);
    const typename Size::Column column = matrix.col(k);
    AddOuter(size, column, -pivot, matrix);
    matrix.row(k) = pivot * column.transpose();
    matrix.col(k) = pivot * column;
    matrix(k, k) = -pivot;
  }
  matrix = -matrix;
}

// matrix × vector, for column-major storage of a square.
template <typename Size>
[[gnu::always_inline]] inline typename Size::Column Times(const Size& size, const double* matrix,
                                                          const double* vector) {
  typename Size::Column sum = Size::Column::Zero(size.rows);
  if constexpr (Size::kUnrolled) {
#pragma GCC unroll 4
    for (Index j = 0; j < Size::kMost; ++j) sum += vector[j] * size.At(matrix, j);
  } else {
    SetProduct(typename Size::ConstSquareView(matrix, size.rows, size.rows), size.At(vector), sum);
  }
  return sum;
}

}  // namespace wary

#endif  // WARY_CORE_LINALG_FIXED_SIZE_H_
