#include "core/model/rbf/scales.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"

namespace wary {
namespace {

// A length scale's logarithm has a Gaussian prior. Lengths are in half ranges.
constexpr double kUsualLogLength = 0.4;
constexpr double kLogLengthVariance = 2;
constexpr double kShortestLog = -3.5;
constexpr double kLongestLog = 5;

// So has the amplitude's, around the largest change in a step. That holds the units at the edge of
// what the data can detect. If they could fade further, the error model would take every misfit
// for noise, and leave no gradient to climb back by.
constexpr double kLogAmplitudeVariance = 2;
constexpr double kLargestLogAmplitude = 12;

constexpr double kLongestStride = 0.4;
constexpr double kShortestStride = 0.02;

}  // namespace

RbfScales::RbfScales(Index signals)
    : logs_(Vector::Constant(signals + 1, kUsualLogLength)),
      strides_(Vector::Constant(signals + 1, kLongestStride / 2)) {
  logs_(signals) = -1;
}

void RbfScales::Climb(VectorView evidence_gradient, double motion) {
  const double usual_amplitude = std::log(motion + 1e-9);
  const Index amplitude = logs_.size() - 1;
  for (Index i = 0; i <= amplitude; ++i) {
    const double prior = i == amplitude ? (usual_amplitude - logs_(i)) / kLogAmplitudeVariance
                                        : (kUsualLogLength - logs_(i)) / kLogLengthVariance;
    const double slope = evidence_gradient(i) + prior;
    const double stride = std::abs(strides_(i)) * (slope * strides_(i) > 0 ? 1.3 : 0.6);
    strides_(i) = std::copysign(Clamp(stride, kShortestStride, kLongestStride), slope);
  }
  logs_ += strides_;
  logs_.head(amplitude) = logs_.head(amplitude).cwiseMax(kShortestLog).cwiseMin(kLongestLog);
  logs_(amplitude) = std::min(logs_(amplitude), kLargestLogAmplitude);
}

void RbfScales::Assume(VectorView logs) {
  logs_ = logs;
  strides_.setConstant(kShortestStride);
}

void RbfScales::Transfer(Archive& archive) {
  archive.Array("logs", logs_);
  archive.Array("strides", strides_);
}

}  // namespace wary
