// A session's rules on sequence numbers, and what it makes of a gap.

#include "server/sessions/session.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <limits>
#include <random>

#include "proto/convert.h"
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
  EXPECT_THAT(step(kLast), Fails(Code::kOutOfRange, "2^63"));
  EXPECT_THAT(step(1), IsOk());
  EXPECT_THAT(step(kLast / 2 + 1), IsOk());
  EXPECT_THAT(step(kLast), Fails(Code::kOutOfRange, "2^63"));
  EXPECT_THAT(step(kLast / 2 + 1000), IsOk()) << "A loop can always go on from a stray step.";
}

// A tank that all but integrates its dose, eight steps late. It is taught at a level of 0, and then
// asked for 20. The server crashes `lost` steps later, and has stored none of them.
class CrashWhileDosing : public ::testing::TestWithParam<int> {
 protected:
  static constexpr int kDelay = 8;

  CrashWhileDosing() {
    v1::SessionConfig config;
    config.add_states()->set_scale(1);
    v1::Signal& dose = *config.add_actions();
    dose.set_min(-5);
    dose.set_max(5);
    dose.set_scale(1);
    config.set_delay_steps(kDelay);
    session_ = Session::Create(config).value();
    Run(600);
    const v1::Snapshot stored = session_->Save();
    request_.add_setpoint(20);
    Run(GetParam());
    session_ = Session::Restore(stored).value();
    request_.add_applied_action(pipe_.back());
  }

  // Returns the highest level.
  double Run(int steps) {
    double peak = level_;
    for (int step = 0; step < steps; ++step) {
      request_.set_sequence(request_.sequence() + 1);
      Assign({&level_, 1}, request_.mutable_state());
      EXPECT_THAT(session_->Step(request_), IsOk());
      request_.clear_applied_action();
      request_.clear_pending_actions();
      pipe_.push_back(Parsed(session_->reply()).action(0));
      level_ = 0.999 * level_ + pipe_.front() + noise_(random_);
      pipe_.pop_front();
      peak = std::max(peak, level_);
    }
    return peak;
  }

  std::unique_ptr<Session> session_;
  v1::StepRequest request_;
  double level_ = 0;
  std::deque<double> pipe_ = std::deque<double>(kDelay);
  std::mt19937_64 random_{1};
  std::normal_distribution<double> noise_{0, 0.02};
};
INSTANTIATE_TEST_SUITE_P(Lost, CrashWhileDosing, ::testing::Values(2, 4, 7, 10));

TEST_P(CrashWhileDosing, GivesNoDoseTwiceIfToldWhatIsInFlight) {
  request_.mutable_pending_actions()->Assign(pipe_.begin(), pipe_.end());
  EXPECT_LT(Run(16 - GetParam()), 21);
  EXPECT_NEAR(level_, 20, 1) << "As soon as without the crash.";
  EXPECT_LT(Run(50), 21);
}

TEST_P(CrashWhileDosing, GivesNoDoseTwiceIfNotTold) {
  EXPECT_LT(Run(40), 22);
  EXPECT_NEAR(level_, 20, 1);
}

TEST(PendingActions, AreRefusedUnlessTheyFitTheDelay) {
  v1::SessionConfig config = TestConfig();
  config.set_delay_steps(1);
  const auto session = Session::Create(config).value();
  v1::StepRequest request = TestPlant("").request();
  request.add_pending_actions(NAN);
  EXPECT_THAT(session->Step(request), Fails(Code::kInvalidArgument, "pending_actions[0]"));
  request.set_pending_actions(0, 1.5);
  request.add_pending_actions(1.5);
  EXPECT_THAT(session->Step(request), Fails(Code::kInvalidArgument, "at most 1 whole rows"));
  request.mutable_pending_actions()->RemoveLast();
  ASSERT_THAT(session->Step(request), IsOk());
  EXPECT_NEAR(Parsed(session->reply()).action(0), 1.5, kTestRate);
}

}  // namespace
}  // namespace wary
