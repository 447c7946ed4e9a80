#include "core/targets.h"

#include "core/product.h"

namespace wary {
namespace {

// Sets `cost` to γ E[½ εᵀ slope ε] for the error ε. `weighted` is scratch, shaped as one Jacobian.
void ExpandError(const LocalError& error, MatrixView slope, double discount, Matrix& weighted,
                 Expansion& cost) {
  cost.SetZero();
  for (Index k = 0; k < error.terms(); ++k) {
    const auto factor = error.factors.col(k);
    SetInnerProducts(discount, slope, error.jacobian(k), weighted);
    cost.value += discount / 2 * factor.dot(slope.lazyProduct(factor));
    cost.gradient.noalias() += weighted.transpose().lazyProduct(factor);
    AddInnerProducts(weighted, error.jacobian(k), cost.hessian);
  }
}

}  // namespace

Targets::Targets(const Problem& problem)
    : problem_(problem),
      cost_(problem.states() + problem.actions()),
      noise_cost_(cost_),
      ignorance_cost_(cost_),
      actor_error_cost_(problem.states()),
      action_(problem.actions()),
      deviation_(problem.states()),
      move_(problem.actions()),
      lower_(problem.actions()),
      upper_(problem.actions()),
      action_slope_(problem.actions()),
      weighted_(problem.states(), problem.states() + problem.actions()),
      weighted_gain_(problem.actions(), problem.states()),
      independent_slope_(Matrix::Zero(problem.states(), problem.states())),
      box_(problem.actions()) {}

void Targets::Expand(const LocalModel& model, VectorView free_action, const LocalCritic& next,
                     MatrixView noise_slope) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const double discount = problem_.discount;

  action_ = model.point.tail(m);
  deviation_ = model.point.head(n) - problem_.setpoint;
  problem_.Wrap(deviation_);
  move_ = action_ - free_action;
  cost_.gradient.head(n).noalias() = 2 * problem_.state_cost.lazyProduct(deviation_);
  cost_.gradient.tail(m).noalias() = 2 * problem_.action_cost.lazyProduct(move_);
  cost_.value = (deviation_.dot(cost_.gradient.head(n)) + move_.dot(cost_.gradient.tail(m))) / 2;

  SetInnerProducts(discount, next.slope, model.jacobian, weighted_);
  cost_.value += discount * next.value;
  cost_.gradient.noalias() += discount * model.jacobian.transpose().lazyProduct(next.costate);
  SetInnerProducts(1, weighted_, model.jacobian, cost_.hessian);
  cost_.hessian.topLeftCorner(n, n) += 2 * problem_.state_cost;
  cost_.hessian.bottomRightCorner(m, m) += 2 * problem_.action_cost;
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
  const Index m = problem_.actions();
  lower_ = lower - action_;
  upper_ = upper - action_;
  const Vector& move =
      box_.Solve(cost_.hessian.bottomRightCorner(m, m), cost_.gradient.tail(m), lower_, upper_);
  actor.action = (action_ + move).cwiseMax(lower).cwiseMin(upper);
  actor.gain = cost_.hessian.bottomLeftCorner(m, problem_.states());
  box_.Sensitivity(actor.gain);
}

void Targets::CriticTarget(const LocalActor& actor, LocalCritic& target) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const auto cross = cost_.hessian.bottomLeftCorner(m, n);
  const auto curvature = cost_.hessian.bottomRightCorner(m, m);

  move_ = actor.action - action_;
  action_slope_.noalias() = cost_.gradient.tail(m) + curvature.lazyProduct(move_);
  target.value = cost_.value + move_.dot(cost_.gradient.tail(m) + action_slope_) / 2;
  target.costate.noalias() = cost_.gradient.head(n) + cross.transpose().lazyProduct(move_) +
                             actor.gain.transpose().lazyProduct(action_slope_);
  weighted_gain_.noalias() = cross + curvature.lazyProduct(actor.gain);
  target.slope.noalias() = cost_.hessian.topLeftCorner(n, n) +
                           cross.transpose().lazyProduct(actor.gain) +
                           actor.gain.transpose().lazyProduct(weighted_gain_);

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
