// The yardstick by which models and planners measure distance in the operating region.

#ifndef WARY_CORE_PROBLEM_REGION_H_
#define WARY_CORE_PROBLEM_REGION_H_

#include <cmath>
#include <numbers>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/problem/tuning.h"

namespace wary {

// A signal's radius is half its range, or for a periodic state one radian. Radii are fixed at
// construction: later changes of the action limits do not move them.
class Region {
 public:
  explicit Region(const Problem& problem)
      : states_(problem.states()), radius_(problem.states() + problem.actions()) {
    radius_ << (problem.state_max - problem.state_min) / 2,
        (problem.action_max - problem.action_min) / 2;
    for (Index i = 0; i < radius_.size(); ++i) {
      if (i < states_ && problem.period(i) > 0) radius_(i) /= std::numbers::pi;
      if (!std::isfinite(radius_(i)) || radius_(i) == 0) radius_(i) = kUnlimitedRadius;
    }
  }

  // Of an entry of z = (x, u).
  double radius(Index signal) const { return radius_(signal); }
  auto state_radii() const { return radius_.head(states_); }

  // The length of an offset between states, in radii.
  double Length(VectorView offset) const { return offset.cwiseQuotient(state_radii()).norm(); }
  // A quadratic form's mean at one radius from its centre in every state.
  double Size(const Matrix& form) const { return form.diagonal().dot(state_radii().cwiseAbs2()); }
  // What a step costs at one radius from the setpoint in every state.
  double TypicalCost(const Cost& cost) const { return Size(cost.state_hessian()) / 2; }

  const Vector& radii() const { return radius_; }
  void SetRadii(VectorView radii) { radius_ = radii; }
  void Transfer(Archive& archive) { archive.Array("radius", radius_); }

 private:
  Index states_;
  Vector radius_;
};

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_REGION_H_
