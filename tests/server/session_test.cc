// A session's rules on sequence numbers.

#include "server/sessions/session.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

TEST(Sequence, CannotBeUsedUpByAJump) {
  const auto session = Session::Create(TestConfig()).value();
  const auto step = [&](std::uint64_t sequence) {
    v1::StepRequest request = TestPlant("").request();
    request.set_sequence(sequence);
    return session->Step(request);
  };
  constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
  EXPECT_THAT(step(kLast), Fails(Code::kInvalidArgument, "2^63"));
  EXPECT_THAT(step(1), IsOk());
  EXPECT_THAT(step(kLast / 2 + 1), IsOk());
  EXPECT_THAT(step(kLast), Fails(Code::kInvalidArgument, "2^63"));
  EXPECT_THAT(step(kLast / 2 + 1000), IsOk()) << "A loop can always go on from a stray step.";
}

}  // namespace
}  // namespace wary
