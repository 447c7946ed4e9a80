// The action that is best over the steps ahead, given limits on the states, the actions and their
// rates, bands, prices and previews. It ends in the critic: see ClosedLoop. A state's limit is kept
// at a distance that leaves only the Problem's risk of crossing it: see Spread. Where no plan keeps
// that distance, the squares of what is missing are made least.

#ifndef WARY_CORE_POLICY_LOOKAHEAD_LOOKAHEAD_H_
#define WARY_CORE_POLICY_LOOKAHEAD_LOOKAHEAD_H_

#include <cstdint>
#include <vector>

#include "core/linalg/least_distance.h"
#include "core/policy/lookahead/closed_loop.h"
#include "core/policy/lookahead/prospect.h"
#include "core/policy/lookahead/spread.h"
#include "core/policy/outlook.h"

namespace wary {

// What one step's plan leaves to the next. Copying one to another allocates nothing.
struct Course {
  Course();
  bool blank() const;
  void Transfer(Archive& archive);

  ActiveSet active;
  Index stretch = 0;  // The horizon that the actions' bounds called for.
  Index ceiling;      // The horizon that there was room for.
};

// What a plan rests on, beside its Outlook.
struct Situation {
  const Vector& state;  // Where the next action takes effect.
  const Vector& last_action;
  const Vector& lower;  // With `upper`, the bounds of the next action.
  const Vector& upper;
  const Prospect& prospect;
  Predictor& predictor;
  // In predicted deviations, how far each state must stay above a minimum and below a maximum.
  const Eigen::ArrayX2d& margins;
  // Multiplies each state's margins after the first step that the actions can move.
  const Vector& widening;
};

// Keeps a reference to the Problem. Holds scratch only. Not thread-safe. Work per call is bounded.
// Allocates only on construction.
class Lookahead {
 public:
  // For a policy whose state has this many filters.
  Lookahead(const Problem& problem, Index filters);
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;

  // To be filled before each Plan(), and marked as changed when the Problem has.
  Outlook& outlook() { return outlook_; }

  // Returns false if the outlook is of no use. `course` is the last step's, and becomes this one's.
  bool Plan(const Situation& now, Course& course);

  // The rest are of the last Plan().
  const Vector& action() const { return action_; }
  Index horizon() const { return steps_; }
  // Whether anything made the action differ from the policy's own, and whether a state's limit did.
  bool departs() const { return departs_; }
  bool limited() const { return limited_; }
  // Whether a later step needs all that it may have of a rate.
  bool hurries() const { return hurries_; }
  // For each state and side, the least distance to its limit ahead, as a share of the margin.
  const Eigen::ArrayX2d& clearance() const { return clearance_; }
  // The least of them for the very next step.
  const Vector& next_clearance() const { return next_clearance_; }
  bool at_risk() const { return at_risk_; }
  // The share of this change to the action that every limit still allows.
  double Admits(const Vector& change);

 private:
  enum class Kind : std::uint8_t { kLimit, kBand, kAction, kRate };
  // A signal whose path is bounded.
  struct Output {
    Kind kind;
    Index signal;
  };

  bool Design();
  void Respond();
  // The steps before a state's response is more than ripple.
  Index DeadSteps(Index output);
  // Sets the bounds, if the step from here is as prediction_ says of action_.
  void Bound(const Situation& now);
  void BoundLimit(const Situation& now, const Matrix& path, Index output);
  void BoundBand(const Situation& now, const Matrix& path, Index output);
  // How much of an action's range, or of its rate's, the steps after the first must leave unused.
  double Reserve(const Situation& now, Index action, double range);
  void BoundAction(const Situation& now, const Matrix& path, Index output);
  bool Violated() const;
  // Solves for the present bounds, and sets action_.
  void Solve(const Situation& now, const ActiveSet* guess, Course& course);
  // Predicts the step under action_. Returns whether the bounds no longer stand.
  bool Foresee(const Situation& now);
  // The least share of its margin that prediction_ leaves to a limit that the plan cannot vouch
  // for.
  double Unvouched(const Situation& now, bool settled) const;
  void Guard(const Situation& now, bool settled);
  void Review(const Situation& now, Course& course);
  void JudgeLimits(const Situation& now);

  Index outputs() const { return std::ssize(outputs_); }

  const Problem& problem_;
  Index most_steps_;
  Outlook outlook_;
  ClosedLoop loop_;
  Spread spread_;
  LeastDistance solver_;
  bool usable_ = false;
  std::vector<Output> outputs_;  // Limits come first.
  Index limits_ = 0;
  Index responded_ = 0;  // The lags that the solver has.

  Index steps_ = 0;
  double work_ = 0;
  bool departs_ = false, limited_ = false, hurries_ = false, guarded_ = false, at_risk_ = false;
  std::vector<Index> first_steps_;  // At which the actions clearly move each limited state.
  Prediction prediction_;
  Matrix means_, deviations_;  // Of each limited state under no departure: steps × limits.
  Eigen::ArrayX2d clearance_;
  Vector next_clearance_, action_, free_action_, planned_, safest_, surprise_, variances_, point_,
      plan_, reaction_, weighted_;
  Matrix last_response_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_LOOKAHEAD_LOOKAHEAD_H_
