// A single loop with a measured disturbance, under an in-process controller. It comes in a form for
// each kind of model. In each, a lasting change of the disturbance moves the output by as much.

#ifndef WARY_TESTS_SUPPORT_DISTURBED_LOOP_H_
#define WARY_TESTS_SUPPORT_DISTURBED_LOOP_H_

#include <array>
#include <cmath>
#include <deque>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "client/plants/plant.h"
#include "core/controller.h"
#include "gtest/gtest.h"

namespace wary {

inline const auto kEveryModelKind =
    testing::Values(ModelKind::kAffine, ModelKind::kMemory, ModelKind::kRbf);

inline std::string LabelOf(ModelKind kind) {
  return std::array{"Affine", "Rbf", "Memory"}[static_cast<int>(kind)];
}

struct DisturbedLoop {
  // To be added to. The signals are "y", "u" and "d".
  static Config ConfigFor(ModelKind kind) {
    Config config = {.states = {{.name = "y", .scale = 0.1}},
                     .actions = {{.name = "u", .scale = 0.3, .min = -2, .max = 2}},
                     .seed = 1,
                     .disturbances = {{.name = "d", .scale = 0.5}}};
    if (kind == ModelKind::kRbf) config.states[0].min = -*(config.states[0].max = 4);
    return config;
  }

  static double DisturbanceAt(int step) {
    return 0.8 * std::sin(step / 19.0) + 0.4 * std::sin(step / 5.3);
  }

  DisturbedLoop(ModelKind given, const Config& config, Allocation allocation = Allocation::kUpFront)
      : kind(given),
        controller(Controller::Create(config, allocation).value()),
        random(PrivateStream(config.seed, "disturbed")),
        pending(config.delay_steps, 0) {}
  explicit DisturbedLoop(ModelKind given) : DisturbedLoop(given, ConfigFor(given)) {}

  const Answer& answer() const { return controller->answer(); }
  ModelKind learned_kind() const { return controller->MakeReport().model_kind; }

  Observation Observe() const { return {.state = {&reading, 1}, .disturbance = {&disturbance, 1}}; }

  void Apply(double command) {
    pending.push_back(command);
    const double action = pending.front();
    pending.pop_front();
    const double push =
        disturbance + (kind == ModelKind::kRbf ? action + action * action * action : 2 * action);
    const double noise = 0.01 * std::normal_distribution()(random);
    if (kind == ModelKind::kMemory) {
      output += 0.1 * (hidden - output);
      hidden += 0.2 * (push - hidden);
      reading = output + noise;
    } else {
      reading = output += 0.1 * (push - output) + noise;
    }
    disturbance = DisturbanceAt(++steps);
  }

  void Step(const Observation& observation) {
    const absl::Status status = controller->Step(observation);
    ASSERT_TRUE(status.ok()) << status;
    Apply(answer().action[0]);
  }

  // Returns the output after each step.
  Eigen::ArrayXd Run(int count) {
    Eigen::ArrayXd outputs(count);
    for (double& value : outputs) {
      Step(Observe());
      value = output;
    }
    return outputs;
  }

  ModelKind kind;
  std::unique_ptr<Controller> controller;
  PlantRandom random;
  std::deque<double> pending;
  int steps = 0;
  double output = 0, hidden = 0, reading = 0, disturbance = 0;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_DISTURBED_LOOP_H_
