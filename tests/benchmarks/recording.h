// A whole run of a plant, kept so that it can be scored.

#ifndef WARY_TESTS_BENCHMARKS_RECORDING_H_
#define WARY_TESTS_BENCHMARKS_RECORDING_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plants/plant.h"
#include "client/plants/session.h"
#include "client/plants/simulation.h"

namespace wary::bench {

// A column for each step. Once the plant has run away, the rest of each matrix is infinite.
struct Recording {
  Eigen::ArrayXXd error;       // The true output minus the setpoint, before the step,
  Eigen::ArrayXXd next_error;  // and after it.
  Eigen::ArrayXXd action;
  // Under a session, 1 or 0 for each step: whether it was nominal, and whether it had a data fault
  // or a condition that would call an operator.
  Eigen::ArrayXd nominal, alarm;
};

// The same seed gives each controller the same noise.
using Driver = std::function<Vector(const Simulation&)>;
Recording Play(const Plant& plant, std::uint64_t seed, const Driver& driver);
Recording PlayBaseline(const Plant& plant, std::uint64_t seed);
// A reading that the session refuses as absurd counts as a runaway. Any other failure is returned.
absl::StatusOr<Recording> Play(const Plant& plant, std::uint64_t seed, plants::Session& session);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_RECORDING_H_
