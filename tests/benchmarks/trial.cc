#include "tests/benchmarks/trial.h"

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

std::vector<Plant> LinearAndRbf(const Plant& plant) {
  std::vector<Plant> both = {plant, WithRanges(plant)};
  both[0].name += ", linear";
  both[1].name += ", RBF";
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
    absl::StatusOr<std::vector<Episode>> episodes =
        RollOut(plant_, FrozenPolicy(*session_), starts, steps);
    if (!Refused(episodes.status())) return *std::move(episodes);
  }
  return std::vector<Episode>(starts.size(), {.cost = kFailed});
}

}  // namespace wary::bench
