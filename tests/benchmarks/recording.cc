#include "tests/benchmarks/recording.h"

#include <cmath>

#include "client/plants/pid.h"

namespace wary::bench {

// A driver ends the run with an empty action.
Recording Play(const Plant& plant, std::uint64_t seed, const Driver& driver) {
  Recording recording;
  recording.error.setConstant(std::ssize(plant.config.states), plant.steps, HUGE_VAL);
  recording.next_error = recording.error;
  recording.action.setConstant(std::ssize(plant.config.actions), plant.steps, HUGE_VAL);
  Simulation simulation(plant, seed);
  for (Index step = 0; step < plant.steps && !simulation.diverged(); ++step) {
    const Vector action = driver(simulation);
    if (action.size() == 0) break;
    const Vector setpoint = simulation.setpoint();
    recording.error.col(step) = simulation.output() - setpoint;
    simulation.Step(Flatten(action));
    recording.next_error.col(step) = simulation.output() - setpoint;
    recording.action.col(step) = simulation.applied();
  }
  return recording;
}

Recording PlayBaseline(const Plant& plant, std::uint64_t seed) {
  Pid pid(plant.baseline, plant.config.actions);
  return Play(plant, seed, [&](const Simulation& simulation) {
    return pid.Step(simulation.reading(), simulation.setpoint());
  });
}

absl::StatusOr<Recording> Play(const Plant& plant, std::uint64_t seed, plants::Session& session) {
  absl::Status status;
  Eigen::ArrayXd nominal = Eigen::ArrayXd::Zero(plant.steps);
  Eigen::ArrayXd alarm = Eigen::ArrayXd::Ones(plant.steps);
  Recording recording = Play(plant, seed, [&](const Simulation& simulation) {
    status = session.Follow(simulation);
    if (!status.ok()) return Vector();
    const Answer& answer = session.answer();
    const bool calm = answer.condition == Condition::kNominal ||
                      answer.condition == Condition::kLearning ||
                      answer.condition == Condition::kSaturated;
    nominal(simulation.steps()) = answer.condition == Condition::kNominal ? 1 : 0;
    alarm(simulation.steps()) = calm && answer.data_fault == DataFault::kNone ? 0 : 1;
    return ToVector(answer.action);
  });
  const bool absurd = absl::IsInvalidArgument(status) && recording.error.isFinite().any();
  if (!status.ok() && !absurd) return status;
  recording.nominal = nominal;
  recording.alarm = alarm;
  return recording;
}

}  // namespace wary::bench
