#include "client/plants/simulation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace wary {
namespace {

std::span<const double> Span(const Vector& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

// The controller is often given the same seed, and its probes must not repeat the plant's noise.
PlantRandom PrivateStream(std::uint64_t seed) {
  std::seed_seq sequence{seed, seed >> 32U, std::uint64_t{0x706c616e}};
  return PlantRandom(sequence);
}

}  // namespace

Simulation::Simulation(const Plant& plant, std::uint64_t seed, NoiseShape shape)
    : plant_(&plant),
      cost_(plant.config),
      shape_(shape),
      random_(PrivateStream(seed)),
      setpoint_(plant.setpoint ? plant.setpoint(0) : TargetsOf(plant.config)) {
  pending_.assign(plant.config.delay_steps, Limit(Vector::Zero(std::ssize(plant.config.actions))));
  Reset(plant.start(random_));
}

Observation Simulation::Observe() const {
  Observation observation;
  observation.state = Span(state_);
  if (plant_->setpoint) observation.setpoint = Span(setpoint_);
  observation.episode_start = episode_steps_ == 0;
  observation.terminal = InTerminalState();
  return observation;
}

void Simulation::Reset(const Vector& state) {
  state_ = state;
  episode_steps_ = 0;
}

double Simulation::Step(std::span<const double> command) {
  last_command_ = Limit(ToVector(command));
  pending_.push_back(last_command_);
  Vector action = pending_.front();
  pending_.pop_front();
  const double cost = cost_(state_, action, setpoint_);

  if (plant_->fault && steps_ >= plant_->fault->step) action *= plant_->fault->action_factor;
  if (++episode_steps_ == plant_->episode_steps || InTerminalState()) {
    Reset(plant_->start(random_));
  } else {
    const Matrix factor = plant_->noise(state_, action);
    state_ = plant_->mean(state_, action);
    for (Index k = 0; k < factor.cols(); ++k) state_ += Draw() * factor.col(k);
    for (Index i = 0; i < state_.size(); ++i) {
      const Signal& signal = plant_->config.states[i];
      if (!signal.periodic || !signal.min || !signal.max) continue;
      const double period = *signal.max - *signal.min;
      state_(i) -= period * std::floor((state_(i) - *signal.min) / period);
    }
  }
  ++steps_;
  if (plant_->setpoint) setpoint_ = plant_->setpoint(steps_);
  return cost;
}

Vector Simulation::Limit(Vector command) const {
  for (Index j = 0; j < command.size(); ++j) {
    const Signal& signal = plant_->config.actions[j];
    if (signal.max_rate && last_command_.size() > 0) {
      command(j) = std::clamp(command(j), last_command_(j) - *signal.max_rate,
                              last_command_(j) + *signal.max_rate);
    }
    if (signal.min) command(j) = std::max(command(j), *signal.min);
    if (signal.max) command(j) = std::min(command(j), *signal.max);
  }
  return command;
}

double Simulation::Draw() {
  switch (shape_) {
    case NoiseShape::kStudentT3:
      return std::student_t_distribution<double>(3)(random_) / std::numbers::sqrt3;
    case NoiseShape::kSkewed:
      return std::exponential_distribution<double>()(random_) - 1;
    case NoiseShape::kUniform:
      return std::uniform_real_distribution<double>(-1, 1)(random_) * std::numbers::sqrt3;
    case NoiseShape::kGaussian:
      break;
  }
  return normal_(random_);
}

}  // namespace wary
