// Describes the learned model and gain in the user's units.

#ifndef WARY_CORE_RUNTIME_REPORT_H_
#define WARY_CORE_RUNTIME_REPORT_H_

#include "core/algebra.h"
#include "core/controller.h"
#include "core/problem/local.h"
#include "core/runtime/units.h"

namespace wary {

// Fills the report's model, noise, gain, steady state and stability margin.
void Describe(const LocalModel& model, const Matrix& gain, const Vector& steady_point,
              const Units& units, Report& report);

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_REPORT_H_
