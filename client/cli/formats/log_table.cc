#include "client/cli/formats/log_table.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

// Whether a cell has a line break, and after it as many separators as a row of this many columns.
bool HoldsRows(const std::string& cell, char separator, std::size_t columns) {
  const auto rest =
      std::ranges::find_if(cell, [](char byte) { return byte == '\n' || byte == '\r'; });
  return std::cmp_greater_equal(std::count(rest, cell.end(), separator),
                                std::max<std::size_t>(columns, 3));
}

}  // namespace

absl::StatusOr<LogTable> LogTable::Open(const std::string& path,
                                        const std::vector<std::string>& signals,
                                        const LogOptions& options) {
  LogTable table;
  table.path_ = path;
  table.encoding_ = options.encoding;
  table.decimal_mark_ = options.decimal_mark;
  table.mark_given_ = options.decimal_mark != 0;
  WARY_ASSIGN_OR_RETURN(table.header_, ReadLogHeader(path, signals, options));
  const LogHeader& header = table.header_;
  for (std::size_t column = 0; column < header.names.size(); ++column) {
    if (header.Uses(column)) table.needed_ = column + 1;
    if (header.Uses(column) || !header.names[column].empty()) table.width_ = column + 1;
  }
  // Between spaces an empty cell leaves no trace, so any cell may be the one that is gone.
  if (header.separator == ' ') table.needed_ = table.width_;
  table.shortest_ = table.width_;
  if (!table.mark_given_) WARY_RETURN_IF_ERROR(table.FindDecimalMark());
  WARY_RETURN_IF_ERROR(table.Rewind());
  return table;
}

absl::Status LogTable::Rewind() {
  WARY_ASSIGN_OR_RETURN(csv_, CsvFile::Open(path_, header_.separator, encoding_));
  for (bool more = header_.last_line > 0; more;) {
    WARY_ASSIGN_OR_RETURN(more, csv_->Next());
    more = more && csv_->line() < header_.last_line;
  }
  csv_->EndHeader();
  first_ = true;
  in_segment_header_ = false;
  return absl::OkStatus();
}

const std::string& LogTable::Cell(std::size_t column) const {
  static const std::string kLeftOff;
  return column < csv_->cells().size() ? csv_->cells()[column] : kLeftOff;
}

absl::Status LogTable::Error(const std::string& complaint) const {
  return absl::InvalidArgumentError(absl::StrCat(path_, ": ", complaint));
}

absl::Status LogTable::ColumnError(std::size_t column, const std::string& complaint) const {
  return Error(
      absl::StrCat("column ", column + 1, ": ", Quote(header_.names[column]), " ", complaint));
}

absl::Status LogTable::CellError(std::size_t column, const std::string& complaint) const {
  return csv_->Error(column, absl::StrCat(Quote(header_.names[column]), " is ", Quote(Cell(column)),
                                          ", ", complaint));
}

// A row may leave off remarks at its end. If it is short of a column that holds numbers in other
// rows, it may have lost any cell, or they have gained one.
absl::Status LogTable::CheckShape() {
  const std::span<const std::string> cells = csv_->cells();
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (!HoldsRows(cells[column], header_.separator, header_.signals.size())) continue;
    return csv_->Error(
        column, "a quoted cell runs over what look like further rows; is a quote out of place?");
  }
  for (std::size_t column = width_; column < cells.size(); ++column) {
    if (cells[column].empty()) continue;
    return csv_->Error(
        column, absl::StrCat(Quote(cells[column]), " lies beyond the header's ", width_, " columns",
                             header_.separator == ',' ? "; is a comma in a cell unquoted?" : ""));
  }
  for (std::size_t column = std::min(cells.size(), width_); column > needed_; --column) {
    if (!cells[column - 1].empty() && IsNumber(cells[column - 1])) needed_ = column;
  }
  if (cells.size() < shortest_) {
    shortest_ = cells.size();
    too_short_ = csv_->Error(
        shortest_,
        absl::StrFormat("the row ends after %d of the header's %d columns", shortest_, width_));
  }
  return shortest_ < needed_ ? too_short_ : absl::OkStatus();
}

// Where two logs are joined or a row is commented out, the neighbours are not one step apart.
bool LogTable::PassOver() {
  // LabVIEW heads each segment with its own block of details.
  const bool segment =
      in_segment_header_ || (Cell(0) == "Channels" && header_.names[0] == "X_Value");
  in_segment_header_ = segment && Cell(0) != "***End_of_Header***";
  const bool caption = segment || std::ranges::any_of(header_.captions, [&](const Row& cells) {
                         return std::ranges::equal(csv_->cells(), cells);
                       });
  if (!caption && !Cell(0).starts_with("# ") && Cell(0) != "#") return false;
  after_break_ = after_break_ || caption || !Cell(std::ranges::max(header_.signals)).empty();
  return true;
}

absl::StatusOr<bool> LogTable::Next() {
  after_break_ = std::exchange(first_, false);
  do {
    WARY_ASSIGN_OR_RETURN(const bool more, csv_->Next());
    if (!more && in_segment_header_) return Error("the last segment's header has no end");
    if (!more) return false;
  } while (PassOver());
  WARY_RETURN_IF_ERROR(CheckShape());
  if (header_.episode && (Cell(*header_.episode) != episode_ || episode_.empty())) {
    episode_ = Cell(*header_.episode);
    after_break_ = true;
  }
  return true;
}

absl::Status LogTable::Ambiguous(std::size_t column, double one, double other) const {
  return CellError(
      column,
      absl::StrFormat("which could be %.15g or %.15g: give --decimal=point or --decimal=comma", one,
                      other));
}

// The first number that makes sense with only one of the marks decides.
absl::Status LogTable::FindDecimalMark() {
  WARY_RETURN_IF_ERROR(Rewind());
  std::vector<std::size_t> columns = header_.signals;
  if (header_.time) columns.push_back(*header_.time);
  absl::Status doubt;
  for (;;) {
    WARY_ASSIGN_OR_RETURN(const bool more, Next());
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

absl::StatusOr<std::optional<double>> LogTable::Number(std::size_t column) const {
  const std::string& cell = Cell(column);
  if (cell.empty()) return std::nullopt;
  const std::optional<double> value = ParseNumber(cell, decimal_mark_);
  if (!value && IsMissingMark(cell)) return NAN;
  if (!value) {
    return CellError(column,
                     absl::StrFormat("but must be a finite number, written like -1%c5 as in "
                                     "the rest of the file, or empty for a missing reading",
                                     decimal_mark_));
  }
  // 1,234 among decimal points is as likely a slip as a thousand.
  if (const char mark = decimal_mark_ == '.' ? ',' : '.';
      !mark_given_ && absl::StrContains(cell, mark)) {
    if (const auto other = ParseNumber(cell, mark)) return Ambiguous(column, *value, *other);
  }
  return value;
}

}  // namespace wary::cli
