// Tells when the plant has stopped matching the model. A right model's errors are as large as it
// predicts, and unrelated to the state and action. Both are watched: size for sudden faults, and
// correlation over a short, a medium and a long memory for subtle faults and drift.

#ifndef WARY_CORE_ESTIMATE_CHANGE_DETECTOR_H_
#define WARY_CORE_ESTIMATE_CHANGE_DETECTOR_H_

#include <array>
#include <cstdint>
#include <optional>

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

// Allocates only on construction.
class ChangeDetector {
 public:
  ChangeDetector(Index states, Index actions);

  // Takes the step's errors, each divided by its predicted deviation. On a change, returns about
  // how many steps ago it began, and starts afresh.
  std::optional<std::int64_t> Observe(const Vector& state, const Vector& action,
                                      const Vector& errors, const Vector& deviations);

  void Reset();

  void Transfer(Archive& archive);

 private:
  // Fading sums of error × feature, and of its variance under a right model. States × features.
  struct Window {
    void Transfer(Archive& archive);

    Eigen::ArrayXXd score, variance;
  };

  std::optional<std::int64_t> WatchSize(const Vector& errors);
  std::optional<std::int64_t> WatchCorrelation(const Vector& errors, const Vector& deviations);

  Eigen::ArrayXd excess_, run_;  // A cumulative sum of squared errors, and its length.
  Eigen::ArrayXd centre_, power_;
  Eigen::ArrayXd typical_deviation_;
  double steps_ = 0;
  std::array<Window, 3> windows_;

  Eigen::ArrayXd features_;
};

}  // namespace wary

#endif  // WARY_CORE_ESTIMATE_CHANGE_DETECTOR_H_
