// The affine part of an RBF session's critic and actor: a Regulator for the model linearised at the
// steady state, and the neighbourhood in which it decides alone.

#ifndef WARY_CORE_POLICY_PLANNER_LOCAL_REGULATOR_H_
#define WARY_CORE_POLICY_PLANNER_LOCAL_REGULATOR_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/model.h"
#include "core/policy/planner/linear_zone.h"
#include "core/policy/regulator/regulator.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Keeps references to its arguments. Allocates only on construction.
class LocalRegulator {
 public:
  LocalRegulator(const Problem& problem, const Region& region, Model& model);

  Regulator& regulator() { return regulator_; }
  Tangent tangent() const { return regulator_.tangent(); }
  // The Problem's, or the steady action where that is learned.
  const Vector& free_action() const { return free_action_; }

  // The steady state, or the setpoint while that cannot be believed.
  auto centre() {
    return (believed_ ? regulator_.model().point : problem_.cost.setpoint).head(problem_.states());
  }

  void Rehearse(int most_rounds);

  // The regulator's share in the decision at this state: 1 near the steady state, 0 far from it.
  double Share(VectorView state);

  // The regulator's action, clipped to the Problem's limits.
  void Act(VectorView state, Eigen::Ref<Vector> action);
  // The regulator's critic, with a value of 0 at the steady state.
  void Critic(VectorView state, LocalCritic& critic);
  // The regulator's slope, cut down where it is too steep to be anything but a poor model's.
  const Matrix& terminal_slope() const { return terminal_slope_; }
  // What the noise at the steady state adds to that value in a step.
  double NoiseCost();

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // Returns whether the steady state was already where it could be believed.
  bool ChoosePoint();

  const Problem& problem_;
  const Region& region_;
  Model& model_;
  Regulator regulator_;
  LinearZone zone_;
  Vector free_action_;
  bool believed_ = false;
  Matrix terminal_slope_;

  Vector deviation_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_LOCAL_REGULATOR_H_
