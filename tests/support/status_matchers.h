// Matchers for absl::Status and absl::StatusOr.

#ifndef WARY_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define WARY_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <gmock/gmock.h>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "tests/support/eventually.h"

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

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_STATUS_MATCHERS_H_
