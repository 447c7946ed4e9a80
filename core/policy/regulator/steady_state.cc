#include "core/policy/regulator/steady_state.h"

#include <algorithm>

#include "core/linalg/product.h"
#include "core/policy/regulator/tuning.h"

namespace wary {
namespace {

// Whether several actions cost nothing at rest, so that they might cancel each other for free.
bool HasTies(const Cost& cost) { return std::ranges::count(cost.learn_free_action, true) > 1; }

}  // namespace

SteadyState::SteadyState(const Problem& problem)
    : problem_(problem),
      point_(problem.states() + problem.actions()),
      pressure_(Vector::Zero(problem.actions())),
      bias_(Vector::Zero(problem.states())),
      present_(bias_),
      cost_(point_.size()),
      loop_(problem.states(), problem.states()),
      sources_(problem.states(), problem.actions() + 1),
      family_(point_.size(), problem.actions() + 1),
      weighted_(family_),
      normal_(problem.actions(), problem.actions()),
      firm_(normal_),
      scaled_(normal_),
      deviation_(point_.size()),
      from_present_(problem.states()),
      response_(problem.states()),
      slope_(point_.size()),
      gradient_(problem.actions()),
      candidate_(point_.size()),
      unreliable_(Vector::Zero(problem.actions())),
      effort_(problem.actions()),
      lu_(problem.states()),
      qp_(problem.actions()) {
  Restart();
}

void SteadyState::Reduce() {
  const Index m = problem_.actions();
  SetProduct(cost_.hessian, family_, weighted_);
  SetProduct(family_.leftCols(m).transpose(), weighted_.leftCols(m), normal_);
  slope_ = cost_.gradient + weighted_.col(m);
  gradient_.noalias() = family_.leftCols(m).transpose().lazyProduct(slope_);
}

void SteadyState::ExpandCost(const Targets& targets, const Vector& ignorance) {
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
  }
  if (HasTies(problem_.cost)) {
    Reduce();
    firm_ = normal_;
  }
  for (Index j = 0; j < m; ++j) {
    if (!problem_.cost.learn_free_action[j]) continue;
    unreliable_(j) = std::fmin(std::pow(ignorance(j) * kClearOfChance, 3), 1.0);
    cost_.hessian(n + j, n + j) = (kSlight + unreliable_(j)) * problem_.cost.action_hessian()(j, j);
  }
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
    const double leak = 1 / kLongestSettling - 1 / std::abs(response_(i));
    if (!(leak > 0)) continue;
    anchored = true;
    loop_(i, i) += leak;
    sources_(i, problem_.actions()) -= leak * from_present_(i);
  }
  if (anchored) lu_.compute(loop_);
}

void SteadyState::Solve(const LocalModel& model, const Targets& targets, const Matrix& gain,
                        const Vector& ignorance, double leak) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const auto b = model.jacobian.rightCols(m);

  // With δu = K δx + v, the steady states are δz = family (v, 1). Closing the loop first keeps this
  // well posed for plants that integrate.
  SetProduct(b, gain, loop_);
  loop_ = -model.jacobian.leftCols(n) - loop_;
  loop_.diagonal().array() += 1 + leak + 1 / kDiverged;
  deviation_ << model.point.head(n) - problem_.cost.setpoint,
      model.point.tail(m) - problem_.cost.free_action;
  problem_.Wrap(deviation_.head(n));
  sources_ << b, model.mean + bias_ - model.point.head(n);
  sources_.col(m) -=
      leak * (problem_.cost.state_hessian().diagonal().array() > 0).select(deviation_.head(n), 0);
  lu_.compute(loop_);
  if (followed_) HoldUnsettledStates(model);
  family_.topRows(n) = lu_.solve(sources_);
  SetProduct(gain, family_.topRows(n), family_.bottomRows(m));
  family_.bottomLeftCorner(m, m).diagonal().array() += 1;
  const auto to_action = family_.bottomLeftCorner(m, m);

  ExpandCost(targets, ignorance);
  Reduce();
  candidate_ = model.point + family_.col(m);
  candidate_.noalias() += family_.leftCols(m).lazyProduct(qp_.Solve(
      normal_, gradient_, to_action, candidate_.tail(m), problem_.action_min, problem_.action_max));
  if (!(candidate_.lpNorm<1>() < kDiverged)) return;
  point_ = candidate_;
  // The critic assumes that the feedback answers a change of action, so the price of a limit is the
  // slope of the steady cost in v. Its slope in u is the open loop's, and would outweigh the gain.
  pressure_.noalias() = to_action.transpose().lazyProduct(qp_.multipliers());
  pressure_ = (pressure_.array() * qp_.multipliers().array() > 0).select(pressure_, 0);
  if (HasTies(problem_.cost)) ShareEffort(targets);
  point_.tail(m) = point_.tail(m).cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
}

// Among the steady actions that hold the same state, takes those nearest to idle, so that a heater
// and a cooler do not both run. With F the curvature of the user's cost in v, and E that which the
// model's error could feign, a move pays F E⁻¹ F: next to nothing for a tie, and else far more than
// any effort.
void SteadyState::ShareEffort(const Targets& targets) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const Cost& cost = problem_.cost;
  const auto to_action = family_.bottomLeftCorner(m, m);
  effort_ = kClearOfChance * targets.ignorance_cost().hessian.diagonal().tail(m) +
            kSlight * firm_.diagonal();
  scaled_ = (effort_.array() + kTiny).inverse().matrix().asDiagonal() * firm_;
  SetProduct(firm_, scaled_, normal_);

  double share = kHuge;
  for (Index j = 0; j < m; ++j) {
    if (cost.learn_free_action[j])
      share = std::min(share, effort_(j) / cost.action_hessian()(j, j));
  }
  for (Index j = 0; j < m; ++j) {
    effort_(j) = cost.learn_free_action[j] ? (share + kTiny) * cost.action_hessian()(j, j) : 0;
    slope_(j) = effort_(j) * (1 - unreliable_(j)) * (point_(n + j) - cost.idle_action(j));
  }
  scaled_ = effort_.asDiagonal() * to_action;
  AddProduct(to_action.transpose(), scaled_, normal_);
  gradient_.noalias() = to_action.transpose().lazyProduct(slope_.head(m));
  candidate_.noalias() += family_.leftCols(m).lazyProduct(qp_.Solve(
      normal_, gradient_, to_action, point_.tail(m), problem_.action_min, problem_.action_max));
  if (candidate_.lpNorm<1>() < kDiverged) point_ = candidate_;
}

void SteadyState::Observe(VectorView residual, double trust) {
  if (!tracking()) return;
  const double rate = 1 / std::min(kFirstTrackingMemory + quiet_steps_, kTrackingMemory);
  bias_ += trust * rate * (residual - bias_);
  quiet_steps_ += trust;
}

void SteadyState::Transfer(Archive& archive) {
  archive.Array("point", point_);
  archive.Array("pressure", pressure_);
  archive.Array("bias", bias_);
  archive.Array("present", present_);
  archive.Count("followed", followed_, true);
  archive.Number("quiet_steps", quiet_steps_);
}

}  // namespace wary
