#include "core/policy/lookahead/prospect.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"
#include "core/linalg/guards.h"
#include "core/policy/lookahead/tuning.h"

namespace wary {
namespace {

std::string UnforeseenHint(Index disturbance) { return "unforeseen" + std::to_string(disturbance); }

}  // namespace

Prospect::Prospect(const Problem& problem)
    : state_origin(Vector::Zero(problem.states())),
      state_scale(Vector::Ones(problem.states())),
      disturbance_scale(Vector::Ones(problem.disturbances())),
      price_factor(Vector::Ones(problem.actions())),
      problem_(problem),
      setpoint_(problem.cost.setpoint),
      move_(state_origin),
      glide_(state_origin),
      foreseen_(problem.disturbance),
      unforeseen_(Vector::Zero(problem.disturbances())) {}

void Prospect::Show(const Preview& preview, Index first) {
  preview_ = preview;
  first_ = first;
  const Index states = std::max(
      {std::ssize(preview.setpoint), std::ssize(preview.band_min), std::ssize(preview.band_max)});
  rows_ = std::max({states / problem_.states(), std::ssize(preview.price) / problem_.actions(),
                    std::ssize(preview.disturbance) / std::max<Index>(problem_.disturbances(), 1)});
  if (rows_ > 0) rows_ = std::max<Index>(rows_ - first, 1);
}

void Prospect::Track() {
  TrackSetpoint();
  if (foreseen_.size() == 0) return;
  // One wild value or forecast can at most double it.
  const auto most = kUnforeseenMemory * unforeseen_.array() + 1 / kUnforeseenMemory;
  unforeseen_.array() +=
      ((problem_.disturbance - foreseen_).array().square().min(most) - unforeseen_.array()) /
      kUnforeseenMemory;
  Disturbance(1, foreseen_);
  foreseen_ += problem_.disturbance;
}

void Prospect::TrackSetpoint() {
  if (setpoint_ == problem_.cost.setpoint && move_.isZero(0)) return;
  glide_ = problem_.cost.setpoint - setpoint_;
  problem_.Wrap(glide_);
  const bool steady = (glide_ - move_).norm() < kSteadyGlide * glide_.norm();
  setpoint_ = problem_.cost.setpoint;
  move_ = glide_;
  if (!std::exchange(steady_, steady) || !steady) glide_.setZero();
}

double Prospect::At(std::span<const double> rows, Index width, Index step, Index signal) const {
  return rows[std::min((first_ + step) * width, std::ssize(rows) - width) + signal];
}

double Prospect::State(std::span<const double> rows, Index step, Index state) const {
  const double value = At(rows, problem_.states(), step, state);
  return Clamp((value - state_origin(state)) / state_scale(state), -kHugeValue, kHugeValue);
}

bool Prospect::HasOtherSetpoints() const {
  for (Index k = 0; k < std::ssize(preview_.setpoint); ++k) {
    const Index i = k % problem_.states();
    if (problem_.cost.HasBand(i)) continue;
    if (State(preview_.setpoint, k / problem_.states(), i) != problem_.cost.setpoint(i))
      return true;
  }
  return false;
}

void Prospect::Setpoint(Index step, Vector& distance) const {
  for (Index i = 0; i < distance.size(); ++i) {
    if (problem_.cost.HasBand(i)) {
      distance(i) = 0;
    } else if (preview_.setpoint.empty()) {
      distance(i) = static_cast<double>(step) * glide_(i);
    } else {
      // An angle goes the short way round from each row to the next.
      double last = problem_.cost.setpoint(i);
      distance(i) = 0;
      for (Index k = problem_.period(i) > 0 ? 0 : step; k <= step; ++k) {
        const double here = State(preview_.setpoint, k, i);
        distance(i) += problem_.Wrapped(i, here - std::exchange(last, here));
      }
    }
  }
}

void Prospect::Disturbance(Index step, Vector& distance) const {
  distance.setZero();
  for (Index k = 0; moves_disturbance() && k < distance.size(); ++k) {
    const double change = At(preview_.disturbance, distance.size(), step, k) -
                          At(preview_.disturbance, distance.size(), 0, k);
    distance(k) = Clamp(change / disturbance_scale(k), -kHugeValue, kHugeValue);
  }
}

void Prospect::Price(Index step, Vector& price) const {
  price = problem_.cost.price;
  for (Index j = 0; !preview_.price.empty() && j < price.size(); ++j) {
    price(j) =
        Clamp(At(preview_.price, price.size(), step, j) * price_factor(j), -kHugeValue, kHugeValue);
  }
}

double Prospect::BandMin(Index step, Index state) const {
  const double side = problem_.cost.band_min(state);
  return preview_.band_min.empty() || std::isinf(side) ? side
                                                       : State(preview_.band_min, step, state);
}

double Prospect::BandMax(Index step, Index state) const {
  const double side = problem_.cost.band_max(state);
  return preview_.band_max.empty() || std::isinf(side) ? side
                                                       : State(preview_.band_max, step, state);
}

void Prospect::Save(Record& record) const {
  for (Index k = 0; k < unforeseen_.size(); ++k)
    AddHint(UnforeseenHint(k).c_str(), unforeseen_(k), record);
}

void Prospect::Load(const Record& record) {
  setpoint_ = problem_.cost.setpoint;
  foreseen_ = problem_.disturbance;
  for (Index k = 0; k < unforeseen_.size(); ++k)
    TakeHint(record, UnforeseenHint(k), unforeseen_(k));
}

void Prospect::Transfer(Archive& archive) {
  archive.Array("setpoint", setpoint_);
  archive.Array("move", move_);
  archive.Count("steady", steady_, true);
  archive.Array("glide", glide_);
  archive.Array("foreseen", foreseen_);
  archive.Array("unforeseen", unforeseen_);
}

}  // namespace wary
