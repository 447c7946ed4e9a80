// Varies the core's tuning constants, in a build with WARY_TUNABLE. Any other build has none.

#ifndef WARY_TESTS_BENCHMARKS_SETTINGS_H_
#define WARY_TESTS_BENCHMARKS_SETTINGS_H_

#include <string>

#include "absl/status/status.h"

namespace wary::bench {

// Sets the constants named in "NAME=VALUE,NAME=VALUE", and every other to its default. No
// controller may exist meanwhile. On failure nothing changes.
absl::Status ApplySetting(const std::string& setting);

// A line of NAME=DEFAULT for each constant.
std::string ListConstants();

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_SETTINGS_H_
