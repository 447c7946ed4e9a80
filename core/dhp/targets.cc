#include "core/dhp/targets.h"

#include "core/base/clamp.h"
#include "core/linalg/product.h"

namespace wary {
namespace {

// Sets `cost` to γ E[½ εᵀ slope ε] for the error ε. `scratch` has the size of one Jacobian.
void ExpandError(const LocalError& error, MatrixView slope, double discount, Matrix& scratch,
                 Expansion& cost) {
  const Index outputs = error.factors.rows();
  Eigen::Map<Vector> priced(scratch.data(), outputs);
  Eigen::Map<Matrix> weighted(scratch.data(), error.jacobians.cols(), outputs);
  cost.value = 0;
  cost.gradient.setZero();
  cost.hessian.setZero();
  for (Index k = 0; k < error.terms(); ++k) {
    const auto factor = error.factors.col(k);
    SetProduct(slope, factor, priced);
    cost.value += discount / 2 * factor.dot(priced);
    SetProduct(error.jacobian(k).transpose(), slope, weighted);
    AddProduct(weighted, factor, cost.gradient);
    AddProduct(weighted, error.jacobian(k), cost.hessian);
  }
  cost.gradient *= discount;
  cost.hessian *= discount;
}

}  // namespace

Targets::Targets(const Problem& problem)
    : problem_(problem),
      cost_(problem.states() + problem.actions()),
      noise_cost_(cost_),
      ignorance_cost_(cost_),
      actor_error_cost_(problem.states()),
      action_(problem.actions()),
      move_(problem.actions()),
      lower_(problem.actions()),
      upper_(problem.actions()),
      action_slope_(problem.actions()),
      weighted_(problem.states() + problem.actions(), problem.states()),
      weighted_gain_(problem.actions(), problem.states()),
      independent_slope_(Matrix::Zero(problem.states(), problem.states())),
      box_(problem.actions()) {}

void Targets::Expand(const LocalModel& model, VectorView free_action, const LocalCritic& next,
                     MatrixView noise_slope) {
  const double discount = problem_.discount;
  action_ = model.point.tail(problem_.actions());
  SetProduct(model.jacobian.transpose(), next.slope, weighted_);
  weighted_ *= discount;
  SetProduct(weighted_, model.jacobian, cost_.hessian);
  problem_.cost.Expand(model.point, free_action, cost_);
  cost_.value += discount * next.value;
  cost_.gradient.noalias() += discount * model.jacobian.transpose().lazyProduct(next.costate);
  if (problem_.method == Method::kConventional) return;

  ExpandError(model.noise, noise_slope, discount, weighted_, noise_cost_);
  noise_cost_.value += discount / 2 * noise_slope.cwiseProduct(model.additive_covariance).sum();
  independent_slope_ = noise_slope.cwiseProduct(model.ignorance_correlation);
  ExpandError(model.ignorance, independent_slope_, discount, weighted_, ignorance_cost_);
  cost_.value += noise_cost_.value + ignorance_cost_.value;
  cost_.gradient += noise_cost_.gradient + ignorance_cost_.gradient;
  cost_.hessian += noise_cost_.hessian + ignorance_cost_.hessian;
}

void Targets::ActorTarget(VectorView lower, VectorView upper, LocalActor& actor) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  for (Index j = 0; j < m; ++j) {
    lower_(j) = lower(j) - action_(j);
    upper_(j) = upper(j) - action_(j);
  }
  const Vector& move =
      box_.Solve(cost_.hessian.bottomRightCorner(m, m), cost_.gradient.tail(m), lower_, upper_);
  for (Index j = 0; j < m; ++j) {
    actor.action(j) = Clamp(action_(j) + move(j), lower(j), upper(j));
    for (Index i = 0; i < n; ++i) actor.gain(j, i) = cost_.hessian(n + j, i);
  }
  box_.Sensitivity(actor.gain);
}

void Targets::CriticTarget(const LocalActor& actor, LocalCritic& target) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const auto cross = cost_.hessian.bottomLeftCorner(m, n);
  const auto curvature = cost_.hessian.bottomRightCorner(m, m);
  const auto in_action = cost_.gradient.tail(m);

  move_ = actor.action - action_;
  action_slope_.noalias() = in_action + curvature.lazyProduct(move_);
  target.value = cost_.value + move_.dot(in_action + action_slope_) / 2;
  target.costate.noalias() = cost_.gradient.head(n) + cross.transpose().lazyProduct(move_) +
                             actor.gain.transpose().lazyProduct(action_slope_);
  weighted_gain_ = cross;
  AddProduct(curvature, actor.gain, weighted_gain_);
  target.slope = cost_.hessian.topLeftCorner(n, n);
  AddProduct(cross.transpose(), actor.gain, target.slope);
  AddProduct(actor.gain.transpose(), weighted_gain_, target.slope);

  if (problem_.method == Method::kProbabilistic) {
    // e enters wherever u does, in η too, so the curvature in u prices all of its paths.
    ExpandError(actor.error, curvature, 1, weighted_gain_, actor_error_cost_);
    target.value += actor_error_cost_.value;
    target.costate += actor_error_cost_.gradient;
    target.slope += actor_error_cost_.hessian;
  }
  target.slope.triangularView<Eigen::StrictlyUpper>() = target.slope.transpose();
}

}  // namespace wary
