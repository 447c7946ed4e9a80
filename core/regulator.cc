#include <cmath>
#include <limits>

#include "core/regulator.h"

namespace wary {
namespace {

// With γ = 1 the critic of a plant that cannot be stabilised grows without end.
constexpr double kCriticBound = 1e9;
constexpr double kSettled = 1e-4;
constexpr Index kRememberedMisses = 2;
// The actor's error may add this share to the cost to go. More would destabilise a young loop.
constexpr double kLargestErrorShare = 0.01;

}  // namespace

Regulator::Regulator(const Problem& problem, Index noise_terms, Index ignorance_terms)
    : problem_(problem),
      model_(problem.states(), problem.actions(), noise_terms, ignorance_terms),
      steady_state_(problem),
      critic_(problem.states()),
      actor_(problem.states(), problem.actions(), kRememberedMisses),
      noise_slope_(problem.states(), problem.states()),
      curvature_(2 * problem.action_cost),
      targets_(problem),
      box_(problem.actions()),
      next_(critic_),
      target_(critic_),
      actor_target_(problem.states(), problem.actions(), 0),
      miss_(actor_.gain),
      weighted_miss_(miss_),
      square_(noise_slope_),
      stage_(noise_slope_),
      precision_(curvature_),
      factors_(model_.noise.factors),
      offset_(model_.point),
      free_action_(problem.actions()),
      deviation_(problem.states()),
      gradient_(problem.actions()),
      lower_(problem.actions()),
      upper_(problem.actions()),
      unbounded_below_(
          Vector::Constant(problem.actions(), -std::numeric_limits<double>::infinity())),
      unbounded_above_(-unbounded_below_),
      state_cholesky_(problem.states()),
      action_cholesky_(problem.actions()) {
  // A definite start leads to the stabilising solution even where some weights are zero.
  critic_.slope = 2 * problem.state_cost;
  critic_.slope.diagonal().array() += 1e-3;
  noise_slope_ = critic_.slope;
  model_.point = steady_state_.point();
}

void Regulator::Expand() {
  const Index n = problem_.states();
  for (Index j = 0; j < problem_.actions(); ++j) {
    free_action_(j) = problem_.learn_free_action[j] ? model_.point(n + j) : problem_.free_action(j);
  }
  deviation_ = model_.mean + steady_state_.disturbance() - model_.point.head(n);
  next_.costate.noalias() = critic_.costate + critic_.slope.lazyProduct(deviation_);
  next_.costate *= patience_;
  next_.slope = patience_ * critic_.slope;
  PriceDelayedNoise();
  targets_.Expand(model_, free_action_, next_, noise_slope_);
}

// Noise runs through the open loop for `delay` steps, paying the state's cost and feeding the noise
// that multiplies the state, before the critic takes over.
void Regulator::PriceDelayedNoise() {
  const Index n = problem_.states();
  if (problem_.delay > 0) {
    stage_ = 2 * problem_.state_cost;
    for (Index k = 0; k < model_.noise.terms(); ++k) {
      const auto term = model_.noise.jacobian(k).leftCols(n);
      square_.noalias() = noise_slope_.lazyProduct(term);
      stage_.noalias() += problem_.discount * term.transpose().lazyProduct(square_);
    }
  }
  noise_slope_ = next_.slope;
  const auto a = model_.jacobian.leftCols(n);
  for (int step = 0; step < problem_.delay && noise_slope_.trace() < kCriticBound; ++step) {
    square_.noalias() = noise_slope_.lazyProduct(a);
    noise_slope_.noalias() = stage_ + problem_.discount * a.transpose().lazyProduct(square_);
  }
  if (problem_.delay > 0 && noise_slope_.trace() > kCriticBound) {
    noise_slope_ *= kCriticBound / noise_slope_.trace();
  }
}

// H ← (H⁻¹ + I / bound)⁻¹ caps the directions that diverge and leaves the others as they are.
void Regulator::BoundCritic() {
  bounded_ = target_.slope.trace() > kCriticBound / 100;
  if (!bounded_) return;
  square_ = target_.slope / kCriticBound;
  square_.diagonal().array() += 1;
  state_cholesky_.compute(square_);
  state_cholesky_.solveInPlace(target_.slope);
  square_ = (target_.slope + target_.slope.transpose()) / 2;
  target_.slope = square_;
  target_.costate.setZero();
}

void Regulator::RecordMiss() {
  miss_ = (actor_.gain - miss_) / std::sqrt(double{kRememberedMisses});
  weighted_miss_.noalias() = curvature_.lazyProduct(miss_);
  const double cost = miss_.cwiseProduct(weighted_miss_).sum();
  const double allowed = kLargestErrorShare * 2 * problem_.state_cost.trace() / kRememberedMisses;
  if (cost > allowed) miss_ *= std::sqrt(allowed / cost);
  for (Index k = kRememberedMisses - 1; k > 0; --k) {
    actor_.error.jacobian(k) = actor_.error.jacobian(k - 1);
  }
  actor_.error.jacobian(0) = miss_;
}

bool Regulator::Rehearse(int most_rounds, double patience) {
  const Index m = problem_.actions();
  patience_ = patience;
  miss_ = actor_.gain;
  bool settled = false;
  for (int round = 0; round < most_rounds && !settled; ++round) {
    Expand();
    targets_.ActorTarget(unbounded_below_, unbounded_above_, actor_target_);
    if (!actor_target_.gain.allFinite()) return false;
    actor_.gain = actor_target_.gain;
    curvature_ = targets_.cost().hessian.bottomRightCorner(m, m);
    // At the steady state the action is the steady one, whatever the costate still says.
    actor_.action = model_.point.tail(m);
    targets_.CriticTarget(actor_, target_);
    BoundCritic();
    if (!target_.slope.allFinite()) return false;
    if (!(target_.costate.lpNorm<1>() < kCriticBound * kCriticBound)) target_.costate.setZero();
    settled = (target_.slope - critic_.slope).squaredNorm() <
              kSettled * kSettled * critic_.slope.squaredNorm();
    critic_.costate = target_.costate;
    critic_.slope = target_.slope;
  }
  if (problem_.method == Method::kProbabilistic) RecordMiss();
  steady_state_.Solve(model_, targets_, actor_.gain, std::min(1.0 * (1 - patience), 10.0));
  return settled;
}

void Regulator::Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) {
  const Vector& steady = steady_state_.point();
  deviation_ = state - steady.head(problem_.states());
  problem_.Wrap(deviation_);
  decision.costate.noalias() = critic_.costate + critic_.slope.lazyProduct(deviation_);
  decision.covariance.setZero();
  for (Index k = 0; k < kRememberedMisses; ++k) {
    gradient_.noalias() = actor_.error.jacobian(k).lazyProduct(deviation_);
    decision.covariance.noalias() += gradient_.lazyProduct(gradient_.transpose());
  }

  // The actor's own action solves Theorem 2 unless a limit is in the way.
  decision.action.noalias() = steady.tail(problem_.actions()) + actor_.gain.lazyProduct(deviation_);
  lower_ = lower - decision.action;
  upper_ = upper - decision.action;
  if (lower_.maxCoeff() <= 0 && upper_.minCoeff() >= 0 && steady_state_.pressure().isZero(0))
    return;
  decision.action += box_.Solve(curvature_, steady_state_.pressure(), lower_, upper_);
  decision.action = decision.action.cwiseMax(lower).cwiseMin(upper);
}

