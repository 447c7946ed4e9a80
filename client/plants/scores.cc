#include "client/plants/scores.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace wary {

GainScore ScoreGain(const LinearPlant& plant, const QuadraticCost& cost, const Matrix& gain) {
  return {gain, StationaryCost(plant, cost, gain), SecondMomentGrowth(plant, gain)};
}

absl::StatusOr<GainScore> ScoreOptimalGain(const LinearPlant& plant, const QuadraticCost& cost) {
  const absl::StatusOr<RiccatiSolution> solution = SolveRiccati(plant, cost);
  if (!solution.ok()) return solution.status();
  return ScoreGain(plant, cost, solution->gain);
}

absl::StatusOr<GainScore> ScoreBlindGain(const LinearPlant& plant, const QuadraticCost& cost) {
  const absl::StatusOr<RiccatiSolution> solution = SolveRiccati({plant.a, plant.b, {}, {}}, cost);
  if (!solution.ok()) return solution.status();
  return ScoreGain(plant, cost, solution->gain);
}

LinearPlant LinearAfter(const Plant& plant, std::int64_t steps) {
  LinearPlant linear = plant.linear.value_or(LinearPlant());
  if (plant.fault && steps > plant.fault->step) {
    linear.b *= plant.fault->action_factor;
    for (NoiseTerm& term : linear.noise_terms) term.b *= plant.fault->action_factor;
  }
  return linear;
}

void CoverageMeter::Record(const Answer& answer, const Simulation& after) {
  if (after.Observe().episode_start) return;
  const Vector error = StateDifference(*config_, after.reading(), ToVector(answer.predicted_state));
  for (Index i = 0; i < error.size(); ++i) {
    if (std::isnan(error(i))) continue;
    const double next = answer.predicted_state[i] + error(i);
    inside_ += next >= answer.predicted_lower[i] && next <= answer.predicted_upper[i] ? 1 : 0;
    ++total_;
  }
}

TrackingMeter::TrackingMeter(const Plant& plant)
    : plant_(&plant),
      state_cost_(CostOf(plant.config).state),
      error_sum_(Vector::Zero(state_cost_.rows())) {}

void TrackingMeter::Record(const Simulation& after) {
  const std::int64_t step = after.steps();
  const Vector error = after.output() - after.setpoint();
  if (plant_->fault && step > plant_->fault->step) {
    if (!(error.dot(state_cost_ * error) < 1)) {
      recovery_steps_ = std::numeric_limits<double>::infinity();
    } else if (std::isinf(recovery_steps_)) {
      recovery_steps_ = static_cast<double>(step - plant_->fault->step);
    }
  }

  const int hold = plant_->hold_steps;
  if (hold == 0 || step <= hold) return;
  if (step % hold >= hold / 2) {
    error_sum_ += error;
    ++errors_;
  } else if (step % hold == 0) {
    const auto largest = [&](const Vector& values) {
      return (state_cost_.diagonal().array() > 0).select(values.cwiseAbs(), 0).maxCoeff();
    };
    const Vector change = plant_->setpoint(step - 1) - plant_->setpoint(step - 1 - hold);
    offsets_.push_back(100 * largest(error_sum_ / errors_) / largest(change));
    error_sum_.setZero();
    errors_ = 0;
  }
}

BaselineMeter::BaselineMeter(const Plant& plant, std::uint64_t seed, NoiseShape shape)
    : plant_(&plant), simulation_(plant, seed, shape), pid_(plant.baseline, plant.config.actions) {}

void BaselineMeter::Record(const Simulation& after) {
  simulation_.Step(Flatten(pid_.Step(simulation_.reading(), simulation_.setpoint())));
  const bool counts = after.steps() > std::max<std::int64_t>(1, plant_->steps / 2);
  ours_.Add(after, counts);
  theirs_.Add(simulation_, counts);
  if (counts) ++steps_;
}

void BaselineMeter::Sums::Add(const Simulation& after, bool counts) {
  if (counts) {
    error += (after.output() - after.setpoint()).cwiseAbs().mean();
    travel += (after.applied() - last_action).cwiseAbs().mean();
  }
  last_action = after.applied();
}

}  // namespace wary
