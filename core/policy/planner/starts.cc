#include "core/policy/planner/starts.h"

#include <algorithm>
#include <cmath>

#include "core/policy/guards.h"
#include "core/policy/planner/tuning.h"

namespace wary {

Starts::Starts(const Problem& problem, const Region& region)
    : problem_(problem),
      region_(region),
      mean_(Vector::Zero(problem.states())),
      variance_(mean_),
      lowest_(mean_),
      highest_(mean_),
      offset_(mean_) {}

void Starts::Add(VectorView before, VectorView state) {
  offset_ = state - before;
  problem_.Wrap(offset_);
  if (!(region_.Length(offset_) > kSamePlace) || problem_.Outside(state)) return;
  offset_ = state - problem_.cost.setpoint;
  problem_.Wrap(offset_);
  dearest_ = std::max(dearest_, problem_.cost.OfDeviation(offset_));
  lowest_ = lowest_.cwiseMin(offset_);
  highest_ = highest_.cwiseMax(offset_);
  const double share = 1 / ++count_;
  offset_ -= mean_;
  mean_ += share * offset_;
  variance_ = (1 - share) * (variance_ + share * offset_.cwiseAbs2());
}

void Starts::Fade() {
  count_ *= std::min(problem_.discount, 1 - 1 / kLongestStay);
  if (count_ > 0 && count_ < kSlight) Clear();
}

void Starts::Clear() {
  count_ = dearest_ = 0;
  for (Vector* each : {&mean_, &variance_, &lowest_, &highest_}) each->setZero();
}

bool Starts::surround() const {
  for (Index i = 0; i < mean_.size() && count_ > 2; ++i) {
    const double least = kSamePlace * region_.radius(i);
    if (problem_.cost.Weighs(i) && lowest_(i) < -least && highest_(i) > least) return true;
  }
  return false;
}

bool Starts::Cover(VectorView state) {
  offset_ = state - problem_.cost.setpoint;
  problem_.Wrap(offset_);
  // The next start varies more than those seen do about their own mean.
  const double growth = (count_ + 1) / (count_ - 1);
  return problem_.cost.OfDeviation(offset_) <= dearest_ &&
         ((offset_ - mean_).array().abs() <= (kClearOfChance * growth * variance_.array()).sqrt() +
                                                 kSamePlace * region_.state_radii().array())
             .all();
}

void Starts::Transfer(Archive& archive) {
  archive.Number("count", count_);
  archive.Number("dearest", dearest_);
  archive.Array("mean", mean_);
  archive.Array("variance", variance_);
  archive.Array("lowest", lowest_);
  archive.Array("highest", highest_);
}

}  // namespace wary
