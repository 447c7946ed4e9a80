#include <algorithm>
#include <cmath>

#include "core/plant_model.h"

namespace wary {
namespace {

// Squares of larger values, weighted and summed, could overflow.
constexpr double kLargestValue = 1e30;
// A squared error beyond this many variances is an outlier.
constexpr double kOutlier = 36;
// The error model sees a gross outlier as this many variances: a few change little, but if more
// than a fifth of all steps are outliers, the noise grows until they no longer are.
constexpr double kOutlierCharge = 5;

}  // namespace

PlantModel::PlantModel(const Shape& shape, const Basis& mean_basis, const Basis& noise_basis)
    : mean_basis_(mean_basis),
      noise_basis_(noise_basis),
      forward_model_(shape.states, mean_basis.size()),
      error_model_(shape.states, noise_basis.size(), shape.noise_terms),
      steps_(Matrix::Zero(2 * shape.states + shape.actions, shape.stored_steps)),
      point_(shape.states + shape.actions),
      change_(shape.states),
      mean_features_(mean_basis.size()),
      noise_features_(noise_basis.size()),
      model_variance_(shape.states),
      residual_(shape.states),
      precision_(shape.states),
      factors_(shape.states, shape.noise_terms),
      mean_jacobian_(mean_basis.size(), point_.size()),
      noise_jacobian_(noise_basis.size(), point_.size()),
      root_(shape.states, mean_basis.size()) {}

void PlantModel::Evaluate() {
  mean_basis_.Features(point_, mean_features_);
  noise_basis_.Features(point_, noise_features_);
  error_model_.Factors(noise_features_, factors_);
  forward_model_.posterior().Variance(mean_features_, model_variance_);
}

double PlantModel::Weigh() {
  Evaluate();
  residual_.noalias() = change_ - forward_model_.weights().lazyProduct(mean_features_);
  double leverage = 0;
  for (Index i = 0; i < residual_.size(); ++i) {
    const double noise = error_model_.additive_covariance()(i, i) + factors_.row(i).squaredNorm();
    const double surprise = residual_(i) * residual_(i) / (noise + model_variance_(i));
    precision_(i) = 1 / (noise + 0.0 * model_variance_(i));
    if (surprise > kOutlier) {
      const double trust = (kOutlier / surprise) * (kOutlier / surprise);
      precision_(i) *= trust;
      residual_(i) *= std::sqrt(std::max(trust, kOutlierCharge / surprise));
    }
    leverage += std::min(model_variance_(i) * precision_(i), 1.0);
  }
  return leverage / static_cast<double>(residual_.size());
}

bool PlantModel::Learn(VectorView state, VectorView action, VectorView next) {
  point_ << state, action;
  change_ = next - state;
  if (!(point_.lpNorm<1>() + change_.lpNorm<1>() < kLargestValue)) return false;
  Weigh();
  if (!precision_.allFinite()) return false;
  forward_model_.Learn(mean_features_, change_, precision_);
  steps_.col(end_++ % steps_.cols()) << point_, change_;
  return true;
}

bool PlantModel::Refit() {
  if (cursor_ >= end_) return false;
  const auto step = steps_.col(cursor_++ % steps_.cols());
  point_ = step.head(point_.size());
  change_ = step.tail(change_.size());
  const double leverage = Weigh();
  forward_model_.AddToRefit(mean_features_, change_, precision_);
  error_model_.AddToRefit(noise_features_, factors_, residual_, leverage);
  if (cursor_ == retire_until_) {
    forward_model_.RetireRefitted();
    begin_ = cursor_;
  }
  if (cursor_ < end_) return false;

  forward_model_.FinishRefit();
  error_model_.FinishRefit();
  // Leaves room for the steps that will arrive during the next refit.
  const Index kept = (steps_.cols() - 2) * (kLeastRefitsPerStep - 2) / (kLeastRefitsPerStep - 1);
  retire_until_ = std::max(begin_, end_ - kept);
  cursor_ = begin_;
  return true;
}

void PlantModel::Forget(std::int64_t recent_steps) {
  begin_ = std::max(begin_, end_ - std::min(recent_steps, steps_.cols() / 2));
  born_ = cursor_ = retire_until_ = begin_;
  error_model_.Restart();
}

void PlantModel::Predict(VectorView state, VectorView action, Prediction& prediction) {
  point_ << state, action;
  Evaluate();
  prediction.mean.noalias() = state + forward_model_.weights().lazyProduct(mean_features_);
  error_model_.Covariance(factors_, prediction.noise_covariance);
  prediction.model_variance = model_variance_;
}

void PlantModel::Linearise(LocalModel& model) {
  const Matrix& weights = forward_model_.weights();
  mean_basis_.Features(model.point, mean_features_);
  mean_basis_.Jacobian(model.point, mean_jacobian_);
  model.mean.noalias() = model.point.head(weights.rows()) + weights.lazyProduct(mean_features_);
  model.jacobian.noalias() = weights.lazyProduct(mean_jacobian_);
  model.jacobian.diagonal().array() += 1;
  for (Index k = 0; k < model.ignorance.terms(); ++k) {
    forward_model_.posterior().CovarianceRoot(mean_basis_.size() - 1 - k, root_);
    root_ *= 1.0;
    model.ignorance.factors.col(k).noalias() = root_.lazyProduct(mean_features_);
    model.ignorance.jacobian(k).noalias() = root_.lazyProduct(mean_jacobian_);
  }

  noise_basis_.Features(model.point, noise_features_);
  noise_basis_.Jacobian(model.point, noise_jacobian_);
  model.additive_covariance = error_model_.additive_covariance();
  error_model_.Factors(noise_features_, factors_);
  model.noise.factors.leftCols(factors_.cols()) = factors_;
  model.noise.jacobians.topRows(factors_.size()).noalias() =
      error_model_.terms().lazyProduct(noise_jacobian_);
}

void PlantModel::Transfer(Archive& archive) {
  archive.Part("forward_model", forward_model_);
  archive.Part("error_model", error_model_);
  archive.Count("end", end_, kMaxCount);
  archive.Count("born", born_, end_);
  archive.Count("begin", begin_, end_);
  archive.Integer("cursor", cursor_, std::max<std::int64_t>(end_ - steps_.cols(), 0), end_);
  archive.Count("retire_until", retire_until_, end_);
  const std::int64_t used = std::min<std::int64_t>(end_, steps_.cols()) * steps_.rows();
  archive.Numbers("steps", {steps_.data(), static_cast<std::size_t>(used)});
}

}  // namespace wary
