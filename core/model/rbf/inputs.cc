#include "core/model/rbf/inputs.h"

#include <cmath>
#include <numbers>

namespace wary {
namespace {

// An action without both limits is taken to span this many scales either way.
constexpr double kUnlimitedRadius = 4;

}  // namespace

RbfInputs::RbfInputs(const Problem& problem)
    : states_(problem.states()), radius_(problem.states() + problem.actions()), turns_(states_) {
  const Index n = problem.states();
  radius_ << (problem.state_max - problem.state_min) / 2,
      (problem.action_max - problem.action_min) / 2;
  for (Index i = 0; i < signals(); ++i) {
    periodic_.push_back(i < n && problem.period(i) > 0);
    signal_.insert(signal_.end(), periodic_[i] ? 2 : 1, i);
    if (periodic_[i]) radius_(i) /= std::numbers::pi;
    if (!std::isfinite(radius_(i)) || radius_(i) == 0) radius_(i) = kUnlimitedRadius;
  }
}

void RbfInputs::Embed(VectorView state, VectorView action, Vector& inputs) const {
  const Index n = state.size();
  for (Index i = 0, k = 0; i < signals(); ++i) {
    const double value = (i < n ? state(i) : action(i - n)) / radius_(i);
    if (periodic_[i]) {
      Turn& turn = turns_[i];
      // Adding 0 turns −0, which compares equal to 0, into 0.
      if (value != turn.angle) turn = {value, std::cos(value), std::sin(value) + 0.0};
      inputs(k++) = turn.cosine;
      inputs(k++) = turn.sine;
    } else {
      inputs(k++) = value;
    }
  }
}

void RbfInputs::Slopes(const Vector& inputs, Vector& slopes) const {
  for (Index i = 0, k = 0; i < signals(); ++i) {
    if (periodic_[i]) {
      slopes(k) = -inputs(k + 1) / radius_(i);
      slopes(k + 1) = inputs(k) / radius_(i);
      k += 2;
    } else {
      slopes(k++) = 1 / radius_(i);
    }
  }
}

}  // namespace wary
