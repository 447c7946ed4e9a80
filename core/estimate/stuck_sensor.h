// Notices a reading that repeats itself exactly when it should not. A noisy sensor should not
// repeat for long. A quiet one, such as an encoder, may do so for ever, unless the reading leapt to
// its value or the actions have since gone far without an answer.

#ifndef WARY_CORE_ESTIMATE_STUCK_SENSOR_H_
#define WARY_CORE_ESTIMATE_STUCK_SENSOR_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

using Mask = Eigen::ArrayX<bool>;

// Keeps a reference to the Problem. Allocates only on construction.
class StuckSensor {
 public:
  explicit StuckSensor(const Problem& problem);

  const Mask& stuck() const { return stuck_; }
  // Whether a noisy reading has repeated itself for longer than chance allows. It may still be a
  // coarse sensor at rest, so it is believed for a while yet.
  bool Suspect(Index i) const;
  // Those that are stuck, and that this reading repeats.
  auto Repeated(const Vector& reading) const { return stuck_ && reading.array() == last_.array(); }

  // Takes the reading that followed `action`. `leaps` is how far the reading before was from its
  // prediction, where it was an outlier, and else 0.
  void Observe(const Vector& reading, const Mask& missing, const Vector& action,
               const Vector& leaps);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  bool Noisy(Index i) const;
  bool ShouldHaveMoved(Index i, const Vector& action, double leap) const;
  void LearnHabits(Index i, double change);

  const Problem& problem_;
  Vector last_, last_change_;
  Vector run_, longest_;  // Of repeats: the present run, and the longest of late that ended.
  Matrix run_action_;     // Column i: the action when that run began.
  // Fading counts: of readings, of those that changed, and of those that turned back.
  Vector readings_, changes_, reversals_;
  Mask stuck_;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_STUCK_SENSOR_H_
