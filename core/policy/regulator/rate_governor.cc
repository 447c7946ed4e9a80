#include "core/policy/regulator/rate_governor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "core/policy/guards.h"
#include "core/policy/regulator/tuning.h"

namespace wary {
namespace {

bool WeighsMoves(const Cost& cost) {
  return std::ranges::any_of(cost.move_weights, [](auto weight) { return weight > 0; });
}

// The state becomes (x, last u) and the action the change of u, both measured from the steady
// state.
Problem Augment(const Problem& problem) {
  const Index size = problem.states() + problem.actions();
  const Vector unbounded =
      Vector::Constant(problem.actions(), std::numeric_limits<double>::infinity());
  Problem augmented = problem;
  augmented.period = Vector::Zero(size);
  augmented.cost =
      Cost(Matrix::Zero(size, size), problem.cost.action_hessian() / 2, augmented.period);
  augmented.action_min = -unbounded;
  augmented.action_max = unbounded;
  return augmented;
}

// ∂/∂(x, u) becomes ∂/∂(x, last u, change of u).
void Augment(MatrixView jacobian, Eigen::Ref<Matrix> augmented) {
  const Index actions = augmented.cols() - jacobian.cols();
  augmented.topRows(jacobian.rows()) << jacobian, jacobian.rightCols(actions);
}

void Augment(const LocalError& error, LocalError& augmented) {
  augmented.jacobians.setZero();
  for (Index k = 0; k < std::min(error.terms(), augmented.terms()); ++k)
    Augment(error.jacobian(k), augmented.jacobian(k));
}

}  // namespace

bool RateGovernor::Needed(const Problem& problem) {
  return problem.action_rate.array().isFinite().any() || WeighsMoves(problem.cost);
}

RateGovernor::Rung::Rung(Problem posed)
    : problem(std::move(posed)),
      regulator(problem, problem.actions() + kMostStateNoiseTerms, problem.actions()) {
  const Index m = problem.actions();
  regulator.model().jacobian.bottomRightCorner(m, 2 * m) = Matrix::Identity(m, m).replicate(1, 2);
}

RateGovernor::RateGovernor(const Problem& problem)
    : problem_(problem),
      prediction_(problem.states()),
      offset_(problem.states() + problem.actions()),
      change_(problem.states()),
      state_weights_(Matrix::Zero(offset_.size(), offset_.size())),
      change_weights_(Matrix::Zero(problem.actions(), problem.actions())),
      slope_(offset_.size(), offset_.size()),
      spread_(offset_.size(), problem.actions()),
      cholesky_(offset_.size()) {
  for (int rung = 0; rung < kRungs; ++rung) rungs_.emplace_back(Augment(problem));
}

void RateGovernor::Rehearse(const Tangent& tangent) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  // Without a rate limit only the first rung is ever used.
  if (!problem_.action_rate.array().isFinite().any()) next_ = 0;
  Rung& rung = rungs_[next_];
  state_weights_.topLeftCorner(n, n) = problem_.cost.state_hessian() / 2;
  state_weights_.bottomRightCorner(m, m) = problem_.cost.action_hessian() / 2;
  const double price =
      next_ == 0 && WeighsMoves(problem_.cost) ? kSlight : std::pow(kRungRatio, next_ - 1);
  for (Index j = 0; j < m; ++j) {
    const double share = std::isfinite(problem_.action_rate(j)) ? price : kSlight;
    change_weights_(j, j) =
        share * tangent.curvature(j, j) / 2 + problem_.cost.move_weights[j].value_or(0);
  }
  rung.problem.cost.Reweigh(state_weights_, change_weights_);
  next_ = (next_ + 1) % kRungs;

  const LocalModel& model = tangent.model;
  LocalModel& augmented = rung.regulator.model();
  Augment(model.jacobian, augmented.jacobian);
  Augment(model.noise, augmented.noise);
  Augment(model.ignorance, augmented.ignorance);
  augmented.ignorance_correlation.topLeftCorner(n, n) = model.ignorance_correlation;
  rung.regulator.Rehearse(rung.regulator.affordable_rounds(), tangent.extra_discount);

