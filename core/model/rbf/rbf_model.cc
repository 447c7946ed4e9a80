#include "core/model/rbf/rbf_model.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/base/clamp.h"
#include "core/evidence/robust_weight.h"
#include "core/linalg/guards.h"
#include "core/model/rbf/tuning.h"

namespace wary {
namespace {

constexpr Index kMostRbfStateTerms = 2;

Index MaxUnits(const Problem& problem) { return problem.states() <= kMaxGridStates ? 48 : 96; }

}  // namespace

RbfModel::RbfModel(const Problem& problem)
    : problem_(problem),
      inputs_(problem),
      noise_basis_(problem, inputs_),
      edges_(problem),
      idle_(problem, inputs_),
      memory_(inputs_.size(), problem.states()),
      networks_(problem.states(), RbfNetwork(inputs_.size(), MaxUnits(problem))),
      scales_(problem.states(), RbfScales(inputs_.signals())),
      error_model_(problem.states(), noise_basis_.size(),
                   problem.actions() + std::min(problem.states(), kMostRbfStateTerms)),
      noise_refit_(error_model_, *this, 0),
      noise_odds_(problem.states()),
      motion_(Vector::Zero(problem.states())),
      first_setpoint_(motion_),
      own_point_(inputs_.size()),
      fit_(inputs_, RbfMemory::kCapacity, MaxUnits(problem)),
      prediction_(problem.states()),
      point_(inputs_.size()),
      slopes_(inputs_.size()),
      smooth_(problem.states()),
      residual_(Vector::Zero(problem.states())),
      noise_features_(noise_basis_.size()),
      variances_(RbfMemory::kCapacity),
      evidence_gradient_(inputs_.signals() + 1),
      affine_mean_(Vector::Zero(inputs_.size() + 1)),
      affine_deviation_(inputs_.size() + 1),
      held_deviation_(inputs_.size() + 1),
      gradient_(inputs_.size()),
      direction_(1 + inputs_.size() + MaxUnits(problem)),
      factors_(problem.states(), noise_terms()),
      noise_(problem.states(), problem.states()),
      input_jacobian_(problem.states(), inputs_.size()),
      term_jacobians_(problem.states() * noise_terms(), inputs_.size()),
      root_(1 + inputs_.size() + MaxUnits(problem), 1 + inputs_.size()) {
  for (Index k = 0; k < inputs_.size(); ++k) {
    affine_deviation_(1 + k) = std::sqrt(kUnknownSlopeVariance) * inputs_.radius(inputs_.signal(k));
  }
  affine_deviation_(0) = affine_deviation_.tail(inputs_.size()).maxCoeff();
  for (RbfNetwork& network : networks_) network.Reset(affine_mean_, affine_deviation_);
}

double RbfModel::LeastVariance(Index state) const {
  return std::pow(kFinestFit * motion_(state), 2);
}

Lesson RbfModel::Learn(VectorView state, VectorView action, VectorView next) {
  if (skimmer_.drops()) return Lesson::kPassedOver;
  if (!(state.lpNorm<1>() + action.lpNorm<1>() + next.lpNorm<1>() < kHugeValue)) {
    return Lesson::kUndone;
  }
  Refit();
  Predict(state, action, prediction_);
  const auto noise = prediction_.noise_covariance.diagonal().array();
  const auto ignorance = prediction_.model_variance.array();
  const auto error = (next - prediction_.mean).array();
  const auto surprise = error.square() / (noise + ignorance);
  residual_ = error * RobustCut(surprise);
  novelty_ *= kEffortFade;
  ++age_;

  if (!edges_.Observe(state, next, smooth_)) {
    const Index row = memory_.Add();
    memory_.remoteness()(row) = edges_.Remoteness(state);
    memory_.inputs().row(row) = point_;
    memory_.changes().row(row) = next - state;
    memory_.errors().row(row) = next - smooth_;
    memory_.surprises().row(row) = next - smooth_;
    for (Index i = 0; i < next.size(); ++i) {
      memory_.noises()(row, i) = noise_(i, i);
      memory_.model_variances()(row, i) = ignorance(i) + LeastVariance(i);
      memory_.leverages()(row, i) = ignorance(i) / (ignorance(i) + noise(i));
      if (memory_.leverages()(row, i) > kNovelLeverage || surprise(i) > kGrossSurprise)
        novelty_ = 1;
    }
  }
  owes_refit_ = true;
  return Lesson::kLearned;
}

void RbfModel::Refit() {
  if (!std::exchange(owes_refit_, false) || memory_.size() == 0) return;
  RefitNetworks();
  noise_refit_.Spend(static_cast<double>(stored()));
}

void RbfModel::Converge() {
  skimmer_ = {};
  for (int round = 0; round < kConvergingSteps; ++round) {
    novelty_ = 1;
    owes_refit_ = true;
    Refit();
  }
}

void RbfModel::RefitNetworks() {
  credit_ = std::min(credit_, 0.0) +
            std::max(novelty_, kLeastEffort) *
                (problem_.states() <= kMaxGridStates ? kSmallFitBudget : kLargeFitBudget);
  for (Index refits = 0; refits < problem_.states() && credit_ > 0; ++refits) {
    RefitNetwork(next_network_);
    const Index columns = 1 + inputs_.size() + networks_[next_network_].units();
    credit_ -= static_cast<double>(memory_.size() * (3 * columns * (columns + 10) + 100));
    next_network_ = (next_network_ + 1) % problem_.states();
  }
}

void RbfModel::RefitNetwork(Index state) {
  motion_(state) = memory_.Motion(state);
  WeighSteps(state);
  if (!FitNetwork(state)) return;
  fit_.EvidenceGradient(memory_.inputs(), networks_[state], evidence_gradient_);
  scales_[state].Climb(evidence_gradient_, motion_(state));
}

void RbfModel::WeighSteps(Index state) {
  auto variances = variances_.head(memory_.size());
  variances = memory_.noises().col(state).array() + LeastVariance(state) +
              memory_.remoteness().array() *
                  (kSlightChange * memory_.changes().col(state).array()).square();
  const auto model_variances = memory_.model_variances().col(state).array();
  const auto squares = memory_.errors().col(state).array().square();
  const auto total = variances.array() + model_variances;
  variances = variances.array().max(total / RobustWeight(squares / total).max(kTinyValue) -
                                    model_variances);
  for (Index k = 0; k < inputs_.size() - problem_.actions(); ++k)
    DistrustStops(k, motion_(state) * motion_(state));
}

// Noise hides a stop from RbfEdges, and a network that fits the jolt swings wildly wherever it has
// no steps. The noise is known only later, so the steps are judged anew at each fit.
void RbfModel::DistrustStops(Index input, double variance) {
  const Index i = inputs_.signal(input);
  if (problem_.period(i) > 0) return;
  const auto next =
      inputs_.radius(i) * memory_.inputs().col(input).array() + memory_.changes().col(i).array();
  const auto beyond = (next - problem_.state_max(i)).max(problem_.state_min(i) - next);
  const auto squares = beyond.square() / (memory_.noises().col(i).array() + LeastVariance(i));
  if ((beyond > 0 && squares > kGrossSurprise).any()) return;
  // A plant that mostly works there has no other steps to learn from.
  const auto stopped = squares < kClearOfChance;
  if (2 * stopped.count() < memory_.size())
    variances_.head(memory_.size()).array() += variance * stopped.cast<double>();
}

bool RbfModel::FitNetwork(Index state) {
  const auto variances = variances_.head(memory_.size());
  if (!fit_.Fit(memory_.inputs(), memory_.changes().col(state), variances, scales_[state].logs(),
                networks_[state])) {
    ++undone_;
    return false;
  }
  // A user who gives every action a target most likely says where the plant can rest. Chance in
  // the constant would otherwise be held as an offset.
  if (std::ranges::count(problem_.cost.learn_free_action, true) == 0) {
    inputs_.Embed(first_setpoint_, problem_.cost.free_action, point_);
    fit_.PresumeZero(point_, networks_[state]);
  }
  idle_.Judge(state, networks_[state], memory_, variances);
  auto leverages = memory_.leverages().col(state).array();
  leverages = fit_.leverages().array().min(1 - kRoundingShare);
  memory_.errors().col(state) = fit_.errors().array() * variances.array().sqrt() / (1 - leverages);
  memory_.model_variances().col(state) = variances.array() * leverages / (1 - leverages);
  return true;
}

Index RbfModel::Read(RefitBatch& batch) {
  batch.count = std::min(kBatchSteps, stored() - batch.first);
  for (Index k = 0; k < batch.count; ++k) {
    point_ = memory_.inputs().row(batch.first + k);
    noise_basis_.Features(point_, noise_features_);
    batch.features.row(k) = noise_features_;
  }
  return batch.first + batch.count;
}

void RbfModel::Explain(RefitBatch& batch, Workspace /*work*/) {
  const auto rows = [&](auto field, Index column) {
    return Eigen::Map<const Eigen::ArrayXd>(&field.coeffRef(batch.first, column), batch.count);
  };
  memory_.noises().middleRows(batch.first, batch.count) = batch.noises.topRows(batch.count);
  for (Index i = 0; i < problem_.states(); ++i) {
    const auto noise = rows(memory_.noises(), i);
    const auto freedom = 1 - rows(memory_.leverages(), i);
    const auto blur =
        rows(memory_.remoteness(), 0) * (kSlightChange * rows(memory_.changes(), i)).square();
    auto error = batch.residuals.col(i).head(batch.count).array();
    error = rows(memory_.errors(), i) * (freedom * noise / (noise + blur)).sqrt();
    error *= RobustCut(error.square() / noise);
    batch.freedom.head(batch.count) += freedom / static_cast<double>(problem_.states());
  }
  // Each error shrinks to the size that it would have under the mean leverage.
  for (Index i = 0; i < problem_.states(); ++i)
    batch.residuals.col(i).array() *= batch.freedom.sqrt();
  noise_odds_.Add(batch);
}

void RbfModel::Swept() { noise_odds_.Settle(error_model_); }

bool RbfModel::Forget(std::int64_t recent_steps) {
  if (!skimmer_.Kept(recent_steps)) return false;
  novelty_ = 1;
  const auto recent = static_cast<double>(recent_steps);
  const RbfMemory::Verdict verdict = memory_.Judge(recent);
  if (verdict == RbfMemory::Verdict::kSamePlant) return false;
  if (verdict == RbfMemory::Verdict::kLoad) {
    memory_.AddLoad(recent);
    for (Index i = 0; i < problem_.states(); ++i) RefitNetwork(i);
    return false;
  }

  // The old model's tangent at the latest step stands in where the new steps do not yet reach.
  Index latest = 0;
  memory_.ages().minCoeff(&latest);
  point_ = memory_.inputs().row(latest);
  for (RbfNetwork& network : networks_) {
    affine_mean_(0) = network.Mean(point_, gradient_);
    affine_mean_(0) -= gradient_.dot(point_);
    affine_mean_.tail(point_.size()) = gradient_;
    // The first few steps would explain a fault by any slope. It is most often an actuator's, and
    // the units can still take up the others.
    const Index slopes = point_.size() - problem_.actions();
    held_deviation_ = affine_deviation_;
    held_deviation_.segment(1, slopes) = kBelievedWeightError * gradient_.head(slopes).cwiseAbs();
    network.Reset(affine_mean_, held_deviation_);
  }
  memory_.DropFrom(recent);
  memory_.errors().setZero();
  noise_refit_.Restart();
  noise_odds_.Restart();
  age_ = memory_.size();
  for (Index i = 0; i < problem_.states(); ++i) RefitNetwork(i);
  skimmer_ = {};
  return true;
}

void RbfModel::Guess(MatrixView jacobian) {
  const Index n = problem_.states();
  inputs_.Embed(Vector::Zero(n), Vector::Zero(problem_.actions()), point_);
  inputs_.Slopes(point_, slopes_);
  for (Index i = 0; i < n; ++i) {
    for (Index k = 0; k < inputs_.size(); ++k) {
      const Index j = inputs_.signal(k);
      const double radius = inputs_.radius(j);
      affine_mean_(1 + k) = (jacobian(i, j) - (i == j ? 1 : 0)) * slopes_(k) * radius * radius;
    }
    networks_[i].Reset(affine_mean_, affine_deviation_);
  }
}

void RbfModel::Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) {
  inputs_.Embed(state, action, own_point_);
  point_ = own_point_;
  idle_.Hide(point_);
  Mean(state, next);
}

