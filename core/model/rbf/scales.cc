#include "core/model/rbf/scales.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/evidence/tuning.h"
#include "core/linalg/guards.h"
#include "core/model/rbf/tuning.h"

namespace wary {

RbfScales::RbfScales(Index signals)
    : logs_(Vector::Constant(signals + 1, kUsualLogLength)),
      strides_(Vector::Constant(signals + 1, kLongestLogStride)) {}

void RbfScales::Climb(VectorView evidence_gradient) {
  const Index amplitude = logs_.size() - 1;
  for (Index i = 0; i <= amplitude; ++i) {
    const double usual = i == amplitude ? 0 : kUsualLogLength;
    const double slope = evidence_gradient(i) + (usual - logs_(i)) / kLogScaleVariance;
    // One turn undoes two steps of growth.
    const double factor =
        slope * strides_(i) > 0 ? kStrideGrowth : 1 / (kStrideGrowth * kStrideGrowth);
    const double stride = Clamp(factor * std::abs(strides_(i)), kSlightChange, kLongestLogStride);
    strides_(i) = std::copysign(stride, slope);
    logs_(i) = Clamp(logs_(i) + strides_(i), std::log(kRoundingShare), -std::log(kRoundingShare));
  }
}

void RbfScales::Shorten(Index signal) {
  if (logs_(signal) <= 0) return;
  logs_(signal) = 0;
  strides_(signal) = -kLongestLogStride;
}

void RbfScales::Assume(VectorView logs) {
  logs_ = logs;
  strides_.setConstant(kSlightChange);
}

void RbfScales::Transfer(Archive& archive) {
  archive.Array("logs", logs_);
  archive.Array("strides", strides_);
}

}  // namespace wary
