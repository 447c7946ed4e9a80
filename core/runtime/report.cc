#include "core/runtime/report.h"

#include <algorithm>

#include "core/riccati.h"

namespace wary {
namespace {

// The map whose value at `point` is `value`, both in Problem's coordinates, plus `origin`.
AffineMap ToAffineMap(MatrixView jacobian, VectorView value, const Vector& point,
                      const Vector& origin, const Units& units) {
  const Index n = jacobian.rows();
  Vector user_zero(point.size());
  user_zero << -units.states.origin.cwiseQuotient(units.states.scale),
      -units.actions.origin.cwiseQuotient(units.actions.scale);
  const Vector offset =
      origin + units.states.scale.cwiseProduct(value + jacobian.lazyProduct(user_zero - point));
  return {MapToUser(jacobian.leftCols(n), units.states, units.states),
          MapToUser(jacobian.rightCols(point.size() - n), units.states, units.actions),
          {offset.begin(), offset.end()}};
}

}  // namespace

void Describe(const LocalModel& model, const Matrix& gain, const Vector& steady_point,
              const Units& units, Report& report) {
  const Index n = gain.cols();
  const Index m = gain.rows();
  LinearPlant plant;
  plant.a = model.jacobian.leftCols(n);
  plant.b = model.jacobian.rightCols(m);
  report.model = ToAffineMap(model.jacobian, model.mean, model.point, units.states.origin, units);
  for (Index k = 0; k < model.noise.terms(); ++k) {
    const auto jacobian = model.noise.jacobian(k);
    plant.noise_terms.push_back({jacobian.leftCols(n), jacobian.rightCols(m)});
    report.noise_terms.push_back(
        ToAffineMap(jacobian, model.noise.factors.col(k), model.point, Vector::Zero(n), units));
  }
  report.additive_covariance.resize(n * n);
  units.states.CovarianceToUser(model.additive_covariance, report.additive_covariance);

  report.gain = MapToUser(gain, units.actions, units.states);
  report.steady_state.resize(n);
  units.states.ToUser(steady_point.head(n), report.steady_state);
  report.steady_action.resize(m);
  units.actions.ToUser(steady_point.tail(m), report.steady_action);
  report.stability_margin = 1 - std::min(SecondMomentGrowth(plant, gain), 1e300);
}

}  // namespace wary
