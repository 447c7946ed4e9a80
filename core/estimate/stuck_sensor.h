// Notices a reading that repeats itself exactly for longer than its own habit explains. A state
// that never varies, or a coarse sensor at rest, repeats often and is not stuck.

#ifndef WARY_CORE_ESTIMATE_STUCK_SENSOR_H_
#define WARY_CORE_ESTIMATE_STUCK_SENSOR_H_

#include <algorithm>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/cost.h"

namespace wary {

class StuckSensor {
 public:
  explicit StuckSensor(Index states)
      : repeats_(Vector::Constant(states, 0.5)),
        readings_(Vector::Ones(states)),
        run_(Vector::Zero(states)),
        chance_(Vector::Ones(states)) {}

  // Returns whether any sensor is stuck. A state that stays put for long while others move is taken
  // to be truly constant, so that learning goes on: soon, if its weight is 0.
  bool Observe(const Vector& previous, const Vector& reading, const Cost& cost) {
    const bool others_move = reading != previous;
    bool stuck = false;
    for (Index i = 0; i < reading.size(); ++i) {
      const bool repeated = reading(i) == previous(i);
      const double habit = repeats_(i) / readings_(i);
      chance_(i) = repeated ? std::max(chance_(i) * habit, 1e-100) : 1;
      run_(i) = repeated ? run_(i) + 1 : 0;
      // The start of every run counts toward the habit, so a coarse sensor soon stops alarming.
      const bool accepted =
          others_move && run_(i) > (cost.Weighs(i) ? kLongestStuck : kLongestCostless);
      const bool unlikely = chance_(i) < kUnlikely && !accepted;
      stuck = stuck || unlikely;
      if (unlikely && run_(i) > kCountedRepeats) continue;
      repeats_(i) = std::max(kKeep * repeats_(i), 1e-6) + (repeated ? 1 : 0);
      readings_(i) = kKeep * readings_(i) + 1;
    }
    return stuck;
  }

  void Transfer(Archive& archive) {
    archive.Array("repeats", repeats_);
    archive.Array("readings", readings_);
    archive.Array("run", run_);
    archive.Array("chance", chance_);
  }

 private:
  static constexpr double kUnlikely = 1e-4;
  static constexpr double kCountedRepeats = 5;
  static constexpr double kLongestStuck = 500;
  static constexpr double kLongestCostless = 20;
  static constexpr double kKeep = 0.998;

  Vector repeats_, readings_;
  Vector run_, chance_;  // The present run of repeats, and how likely it was.
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_STUCK_SENSOR_H_
