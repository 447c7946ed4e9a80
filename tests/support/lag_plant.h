// A plant that needs memory and whose every figure is known, and ways to run it.

#ifndef WARY_TESTS_SUPPORT_LAG_PLANT_H_
#define WARY_TESTS_SUPPORT_LAG_PLANT_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "client/plants/transfer.h"
#include "tests/support/loop.h"

namespace wary {

inline constexpr double kLagGain = 1.5;
inline constexpr double kLagSteps = 15;
inline constexpr int kLagDeadSteps = 8;
// The setpoint alternates until this step. From then on it is 53, which a valve of 52 holds.
inline constexpr int kLagRestsAt = 800;

// A lag behind a dead time, from rest at 50. Its load adds to the valve.
inline Plant LagPlant(double gain = kLagGain) {
  Plant plant;
  plant.config.states = {{.name = "level", .scale = 1, .target = 50}};
  plant.config.actions = {{.name = "valve", .scale = 2, .min = 0, .max = 100}};
  const plants::Channel channel =
      plants::SampledChannel({gain}, plants::Lags({kLagSteps}), kLagDeadSteps, 1);
  plants::SetChannels(plant, {{channel}}, 50);
  plant.mean = [mean = plant.mean](const Vector& state, const Vector& input) {
    return mean(state, Vector::Constant(1, input.sum()));
  };
  plant.sensor.noise_stddev = 0.05;
  plant.initial_action = Vector{{50}};
  plant.setpoint = [](std::int64_t step) {
    return Vector{{step < kLagRestsAt && step / 100 % 2 == 1 ? 48.0 : 53.0}};
  };
  plant.baseline = {SimcPi(gain, kLagSteps, kLagDeadSteps)};
  plant.baseline[0].rest = 50;
  return plant;
}

// The baseline drives for good, with this dither, and the session watches.
inline Plant Watched(Plant plant, double dither) {
  plant.config.mode = Mode::kWatch;
  plant.handover = {.step = INT64_MAX, .dither = dither};
  return plant;
}

// Teaches a watching session the next steps as a log.
inline void TrainOnLog(Loop& loop, int rows) {
  for (int row = 0; row < rows; ++row) {
    const std::vector<double> reading = Flatten(loop.simulation.reading());
    const auto absent = loop.simulation.Observe().missing;
    const std::vector<std::int32_t> missing(absent.begin(), absent.end());
    loop.simulation.Step({});
    const std::vector<double> action = Flatten(loop.simulation.applied());
    ASSERT_TRUE(
        loop.controller->LearnRow({.state = reading, .action = action, .missing = missing}).ok());
  }
  loop.controller->Converge();
}

struct Stretch {
  double Share(Condition condition) const {
    return static_cast<double>(std::ranges::count(conditions, condition)) /
           static_cast<double>(conditions.size());
  }

  Eigen::ArrayXd error, action;  // The first true output less its setpoint, and the first action.
  std::vector<Condition> conditions;
  int stuck_steps = 0;
};

inline Stretch RunStretch(Loop& loop, int steps) {
  Stretch stretch = {Eigen::ArrayXd(steps), Eigen::ArrayXd(steps), {}};
  for (int step = 0; step < steps; ++step) {
    loop.Run(1);
    stretch.error(step) = loop.simulation.output()(0) - loop.simulation.setpoint()(0);
    stretch.action(step) = loop.answer().action[0];
    stretch.conditions.push_back(loop.answer().condition);
    stretch.stuck_steps += loop.answer().data_fault == DataFault::kStuckSensor ? 1 : 0;
  }
  return stretch;
}

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_LAG_PLANT_H_
