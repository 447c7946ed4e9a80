// A plant's log, as rows to learn from. docs/logs.md gives the format.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/log_entries.h"
#include "client/cli/formats/log_header.h"
#include "client/cli/formats/resampler.h"
#include "core/controller.h"

namespace wary::cli {

// Every failure is INVALID_ARGUMENT, with the line and column where there is one.
class LogFile {
 public:
  static absl::StatusOr<LogFile> Open(const std::string& path, const Config& config,
                                      const LogOptions& options);

  // Oldest first, and nothing at the end. The row is good until the next call.
  absl::StatusOr<std::optional<LogRow>> Next();

  const LogEntries& entries() const { return entries_; }
  // Of the last row, as LogClock::Read() gives it.
  double time() const { return entry_.time; }
  std::int64_t breaks() const { return breaks_; }
  std::int64_t missing_readings() const { return missing_readings_; }

 private:
  // Whether the entry is one period after the last, if that is to be asked.
  bool ComesOnTime();
  // Returns whether any state was read.
  bool SplitEntry();
  absl::Status CheckWhole() const;

  // As the log names them: the states, the disturbances, and then the actions.
  std::vector<std::string> signals_;
  std::size_t states_ = 0, disturbances_ = 0;
  LogEntries entries_;
  std::optional<Resampler> resampler_;

  LogEntry entry_;
  std::vector<double> state_, disturbance_, action_;
  std::vector<std::int32_t> missing_;
  std::vector<bool> ever_read_;  // For each signal.
  double time_ = 0;
  bool broken_ = true;
  std::int64_t rows_ = 0, breaks_ = 0, missing_readings_ = 0;
  std::int64_t intervals_ = 0, odd_intervals_ = 0, first_odd_line_ = 0;
  // Rows with any reading, and those of them whose last row had none.
  std::int64_t read_rows_ = 0, lone_rows_ = 0;
  bool last_was_read_ = false;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_FILE_H_
