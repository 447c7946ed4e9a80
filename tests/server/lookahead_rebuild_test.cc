// A session with disturbances and limits, as another build would open it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/sessions/session.h"
#include "tests/server/other_build.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tank.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

TEST(LookaheadRebuildTest, WithoutItsCacheASessionKeepsItsDisturbancesAndItsLimit) {
  const auto original = Session::Create(ToProto(Tank::MakeConfig())).value();
  Tank tank("s");
  // The next reading of the inflow is missing, so the record must have the last.
  for (int k = 0; k < 353; ++k) {
    ASSERT_THAT(original->Step(tank.Request()), IsOk());
    tank.Apply(View(Parsed(original->reply()).action()));
  }
  const auto rebuilt = Session::Restore(WithoutCache(original->Save())).value();
  ASSERT_TRUE(rebuilt->rebuilt());
  const v1::Session before = original->Describe("s");
  const v1::Session after = rebuilt->Describe("s");
  EXPECT_EQ(after.config().SerializeAsString(), before.config().SerializeAsString());
  EXPECT_THAT(after.report().disturbance(),
              Pointwise(DoubleNear(1e-9), before.report().disturbance()));
  ASSERT_EQ(after.report().disturbance_responses_size(), 2);
  EXPECT_NEAR(after.report().disturbance_responses(0).gain(), Tank::kInflowGain, 0.2);

  int crossings = 0;
  for (int k = 0; k < 300; ++k) {
    const v1::StepRequest request = tank.Request();
    ASSERT_THAT(rebuilt->Step(request), IsOk());
    const v1::StepResponse reply = Parsed(rebuilt->reply());
    if (k == 0) {
      ASSERT_THAT(original->Step(request), IsOk());
      EXPECT_THAT(reply.action(), Pointwise(DoubleNear(0.05), Parsed(original->reply()).action()));
    }
    crossings += request.state(0) > Tank::kLimit ? 1 : 0;
    tank.Apply(View(reply.action()));
  }
  EXPECT_LE(crossings, 9);  // Three times the risk.
}

}  // namespace
}  // namespace wary
