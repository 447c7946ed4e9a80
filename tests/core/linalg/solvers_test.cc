// The small numerical parts, each against a slow and obvious way to the same answer.

#include <Eigen/LU>
#include <cmath>
#include <random>

#include "core/linalg/box_solver.h"
#include "core/linalg/gaussians.h"
#include "core/linalg/regression.h"
#include "core/linalg/row_systems.h"
#include "core/linalg/step_matrices.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

Matrix Draw(Index rows, Index columns, std::mt19937_64& random) {
  return Matrix::NullaryExpr(rows, columns, [&] { return std::normal_distribution()(random); });
}

TEST(Regression, MatchesTheNormalEquations) {
  std::mt19937_64 random(1);
  const Matrix features = Draw(5, 40, random);
  const Matrix targets = Draw(3, 40, random);
  const Matrix precisions = (3 * Draw(3, 40, random)).array().exp();
  const Matrix mean = Draw(3, 5, random);
  const Matrix variance = Draw(3, 5, random).array().exp();
  Regression regression(3, 5);
  for (Index t = 0; t < 40; ++t) regression.Add(features.col(t), targets.col(t), precisions.col(t));
  regression.AddPrior(mean, variance);
  Matrix weights(3, 5);
  regression.Solve(weights);
  const Vector point = Draw(5, 1, random);
  Vector predicted(3);
  regression.Variance(point, predicted);

  for (Index i = 0; i < 3; ++i) {
    const Matrix weighted = features * precisions.row(i).asDiagonal();
    const Matrix prior = variance.row(i).cwiseInverse().asDiagonal();
    const Matrix covariance = (weighted * features.transpose() + prior).inverse();
    const Vector expected =
        covariance * (weighted * targets.row(i).transpose() + prior * mean.row(i).transpose());
    EXPECT_TRUE(weights.row(i).transpose().isApprox(expected, 1e-9));
    EXPECT_NEAR(predicted(i) / point.dot(covariance * point), 1, 1e-9);
    Matrix from_roots = Matrix::Zero(5, 5);
    for (Index j = 0; j < 5; ++j) {
      Matrix root(3, 5);
      regression.CovarianceRoot(j, root);
      from_roots += root.row(i).transpose() * root.row(i);
    }
    EXPECT_TRUE(from_roots.isApprox(covariance, 1e-9));
    Matrix marginals(3, 5);
    WorkspaceMemory(0).Lend([&](Workspace work) { regression.Marginals(marginals, work); });
    EXPECT_TRUE(marginals.row(i).transpose().isApprox(covariance.diagonal(), 1e-9));
  }
}

// The first batch has fewer steps than features, and the weights span twelve orders of magnitude.
TEST(Regression, TakesABatchAsItTakesItsSteps) {
  std::mt19937_64 random(3);
  Regression by_step(6, 5);
  Regression by_batch(6, 5);
  WorkspaceMemory(0).Lend([&](Workspace work) {
    Batch features = work.Take(5);
    Batch targets = work.Take(6);
    Batch precisions = work.Take(6);
    for (const Index count : {Index{2}, kBatchSteps, Index{9}}) {
      features.setZero().topRows(count) = Draw(count, 5, random);
      targets = Draw(kBatchSteps, 6, random);
      precisions = (6 * Draw(kBatchSteps, 6, random)).array().exp();
      by_batch.Add(count, features, targets, precisions);
      for (Index t = 0; t < count; ++t)
        by_step.Add(features.row(t), targets.row(t), precisions.row(t));
    }
    Matrix expected(6, 5);
    Matrix weights(6, 5);
    by_step.Solve(expected);
    by_batch.Solve(weights);
    EXPECT_TRUE(weights.isApprox(expected, 1e-9));

    Batch variances = work.Take(6);
    by_batch.Variance(features, variances, work);
    Vector variance(6);
    by_step.Variance(features.row(8), variance);
    EXPECT_TRUE(variances.row(8).transpose().cwiseQuotient(variance).isOnes(1e-9));
  });
}

