#include <algorithm>
#include <cmath>

#include "core/sparse_prior.h"

namespace wary {
namespace {

// A direction that the data never excite keeps this decay, and so looks stable.
constexpr double kPriorDecay = 0.5;
constexpr double kWideVariance = 1.0;
// No weight is held tighter than this share of the variance that its own evidence leaves.
constexpr double kTightest = 0.03;
// In squared deviations from zero.
constexpr double kClear = 25;

}  // namespace

SparsePrior::SparsePrior(ForwardModel& model)
    : model_(model),
      narrow_(Matrix::Zero(model.weights().rows(), model.weights().cols())),
      marginal_(narrow_),
      root_(narrow_) {
  model_.prior_mean().diagonal(1).setConstant(-kPriorDecay);
  model_.prior_variance().setConstant(6.0);
  model_.prior_variance().leftCols(narrow_.rows() + 1).setConstant(0.5);
  model_.prior_variance().col(0).setConstant(0.08);
  model_.Reset();
}

void SparsePrior::Guess(MatrixView weights) {
  model_.prior_mean() = weights;
  narrow_ = (0.2 * weights).array().square() + 1e-4;
  narrow_.col(0).setConstant(kWideVariance);
  model_.prior_variance() = narrow_;
  model_.Reset();
}

void SparsePrior::Hold() {
  FindMarginals();
  narrow_ = 2.0 * marginal_;
  model_.prior_mean() = model_.weights();
  model_.prior_variance() = narrow_.array() + (0.3 * model_.weights()).array().square();
  model_.prior_variance().col(0).array() += kWideVariance;
  share_ = 0.5;
  model_.Reset();
}

void SparsePrior::FindMarginals() {
  marginal_.setZero();
  for (Index j = 0; j < marginal_.cols(); ++j) {
    model_.posterior().CovarianceRoot(j, root_);
    marginal_ += root_.cwiseAbs2();
  }
}

void SparsePrior::Update(double maturity) {
  if (!narrow_.isZero(0)) maturity = 1;
  FindMarginals();
  double differing = 0;
  for (Index j = 0; j < marginal_.cols(); ++j) {
    // Every action does something, so none of its weights is zero until another clearly is not.
    const bool blank_action =
        j > marginal_.rows() && narrow_.col(j).isZero(0) &&
        (model_.weights().col(j).array().square() < kClear * marginal_.col(j).array()).all();
    for (Index i = 0; i < marginal_.rows(); ++i) {
      double& variance = model_.prior_variance()(i, j);
      // What all else says of this weight, with its own prior taken out.
      const double posterior = marginal_(i, j);
      const double spread = posterior / std::max(1 - posterior / variance, 1e-9);
      const double estimate =
          (model_.weights()(i, j) - model_.prior_mean()(i, j)) * spread / posterior;
      const double square = estimate * estimate;

      const double wide = std::max({j == 0                  ? 0.08
                                    : j <= marginal_.rows() ? 0.5
                                                            : 6.0,
                                    square - 4 * spread, narrow_(i, j)});
      const double if_equal = spread + narrow_(i, j);
      const double if_different = spread + wide;
      const bool blank_diagonal = j == i + 1 && narrow_(i, j) == 0;
      const double share =
          1 - 1e-9 - (blank_diagonal || blank_action ? 0 : maturity * (j == 0 ? 0.5 : 1 - share_));
      const double odds = share / (1 - share) * std::sqrt(if_equal / if_different) *
                          std::exp(std::min(square * (1 / if_equal - 1 / if_different) / 2, 50.0));
      if (j > 0) differing += odds / (1 + odds);

      // The Gaussian prior that shrinks the weight as the mixture would.
      const double pull = spread * std::max(odds * 1.0, kTightest);
      const double target = std::max(1 / (1 / pull + 1 / wide), narrow_(i, j));
      variance = std::clamp(std::sqrt(variance * target), 1e-24, 1e24);
    }
  }
  const auto count = static_cast<double>(marginal_.size() - marginal_.rows());
  share_ = (differing + 1) / (count + 2);
}

void SparsePrior::Transfer(Archive& archive) {
  archive.Array("narrow", narrow_);
  archive.Number("share", share_);
}

}  // namespace wary
