#include "core/model/affine/affine_fit.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/fixed_size.h"
#include "core/linalg/strips.h"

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

// Weighs `count` errors, each with the variances of its noise and of its model. Turns the noise's
// into the weight, cuts outliers down, and sets each error's square over its predicted variance.
void Weigh(Index count, const double* model_variances, double* precisions, double* residuals,
           double* surprises) {
  ForStrips(count, [=](auto strip) {
    const auto noise = strip.Load(precisions);
    const auto ignorance = strip.Load(model_variances);
    const auto residual = strip.Load(residuals);
    strip.Store(surprises, residual * residual / (noise + ignorance));
    // While the noise is as unsure as the mean, no one step may settle a weight on its own.
    strip.Store(precisions, 1 / (noise + ignorance / 2));
  });
  if (Eigen::Map<Vector>(surprises, count).maxCoeff() <= kGrossError) return;
  for (Index i = 0; i < count; ++i) {
    if (!(surprises[i] > kGrossError)) continue;
    const double trust = (kGrossError / surprises[i]) * (kGrossError / surprises[i]);
    precisions[i] *= trust;
    residuals[i] *= std::sqrt(std::max(trust, kOutlierCharge / surprises[i]));
  }
}

}  // namespace

AffineFit::AffineFit(const Shape& shape, const AffineBasis& basis)
    : basis_(basis),
      forward_model_(shape.states, basis.size()),
      error_model_(shape.states, basis.size(), shape.noise_terms),
      store_(shape.states, shape.actions, shape.stored_steps),
      point_(shape.states + shape.actions),
      features_(basis.size()),
      expected_change_(shape.states),
      model_variance_(shape.states),
      factors_(shape.states, shape.noise_terms),
      change_(shape.states),
      residual_(shape.states),
      precision_(shape.states),
      surprises_(shape.states),
      steady_features_(basis.size()),
      root_(shape.states, basis.size()),
      memory_(basis.size() + factors_.size() + 5 * shape.states + 1 +
              std::max(Regression::workspace(basis.size()), error_model_.workspace())) {}

void AffineFit::Evaluate(VectorView state, VectorView action) {
  auto last_state = point_.head(state.size());
  auto last_action = point_.tail(action.size());
  if (evaluated_ && last_state == state && last_action == action) return;
  last_state = state;
  last_action = action;
  basis_.Features(point_, features_);
  error_model_.Factors(features_, factors_);
  forward_model_.posterior().Variance(features_, model_variance_);
  SetProduct(forward_model_.weights(), features_, expected_change_);
  evaluated_ = true;
}

bool AffineFit::Learn(VectorView state, VectorView action, VectorView next) {
  Evaluate(state, action);
  change_ = next - state;
  if (!(point_.lpNorm<1>() + change_.lpNorm<1>() < StepStore::kLargest)) return false;
  WithRows(change_.size(), [&](auto size) {
    auto noise = size.At(precision_.data());
    noise = size.All(error_model_.additive_covariance()).diagonal();
    for (Index k = 0; k < factors_.cols(); ++k) noise += size.At(factors_.data(), k).cwiseAbs2();
  });
  residual_ = change_ - expected_change_;
  Weigh(change_.size(), model_variance_.data(), precision_.data(), residual_.data(),
        surprises_.data());
  if (!std::isfinite(precision_.sum())) return false;
  EditForwardModel().Learn(features_, change_, precision_);
  store_.Add(point_, next);
  surprise_ += (surprises_.cwiseMin(9).mean() - surprise_) / kSurpriseMemory;
  ++age_;
  return true;
}

