#include "core/estimate/monitor.h"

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
constexpr double kIgnoranceMemory = 10;
// Until it has seen this many steps for each input, a model's errors say nothing of change.
constexpr std::int64_t kStepsPerInput = 5;

std::vector<double> ToList(const Vector& values) { return {values.begin(), values.end()}; }

}  // namespace

Monitor::Monitor(const Problem& problem)
    : problem_(problem),
      calibration_(problem.states()),
      change_detector_(problem.states(), problem.actions()),
      stuck_sensor_(problem.states()),
      reading_(Vector::Zero(problem.states())),
      cleaned_(reading_),
      alternative_(problem.states()),
      errors_(reading_),
      deviations_(reading_),
      next_(reading_) {}

void Monitor::Restart(const Vector& reading) {
  reading_ = reading;
  outlier_ = distrusted_ = false;
}

void Monitor::Resume(const Prediction& prediction, const Vector& reading) {
  const bool spike = spike_lead_ > 0 && Compare(reading, prediction, kSlackAfterGap) > kSurprise;
  Restart(reading);
  if (!spike) return;
  outlier_ = distrusted_ = true;
  Clean(prediction);
}

void Monitor::Clean(const Prediction& prediction) {
  cleaned_ = (errors_.array().square() > kSurprise).select(prediction.mean, reading_);
  problem_.WrapIntoRange(cleaned_);
  ++outliers_;
}

double Monitor::Compare(const Vector& reading, const Prediction& prediction, double slack) {
  double largest = 0;
  for (Index i = 0; i < reading.size(); ++i) {
    deviations_(i) =
        std::sqrt(slack * (prediction.noise_covariance(i, i) + prediction.model_variance(i)));
    errors_(i) = problem_.Wrapped(i, reading(i) - prediction.mean(i)) / deviations_(i);
    next_(i) = reading_(i) + problem_.Wrapped(i, reading(i) - reading_(i));
    const double square = errors_(i) * errors_(i);
    largest = std::isnan(square) ? square : std::max(largest, square);
  }
  return largest;
}

// A real kick carries on into the next reading. After a spike, the plant is where it was headed.
bool Monitor::LastWasSpike(const Vector& action, const Vector& reading, double surprise,
                           Learner& learner) {
  const double if_real = surprise + 2 * std::log(deviations_.maxCoeff());
  learner.Predict(cleaned_, action, alternative_);
  const double spike_surprise = Compare(reading, alternative_, kSlackAfterSpike);
  const double if_spike = spike_surprise + 2 * std::log(deviations_.maxCoeff());
  const bool spike = spike_surprise < kSurprise && if_spike < if_real;
  spike_lead_ = Clamp(spike_lead_ + (spike ? 1 : -1), -3.0, 3.0);
  return spike;
}

void Monitor::Watch(const Vector& action, const Prediction& prediction, bool frozen,
                    Learner& learner) {
  calibration_.Score(errors_);
  changed_for_ = std::max<std::int64_t>(changed_for_ - 1, 0);
  if (!frozen) {
    calibration_.Adapt(errors_);
    const double share = prediction.model_variance.cwiseQuotient(deviations_.cwiseAbs2()).mean();
    ignorance_ += (share - ignorance_) / kIgnoranceMemory;
  }

  const std::int64_t young = kStepsPerInput * (problem_.states() + problem_.actions() + 1);
  // A first model is rougher than one that was held through a change.
  if (++age_ < (plant_changes_ == 0 ? 3 * young : young)) return;
  const std::optional<std::int64_t> since =
      change_detector_.Observe(reading_, action, errors_, deviations_);
  if (!since) return;
  age_ = 0;
  if (!frozen) {
    calibration_.Restart();
    if (!learner.Forget(*since)) {
      if (plant_changes_ == 0) age_ = 2 * young;  // The watch resumes as soon as after a change.
      return;
    }
  }
  if (changed_for_ == 0 || !frozen) ++plant_changes_;
  changed_for_ = 2 * young;
}

DataFault Monitor::Observe(const Vector& action, const Prediction& prediction,
                           const Vector& reading, bool frozen, Learner& learner) {
  const bool was_stuck = stuck_;
  stuck_ = stuck_sensor_.Observe(reading_, reading, problem_.state_cost);
  if (stuck_ || was_stuck) {
    Restart(reading);
    return stuck_ ? DataFault::kStuckSensor : DataFault::kNone;
  }

  const double surprise = Compare(reading, prediction, 1);
  if (outlier_) {
    // A step from a false reading would bend the model more than a thousand true ones. So a step
    // from an outlier is learned only if it is an outlier too, as when the plant has changed.
    if (LastWasSpike(action, reading, surprise, learner) || surprise < kSurprise) {
      Restart(reading);
      return DataFault::kNone;
    }
    Compare(reading, prediction, 1);
  }
  if (!std::isfinite(surprise) || (!frozen && !learner.Learn(reading_, action, next_))) {
    ++undone_updates_;
    Restart(reading);
    return DataFault::kUpdateUndone;
  }
  Watch(action, prediction, frozen, learner);

  distrusted_ = surprise > kSurprise && !outlier_ && spike_lead_ > 0;
  outlier_ = surprise > kSurprise;
  reading_ = reading;
  if (!outlier_) return DataFault::kNone;
  Clean(prediction);
  return DataFault::kOutlier;
}

void Monitor::Fill(Report& report) const {
  report.skewness = ToList(calibration_.Skewness());
  report.kurtosis = ToList(calibration_.Kurtosis());
  report.coverage = ToList(calibration_.Coverage());
  report.outliers = outliers_;
  report.plant_changes = plant_changes_;
  report.undone_updates = undone_updates_;
}

void Monitor::Transfer(Archive& archive) {
  archive.Part("calibration", calibration_);
  archive.Part("change_detector", change_detector_);
  archive.Part("stuck_sensor", stuck_sensor_);
  archive.Array("reading", reading_);
  archive.Array("cleaned", cleaned_);
  archive.Count("outlier", outlier_, true);
  archive.Count("distrusted", distrusted_, true);
  archive.Count("stuck", stuck_, true);
  archive.Number("spike_lead", spike_lead_);
  archive.Number("ignorance", ignorance_);
  archive.Count("age", age_, kMaxCount);
  archive.Count("changed_for", changed_for_, kMaxCount);
  archive.Count("outliers", outliers_, kMaxCount);
  archive.Count("plant_changes", plant_changes_, kMaxCount);
  archive.Count("undone_updates", undone_updates_, kMaxCount);
}

}  // namespace wary