// Probing at a cost c per step leaves the gain wrong by about v / (c × age) per step, where v is
// the variance of the next state's cost to go. The sum over a lifetime is least for c ∝ √(v / age).
void Regulator::Probe(VectorView state, std::int64_t age, Matrix& covariance) {
  const Index n = problem_.states();
  const auto actions = static_cast<double>(problem_.actions());
  auto deviation = offset_.head(n);
  deviation = state - steady_state_.point().head(n);
  problem_.Wrap(deviation);
  offset_.tail(problem_.actions()).noalias() = actor_.gain.lazyProduct(deviation);
  deviation_.noalias() = model_.jacobian.lazyProduct(offset_);
  next_.costate.noalias() = critic_.slope.lazyProduct(deviation_);
  factors_.reshaped().noalias() =
      model_.noise.factors.reshaped() + model_.noise.jacobians.lazyProduct(offset_);

  const double additive = critic_.slope.cwiseProduct(model_.additive_covariance).sum() / 2;
  const double multiplied = critic_.slope.lazyProduct(factors_).cwiseProduct(factors_).sum() / 2;
  const double variance = next_.costate.dot(model_.additive_covariance.lazyProduct(next_.costate)) +
                          factors_.transpose().lazyProduct(next_.costate).squaredNorm() +
                          2.0 * multiplied * multiplied + 0.4 * additive * additive;
  const auto steps = static_cast<double>(age);
  const double maturity = steps / static_cast<double>(offset_.size() + 1);
  const double wanted = 10.0 * std::pow(actions, 0.5) * std::sqrt(variance / (steps + 300.0));
  // Any more than a share of the state's own cost would destabilise the loop.
  const double affordable =
      1.2 * additive + 0.75 * deviation.dot(problem_.state_cost.lazyProduct(deviation)) +
      (bounded_ ? 0.1 : 0.015) * deviation.dot(critic_.slope.lazyProduct(deviation)) / 2;
  // The first few steps must find out what the actions do at all.
  const double opening = 2.5 * additive * std::exp(-maturity * maturity / 0.8);
  const double cost = std::min(wanted, affordable) + opening;
  const double largest = 0.4 + 0.04 * offset_.squaredNorm() / static_cast<double>(offset_.size());

  precision_ = curvature_ * (actions / (2 * cost + 1e-100));
  precision_.diagonal().array() += 1 / largest;
  action_cholesky_.compute(precision_);
  covariance.setIdentity();
  action_cholesky_.solveInPlace(covariance);
}

void Regulator::Transfer(Archive& archive) {
  archive.Part("model", model_);
  archive.Part("steady_state", steady_state_);
  archive.Array("costate", critic_.costate);
  archive.Array("slope", critic_.slope);
  archive.Array("gain", actor_.gain);
  archive.Array("misses", actor_.error.jacobians);
  archive.Array("noise_slope", noise_slope_);
  archive.Array("curvature", curvature_);
  archive.Number("patience", patience_);
  archive.Count("bounded", bounded_, true);
}

}  // namespace wary
