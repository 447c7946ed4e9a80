#include "core/plant_model.h"

#include <algorithm>
#include <cmath>

#include "core/fixed_size.h"

namespace wary {
namespace {

constexpr double kSurpriseMemory = 200;
// A squared error beyond this many variances is an outlier.
constexpr double kGrossError = 36;
// The error model sees a gross outlier as this many variances: a few change little, but if more
// than a fifth of all steps are outliers, the noise grows until they no longer are.
constexpr double kOutlierCharge = 5;
// Ignorance is no noise, since it is the same at every step, and costs less than its size suggests.
// At first it costs more, because the noise that it is measured by is itself unsure.
constexpr double kCaution = 0.7;
constexpr double kEarlyCaution = 1.6;
// How far the states' fits err together as their noises do.
constexpr double kSharedError = 0.9;

}  // namespace

PlantModel::PlantModel(const Shape& shape, const Basis& mean_basis, const Basis& noise_basis)
    : mean_basis_(mean_basis),
      noise_basis_(noise_basis),
      forward_model_(shape.states, mean_basis.size()),
      error_model_(shape.states, noise_basis.size(), shape.noise_terms),
      store_(shape.states, shape.actions, shape.stored_steps),
      latest_(shape, mean_basis.size(), noise_basis.size()),
      other_(latest_),
      change_(shape.states),
      residual_(shape.states),
      precision_(shape.states),
      mean_jacobian_(mean_basis.size(), latest_.point.size()),
      noise_jacobian_(noise_basis.size(), latest_.point.size()),
      root_(shape.states, mean_basis.size()) {}

PlantModel::Evaluation::Evaluation(const Shape& shape, Index mean_size, Index noise_size)
    : point(Vector::Zero(shape.states + shape.actions)),
      mean_features(Vector::Zero(mean_size)),
      noise_features(Vector::Zero(noise_size)),
      change(Vector::Zero(shape.states)),
      model_variance(change),
      factors(Matrix::Zero(shape.states, shape.noise_terms)) {}

void PlantModel::Evaluate(Evaluation& at) {
  mean_basis_.Features(at.point, at.mean_features);
  noise_basis_.Features(at.point, at.noise_features);
  error_model_.Factors(at.noise_features, at.factors);
  forward_model_.posterior().Variance(at.mean_features, at.model_variance);
  SetProduct(forward_model_.weights(), at.mean_features, at.change);
}

void PlantModel::EvaluateLatest(VectorView state, VectorView action) {
  auto latest_state = latest_.point.head(state.size());
  auto latest_action = latest_.point.tail(action.size());
  if (latest_is_current_ && latest_state == state && latest_action == action) return;
  latest_state = state;
  latest_action = action;
  Evaluate(latest_);
  latest_is_current_ = true;
}

double PlantModel::Weigh(const Evaluation& at) {
  WithRows(change_.size(), [&](auto size) {
    auto noise = size.At(precision_.data());
    noise = size.All(error_model_.additive_covariance()).diagonal();
    for (Index k = 0; k < at.factors.cols(); ++k)
      noise += size.At(at.factors.data(), k).cwiseAbs2();
  });
  double leverage = 0;
  last_surprise_ = 0;
  for (Index i = 0; i < change_.size(); ++i) {
    const double noise = precision_(i);
    residual_(i) = change_(i) - at.change(i);
    const double surprise = residual_(i) * residual_(i) / (noise + at.model_variance(i));
    // While the noise is as unsure as the mean, no one step may settle a weight on its own.
    precision_(i) = 1 / (noise + at.model_variance(i) / 2);
    if (surprise > kGrossError) {
      const double trust = (kGrossError / surprise) * (kGrossError / surprise);
      precision_(i) *= trust;
      residual_(i) *= std::sqrt(std::max(trust, kOutlierCharge / surprise));
    }
    last_surprise_ += std::min(surprise, 9.0);
    leverage += std::min(at.model_variance(i) * precision_(i), 1.0);
  }
  const double share = 1 / static_cast<double>(change_.size());
  last_surprise_ *= share;
  return leverage * share;
}

bool PlantModel::Learn(VectorView state, VectorView action, VectorView next) {
  EvaluateLatest(state, action);
  change_ = next - state;
  if (!(latest_.point.lpNorm<1>() + change_.lpNorm<1>() < StepStore::kLargest)) return false;
  Weigh(latest_);
  if (!std::isfinite(precision_.sum())) return false;
  forward_model().Learn(latest_.mean_features, change_, precision_);
  store_.Add(latest_.point, next);
  surprise_ += (last_surprise_ - surprise_) / kSurpriseMemory;
  ++age_;
  return true;
}

bool PlantModel::Refit() {
  // Once the store is full, its steps move on under the refit, which still meets each only once.
  const std::int64_t entry = store_.begin() + cursor_;
  if (entry < store_.end() && store_.Get(entry, other_.point, change_)) {
    Evaluate(other_);
    const double leverage = Weigh(other_);
    if (!mature()) forward_model_.AddToRefit(other_.mean_features, change_, precision_);
    error_model_.AddToRefit(other_.noise_features, other_.factors, residual_, leverage);
  }
  if (++cursor_ < store_.end() - store_.begin()) return false;
  cursor_ = 0;
  if (!mature()) forward_model_.FinishRefit();
  if (!error_model().FinishRefit()) ++undone_;
  return true;
}

void PlantModel::Forget(std::int64_t recent_steps) {
  store_.Keep(recent_steps);
  age_ = store_.end() - store_.begin();
  cursor_ = 0;
  error_model().Restart();
}

void PlantModel::Predict(VectorView state, VectorView action, Prediction& prediction) {
  EvaluateLatest(state, action);
  prediction.mean = state + latest_.change;
  error_model_.Covariance(latest_.factors, prediction.noise_covariance);
  prediction.model_variance = latest_.model_variance;
}

void PlantModel::Linearise(LocalModel& model) {
  const Matrix& weights = forward_model_.weights();
  mean_basis_.Features(model.point, other_.mean_features);
  mean_basis_.Jacobian(model.point, mean_jacobian_);
  model.mean.noalias() =
      model.point.head(weights.rows()) + weights.lazyProduct(other_.mean_features);
  SetProduct(weights, mean_jacobian_, model.jacobian);
  model.jacobian.diagonal().array() += 1;
  const double maturity = static_cast<double>(age_) / static_cast<double>(mean_basis_.size());
  const double caution = kCaution + kEarlyCaution / (1 + maturity);
  for (Index k = 0; k < model.ignorance.terms(); ++k) {
    forward_model_.posterior().CovarianceRoot(mean_basis_.size() - 1 - k, root_);
    root_ *= caution;
    model.ignorance.factors.col(k).noalias() = root_.lazyProduct(other_.mean_features);
    SetProduct(root_, mean_jacobian_, model.ignorance.jacobian(k));
  }

  precision_ = error_model_.typical_covariance().diagonal().array().rsqrt();
  model.ignorance_correlation = kSharedError * precision_.asDiagonal() *
                                error_model_.typical_covariance() * precision_.asDiagonal();
  model.ignorance_correlation.diagonal().setOnes();

  noise_basis_.Features(model.point, other_.noise_features);
  noise_basis_.Jacobian(model.point, noise_jacobian_);
  model.additive_covariance = error_model_.additive_covariance();
  error_model_.Factors(other_.noise_features, model.noise.factors);
  SetProduct(error_model_.terms(), noise_jacobian_, model.noise.jacobians);
}

void PlantModel::Transfer(Archive& archive) {
  Stale();
  archive.Part("forward_model", forward_model_);
  archive.Part("error_model", error_model_);
  archive.Part("store", store_);
  archive.Count("age", age_, kMaxCount);
  archive.Count("cursor", cursor_, store_.capacity());
  archive.Number("surprise", surprise_);
}

}  // namespace wary
