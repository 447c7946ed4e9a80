// Tells a spreadsheet's row of totals from a row of data with a remark or a mode such as "max".

#ifndef WARY_CLIENT_CLI_FORMATS_SUMMARY_ROWS_H_
#define WARY_CLIENT_CLI_FORMATS_SUMMARY_ROWS_H_

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/formats/log_table.h"

namespace wary::cli {

// A row with such a label is data if it comes on time. Otherwise it is a summary if the label
// stands among numbers, if its values are that statistic of the rows, or if it ends the table with
// a word that is new to its column.
class SummaryRows {
 public:
  // For each row in the file's order, with its signals' values, and its time or NaN.
  absl::Status Check(const LogTable& table, std::span<const std::optional<double>> values,
                     double time);
  absl::Status Finish() const;

 private:
  enum class Statistic : std::uint8_t { kTotal, kSum, kMean, kMin, kMax, kCount, kOther };
  struct Tally {
    double count = 0, sum = 0, min = HUGE_VAL, max = -HUGE_VAL;
  };
  using Label = std::pair<std::size_t, std::string>;  // A column, and its text.
  struct Heading {
    Label label;
    Statistic statistic;
    std::vector<std::optional<double>> values;
    absl::Status complaint;
  };

  static std::optional<Statistic> StatisticOf(const std::string& cell);
  bool Agrees(Statistic statistic, std::span<const std::optional<double>> values) const;
  absl::Status CheckLabel(const LogTable& table, std::size_t column, Statistic statistic,
                          std::span<const std::optional<double>> values);

  std::vector<Tally> tallies_;  // For each signal, over the rows of data.
  std::vector<std::string> above_;
  double time_ = NAN, interval_ = NAN;
  std::map<Label, std::int64_t> uses_;
  std::vector<Heading> headings_;  // Labelled rows above all the data.
  absl::Status ending_;            // The complaint if no data follows.
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_SUMMARY_ROWS_H_
