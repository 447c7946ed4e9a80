#include "core/policy/planner/explorer.h"

#include <cmath>

#include "core/base/clamp.h"
#include "core/linalg/product.h"
#include "core/policy/planner/tuning.h"

namespace wary {

Explorer::Explorer(const World& world)
    : world_(world),
      problem_(world.problem),
      starts_(problem_, world.region),
      actions_(Matrix::Zero(problem_.actions(), 2)),
      state_(problem_.states()),
      next_(problem_.states()),
      offset_(problem_.states()),
      local_(problem_.states(), problem_.actions(), world.model.noise_terms(), 0),
      drift_(problem_.states(), problem_.states()),
      carried_(drift_.rows(), drift_.cols()) {}

double Explorer::StateCost(VectorView state) {
  offset_ = state - problem_.cost.setpoint;
  problem_.Wrap(offset_);
  return problem_.cost.OfDeviation(offset_);
}

void Explorer::CarryDrift(VectorView action) {
  local_.point << state_, action;
  world_.model.Linearise(local_);
  SetProduct(local_.jacobian.leftCols(state_.size()), drift_, carried_);
  drift_.swap(carried_);
}

double Explorer::Rehearse(VectorView state, std::int64_t steps, double hope) {
  const double deviations = std::sqrt(kClearOfChance);
  state_ = state;
  drift_.setZero();
  double sum = 0;
  for (std::int64_t left = steps; left > 0; --left) {
    if (hope == 0) CarryDrift(Held(left));
    world_.model.Step(state_, Held(left), next_);
    const Vector* const doubt = world_.model.Doubt();
    if (doubt == nullptr) return HUGE_VAL;
    drift_.diagonal() += *doubt;
    const double cost = StateCost(next_);
    if (2 * left <= steps + 1) sum += cost;
    for (Index i = 0; i < next_.size(); ++i) {
      const double margin = deviations * drift_.row(i).norm();
      const double low = next_(i) - margin;
      const double high = next_(i) + margin;
      const bool ranged =
          problem_.period(i) > 0 || (low >= problem_.state_min(i) && high <= problem_.state_max(i));
      const bool limited =
          !problem_.HasLimit(i) || (low >= problem_.limit_min(i) && high <= problem_.limit_max(i));
      if (hope == 0 && !(ranged && limited)) return HUGE_VAL;
      const double reach = problem_.cost.Weighs(i) ? hope * (*doubt)(i) : 0;
      state_(i) = next_(i) - Clamp(offset_(i), -reach, reach);
    }
    if (world_.terminals.Contains(state_)) return HUGE_VAL;
  }
  return sum / std::ceil(static_cast<double>(steps) / 2);
}

bool Explorer::Stuck(VectorView state) {
  cost_ += (StateCost(state) - cost_) / (stuck_for_ == 0 ? 1 : kShortestHorizon);
  if (cost_ < mark_ / 2) stuck_for_ = 0;
  if (stuck_for_++ == 0) mark_ = cost_;
  // Within a scale of the setpoint, the probe is exploration enough.
  const bool far = cost_ > problem_.cost.state_hessian().trace() / 2;
  return far && static_cast<double>(stuck_for_) > kLongestSettling;
}

void Explorer::Draw(const Vector& action) {
  for (Index j = 0; j < actions_.rows(); ++j) {
    const double radius = world_.region.radius(problem_.states() + j);
    for (double& held : actions_.row(j)) {
      held = Clamp(action(j) + radius * random_.Symmetric(), problem_.action_min(j),
                   problem_.action_max(j));
    }
  }
}

std::int64_t Explorer::TryEscape(VectorView state) {
  turn_ = static_cast<std::int64_t>(random_.Uniform() * kShortestHorizon);
  const double expected = Rehearse(state, kShortestHorizon, 0);
  const bool pays = expected > cost_ / 2 && expected < HUGE_VAL &&
                    Rehearse(state, kShortestHorizon, std::sqrt(kClearOfChance)) < cost_ / 2;
  return pays ? kShortestHorizon : 0;
}

std::int64_t Explorer::TrySurvey(VectorView state) {
  // Nothing says that the plant can be stopped there before it crosses a limit.
  for (Index i = 0; i < state.size(); ++i) {
    if (problem_.HasLimit(i)) return 0;
  }
  const Matrix& jacobian = world_.near_rest.regulator().model().jacobian;
  double authority = 0;
  for (Index j = problem_.states(); j < jacobian.cols(); ++j) {
    const double effect = world_.region.radius(j) * world_.region.Length(jacobian.col(j));
    authority = std::hypot(authority, effect);
  }

  turn_ = 0;
  state_ = state;
  for (std::int64_t steps = 1; steps <= kShortestHorizon; ++steps) {
    world_.model.Step(state_, Held(1), next_);
    const Vector* const doubt = world_.model.Doubt();
    if (doubt == nullptr || !starts_.Cover(next_)) return 0;
    if (std::sqrt(kClearOfChance) * world_.region.Length(*doubt) > authority &&
        (doubt->array().square() > world_.model.Noise().diagonal().array()).any()) {
      return Rehearse(state, steps, 0) < HUGE_VAL ? steps : 0;
    }
    state_ = next_;
  }
  return 0;
}

bool Explorer::Explore(VectorView state, Standing standing, Vector& action) {
  const bool stuck = standing == Standing::kLost && Stuck(state);
  if (standing != Standing::kLost) stuck_for_ = 0;
  if (left_ > 0) {
    const bool needless = !surveys_ && standing != Standing::kLost;
    if (needless || Rehearse(state, left_, 0) == HUGE_VAL) left_ = 0;
  } else if (stuck || (standing == Standing::kAtRest && starts_.surround())) {
    Draw(action);
    surveys_ = !stuck;
    left_ = stuck ? TryEscape(state) : TrySurvey(state);
    if (left_ > 0) stuck_for_ = 0;
  }
  if (left_ == 0) return false;
  action = Held(left_--);
  return true;
}

void Explorer::Transfer(Archive& archive) {
  archive.Part("starts", starts_);
  archive.Count("stuck_for", stuck_for_, kMaxCount);
  archive.Number("mark", mark_);
  archive.Number("cost", cost_);
  archive.Array("actions", actions_);
  archive.Count("left", left_, kShortestHorizon);
  archive.Count("turn", turn_, kShortestHorizon);
  archive.Count("surveys", surveys_, true);
  archive.Part("random", random_);
}

}  // namespace wary
