#include "core/controller.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/api/answer.h"
#include "core/api/forecast.h"
#include "core/api/log_follower.h"
#include "core/api/report.h"
#include "core/api/status.h"
#include "core/base/record_parts.h"
#include "core/base/record_schema.h"
#include "core/base/status_macros.h"
#include "core/problem/problem.h"
#include "core/problem/request_checks.h"
#include "core/runtime/actuator.h"
#include "core/runtime/disturbance_gauge.h"
#include "core/runtime/intake.h"
#include "core/runtime/learner.h"
#include "core/runtime/pilot.h"
#include "core/runtime/scale_finder.h"
#include "core/runtime/units.h"

namespace wary {
namespace {

// A frozen session rehearses only this long after a change of costs or setpoint.
constexpr int kFrozenRehearsals = 1000;
// Update() rehearses at once, so that the next action already follows the new costs.
constexpr Index kUpdateRehearsals = 20;
constexpr Index kUpdateWork = 100'000'000;  // In multiplications, roughly.

Problem Pose(const Config& config, Units& units) {
  Problem problem;
  units.Pose(config, problem);
  return problem;
}

class DhpController final : public Controller {
 public:
  DhpController(Config config, Vector unscaled_actions, Allocation allocation)
      : config_(std::move(config)),
        allocation_(allocation),
        units_(config_),
        problem_(Pose(config_, units_)),
        learner_(std::make_unique<Learner>(problem_, config_, allocation_)),
        scale_finder_(config_, problem_, std::move(unscaled_actions)),
        intake_(problem_),
        actuator_(config_, units_.actions, problem_),
        log_(config_, units_.actions, problem_),
        disturbances_(units_.disturbances, problem_),
        pilot_(problem_, config_.seed, intake_.monitor().calibration(), *learner_, allocation_),
        answer_(BlankAnswer(problem_)),
        expected_(problem_.states()),
        state_(problem_.states()) {
    pilot_.Configure(config_, units_);
    learner_->NeedLookahead(navigator().must_look_ahead());
    if (config_.initial_state_matrix.empty()) return;
    Matrix jacobian(problem_.states(), problem_.states() + problem_.actions());
    MapToProblem(config_.initial_state_matrix, units_.states, units_.states,
                 jacobian.leftCols(problem_.states()));
    MapToProblem(config_.initial_action_matrix, units_.states, units_.actions,
                 jacobian.rightCols(problem_.actions()));
    learner_->Guess(jacobian);
  }

  const Config& config() const override { return config_; }
  const Answer& answer() const override { return answer_; }

  absl::Status Step(const Observation& sent) override {
    WARY_RETURN_IF_ERROR(CheckObservation(config_, sent, watched_));
    CatchUp();
    Observation observation = sent;
    const bool impossible = DropImpossibleActions(observation);
    if (steps_ == 0 && !observation.applied_action.empty()) RestAt(observation.applied_action);
    const bool moved = MoveSetpoint(observation.setpoint);
    const bool spike = disturbances_.Read(observation.disturbance, observation.missing);
    answer_.data_fault =
        Observe(observation, CanWait(observation, moved) && !disturbances_.moved());
    if (spike) answer_.data_fault = DataFault::kOutlier;
    if (disturbances_.moved() && config_.mode == Mode::kFrozen)
      frozen_rehearsals_ = kFrozenRehearsals;
    disturbances_.Apply();
    navigator().prospect().Show(observation.preview);
    navigator().prospect().Track();
    learner_->set_on_a_path(navigator().prospect().moves_setpoint());
    learner_->NeedLookahead(navigator().must_look_ahead());
    if (impossible) answer_.data_fault = DataFault::kImpossibleAction;

    const Vector& state = estimator().state();
    const bool blind = estimator().blind();
    learner_->Follow(state, config_.mode == Mode::kFrozen);
    const bool rehearses =
        config_.mode != Mode::kFrozen || frozen_rehearsals_ > 0 || learner_->memory_answers();
    const bool later = CanWait(observation, moved);
    if (rehearses && !later) learner_->Rehearse(pilot_.BridgeDelay(state, actuator_, *learner_));
    behind_ = rehearses && later;
    frozen_rehearsals_ = std::max(frozen_rehearsals_ - 1, 0);
    Decide(state, blind, answer_);
    if (std::exchange(watched_, config_.mode == Mode::kWatch) && !watched_ && !answer_.fallback) {
      // A policy with memory already starts from the last action, and would add up any offset.
      if (learner_->steps_from_last_action()) {
        pilot_.Hold(actuator_.command(0));
      } else {
        supervisor().TakeOver(actuator_.command(0), pilot_.decision().action);
        Decide(state, blind, answer_);
      }
    } else if (config_.mode == Mode::kControl && !answer_.fallback && !blind) {
      pilot_.Probe(*learner_, scale_finder_);
    }
    actuator_.ToUser(pilot_.decision().action, answer_.action);
    actuator_.Send(answer_.action);
    navigator().Commit();
    learner_->Commit(config_.mode != Mode::kFrozen);
    if (config_.mode == Mode::kControl && !blind) navigator().Widen();
    navigator().prospect().Show({});
    if (learner_->memory_answers() && navigator().leaves_setpoint()) learner_->memory()->Excuse();
    Supervise();

    learner_->Predict(state, Acting(), expected_);
    FillAnswer(pilot_.decision(), expected_, monitor().calibration(), problem_, units_, answer_);
    expectation_stale_ = estimator().distrusted();
    episode_over_ = observation.terminal;
    ++steps_;
    return absl::OkStatus();
  }

