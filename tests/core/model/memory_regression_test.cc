// The filters that hold a plant's past, and the regression on them, against direct formulas.

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <cmath>
#include <random>
#include <vector>

#include "core/model/memory/bank.h"
#include "core/model/memory/past.h"
#include "core/model/memory/selection.h"
#include "core/model/memory/tuning.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

constexpr BankShape kTwoByTwoBank = {
    .states = 2, .actions = 2, .reading_filters = 4, .action_filters = 6};

// Column k is z, k steps after one of the readings and actions rose by 1 for good.
Matrix FiltersAfterAStep(double time, Index signal, Index steps) {
  Past past(kTwoByTwoBank, time);
  const Vector rest{{3, -1, 20, 0.5}};
  past.Rest(rest.head(2), rest.tail(2));
  const Vector moved = rest + Vector::Unit(4, signal);
  Matrix filters(kTwoByTwoBank.size(), steps);
  for (Index k = 0; k < steps; ++k) {
    past.See(moved.head(2));
    past.Act(moved.tail(2));
    filters.col(k) = past.filters();
  }
  return filters;
}

TEST(LaguerreBank, IsOrthonormalAndReturnsToRest) {
  for (const double time : {0.0, 2.0, 18.0}) {
    Matrix responses(kTwoByTwoBank.size(), 4 * 600);
    for (Index signal = 0; signal < 4; ++signal) {
      const Matrix filters = FiltersAfterAStep(time, signal, 600);
      EXPECT_LT(filters.rightCols(1).norm(), 1e-7) << time;
      responses.middleCols(signal * 600, 600) = filters;
    }
    EXPECT_TRUE(Matrix(responses * responses.transpose()).isIdentity(1e-9)) << time;
  }
}

TEST(LaguerreBank, BeginsWithTheChangeAndThenAnExponential) {
  const Matrix filters = FiltersAfterAStep(6, 3, 30);
  const Index change = kTwoByTwoBank.reading_size() + 1;
  const double pole = std::exp(-1.0 / 6);
  EXPECT_EQ(filters(change, 0), 1);
  for (Index k = 1; k < 30; ++k) {
    EXPECT_EQ(filters(change, k), 0);
    EXPECT_NEAR(filters(change + 2, k), std::sqrt(1 - pole * pole) * std::pow(pole, k - 1), 1e-12);
  }
}

// Rows in which the changes depend on the first reading filter and the third action filter.
class DenseRegression : public testing::TestWithParam<bool> {
 protected:
  static constexpr Index kRows = 50;

  DenseRegression() {
    std::mt19937_64 random(3);
    for (double& value : rows_.reshaped()) value = std::normal_distribution()(random);
    rows_.col(0).setOnes();
    rows_.rightCols(2) = 0.3 * rows_.rightCols(2) + 0.8 * rows_.middleCols(columns_.readings, 2) -
                         rows_.middleCols(columns_.actions + 4, 2);
    for (Index k = 0; k < kRows; ++k) AddMoments(rows_.row(k).transpose(), 1, moments_);
  }

  // Each regressor's prior variance over the noise's: 0 if the structure leaves it out.
  Vector PriorVariances(const Structure& structure) const {
    Vector variances = Vector::Zero(columns_.changes);
    if (structure.levels) {
      variances.head(columns_.action_level).setConstant(1 / kReadingPrior);
      variances.segment(columns_.action_level, 2).setConstant(1 / structure.ridge);
    }
    variances.segment(columns_.readings, 2 * structure.reading_filters).fill(1 / kReadingPrior);
    variances.segment(columns_.actions, 2 * structure.action_filters).fill(1 / structure.ridge);
    return variances;
  }

  // With the weights integrated out, the rows of changes have this covariance among themselves.
  Eigen::LLT<Matrix> Kernel(const Structure& structure) const {
    const Matrix scaled = Inputs() * PriorVariances(structure).cwiseSqrt().asDiagonal();
    return Eigen::LLT<Matrix>(Matrix::Identity(kRows, kRows) + scaled * scaled.transpose());
  }

  Matrix Scatter(const Eigen::LLT<Matrix>& kernel) const {
    return kReadingPrior * Matrix::Identity(2, 2) + Changes().transpose() * kernel.solve(Changes());
  }

