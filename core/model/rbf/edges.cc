#include "core/model/rbf/edges.h"

#include <algorithm>
#include <cmath>

namespace wary {
namespace {

// A share of the range, wide enough for readings in single precision.
constexpr double kExactly = 2e-7;

}  // namespace

RbfEdges::RbfEdges(const Problem& problem)
    : problem_(problem),
      lowest_(problem.state_min),
      highest_(problem.state_max),
      touched_min_(Vector::Zero(problem.states())),
      touched_max_(touched_min_),
      floor_(problem.states()),
      ceiling_(problem.states()) {
  FindStops();
}

void RbfEdges::FindStops() {
  for (Index i = 0; i < floor_.size(); ++i) {
    const double min = problem_.state_min(i);
    const double max = problem_.state_max(i);
    const double slack = kExactly * (max - min);
    floor_(i) = touched_min_(i) > 0 && lowest_(i) > min - slack ? min : -HUGE_VAL;
    ceiling_(i) = touched_max_(i) > 0 && highest_(i) < max + slack ? max : HUGE_VAL;
  }
}

bool RbfEdges::Observe(VectorView state, VectorView next, VectorView expected) {
  lowest_ = lowest_.cwiseMin(state);
  highest_ = highest_.cwiseMax(state);
  bool stopped = false;
  for (Index i = 0; i < next.size(); ++i) {
    if (problem_.period(i) > 0) continue;
    const double min = problem_.state_min(i);
    const double max = problem_.state_max(i);
    if (std::abs(next(i) - min) < kExactly * (max - min)) {
      touched_min_(i) = 1;
      stopped = stopped || expected(i) < min;
    }
    if (std::abs(next(i) - max) < kExactly * (max - min)) {
      touched_max_(i) = 1;
      stopped = stopped || expected(i) > max;
    }
  }
  FindStops();
  return stopped;
}

double RbfEdges::Beyond(VectorView state, const Vector& low, const Vector& high) const {
  double remoteness = 0;
  for (Index i = 0; i < state.size(); ++i) {
    if (problem_.period(i) > 0) continue;
    const double beyond = std::max({state(i) - high(i), low(i) - state(i), 0.0});
    remoteness += std::pow(2 * beyond / (problem_.state_max(i) - problem_.state_min(i)), 2);
  }
  return remoteness;
}

void RbfEdges::Transfer(Archive& archive) {
  archive.Array("lowest", lowest_);
  archive.Array("highest", highest_);
  archive.Array("touched_min", touched_min_);
  archive.Array("touched_max", touched_max_);
  FindStops();
}

}  // namespace wary
