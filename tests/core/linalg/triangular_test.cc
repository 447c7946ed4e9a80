#include "core/linalg/triangular.h"

#include <Eigen/Cholesky>

#include "core/base/random.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

TEST(Triangular, AgreesWithEigenAtEverySize) {
  Random random(1);
  const auto draw = [&](Index rows, Index columns) {
    return Matrix(Matrix::NullaryExpr(rows, columns, [&] { return random.Symmetric(); }));
  };
  for (const Index size : {1, 2, 15, 16, 17, 33, 50, 131}) {
    const Matrix columns = draw(size, 40);
    const Matrix gram = Matrix::Identity(size, size) + columns * columns.transpose();
    const Matrix expected = gram.llt().matrixL();
    Matrix factor = Matrix::Identity(size, size);
    AddGram(columns.leftCols(39), factor);
    FactorLower(factor);
    Vector last = columns.col(39);
    AddToFactor(last, factor);
    EXPECT_TRUE(Matrix(factor.triangularView<Eigen::Lower>()).isApprox(expected, 1e-11)) << size;

    for (const Index count : {1, 5, 37}) {
      const Matrix given = draw(count, size);
      Matrix rows = given;
      SolveLower(factor, rows);
      EXPECT_TRUE((rows * expected.transpose()).isApprox(given, 1e-11)) << size;
      SolveUpper(factor, rows);
      EXPECT_TRUE((rows * gram).isApprox(given, 1e-10)) << size;
    }
  }
}

}  // namespace
}  // namespace wary
