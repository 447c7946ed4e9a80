// Excursions, on a plant with two wells and a drive too weak to climb straight out of either.

#include <algorithm>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

struct Wells {
  explicit Wells(Plant plant = PlantNamed("duffing-weak-drive"))
      : loop(Endless(std::move(plant))) {}

  static Plant Endless(Plant plant) {
    plant.episode_steps = 0;
    return plant;
  }

  // Plays an episode from each start. Returns the furthest that the plant went to the right.
  double Play(const std::vector<Vector>& starts) {
    double furthest = 0;
    for (const Vector& start : starts) {
      loop.simulation.Reset(start);
      for (int step = 0; step < 250; ++step) {
        Observation observation = loop.simulation.Observe();
        observation.episode_start = step == 0;
        loop.simulation.Step(loop.Ask(observation).action);
        furthest = std::max(furthest, loop.simulation.state()(0));
      }
    }
    return furthest;
  }

  Loop loop;
};

// None has the energy to leave the left well by itself.
std::vector<Vector> InTheLeftWell(double least_speed) {
  return {Vector{{-1.2, 0.4}}, Vector{{-0.3, least_speed}}, Vector{{-0.8, 0.2}},
          Vector{{-1.3, least_speed}}, Vector{{-0.4, 0.1}}};
}

TEST(Survey, LearnsAWellInWhichLaterEpisodesMayStart) {
  Wells wells;
  EXPECT_GT(wells.Play(InTheLeftWell(-0.3)), 1);
  const Vector bottom{{1, 0}};
  const Answer answer = wells.loop.controller->Evaluate(Flatten(bottom), std::vector{0.0}).value();
  EXPECT_NEAR(answer.predicted_state[1], wells.loop.plant.mean(bottom, Vector::Zero(1))(1), 0.01);
}

TEST(Survey, LeavesAPlantAloneThatAlwaysStartsOnOneSide) {
  EXPECT_LT(Wells().Play(InTheLeftWell(0.1)), 0.15);
}

TEST(Survey, KeepsToALimit) {
  Plant plant = PlantNamed("duffing-weak-drive");
  plant.config.states[0].limit_max = 0.6;
  EXPECT_LT(Wells(plant).Play(InTheLeftWell(-0.3)), 0.6);
}

TEST(Survey, IsNotMadeUnderARateLimitOrInABand) {
  Plant slow = PlantNamed("duffing-weak-drive");
  Plant banded = slow;
  slow.config.actions[0].max_rate = 0.25;
  EXPECT_LT(Wells(slow).Play(InTheLeftWell(-0.3)), 0.3);
  banded.config.states[0].target = std::nullopt;
  banded.config.states[0].band_min = -0.02;
  banded.config.states[0].band_max = 0.02;
  EXPECT_LT(Wells(banded).Play(InTheLeftWell(-0.3)), 0.3);
}

TEST(Survey, IsNotMadeByAFrozenSession) {
  Wells wells;
  const std::vector<Vector> starts = InTheLeftWell(-0.3);
  wells.Play({starts[0], starts[1]});
  ASSERT_TRUE(wells.loop.controller->Update({.mode = Mode::kFrozen}).ok());
  EXPECT_LT(wells.Play(starts), 0.15);
}

// The steps at rest say nothing of how curved the plant is, so they cannot be contradicted there.
TEST(NewGround, IsNotTakenForALoadAfterAnEpisodeAtRest) {
  Loop loop(PlantNamed("duffing-weak-drive"), 253);
  loop.Run(600);
  EXPECT_EQ(loop.controller->MakeReport().model_kind, ModelKind::kRbf);
  for (const double position : {-1.2, -0.6, 0.0, 0.6, 1.2}) {
    const Vector state{{position, 0}};
    const Answer answer = loop.controller->Evaluate(Flatten(state), std::vector{0.0}).value();
    EXPECT_NEAR(answer.predicted_state[1], loop.plant.mean(state, Vector::Zero(1))(1), 0.02);
  }
}

}  // namespace
}  // namespace wary