  // The density of a matrix t distribution, less its constant.
  double Evidence(const Structure& structure) const {
    const Eigen::LLT<Matrix> kernel = Kernel(structure);
    return -2 * kernel.matrixLLT().diagonal().array().log().sum() -
           kRows * std::log(Scatter(kernel).determinant()) / 2;
  }

  Matrix Inputs() const { return rows_.leftCols(columns_.changes); }
  Matrix Changes() const { return rows_.rightCols(2); }

  Columns columns_{kTwoByTwoBank};
  Matrix rows_{kRows, columns_.size};
  Matrix moments_ = Matrix::Zero(columns_.size, columns_.size);
  Selector selector_{kTwoByTwoBank};
};

INSTANTIATE_TEST_SUITE_P(, DenseRegression, testing::Bool(),
                         [](const auto& tested) { return tested.param ? "Levels" : "Changes"; });

TEST_P(DenseRegression, HasTheEvidenceOfTheChosenStructureAndNoLengthBeatsIt) {
  const Scored best = selector_.WithPast(moments_, kRows, GetParam());
  EXPECT_NEAR(best.evidence, Evidence(best.structure), 1e-6);
  EXPECT_EQ(best.structure.action_filters, 3);
  EXPECT_EQ(best.structure.reading_filters, 2);
  Structure rival = best.structure;
  for (rival.action_filters = 1; rival.action_filters <= 6; ++rival.action_filters)
    EXPECT_LE(Evidence(rival), best.evidence + 1e-6) << rival.action_filters;
  rival.action_filters = 0;
  EXPECT_GE(best.inert, Evidence(rival) - 1e-6);
  EXPECT_GT(best.odds(), kProof);
}

TEST_P(DenseRegression, HasThePosteriorOfAGaussianProcess) {
  const Structure structure = {
      .levels = GetParam(), .reading_filters = 3, .action_filters = 4, .ridge = 0.5};
  MemoryFit fit(kTwoByTwoBank);
  ASSERT_TRUE(selector_.Solve(moments_, kRows, structure, fit));
  const Eigen::LLT<Matrix> kernel = Kernel(structure);
  const Matrix prior = PriorVariances(structure).asDiagonal();
  const Matrix cross = Inputs() * prior;
  const Matrix solved = kernel.solve(cross);
  EXPECT_LT((fit.weights - Changes().transpose() * solved).norm(), 1e-8);
  EXPECT_LT((fit.covariance - prior + cross.transpose() * solved).norm(), 1e-8);
  EXPECT_LT((fit.noise - Scatter(kernel) / kRows).norm(), 1e-8);
}

// With a time constant of 0 the filters are plain delays, so the weights are the equation's own.
TEST(BankOfDelays, RecoversADifferenceEquationAndItsDeadTime) {
  const BankShape shape = {.states = 1, .actions = 1, .reading_filters = 2, .action_filters = 8};
  Problem problem;
  problem.period = Vector::Zero(1);
  Bank bank(problem, shape, 0);
  std::mt19937_64 random(4);
  std::normal_distribution<double> normal;
  Vector reading{{5}};
  Vector action{{2}};
  bank.Start({reading, action, action, 0, true, Vector()}, action);
  std::vector<double> changes = {0, 0};
  std::vector<double> moves = {0, 0, 0};
  for (int step = 0; step < 400; ++step) {
    changes.push_back(1.5 * changes[step + 1] - 0.7 * changes[step] + 0.5 * moves[step] +
                      0.05 * normal(random));
    moves.push_back(normal(random));
    reading(0) += changes.back();
    action(0) += moves.back();
    bank.Add({reading, action, action, 1, false, Vector()});
  }
  Selector selector(shape);
  const Structure structure = selector.WithPast(bank.moments(), bank.steps(), false).structure;
  EXPECT_EQ(structure.action_filters, 3);
  MemoryFit fit(shape);
  ASSERT_TRUE(selector.Solve(bank.moments(), bank.steps(), structure, fit));
  const Vector found = fit.weights.row(0).segment(bank.columns().readings, 5);
  EXPECT_LT((found - Vector{{1.5, -0.7, 0, 0, 0.5}}).norm(), 0.02) << found;
  EXPECT_NEAR(std::sqrt(fit.noise(0, 0)), 0.05, 0.005);
}

}  // namespace
}  // namespace wary
