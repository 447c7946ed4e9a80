// The rows of data below a log's header, as cells.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_TABLE_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/csv_file.h"
#include "client/cli/formats/log_header.h"

namespace wary::cli {

// Constant memory. Every failure is INVALID_ARGUMENT, with the line and column where there is one.
class LogTable {
 public:
  // Reads as far ahead as it takes to learn the decimal mark.
  static absl::StatusOr<LogTable> Open(const std::string& path,
                                       const std::vector<std::string>& signals,
                                       const LogOptions& options);

  absl::Status Rewind();
  // Moves to the next row of data. False at the end of the file.
  absl::StatusOr<bool> Next();

  // Whether something other than time says that this row does not follow from the last.
  bool after_break() const { return after_break_; }
  // Empty where the row has left the column off.
  const std::string& Cell(std::size_t column) const;
  // Nothing for an empty cell, and NaN for the mark of a missing reading.
  absl::StatusOr<std::optional<double>> Number(std::size_t column) const;

  // Each names the file. The second names the column too, and the third this row's cell in it.
  absl::Status Error(const std::string& complaint) const;
  absl::Status ColumnError(std::size_t column, const std::string& complaint) const;
  absl::Status CellError(std::size_t column, const std::string& complaint) const;

  const LogHeader& header() const { return header_; }
  const CsvFile& csv() const { return *csv_; }
  char decimal_mark() const { return decimal_mark_; }

 private:
  // Whether the record is something between the rows of data.
  bool PassOver();
  absl::Status CheckShape();
  absl::Status Ambiguous(std::size_t column, double one, double other) const;
  absl::Status FindDecimalMark();

  std::string path_, encoding_;
  LogHeader header_;
  std::size_t width_ = 0;   // Up to the last column with a name or a use.
  std::size_t needed_ = 0;  // Up to the last that no row may leave off.
  char decimal_mark_ = 0;
  bool mark_given_ = false;

  std::unique_ptr<CsvFile> csv_;
  std::string episode_;
  bool first_ = true;
  bool after_break_ = true;
  bool in_segment_header_ = false;
  std::size_t shortest_ = 0;  // Of the rows so far, with the complaint should that prove too short.
  absl::Status too_short_;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_TABLE_H_
