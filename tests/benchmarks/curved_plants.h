// Curved forms of two linear plants, with ranges. On the linear forms a session with ranges rightly
// keeps its affine model, so only these try the RBF networks on a rig's faults.

#ifndef WARY_TESTS_BENCHMARKS_CURVED_PLANTS_H_
#define WARY_TESTS_BENCHMARKS_CURVED_PLANTS_H_

#include <cmath>
#include <cstdint>

#include "client/plants/plant.h"
#include "client/plants/rollout.h"
#include "tests/benchmarks/value_iteration.h"

namespace wary {

// Adds force(x₁) to the next x₂. Any `linear` stays, as the plant without that force.
inline Plant Bent(Plant plant, double (*force)(double)) {
  plant.mean = [force, mean = plant.mean](const Vector& x, const Vector& u) {
    Vector next = mean(x, u);
    next(1) += force(x(0));
    return next;
  };
  return WithRanges(plant);
}

// `reversal` on a lopsided spring, with less noise on the speed so that the curve shows. Its
// tangent at rest is unchanged.
inline Plant CurvedSpring(const Plant& reversal) {
  Plant plant = Bent(reversal, [](double x) { return -0.08 * x * x / (0.25 + x * x); });
  Matrix noise = Vector{{0.1, 0.015}}.asDiagonal();
  plant.noise = [noise](const Vector&, const Vector&) { return noise; };
  if (plant.linear) plant.linear->additive_covariance = noise * noise;
  return plant;
}

// An aircraft whose pitch stiffness has grown by half at an angle of attack of 5°.
inline Plant CurvedAircraft(const Plant& aircraft) {
  return Bent(aircraft, [](double angle) { return -0.17 * angle * std::abs(angle); });
}

// The mean cost per step of a policy on a curved spring, from rest, with any fault that `steps`
// steps have brought. No policy means the optimal one, by value iteration.
inline double CostPerStep(Plant spring, std::int64_t steps, ControlLaw policy = {}) {
  if (spring.fault && steps >= spring.fault->step) {
    spring.mean = [mean = spring.mean, factor = spring.fault->action_factor](
                      const Vector& x, const Vector& u) { return mean(x, factor * u); };
  }
  spring.fault.reset();
  if (!policy) {
    Plant limited = spring;
    limited.config.actions[0].min = -2;
    limited.config.actions[0].max = 2;
    policy = SolveByValueIteration(limited, {.grid_points = 61});
  }
  constexpr int kSteps = 150;
  return MeanCost(RollOut(spring, policy, TestStarts(spring, 8), kSteps).value()) / kSteps;
}

}  // namespace wary

#endif  // WARY_TESTS_BENCHMARKS_CURVED_PLANTS_H_
