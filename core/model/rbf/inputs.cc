#include "core/model/rbf/inputs.h"

#include <cmath>

namespace wary {

RbfInputs::RbfInputs(const Problem& problem) : region_(problem), turns_(problem.states()) {
  for (Index i = 0; i < problem.states() + problem.actions(); ++i) {
    periodic_.push_back(i < problem.states() && problem.period(i) > 0);
    signal_.insert(signal_.end(), periodic_[i] ? 2 : 1, i);
  }
}

void RbfInputs::Embed(VectorView state, VectorView action, Vector& inputs) const {
  const Index n = state.size();
  for (Index i = 0, k = 0; i < signals(); ++i) {
    const double value = (i < n ? state(i) : action(i - n)) / radius(i);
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

Vector RbfInputs::Signals(const Vector& inputs) const {
  Vector point(signals());
  for (Index i = 0, k = 0; i < signals(); k += periodic_[i] ? 2 : 1, ++i) {
    point(i) = radius(i) * (periodic_[i] ? std::atan2(inputs(k + 1), inputs(k)) : inputs(k));
  }
  return point;
}

void RbfInputs::Slopes(const Vector& inputs, Vector& slopes) const {
  for (Index i = 0, k = 0; i < signals(); ++i) {
    if (periodic_[i]) {
      slopes(k) = -inputs(k + 1) / radius(i);
      slopes(k + 1) = inputs(k) / radius(i);
      k += 2;
    } else {
      slopes(k++) = 1 / radius(i);
    }
  }
}

}  // namespace wary