TEST(RowSystems, MatchEigensInverse) {
  constexpr Index kRows = 15;  // A strip of every width.
  constexpr Index kSize = 7;
  std::mt19937_64 random(4);
  Matrix lower(kRows, kSize * (kSize + 1) / 2);
  Matrix diagonal(kRows, kSize);
  Matrix values = Draw(kRows, kSize, random);
  Matrix solutions(kRows, kSize);
  for (Index i = 0; i < kRows; ++i) {
    const Matrix root = Draw(kSize, kSize, random);
    Matrix system = root * root.transpose();
    for (Index j = 0, at = 0; j < kSize; at += kSize - j, ++j) {
      lower.row(i).segment(at, kSize - j) = system.col(j).tail(kSize - j);
    }
    system.diagonal() *= 1.1;
    diagonal.row(i) = system.diagonal();
    solutions.row(i) = values.row(i) * system.inverse();
  }
  WorkspaceMemory(RowSystemsWorkspace(kSize)).Lend([&](Workspace work) {
    SolveRowSystems(lower, diagonal, values, work);
  });
  EXPECT_TRUE(values.isApprox(solutions, 1e-12));
}

TEST(BoxSolver, MatchesCoordinateDescent) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const Index size = 1 + trial % 6;
    const Matrix root = Draw(size, size + 1, random);
    const Matrix hessian = root * root.transpose() + 0.1 * Matrix::Identity(size, size);
    const Vector gradient = 3 * Draw(size, 1, random);
    const Vector lower = Draw(size, 1, random).array() - 0.5;
    const Vector upper = lower + (Draw(size, 1, random).array() + 1).max(0).matrix();
    Vector expected = lower;
    for (int step = 0; step < 2000 * size; ++step) {
      const Index i = step % size;
      const double free =
          expected(i) - (gradient(i) + hessian.col(i).dot(expected)) / hessian(i, i);
      expected(i) = std::clamp(free, lower(i), upper(i));
    }
    EXPECT_LT((BoxSolver(size).Solve(hessian, gradient, lower, upper) - expected).norm(), 1e-8);
  }
}

TEST(StepMatrices, MultiplyAndInvertAsEigenDoesForEachStep) {
  std::mt19937_64 random(5);
  WorkspaceMemory(0).Lend([&](Workspace work) {
    Batch roots = work.Take(15);
    Batch squares = work.Take(9);
    roots = Draw(kBatchSteps, 15, random);
    const auto root = StepMatrices::Of(roots, 3);
    MultiplyEach(root, root.transpose(), StepMatrices::Of(squares, 3));
    InvertEach(StepMatrices::Of(squares, 3), work);
    for (Index t = 0; t < kBatchSteps; ++t) {
      const Matrix one = roots.row(t).reshaped(3, 5);
      EXPECT_TRUE(squares.row(t).reshaped(3, 3).isApprox((one * one.transpose()).inverse(), 1e-10));
    }
  });
}

TEST(Gaussians, MatchTheLibrarysExponentialAlikeAtEveryWidth) {
  const Vector sharpness{{2.0}};
  const double point = 0.5;
  Matrix centres = Vector::LinSpaced(1007, -1, 3);
  centres.bottomRows(2) << 1e4, HUGE_VAL;
  Vector values(centres.rows());
  Gaussians(centres, sharpness, &point, values.data());
  for (Index k = 0; k < values.size(); ++k) {
    const double expected = std::exp(-2 * std::pow(centres(k) - point, 2));
    ASSERT_NEAR(values(k), expected, 1e-14 * expected + 1e-80);
    double alone = 0;
    Gaussians(centres.middleRows(k, 1), sharpness, &point, &alone);
    ASSERT_EQ(alone, values(k));
  }
}

}  // namespace
}  // namespace wary
