#include "core/model/affine/sparse_prior.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/linalg/guards.h"
#include "core/model/affine/tuning.h"

namespace wary {

SparsePrior::SparsePrior(ForwardModel& model)
    : model_(model),
      narrow_(Matrix::Zero(model.weights().rows(), model.weights().cols())),
      marginal_(narrow_),
      memory_(RowSystemsWorkspace(narrow_.cols())) {
  model_.prior_mean().diagonal(1).setConstant(-kPriorDecay);
  for (Index j = 0; j < narrow_.cols(); ++j) model_.prior_variance().col(j).setConstant(Unknown(j));
  model_.Reset();
}

double SparsePrior::Unknown(Index feature) const {
  return feature <= narrow_.rows() ? kStateWeightVariance : kUnknownSlopeVariance;
}

void SparsePrior::Guess(MatrixView weights) {
  model_.prior_mean() = weights;
  narrow_ = (kBelievedWeightError * weights).array().square() + kGuessedZeroVariance;
  narrow_.col(0).setConstant(kStateWeightVariance);
  model_.prior_variance() = narrow_;
  model_.Reset();
}

void SparsePrior::Hold() {
  FindMarginals();
  narrow_ = marginal_;
  model_.prior_mean() = model_.weights();
  model_.prior_variance() = narrow_ + (kBelievedWeightError * model_.weights()).cwiseAbs2();
  model_.prior_variance().col(0).array() += kStateWeightVariance;
  share_ = kEvenOdds;
  model_.Reset();
}

void SparsePrior::FindMarginals() {
  memory_.Lend([&](Workspace work) { model_.posterior().Marginals(marginal_, work); });
}

double SparsePrior::Revise(Index i, Index j, double share) {
  double& variance = model_.prior_variance()(i, j);
  // What all else says of this weight, with its own prior taken out.
  const double posterior = marginal_(i, j);
  const double spread = posterior / std::max(1 - posterior / variance, kRoundingShare);
  const double estimate = (model_.weights()(i, j) - model_.prior_mean()(i, j)) * spread / posterior;
  const double square = estimate * estimate;

  const double wide = std::max({Unknown(j), square - spread, narrow_(i, j)});
  const double if_equal = spread + narrow_(i, j);
  const double if_different = spread + wide;
  const double against = (1 - share) / (share + kRoundingShare) *
                         std::sqrt(if_different / if_equal) *
                         std::exp(square * (1 / if_different - 1 / if_equal) / 2);

  // The Gaussian prior that shrinks the weight as the mixture would. It is never so tight that the
  // next revision cannot take it out again.
  const double pull = std::min(against, 1 / std::sqrt(kRoundingShare)) / spread;
  variance = Clamp(std::max(1 / (pull + 1 / wide), narrow_(i, j)), 1 / kHugeValue, kHugeValue);
  return 1 / (1 + against);
}

void SparsePrior::Update(double maturity) {
  FindMarginals();
  const bool unknown = narrow_.isZero(0);
  double differing = 0;
  for (Index j = 0; j < marginal_.cols(); ++j) {
    for (Index i = 0; i < marginal_.rows(); ++i) {
      // A state's own decay is never exactly the prior's.
      const double equal = (unknown ? maturity : 1) * (1 - (j == 0 ? kEvenOdds : share_));
      const double chance = Revise(i, j, unknown && j == i + 1 ? 1 : 1 - equal);
      if (j > 0) differing += chance;
    }
  }
  // Laplace's rule of succession.
  share_ = (differing + 1) / (static_cast<double>(marginal_.size() - marginal_.rows()) + 2);
}

void SparsePrior::Transfer(Archive& archive) {
  archive.Array("narrow", narrow_);
  archive.Number("share", share_);
}

}  // namespace wary
