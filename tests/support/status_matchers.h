// Matchers for absl::Status and absl::StatusOr, and a wait for what happens in the background.

#ifndef WARY_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define WARY_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <gmock/gmock.h>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"

namespace wary {

using Code = absl::StatusCode;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg).ToString();
  return StatusOf(arg).ok();
}

MATCHER_P2(Fails, code, words, "") {
  *result_listener << StatusOf(arg).ToString();
  return StatusOf(arg).code() == code && absl::StrContains(StatusOf(arg).message(), words);
}

template <typename Condition>
bool Eventually(Condition holds) {
  for (const absl::Time deadline = absl::Now() + absl::Seconds(60); absl::Now() < deadline;) {
    if (holds()) return true;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return false;
}

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_STATUS_MATCHERS_H_
