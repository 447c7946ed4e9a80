// Tells when the plant has stopped matching a model without memory. A right model's errors are as
// large as it predicts, and unrelated to the state and action. Both are watched: size for sudden
// faults, and correlation over a short, a medium and a long memory for subtle faults and drift.

#ifndef WARY_CORE_ESTIMATE_CHANGE_DETECTOR_H_
#define WARY_CORE_ESTIMATE_CHANGE_DETECTOR_H_

#include <cstdint>
#include <optional>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

struct Alarm {
  std::int64_t since = 0;  // About how many steps ago it began.
  bool constant = false;   // The errors are an offset and no more, as a load leaves.
};

// Allocates only on construction.
class ChangeDetector {
 public:
  ChangeDetector(Index states, Index actions);

  // Takes the step's errors, each divided by its predicted deviation. After an alarm it starts
  // afresh.
  std::optional<Alarm> Observe(const Vector& state, const Vector& action, const Vector& errors,
                               const Vector& deviations);
  // The mean of the last few errors, not divided.
  auto offset() const { return recent_.rowwise().mean(); }

  void Reset();

  void Transfer(Archive& archive);

 private:
  static constexpr Index kWindows = 3;
  static constexpr Index kRecent = 3;

  std::optional<Alarm> WatchSize(const Vector& errors, const Vector& deviations);
  std::optional<Alarm> WatchCorrelation(const Vector& errors, const Vector& deviations);

  Eigen::ArrayXd excess_, run_;  // A cumulative sum of squared errors, and its length.
  Matrix recent_;                // The last few errors, oldest first.
  Eigen::ArrayXd centre_, power_, typical_deviation_;
  double steps_ = 0;
  // Fading sums of feature × error, and of its variance under a right model: a row for each
  // feature, and a column for each state in each window.
  Eigen::ArrayXXd scores_, variances_;

  Eigen::ArrayXd features_, squares_;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_CHANGE_DETECTOR_H_
