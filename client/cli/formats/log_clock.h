// Which column tells a log's time, and so in which order its rows are.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_CLOCK_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_CLOCK_H_

#include <optional>

#include "absl/status/statusor.h"
#include "client/cli/formats/log_header.h"
#include "client/cli/formats/log_table.h"
#include "client/cli/formats/time_survey.h"

namespace wary::cli {

struct LogClock {
  // Of the table's present row. NaN if the cell is empty or marked missing.
  absl::StatusOr<double> Read(const LogTable& table);

  TimeCourse time;
  std::optional<TimeCourse> date;  // Where a time of day has its date in another column.
};

// Nothing if no column tells the time. Fails rather than guess: where a column says that the rows
// may be out of order, but might be something other than the time.
absl::StatusOr<std::optional<LogClock>> FindLogClock(LogTable& table, const LogOptions& options);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_CLOCK_H_
