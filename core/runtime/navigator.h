// Looks ahead for a session that needs it, on whichever model and policy answer.

#ifndef WARY_CORE_RUNTIME_NAVIGATOR_H_
#define WARY_CORE_RUNTIME_NAVIGATOR_H_

#include <memory>

#include "core/estimate/calibration.h"
#include "core/policy/lookahead/affine_outlook.h"
#include "core/policy/lookahead/lookahead.h"
#include "core/runtime/learner.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates as Allocation says.
class Navigator {
 public:
  Navigator(const Problem& problem, const Learner& learner, Allocation allocation);

  Prospect& prospect() { return prospect_; }
  // The Problem's cost or limits changed.
  void Repose();

  // Before the learner decides: shows it where the setpoint is going, if its planner can follow
  // that and nothing else calls for a lookahead.
  void Chart(Learner& learner);
  // Replaces the policy's `action` wherever something ahead calls for another. Changes no later
  // result until Commit().
  void Steer(const Vector& state, const Vector& last_action, const ActionFilter& filter,
             const Calibration& calibration, Learner& learner, Vector& action);
  // Brings an action that was changed since back toward Steer()'s, as far as the limits need.
  void Admit(Vector& action);
  // The action has been sent, so the next plan starts from this one.
  void Commit();
  // Learns from the risks that were run in that step.
  void Widen();

  // The rest are of the last Steer().
  // Whether the plant may be off its setpoint by design.
  bool leaves_setpoint() const { return leaves_setpoint_; }
  double probe_share() const;
  // An excursion is rehearsed around a still setpoint, with actions that can jump.
  bool allows_excursions() const { return !leaves_setpoint_ && !slow_; }
  // Whether there is a limit, a band or a price, which no policy heeds by itself.
  bool must_look_ahead() const { return limited_ || banded_ || prospect_.priced(); }
  bool at_risk() const { return at_risk_; }
  const Vector& risks() const { return risks_; }

  // Runs `steps`, and then takes back what they committed.
  template <typename Steps>
  void Imagine(const Steps& steps) {
    const Course before = courses_ != nullptr ? courses_->last : Course();
    steps();
    if (courses_ != nullptr) courses_->last = before;
  }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  struct Courses {
    Course last, next;
  };
  struct WithoutMemory {
    WithoutMemory(const Problem& problem, Index noise_terms)
        : view(problem, noise_terms), lookahead(problem, 0) {}

    AffineOutlook view;
    Lookahead lookahead;
  };

  // Makes room for what a model with memory, or one without, needs.
  void Prepare(const Learner& learner, bool remembers);
  // Returns null if the policy's action stands.
  Lookahead* Survey(const Vector& state, const Vector& last_action, Learner& learner);
  void JudgeLimits(const Vector& state, const Vector& action, Learner& learner);

  const Problem& problem_;
  Prospect prospect_;
  bool limited_ = false, banded_ = false, moves_cost_ = false, slow_ = false;
  double gaussian_margin_ = 0;  // The deviations beyond which a Gaussian has the Problem's risk.

  std::unique_ptr<Courses> courses_;
  std::unique_ptr<WithoutMemory> without_memory_;
  std::unique_ptr<Lookahead> with_memory_;

  Lookahead* planned_ = nullptr;
  bool curved_ = false, leaves_setpoint_ = false, at_risk_ = false, judged_by_plan_ = false;
  Vector risks_, widening_, action_, change_;
  Eigen::ArrayX2d margins_, clearance_;
  Prediction prediction_;
  bool charted_ = false;
  Vector distance_;
  Matrix course_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_NAVIGATOR_H_
