// A simulated plant under an in-process controller.

#ifndef WARY_TESTS_SUPPORT_LOOP_H_
#define WARY_TESTS_SUPPORT_LOOP_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "client/plants/catalogue.h"
#include "client/plants/scores.h"
#include "client/plants/simulation.h"
#include "core/controller.h"
#include "gtest/gtest.h"

namespace wary {

inline Plant PlantNamed(std::string_view name, std::uint64_t seed = 1) {
  return MakePlant(name, seed).value();
}

struct Loop {
  explicit Loop(Plant given, std::uint64_t seed = 1, NoiseShape shape = NoiseShape::kGaussian)
      : plant(std::move(given)), simulation(plant, seed, shape) {
    plant.config.seed = seed;
    controller = Controller::Create(plant.config).value();
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  const Answer& answer() const { return controller->answer(); }

  // Answers the observation without moving the plant.
  const Answer& Ask(const Observation& observation) const {
    const absl::Status status = controller->Step(observation);
    EXPECT_TRUE(status.ok()) << status;
    return answer();
  }

  // Returns the mean cost per step.
  double Run(int steps) {
    double cost = 0;
    for (int step = 0; step < steps; ++step)
      cost += simulation.Step(Ask(simulation.Observe()).action);
    return cost / steps;
  }

  Matrix Gain() const {
    return Unflatten(controller->MakeReport().gain, std::ssize(plant.config.actions),
                     std::ssize(plant.config.states));
  }

  // The exact cost of the learned gain over the optimum's, on the linear plant as it is now.
  double CostRatio() const {
    const LinearPlant linear = LinearAfter(plant, simulation.steps());
    const QuadraticCost cost = CostOf(plant.config);
    return StationaryCost(linear, cost, Gain()) / ScoreOptimalGain(linear, cost).value().cost;
  }

  Plant plant;
  Simulation simulation;
  std::unique_ptr<Controller> controller;
};

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_LOOP_H_
