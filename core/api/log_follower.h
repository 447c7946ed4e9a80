// Teaches a learner from the rows of a log, through the same intake as live steps.

#ifndef WARY_CORE_API_LOG_FOLLOWER_H_
#define WARY_CORE_API_LOG_FOLLOWER_H_

#include "core/algebra.h"
#include "core/config.h"
#include "core/problem/problem.h"
#include "core/runtime/actuator.h"
#include "core/runtime/intake.h"
#include "core/runtime/learner.h"
#include "core/runtime/units.h"
#include "core/types.h"

namespace wary {

// Keeps references to its arguments. Allocates only on construction.
class LogFollower {
 public:
  LogFollower(const Config& config, const Axes& actions, const Problem& problem)
      : commands_(config, actions, problem) {}

  // `state` is the row's, in Problem's coordinates. Returns whether the row completed a step, and
  // if so leaves in `expected` how the learner foresaw it.
  bool Follow(const LogRow& row, const Vector& state, Intake& intake, Learner& learner,
              Prediction& expected) {
    if (row.episode_start) commands_.LoseTrack();
    const bool follows = commands_.acting_is_known();
    const bool foreseen = Intake::Follows(commands_, learner);
    if (foreseen)
      learner.Predict(intake.estimator().reading(), Intake::Acting(commands_, learner), expected);
    if (follows) learner.Skim(expected);
    intake.Take({state, row.missing, Driver::kOther}, commands_, expected, learner);
    if (foreseen) learner.Digest(intake.estimator().state());
    if (row.terminal) learner.LearnTerminal(state);
    Send(row);
    return follows;
  }

  // Records the row's command, and learns nothing.
  void Send(const LogRow& row) {
    if (row.terminal || row.action.empty() || !commands_.Possible(row.action)) {
      commands_.LoseTrack();
    } else {
      commands_.Send(row.action);
    }
  }
  Actuator& commands() { return commands_; }

  // The next row starts another log.
  void End() { commands_.LoseTrack(); }

 private:
  Actuator commands_;  // The log's own, which the plant never receives.
};

}  // namespace wary

#endif  // WARY_CORE_API_LOG_FOLLOWER_H_
