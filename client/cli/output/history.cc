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

void RaiseRisk(History::Step& step, const Vector& risk) {
  for (Index i = 0; i < risk.size(); ++i) {
    step.greatest_risk(i) = std::fmax(step.greatest_risk(i), risk(i));
  }
}

// Row 0 of a preview if there is one, else the config's values. NaN where the config has none.
Vector InForce(const std::vector<Signal>& signals, std::optional<double> Signal::* field,
               std::span<const double> preview = {}) {
  Vector values(std::ssize(signals));
  for (Index i = 0; i < values.size(); ++i) {
    const std::optional<double>& value = signals[i].*field;
    values(i) = value && !preview.empty() ? preview[i] : value.value_or(NAN);
  }
  return values;
}

// What each state's error is measured from: its setpoint, or the nearest point of its band.
Vector Aim(const History::Step& step, const Vector& state) {
  Vector aim = step.setpoint;
  for (Index i = 0; i < aim.size(); ++i) {
    if (std::isnan(step.band_min(i)) && std::isnan(step.band_max(i))) continue;
    aim(i) = std::fmin(std::fmax(state(i), step.band_min(i)), step.band_max(i));
  }
  return aim;
}

}  // namespace

History::History(const Config& config, std::span<const double> disturbance)
    : config_(config), cost_(config), disturbance_(ToVector(disturbance)) {
  if (disturbance.empty()) disturbance_ = Vector::Constant(std::ssize(config.disturbances), NAN);
  const Vector states = Vector::Zero(std::ssize(config.states));
  const Vector actions = Vector::Zero(std::ssize(config.actions));
  totals_.inside = totals_.predicted = states;
  totals_.travel = last_move_ = actions;
  usage_.fill({0, states, states, states, states, states, actions, actions, actions});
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
  NoteReadings(observation, step);
  NoteAims(observation, step);
  step.limit_risk = ToVector(answer.limit_risk);
  if (answer.limit_risk.empty()) step.limit_risk = Vector::Constant(step.state.size(), NAN);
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
  totals_.cost += cost_(priced, step.action, Aim(step, priced)) + step.price.dot(step.action);
  CountReadings(step, usage_[watching ? 1 : 0]);
  Spell& spell = conditions_.try_emplace(answer.condition, Spell{.first = number}).first->second;
  totals_.conditions[answer.condition] = static_cast<double>(++spell.steps);
  spell.last = number;
  Keep(std::move(step));
}

void History::NoteReadings(const Observation& observation, Step& step) {
  step.state = ToVector(observation.state);
  step.disturbance =
      observation.disturbance.empty() ? disturbance_ : ToVector(observation.disturbance);
  const Index n = step.state.size();
  for (const std::int32_t index : observation.missing) {
    (index < n ? step.state(index) : step.disturbance(index - n)) = NAN;
  }
  disturbance_ = step.disturbance.array().isFinite().select(step.disturbance, disturbance_);
}

void History::NoteAims(const Observation& observation, Step& step) const {
  const Preview& preview = observation.preview;
  step.setpoint =
      ToVector(preview.setpoint.empty() ? observation.setpoint
                                        : preview.setpoint.first(config_.states.size()));
  step.limit_min = InForce(config_.states, &Signal::limit_min);
  step.limit_max = InForce(config_.states, &Signal::limit_max);
  step.band_min = InForce(config_.states, &Signal::band_min, preview.band_min);
  step.band_max = InForce(config_.states, &Signal::band_max, preview.band_max);
  step.price.resize(std::ssize(config_.actions));
  for (Index j = 0; j < step.price.size(); ++j) {
    step.price(j) = preview.price.empty() ? config_.actions[j].price.value_or(0) : preview.price[j];
  }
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
  const Vector error = StateDifference(config_, step.state, Aim(step, step.state));
  for (Index i = 0; i < error.size(); ++i) {
    const Signal& signal = config_.states[i];
    const double state = step.state(i);
    if (std::isnan(state)) continue;
    ++usage.read(i);
    usage.squared_error(i) += error(i) * error(i);
    const bool outside =
        state < signal.min.value_or(-HUGE_VAL) || state > signal.max.value_or(HUGE_VAL);
    if (outside && !signal.periodic) ++usage.outside(i);
    if (state < step.limit_min(i) || state > step.limit_max(i)) ++usage.beyond_limit(i);
    if (state < step.band_min(i) || state > step.band_max(i)) ++usage.out_of_band(i);
  }
}

void History::Keep(Step step) {
  const bool sampled = static_cast<std::int64_t>(totals_.steps++) % stride_ == 0;
  step.totals = totals_;
  const Index first_disturbance = step.state.size() + step.action.size();
  step.least = step.greatest = Vector::Constant(first_disturbance + step.disturbance.size(), NAN);
  step.greatest_risk = step.limit_risk;
  if (sampled) overview_.push_back(step);
  Widen(overview_.back(), step.state);
  Widen(overview_.back(), step.disturbance, first_disturbance);
  RaiseRisk(overview_.back(), step.limit_risk);
  if (overview_.size() > kMostOverviewSteps) {
    for (std::size_t i = 1; i < overview_.size(); ++i) {
      if (i % 2 == 0) {
        overview_[i / 2] = overview_[i];
      } else {
        Widen(overview_[i / 2], overview_[i].least);
        Widen(overview_[i / 2], overview_[i].greatest);
        RaiseRisk(overview_[i / 2], overview_[i].greatest_risk);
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
