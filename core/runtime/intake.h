// The way in for a reading, live or from a log: estimate, learn, then watch for a change.

#ifndef WARY_CORE_RUNTIME_INTAKE_H_
#define WARY_CORE_RUNTIME_INTAKE_H_

#include "core/estimate/estimator.h"
#include "core/estimate/monitor.h"
#include "core/runtime/learner.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Intake {
 public:
  explicit Intake(const Problem& problem) : estimator_(problem), monitor_(problem) {}

  Estimator& estimator() { return estimator_; }
  Monitor& monitor() { return monitor_; }

  // As the Estimator's calls. Observe() also teaches the learner, unless `frozen`.
  void Resume(const Prediction& prediction, const Vector& reading);
  DataFault Observe(const Vector& action, const Prediction& prediction, const Vector& reading,
                    bool frozen, Learner& learner);

  // Save() follows the actuator's.
  void Save(Record& record) const {
    estimator_.Save(record);
    monitor_.Save(record);
  }
  void Load(const Record& record) {
    estimator_.Load(record);
    monitor_.Load(record);
  }
  void Transfer(Archive& archive) {
    archive.Part("estimator", estimator_);
    archive.Part("monitor", monitor_);
  }

 private:
  Estimator estimator_;
  Monitor monitor_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_INTAKE_H_
