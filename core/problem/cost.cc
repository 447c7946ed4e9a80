#include "core/problem/cost.h"

#include <utility>

namespace wary {

Cost::Cost(const Matrix& state_weights, const Matrix& action_weights, Vector period)
    : setpoint(Vector::Zero(state_weights.rows())),
      free_action(Vector::Zero(action_weights.rows())),
      learn_free_action(action_weights.rows(), false),
      idle_action(free_action),
      move_weights(action_weights.rows()),
      band_min(Vector::Constant(state_weights.rows(), -HUGE_VAL)),
      band_max(-band_min),
      price(free_action),
      period_(std::move(period)),
      deviation_(setpoint),
      move_(free_action) {
  Reweigh(state_weights, action_weights);
}

void Cost::Offset(VectorView state, VectorView action, VectorView free) const {
  for (Index i = 0; i < state.size(); ++i) {
    deviation_(i) = WrappedBy(period_(i), state(i) - setpoint(i));
  }
  for (Index j = 0; j < action.size(); ++j) move_(j) = action(j) - free(j);
}

double Cost::Value(VectorView state, VectorView action, VectorView free) const {
  Offset(state, action, free);
  return OfDeviation(deviation_) + OfMove(move_);
}

void Cost::Expand(VectorView point, VectorView free, Expansion& expansion) const {
  const Index n = deviation_.size();
  const Index m = move_.size();
  Offset(point.head(n), point.tail(m), free);
  const auto add = [&](const Matrix& hessian, const Vector& offset, Index first) {
    double twice = 0;
    for (Index j = 0; j < offset.size(); ++j) {
      double slope = 0;
      for (Index i = 0; i < offset.size(); ++i) {
        slope += hessian(i, j) * offset(i);
        expansion.hessian(first + i, first + j) += hessian(i, j);
      }
      expansion.gradient(first + j) = slope;
      twice += slope * offset(j);
    }
    return twice;
  };
  expansion.value = (add(state_hessian_, deviation_, 0) + add(action_hessian_, move_, n)) / 2;
}

}  // namespace wary
