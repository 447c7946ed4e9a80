#include "core/estimate/change_detector.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/estimate/tuning.h"

namespace wary {

ChangeDetector::ChangeDetector(Index states, Index actions)
    : excess_(states),
      run_(states),
      recent_(Matrix::Zero(states, kRecent)),
      centre_(Eigen::ArrayXd::Zero(states + actions)),
      power_(centre_),
      typical_deviation_(Eigen::ArrayXd::Zero(states)),
      scores_(states + actions + 1, kWindows * states),
      variances_(scores_.rows(), scores_.cols()),
      features_(Eigen::ArrayXd::Ones(scores_.rows())),
      squares_(features_) {
  Reset();
}

void ChangeDetector::Reset() {
  excess_.setZero();
  run_.setZero();
  steps_ = 0;
  scores_.setZero();
  variances_.setZero();
}

std::optional<Alarm> ChangeDetector::WatchSize(const Vector& errors, const Vector& deviations) {
  for (Index i = 0; i < errors.size(); ++i) {
    const double square = std::min(errors(i) * errors(i), kGrossSquare);
    excess_(i) = std::max(excess_(i) + square - kToleratedSquare, 0.0);
    run_(i) = excess_(i) > 0 ? run_(i) + 1 : 0;
    for (Index k = 1; k < kRecent; ++k) recent_(i, k - 1) = recent_(i, k);
    recent_(i, kRecent - 1) = errors(i) * deviations(i);
  }
  Index i = 0;
  if (excess_.maxCoeff(&i) < kExcessAlarm) return std::nullopt;
  const double mean = recent_.row(i).mean();
  const double scatter = (recent_.row(i).array() - mean).square().mean();
  const double allowed =
      std::max(deviations(i) * deviations(i), mean * mean / (kGrossSquare * kGrossSquare));
  return Alarm{std::llround(run_(i)), scatter < std::min(allowed, mean * mean / kGrossSquare)};
}

std::optional<Alarm> ChangeDetector::WatchCorrelation(const Vector& errors,
                                                      const Vector& deviations) {
  const double rate = 1 / std::min(++steps_, kShortestMemory * kMemoryRatio / 2);
  auto inputs = features_.head(centre_.size());
  inputs -= centre_;
  centre_ += rate * inputs;
  power_ += rate * (inputs.square() - power_);
  inputs = (inputs / (power_.sqrt() + 1e-100)).min(kLargestScore).max(-kLargestScore);
  squares_ = features_.square();
  typical_deviation_ += rate * (deviations.array() - typical_deviation_);

  const Index count = features_.size();
  double memory = kShortestMemory;
  std::optional<Alarm> alarm;
  for (Index window = 0; window < kWindows; ++window, memory *= kMemoryRatio) {
    const double keep = 1 - 1 / memory;
    for (Index i = 0; i < errors.size(); ++i) {
      // Steps with more noise than usual say less. Part of the variance comes from the error as
      // seen, which tames heavy tails.
      const double weight = std::min(typical_deviation_(i) / deviations(i), 1.5);
      const double error = Clamp(errors(i), -kLargestScore, kLargestScore) * weight;
      const double spread = (error * error + 2 * weight * weight) / 3;
      double* const scores = &scores_(0, window * errors.size() + i);
      double* const variances = &variances_(0, window * errors.size() + i);
      for (Index j = 0; j < count; ++j) {
        scores[j] = keep * scores[j] + features_(j) * error;
        variances[j] = keep * keep * variances[j] + squares_(j) * spread;
        if (!(scores[j] * scores[j] > kScoreAlarm * variances[j] + 1e-100)) continue;
        if (!alarm) alarm = {std::llround(std::min(memory, steps_) / 2), true};
        alarm->constant = alarm->constant && j == count - 1;
      }
    }
  }
  return alarm;
}

std::optional<Alarm> ChangeDetector::Observe(const Vector& state, const Vector& action,
                                             const Vector& errors, const Vector& deviations) {
  features_.head(centre_.size()) << state, action;
  std::optional<Alarm> alarm = WatchSize(errors, deviations);
  if (!alarm) alarm = WatchCorrelation(errors, deviations);
  if (alarm) Reset();
  return alarm;
}

void ChangeDetector::Transfer(Archive& archive) {
  archive.Array("excess", excess_);
  archive.Array("run", run_);
  archive.Array("recent", recent_);
  archive.Array("centre", centre_);
  archive.Array("power", power_);
  archive.Array("typical_deviation", typical_deviation_);
  archive.Number("steps", steps_);
  archive.Array("scores", scores_);
  archive.Array("variances", variances_);
}

}  // namespace wary
