// Turns readings into the state to act on. A reading that is missing, a spike or a stuck sensor's
// is replaced by its prediction, and nothing is learned from it.

#ifndef WARY_CORE_ESTIMATE_ESTIMATOR_H_
#define WARY_CORE_ESTIMATE_ESTIMATOR_H_

#include <cstdint>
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

  // Where the plant lags, a step's wait costs little, so every outlier waits to be borne out.
  void set_patient(bool patient) { patient_ = patient; }

  // Each takes a reading, whose values are ignored where `missing` lists them.

  // The reading does not follow from the last by a known action.
  void Restart(const Vector& reading, std::span<const std::int32_t> missing = {});
  // The same after lost steps, the first of which `prediction` was for.
  void Resume(const Prediction& prediction, const Vector& reading,
              std::span<const std::int32_t> missing);
  // The reading followed the last one under `action`, as `prediction` foresaw it.
  DataFault Observe(const Vector& action, const Prediction& prediction, const Vector& reading,
                    std::span<const std::int32_t> missing, Predictor& predictor);

  // The step that the latest reading ended, if both its ends were read and can be trusted.
  const Transition* transition() const { return trusted_ ? &step_ : nullptr; }
  // That step could not be learned, so its reading is no ground to judge the next by.
  void Disown() { outlier_ = distrusted_ = false; }
  // The largest squared error of the latest reading, in predicted variances.
  double surprise() const { return surprise_; }

  // The reading, with what is missing or stuck estimated.
  const Vector& reading() const { return reading_; }
  // The variance that each estimate has gathered since its state was last read.
  const Eigen::ArrayXd& unsure() const { return unsure_; }
  bool whole() const { return (unseen_ == 0).all(); }
  // The state to act on: reading(), unless it is an outlier and those have mostly been spikes.
  const Vector& state() const { return distrusted_ ? cleaned_ : reading_; }
  bool distrusted() const { return distrusted_; }
  // The state before, as the latest reading shows it to have been, and whether that was a spike.
  const Vector& previous() const { return previous_; }
  bool previous_was_false() const { return previous_was_false_; }

  // The error of each reading that is back after being missing; 0 for the others.
  const Vector& late_error() const { return late_error_; }
  // For one that is back after long: the part of that which built up meanwhile, and so
  // says where the plant is but not how it moves.
  const Vector& drift() const { return drift_; }

  bool Stuck(Index state) const { return stuck_sensor_.stuck()(state); }
  // Whether a state that costs something may be stuck, though it is still believed.
  bool Suspect(Index state) const {
    return problem_.cost.Weighs(state) && !Stuck(state) && stuck_sensor_.Suspect(state);
  }
  // Whether a state has gone unread for too long to be estimated.
  bool Lost(Index state) const;
  bool sensor_fault() const;
  // No reading can be believed, nor any estimate.
  bool blind() const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  bool ExpectsSpikes() const { return patient_ || spike_lead_ > 0; }
  // Sets absent_.
  void Mark(std::span<const std::int32_t> missing);
  // Sets seen_ to the reading with what is absent predicted, and fills step_. Returns the largest
  // squared error.
  double Compare(const Vector& reading, const Prediction& prediction, double slack);
  // Takes seen_ as the reading.
  void Accept(const Prediction& prediction, bool outlier);
  bool LastWasSpike(const Vector& action, const Vector& reading, double surprise,
                    Predictor& predictor);

  const Problem& problem_;
  StuckSensor stuck_sensor_;
  Vector reading_;
  Vector cleaned_;  // The reading, with each outlier replaced by its prediction.
  bool outlier_ = false;
  bool distrusted_ = false;
  // Per state: the steps since it was read, and the variance that its estimate has gathered.
  Eigen::ArrayXd unseen_, unsure_;
  double spike_lead_ = 0;  // Recent outliers that were spikes, less those that were real.

  bool patient_ = false;
  bool trusted_ = false;
  bool previous_was_false_ = false;
  double surprise_ = 0;
  Mask absent_;
  Vector previous_, seen_, late_error_, drift_;
  Transition step_;
  Prediction alternative_;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_ESTIMATOR_H_
