#include "core/controller.h"

#include <memory>
#include <optional>
#include <utility>

#include "core/base/record_parts.h"
#include "core/base/record_schema.h"
#include "core/base/status_macros.h"
#include "core/policy/action_filter.h"
#include "core/policy/regulator/rate_governor.h"
#include "core/problem/problem.h"
#include "core/runtime/actuator.h"
#include "core/runtime/answer.h"
#include "core/runtime/intake.h"
#include "core/runtime/learner.h"
#include "core/runtime/log_follower.h"
#include "core/runtime/report.h"
#include "core/runtime/request_checks.h"
#include "core/runtime/supervisor.h"
#include "core/runtime/units.h"

namespace wary {
namespace {

// Above this share of ignorance in the predicted variance, a session is still learning.
constexpr double kStillLearning = 0.05;
// Or while its ignorance of some action's effect is this share of the effect.
constexpr double kStillInDoubt = 0.1;
// A frozen session rehearses only this long after a change of costs or setpoint.
constexpr int kFrozenRehearsals = 1000;
// Update() rehearses at once, so that the next action already follows the new costs.
constexpr int kUpdateRehearsals = 20;

Problem Pose(const Config& config, Units& units) {
  Problem problem;
  units.Pose(config, problem);
  return problem;
}

class DhpController final : public Controller {
 public:
  explicit DhpController(Config config)
      : config_(std::move(config)),
        units_(config_),
        problem_(Pose(config_, units_)),
        learner_(std::make_unique<Learner>(problem_, *config_.approximator)),
        intake_(problem_),
        actuator_(config_, units_.actions, problem_),
        log_(config_, units_.actions, problem_),
        supervisor_(problem_),
        filter_(problem_, config_.seed),
        answer_(BlankAnswer(problem_)),
        expected_(problem_.states()),
        prediction_(problem_.states()),
        decision_(problem_.states(), problem_.actions()),
        state_(problem_.states()),
        ahead_(problem_.states()),
        offset_(problem_.states()),
        probe_(problem_.actions(), problem_.actions()) {
    supervisor_.Configure(config_, units_);
    StartGovernor();
    if (config_.initial_state_matrix.empty()) return;
    Matrix jacobian(problem_.states(), problem_.states() + problem_.actions());
    jacobian << MapToProblem(config_.initial_state_matrix, units_.states, units_.states),
        MapToProblem(config_.initial_action_matrix, units_.states, units_.actions);
    learner_->Guess(jacobian);
  }

  const Config& config() const override { return config_; }
  const Answer& answer() const override { return answer_; }

  absl::Status Step(const Observation& observation) override {
    WARY_RETURN_IF_ERROR(CheckObservation(config_, observation, watched_));
    CatchUp();
    if (steps_ == 0 && !observation.applied_action.empty()) RestAt(observation.applied_action);
    const bool moved = MoveSetpoint(observation.setpoint);
    answer_.data_fault = Observe(observation);

    const Vector& state = estimator().state();
    if (config_.mode != Mode::kFrozen) learner_->policy().Follow(state);
    LookAhead(state);
    const bool rehearses = config_.mode != Mode::kFrozen || frozen_rehearsals_ > 0;
    const bool later =
        !moved && !observation.episode_start && learner_->policy().CanRehearseLater();
    if (rehearses && !later) Rehearse(ahead_);
    behind_ = rehearses && later;
    frozen_rehearsals_ = std::max(frozen_rehearsals_ - 1, 0);
    Decide(state, answer_);
    if (std::exchange(watched_, config_.mode == Mode::kWatch) && !watched_ && !answer_.fallback) {
      supervisor_.TakeOver(actuator_.command(0), decision_.action);
      Decide(state, answer_);
    }
    if (config_.mode == Mode::kControl && !answer_.fallback) {
      learner_->policy().Probe(ahead_, decision_, probe_);
      filter_.Perturb(probe_, supervisor_.probe_share(), decision_);
    }
    actuator_.ToUser(decision_.action, answer_.action);
    actuator_.Send(answer_.action);
    supervisor_.Advance(answer_.fallback, monitor().ignorance(),
                        tangent().steady_point.tail(problem_.actions()));

    learner_->Predict(state, actuator_.acting(), expected_);
    FillAnswer(decision_, expected_, monitor().calibration(), problem_, units_, answer_);
    expectation_stale_ = estimator().distrusted();
    episode_over_ = observation.terminal;
    ++steps_;
    return absl::OkStatus();
  }

  void Amend(std::span<const double> action) override {
    if (action.empty()) {
      actuator_.LoseTrack();
    } else if (actuator_.Correct(action)) {
      std::ranges::copy(action, answer_.action.begin());
      expectation_stale_ = true;
    }
  }

