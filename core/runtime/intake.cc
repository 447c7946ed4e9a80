#include "core/runtime/intake.h"

namespace wary {

void Intake::Resume(const Prediction& prediction, const Vector& reading) {
  estimator_.Resume(prediction, reading);
  if (estimator_.distrusted()) monitor_.CountOutlier();
}

DataFault Intake::Observe(const Vector& action, const Prediction& prediction, const Vector& reading,
                          bool frozen, Learner& learner) {
  DataFault fault = estimator_.Observe(action, prediction, reading, learner);
  if (const Transition* step = estimator_.transition()) {
    if (!frozen && !learner.Learn(step->from, action, step->to)) {
      estimator_.Restart(reading);
      fault = DataFault::kUpdateUndone;
    } else if (const auto since = monitor_.Watch(*step, action, prediction, frozen)) {
      monitor_.Resolve(frozen || learner.Forget(*since), frozen);
    }
  }
  if (fault == DataFault::kOutlier) monitor_.CountOutlier();
  if (fault == DataFault::kUpdateUndone) monitor_.CountUndone(1);
  return fault;
}

}  // namespace wary
