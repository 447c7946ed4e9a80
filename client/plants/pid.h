// The controller that an engineer would otherwise use.

#ifndef WARY_CLIENT_PLANTS_PID_H_
#define WARY_CLIENT_PLANTS_PID_H_

#include <vector>

#include "core/algebra.h"
#include "core/config.h"

namespace wary {

// With e = setpoint − reading, and times in steps:
//   action = rest + gain (e + Σ e / reset_steps − derivative_steps × the reading's slope)
struct PidTuning {
  double gain = 0;
  double reset_steps = 1;
  double derivative_steps = 0;
  double rest = 0;

  // The time constant of the slope's filter.
  double filter_steps() const { return derivative_steps / 8; }
};

// Skogestad's SIMC rule for gain e^(−dead_steps s) / (lag_steps s + 1).
PidTuning SimcPi(double gain, double lag_steps, double dead_steps);

// Loop i drives action i from reading i, and does not integrate further into a limit. An action
// without a loop stays at 0. A reading of NaN counts as the last one.
class Pid {
 public:
  Pid(const std::vector<PidTuning>& tunings, const std::vector<Signal>& actions);

  Vector Step(const Vector& reading, const Vector& setpoint);

 private:
  struct Loop {
    PidTuning tuning;
    double min = 0, max = 0;
    double integral = 0, slope = 0, last_reading = 0;
  };

  std::vector<Loop> loops_;
  Index actions_;
};

}  // namespace wary

#endif  // WARY_CLIENT_PLANTS_PID_H_
