#include "client/cli/formats/log_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr std::size_t kIntervalsForPeriod = 5000;
// An interval that is off the period by this share of it is a break.
constexpr double kJitter = 0.5;

bool IsOneOf(const std::string& text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words,
                             [&](const char* word) { return absl::EqualsIgnoreCase(text, word); });
}

// Whether a cell has a line break, and after it as many separators as a row of this many columns.
bool HoldsRows(const std::string& cell, char separator, std::size_t columns) {
  const auto rest =
      std::ranges::find_if(cell, [](char byte) { return byte == '\n' || byte == '\r'; });
  return std::cmp_greater_equal(std::count(rest, cell.end(), separator),
                                std::max<std::size_t>(columns, 3));
}

// What a time column says if it is read in one style.
struct Timeline {
  TimeStyle style;
  double time = 0;
  double length = 0;
  std::vector<double> intervals;
};

}  // namespace

absl::StatusOr<LogFile> LogFile::Open(const std::string& path, const Config& config,
                                      const LogOptions& options) {
  LogFile log;
  log.path_ = path;
  log.states_ = config.states.size();
  log.decimal_mark_ = options.decimal_mark;
  log.mark_given_ = options.decimal_mark != 0;
  Row signals = Names(config.states);
  for (const Signal& action : config.actions) signals.push_back(action.name);
  WARY_ASSIGN_OR_RETURN(log.header_, ReadLogHeader(path, signals, options));
  if (!log.mark_given_) WARY_RETURN_IF_ERROR(log.FindDecimalMark());
  WARY_RETURN_IF_ERROR(log.FindPeriod());
  WARY_RETURN_IF_ERROR(log.Rewind());
  return log;
}

absl::Status LogFile::Rewind() {
  WARY_ASSIGN_OR_RETURN(csv_, CsvFile::Open(path_, header_.separator));
  for (bool more = true; more;) {
    WARY_ASSIGN_OR_RETURN(more, csv_->Next());
    more = more && csv_->line() < header_.last_line;
  }
  csv_->EndHeader();
  words_above_.assign(header_.names.size(), true);
  broken_ = true;
  return absl::OkStatus();
}

absl::Status LogFile::CellError(std::size_t column, const std::string& complaint) const {
  return csv_->Error(column, absl::StrCat(Quote(header_.names[column]), " is ", Quote(Cell(column)),
                                          ", ", complaint));
}

// "Max" may be a value too, as of a mode, but then the row above has a word in that column.
absl::Status LogFile::CheckForSummary() {
  const std::span<const std::string> cells = csv_->cells();
  for (std::size_t column = 0; column < std::min(cells.size(), words_above_.size()); ++column) {
    const std::string& cell = cells[column];
    const bool word = !cell.empty() && absl::ascii_isalpha(cell[0]);
    const bool label = column == 0 || !words_above_[column];
    words_above_[column] = word;
    if (!word) continue;
    if (IsOneOf(cell, {"total", "totals", "grand total", "subtotal", "sum", "mean", "average"}) ||
        (label && IsOneOf(cell, {"min", "minimum", "max", "maximum", "median", "count"}))) {
      return CellError(column, "so this row looks like a summary; remove it");
    }
  }
  return absl::OkStatus();
}

