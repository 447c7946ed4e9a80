#include "tests/benchmarks/settings.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/tuning.h"

namespace wary::bench {

absl::Status ApplySetting(const std::string& setting) {
  std::vector<Tunable> constants = Tunables();
  for (const absl::string_view item : absl::StrSplit(setting, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(item, absl::MaxSplits('=', 1));
    const auto constant = std::ranges::find(constants, sides.first, &Tunable::name);
    if (constant == constants.end()) {
      return absl::InvalidArgumentError(
          constants.empty() ? "to vary a constant, configure the build with -DWARY_TUNABLE=ON"
                            : "no tuning constant is named " + sides.first);
    }
    if (!absl::SimpleAtod(sides.second, &constant->value)) {
      return absl::InvalidArgumentError(sides.first + " needs a number, as in NAME=VALUE");
    }
  }
  for (const Tunable& constant : constants) constant.set(constant.value);
  return absl::OkStatus();
}

std::string ListConstants() {
  std::string list;
  for (const Tunable& constant : Tunables()) {
    absl::StrAppendFormat(&list, "%s=%g\n", std::string(constant.name), constant.value);
  }
  return list;
}

}  // namespace wary::bench
