#include "core/policy/lookahead/spread.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/clamp.h"
#include "core/linalg/product.h"
#include "core/policy/guards.h"
#include "core/policy/lookahead/tuning.h"
#include "core/problem/tuning.h"

namespace wary {

Sides Clearance(const Problem& problem, Index state, double mean, double deviation) {
  const Sides room(mean - problem.limit_min(state), problem.limit_max(state) - mean);
  // Without noise, a state that rests on its limit is still clear of it.
  return (room + kSlight) / (deviation + kSlight * kSlight);
}

Sides Clearance(const Problem& problem, Index state, const Prediction& step) {
  const double variance = step.noise_covariance(state, state) + step.model_variance(state);
  return Clearance(problem, state, step.mean(state), std::sqrt(variance));
}

Spread::Spread(const Problem& problem, const Outlook& outlook)
    : problem_(problem),
      outlook_(outlook),
      effect_variances_(problem.states(), problem.actions()),
      prediction_(problem.states()),
      action_(problem.actions()),
      of_noise_(outlook.size()),
      of_actions_(outlook.size()),
      spare_(outlook.size()),
      impulse_(problem.states()),
      weighted_(problem.states()),
      ignorance_(problem.states()),
      response_(problem.disturbances()),
      drift_(problem.disturbances()) {}

// The model's variance is a parabola in each action, and that is its curvature.
void Spread::Gauge(Predictor& predictor, const Vector& state, const Vector& action) {
  predictor.Predict(state, action, prediction_);
  for (auto column : effect_variances_.colwise()) column = -prediction_.model_variance;
  for (Index j = 0; j < action.size(); ++j) {
    for (const double side : {-1.0, 1.0}) {
      action_ = action;
      action_(j) += side;
      predictor.Predict(state, action_, prediction_);
      effect_variances_.col(j) += prediction_.model_variance / 2;
    }
  }
}

void Spread::StepBack(Vector& row) {
  spare_.noalias() = outlook_.jacobian.leftCols(row.size()).transpose().lazyProduct(row);
  row.swap(spare_);
}

// A surprise in the signal carries on into the next readings, and one in its sensor does not. So
// the share is where the response to a surprise would have started, as the Kalman gain is.
double Spread::SignalShare(Index state, const Matrix& noise) {
  if (outlook_.filters == 0) return 1;
  of_noise_ = Vector::Unit(outlook_.size(), outlook_.filters + state);
  Eigen::Array2d carried;
  for (double& share : carried) {
    StepBack(of_noise_);
    impulse_.noalias() = outlook_.input.transpose().lazyProduct(of_noise_);
    share = impulse_.dot(noise.col(state)) / noise(state, state);
  }
  const double share = std::max(carried(0), carried(0) * carried(0) / carried(1));
  return carried.minCoeff() > 0 ? Clamp(share, kRipple, 1) : 1;
}

Index Spread::Find(Index state, const Prediction& step, const Vector& unforeseen, double margin,
                   Index dead_steps, Eigen::Ref<Vector> deviations) {
  const Index steps = deviations.size();
  double share = SignalShare(state, step.noise_covariance);
  of_actions_ = of_noise_ = Vector::Unit(outlook_.size(), outlook_.filters + state);
  ignorance_.setZero();
  response_.setZero();
  drift_.setZero();
  double variance = 0;
  double authority = 0;  // How far the actions can have moved the state since they saw the noise.
  Index first = steps;
  for (Index k = -outlook_.delay; k < steps; ++k) {
    impulse_.noalias() = outlook_.input.transpose().lazyProduct(of_noise_);
    SetProduct(step.noise_covariance, impulse_, weighted_);
    const double noise =
        std::sqrt(std::exchange(share, 1) * std::max(0.0, impulse_.dot(weighted_)));
    const double left = 1 - authority / (margin * noise);
    if (authority > 0 && !(left > 0)) {
      deviations.tail(steps - k).setConstant(deviations(k - 1));
      break;
    }
    const double kept = authority > 0 ? left : 1;
    variance += kept * kept * noise * noise;
    ignorance_ += kept * impulse_.cwiseProduct(step.model_variance.cwiseSqrt());
    // With filters a disturbance enters as its change. Without, as its level, a step later.
    if (outlook_.filters > 0) response_.setZero();
    drift_ += kept * response_;
    response_.noalias() += outlook_.by_disturbance.transpose().lazyProduct(of_noise_);
    if (outlook_.filters > 0) drift_ += kept * response_;
    StepBack(of_noise_);
    if (k < 0) continue;
    deviations(k) = std::sqrt(variance + ignorance_.squaredNorm() +
                              drift_.cwiseAbs2().dot(unforeseen.cwiseAbs()));

    action_.noalias() =
        outlook_.jacobian.rightCols(action_.size()).transpose().lazyProduct(of_actions_);
    StepBack(of_actions_);
    // Without memory, the error in an action's effect comes again in each step.
    const auto elapsed = static_cast<double>(k + 1);
    const double bar = kClearOfChance * (outlook_.filters > 0 ? 1 : elapsed * elapsed);
    const auto clear =
        action_.array().square() > bar * effect_variances_.row(state).transpose().array().max(0);
    if (k >= dead_steps && clear.any()) first = std::min(first, k);
    if (k < first) continue;
    const auto room = (2 * kLargestReserve * (problem_.action_max - problem_.action_min))
                          .cwiseMin(elapsed / 2 * problem_.action_rate);
    authority = clear.select(action_.array().abs() * room.array(), 0).sum();
  }
  return first;
}

}  // namespace wary
