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

void Track(double& end, bool missed, double rate) {
  end = std::max(end + rate * ((missed ? 1 : 0) - kTail), 0.05);
}

}  // namespace

Calibration::Calibration(Index states)
    : below_(Eigen::ArrayXd::Constant(states, kGaussianQuantile)),
      above_(below_),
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

void Calibration::Adapt(const Vector& errors) {
  const double rate =
      std::max(kFirstQuantileRate / (1 + adapted_++ / kWidthMemory), kLastQuantileRate);
  for (Index i = 0; i < errors.size(); ++i) {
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
  archive.Array("width", width_);
  archive.Number("adapted", adapted_);
  archive.Array("coverage", coverage_);
  archive.Array("moments", moments_);
  archive.Number("scored", scored_);
}

}  // namespace wary
