#include "core/runtime/supervisor.h"

#include <algorithm>
#include <cmath>

#include "core/policy/regulator/tuning.h"
#include "core/runtime/tuning.h"

namespace wary {

Supervisor::Supervisor(const Problem& problem)
    : problem_(problem),
      trim_(problem.cost.free_action),
      bump_(Vector::Zero(problem.actions())),
      deviation_(problem.states()) {}

void Supervisor::Configure(const Config& config, const Units& units) {
  const auto set = [&](const std::vector<double>& given, Matrix& gain) {
    if (given.empty()) return;
    gain.resize(problem_.actions(), problem_.states());
    MapToProblem(given, units.actions, units.states, gain);
  };
  set(config.initial_gain, initial_gain_);
  set(config.fallback_gain, fallback_gain_);
}

bool Supervisor::Outside(const Vector& state, double margin) const {
  for (Index i = 0; i < state.size(); ++i) {
    if (problem_.period(i) > 0) continue;
    const double inward = margin * problem_.cost.setpoint(i);
    if (state(i) < (1 - margin) * problem_.state_min(i) + inward) return true;
    if (state(i) > (1 - margin) * problem_.state_max(i) + inward) return true;
  }
  return false;
}

bool Supervisor::FallsBack(const Vector& state) const {
  return fallback_gain_.size() > 0 && Outside(state, fell_back_ ? kHandBack : 0);
}

void Supervisor::Steer(const Vector& state, bool fall_back, Decision& decision) {
  const Matrix& gain = fall_back ? fallback_gain_ : initial_gain_;
  const double share = fall_back ? 1 : initial_share_;
  if (gain.size() > 0 && share > 0) {
    // A gain knows nothing of limits, so it must not aim beyond one.
    deviation_ =
        state - problem_.cost.setpoint.cwiseMax(problem_.limit_min).cwiseMin(problem_.limit_max);
    problem_.Wrap(deviation_);
    decision.action *= 1 - share;
    decision.action.noalias() += share * (trim_ + gain.lazyProduct(deviation_));
    decision.covariance *= (1 - share) * (1 - share);
  }
  if (!fall_back) decision.action += takeover_ * bump_;
}

Matrix Supervisor::Blend(const Matrix& gain) const {
  if (initial_gain_.size() == 0) return gain;
  return gain + initial_share_ * (initial_gain_ - gain);
}

void Supervisor::Advance(bool fell_back, double ignorance, VectorView steady_action) {
  fell_back_ = fell_back;
  initial_share_ =
      std::max(std::min((ignorance - kInformed) / (kIgnorant - kInformed), initial_share_), 0.0);
  takeover_ = std::max(takeover_ - 1 / kTakeoverSteps, 0.0);
  // Under the fallback the trim moves slowly, but it must move, or a load would keep it there.
  if (ignorance < kInformed) trim_ += (steady_action - trim_) / (fell_back ? kTrackingMemory : 1);
}

void Supervisor::TakeOver(const Vector& last_action, const Vector& decided) {
  bump_ = last_action - (decided - takeover_ * bump_);
  takeover_ = 1;
}

void Supervisor::Transfer(Archive& archive) {
  archive.Number("initial_share", initial_share_);
  archive.Count("fell_back", fell_back_, true);
  archive.Array("trim", trim_);
  archive.Array("bump", bump_);
  archive.Number("takeover", takeover_);
}

}  // namespace wary
