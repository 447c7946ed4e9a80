#include "core/estimate/calibration.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/estimate/tuning.h"

namespace wary {
namespace {

constexpr double kTail = 0.025;
constexpr double kGaussianQuantile = 1.959964;
constexpr double kGaussianMeanSize = 0.797885;
constexpr double kGaussianMeanExcess = 0.378;  // Beyond that quantile.

void Track(double& end, bool missed, double rate) {
  end = std::max(end + rate * ((missed ? 1 : 0) - kTail), 0.05);
}

}  // namespace

Calibration::Calibration(Index states)
    : below_(Eigen::ArrayXd::Constant(states, kGaussianQuantile)),
      above_(below_),
      decay_(Eigen::ArrayX2d::Constant(states, 2, kGaussianMeanExcess)),
      shift_(Eigen::ArrayX2d::Zero(states, 2)),
      width_(Eigen::ArrayXd::Ones(states)),
      coverage_(Eigen::ArrayXd::Constant(states, 1 - 2 * kTail)),
      moments_(Eigen::ArrayXXd::Zero(states, 4)) {
  moments_.col(1) = 1;
  moments_.col(3) = 3;
}

void Calibration::Score(const Vector& errors) {
  scored_ = std::min(scored_ + 1, kStatisticsMemory);
  const double rate = 1 / (scored_ + 2);
  for (Index i = 0; i < errors.size(); ++i) {
    const bool covered = lower(i) <= errors(i) && errors(i) <= upper(i);
    coverage_(i) += rate * ((covered ? 1 : 0) - coverage_(i));
    const double error = Clamp(errors(i), -20.0, 20.0);
    double power = 1;
    for (Index k = 0; k < moments_.cols(); ++k) {
      power *= error;
      moments_(i, k) += rate * (power - moments_(i, k));
    }
  }
}

double Calibration::Quantile(Index state, Index side, double risk) const {
  const double end = side == 0 ? below_(state) : above_(state);
  return end + decay_(state, side) * (std::log(kTail / risk) + shift_(state, side));
}

void Calibration::Margins(double risk, Eigen::ArrayX2d& margins) const {
  for (Index i = 0; i < margins.rows(); ++i) {
    for (Index side = 0; side < 2; ++side) {
      const double quantile = std::max(Quantile(i, side, risk), 0.05);
      margins(i, side) =
          width_(i) * quantile * (1 + (quantile * quantile + 1) / (4 * adapted_ + 8));
    }
  }
}

void Calibration::Adapt(const Vector& errors, double risk) {
  const double rate =
      std::max(kFirstQuantileRate / (1 + adapted_++ / kWidthMemory), kLastQuantileRate);
  // Each is a running mean over the errors that it is about, with a few imagined ones to start.
  const double decay_rate = 1 / std::min(kTailPrior + kTail * adapted_, kTail * kStatisticsMemory);
  const double shift_rate = 1 / std::min(kTailPrior + risk * adapted_, kTail * kStatisticsMemory);
  for (Index i = 0; i < errors.size(); ++i) {
    const Index side = errors(i) < 0 ? 0 : 1;
    const double error = std::abs(errors(i)) / width_(i);
    const double excess = error - (side == 0 ? below_(i) : above_(i));
    if ((excess > 0 || risk > kTail / 2) && error > Quantile(i, side, risk))
      shift_(i, side) += shift_rate;
    shift_.row(i) = (shift_.row(i) - risk * shift_rate).max(-kTailPrior);
    double& decay = decay_(i, side);
    if (excess > 0) decay += decay_rate * (std::min(excess, 5 * decay) - decay);

    Track(below_(i), errors(i) < lower(i), rate);
    Track(above_(i), errors(i) > upper(i), rate);
    const double size = Clamp(std::abs(errors(i)) / kGaussianMeanSize, 0.01, 5 * width_(i));
    width_(i) += (size - width_(i)) / kWidthMemory;
  }
}

Vector Calibration::Skewness() const {
  const auto mean = moments_.col(0);
  const Eigen::ArrayXd variance = (moments_.col(1) - mean.square()).max(1e-100);
  return (moments_.col(2) - 3 * mean * variance - mean.cube()) / (variance * variance.sqrt());
}

Vector Calibration::Kurtosis() const {
  const auto mean = moments_.col(0);
  const Eigen::ArrayXd variance = (moments_.col(1) - mean.square()).max(1e-100);
  return (moments_.col(3) - 4 * mean * moments_.col(2) + 6 * mean.square() * moments_.col(1) -
          3 * mean.square().square()) /
         variance.square();
}

void Calibration::Transfer(Archive& archive) {
  archive.Array("below", below_);
  archive.Array("above", above_);
  archive.Array("decay", decay_);
  archive.Array("shift", shift_);
  archive.Array("width", width_);
  archive.Number("adapted", adapted_);
  archive.Array("coverage", coverage_);
  archive.Array("moments", moments_);
  archive.Number("scored", scored_);
}

}  // namespace wary
