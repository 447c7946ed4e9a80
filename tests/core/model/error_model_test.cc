// The noise fit against its stated objective, and against a plant whose noise is known.

#include "core/model/noise/error_model.h"

#include <Eigen/LU>
#include <cmath>
#include <functional>
#include <random>

#include "core/evidence/tuning.h"
#include "core/model/noise/objective.h"
#include "core/model/noise/refit.h"
#include "core/model/noise/tuning.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

Matrix Normal(Index rows, Index columns, std::mt19937_64& random) {
  return Matrix::NullaryExpr(rows, columns, [&] { return std::normal_distribution()(random); });
}

Matrix CovarianceAt(const Matrix& additive, const Matrix& terms, const Vector& features) {
  const Index n = additive.rows();
  const Matrix root = (terms * features).reshaped(n, terms.rows() / n);
  return additive + root * root.transpose();
}

// Three states, two terms and four features, of which the last is an action. The parameters are in
// the objective's white coordinates.
class StatedObjective : public testing::Test {
 protected:
  static constexpr Index kSteps = 25;
  static constexpr double kAssumed = 0.9;

  StatedObjective() {
    const Matrix root = Normal(3, 5, random_);
    const Matrix more = Normal(3, 3, random_);
    objective_.Begin(root * root.transpose(), root * root.transpose() + more * more.transpose());
    residuals_.row(3) *= 20;
    WorkspaceMemory(0).Lend([&](Workspace work) {
      Batch features = work.Take(4);
      Batch factors = work.Take(6);
      Batch residuals = work.Take(3);
      features.setZero().topRows(kSteps) = features_;
      residuals.setZero().topRows(kSteps) = residuals_;
      factors = features * Terms().transpose();
      BatchColumn freedom = BatchColumn::Zero();
      freedom.head(kSteps) = freedom_;
      objective_.AddSteps(kSteps, features, factors, residuals, freedom, work);
    });
    objective_.EndSteps();
    for (Index k = 0; k < 2; ++k) {
      const double steps = 1 + freedom_.sum();
      const double size =
          columns_.middleRows(3 * k, 3).cwiseAbs2().cwiseProduct(objective_.information()).sum();
      scales_(k) = steps / (1 / kColumnPriorShare +
                            kLargeTermHold * std::min(size, steps) / (3 * kNoisePriorFreedom));
    }
    gain_slope_ = objective_.InGain(0, effect_, gain_, kAssumed).slope;
    objective_.AddColumnPrior(columns_);
    objective_.AddAdditivePrior(diagonal_);
  }

  Matrix Terms() const {
    Matrix terms = columns_;
    terms.col(3).head(3) += gain_ * effect_;
    for (const Index row : {0, 3}) {
      terms.middleRows(row, 3) = objective_.colour() * terms.middleRows(row, 3);
    }
    return terms;
  }

  // J, as objective.h writes it.
  double Value() const {
    const Matrix additive = objective_.colour() * additive_ * objective_.colour().transpose();
    const double limit = kGrossSurprise + 6;
    const double steps = 1 + freedom_.sum();
    double twice = 0;
    for (Index t = 0; t < kSteps; ++t) {
      const Matrix covariance = CovarianceAt(additive, Terms(), features_.row(t));
      const double distance =
          residuals_.row(t) * covariance.inverse() * residuals_.row(t).transpose();
      twice += freedom_(t) * std::log(covariance.determinant()) +
               (distance < limit ? distance : limit * (1 + std::log(distance / limit)));
    }
    twice +=
        (1 + 3) * (std::log(additive.determinant()) + additive.inverse().diagonal().dot(diagonal_));
    const auto student = [&](const Vector& column, Index feature, double worth, double scale) {
      return worth *
             std::log1p(column.cwiseAbs2().dot(objective_.information().col(feature)) / scale);
    };
    for (Index j = 0; j < 4; ++j) {
      for (const Index row : {0, 3}) {
        twice +=
            student(columns_.col(j).segment(row, 3), j, 3 * kNoisePriorFreedom, scales_(row / 3));
      }
    }
    twice += student(gain_ * effect_, 3, kNoisePriorFreedom, std::sqrt(steps));
    twice += kYouthPerWeight / (1 + steps / kAssumedGainFade) * std::pow(gain_ - kAssumed, 2);
    return twice / 2;
  }

  // Of −J, by central differences.
  double Slope(double& parameter) const {
    const double step = 1e-6;
    const double original = parameter;
    parameter = original - step;
    const double before = Value();
    parameter = original + step;
    const double after = Value();
    parameter = original;
    return (before - after) / (2 * step);
  }

