#include "client/plants/pid.h"

#include <algorithm>
#include <cmath>

namespace wary {

PidTuning SimcPi(double gain, double lag_steps, double dead_steps) {
  return {.gain = lag_steps / (2 * gain * dead_steps),
          .reset_steps = std::min(lag_steps, 8 * dead_steps)};
}

Pid::Pid(const std::vector<PidTuning>& tunings, const std::vector<Signal>& actions)
    : actions_(std::ssize(actions)) {
  for (const PidTuning& tuning : tunings) {
    const Signal& action = actions[loops_.size()];
    loops_.push_back({.tuning = tuning,
                      .min = action.min.value_or(-HUGE_VAL),
                      .max = action.max.value_or(HUGE_VAL),
                      .integral = tuning.rest,
                      .last_reading = NAN});
  }
}

Vector Pid::Step(const Vector& reading, const Vector& setpoint) {
  Vector action = Vector::Zero(actions_);
  for (Index i = 0; i < std::ssize(loops_); ++i) {
    Loop& loop = loops_[i];
    const auto& [gain, reset_steps, derivative_steps, rest] = loop.tuning;
    const double change = reading(i) - loop.last_reading;
    loop.slope +=
        ((std::isnan(change) ? 0 : change) - loop.slope) / (1 + loop.tuning.filter_steps());
    if (!std::isnan(reading(i))) loop.last_reading = reading(i);

    const double push =
        std::isnan(loop.last_reading) ? 0 : gain * (setpoint(i) - loop.last_reading);
    const double wanted = loop.integral + push - gain * derivative_steps * loop.slope;
    if (push > 0 ? wanted < loop.max : wanted > loop.min) loop.integral += push / reset_steps;
    action(i) = std::clamp(wanted, loop.min, loop.max);
  }
  return action;
}

}  // namespace wary
