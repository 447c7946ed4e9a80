#include "core/model/rbf/rbf_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/clamp.h"
#include "core/evidence/robust_weight.h"
#include "core/linalg/guards.h"
#include "core/model/rbf/tuning.h"

namespace wary {
namespace {

constexpr Index kMostRbfStateTerms = 2;
constexpr Index kMostRbfActionTerms = 3;

}  // namespace

RbfModel::RbfModel(const Problem& problem)
    : problem_(problem),
      inputs_(problem),
      noise_basis_(problem, inputs_),
      edges_(problem),
      idle_(problem, inputs_),
      memory_(inputs_.size(), problem.states(), RbfSize(problem).steps),
      networks_(problem, inputs_, memory_, idle_),
      error_model_(problem.states(), noise_basis_.size(),
                   std::min(problem.actions(), kMostRbfActionTerms) +
                       std::min(problem.states(), kMostRbfStateTerms)),
      noise_refit_(error_model_, *this, 0),
      noise_odds_(problem.states()),
      prediction_(problem.states()),
      point_(inputs_.size()),
      own_point_(inputs_.size()),
      slopes_(inputs_.size()),
      smooth_(problem.states()),
      residual_(Vector::Zero(problem.states())),
      noise_features_(noise_basis_.size()),
      doubt_(problem.states()),
      direction_(1 + inputs_.size() + RbfSize(problem).units),
      factors_(problem.states(), noise_terms()),
      noise_(problem.states(), problem.states()),
      input_jacobian_(problem.states(), inputs_.size()),
      term_jacobians_(problem.states() * noise_terms(), inputs_.size()) {}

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
      memory_.model_variances()(row, i) = ignorance(i) + networks_.LeastVariance(i);
      memory_.leverages()(row, i) = ignorance(i) / (ignorance(i) + noise(i));
      if (memory_.leverages()(row, i) > kNovelLeverage || surprise(i) > kGrossSurprise)
        novelty_ = 1;
    }
    networks_.Add(row);
  }
  owes_refit_ = true;
  return Lesson::kLearned;
}

void RbfModel::Refit() {
  if (!std::exchange(owes_refit_, false) || memory_.size() == 0) return;
  networks_.Refit(std::max(novelty_, kLeastEffort));
  // The errors of a large model shrink as it grows, and its noise must keep up.
  const auto steps = static_cast<double>(stored());
  noise_refit_.Spend(memory_.large() ? std::min(steps, kNoiseAge) : steps);
}

void RbfModel::Converge() {
  skimmer_ = {};
  for (int round = 0; round < kConvergingSteps; ++round) {
    novelty_ = 1;
    owes_refit_ = true;
    Refit();
  }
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
    const auto blur = memory_.Blur(i, batch.first, batch.count);
    auto error = batch.residuals.col(i).head(batch.count).array();
    error = rows(memory_.errors(), i) * (freedom * noise / (noise + blur)).sqrt();
    error *= RobustCut(error.square() / noise);
    batch.freedom.head(batch.count) += freedom / static_cast<double>(problem_.states());
  }
  // A stop's jolts are not noise, and as such would excuse a poor fit of the steps beside them.
  batch.freedom.head(batch.count) *= 1 - rows(memory_.stopped(), 0);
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
    networks_.Restart();
    return false;
  }

  // The old model's tangent at the latest step stands in where the new steps do not yet reach.
  Index latest = 0;
  memory_.ages().minCoeff(&latest);
  point_ = memory_.inputs().row(latest);
  networks_.KeepTangent(point_);
  memory_.DropFrom(recent);
  memory_.errors().setZero();
  noise_refit_.Restart();
  noise_odds_.Restart();
  age_ = memory_.size();
  networks_.Restart();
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
      input_jacobian_(i, k) = (jacobian(i, j) - (i == j ? 1 : 0)) * slopes_(k) * radius * radius;
    }
  }
  networks_.Guess(input_jacobian_);
}

