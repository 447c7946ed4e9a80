#include "core/estimate/change_detector.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/strips.h"

namespace wary {
namespace {

// Four gross errors close together are a change. One, or two, may be a kick or a spike.
constexpr double kGrossSquare = 16;
constexpr double kToleratedSquare = 4;
constexpr double kExcessAlarm = 42;

constexpr std::array<double, 3> kMemories = {25, 150, 1500};
constexpr std::array<const char*, 3> kNames = {"short", "medium", "long"};
// In squared deviations: about one false alarm in a million steps of a small plant.
constexpr double kScoreAlarm = 28;
// The share of a score's variance that comes from the errors as seen, which tames heavy tails.
constexpr double kSelfScaling = 0.3;
constexpr double kCentreMemory = 100;

}  // namespace

ChangeDetector::ChangeDetector(Index states, Index actions)
    : excess_(states),
      run_(states),
      centre_(Eigen::ArrayXd::Zero(states + actions)),
      power_(centre_),
      typical_deviation_(Eigen::ArrayXd::Zero(states)),
      features_(states + actions + 1) {
  for (Window& window : windows_) {
    window.score.resize(states, features_.size());
    window.variance.resize(states, features_.size());
  }
  Reset();
}

void ChangeDetector::Reset() {
  excess_.setZero();
  run_.setZero();
  steps_ = 0;
  for (Window& window : windows_) {
    window.score.setZero();
    window.variance.setZero();
  }
}

std::optional<std::int64_t> ChangeDetector::WatchSize(const Vector& errors) {
  double largest = 0;
  for (Index i = 0; i < errors.size(); ++i) {
    const double square = std::min(errors(i) * errors(i), kGrossSquare);
    excess_(i) = std::max(excess_(i) + square - kToleratedSquare, 0.0);
    run_(i) = (run_(i) + 1) * static_cast<double>(excess_(i) > 0);
    largest = std::max(largest, excess_(i));
  }
  if (largest < kExcessAlarm) return std::nullopt;
  Index state = 0;
  excess_.maxCoeff(&state);
  return std::llround(run_(state));
}

std::optional<std::int64_t> ChangeDetector::WatchCorrelation(const Vector& errors,
                                                             const Vector& deviations) {
  // Features are centred and capped, so that no one step can raise the alarm.
  const double rate = 1 / std::min(++steps_, kCentreMemory);
  ForStrips(centre_.size(), [rate, features = features_.data(), centre = centre_.data(),
                             power = power_.data()](auto strip) {
    const auto input = strip.Load(features) - strip.Load(centre);
    strip.Store(centre, strip.Load(centre) + rate * input);
    const auto square = strip.Load(power) + rate * (input * input - strip.Load(power));
    strip.Store(power, square);
    strip.Store(features, strip.Cap(input / (strip.Root(square) + 1e-100), 2.5));
  });
  features_(centre_.size()) = 1;

  std::array<double, 3> excesses = {};
  ForStrips(errors.size(), [&, rate, states = errors.size(), count = features_.size(),
                            features = features_.data()](auto strip) {
    // Steps with more noise than usual say less.
    const auto deviation = strip.Load(deviations.data());
    auto typical = strip.Load(typical_deviation_.data());
    typical += rate * (deviation - typical);
    strip.Store(typical_deviation_.data(), typical);
    const auto weight = strip.Cap(typical / deviation, 1.5);
    const auto error = strip.Cap(strip.Load(errors.data()), 3) * weight;
    const auto spread = kSelfScaling * (error * error) + (1 - kSelfScaling) * (weight * weight);

    for (std::size_t w = 0; w < windows_.size(); ++w) {
      const double keep = 1 - 1 / kMemories[w];
      double* const scores = windows_[w].score.data();
      double* const variances = windows_[w].variance.data();
      auto excess = strip.All(0);
      for (Index j = 0, at = 0; j < count; ++j, at += states) {
        const double feature = features[j];
        const auto score = keep * strip.Load(scores + at) + feature * error;
        const auto variance = keep * keep * strip.Load(variances + at) + feature * feature * spread;
        strip.Store(scores + at, score);
        strip.Store(variances + at, variance);
        excess = strip.Max(score * score - kScoreAlarm * variance, excess);
      }
      excesses[w] += strip.Sum(strip.Max(excess - 1e-100, strip.All(0)));
    }
  });
  for (std::size_t w = 0; w < windows_.size(); ++w) {
    if (excesses[w] > 0) return std::llround(std::min(kMemories[w], steps_) / 2);
  }
  return std::nullopt;
}

std::optional<std::int64_t> ChangeDetector::Observe(const Vector& state, const Vector& action,
                                                    const Vector& errors,
                                                    const Vector& deviations) {
  for (Index i = 0; i < state.size(); ++i) features_(i) = state(i);
  for (Index j = 0; j < action.size(); ++j) features_(state.size() + j) = action(j);
  std::optional<std::int64_t> change = WatchSize(errors);
  if (!change) change = WatchCorrelation(errors, deviations);
  if (change) Reset();
  return change;
}

void ChangeDetector::Window::Transfer(Archive& archive) {
  archive.Array("score", score);
  archive.Array("variance", variance);
}

void ChangeDetector::Transfer(Archive& archive) {
  archive.Array("excess", excess_);
  archive.Array("run", run_);
  archive.Array("centre", centre_);
  archive.Array("power", power_);
  archive.Array("typical_deviation", typical_deviation_);
  archive.Number("steps", steps_);
  for (std::size_t w = 0; w < windows_.size(); ++w) archive.Part(kNames[w], windows_[w]);
}

}  // namespace wary
