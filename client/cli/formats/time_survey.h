// What each column of a log would say if it were the time.

#ifndef WARY_CLIENT_CLI_FORMATS_TIME_SURVEY_H_
#define WARY_CLIENT_CLI_FORMATS_TIME_SURVEY_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/formats/log_table.h"

namespace wary::cli {

enum class Order : std::uint8_t { kOldestFirst, kNewestFirst, kMixed };

// Whether two rows this far apart are one step apart: off the period by less than half of it.
bool IsOnePeriod(double interval, double period);

double Median(std::vector<double> values);

// A column, in the style that fits it best.
struct TimeCourse {
  std::size_t column = 0;
  absl::Status unreadable;  // Most cells are not times. Nothing below is then set.
  TimeStyle style;
  Order order = Order::kOldestFirst;
  double first = 0;         // The first time in the file.
  double period = 0;        // The median interval, without its sign.
  bool constant = true;     // It never moves.
  bool still = false;       // It mostly repeats itself.
  bool even = false;        // Once in order, it ticks like a clock.
  bool whole_days = false;  // It is a date with no time of day.
};

// Of the header's time column, and of each unused column that is mostly filled. Reads the first
// rows, and on while a date could be in two styles or has not moved. Leaves the table rewound.
absl::StatusOr<std::vector<TimeCourse>> SurveyTimes(LogTable& table);

absl::Status NotATime(const LogTable& table, std::size_t column);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_TIME_SURVEY_H_
