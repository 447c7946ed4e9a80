// Finds working scales for signals whose units the user has said nothing about. The priors, the
// outlier tests and the probe all take one scale to be an ordinary size, and a default of 1 can be
// wrong by any factor. So nothing is learned until the first few steps have shown the sizes.
//
// A state's size is its typical change. An action that the controller drives is tried at rising
// sizes, up to 1 unless the states are large, and stops at the last before its effect shows. One
// that it only watches has the size of its moves. Weights and the reported config are unaffected.

#ifndef WARY_CORE_RUNTIME_SCALE_FINDER_H_
#define WARY_CORE_RUNTIME_SCALE_FINDER_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/config.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// 1 for each action with neither a scale nor a range in this config, which is not yet resolved.
Vector UnscaledActions(const Config& given);

// Keeps a reference to the Problem, in whose coordinates it works. Allocates only on construction.
class ScaleFinder {
 public:
  // A state is measured if it has no range and a scale of 1, since a resolved config cannot tell
  // that from none. A guess at the model makes it all needless.
  ScaleFinder(const Config& resolved, const Problem& problem, Vector unscaled_actions);

  bool searching() const { return searching_; }

  // Takes in a step, and whether the controller chose its action. Returns whether that ended the
  // search with new scales.
  bool Observe(const Vector& from, const Vector& action, const Vector& to, bool driving);
  // Of z = (x, u): each new scale over the old.
  const Vector& factors() const { return factors_; }

  // While actions are being tried, adds the trial to `action` and returns true: no other probe may
  // be added.
  bool Try(Vector& action);

  void Save(Record& record) const;
  // A search that was under way starts again.
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  bool EffectShows(const Vector& from, const Vector& to);
  // Ends the search, and returns whether any scale changes.
  bool Finish(bool driving);
  // Each returns whether its part of the search is over.
  bool Measure(const Vector& from);
  bool JudgeTrial(bool shows);
  double LargestTrial() const;
  // Puts the next action on trial alone. Returns false if none is left.
  bool NextTurn();

  const Problem& problem_;
  Vector unscaled_states_, unscaled_actions_;  // 1 or 0 for each.
  Vector unit_actions_;                        // 1 for each with a scale of 1 and no limits.
  Vector origin_;                              // Of the states, in scales.
  bool searching_;
  Vector factors_;

  Matrix samples_;  // Each column is the sizes of the states in a step.
  Index sampled_ = 0;
  bool started_ = false;
  bool measured_ = false;
  Vector sizes_, last_action_, largest_move_;

  // A trial alternates in sign, so that its effect alternates in the change's change.
  Vector change_, jerk_, background_;
  double level_ = 0;
  bool outward_ = false;    // The last trial went away from any limit.
  double first_level_ = 0;  // Where the actions showed an effect together.
  Index turn_ = 0;          // 1 + the action on trial, or 0 for all together.
  int wait_ = 0;            // Steps until the trial has passed through the delay.
  int held_ = 0;            // Steps for which a trial above 1 has shown nothing.
  int streak_ = 0;          // Steps running in which it showed.
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_SCALE_FINDER_H_
