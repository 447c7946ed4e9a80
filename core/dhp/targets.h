// The targets of the critic and the actor, for any basis. Both come from
//
//   C(x, u) = E[U(x, u + e) + γ J(x̂'(x, u + e) + η)].
//
// Theorem 1: the critic's target is the total derivative of C(x, u(x)) in x, through e and η too.
// Theorem 2: the actor's target solves ∂C/∂u = 0, or stops at a bound that ∂C/∂u pushes against.
//
// Both are exact for linear networks. For others the Hessian leaves out the curvature of x̂' and of
// the error terms, and the gradient is exact for Gaussian η if the critic's costate and slope are
// given as their means over η (Stein's lemma), which needs no third derivative.

#ifndef WARY_CORE_DHP_TARGETS_H_
#define WARY_CORE_DHP_TARGETS_H_

#include "core/algebra.h"
#include "core/linalg/box_solver.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Keeps a reference to the Problem, whose `method` switches terms off. Holds scratch only. Not
// thread-safe. Allocates only on construction.
class Targets {
 public:
  explicit Targets(const Problem& problem);

  // Expands C in z around model.point, leaving out e. `next` is the critic at model.mean.
  // `noise_slope` prices η: next.slope, unless the actor cannot answer η at once or as `next` does.
  void Expand(const LocalModel& model, VectorView free_action, const LocalCritic& next,
              MatrixView noise_slope);

  // Adds to C a quadratic form in z − model.point: costs that the Problem's cannot express.
  void AddToHessian(const Matrix& hessian) { cost_.hessian += hessian; }
  // The same for a cost of each action alone, from its slope and its curvature.
  void AddToActions(VectorView slopes, VectorView curvatures) {
    cost_.gradient.tail(slopes.size()) += slopes;
    cost_.hessian.diagonal().tail(slopes.size()) += curvatures;
  }

  // Of the last Expand(): all of C, and the parts of it due to noise and to ignorance.
  const Expansion& cost() const { return cost_; }
  const Expansion& noise_cost() const { return noise_cost_; }
  const Expansion& ignorance_cost() const { return ignorance_cost_; }

  // Theorem 2 at the expansion's state. Sets the action, within the bounds, and its gain.
  void ActorTarget(VectorView lower, VectorView upper, LocalActor& actor);

  // Theorem 1 at the expansion's state, for the given actor. Sets the costate, its slope, and C.
  void CriticTarget(const LocalActor& actor, LocalCritic& target);

 private:
  const Problem& problem_;
  Expansion cost_, noise_cost_, ignorance_cost_, actor_error_cost_;
  Vector action_, move_, lower_, upper_, action_slope_;
  Matrix weighted_, weighted_gain_, independent_slope_;
  BoxSolver box_;
};

}  // namespace wary

#endif  // WARY_CORE_DHP_TARGETS_H_
