#include "core/runtime/pilot.h"

namespace wary {

Pilot::Pilot(const Problem& problem, std::uint64_t seed)
    : problem_(problem),
      supervisor_(problem),
      filter_(problem, seed),
      decision_(problem.states(), problem.actions()),
      prediction_(problem.states()),
      ahead_(problem.states()),
      offset_(problem.states()),
      command_(problem.actions()) {}

void Pilot::Configure(const Config& config, const Units& units) {
  supervisor_.Configure(config, units);
  if (!governor_ && RateGovernor::Needed(problem_)) governor_.emplace(problem_);
}

// A lost command is taken to be what the policy would send there. That is the most that it can have
// done toward the setpoint, so nothing is given twice, and what falls short is made up later.
const Vector& Pilot::LookAhead(const Vector& state, const Actuator& commands, Learner& learner) {
  ahead_ = state;
  if (learner.remembers()) return ahead_;
  const Tangent law = learner.tangent();
  for (int k = 0; k < problem_.delay; ++k) {
    command_ = commands.pending()[k];
    if (commands.IsLost(k)) {
      offset_ = ahead_ - law.steady_point.head(problem_.states());
      problem_.Wrap(offset_);
      command_ = (law.steady_point.tail(problem_.actions()) + law.gain.lazyProduct(offset_))
                     .cwiseMax(problem_.action_min)
                     .cwiseMin(problem_.action_max);
    }
    learner.Predict(ahead_, command_, prediction_);
    ahead_ = prediction_.mean + law.disturbance;
    problem_.WrapIntoRange(ahead_);
  }
  return ahead_;
}

void Pilot::Rehearse(const Vector& state, Learner& learner) {
  learner.Rehearse(state);
  if (governor_ && !learner.remembers()) governor_->Rehearse(learner.tangent());
}

void Pilot::Decide(const Vector& state, const Actuator& commands, bool blind, Learner& learner) {
  filter_.Bound(commands.command(0));
  learner.Decide(ahead_, filter_.lower(), filter_.upper(), decision_);
  if (governor_ && !learner.remembers()) {
    governor_->Govern(ahead_, commands.command(0), learner.tangent(), learner, decision_.action);
  }
  fell_back_ = !blind && supervisor_.FallsBack(state);
  supervisor_.Steer(state, fell_back_, decision_);
  if (blind) decision_.action = learner.tangent().steady_point.tail(problem_.actions());
  saturated_ = filter_.Hold(decision_.action);
}

void Pilot::Save(Record& record) const {
  supervisor_.Save(record);
  if (governor_) governor_->Save(record);
  filter_.Save(record);
}

void Pilot::Load(const Record& record) {
  supervisor_.Load(record);
  if (governor_) governor_->Load(record);
  filter_.Load(record);
}

void Pilot::Transfer(Archive& archive) {
  archive.Part("supervisor", supervisor_);
  if (governor_) archive.Part("governor", *governor_);
  archive.Part("filter", filter_);
}

}  // namespace wary
