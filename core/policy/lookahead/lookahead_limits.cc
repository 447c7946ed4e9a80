// What the Lookahead does about the states' limits: their margins, the check of a plan's first step
// against the model itself, and the risk that is left.

#include <algorithm>
#include <cmath>
#include <span>

#include "core/linalg/product.h"
#include "core/policy/guards.h"
#include "core/policy/lookahead/lookahead.h"
#include "core/policy/lookahead/tuning.h"

namespace wary {

Index Lookahead::DeadSteps(Index output) {
  if (outlook_.filters == 0) return 0;
  const auto size = [&](Index lag) { return solver_.response(lag, output).squaredNorm(); };
  double peak = 0;
  for (Index lag = 0; lag < steps_; ++lag) peak = std::max(peak, size(lag));
  Index risen = 0;
  while (risen + 1 < steps_ && size(risen) < kRipple * kRipple * peak) ++risen;
  Index dead = risen;
  while (dead > 0 && solver_.response(dead - 1, output).dot(solver_.response(risen, output)) > 0)
    --dead;
  return dead;
}

void Lookahead::BoundLimit(const Situation& now, const Matrix& path, Index output) {
  const Index i = outputs_[output].signal;
  auto lower = solver_.lower.col(output).head(steps_).array();
  auto upper = solver_.upper.col(output).head(steps_).array();
  const auto mean = outlook_.origin(i) + path.row(i).head(steps_).transpose().array();
  auto deviations = deviations_.col(output).head(steps_);
  const Index first = spread_.Find(i, prediction_, now.prospect.unforeseen(),
                                   now.margins.row(i).maxCoeff(), DeadSteps(output), deviations);
  first_steps_[output] = first;
  means_.col(output).head(steps_) = mean;
  lower = deviations;
  lower.tail(std::max<Index>(steps_ - first - 1, 0)) *= now.widening(i);
  // Margins that would overlap meet between the limits. Nor may they drive the plant far from all
  // that the model has seen, where they would only grow.
  const auto kept =
      lower.min(std::min(problem_.limit_max(i) - problem_.limit_min(i), 2 * kLargestMargin) /
                now.margins.row(i).sum());
  upper = problem_.limit_max(i) - now.margins(i, 1) * kept - mean;
  lower = problem_.limit_min(i) + now.margins(i, 0) * kept - mean;
  lower.head(first).setConstant(-HUGE_VAL);
  upper.head(first).setConstant(HUGE_VAL);
}

// The outlook is linear, and may be some steps old. The model itself has the last word on one step.
bool Lookahead::Foresee(const Situation& now) {
  const Index n = problem_.states();
  now.predictor.Predict(now.state, action_, prediction_);
  point_ << outlook_.state, action_ - now.last_action;
  SetProduct(outlook_.jacobian.middleRows(outlook_.filters, n), point_, reaction_);
  reaction_ = prediction_.mean - now.state -
              (reaction_ + outlook_.drift - outlook_.state.segment(outlook_.filters, n));
  for (Index k = 0; outlook_.filters == 0 && k < problem_.disturbances(); ++k) {
    reaction_ -= (problem_.disturbance(k) - outlook_.disturbance(k)) *
                 outlook_.by_disturbance.col(k).head(n);
  }
  weighted_ = prediction_.noise_covariance.diagonal() + prediction_.model_variance;
  bool differs = false;
  for (const Output& limit : std::span(outputs_).first(limits_)) {
    const Index i = limit.signal;
    const double margin = now.margins.row(i).maxCoeff();
    const double before = std::sqrt(variances_(i));
    const double shift =
        std::abs(reaction_(i) - surprise_(i)) / margin + std::abs(std::sqrt(weighted_(i)) - before);
    differs = differs || shift > kMarginTolerance * before + kSlight;
  }
  surprise_ = reaction_;
  variances_ = weighted_;
  return differs;
}

double Lookahead::Unvouched(const Situation& now, bool settled) const {
  double least = HUGE_VAL;
  for (Index c = 0; c < limits_; ++c) {
    if (first_steps_[c] < steps_ && (settled || first_steps_[c] > 0)) continue;
    const Index i = outputs_[c].signal;
    least = std::min(least, (Clearance(problem_, i, prediction_) / now.margins.row(i)).minCoeff());
  }
  return least;
}

// The plan cannot vouch for a limit that no action is yet known to move, nor for one whose margin
// would not settle, as on a sharp curve. There it goes only as far as the model's own next step
// allows.
void Lookahead::Guard(const Situation& now, bool settled) {
  const double planned = Unvouched(now, settled);
  if (planned >= 1 - kMarginTolerance) return;
  planned_ = action_;
  const auto attempt = [&](double share) {
    action_ = safest_ + share * (planned_ - safest_);
    now.predictor.Predict(now.state, action_, prediction_);
    return Unvouched(now, settled);
  };
  // What is safe may be to go on as before, or to go back to where the plant started.
  double safest = attempt(0);
  free_action_ = safest_;
  safest_ = problem_.cost.free_action.cwiseMax(now.lower).cwiseMin(now.upper);
  if (const double at_rest = safest < 1 ? attempt(0) : safest; at_rest > safest) {
    safest = at_rest;
  } else {
    safest_ = free_action_;
  }
  double share = safest > planned ? 0 : 1;
  for (int halving = 1; safest >= 1 && halving <= kGuardHalvings; ++halving) {
    const double further = share + std::ldexp(1, -halving);
    if (attempt(further) >= 1) share = further;
  }
  attempt(share);
  guarded_ = share < 1;
}

void Lookahead::JudgeLimits(const Situation& now) {
  clearance_.setConstant(HUGE_VAL);
  at_risk_ = false;
  for (Index c = 0; c < limits_; ++c) {
    const Index i = outputs_[c].signal;
    for (Index k = 0; k < steps_; ++k) {
      Sides left = Clearance(problem_, i, means_(k, c) + solver_.values()(k, c), deviations_(k, c));
      // The model's own prediction has a sensor's noise in it if there is memory, and knows nothing
      // of a preview within the delay.
      if (k == 0 && outlook_.filters == 0 &&
          !(outlook_.delay > 0 && now.prospect.moves_disturbance()))
        left = left.min(Clearance(problem_, i, prediction_));
      left /= now.margins.row(i);
      clearance_.row(i) = clearance_.row(i).min(left);
      if (k == 0) next_clearance_(i) = left.minCoeff();
      // Noise in the dead time often uses up a part of the margin, which is what that is for.
      const bool dead = k < first_steps_[c] && first_steps_[c] < steps_;
      at_risk_ = at_risk_ || !(left.minCoeff() >= (dead ? 0 : 1 - kMarginTolerance));
    }
  }
}

double Lookahead::Admits(const Vector& change) {
  loop_.ToPlan(change, plan_);
  double share = 1;
  for (Index c = 0; c < limits_; ++c) {
    for (Index k = 0; k < steps_; ++k) {
      const double push = solver_.response(k, c).dot(plan_);
      const double room = (push > 0 ? solver_.upper : solver_.lower)(k, c) - solver_.values()(k, c);
      if (push != 0) share = std::fmin(share, std::max(room / push, 0.0));
    }
  }
  return share;
}

}  // namespace wary
