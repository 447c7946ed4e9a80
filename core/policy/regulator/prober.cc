#include "core/policy/regulator/prober.h"

#include <cmath>

#include "core/linalg/fixed_size.h"
#include "core/policy/guards.h"
#include "core/policy/regulator/tuning.h"

namespace wary {

void Prober::Choose(const CostMoments& moments, const Tangent& tangent, const Cost& cost,
                    std::int64_t age, Matrix& covariance) {
  const Vector& ignorance = tangent.relative_ignorance;
  const auto actions = static_cast<double>(ignorance.size());
  const auto steps = static_cast<double>(age + 1);

  // A probe says most, for its cost, when the state is small. So it follows the typical variance
  // rather than this step's.
  const double spread =
      std::fmin(std::sqrt(moments.variance) / moments.additive, kClearOfChance * (spread_ + 1));
  spread_ += (spread - spread_) / steps;
  const double wanted = kProbeWorth * std::sqrt(actions / steps) * spread_ * moments.additive;
  const double confidence = 1 / (1 + ignorance.maxCoeff() / kConfidentIgnorance);
  const double affordable =
      std::lerp(kFirstNoiseShare, kNoiseShare, confidence) * moments.additive +
      kProbeGrowth * moments.value;
  // Before any step is learned, nothing says that a distant state is a sign of a weak action.
  const double distance = age > 0 ? moments.offset.cwiseAbs2().mean() : 0;
  const double largest = kLargestProbe + kProbeGrowth * distance;

  WithRows(ignorance.size(), [&](auto size) {
    auto result = size.All(covariance);
    result = size.All(tangent.curvature);
    // A probe is paid for as a move twice: out and back.
    for (Index j = 0; j < size.count(); ++j) result(j, j) += 4 * cost.move_weights[j].value_or(0);
    result *= actions / (2 * std::fmin(wanted, affordable) + kTiny);
    result.diagonal().array() += 1 / largest;
    InvertDefinite(size, result);
    const auto unclear = (size.At(ignorance.data()) / kIgnorant).cwiseAbs2().cwiseMin(1);
    result.diagonal() = result.diagonal().cwiseMax(kLargestProbe * unclear);
  });
}

}  // namespace wary
