#include "client/cli/output/history.h"

#include <cmath>
#include <utility>

namespace wary::cli {
namespace {

constexpr std::size_t kLatestSteps = 100;
constexpr std::size_t kRecentSteps = 6000;
constexpr std::size_t kMostOverviewSteps = 2048;

// Makes room in the step's extremes, from signal `first` on, for these values. NaN is no value.
void Widen(History::Step& step, const Vector& values, Index first = 0) {
  for (Index k = 0; k < values.size(); ++k) {
    step.least(first + k) = std::fmin(step.least(first + k), values(k));
    step.greatest(first + k) = std::fmax(step.greatest(first + k), values(k));
  }
}

}  // namespace

History::History(const Config& config) : config_(config), cost_(config) {
  const Vector states = Vector::Zero(std::ssize(config.states));
  const Vector actions = Vector::Zero(std::ssize(config.actions));
  totals_.inside = totals_.predicted = states;
  totals_.travel = last_move_ = actions;
  usage_.fill({0, states, states, states, actions, actions, actions});
}

void History::Reprice(const Config& config) {
  config_ = config;
  cost_ = StageCost(config);
}

void History::Add(std::uint64_t number, const Observation& observation, const Answer& answer,
                  double time) {
  const bool watching = config_.mode == Mode::kWatch;
  Step step;
  step.number = number;
  step.time = time;
  step.state = ToVector(observation.state);
  for (const std::int32_t index : observation.missing) step.state(index) = NAN;
  step.setpoint = ToVector(observation.setpoint);
  step.terminal = observation.terminal;
  step.follows = last_answer_ && !observation.episode_start &&
                 latest_.back().number + 1 == number && !latest_.back().terminal;
  // The session has ignored an impossible action, and so does the page.
  const auto applied = answer.data_fault == DataFault::kImpossibleAction
                           ? std::span<const double>()
                           : observation.applied_action;
  step.action = ToVector(watching && !applied.empty() ? applied : answer.action);
  if (watching) step.proposal = ToVector(answer.action);
  if (step.follows && applied.empty() && latest_.back().proposal.size() > 0) step.follows = false;

  // A missing reading is priced at its prediction, if it had one.
  Vector priced = step.state.array().isFinite().select(step.state, step.setpoint);
  if (step.follows) {
    SettleLastAction(applied);
    CheckPrediction(*last_answer_, step, priced);
  }
  streak_ = last_answer_ && last_answer_->condition == answer.condition ? streak_ + 1 : 1;
  last_answer_ = answer;
  totals_.cost += cost_(priced, step.action, step.setpoint);
  CountReadings(step, usage_[watching ? 1 : 0]);
  Spell& spell = conditions_.try_emplace(answer.condition, Spell{.first = number}).first->second;
  totals_.conditions[answer.condition] = static_cast<double>(++spell.steps);
  spell.last = number;
  Keep(std::move(step));
}

// Only the step after an action can say what the plant got.
void History::SettleLastAction(std::span<const double> applied) {
  Step& last = latest_.back();
  if (!applied.empty()) last.action = recent_.back().action = ToVector(applied);
  if (overview_.back().number == last.number) overview_.back().action = last.action;
  Widen(overview_.back(), last.action, last.state.size());

  Usage& usage = usage_[last.proposal.size() > 0 ? 1 : 0];
  const Vector& before = last.follows ? latest_[latest_.size() - 2].action : last.action;
  for (Index j = 0; j < last.action.size(); ++j) {
    const Signal& signal = config_.actions[j];
    const double action = last.action(j);
    const double move = action - before(j);
    if (action <= signal.min.value_or(-HUGE_VAL) || action >= signal.max.value_or(HUGE_VAL)) {
      ++usage.at_limit(j);
    }
    if (move == 0) continue;
    usage.travel(j) += std::abs(move);
    totals_.travel(j) += std::abs(move);
    if (std::exchange(last_move_(j), move) * move < 0) ++usage.reversals(j);
  }
}

void History::CheckPrediction(const Answer& answer, Step& step, Vector& priced) {
  const auto read = step.state.array().isFinite().eval();
  const Vector predicted = ToVector(answer.predicted_state);
  priced = read.select(step.state, predicted);
  // The interval was for Wary's proposal, which the plant never got.
  if (latest_.back().proposal.size() > 0) return;
  // A periodic state's interval moves by whole turns, to the side on which the state came out.
  const Vector turns = priced - predicted - StateDifference(config_, priced, predicted);
  step.lower = ToVector(answer.predicted_lower) + turns;
  step.upper = ToVector(answer.predicted_upper) + turns;
  const auto state = step.state.array();
  totals_.inside.array() +=
      (state >= step.lower.array() && state <= step.upper.array()).cast<double>();
  totals_.predicted.array() += read.cast<double>();
}

void History::CountReadings(const Step& step, Usage& usage) const {
  ++usage.steps;
  const Vector error = StateDifference(config_, step.state, step.setpoint);
  for (Index i = 0; i < error.size(); ++i) {
    const Signal& signal = config_.states[i];
    const double state = step.state(i);
    if (std::isnan(state)) continue;
    ++usage.read(i);
    usage.squared_error(i) += error(i) * error(i);
    const bool outside =
        state < signal.min.value_or(-HUGE_VAL) || state > signal.max.value_or(HUGE_VAL);
    if (outside && !signal.periodic) ++usage.outside(i);
  }
}

void History::Keep(Step step) {
  const bool sampled = static_cast<std::int64_t>(totals_.steps++) % stride_ == 0;
  step.totals = totals_;
  step.least = step.greatest = Vector::Constant(step.state.size() + step.action.size(), NAN);
  if (sampled) overview_.push_back(step);
  Widen(overview_.back(), step.state);
  if (overview_.size() > kMostOverviewSteps) {
    for (std::size_t i = 1; i < overview_.size(); ++i) {
      if (i % 2 == 0) {
        overview_[i / 2] = overview_[i];
      } else {
        Widen(overview_[i / 2], overview_[i].least);
        Widen(overview_[i / 2], overview_[i].greatest);
      }
    }
    overview_.resize((overview_.size() + 1) / 2);
    stride_ *= 2;
  }
  recent_.push_back(static_cast<const PlantStep&>(step));
  if (recent_.size() > kRecentSteps) recent_.pop_front();
  latest_.push_back(std::move(step));
  if (latest_.size() > kLatestSteps) latest_.pop_front();
}

}  // namespace wary::cli
