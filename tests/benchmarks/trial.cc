#include "tests/benchmarks/trial.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "client/plants/catalogue.h"
#include "client/plants/scores.h"
#include "tests/benchmarks/bench.h"

namespace wary::bench {
namespace {

bool Refused(const absl::Status& status) {
  if (absl::IsInvalidArgument(status)) return true;
  Require(status);
  return false;
}

}  // namespace

Plant Named(std::string_view name, std::uint64_t seed) { return Require(MakePlant(name, seed)); }

std::vector<Plant> WithoutAndWithRanges(const Plant& plant) {
  std::vector<Plant> both = {plant, WithRanges(plant)};
  both[0].name += ", linear";
  both[1].name += ", with ranges";
  return both;
}

double CostRatio(const Plant& plant, const Matrix& gain, std::int64_t steps) {
  const LinearPlant linear = LinearAfter(plant, steps);
  const QuadraticCost cost = CostOf(plant.config);
  return StationaryCost(linear, cost, gain) / Require(ScoreOptimalGain(linear, cost)).cost;
}

Trial::Trial(Backend& backend, Plant plant, std::uint64_t seed, NoiseShape shape)
    : plant_(std::move(plant)), simulation_(plant_, seed, shape) {
  plant_.config.seed = seed;
  session_ = backend.Open(plant_.config);
}

void Trial::Step(const Observation& observation) {
  refused_ = failed() || Refused(session_->Step(observation));
  if (!refused_) paid_ += simulation_.Step(session_->answer().action);
}

void Trial::RunTo(std::int64_t steps, const std::function<void()>& after_each) {
  while (simulation_.steps() < steps) {
    Step(simulation_.Observe());
    if (failed()) return;
    after_each();
  }
}

double Trial::paid() const { return failed() ? kFailed : paid_; }

Matrix Trial::Gain() {
  const Index n = std::ssize(plant_.config.states);
  const Index m = std::ssize(plant_.config.actions);
  return failed() ? Matrix::Constant(m, n, kFailed)
                  : Unflatten(Require(session_->MakeReport()).gain, m, n);
}

std::vector<Episode> Trial::Test(const std::vector<Vector>& starts, int steps) {
  if (!failed()) {
    absl::StatusOr<std::vector<Episode>> episodes = RollOut(plant_, *session_, starts, steps);
    if (!Refused(episodes.status())) return *std::move(episodes);
  }
  return std::vector<Episode>(starts.size(), {.cost = kFailed});
}

TrackingMeter Track(Trial& trial) {
  TrackingMeter meter(trial.plant());
  trial.RunTo(trial.plant().steps, [&] { meter.Record(trial.simulation()); });
  return meter;
}

void RunOnBadData(Trial& trial, std::uint64_t seed, int steps) {
  PlantRandom random(~seed);
  const auto chance = [&](double share) { return std::bernoulli_distribution(share)(random); };
  Simulation& simulation = trial.simulation();
  bool gap = false;
  while (simulation.steps() < steps && !trial.failed()) {
    const std::vector<double> held = trial.session().answer().action;
    if (simulation.steps() > 0 && chance(0.05)) {
      simulation.Step(held);
      gap = true;
      continue;
    }
    std::vector<double> reading = Flatten(simulation.state());
    for (std::size_t i = 0; i < reading.size(); ++i) {
      const double scale = trial.plant().config.states[i].scale.value_or(1);
      if (chance(0.01)) reading[i] = (chance(0.5) ? 50 : -50) * scale;
    }
    Observation observation = simulation.Observe();
    observation.state = reading;
    observation.after_gap = std::exchange(gap, false);
    if (observation.after_gap) observation.applied_action = held;
    trial.Step(observation);
  }
}

double RunForNoiseError(Trial& trial, int steps) {
  std::vector<Vector> states = {trial.simulation().state()};
  std::vector<Vector> actions;
  trial.RunTo(steps, [&] {
    actions.push_back(ToVector(trial.session().answer().action));
    states.push_back(trial.simulation().state());
  });
  states.pop_back();
  if (trial.failed()) return kFailed;
  const std::vector<Answer> answers = Require(trial.session().Evaluate(states, actions));
  Eigen::ArrayXd total = Eigen::ArrayXd::Zero(states[0].size());
  for (std::size_t i = 0; i < states.size(); ++i) {
    const Vector truth = trial.plant().noise(states[i], actions[i]).rowwise().norm();
    total += (ToVector(answers[i].noise_stddev).array() / truth.array() - 1).abs();
  }
  return 100 * total.maxCoeff() / static_cast<double>(states.size());
}

bool SwingsUpAndBalances(Trial& trial) {
  const std::vector<Vector> states = trial.Test(TestStarts(trial.plant(), 1), 80)[0].states;
  return states.size() == 80 && std::all_of(states.begin() + 40, states.end(), [](const Vector& x) {
           return std::abs(x(2)) < 0.2 && std::abs(x(0)) < 3;
         });
}

}  // namespace wary::bench
