// The probabilistic DHP controller of one plant. Everything here is in the user's own units, and
// matrices are row-major. This header is all that an embedding program needs.

#ifndef WARY_CORE_CONTROLLER_H_
#define WARY_CORE_CONTROLLER_H_

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/archive.h"
#include "core/config.h"
#include "core/record.h"
#include "core/types.h"

namespace wary {

// When a controller takes the space for a model with memory, which is most of its size. Its answers
// are the same either way.
enum class Allocation : std::uint8_t {
  kUpFront,   // So that no step allocates.
  kOnDemand,  // Only while such a model is being tried or used, as suits many controllers at once.
};

// Not thread-safe. The same config and calls give the same answers bit for bit. A call that fails
// is INVALID_ARGUMENT, names the field, the value and the rule, and changes nothing.
class Controller {
 public:
  static absl::StatusOr<std::unique_ptr<Controller>> Create(
      Config config, Allocation allocation = Allocation::kUpFront);
  // From the config() and the MakeRecord() of a controller of this build or an earlier one. It
  // carries on with the same policy, though not bit for bit. DATA_LOSS if they do not fit together.
  static absl::StatusOr<std::unique_ptr<Controller>> Rebuild(
      Config config, Record record, Allocation allocation = Allocation::kUpFront);
  virtual ~Controller() = default;

  // Resolved, and current: it follows Update() and setpoints.
  virtual const Config& config() const = 0;

  // Learns from the state and chooses the next action. Work is bounded, and nothing is allocated
  // unless the call fails or Allocation says so.
  virtual absl::Status Step(const Observation& observation) = 0;
  // The answer of the latest Step() that succeeded.
  virtual const Answer& answer() const = 0;

  // For a step that is being taken again from a journal: says which action answered it at the time.
  // It must be finite and of the right size, or empty if that is not known.
  virtual void Amend(std::span<const double> action) = 0;

  // Does the learning that Step() left for later. Call it once the action is on its way, to keep
  // that work out of the next Step(). Results are the same if it is never called.
  virtual void CatchUp() = 0;

  // While false, no model with memory is started as a rival, so the one in charge stays. For an
  // owner that is short of space. True at first, and not saved.
  virtual void AllowGrowth(bool allowed) = 0;

  // What Step() would answer at the state without probing, were that the next reading. A given
  // action replaces the policy's in the prediction only. Changes nothing that a later call can see.
  // Without a `disturbance`, the last values hold.
  virtual absl::StatusOr<Answer> Evaluate(std::span<const double> state,
                                          std::span<const double> action,
                                          std::span<const double> disturbance) = 0;
  absl::StatusOr<Answer> Evaluate(std::span<const double> state, std::span<const double> action) {
    return Evaluate(state, action, {});
  }

  // What the next `steps` readings will be. `actions` has a row for each step, of which the first
  // replaces the last answer's action and the last holds. If it is empty, the policy acts without
  // probing. FAILED_PRECONDITION before the first reading. Changes nothing that a later call can
  // see. Row 0 of the preview is the step that was last answered.
  virtual absl::StatusOr<Forecast> MakeForecast(int steps, std::span<const double> actions,
                                                const Preview& preview) = 0;
  absl::StatusOr<Forecast> MakeForecast(int steps, std::span<const double> actions) {
    return MakeForecast(steps, actions, {});
  }

  virtual absl::Status Update(const Revision& revision) = 0;

  // Learns from the next row of a log, in any mode, and returns whether it completed a step. The
  // setpoint and the commands sent to the plant stay as they are, and the next Step() follows a
  // gap. End each log with Converge(), before any other call.
  virtual absl::StatusOr<bool> LearnRow(const LogRow& row) = 0;

  // Refits and rehearses on the steps already learned until the policy stops moving, as after a
  // log. Work is bounded, but is that of hundreds of steps.
  virtual void Converge() = 0;

  virtual Report MakeReport() = 0;

  virtual Record MakeRecord() = 0;

  // Saves everything but config(), or restores it into a controller created from the saved config,
  // which then continues bit for bit. Only the build that saved it can do so.
  virtual void Transfer(Archive& archive) = 0;
};

}  // namespace wary

#endif  // WARY_CORE_CONTROLLER_H_
