#include "tests/benchmarks/informed_control.h"

#include "client/plants/pid.h"
#include "client/plants/two_links.h"

namespace wary::bench {
namespace {

// The excess of base that gives this pH, in units of the curve's knee.
Vector ExcessAt(const Vector& ph) { return (ph.array() - 7).sinh(); }

Vector ComputedTorque(const Simulation& run) {
  constexpr double kFrequency = 10;
  const Eigen::Vector4d x = run.reading();
  const Eigen::Vector2d error = run.setpoint().head<2>() - x.head<2>();
  const Eigen::Vector2d wanted = kFrequency * (kFrequency * error - 2 * x.tail<2>());
  return plants::kArmLinks.Inertia(x) * wanted + plants::kArmLinks.Bias(x);
}

}  // namespace

Driver InformedControl(const Plant& plant) {
  if (plant.name == "arm") return ComputedTorque;
  if (plant.name != "neutraliser") return {};
  return [pid = Pid(plant.baseline, plant.config.actions)](const Simulation& run) mutable {
    return pid.Step(ExcessAt(run.reading()), ExcessAt(run.setpoint()));
  };
}

}  // namespace wary::bench
