#include "core/policy/planner/local_regulator.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/policy/guards.h"
#include "core/policy/planner/tuning.h"

namespace wary {

LocalRegulator::LocalRegulator(const Problem& problem, const Region& region, Model& model)
    : problem_(problem),
      region_(region),
      model_(model),
      regulator_(problem, model.noise_terms(), problem.actions()),
      zone_(problem, region, model, regulator_),
      free_action_(problem.cost.free_action),
      terminal_slope_(problem.cost.state_hessian()),
      last_offset_(Vector::Zero(problem.states())),
      deviation_(problem.states()) {}

bool LocalRegulator::ChoosePoint() {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Vector& steady = regulator_.steady_state().point();
  Vector& point = regulator_.model().point;
  bool believed = true;
  for (Index i = 0; i < n; ++i) {
    const double slack = kNearby * region_.radius(i);
    const bool costs = problem_.cost.Weighs(i);
    point(i) = Clamp(steady(i), (costs ? problem_.cost.setpoint(i) : problem_.state_min(i)) - slack,
                     (costs ? problem_.cost.setpoint(i) : problem_.state_max(i)) + slack);
    believed = believed && point(i) == steady(i);
  }
  point.tail(m) = steady.tail(m).cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
  if (believed) return true;
  for (Index i = 0; i < n; ++i) {
    if (problem_.cost.Weighs(i)) point(i) = problem_.cost.setpoint(i);
  }
  return false;
}

void LocalRegulator::Rehearse(int most_rounds) {
  ChoosePoint();
  model_.Linearise(regulator_.model());
  regulator_.Rehearse(most_rounds);
  zone_.Adapt();
  believed_ = ChoosePoint();
  deviation_ = regulator_.steady_state().point().head(problem_.states()) - problem_.cost.setpoint;
  last_offset_ -= deviation_;
  unrest_ += (std::fmin(region_.Length(last_offset_) / kNearby, 1) - unrest_) / kShortestHorizon;
  last_offset_ = deviation_;
  for (Index j = 0; j < problem_.actions(); ++j) {
    free_action_(j) = problem_.cost.learn_free_action[j]
                          ? regulator_.model().point(problem_.states() + j)
                          : problem_.cost.free_action(j);
  }
  const Matrix& slope = regulator_.critic().slope;
  const double steepest = 2 * kLongestSettling * region_.TypicalCost(problem_.cost);
  terminal_slope_ = std::min(steepest / (region_.Size(slope) + kTiny), 1.0) * slope;
}

double LocalRegulator::Share(VectorView state) {
  if (!believed_ || regulator_.bounded()) return 0;
  deviation_ = state - regulator_.steady_state().point().head(state.size());
  problem_.Wrap(deviation_);
  return Clamp((1 - zone_.Depth(deviation_)) / (1 - kZoneShrinkage), 0.0, 1.0);
}

void LocalRegulator::Act(VectorView state, Eigen::Ref<Vector> action) {
  const Vector& point = regulator_.model().point;
  deviation_ = state - point.head(state.size());
  problem_.Wrap(deviation_);
  action = (point.tail(action.size()) + regulator_.gain().lazyProduct(deviation_))
               .cwiseMax(problem_.action_min)
               .cwiseMin(problem_.action_max);
}

void LocalRegulator::Critic(VectorView state, LocalCritic& critic, bool whole) {
  deviation_ = state - centre();
  problem_.Wrap(deviation_);
  critic.slope = whole ? regulator_.critic().slope : terminal_slope_;
  critic.costate.noalias() = critic.slope.lazyProduct(deviation_);
  critic.value = critic.costate.dot(deviation_) / 2;
}

double LocalRegulator::NoiseCost() {
  const LocalModel& model = regulator_.model();
  const Matrix& factors = model.noise.factors;
  return (model.additive_covariance + factors.lazyProduct(factors.transpose()))
             .cwiseProduct(terminal_slope_)
             .sum() /
         2;
}

void LocalRegulator::Transfer(Archive& archive) {
  archive.Part("regulator", regulator_);
  archive.Part("zone", zone_);
  archive.Array("free_action", free_action_);
  archive.Count("believed", believed_, true);
  archive.Array("terminal_slope", terminal_slope_);
  archive.Array("last_offset", last_offset_);
  archive.Number("unrest", unrest_);
}

}  // namespace wary
