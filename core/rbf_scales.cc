#include <algorithm>
#include <cmath>

#include "core/rbf_scales.h"

namespace wary {
namespace {

// A length scale's logarithm has a Gaussian prior. Lengths are in half ranges.
constexpr double kUsualLogLength = 0.4;
constexpr double kLogLengthVariance = 2;
constexpr double kShortestLog = -3.5;
constexpr double kLongestLog = 5;

// Each e-fold of amplitude must earn this much evidence, so a linear plant keeps no curvature that
// came by chance. The floor, in deviations of the noise, leaves a gradient to climb back by.
constexpr double kAmplitudePrice = 1;
constexpr double kLeastAmplitude = 0.2;
constexpr double kLargestLogAmplitude = 10;

constexpr double kLongestStride = 0.4;
constexpr double kShortestStride = 0.02;

}  // namespace

RbfScales::RbfScales(Index signals)
    : logs_(Vector::Constant(signals + 1, kUsualLogLength)),
      strides_(Vector::Constant(signals + 1, kLongestStride / 2)) {
  logs_(signals) = -1;
}

void RbfScales::Climb(VectorView evidence_gradient, double noise) {
  const Index amplitude = logs_.size() - 1;
  for (Index i = 0; i <= amplitude; ++i) {
    const double prior =
        i == amplitude ? -kAmplitudePrice : (kUsualLogLength - logs_(i)) / kLogLengthVariance;
    const double slope = evidence_gradient(i) + prior;
    const double stride = std::abs(strides_(i)) * (slope * strides_(i) > 0 ? 1.3 : 0.6);
    strides_(i) = std::copysign(std::clamp(stride, kShortestStride, kLongestStride), slope);
  }
  logs_ += strides_;
  logs_.head(amplitude) = logs_.head(amplitude).cwiseMax(kShortestLog).cwiseMin(kLongestLog);
  logs_(amplitude) =
      std::min(std::max(logs_(amplitude), std::log(kLeastAmplitude * noise)), kLargestLogAmplitude);
}

void RbfScales::Transfer(Archive& archive) {
  archive.Array("logs", logs_);
  archive.Array("strides", strides_);
}

}  // namespace wary