absl::Status LogFile::CheckShape() const {
  const std::span<const std::string> cells = csv_->cells();
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (!HoldsRows(cells[column], header_.separator, header_.signals.size())) continue;
    return csv_->Error(
        column, "a quoted cell runs over what look like further rows; is a quote out of place?");
  }
  std::size_t width = header_.names.size();
  while (header_.names[width - 1].empty()) --width;
  if (cells.size() < width) {
    return csv_->Error(
        cells.size(),
        absl::StrFormat("the row ends after %d of the header's %d columns", cells.size(), width));
  }
  for (std::size_t column = width; column < cells.size(); ++column) {
    if (cells[column].empty()) continue;
    return csv_->Error(
        column, absl::StrCat(Quote(cells[column]), " lies beyond the header's ", width, " columns",
                             header_.separator == ',' ? "; is a comma in a cell unquoted?" : ""));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> LogFile::NextRecord() {
  for (;;) {
    WARY_ASSIGN_OR_RETURN(const bool more, csv_->Next());
    if (!more) return false;
    const bool header = std::ranges::equal(csv_->cells(), header_.names);
    if (!header && !Cell(0).starts_with("# ")) break;
    // Where two logs are joined or a row is commented out, the neighbours are not one step apart.
    const std::size_t last = std::ranges::max(header_.signals);
    broken_ = broken_ || header || (last < csv_->cells().size() && !Cell(last).empty());
  }
  WARY_RETURN_IF_ERROR(CheckForSummary());
  WARY_RETURN_IF_ERROR(CheckShape());
  if (header_.episode && (Cell(*header_.episode) != episode_ || episode_.empty())) {
    episode_ = Cell(*header_.episode);
    broken_ = true;
  }
  return true;
}

absl::Status LogFile::Ambiguous(std::size_t column, double one, double other) const {
  return CellError(
      column,
      absl::StrFormat("which could be %.15g or %.15g: give --decimal=point or --decimal=comma", one,
                      other));
}

// The first number that makes sense with only one of the marks decides.
absl::Status LogFile::FindDecimalMark() {
  WARY_RETURN_IF_ERROR(Rewind());
  std::vector<std::size_t> columns = header_.signals;
  if (header_.time) columns.push_back(*header_.time);
  absl::Status doubt;
  for (;;) {
    WARY_ASSIGN_OR_RETURN(const bool more, NextRecord());
    if (!more) break;
    for (const std::size_t column : columns) {
      const std::optional<double> point = ParseNumber(Cell(column), '.');
      const std::optional<double> comma = ParseNumber(Cell(column), ',');
      if (point == comma) continue;
      if (!point || !comma || (header_.separator == ',' && absl::StrContains(Cell(column), '.'))) {
        decimal_mark_ = point ? '.' : ',';
        return absl::OkStatus();
      }
      if (doubt.ok()) doubt = Ambiguous(column, *point, *comma);
    }
  }
  decimal_mark_ = '.';
  return doubt;
}

// Where several styles fit every row, as day-first and month-first dates can, the true one is that
// in which midnight is not a leap of a month.
absl::Status LogFile::FindPeriod() {
  if (!header_.time) return absl::OkStatus();
  WARY_RETURN_IF_ERROR(Rewind());
  std::vector<Timeline> timelines;
  for (TimeStyle& style : TimeStyle::All(decimal_mark_)) timelines.push_back({style, 0, 0, {}});
  while (timelines.size() > 1 || timelines[0].intervals.size() < kIntervalsForPeriod) {
    WARY_ASSIGN_OR_RETURN(const bool more, NextRecord());
    if (!more) break;
    const std::string& cell = Cell(*header_.time);
    const bool follows = !std::exchange(broken_, cell.empty());
    if (cell.empty()) continue;
    std::erase_if(timelines, [&](Timeline& timeline) {
      const std::optional<double> time = timeline.style.Parse(cell);
      if (!time) return true;
      const double interval = *time - std::exchange(timeline.time, *time);
      if (!follows) return false;
      timeline.length += std::abs(interval);
      if (timeline.intervals.size() < kIntervalsForPeriod) timeline.intervals.push_back(interval);
      return false;
    });
    if (timelines.empty()) return TimeError(*header_.time);
  }
  Timeline& best = *std::ranges::min_element(timelines, {}, &Timeline::length);
  time_style_ = best.style;
  if (best.intervals.empty()) return absl::OkStatus();
  std::ranges::sort(best.intervals);
  period_ = best.intervals[best.intervals.size() / 2];
  if (period_ > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path_, ": column ", *header_.time + 1, ": ", Quote(header_.names[*header_.time]),
                   period_ < 0 ? " runs backward; sort the rows oldest first"
                               : " mostly stands still; write it with more digits",
                   ", or give --time=none"));
}

