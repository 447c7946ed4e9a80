// Turns readings into the state to act on. It keeps spikes and stuck sensors from the model and the
// policy, and bridges the delay.

#ifndef WARY_CORE_ESTIMATE_ESTIMATOR_H_
#define WARY_CORE_ESTIMATE_ESTIMATOR_H_

#include <span>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/estimate/stuck_sensor.h"
#include "core/model/model.h"
#include "core/problem/problem.h"
#include "core/record.h"
#include "core/types.h"

namespace wary {

// A step that can be learned from.
struct Transition {
  explicit Transition(Index states)
      : from(states), to(states), errors(states), deviations(states) {}

  Vector from;
  Vector to;          // Continues from `from` without wrapping.
  Vector errors;      // Of the prediction, each divided by its predicted deviation.
  Vector deviations;  // Those deviations.
};

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Estimator {
 public:
  explicit Estimator(const Problem& problem);

  // Takes a reading that does not follow from the last by a known action.
  void Restart(const Vector& reading);
  // The same after lost steps, the first of which `prediction` was for.
  void Resume(const Prediction& prediction, const Vector& reading);
  // Takes the reading that followed the last one under `action`, as `prediction` foresaw it.
  DataFault Observe(const Vector& action, const Prediction& prediction, const Vector& reading,
                    Predictor& predictor);

  // The step that the latest reading ended, if it can be trusted.
  const Transition* transition() const { return trusted_ ? &step_ : nullptr; }

  // The state to act on: the reading, unless it is an outlier and those have mostly been spikes.
  const Vector& state() const { return distrusted_ ? cleaned_ : reading_; }
  const Vector& reading() const { return reading_; }
  bool distrusted() const { return distrusted_; }

  // Where the pending commands, oldest first, will have taken the plant from `state`.
  const Vector& Bridge(const Vector& state, std::span<const Vector> pending,
                       const Vector& disturbance, Predictor& predictor);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // Fills step_, and returns the largest squared error.
  double Compare(const Vector& reading, const Prediction& prediction, double slack);
  // Sets cleaned_.
  void Clean(const Prediction& prediction);
  bool LastWasSpike(const Vector& action, const Vector& reading, double surprise,
                    Predictor& predictor);

  const Problem& problem_;
  StuckSensor stuck_sensor_;
  Vector reading_;
  Vector cleaned_;  // The reading, with each outlier replaced by its prediction.
  bool outlier_ = false;
  bool distrusted_ = false;
  bool stuck_ = false;
  double spike_lead_ = 0;  // Recent outliers that were spikes, less those that were real.

  bool trusted_ = false;
  Transition step_;
  Prediction alternative_;
  Vector ahead_;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_ESTIMATOR_H_
