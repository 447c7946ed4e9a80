// Where the plant rests: at a limit, and with actions that can cancel each other.

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "core/exported_policy.h"
#include "core/policy/regulator/mapped_qp.h"
#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

TEST(MappedQp, MeetsTheOptimalityConditions) {
  std::mt19937_64 random(1000);
  const auto draw = [&](Index rows, Index columns) {
    return Matrix(
        Matrix::NullaryExpr(rows, columns, [&] { return std::normal_distribution()(random); }));
  };
  const Vector lower{{-0.5, -HUGE_VAL, 0}};
  const Vector upper{{0.5, 0.2, HUGE_VAL}};
  MappedQp qp(3);
  int held = 0;
  for (int trial = 0; trial < 50; ++trial) {
    const Matrix root = draw(3, 3);
    const Matrix hessian = root * root.transpose() + Matrix::Identity(3, 3);
    const Matrix map = draw(3, 3) + 3 * Matrix::Identity(3, 3);
    const Vector gradient = draw(3, 1);
    const Vector offset = draw(3, 1);
    const Vector v = qp.Solve(hessian, gradient, map, offset, lower, upper);
    const Vector mapped = offset + map * v;
    EXPECT_LT((hessian * v + gradient - map.transpose() * qp.multipliers()).norm(), 1e-9);
    for (Index j = 0; j < 3; ++j) {
      const double force = qp.multipliers()(j);
      const double free = std::clamp(mapped(j), lower(j), upper(j));
      EXPECT_NEAR(mapped(j), force > 0 ? lower(j) : force < 0 ? upper(j) : free, 1e-6);
      held += force != 0 ? 1 : 0;
    }
  }
  EXPECT_GT(held, 50);
}

// A room that rests at 74 with its heater off, trained on a dithered log. With `sign` −1 it is the
// mirror image, whose action stops at its upper limit.
std::unique_ptr<Controller> WarmRoom(double sign, int delay = 0) {
  const Config config = {
      .states = {{.scale = 1, .target = 69 * sign}},
      .actions = {{.min = std::min(0.0, 300 * sign), .max = std::max(0.0, 300 * sign)}},
      .delay_steps = delay};
  auto controller = Controller::Create(config).value();
  std::mt19937_64 random(1000);
  std::vector<double> sent(delay, 0);
  double degrees = 74;
  for (int row = 0; row < 3000; ++row) {
    sent.push_back(std::uniform_real_distribution(0.0, 300.0)(random));
    EXPECT_TRUE(controller
                    ->LearnRow({.state = std::vector{sign * degrees},
                                .action = std::vector{sign * sent.back()}})
                    .ok());
    degrees +=
        0.013 * (74 - degrees) + 0.001 * sent[row] + 0.002 * std::normal_distribution()(random);
  }
  controller->Converge();
  return controller;
}

// The best policy without limits, for an action whose free value is 0, from the Riccati solution.
double UnlimitedHeat(double degrees) {
  constexpr double kDecay = 0.987;
  constexpr double kEffect = 0.001;
  constexpr double kWeight = 1 / (75.0 * 75.0);
  const double gain =
      SolveRiccati({Matrix{{kDecay}}, Matrix{{kEffect}}}, {Matrix{{1}}, Matrix{{kWeight}}})
          ->gain(0, 0);
  const double per_watt = kEffect / (1 - kDecay);
  const double steady = (69 - 74) * per_watt / (per_watt * per_watt + kWeight);
  return steady + gain * (degrees - 74 - per_watt * steady);
}

TEST(ASteadyStateAtALimit, LeavesTheFeedbackOn) {
  for (const double sign : {1, -1}) {
    const auto room = WarmRoom(sign);
    const auto heat = [&](double degrees) {
      return sign * room->Evaluate(std::vector{sign * degrees}, {})->action[0];
    };
    EXPECT_EQ(heat(40), 300);
    EXPECT_NEAR(heat(66), UnlimitedHeat(66), 10);
    EXPECT_EQ(heat(70), 0);
    EXPECT_EQ(heat(74), 0);
    EXPECT_NEAR(sign * room->MakeReport().steady_state[0], 74, 0.2);
  }
}

