#include "core/model/noise/objective.h"

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>

#include "core/evidence/tuning.h"
#include "core/linalg/guards.h"
#include "core/linalg/product.h"
#include "core/linalg/step_matrices.h"
#include "core/model/noise/tuning.h"

namespace wary {
namespace {

// Keeps a covariance definite when its variances differ by more than a double can hold.
constexpr double kDefinite = 1 + 10 * kRoundingShare;

// The gradient of S / 2 is this times I c, where size = cᵀ I c and scale = N σ.
double StudentShrinkage(double worth, double scale, double size) { return worth / (scale + size); }

void AddSymmetric(Index i, Index j, double value, Matrix& matrix) {
  matrix(j, i) = matrix(i, j) += value;
}

}  // namespace

NoiseObjective::NoiseObjective(Index states, Index features, Index terms)
    : colour_(states, states),
      whiten_(states, states),
      spread_(states, states),
      slope_(states, states),
      precision_(states),
      term_gradient_(states * terms, features),
      curvature_(states, features * (features + 1) / 2),
      information_(states, features),
      prior_curvature_(states * terms, features),
      square_(states, states),
      spare_(states, states),
      cholesky_(states) {}

void NoiseObjective::Begin(const Matrix& additive, const Matrix& typical) {
  square_ = additive;
  square_.diagonal() *= kDefinite;
  cholesky_.compute(square_);
  colour_ = cholesky_.matrixL();
  whiten_.setIdentity();
  cholesky_.matrixL().solveInPlace(whiten_);
  SetProduct(whiten_, typical, spare_);
  SetProduct(spare_, whiten_.transpose(), square_);
  // One Jacobi sweep is diagonal enough, and Eigen's eigensolver allocates.
  for (Index p = 1; p < square_.rows(); ++p) {
    for (Index q = 0; q < p; ++q) {
      Eigen::JacobiRotation<double> rotation;
      if (!rotation.makeJacobi(square_, p, q)) continue;
      square_.applyOnTheLeft(p, q, rotation.adjoint());
      square_.applyOnTheRight(p, q, rotation);
      colour_.applyOnTheRight(p, q, rotation);
      whiten_.applyOnTheLeft(p, q, rotation.adjoint());
    }
  }
  freedom_ = weight_ = 0;
  spread_.setZero();
  slope_.setZero();
  precision_.setZero();
  term_gradient_.setZero();
  curvature_.setZero();
}

Index NoiseObjective::workspace() const {
  const Index n = whiten_.rows();
  return n + std::max(term_gradient_.rows() + n * (n + 1), curvature_.cols());
}

void NoiseObjective::AddSteps(Index count, const Batch& features, Batch& factors,
                              const Batch& residuals, const BatchColumn& freedom, Workspace work) {
  const Index n = whiten_.rows();
  Batch errors = work.Take(n);
  Batch pairs = Workspace(work).Take(curvature_.cols());  // Filled once the rest is done with.
  Batch white = work.Take(factors.cols());
  SetProduct(residuals, whiten_.transpose(), errors);
  for (Index first = 0; first < factors.cols(); first += n) {
    SetProduct(factors.middleCols(first, n), whiten_.transpose(), white.middleCols(first, n));
  }

  // The square is P − I, then P, then P⁻¹, and last the step's part of slope_.
  const auto root = StepMatrices::Of(white, n);
  const auto square = StepMatrices::Of(work.Take(n * n), n);
  MultiplyEach(root, root.transpose(), square);
  BatchColumn weight = BatchColumn::Ones();
  for (Index i = 0; i < n; ++i) weight += square(i, i);
  weight = weight.inverse();
  weight_ += weight.head(count).sum();
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j <= i; ++j) AddSymmetric(i, j, (weight * square(i, j)).sum(), spread_);
    square(i, i) = (square(i, i) + 1) * kDefinite;
  }
  InvertEach(square, work);

  const auto error = StepMatrices::Of(errors, n);
  const auto score = StepMatrices::Of(work.Take(n), n);
  MultiplyEach(square, error, score);
  BatchColumn distance = BatchColumn::Zero();
  for (Index i = 0; i < n; ++i) distance += error(i, 0) * score(i, 0);
  // Under strong correlation a step can be gross though no one state's error is.
  const double limit = kGrossSurprise + 2 * static_cast<double>(n);
  weight = limit / distance.max(limit);
  for (Index i = 0; i < n; ++i) {
    error(i, 0) = freedom * square(i, i);
    precision_(i) += error(i, 0).sum();
    const BatchColumn weighted = weight * score(i, 0);
    for (Index j = 0; j <= i; ++j) {
      square(j, i) = square(i, j) = weighted * score(j, 0) - freedom * square(i, j);
      AddSymmetric(i, j, square(i, j).sum(), slope_);
    }
  }
  freedom_ += freedom.sum();
  MultiplyEach(square, root, StepMatrices::Of(factors, n));
  AddProduct(factors.topRows(count).transpose(), features.topRows(count), term_gradient_);

  for (Index j = 0, at = 0; j < features.cols(); ++j) {
    for (Index l = j; l < features.cols(); ++l) {
      pairs.col(at++) = features.col(j).cwiseProduct(features.col(l));
    }
  }
  AddProduct(errors.topRows(count).transpose(), pairs.topRows(count), curvature_);
}

