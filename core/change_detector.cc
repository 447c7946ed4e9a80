#include "core/change_detector.h"

#include <algorithm>
#include <cmath>

#include "core/strips.h"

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
      features_(states + actions + 1),
      error_(states),
      error_variance_(states) {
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
  excess_ = (excess_ + errors.array().square().min(kGrossSquare) - kToleratedSquare).max(0);
  run_ = (excess_ > 0).select(run_ + 1, 0);
  Index state = 0;
  if (excess_.maxCoeff(&state) < kExcessAlarm) return std::nullopt;
  return std::llround(run_(state));
}

std::optional<std::int64_t> ChangeDetector::WatchCorrelation(const Vector& errors,
                                                             const Vector& deviations) {
  // Features are centred and capped, so that no one step can raise the alarm.
  const double rate = 1 / std::min(++steps_, kCentreMemory);
  auto inputs = features_.head(centre_.size());
  inputs -= centre_;
  centre_ += rate * inputs;
  power_ += rate * (inputs.square() - power_);
  inputs = (inputs / (power_.sqrt() + 1e-100)).max(-2.5).min(2.5);
  features_(centre_.size()) = 1;

  // Steps with more noise than usual say less.
  typical_deviation_ += rate * (deviations.array() - typical_deviation_);
  error_variance_ = (typical_deviation_ / deviations.array()).min(1.5);
  error_ = errors.array().max(-3).min(3) * error_variance_;
  error_variance_ = kSelfScaling * error_.square() + (1 - kSelfScaling) * error_variance_.square();

  for (std::size_t w = 0; w < windows_.size(); ++w) {
    Window& window = windows_[w];
    const double keep = 1 - 1 / kMemories[w];
    const Index states = error_.size();
    ForStrips(states, [=, count = features_.size(), features = features_.data(),
                       score = window.score.data(), variance = window.variance.data(),
                       error = error_.data(), error_variance = error_variance_.data()](auto strip) {
      for (Index j = 0, at = 0; j < count; ++j, at += states) {
        const double feature = features[j];
        strip.Store(score + at, keep * strip.Load(score + at) + feature * strip.Load(error));
        strip.Store(variance + at, keep * keep * strip.Load(variance + at) +
                                       feature * feature * strip.Load(error_variance));
      }
    });
    if ((window.score.square() - kScoreAlarm * window.variance).maxCoeff() > 1e-100) {
      return std::llround(std::min(kMemories[w], steps_) / 2);
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> ChangeDetector::Observe(const Vector& state, const Vector& action,
                                                    const Vector& errors,
                                                    const Vector& deviations) {
  features_.head(centre_.size()) << state.array(), action.array();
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
