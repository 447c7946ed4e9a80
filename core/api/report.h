// Describes the learned model and gain in the user's units.

#ifndef WARY_CORE_API_REPORT_H_
#define WARY_CORE_API_REPORT_H_

#include "core/algebra.h"
#include "core/controller.h"
#include "core/runtime/learner.h"
#include "core/runtime/units.h"

namespace wary {

// Fills the report's model, noise, memory, responses, steady state and stability margin, and its
// gain and curvature. `gain` is the one in force.
void Describe(const Learner& learner, const Matrix& gain, int delay, const Units& units,
              Report& report);

}  // namespace wary

#endif  // WARY_CORE_API_REPORT_H_
