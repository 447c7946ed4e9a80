#include "core/model/affine/affine_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/evidence/robust_weight.h"
#include "core/linalg/guards.h"
#include "core/linalg/product.h"
#include "core/model/affine/tuning.h"
#include "core/model/tuning.h"

namespace wary {
namespace {

// The store holds this many values, or this many steps for each signal if that is more.
constexpr Index kStoredValues = 21000;
constexpr Index kStoredStepsPerSignal = 64;

// A spike spoils the step that ends in it and the one that starts from it.
constexpr int kStepsPerSpike = 2;

Index StoreCapacity(Index signals) {
  return std::max(kStoredValues / signals, kStoredStepsPerSignal * signals);
}

// Gives each error its weight in the forward model, and cuts it down if it is an outlier.
void Weigh(const auto& noises, const auto& model_variances, auto&& errors, auto&& precisions) {
  precisions = (noises + kIgnoranceShare * model_variances).inverse();
  const auto surprises = errors.square() / (noises + model_variances);
  if (!(surprises.maxCoeff() > kGrossSurprise)) return;
  precisions *= RobustWeight(surprises);
  errors *= RobustCut(surprises);
}

}  // namespace

AffineModel::AffineModel(const Problem& problem)
    : problem_(problem),
      basis_(problem),
      forward_model_(problem.states(), basis_.size()),
      prior_(forward_model_),
      error_model_(problem.states(), basis_.size(),
                   problem.actions() + std::min(problem.states(), kMostStateNoiseTerms)),
      store_(problem.states(), problem.actions(), StoreCapacity(basis_.size() - 1)),
      refit_(error_model_, *this, 3 * problem.states() + basis_.size()),
      outsiders_(problem.states()),
      motion_(Vector::Zero(problem.states())),
      load_(motion_),
      latest_(motion_),
      point_(basis_.size() - 1),
      features_(basis_.size()),
      expected_change_(problem.states()),
      model_variance_(problem.states()),
      factors_(problem.states(), noise_terms()),
      stepped_(problem.states()),
      unloaded_(problem.states()),
      change_(problem.states()),
      residual_(Vector::Zero(problem.states())),
      noise_(problem.states()),
      precision_(problem.states()),
      steady_features_(basis_.size()),
      root_(problem.states(), basis_.size()) {}

bool AffineModel::Centre(VectorView state, VectorView action, VectorView next) {
  // With no model to judge it by, a leap may be a spike.
  if ((next - state).lpNorm<Eigen::Infinity>() > kFarFromTarget &&
      skipped_leaps_ < kStepsPerSpike) {
    ++skipped_leaps_;
    return false;
  }
  auto states = basis_.centre().head(problem_.states());
  auto actions = basis_.centre().tail(problem_.actions());
  states = state - problem_.cost.setpoint;
  problem_.Wrap(states);
  actions = action - problem_.cost.free_action;
  states = problem_.cost.setpoint + (states.array().abs() < kFarFromTarget).select(0, states);
  actions = problem_.cost.free_action + (actions.array().abs() < kFarFromTarget).select(0, actions);
  centred_ = true;
  evaluated_ = false;
  return true;
}

void AffineModel::Evaluate(VectorView state, VectorView action) {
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

Lesson AffineModel::Learn(VectorView state, VectorView action, VectorView next) {
  if (!centred_ && !Centre(state, action, next)) return Lesson::kPassedOver;
  Evaluate(state, action);
  unloaded_ = next - load_;
  change_ = unloaded_ - state;
  if (!(point_.lpNorm<1>() + change_.lpNorm<1>() < kHugeValue)) return Lesson::kUndone;
  noise_ = error_model_.additive_covariance().diagonal();
  for (Index k = 0; k < factors_.cols(); ++k) noise_ += factors_.col(k).cwiseAbs2();
  residual_ = change_ - expected_change_;
  Weigh(noise_.array(), model_variance_.array(), residual_.array(), precision_.array());
  if (!std::isfinite(precision_.sum())) return Lesson::kUndone;

  forward_model_.Learn(features_, change_, precision_);
  evaluated_ = false;
  store_.Add(point_, unloaded_);
  if (!problem_.cost.WeighsEveryState()) outsiders_.Add(change_, residual_);
  const double surprise = residual_.cwiseAbs2().cwiseQuotient(noise_ + model_variance_).mean();
  surprise_ += (surprise - surprise_) / static_cast<double>(kNoiseYouth);
  motion_ = motion_.cwiseMax((next - state).cwiseAbs());
  latest_ = next;
  ++age_;
  ++experience_;
  owes_refit_ = true;
  return Lesson::kLearned;
}

void AffineModel::Solve() {
  forward_model_.Solve();
  evaluated_ = false;
}

bool AffineModel::NoiseIsOff() const {
  // A Gaussian error's square has a variance of 2.
  return (surprise_ - 1) * (surprise_ - 1) > kClearOfChance * 2 / static_cast<double>(kNoiseYouth);
}

void AffineModel::Refit() {
  if (!std::exchange(owes_refit_, false)) return;
  const bool hurries = store_.overflowed() && NoiseIsOff();
  refit_.Spend(static_cast<double>(hurries ? stored() : age_));
}

void AffineModel::Converge() {
  Solve();
  refit_.Converge();
}

// Once the store is full, its steps move on under the sweep, which still meets each only once. The
// residuals hold the changes until Explain().
Index AffineModel::Read(RefitBatch& batch) {
  std::int64_t entry = store_.begin() + batch.first;
  batch.count =
      store_.Get(entry, {&batch.features(0, 1), kBatchSteps, point_.size()}, batch.residuals);
  basis_.Features(batch.count, batch.features);
  return entry - store_.begin();
}

void AffineModel::Explain(RefitBatch& batch, Workspace work) {
  const Index n = problem_.states();
  Batch changes = work.Take(n);
  Batch model_variances = work.Take(n);
  Batch precisions = work.Take(n);
  changes = batch.residuals;
  forward_model_.posterior().Variance(batch.features, model_variances, work);
  SetProduct(batch.features, forward_model_.weights().transpose(), batch.residuals);
  batch.residuals = changes - batch.residuals;
  Weigh(batch.noises.array(), model_variances.array(), batch.residuals.array(), precisions.array());
  for (Index i = 0; i < n; ++i) {
    const auto leverage = model_variances.col(i).array() * precisions.col(i).array();
    batch.freedom += (1 - leverage).max(0) / static_cast<double>(n);
  }
  batch.freedom.tail(kBatchSteps - batch.count).setZero();
  if (!store_.overflowed())
    forward_model_.AddToRefit(batch.count, batch.features, changes, precisions);
}

void AffineModel::Swept() {
  if (!store_.overflowed()) {
    forward_model_.Solve();
    if (!std::exchange(restarted_, false)) prior_.Update(Maturity(problem_, age_, kYouthPerWeight));
    forward_model_.FinishRefit();
  }
  error_model_.SetActionEffects(forward_model_.weights().rightCols(problem_.actions()));
  evaluated_ = false;
}

bool AffineModel::Forget(std::int64_t recent_steps) {
  store_.Keep(recent_steps);
  age_ = stored();
  restarted_ = true;
  refit_.Restart();
  Solve();
  prior_.Hold();
  refit_.Spend(static_cast<double>(age_));
  return true;
}

void AffineModel::Guess(MatrixView jacobian) {
  Matrix weights = Matrix::Zero(jacobian.rows(), basis_.size());
  weights.rightCols(jacobian.cols()) = jacobian;
  weights.diagonal(1).array() -= 1;
  prior_.Guess(weights);
  centred_ = true;
  evaluated_ = false;
  experience_ = kYouthPerWeight * basis_.size();
}

void AffineModel::Predict(VectorView state, VectorView action, Prediction& prediction) {
  Evaluate(state, action);
  prediction.mean = state + expected_change_ + load_;
  error_model_.Covariance(factors_, prediction.noise_covariance);
  prediction.model_variance = model_variance_;
}

void AffineModel::Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) {
  Predict(state, action, stepped_);
  next = stepped_.mean;
}

void AffineModel::Linearise(LocalModel& model) {
  const Matrix& weights = forward_model_.weights();
  basis_.Features(model.point, steady_features_);
  SetProduct(weights, steady_features_, model.mean);
  model.mean += model.point.head(weights.rows()) + load_;
  model.jacobian = weights.rightCols(point_.size());
  model.jacobian.diagonal().array() += 1;

  model.additive_covariance = error_model_.additive_covariance();
  error_model_.Factors(steady_features_, model.noise.factors);
  model.noise.jacobians = error_model_.terms().rightCols(point_.size());
  LineariseIgnorance(model);
  if (model.ignorance.terms() > 0) IgnoreIdleStates(model);
}

// A state without a cost or a limit matters only through the others. Until it clearly moves one, a
// policy must not see it move any: a chance effect, from a state that grows, would be fought at any
// price.
// Nor must it try to steer one that goes its own way.
void AffineModel::IgnoreIdleStates(LocalModel& model) {
  const Index n = problem_.states();
  for (Index i = 0; i < n; ++i) {
    if (problem_.cost.Weighs(i) || problem_.HasLimit(i)) continue;
    steady_features_ = Vector::Unit(basis_.size(), 1 + i);
    forward_model_.posterior().Variance(steady_features_, noise_);
    noise_ = model.jacobian.col(i).cwiseAbs2().cwiseQuotient(noise_);
    noise_(i) = 0;
    const bool idle = !(noise_.maxCoeff() > kClearOfChance);
    if (!idle && !outsiders_.Has(i)) continue;
    model.jacobian.row(i).setZero();
    model.mean(i) = latest_(i);
    if (idle) {
      model.jacobian.col(i).setZero();
    } else {
      model.jacobian(i, i) = 1 - 1 / kLongestSettling;
      model.mean(i) += model.jacobian(i, i) * (model.point(i) - latest_(i));
    }
    model.noise.jacobians.col(i).setZero();
    model.ignorance.jacobians.col(i).setZero();
  }
}

// Term k is the part of the weights' error that involves the k-th feature from the end.
void AffineModel::LineariseIgnorance(LocalModel& model) {
  const Index inputs = point_.size();
  const double steps_per_weight = static_cast<double>(age_) / static_cast<double>(basis_.size());
  for (Index k = 0; k < model.ignorance.terms(); ++k) {
    forward_model_.posterior().CovarianceRoot(inputs - k, root_);
    root_ *= std::sqrt(kIgnoranceShare) + kEarlyIgnorance / (1 + steps_per_weight);
    SetProduct(root_, steady_features_, model.ignorance.factors.col(k));
    model.ignorance.jacobian(k) = root_.rightCols(inputs);
  }
  // Ignorance draws the action toward what was done before. At first that was not worth doing, so
  // it draws toward rest instead.
  const double precedent = Maturity(problem_, experience_, kPrecedentHalfway);
  model.ignorance.jacobians.leftCols(problem_.states()) *= precedent;
  model.ignorance.factors *= precedent;

  // The states' fits err together as their noises do.
  const Matrix& typical = error_model_.typical_covariance();
  noise_ = typical.diagonal().array().rsqrt();
  model.ignorance_correlation = noise_.asDiagonal() * typical * noise_.asDiagonal();
}

void AffineModel::Transfer(Archive& archive) {
  evaluated_ = false;
  archive.Part("basis", basis_);
  archive.Part("forward_model", forward_model_);
  archive.Part("prior", prior_);
  archive.Part("error_model", error_model_);
  archive.Part("store", store_);
  archive.Part("refit", refit_);
  archive.Part("outsiders", outsiders_);
  archive.Count("centred", centred_, true);
  archive.Count("skipped_leaps", skipped_leaps_, kStepsPerSpike);
  archive.Count("age", age_, kMaxCount);
  archive.Count("experience", experience_, kMaxCount);
  archive.Count("owes_refit", owes_refit_, true);
  archive.Count("restarted", restarted_, true);
  archive.Number("surprise", surprise_);
  archive.Array("motion", motion_);
  archive.Array("load", load_);
  archive.Array("latest", latest_);
}

}  // namespace wary
