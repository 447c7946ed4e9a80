// Chooses the action: bridges the delay, asks the learner, lets the user's own gains and a takeover
// have their say, and holds the result to its limits.

#ifndef WARY_CORE_RUNTIME_PILOT_H_
#define WARY_CORE_RUNTIME_PILOT_H_

#include <cstdint>
#include <optional>

#include "core/policy/action_filter.h"
#include "core/policy/regulator/rate_governor.h"
#include "core/record.h"
#include "core/runtime/actuator.h"
#include "core/runtime/learner.h"
#include "core/runtime/scale_finder.h"
#include "core/runtime/supervisor.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction and in
// Configure().
class Pilot {
 public:
  Pilot(const Problem& problem, std::uint64_t seed);

  // After any change of the config.
  void Configure(const Config& config, const Units& units);
  Supervisor& supervisor() { return supervisor_; }

  // Where the pending commands will have taken the plant from `state` when the next one acts.
  const Vector& LookAhead(const Vector& state, const Actuator& commands, Learner& learner);
  void Rehearse(const Vector& state, Learner& learner);

  // Sets decision() for the state of the last LookAhead(), without a probe. If `blind`, the state
  // means nothing, and the steady action is held. Changes no later result.
  void Decide(const Vector& state, const Actuator& commands, bool blind, Learner& learner);
  // Replaces the decided action.
  void Hold(const Vector& action) {
    decision_.action = action;
    filter_.Hold(decision_.action);
  }
  // While the finder tries the actions, that is the only probe.
  void Probe(Learner& learner, ScaleFinder& finder) {
    if (finder.Try(decision_.action)) return Hold(decision_.action);
    learner.Probe(ahead_, supervisor_.probe_share(), filter_, decision_);
  }

  const Decision& decision() const { return decision_; }
  bool fell_back() const { return fell_back_; }
  bool saturated() const { return saturated_; }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  const Problem& problem_;
  Supervisor supervisor_;
  std::optional<RateGovernor> governor_;
  ActionFilter filter_;

  Decision decision_;
  bool fell_back_ = false;
  bool saturated_ = false;
  Prediction prediction_;
  Vector ahead_, offset_, command_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_PILOT_H_
