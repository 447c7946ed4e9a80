#include "core/estimate/estimator.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/estimate/tuning.h"

namespace wary {
namespace {

// In scales. Coasting on an unstable model would otherwise overflow.
constexpr double kFarthestEstimate = 1e60;

}  // namespace

Estimator::Estimator(const Problem& problem)
    : problem_(problem),
      stuck_sensor_(problem),
      reading_(problem.cost.setpoint),
      cleaned_(reading_),
      unseen_(Eigen::ArrayXd::Zero(problem.states())),
      unsure_(unseen_),
      absent_(problem.states()),
      previous_(reading_),
      seen_(reading_),
      late_error_(reading_),
      drift_(reading_),
      step_(problem.states()),
      alternative_(problem.states()) {}

bool Estimator::Lost(Index state) const {
  return unseen_(state) > kShortestCoast && (unsure_(state) > 1 || unseen_(state) > kLongestCoast);
}

bool Estimator::sensor_fault() const {
  for (Index i = 0; i < unseen_.size(); ++i) {
    if (Stuck(i) || Lost(i)) return true;
  }
  return false;
}

bool Estimator::blind() const {
  for (Index i = 0; i < unseen_.size(); ++i) {
    if (!Lost(i)) return false;
  }
  return true;
}

void Estimator::Mark(std::span<const std::int32_t> missing) {
  absent_.setConstant(false);
  for (const std::int32_t i : missing) {
    if (i < absent_.size()) absent_(i) = true;  // Later ones are disturbances.
  }
  previous_ = reading_;
  trusted_ = previous_was_false_ = false;
  surprise_ = 0;
  late_error_.setZero();
  drift_.setZero();
}

void Estimator::Restart(const Vector& reading, std::span<const std::int32_t> missing) {
  Mark(missing);
  previous_ = state();
  absent_ = absent_ || stuck_sensor_.Repeated(reading);
  reading_ = absent_.select(previous_, reading);
  unseen_ = absent_.select(unseen_ + 1, 0);
  unsure_ = absent_.select(unsure_, 0);
  outlier_ = distrusted_ = false;
}

void Estimator::Resume(const Prediction& prediction, const Vector& reading,
                       std::span<const std::int32_t> missing) {
  Mark(missing);
  previous_ = state();
  absent_ = absent_ || stuck_sensor_.Repeated(reading);
  const bool spike =
      Compare(reading, prediction, 1 + kSlackFromEstimate) > kSurprise && ExpectsSpikes();
  Accept(prediction, spike);
  distrusted_ = spike;
}

void Estimator::Accept(const Prediction& prediction, bool outlier) {
  late_error_ = (unseen_ > 0).select(step_.errors.array() * step_.deviations.array(), 0);
  if (!late_error_.allFinite()) late_error_.setZero();
  drift_ = late_error_.array() * (1 - kShortestCoast / unseen_.max(kShortestCoast));
  reading_ = seen_;
  problem_.WrapIntoRange(reading_);
  unseen_ = absent_.select(unseen_ + 1, 0);
  unsure_ = absent_.select(unsure_ + step_.deviations.array().square(), 0);
  outlier_ = outlier;
  distrusted_ = false;
  if (!outlier) return;
  cleaned_ = (step_.errors.array().square() > kSurprise).select(prediction.mean, reading_);
  problem_.WrapIntoRange(cleaned_);
}

double Estimator::Compare(const Vector& reading, const Prediction& prediction, double slack) {
  step_.from = reading_;
  if (!whole()) slack = std::max(slack, kSlackFromEstimate);
  double largest = 0;
  for (Index i = 0; i < reading.size(); ++i) {
    const double predicted = std::isfinite(prediction.mean(i)) ? prediction.mean(i) : reading_(i);
    seen_(i) = absent_(i) ? Clamp(predicted, -kFarthestEstimate, kFarthestEstimate) : reading(i);
    const double variance = prediction.noise_covariance(i, i) + prediction.model_variance(i);
    // An estimate's errors may all have been on one side.
    step_.deviations(i) =
        std::sqrt(absent_(i) ? variance : slack * variance + unseen_(i) * unsure_(i));
    step_.errors(i) =
        absent_(i) ? 0 : problem_.Wrapped(i, seen_(i) - prediction.mean(i)) / step_.deviations(i);
    step_.to(i) = reading_(i) + problem_.Wrapped(i, seen_(i) - reading_(i));
    const double square = step_.errors(i) * step_.errors(i);
    largest = std::isnan(square) ? square : std::max(largest, square);
  }
  return largest;
}

// A real kick carries on into the next reading. After a spike, the plant is where it was headed.
bool Estimator::LastWasSpike(const Vector& action, const Vector& reading, double surprise,
                             Predictor& predictor) {
  const double if_real = surprise + 2 * std::log(step_.deviations.maxCoeff());
  predictor.Predict(cleaned_, action, alternative_);
  if ((absent_ && cleaned_.array() != reading_.array()).any()) {
    // Nothing can show which it was, unless the sensor has stuck there.
    return (stuck_sensor_.stuck() && cleaned_.array() != reading_.array()).any() || ExpectsSpikes();
  }
  const double spike_surprise = Compare(reading, alternative_, kSlackFromEstimate);
  const double if_spike = spike_surprise + 2 * std::log(step_.deviations.maxCoeff());
  const bool spike = spike_surprise < kSurprise && if_spike < if_real;
  spike_lead_ = Clamp(spike_lead_ + (spike ? 1 : -1), -kSpikeMemory, kSpikeMemory);
  return spike;
}

DataFault Estimator::Observe(const Vector& action, const Prediction& prediction,
                             const Vector& reading, std::span<const std::int32_t> missing,
                             Predictor& predictor) {
  Mark(missing);
  seen_.setZero();
  if (outlier_) seen_ = reading_ - cleaned_;
  stuck_sensor_.Observe(reading, absent_, action, seen_);
  absent_ = absent_ || stuck_sensor_.stuck();
  const DataFault stuck = stuck_sensor_.stuck().any() ? DataFault::kStuckSensor : DataFault::kNone;

  const double surprise = Compare(reading, prediction, 1);
  if (outlier_ && LastWasSpike(action, reading, surprise, predictor)) {
    previous_ = cleaned_;
    previous_was_false_ = true;
    surprise_ = Compare(reading, alternative_, kSlackFromEstimate);
    Accept(alternative_, false);
    return stuck;
  }
  if (outlier_) Compare(reading, prediction, 1);
  surprise_ = surprise;
  if (!std::isfinite(surprise)) {
    Accept(prediction, false);
    return DataFault::kUpdateUndone;
  }
  // A step from a false reading would bend the model more than a thousand true ones. So a step from
  // an outlier is learned only if it is an outlier too, as when the plant has changed.
  const bool outlier = surprise > kSurprise;
  const bool first = outlier && !outlier_;
  trusted_ = (outlier || !outlier_) && whole() && !absent_.any();
  Accept(prediction, outlier);
  distrusted_ = first && ExpectsSpikes();
  return outlier && stuck == DataFault::kNone ? DataFault::kOutlier : stuck;
}

void Estimator::Transfer(Archive& archive) {
  archive.Part("stuck_sensor", stuck_sensor_);
  archive.Array("reading", reading_);
  archive.Array("cleaned", cleaned_);
  archive.Count("outlier", outlier_, true);
  archive.Count("distrusted", distrusted_, true);
  archive.Array("unseen", unseen_);
  archive.Array("unsure", unsure_);
  archive.Number("spike_lead", spike_lead_);
}

}  // namespace wary
