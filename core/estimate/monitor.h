// Watches the errors of the model's predictions. It calibrates the interval, gauges how much is
// left to learn, and notices a changed plant.

#ifndef WARY_CORE_ESTIMATE_MONITOR_H_
#define WARY_CORE_ESTIMATE_MONITOR_H_

#include <cstdint>
#include <optional>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/estimate/calibration.h"
#include "core/estimate/change_detector.h"
#include "core/estimate/estimator.h"
#include "core/problem/problem.h"
#include "core/record.h"
#include "core/types.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Monitor {
 public:
  explicit Monitor(const Problem& problem);

  // Takes a step as `prediction` foresaw it.
  void Score(const Transition& step, const Prediction& prediction, bool frozen);
  // Takes the same step of a model without memory. Returns about how many steps ago the plant
  // changed, if it seems to have, and then Resolve() must follow. If the model `takes_loads`,
  // errors that are only an offset are a load and no change.
  std::optional<std::int64_t> Watch(const Transition& step, const Vector& action, bool takes_loads);
  // What to add to that model's load after Watch(), if anything.
  const Vector* load_change() const { return load_steps_ > 0 ? &load_change_ : nullptr; }
  // About how many steps ago that load came, if it has only now been found.
  std::optional<std::int64_t> new_load() const {
    return load_steps_ == 1 ? std::optional(load_age_) : std::nullopt;
  }
  // Says whether an alarm stands.
  void Resolve(bool changed, bool frozen);
  // Another model answers from now on.
  void Restart();

  void CountOutlier() { ++outliers_; }
  void CountUndone(std::int64_t updates) { undone_updates_ += updates; }

  // The recent share of the predicted variance that is the model's ignorance.
  double ignorance() const { return ignorance_; }
  bool plant_changed() const { return changed_for_ > 0; }
  // Whether the plant has long been both off its setpoint and unlike its model.
  bool poor_control() const;
  const Calibration& calibration() const { return calibration_; }

  void Fill(Report& report) const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // The steps before a model's errors say anything of change.
  std::int64_t Youth() const;
  bool IsLoad(const Alarm& alarm);
  void Whiten(const Vector& errors);  // Sets whitened_.

  const Problem& problem_;
  Calibration calibration_;
  ChangeDetector change_detector_;

  double ignorance_ = 1;
  std::int64_t wait_;  // Steps until the watch for a change begins.
  std::int64_t changed_for_ = 0;
  double misses_ = 0;            // The recent share of steps that were far off both.
  Vector load_;                  // The latest that was found.
  std::int64_t load_steps_ = 0;  // Since then, until it is well measured. Otherwise 0.
  std::int64_t outliers_ = 0;
  std::int64_t plant_changes_ = 0;
  std::int64_t undone_updates_ = 0;

  Vector load_change_;
  Vector last_errors_, persistence_;  // The second is the mean product of their signs.
  Vector whitened_;
  std::int64_t load_age_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_MONITOR_H_
