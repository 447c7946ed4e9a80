// The affine critic and actor, and the actor's error model, around the steady state (x̄, ū):
//
//   λ(x) = λ̄ + H (x − x̄),   u = ū + K (x − x̄)   (eq. 19),   e = Q (x − x̄), Q random   (eq. 20).
//
// These are the whole policy of a linear session, and the affine part of an RBF session's.

#ifndef WARY_CORE_POLICY_REGULATOR_REGULATOR_H_
#define WARY_CORE_POLICY_REGULATOR_REGULATOR_H_

#include <Eigen/Cholesky>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/dhp/targets.h"
#include "core/linalg/box_solver.h"
#include "core/policy/policy.h"
#include "core/policy/regulator/cost_moments.h"
#include "core/policy/regulator/margin_gauge.h"
#include "core/policy/regulator/prober.h"
#include "core/policy/regulator/steady_state.h"
#include "core/policy/regulator/tuning.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Regulator {
 public:
  Regulator(const Problem& problem, Index noise_terms, Index ignorance_terms);

  // The owner fills this, at or near steady_state().point(), before each Rehearse().
  LocalModel& model() { return model_; }
  SteadyState& steady_state() { return steady_state_; }
  const LocalCritic& critic() const { return critic_; }
  const Matrix& gain() const { return actor_.gain; }
  Tangent tangent() const {
    return {
        model_,        steady_state_.point(),    steady_state_.bias(), actor_.gain,     curvature_,
        critic_.slope, steady_state_.pressure(), relative_ignorance_,  extra_discount_, bounded_};
  }
  // How many rounds one step can pay for: fewer for a larger plant.
  int affordable_rounds() const {
    return 1 + kRehearsalWork / static_cast<int>(model_.point.size());
  }
  // Whether the critic is held at its bound: no gain stabilises the model.
  bool bounded() const { return bounded_; }

  // Moves the actor and the critic to their targets, until they settle or `most_rounds` is spent,
  // and then the steady state. Returns whether they settled.
  // `extra_discount` (0 to 1) shortens the horizon beyond what the Problem's discount does.
  bool Rehearse(int most_rounds, double extra_discount = 1);

  // Notes that the plant spent this many steps in states like this one. A regulator that is told
  // so keeps a stability margin that the model's error is unlikely to use up.
  void Visit(VectorView state, double steps);

  // As Policy::Decide().
  void Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision);

  // The covariance of the probe for a model that has learned from `age` steps. Its cost is spread
  // evenly over the actions. Near the steady state its deviation is below the action's scale.
  void Probe(VectorView state, std::int64_t age, Matrix& covariance);

  // Starts from this actor and critic.
  void Assume(MatrixView gain, MatrixView slope);
  // The model, and what follows from it, are left to the next Rehearse().
  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // Sets deviation_, from the steady state.
  void Deviate(VectorView state);
  void FindMoments(VectorView state);
  double DiscountInflation() const;
  void Expand();
  void PriceDelayedNoise();
  void RecordMiss();
  void BoundCritic();

  const Problem& problem_;
  LocalModel model_;
  SteadyState steady_state_;
  LocalCritic critic_;
  LocalActor actor_;
  Matrix noise_slope_;  // H, or under a delay what noise costs until the actor can answer it.
  Matrix curvature_;    // ∂²C/∂u²
  Vector relative_ignorance_;
  bool bounded_ = false;
  double extra_discount_ = 1;
  MarginGauge margin_;
  Prober prober_;

  Targets targets_;
  BoxSolver box_;
  LocalCritic next_, target_;
  LocalActor actor_target_;
  Matrix miss_, weighted_miss_, square_, stage_;
  CostMoments moments_;
  Vector free_action_, deviation_, error_, lower_, upper_, unbounded_below_, unbounded_above_;
  Eigen::LLT<Matrix> state_cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_REGULATOR_H_
