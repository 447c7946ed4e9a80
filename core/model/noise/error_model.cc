#include "core/model/noise/error_model.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/linalg/guards.h"
#include "core/linalg/product.h"
#include "core/linalg/row_systems.h"
#include "core/model/noise/tuning.h"

namespace wary {

ErrorModel::ErrorModel(Index states, Index features, Index terms)
    : additive_(Matrix::Identity(states, states)),
      typical_(additive_),
      terms_(Matrix::Zero(states * terms, features)),
      velocity_(terms_),
      effects_(Matrix::Zero(states, std::min(terms, features))),
      gain_noise_(Vector::Constant(effects_.cols(), kAssumedGainNoise)),
      assumed_gain_noise_(gain_noise_),
      guessed_variance_(Vector::Ones(states)),
      objective_(states, features, terms),
      old_terms_(terms_),
      old_additive_(states, states),
      spare_terms_(terms_),
      square_(states, states),
      spare_(states, states),
      diagonals_(states, features),
      move_(states, features),
      column_(states) {
  objective_.Begin(additive_, typical_);
}

void ErrorModel::Factors(VectorView features, Matrix& factors) const {
  SetProduct(terms_, features, Eigen::Map<Vector>(factors.data(), factors.size()));
}

void ErrorModel::Covariance(const Matrix& factors, Matrix& covariance) const {
  covariance = additive_;
  AddProduct(factors, factors.transpose(), covariance);
}

void ErrorModel::Factors(const Batch& features, Batch& factors, Batch& variances) const {
  SetProduct(features, terms_.transpose(), factors);
  for (Index i = 0; i < states(); ++i) {
    BatchColumn sum = BatchColumn::Constant(additive_(i, i));
    for (Index row = i; row < terms_.rows(); row += states())
      sum += factors.col(row).array().square();
    variances.col(i) = sum;
  }
}

Index ErrorModel::workspace() const {
  return std::max(objective_.workspace(), RowSystemsWorkspace(terms_.cols()));
}

bool ErrorModel::FinishRefit(Workspace work) {
  old_additive_ = additive_;
  old_terms_ = terms_;
  objective_.EndSteps();
  AddGainNoise(-1);
  StepGainNoise();
  StepColumns(work);
  AddGainNoise(1);
  StepAdditive();

  square_ = objective_.mean_excess();
  SetProduct(objective_.colour(), square_, spare_);
  typical_ = additive_;
  AddProduct(spare_, objective_.colour().transpose(), typical_);
  const bool finite = typical_.allFinite() && terms_.allFinite() && velocity_.allFinite();
  if (!finite) {
    typical_ = additive_ = old_additive_;
    terms_ = old_terms_;
    progress_ = 0;
    velocity_.setZero();
    effects_.setZero();
    gain_noise_ = assumed_gain_noise_;
  }
  objective_.Begin(additive_, typical_);
  return finite;
}

void ErrorModel::StepGainNoise() {
  for (Index k = 0; k < effects_.cols(); ++k) {
    SetProduct(objective_.whiten(), effects_.col(k), column_);
    double& noise = gain_noise_(k);
    const auto [slope, curvature] = objective_.InGain(k, column_, noise, assumed_gain_noise_(k));
    noise += Clamp(slope / curvature, -kScoringStep * noise, kScoringStep * noise);
  }
}

// The information is that of a term which is all of the noise. A smaller one bends the objective
// less, and momentum makes up for its short steps.
void ErrorModel::StepColumns(Workspace work) {
  MultiplyTerms(objective_.whiten(), terms_);
  MultiplyTerms(objective_.whiten(), velocity_);
  Perturb();
  objective_.AddColumnPrior(terms_);
  const Matrix& slope = objective_.term_slope();
  Matrix& moves = spare_terms_;
  for (Index row = 0; row < terms_.rows(); row += states()) {
    diagonals_ = objective_.information() +
                 kScoringStep * objective_.prior_curvature().middleRows(row, states());
    move_ = kScoringStep * slope.middleRows(row, states());
    SolveRowSystems(objective_.curvature(), diagonals_, move_, work);
    moves.middleRows(row, states()) = move_;
  }
  const double promised = moves.cwiseProduct(slope).sum();
  progress_ = promised / static_cast<double>(move_.size());
  velocity_ *= velocity_.cwiseProduct(slope).sum() > 0 ? kScoringMomentum : 0;
  // A move that promises more than a nat for each step is beyond the quadratic model.
  velocity_ += moves / std::sqrt(1 + promised / objective_.steps());
  terms_ += velocity_;
  MultiplyTerms(objective_.colour(), terms_);
  MultiplyTerms(objective_.colour(), velocity_);
}

void ErrorModel::Perturb() {
  const Matrix& information = objective_.information();
  for (Index row = 0; row < terms_.rows(); row += states()) {
    auto term = terms_.middleRows(row, states());
    if (term.cwiseAbs2().cwiseProduct(information).sum() >= kLeastTermSize) continue;
    const double each = kLeastTermSize / static_cast<double>(term.size());
    for (Index j = 0; j < term.cols(); ++j) {
      for (Index i = 0; i < term.rows(); ++i) {
        term(i, j) += random_.Symmetric() * std::sqrt(each / information(i, j));
      }
    }
  }
}

// Scoring asks for P₀ = I + E in white coordinates. S Sᵀ with S = I + E / (1 + √(1 + |E|)) is that
// to first order, exactly so for one state's growth, and definite for any E.
void ErrorModel::StepAdditive() {
  const double guess = objective_.guess_share();
  column_ = (1 - guess) * additive_.diagonal() + guess * guessed_variance_;
  objective_.AddAdditivePrior(column_);
  square_ =
      objective_.additive_information().cwiseInverse().asDiagonal() * objective_.additive_slope();
  square_ /= 1 + std::sqrt(1 + square_.cwiseAbs().rowwise().sum().maxCoeff());
  square_.diagonal().array() += 1;
  SetProduct(objective_.colour(), square_, spare_);
  SetProduct(spare_, spare_.transpose(), additive_);
  additive_.diagonal() = additive_.diagonal().cwiseMax(kRoundingShare);
}

void ErrorModel::MultiplyTerms(const Matrix& left, Matrix& stacked) {
  const auto side_by_side = [&](Matrix& terms) {
    return Eigen::Map<Matrix>(terms.data(), states(), terms.size() / states());
  };
  SetProduct(left, side_by_side(stacked), side_by_side(spare_terms_));
  stacked.swap(spare_terms_);
}

void ErrorModel::AddGainNoise(double sign) {
  for (Index k = 0; k < effects_.cols(); ++k) {
    terms_.col(terms_.cols() - 1 - k).segment(k * states(), states()) +=
        sign * gain_noise_(k) * effects_.col(k);
  }
}

void ErrorModel::SetActionEffects(MatrixView effects) {
  AddGainNoise(-1);
  effects_.leftCols(effects.cols()) = effects.rowwise().reverse();
  AddGainNoise(1);
}

void ErrorModel::Restart() {
  guessed_variance_ = additive_.diagonal();
  assumed_gain_noise_ = gain_noise_;
  velocity_.setZero();
  objective_.Begin(additive_, typical_);
}

void ErrorModel::Assume(MatrixView additive, MatrixView typical, MatrixView terms,
                        MatrixView effects) {
  additive_ = additive;
  typical_ = typical;
  guessed_variance_ = additive.diagonal();
  const Index rows = std::min(terms.rows(), terms_.rows());
  terms_.setZero();
  terms_.topRows(rows) = terms.topRows(rows);
  effects_.leftCols(effects.cols()) = effects.rowwise().reverse();
  // The part of a term that lies along its action's effect is noise on that gain.
  for (Index k = 0; k < effects.cols(); ++k) {
    const auto column = terms_.col(terms_.cols() - 1 - k).segment(k * states(), states());
    const double along = column.dot(effects_.col(k)) / effects_.col(k).squaredNorm();
    if (std::isfinite(along)) gain_noise_(k) = std::abs(along);
  }
  objective_.Begin(additive_, typical_);
}

void ErrorModel::Transfer(Archive& archive) {
  archive.Array("additive", additive_);
  archive.Array("typical", typical_);
  archive.Array("terms", terms_);
  archive.Array("velocity", velocity_);
  archive.Array("effects", effects_);
  archive.Array("gain_noise", gain_noise_);
  archive.Array("assumed_gain_noise", assumed_gain_noise_);
  archive.Array("guessed_variance", guessed_variance_);
  archive.Number("progress", progress_);
  archive.Part("random", random_);
  objective_.Transfer(archive);
}

}  // namespace wary
