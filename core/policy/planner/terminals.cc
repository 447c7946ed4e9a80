#include "core/policy/planner/terminals.h"

#include "core/policy/guards.h"
#include "core/policy/planner/tuning.h"

namespace wary {
namespace {

constexpr Index kRemembered = 16;

}  // namespace

Terminals::Terminals(const Problem& problem)
    : problem_(problem),
      origin_((problem.period.array() > 0).select((problem.state_min + problem.state_max) / 2, 0)),
      states_(Matrix::Zero(problem.states(), kRemembered)),
      lowest_(Vector::Constant(problem.states(), kHuge)),
      highest_(-lowest_),
      box_min_(states_),
      box_max_(states_),
      place_(problem.states()) {}

void Terminals::Place(VectorView state) {
  place_ = state - origin_;
  problem_.Wrap(place_);
}

void Terminals::Survive(VectorView state) {
  Place(state);
  lowest_ = lowest_.cwiseMin(place_);
  highest_ = highest_.cwiseMax(place_);
  DrawBoxes();
}

void Terminals::Add(VectorView state) {
  Place(state);
  states_.col(added_++ % kRemembered) = place_;
  DrawBoxes();
}

void Terminals::DrawBoxes() {
  for (Index k = 0; k < size(); ++k) {
    const auto state = states_.col(k).array();
    const auto above = state > highest_.array();
    const auto below = state < lowest_.array();
    if (above.any() || below.any()) {
      box_min_.col(k) = above.select(state, -kHuge);
      box_max_.col(k) = below.select(state, kHuge);
    } else {
      const auto margin = kSamePlace / 2 * (problem_.state_max - problem_.state_min).array();
      box_min_.col(k) = state - margin;
      box_max_.col(k) = state + margin;
    }
  }
}

bool Terminals::Contains(VectorView state) {
  if (empty()) return false;
  Place(state);
  for (Index k = 0; k < size(); ++k) {
    if ((place_.array() >= box_min_.col(k).array() && place_.array() <= box_max_.col(k).array())
            .all()) {
      return true;
    }
  }
  return false;
}

void Terminals::Critic(VectorView state, LocalCritic& critic) {
  place_ = state - problem_.cost.setpoint;
  problem_.Wrap(place_);
  critic.slope =
      1 / std::max(1 - problem_.discount, 1 / kLongestStay) * problem_.cost.state_hessian();
  critic.costate.noalias() = critic.slope.lazyProduct(place_);
  critic.value = critic.costate.dot(place_) / 2;
}

void Terminals::Transfer(Archive& archive) {
  archive.Count("added", added_, kMaxCount);
  archive.Array("states", states_);
  archive.Array("lowest", lowest_);
  archive.Array("highest", highest_);
  DrawBoxes();
}

}  // namespace wary
