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
      usual_log_noise_(Eigen::ArrayXd::Zero(problem.states())),
      headed_(problem.states()),
      offset_(problem.states()),
      state_(problem.states()) {}

DataFault Intake::Take(const Arrival& arrival, const Actuator& commands, const Prediction& expected,
                       Learner& learner) {
  const bool remembers = learner.remembers();
  if (std::exchange(remembered_, remembers) != remembers) monitor_.Restart();
  estimator_.set_patient(remembers && !learner.memory()->in_step_test());
  const bool follows = Follows(commands, learner);
  DataFault fault = DataFault::kNone;
  if (follows) {
    fault = Observe(arrival, commands, expected, learner);
  } else if (arrival.lost_steps > 0) {
    estimator_.Resume(expected, arrival.reading, arrival.missing);
  } else {
    estimator_.Restart(arrival.reading, arrival.missing);
  }
  if (fault == DataFault::kOutlier || estimator_.distrusted()) monitor_.CountOutlier();
  if (fault == DataFault::kUpdateUndone) monitor_.CountUndone(1);

  MemoryLearner* const memory = learner.memory();
  if (memory == nullptr) return fault;
  if (std::exchange(started_, true)) {
    const bool joins = Joins(arrival, commands, *memory);
    Remember(arrival, commands, *memory);
    memory->model().Shift(estimator_.drift());
    restart_ = !joins;
  }
  // After a break the filters take the plant to have been at rest, which it need not have been.
  const bool moving = arrival.driver == Driver::kOther || memory->model().history().size() > 0;
  warming_ = restart_ && moving ? kLongestCoast : std::max(warming_ - 1, 0.0);
  const bool counts =
      follows && estimator_.whole() && warming_ == 0 &&
      (learner.steps_from_last_action() ? estimator_.drift() : estimator_.late_error()).isZero(0);
  weight_ =
      counts ? Weigh(expected, remembers || (memory->past_matters() && learner.TakesLoads())) : 0;
  if (const auto since = memory->TakeChange()) {
    const bool frozen = arrival.driver == Driver::kFrozen;
    if (!frozen) learner.Forget(*since);
    monitor_.Resolve(true, frozen);
  }
  return fault;
}

DataFault Intake::Observe(const Arrival& arrival, const Actuator& commands,
                          const Prediction& expected, Learner& learner) {
  const bool frozen = arrival.driver == Driver::kFrozen;
  const bool remembers = learner.remembers();
  const DataFault fault = estimator_.Observe(Acting(commands, learner), expected, arrival.reading,
                                             arrival.missing, learner);
  const Transition* const step = estimator_.transition();
  if (step == nullptr) return fault;
  if (!frozen && commands.acting_is_known() &&
      !learner.Learn(step->from, commands.command(0), commands.acting(), step->to, expected)) {
    estimator_.Disown();
    return DataFault::kUpdateUndone;
  }
  monitor_.Score(*step, expected, frozen);
  if (!remembers) WatchForChange(*step, commands.acting(), frozen, learner);
  return fault;
}

void Intake::WatchForChange(const Transition& step, const Vector& action, bool frozen,
                            Learner& learner) {
  if (const auto since = monitor_.Watch(step, action, !frozen && learner.TakesLoads())) {
    const bool explained =
        learner.TakesLoads() && learner.memory() != nullptr && learner.memory()->past_matters();
    monitor_.Resolve(!explained && (frozen || learner.Forget(*since)), frozen);
  } else if (const Vector* change = monitor_.load_change()) {
    learner.AddLoad(*change, monitor_.load_is_new());
  }
}

// A break that leaves the plant where it was headed, as from a log to the live plant, need not cost
// the filters what they know.
bool Intake::Joins(const Arrival& arrival, const Actuator& commands, MemoryLearner& memory) {
  offset_ = estimator_.reading() - estimator_.previous();
  if (!(offset_.lpNorm<Eigen::Infinity>() < kLongestStep)) return false;
  if (commands.latest_is_known()) return true;
  if (arrival.lost_steps > 0) return static_cast<double>(arrival.lost_steps) <= kLongestCoast;
  if (!memory.leads() || restart_) return false;
  memory.Predict(estimator_.previous(), commands.command(0), headed_);
  offset_ = estimator_.reading() - headed_.mean;
  problem_.Wrap(offset_);
  return (offset_.array().square() < kWildStep * headed_.noise_covariance.diagonal().array()).all();
}

void Intake::Remember(const Arrival& arrival, const Actuator& commands, MemoryLearner& memory) {
  const Vector& sent = commands.command(0);
  state_ = estimator_.previous();
  // Without a model, a missing reading is best put halfway between its neighbours.
  if (!memory.leads() || memory.in_step_test()) state_ += estimator_.late_error() / 2;
  memory.Add(
      {state_, sent, commands.acting(), estimator_.previous_was_false() ? 0 : weight_, restart_},
      arrival.driver);
  if (static_cast<double>(arrival.lost_steps) > kLongestCoast) return;
  // The readings of lost steps are taken to lie on a straight line.
  for (std::int64_t left = arrival.lost_steps; left > 0; --left) {
    offset_ = estimator_.state() - state_;
    problem_.Wrap(offset_);
    state_ += offset_ / static_cast<double>(left + 1);
    memory.Add({state_, sent, commands.acting(), 0, false}, arrival.driver);
  }
}

// While a model without memory is in charge, steps count as they do for it: less where it expects
// more noise than usual, and little where it was far off. Otherwise noise that comes in bursts
// would pass for a past that matters.
double Intake::Weigh(const Prediction& expected, bool remembers) {
  const double surprise = estimator_.surprise();
  if (!std::isfinite(surprise)) return 0;
  if (remembers) return std::min(kWildStep / surprise, 1.0);
  state_ = expected.noise_covariance.diagonal().array().log() - usual_log_noise_;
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
  archive.Count("remembered", remembered_, true);
  archive.Number("weight", weight_);
  archive.Number("warming", warming_);
  archive.Number("weighed", weighed_);
  archive.Count("restart", restart_, true);
  archive.Array("usual_log_noise", usual_log_noise_);
}

}  // namespace wary
