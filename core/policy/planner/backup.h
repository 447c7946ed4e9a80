// Theorems 1 and 2 at one unit of the critic and the actor, on the learned model.

#ifndef WARY_CORE_POLICY_PLANNER_BACKUP_H_
#define WARY_CORE_POLICY_PLANNER_BACKUP_H_

#include "core/algebra.h"
#include "core/dhp/targets.h"
#include "core/model/model.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// An actor's unit holds an affine law u + K (x − centre), stored as the matrix [u K]. Its error
// model (eq. 20) is one random multiple of the unit's latest miss of its target, stored likewise.
//
// Keeps references to its arguments. Holds scratch only. Allocates only on construction.
class Backup {
 public:
  Backup(const Problem& problem, Model& model, const Vector& free_action);

  // U(x, u).
  double StageCost(VectorView state, VectorView action) const {
    return problem_.cost.Value(state, action, free_action_);
  }

  // Linearises the model at (x, u). The caller then sets next() to the critic at the mean.
  void Linearise(VectorView state, VectorView action);
  // Then prices the step as if it began in this state, for a setpoint that has moved.
  void PriceAt(VectorView state) { local_.point.head(state.size()) = state; }
  const LocalModel& model() const { return local_; }
  LocalCritic& next() { return next_; }

  // What each action costs in later targets beyond the Problem's cost, to second order. 0 at first.
  Vector action_slopes, action_curvatures;

  // Theorem 2: the actor's target within the bounds. The caller may shorten the action's move.
  // `noise_slope` prices the plant's noise.
  LocalActor& ActorTarget(VectorView lower, VectorView upper, MatrixView noise_slope);

  // Writes the miss of a unit that held `law`, then moves the unit to the actor's target.
  void UpdateLaw(Eigen::Ref<Matrix> law, Eigen::Ref<Matrix> miss);

  // Theorem 1, for the actor just updated.
  const LocalCritic& CriticTarget();
  // The part of the critic's target value that is due to the actor's error.
  double ActorErrorCost() const;

 private:
  const Problem& problem_;
  Model& model_;
  const Vector& free_action_;
  Targets targets_;
  LocalModel local_;
  LocalError no_ignorance_;
  LocalCritic next_, target_;
  LocalActor actor_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_BACKUP_H_
