// A model with memory as a plant of known state
//
//   s = (z, y − setpoint, last u − free action),   s' = jacobian (s, Δu) + input η,
//
// and where that plant will come to rest. Below, ζ = (s, Δu).

#ifndef WARY_CORE_POLICY_MEMORY_REALISATION_H_
#define WARY_CORE_POLICY_MEMORY_REALISATION_H_

#include <Eigen/LU>

#include "core/algebra.h"
#include "core/model/memory/past.h"
#include "core/model/memory/selection.h"
#include "core/problem/cost.h"

namespace wary {

// Allocates only on construction.
class Realisation {
 public:
  explicit Realisation(const BankShape& shape);

  // `past` is that of the fit's bank. Levels enter only the jacobian, as deviations.
  void Build(const MemoryFit& fit, const Past& past);
  // Finds the rest, after Build() from a fit without levels.
  void FindRest(const MemoryFit& fit, const Cost& cost);

  Index size() const { return jacobian.rows(); }
  Index error_at() const { return shape_.size(); }
  Index action_at() const { return shape_.size() + shape_.states; }

  // The filters' own rows: z' = filter z + from_action Δu + what the readings add.
  const Matrix& filter() const { return filter_; }
  const Matrix& from_action() const { return from_action_; }

  Matrix jacobian, input;
  Matrix by_disturbance;  // What a change of the measured disturbances adds to s.
  Matrix regressors;      // The fit's filters, from ζ.
  // How far the readings and the actions are from the cheapest rest that the model can hold, from
  // ζ. The second is shrunk by the doubt in the steady gain.
  Matrix reading_offset, action_offset;

  // Projects a change of the actions onto those that leave the weighed readings' rest as it is.
  Matrix spare;

 private:
  void SumOverFuture(const MemoryFit& fit);
  void ChooseRest(const Cost& cost);

  BankShape shape_;
  Past work_;
  Vector zero_reading_, zero_disturbance_, zero_action_;
  // At rest, the readings and the actions have moved by d and δ, with lag d = gain δ + pending ζ.
  Matrix lag_, gain_, pending_, doubt_;
  Matrix filter_, from_action_, total_, summed_, steps_, weighted_, normal_, sources_;
  Matrix conditions_, demands_, rest_, whitened_, spread_;
  Eigen::PartialPivLU<Matrix> rest_lu_, noise_lu_, action_lu_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_MEMORY_REALISATION_H_