  // Over sᵀHs ≤ v, the largest change of action j is √(v Kⱼ H⁻¹ Kⱼᵀ), and the loop stays in that
  // set.
  slope_ = rung.regulator.critic().slope;
  slope_.diagonal().array() += kRoundOff * slope_.trace();
  cholesky_.compute(slope_);
  spread_ = rung.regulator.gain().transpose();
  cholesky_.matrixL().solveInPlace(spread_);
  rung.reach = std::numeric_limits<double>::max();
  for (Index j = 0; j < m; ++j) {
    const double allowed = kOverdraft * problem_.action_rate(j);
    rung.reach = std::min(rung.reach, allowed * allowed / spread_.col(j).squaredNorm());
  }
}

bool RateGovernor::NearlyLinear(const Vector& state, const Vector& last_action,
                                const Tangent& tangent, Predictor& predictor) {
  const LocalModel& model = tangent.model;
  const Index n = problem_.states();
  offset_ << state, last_action;
  offset_ -= model.point;
  problem_.Wrap(offset_.head(n));
  change_.noalias() =
      model.mean - model.point.head(n) + model.jacobian.lazyProduct(offset_) - offset_.head(n);
  predictor.Predict(state, last_action, prediction_);
  // A curve that is small beside what the regulator would ask of the actions cannot defeat it,
  // whereas a plan that ignores their rates can run away.
  const Index m = problem_.actions();
  const auto effect = [&] {
    return model.jacobian.rightCols(m).lazyProduct(offset_.tail(m)).norm();
  };
  double scale = std::max(change_.norm(), effect());
  offset_.tail(m).noalias() = tangent.gain.lazyProduct(offset_.head(n));
  offset_.tail(m) = offset_.tail(m)
                        .cwiseMax(problem_.action_min - model.point.tail(m))
                        .cwiseMin(problem_.action_max - model.point.tail(m));
  scale = std::max(scale, effect());
  return (prediction_.mean - state - change_).norm() <=
         kNonlinearity * scale + std::sqrt(prediction_.noise_covariance.trace());
}

void RateGovernor::Govern(const Vector& state, const Vector& last_action, const Tangent& tangent,
                          Predictor& predictor, Vector& action) {
  if (!NearlyLinear(state, last_action, tangent, predictor)) {
    // The move's cost is weighed against this step's C alone.
    for (Index j = 0; j < action.size(); ++j) {
      const double weight = 2 * problem_.cost.move_weights[j].value_or(0);
      action(j) += weight / (weight + tangent.curvature(j, j)) * (last_action(j) - action(j));
    }
    return;
  }
  offset_ << state, last_action;
  offset_ -= tangent.steady_point;
  problem_.Wrap(offset_.head(problem_.states()));
  const auto reaches = [&](const Rung& rung) {
    return offset_.dot(rung.regulator.critic().slope.lazyProduct(offset_)) <= rung.reach;
  };
  const auto rung = std::find_if(rungs_.begin(), rungs_.end() - 1, reaches);
  if (rung == rungs_.begin() && !WeighsMoves(problem_.cost)) return;
  for (Index j = 0; j < action.size(); ++j) {
    // The ladder knows no limits, nor that a setpoint beyond reach is best served by staying on
    // one.
    const bool stays = std::max(action(j), last_action(j)) <= problem_.action_min(j) ||
                       std::min(action(j), last_action(j)) >= problem_.action_max(j);
    const bool rests_there = std::abs(offset_(problem_.states() + j)) < kSlight;
    if (stays && rests_there) continue;
    action(j) = last_action(j) + rung->regulator.gain().row(j).dot(offset_);
  }
}

void RateGovernor::Rung::Transfer(Archive& archive) {
  archive.Part("regulator", regulator);
  archive.Number("reach", reach);
}

void RateGovernor::Transfer(Archive& archive) {
  for (int rung = 0; rung < kRungs; ++rung)
    archive.Part("rung" + std::to_string(rung), rungs_[rung]);
  archive.Count("next", next_, kRungs - 1);
}

}  // namespace wary
