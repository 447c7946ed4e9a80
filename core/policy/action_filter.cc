#include "core/policy/action_filter.h"

#include <cmath>

#include "core/base/clamp.h"
#include "core/policy/guards.h"

namespace wary {

ActionFilter::ActionFilter(const Problem& problem, std::uint64_t seed)
    : problem_(problem),
      random_(seed),
      lower_(problem.action_min),
      upper_(problem.action_max),
      draws_(problem.actions()),
      cholesky_(problem.actions()) {}

void ActionFilter::Bound(const Vector& last) {
  lower_ =
      (last - problem_.action_rate).cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
  upper_ =
      (last + problem_.action_rate).cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
}

bool ActionFilter::Hold(Vector& action) const {
  for (Index j = 0; j < action.size(); ++j) {
    action(j) = Clamp(std::isfinite(action(j)) ? action(j) : 0, lower_(j), upper_(j));
  }
  // A policy reaches a bound by adding a move to an action, which can round to just inside it.
  const auto room = (action - lower_).cwiseMin(upper_ - action).array();
  return (room <= kRoundOff * (1 + action.array().abs())).any();
}

void ActionFilter::Perturb(const Matrix& probe, double share, Decision& decision) {
  decision.covariance += probe;
  // A probe that filled the whole of max_rate would leave none for control.
  draws_ =
      (problem_.action_rate.array() / 2 * decision.covariance.diagonal().array().rsqrt()).min(1) *
      share;
  decision.covariance = draws_.asDiagonal() * decision.covariance * draws_.asDiagonal();
  cholesky_.compute(decision.covariance);
  for (double& draw : draws_) draw = random_.Symmetric();
  if (cholesky_.info() != Eigen::Success || !cholesky_.matrixLLT().allFinite()) return;
  for (Index j = 0; j < draws_.size(); ++j) {
    decision.action(j) += cholesky_.matrixLLT().row(j).head(j + 1).dot(draws_.head(j + 1));
  }
  Hold(decision.action);
}

}  // namespace wary