  void Amend(std::span<const double> action) override {
    CatchUp();
    if (action.empty()) {
      actuator_.LoseTrack();
    } else if (actuator_.Correct(action)) {
      std::ranges::copy(action, answer_.action.begin());
      expectation_stale_ = true;
    }
  }

  void AllowGrowth(bool allowed) override { learner_->AllowGrowth(allowed); }

  void CatchUp() override {
    if (intake_.CatchUp(*learner_)) expectation_stale_ = true;
    if (!std::exchange(behind_, false)) return;
    state_ = expected_.mean;
    problem_.WrapIntoRange(state_);
    // Only RBF networks rehearse from a state with a past.
    if (learner_->curved_leads()) SupposeNextStep();
    learner_->Rehearse(pilot_.BridgeDelay(state_, actuator_, *learner_));
    learner_->Withdraw();
  }

  absl::StatusOr<Answer> Evaluate(std::span<const double> state, std::span<const double> action,
                                  std::span<const double> disturbance) override {
    WARY_RETURN_IF_ERROR(
        CheckRow(config_, {.state = state, .action = action, .disturbance = disturbance}));
    CatchUp();
    Answer answer = BlankAnswer(problem_);
    ToProblem(state, state_);
    SupposeNextStep();
    if (!disturbance.empty()) units_.disturbances.ToProblem(disturbance, problem_.disturbance);
    Decide(state_, false, answer);
    actuator_.ToUser(pilot_.decision().action, answer.action);
    Vector acting = pilot_.decision().action;
    if (!action.empty()) {
      units_.actions.ToProblem(action, acting);
    } else if (problem_.delay > 0 && !learner_->remembers()) {
      acting = actuator_.command(problem_.delay - 1);
    }
    Prediction prediction(problem_.states());
    learner_->Predict(state_, acting, prediction);
    learner_->Withdraw();
    disturbances_.Apply();
    FillAnswer(pilot_.decision(), prediction, monitor().calibration(), problem_, units_, answer);
    return answer;
  }

  absl::StatusOr<Forecast> MakeForecast(int steps, std::span<const double> actions,
                                        const Preview& preview) override {
    WARY_RETURN_IF_ERROR(CheckForecast(config_, steps, actions, preview));
    if (steps_ == 0)
      return absl::FailedPreconditionError("there is no reading yet to forecast from");
    CatchUp();
    Forecast forecast;
    navigator().Imagine([&] {
      forecast = Forecaster{problem_, units_, actuator_, intake_, *learner_, pilot_}.Run(
          steps, actions, preview);
    });
    navigator().prospect().Show({});
    disturbances_.Apply();
    return forecast;
  }

  absl::Status Update(const Revision& revision) override {
    absl::StatusOr<Config> revised = Revise(config_, revision);
    if (!revised.ok()) return revised.status();
    CatchUp();
    config_ = *std::move(revised);
    const bool reposes =
        !revision.signals.empty() || !revision.state_cost.empty() || !revision.action_cost.empty();
    if (reposes || revision.risk) units_.Pose(config_, problem_);
    pilot_.Configure(config_, units_);
    learner_->NeedLookahead(navigator().must_look_ahead());
    if (!reposes) return absl::OkStatus();
    learner_->Repose();
    Retarget();
    learner_->Reweigh();
    RehearseNow();
    return absl::OkStatus();
  }