  void CatchUp() override {
    if (!std::exchange(behind_, false)) return;
    state_ = expected_.mean;
    problem_.WrapIntoRange(state_);
    LookAhead(state_);
    Rehearse(ahead_);
  }

  absl::StatusOr<Answer> Evaluate(std::span<const double> state,
                                  std::span<const double> action) override {
    WARY_RETURN_IF_ERROR(CheckStateAndAction(config_, state, action));
    CatchUp();
    Answer answer = BlankAnswer(problem_);
    ToProblem(state, state_);
    LookAhead(state_);
    Decide(state_, answer);
    actuator_.ToUser(decision_.action, answer.action);
    if (!action.empty()) {
      units_.actions.ToProblem(action, decision_.action);
    } else if (problem_.delay > 0) {
      decision_.action = actuator_.command(problem_.delay - 1);
    }
    learner_->Predict(state_, decision_.action, prediction_);
    FillAnswer(decision_, prediction_, monitor().calibration(), problem_, units_, answer);
    return answer;
  }

  absl::StatusOr<Forecast> MakeForecast(int steps, std::span<const double> actions) override {
    WARY_RETURN_IF_ERROR(CheckForecast(config_, steps, actions));
    return absl::UnimplementedError("forecasts are not built yet");
  }

  absl::Status Update(const Revision& revision) override {
    absl::StatusOr<Config> revised = Revise(config_, revision);
    if (!revised.ok()) return revised.status();
    CatchUp();
    config_ = *std::move(revised);
    supervisor_.Configure(config_, units_);
    if (revision.signals.empty() && revision.state_cost.empty() && revision.action_cost.empty()) {
      return absl::OkStatus();
    }
    units_.Pose(config_, problem_);
    StartGovernor();
    Retarget();
    for (int round = 0; round < kUpdateRehearsals; ++round) Rehearse(estimator().state());
    return absl::OkStatus();
  }

  absl::StatusOr<bool> LearnRow(const LogRow& row) override {
    WARY_RETURN_IF_ERROR(CheckStateAndAction(config_, row.state, row.action, row.missing));
    CatchUp();
    actuator_.LoseTrack();
    ToProblem(row.state, state_);
    ++steps_;
    return log_.Follow(row, state_, intake_, *learner_, expected_);
  }

  void Converge() override {
    CatchUp();
    learner_->policy().Follow(estimator().state());
    learner_->Converge(estimator().state());
    for (int round = 0; round < kUpdateRehearsals; ++round) Rehearse(estimator().state());
    log_.End();
    supervisor_.Advance(answer_.fallback, monitor().ignorance(),
                        tangent().steady_point.tail(problem_.actions()));
    Answer at_setpoint;
    LookAhead(problem_.cost.setpoint);
    Decide(problem_.cost.setpoint, at_setpoint);
    answer_.condition = at_setpoint.condition;
  }

  Report MakeReport() override {
    CatchUp();
    Report report;
    report.steps = steps_;
    report.condition = answer_.condition;
    const Tangent learned = tangent();
    Describe(learned.model, supervisor_.Blend(learned.gain), learned.steady_point, units_, report);
    learner_->Fill(report);
    const auto per_scale = units_.actions.scale.cwiseInverse().asDiagonal();
    const Matrix curvature = per_scale * learned.curvature * per_scale;
    report.action_curvature.assign(curvature.data(), curvature.data() + curvature.size());
    monitor().CountUndone(learner_->TakeUndone());
    monitor().Fill(report);
    return report;
  }

  Record MakeRecord() override {
    CatchUp();
    monitor().CountUndone(learner_->TakeUndone());
    Record record;
    record.origin.assign(problem_.states() + problem_.actions(), 0);
    record.scale.assign(record.origin.size(), 1);
    learner_->Save(record);
    actuator_.Save(record);
    intake_.Save(record);
    supervisor_.Save(record);
    if (governor_) governor_->Save(record);
    filter_.Save(record);
    record.continuity.steps = steps_;
    record.continuity.rest_action = Listed(units_.rest);
    record.continuity.episode_over = episode_over_;
    record.continuity.watched = watched_;
    AddHint("frozen_rehearsals", frozen_rehearsals_, record);
    ToUserUnits(units_.OfRecord(), record);
    return record;
  }