void RbfModel::Mean(VectorView state, Eigen::Ref<Vector> next) {
  for (Index i = 0; i < state.size(); ++i) {
    smooth_(i) = state(i) + networks_[i].Mean(idle_.Has(i) ? own_point_ : point_);
    next(i) = std::min(std::max(smooth_(i), edges_.floor()(i)), edges_.ceiling()(i));
  }
}

const Matrix& RbfModel::Noise() {
  noise_basis_.Features(point_, noise_features_);
  error_model_.Factors(noise_features_, factors_);
  error_model_.Covariance(factors_, noise_);
  noise_odds_.Temper(error_model_, noise_);
  return noise_;
}

void RbfModel::Predict(VectorView state, VectorView action, Prediction& prediction) {
  inputs_.Embed(state, action, point_);
  own_point_ = point_;
  Mean(state, prediction.mean);
  prediction.noise_covariance = Noise();
  // A stop disturbs the other states too, in ways that no stored step shows.
  double overshoot = 0;
  for (Index i = 0; i < state.size(); ++i) {
    overshoot += std::pow((smooth_(i) - prediction.mean(i)) / inputs_.radius(i), 2);
  }
  const double extrapolation = edges_.Extrapolation(state);
  for (Index i = 0; i < state.size(); ++i) {
    // No step will teach the last digits, so they count as noise and not as ignorance.
    prediction.noise_covariance(i, i) += LeastVariance(i);
    prediction.model_variance(i) = networks_[i].Variance(point_) +
                                   extrapolation * motion_(i) * motion_(i) +
                                   overshoot * inputs_.radius(i) * inputs_.radius(i);
  }
}