  std::mt19937_64 random_{1};
  Matrix features_ = Normal(kSteps, 4, random_);
  Matrix residuals_ = 2 * Normal(kSteps, 3, random_);
  Vector freedom_ = Vector::LinSpaced(kSteps, 0.3, 1);
  Matrix additive_ = Matrix::Identity(3, 3);
  Matrix columns_ = 0.4 * Normal(6, 4, random_);
  Vector effect_ = Normal(3, 1, random_);
  double gain_ = 0.6;
  Vector diagonal_{{2, 7, 4}};
  NoiseObjective objective_{3, 4, 2};
  Vector scales_ = Vector(2);  // N σₖ
  double gain_slope_ = 0;
};

TEST_F(StatedObjective, HasTheGradientThatTheFitFollows) {
  EXPECT_NEAR(gain_slope_, Slope(gain_), 1e-5);
  for (Index k = 0; k < columns_.size(); ++k) {
    EXPECT_NEAR(objective_.term_slope()(k), Slope(columns_(k)), 1e-5) << k;
  }
  for (Index k = 0; k < additive_.size(); ++k) {
    EXPECT_NEAR(objective_.additive_slope()(k) / 2, Slope(additive_(k)), 1e-5) << k;
  }
}

// Errors of three states with the features (1, x₁, x₂, u).
class KnownNoise : public StoredSteps {
 public:
  KnownNoise(Matrix terms, Index steps) : terms_(std::move(terms)), errors_(steps, 3) {
    std::mt19937_64 random(2);
    features_ = Normal(steps, 4, random);
    features_.col(0).setOnes();
    for (Index t = 0; t < steps; ++t) {
      errors_.row(t) = Truth(features_.row(t)).llt().matrixL() * Normal(3, 1, random).col(0);
    }
  }

  Matrix Truth(const Vector& features) const {
    const Matrix additive{{4, 1, 0}, {1, 1, -0.3}, {0, -0.3, 0.5}};
    return CovarianceAt(0.01 * additive, terms_, features);
  }
  Matrix& errors() { return errors_; }

  // The worst relative error of the fitted variance, along any direction at a few points.
  double FitAndScore() {
    ErrorModel model(3, 4, 3);
    NoiseRefit refit(model, *this, 0);
    refit.Sweep(150);
    EXPECT_EQ(refit.TakeUndone(), 0);
    double worst = 0;
    for (const Vector& at :
         {Vector{{1, 0, 0, 0}}, Vector{{1, 1, -1, 1}}, Vector{{1, -2, 1, 0.5}}}) {
      const Matrix whiten = Matrix(Truth(at).llt().matrixL()).inverse();
      const Matrix fitted = CovarianceAt(model.additive_covariance(), model.terms(), at);
      worst =
          std::max(worst, (whiten * fitted * whiten.transpose() - Matrix::Identity(3, 3)).norm());
    }
    return worst;
  }

 private:
  Index stored() const override { return errors_.rows(); }
  Index Read(RefitBatch& batch) override {
    batch.count = std::min(kBatchSteps, stored() - batch.first);
    batch.features.topRows(batch.count) = features_.middleRows(batch.first, batch.count);
    return batch.first + batch.count;
  }
  void Explain(RefitBatch& batch, Workspace /*work*/) override {
    batch.residuals.topRows(batch.count) = errors_.middleRows(batch.first, batch.count);
    batch.freedom.head(batch.count).setOnes();
  }

  Matrix terms_, errors_, features_;
};

Matrix TwoTerms() {
  return Matrix{{0, 0, 0, 0.3}, {0, 0, 0, -0.2},   {0, 0, 0, 0.1},
                {0, 0.1, 0, 0}, {0, 0.15, 0.1, 0}, {0, 0, -0.1, 0}};
}

// Sampling alone leaves about √(12 / steps) = 0.055 in this norm.
TEST(ErrorModel, RecoversAKnownCovariance) {
  EXPECT_LT(KnownNoise(Matrix::Zero(3, 4), 4000).FitAndScore(), 0.1);
  EXPECT_LT(KnownNoise(TwoTerms(), 4000).FitAndScore(), 0.2);
}

TEST(ErrorModel, IsBarelyMovedByAFewGrossErrors) {
  KnownNoise noise(TwoTerms(), 4000);
  for (Index t = 0; t < 4000; t += 800) noise.errors()(t, t % 3) = 1e4;
  EXPECT_LT(noise.FitAndScore(), 0.2);
}

}  // namespace
}  // namespace wary
