#include "core/model/lifted/lifting.h"

#include <cmath>
#include <random>

#include "core/model/lifted/lifted_model.h"
#include "core/runtime/units.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

Problem TwoReadings() {
  const Signal ranged = {.min = -4, .max = 4};
  const Config config = Resolve({.states = {ranged, ranged}, .actions = {ranged}}).value();
  Problem problem;
  Units(config).Pose(config, problem);
  return problem;
}

TEST(Lifting, WithNoTimeConstantHoldsTheLatestChanges) {
  const Problem problem = TwoReadings();
  Lifting lifting(problem);
  // The readings, their last three changes, the action's last three, and the action.
  const Vector state{{1, 2, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 3}};
  const Vector action{{2.5}};
  const Vector readings{{1.5, 1}};
  const Vector expected{{1.5, 1, 0.5, -1, 0.1, 0.2, 0.3, 0.4, -0.5, 0.7, 0.8, 2.5}};
  ASSERT_EQ(lifting.planned().states(), state.size());

  Vector next(state.size());
  lifting.Inputs(state, action);
  lifting.Finish(readings, next);
  EXPECT_LT((next - expected).norm(), 1e-12);
  Vector point(state.size() + 1);
  point << state, action;
  next = lifting.known().lazyProduct(point) + lifting.input().lazyProduct(readings);
  EXPECT_LT((next - expected).norm(), 1e-12);
}

TEST(LiftedModel, HasTheSlopesThatFiniteDifferencesGive) {
  const Problem problem = TwoReadings();
  Lifting lifting(problem);
  lifting.Retime(2);
  LiftedModel model(lifting);
  const Index size = lifting.planned().states();
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  Vector state = Vector::Zero(size);
  Vector next = state;
  for (int step = 0; step < 200; ++step) {
    const Vector action{{normal(random)}};
    const Vector readings{
        {0.7 * state(0) + std::sin(state(11)), 0.5 * state(1) + std::tanh(state(2)) + action(0)}};
    lifting.Inputs(state, action);
    lifting.Finish(readings, next);
    ASSERT_EQ(model.Learn(state, action, next), Lesson::kLearned);
    state = next;
  }

  LocalModel local(size, 1, model.noise_terms(), 0);
  local.point << state, 0.3;
  model.Linearise(local);
  const auto step = [&](const Vector& point) {
    model.Step(point.head(size), point.tail(1), next);
    return next;
  };
  EXPECT_LT((step(local.point) - local.mean).norm(), 1e-9);
  for (Index k = 0; k <= size; ++k) {
    const Vector nudge = 1e-4 * Vector::Unit(size + 1, k);
    const Vector slope = (step(local.point + nudge) - step(local.point - nudge)) / 2e-4;
    EXPECT_LT((slope - local.jacobian.col(k)).norm(), 1e-4) << k;
  }
}

}  // namespace
}  // namespace wary
