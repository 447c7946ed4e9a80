#include "core/policy/planner/backup.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/policy/planner/tuning.h"

namespace wary {

Backup::Backup(const Problem& problem, Model& model, const Vector& free_action)
    : action_slopes(Vector::Zero(problem.actions())),
      action_curvatures(action_slopes),
      problem_(problem),
      model_(model),
      free_action_(free_action),
      targets_(problem),
      local_(problem.states(), problem.actions(), model.noise_terms(), 1),
      no_ignorance_(problem.states(), problem.states() + problem.actions(), 0),
      next_(problem.states()),
      target_(problem.states()),
      actor_(problem.states(), problem.actions(), 1) {}

void Backup::Linearise(VectorView state, VectorView action) {
  local_.point << state, action;
  // The regulator's ignorance terms take far too long to find at every unit.
  std::swap(local_.ignorance, no_ignorance_);
  model_.Linearise(local_);
  std::swap(local_.ignorance, no_ignorance_);
  model_.LineariseDoubt(local_.ignorance);
  local_.ignorance.factors *= std::sqrt(kCaution);
  local_.ignorance.jacobians *= std::sqrt(kCaution);
  model_.Stop(local_);
}

LocalActor& Backup::ActorTarget(VectorView lower, VectorView upper, MatrixView noise_slope) {
  targets_.Expand(local_, free_action_, next_, noise_slope);
  targets_.AddToActions(action_slopes, action_curvatures);
  targets_.ActorTarget(lower, upper, actor_);
  return actor_;
}

void Backup::UpdateLaw(Eigen::Ref<Matrix> law, Eigen::Ref<Matrix> miss) {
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

const LocalCritic& Backup::CriticTarget() {
  targets_.CriticTarget(actor_, target_);
  return target_;
}

double Backup::ActorErrorCost() const {
  const Index m = problem_.actions();
  const auto error = actor_.error.factors.col(0);
  return error.dot(targets_.cost().hessian.bottomRightCorner(m, m).lazyProduct(error)) / 2;
}

}  // namespace wary
