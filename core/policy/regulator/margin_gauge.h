// Measures the loop's stability margin. The cost to go falls each step by the step's cost, and the
// margin is that fall as a share. Each real step measures it, with the variance of the cost to go
// as its error.

#ifndef WARY_CORE_POLICY_REGULATOR_MARGIN_GAUGE_H_
#define WARY_CORE_POLICY_REGULATOR_MARGIN_GAUGE_H_

#include <algorithm>
#include <cmath>

#include "core/archive.h"
#include "core/base/clamp.h"
#include "core/policy/guards.h"
#include "core/policy/regulator/cost_moments.h"
#include "core/policy/regulator/tuning.h"
#include "core/problem/cost.h"
#include "core/record.h"

namespace wary {

class MarginGauge {
 public:
  // The plant spent this many steps in states with these moments.
  void Visit(const CostMoments& moments, const Cost& cost, double steps) {
    const double paid = cost.OfDeviation(moments.offset.head(cost.setpoint.size())) +
                        cost.OfMove(moments.offset.tail(cost.free_action.size()));
    const double evidence = steps * moments.value * moments.value / moments.variance;
    if (!(evidence > 0 && evidence < kHuge)) return;
    evidence_ += evidence;
    const double share = evidence / evidence_;
    noise_share_ += share * (std::min(moments.multiplicative / moments.value, 1.0) - noise_share_);
    // The margin moves with the gain, so it follows the latest telling steps.
    const double rate = std::max(share, kMarginRate * std::min(evidence, 1.0));
    margin_ += rate * (std::min(paid / moments.value, 1.0) - margin_);
  }

  // How far the margin falls short of one that the model's error is unlikely to use up. A loop
  // that additive noise drives shows its instability at once, and is then soon corrected. So the
  // margin sought goes with what multiplicative noise takes from it.
  double Shortfall() const {
    if (!(evidence_ > 0)) return 0;
    const double sought =
        std::min(kMarginDeviations / std::sqrt(evidence_), kMarginPerNoise * noise_share_);
    return Clamp(sought - margin_, 0.0, 1.0);
  }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive) {
    archive.Number("margin", margin_);
    archive.Number("noise_share", noise_share_);
    archive.Number("evidence", evidence_);
  }

 private:
  double margin_ = 1;
  double noise_share_ = 0;
  double evidence_ = 0;  // 1 / the variance of the margin.
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_MARGIN_GAUGE_H_
