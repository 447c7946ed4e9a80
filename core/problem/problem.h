// The control problem as the networks see it: each signal is (value − origin) / scale, and costs
// are divided by their largest weight. Nothing below the controller meets the user's units.

#ifndef WARY_CORE_PROBLEM_PROBLEM_H_
#define WARY_CORE_PROBLEM_PROBLEM_H_

#include <cmath>
#include <vector>

#include "core/algebra.h"
#include "core/config.h"

namespace wary {

// Minimise E Σ γᵗ U(xₜ, uₜ),  U = (x − setpoint)ᵀ O (x − setpoint) + (u − free)ᵀ G (u − free)
// (eq. 15). Differences of periodic states wrap.
struct Problem {
  Index states() const { return setpoint.size(); }
  Index actions() const { return free_action.size(); }

  // Brings each periodic entry of a difference of states into [−period/2, period/2].
  void Wrap(Eigen::Ref<Vector> difference) const;
  double Wrapped(Index i, double difference) const {
    const bool wraps = period(i) > 0 && std::abs(difference) > period(i) / 2;
    return wraps ? std::remainder(difference, period(i)) : difference;
  }
  // Brings each periodic entry of a state into [min, max).
  void WrapIntoRange(Eigen::Ref<Vector> state) const;
  double InRange(Index i, double state) const {
    if (!(period(i) > 0)) return state;
    return state - period(i) * std::floor((state - state_min(i)) / period(i));
  }

  Matrix state_cost;
  Matrix action_cost;
  Vector setpoint;
  // Where learn_free_action is set, this is only a first guess, and the learner uses the steady
  // action that holds the setpoint.
  Vector free_action;
  std::vector<bool> learn_free_action;
  double discount = 1;
  int delay = 0;  // The controller bridges it by prediction; the networks only price it.
  Method method = Method::kProbabilistic;

  // Infinite where the user gave none.
  Vector state_min, state_max;
  Vector action_min, action_max;
  Vector action_rate;
  Vector period;  // 0 where the state is not periodic.
};

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_PROBLEM_H_