  // For a new controller, from a record that CheckRecord() has passed.
  void Load(Record record) {
    const auto origin = AsColumn(record.origin);
    const auto scale = AsColumn(record.scale);
    units_.states = {origin.head(problem_.states()), scale.head(problem_.states())};
    units_.actions = {origin.tail(problem_.actions()), scale.tail(problem_.actions())};
    units_.Pose(config_, problem_);  // For the unit of cost.
    FromUserUnits(units_.OfRecord(), record);
    units_.rest = AsColumn(record.continuity.rest_action);
    units_.Pose(config_, problem_);
    learner_ = std::make_unique<Learner>(problem_, *config_.approximator);
    learner_->Load(record);
    actuator_.Load(record);
    intake_.Load(record);
    supervisor_.Load(record);
    if (governor_) governor_->Load(record);
    filter_.Load(record);
    steps_ = record.continuity.steps;
    episode_over_ = record.continuity.episode_over;
    watched_ = record.continuity.watched;
    TakeHint(record, "frozen_rehearsals", frozen_rehearsals_, kFrozenRehearsals);
    if (steps_ == 0) return;
    learner_->policy().Follow(estimator().state());
    learner_->Predict(estimator().state(), actuator_.acting(), expected_);
    LookAhead(estimator().state());
    Decide(estimator().state(), answer_);
    answer_.action = record.continuity.last_action;
  }

  void Transfer(Archive& archive) override {
    CatchUp();
    monitor().CountUndone(learner_->TakeUndone());
    // The origin is where the targets were at creation, which config() no longer tells.
    const Units created = units_;
    archive.Array("state_origin", units_.states.origin);
    archive.Array("action_origin", units_.actions.origin);
    const bool moved = units_.states.origin != created.states.origin ||
                       units_.actions.origin != created.actions.origin;
    archive.Array("rest", units_.rest);
    if (moved || units_.rest != created.rest) units_.Pose(config_, problem_);
    if (moved) learner_ = std::make_unique<Learner>(problem_, *config_.approximator);
    archive.Part("learner", *learner_);
    archive.Part("intake", intake_);
    archive.Part("actuator", actuator_);
    archive.Part("supervisor", supervisor_);
    if (governor_) archive.Part("governor", *governor_);
    archive.Part("filter", filter_);
    archive.Count("steps", steps_, kMaxCount);
    archive.Count("frozen_rehearsals", frozen_rehearsals_, kFrozenRehearsals);
    archive.Count("watched", watched_, true);
    archive.Count("episode_over", episode_over_, true);
    archive.Count("expectation_stale", expectation_stale_, true);
    archive.Array("expected_state", expected_.mean);
    archive.Array("expected_noise", expected_.noise_covariance);
    archive.Array("expected_ignorance", expected_.model_variance);
    TransferAnswer(archive, answer_);
  }

 private:
  void ToProblem(std::span<const double> values, Vector& state) const {
    units_.states.ToProblem(values, state);
    problem_.WrapIntoRange(state);
  }

  void StartGovernor() {
    if (governor_ || !problem_.action_rate.array().isFinite().any()) return;
    governor_.emplace(problem_);
  }

  void Rehearse(const Vector& state) {
    learner_->Rehearse(state);
    if (governor_) governor_->Rehearse(tangent());
  }

  void Retarget() {
    learner_->Retarget();
    frozen_rehearsals_ = config_.mode == Mode::kFrozen ? kFrozenRehearsals : 0;
  }

  // The action that was applied before the first step is the best guess at the trim.
  void RestAt(std::span<const double> action) {
    units_.actions.ToProblem(action, units_.rest);
    units_.rest = units_.rest.cwiseMax(problem_.action_min).cwiseMin(problem_.action_max);
    for (Index j = 0; j < problem_.actions(); ++j) {
      if (problem_.cost.learn_free_action[j]) problem_.cost.free_action(j) = units_.rest(j);
    }
    supervisor_.Restart();
    learner_->Restart();
  }

  bool MoveSetpoint(std::span<const double> setpoint) {
    if (setpoint.empty() || std::ranges::equal(setpoint, config_.states, {}, {}, &Signal::target)) {
      return false;
    }
    for (std::size_t i = 0; i < setpoint.size(); ++i) config_.states[i].target = setpoint[i];
    units_.states.ToProblem(setpoint, problem_.cost.setpoint);
    Retarget();
    return true;
  }

  void CorrectCommands(const Observation& observation) {
    actuator_.Skip(observation.lost_steps);
    const std::span<const double> pending = observation.pending_actions;
    const std::size_t earlier = pending.empty() ? 0 : pending.size() - config_.actions.size();
    const std::span<const double> latest =
        observation.applied_action.empty() ? pending.subspan(earlier) : observation.applied_action;
    if (!latest.empty() && actuator_.Correct(latest)) expectation_stale_ = true;
    actuator_.Recall(pending.first(earlier));
  }

