#include "core/policy/regulator/regulator.h"

#include <cmath>
#include <limits>

#include "core/linalg/product.h"
#include "core/policy/guards.h"

namespace wary {

Regulator::Regulator(const Problem& problem, Index noise_terms, Index ignorance_terms)
    : problem_(problem),
      model_(problem.states(), problem.actions(), noise_terms, ignorance_terms,
             problem.disturbances()),
      steady_state_(problem),
      critic_(problem.states()),
      actor_(problem.states(), problem.actions(), 1),
      noise_slope_(problem.states(), problem.states()),
      curvature_(problem.cost.action_hessian()),
      relative_ignorance_(Vector::Zero(problem.actions())),
      targets_(problem),
      box_(problem.actions()),
      next_(critic_),
      target_(critic_),
      actor_target_(problem.states(), problem.actions(), 0),
      miss_(actor_.gain),
      weighted_miss_(miss_),
      square_(noise_slope_),
      stage_(noise_slope_),
      moments_(model_),
      free_action_(problem.actions()),
      deviation_(problem.states()),
      error_(problem.actions()),
      lower_(problem.actions()),
      upper_(problem.actions()),
      unbounded_below_(
          Vector::Constant(problem.actions(), -std::numeric_limits<double>::infinity())),
      unbounded_above_(-unbounded_below_),
      state_cholesky_(problem.states()) {
  critic_.slope = problem.cost.state_hessian();
  critic_.slope.diagonal().array() += kFirstSlope;
  noise_slope_ = critic_.slope;
  model_.point = steady_state_.point();
}

void Regulator::Expand() {
  const Index n = problem_.states();
  for (Index j = 0; j < problem_.actions(); ++j) {
    free_action_(j) =
        problem_.cost.learn_free_action[j] ? model_.point(n + j) : problem_.cost.free_action(j);
  }
  deviation_ = model_.mean + steady_state_.bias() - model_.point.head(n);
  SetProduct(critic_.slope, deviation_, next_.costate);
  next_.costate = extra_discount_ * (critic_.costate + next_.costate);
  next_.slope = extra_discount_ * DiscountInflation() * critic_.slope;
  PriceDelayedNoise();
  targets_.Expand(model_, free_action_, next_, noise_slope_);
}

// Noise runs through the open loop for `delay` steps, paying the state's cost and feeding the noise
// that multiplies the state, before the critic takes over.
void Regulator::PriceDelayedNoise() {
  const Index n = problem_.states();
  if (problem_.delay > 0) {
    stage_ = problem_.cost.state_hessian();
    for (Index k = 0; k < model_.noise.terms(); ++k) {
      const auto term = model_.noise.jacobian(k).leftCols(n);
      square_.noalias() = noise_slope_.lazyProduct(term);
      stage_.noalias() += problem_.discount * term.transpose().lazyProduct(square_);
    }
  }
  noise_slope_ = next_.slope;
  const auto a = model_.jacobian.leftCols(n);
  for (int step = 0; step < problem_.delay && noise_slope_.trace() < kDiverged; ++step) {
    square_.noalias() = noise_slope_.lazyProduct(a);
    noise_slope_.noalias() = stage_ + problem_.discount * a.transpose().lazyProduct(square_);
  }
  if (problem_.delay > 0 && noise_slope_.trace() > kDiverged) {
    noise_slope_ *= kDiverged / noise_slope_.trace();
  }
}

// With γ = 1 the critic of a plant that cannot be stabilised grows without end.
// H ← (H⁻¹ + I / bound)⁻¹ caps the directions that diverge and leaves the others as they are.
void Regulator::BoundCritic() {
  // It has diverged once the largest weight is slight beside it.
  bounded_ = target_.slope.trace() > 1 / kSlight;
  if (!bounded_) return;
  square_ = target_.slope / kDiverged;
  square_.diagonal().array() += 1;
  state_cholesky_.compute(square_);
  state_cholesky_.solveInPlace(target_.slope);
  square_ = (target_.slope + target_.slope.transpose()) / 2;
  target_.slope = square_;
  target_.costate.setZero();
}

void Regulator::RecordMiss() {
  miss_ = actor_.gain - miss_;
  SetProduct(curvature_, miss_, weighted_miss_);
  const double cost = miss_.cwiseProduct(weighted_miss_).sum();
  const double allowed = kLargestErrorShare * problem_.cost.state_hessian().trace();
  if (cost > allowed) miss_ *= std::sqrt(allowed / cost);
  actor_.error.jacobians = miss_;
}

bool Regulator::Rehearse(int most_rounds, double extra_discount) {
  const Index m = problem_.actions();
  extra_discount_ = extra_discount;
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
    if (!(target_.costate.lpNorm<1>() < kDiverged * kDiverged)) target_.costate.setZero();
    settled = (target_.slope - critic_.slope).norm() < kSettledChange * critic_.slope.norm();
    critic_.costate = target_.costate;
    critic_.slope = target_.slope;
  }
  for (Index j = 0; j < m; ++j) {
    const Index at = problem_.states() + j;
    const auto effect = model_.jacobian.col(at);
    SetProduct(next_.slope, effect, deviation_);
    relative_ignorance_(j) =
        targets_.ignorance_cost().hessian(at, at) / (effect.dot(deviation_) + kTiny);
  }
  if (problem_.method == Method::kProbabilistic) RecordMiss();
  steady_state_.Solve(model_, targets_, actor_.gain, relative_ignorance_, 1 - extra_discount);
  return settled;
}

