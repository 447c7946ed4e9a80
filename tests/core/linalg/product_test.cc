#include "core/linalg/product.h"

#include <gtest/gtest.h>

namespace wary {
namespace {

// Stored between operations, so that the compiler cannot fuse them.
Matrix SumInOrder(const Matrix& left, const Matrix& right, Matrix sum) {
  for (Index k = 0; k < left.cols(); ++k) sum += Matrix(left.col(k) * right.row(k));
  return sum;
}

// Every mix of strip widths and column counts, and a depth that is gathered in two parts.
TEST(ProductTest, EqualsThePlainSumBitForBitAndLeavesItsSurroundings) {
  for (Index rows = 1; rows <= 49; ++rows) {
    for (const Index depth : {0, 1, 5, 70}) {
      for (const Index columns : {1, 2, 7}) {
        const Matrix left = Matrix::Random(rows, depth);
        const Matrix right = Matrix::Random(depth, columns);
        const Matrix left_turned = left.transpose();
        const Matrix right_turned = right.transpose();
        Matrix frame = Matrix::Random(rows + 2, columns + 2);
        Matrix expected = frame;
        const auto inside = [&](Matrix& matrix) { return matrix.block(1, 1, rows, columns); };

        AddProduct(left, right_turned.transpose(), inside(frame));
        inside(expected) = SumInOrder(left, right, inside(expected));
        ASSERT_EQ(frame, expected) << rows << "×" << depth << "×" << columns;
        SetProduct(left_turned.transpose(), right, inside(frame));
        inside(expected) = SumInOrder(left, right, Matrix::Zero(rows, columns));
        ASSERT_EQ(frame, expected) << rows << "×" << depth << "×" << columns;

        SetProduct(left, right.col(0), inside(frame).col(columns - 1));
        inside(expected).col(columns - 1) = inside(expected).col(0);
        ASSERT_EQ(frame, expected) << rows << "×" << depth;
      }
    }
  }
}

}  // namespace
}  // namespace wary
