// Compares two sets of runs that had the same plants and the same noise.

#ifndef WARY_TESTS_BENCHMARKS_PAIRED_H_
#define WARY_TESTS_BENCHMARKS_PAIRED_H_

#include <vector>

namespace wary::bench {

struct Change {
  double mean = 0;
  double standard_error = 0;
};

// The mean over the runs of log((after − origin) / (before − origin)), where a figure above `cap`,
// or a failed one, counts as `cap`. Needs two runs or more, each above the origin.
Change PairedChange(const std::vector<double>& before, const std::vector<double>& after,
                    double origin, double cap);

// The mean of independent changes.
Change Pooled(const std::vector<Change>& changes);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_PAIRED_H_
