#include "core/policy/planner/linear_zone.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/policy/guards.h"
#include "core/policy/planner/tuning.h"

namespace wary {

LinearZone::LinearZone(const Problem& problem, const Region& region, Model& model,
                       Regulator& regulator)
    : problem_(problem),
      region_(region),
      model_(model),
      regulator_(regulator),
      metric_(Matrix::Identity(problem.states(), problem.states())),
      size_(kSmallestZone),
      cholesky_(problem.states()),
      offset_(problem.states() + problem.actions()),
      point_(offset_.size()),
      linear_(problem.states()),
      next_(problem.states()),
      factor_(problem.states()) {}

void LinearZone::Adapt() {
  const Matrix& slope = regulator_.critic().slope;
  metric_ = slope / (region_.Size(slope) + kTiny);
  metric_.diagonal() += kZoneRoundness * region_.state_radii().cwiseAbs2().cwiseInverse();
  cholesky_.compute(metric_);
  // Two radii span the whole region.
  size_ = Clamp(size_ * (PassesTest() ? kZoneGrowth : kZoneShrinkage), kSmallestZone, 2.0);
}

bool LinearZone::PassesTest() {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  const LocalModel& local = regulator_.model();
  const Matrix& slope = regulator_.critic().slope;
  const auto price = [](const Matrix& form, const auto& v) { return v.dot(form.lazyProduct(v)); };

  for (double& entry : next_) entry = random_.Symmetric();
  next_ *= size_ / next_.norm();
  offset_.head(n) = cholesky_.matrixU().solve(next_);
  offset_.tail(m).noalias() = regulator_.gain().lazyProduct(offset_.head(n));
  point_ = local.point + offset_;
  auto action = point_.tail(m);
  if ((action - problem_.action_max).cwiseMax(problem_.action_min - action).maxCoeff() > 0) {
    if (size_ > kSamePlace) return false;
    action = action.cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
    offset_.tail(m) = action - local.point.tail(m);
  }

  model_.Step(point_.head(n), point_.tail(m), next_);
  next_ -= local.mean;
  linear_.noalias() = local.jacobian.lazyProduct(offset_);
  double error = std::abs(price(slope, next_) - price(slope, linear_)) / 2;
  if (problem_.method != Method::kConventional) {
    double noise = slope.cwiseProduct(model_.Noise() - local.additive_covariance).sum();
    for (Index k = 0; k < local.noise.terms(); ++k) {
      factor_.noalias() = local.noise.factors.col(k) + local.noise.jacobian(k).lazyProduct(offset_);
      noise -= price(slope, factor_);
    }
    error += std::abs(noise) / 2;
  }
  const double cost =
      problem_.cost.OfDeviation(offset_.head(n)) + problem_.cost.OfMove(offset_.tail(m));
  // The policy loses the square of the share by which the cost to go is off.
  return error < std::sqrt(kLargestErrorShare) * cost;
}

double LinearZone::Depth(VectorView offset) const {
  return std::sqrt(offset.dot(metric_.lazyProduct(offset))) / size_;
}

void LinearZone::Transfer(Archive& archive) {
  archive.Array("metric", metric_);
  archive.Number("size", size_);
  archive.Part("random", random_);
}

}  // namespace wary
