// What a simulation needs of a controller, wherever it runs.

#ifndef WARY_CLIENT_PLANTS_SESSION_H_
#define WARY_CLIENT_PLANTS_SESSION_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plants/simulation.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary::plants {

// Each call means what Controller's does. Only what a simulation scores need be filled in: an
// answer's action, prediction, spreads, condition and fault, and a report's condition, advice,
// kinds, model, gain, memory, responses and counts of outliers and changes.
class Session {
 public:
  virtual ~Session() = default;
  virtual absl::Status Step(const Observation& observation) = 0;
  virtual const Answer& answer() const = 0;
  // `actions` is empty, or has one for each state.
  virtual absl::StatusOr<std::vector<Answer>> Evaluate(const std::vector<Vector>& states,
                                                       const std::vector<Vector>& actions) = 0;
  virtual absl::StatusOr<Report> MakeReport() = 0;
  virtual absl::Status SetMode(Mode mode) = 0;
  // A copy that goes its own way, and is gone with the result.
  virtual absl::StatusOr<std::unique_ptr<Session>> Clone() = 0;

  // Steps on what the simulation shows now, after taking control if the plant is handed over.
  absl::Status Follow(const Simulation& simulation) {
    const absl::Status status =
        simulation.handing_over() ? SetMode(Mode::kControl) : absl::Status();
    return status.ok() ? Step(simulation.Observe()) : status;
  }
};

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_SESSION_H_
