#include "core/policy/planner/backup.h"

#include <algorithm>
#include <cmath>

namespace wary {
namespace {

// The plant really receives the actor's error, so a miss counts for at most this, in scales. A
// larger one is a jump to another way of reaching the setpoint, not an error around this one.
constexpr double kLargestMiss = 0.05;

// vᵀ form v. At these sizes plain loops are several times faster than Eigen's.
template <typename Form, typename Column>
double Quadratic(const Form& form, const Column& v) {
  double sum = 0;
  for (Index j = 0; j < v.size(); ++j) {
    for (Index i = 0; i < v.size(); ++i) sum += form(i, j) * v(i) * v(j);
  }
  return sum;
}

}  // namespace

RbfBackup::RbfBackup(const Problem& problem, RbfModel& model, const Vector& free_action)
    : problem_(problem),
      model_(model),
      free_action_(free_action),
      targets_(problem),
      local_(problem.states(), problem.actions(), model.noise_terms(), 0),
      next_(problem.states()),
      target_(problem.states()),
      actor_(problem.states(), problem.actions(), 1),
      deviation_(problem.states()),
      move_(problem.actions()) {}

double RbfBackup::Cost(VectorView state, VectorView action) {
  for (Index i = 0; i < state.size(); ++i) deviation_(i) = state(i) - problem_.setpoint(i);
  problem_.Wrap(deviation_);
  for (Index j = 0; j < action.size(); ++j) move_(j) = action(j) - free_action_(j);
  return Quadratic(problem_.state_cost, deviation_) + Quadratic(problem_.action_cost, move_);
}

void RbfBackup::Linearise(VectorView state, VectorView action) {
  local_.point << state, action;
  model_.Linearise(local_);
  model_.Stop(local_);
}

LocalActor& RbfBackup::ActorTarget(VectorView lower, VectorView upper) {
  targets_.Expand(local_, free_action_, next_, next_.slope);
  targets_.ActorTarget(lower, upper, actor_);
  return actor_;
}

void RbfBackup::Teach(Eigen::Ref<Matrix> law, Eigen::Ref<Matrix> miss) {
  double squares = 0;
  for (Index i = 0; i < law.cols(); ++i) {
    for (Index j = 0; j < law.rows(); ++j) {
      const double target = i == 0 ? actor_.action(j) : actor_.gain(j, i - 1);
      miss(j, i) = target - law(j, i);
      law(j, i) = target;
      squares += miss(j, i) * miss(j, i);
    }
  }
  const bool counts = problem_.method == Method::kProbabilistic && std::isfinite(squares);
  const double share = kLargestMiss / std::max(std::sqrt(squares), kLargestMiss);
  for (Index i = 0; i < law.cols(); ++i) {
    for (Index j = 0; j < law.rows(); ++j) {
      miss(j, i) = counts ? share * miss(j, i) : 0;
      (i == 0 ? actor_.error.factors(j, 0) : actor_.error.jacobians(j, i - 1)) = miss(j, i);
    }
  }
}

const LocalCritic& RbfBackup::CriticTarget() {
  targets_.CriticTarget(actor_, target_);
  return target_;
}

double RbfBackup::ActorErrorCost() const {
  const Index m = problem_.actions();
  return Quadratic(targets_.cost().hessian.bottomRightCorner(m, m), actor_.error.factors.col(0)) /
         2;
}

}  // namespace wary