  absl::StatusOr<bool> LearnRow(const LogRow& row) override {
    WARY_RETURN_IF_ERROR(CheckRow(config_, row));
    CatchUp();
    actuator_.LoseTrack();
    ToProblem(row.state, state_);
    ++steps_;
    if (!log_.commands().Possible(row.action)) monitor().CountOutlier();
    disturbances_.BeginLog();
    if (disturbances_.Read(row.disturbance, row.missing)) monitor().CountOutlier();
    const bool follows = scale_finder_.searching()
                             ? MeasureRow(row)
                             : log_.Follow(row, state_, intake_, *learner_, expected_);
    disturbances_.Apply();
    return follows;
  }

  void Converge() override {
    CatchUp();
    disturbances_.EndLog();
    learner_->Follow(estimator().state(), false);
    learner_->Converge(estimator().state());
    RehearseNow();
    log_.End();
    Supervise();
    // The log may have ended anywhere, so the limits say nothing yet.
    navigator().Repose();
    learner_->Follow(estimator().state(), true);
    answer_.condition = Diagnosis{pilot_, intake_, *learner_}.Judge(problem_.cost.setpoint, false);
  }

  Report MakeReport() override {
    CatchUp();
    Report report;
    report.steps = steps_;
    report.condition = answer_.condition;
    Describe(*learner_, supervisor().Blend(learner_->tangent().gain), problem_.delay, units_,
             report);
    learner_->Fill(report);
    report.disturbance.resize(problem_.disturbances());
    units_.disturbances.ToUser(problem_.disturbance, report.disturbance);
    if (config_.approximator == Approximator::kLinear || learner_->memory_answers() ||
        (learner_->affine_leads() && !problem_.fits_a_grid())) {
      report.unlimited_action = UnlimitedAction();
    }
    report.advice = Diagnosis{pilot_, intake_, *learner_}.Advise(config_, answer_.condition);
    monitor().CountUndone(learner_->TakeUndone());
    monitor().Fill(report);
    return report;
  }

