// Learns the shape of the prediction errors, each divided by its predicted deviation, so that the
// 95% interval holds for noise of any distribution.

#ifndef WARY_CORE_ESTIMATE_CALIBRATION_H_
#define WARY_CORE_ESTIMATE_CALIBRATION_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/record.h"

namespace wary {

// Each end of the interval moves out on a miss and slightly in otherwise, so that in the long run
// each is missed 2.5% of the time whatever the errors do. Allocates only on construction.
class Calibration {
 public:
  explicit Calibration(Index states);

  // The interval's ends, in predicted deviations from the predicted state.
  double lower(Index state) const { return -below_(state) * width_(state); }
  double upper(Index state) const { return above_(state) * width_(state); }

  // Adds the errors to the running statistics.
  void Score(const Vector& errors);
  // Moves the interval, and the margins for this `risk`.
  void Adapt(const Vector& errors, double risk);
  // Sets how many predicted deviations the errors pass only with the chance `risk`: below the
  // prediction in the first column, and above it in the second. While few errors have been seen the
  // deviation is itself unsure, and the margins are as much wider as Student's.
  void Margins(double risk, Eigen::ArrayX2d& margins) const;

  // The model is being learned again, so its predicted deviations will soon be right as they stand.
  void Restart() { width_.setOnes(); }

  Vector Coverage() const { return coverage_; }
  Vector Skewness() const;
  Vector Kurtosis() const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  // Of one side, in widths.
  double Quantile(Index state, Index side, double risk) const;

  Eigen::ArrayXd below_, above_;
  // A column for each side. Beyond the interval's end, the chance of an error is taken to fall by a
  // factor e in each `decay_`, the mean excess. `shift_`, in those, takes up what that law misses.
  Eigen::ArrayX2d decay_, shift_;
  Eigen::ArrayXd width_;  // The recent mean size of the errors, 1 for a Gaussian.
  double adapted_ = 0;
  Eigen::ArrayXd coverage_;
  Eigen::ArrayXXd moments_;  // Column k: the running mean of errorᵏ⁺¹.
  double scored_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_CALIBRATION_H_
