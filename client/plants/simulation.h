// One seeded run of a plant.

#ifndef WARY_CLIENT_PLANTS_SIMULATION_H_
#define WARY_CLIENT_PLANTS_SIMULATION_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "client/plants/pid.h"
#include "client/plants/plant.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary {

// The distribution of each entry of ξ. All have zero mean and unit variance.
enum class NoiseShape : std::uint8_t {
  kGaussian,
  kStudentT3,
  kSkewed,  // Exponential.
  kUniform,
};

// The loop is: controller.Step(simulation.Observe()), then simulation.Step(action).
// The noise depends on the seed alone, so two controllers can be compared on the same noise.
class Simulation {
 public:
  // Keeps a reference to the plant.
  Simulation(const Plant& plant, std::uint64_t seed, NoiseShape shape = NoiseShape::kGaussian);

  // What a controller is told now. Its spans are good until the next Step() or Reset().
  Observation Observe() const;

  // Applies the command through the actuators' limits, rates and delay, and returns the step's
  // cost. If the episode is over, the command is paid for and the next episode starts instead.
  // Before a handover, the baseline's command takes its place.
  double Step(std::span<const double> command);

  // Starts an episode in this state.
  void Reset(const Vector& state);

  const Vector& state() const { return state_; }
  // The true values of the config's states, and their readings, which are NaN where missing.
  const Vector& output() const { return output_; }
  const Vector& reading() const { return reading_; }
  // The last command, as the actuator took it.
  const Vector& applied() const { return last_command_; }
  // The next command is the session's first.
  bool handing_over() const { return plant_->handover && plant_->handover->step == steps_; }
  const Vector& setpoint() const { return setpoint_; }
  std::int64_t steps() const { return steps_; }
  // The state or the cost overflowed, so the run cannot go on.
  bool diverged() const { return !(state_.array().abs() < 1e100).all(); }

 private:
  bool InTerminalState() const { return plant_->terminal && plant_->terminal(state_); }
  Vector Limit(Vector command) const;
  Vector IncumbentCommand();
  void Move(const Vector& action);
  void Read();
  void Spoil(const Sensor::Fault& fault, const Vector& last_reading);
  double Draw();

  const Plant* plant_;
  StageCost cost_;
  NoiseShape shape_;
  PlantRandom random_;
  PlantRandom events_;  // For dither and faults, which thus leave the noise as it is.
  std::normal_distribution<double> normal_;
  std::optional<Pid> incumbent_;
  Vector state_;
  Vector output_;
  Vector reading_;
  std::vector<std::int32_t> missing_;
  Vector setpoint_;
  Vector last_command_;
  std::deque<Vector> pending_;
  std::int64_t steps_ = 0;
  std::int64_t episode_steps_ = 0;
};

}  // namespace wary

#endif  // WARY_CLIENT_PLANTS_SIMULATION_H_
