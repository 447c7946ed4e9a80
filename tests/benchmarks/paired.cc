#include "tests/benchmarks/paired.h"

#include <algorithm>
#include <cmath>

#include "tests/benchmarks/bench.h"

namespace wary::bench {

Change PairedChange(const std::vector<double>& before, const std::vector<double>& after,
                    double origin, double cap) {
  std::vector<double> changes(std::min(before.size(), after.size()));
  for (std::size_t run = 0; run < changes.size(); ++run) {
    changes[run] =
        std::log((std::fmin(after[run], cap) - origin) / (std::fmin(before[run], cap) - origin));
  }
  const double mean = Mean(changes);
  for (double& change : changes) change = (change - mean) * (change - mean);
  return {mean, std::sqrt(Mean(changes) / static_cast<double>(changes.size() - 1))};
}

Change Pooled(const std::vector<Change>& changes) {
  const auto count = static_cast<double>(changes.size());
  Change pooled;
  for (const Change& change : changes) {
    pooled.mean += change.mean / count;
    pooled.standard_error = std::hypot(pooled.standard_error, change.standard_error / count);
  }
  return pooled;
}

}  // namespace wary::bench
