#include "core/model/affine/sparse_prior.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"

namespace wary {
namespace {

// A direction that the data never excite keeps this decay, and so looks stable.
constexpr double kPriorDecay = 0.5;
// The variances of an unknown plant's weights, in scales. Each widens if the data ask for it.
constexpr double kOffsetVariance = 0.08;
constexpr double kStateVariance = 0.5;
constexpr double kActionVariance = 6;
// The share of its size by which a guessed weight, or one held through a change, may be off.
constexpr double kGuessError = 0.2;
constexpr double kHeldError = 0.3;
// No weight is held tighter than this share of the variance that its own evidence leaves.
constexpr double kTightest = 0.03;
// A weight this many squared deviations from zero is clearly not zero.
constexpr double kClear = 25;

}  // namespace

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
  if (feature == 0) return kOffsetVariance;
  return feature <= narrow_.rows() ? kStateVariance : kActionVariance;
}

void SparsePrior::Guess(MatrixView weights) {
  model_.prior_mean() = weights;
  narrow_ = (kGuessError * weights).array().square() + 1e-4;
  narrow_.col(0).setOnes();
  model_.prior_variance() = narrow_;
  model_.Reset();
}

void SparsePrior::Hold() {
  FindMarginals();
  narrow_ = 2 * marginal_;
  model_.prior_mean() = model_.weights();
  model_.prior_variance() = narrow_.array() + (kHeldError * model_.weights()).array().square();
  model_.prior_variance().col(0).array() += 1;
  share_ = 0.5;
  model_.Reset();
}

void SparsePrior::FindMarginals() {
  memory_.Lend([&](Workspace work) { model_.posterior().Marginals(marginal_, work); });
}

// A weight is called zero only if it is small beside its like: the other couplings between states,
// or the other effects of the same action.
double SparsePrior::TypicalSquare(Index first_feature, Index features) const {
  double squares = 1e-300;
  double fourths = 0;
  for (Index j = first_feature; j < first_feature + features; ++j) {
    for (Index i = 0; i < marginal_.rows(); ++i) {
      const double square = j == i + 1 ? 0 : std::pow(model_.weights()(i, j), 2) + marginal_(i, j);
      squares += square;
      fourths += square * square;
    }
  }
  return fourths / squares;
}

double SparsePrior::Revise(Index i, Index j, double wide, double share) {
  double& variance = model_.prior_variance()(i, j);
  // What all else says of this weight, with its own prior taken out.
  const double posterior = marginal_(i, j);
  const double spread = posterior / std::max(1 - posterior / variance, 1e-9);
  const double estimate = (model_.weights()(i, j) - model_.prior_mean()(i, j)) * spread / posterior;
  const double square = estimate * estimate;

  wide = std::max({wide, square - 4 * spread, narrow_(i, j), std::min(2 * spread, Unknown(j))});
  const double if_equal = spread + narrow_(i, j);
  const double if_different = spread + wide;
  const double odds = share / (1 + 1e-9 - share) * std::sqrt(if_equal / if_different) *
                      std::exp(std::min(square * (1 / if_equal - 1 / if_different) / 2, 50.0));

  // The Gaussian prior that shrinks the weight as the mixture would.
  const double pull = spread * std::max(odds, kTightest);
  const double target = std::max(1 / (1 / pull + 1 / wide), narrow_(i, j));
  variance = Clamp(target, 1e-24, 1e24);
  return odds / (1 + odds);
}

void SparsePrior::Update(double maturity) {
  FindMarginals();
  const Index states = marginal_.rows();
  const bool held = !narrow_.isZero(0);
  if (held) maturity = 1;
  const double coupling = TypicalSquare(1, states);
  double differing = 0;
  for (Index j = 0; j < marginal_.cols(); ++j) {
    // Every action does something, so none of its weights is zero until another clearly is not.
    const bool unclear_action =
        j > states &&
        (model_.weights().col(j).array().square() < kClear * marginal_.col(j).array()).all();
    const double typical = j > states ? TypicalSquare(j, 1) : coupling;
    const double scale = std::pow(typical / Unknown(j), maturity);
    for (Index i = 0; i < states; ++i) {
      const bool never_zero = !held && (j == i + 1 || unclear_action);
      const bool scaled = !held && !never_zero && j > 0;
      const double wide = Unknown(j) * (scaled ? scale : 1);
      const double share = never_zero ? 1 : 1 - maturity * (j == 0 ? 0.5 : 1 - share_);
      const double chance = Revise(i, j, wide, share);
      if (j > 0) differing += chance;
    }
  }
  share_ = (differing + 1) / (static_cast<double>(marginal_.size() - states) + 2);
}

void SparsePrior::Transfer(Archive& archive) {
  archive.Array("narrow", narrow_);
  archive.Number("share", share_);
}

}  // namespace wary
