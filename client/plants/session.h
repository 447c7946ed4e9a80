// What a simulation needs of a controller, wherever it runs.

#ifndef WARY_CLIENT_PLANTS_SESSION_H_
#define WARY_CLIENT_PLANTS_SESSION_H_

#include <vector>

#include "absl/status/statusor.h"
#include "client/plants/rollout.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary::plants {

// Each call means what Controller's does. Only what a simulation scores need be filled in: an
// answer's action, prediction, spreads and condition, and a report's model, gain and counts of
// outliers and changes.
class Session {
 public:
  virtual ~Session() = default;
  virtual absl::Status Step(const Observation& observation) = 0;
  virtual const Answer& answer() const = 0;
  // `actions` is empty, or has one for each state.
  virtual absl::StatusOr<std::vector<Answer>> Evaluate(const std::vector<Vector>& states,
                                                       const std::vector<Vector>& actions) = 0;
  virtual absl::StatusOr<Report> MakeReport() = 0;
};

// The session's actions without probing or learning.
inline ControlLaw FrozenPolicy(Session& session) {
  return [&session](std::vector<Vector> points) -> absl::StatusOr<std::vector<Vector>> {
    const absl::StatusOr<std::vector<Answer>> answers = session.Evaluate(points, {});
    if (!answers.ok()) return answers.status();
    for (std::size_t i = 0; i < points.size(); ++i) points[i] = ToVector((*answers)[i].action);
    return points;
  };
}

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_SESSION_H_
