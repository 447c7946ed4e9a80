// The fixed mix of plants on which wary-ablate scores a setting. A lower figure is better.

#ifndef WARY_TESTS_BENCHMARKS_ABLATION_CASES_H_
#define WARY_TESTS_BENCHMARKS_ABLATION_CASES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "client/plants/plant.h"
#include "tests/benchmarks/backend.h"

namespace wary::bench {

struct Measure {
  std::string unit;
  double origin = 0;  // Changes are relative to the figure's excess over this.
  double cap = 0;     // What a failed run counts as.
  std::function<double(Backend&, const Plant&, std::uint64_t seed)> run;
};

struct AblationCase {
  std::string family;
  std::string plant;  // Of the catalogue. "random" has each size up to 4×2 in turn.
  int seeds = 0;
  Measure measure;
  bool ranges = false;  // Gives the states ranges.

  std::string Label() const;
  double Run(Backend& backend, std::uint64_t seed) const;
};

std::vector<AblationCase> AblationCases();

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_ABLATION_CASES_H_