void RbfModel::Chain(const Matrix& in_inputs, Matrix& in_signals) const {
  for (Index k = 0; k < inputs_.size(); ++k) {
    const Index signal = inputs_.signal(k);
    const bool second = k > 0 && inputs_.signal(k - 1) == signal;
    for (Index i = 0; i < in_inputs.rows(); ++i) {
      in_signals(i, signal) = slopes_(k) * in_inputs(i, k) + (second ? in_signals(i, signal) : 0);
    }
  }
}

void RbfModel::Linearise(LocalModel& model) {
  const Index n = problem_.states();
  inputs_.Embed(model.point.head(n), model.point.tail(problem_.actions()), point_);
  inputs_.Slopes(point_, slopes_);
  own_point_ = point_;
  idle_.Hide(point_);
  for (Index i = 0; i < n; ++i) {
    model.mean(i) =
        model.point(i) + networks_[i].Mean(idle_.Has(i) ? own_point_ : point_, gradient_);
    input_jacobian_.row(i) = gradient_;
  }
  Chain(input_jacobian_, model.jacobian);
  model.jacobian.diagonal().array() += 1;

  noise_basis_.Features(point_, noise_features_);
  model.additive_covariance = error_model_.additive_covariance();
  noise_odds_.Temper(error_model_, model.additive_covariance);
  error_model_.Factors(noise_features_, model.noise.factors);
  noise_basis_.Jacobian(point_, noise_features_, error_model_.terms(), term_jacobians_);
  Chain(term_jacobians_, model.noise.jacobians);
  model.noise.factors *= std::sqrt(noise_odds_.share());
  model.noise.jacobians *= std::sqrt(noise_odds_.share());
  if (model.ignorance.terms() > 0) LineariseIgnorance(model.ignorance);
  idle_.Hide(model);
}