  Record MakeRecord() override {
    CatchUp();
    monitor().CountUndone(learner_->TakeUndone());
    Record record;
    record.origin.assign(problem_.features() - 1, 0);
    record.scale.assign(record.origin.size(), 1);
    record.continuity.steps = steps_;
    learner_->Save(record);
    actuator_.Save(record);
    disturbances_.Save(record);
    scale_finder_.Save(record);
    intake_.Save(record);
    pilot_.Save(record);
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
    units_.disturbances.origin = origin.segment(problem_.states(), problem_.disturbances());
    units_.disturbances.scale = scale.segment(problem_.states(), problem_.disturbances());
    units_.Pose(config_, problem_);  // For the unit of cost.
    FromUserUnits(units_.OfRecord(), record);
    units_.rest = AsColumn(record.continuity.rest_action);
    units_.Pose(config_, problem_);
    pilot_.Configure(config_, units_);
    disturbances_.Load(record);
    learner_ = std::make_unique<Learner>(problem_, config_, allocation_);
    learner_->Load(record);
    actuator_.Load(record);
    scale_finder_.Load(record);
    intake_.Load(record);
    pilot_.Load(record);
    learner_->NeedLookahead(navigator().must_look_ahead());
    steps_ = record.continuity.steps;
    episode_over_ = record.continuity.episode_over;
    watched_ = record.continuity.watched;
    TakeHint(record, "frozen_rehearsals", frozen_rehearsals_, kFrozenRehearsals);
    if (steps_ == 0) return;
    learner_->Follow(estimator().state(), false);
    learner_->Predict(estimator().state(), Acting(), expected_);
    Decide(estimator().state(), estimator().blind(), answer_);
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
    archive.Array("state_scale", units_.states.scale);
    archive.Array("action_scale", units_.actions.scale);
    units_.Pose(config_, problem_);
    // Damaged units can turn a range round or close it, and no grid could be laid over that.
    const bool spans =
        !moved || config_.approximator != Approximator::kRbf || !problem_.fits_a_grid() ||
        (problem_.state_max - problem_.state_min)
            .unaryExpr([](double width) { return std::isnormal(width) && width > 0; })
            .all();
    std::int64_t mark = 1;
    archive.Integer("spans", mark, 1, spans ? 1 : 0);  // A reader then fails.
    if (!spans) return;
    pilot_.Configure(config_, units_);
    if (moved) learner_ = std::make_unique<Learner>(problem_, config_, allocation_);
    archive.Part("disturbances", disturbances_);
    archive.Part("learner", *learner_);
    archive.Part("scale_finder", scale_finder_);
    archive.Part("intake", intake_);
    archive.Part("actuator", actuator_);
    archive.Part("pilot", pilot_);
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

  // So that the next action already follows. A large plant's rehearsals are slow, and it gets
  // fewer.
  void RehearseNow() {
    const Index size = problem_.states() + problem_.actions();
    const Index work = size * size * size * (1 + problem_.delay);
    const Index rounds = std::clamp<Index>(kUpdateWork / work, 1, kUpdateRehearsals);
    for (Index round = 0; round < rounds; ++round) learner_->Rehearse(estimator().state());
  }

  // Moves a leading memory on over the last action, until the learner's Withdraw().
  void SupposeNextStep() { learner_->Suppose(estimator().state(), actuator_.command(0)); }

  std::vector<double> UnlimitedAction() {
    const Vector no_limit = Vector::Constant(problem_.actions(), HUGE_VAL);
    const Vector steady = learner_->tangent().steady_point.head(problem_.states());
    Decision decision(problem_.states(), problem_.actions());
    SupposeNextStep();
    learner_->Decide(pilot_.BridgeDelay(steady, actuator_, *learner_), -no_limit, no_limit,
                     decision);
    learner_->Withdraw();
    std::vector<double> action(problem_.actions());
    units_.actions.ToUser(decision.action, action);
    return action;
  }

  void Supervise() {
    if (learner_->steps_from_last_action()) supervisor().EndTakeover();
    supervisor().Advance(answer_.fallback,
                         learner_->steps_from_last_action() ? 0 : monitor().ignorance(),
                         learner_->tangent().steady_point.tail(problem_.actions()));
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
    supervisor().Restart();
    learner_->Restart();
  }

  bool MoveSetpoint(std::span<const double> setpoint) {
    bool moved = false;
    for (Index i = 0; i < std::ssize(setpoint); ++i) {
      if (problem_.cost.HasBand(i) || config_.states[i].target == setpoint[i]) continue;
      config_.states[i].target = setpoint[i];
      problem_.cost.setpoint(i) = units_.states.ToProblem(i, setpoint[i]);
      moved = true;
    }
    if (!moved) return false;
    Retarget();
    return true;
  }

  // Returns whether there were any.
  bool DropImpossibleActions(Observation& observation) {
    const bool applied = !actuator_.Possible(observation.applied_action);
    const bool pending = !actuator_.Possible(observation.pending_actions);
    if (applied) observation.applied_action = {};
    if (pending) observation.pending_actions = {};
    if (applied || pending) monitor().CountOutlier();
    return applied || pending;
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

  // Whether the answer can come before learning and rehearsing.
  bool CanWait(const Observation& observation, bool setpoint_moved) const {
    return !setpoint_moved && !observation.episode_start && learner_->CanRehearseLater();
  }

  DataFault Observe(const Observation& observation, bool can_wait) {
    const bool frozen = config_.mode == Mode::kFrozen;
    ToProblem(observation.state, state_);
    const bool given = !observation.applied_action.empty();
    CorrectCommands(observation);
    if (observation.episode_start || observation.after_gap || episode_over_ ||
        (watched_ && !given)) {
      actuator_.LoseTrack();
    }

    if (scale_finder_.searching() && !frozen) {
      FindScales(observation.missing, actuator_, config_.mode == Mode::kControl);
      return DataFault::kNone;
    }

    if (expectation_stale_) learner_->Predict(estimator().reading(), Acting(), expected_);
    const auto lost =
        static_cast<std::int64_t>(std::clamp<std::uint64_t>(observation.lost_steps, 1, kMaxCount));
    const bool gap = observation.after_gap && !observation.episode_start && steps_ > 0;
    const DataFault fault = intake_.Take(
        {state_, observation.missing, driver(), gap ? lost : 0, can_wait && !observation.terminal},
        actuator_, expected_, *learner_);
    if (observation.episode_start && !frozen)
      learner_->LearnStart(estimator().previous(), estimator().reading());
    if (observation.terminal && !frozen) learner_->LearnTerminal(state_);
    return fault;
  }

  // Returns whether the row completed a step.
  bool MeasureRow(const LogRow& row) {
    if (row.episode_start) log_.End();
    const bool follows = log_.commands().acting_is_known();
    FindScales(row.missing, log_.commands(), /*driving=*/false);
    log_.Send(row);
    return follows;
  }

  // Takes state_ as the reading, without learning from it.
  void FindScales(std::span<const std::int32_t> missing, const Actuator& commands, bool driving) {
    estimator().Restart(state_, missing);
    if (!commands.acting_is_known() ||
        !scale_finder_.Observe(estimator().previous(), commands.acting(), estimator().reading(),
                               driving)) {
      return;
    }
    const auto of_states = scale_finder_.factors().head(problem_.states());
    const auto of_actions = scale_finder_.factors().tail(problem_.actions());
    units_.states.scale.array() *= of_states.array();
    units_.actions.scale.array() *= of_actions.array();
    units_.rest.array() /= of_actions.array();
    units_.Pose(config_, problem_);
    actuator_.Rescale(of_actions);
    log_.commands().Rescale(of_actions);
    pilot_.Configure(config_, units_);
    supervisor().Restart();
    learner_->Retarget();
    learner_->Reweigh();
    state_ = estimator().reading().cwiseQuotient(of_states);
    estimator().Restart(state_, {});
  }

  Driver driver() const {
    if (config_.mode == Mode::kFrozen) return Driver::kFrozen;
    if (watched_ || (steps_ == 0 && config_.mode == Mode::kWatch)) return Driver::kOther;
    const bool guided = !config_.initial_gain.empty() || !config_.initial_state_matrix.empty();
    return guided ? Driver::kGuided : Driver::kWary;
  }
  const Vector& Acting() const { return Intake::Acting(actuator_, *learner_); }
  Estimator& estimator() { return intake_.estimator(); }
  Monitor& monitor() { return intake_.monitor(); }
  Supervisor& supervisor() { return pilot_.supervisor(); }
  Navigator& navigator() { return pilot_.navigator(); }

  // Sets the pilot's decision, and the answer's condition.
  void Decide(const Vector& state, bool blind, Answer& answer) {
    pilot_.BridgeDelay(state, actuator_, *learner_);
    pilot_.Decide(state, actuator_, blind, *learner_);
    answer.fallback = pilot_.fell_back();
    std::ranges::copy(navigator().risks(), answer.limit_risk.begin());
    answer.condition = Diagnosis{pilot_, intake_, *learner_}.Judge(state, pilot_.saturated());
  }

  Config config_;
  Allocation allocation_;
  Units units_;
  Problem problem_;

  std::unique_ptr<Learner> learner_;
  ScaleFinder scale_finder_;
  Intake intake_;
  Actuator actuator_;
  LogFollower log_;
  DisturbanceGauge disturbances_;
  Pilot pilot_;
  Answer answer_;
  Prediction expected_;  // Of the next reading.
  bool expectation_stale_ = false;
  bool behind_ = false;  // The last step's rehearsal is still to come.
  bool episode_over_ = false;
  bool watched_ = false;  // The last step was in watch mode.
  int frozen_rehearsals_ = 0;
  std::int64_t steps_ = 0;

  Vector state_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> Controller::Create(Config config,
                                                               Allocation allocation) {
  Vector unscaled_actions = UnscaledActions(config);
  absl::StatusOr<Config> resolved = Resolve(std::move(config));
  if (!resolved.ok()) return resolved.status();
  return std::make_unique<DhpController>(*std::move(resolved), std::move(unscaled_actions),
                                         allocation);
}

absl::StatusOr<std::unique_ptr<Controller>> Controller::Rebuild(Config config, Record record,
                                                                Allocation allocation) {
  WARY_ASSIGN_OR_RETURN(Config resolved, Resolve(std::move(config)));
  WARY_RETURN_IF_ERROR(CheckRecord(resolved, record));
  Vector unscaled_actions = UnscaledActions(resolved);
  auto controller =
      std::make_unique<DhpController>(std::move(resolved), std::move(unscaled_actions), allocation);
  controller->Load(std::move(record));
  return controller;
}

}  // namespace wary