void AffineFit::RefitBatch(Workspace work) {
  const Index states = change_.size();
  Batch features = work.Take(basis_.size());
  Batch changes = work.Take(states);
  // Once the store is full, its steps move on under the refit, which still meets each only once.
  std::int64_t entry = store_.begin() + cursor_;
  const Index count = store_.Get(entry, {&features(0, 1), kBatchSteps, point_.size()}, changes);
  cursor_ = entry - store_.begin();
  if (count == 0) return;
  basis_.Features(count, features);

  Batch factors = work.Take(factors_.size());
  Batch precisions = work.Take(states);
  Batch model_variances = work.Take(states);
  Batch residuals = work.Take(states);
  error_model_.Factors(features, factors, precisions);
  forward_model_.posterior().Variance(features, model_variances, work);
  SetProduct(features, forward_model_.weights().transpose(), residuals);
  residuals = changes - residuals;
  Weigh(residuals.size(), model_variances.data(), precisions.data(), residuals.data(),
        work.Take(states).data());
  Batch freedom = work.Take(1);
  WithLanes([&](auto lanes) {
    auto sum = lanes.All(0);
    for (Index i = 0; i < states; ++i) {
      const auto leverage = lanes.Get(model_variances.data(), i) * lanes.Get(precisions.data(), i);
      sum = sum + lanes.Max(lanes.All(0), lanes.All(1) - leverage);
    }
    lanes.Store(freedom.data(), sum * (1 / static_cast<double>(states)));
  });
  freedom.bottomRows(kBatchSteps - count).setZero();

  if (states > kMostStateNoiseTerms) {
    store_.GetLatest(point_);
    basis_.Features(point_, features_);
    EditErrorModel().Factors(features_, factors_);
    error_model_.LimitInfluence(factors_);
  }
  if (!mature()) forward_model_.AddToRefit(features, changes, precisions, work);
  error_model_.AddToRefit(count, features, factors, residuals, freedom, work);
}

bool AffineFit::Refit() {
  if (mature()) cursor_ = std::max<std::int64_t>(cursor_, 0);  // Its refits are rare already.
  if (cursor_ < 0) {
    ++cursor_;
    return false;
  }
  memory_.Lend([&](Workspace work) { RefitBatch(work); });
  return cursor_ >= store_.end() - store_.begin();
}

void AffineFit::FinishRefit() {
  cursor_ = 0;
  if (!mature()) forward_model_.FinishRefit();
  if (!memory_.Lend([&](Workspace work) { return EditErrorModel().FinishRefit(work); })) ++undone_;
}

void AffineFit::Forget(std::int64_t recent_steps) {
  store_.Keep(recent_steps);
  age_ = store_.end() - store_.begin();
  cursor_ = 0;
  EditErrorModel().Restart();
}

void AffineFit::Predict(VectorView state, VectorView action, Prediction& prediction) {
  Evaluate(state, action);
  prediction.mean = state + expected_change_;
  error_model_.Covariance(factors_, prediction.noise_covariance);
  prediction.model_variance = model_variance_;
}

void AffineFit::Linearise(LocalModel& model) {
  const Matrix& weights = forward_model_.weights();
  const Index inputs = point_.size();
  basis_.Features(model.point, steady_features_);
  SetProduct(weights, steady_features_, model.mean);
  model.mean += model.point.head(weights.rows());
  model.jacobian = weights.rightCols(inputs);
  model.jacobian.diagonal().array() += 1;
  const double maturity = static_cast<double>(age_) / static_cast<double>(basis_.size());
  const double caution = kCaution + kEarlyCaution / (1 + maturity);
  for (Index k = 0; k < model.ignorance.terms(); ++k) {
    forward_model_.posterior().CovarianceRoot(inputs - k, root_);
    root_ *= caution;
    SetProduct(root_, steady_features_, model.ignorance.factors.col(k));
    model.ignorance.jacobian(k) = root_.rightCols(inputs);
  }

  precision_ = error_model_.typical_covariance().diagonal().array().rsqrt();
  model.ignorance_correlation = kSharedError * precision_.asDiagonal() *
                                error_model_.typical_covariance() * precision_.asDiagonal();
  model.ignorance_correlation.diagonal().setOnes();

  model.additive_covariance = error_model_.additive_covariance();
  error_model_.Factors(steady_features_, model.noise.factors);
  model.noise.jacobians = error_model_.terms().rightCols(inputs);
}

void AffineFit::Transfer(Archive& archive) {
  Stale();
  archive.Part("forward_model", forward_model_);
  archive.Part("error_model", error_model_);
  archive.Part("store", store_);
  archive.Count("age", age_, kMaxCount);
  archive.Integer("cursor", cursor_, -store_.capacity(), store_.capacity());
  archive.Number("surprise", surprise_);
}

}  // namespace wary
