// An Outlook's plant under Δu = K s + v. While K and the critic solve Theorems 1 and 2, a departure
// v costs exactly ½ vᵀ (∂²C/∂u²) v, whatever comes after it. So the best plan with no bounds is
// known, and any other costs its squared distance from that one.
//
// What lies ahead adds a term gₖᵀζ to each step's cost and an input wₖ to the plant. The critic
// then gains a costate λₖ, which Theorem 1 carries back, and Theorem 2 gives each step's best v:
//
//   t = gₖ + γ jacobianᵀ (λₖ₊₁ + H wₖ),   vₖ = −(∂²C/∂u²)⁻¹ t_u,   λₖ = t_s + Kᵀ t_u.

#ifndef WARY_CORE_POLICY_LOOKAHEAD_CLOSED_LOOP_H_
#define WARY_CORE_POLICY_LOOKAHEAD_CLOSED_LOOP_H_

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "core/policy/linear_design.h"
#include "core/policy/lookahead/prospect.h"
#include "core/policy/outlook.h"

namespace wary {

// Keeps references to its arguments. Holds scratch only. Allocates only on construction.
class ClosedLoop {
 public:
  ClosedLoop(const Problem& problem, const Outlook& outlook, Index most_steps);

  // After each change of the outlook. The rest may be called only if this returns true.
  bool Design();

  const Matrix& gain() const { return gain_; }
  // The steps in which the loop settles.
  Index settling() const { return settling_; }

  // Departures are measured as w = root v, so that each costs ½ |w|².
  void ToPlan(const Vector& departure, Vector& plan) const;
  void FromPlan(VectorView plan, Vector& departure) const;
  // The response of s to w: first after one step, and then after one more with each call.
  const Matrix& FirstResponse();
  const Matrix& NextResponse();

  // Finds the best departures for this many steps. Returns false if they are all 0.
  bool Anticipate(const Prospect& prospect, Index steps);
  // Follows them, with `surprise` added to the first step's states. Column k is (x, last u) −
  // origin after k + 1 steps.
  const Matrix& Follow(const Prospect& prospect, Index steps, const Vector& surprise);

 private:
  bool DesignOwnLaw();
  void Close(const Matrix& gain);
  Index MeasureSettling();
  // Sets the maps from a lasting change of the setpoint or the disturbances to the steady action's.
  void MapSteadyActions();
  // Sets level_ to the disturbances' distance from the model's, and push_ to what acts on the
  // plant.
  void Disturb(const Prospect& prospect, Index step);
  // Sets turns_ to the whole periods that bring the path nearest to the state.
  void CountTurns(const Prospect& prospect);
  // Sets gradient_ to gₖ, and next_ to H wₖ.
  void Force(const Prospect& prospect, Index step);
  // Adds what the disturbances will do while the delay runs.
  void BridgeDelay(const Prospect& prospect);

  const Problem& problem_;
  const Outlook& outlook_;
  LinearDesign design_;
  Matrix gain_, loop_, inverse_root_;
  Eigen::LLT<Matrix> cholesky_;
  Matrix state_hessian_, action_offset_;  // Of the cost that the law was designed for.
  Matrix disturbance_costate_, drift_costate_;
  Index settling_ = 0;

  bool mapped_ = false, factored_ = false;
  Matrix by_setpoint_, by_disturbance_;
  Eigen::PartialPivLU<Matrix> lu_, action_lu_;

  Matrix departures_, path_;
  Matrix stage_, scratch_, square_, response_, spare_, sources_, steady_, weighted_, normal_,
      choices_, chosen_;
  Vector gradient_, costate_, next_, point_, setpoint_, turns_, error_, level_, push_, action_,
      slope_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_LOOKAHEAD_CLOSED_LOOP_H_
