// Baselines that know a nonlinear plant's true curve.

#ifndef WARY_TESTS_BENCHMARKS_INFORMED_CONTROL_H_
#define WARY_TESTS_BENCHMARKS_INFORMED_CONTROL_H_

#include "client/plants/plant.h"
#include "tests/benchmarks/recording.h"

namespace wary::bench {

// For one run. The neutraliser gets its PI behind the inverse of its titration curve, and the arm
// computed torque, critically damped at 10 rad/s. Empty for any other plant.
Driver InformedControl(const Plant& plant);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_INFORMED_CONTROL_H_
