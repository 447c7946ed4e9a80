// A wait for what happens in the background, with a deadline that only a hang would miss.

#ifndef WARY_TESTS_SUPPORT_EVENTUALLY_H_
#define WARY_TESTS_SUPPORT_EVENTUALLY_H_

#include "absl/time/clock.h"

namespace wary {

template <typename Condition>
bool Eventually(Condition holds) {
  for (const absl::Time deadline = absl::Now() + absl::Seconds(60); absl::Now() < deadline;) {
    if (holds()) return true;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return false;
}

}  // namespace wary

#endif  // WARY_TESTS_SUPPORT_EVENTUALLY_H_
