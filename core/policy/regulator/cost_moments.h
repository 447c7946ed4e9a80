// The cost to go J at a state under an affine actor and critic, and its moments one step later.

#ifndef WARY_CORE_POLICY_REGULATOR_COST_MOMENTS_H_
#define WARY_CORE_POLICY_REGULATOR_COST_MOMENTS_H_

#include "core/algebra.h"
#include "core/problem/local.h"

namespace wary {

// Scratch only. Allocates only on construction.
class CostMoments {
 public:
  explicit CostMoments(const LocalModel& shape);

  // `deviation` is from the steady state, at which `model` is taken to be.
  void At(const Vector& deviation, const LocalModel& model, const Matrix& slope,
          const Matrix& gain);

  Vector offset;     // Of the state and the action from the steady state.
  double value = 0;  // J
  // What the additive noise, and the rest of it, add to the mean of the next J.
  double additive = 0;
  double multiplicative = 0;
  double variance = 0;  // Of the next J, as far as the state and the action affect it.

 private:
  Vector next_, costate_;
  Matrix factors_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_COST_MOMENTS_H_
