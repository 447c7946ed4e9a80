#include "core/policy/regulator/steady_state.h"

#include <algorithm>

#include "core/base/clamp.h"
#include "core/linalg/product.h"

namespace wary {
namespace {

// The share of its weight that an action with a learned free value still pays. It only chooses
// among steady actions that hold the setpoint equally well.
constexpr double kTieBreak = 1e-7;
// It pays all of its weight once its effect is within about two deviations of nothing.
constexpr double kDoubtPrice = 500;
constexpr double kLongestSettlingTime = 100;  // In steps.
// How much stiffer than the rest of the cost a limit is.
constexpr double kLimitFirmness = 1e6;
constexpr double kFarthestRest = 1e9;
// The share of each error that the disturbance takes in, once the plant has long been at rest.
constexpr double kSlowestTracking = 0.02;

}  // namespace

SteadyState::SteadyState(const Problem& problem)
    : problem_(problem),
      point_(problem.states() + problem.actions()),
      pressure_(Vector::Zero(problem.actions())),
      disturbance_(Vector::Zero(problem.states())),
      present_(disturbance_),
      cost_(point_.size()),
      loop_(problem.states(), problem.states()),
      sources_(problem.states(), problem.actions() + 1),
      family_(point_.size(), problem.actions() + 1),
      weighted_(family_),
      normal_(problem.actions(), problem.actions()),
      deviation_(point_.size()),
      from_present_(problem.states()),
      response_(problem.states()),
      slope_(point_.size()),
      choice_(problem.actions()),
      candidate_(point_.size()),
      held_at_(problem.actions()),
      firmness_(problem.actions()),
      lu_(problem.states()),
      cholesky_(problem.actions()) {
  Restart();
}

void SteadyState::ExpandCost(const LocalModel& model, const Targets& targets, const Vector& doubt) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  cost_.hessian.setZero();
  cost_.hessian.topLeftCorner(n, n) = problem_.cost.state_hessian();
  cost_.hessian.bottomRightCorner(m, m) = problem_.cost.action_hessian();
  bool holds_setpoint = false;
  for (Index j = 0; j < m; ++j) {
    if (!problem_.cost.learn_free_action[j]) continue;
    holds_setpoint = true;
    cost_.hessian.row(n + j).setZero();
    cost_.hessian.col(n + j).setZero();
    cost_.hessian(n + j, n + j) = std::fmin(kTieBreak + kDoubtPrice * std::pow(doubt(j), 3), 1.0) *
                                  problem_.cost.action_hessian()(j, j);
  }
  deviation_ << model.point.head(n) - problem_.cost.setpoint,
      model.point.tail(m) - problem_.cost.free_action;
  problem_.Wrap(deviation_.head(n));
  cost_.gradient.noalias() = cost_.hessian.lazyProduct(deviation_);

  // Ignorance keeps an early, wild model from asking for a wild action. Noise would trade an offset
  // for less variance, which is wanted only where the user has put a price on the steady action.
  cost_.gradient += targets.ignorance_cost().gradient;
  cost_.hessian += targets.ignorance_cost().hessian;
  if (holds_setpoint) return;
  cost_.gradient += targets.noise_cost().gradient;
  cost_.hessian += targets.noise_cost().hessian;
}

// A costless state that the closed loop would take too long to settle is drawn toward where
// it is now. At rest that changes nothing.
void SteadyState::HoldUnsettledStates(const LocalModel& model) {
  const Index n = problem_.states();
  from_present_ = model.point.head(n) - present_;
  problem_.Wrap(from_present_);
  bool anchored = false;
  for (Index i = 0; i < n; ++i) {
    if (problem_.cost.Weighs(i)) continue;
    response_ = lu_.solve(Vector::Unit(n, i));
    const double leak = 1 / kLongestSettlingTime - 1 / std::abs(response_(i));
    if (!(leak > 0)) continue;
    anchored = true;
    loop_(i, i) += leak;
    sources_(i, problem_.actions()) -= leak * from_present_(i);
  }
  if (anchored) lu_.compute(loop_);
}

void SteadyState::Solve(const LocalModel& model, const Targets& targets, const Matrix& gain,
                        const Vector& doubt, double leak) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const auto b = model.jacobian.rightCols(m);

  // With δu = K δx + v, the steady states are δz = family (v, 1). Closing the loop first keeps this
  // well posed for plants that integrate.
  SetProduct(b, gain, loop_);
  loop_ = -model.jacobian.leftCols(n) - loop_;
  loop_.diagonal().array() += 1 + leak + 1e-9;
  ExpandCost(model, targets, doubt);
  sources_ << b, model.mean + disturbance_ - model.point.head(n);
  sources_.col(m) -=
      leak * (problem_.cost.state_hessian().diagonal().array() > 0).select(deviation_.head(n), 0);
  lu_.compute(loop_);
  if (followed_) HoldUnsettledStates(model);
  family_.topRows(n) = lu_.solve(sources_);
  SetProduct(gain, family_.topRows(n), family_.bottomRows(m));
  family_.bottomLeftCorner(m, m).diagonal().array() += 1;
  const auto directions = family_.leftCols(m);

  firmness_.setZero();
  held_at_.setZero();
  for (Index held = 0; held <= m; ++held) {
    SetProduct(cost_.hessian, family_, weighted_);
    SetProduct(directions.transpose(), weighted_.leftCols(m), normal_);
    normal_.diagonal() *= 1 + 1e-14;
    slope_ = cost_.gradient + weighted_.col(m);
    choice_.noalias() = -directions.transpose().lazyProduct(slope_);
    cholesky_.compute(normal_);
    choice_ = cholesky_.solve(choice_);
    candidate_.noalias() = model.point + family_.col(m) + directions.lazyProduct(choice_);

    // Holds the action that is farthest past a limit, and solves again.
    const auto action = candidate_.tail(m);
    const auto excess = (action - problem_.action_max).cwiseMax(problem_.action_min - action);
    Index j = 0;
    if (!((firmness_.array() > 0).select(0, excess).maxCoeff(&j) > 0)) break;
    held_at_(j) = Clamp(action(j), problem_.action_min(j), problem_.action_max(j));
    firmness_(j) = kLimitFirmness * (normal_.trace() + problem_.cost.action_hessian()(j, j) / 2);
    cost_.hessian(n + j, n + j) += firmness_(j);
    cost_.gradient(n + j) += firmness_(j) * (model.point(n + j) - held_at_(j));
  }
  if (!(candidate_.lpNorm<1>() < kFarthestRest)) return;
  point_ = candidate_;
  pressure_ = firmness_.cwiseProduct(held_at_ - point_.tail(m));
}

void SteadyState::Observe(VectorView residual, double trust) {
  if (!tracking()) return;
  const double rate = std::max(2 / (10 + quiet_steps_), kSlowestTracking);
  disturbance_ += trust * rate * (residual - disturbance_);
  quiet_steps_ += trust;
}

void SteadyState::Transfer(Archive& archive) {
  archive.Array("point", point_);
  archive.Array("pressure", pressure_);
  archive.Array("disturbance", disturbance_);
  archive.Array("present", present_);
  archive.Count("followed", followed_, true);
  archive.Number("quiet_steps", quiet_steps_);
}

}  // namespace wary
