// Sessions with ranges that are too large for a grid.

#include <cmath>
#include <memory>
#include <vector>

#include "client/plants/families.h"
#include "core/base/random.h"
#include "core/exported_policy.h"
#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

Plant RangedChain(std::optional<Approximator> approximator) {
  Plant plant = PlantNamed("random-8x4");
  for (Signal& state : plant.config.states) state.min = -*(state.max = 20);
  plant.config.approximator = approximator;
  plant.config.discount = 0.999;
  return plant;
}

TEST(LargeRbfSession, IsALinearOneOnALinearPlant) {
  Eigen::Array<double, 7, 1> ratios;
  for (int seed = 0; seed < ratios.size(); ++seed) {
    ratios(seed) = Loop(RangedChain(std::nullopt), seed).Run(400) /
                   Loop(RangedChain(Approximator::kLinear), seed).Run(400);
  }
  EXPECT_LT(ratios.log().mean(), 0.05) << ratios;

  Loop ranged(RangedChain(std::nullopt));
  ASSERT_EQ(ranged.controller->config().approximator, Approximator::kRbf);
  ranged.Run(400);

  const Revision wider = {
      .signals = {{.name = ranged.controller->config().states[0].name, .max = 30}}};
  EXPECT_TRUE(ranged.controller->Update(wider).ok());
  const std::vector<double> gain = ranged.controller->MakeReport().gain;
  const absl::StatusOr<ExportedPolicy> policy = Freeze(*ranged.controller);
  ASSERT_TRUE(policy.ok()) << policy.status();
  EXPECT_TRUE(ToVector(policy->gain).isApprox(ToVector(gain), 0.02));
}

// An early plan may drop the pole for another turn, where the young regulator would hold it.
TEST(LargeRbfSession, HoldsAPoleInItsThirdEpisode) {
  int held = 0;
  for (int seed = 1; seed <= 5; ++seed) {
    Loop loop(PlantNamed("cart-pole-swing-up"), seed);
    loop.Run(119);
    held += std::abs(loop.simulation.state()(2)) < 0.2 ? 1 : 0;
  }
  EXPECT_GE(held, 4);
}

// Each of `count` states follows its own action through a curve, and is pulled by the next.
struct Ring {
  explicit Ring(Index count) : state(Vector::Zero(2 * count)) {
    config.states.assign(2 * count, {.scale = 0.2, .min = -3, .max = 3});
    config.actions.assign(count, {.min = -3, .max = 3, .weight = 0.01});
    for (Index i = count; i < 2 * count; ++i) config.states[i].weight = 0.01;
    controller = Controller::Create(config).value();
  }

  // Returns the rms distance of the first states from a circle that they are shown in advance.
  double Track(int steps) {
    const Index count = state.size() / 2;
    double squares = 0;
    for (int step = 0; step < steps; ++step, ++now) {
      RowMajorMatrix course = RowMajorMatrix::Zero(20, 2 * count);
      for (Index k = 0; k < course.rows(); ++k) {
        for (Index i = 0; i < count; ++i) course(k, i) = 1.2 * std::sin(0.15 * (now + k) + i);
      }
      const std::vector<double> rows = Flatten(course);
      EXPECT_TRUE(controller->Step({.state = Flatten(state), .preview = {.setpoint = rows}}).ok());
      squares += (state - course.row(0).transpose()).head(count).squaredNorm();
      const Vector action = ToVector(controller->answer().action);
      const Vector before = state;
      for (Index i = 0; i < count; ++i) {
        state(i) = 0.7 * before(i) + 0.3 * std::sin(2 * before(i)) + 0.4 * action(i) +
                   0.1 * before(count + i) + 0.002 * random.Symmetric();
        state(count + i) = 0.5 * before((i + 1) % count) + 0.002 * random.Symmetric();
      }
    }
    return std::sqrt(squares / steps / static_cast<double>(count));
  }

  Config config;
  std::unique_ptr<Controller> controller;
  Vector state;
  int now = 0;
  Random random{5};
};

// An affine model misses that curve by about 0.1 in each step.
TEST(LargeRbfSession, FollowsAPreviewAtTheLargestSize) {
  Ring ring(kMaxRbfActions);
  ASSERT_EQ(ring.state.size(), kMaxRbfStates);
  ring.Track(500);
  EXPECT_LT(ring.Track(50), 0.03);
  const Report report = ring.controller->MakeReport();
  EXPECT_EQ(report.model_kind, ModelKind::kRbf);
  EXPECT_EQ(report.policy_kind, PolicyKind::kPath);

  ring.controller =
      Controller::Rebuild(ring.controller->config(), ring.controller->MakeRecord()).value();
  EXPECT_LT(ring.Track(50), 0.03);
}

}  // namespace
}  // namespace wary