void Regulator::Deviate(VectorView state) {
  for (Index i = 0; i < state.size(); ++i) {
    deviation_(i) = problem_.Wrapped(i, state(i) - steady_state_.point()(i));
  }
}

void Regulator::Decide(VectorView state, VectorView lower, VectorView upper, Decision& decision) {
  const Vector& steady = steady_state_.point();
  Deviate(state);
  SetProduct(critic_.slope, deviation_, decision.costate);
  decision.costate += critic_.costate;
  SetProduct(actor_.error.jacobians, deviation_, error_);
  decision.covariance.noalias() = error_.lazyProduct(error_.transpose());
  SetProduct(actor_.gain, deviation_, decision.action);
  // The actor's own action solves Theorem 2 unless a limit is in the way.
  bool free = true;
  for (Index j = 0; j < problem_.actions(); ++j) {
    decision.action(j) += steady(problem_.states() + j);
    lower_(j) = lower(j) - decision.action(j);
    upper_(j) = upper(j) - decision.action(j);
    free = free && lower_(j) <= 0 && upper_(j) >= 0 && steady_state_.pressure()(j) == 0;
  }
  if (free) return;
  decision.action += box_.Solve(curvature_, steady_state_.pressure(), lower_, upper_);
  decision.action = decision.action.cwiseMax(lower).cwiseMin(upper);
}

void Regulator::FindMoments(VectorView state) {
  Deviate(state);
  moments_.At(deviation_, model_, critic_.slope, actor_.gain);
}

void Regulator::Visit(VectorView state, double steps) {
  FindMoments(state);
  margin_.Visit(moments_, problem_.cost, steps);
}

// Where acting is dear, the optimal gain barely stabilises, and a small error in the model tips it
// over. A discount above 1 buys the missing margin. Where acting is cheap, there is none to buy.
double Regulator::DiscountInflation() const {
  if (problem_.method == Method::kConventional) return 1;
  return 1 + margin_.Shortfall() * problem_.cost.action_hessian().trace() / curvature_.trace();
}

void Regulator::Probe(VectorView state, std::int64_t age, Matrix& covariance) {
  FindMoments(state);
  prober_.Choose(moments_, tangent(), problem_.cost, age, covariance);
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
  archive.Number("extra_discount", extra_discount_);
  archive.Part("margin", margin_);
  archive.Part("prober", prober_);
  archive.Array("relative_ignorance", relative_ignorance_);
  archive.Count("bounded", bounded_, true);
}

}  // namespace wary
