// Stands between the readings and the learner. It compares each reading with its prediction, keeps
// spikes and stuck sensors out of the model, calibrates the interval, and notices a changed plant.

#ifndef WARY_CORE_ESTIMATE_MONITOR_H_
#define WARY_CORE_ESTIMATE_MONITOR_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/estimate/calibration.h"
#include "core/estimate/change_detector.h"
#include "core/controller.h"
#include "core/model/learner.h"
#include "core/problem/problem.h"
#include "core/estimate/stuck_sensor.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Monitor {
 public:
  explicit Monitor(const Problem& problem);

  // Takes a reading that does not follow from the last by a known action.
  void Restart(const Vector& reading);

  // As Restart(), after lost steps. `prediction` was for the first of them.
  void Resume(const Prediction& prediction, const Vector& reading);

  // Takes the reading that followed the last one under `action`, as `prediction` foresaw it.
  // Teaches the learner unless `frozen`.
  DataFault Observe(const Vector& action, const Prediction& prediction, const Vector& reading,
                    bool frozen, Learner& learner);

  // The state to act on: the reading, unless it is an outlier and those have mostly been spikes.
  const Vector& state() const { return distrusted_ ? cleaned_ : reading_; }
  const Vector& reading() const { return reading_; }
  bool distrusted() const { return distrusted_; }

  // The recent share of the predicted variance that is the model's ignorance.
  double ignorance() const { return ignorance_; }
  bool plant_changed() const { return changed_for_ > 0; }
  const Calibration& calibration() const { return calibration_; }

  // Counts the refits that the learner has undone. Call before Fill() and Transfer().
  void CollectUndone(Learner& learner) { undone_updates_ += learner.TakeUndone(); }

  void Fill(Report& report) const;

  void Transfer(Archive& archive);

 private:
  // Sets errors_, deviations_ and next_, and returns the largest squared error.
  double Compare(const Vector& reading, const Prediction& prediction, double slack);
  // Counts the outlier in reading_, and sets cleaned_.
  void Clean(const Prediction& prediction);
  bool LastWasSpike(const Vector& action, const Vector& reading, double surprise, Learner& learner);
  void Watch(const Vector& action, const Prediction& prediction, bool frozen, Learner& learner);

  const Problem& problem_;
  Calibration calibration_;
  ChangeDetector change_detector_;
  StuckSensor stuck_sensor_;

  Vector reading_;
  Vector cleaned_;  // The reading, with each outlier replaced by its prediction.
  bool outlier_ = false;
  bool distrusted_ = false;
  bool stuck_ = false;
  double spike_lead_ = 0;  // Recent outliers that were spikes, less those that were real.
  double ignorance_ = 1;
  std::int64_t age_ = 0;  // Steps watched since the start or the last change.
  std::int64_t changed_for_ = 0;
  std::int64_t outliers_ = 0;
  std::int64_t plant_changes_ = 0;
  std::int64_t undone_updates_ = 0;

  Prediction alternative_;
  Vector errors_, deviations_, next_;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_MONITOR_H_
