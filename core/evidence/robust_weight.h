// What every fit does about outliers. A surprise is a squared error over its predicted variance.
// Up to kGrossSurprise an error counts in full, so that heavy tails and skew bias no moment.

#ifndef WARY_CORE_EVIDENCE_ROBUST_WEIGHT_H_
#define WARY_CORE_EVIDENCE_ROBUST_WEIGHT_H_

#include "core/evidence/tuning.h"

namespace wary {

// The weight of each error in a mean. It falls so fast that a grosser error pulls less.
template <typename Surprises>
auto RobustWeight(const Surprises& surprises) {
  return (kGrossSurprise / surprises.max(kGrossSurprise)).square();
}

// The factor by which each error is cut before it counts toward a variance: by the same weight, but
// to no less than kOutlierCharge variances, so that noise which has really grown is followed.
template <typename Surprises>
auto RobustCut(const Surprises& surprises) {
  return RobustWeight(surprises).max(kOutlierCharge / surprises.max(kGrossSurprise)).sqrt();
}

}  // namespace wary

#endif  // WARY_CORE_EVIDENCE_ROBUST_WEIGHT_H_
