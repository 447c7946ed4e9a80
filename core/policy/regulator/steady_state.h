// Finds the state and action at which the plant should rest: of all that the model can hold within
// the action's limits, the cheapest. A bias, estimated from the model's recent errors, is
// added to the model first. That removes any steady offset, and since the errors are measured
// against the action really applied, nothing winds up at a limit.

#ifndef WARY_CORE_POLICY_REGULATOR_STEADY_STATE_H_
#define WARY_CORE_POLICY_REGULATOR_STEADY_STATE_H_

#include <Eigen/LU>
#include <cmath>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/dhp/targets.h"
#include "core/policy/guards.h"
#include "core/policy/regulator/mapped_qp.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class SteadyState {
 public:
  explicit SteadyState(const Problem& problem);

  const Vector& point() const { return point_; }  // (x, u)
  // ∂C/∂u there, in each action that a limit holds back; 0 for the others.
  const Vector& pressure() const { return pressure_; }
  const Vector& bias() const { return bias_; }
  // Steps since the latest Unsettle(), if there was one.
  std::int64_t quiet_steps() const {
    return tracking() ? std::llround(std::fmin(quiet_steps_, kDiverged)) : kMaxCount;
  }

  // `targets` holds the expansion for `model`. Any gain will do that leaves no closed-loop pole
  // at 1.
  // `leak` pretends that the state is also drawn to the setpoint by this share per step, which
  // keeps a young model's errors from adding up to a distant steady state.
  // An action of high relative `ignorance` is not relied on to hold the setpoint.
  void Solve(const LocalModel& model, const Targets& targets, const Matrix& gain,
             const Vector& ignorance, double leak);

  // Says where the plant is. A state without a cost that does not settle, such as a distance
  // travelled or the weather, is taken to stay near there.
  void Follow(const Vector& state) {
    present_ = state;
    followed_ = true;
  }
  // Starts again from the setpoint and the free action.
  void Restart() { point_ << problem_.cost.setpoint, problem_.cost.free_action; }

  // Takes in the next state minus its prediction, with `trust` from 0 to 1. Until Unsettle() is
  // first called this does nothing: the model's own constant is then the better estimate.
  void Observe(VectorView residual, double trust);
  // The plant or the setpoint changed, so the bias is followed quickly for a while.
  void Unsettle() { quiet_steps_ = 0; }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  bool tracking() const { return quiet_steps_ >= 0; }
  void HoldUnsettledStates(const LocalModel& model);
  void ExpandCost(const Targets& targets, const Vector& ignorance);
  // Sets normal_ and gradient_ to cost_'s in v.
  void Reduce();
  void ShareEffort(const Targets& targets);

  const Problem& problem_;
  Vector point_, pressure_, bias_, present_;
  bool followed_ = false;
  double quiet_steps_ = -1;

  Expansion cost_;
  Matrix loop_, sources_, family_, weighted_, normal_, firm_, scaled_;
  Vector deviation_, from_present_, response_, slope_, gradient_, candidate_, unreliable_, effort_;
  Eigen::PartialPivLU<Matrix> lu_;
  MappedQp qp_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_STEADY_STATE_H_
