#include "server/sessions/alarm_log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

namespace wary {
namespace {

TEST(AlarmLogTest, AConditionThatComesAndGoesIsOneAlarm) {
  AlarmLog alarms;
  const auto flush = [&](int second, v1::Condition present) {
    ::testing::internal::CaptureStderr();
    alarms.Flush("oven", present, Clock::time_point(std::chrono::seconds(second)));
    return ::testing::internal::GetCapturedStderr();
  };
  alarms.Note(v1::CONDITION_SATURATED);
  EXPECT_EQ(flush(0, v1::CONDITION_SATURATED), "");
  alarms.Note(v1::CONDITION_POOR_CONTROL);
  EXPECT_THAT(
      flush(1, v1::CONDITION_NOMINAL),
      ::testing::EndsWith(
          "level=warning event=alarm_raised session=\"oven\" condition=\"poor_control\"\n"));
  EXPECT_EQ(flush(9, v1::CONDITION_NOMINAL), "");
  EXPECT_EQ(flush(30, v1::CONDITION_POOR_CONTROL), "");
  EXPECT_EQ(flush(39, v1::CONDITION_NOMINAL), "");
  EXPECT_THAT(flush(40, v1::CONDITION_NOMINAL), ::testing::HasSubstr("event=alarm_cleared"));
  EXPECT_EQ(flush(60, v1::CONDITION_NOMINAL), "");
}

TEST(AlarmLogTest, ALimitAtRiskForOneStepIsLogged) {
  AlarmLog alarms;
  alarms.Note(v1::CONDITION_LIMIT_AT_RISK);
  ::testing::internal::CaptureStderr();
  alarms.Flush("oven", v1::CONDITION_NOMINAL, Clock::now());
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::HasSubstr("alarm_raised session=\"oven\" condition=\"limit_at_risk\""));
}

}  // namespace
}  // namespace wary
