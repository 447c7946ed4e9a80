#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>

#include "core/error_model.h"
#include "core/random.h"

namespace wary {
namespace {

constexpr double kLeastVariance = 1e-12;
constexpr double kStep = 0.5;
constexpr double kMomentum = 0.7;
// A term's size is the number of steps' worth of variance that it explains. One that the data do
// not support is held at this size, turning to where they would support it most.
constexpr double kLeastSize = 0.3;

// One Jacobi sweep toward making `symmetric` diagonal. Each rotation also goes to `also`.
template <typename Also>
void JacobiSweep(Matrix& symmetric, Also also) {
  for (Index p = 1; p < symmetric.rows(); ++p) {
    for (Index q = 0; q < p; ++q) {
      Eigen::JacobiRotation<double> rotation;
      if (!rotation.makeJacobi(symmetric, p, q)) continue;
      symmetric.applyOnTheLeft(p, q, rotation.adjoint());
      symmetric.applyOnTheRight(p, q, rotation);
      also(p, q, rotation);
    }
  }
}

// Multiplies each of the stacked terms by `left`.
void MultiplyTerms(const Matrix& left, Matrix& stacked, Matrix& block) {
  for (Index row = 0; row < stacked.rows(); row += left.rows()) {
    block.noalias() = left.lazyProduct(stacked.middleRows(row, left.rows()));
    stacked.middleRows(row, left.rows()) = block;
  }
}

// Factors a covariance whose variances may differ by more than a double can hold.
void Factor(Matrix& covariance, Eigen::LLT<Matrix>& cholesky) {
  covariance.diagonal() *= 1 + 1e-11;
  cholesky.compute(covariance);
}

}  // namespace

ErrorModel::ErrorModel(Index states, Index features, Index terms)
    : additive_(Matrix::Identity(states, states)),
      terms_(states * terms, features),
      velocity_(Matrix::Zero(states * terms, features)),
      prior_variance_(Vector::Ones(states)),
      colour_(states, states),
      whiten_(states, states),
      spread_(Matrix::Zero(states, states)),
      slope_(states, states),
      precision_(states),
      term_gradient_(velocity_),
      curvature_(features * (features + 1) / 2, states),
      white_terms_(velocity_),
      old_terms_(velocity_),
      old_additive_(states, states),
      shrinkage_(features, terms),
      column_metric_(states, features),
      square_(states, states),
      inverse_(states, states),
      white_factors_(states, terms),
      pull_(states, terms),
      block_(states, features),
      metric_(features, features),

