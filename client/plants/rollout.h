// Judges a fixed policy on a plant's true dynamics.

#ifndef WARY_CLIENT_PLANTS_ROLLOUT_H_
#define WARY_CLIENT_PLANTS_ROLLOUT_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plants/plant.h"
#include "client/plants/session.h"
#include "core/algebra.h"

namespace wary {

// One action for each state. A batch is one Evaluate call to a server.
using ControlLaw = std::function<absl::StatusOr<std::vector<Vector>>(const std::vector<Vector>&)>;

struct Episode {
  double cost = 0;             // Infinite if the state overflowed.
  std::vector<Vector> states;  // Fewer than asked for if one was terminal.
};

// The same `count` starts of the plant on every call.
std::vector<Vector> TestStarts(const Plant& plant, int count);

// Plays `steps` steps from each start, in lockstep. Every policy meets the same noise. An episode
// that ends early pays its terminal state's cost for each step that is left.
absl::StatusOr<std::vector<Episode>> RollOut(Plant plant, const ControlLaw& policy,
                                             const std::vector<Vector>& starts, int steps);

// The same for a session's policy, without probing or learning. The session stays as it is: one
// with memory or paths, whose action depends on the episode so far, is played by a frozen clone.
absl::StatusOr<std::vector<Episode>> RollOut(const Plant& plant, plants::Session& session,
                                             const std::vector<Vector>& starts, int steps);

double MeanCost(const std::vector<Episode>& episodes);

}  // namespace wary

#endif  // WARY_CLIENT_PLANTS_ROLLOUT_H_
