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

  // Whether its critic says anything of the plant: a gain stabilises the model, and its steady
  // state is near the setpoint and stays put. One that wanders is where the model only guesses, as
  // when the states are tied to each other, like an angle's sine and cosine.
  bool credible() const { return believed_ && !regulator_.bounded() && unrest_ < kSamePlace; }

  // The regulator's share in the decision at this state: 1 near the steady state, 0 far from it.
  double Share(VectorView state);

  // The regulator's action, clipped to the Problem's limits.
  void Act(VectorView state, Eigen::Ref<Vector> action);
  // The regulator's critic, with a value of 0 at the steady state. Unless `whole`, its slope is
  // terminal_slope().
  void Critic(VectorView state, LocalCritic& critic, bool whole = false);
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
  Vector last_offset_;  // Of the steady state from the setpoint.
  double unrest_ = 0;   // The mean length by which that has lately moved in a step, over kNearby.

  Vector deviation_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_LOCAL_REGULATOR_H_
