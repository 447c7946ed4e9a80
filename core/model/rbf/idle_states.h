// Finds the states that have no cost or limit and move no other, such as the distance travelled.
// Such a state can wander far beyond its steps so far. A policy that saw its chance effects, on the
// mean or on the noise, would give up the setpoint to hold it back.

#ifndef WARY_CORE_MODEL_RBF_IDLE_STATES_H_
#define WARY_CORE_MODEL_RBF_IDLE_STATES_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/evidence/rbf_memory.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/network.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Keeps references to its arguments. Allocates only on construction.
class IdleStates {
 public:
  IdleStates(const Problem& problem, const RbfInputs& inputs);

  // Judges which states move those from `first` on, by their network, which was just fitted.
  void Judge(Index first, RbfNetwork& network, RbfMemory& memory);

  bool Has(Index state) const { return moves_.col(state).isZero(0); }

  // Puts each idle state's input where it last was.
  void Hide(Vector& inputs) const;
  // The same for a tangent. A regulator's, which has ignorance terms, loses their motion too.
  void Hide(LocalModel& model) const;

  void Transfer(Archive& archive);

 private:
  bool Matters(Index state) const;

  const Problem& problem_;
  const RbfInputs& inputs_;
  Matrix moves_;   // 1 where the column's state moves the row's. On the diagonal, if it matters.
  Vector latest_;  // The inputs of the latest step.
  Vector point_;
  Eigen::ArrayXd effects_, weights_, sums_, squares_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_IDLE_STATES_H_
