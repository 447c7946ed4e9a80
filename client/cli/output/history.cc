#include "client/cli/output/history.h"

#include <cmath>
#include <utility>

namespace wary::cli {
namespace {

constexpr std::size_t kLatestSteps = 100;
constexpr std::size_t kMostOverviewSteps = 2048;

}  // namespace

History::History(const Config& config) : config_(config), cost_(config) {
  totals_.inside = totals_.predicted = Vector::Zero(std::ssize(config.states));
}

void History::Reprice(const Config& config) {
  config_ = config;
  cost_ = StageCost(config);
}

void History::Add(std::uint64_t number, const Observation& observation, const Answer& answer) {
  Step step;
  step.number = number;
  step.state = ToVector(observation.state);
  for (const std::int32_t index : observation.missing) step.state(index) = NAN;
  step.setpoint = ToVector(observation.setpoint);
  step.action = ToVector(answer.action);
  // A missing reading is priced at its prediction, if it had one.
  const auto read = step.state.array().isFinite().eval();
  Vector priced = read.select(step.state, step.setpoint);
  if (last_answer_ && !observation.episode_start && latest_.back().number + 1 == number) {
    // A periodic state's interval moves by whole turns, to the side on which the state came out.
    const Vector predicted = ToVector(last_answer_->predicted_state);
    priced = read.select(step.state, predicted);
    const Vector turns = priced - predicted - StateDifference(config_, priced, predicted);
    step.lower = ToVector(last_answer_->predicted_lower) + turns;
    step.upper = ToVector(last_answer_->predicted_upper) + turns;
    const auto state = step.state.array();
    totals_.inside.array() +=
        (state >= step.lower.array() && state <= step.upper.array()).cast<double>();
    totals_.predicted.array() += read.cast<double>();
  }
  last_answer_ = observation.terminal ? std::nullopt : std::optional(answer);
  totals_.cost += cost_(priced, step.action, step.setpoint);
  Spell& spell = conditions_.try_emplace(answer.condition, Spell{.first = number}).first->second;
  ++spell.steps;
  spell.last = number;
  const bool sampled = static_cast<std::int64_t>(totals_.steps++) % stride_ == 0;
  step.totals = totals_;

  if (sampled) overview_.push_back(step);
  if (overview_.size() > kMostOverviewSteps) {
    for (std::size_t i = 1; 2 * i < overview_.size(); ++i) overview_[i] = overview_[2 * i];
    overview_.resize((overview_.size() + 1) / 2);
    stride_ *= 2;
  }
  latest_.push_back(std::move(step));
  if (latest_.size() > kLatestSteps) latest_.pop_front();
}

}  // namespace wary::cli
