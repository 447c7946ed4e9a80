// Numbers and times as spreadsheets and loggers write them.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_CELLS_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_CELLS_H_

#include <optional>
#include <string>
#include <vector>

namespace wary::cli {

// A finite number with this decimal mark, '.' or ','. The other mark, a space or an apostrophe may
// group the thousands.
std::optional<double> ParseNumber(const std::string& cell, char decimal_mark);

// One way to write a moment: a number, a date in one order, or a time of day.
class TimeStyle {
 public:
  static std::vector<TimeStyle> All(char decimal_mark);

  // In any one unit, from any origin.
  std::optional<double> Parse(const std::string& cell);

 private:
  char decimal_mark_ = '.';
  std::vector<std::string> formats_;  // The last one that fitted is first. Empty: a number.
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_CELLS_H_
