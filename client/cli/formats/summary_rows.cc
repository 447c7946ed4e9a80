#include "client/cli/formats/summary_rows.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/formats/time_survey.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

// A statistic is shown rounded: to within this share of its signal's range.
constexpr double kShownPrecision = 0.005;

}  // namespace

std::optional<SummaryRows::Statistic> SummaryRows::StatisticOf(const std::string& cell) {
  if (!absl::ascii_isalpha(cell[0])) return std::nullopt;
  std::string word = absl::AsciiStrToLower(cell);
  std::erase_if(word, [](char byte) { return byte == ' ' || byte == '.' || byte == ':'; });
  word = std::string(absl::StripSuffix(absl::StripSuffix(word, "values"), "value"));
  if (IsOneOf(word, {"total", "totals", "grandtotal", "subtotal"})) return Statistic::kTotal;
  if (IsOneOf(word, {"sum", "summe", "gesamt"})) return Statistic::kSum;
  if (IsOneOf(word, {"mean", "average", "avg", "mittelwert"})) return Statistic::kMean;
  if (IsOneOf(word, {"min", "minimum"})) return Statistic::kMin;
  if (IsOneOf(word, {"max", "maximum"})) return Statistic::kMax;
  if (word == "count") return Statistic::kCount;
  if (IsOneOf(word, {"median", "std", "stdev", "stddev", "variance"})) return Statistic::kOther;
  return std::nullopt;
}

bool SummaryRows::Agrees(Statistic statistic, std::span<const std::optional<double>> values) const {
  bool compared = false;
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    const Tally& tally = tallies_[i];
    if (!values[i] || std::isnan(*values[i]) || tally.count < 2) continue;
    // In the order of Statistic.
    const std::array all = {tally.sum, tally.sum,   tally.sum / tally.count, tally.min,
                            tally.max, tally.count, static_cast<double>(NAN)};
    const double error = std::abs(*values[i] - all[static_cast<std::size_t>(statistic)]);
    if (!(error <= kShownPrecision * (tally.max - tally.min) + 1e-9 * std::abs(*values[i]))) {
      return false;
    }
    compared = true;
  }
  return compared;
}

absl::Status SummaryRows::CheckLabel(const LogTable& table, std::size_t column, Statistic statistic,
                                     std::span<const std::optional<double>> values) {
  const Label label = {column, table.Cell(column)};
  const bool first_use = ++uses_[label] == 1;
  // A block of summaries uses each label once, so a second use shows the labels to be modes.
  if (!first_use) ending_ = absl::OkStatus();
  if (label.second == above_[column]) return absl::OkStatus();
  absl::Status complaint = table.CellError(column, "so this row looks like a summary; remove it");
  const bool agrees = Agrees(statistic, values);
  if (statistic == Statistic::kTotal || IsNumber(above_[column]) || (first_use && agrees)) {
    return complaint;
  }
  if (first_use || agrees) ending_ = complaint;
  if (first_use && tallies_.empty()) {
    headings_.push_back({label, statistic, {values.begin(), values.end()}, complaint});
  }
  return absl::OkStatus();
}

absl::Status SummaryRows::Check(const LogTable& table,
                                std::span<const std::optional<double>> values, double time) {
  const double interval = time - std::exchange(time_, time);
  const bool on_time = IsOnePeriod(interval, std::exchange(interval_, interval));
  above_.resize(table.header().names.size());
  bool labelled = false;
  for (std::size_t column = 0; column < above_.size(); ++column) {
    // A count of rows can pass for the next time.
    const std::optional<Statistic> statistic = StatisticOf(table.Cell(column));
    if (statistic && (!on_time || statistic == Statistic::kCount)) {
      labelled = true;
      WARY_RETURN_IF_ERROR(CheckLabel(table, column, *statistic, values));
    }
    above_[column] = table.Cell(column);
  }
  if (!labelled) ending_ = absl::OkStatus();
  if (!ending_.ok()) return absl::OkStatus();
  tallies_.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i] || std::isnan(*values[i])) continue;
    Tally& tally = tallies_[i];
    tally = {tally.count + 1, tally.sum + *values[i], std::min(tally.min, *values[i]),
             std::max(tally.max, *values[i])};
  }
  return absl::OkStatus();
}

absl::Status SummaryRows::Finish() const {
  for (const Heading& heading : headings_) {
    const bool fits =
        heading.statistic == Statistic::kOther || Agrees(heading.statistic, heading.values);
    if (fits && uses_.at(heading.label) == 1) return heading.complaint;
  }
  return ending_;
}

}  // namespace wary::cli