  DataFault Observe(const Observation& observation) {
    const bool frozen = config_.mode == Mode::kFrozen;
    ToProblem(observation.state, state_);
    const bool given = !observation.applied_action.empty();
    CorrectCommands(observation);
    if (observation.episode_start || observation.after_gap || episode_over_ ||
        (watched_ && !given)) {
      actuator_.LoseTrack();
    }

    DataFault fault = DataFault::kNone;
    if (actuator_.acting_is_known()) {
      if (expectation_stale_)
        learner_->Predict(estimator().reading(), actuator_.acting(), expected_);
      fault = intake_.Observe(actuator_.acting(), expected_, state_, frozen, *learner_);
    } else if (observation.after_gap && !observation.episode_start) {
      intake_.Resume(expected_, state_);
    } else {
      estimator().Restart(state_);
    }
    if (observation.terminal && !frozen) learner_->LearnTerminal(state_);
    return fault;
  }

  Estimator& estimator() { return intake_.estimator(); }
  Monitor& monitor() { return intake_.monitor(); }
  Tangent tangent() const { return learner_->policy().tangent(); }

  // Sets ahead_ to where the pending commands will have taken the plant when the next one acts.
  // A lost command is taken to be what the policy would send there. That is the most that it can
  // have done toward the setpoint, so nothing is given twice, and what falls short is made up
  // later.
  void LookAhead(const Vector& state) {
    const Tangent law = tangent();
    if (!actuator_.AnyIsLost()) {
      ahead_ = estimator().Bridge(state, actuator_.pending(), law.disturbance, *learner_);
      return;
    }
    ahead_ = state;
    for (int k = 0; k < problem_.delay; ++k) {
      Vector& command = decision_.action = actuator_.pending()[k];
      if (actuator_.IsLost(k)) {
        offset_ = ahead_ - law.steady_point.head(problem_.states());
        problem_.Wrap(offset_);
        command = (law.steady_point.tail(problem_.actions()) + law.gain.lazyProduct(offset_))
                      .cwiseMax(problem_.action_min)
                      .cwiseMin(problem_.action_max);
      }
      ahead_ = estimator().Bridge(ahead_, {&command, 1}, law.disturbance, *learner_);
    }
  }

  // Sets decision_, and the answer's condition.
  void Decide(const Vector& state, Answer& answer) {
    filter_.Bound(actuator_.command(0));
    learner_->Decide(ahead_, filter_.lower(), filter_.upper(), decision_);
    if (governor_)
      governor_->Govern(ahead_, actuator_.command(0), tangent(), *learner_, decision_.action);
    answer.fallback = supervisor_.FallsBack(state);
    supervisor_.Steer(state, answer.fallback, decision_);
    const bool saturated = filter_.Hold(decision_.action);

    if (supervisor_.OutOfRegion(state)) {
      answer.condition = Condition::kOutOfRegion;
    } else if (monitor().plant_changed()) {
      answer.condition = Condition::kPlantChanged;
    } else if (tangent().bounded) {
      answer.condition = Condition::kCannotBeStabilised;
    } else if (saturated) {
      answer.condition = Condition::kSaturated;
    } else {
      const bool unsure = monitor().ignorance() > kStillLearning ||
                          tangent().relative_ignorance.maxCoeff() > kStillInDoubt;
      answer.condition = unsure ? Condition::kLearning : Condition::kNominal;
    }
  }

  Config config_;
  Units units_;
  Problem problem_;

  std::unique_ptr<Learner> learner_;
  Intake intake_;
  Actuator actuator_;
  LogFollower log_;
  Supervisor supervisor_;
  std::optional<RateGovernor> governor_;  // Where some action has a max_rate.
  ActionFilter filter_;
  Answer answer_;
  Prediction expected_;  // Of the next reading.
  bool expectation_stale_ = false;
  bool behind_ = false;  // The last step's rehearsal is still to come.
  bool episode_over_ = false;
  bool watched_ = false;  // The last step was in watch mode.
  int frozen_rehearsals_ = 0;
  std::int64_t steps_ = 0;

  Prediction prediction_;
  Decision decision_;
  Vector state_, ahead_, offset_;
  Matrix probe_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Create(Config config) {
  absl::StatusOr<Config> resolved = Resolve(std::move(config));
  if (!resolved.ok()) return resolved.status();
  return std::make_unique<DhpController>(*std::move(resolved));
}

absl::StatusOr<std::unique_ptr<Controller>> Controller::Rebuild(Config config, Record record) {
  WARY_ASSIGN_OR_RETURN(Config resolved, Resolve(std::move(config)));
  WARY_RETURN_IF_ERROR(CheckRecord(resolved, record));
  auto controller = std::make_unique<DhpController>(std::move(resolved));
  controller->Load(std::move(record));
  return controller;
}

}  // namespace wary
