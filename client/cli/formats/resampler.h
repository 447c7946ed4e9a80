// Puts samples that were taken at any times onto one period.

#ifndef WARY_CLIENT_CLI_FORMATS_RESAMPLER_H_
#define WARY_CLIENT_CLI_FORMATS_RESAMPLER_H_

#include <cmath>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/log_entries.h"
#include "core/config.h"

namespace wary::cli {

// Row k stands at t = the first reading's time + k × period. A state is interpolated linearly at t,
// and is NaN beside a bad sample or in a long gap. So is a disturbance, but that it holds through a
// long gap. An action holds from each sample to the next, and the row has its mean from t to
// t + period. Holds only the samples of the next few periods.
class Resampler {
 public:
  Resampler(const Config& config, double period);

  // Takes from the entries what the next row needs. False at the end.
  absl::StatusOr<bool> Next(LogEntries& entries, LogEntry& row);

 private:
  struct Sample {
    double time, value;
  };

  // Moves the entry ahead among the samples, and reads another.
  absl::Status Advance(LogEntries& entries);
  absl::Status FindFirstReading(LogEntries& entries);
  bool ReadingIsAhead() const;
  void ForgetBefore(double time);
  double ReadingAt(std::size_t signal, double time) const;
  double ActionFrom(std::size_t signal, double time) const;

  double period_;
  double slack_;               // Times this close are one.
  std::vector<double> turns_;  // For each state: the length of its range if periodic, else 0.
  std::size_t measured_;       // The states and the disturbances, which come before the actions.
  std::vector<std::deque<Sample>> samples_;

  LogEntry ahead_;
  bool more_ = true;  // There is an entry ahead.
  double last_sample_ = NAN, last_reading_ = NAN;
  double origin_ = 0;
  std::int64_t rows_ = 0;  // Since the origin. 0: a new origin is needed.
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_RESAMPLER_H_
