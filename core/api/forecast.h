// Runs the model in charge ahead, under given actions or under the policy.

#ifndef WARY_CORE_API_FORECAST_H_
#define WARY_CORE_API_FORECAST_H_

#include <span>

#include "core/runtime/intake.h"
#include "core/runtime/pilot.h"
#include "core/runtime/units.h"
#include "core/types.h"

namespace wary {

// Leaves the Problem's disturbances and the navigator where the forecast ended, and all else alone.
struct Forecaster {
  // As Controller::MakeForecast(), whose checks the arguments have passed.
  Forecast Run(int steps, std::span<const double> actions, const Preview& preview) const;

  Problem& problem;
  const Units& units;
  const Actuator& sent;
  Intake& intake;
  Learner& learner;
  Pilot& pilot;
};

}  // namespace wary

#endif  // WARY_CORE_API_FORECAST_H_
