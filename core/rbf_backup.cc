#include "core/rbf_backup.h"

#include <algorithm>
#include <cmath>

namespace wary {
namespace {

// The plant really receives the actor's error, so a miss counts for at most this, in scales. A
// larger one is a jump to another way of reaching the setpoint, not an error around this one.
constexpr double kLargestMiss = 0.05;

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
  deviation_ = state - problem_.setpoint;
  problem_.Wrap(deviation_);
  move_ = action - free_action_;
  return deviation_.dot(problem_.state_cost.lazyProduct(deviation_)) +
         move_.dot(problem_.action_cost.lazyProduct(move_));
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
  const Index n = problem_.states();
  miss = law;
  law << actor_.action, actor_.gain;
  miss = law - miss;
  const double size = problem_.method == Method::kProbabilistic ? miss.norm() : 0;
  if (size > 0 && std::isfinite(size)) {
    miss *= std::min(kLargestMiss / size, 1.0);
  } else {
    miss.setZero();
  }
  actor_.error.factors = miss.col(0);
  actor_.error.jacobians = miss.rightCols(n);
}

const LocalCritic& RbfBackup::CriticTarget() {
  targets_.CriticTarget(actor_, target_);
  return target_;
}

double RbfBackup::ActorErrorCost() const {
  const Index m = problem_.actions();
  const auto error = actor_.error.factors.col(0);
  return error.dot(targets_.cost().hessian.bottomRightCorner(m, m).lazyProduct(error)) / 2;
}

}  // namespace wary
