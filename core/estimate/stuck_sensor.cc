#include "core/estimate/stuck_sensor.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/estimate/tuning.h"

namespace wary {
namespace {

// In scales: a last change this small is how a reading without noise comes to rest.
constexpr double kSettledReading = 1e-6;

}  // namespace

StuckSensor::StuckSensor(const Problem& problem)
    : problem_(problem),
      last_(Vector::Zero(problem.states())),
      last_change_(last_),
      run_(last_),
      longest_(last_),
      run_action_(Matrix::Zero(problem.actions(), problem.states())),
      readings_(last_),
      changes_(last_),
      reversals_(last_),
      stuck_(Mask::Constant(problem.states(), false)) {}

// A few steps' worth of doubt keeps a young sensor from counting as noisy by chance.
bool StuckSensor::Noisy(Index i) const {
  return changes_(i) > readings_(i) / 2 &&
         reversals_(i) > kNoisyShare * (changes_(i) + kLongestCoast);
}

// Repeats come in runs, so each after the first is likelier than their share says.
bool StuckSensor::Suspect(Index i) const {
  return run_(i) > longest_(i) && Noisy(i) &&
         std::pow(1 - changes_(i) / readings_(i), run_(i) / 2) < kUnlikelyRun;
}

bool StuckSensor::ShouldHaveMoved(Index i, const Vector& action, double leap) const {
  const bool noisy = Noisy(i);
  // A state at the end of its range may be against a stop, and one that never moved is constant.
  const bool may_rest =
      last_(i) == problem_.state_min(i) || last_(i) == problem_.state_max(i) || changes_(i) == 0;
  if (run_(i) == 1 && std::abs(leap) > (noisy ? 0 : kUnanswered) && (noisy || !may_rest))
    return true;
  if (noisy) return Suspect(i) && run_(i) > kUnanswered * longest_(i);
  if (may_rest || !problem_.cost.Weighs(i)) return false;
  const auto travel = (action - run_action_.col(i)).array().abs();
  // A quiet reading may lie still through any dead time. But one that has never repeated itself,
  // and was not settling, does not stop dead while an action goes as far as it can.
  if (longest_(i) > 0 || std::abs(last_change_(i)) < kSettledReading)
    return run_(i) > kHabitMemory / 2 && travel.maxCoeff() > kUnanswered;
  const auto at_limit = action.array() <= problem_.action_min.array() ||
                        action.array() >= problem_.action_max.array();
  return run_(i) > kLongestCoast && (travel > kUnanswered || at_limit).any();
}

void StuckSensor::LearnHabits(Index i, double change) {
  const double keep = 1 - 1 / kHabitMemory;
  longest_(i) = std::max(keep * longest_(i), run_(i));
  readings_(i) = keep * readings_(i) + 1 + run_(i);
  changes_(i) = keep * changes_(i) + 1;
  reversals_(i) = keep * reversals_(i) + (change * last_change_(i) < 0 ? 1 : 0);
  last_change_(i) = change;
}

void StuckSensor::Observe(const Vector& reading, const Mask& missing, const Vector& action,
                          const Vector& leaps) {
  bool others_move = false;
  for (Index i = 0; i < reading.size(); ++i)
    others_move = others_move || (!missing(i) && reading(i) != last_(i));
  for (Index i = 0; i < reading.size(); ++i) {
    if (missing(i)) continue;
    if (readings_(i) == 0) {
      last_(i) = reading(i);
      readings_(i) = 1;
      continue;
    }
    if (reading(i) != last_(i)) {
      // A spell of being stuck is no habit.
      if (stuck_(i)) run_(i) = std::min(run_(i), longest_(i) + 1);
      LearnHabits(i, reading(i) - last_(i));
      last_(i) = reading(i);
      run_(i) = 0;
      run_action_.col(i) = action;
      stuck_(i) = false;
      continue;
    }
    ++run_(i);
    // A reading that costs nothing may well be constant for a while, and is soon believed again.
    const bool constant = others_move && !problem_.cost.Weighs(i) && run_(i) > kLongestCoast;
    stuck_(i) = !constant && (stuck_(i) || ShouldHaveMoved(i, action, leaps(i)));
  }
}

void StuckSensor::Transfer(Archive& archive) {
  archive.Array("last", last_);
  archive.Array("last_change", last_change_);
  archive.Array("run", run_);
  archive.Array("longest", longest_);
  archive.Array("run_action", run_action_);
  archive.Array("readings", readings_);
  archive.Array("changes", changes_);
  archive.Array("reversals", reversals_);
  for (Index i = 0; i < stuck_.size(); ++i)
    archive.Count("stuck" + std::to_string(i), stuck_(i), true);
}

}  // namespace wary
