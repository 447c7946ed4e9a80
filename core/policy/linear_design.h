// The affine actor and critic of the plant s' = jacobian (s, u), where a step costs ½ ζᵀ stage ζ
// for ζ = (s, u). The critic is carried over a long horizon by doubling, and Theorems 1 and 2 then
// give the actor and the critic that go with it.

#ifndef WARY_CORE_POLICY_LINEAR_DESIGN_H_
#define WARY_CORE_POLICY_LINEAR_DESIGN_H_

#include "core/dhp/targets.h"
#include "core/policy/doubling.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"

namespace wary {

// Holds scratch only. Not thread-safe. Allocates only on construction.
class LinearDesign {
 public:
  LinearDesign(Index states, Index actions);
  LinearDesign(const LinearDesign&) = delete;
  LinearDesign& operator=(const LinearDesign&) = delete;

  // The critic's slope for 2^doublings steps.
  const Matrix& Critic(const Matrix& jacobian, const Matrix& stage, double discount, int doublings);
  // Applies both theorems to that critic. Returns whether the results below are finite.
  bool Finish(const Matrix& stage);

  const Matrix& gain() const { return actor_.gain; }
  const Matrix& slope() const { return target_.slope; }
  auto curvature() const {
    return targets_.cost().hessian.bottomRightCorner(still_.size(), still_.size());
  }

  Doubler& doubler() { return doubler_; }

 private:
  Problem posed_;
  Targets targets_;
  Doubler doubler_;
  LocalModel local_;
  LocalCritic next_, target_;
  LocalActor actor_;
  Vector still_, below_, above_;
};

// result += mapᵀ form map. `scratch` has the rows of `result`, and at least a column for each row
// of `map`.
void AddForm(MatrixView map, MatrixView form, Matrix& scratch, Matrix& result);

}  // namespace wary

#endif  // WARY_CORE_POLICY_LINEAR_DESIGN_H_
