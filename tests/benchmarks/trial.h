// One plant under one fresh session, whose config is the plant's own but for the seed.

#ifndef WARY_TESTS_BENCHMARKS_TRIAL_H_
#define WARY_TESTS_BENCHMARKS_TRIAL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "client/plants/plant.h"
#include "client/plants/rollout.h"
#include "client/plants/scores.h"
#include "client/plants/simulation.h"
#include "tests/benchmarks/backend.h"

namespace wary::bench {

Plant Named(std::string_view name, std::uint64_t seed = 0);

// The plant without state ranges, which gives linear networks, and with them. RBF networks then
// take over if the plant proves curved.
std::vector<Plant> WithoutAndWithRanges(const Plant& plant);

// The exact cost of the gain over the optimum's, on the plant as it is after `steps` steps.
double CostRatio(const Plant& plant, const Matrix& gain, std::int64_t steps = 0);

class Trial {
 public:
  Trial(Backend& backend, Plant plant, std::uint64_t seed,
        NoiseShape shape = NoiseShape::kGaussian);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Tells the session this, and applies its action to the plant. Does nothing once failed.
  void Step(const Observation& observation);

  // Steps until the plant has made `steps` steps in all, or the run fails.
  void RunTo(std::int64_t steps, const std::function<void()>& after_each = [] {});

  // The state overflowed, or grew until the session refused it.
  bool failed() const { return refused_ || simulation_.diverged(); }
  double paid() const;  // The sum of the true costs so far; infinite once failed.

  Matrix Gain();  // Not finite once failed.
  double GainCostRatio() { return CostRatio(plant_, Gain(), simulation_.steps()); }

  // Episodes of the present policy, without probing or learning; each infinitely dear once failed.
  std::vector<Episode> Test(const std::vector<Vector>& starts, int steps);

  const Plant& plant() const { return plant_; }
  Simulation& simulation() { return simulation_; }
  Session& session() { return *session_; }

 private:
  Plant plant_;
  Simulation simulation_;
  std::unique_ptr<Session> session_;
  double paid_ = 0;
  bool refused_ = false;
};

// Runs for the plant's own number of steps.
TrackingMeter Track(Trial& trial);

// Runs with 5% of steps dropped, which leaves the last action in force, and 1% of readings spiked.
void RunOnBadData(Trial& trial, std::uint64_t seed, int steps);

// Runs, and gives the mean relative error of noise_stddev at those steps, in percent, for the worse
// state.
double RunForNoiseError(Trial& trial, int steps);

// From hanging: within 0.2 rad of upright and inside the track, from 4 s until 8 s.
bool SwingsUpAndBalances(Trial& trial);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_TRIAL_H_
