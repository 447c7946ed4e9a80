#include "client/plants/simulation.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace wary {
namespace {

std::span<const double> Span(const Vector& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

void WrapPeriodic(const Config& config, Vector& states) {
  for (Index i = 0; i < states.size(); ++i) {
    const Signal& signal = config.states[i];
    if (!signal.periodic || !signal.min || !signal.max) continue;
    const double period = *signal.max - *signal.min;
    states(i) -= period * std::floor((states(i) - *signal.min) / period);
  }
}

}  // namespace

Simulation::Simulation(const Plant& plant, std::uint64_t seed, NoiseShape shape)
    : plant_(&plant),
      cost_(plant.config),
      shape_(shape),
      random_(PrivateStream(seed)),
      events_(PrivateStream(seed, "events")),
      setpoint_(plant.setpoint ? plant.setpoint(0) : TargetsOf(plant.config)),
      last_command_(plant.initial_action.value_or(Vector())) {
  pending_.assign(
      plant.config.delay_steps + plant.undeclared_delay_steps,
      Limit(plant.initial_action.value_or(Vector::Zero(std::ssize(plant.config.actions)))));
  if (plant.handover) incumbent_.emplace(plant.baseline, plant.config.actions);
  Reset(plant.start(random_));
}

Observation Simulation::Observe() const {
  Observation observation;
  observation.state = Span(reading_);
  observation.missing = missing_;
  if (plant_->initial_action) observation.applied_action = Span(last_command_);
  if (plant_->setpoint) observation.setpoint = Span(setpoint_);
  observation.episode_start = episode_steps_ == 0;
  observation.terminal = InTerminalState();
  return observation;
}

void Simulation::Reset(const Vector& state) {
  state_ = state;
  episode_steps_ = 0;
  Read();
}

double Simulation::Step(std::span<const double> command) {
  const bool watching = plant_->handover && steps_ < plant_->handover->step;
  last_command_ = Limit(watching ? IncumbentCommand() : ToVector(command));
  pending_.push_back(last_command_);
  Vector action = pending_.front();
  pending_.pop_front();
  const double cost = cost_(output_, action, setpoint_);

  if (plant_->fault && steps_ >= plant_->fault->step) action *= plant_->fault->action_factor;
  if (++episode_steps_ == plant_->episode_steps || InTerminalState()) {
    state_ = plant_->start(random_);
    episode_steps_ = 0;
  } else {
    Move(action);
  }
  ++steps_;
  if (plant_->setpoint) setpoint_ = plant_->setpoint(steps_);
  Read();
  return cost;
}

Vector Simulation::IncumbentCommand() {
  Vector command = incumbent_->Step(reading_, setpoint_);
  for (double& value : command) value += (events_() % 2 == 0 ? 1 : -1) * plant_->handover->dither;
  return command;
}

void Simulation::Move(const Vector& action) {
  const Vector load = plant_->load ? plant_->load(steps_) : Vector();
  Vector input(action.size() + load.size());
  input.head(action.size()) = action;
  input.tail(load.size()) = load;
  const Matrix factor = plant_->noise ? plant_->noise(state_, input) : Matrix();
  state_ = plant_->mean(state_, input);
  for (Index k = 0; k < factor.cols(); ++k) state_ += Draw() * factor.col(k);
  if (!plant_->sensor.output) WrapPeriodic(plant_->config, state_);
}

void Simulation::Read() {
  const Sensor& sensor = plant_->sensor;
  output_ = sensor.output ? sensor.output(state_) : state_;
  const Vector last_reading = std::exchange(reading_, output_);
  for (Index i = 0; i < reading_.size(); ++i) {
    double& value = reading_(i);
    const double factor = sensor.noise_factors.empty() ? 1 : sensor.noise_factors[i];
    if (sensor.interference) value += sensor.interference(static_cast<double>(steps_));
    if (sensor.noise_stddev > 0) value += factor * sensor.noise_stddev * Draw();
    if (sensor.resolution > 0) value = sensor.resolution * std::round(value / sensor.resolution);
  }
  if (sensor.output) {
    WrapPeriodic(plant_->config, output_);
    WrapPeriodic(plant_->config, reading_);
  }
  missing_.clear();
  for (const Sensor::Fault& fault : sensor.faults) Spoil(fault, last_reading);
}

void Simulation::Spoil(const Sensor::Fault& fault, const Vector& last_reading) {
  const std::int64_t age = steps_ - fault.first_step;
  if (age < 0 || (fault.steps && age >= *fault.steps)) return;
  for (int i = 0; i < reading_.size(); ++i) {
    if (fault.reading.value_or(i) != i) continue;
    if (!std::bernoulli_distribution(fault.chance)(events_) || std::isnan(reading_(i))) continue;
    switch (fault.kind) {
      case Sensor::Fault::Kind::kMissing:
        reading_(i) = NAN;
        break;
      case Sensor::Fault::Kind::kStuck:
        if (last_reading.size() > 0) reading_(i) = last_reading(i);
        break;
      case Sensor::Fault::Kind::kZero:
        reading_(i) = 0;
        break;
    }
    if (std::isnan(reading_(i))) missing_.push_back(i);
  }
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
