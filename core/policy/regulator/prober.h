// Chooses the covariance of the probe.
//
// Probing at a cost c per step leaves the gain wrong by about v / (c × age) per step, where v is
// the variance of the next state's cost to go. The sum of both is least for c ∝ √(v / age).

#ifndef WARY_CORE_POLICY_REGULATOR_PROBER_H_
#define WARY_CORE_POLICY_REGULATOR_PROBER_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/policy/policy.h"
#include "core/policy/regulator/cost_moments.h"
#include "core/problem/cost.h"
#include "core/record.h"

namespace wary {

class Prober {
 public:
  // Call once a step. `age` is the number of steps learned from.
  void Choose(const CostMoments& moments, const Tangent& tangent, const Cost& cost,
              std::int64_t age, Matrix& covariance);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive) { archive.Number("spread", spread_); }

 private:
  double spread_ = 1;  // The mean of √v over the additive noise's cost.
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_PROBER_H_
