#include "core/estimate/estimator.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"

namespace wary {
namespace {

// In squared predicted deviations.
constexpr double kSurprise = 49;
// A spike's replacement is itself a prediction, so the step after it is less certain.
constexpr double kSlackAfterSpike = 3;
constexpr double kSlackAfterGap = 4;

}  // namespace

Estimator::Estimator(const Problem& problem)
    : problem_(problem),
      stuck_sensor_(problem.states()),
      reading_(Vector::Zero(problem.states())),
      cleaned_(reading_),
      step_(problem.states()),
      alternative_(problem.states()),
      ahead_(reading_) {}

void Estimator::Restart(const Vector& reading) {
  reading_ = reading;
  outlier_ = distrusted_ = trusted_ = false;
}

void Estimator::Resume(const Prediction& prediction, const Vector& reading) {
  const bool spike = spike_lead_ > 0 && Compare(reading, prediction, kSlackAfterGap) > kSurprise;
  Restart(reading);
  if (!spike) return;
  outlier_ = distrusted_ = true;
  Clean(prediction);
}

void Estimator::Clean(const Prediction& prediction) {
  cleaned_ = (step_.errors.array().square() > kSurprise).select(prediction.mean, reading_);
  problem_.WrapIntoRange(cleaned_);
}

double Estimator::Compare(const Vector& reading, const Prediction& prediction, double slack) {
  step_.from = reading_;
  double largest = 0;
  for (Index i = 0; i < reading.size(); ++i) {
    step_.deviations(i) =
        std::sqrt(slack * (prediction.noise_covariance(i, i) + prediction.model_variance(i)));
    step_.errors(i) = problem_.Wrapped(i, reading(i) - prediction.mean(i)) / step_.deviations(i);
    step_.to(i) = reading_(i) + problem_.Wrapped(i, reading(i) - reading_(i));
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
  const double spike_surprise = Compare(reading, alternative_, kSlackAfterSpike);
  const double if_spike = spike_surprise + 2 * std::log(step_.deviations.maxCoeff());
  const bool spike = spike_surprise < kSurprise && if_spike < if_real;
  spike_lead_ = Clamp(spike_lead_ + (spike ? 1 : -1), -3.0, 3.0);
  return spike;
}

DataFault Estimator::Observe(const Vector& action, const Prediction& prediction,
                             const Vector& reading, Predictor& predictor) {
  const bool was_stuck = stuck_;
  stuck_ = stuck_sensor_.Observe(reading_, reading, problem_.cost);
  if (stuck_ || was_stuck) {
    Restart(reading);
    return stuck_ ? DataFault::kStuckSensor : DataFault::kNone;
  }

  const double surprise = Compare(reading, prediction, 1);
  if (outlier_) {
    // A step from a false reading would bend the model more than a thousand true ones. So a step
    // from an outlier is learned only if it is an outlier too, as when the plant has changed.
    if (LastWasSpike(action, reading, surprise, predictor) || surprise < kSurprise) {
      Restart(reading);
      return DataFault::kNone;
    }
    Compare(reading, prediction, 1);
  }
  if (!std::isfinite(surprise)) {
    Restart(reading);
    return DataFault::kUpdateUndone;
  }
  trusted_ = true;
  distrusted_ = surprise > kSurprise && !outlier_ && spike_lead_ > 0;
  outlier_ = surprise > kSurprise;
  reading_ = reading;
  if (!outlier_) return DataFault::kNone;
  Clean(prediction);
  return DataFault::kOutlier;
}

const Vector& Estimator::Bridge(const Vector& state, std::span<const Vector> pending,
                                const Vector& disturbance, Predictor& predictor) {
  ahead_ = state;
  for (const Vector& command : pending) {
    predictor.Predict(ahead_, command, alternative_);
    ahead_ = alternative_.mean + disturbance;
    problem_.WrapIntoRange(ahead_);
  }
  return ahead_;
}

void Estimator::Transfer(Archive& archive) {
  archive.Part("stuck_sensor", stuck_sensor_);
  archive.Array("reading", reading_);
  archive.Array("cleaned", cleaned_);
  archive.Count("outlier", outlier_, true);
  archive.Count("distrusted", distrusted_, true);
  archive.Count("stuck", stuck_, true);
  archive.Number("spike_lead", spike_lead_);
}

}  // namespace wary