absl::Status LogFile::ReadTime(std::size_t column, TimeStyle& style) {
  if (Cell(column).empty()) {
    broken_ = true;
    time_ = NAN;
    return absl::OkStatus();
  }
  const std::optional<double> time = style.Parse(Cell(column));
  if (!time) return TimeError(column);
  const double interval = *time - std::exchange(time_, *time);
  broken_ = broken_ || std::isnan(interval);
  if (broken_) return absl::OkStatus();
  ++intervals_;
  broken_ = !(std::abs(interval - period_) < kJitter * period_);
  if (broken_ && odd_intervals_++ == 0) first_odd_line_ = csv_->line();
  return absl::OkStatus();
}

absl::Status LogFile::TimeError(std::size_t column) const {
  return CellError(column,
                   "but must be a time, written alike in every row: a number, 13:45:07.2 or "
                   "2024-02-01 13:45:07.2; or give --time=none");
}

absl::Status LogFile::CheckTimes() const {
  if (2 * odd_intervals_ <= intervals_) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: line %d, column %d: from here on, %d of %d rows do not come the usual %g after the "
      "last; "
      "rows must be evenly spaced in time, or give --time=none",
      path_, first_odd_line_, header_.time.value_or(0) + 1, odd_intervals_, intervals_, period_));
}

absl::StatusOr<bool> LogFile::ReadNumbers(std::span<const std::size_t> columns,
                                          std::vector<double>& values) const {
  values.clear();
  for (const std::size_t column : columns) {
    if (Cell(column).empty()) continue;
    const std::optional<double> value = ParseNumber(Cell(column), decimal_mark_);
    if (!value) {
      return CellError(column, absl::StrFormat("but must be a finite number, written like -1%c5 as "
                                               "in the rest of the file, or empty for a break",
                                               decimal_mark_));
    }
    // 1,234 among decimal points is as likely a slip as a thousand.
    if (const char mark = decimal_mark_ == '.' ? ',' : '.';
        !mark_given_ && absl::StrContains(Cell(column), mark)) {
      if (const auto other = ParseNumber(Cell(column), mark))
        return Ambiguous(column, *value, *other);
    }
    values.push_back(*value);
  }
  return values.size() == columns.size();
}

absl::StatusOr<bool> LogFile::ReadFlag(std::size_t column) const {
  if (IsOneOf(Cell(column), {"1", "1.0", "true"})) return true;
  if (IsOneOf(Cell(column), {"", "0", "0.0", "false"})) return false;
  return CellError(column, "but must be 0, 1, true or false");
}

absl::StatusOr<std::optional<LogRow>> LogFile::Next() {
  const std::span<const std::size_t> columns = header_.signals;
  for (;;) {
    WARY_ASSIGN_OR_RETURN(const bool more, NextRecord());
    if (!more) break;
    if (header_.time && time_style_) WARY_RETURN_IF_ERROR(ReadTime(*header_.time, *time_style_));
    WARY_ASSIGN_OR_RETURN(const bool has_state, ReadNumbers(columns.first(states_), state_));
    WARY_ASSIGN_OR_RETURN(const bool has_action, ReadNumbers(columns.subspan(states_), action_));
    if (!has_action) action_.clear();
    LogRow row = {state_, action_, broken_};
    if (header_.terminal) {
      WARY_ASSIGN_OR_RETURN(row.terminal, ReadFlag(*header_.terminal));
    }
    broken_ = !has_state || !has_action || row.terminal;
    if (!has_state) continue;
    if (rows_++ > 0 && row.episode_start) ++breaks_;
    return row;
  }
  if (rows_ == 0) {
    return absl::InvalidArgumentError(absl::StrCat(path_, ": no row below the header at line ",
                                                   header_.last_line, " has every state"));
  }
  WARY_RETURN_IF_ERROR(CheckTimes());
  return std::nullopt;
}

}  // namespace wary::cli
