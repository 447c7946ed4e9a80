// Runs the model in charge ahead, under given actions or under the policy.

#ifndef WARY_CORE_RUNTIME_FORECAST_H_
#define WARY_CORE_RUNTIME_FORECAST_H_

#include <span>

#include "core/runtime/intake.h"
#include "core/runtime/pilot.h"
#include "core/runtime/units.h"
#include "core/types.h"

namespace wary {

// Changes nothing that a later call on these parts can see.
struct Forecaster {
  // As Controller::MakeForecast(), whose checks the arguments have passed.
  Forecast Run(int steps, std::span<const double> actions) const;

  const Problem& problem;
  const Units& units;
  const Actuator& sent;
  Intake& intake;
  Learner& learner;
  Pilot& pilot;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_FORECAST_H_