      white_residual_(states),
      score_(states),
      outer_(curvature_.rows()),
      sizes_(features),
      move_(features),
      diagonal_(states),
      state_cholesky_(states),
      feature_cholesky_(features) {
  // Zero is a saddle of the likelihood, so the terms start small and unlike each other.
  terms_.setZero();
  for (Index row = 0; row < terms_.rows(); ++row) {
    terms_(row, features - 1 - row / states % features) = 0.03 * random_.Symmetric();
  }
  BeginRefit();
}

void ErrorModel::Factors(VectorView features, Matrix& factors) const {
  Eigen::Map<Vector>(factors.data(), factors.size()).noalias() = terms_ * features;
}

void ErrorModel::Covariance(const Matrix& factors, Matrix& covariance) const {
  covariance.noalias() = additive_ + factors.lazyProduct(factors.transpose());
}

void ErrorModel::AddToRefit(VectorView features, const Matrix& factors, VectorView residual,
                            double leverage) {
  const Index states = additive_.rows();
  const double freedom = 1 - leverage;
  white_factors_.noalias() = whiten_.lazyProduct(factors);
  white_residual_.noalias() = whiten_.lazyProduct(residual);
  square_.noalias() = white_factors_.lazyProduct(white_factors_.transpose());
  square_.diagonal().array() += 1;
  Factor(square_, state_cholesky_);
  inverse_.setIdentity();
  state_cholesky_.solveInPlace(inverse_);
  score_.noalias() = inverse_.lazyProduct(white_residual_);
  // No one step may outweigh the others, however strongly the states are correlated.
  const double limit = 50.0 + 2.0 * static_cast<double>(states);
  const double distance = score_.dot(white_residual_);
  if (distance > limit) score_ *= std::sqrt(limit / distance);

  square_.noalias() = score_.lazyProduct(score_.transpose()) - freedom * inverse_;
  pull_.noalias() = square_.lazyProduct(white_factors_);
  term_gradient_.noalias() +=
      Eigen::Map<Vector>(pull_.data(), pull_.size()).lazyProduct(features.transpose());
  slope_ += square_;
  diagonal_ = freedom * inverse_.diagonal();
  precision_ += diagonal_;
  for (Index j = 0, at = 0; j < features.size(); at += features.size() - j, ++j) {
    outer_.segment(at, features.size() - j) = features(j) * features.tail(features.size() - j);
  }
  curvature_.noalias() += outer_.lazyProduct(diagonal_.transpose());
  spread_.noalias() += factors.lazyProduct(factors.transpose());
  freedom_ += freedom;
}

bool ErrorModel::FinishRefit() {
  old_additive_ = additive_;
  old_terms_ = terms_;
  StepTerms();
  StepAdditive();
  const bool finite =
      additive_.allFinite() && terms_.allFinite() && spread_.allFinite() && velocity_.allFinite();
  if (!finite) {
    additive_ = old_additive_;
    terms_ = old_terms_;
    velocity_.setZero();
    spread_.setZero();
  }
  BeginRefit();
  return finite;
}

void ErrorModel::StepAdditive() {
  // A few imagined steps draw P₀ toward its own diagonal and, at first, toward the prior. The
  // prior's share halves with each real step, since real noise may be any amount smaller.
  const double imagined = 1 + static_cast<double>(additive_.rows()) * 0.5;
  const double prior_share = std::exp2(-freedom_ * 1.0);
  diagonal_ = (1 - prior_share) * additive_.diagonal() + prior_share * prior_variance_;
  slope_.noalias() +=
      imagined * (whiten_ * diagonal_.asDiagonal()).lazyProduct(whiten_.transpose());
  slope_.diagonal().array() -= imagined;
  precision_.array() += imagined;

  // P₀ ← S P₀ Sᵀ stays definite for any S, and the cap keeps a large step from overshooting.
  square_ = precision_.cwiseInverse().asDiagonal() * slope_;
  square_ *= kStep / std::sqrt(1 + square_.cwiseAbs().rowwise().sum().maxCoeff() / 4);
  square_.diagonal().array() += 1;
  inverse_.noalias() = colour_.lazyProduct(square_);
  additive_.noalias() = inverse_.lazyProduct(inverse_.transpose());
  additive_.diagonal() = additive_.diagonal().cwiseMax(kLeastVariance);
}

// Each column of each term pays price × log(threshold + size) / 2. That shrinks a column that
// chance could explain to nothing and leaves a large one be, so noise is additive until the data
// say otherwise, and then multiplies as few inputs as they allow.
void ErrorModel::PriceColumns() {
  const Index states = additive_.rows();
  const double steps = 1 + freedom_;
  const double price = 1.0 * (static_cast<double>(states) + 0.0);
  const double chance = 3.0 * std::sqrt(static_cast<double>(states) / steps);
  for (Index k = 0; k < term_count(); ++k) {
    auto term = white_terms_.middleRows(k * states, states);
    sizes_.noalias() = term.cwiseAbs2().cwiseProduct(column_metric_).colwise().sum().transpose();
    if (const double size = sizes_.sum(); size < kLeastSize) {
      const double nudge = 0.1 * kLeastSize / static_cast<double>(term.size());
      term *= std::sqrt(kLeastSize / std::max(size, 0.1 * kLeastSize));
      for (Index j = 0; j < term.cols(); ++j) {
        for (Index i = 0; i < states; ++i) {
          term(i, j) += random_.Symmetric() * std::sqrt(nudge / column_metric_(i, j));
        }
      }
    }
    // The larger a term is, the better the data fix its other columns, and the harder they are
    // held.
    const double threshold = price / (chance + 3.0 * std::min(sizes_.sum() / steps, 1.0));
    shrinkage_.col(k) = price / (threshold + sizes_.array());
    // What the price takes from the term goes to P₀, which could otherwise collapse.
    for (Index j = 0; j < term.cols(); ++j) {
      const double share =
          1.0 * shrinkage_(j, k) * sizes_(j) / (term.col(j).squaredNorm() + 1e-300);
      slope_.noalias() += share * term.col(j).lazyProduct(term.col(j).transpose());
    }
  }
}

void ErrorModel::StepTerms() {
  const Index states = additive_.rows();
  const Index features = terms_.cols();
  white_terms_ = terms_;
  MultiplyTerms(whiten_, white_terms_, block_);
  MultiplyTerms(whiten_, velocity_, block_);
  for (Index j = 0, at = 0; j < features; at += features - j, ++j) {
    // With a floor for features that have not varied.
    column_metric_.col(j) = curvature_.row(at).transpose().array() + std::exp2(-freedom_) +
                            1e-6 * (1 + precision_.array()) / (1 + freedom_);
  }
  PriceColumns();

  // Turns the gradient into a Newton step, with the Fisher information of a dominant term.
  double step_size = 0;
  double agreement = 0;
  for (Index i = 0; i < states; ++i) {
    for (Index j = 0, at = 0; j < features; at += features - j, ++j) {
      metric_.col(j).tail(features - j) = curvature_.col(i).segment(at, features - j) / kStep;
    }
    for (Index k = 0; k < term_count(); ++k) {
      const Index row = k * states + i;
      sizes_ = shrinkage_.col(k).cwiseProduct(column_metric_.row(i).transpose());
      metric_.diagonal() =
          column_metric_.row(i).transpose() * ((1 + 1.0 / (1 + freedom_)) / kStep) + sizes_;
      sizes_ = term_gradient_.row(row).transpose() -
               sizes_.cwiseProduct(white_terms_.row(row).transpose());
      feature_cholesky_.compute(metric_);
      move_ = feature_cholesky_.solve(sizes_);
      step_size += move_.dot(sizes_);
      agreement += velocity_.row(row).dot(sizes_);
      term_gradient_.row(row) = move_;
    }
  }
  velocity_ *= agreement > 0 ? kMomentum : 0;
  velocity_ += term_gradient_ / std::sqrt(1 + 1.0 * step_size / (1 + freedom_));
  terms_ = white_terms_ + velocity_;
  MultiplyTerms(colour_, terms_, block_);
  MultiplyTerms(colour_, velocity_, block_);
}

void ErrorModel::BeginRefit() {
  square_ = additive_;
  Factor(square_, state_cholesky_);
  colour_ = state_cholesky_.matrixL();
  whiten_.setIdentity();
  state_cholesky_.matrixL().solveInPlace(whiten_);
  inverse_.noalias() = whiten_.lazyProduct(spread_);
  square_.noalias() = inverse_.lazyProduct(whiten_.transpose());
  for (int sweep = 0; sweep < 2; ++sweep) {
    JacobiSweep(square_, [&](Index p, Index q, const Eigen::JacobiRotation<double>& rotation) {
      colour_.applyOnTheRight(p, q, rotation);
      whiten_.applyOnTheLeft(p, q, rotation.adjoint());
    });
  }
  freedom_ = 0;
  spread_.setZero();
  slope_.setZero();
  precision_.setZero();
  term_gradient_.setZero();
  curvature_.setZero();
}

void ErrorModel::Restart() {
  prior_variance_ = additive_.diagonal();
  velocity_.setZero();
  BeginRefit();
}

void ErrorModel::Transfer(Archive& archive) {
  archive.Array("additive", additive_);
  archive.Array("terms", terms_);
  archive.Array("velocity", velocity_);
  archive.Part("random", random_);
  archive.Array("prior_variance", prior_variance_);
  archive.Array("colour", colour_);
  archive.Array("whiten", whiten_);
  archive.Number("freedom", freedom_);
  archive.Array("spread", spread_);
  archive.Array("slope", slope_);
  archive.Array("precision", precision_);
  archive.Array("term_gradient", term_gradient_);
  archive.Array("curvature", curvature_);
}

}  // namespace wary
