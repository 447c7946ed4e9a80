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

  // Takes a step as `prediction` foresaw it. If the plant seems to have changed, returns about how
  // many steps ago, and Resolve() must follow.
  std::optional<std::int64_t> Watch(const Transition& step, const Vector& action,
                                    const Prediction& prediction, bool frozen);
  // Says whether the alarm stands.
  void Resolve(bool changed, bool frozen);

  void CountOutlier() { ++outliers_; }
  void CountUndone(std::int64_t updates) { undone_updates_ += updates; }

  // The recent share of the predicted variance that is the model's ignorance.
  double ignorance() const { return ignorance_; }
  bool plant_changed() const { return changed_for_ > 0; }
  const Calibration& calibration() const { return calibration_; }

  void Fill(Report& report) const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // The steps before a model's errors say anything of change.
  std::int64_t Youth() const;

  const Problem& problem_;
  Calibration calibration_;
  ChangeDetector change_detector_;

  double ignorance_ = 1;
  std::int64_t wait_;  // Steps until the watch for a change begins.
  std::int64_t changed_for_ = 0;
  std::int64_t outliers_ = 0;
  std::int64_t plant_changes_ = 0;
  std::int64_t undone_updates_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_MONITOR_H_
