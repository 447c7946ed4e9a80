#include "core/runtime/pilot.h"

namespace wary {

Pilot::Pilot(const Problem& problem, std::uint64_t seed, const Calibration& calibration,
             const Learner& learner, Allocation allocation)
    : problem_(problem),
      calibration_(calibration),
      supervisor_(problem),
      navigator_(problem, learner, allocation),
      filter_(problem, seed),
      decision_(problem.states(), problem.actions()),
      prediction_(problem.states()),
      ahead_(problem.states()),
      offset_(problem.states()),
      command_(problem.actions()) {}

void Pilot::Configure(const Config& config, const Units& units) {
  supervisor_.Configure(config, units);
  Prospect& prospect = navigator_.prospect();
  prospect.state_origin = units.states.origin;
  prospect.state_scale = units.states.scale;
  prospect.disturbance_scale = units.disturbances.scale;
  prospect.price_factor = units.actions.scale / units.cost_unit;
  navigator_.Repose();
}

// A lost command is taken to be what the policy would send there. That is the most that it can have
// done toward the setpoint, so nothing is given twice, and what falls short is made up later.
const Vector& Pilot::BridgeDelay(const Vector& state, const Actuator& commands, Learner& learner) {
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
    ahead_ = prediction_.mean + law.bias;
    problem_.WrapIntoRange(ahead_);
  }
  return ahead_;
}

void Pilot::Decide(const Vector& state, const Actuator& commands, bool blind, Learner& learner) {
  filter_.Bound(commands.command(0));
  navigator_.Chart(learner);
  learner.Decide(ahead_, filter_.lower(), filter_.upper(), decision_);
  navigator_.Steer(ahead_, commands.command(0), filter_, calibration_, learner, decision_.action);
  fell_back_ = !blind && supervisor_.FallsBack(state);
  supervisor_.Steer(state, fell_back_, decision_);
  if (blind) decision_.action = learner.tangent().steady_point.tail(problem_.actions());
  saturated_ = blind ? filter_.Hold(decision_.action) : Filter();
}

void Pilot::Probe(Learner& learner, ScaleFinder& finder) {
  if (finder.Try(decision_.action)) return Hold(decision_.action);
  // The probe grows with the error, and a distance that was planned is none.
  if (navigator_.leaves_setpoint()) ahead_ = learner.tangent().steady_point.head(ahead_.size());
  learner.Probe(ahead_, navigator_.probe_share() * supervisor_.probe_share(),
                navigator_.allows_excursions(), filter_, decision_);
  Filter();
}

void Pilot::Save(Record& record) const {
  supervisor_.Save(record);
  navigator_.Save(record);
  filter_.Save(record);
}

void Pilot::Load(const Record& record) {
  supervisor_.Load(record);
  navigator_.Load(record);
  filter_.Load(record);
}

void Pilot::Transfer(Archive& archive) {
  archive.Part("supervisor", supervisor_);
  archive.Part("navigator", navigator_);
  archive.Part("filter", filter_);
}

}  // namespace wary
