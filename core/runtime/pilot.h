// Chooses the action: bridges the delay, asks the learner, looks ahead, lets the user's own gains
// and a takeover have their say, and holds the result to its limits.

#ifndef WARY_CORE_RUNTIME_PILOT_H_
#define WARY_CORE_RUNTIME_PILOT_H_

#include <cstdint>

#include "core/policy/action_filter.h"
#include "core/record.h"
#include "core/runtime/actuator.h"
#include "core/runtime/learner.h"
#include "core/runtime/navigator.h"
#include "core/runtime/scale_finder.h"
#include "core/runtime/supervisor.h"
namespace wary {

// Keeps references to the Problem and the Calibration. Not thread-safe. Allocates in Configure(),
// and as Allocation says.
class Pilot {
 public:
  Pilot(const Problem& problem, std::uint64_t seed, const Calibration& calibration,
        const Learner& learner, Allocation allocation);

  // After any change of the config.
  void Configure(const Config& config, const Units& units);
  Supervisor& supervisor() { return supervisor_; }
  Navigator& navigator() { return navigator_; }

  // Where the pending commands will have taken the plant from `state` when the next one acts.
  const Vector& BridgeDelay(const Vector& state, const Actuator& commands, Learner& learner);

  // Sets decision() for the state of the last BridgeDelay(), without a probe. If `blind`, the state
  // means nothing, and the steady action is held. Changes no later result.
  void Decide(const Vector& state, const Actuator& commands, bool blind, Learner& learner);
  // Replaces the decided action.
  void Hold(const Vector& action) {
    decision_.action = action;
    Filter();
  }
  // While the finder tries the actions, that is the only probe.
  void Probe(Learner& learner, ScaleFinder& finder);

  const Decision& decision() const { return decision_; }
  bool fell_back() const { return fell_back_; }
  bool saturated() const { return saturated_; }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // Returns whether the action is on a bound.
  bool Filter() {
    if (!fell_back_) navigator_.Admit(decision_.action);
    return filter_.Hold(decision_.action);
  }

  const Problem& problem_;
  const Calibration& calibration_;
  Supervisor supervisor_;
  Navigator navigator_;
  ActionFilter filter_;

  Decision decision_;
  bool fell_back_ = false;
  bool saturated_ = false;
  Prediction prediction_;
  Vector ahead_, offset_, command_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_PILOT_H_
