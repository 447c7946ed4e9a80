// The exported rule of a session with memory, run beside the session itself.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/exported_policy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

absl::StatusOr<ExportedPolicy> ExportOf(Controller& controller) {
  return Freeze(*Controller::Rebuild(controller.config(), controller.MakeRecord()).value());
}

class MemoryExport : public testing::TestWithParam<std::string> {};

TEST_P(MemoryExport, ActsAsTheFrozenSessionDoes) {
  Loop loop(PlantNamed(GetParam()));
  loop.Run(1500);
  ASSERT_EQ(loop.controller->MakeReport().model_kind, ModelKind::kMemory);
  const absl::StatusOr<ExportedPolicy> policy = ExportOf(*loop.controller);
  ASSERT_EQ(policy.status(), absl::OkStatus());
  Revision frozen;
  frozen.mode = Mode::kFrozen;
  ASSERT_TRUE(loop.controller->Update(frozen).ok());

  const Config& config = loop.controller->config();
  const Index n = std::ssize(config.states);
  const Index m = std::ssize(config.actions);
  const Index size = policy->memory.size;
  Vector filters = Vector::Zero(size);
  Vector reading = ToVector(policy->steady_state);
  Vector last = ToVector(loop.answer().action);
  Vector move = Vector::Zero(m);
  int compared = 0;
  for (int step = 0; step < 2500; ++step) {
    Observation observation = loop.simulation.Observe();
    observation.setpoint = {};
    const Vector now = ToVector({observation.state.begin(), observation.state.end()});
    filters = Unflatten(policy->memory.transition, size, size) * filters +
              Unflatten(policy->memory.from_reading, size, n) * (now - reading) +
              Unflatten(policy->memory.from_action, size, m) * move;
    const Vector rule = ToVector(policy->base_action) +
                        Unflatten(policy->gain, m, n) * (now - ToVector(policy->steady_state)) +
                        Unflatten(policy->memory_gain, m, size) * filters +
                        Unflatten(policy->last_action_gain, m, m) * last;
    const Answer& answer = loop.Ask(observation);
    loop.simulation.Step(answer.action);
    const Vector action = ToVector(answer.action);
    // A load's first steps may be held in doubt, which the rule knows nothing of.
    compared += step >= 2000 && (rule - action).norm() < 1e-4 * config.actions[0].scale.value();
    move = action - last;
    last = action;
    reading = now;
  }
  EXPECT_GE(compared, 450);
}

INSTANTIATE_TEST_SUITE_P(Plants, MemoryExport,
                         testing::Values("loop-balanced-40", "hotend", "column"));

TEST(AnExportDuringTheStepTest, IsRefused) {
  Loop loop(PlantNamed("loop-balanced-40"));
  loop.Run(15);
  ASSERT_EQ(loop.controller->MakeReport().policy_kind, PolicyKind::kStepTest);
  EXPECT_THAT(ExportOf(*loop.controller).status().message(), testing::HasSubstr("step test"));
}

}  // namespace
}  // namespace wary