TEST(ASteadyStateAtALimit, CanBeExported) {
  const absl::StatusOr<ExportedPolicy> policy = Freeze(*WarmRoom(1));
  ASSERT_TRUE(policy.ok()) << policy.status();
  for (const double degrees : {60, 66, 74}) {
    EXPECT_NEAR(policy->base_action[0] + policy->gain[0] * (degrees - policy->steady_state[0]),
                UnlimitedHeat(degrees), 20);
  }
  EXPECT_EQ(Freeze(*WarmRoom(-1, 3)).status(), absl::OkStatus());
}

// A heater and a cooler, from 0 to 100%. With no decay the plant integrates, and leaks 30% of the
// heat.
Plant Oven(double setpoint, double decay) {
  Plant plant;
  plant.config.states = {{.scale = 1, .weight = 1, .target = setpoint}};
  plant.config.actions.assign(2, {.min = 0, .max = 100});
  plant.mean = [decay](const Vector& x, const Vector& u) {
    return Vector{{x(0) + decay * (20 - x(0)) + (decay == 0 ? -1.5 : 0) + 0.05 * (u(0) - u(1))}};
  };
  plant.noise = [](const Vector&, const Vector&) { return Matrix{{0.05}}; };
  plant.start = [](PlantRandom&) { return Vector{{20.0}}; };
  return plant;
}

// The means of the first state and of both actions.
Vector MeansOver(Loop& loop, int steps) {
  Vector sum = Vector::Zero(3);
  for (int step = 0; step < steps; ++step) {
    loop.Run(1);
    sum += Vector{{loop.simulation.state()(0), loop.answer().action[0], loop.answer().action[1]}};
  }
  return sum / steps;
}

void ExpectToRestAt(Plant plant, const Vector& expected) {
  Loop loop(std::move(plant), 1000);
  loop.Run(1000);
  const Vector means = MeansOver(loop, 1000);
  EXPECT_NEAR(means(0), expected(0), 0.05);
  EXPECT_LT((means - expected).norm(), 3) << means;
  EXPECT_LT((ToVector(loop.controller->MakeReport().steady_action) - expected.tail(2)).norm(), 1);
}

TEST(AHeaterAndACooler, DoNotFight) {
  ExpectToRestAt(Oven(50, 0.05), Vector{{50, 30, 0}});
  ExpectToRestAt(Oven(5, 0.05), Vector{{5, 0, 15}});
}

TEST(AHeaterAndACooler, DoNotFightOnAPlantThatIntegrates) {
  ExpectToRestAt(Oven(50, 0), Vector{{50, 30, 0}});
}

TEST(AHeaterAndACooler, DoNotFightWhereTheStateHasARange) {
  Plant plant = Oven(50, 0.05);
  plant.ranges = {{-50, 150}};
  ExpectToRestAt(WithRanges(plant), Vector{{50, 30, 0}});
}

// Only the model's error then makes it seem that the two could hold the states apart.
TEST(AHeaterAndACooler, DoNotFightOverTwoStatesThatMoveTogether) {
  Plant plant = Oven(50, 0.05);
  plant.config.states.push_back(plant.config.states[0]);
  plant.mean = [first = plant.mean](const Vector& x, const Vector& u) {
    const double next = first(x, u)(0);
    return Vector{{next, (x(1) + next) / 2}};
  };
  plant.noise = [](const Vector&, const Vector&) -> Matrix {
    return 0.05 * Matrix::Identity(2, 2);
  };
  plant.start = [](PlantRandom&) { return Vector{{20.0, 20.0}}; };
  ExpectToRestAt(plant, Vector{{50, 30, 0}});
}

TEST(TwoHeaters, ShareTheLoadByTheirWeights) {
  Plant plant = Oven(50, 0.05);
  plant.config.actions[0].weight = 1e-3;
  plant.config.actions[1].weight = 2e-3;
  plant.mean = [oven = plant.mean](const Vector& x, const Vector& u) {
    return oven(x, Vector{{u.sum(), 0}});
  };
  ExpectToRestAt(plant, Vector{{50, 20, 10}});
}

}  // namespace
}  // namespace wary
