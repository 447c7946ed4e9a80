// A plant's log, as rows to learn from. docs/logs.md gives the format.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/csv_file.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/formats/log_header.h"
#include "core/controller.h"

namespace wary::cli {

// Constant memory. Every failure is INVALID_ARGUMENT, with the line and column where there is one.
class LogFile {
 public:
  // Reads as far ahead as it takes to learn the decimal mark and the time between rows.
  static absl::StatusOr<LogFile> Open(const std::string& path, const Config& config,
                                      const LogOptions& options);

  // Nothing at the end of the file. The row is good until the next call.
  absl::StatusOr<std::optional<LogRow>> Next();

  const LogHeader& header() const { return header_; }
  double share_read() const { return csv_->share_read(); }
  std::int64_t breaks() const { return breaks_; }
  std::int64_t empty_rows() const { return csv_->empty_rows(); }

 private:
  absl::Status Rewind();
  // Moves to the next row of data, and sets broken_ on passing a reason for a break.
  absl::StatusOr<bool> NextRecord();
  absl::Status CheckForSummary();
  absl::Status CheckShape() const;
  const std::string& Cell(std::size_t column) const { return csv_->cells()[column]; }
  absl::Status CellError(std::size_t column, const std::string& complaint) const;

  absl::Status Ambiguous(std::size_t column, double one, double other) const;
  absl::Status FindDecimalMark();
  absl::Status FindPeriod();
  absl::Status ReadTime(std::size_t column, TimeStyle& style);
  absl::Status TimeError(std::size_t column) const;
  absl::Status CheckTimes() const;
  // Returns whether none of the cells was empty.
  absl::StatusOr<bool> ReadNumbers(std::span<const std::size_t> columns,
                                   std::vector<double>& values) const;
  absl::StatusOr<bool> ReadFlag(std::size_t column) const;

  std::string path_;
  std::size_t states_ = 0;
  LogHeader header_;
  char decimal_mark_ = 0;
  bool mark_given_ = false;
  std::optional<TimeStyle> time_style_;
  double period_ = 0;  // The median time between rows.

  std::unique_ptr<CsvFile> csv_;
  std::vector<double> state_, action_;
  std::vector<bool> words_above_;  // For each column.
  std::string episode_;
  double time_ = 0;
  bool broken_ = true;
  std::int64_t rows_ = 0, breaks_ = 0;
  std::int64_t intervals_ = 0, odd_intervals_ = 0, first_odd_line_ = 0;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_FILE_H_
