// The control problem as the networks see it: each signal is (value − origin) / scale, and costs
// are divided by their largest weight. Nothing below the controller meets the user's units.

#ifndef WARY_CORE_PROBLEM_PROBLEM_H_
#define WARY_CORE_PROBLEM_PROBLEM_H_

#include <cmath>

#include "core/algebra.h"
#include "core/config.h"
#include "core/problem/cost.h"

namespace wary {

// Minimise E Σ γᵗ U(xₜ, uₜ).
struct Problem {
  Index states() const { return cost.setpoint.size(); }
  Index actions() const { return cost.free_action.size(); }
  Index disturbances() const { return disturbance.size(); }
  // With more states than actions, some may be tied to others' levels, as a position to a speed.
  bool tall() const { return states() > actions(); }
  bool fits_a_grid() const { return FitsAGrid(states(), actions() + disturbances()); }
  // The weights in a row of an affine model.
  Index features() const { return 1 + states() + disturbances() + actions(); }
  // A Problem that is posed without limits may leave them empty.
  bool HasLimit(Index state) const {
    return state < limit_min.size() &&
           (limit_min(state) > -HUGE_VAL || limit_max(state) < HUGE_VAL);
  }

  bool Outside(VectorView state) const {
    return (state.array() < state_min.array() || state.array() > state_max.array()).any();
  }

  // Brings each periodic entry of a difference of states into [−period/2, period/2].
  void Wrap(Eigen::Ref<Vector> difference) const;
  double Wrapped(Index i, double difference) const { return WrappedBy(period(i), difference); }
  // Brings each periodic entry of a state into [min, max).
  void WrapIntoRange(Eigen::Ref<Vector> state) const;
  double InRange(Index i, double state) const {
    if (!(period(i) > 0)) return state;
    return state - period(i) * std::floor((state - state_min(i)) / period(i));
  }

  Cost cost;
  double discount = 1;
  int delay = 0;  // The controller bridges it by prediction; the networks only price it.
  Method method = Method::kProbabilistic;

  // Infinite where the user gave none.
  Vector state_min, state_max;
  Vector action_min, action_max;
  Vector action_rate;
  Vector period;  // 0 where the state is not periodic.
  Vector limit_min, limit_max;
  double risk = 0;  // Of crossing each limit in a step.

  // The measured disturbances as they are now. Models learn and predict under them.
  Vector disturbance;
};

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_PROBLEM_H_