void RbfModel::Stop(LocalModel& model) const {
  for (Index i = 0; i < problem_.states(); ++i) {
    const double stopped = Clamp(model.mean(i), edges_.floor()(i), edges_.ceiling()(i));
    if (stopped != model.mean(i)) model.jacobian.row(i).setZero();
    model.mean(i) = stopped;
  }
}

// Term j is the part of the tangent's error that goes with the error in action j's effect.
void RbfModel::LineariseIgnorance(LocalError& ignorance) {
  const Index m = ignorance.terms();
  for (Index i = 0; i < problem_.states(); ++i) {
    networks_[i].TangentSpread(point_, root_);
    for (Index j = 0; j < m; ++j) {
      const auto direction = root_.col(root_.cols() - m + j);
      direction_ = direction / (direction.norm() + kTinyValue);
      ignorance.jacobian(j).row(i).setZero();
      for (Index k = 0; k < root_.cols(); ++k) {
        const double along = direction_.dot(root_.col(k));
        root_.col(k) -= along * direction_;
        if (k == 0) {
          ignorance.factors(i, j) = along;
        } else {
          ignorance.jacobian(j)(i, inputs_.signal(k - 1)) += slopes_(k - 1) * along;
        }
      }
    }
  }
}

void RbfModel::Transfer(Archive& archive) {
  archive.Part("inputs", inputs_);
  archive.Part("edges", edges_);
  archive.Part("idle", idle_);
  archive.Part("memory", memory_);
  for (Index i = 0; i < problem_.states(); ++i) {
    archive.Enter("state" + std::to_string(i));
    archive.Part("network", networks_[i]);
    archive.Part("scales", scales_[i]);
    archive.Leave();
  }
  archive.Part("error_model", error_model_);
  archive.Part("noise_refit", noise_refit_);
  archive.Part("noise_odds", noise_odds_);
  archive.Array("affine_deviation", affine_deviation_);
  archive.Array("motion", motion_);
  archive.Count("age", age_, kMaxCount);
  archive.Number("novelty", novelty_);
  archive.Count("owes_refit", owes_refit_, true);
  archive.Number("credit", credit_);
  archive.Count("next_network", next_network_, problem_.states() - 1);
}

}  // namespace wary