template <typename Take>
void RbfModel::ForEachState(void (RbfNetwork::*evaluate)(const Vector&), Take take) {
  const bool hides = own_point_ != point_;
  networks_.ForEach([&](RbfNetwork& network, Index first) {
    for (const bool own : {true, false}) {
      bool evaluated = false;
      for (Index k = 0; k < network.outputs() && (hides || !own); ++k) {
        if (hides && idle_.Has(first + k) != own) continue;
        if (!std::exchange(evaluated, true)) (network.*evaluate)(own ? own_point_ : point_);
        take(network, k, first + k);
      }
    }
  });
}

void RbfModel::Step(VectorView state, VectorView action, Eigen::Ref<Vector> next) {
  inputs_.Embed(state, action, own_point_);
  point_ = own_point_;
  idle_.Hide(point_);
  Mean(state, next);
}

void RbfModel::Mean(VectorView state, Eigen::Ref<Vector> next) {
  ForEachState(&RbfNetwork::Evaluate, [&](const RbfNetwork& network, Index output, Index i) {
    smooth_(i) = state(i) + network.mean()(output);
    next(i) = std::min(std::max(smooth_(i), edges_.floor()(i)), edges_.ceiling()(i));
  });
}

const Vector* RbfModel::Doubt() {
  networks_.ForEach([&](const RbfNetwork& network, Index first) {
    doubt_.segment(first, network.outputs()) =
        std::sqrt(network.sampled_variance()) * network.scales();
  });
  return &doubt_;
}

void RbfModel::LineariseDoubt(LocalError& ignorance) {
  ignorance.factors = *Doubt();
  networks_.ForEach([&](const RbfNetwork& network, Index first) {
    auto rows = input_jacobian_.middleRows(first, network.outputs());
    rows.row(0) = network.sampled_variance_gradient();
    rows.row(0) /= 2 * std::sqrt(network.sampled_variance()) + kTinyValue;
    for (Index k = rows.rows() - 1; k >= 0; --k) rows.row(k) = network.scales()(k) * rows.row(0);
  });
  Chain(input_jacobian_, ignorance.jacobians);
  for (Index i = 0; i < problem_.states(); ++i) {
    if (idle_.Has(i)) ignorance.jacobians.col(i).setZero();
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
  networks_.ForEach([&](RbfNetwork& network, Index first) {
    network.Variances(point_, prediction.model_variance.segment(first, network.outputs()));
  });
  for (Index i = 0; i < state.size(); ++i) {
    // No step will teach the last digits, so they count as noise and not as ignorance.
    prediction.noise_covariance(i, i) += networks_.LeastVariance(i);
    prediction.model_variance(i) += extrapolation * motion()(i) * motion()(i) +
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
  ForEachState(&RbfNetwork::Differentiate, [&](const RbfNetwork& network, Index output, Index i) {
    model.mean(i) = model.point(i) + network.mean()(output);
    input_jacobian_.row(i) = network.jacobian().row(output);
  });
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
  ignorance.jacobians.setZero();
  networks_.ForEach([&](RbfNetwork& network, Index first) {
    Eigen::Ref<Matrix> root = network.TangentSpread(point_);
    auto direction = direction_.head(root.cols());
    const Index outputs = network.outputs();
    for (Index j = 0; j < m; ++j) {
      direction = root.row(root.rows() - m + j);
      direction /= direction.norm() + kTinyValue;
      for (Index k = 0; k < root.rows(); ++k) {
        const double along = direction.dot(root.row(k));
        root.row(k) -= along * direction;
        if (k == 0) {
          ignorance.factors.col(j).segment(first, outputs) = along * network.scales();
        } else {
          ignorance.jacobian(j).col(inputs_.signal(k - 1)).segment(first, outputs) +=
              slopes_(k - 1) * along * network.scales();
        }
      }
    }
  });
}

void RbfModel::Transfer(Archive& archive) {
  archive.Part("inputs", inputs_);
  archive.Part("edges", edges_);
  archive.Part("idle", idle_);
  archive.Part("memory", memory_);
  archive.Part("networks", networks_);
  archive.Part("noise_basis", noise_basis_);
  archive.Part("error_model", error_model_);
  archive.Part("noise_refit", noise_refit_);
  archive.Part("noise_odds", noise_odds_);
  archive.Count("age", age_, kMaxCount);
  archive.Number("novelty", novelty_);
  archive.Count("owes_refit", owes_refit_, true);
}

}  // namespace wary
