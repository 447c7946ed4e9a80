// How well a run went, judged against the true plant.

#ifndef WARY_CLIENT_PLANTS_SCORES_H_
#define WARY_CLIENT_PLANTS_SCORES_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plants/plant.h"
#include "client/plants/simulation.h"
#include "core/controller.h"
#include "core/riccati.h"

namespace wary {

// Exact figures for a gain on a linear plant.
struct GainScore {
  Matrix gain;
  double cost = 0;    // Per step; infinite if the loop is mean-square unstable.
  double growth = 0;  // Of the second moment, per step.
};

GainScore ScoreGain(const LinearPlant& plant, const QuadraticCost& cost, const Matrix& gain);

// These fail as SolveRiccati() does. The blind gain is ordinary LQR on the true a and b.
absl::StatusOr<GainScore> ScoreOptimalGain(const LinearPlant& plant, const QuadraticCost& cost);
absl::StatusOr<GainScore> ScoreBlindGain(const LinearPlant& plant, const QuadraticCost& cost);

// The linear dynamics that the plant has after this many steps, its fault included.
LinearPlant LinearAfter(const Plant& plant, std::int64_t steps);

// The share of next readings that fall inside their 95% intervals. Record after each plant step.
class CoverageMeter {
 public:
  explicit CoverageMeter(const Config& config) : config_(&config) {}
  void Record(const Answer& answer, const Simulation& after);
  double percent() const { return 100 * inside_ / total_; }  // NaN before any record.

 private:
  const Config* config_;
  double inside_ = 0;
  double total_ = 0;
};

// How closely the states that have a cost follow the setpoint. Record after each plant step.
class TrackingMeter {
 public:
  explicit TrackingMeter(const Plant& plant);
  void Record(const Simulation& after);

  // For each setpoint change whose hold has ended: the mean error over the hold's second half, as a
  // percentage of the change. Both are the largest among the states.
  const std::vector<double>& offsets() const { return offsets_; }

  // The steps from the fault until the error stays under one unit of state cost. Infinite if it is
  // still over.
  double recovery_steps() const { return recovery_steps_; }

 private:
  const Plant* plant_;
  Matrix state_cost_;
  Vector error_sum_;
  int errors_ = 0;
  std::vector<double> offsets_;
  double recovery_steps_ = 0;
};

// Runs the plant's baseline beside another controller, on the same noise, and compares the two over
// the second half of the plant's steps. Record after each plant step.
class BaselineMeter {
 public:
  // Means over steps and signals. NaN before the second half.
  struct Figure {
    double ours = 0;
    double baseline = 0;
  };

  BaselineMeter(const Plant& plant, std::uint64_t seed, NoiseShape shape);
  void Record(const Simulation& after);

  // The true outputs' absolute error, and the actions' absolute change per step.
  Figure error() const { return {ours_.error / steps_, theirs_.error / steps_}; }
  Figure travel() const { return {ours_.travel / steps_, theirs_.travel / steps_}; }

 private:
  struct Sums {
    void Add(const Simulation& after, bool counts);
    double error = 0, travel = 0;
    Vector last_action;
  };

  const Plant* plant_;
  Simulation simulation_;
  Pid pid_;
  Sums ours_, theirs_;
  double steps_ = 0;
};

}  // namespace wary

#endif  // WARY_CLIENT_PLANTS_SCORES_H_
