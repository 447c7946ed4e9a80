// How far a state may stray from a plan, at each step ahead.
//
// Noise that comes before the actions can answer it adds up in the open loop, and so does the
// model's ignorance, which is the same error at every step. A disturbance is taken to go on missing
// its forecast in the same way. Later noise counts only as far as it is more than the actions can
// take back. So the spread is that of a loop that defends the limit, and a plant that is pressed
// against one crosses it as often as the risk allows.

#ifndef WARY_CORE_POLICY_LOOKAHEAD_SPREAD_H_
#define WARY_CORE_POLICY_LOOKAHEAD_SPREAD_H_

#include <algorithm>
#include <cmath>

#include "core/model/model.h"
#include "core/policy/outlook.h"

namespace wary {

// A value for a state's minimum, and one for its maximum.
using Sides = Eigen::Array<double, 1, 2>;

// How many deviations a state is inside each of its limits.
Sides Clearance(const Problem& problem, Index state, double mean, double deviation);
Sides Clearance(const Problem& problem, Index state, const Prediction& step);

// Keeps references to its arguments. Holds scratch only. Allocates only on construction.
class Spread {
 public:
  Spread(const Problem& problem, const Outlook& outlook);

  // Each step begins with this, which finds how well each action's effect is known.
  void Gauge(Predictor& predictor, const Vector& state, const Vector& action);

  // The deviation of an action's effect on a state, for a move of one scale.
  double Doubt(Index state, Index action) const {
    return std::sqrt(std::max(0.0, effect_variances_(state, action)));
  }

  // Sets the deviation after each step, if every one is like `step` and the limit is `margin`
  // deviations away. `unforeseen` is Prospect's. Returns the first, not before `dead_steps`, that
  // the actions clearly move.
  Index Find(Index state, const Prediction& step, const Vector& unforeseen, double margin,
             Index dead_steps, Eigen::Ref<Vector> deviations);

 private:
  // The share of a reading's noise that is the signal's own and not its sensor's.
  double SignalShare(Index state, const Matrix& noise);
  // Carries a state's sensitivity to s back by a step of the open loop.
  void StepBack(Vector& row);

  const Problem& problem_;
  const Outlook& outlook_;
  Matrix effect_variances_;  // n×m
  Prediction prediction_;
  Vector action_, of_noise_, of_actions_, spare_, impulse_, weighted_, ignorance_;
  Vector response_, drift_;  // To a lasting change of each disturbance, and the sum of those.
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_LOOKAHEAD_SPREAD_H_
