#include "core/policy/regulator/rate_governor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

namespace wary {
namespace {

constexpr int kRungs = 8;
constexpr double kRungRatio = 8;
// The first rung's price on a change of action, as a share of the policy's curvature in it.
constexpr double kFirstPrice = 0.2;
// The bound on what a rung will ask is loose, and the rung stays stable with its gain halved.
constexpr double kOverdraft = 3;
// The share of a step's change that may be nonlinear.
constexpr double kNonlinearity = 0.3;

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
  Rung& rung = rungs_[next_];
  state_weights_.topLeftCorner(n, n) = problem_.cost.state_hessian() / 2;
  state_weights_.bottomRightCorner(m, m) = problem_.cost.action_hessian() / 2;
  const double price = kFirstPrice * std::pow(kRungRatio, next_);
  for (Index j = 0; j < m; ++j) {
    const double share = std::isfinite(problem_.action_rate(j)) ? price : 1e-9;
    change_weights_(j, j) = share * tangent.curvature(j, j) / 2;
  }
  rung.problem.cost.Reweigh(state_weights_, change_weights_);
  next_ = (next_ + 1) % kRungs;

  const LocalModel& model = tangent.model;
  LocalModel& augmented = rung.regulator.model();
  Augment(model.jacobian, augmented.jacobian);
  Augment(model.noise, augmented.noise);
  Augment(model.ignorance, augmented.ignorance);
  augmented.ignorance_correlation.topLeftCorner(n, n) = model.ignorance_correlation;
  rung.regulator.Rehearse(kRungs / 2 * rung.regulator.affordable_rounds(), tangent.extra_discount);

  // Over sᵀHs ≤ v, the largest change of action j is √(v Kⱼ H⁻¹ Kⱼᵀ), and the loop stays in that
  // set.
  slope_ = rung.regulator.critic().slope;
  slope_.diagonal().array() += 1e-12 * slope_.trace();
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
                                const LocalModel& model, Predictor& predictor) {
  const Index n = problem_.states();
  offset_ << state, last_action;
  offset_ -= model.point;
  problem_.Wrap(offset_.head(n));
  change_.noalias() =
      model.mean - model.point.head(n) + model.jacobian.lazyProduct(offset_) - offset_.head(n);
  predictor.Predict(state, last_action, prediction_);
  const double scale = std::max(change_.norm(), model.jacobian.rightCols(problem_.actions())
                                                    .lazyProduct(offset_.tail(problem_.actions()))
                                                    .norm());
  return (prediction_.mean - state - change_).norm() <= kNonlinearity * scale;
}

void RateGovernor::Govern(const Vector& state, const Vector& last_action, const Tangent& tangent,
                          Predictor& predictor, Vector& action) {
  if (!NearlyLinear(state, last_action, tangent.model, predictor)) return;
  offset_ << state, last_action;
  offset_ -= tangent.steady_point;
  problem_.Wrap(offset_.head(problem_.states()));
  const auto reaches = [&](const Rung& rung) {
    return offset_.dot(rung.regulator.critic().slope.lazyProduct(offset_)) <= rung.reach;
  };
  const auto rung = std::find_if(rungs_.begin(), rungs_.end() - 1, reaches);
  if (rung == rungs_.begin()) return;
  action.noalias() = last_action + rung->regulator.gain().lazyProduct(offset_);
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
