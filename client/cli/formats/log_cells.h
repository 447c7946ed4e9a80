// Numbers and times as spreadsheets and loggers write them.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_CELLS_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_CELLS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace wary::cli {

// A finite number with this decimal mark, '.' or ','. The other mark, a space or an apostrophe may
// group the thousands.
std::optional<double> ParseNumber(const std::string& cell, char decimal_mark);

// With either mark.
bool IsNumber(const std::string& cell);

// In any letter case.
bool IsOneOf(const std::string& cell, std::initializer_list<const char*> words);

// Whether this is what a program writes in place of a reading that it lacks: NaN, Bad, #N/A.
bool IsMissingMark(const std::string& cell);

// Rejoins what splitting at spaces has cut: a date and its time, a name and its unit. Returns how
// many cells are left, at the front.
std::size_t JoinPhrases(std::span<std::string> cells);

// One way to write a moment.
class TimeStyle {
 public:
  // Where several fit a column, the first listed is meant.
  enum class Kind : std::uint8_t {
    kDate,         // With or without a time of day.
    kClock,        // A time of day.
    kMinutes,      // 45:07.2, as a spreadsheet shows a time with a fraction of a second.
    kNumber,       // With the file's decimal mark.
    kOtherNumber,  // With the other mark, or followed by a unit.
    kClockInText,  // A time of day or a duration, amid any other text.
  };

  static std::vector<TimeStyle> All(char decimal_mark);

  // From any origin: in a number's own unit, else in seconds.
  std::optional<double> Parse(const std::string& cell);

  Kind kind() const { return kind_; }
  bool is_number() const { return kind_ == Kind::kNumber || kind_ == Kind::kOtherNumber; }

 private:
  Kind kind_ = Kind::kNumber;
  char decimal_mark_ = '.';
  std::vector<std::string> formats_;  // The last one that fitted is first.
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_CELLS_H_