double NoiseObjective::guess_share() const { return std::exp2(-freedom_); }

// The diagonal is raised for features that have not varied, or only together.
void NoiseObjective::EndSteps() {
  const Index features = information_.cols();
  // The last term keeps a constant feature, which has no information, from getting any noise.
  for (Index j = 0, at = 0; j < features; at += features - j, ++j) {
    information_.col(j) = (1 + 1 / steps()) * curvature_.col(at).array() + guess_share() +
                          std::sqrt(kRoundingShare) / steps() * (1 + precision_.array());
  }
}

NoiseObjective::Derivatives NoiseObjective::InGain(Index k, const Vector& effect, double noise,
                                                   double assumed) const {
  const Index n = effect.size();
  const Index feature = information_.cols() - 1 - k;
  const double information = effect.cwiseAbs2().dot(information_.col(feature));
  const double shrinkage = information * StudentShrinkage(kNoisePriorFreedom, std::sqrt(steps()),
                                                          information * noise * noise);
  const double pull = kYouthPerWeight / (1 + steps() / kAssumedGainFade);
  return {.slope = effect.dot(term_gradient_.col(feature).segment(k * n, n)) - shrinkage * noise -
                   pull * (noise - assumed),
          .curvature = information / kScoringStep + shrinkage + pull};
}

void NoiseObjective::AddColumnPrior(const Matrix& columns) {
  const Index n = whiten_.rows();
  const double worth = kNoisePriorFreedom * static_cast<double>(n);
  for (Index row = 0; row < columns.rows(); row += n) {
    const double all = columns.middleRows(row, n).cwiseAbs2().cwiseProduct(information_).sum();
    const double hold = kLargeTermHold * std::min(all / steps(), 1.0);
    const double scale = 1 / (1 / (kColumnPriorShare * steps()) + hold / worth);
    for (Index j = 0; j < columns.cols(); ++j) {
      const double size = columns.col(j).segment(row, n).cwiseAbs2().dot(information_.col(j));
      prior_curvature_.col(j).segment(row, n) =
          StudentShrinkage(worth, scale, size) * information_.col(j);
    }
  }
  term_gradient_ -= prior_curvature_.cwiseProduct(columns);
}

void NoiseObjective::AddAdditivePrior(const Vector& diagonal) {
  const double worth = 1 + static_cast<double>(diagonal.size());
  square_ = worth * whiten_ * diagonal.asDiagonal();
  AddProduct(square_, whiten_.transpose(), slope_);
  slope_.diagonal().array() -= worth;
  precision_.array() += worth;
}

void NoiseObjective::Transfer(Archive& archive) {
  archive.Array("colour", colour_);
  archive.Array("whiten", whiten_);
  archive.Number("freedom", freedom_);
  archive.Number("weight", weight_);
  archive.Array("spread", spread_);
  archive.Array("slope", slope_);
  archive.Array("precision", precision_);
  archive.Array("term_gradient", term_gradient_);
  archive.Array("curvature", curvature_);
}

}  // namespace wary
