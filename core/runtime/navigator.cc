#include "core/runtime/navigator.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>

#include "core/base/clamp.h"
#include "core/base/record_parts.h"
#include "core/policy/lookahead/tuning.h"

namespace wary {
namespace {

double GaussianTail(double deviations) { return std::erfc(deviations / std::numbers::sqrt2) / 2; }

// By bisection.
double GaussianQuantile(double tail) {
  double deviations = 0;
  for (int bit = 2; bit > -40; --bit) {
    const double further = deviations + std::ldexp(1, bit);
    if (GaussianTail(further) > tail) deviations = further;
  }
  return deviations;
}

std::string WideningHint(Index state) { return "widening" + std::to_string(state); }

void WantOwnLaw(bool own_law, Outlook& outlook) {
  if (std::exchange(outlook.own_law, own_law) != own_law) outlook.changed = true;
}

}  // namespace

Navigator::Navigator(const Problem& problem, const Learner& learner, Allocation allocation)
    : problem_(problem),
      prospect_(problem),
      risks_(Vector::Zero(problem.states())),
      widening_(Vector::Ones(problem.states())),
      action_(problem.actions()),
      change_(problem.actions()),
      margins_(problem.states(), 2),
      clearance_(problem.states(), 2),
      prediction_(problem.states()),
      distance_(problem.states()),
      course_(problem.states(), learner.curved_noise_terms() > 0 ? kLongestCourse : 0) {
  if (allocation == Allocation::kOnDemand) return;
  Prepare(learner, false);
  if (CanRemember(problem)) Prepare(learner, true);
}

void Navigator::Prepare(const Learner& learner, bool remembers) {
  if (courses_ == nullptr) courses_ = std::make_unique<Courses>();
  if (remembers && with_memory_ == nullptr) {
    with_memory_ = std::make_unique<Lookahead>(problem_, FullShape(problem_).size());
  }
  if (!remembers && without_memory_ == nullptr) {
    without_memory_ = std::make_unique<WithoutMemory>(problem_, learner.curved_noise_terms());
  }
}

void Navigator::Repose() {
  limited_ = banded_ = at_risk_ = false;
  for (Index i = 0; i < problem_.states(); ++i) {
    limited_ = limited_ || problem_.HasLimit(i);
    banded_ = banded_ || problem_.cost.HasBand(i);
  }
  moves_cost_ =
      std::ranges::any_of(problem_.cost.move_weights, [](auto weight) { return weight > 0; });
  slow_ = problem_.action_rate.minCoeff() < HUGE_VAL;
  if (limited_) gaussian_margin_ = GaussianQuantile(problem_.risk);
  risks_.setZero();
  if (with_memory_ != nullptr) with_memory_->outlook().changed = true;
  if (without_memory_ != nullptr) without_memory_->lookahead.outlook().changed = true;
}

void Navigator::Chart(Learner& learner) {
  charted_ = false;
  if (course_.size() == 0 || learner.affine_leads() || must_look_ahead() || slow_) return;
  if (!prospect_.glides() && !prospect_.HasOtherSetpoints()) return;
  const Index steps = std::clamp<Index>(
      prospect_.glides() ? kLongestCourse : prospect_.rows() - problem_.delay, 1, kLongestCourse);
  for (Index step = 0; step < steps; ++step) {
    prospect_.Setpoint(problem_.delay + step, distance_);
    course_.col(step) = distance_;
  }
  charted_ = learner.Foresee(course_.leftCols(steps));
}

// A policy with memory already knows its moves' cost and the present disturbances. A
// curved one knows the disturbances.
Lookahead* Navigator::Survey(const Vector& state, const Vector& last_action, Learner& learner) {
  if (learner.curved_leads()) return nullptr;
  const bool foresees = must_look_ahead() || prospect_.previewed() || prospect_.glides();
  if (learner.remembers()) {
    if (learner.memory()->in_step_test()) return nullptr;
    if (!foresees && learner.memory()->policy().clips_well()) return nullptr;
    Prepare(learner, true);
    WantOwnLaw(banded_, with_memory_->outlook());
    learner.memory()->Describe(state, with_memory_->outlook());
    return with_memory_.get();
  }

  const bool disturbed = problem_.disturbances() > 0 && learner.affine_leads();
  if (!foresees && !slow_ && !moves_cost_ && !disturbed) return nullptr;
  curved_ = charted_;
  if (charted_) return nullptr;
  Prepare(learner, false);
  auto& [view, lookahead] = *without_memory_;
  const Tangent tangent = learner.tangent();
  curved_ = !learner.affine_leads() && !view.NearlyLinear(state, last_action, tangent, learner);
  // Far from the steady state the planner knows best, unless it has the wrong aim.
  if (curved_) leaves_setpoint_ = banded_ || prospect_.priced() || prospect_.HasOtherSetpoints();
  if (curved_ && !limited_ && !leaves_setpoint_) return nullptr;
  WantOwnLaw(banded_ || moves_cost_ || curved_, lookahead.outlook());
  view.Describe(state, last_action, tangent, curved_ ? &learner.model() : nullptr,
                lookahead.outlook());
  return &lookahead;
}

void Navigator::Steer(const Vector& state, const Vector& last_action, const ActionFilter& filter,
                      const Calibration& calibration, Learner& learner, Vector& action) {
  curved_ = at_risk_ = judged_by_plan_ = false;
  leaves_setpoint_ = banded_ || prospect_.priced() || prospect_.previewed();
  if (limited_ || slow_) calibration.Margins(problem_.risk, margins_);
  planned_ = Survey(state, last_action, learner);
  if (planned_ != nullptr) {
    courses_->next = courses_->last;
    const Situation now = {state,     last_action, filter.lower(), filter.upper(),
                           prospect_, learner,     margins_,       widening_};
    if (!planned_->Plan(now, courses_->next)) planned_ = nullptr;
  }
  leaves_setpoint_ = leaves_setpoint_ || (planned_ != nullptr && planned_->limited());

  if (planned_ != nullptr) action_ = planned_->action();
  if (planned_ != nullptr && (curved_ ? leaves_setpoint_ : planned_->departs())) {
    action = action_;
  } else if (curved_) {
    // The planner knows nothing of moves, so they are weighed against this step alone.
    const Matrix& curvature = learner.tangent().curvature;
    for (Index j = 0; j < action.size(); ++j) {
      const double weight = 2 * problem_.cost.move_weights[j].value_or(0);
      action(j) += weight / (weight + curvature(j, j)) * (last_action(j) - action(j));
    }
  }
  if (limited_) JudgeLimits(state, action, learner);
}

void Navigator::JudgeLimits(const Vector& state, const Vector& action, Learner& learner) {
  // A young model's plans mean little, and its margins are mostly its prior's. So it raises the
  // alarm only for a crossing that it expects at once.
  const bool young = Young(problem_, learner.model().experience());
  if (planned_ == nullptr || young) {
    learner.Predict(state, action, prediction_);
    for (Index i = 0; i < state.size(); ++i)
      clearance_.row(i) = Clearance(problem_, i, prediction_) / margins_.row(i);
    at_risk_ = (clearance_ < (young ? 0 : 1 - kMarginTolerance)).any();
  } else {
    clearance_ = planned_->clearance();
    at_risk_ = planned_->at_risk();
    judged_by_plan_ = true;
  }
  // The chance is a Gaussian's, stretched so that it is the risk at the margin.
  for (Index i = 0; i < state.size(); ++i) {
    if (!problem_.HasLimit(i)) continue;
    risks_(i) = std::fmin(GaussianTail(gaussian_margin_ * clearance_.row(i).minCoeff()), 1);
  }
}

void Navigator::Admit(Vector& action) {
  if (planned_ == nullptr || !limited_) return;
  change_ = action - action_;
  const double share = planned_->Admits(change_);
  if (share < 1) action = action_ + share * change_;
}

// A plan that needs a whole rate would overshoot for whatever a probe took of it.
double Navigator::probe_share() const {
  if (planned_ != nullptr && !curved_ && planned_->hurries()) return 0;
  return prospect_.moves_setpoint() ? kProbeOnAPath : 1;
}

void Navigator::Commit() {
  if (planned_ != nullptr) {
    courses_->last = courses_->next;
  } else if (courses_ != nullptr) {
    courses_->last.active.count = 0;
  }
}

// The spread takes the actions to answer noise as fast as their first effect allows. Some plants do
// not let them, such as one that first moves the wrong way. The chances that were really run show
// it.
void Navigator::Widen() {
  for (Index i = 0; judged_by_plan_ && i < problem_.states(); ++i) {
    if (!problem_.HasLimit(i)) continue;
    const double chance = GaussianTail(gaussian_margin_ * planned_->next_clearance()(i));
    const double excess = std::fmin(chance / problem_.risk - 1, kLargestExcessRisk);
    widening_(i) = Clamp(widening_(i) * (1 + excess / kWideningSteps), 1, kLargestWidening);
  }
}

void Navigator::Save(Record& record) const {
  prospect_.Save(record);
  for (Index i = 0; i < widening_.size(); ++i) {
    if (widening_(i) > 1) AddHint(WideningHint(i).c_str(), widening_(i), record);
  }
}

void Navigator::Load(const Record& record) {
  prospect_.Load(record);
  for (Index i = 0; i < widening_.size(); ++i) TakeHint(record, WideningHint(i), widening_(i));
}

void Navigator::Transfer(Archive& archive) {
  archive.Part("prospect", prospect_);
  archive.Array("widening", widening_);
  Course course = courses_ != nullptr ? courses_->last : Course();
  archive.Part("course", course);
  if (courses_ == nullptr && !course.blank()) courses_ = std::make_unique<Courses>();
  if (courses_ != nullptr) courses_->last = course;
}

}  // namespace wary
