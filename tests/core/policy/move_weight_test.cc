// A price on the change of an action, in a session without memory.

#include <vector>

#include "core/exported_policy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

Plant QuietSpring() {
  Plant plant = PlantNamed("reversal");
  plant.fault.reset();
  return plant;
}

// The gain from (x, last u) to u that the Riccati equation gives.
Matrix OptimalMoves(const Plant& plant, double move_weight) {
  const LinearPlant linear = LinearAfter(plant, 0);
  const QuadraticCost cost = CostOf(plant.config);
  LinearPlant augmented = {Matrix::Identity(3, 3), Matrix::Ones(3, 1)};
  augmented.a.topRows(2) << linear.a, linear.b;
  augmented.b.topRows(2) = linear.b;
  const Vector weights{{cost.state(0, 0), cost.state(1, 1), cost.action(0, 0)}};
  return SolveRiccati(augmented, {weights.asDiagonal(), Matrix{{move_weight}}})->gain +
         Matrix{{0, 0, 1}};
}

Matrix LearnedMoves(const Loop& loop) {
  EXPECT_TRUE(loop.controller->Update({.mode = Mode::kFrozen}).ok());
  const auto act = [&](const Vector& from) {
    return loop
        .Ask({.state = Flatten(from.head(2)),
              .applied_action = std::vector{from(2)},
              .episode_start = true})
        .action[0];
  };
  Matrix gain(1, 3);
  for (Index i = 0; i < 3; ++i)
    gain(0, i) = (act(Vector::Unit(3, i)) - act(-Vector::Unit(3, i))) / 2;
  return gain;
}

TEST(MoveWeight, GivesTheOptimalGainOnTheStateAndTheLastAction) {
  for (const bool slow : {false, true}) {
    Plant plant = QuietSpring();
    plant.config.actions[0].move_weight = 2;
    if (slow) plant.config.actions[0].max_rate = 10;
    Loop loop(plant, 1000);
    loop.Run(5000);
    const Matrix learned = LearnedMoves(loop);
    EXPECT_TRUE(learned.isApprox(OptimalMoves(plant, 2), 0.06)) << learned << "\n"
                                                                << OptimalMoves(plant, 2);
  }
}

TEST(MoveWeight, CanBeGivenLaterAndTakenAway) {
  Loop loop(QuietSpring(), 1000);
  loop.Run(50000);
  for (const double weight : {2, 0}) {
    ASSERT_TRUE(loop.controller->Update({.signals = {{.name = "u1", .move_weight = weight}}}).ok());
    const Matrix learned = LearnedMoves(loop);
    const Matrix optimal = OptimalMoves(loop.plant, weight + 1e-9);
    EXPECT_TRUE(learned.isApprox(optimal, 0.06)) << learned << "\n" << optimal;
  }
}

TEST(MoveWeight, IsNamedAsTheReasonWhenAnExportIsRefused) {
  Plant plant = QuietSpring();
  plant.config.actions[0].move_weight = 2;
  Loop loop(plant, 1000);
  loop.Run(100);
  EXPECT_THAT(Freeze(*loop.controller).status().message(),
              testing::HasSubstr("u1 has a move_weight"));
}

}  // namespace
}  // namespace wary
