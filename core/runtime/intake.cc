#include "core/runtime/intake.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/estimate/tuning.h"
#include "core/model/memory/tuning.h"
#include "core/runtime/tuning.h"

namespace wary {
namespace {

// In scales. A step that is longer would swamp all other evidence, whatever its weight.
constexpr double kLongestStep = 1e9;

}  // namespace

Intake::Intake(const Problem& problem)
    : problem_(problem),
      estimator_(problem),
      monitor_(problem),
      step_{Vector(problem.actions()), Vector(problem.actions()), Prediction(problem.states())},
      usual_log_noise_(Eigen::ArrayXd::Zero(problem.states())),
      headed_(problem.states()),
      offset_(problem.states()),
      state_(problem.states()) {}

DataFault Intake::Take(const Arrival& arrival, const Actuator& commands, const Prediction& expected,
                       Learner& learner) {
  const bool remembers = learner.remembers();
  const ModelKind before = std::exchange(foresaw_, learner.model_kind());
  if (before != foresaw_ && (remembers || HasMemory(before))) monitor_.Restart();
  estimator_.set_patient(learner.memory_answers() && !learner.in_step_test());
  step_.sent = commands.command(0);
  step_.acting = commands.acting();
  step_.expected = expected;
  step_.driver = arrival.driver;
  step_.lost_steps = arrival.lost_steps;
  step_.sent_is_known = commands.latest_is_known();
  step_.acting_is_known = commands.acting_is_known();
  step_.follows = Follows(commands, learner);
  DataFault fault = DataFault::kNone;
  if (step_.follows) {
    fault = estimator_.Observe(Acting(commands, learner), expected, arrival.reading,
                               arrival.missing, learner);
  } else if (arrival.lost_steps > 0) {
    estimator_.Resume(expected, arrival.reading, arrival.missing);
  } else {
    estimator_.Restart(arrival.reading, arrival.missing);
  }
  behind_ = arrival.can_wait && Ordinary() && !(remembers && restart_);
  if (behind_ && remembers) learner.Suppose(estimator_.previous(), step_.sent);
  if (!behind_ && !Learn(learner)) fault = DataFault::kUpdateUndone;
  if (fault == DataFault::kOutlier || estimator_.distrusted()) monitor_.CountOutlier();
  if (fault == DataFault::kUpdateUndone) monitor_.CountUndone(1);
  return fault;
}

bool Intake::Ordinary() const {
  return estimator_.transition() != nullptr && estimator_.surprise() < kGrossSquare &&
         step_.lost_steps == 0;
}

bool Intake::CatchUp(Learner& learner) {
  if (!std::exchange(behind_, false)) return false;
  learner.Withdraw();
  if (!Learn(learner)) monitor_.CountUndone(1);
  return alarmed_;
}

bool Intake::Learn(Learner& learner) {
  alarmed_ = false;
  if (estimator_.previous_was_false() && step_.driver != Driver::kFrozen) learner.Retract();
  const Transition* const transition = estimator_.transition();
  const bool learned = transition == nullptr || LearnTransition(*transition, learner);
  if (learner.memory() != nullptr) LearnMemory(learner);
  return learned;
}

bool Intake::LearnTransition(const Transition& transition, Learner& learner) {
  const bool frozen = step_.driver == Driver::kFrozen;
  if (!frozen && step_.acting_is_known &&
      !learner.Learn(transition.from, step_.sent, step_.acting, transition.to, step_.expected)) {
    estimator_.Disown();
    return false;
  }
  monitor_.Score(transition, step_.expected, frozen);
  if (foresaw_ != ModelKind::kMemory) WatchForChange(transition, learner);
  return true;
}

void Intake::WatchForChange(const Transition& transition, Learner& learner) {
  const bool frozen = step_.driver == Driver::kFrozen;
  if (const auto since =
          monitor_.Watch(transition, step_.acting, !frozen && learner.affine_leads())) {
    monitor_.Resolve(!learner.past_matters() && (frozen || learner.Forget(*since)), frozen);
    alarmed_ = true;
  } else if (const Vector* change = monitor_.load_change()) {
    learner.AddLoad(*change, monitor_.new_load());
    alarmed_ = monitor_.new_load().has_value();
  }
}

void Intake::LearnMemory(Learner& learner) {
  MemoryLearner& memory = *learner.memory();
  if (std::exchange(started_, true)) {
    const bool joins = Joins(learner);
    Remember(learner);
    restart_ = !joins;
    learner.Shift(estimator_.drift(), restart_);
  }
  // After a break the filters take the plant to have been at rest, which it need not have been.
  const bool moving = step_.driver == Driver::kOther || memory.started();
  warming_ = restart_ && moving ? kLongestCoast : std::max(warming_ - 1, 0.0);
  read_ =
      step_.follows && estimator_.whole() &&
      (learner.steps_from_last_action() ? estimator_.drift() : estimator_.late_error()).isZero(0);
  weight_ = read_ && warming_ == 0
                ? Weigh(HasMemory(foresaw_) || (memory.past_matters() && learner.affine_leads()))
                : 0;
  if (const auto since = memory.TakeChange()) {
    const bool frozen = step_.driver == Driver::kFrozen;
    if (!frozen) learner.Forget(*since);
    monitor_.Resolve(true, frozen);
    alarmed_ = true;
  }
}

// A break that leaves the plant where it was headed, as from a log to the live plant, need not cost
// the filters what they know.
bool Intake::Joins(Learner& learner) {
  offset_ = estimator_.reading() - estimator_.previous();
  if (!(offset_.lpNorm<Eigen::Infinity>() < kLongestStep)) return false;
  if (step_.sent_is_known) return true;
  if (step_.lost_steps > 0) return static_cast<double>(step_.lost_steps) <= kLongestCoast;
  if (!learner.remembers() || restart_) return false;
  learner.Predict(estimator_.previous(), step_.sent, headed_);
  offset_ = estimator_.reading() - headed_.mean;
  problem_.Wrap(offset_);
  return (offset_.array().square() < kWildStep * headed_.noise_covariance.diagonal().array()).all();
}

void Intake::Remember(Learner& learner) {
  state_ = estimator_.previous();
  // Without a model, a missing reading is best put halfway between its neighbours.
  if (!learner.steps_from_last_action()) state_ += estimator_.late_error() / 2;
  const bool real = !estimator_.previous_was_false();
  learner.Remember(
      {state_, step_.sent, step_.acting, real ? weight_ : 0, restart_, problem_.disturbance},
      real && read_, step_.driver);
  if (static_cast<double>(step_.lost_steps) > kLongestCoast) return;
  // The readings of lost steps are taken to lie on a straight line.
  for (std::int64_t left = step_.lost_steps; left > 0; --left) {
    offset_ = estimator_.state() - state_;
    problem_.Wrap(offset_);
    state_ += offset_ / static_cast<double>(left + 1);
    learner.Remember({state_, step_.sent, step_.acting, 0, false, problem_.disturbance}, false,
                     step_.driver);
  }
}

// While a model without memory is in charge, steps count as they do for it: less where it expects
// more noise than usual, and little where it was far off. Otherwise noise that comes in bursts
// would pass for a past that matters.
double Intake::Weigh(bool remembers) {
  const double surprise = estimator_.surprise();
  if (!std::isfinite(surprise)) return 0;
  if (remembers) return std::min(kWildStep / surprise, 1.0);
  state_ = step_.expected.noise_covariance.diagonal().array().log() - usual_log_noise_;
  if (!state_.allFinite()) return 0;
  weighed_ = std::min(weighed_ + 1, kResidualWindow);
  usual_log_noise_ += state_.array() / weighed_;
  state_ *= weighed_ < kIgnoranceMemory ? 0 : 1;
  return std::min(kSurprise / surprise, 1.0) * std::exp(-std::max(state_.maxCoeff(), 0.0));
}

void Intake::Transfer(Archive& archive) {
  archive.Part("estimator", estimator_);
  archive.Part("monitor", monitor_);
  archive.Count("started", started_, true);
  archive.Count("foresaw", foresaw_, ModelKind::kRbfMemory);
  archive.Count("read", read_, true);
  archive.Number("weight", weight_);
  archive.Number("warming", warming_);
  archive.Number("weighed", weighed_);
  archive.Count("restart", restart_, true);
  archive.Array("usual_log_noise", usual_log_noise_);
}

}  // namespace wary
